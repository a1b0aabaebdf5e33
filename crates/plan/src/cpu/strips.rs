//! Cache blocking on a CPU: one loop of a nest is cut into strips, and a gang does all its work on one strip at a time.

use crate::Optimisation;
use crate::nesting::Nesting;
use gangway_ir::Strips;
use gangway_target::cpu::{CROSSING_WIDTH, PANEL_WIDTH};

/// A sweep with fewer accesses than this is no stencil, and has nothing to keep for the next plane.
const FEWEST_STENCIL_ACCESSES: u32 = 6;

/// For a gang group of these loops.
pub fn choose(nesting: Nesting, loops: &[usize]) -> Option<Strips> {
    let (kernel, &[.., rows, last]) = (nesting.kernel, loops) else { return None };
    let is_free = kernel.single_nest && !loops.iter().any(|&index| nesting.at(index).checked);
    let (body, walk, position) = (nesting.at(last).body, kernel.walk(last), loops.len() - 1);
    let asked = nesting.clauses(loops[0]).tile.first().copied().flatten().and_then(|size| u32::try_from(size).ok());
    if !is_free || !nesting.allows(Optimisation::Tile) {
        None
    } else if (0..position).any(|outer| kernel.transposes(&loops[outer..])) {
        Some(Strips { position, width: Some(asked.filter(|&size| size > 1).unwrap_or(CROSSING_WIDTH)) })
    } else if kernel.walk(rows).shared_in_inner_loop > 0 && walk.shared_in_inner_loop > 0 && body.lockstep {
        Some(Strips { position, width: Some(PANEL_WIDTH) })
    } else {
        let is_stencil = walk.contiguous >= FEWEST_STENCIL_ACCESSES && !body.has_sequential_loop;
        (position > 1 && is_stencil).then_some(Strips { position: position - 1, width: None })
    }
}
