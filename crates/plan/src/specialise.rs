//! Versions of a kernel for the usual widths of a window, such as a filter's or a stencil's, that is given at run time.

use crate::Optimisation;
use gangway_ir::nest::LoopId;
use gangway_ir::{Code, Kernel, Poly, Symbol};

/// The values that a version takes as constants.
pub type Assumption = Vec<(Symbol, i64)>;

/// The widths of a window that is centred on its point, and the reaches of one that is read in both directions.
const WIDTHS: [i64; 4] = [3, 5, 7, 9];
const REACHES: [i64; 4] = [1, 2, 3, 4];
/// More instructions than this, once the window is unrolled, are not worth a version.
const MOST_INSTRUCTIONS: i64 = 8_000;

pub fn choose(kernel: &Kernel, disabled: &[Optimisation]) -> Vec<Assumption> {
    let code = &kernel.code;
    let is_allowed = ![Optimisation::Specialise, Optimisation::Unroll].iter().any(|each| disabled.contains(each));
    if !is_allowed || !kernel.single_nest || kernel.loops[0].body.irregular {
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
