//! Launching a fused kernel, and the debts of those that did not store their work arrays.
//!
//! A debt is paid by the same launch again. So until then nothing may write what it loads, or use what it owes.

use super::account::Account;
use super::held::{self, Argument, Held};
use super::mirrors::{Mirrors, NO_HEADER, moved};
use super::proof::{Cells, Extent, Proof, common, hull, lengths, overlap};
use super::structures::Structures;
use crate::context::Work;
use crate::device::host_bytes;
use crate::error::Result;
use gangway_abi::chain::{AXES, Chain, Kind, Pass, Place, Region, store};
use gangway_abi::kernel::{Header, Launch, traits};
use std::collections::BTreeMap;
use std::ops::Range;

/// The tiles for each multiprocessor that leave little of the chip idle at the end.
const WANTED_TILES: u64 = 96;
/// A tile has at least and at most so many rows, and so many times those that its gang goes through besides.
const FEWEST_ROWS: [u64; 2] = [16, 3];
const MOST_ROWS: [u64; 2] = [40, 5];
/// For a gang of several warps, whose start takes as long as a few rows. Longer tiles drift apart from those that share their halos.
const MOST_SOLID_ROWS: u64 = 128;
const STARTING_ROWS: u64 = 2;
/// The gangs of a light kernel that a multiprocessor holds at once.
const RESIDENT_GANGS: u64 = 24;
/// With fewer tiles along the third axis, their number cannot be made to fit whole waves of gangs.
const FEWEST_LAYERS: u64 = 8;
const MOST_GANGS: u64 = 65_535;
/// The regions for which different loops use one work array are likely to differ by no more cells at each end.
const RIM: i32 = 2;
/// What a byte of an array's edges costs to copy, in bytes of a plain sweep.
const EDGE_COST: i64 = 4;

/// A launch of a fused kernel.
struct Fused {
    chain: &'static Chain,
    parameters: Vec<u128>,
    gangs: [i64; AXES],
}

/// What a pass has not stored of one work array.
struct Owed {
    field: usize,
    cells: Cells,
    /// Where the field really is.
    place: Range<usize>,
}

struct Debt {
    pass: Fused,
    owed: Vec<Owed>,
    inputs: Vec<Range<usize>>,
    /// What has been copied to keep those as they were.
    spared_bytes: i64,
}

/// What a pass loads and stores, where that really is.
#[derive(Default)]
struct Traffic {
    places: Vec<Place>,
    /// Each with the cells in it that are not loaded.
    inputs: Vec<(Range<usize>, Option<Cells>)>,
    outputs: Vec<Range<usize>>,
    /// What is sure to be written before it is read.
    overwritten: Vec<Cells>,
    owed: Vec<Owed>,
    /// Without what is owed.
    bytes: i64,
}

/// A pass that has been launched.
pub struct Outcome {
    chain: &'static Chain,
    debt: Option<Debt>,
    swapped: Vec<Range<usize>>,
    /// In bytes moved.
    gain: i64,
    cost: i64,
    extra_bytes: i64,
}

/// Where arrays are, and what they lack.
pub struct Store {
    mirrors: Mirrors,
    debts: Vec<Debt>,
    pub structures: Structures,
    /// By the chain's address.
    accounts: BTreeMap<usize, Account>,
    /// That of the chain whose pass was the last.
    latest: usize,
}

fn key(chain: &Chain) -> usize {
    std::ptr::from_ref(chain) as usize
}

fn count(region: Region) -> i64 {
    lengths(region).into_iter().map(|length| length.max(0)).fold(1, i64::saturating_mul)
}

fn middle(mut region: Region) -> Region {
    for axis in (0..AXES).filter(|&axis| lengths(region)[axis] > 2 * i64::from(RIM)).collect::<Vec<_>>() {
        (region.low[axis], region.high[axis]) = (region.low[axis] + RIM, region.high[axis] - RIM);
    }
    region
}

