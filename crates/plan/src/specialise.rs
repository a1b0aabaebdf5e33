//! Versions of a kernel for the likely lengths of inner loops that are given at run time: those that the file's own
//! constants suggest, and the usual widths of a window, such as a filter's or a stencil's.

use crate::{Optimisation, unroll};
use gangway_ir::nest::LoopId;
use gangway_ir::{Code, Guess, Kernel, Poly, Reference, Stride, Symbol};
use gangway_target::gpu::MOST_REGISTER_ARRAY_BYTES;
use std::collections::{BTreeMap, BTreeSet};

/// The values that a version takes as constants.
pub type Assumption = Vec<(Symbol, i64)>;

/// The widths of a window that is centred on its point, and the reaches of one that is read in both directions.
const WIDTHS: [i64; 4] = [3, 5, 7, 9];
const REACHES: [i64; 4] = [1, 2, 3, 4];
/// More instructions than this, once the window is unrolled, are not worth a version.
const MOST_INSTRUCTIONS: i64 = 8_000;

pub fn choose(kernel: &Kernel, disabled: &[Optimisation], guess: &dyn Fn(Symbol) -> Guess) -> Vec<Assumption> {
    if [Optimisation::Specialise, Optimisation::Unroll].iter().any(|each| disabled.contains(each))
        || !kernel.single_nest
    {
        return Vec::new();
    }
    let suggested = suggested_lengths(kernel, disabled, guess);
    let is_open = |it: &Assumption| *it != suggested && it.iter().any(|&(symbol, _)| !guess(symbol).is_settled());
    let usual = Vec::from_iter(usual_widths(kernel).into_iter().filter(is_open));
    [suggested, unit_step(&kernel.code, guess)]
        .into_iter()
        .filter(|it| !it.is_empty())
        .chain(usual)
        .chain(unit_strides(kernel))
        .collect()
}

/// The guesses that let inner loops be unrolled.
fn suggested_lengths(kernel: &Kernel, disabled: &[Optimisation], guess: &dyn Fn(Symbol) -> Guess) -> Assumption {
    let code = &kernel.code;
    let symbols_of = |id: LoopId| code.trips(id).into_iter().flat_map(Poly::symbols);
    let inner = code.loop_ids().filter(|&id| code.parent(id).is_some()).flat_map(symbols_of);
    let inputs = BTreeSet::from_iter(inner.filter(|&symbol| code.is_known_at_launch(&symbol.into())));
    let values: BTreeMap<Symbol, i64> = inputs.into_iter().filter_map(|it| Some((it, guess(it).greatest()?))).collect();
    if values.is_empty() {
        return Vec::new();
    }
    let mut trial = kernel.clone();
    for trips in trial.code.nest.loops.iter_mut().filter_map(|each| each.trips.as_mut()) {
        *trips = values.iter().fold(trips.clone(), |it, (&symbol, &value)| it.substitute(symbol, &value.into()));
    }
    let unrolled = unroll::choose(&trial, disabled).into_iter().filter(|&id| trial.code.constant_trips(id) > Some(1));
    let unrolled = Vec::from_iter(unrolled);
    let mut needed = BTreeSet::from_iter(unrolled.iter().copied().flat_map(symbols_of));
    needed.extend(unrolled.iter().flat_map(|&id| row_lengths(code, id, guess)));
    needed.extend(unrolled.iter().flat_map(|&id| first_subscripts(code, id, guess)));
    // An array that those loops add to may then fit a thread's registers.
    let sizes = kernel.loops[0].summed_arrays.iter().flat_map(|array| array.bytes.symbols());
    let is_likely = |&symbol: &Symbol| code.is_known_at_launch(&symbol.into()) && guess(symbol).is_settled();
    needed.extend(Vec::from_iter(sizes.filter(|symbol| !needed.is_empty() && is_likely(symbol))));
    needed.into_iter().filter_map(|symbol| Some((symbol, guess(symbol).greatest()?))).collect()
}

/// What sets the distance between the short rows that a loop walks, where the file leaves no doubt of it. Each array
/// may have its own, as allocatables do.
fn row_lengths(code: &Code, id: LoopId, guess: &dyn Fn(Symbol) -> Guess) -> BTreeSet<Symbol> {
    let rows = code.references_in(id).filter(|each| each.stride(id) == Stride::Constant(each.access.bytes.into()));
    let steps = rows.flat_map(|each| code.nest.chain(code.parent(id)).into_iter().filter_map(move |it| each.step(it)));
    let length = |step: Poly| {
        let (scale, symbol) = (step.factor().0, step.symbols().next()?);
        let guess = (step == Poly::term(scale, &[symbol]) && code.is_known_at_launch(&step)).then(|| guess(symbol))?;
        let bytes = guess.greatest()?.saturating_mul(scale).unsigned_abs();
        (guess.is_settled() && bytes <= MOST_REGISTER_ARRAY_BYTES).then_some(symbol)
    };
    BTreeSet::from_iter(steps).into_iter().filter_map(length).collect()
}

/// The lower bounds that stand between `u(2, i)` and the elements of `u(:, i)` that a loop walks, where the file
/// leaves no doubt of them.
fn first_subscripts(code: &Code, id: LoopId, guess: &dyn Fn(Symbol) -> Guess) -> BTreeSet<Symbol> {
    let arrays = BTreeSet::from_iter(code.references_in(id).filter(Reference::is_common).map(|it| it.access.base));
    let offsets = arrays.into_iter().flat_map(|it| code.references_to(it)).filter_map(|it| it.access.offset.as_ref());
    let alone = offsets.flat_map(Poly::terms).filter_map(|(_, factors)| <[Symbol; 1]>::try_from(factors).ok());
    let is_certain = |it: Guess| it == Guess::of(0) || it == Guess::of(1);
    let is_bound = |&symbol: &Symbol| code.is_known_at_launch(&symbol.into()) && is_certain(guess(symbol));
    BTreeSet::from_iter(alone.flatten()).into_iter().filter(is_bound).collect()
}

