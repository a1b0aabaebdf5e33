//! Reading a small kernel as patches of the grid: a line along a wall, or the one cell of a source.
//!
//! Each store is a patch of its own, with the loads that come just before it. Only the runtime can tell where it lies.

use super::stage::{are_near, at_first_iteration, is_free_nest, subscripts};
use gangway_ir::chain::{ACROSS, ALONG, AXES, Cell, Reach, Stage, View, minus};
use gangway_ir::nest::{Base, LoopId};
use gangway_ir::{Kernel, Poly, Reference, Storage};
use std::collections::BTreeSet;

const MOST_PATCHES: usize = 16;

pub fn is_candidate(kernel: &Kernel) -> bool {
    match kernel.loops.len() {
        0 => !kernel.sees_threads && (!kernel.sized || kernel.has_one_gang == Some(true)),
        count => count == 1 && is_free_nest(kernel),
    }
}

/// What is guessed of the arrays around a kernel.
pub struct Surroundings<'a> {
    /// The input that an array is.
    pub input_of: &'a dyn Fn(Base) -> Option<usize>,
    /// The inputs whose arrays some kernel writes.
    pub changing: &'a BTreeSet<usize>,
    /// The distances between rows that are known to be constants.
    pub pitches: &'a [i64],
}

/// An access in the first iteration, and its step.
struct Line<'a> {
    reference: Reference<'a>,
    input: usize,
    offset: Poly,
    step: Poly,
}

/// In the order in which they must run.
pub fn describe(kernel: &Kernel, around: &Surroundings) -> Option<Vec<Stage>> {
    let (code, id) = (&kernel.code, kernel.loops.first().map(|each| each.id));
    let is_plain = code.loops.len() == kernel.loops.len() && code.loops.iter().all(|each| !each.has_unknown_effects);
    (is_candidate(kernel) && is_plain).then_some(())?;
    let trips =
        id.map_or(Some(1.into()), |id| code.trips(id).filter(|trips| code.is_known_at_launch(trips)).cloned())?;
    let (mut patches, mut loads, mut others) = (Vec::new(), Vec::new(), BTreeSet::new());
    for reference in code.references().filter(|each| each.array.storage != Storage::Table) {
        let input =
            (around.input_of)(reference.access.base).filter(|_| reference.is_common() && !reference.facts.is_atomic)?;
        if !around.changing.contains(&input) && !reference.access.write {
            others.insert(input);
            continue;
        }
        let is_number = reference.facts.is_number && [4, 8].contains(&reference.access.bytes);
        (is_number && reference.access.within == id).then_some(())?;
        let (offset, mut steps) = at_first_iteration(code, [id, None, None], reference.access.offset.as_ref()?)?;
        let line = Line { reference, input, offset, step: steps.swap_remove(0) };
        match reference.access.write {
            true => patches.push(patch(kernel.line, id, &trips, (&line, &std::mem::take(&mut loads)), around.pitches)?),
            false => loads.push(line),
        }
    }
    patches.iter_mut().for_each(|patch| patch.others = others.iter().copied().collect());
    // One run of elements from the start of its arrays is likely to be the whole of them.
    let is_flat = |patch: &Stage| {
        patch.loops[ACROSS].is_some() && patch.views.iter().all(|view| view.address.terms().count() == 1)
    };
    (loads.is_empty() && patches.len() <= MOST_PATCHES && trips.degree() <= 1 && !patches.iter().all(is_flat))
        .then_some(patches)
}

fn patch(
    line: u32,
    id: Option<LoopId>,
    trips: &Poly,
    (store, loads): (&Line, &[Line]),
    pitches: &[i64],
) -> Option<Stage> {
    let is_dense = |each: &Line| each.step.as_constant() == Some(each.reference.access.bytes.into());
    let axis = if is_dense(store) { ACROSS } else { ALONG };
    let (mut loops, mut all_trips, mut views) = ([None; AXES], [1; AXES].map(Poly::constant), Vec::new());
    (loops[axis], all_trips[axis]) = (id, trips.clone());
    for each in loads.iter().chain([store]) {
        let Reference { id: access, access: &gangway_ir::nest::Access { bytes, write, .. }, array, .. } =
            each.reference;
        (is_dense(each) == is_dense(store) && each.step.is_zero() == id.is_none()).then_some(())?;
        let cell = match id {
            None => (each.offset == store.offset).then(Cell::default),
            Some(_) if axis == ACROSS => between_rows(&each.offset, &store.offset, bytes.into(), pitches),
            Some(_) => between_columns(each, store),
        };
        let cell = cell.filter(|&cell| are_near(cell, Cell::default()))?;
        views.push(View {
            input: each.input,
            name: array.name.clone(),
            bytes,
            address: &each.offset + array.symbol,
            strides: [Poly::default(), if axis == ALONG { each.step.clone() } else { Poly::default() }],
            part: Vec::new(),
            accesses: vec![(access, cell)],
            reach: Reach { low: cell, high: cell },
            rims: Default::default(),
            reads: BTreeSet::from([cell]),
            write: write.then_some(cell),
        });
    }
    Some(Stage { line, loops, trips: all_trips, views, is_patch: true, ..Stage::default() })
}

fn coefficients(poly: &Poly) -> Vec<i64> {
    let mut all: Vec<i64> = poly.terms().map(|(coefficient, _)| coefficient).collect();
    all.sort_unstable();
    all
}

/// `None` if the two seem to be at different walls.
fn between_columns(load: &Line, store: &Line) -> Option<Cell> {
    let [(from, own), (to, other)] = [load, store].map(|each| {
        let steps = [i64::from(each.reference.access.bytes).into(), Poly::default(), each.step.clone()];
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