fn bytes_of<T>(record: &T) -> &[u8] {
    // SAFETY: the ABI's records have no padding.
    unsafe { host_bytes(std::ptr::from_ref(record) as usize, size_of::<T>()) }
}

fn any_overlap<'a>(ranges: impl IntoIterator<Item = &'a Range<usize>>, other: &Range<usize>) -> bool {
    ranges.into_iter().any(|range| overlap(range, other))
}

fn total_bytes(arrays: &[Owed]) -> i64 {
    arrays.iter().map(|each| each.cells.bytes()).sum()
}

impl Fused {
    /// It stores these work arrays too, and moves their bytes on top of the others.
    fn submit(&mut self, work: &Work, stores: u32, arrays: &[Owed], bytes: i64) -> Result {
        let pass = self.parameters.as_mut_ptr().cast::<Pass>();
        let (fields, bytes) = (arrays.iter().map(|each| 1 << each.field).sum(), bytes + total_bytes(arrays));
        // SAFETY: the block starts with one.
        unsafe { ((*pass).stores, (*pass).work) = (if fields == 0 { stores } else { stores | store::WORK }, fields) };
        let launch = Launch { gangs: self.gangs, scratch: [self.chain.scratch_bytes, 0, 0], ..Launch::PLAIN };
        work.submit(&work.request(held::kernels(self.chain)[0], pass.cast(), &launch), Some(bytes as usize))
    }
}

impl Debt {
    fn owes(&self, range: &Range<usize>) -> bool {
        any_overlap(self.owed.iter().map(|each| &each.place), range)
    }

    fn needs(&self, range: &Range<usize>) -> bool {
        any_overlap(&self.inputs, range)
    }
}

/// The rows of a tile, and the gangs.
fn tiles(work: &Work, chain: &Chain, lengths: [i64; AXES]) -> Option<(u64, [i64; AXES])> {
    let [across, deep, along] = lengths.map(|length| length as u64);
    let multiprocessors = (work.device().traits() & traits::MULTIPROCESSORS).max(1);
    let most_across = if chain.deals_tiles == 0 { u64::MAX } else { RESIDENT_GANGS * multiprocessors };
    let side_by_side = [across.div_ceil(chain.tile[0]).min(most_across), deep.div_ceil(chain.tile[1])];
    let wanted = WANTED_TILES * multiprocessors;
    let [fewest, most] = [FEWEST_ROWS, MOST_ROWS].map(|[rows, factor]| rows.max(factor * chain.extra_rows));
    let rows = (along * side_by_side[0] * side_by_side[1] / wanted).clamp(fewest, most);
    // One warp adds up what all tiles give for each reduction, so there should be few.
    let rows = if chain.resident_gangs > 0 {
        // So few large gangs run at once that the last wave of them must be nearly full.
        let waves =
            |layers: u64| (layers * side_by_side[0] * side_by_side[1]).div_ceil(chain.resident_gangs * multiprocessors);
        let turns = |&layers: &u64| waves(layers) * (along.div_ceil(layers) + chain.extra_rows + STARTING_ROWS);
        let fewest = along.div_ceil(MOST_SOLID_ROWS);
        along.div_ceil((fewest..=along.min(fewest + MOST_SOLID_ROWS)).min_by_key(turns)?)
    } else if chain.period > 0 {
        (3 * rows).min(fewest.max(along * side_by_side[0] * side_by_side[1] / wanted * 2))
    } else if chain.scratch_bytes > 0 {
        let waves = if chain.is_probe != 0 { 1 } else { 2 };
        let layers = waves * RESIDENT_GANGS * multiprocessors / (side_by_side[0] * side_by_side[1]);
        if layers < FEWEST_LAYERS { rows } else { rows.max(along.div_ceil(layers)) }
    } else {
        rows
    };
    let rows = along.div_ceil(along.div_ceil(rows).min(MOST_GANGS));
    (side_by_side[1] <= MOST_GANGS)
        .then(|| (rows, [side_by_side[0], side_by_side[1], along.div_ceil(rows)].map(|it| it as i64)))
}