/// A step of one element, for a recurrence that one procedure runs along each direction in turn.
fn unit_step(code: &Code, guess: &dyn Fn(Symbol) -> Guess) -> Assumption {
    let steps = code.references().filter(|each| each.is_common() && each.access.write).filter_map(|each| {
        let id = each.access.within.filter(|&id| code.parent(id).is_some() && code.children(id).next().is_none())?;
        let step = each.step(id).filter(|step| code.is_known_at_launch(step))?;
        step.symbols().next().filter(|&symbol| step == Poly::term(each.access.bytes.into(), &[symbol]))
    });
    let may_be_one = |&symbol: &Symbol| guess(symbol).values.contains(&1);
    BTreeSet::from_iter(steps).into_iter().filter(may_be_one).take(1).map(|symbol| (symbol, 1)).collect()
}

/// For a short nest that copies one array to another, with all strides given at run time: each loop along which the
/// one may be contiguous, with each along which the other may.
fn unit_strides(kernel: &Kernel) -> Vec<Assumption> {
    let code = &kernel.code;
    let strides = |each: Reference| {
        let stride = |id: LoopId| {
            let step = each.step(id).filter(|step| code.is_known_at_launch(step))?;
            step.symbols().next().filter(|&symbol| step == Poly::term(each.access.bytes.into(), &[symbol]))
        };
        code.loop_ids().map(stride).collect::<Option<Vec<Symbol>>>()
    };
    let is_nest = (2..=3).contains(&code.loops.len()) && kernel.loops.len() == code.loops.len();
    let moving = code.references().filter(|each| is_nest && each.access.within.is_some());
    let Some([loads, stores]) =
        moving.map(strides).collect::<Option<Vec<_>>>().and_then(|it| <[_; 2]>::try_from(it).ok())
    else {
        return Vec::new();
    };
    // Within one layout nothing is transposed.
    let stores = if loads == stores { Vec::new() } else { stores };
    let pairs = stores.iter().flat_map(|&store| loads.iter().map(move |&load| BTreeSet::from([(store, 1), (load, 1)])));
    BTreeSet::from_iter(pairs).into_iter().map(Vec::from_iter).collect()
}

fn usual_widths(kernel: &Kernel) -> Vec<Assumption> {
    let code = &kernel.code;
    if kernel.loops[0].body.irregular {
        return Vec::new();
    }
    let is_outer = |index: usize| {
        kernel.loops[index].parent.is_none()
            || kernel.loops[index].perfectly_nested
                && kernel.loops[index].reductions.len() == kernel.loops[0].reductions.len()
    };
    let slides = |id: LoopId| directions(kernel, id, &is_outer);
    let inner =
        code.loop_ids().filter(|&id| !kernel.parallel(id).is_some_and(|index| is_outer(index) && slides(id) == 0));
    let windows: Vec<LoopId> = inner.filter(|&id| code.constant_trips(id).is_none() && slides(id) > 0).collect();
    let assumption = |choice: usize| {
        let solve = |&id: &LoopId| solve(code, code.trips(id)?, if slides(id) > 1 { REACHES } else { WIDTHS }[choice]);
        let mut values: Assumption = windows.iter().map(solve).collect::<Option<_>>()?;
        values.sort_unstable();
        values.dedup();
        let size = |id: LoopId| {
            let around = code.nest.chain(Some(id)).into_iter().filter(|each| windows.contains(each));
            around.fold(i64::from(code.loops[id.0].instructions), |size, it| {
                size * if slides(it) > 1 { REACHES } else { WIDTHS }[choice]
            })
        };
        let is_consistent = values.windows(2).all(|pair| pair[0].0 != pair[1].0);
        (!values.is_empty() && is_consistent && code.loop_ids().map(size).sum::<i64>() <= MOST_INSTRUCTIONS)
            .then_some(values)
    };
    (0..WIDTHS.len()).filter_map(assumption).collect()
}

pub(crate) fn is_window(kernel: &Kernel, id: LoopId) -> bool {
    directions(kernel, id, &|_| true) > 0
}

/// In how many directions, of two, a loop moves a load along the elements that a parallel loop around it moves along.
fn directions(kernel: &Kernel, id: LoopId, is_outer: &dyn Fn(usize) -> bool) -> usize {
    let code = &kernel.code;
    let around: Vec<LoopId> =
        code.nest.chain(code.parent(id)).into_iter().filter(|&it| kernel.parallel(it).is_some_and(is_outer)).collect();
    let moves = |sign: i64| {
        code.references_in(id).filter(|each| each.is_common() && !each.access.write).any(|each| {
            let address = code.usual(&each.address());
            let step = |along: LoopId| address.slope(code.counter(along));
            let own = step(id).filter(|step| !step.is_zero()).map(|step| step * sign);
            own.is_some() && around.iter().any(|&outer| step(outer) == own)
        })
    };
    [1, -1].into_iter().filter(|&sign| moves(sign)).count()
}

/// The value of the one symbol in a trip count that gives it this value.
fn solve(code: &Code, trips: &Poly, wanted: i64) -> Option<(Symbol, i64)> {
    let symbol = trips.symbols().next().filter(|_| code.is_known_at_launch(trips))?;
    let (slope, rest) =
        (trips.slope(symbol)?.as_constant()?, trips.substitute(symbol, &Poly::default()).as_constant()?);
    ((wanted - rest) % slope == 0).then(|| (symbol, (wanted - rest) / slope))
}
