//! How many iterations a thread runs side by side so that it has several loads in flight, and which ones.

use crate::Optimisation;
use crate::nesting::Nesting;
use gangway_ir::{Group, Layout};
use gangway_target::gpu::MOST_JAMMED_INSTRUCTIONS;

const WIDTH: u32 = 4;

/// Sets the jam and the layout of a group that has the vector lanes.
pub fn choose(nesting: Nesting, group: &mut Group) {
    let (kernel, loops, last) = (nesting.kernel, group.loops.clone(), group.loops.len() - 1);
    let at = |position: usize| nesting.at(loops[position]);
    let has_inner_loop = !nesting.is_leaf(loops[last]);
    let jammable = |position: usize| nesting.should_jam(loops[position]);
    if !group.levels.has_gangs() {
        // Iterations that part ways can still make their first loads together.
        let body = at(last).body;
        let loads_first = nesting.allows(Optimisation::Jam)
            && kernel.single_nest
            && body.leading_loads > 1
            && body.instructions <= MOST_JAMMED_INSTRUCTIONS;
        if last == 0 && (jammable(0) || loads_first) && !at(0).checked && !has_inner_loop {
            group.jam[0] = WIDTH;
        }
        return;
    }
    let reuses = |position: usize| kernel.walk(loops[position]).shared_in_inner_loop > 0;
    let (lanes, rows) = (group.lanes(), group.order.iter().rev().nth(1).copied());
    let patches = nesting.allows(Optimisation::Patch);
    let transposes = rows.is_some_and(|rows| kernel.transposes(&loops[rows.min(lanes)..=rows.max(lanes)]));
    match rows.filter(|&rows| jammable(rows)) {
        _ if transposes && !has_inner_loop && patches => group.layout = Layout::Patches,
        Some(rows) if reuses(rows) && reuses(lanes) && jammable(lanes) => {
            (group.jam[rows], group.jam[lanes]) = (WIDTH, WIDTH)
        }
        Some(rows) if !has_inner_loop || reuses(rows) => {
            // A thread takes the whole of a loop that is as short as one over components.
            let trips = kernel.constant_trips(loops[rows]).filter(|trips| (1..2 * i64::from(WIDTH)).contains(trips));
            group.jam[rows] = trips.map_or(WIDTH, |trips| trips as u32);
        }
        None if jammable(lanes) && !has_inner_loop => group.jam[lanes] = WIDTH,
        _ if jammable(lanes) && reuses(lanes) => group.jam[lanes] = 2,
        _ if rows.is_some() && at(last).body.irregular && has_inner_loop && patches => group.layout = Layout::Patches,
        _ => {}
    }
    let sweeps_rows = rows.is_some() && !has_inner_loop && kernel.walk(loops[lanes]).narrowest.is_some();
    if sweeps_rows
        && group.layout == Layout::Interleaved
        && group.jam[lanes] == 1
        && nesting.allows(Optimisation::Align)
    {
        group.layout = Layout::Aligned;
    }
}
