//! Reading a kernel as a stencil: which loop runs along which axis, and how far each access is from an iteration's cell.

use gangway_directives::LoopMode;
use gangway_ir::chain::{ACROSS, ALONG, AXES, Cell, DEEP, Reach, Stage, View, minus, plus};
use gangway_ir::nest::{AccessId, Base, LoopId};
use gangway_ir::{Code, Kernel, Poly, Reference, Storage, Stride};
use std::collections::BTreeSet;

/// Cells that are further apart than this are taken for different parts of an array.
const FURTHEST_NEIGHBOUR: i64 = 12;

/// A loop that is known to be shorter goes over a boundary or over components, and not over the grid.
const FEWEST_TRIPS: i64 = 16;

pub fn are_near(a: Cell, b: Cell) -> bool {
    minus(a, b).iter().all(|distance| distance.abs() <= FURTHEST_NEIGHBOUR)
}

/// Whether a kernel is one nest whose iterations any thread may run, and more than once.
pub(super) fn is_free_nest(kernel: &Kernel) -> bool {
    let is_free = |(index, each): (usize, &gangway_ir::Loop)| {
        each.parent == index.checked_sub(1)
            && each.gpu.mode != Some(LoopMode::Seq)
            && !each.writes_gang_storage
            && each.calls.is_none()
    };
    kernel.single_nest
        && !kernel.sees_threads
        && kernel.has_one_gang != Some(true)
        && kernel.calls.is_none()
        && kernel.loops.iter().enumerate().all(is_free)
}

fn is_candidate(kernel: &Kernel) -> bool {
    let is_long = |index: usize| kernel.constant_trips(index).is_none_or(|trips| trips >= FEWEST_TRIPS);
    is_free_nest(kernel) && (2..=AXES).contains(&kernel.loops.len()) && (0..kernel.loops.len()).all(is_long)
}

/// What only the kernel's code can tell.
pub trait Facts {
    /// The input that an array is.
    fn input_of(&self, array: Base) -> Option<usize>;
    /// Whether every iteration makes one of these accesses.
    fn always_makes_one(&self, accesses: &[Reference]) -> bool;
    /// How many iterations at each end of a loop never make an access.
    fn skipping(&self, access: AccessId, along: LoopId) -> [i64; 2];
}

pub fn describe(kernel: &Kernel, facts: &impl Facts) -> Option<Stage> {
    let code = &kernel.code;
    let is_plain = |each: &gangway_ir::LoopFacts| !each.is_conditional && !each.has_unknown_effects;
    (is_candidate(kernel) && code.loops.len() == kernel.loops.len() && code.loops.iter().all(is_plain)).then_some(())?;
    let loops = axes(kernel)?;
    let trips = |id: LoopId| code.trips(id).filter(|trips| code.is_known_at_launch(trips)).cloned();
    let trips: Vec<Poly> = loops.iter().map(|id| id.map_or(Some(1.into()), trips)).collect::<Option<_>>()?;
    let mut stage = Stage {
        line: kernel.line,
        loops,
        trips: trips.try_into().ok()?,
        are_others_regular: true,
        reduces: code.arrays.iter().any(|array| array.storage == Storage::Accumulator),
        ..Stage::default()
    };
    let innermost = kernel.loops.last()?.id;
    let is_inside = |each: &Reference| each.access.within == Some(innermost);
    // The code around the innermost loop is run again for each of its iterations.
    let is_repeatable = |each: Reference| is_inside(&each) || each.array.storage != Storage::Accumulator;
    (code.references().all(is_repeatable) && !(stage.reduces && kernel.sized)).then_some(())?;
    for base in code.bases() {
        let references = code.references_to(base);
        let views = match references.first()?.array.storage {
            Storage::Common => views_of(code, loops, &references, facts.input_of(base)?),
            Storage::Table => None,
            Storage::Private { bytes, .. } => {
                stage.are_others_regular &= references.iter().all(|each| each.address().degree() <= 1 && is_fixed(each));
                bytes?;
                continue;
            }
            Storage::Accumulator => continue,
        };
        match views.filter(|_| references.iter().all(is_inside)) {
            Some(views) => stage.views.extend(views),
            None if references.iter().any(|each| each.access.write || each.facts.is_atomic) => return None,
            None => {
                stage.others.extend(facts.input_of(base));
                stage.are_others_regular &= references.iter().all(|each| {
                    !each.access.conditional && at_first_iteration(code, loops, each).is_some()
                });
            }
        }
    }
    for view in &mut stage.views {
        note_uses(code, loops, view, facts)?;
    }
    let has_output = stage.reduces || stage.views.iter().any(|view| view.write.is_some());
    // An array that is read in two ways, and so perhaps written, is no view.
    (has_output && stage.views.iter().all(|view| !stage.others.contains(&view.input))).then_some(stage)
}

fn is_fixed(reference: &Reference) -> bool {
    reference.access.offset.as_ref().is_some_and(|offset| offset.as_constant().is_some())
}

