//! A `parallel` construct with several nests, as one launch for each.
//!
//! Nothing orders the nests of different gangs, so that is one of the ways in which the construct may run. It gives
//! the serial program's result where a later nest reads what an earlier one wrote, and each nest its own best schedule.

use crate::Optimisation;
use crate::nesting::named_levels;
use gangway_directives::LoopMode;
use gangway_ir::Kernel;

/// The outermost loops, in order, if each is to have a launch of its own.
pub fn choose(kernel: &Kernel, disabled: &[Optimisation]) -> Option<Vec<usize>> {
    let mut roots = kernel.children(None);
    let is_shared_out = |&root: &usize| {
        let each = &kernel.loops[root];
        let has_gangs = [&each.gpu, &each.cpu].into_iter().all(|clauses| {
            let named = named_levels(clauses);
            (named.has_gangs() || named.is_empty())
                && clauses.mode != Some(LoopMode::Seq)
                && clauses.gang_chunk.is_none()
        });
        has_gangs && !each.writes_gang_storage && each.inlined_from.is_none() && kernel.code.parent(each.id).is_none()
    };
    let is_open = kernel.is_quiet && !kernel.sees_threads && kernel.has_one_gang != Some(true);
    // What comes before a nest is done again in each launch.
    let is_repeatable = kernel
        .code
        .references()
        .filter(|each| each.access.within.is_none() && each.is_common())
        .all(|each| each.facts.is_unchanging);
    let stands_alone =
        kernel.code.loop_ids().all(|id| kernel.code.parent(id).is_some() || kernel.parallel(id).is_some());
    let is_allowed =
        !disabled.contains(&Optimisation::Phases) && roots.len() > 1 && is_open && is_repeatable && stands_alone;
    roots.sort_by_key(|&root| kernel.loops[root].id);
    (is_allowed && roots.iter().all(is_shared_out)).then_some(roots)
}
