//! Proving that some launches are what a chain was made for: the views of each field are one array, all that is loaded
//! is there, and nothing that is written has a second name.

use super::ghosts::{self, Wrap};
use super::held::{self, Argument, Held};
use crate::deferred::rows::{self, WORD_BYTES};
use gangway_abi::chain::{AXES, Chain, Field, Kind, Link, Region, Use, View};
use gangway_abi::footprint::{Block, Rows};
use std::array::from_fn;
use std::ops::Range;

/// Kernels count cells in 32 bits.
const FURTHEST_CELL: i64 = 1 << 30;
/// Between a link's place and the one that was guessed.
const FURTHEST_SHIFT: i64 = 12;

/// Where a field is, by the program's own addresses.
pub struct Extent {
    pub field: &'static Field,
    pub view: View,
    /// The device copy that it lies in.
    pub array: Range<usize>,
    /// All that links use of it, what its first link overwrites, and all that they write.
    pub used: Region,
    pub overwritten: Option<Region>,
    pub first_link: usize,
    pub written: Option<Region>,
    /// Around the cells outside the torus that links give values to. Those are no part of the two above.
    pub ghosts: Option<Region>,
}

/// Some cells of a device copy.
#[derive(Clone, PartialEq, Eq)]
pub struct Cells {
    pub array: Range<usize>,
    pub rows: Rows,
}

pub struct Proof {
    /// By link.
    pub regions: Vec<Region>,
    pub extents: Vec<Extent>,
    /// On each axis that wraps, the first cell and the one after the last.
    pub ends: [Option<[i32; 2]>; AXES],
    /// The device copies that links read through their other pointers.
    pub others: Vec<Range<usize>>,
}

pub fn overlap(a: &Range<usize>, b: &Range<usize>) -> bool {
    a.start < b.end && b.start < a.end
}

pub fn hull(a: Region, b: Region) -> Region {
    Region { low: from_fn(|axis| a.low[axis].min(b.low[axis])), high: from_fn(|axis| a.high[axis].max(b.high[axis])) }
}

pub fn common(a: Region, b: Region) -> Region {
    Region { low: from_fn(|axis| a.low[axis].max(b.low[axis])), high: from_fn(|axis| a.high[axis].min(b.high[axis])) }
}

pub fn lengths(region: Region) -> [i64; AXES] {
    from_fn(|axis| i64::from(region.high[axis]) - i64::from(region.low[axis]))
}

fn region(low: [i64; AXES], high: [i64; AXES]) -> Option<Region> {
    let fits = (0..AXES).all(|axis| -FURTHEST_CELL < low[axis] && low[axis] < high[axis] && high[axis] < FURTHEST_CELL);
    fits.then(|| Region { low: low.map(|each| each as i32), high: high.map(|each| each as i32) })
}

impl Cells {
    /// From its first byte to its last.
    pub fn span(&self) -> Range<usize> {
        let Rows { first, width, rows, row_pitch, planes, plane_pitch } = self.rows;
        let end = first + (planes - 1) * plane_pitch + (rows - 1) * row_pitch + width;
        self.array.start + first as usize * WORD_BYTES..self.array.start + end as usize * WORD_BYTES
    }

    /// Errs towards false.
    pub fn holds(&self, other: &Self) -> bool {
        self.array == other.array && rows::holds(&self.rows, &other.rows)
    }

    pub fn bytes(&self) -> i64 {
        rows::count(&self.rows) as i64 * WORD_BYTES as i64
    }
}

impl Extent {
    fn strides(&self) -> [i64; AXES] {
        [self.field.element_bytes as i64, self.view.strides[0], self.view.strides[1]]
    }

    /// It wraps, as addresses do.
    pub fn address(&self, cell: [i32; AXES]) -> i64 {
        let step = |axis: usize| (i64::from(cell[axis]) - self.field.corner[axis]).wrapping_mul(self.strides()[axis]);
        (0..AXES).map(step).fold(self.view.address, i64::wrapping_add)
    }

