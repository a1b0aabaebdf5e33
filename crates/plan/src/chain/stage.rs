//! Reading a kernel as a stencil: which loop runs along which axis, and how far each access is from an iteration's cell.

use crate::nesting::named_levels;
use gangway_directives::LoopMode;
use gangway_ir::chain::{ACROSS, ALONG, AXES, Cell, DEEP, Fold, Kind, Reach, Rim, Stage, View, minus, plus};
use gangway_ir::nest::{AccessId, LoopId};
use gangway_ir::{Code, Kernel, Poly, Reference, Storage, Stride, Symbol};
use std::collections::{BTreeMap, BTreeSet};

/// Cells that are further apart than this are taken for different parts of an array.
pub(super) const FURTHEST_NEIGHBOUR: i64 = 12;

/// A loop that is known to be shorter goes over a boundary or over components, and not over the grid.
const FEWEST_TRIPS: i64 = 16;
/// The most copies that such loops are split into.
pub(super) const MOST_COPIES: i64 = 12;
const MOST_CELL_BYTES: i64 = 128;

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

fn is_short(kernel: &Kernel, index: usize) -> bool {
    kernel.constant_trips(index).is_some_and(|trips| trips < FEWEST_TRIPS)
}

/// The number of parallel loops that may go over the grid.
pub fn rank(kernel: &Kernel) -> usize {
    (0..kernel.loops.len()).filter(|&index| !is_short(kernel, index)).count()
}

/// The innermost of the other parallel loops, with its length, if each of their iterations can be a stage.
pub fn short_loop(kernel: &Kernel) -> Option<(LoopId, i64)> {
    let mut short = (0..kernel.loops.len()).filter(|&index| is_short(kernel, index));
    let copies: i64 = short.clone().filter_map(|index| kernel.constant_trips(index)).product();
    let reduces = kernel.code.arrays.iter().any(|array| array.storage == Storage::Accumulator);
    let index =
        short.next_back().filter(|_| is_free_nest(kernel) && !reduces && (1..=MOST_COPIES).contains(&copies))?;
    Some((kernel.loops[index].id, kernel.constant_trips(index)?))
}

fn is_candidate(kernel: &Kernel) -> bool {
    is_free_nest(kernel) && (1..=AXES).contains(&kernel.loops.len()) && rank(kernel) == kernel.loops.len()
}

/// What only the kernel's code can tell.
pub trait Facts {
    /// The input that an array or a number is.
    fn input_of(&self, symbol: Symbol) -> Option<usize>;
    /// Whether every iteration makes one of these accesses.
    fn always_makes_one(&self, accesses: &[Reference]) -> bool;
    /// How many iterations at each end of a loop never make an access.
    fn skipping(&self, access: AccessId, along: LoopId) -> [i64; 2];
    fn fold(&self, subscript: Symbol) -> Option<Fold>;
    /// Whether every iteration makes an access, or a kernel with no loop does.
    fn is_always_made(&self, access: AccessId) -> bool;
    /// Whether a store is of just what a load gives.
    fn is_copy(&self, load: AccessId, store: AccessId) -> bool;
}

