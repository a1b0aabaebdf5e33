//! Questions about a module's direct calls.

use crate::neutral;
use gangway_llvm::{Function, Module, Value};
use std::collections::HashSet;

/// The primitives at which a lane waits for others.
pub const WAITS: [&str; 4] =
    [neutral::BLOCK_BARRIER, neutral::WARP_BARRIER, neutral::SHUFFLE, neutral::MULTIPLY_MATRICES];

pub fn kernels(module: &Module) -> Vec<Function> {
    definitions(module).into_iter().filter(|function| is_kernel(*function)).collect()
}

pub fn is_kernel(function: Function) -> bool {
    function.property(neutral::KERNEL_ATTRIBUTE).is_some()
}

pub fn definitions(module: &Module) -> Vec<Function> {
    module.functions().into_iter().filter(|function| !function.is_declaration()).collect()
}

pub fn declarations(module: &Module) -> Vec<Function> {
    module.functions().into_iter().filter(|function| function.is_declaration()).collect()
}

pub fn instructions(module: &Module) -> Vec<Value> {
    module.functions().into_iter().flat_map(Function::instructions).collect()
}

pub fn calls_of(module: &Module, name: &str) -> Vec<Value> {
    module.function(name).map(Function::call_sites).unwrap_or_default()
}

/// The functions that hold one of these instructions, and all that call them, however remotely.
pub fn reaching(instructions: impl IntoIterator<Item = Value>) -> HashSet<Function> {
    let mut found = HashSet::new();
    let mut pending: Vec<Value> = instructions.into_iter().collect();
    while let Some(instruction) = pending.pop() {
        let function = instruction.block().function();
        if found.insert(function) {
            pending.extend(function.call_sites());
        }
    }
    found
}

/// These functions and all that they call directly, however remotely.
pub fn reached_from(mut pending: Vec<Function>) -> HashSet<Function> {
    let mut found = HashSet::new();
    while let Some(function) = pending.pop() {
        if found.insert(function) {
            pending.extend(function.instructions().into_iter().filter_map(Value::callee));
        }
    }
    found
}

pub fn is_indirect(call: Value) -> bool {
    call.is_call() && call.callee().is_none() && !call.called_value().is_inline_assembly()
}

/// The functions in which a lane may wait for other lanes.
pub fn synchronising(module: &Module) -> HashSet<Function> {
    reaching(WAITS.into_iter().flat_map(|name| calls_of(module, name)))
}

/// The instructions that use a global, themselves or through constants and other globals' initialisers.
pub fn instructions_using(global: Value) -> Vec<Value> {
    let (mut found, mut seen, mut pending) = (Vec::new(), HashSet::new(), global.users());
    while let Some(user) = pending.pop() {
        if !seen.insert(user) {
            continue;
        }
        if user.is_instruction() {
            found.push(user);
        } else if user.as_function().is_none() {
            pending.extend(user.users());
        }
    }
    found
}
