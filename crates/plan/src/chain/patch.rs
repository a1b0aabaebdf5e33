//! Reading a small kernel as patches of the grid: a line along a wall, or the one cell of a source; or as wraps.
//!
//! Each store is a stage of its own, with the loads that come just before it. Only the runtime can tell where it lies.

use super::components::Layout;
use super::stage::{
    FURTHEST_NEIGHBOUR, Facts, are_near, at_first_iteration, goes_backwards, is_free_nest, is_whole_part, selectors,
    subscripts,
};
use gangway_ir::chain::{ACROSS, ALONG, AXES, Cell, DEEP, Kind, Reach, Stage, View, minus};
use gangway_ir::nest::LoopId;
use gangway_ir::{Kernel, LoopFacts, Origin, Poly, Reference, Storage, Stride, Symbol};
use std::collections::{BTreeMap, BTreeSet};

const MOST_PATCHES: usize = 24;

pub fn is_candidate(kernel: &Kernel) -> bool {
    match kernel.loops.len() {
        0 => !kernel.sees_threads && (!kernel.sized || kernel.has_one_gang == Some(true)),
        _ => is_free_nest(kernel),
    }
}

/// What is guessed of the arrays around a kernel.
pub struct Surroundings<'a> {
    /// The axes of the grid.
    pub rank: usize,
    /// The inputs whose arrays some kernel writes; `None` if those kernels are in other files.
    pub changing: Option<&'a BTreeSet<usize>>,
    /// The distances between rows that are known to be constants.
    pub pitches: &'a [i64],
    /// One loop that only stores is more likely to fill a whole array than its first row.
    pub may_fill_arrays: bool,
    /// By input.
    pub layouts: BTreeMap<usize, Layout>,
}

/// An access in the first iteration, and its step along each loop.
struct Line<'a> {
    reference: Reference<'a>,
    input: usize,
    selectors: Vec<usize>,
    offset: Poly,
    steps: Vec<Poly>,
}

impl Line<'_> {
    fn bytes(&self) -> i64 {
        self.reference.access.bytes.into()
    }

    fn is_like(&self, other: &Self) -> bool {
        (self.input, &self.steps, self.bytes()) == (other.input, &other.steps, other.bytes())
    }

    /// The same cells, with the loops that go backwards turned round.
    fn turn_forwards(&mut self, loops: &[(LoopId, Poly)]) {
        for (step, (_, trips)) in self.steps.iter_mut().zip(loops).filter(|(step, _)| goes_backwards(step)) {
            self.offset = &self.offset + &*step * &(trips - 1);
            *step = &*step * -1;
        }
    }

    /// The loop along which it walks contiguous memory.
    fn dense(&self) -> Option<usize> {
        self.steps.iter().position(|step| step.as_constant() == Some(self.bytes()))
    }
}

