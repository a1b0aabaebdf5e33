//! CUDA Fortran's barriers, shuffles, votes and atomics, which Flang takes for ordinary calls.

use crate::Unit;
use gangway_abi::UnitOptions;
use gangway_llvm::{Function, Position};
use std::collections::HashSet;

/// The starts of their names.
const MEETINGS: [&str; 7] = ["sync", "shfl", "ballot", "any", "all", "threadfence", "atomic"];

/// Other threads write a dummy's data while a procedure waits, on a CPU too, and all must wait at the same call. A routine
/// of another file may wait as well.
pub fn expect_other_threads(unit: &Unit) {
    if !unit.options.contains(UnitOptions::CUDA) {
        return;
    }
    let is_routine = |function: Function| unit.routines.level(function).is_some();
    let may_wait = |function: &Function| {
        let name = function.name();
        let is_meeting =
            name.strip_prefix("__gw_cuda_").is_some_and(|it| MEETINGS.iter().any(|start| it.starts_with(start)));
        function.is_declaration() && (is_meeting || is_routine(*function))
    };
    let mut pending: Vec<Function> = unit.module.functions().into_iter().filter(may_wait).collect();
    let mut seen = HashSet::new();
    while let Some(function) = pending.pop() {
        if !seen.insert(function) {
            continue;
        }
        function.add_attribute(Position::Function, "convergent", 0);
        (0..function.parameters().len())
            .for_each(|index| function.remove_attribute(Position::Parameter(index), "noalias"));
        let callers = function.call_sites().into_iter().map(|call| call.block().function());
        pending.extend(callers.filter(|&caller| is_routine(caller)));
    }
}
