//! Removing the calls that Gangway has added for host code, where that turns out to be device code.

use crate::code::markers::Scope;
use crate::span_of;
use gangway_abi::entry::{DEVICE_ADDRESS, right_side};
use gangway_directives::{Diagnostic, Span};
use gangway_llvm::{Block, Builder, Function, Module, Value};
use std::collections::HashSet;

/// For the routines that device code calls and does not inline, and all that those call.
pub fn remove_from_routines(
    module: &Module,
    span: &Span,
    routines: impl IntoIterator<Item = Function>,
) -> Result<(), Diagnostic> {
    if [DEVICE_ADDRESS, right_side::OPEN].iter().all(|name| module.function(name).is_none()) {
        return Ok(());
    }
    let (mut seen, mut pending) = (HashSet::new(), Vec::from_iter(routines));
    while let Some(function) = pending.pop() {
        if !function.is_declaration() && seen.insert(function) {
            // The host runs this same function, and there it needs the device's address.
            if let Some(lookup) = function.instructions().into_iter().find(|each| each.calls(DEVICE_ADDRESS)) {
                let message = "device code calls this lambda, which is inside `host_data` and cannot be inlined";
                let error = Diagnostic::error(span_of(lookup, span), message);
                return Err(error.with_help("copy what `use_device` names to a local pointer, and capture that"));
            }
            remove(&Scope::of(function.blocks()));
            pending.extend(function.instructions().into_iter().filter_map(Value::callee));
        }
    }
    Ok(())
}

pub fn remove(scope: &Scope) {
    let instructions = scope.instructions();
    let [lookups, tests] = [DEVICE_ADDRESS, right_side::OPEN]
        .map(|name| instructions.iter().copied().filter(|each| each.calls(name)).collect::<Vec<Value>>());
    lookups.into_iter().for_each(|call| call.replace_and_erase(call.operand(0)));
    for test in tests {
        let branch = test.block().terminator();
        let [taken, otherwise] = test.block().successors()[..] else { continue };
        // The side for the host ends where it closes what the test has opened.
        let (mut dead, mut seen, mut pending) = (Vec::new(), HashSet::from([taken]), vec![taken]);
        while let Some(block) = pending.pop() {
            dead.push(block);
            if !block.instructions().into_iter().any(|each| each.calls(right_side::CLOSE)) {
                pending.extend(block.successors().into_iter().filter(|&next| seen.insert(next)));
            }
        }
        Builder::before(branch).jump(otherwise);
        branch.erase();
        test.erase();
        Block::erase_all(&dead);
    }
}
