//! A `parallel` construct with several nests, as one launch for each.
//!
//! Nothing orders the nests of different gangs, so that is one of the ways in which the construct may run. It gives
//! the serial program's result where a later nest reads what an earlier one wrote, and each nest its own best schedule.
//! A nest may start with sequential loops, which all of its gangs run.

use crate::Optimisation;
use crate::nesting::named_levels;
use gangway_directives::LoopMode;
use gangway_ir::Kernel;
use gangway_ir::nest::LoopId;

/// The outermost loops, in order, if each is to have a launch of its own.
pub fn choose(kernel: &Kernel, disabled: &[Optimisation]) -> Option<Vec<LoopId>> {
    let (code, roots) = (&kernel.code, kernel.children(None));
    let outermost: Vec<LoopId> = code.loop_ids().filter(|&id| code.parent(id).is_none()).collect();
    let is_shared_out = |&root: &usize| {
        let each = &kernel.loops[root];
        let has_gangs = [&each.gpu, &each.cpu].into_iter().all(|clauses| {
            let named = named_levels(clauses);
            (named.has_gangs() || named.is_empty()) && clauses.mode != Some(LoopMode::Seq)
        });
        has_gangs && !each.writes_gang_storage && each.inlined_from.is_none()
    };
    let is_open = kernel.is_quiet && !kernel.sees_threads && kernel.has_one_gang != Some(true);
    // What comes before a nest is done again in each launch.
    let is_repeatable = kernel
        .code
        .references()
        .filter(|each| each.access.within.is_none() && each.is_common())
        .all(|each| each.facts.is_unchanging);
    let stands_alone = |&id: &LoopId| {
        (kernel.parallel(id).is_some() || code.trips(id).is_some())
            && roots.iter().any(|&root| code.is_within(Some(kernel.loops[root].id), id))
    };
    // With `gang(static:)` throughout, the user has seen to it that each gang reads only what it wrote.
    let is_pinned = roots.iter().all(|&root| kernel.loops[root].gpu.gang_chunk.is_some());
    let is_allowed = !disabled.contains(&Optimisation::Phases) && is_open && is_repeatable && !is_pinned;
    let can_part = outermost.len() > 1 && outermost.iter().all(stands_alone) && roots.iter().all(is_shared_out);
    (is_allowed && can_part).then_some(outermost)
}
