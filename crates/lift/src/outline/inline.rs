//! Inlining what device code calls, so that its accesses and variables can be seen.

use crate::code::markers::{self, Marks, Scope};
use crate::code::memory::{Uses, base_of};
use crate::flang::dummy_types;
use crate::source::items;
use crate::source::variables::Variables;
use crate::{Unit, span_of};
use gangway_directives::{Diagnostic, Level, Span};
use gangway_front::table::Role;
use gangway_llvm::{Function, Position, Value};
use std::collections::{HashMap, HashSet};

const MAX_CALLEE_INSTRUCTIONS: usize = 4_000;
const MAX_ADDED_INSTRUCTIONS: usize = 40_000;
const MAX_DEPTH: usize = 32;

/// Inlines the calls in a scope, and the calls that this brings in. `scope` gives it as it is now.
pub fn callees(unit: &Unit, span: &Span, scope: impl Fn() -> Scope) -> Result<(), Diagnostic> {
    chosen_callees(unit, span, scope, |_| true)
}

/// The functions that can reach the private variables of a scope's constructs without being given them: internal
/// procedures, and those that name a global. There are none unless the scope calls one.
pub fn sharers<'a>(
    unit: &Unit,
    variables: &Variables,
    scope: &Scope,
    constructs: impl Iterator<Item = &'a Marks>,
) -> HashSet<Function> {
    let callees: Vec<Function> = scope.instructions().into_iter().filter_map(Value::callee).collect();
    let has_host = |callee: &Function| {
        callee
            .parameters()
            .len()
            .checked_sub(1)
            .is_some_and(|last| callee.has_attribute(Position::Parameter(last), "nest"))
    };
    let (own, mut found) = (scope.blocks[0].function(), HashSet::new());
    if callees.iter().any(has_host) {
        found.extend(unit.module.functions().into_iter().filter(has_host));
    }
    if callees.iter().any(|callee| !callee.is_declaration()) {
        let globals = private_globals(unit, variables, constructs).into_iter();
        found.extend(globals.flat_map(|global| functions_using(global, |user| user != own)));
    }
    if callees.iter().any(|callee| found.contains(callee)) { found } else { HashSet::new() }
}

/// Loop variables included.
fn private_globals<'a>(
    unit: &Unit,
    variables: &Variables,
    constructs: impl Iterator<Item = &'a Marks>,
) -> HashSet<Value> {
    let mut addresses = Vec::new();
    for marks in constructs {
        let is_copied =
            |index: &usize| !matches!(unit.table.constructs[marks.construct].items[*index].role, Role::Data(..));
        let named = marks.items.iter().filter(|(index, _)| is_copied(index));
        addresses.extend(named.filter_map(|(_, calls)| items::address(unit, variables, calls)));
        addresses.extend(marks.bodies.values().filter_map(|body| body.arguments().get(2).copied()));
    }
    addresses.into_iter().map(base_of).filter(|base| base.is_global_variable()).collect()
}

/// The functions that name a global and that `counts` accepts, and all that lead to a call of one.
pub fn functions_using(global: Value, counts: impl Fn(Function) -> bool) -> HashSet<Function> {
    let direct = Uses::of(global).all().map(|user| user.block().function()).collect::<HashSet<_>>();
    let mut found: HashSet<Function> = direct.into_iter().filter(|&function| counts(function)).collect();
    let mut pending = Vec::from_iter(found.iter().copied());
    while let Some(function) = pending.pop() {
        let callers = function.call_sites().into_iter().map(|call| call.block().function());
        pending.extend(callers.filter(|&caller| found.insert(caller)));
    }
    found
}

pub fn chosen_callees(
    unit: &Unit,
    span: &Span,
    scope: impl Fn() -> Scope,
    is_chosen: impl Fn(Function) -> bool,
) -> Result<(), Diagnostic> {
    let mut budget = MAX_ADDED_INSTRUCTIONS;
    let (mut kept, mut counts) = (HashSet::new(), HashMap::<String, usize>::new());
    for _ in 0..MAX_DEPTH {
        let current = scope();
        let mut changed = false;
        for call in current
            .instructions()
            .into_iter()
            .filter(|call| call.callee().is_some_and(&is_chosen) && !kept.contains(call))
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
    (instructions.len() <= MAX_CALLEE_INSTRUCTIONS && !instructions.iter().any(blocks_it)).then_some(instructions.len())
}