    /// `None` unless they are all in its array, each in a place of its own.
    fn try_cells(&self, region: Region) -> Option<Cells> {
        let ([across, deep, along], [element_bytes, row, plane]) = (lengths(region), self.strides());
        let block = Block {
            first: 0,
            element_bytes,
            counts: [across, deep, along, 1],
            strides: [element_bytes, row, plane, 0],
        };
        Some(Cells {
            rows: rows::of(&block, self.address(region.low) as usize, &self.array)?,
            array: self.array.clone(),
        })
    }

    /// Kernels count the bytes of a solid's plane in 32 bits.
    fn has_small_planes(&self) -> bool {
        let furthest = |axis: usize| i64::from(self.used.low[axis].abs().max(self.used.high[axis].abs()));
        let [element, row, _] = self.strides();
        row == 0 || i32::try_from(furthest(0) * element + furthest(1) * row.abs()).is_ok()
    }

    /// For a part of what is used.
    pub fn cells(&self, region: Region) -> Cells {
        self.try_cells(region).expect("the proof has found all that is used")
    }

    /// Whether a pass loads cells that it writes, so that its tiles would disturb each other in one buffer.
    pub fn needs_second_buffer(&self) -> bool {
        self.written.is_some() && self.written != self.overwritten
    }
}

fn moved(end: [i32; AXES], by: [i64; AXES]) -> [i64; AXES] {
    from_fn(|axis| i64::from(end[axis]).saturating_add(by[axis]))
}

impl Extent {
    /// The cell at an address, in rows that have all that is used and are otherwise even about the `middle`.
    fn locate(&self, address: i64, middle: Region) -> Option<[i32; AXES]> {
        let (strides, mut corner) = (self.strides(), self.used.low);
        let axes: Vec<usize> = (0..AXES).filter(|&axis| strides[axis] > 0).collect();
        for (&axis, &next) in axes.iter().zip(axes.iter().skip(1)) {
            let pitch = strides[next] / strides[axis];
            let even = i64::from(middle.low[axis]) - (pitch - lengths(middle)[axis]) / 2;
            corner[axis] = even.max(i64::from(self.used.high[axis]) - pitch).min(corner[axis].into()) as i32;
        }
        let mut rest = address.checked_sub(self.address(corner))?;
        for &axis in axes.iter().rev() {
            corner[axis] = corner[axis].checked_add(rest.div_euclid(strides[axis]).try_into().ok()?)?;
            rest = rest.rem_euclid(strides[axis]);
        }
        Some(corner)
    }

    /// In cells, from its view's address to one that is near.
    fn distance_to(&self, address: i64) -> Option<[i64; AXES]> {
        let (mut rest, mut distance) = (address.checked_sub(self.view.address)?, [0; AXES]);
        for (axis, stride) in self.strides().into_iter().enumerate().rev().filter(|&(_, stride)| stride > 0) {
            distance[axis] = rest.checked_add(stride / 2)?.div_euclid(stride);
            (distance[axis].abs() <= FURTHEST_SHIFT).then_some(())?;
            rest -= distance[axis] * stride;
        }
        Some(distance)
    }

    fn add(&mut self, own: Region, each: &Use) -> Option<()> {
        self.used = hull(self.used, region(moved(own.low, each.low), moved(own.high, each.high))?);
        self.written = self.written.into_iter().chain((each.writes != 0).then_some(own)).reduce(hull);
        Some(())
    }
}

/// The cells from one row and plane to the next, for a loop over whole arrays: those of a nest, and if possible of the same
/// field. `Some(None)` if the grid is a line.
fn shape(chain: &Chain, linear: &Link, launches: &[Held]) -> Option<Option<[i64; 2]>> {
    let nests = held::links(chain).iter().enumerate().filter(|(_, link)| held::stage(link).kind == Kind::Nest);
    let uses = nests.flat_map(|(index, link)| held::uses(link).iter().enumerate().map(move |each| (index, each)));
    let is_foreign = |each: &Use| held::uses(linear).iter().all(|own| own.field != each.field);
    let Some((index, (view, each))) =
        uses.min_by_key(|&(index, (_, each))| (index >= launches.len(), is_foreign(each)))
    else {
        return Some(None);
    };
    let bytes = held::fields(chain)[each.field as usize].element_bytes as i64;
    let steps = launches.get(index)?.describe().1[view].strides.map(|stride| stride / bytes);
    Some((steps != [0; 2]).then_some(steps))
}

