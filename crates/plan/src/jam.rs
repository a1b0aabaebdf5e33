//! How many iterations a thread runs side by side, and which ones.

use crate::Optimisation;
use crate::schedule::{Group, Layout};
use crate::tree::Kernel;
use gangway_abi::kernel::level::{GANG, VECTOR};

/// Longer bodies have enough independent work in one iteration, and need the registers.
const MAX_JAMMED_INSTRUCTIONS: u32 = 120;
/// The widest access that a thread can make.
pub const WIDEST_ACCESS: u32 = 16;
/// A shorter row would spend too much on merging its lanes.
pub const FEWEST_PREFETCHED_TRIPS: i64 = 512;

pub(crate) fn can_jam(kernel: &Kernel, index: usize, disabled: &[Optimisation]) -> bool {
    let body = kernel.loops[index].body;
    !disabled.contains(&Optimisation::Jam)
        && kernel.single_nest
        && body.lockstep
        && body.instructions <= MAX_JAMMED_INSTRUCTIONS
}

/// Sets the jam and the layout of a group that has the vector lanes.
pub(crate) fn choose(kernel: &Kernel, group: &mut Group, disabled: &[Optimisation]) {
    let at = |position: usize| &kernel.loops[group.loops[position]];
    let last = group.loops.len() - 1;
    let has_inner_loop = at(last).body.has_sequential_loop || !kernel.children(Some(group.loops[last])).is_empty();
    let jammable = |position: usize| can_jam(kernel, group.loops[position], disabled);
    if group.levels & (GANG | VECTOR) != GANG | VECTOR {
        if last == 0 && jammable(0) && !at(0).checked && !has_inner_loop {
            group.jam[0] = 4;
        }
        return;
    }
    let reuses = |position: usize| at(position).accesses.shared_in_inner_loop > 0;
    let (lanes, rows) = (group.order[last], group.order.iter().rev().nth(1).copied());
    // Four loads of a wider element keep the memory busy as it is, unless tallies leave room for few threads.
    let (narrow, loads) = if kernel.tallies.is_empty() { (2, 1) } else { (8, 2) };
    let adjacent = (at(lanes).accesses.narrowest)
        .filter(|&bytes| bytes <= narrow && !disabled.contains(&Optimisation::Widen))
        .map(|bytes| loads * WIDEST_ACCESS / bytes);
    let diverges = at(last).body.irregular && has_inner_loop && !disabled.contains(&Optimisation::Patch);
    let transposes = rows.is_some_and(|rows| rows.abs_diff(lanes) == 1 && at(rows.max(lanes)).transposes);
    match rows.filter(|&rows| jammable(rows)) {
        _ if transposes && !has_inner_loop && !disabled.contains(&Optimisation::Patch) => {
            group.layout = Layout::Patches
        }
        Some(rows) if reuses(rows) && reuses(lanes) && jammable(lanes) => (group.jam[rows], group.jam[lanes]) = (4, 4),
        Some(rows) if !has_inner_loop || reuses(rows) => group.jam[rows] = 4,
        None if jammable(lanes) && !has_inner_loop => match adjacent.filter(|_| last == 0) {
            Some(width) => (group.jam[lanes], group.layout) = (width, Layout::Adjacent),
            None => group.jam[lanes] = 4,
        },
        _ if jammable(lanes) && reuses(lanes) => group.jam[lanes] = 2,
        _ if rows.is_some() && diverges => group.layout = Layout::Patches,
        _ => {}
    }
    let sweeps_rows = rows.is_some() && !has_inner_loop && at(lanes).accesses.narrowest.is_some();
    if sweeps_rows
        && group.layout == Layout::Interleaved
        && group.jam[lanes] == 1
        && !disabled.contains(&Optimisation::Align)
    {
        group.layout = Layout::Aligned;
    }
}

/// For an innermost parallel loop on a CPU, which may be the last of a gang group.
pub(crate) fn cpu_layout(kernel: &Kernel, index: usize, has_gangs: bool, disabled: &[Optimisation]) -> Layout {
    let each = &kernel.loops[index];
    let allows = |optimisation: Optimisation| {
        !each.checked && each.body.instructions <= MAX_JAMMED_INSTRUCTIONS && !disabled.contains(&optimisation)
    };
    let is_leaf = kernel.children(Some(index)).is_empty() && kernel.routine.is_none();
    let is_long = |trips: i64| trips >= FEWEST_PREFETCHED_TRIPS;
    if is_leaf && each.body.maskable && allows(Optimisation::Mask) {
        Layout::Masked
    } else if is_leaf && each.body.fills_array && has_gangs && kernel.single_nest && allows(Optimisation::Stream) {
        Layout::Streamed
    } else if is_leaf
        && each.body.reduces_arrays
        && each.constant_trips.is_none_or(is_long)
        && allows(Optimisation::Prefetch)
    {
        Layout::Prefetched
    } else {
        Layout::Interleaved
    }
}
