//! Binds device code that was compiled with `-fsanitize=acc` to the checker.

use super::{accesses, is_private};
use crate::{graph, neutral, source};
use gangway_abi::check::{self, kind};
use gangway_llvm::{Builder, IDLE_LOAD, LOCKING, Module, Opcode, Points, Type, VARIABLE_NAMES, Value};
use std::collections::HashSet;

const ENTRIES: [(&str, &str); 5] = [
    (neutral::CHECK_LOOP, check::LOOP),
    (neutral::CHECK_ITERATION, check::ITERATION),
    (neutral::CHECK_LOOP_END, check::LOOP_END),
    (neutral::CHECK_LOCAL, check::LOCAL),
    (neutral::CHECK_MISUSE, check::MISUSE),
];

pub fn are_wanted(module: &Module) -> bool {
    graph::definitions(module).into_iter().any(|function| function.property(neutral::CHECKED_ATTRIBUTE).is_some())
}

pub fn announce_accesses(module: &Module) {
    graph::instructions(module).into_iter().for_each(move_to_its_choice);
    let locals = graph::calls_of(module, neutral::CHECK_LOCAL).into_iter().map(|call| call.operand(0));
    let (watched, mut points): (HashSet<Value>, _) =
        (locals.flat_map(Value::underlying_objects).collect(), Points::new(module));
    for instruction in graph::instructions(module) {
        for (operand, bytes, direction) in accesses(module, instruction) {
            let address = instruction.operand(operand);
            let is_watched = address.underlying_objects().iter().any(|object| watched.contains(object));
            if !is_watched && is_private(address, instruction.block().function()) {
                continue;
            }
            let (span, at) = (source::span(instruction), Builder::before(instruction));
            let bit = |holds: bool, bit: u32| if holds { bit } else { 0 };
            let kind = direction
                | bit(instruction.is_call(), kind::COPY)
                | bit(instruction.note(IDLE_LOAD).is_some(), kind::IDLE)
                | bit(instruction.note(LOCKING).is_some(), kind::LOCK)
                | bit(source::is_fortran(&span), kind::FORTRAN);
            let mut point = |kind: u32| points.on_line(&span.file, span.line, &name(instruction, operand), kind);
            let point = match only_choice(instruction) {
                Some((condition, true)) => at.select(condition, point(kind), point(kind | kind::IDLE)),
                Some((condition, false)) => at.select(condition, point(kind | kind::IDLE), point(kind)),
                None => point(kind),
            };
            let new = if direction & kind::READ == 0 { stored_bytes(&at, instruction) } else { Value::null() };
            at.call_named(module, check::DEVICE, Type::void(), &[address, at.zext(bytes, Type::i64()), point, new]);
        }
    }
    points.finish();
    for (primitive, entry) in ENTRIES {
        module.function(primitive).inspect(|function| function.value().set_name(entry));
    }
}

/// The `select` that is a load's only user, and whether the load is its first arm.
fn chooser(load: Value) -> Option<(Value, bool)> {
    let [user] = load.is_load().then(|| load.users())?[..] else { return None };
    (user.is(Opcode::LLVMSelect) && user.operand(0).ty() == Type::i1() && user.operand(0) != load)
        .then(|| (user, user.operand(1) == load))
}

fn move_to_its_choice(load: Value) {
    let Some((select, _)) = chooser(load) else { return };
    let mut later = std::iter::successors(load.next(), |each| each.next());
    if later.find(|&each| each == select || each.may_write()) == Some(select) {
        load.move_before(select);
    }
}

/// The condition under which a load's value is used, as in Fortran's `merge`, if that is known at the load.
fn only_choice(load: Value) -> Option<(Value, bool)> {
    let (condition, is_first) = chooser(load).map(|(select, is_first)| (select.operand(0), is_first))?;
    let is_known = !condition.is_instruction() || condition.block() == load.block() && condition.comes_before(load);
    is_known.then_some((condition, is_first))
}

fn name(instruction: Value, operand: usize) -> String {
    let names = instruction.note(VARIABLE_NAMES).unwrap_or_default();
    names.split('\t').nth(if instruction.is_call() { operand } else { 0 }).unwrap_or_default().to_owned()
}

/// The address of what a write is about to store; null for `memset`.
fn stored_bytes(at: &Builder, write: Value) -> Value {
    if !write.is_store() {
        return Some(write.operand(1)).filter(|source| source.ty().is_pointer()).unwrap_or(Value::null());
    }
    let copy = at.local(write.operand(0).ty());
    at.store(write.operand(0), copy);
    copy
}