impl Proof {
    /// With room for all cells on the axes that do not wrap.
    pub fn torus(&self) -> Region {
        let ends = self.ends.map(|ends| ends.unwrap_or([i32::MIN, i32::MAX]));
        Region { low: ends.map(|[low, _]| low), high: ends.map(|[_, high]| high) }
    }

    fn add_nest(&mut self, chain: &Chain, (index, link): (usize, &Link), launches: &[Held]) -> Option<Region> {
        let launch = &launches[index];
        let (mut trips, mut views) = launch.describe();
        if launch.stage.kind == Kind::Linear
            && let Some(steps) = shape(chain, link, launches)?
        {
            let across = if steps[0] == 0 { steps[1] } else { steps[0] };
            (across > 0 && steps[1] > 0 && steps[1] % across == 0 && trips[0] % steps[1] == 0).then_some(())?;
            trips = [across, steps[1] / across, trips[0] / steps[1]];
            for (view, each) in views.iter_mut().zip(held::uses(link)) {
                view.strides = steps.map(|step| step * held::fields(chain)[each.field as usize].element_bytes as i64);
            }
        }
        // The link lies where its first known field says, since it may count its cells from other bounds.
        let mut known = held::uses(link).iter().zip(&views);
        let known = known.find_map(|(each, view)| Some((self.extents.get(each.field as usize)?, view.address)));
        let shift = known.map_or(Some([0; AXES]), |(extent, address)| extent.distance_to(address))?;
        let start: [i64; AXES] = from_fn(|axis| link.start[axis] + shift[axis]);
        let own = region(start, from_fn(|axis| start[axis].saturating_add(trips[axis])))?;
        for ((each, mut view), &parameter) in held::uses(link).iter().zip(views).zip(held::views(launch.stage)) {
            let (array, field) = (launch.array(parameter)?, &held::fields(chain)[each.field as usize]);
            let strides = [field.element_bytes as i64, view.strides[0], view.strides[1]];
            view.address =
                (0..AXES).map(|axis| shift[axis].wrapping_mul(strides[axis])).fold(view.address, i64::wrapping_sub);
            for axis in (0..AXES).filter(|axis| each.wraps >> axis & 1 != 0) {
                let ends = [own.low[axis], own.high[axis]];
                (*self.ends[axis].get_or_insert(ends) == ends).then_some(())?;
            }
            // Fields are numbered as they are first used.
            if each.field as usize == self.extents.len() {
                let used = region(moved(own.low, each.low), moved(own.high, each.high))?;
                let overwritten = (field.is_loaded == 0).then_some(own);
                self.extents.push(Extent {
                    field,
                    view,
                    array: array.clone(),
                    used,
                    overwritten,
                    first_link: index,
                    written: None,
                    ghosts: None,
                });
            }
            let extent = &mut self.extents[each.field as usize];
            let is_narrow = view.strides.iter().all(|&stride| i32::try_from(stride).is_ok());
            let word = if extent.field.element_bytes.is_multiple_of(8) { 8 } else { 4 };
            let is_aligned = view.strides.iter().chain([&view.address]).all(|bytes| bytes % word == 0);
            (is_narrow && is_aligned && extent.view == view && extent.array == *array).then_some(())?;
            extent.add(own, each)?;
        }
        Some(own)
    }

