//! Which calls of parallel routines are inlined. The routine's loops then see the caller's strides and sizes, and are
//! scheduled together with its loops.

use crate::Optimisation;
use crate::nesting::{levels_from, named_levels};
use gangway_directives::Level;
use gangway_ir::Kernel;

/// What inlining may add to one kernel.
pub const MOST_INSTRUCTIONS: usize = 12_000;
/// How deep routines may call each other.
pub const ROUNDS: usize = 4;

/// `within` is the innermost parallel loop around the call.
pub fn suits(kernel: &Kernel, disabled: &[Optimisation], level: Level, within: Option<usize>) -> bool {
    let mut around = std::iter::successors(within, |&index| kernel.loops[index].parent);
    // Such a call runs sequentially, and gets a warning.
    let takes_its_level = |index: usize| {
        let each = &kernel.loops[index];
        named_levels(&each.gpu).intersects(levels_from(Some(level))) || each.inlined_from == Some(level)
    };
    !disabled.contains(&Optimisation::Inline)
        && !kernel.has_teams
        && level < Level::Gang
        && (within.is_some() || kernel.routine.is_some_and(|(own, _)| own >= level))
        && !around.any(takes_its_level)
}