impl Store {
    pub const fn new() -> Self {
        Self {
            mirrors: Mirrors::new(),
            debts: Vec::new(),
            structures: Structures::new(),
            accounts: BTreeMap::new(),
            latest: 0,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.mirrors.is_empty() && self.debts.is_empty()
    }

    /// Whether a device copy is whole and in its place.
    pub fn is_in_place(&self, copy: &Range<usize>) -> bool {
        self.mirrors.offset(copy) == 0 && !self.debts.iter().any(|debt| debt.owes(copy))
    }

    pub fn account(&mut self, chain: &Chain) -> &mut Account {
        self.accounts.entry(key(chain)).or_default()
    }

    /// Pays each debt in full of which some array is due.
    fn pay(&mut self, work: &Work, is_due: impl Fn(&Debt, &Owed) -> bool) -> Result {
        let due = self.debts.extract_if(.., |debt| debt.owed.iter().any(|each| is_due(debt, each)));
        for mut debt in due.collect::<Vec<_>>() {
            let loaded_bytes = debt.inputs.iter().map(|input| input.len() as i64).sum();
            debt.pass.submit(work, 0, &debt.owed, loaded_bytes)?;
            let account = self.account(debt.pass.chain);
            debt.owed.iter().filter(|each| is_due(&debt, each)).for_each(|each| account.note_payment(each.field));
            account.spend(loaded_bytes + total_bytes(&debt.owed));
        }
        Ok(())
    }

    /// Forgets the work arrays that nothing can ask for any more.
    fn lapse(&mut self, is_void: impl Fn(&Cells) -> bool) {
        for debt in &mut self.debts {
            let account = self.accounts.entry(key(debt.pass.chain)).or_default();
            debt.owed.extract_if(.., |each| is_void(&each.cells)).for_each(|each| account.note_lapse(each.field));
        }
        self.debts.retain(|debt| !debt.owed.is_empty());
    }

    /// Whether a device copy has a second buffer, or is part of a debt.
    pub fn involves(&self, array: &Range<usize>) -> bool {
        self.mirrors.has(array) || self.debts.iter().any(|debt| debt.owes(array) || debt.needs(array))
    }

    /// Gets a device copy ready for anything but a pass. Gives what to add, wrapping, to its addresses.
    pub fn open(&mut self, work: &Work, array: &Range<usize>, is_written: bool) -> Result<usize> {
        if is_written {
            self.spare_input(work, array)?;
            self.mirrors.note_write(array);
        }
        let place = moved(array, self.mirrors.offset(array));
        self.pay(work, |debt, each| overlap(&each.place, &place) || is_written && debt.needs(&place))?;
        Ok(self.mirrors.offset(array))
    }

    /// Ahead of freeing a device copy. False if only settling will do.
    pub fn discard(&mut self, work: &Work, array: &Range<usize>) -> Result<bool> {
        self.lapse(|cells| cells.array == *array);
        self.pay(work, |debt, _| debt.needs(array)).map(|()| !self.mirrors.has(array))
    }

    /// Charges the latest chain for a delay, as the bytes that memory moves in that time.
    pub fn charge(&mut self, bytes: i64) {
        self.accounts.entry(self.latest).or_default().spend(bytes);
    }

    /// Returns with every array whole and in its place.
    pub fn settle(&mut self, work: &Work) -> Result {
        self.pay(work, |_, _| true)?;
        self.structures.restore(work, |_| true)?;
        for (chain, bytes) in self.mirrors.bring_home(work)? {
            self.accounts.entry(chain).or_default().spend(2 * bytes as i64);
        }
        Ok(())
    }

    /// Moves an array that is about to be written away from a debt that is made from it, if storing would cost much more.
    fn spare_input(&mut self, work: &Work, array: &Range<usize>) -> Result {
        let (place, bytes) = (moved(array, self.mirrors.offset(array)), 2 * array.len() as i64);
        let is_worth_it = |debt: &Debt| debt.needs(&place) && 2 * (debt.spared_bytes + bytes) < total_bytes(&debt.owed);
        let Some(index) = self.debts.iter().position(is_worth_it) else { return Ok(()) };
        if self.mirrors.provide(work, array)? {
            let (other, chain) = (moved(array, self.mirrors.other_offset(array)), self.debts[index].pass.chain);
            if !self.debts.iter().any(|debt| debt.needs(&other) || debt.owes(&other) || debt.owes(&place)) {
                self.structures.restore(work, |address| array.contains(&address))?;
                self.mirrors.move_over(work, key(chain), array)?;
                self.debts[index].spared_bytes += bytes;
                self.account(chain).spend(bytes);
            }
        }
        Ok(())
    }

    /// Gets the arrays and the parameters ready for a kernel that is not fused.
    pub fn prepare(&mut self, work: &Work, parameters: *mut Header, arguments: &[Argument]) -> Result {
        arguments.iter().try_for_each(|each| self.open(work, &each.array, each.is_written).map(drop))?;
        self.mirrors.redirect(parameters, arguments);
        self.structures.lead(work, arguments, |array| self.mirrors.offset(array))
    }

    /// Does the work of the launches in one pass, if it can. The first `certain` of them have really come. If that is not
    /// all, nothing is lost until the outcome is accepted.
    pub fn run(
        &mut self,
        work: &Work,
        chain: &'static Chain,
        launches: &[Held],
        proof: &Proof,
        certain: usize,
    ) -> Result<Option<Outcome>> {
        let is_guess = certain < launches.len();
        let stored = |extent: &Extent| extent.written.filter(|_| chain.is_probe == 0);
        let reducing = launches.iter().zip(&proof.regions).filter(|(launch, _)| launch.stage.result_count > 0);
        let ghosts = proof.extents.iter().filter_map(|extent| extent.ghosts);
        let whole = proof
            .extents
            .iter()
            .filter_map(stored)
            .chain(ghosts)
            .chain(reducing.map(|(_, &region)| region))
            .reduce(hull);
        // A guess must spoil nothing, and only an array that is written gets a second buffer.
        let whole =
            whole.filter(|_| !is_guess || proof.extents.iter().all(|it| it.ghosts.is_none() || it.written.is_some()));
        let Some((whole, (rows, gangs))) = whole.and_then(|whole| Some((whole, tiles(work, chain, lengths(whole))?)))
        else {
            return Ok(None);
        };
        let wide = launches.iter().zip(&proof.regions).filter(|(launch, _)| launch.stage.kind < Kind::Patch);
        let regions =
            proof.extents.iter().map(|it| stored(it).unwrap_or(it.used)).chain(wide.map(|(_, &region)| region));
        let (inner, is_whole) =
            (regions.fold(common(whole, proof.torus()), common), launches.len() as u64 == chain.link_count);
        // The links were taken to cover much the same cells.
        if 2 * count(inner) < count(whole) {
            return Ok(None);
        }
        let inner = if is_whole { inner } else { Region::default() };
        let mut swapped: Vec<Range<usize>> = Vec::new();
        for extent in proof.extents.iter().filter(|extent| stored(extent).is_some()) {
            if (extent.needs_second_buffer() || is_guess && (extent.field.is_work == 0 || extent.ghosts.is_some()))
                && !swapped.contains(&extent.array)
            {
                if !self.mirrors.provide(work, &extent.array)? {
                    return Ok(None);
                }
                swapped.push(extent.array.clone());
            }
        }
        // Other loops may be using its work arrays for regions of their own, which are likely to take in the middle.
        let core = Some(middle(inner)).filter(|_| is_whole && !is_guess && self.account(chain).has_paid());
        let inner = core.unwrap_or(inner);
        let traffic = self.traffic(proof, (stored, core), &swapped, certain);
        let pass =
            Pass { header: NO_HEADER, whole, inner, torus: proof.torus(), rows: rows as u32, stores: 0, work: 0 };
        let mut fused =
            Fused { chain, parameters: self.parameters(chain, &pass, &traffic.places, launches, proof), gangs };

        self.clear_debts(work, &traffic, &swapped)?;
        let arrays = || proof.extents.iter().map(|extent| &extent.array).chain(&proof.others);
        self.structures.restore(work, |address| arrays().any(|array| array.contains(&address)))?;
        let mut edges = Vec::new();
        for array in &swapped {
            let own = proof.extents.iter().filter(|extent| extent.array == *array);
            let rows = own.filter_map(|extent| Some(extent.cells(extent.written?).rows)).collect();
            edges.extend(self.mirrors.swap(key(chain), array, rows));
        }
        let mut extra_bytes = EDGE_COST * edges.iter().map(|each| each.bytes() as i64).sum::<i64>();
        let mut copy_edges = || edges.drain(..).try_for_each(|mut each| each.submit(work, held::kernels(chain)[1]));
        // Otherwise they follow the pass, for which the device may be waiting.
        if proof.extents.iter().any(|extent| extent.ghosts.is_some()) {
            copy_edges()?;
        }
        for extent in proof
            .extents
            .iter()
            .filter(|it| it.ghosts.is_some() || stored(it).is_some() && !swapped.contains(&it.array))
        {
            self.mirrors.note_write(&extent.array);
        }

        let (Traffic { inputs, owed, bytes, .. }, account) = (traffic, self.account(chain));
        let (owed, kept): (Vec<Owed>, Vec<Owed>) =
            owed.into_iter().partition(|each| is_whole && (is_guess || account.may_owe(each.field)));
        let rims = if core.is_some() && !owed.is_empty() { store::RIMS } else { 0 };
        fused.submit(work, store::RESULTS | rims, &kept, bytes)?;
        copy_edges()?;
        extra_bytes += if is_whole { total_bytes(&kept) } else { 0 };
        let inputs = inputs.into_iter().map(|(input, _)| input).collect();
        let debt = (!owed.is_empty()).then_some(Debt { pass: fused, owed, inputs, spared_bytes: 0 });
        let cells = count(whole);
        let (gain, cost) = (held::links(chain)[launches.len() - 1].gain as i64 * cells, chain.cost as i64 * cells);
        Ok(Some(Outcome { chain, debt, swapped, gain, cost, extra_bytes }))
    }

    pub fn accept(&mut self, outcome: Outcome) {
        self.debts.extend(outcome.debt);
        self.latest = key(outcome.chain);
        self.structures.was_of_use = true;
        let account = self.account(outcome.chain);
        account.earn(outcome.gain);
        account.spend(outcome.extra_bytes);
    }

    pub fn reject(&mut self, outcome: Outcome) {
        outcome.swapped.iter().for_each(|array| self.mirrors.swap_back(array));
        self.account(outcome.chain).spend(outcome.cost + outcome.extra_bytes);
    }

    /// With a `core`, no more than that is owed of any work array.
    fn traffic(
        &self,
        proof: &Proof,
        (stored, core): (impl Fn(&Extent) -> Option<Region>, Option<Region>),
        swapped: &[Range<usize>],
        certain: usize,
    ) -> Traffic {
        let mut traffic = Traffic::default();
        for (field, extent) in proof.extents.iter().enumerate() {
            let from = self.mirrors.offset(&extent.array);
            let to = if swapped.contains(&extent.array) { self.mirrors.other_offset(&extent.array) } else { from };
            let [source, target] = [from, to].map(|offset| extent.address([0; AXES]).wrapping_add(offset as i64));
            let (strides, loaded) = (extent.view.strides.map(|stride| stride as i32), extent.used);
            traffic.places.push(Place { source, target, strides, loaded, stored: stored(extent).unwrap_or_default() });
            let skipped = extent.overwritten.map(|region| extent.cells(region));
            if extent.overwritten != Some(loaded) {
                traffic.inputs.push((moved(&extent.cells(loaded).span(), from), skipped.clone()));
                traffic.bytes += extent.cells(loaded).bytes() - skipped.as_ref().map_or(0, Cells::bytes);
            }
            if let Some(cells) = stored(extent).map(|region| extent.cells(region)) {
                let place = moved(&cells.span(), to);
                let owed = extent.overwritten.filter(|_| extent.field.is_work != 0);
                let owed = owed.map(|region| extent.cells(core.unwrap_or(region)));
                traffic.bytes += cells.bytes() - owed.as_ref().map_or(0, Cells::bytes);
                traffic.owed.extend(owed.map(|cells| Owed { field, cells, place: place.clone() }));
                traffic.overwritten.extend(skipped.filter(|_| extent.first_link < certain));
                traffic.outputs.push(place);
            }
            traffic.outputs.extend(extent.ghosts.map(|region| moved(&extent.cells(region).span(), to)));
        }
        traffic.inputs.extend(proof.others.iter().map(|array| (moved(array, self.mirrors.offset(array)), None)));
        traffic.outputs.extend(swapped.iter().map(|array| moved(array, self.mirrors.other_offset(array))));
        traffic
    }

    /// Drops the debts that a pass makes void, and pays those that it needs or would make unpayable.
    fn clear_debts(&mut self, work: &Work, traffic: &Traffic, swapped: &[Range<usize>]) -> Result {
        self.lapse(|cells| traffic.overwritten.iter().any(|each| each.holds(cells)));
        let copied: Vec<_> = swapped.iter().map(|array| (moved(array, self.mirrors.offset(array)), None)).collect();
        // What is overwritten for certain has lapsed, so the cells that a pass skips here are those of a guess.
        let is_read = |Owed { cells, place, .. }: &Owed| {
            let mut inputs = traffic.inputs.iter().chain(&copied);
            inputs.any(|(input, skipped)| overlap(input, place) && !skipped.as_ref().is_some_and(|it| it.holds(cells)))
        };
        self.pay(work, |debt, each| {
            is_read(each) || traffic.outputs.iter().any(|it| overlap(&each.place, it) || debt.needs(it))
        })
    }

    fn parameters(&self, chain: &Chain, pass: &Pass, places: &[Place], launches: &[Held], proof: &Proof) -> Vec<u128> {
        let mut bytes = bytes_of(pass).to_vec();
        // For the fields that a pass which ends early does not come to.
        let array = &proof.extents[0].array;
        let source = array.start.wrapping_add(self.mirrors.offset(array)).next_multiple_of(size_of::<u64>()) as i64;
        let unused = Place { source, loaded: Region { low: [0; AXES], high: [1; AXES] }, ..Place::default() };
        bytes.extend((0..chain.field_count as usize).flat_map(|field| bytes_of(places.get(field).unwrap_or(&unused))));
        for ((launch, region), link) in launches.iter().zip(&proof.regions).zip(held::links(chain)) {
            if launch.stage.kind == Kind::Wrap && held::uses(link).iter().all(|each| each.keeps_ghosts == 0) {
                continue;
            }
            bytes.extend(bytes_of(region));
            for word in held::words(launch.stage).iter().chain(held::results(launch.stage)) {
                let pointer = launch.arguments.iter().find(|each| each.parameter == word.offset);
                let offset = pointer.map_or(0, |each| self.mirrors.offset(&each.array));
                bytes.extend(launch.word(word.offset).wrapping_add(offset as u64).to_ne_bytes());
            }
        }
        bytes.resize(held::kernels(chain)[0].parameter_bytes as usize, 0);
        bytes.as_chunks().0.iter().copied().map(u128::from_ne_bytes).collect()
    }
}