/// In the order in which they must run.
pub fn describe(kernel: &Kernel, facts: &impl Facts, around: &Surroundings) -> Option<Vec<Stage>> {
    let (code, mut ids) = (&kernel.code, Vec::from_iter(kernel.loops.iter().map(|each| each.id)));
    // A loop over a halo's layers may be sequential.
    let layers =
        code.loop_ids().find(|&id| !ids.is_empty() && !ids.contains(&id) && code.parent(id) == ids.last().copied());
    ids.extend(layers);
    let is_plain = |each: &LoopFacts| !each.has_unknown_effects && !each.is_conditional;
    let is_nest = ids.len() <= around.rank && code.loops.len() == ids.len() && code.loops.iter().all(is_plain);
    (is_candidate(kernel) && is_nest).then_some(())?;
    let (has_layers, mut shifts) = (layers.is_some() || ids.len() == around.rank, BTreeMap::<usize, Vec<Poly>>::new());
    let trips = |&id: &LoopId| code.trips(id).filter(|it| code.is_known_at_launch(it) && it.degree() <= 1).cloned();
    let loops: Vec<(LoopId, Poly)> = ids.iter().map(|id| Some((*id, trips(id)?))).collect::<Option<_>>()?;
    let (mut patches, mut loads, mut others) = (Vec::new(), Vec::new(), BTreeSet::new());
    for reference in code.references().filter(|each| each.array.storage != Storage::Table) {
        let input =
            facts.input_of(reference.array.symbol).filter(|_| reference.is_common() && !reference.facts.is_atomic)?;
        if !around.changing.map_or_else(|| seems_on_grid(kernel, reference), |all| all.contains(&input))
            && !reference.access.write
        {
            others.insert(input);
            continue;
        }
        let is_number = reference.facts.is_number && [4, 8].contains(&reference.access.bytes);
        (is_number && reference.access.within == ids.last().copied()).then_some(())?;
        let slots = std::array::from_fn(|index| ids.get(index).copied());
        let (offset, mut steps) = at_first_iteration(code, slots, reference.access.offset.as_ref()?)?;
        steps.truncate(ids.len());
        let mut line = Line { reference, input, selectors: selectors(&offset, facts), offset, steps };
        if !reference.access.write {
            loads.push(line);
            continue;
        }
        let is_certain = facts.is_always_made(reference.id);
        let is_copy = is_certain
            && matches!(&loads[..], [load] if facts.is_copy(load.reference.id, reference.id) && load.is_like(&line));
        let is_wrap = is_copy && (has_layers || goes_round(&loads[0], &line, around.pitches));
        (is_wrap || !has_layers).then_some(())?;
        if is_wrap {
            [&mut loads[0], &mut line].into_iter().for_each(|each| each.turn_forwards(&loops));
            shifts.entry(input).or_default().push(&loads[0].offset - &line.offset);
        }
        let kind = if is_wrap { Kind::Wrap } else { Kind::Patch };
        let stage =
            patches.push_mut(patch((kernel.line, kind), &loops, (&line, &std::mem::take(&mut loads)), around.pitches)?);
        if is_certain {
            stage.views.last_mut()?.reads.clear();
        }
    }
    // Only that tells a halo of any depth from a copy between two parts of an array. Neither end then reads the other's ghosts.
    let fills_both_ends = |shifts: &Vec<Poly>| matches!(&shifts[..], [a, b] if !a.is_zero() && (a + b).is_zero());
    (!has_layers || shifts.values().all(fills_both_ends)).then_some(())?;
    patches.iter_mut().for_each(|patch| patch.others = others.iter().copied().collect());
    // One run of elements from the start of its arrays is likely to be the whole of them.
    let is_flat = |patch: &Stage| {
        (around.may_fill_arrays || patch.views.len() > 1)
            && patch.loops[ACROSS].is_some()
            && patch.views.iter().all(|view| view.address.terms().count() == 1)
    };
    // So are runs that follow each other, if one array is made from another. A wall is made from its own.
    let has_parts = |patch: &Stage| {
        patch.loops[ACROSS].is_some() && patch.views.iter().all(|view| is_whole_part(view, &patch.trips[ACROSS]))
    };
    let mixes = |patch: &Stage| patch.views.iter().any(|view| view.input != patch.views[0].input);
    let is_whole = patches.iter().all(is_flat) || patches.iter().all(has_parts) && patches.iter().any(mixes);
    (loads.is_empty() && patches.len() <= MOST_PATCHES && !is_whole).then_some(patches)
}

/// Fills in [`Stage::among_like`] for all of a kernel's stages.
pub fn order_like<'a>(stages: impl Iterator<Item = &'a mut Stage>) {
    let mut groups: BTreeMap<_, Vec<(Poly, &mut Stage)>> = BTreeMap::new();
    for stage in stages.filter(|stage| stage.is_thin()) {
        let Some(store) = stage.views.last() else { continue };
        let own = stage.views.iter().filter(|view| view.input == store.input);
        let distances: BTreeSet<Vec<i64>> = own.map(|view| coefficients(&(&view.address - &store.address))).collect();
        let key = (store.input, stage.loops.map(|id| id.is_some()), distances);
        groups.entry(key).or_default().push((store.address.clone(), stage));
    }
    for mut group in groups.into_values() {
        // A component's plane is a constant or a product of sizes. Otherwise they are likely to come in their order.
        let has_fixed_shape = group.iter().all(|(address, _)| address.symbols().count() == 1);
        group.sort_by_key(|(address, _)| {
            address.terms().filter(|(_, factors)| factors.len() > 1 || has_fixed_shape).map(|it| it.0).sum::<i64>()
        });
        let count = group.len();
        group.into_iter().enumerate().for_each(|(place, (_, stage))| stage.among_like = [place, count]);
    }
}

/// Whether a load is of an array that its kernel writes, or that has rows.
fn seems_on_grid(kernel: &Kernel, load: Reference) -> bool {
    let is_row = |(scale, factors): (i64, &[Symbol])| {
        scale > 0 && factors.iter().any(|&it| *kernel.code.origin(it) == Origin::Input)
    };
    kernel.code.references_to(load.access.base).iter().any(|each| each.access.write)
        || kernel
            .loops
            .iter()
            .any(|each| matches!(load.stride(each.id), Stride::Constant(step) if step > load.access.bytes.into()))
        || load.access.offset.iter().flat_map(Poly::terms).any(is_row)
}

