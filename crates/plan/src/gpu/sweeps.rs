//! Neighbouring sequential loops that are joined, so that what one leaves for the other is still in registers.

use super::compaction::is_scalar_in;
use crate::Optimisation;
use gangway_ir::nest::LoopId;
use gangway_ir::{Code, Kernel, Poly, Reference};

/// Beyond this, joining costs more registers than it saves loads.
const MOST_JOINED_INSTRUCTIONS: u32 = 600;

/// Joining one pair leaves the others out of date.
pub fn choose(kernel: &Kernel, disabled: &[Optimisation]) -> Vec<[LoopId; 2]> {
    let code = &kernel.code;
    let is_plain = |id: LoopId| {
        let mut inside = code.loop_ids().filter(|&each| code.is_within(Some(each), id));
        inside.all(|each| kernel.parallel(each).is_none() && !code.loops[each.0].has_unknown_effects)
    };
    let pair = |first: LoopId| {
        let second = code.children(code.parent(first)?).find(|&each| each > first)?;
        let are_alike = code.trips(first)? == code.trips(second)? && is_plain(first) && is_plain(second);
        let loops = [first, second];
        (are_alike && (passes_array(code, loops) || rereads(code, loops)) && keeps_order(code, loops)).then_some(loops)
    };
    let is_allowed = ![Optimisation::Fuse, Optimisation::Compact].iter().any(|each| disabled.contains(each));
    code.loop_ids().filter(|_| is_allowed).filter_map(pair).collect()
}

/// How far an access of the second loop is beyond one of the first, in the same iteration.
fn gap(code: &Code, [first, second]: [LoopId; 2], early: &Reference, late: &Reference) -> Option<i64> {
    (late.address().substitute(code.counter(second), &Poly::symbol(code.counter(first))) - early.address())
        .as_constant()
}

/// Whether the second of two small loops reads what the first has just had.
fn rereads(code: &Code, loops: [LoopId; 2]) -> bool {
    let is_reread = |early: Reference| {
        let mut reads =
            code.references_in(loops[1]).filter(|it| !it.access.write && it.access.base == early.access.base);
        code.varies(&early.address(), loops[0]) && reads.any(|late| gap(code, loops, &early, &late) == Some(0))
    };
    loops.map(|id| code.instructions(id)).iter().sum::<u32>() <= MOST_JOINED_INSTRUCTIONS
        && code.references_in(loops[0]).any(is_reread)
}

/// Whether a private array would then be one value.
fn passes_array(code: &Code, loops: [LoopId; 2]) -> bool {
    code.bases().filter(|array| code.arrays[array.0 as usize].plain_bytes.is_some()).any(|array| {
        let (early, late): (Vec<Reference>, Vec<Reference>) =
            code.references_to(array).into_iter().partition(|each| code.is_within(each.access.within, loops[0]));
        let follows = |each: &Reference| {
            code.is_within(each.access.within, loops[1]) && gap(code, loops, &early[0], each) == Some(0)
        };
        !early.is_empty() && !late.is_empty() && is_scalar_in(code, loops[0], &early) && late.iter().all(follows)
    })
}

/// Whether the second loop, and what lies before it, needs nothing that a later iteration of the first one does.
fn keeps_order(code: &Code, loops: [LoopId; 2]) -> bool {
    let [Some(start), Some(end)] = loops.map(|id| code.references_in(id).map(|each| each.id).max()) else {
        return false;
    };
    let mut later = code.references().filter(|each| start < each.id && each.id <= end);
    later.all(|late| {
        let clashes = |early: &Reference| {
            (early.access.write || late.access.write) && code.may_overlap(early.access.base, late.access.base)
        };
        code.references_in(loops[0]).filter(clashes).all(|early| {
            let bytes = i64::from(early.access.bytes.max(late.access.bytes));
            let step = early.step(loops[0]).and_then(|step| step.as_constant()).filter(|step| step.abs() >= bytes);
            step.zip(gap(code, loops, &early, &late)).is_some_and(|(step, gap)| gap % step == 0 && gap / step <= 0)
        })
    })
}