/// `rank` is that of the kernels around it.
pub fn describe(kernel: &Kernel, facts: &impl Facts, rank: usize) -> Option<Stage> {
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
        kind: if kernel.loops.len() == 1 && rank > 1 { Kind::Linear } else { Kind::Nest },
        reduces: code.arrays.iter().any(|array| array.storage == Storage::Accumulator),
        ..Stage::default()
    };
    let innermost = kernel.loops.last()?.id;
    let is_inside = |each: &Reference| each.access.within == Some(innermost);
    // The code around the innermost loop is run again for each of its iterations.
    let is_repeatable = |each: Reference| is_inside(&each) || each.array.storage != Storage::Accumulator;
    (code.references().all(is_repeatable) && !(stage.reduces && has_redundant_gangs(kernel))).then_some(())?;
    for base in code.bases() {
        let references = code.references_to(base);
        let symbol = references.first()?.array.symbol;
        let views = match references.first()?.array.storage {
            Storage::Common => views_of(code, loops, &references, facts.input_of(symbol)?, facts),
            Storage::Table => None,
            Storage::Private { bytes, .. } => {
                stage.are_others_regular &=
                    references.iter().all(|each| each.address().degree() <= 1 && is_fixed(each));
                bytes?;
                continue;
            }
            Storage::Accumulator => continue,
        };
        match views.filter(|_| references.iter().all(is_inside)) {
            Some(views) => stage.views.extend(views),
            None if references.iter().any(|each| each.access.write || each.facts.is_atomic) => return None,
            None => {
                stage.others.extend(facts.input_of(symbol));
                stage.are_others_regular &= references.iter().all(|each| {
                    !each.access.conditional
                        && each.access.offset.as_ref().is_some_and(|it| at_first_iteration(code, loops, it).is_some())
                });
            }
        }
    }
    for view in &mut stage.views {
        note_uses(code, loops, view, facts)?;
    }
    let has_output = stage.reduces || stage.views.iter().any(|view| view.write.is_some());
    // Any other single loop is more likely to go along a wall.
    let is_whole = |view: &View| {
        is_whole_part(view, &stage.trips[ACROSS])
            && Reach::around(view.accesses.iter().map(|it| it.1)) == Some(Reach::default())
    };
    let is_long = stage.trips[ACROSS].degree() > 1 || stage.views.iter().any(|view| !view.reads.is_empty());
    (stage.kind == Kind::Nest || is_long && stage.others.is_empty() && stage.views.iter().all(is_whole))
        .then_some(())?;
    // An array that is read in two ways, and so perhaps written, is no view.
    (has_output && stage.views.iter().all(|view| !stage.others.contains(&view.input))).then_some(stage)
}

/// Whether a view starts with its array, or a few times a loop's length from there.
pub(super) fn is_whole_part(view: &View, length: &Poly) -> bool {
    let (parts, rest) = view.address.divide(length);
    view.address.terms().count() == 1 || parts.as_constant().is_some() && rest.terms().count() == 1
}

/// Whether several gangs may make the same iteration, and each add it to a reduction.
fn has_redundant_gangs(kernel: &Kernel) -> bool {
    let (clauses, named) = (&kernel.loops[0].gpu, named_levels(&kernel.loops[0].gpu));
    let is_shared_out = (named.has_gangs() || named.is_empty()) && clauses.gang.unwrap_or(1) == 1;
    kernel.has_one_gang.is_some() && (!is_shared_out || kernel.has_gang_grid)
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
        let is_near = |each: &Reference| matches!(each.stride(id), Stride::Constant(1..=MOST_CELL_BYTES));
        (dense.clone().any(|each| each.access.write), dense.count(), common.clone().filter(is_near).count())
    };
    let across = ids.remove((0..ids.len()).max_by_key(|&index| walks(&ids[index]))?);
    // `do concurrent` nests its first index outermost.
    if across == kernel.loops[0].id {
        ids.reverse();
    }
    Some([Some(across), ids.get(1).copied(), ids.first().copied()])
}

/// The offset of an access in the first iteration and its step along each axis, if the host can work those out.
pub(super) fn at_first_iteration(
    code: &Code,
    loops: [Option<LoopId>; AXES],
    offset: &Poly,
) -> Option<(Poly, Vec<Poly>)> {
    let step = |id: &Option<LoopId>| id.map_or(Some(Poly::default()), |id| offset.slope(code.counter(id)));
    let steps: Vec<Poly> = loops.iter().map(step).collect::<Option<_>>()?;
    let first = loops.iter().flatten().fold(offset.clone(), |rest, &id| rest.substitute(code.counter(id), &0.into()));
    let is_known = steps.iter().chain([&first]).all(|poly| code.is_known_at_launch(poly));
    is_known.then_some((first, steps))
}

