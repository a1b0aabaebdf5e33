//! Inlining what device code calls, so that its accesses and variables can be seen.

use crate::code::markers::{self, Scope};
use crate::flang::dummy_types;
use crate::{Unit, span_of};
use gangway_directives::{Diagnostic, Level, Span};
use gangway_llvm::{Function, Position, Value};
use std::collections::{HashMap, HashSet};

/// For a function that has several calls. One that has only this is no more code for being inlined.
const MAX_CALLEE_INSTRUCTIONS: usize = 4_000;
const MAX_ADDED_INSTRUCTIONS: usize = 60_000;
const MAX_DEPTH: usize = 32;

/// Inlines the calls in a scope, and the calls that this brings in. `scope` gives it as it is now.
pub fn callees(unit: &Unit, span: &Span, scope: impl Fn() -> Scope) -> Result<(), Diagnostic> {
    let mut budget = MAX_ADDED_INSTRUCTIONS;
    let (mut kept, mut counts) = (HashSet::new(), HashMap::<String, usize>::new());
    for _ in 0..MAX_DEPTH {
        let current = scope();
        let mut changed = false;
        for call in current
            .instructions()
            .into_iter()
            .filter(|call| call.callee().is_some() && !kept.contains(call))
            .collect::<Vec<_>>()
        {
            unit.routines.bind(unit, call).map_err(|message| Diagnostic::error(span_of(call, span), message))?;
            let size =
                call.callee().and_then(|callee| inlinable_size(unit, call, callee)).filter(|&size| size <= budget);
            let name = call.callee().map(Function::name).unwrap_or_default();
            match size {
                Some(size) if call.inline() => {
                    *counts.entry(name).or_default() += 1;
                    budget -= size;
                    changed = true;
                }
                _ => drop(kept.insert(call)),
            }
        }
        if !changed {
            break;
        }
    }
    let instructions = scope().instructions();
    dummy_types::merge(&instructions, |procedure| counts.get(procedure).is_some_and(|&count| count > 1));
    forget_restrictions(instructions);
    Ok(())
}

/// What `restrict` said held for one call, and threads now run many at once.
pub fn forget_restrictions(instructions: Vec<Value>) {
    for instruction in instructions {
        ["alias.scope", "noalias"].into_iter().for_each(|kind| instruction.set_metadata(kind, None));
        if instruction.calls("llvm.experimental.noalias") {
            instruction.erase();
        }
    }
}

fn inlinable_size(unit: &Unit, call: Value, callee: Function) -> Option<usize> {
    let parallel = unit.routines.level(callee).is_some_and(|level| level > Level::Seq);
    let mismatched = call.called_type() != callee.ty() || callee.is_variadic();
    if callee.is_declaration()
        || parallel
        || mismatched
        || callee == call.block().function()
        || callee.has_attribute(Position::Function, "noinline")
    {
        return None;
    }
    let instructions = callee.instructions();
    let blocks_it = |&each: &Value| markers::is_marker(each) || each.callee() == Some(callee);
    let fits = instructions.len() <= MAX_CALLEE_INSTRUCTIONS || callee.call_sites().len() == 1;
    (fits && !instructions.iter().any(blocks_it)).then_some(instructions.len())
}