/// The loop that walks contiguous memory goes across, and the outermost of the others along.
fn axes(kernel: &Kernel) -> Option<[Option<LoopId>; AXES]> {
    let common = kernel.code.references().filter(|each| each.is_common());
    let mut ids: Vec<LoopId> = kernel.loops.iter().map(|each| each.id).collect();
    let walks = |&id: &LoopId| {
        let dense = common.clone().filter(|each| each.stride(id) == Stride::Constant(each.access.bytes.into()));
        (dense.clone().any(|each| each.access.write), dense.count())
    };
    let across = ids.remove((0..ids.len()).max_by_key(|&index| walks(&ids[index]))?);
    // `do concurrent` nests its first index outermost.
    if across == kernel.loops[0].id {
        ids.reverse();
    }
    Some([Some(across), ids.get(1).copied(), Some(ids[0])])
}

/// The offset of an access in the first iteration and its step along each axis, if the host can work those out.
pub(super) fn at_first_iteration(code: &Code, loops: [Option<LoopId>; AXES], each: &Reference) -> Option<(Poly, Vec<Poly>)> {
    let offset = each.access.offset.as_ref()?;
    let step = |id: &Option<LoopId>| id.map_or(Some(Poly::default()), |id| offset.slope(code.counter(id)));
    let steps: Vec<Poly> = loops.iter().map(step).collect::<Option<_>>()?;
    let first = loops.iter().flatten().fold(offset.clone(), |rest, &id| rest.substitute(code.counter(id), &0.into()));
    let is_known = steps.iter().chain([&first]).all(|poly| code.is_known_at_launch(poly));
    is_known.then_some((first, steps))
}

/// The constant part of each subscript. Any answer is right, since what is left over goes into the view's address.
pub(super) fn subscripts(offset: &Poly, steps: &[Poly]) -> Cell {
    let (mut cell, mut rest) = (Cell::default(), offset.clone());
    for axis in [ALONG, DEEP, ACROSS].into_iter().filter(|&axis| !steps[axis].is_zero()) {
        (cell[axis], rest) = match steps[axis].as_constant() {
            Some(step) => {
                let count = (rest.coefficient_of(&[]) as f64 / step as f64).round() as i64;
                (count, rest - Poly::constant(count) * step)
            }
            None => {
                let (quotient, remainder) = rest.divide(&steps[axis]);
                (quotient.coefficient_of(&[]), remainder)
            }
        };
    }
    cell
}

/// `None` unless all the accesses to an array move by a cell along each axis.
fn views_of(code: &Code, loops: [Option<LoopId>; AXES], references: &[Reference], input: usize) -> Option<Vec<View>> {
    let mut views: Vec<View> = Vec::new();
    for each in references {
        let ((offset, steps), bytes) = (at_first_iteration(code, loops, each)?, each.access.bytes);
        let moves = (0..AXES).all(|axis| loops[axis].is_none() || !steps[axis].is_zero());
        let is_number = each.facts.is_number && !each.facts.is_atomic && [4, 8].contains(&bytes);
        (moves && is_number && steps[ACROSS].as_constant() == Some(bytes.into())).then_some(())?;
        let cell = subscripts(&offset, &steps);
        let rest = (0..AXES).fold(offset, |rest, axis| rest - &steps[axis] * cell[axis]);
        (!rest.is_unknown() && cell.iter().all(|place| place.abs() < 1 << 28)).then_some(())?;
        let (address, strides) = (&rest + each.array.symbol, [steps[DEEP].clone(), steps[ALONG].clone()]);
        let is_same = |view: &&mut View| {
            (&view.address, &view.strides, view.bytes) == (&address, &strides, bytes)
                && are_near(view.accesses[0].1, cell)
        };
        if let Some(view) = views.iter_mut().find(is_same) {
            view.accesses.push((each.id, cell));
            continue;
        }
        let mut part: Vec<i64> = rest.terms().map(|(coefficient, _)| coefficient).collect();
        part.sort_unstable();
        let twins = views.iter().filter(|view| view.part.starts_with(&part) && are_near(view.accesses[0].1, cell));
        part.push(twins.count() as i64);
        let (name, accesses) = (each.array.name.clone(), vec![(each.id, cell)]);
        views.push(View { input, name, bytes, address, strides, part, accesses, reach: Reach::default(), reads: BTreeSet::new(), write: None });
    }
    Some(views)
}

/// `None` if an iteration writes more than one of the view's cells.
fn note_uses(code: &Code, loops: [Option<LoopId>; AXES], view: &mut View, facts: &impl Facts) -> Option<()> {
    let (mut stores, mut is_overwritten, mut reaches) = (Vec::new(), false, Vec::new());
    for &(id, cell) in &view.accesses {
        let reference = code.reference(id);
        let may_skip = reference.access.conditional && !reference.access.write;
        let skipped = loops.map(|along| along.filter(|_| may_skip).map_or([0; 2], |along| facts.skipping(id, along)));
        reaches.push(Reach { low: plus(cell, skipped.map(|it| it[0])), high: minus(cell, skipped.map(|it| it[1])) });
        if reference.access.write {
            (*view.write.get_or_insert(cell) == cell).then_some(())?;
            is_overwritten |= !reference.access.conditional;
            stores.push(reference);
        } else if !(is_overwritten && view.write == Some(cell)) {
            view.reads.insert(cell);
        }
    }
    view.reads.extend(view.write.filter(|_| !is_overwritten && !facts.always_makes_one(&stores)));
    view.reach = reaches.into_iter().reduce(Reach::hull)?;
    Some(())
}