    fn add_patch(&mut self, link: &Link, launch: &Held, middle: Region) -> Option<Region> {
        let ((trips, views), uses) = (launch.describe(), held::uses(link));
        let (store, view) = uses.iter().zip(&views).find(|(each, _)| each.writes != 0)?;
        let start = self.extents.get(store.field as usize)?.locate(view.address, middle)?;
        let own = region(moved(start, [0; AXES]), moved(start, trips))?;
        for ((each, view), &parameter) in uses.iter().zip(views).zip(held::views(launch.stage)) {
            let extent = self.extents.get_mut(each.field as usize)?;
            let is_there = extent.address(moved(start, each.low).map(|place| place as i32)) == view.address;
            let steps_alike =
                (1..AXES).all(|axis| trips[axis] == 1 || view.strides[axis - 1] == extent.strides()[axis]);
            (is_there && steps_alike && extent.array == *launch.array(parameter)?).then_some(())?;
            extent.add(own, each)?;
        }
        Some(own)
    }

    fn add_wrap(&mut self, link: &Link, launch: &Held, middle: Region) -> Option<Wrap> {
        let ((trips, views), field) = (launch.describe(), held::uses(link).first()?.field as usize);
        let (extent, &[load, store]) = (self.extents.get_mut(field)?, &views[..]) else { return None };
        let mut counts = [trips[0], 1, 1];
        for (&stride, &count) in store.strides.iter().zip(&trips[1..]).filter(|&(_, &count)| count != 1) {
            let axis = (1..AXES).find(|&axis| stride != 0 && extent.strides()[axis] == stride && counts[axis] == 1)?;
            counts[axis] = count;
        }
        let place = |view: View| {
            let start = extent.locate(view.address, middle).filter(|&cell| extent.address(cell) == view.address)?;
            region(moved(start, [0; AXES]), moved(start, counts))
        };
        let wrap = Wrap { source: place(load)?, ghosts: place(store)? };
        let is_own = held::views(launch.stage).iter().all(|&parameter| launch.array(parameter) == Some(&extent.array));
        extent.used = hull(extent.used, hull(wrap.source, wrap.ghosts));
        (is_own && load.strides == store.strides).then_some(wrap)
    }
}

/// The launches must be of the chain's stages, though they may end before it does.
pub fn prove(chain: &Chain, launches: &[Held]) -> Option<Proof> {
    let regions = vec![Region::default(); launches.len()];
    let mut proof = Proof { regions, extents: Vec::new(), ends: [None; AXES], others: Vec::new() };
    let mut links: Vec<_> = held::links(chain).iter().enumerate().zip(launches).collect();
    links.sort_by_key(|(_, launch)| launch.stage.kind.max(Kind::Linear));
    // The middle is what all nests cover.
    let (mut wraps, mut middle) = (vec![None; launches.len()], None);
    for ((index, link), launch) in links {
        proof.regions[index] = match launch.stage.kind {
            Kind::Nest | Kind::Linear => {
                let own = proof.add_nest(chain, (index, link), launches)?;
                middle = Some(middle.map_or(own, |middle| common(middle, own)));
                own
            }
            Kind::Patch => proof.add_patch(link, launch, middle?)?,
            Kind::Wrap => wraps[index].insert(proof.add_wrap(link, launch, middle?)?).ghosts,
        };
        for &parameter in held::others(launch.stage) {
            proof.others.push(launch.array(parameter).filter(|array| !array.is_empty())?.clone());
        }
        let is_short = |each: &Argument| u32::try_from(each.array.len() / WORD_BYTES).is_ok();
        (launch.stage.has_unsigned_subscripts == 0 || launch.arguments.iter().all(is_short)).then_some(())?;
        launch.has_lent_results().then_some(())?;
    }
    ghosts::prove(&mut proof, chain, &wraps)?;
    proof.extents.iter().all(Extent::has_small_planes).then_some(())?;
    let spans = proof.extents.iter().map(|extent| Some(extent.try_cells(extent.used)?.span()));
    let spans: Vec<Range<usize>> = spans.collect::<Option<_>>()?;
    let is_alone = |index: usize| {
        let others = spans.iter().enumerate().filter(|&(other, _)| other != index).map(|(_, span)| span);
        !others.chain(&proof.others).any(|other| overlap(other, &spans[index]))
    };
    let is_written = |extent: &Extent| extent.written.or(extent.ghosts).is_some();
    (0..spans.len()).all(|index| !is_written(&proof.extents[index]) || is_alone(index)).then_some(proof)
}
