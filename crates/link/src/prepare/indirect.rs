//! Turns calls through pointers, virtual ones included, into choices among direct calls.
//!
//! In device code a function's address is a token made from its name, so it means the same in every image and never
//! equals an address on the host. A call can reach only the functions whose address this module takes, among which are
//! those that [`super::dispatch`] has put in place of the host's.

use super::check;
use super::library_calls::stop_at;
use crate::{graph, source};
use gangway_llvm::{Function, Metadata, Module, Opcode, Value};
use std::collections::HashSet;

/// Metadata on a call that is one of the choices for an indirect one.
const CANDIDATE: &str = "gw.candidate";

pub fn make_direct(module: &Module) {
    let targets: Vec<Function> =
        module.functions().into_iter().filter(|function| is_address_taken(*function)).collect();
    let mut indirect = graph::instructions(module);
    indirect.retain(|&call| graph::is_indirect(call));
    for call in indirect {
        let mut candidates = choices(call.called_value()).unwrap_or_else(|| targets.clone());
        candidates.retain(|target| target.ty() == call.called_type());
        call.set_metadata(CANDIDATE, Some(Metadata::node(&[])));
        // With no candidate the call stays, to be refused if it turns out not to be dead.
        if !candidates.is_empty() {
            candidates.into_iter().for_each(|candidate| call.promote_call(candidate));
            stop_at(
                module,
                call,
                "device code calls a procedure that has no `routine` directive, or that no file with directives knows",
            );
        }
    }
    for target in targets {
        let calls = target.call_sites();
        target.value().replace_all_uses(Value::i64(token(&target.name())).constant_address());
        calls.into_iter().for_each(|call| call.set_callee(target));
    }
}

/// The functions among which a pointer chooses, if those are all that it can be.
fn choices(pointer: Value) -> Option<Vec<Function>> {
    if !pointer.is(Opcode::LLVMSelect) {
        return pointer.is_constant().then(|| pointer.as_function().into_iter().collect());
    }
    let (mut all, others) = (choices(pointer.operand(1))?, choices(pointer.operand(2))?);
    all.retain(|function| !others.contains(function));
    Some([others, all].concat())
}

/// A program may never call a candidate that cannot run on the device, so it stops only if it does. True if it might.
pub fn stop_at_unfit_targets(module: &Module) -> bool {
    let mut calls = graph::instructions(module);
    calls.retain(|call| call.is_call() && call.metadata(CANDIDATE).is_some());
    if calls.is_empty() {
        return false;
    }
    let mut unfit = HashSet::new();
    let mut pending = check::unfit_instructions(module);
    while let Some(instruction) = pending.pop() {
        if !calls.contains(&instruction) && unfit.insert(instruction.block().function()) {
            pending.extend(instruction.block().function().call_sites());
        }
    }
    calls.retain(|call| call.callee().is_some_and(|callee| unfit.contains(&callee) || check::is_missing(callee)));
    for &call in &calls {
        let name = source::spelling(&call.callee().map(Function::name).unwrap_or_default(), &source::span(call));
        stop_at(
            module,
            call,
            &format!("device code calls '{name}', which cannot run there; a `routine` directive shows why"),
        );
    }
    !calls.is_empty()
}

fn is_address_taken(function: Function) -> bool {
    let value = function.value();
    value.users().into_iter().any(|user| user.callee() != Some(function) || user.arguments().contains(&value))
}

/// FNV-1a, outside the address space, and even because C++ keeps a flag in a member pointer's lowest bit.
fn token(name: &str) -> i64 {
    let hash = name
        .bytes()
        .fold(0xcbf2_9ce4_8422_2325_u64, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3));
    (hash << 4 | 1 << 63) as i64
}
