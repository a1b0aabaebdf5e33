//! Which kernels may wait for later ones, and run among them a few rows at a time.

use gangway_ir::{Kernel, Schedule};

/// The loops whose iterations number the parts, outermost first; none for a kernel that can only run as a whole.
/// `None` if it is better left alone.
pub fn nest(kernel: &Kernel, schedule: &Schedule) -> Option<Vec<usize>> {
    if kernel.sees_threads || kernel.routine.is_some() {
        return None;
    }
    let Some(group) = schedule.gang_group() else { return Some(Vec::new()) };
    // Such strips keep data in the cache from one row to the next.
    let needs_many_rows = group.strips.is_some_and(|strips| strips.width.is_some());
    let is_even = !kernel.loops[group.loops[0]].body.irregular;
    let can_part = kernel.single_nest && schedule.gang_dimensions == 1 && is_even && !needs_many_rows;
    can_part.then(|| group.order.iter().map(|&position| group.loops[position]).collect())
}