pub(super) fn selectors(offset: &Poly, facts: &impl Facts) -> Vec<usize> {
    Vec::from_iter(offset.symbols().filter_map(|symbol| facts.input_of(symbol)).collect::<BTreeSet<_>>())
}

/// Whether a step is likely to be negative, since sizes are large.
pub(super) fn goes_backwards(step: &Poly) -> bool {
    !step.is_zero() && step.terms().all(|(coefficient, factors)| coefficient < 0 || factors.len() < step.degree())
}

/// The constant part of each subscript. Any answer is right, since what is left over goes into the view's address.
pub(super) fn subscripts(offset: &Poly, steps: &[Poly]) -> Cell {
    let (mut cell, mut rest) = (Cell::default(), offset.clone());
    for axis in [ALONG, DEEP, ACROSS].into_iter().filter(|&axis| !steps[axis].is_zero()) {
        (cell[axis], rest) = match steps[axis].as_constant() {
            Some(step) => {
                let steps = rest.coefficient_of(&[]) as f64 / step as f64;
                let count = if axis == ACROSS { steps.floor() } else { steps.round() } as i64;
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

/// An access's offset away from the rims, and on each axis the rim that it meets and its distance.
fn unfolded(
    code: &Code,
    loops: [Option<LoopId>; AXES],
    each: &Reference,
    facts: &impl Facts,
) -> Option<(Poly, [(Rim, i64); AXES])> {
    let (mut offset, mut folds) = (each.access.offset.clone()?, [(Rim::Open, 0); AXES]);
    let computed = offset.symbols().filter(|&symbol| matches!(code.origin(symbol), gangway_ir::Origin::Computed(_)));
    for symbol in computed.collect::<BTreeSet<Symbol>>() {
        let Fold { along, inside, distance, rim } = facts.fold(symbol).filter(|_| !each.access.write)?;
        // It must be all that moves the access along its loop.
        (!offset.uses(code.counter(along)) && distance.abs() <= FURTHEST_NEIGHBOUR).then_some(())?;
        folds[loops.iter().position(|&id| id == Some(along))?] = (rim, distance);
        offset = offset.substitute(symbol, &inside);
    }
    Some((offset, folds))
}

/// Those of a view's part, without what tells it from the others of its kernel.
pub(super) fn terms(view: &View) -> &[i64] {
    view.part.split_last().map_or(&[], |(_, terms)| terms)
}

/// `None` unless all the accesses to an array move by a cell along each axis.
fn views_of(
    code: &Code,
    loops: [Option<LoopId>; AXES],
    references: &[Reference],
    input: usize,
    facts: &impl Facts,
) -> Option<Vec<View>> {
    let (mut views, mut rims) = (Vec::<View>::new(), [Rim::Open; AXES]);
    // By access, less the distances that are folded.
    let mut centres = BTreeMap::new();
    for each in references {
        let (offset, folds) = unfolded(code, loops, each, facts)?;
        let (offset, steps) = at_first_iteration(code, loops, &offset)?;
        let bytes = steps[ACROSS].as_constant().filter(|bytes| (1..=MOST_CELL_BYTES).contains(bytes))? as u32;
        for (known, &(rim, _)) in rims.iter_mut().zip(&folds).filter(|(_, fold)| fold.0 != Rim::Open) {
            [Rim::Open, rim].contains(&std::mem::replace(known, rim)).then_some(())?;
        }
        let moves =
            (0..AXES).all(|axis| loops[axis].is_none() || !steps[axis].is_zero() && !goes_backwards(&steps[axis]));
        let is_number = each.facts.is_number && !each.facts.is_atomic && [4, 8].contains(&each.access.bytes);
        let within = offset.coefficient_of(&[]).rem_euclid(bytes.into()) as u32;
        (moves && is_number && bytes.is_multiple_of(4) && within + each.access.bytes <= bytes).then_some(())?;
        let offset = offset - i64::from(within);
        let cell = subscripts(&offset, &steps);
        centres.insert(each.id, minus(cell, folds.map(|(_, distance)| distance)));
        let rest = (0..AXES).fold(offset, |rest, axis| rest - &steps[axis] * cell[axis]);
        (!rest.is_unknown() && cell.iter().all(|place| place.abs() < 1 << 28)).then_some(())?;
        let (address, strides) = (&rest + each.array.symbol, [steps[DEEP].clone(), steps[ALONG].clone()]);
        let is_same = |view: &&mut View| {
            (&view.address, &view.strides, view.bytes) == (&address, &strides, bytes)
                && are_near(view.accesses[0].1, cell)
        };
        if let Some(view) = views.iter_mut().find(is_same) {
            view.accesses.push((each.id, cell, within));
            continue;
        }
        let mut part: Vec<i64> = rest.terms().map(|(coefficient, _)| coefficient).collect();
        part.sort_unstable();
        let twins = views.iter().filter(|view| terms(view) == part && are_near(view.accesses[0].1, cell));
        part.push(twins.count() as i64);
        let (name, accesses) = (each.array.name.clone(), vec![(each.id, cell, within)]);
        let selectors = selectors(&rest, facts);
        views.push(View { input, name, bytes, address, strides, part, selectors, accesses, ..View::default() });
    }
    for view in &mut views {
        (view.rims, view.reach) = (rims, Reach::around(view.accesses.iter().map(|(id, ..)| centres[id]))?);
        (0..AXES).all(|axis| rims[axis] == Rim::Open || view.reach.spread(axis) == 0).then_some(())?;
    }
    Some(views)
}

/// `None` if an iteration writes more than one of the view's cells.
fn note_uses(code: &Code, loops: [Option<LoopId>; AXES], view: &mut View, facts: &impl Facts) -> Option<()> {
    // Bits stand for the bytes of the cell that is written.
    let bits = |within: u32, bytes: u32| u128::MAX >> (u128::BITS - bytes) << within;
    let (mut stores, mut overwritten, mut reaches) = (BTreeMap::<u128, Vec<Reference>>::new(), 0, Vec::new());
    for &(id, cell, within) in &view.accesses {
        let reference = code.reference(id);
        let may_skip = reference.access.conditional && !reference.access.write;
        let skipped = loops.map(|along| along.filter(|_| may_skip).map_or([0; 2], |along| facts.skipping(id, along)));
        reaches.push(Reach { low: plus(cell, skipped.map(|it| it[0])), high: minus(cell, skipped.map(|it| it[1])) });
        let own = bits(within, reference.access.bytes);
        if reference.access.write {
            (*view.write.get_or_insert(cell) == cell).then_some(())?;
            view.first_store.get_or_insert(id);
            overwritten |= if reference.access.conditional { 0 } else { own };
            stores.entry(own).or_default().push(reference);
        } else if own & !overwritten != 0 || view.write != Some(cell) {
            view.reads.insert(cell);
        }
    }
    let is_certain =
        |&(own, stores): &(&u128, &Vec<Reference>)| own & !overwritten == 0 || facts.always_makes_one(stores);
    let certain = stores.iter().filter(is_certain).fold(0, |all, (own, _)| all | own);
    view.reads.extend(view.write.filter(|_| certain != bits(0, view.bytes)));
    let (centre, mut reach) = (view.reach.low, reaches.into_iter().reduce(Reach::hull)?);
    for axis in (0..AXES).filter(|&axis| view.rims[axis] != Rim::Open) {
        (reach.low[axis], reach.high[axis]) = (centre[axis], centre[axis]);
        let turned = view.reads.iter().filter_map(|&(mut cell)| {
            cell[axis] = centre[axis] + view.rims[axis].turned(cell[axis] - centre[axis])?;
            Some(cell)
        });
        view.reads.extend(turned.collect::<Vec<_>>());
    }
    view.reach = reach;
    Some(())
}