/// Whether a load seems to be at the other end of the array that is stored to.
fn goes_round(load: &Line, store: &Line, pitches: &[i64]) -> bool {
    let (difference, most) = (&load.offset - &store.offset, FURTHEST_NEIGHBOUR.unsigned_abs());
    match difference.as_constant() {
        Some(bytes) => {
            let is_near = |step: &i64| bytes % step == 0 && (bytes / step).unsigned_abs() <= most;
            !is_near(&store.bytes()) && !pitches.iter().any(is_near)
        }
        // A step from one row to the next is a symbol too.
        None => {
            difference.degree() > usize::from(store.dense().is_some())
                || (difference.factor().0 / store.bytes()).unsigned_abs() > most
        }
    }
}

fn patch(
    (line, kind): (u32, Kind),
    own: &[(LoopId, Poly)],
    (store, loads): (&Line, &[Line]),
    pitches: &[i64],
) -> Option<Stage> {
    let mut free = [ALONG, DEEP].into_iter();
    let axis_of = |index: usize| if store.dense() == Some(index) { Some(ACROSS) } else { free.next() };
    let axes: Vec<usize> = (0..own.len()).map(axis_of).collect::<Option<_>>()?;
    let (mut loops, mut trips, mut views) = ([None; AXES], [1; AXES].map(Poly::constant), Vec::new());
    axes.iter().zip(own).for_each(|(&axis, (id, count))| (loops[axis], trips[axis]) = (Some(*id), count.clone()));
    for each in loads.iter().chain([store]) {
        let Reference { id, access: &gangway_ir::nest::Access { bytes, write, .. }, array, .. } = each.reference;
        (each.dense() == store.dense() && !each.steps.iter().any(Poly::is_zero)).then_some(())?;
        let cell = match axes[..] {
            _ if kind == Kind::Wrap => Some(Cell::default()),
            [] => (&each.offset - &store.offset).as_constant().map(|distance| [distance / each.bytes(), 0, 0]),
            [ACROSS] => between_rows(&each.offset, &store.offset, each.bytes(), pitches),
            [_] => between_columns(each, store),
            _ => None,
        };
        let cell = cell.filter(|&cell| are_near(cell, Cell::default()))?;
        let stride = |axis: usize| axes.iter().position(|&own| own == axis).map(|index| each.steps[index].clone());
        views.push(View {
            input: each.input,
            name: array.name.clone(),
            bytes,
            address: &each.offset + array.symbol,
            strides: [DEEP, ALONG].map(|axis| stride(axis).unwrap_or_default()),
            selectors: each.selectors.clone(),
            accesses: vec![(id, cell, 0)],
            reach: Reach { low: cell, high: cell },
            reads: BTreeSet::from([cell]),
            // To a fused kernel, a ghost cell is the cell that it is a copy of.
            write: (write && kind == Kind::Patch).then_some(cell),
            ..View::default()
        });
    }
    Some(Stage { line, kind, loops, trips, views, ..Stage::default() })
}

fn coefficients(poly: &Poly) -> Vec<i64> {
    let mut all: Vec<i64> = poly.terms().map(|(coefficient, _)| coefficient).collect();
    all.sort_unstable();
    all
}

/// `None` if the two seem to be at different walls.
fn between_columns(load: &Line, store: &Line) -> Option<Cell> {
    let [(from, own), (to, other)] = [load, store].map(|each| {
        let steps = [each.bytes().into(), Poly::default(), each.steps[0].clone()];
        let cell = subscripts(&each.offset, &steps);
        (cell, (0..AXES).fold(each.offset.clone(), |rest, axis| rest - &steps[axis] * cell[axis]))
    });
    // Where the pitch is a constant, the far end of a row looks like the start of the next.
    (coefficients(&own) == coefficients(&other) && from[ALONG] == to[ALONG]).then(|| minus(from, to))
}

/// The loop does not show the pitch, which is taken to be the simplest that fits.
fn between_rows(load: &Poly, store: &Poly, bytes: i64, pitches: &[i64]) -> Option<Cell> {
    let difference = load - store;
    let Some(constant) = difference.as_constant() else {
        let (rows, pitch) = difference.factor();
        let is_pitch = pitch.degree() == 1 && pitch.terms().filter(|(_, factors)| !factors.is_empty()).count() <= 2;
        return match coefficients(load) == coefficients(store) {
            true => Some(Cell::default()),
            false => is_pitch.then(|| [0, 0, if rows % bytes == 0 { rows / bytes } else { rows }]),
        };
    };
    let rows = |&pitch: &i64| (constant % pitch == 0).then(|| [0, 0, constant / pitch]);
    pitches.iter().find_map(rows).or(Some([constant / bytes, 0, 0]))
}
