//! What an instruction reads and writes. Every analysis asks here, and what is not known here may do anything.

mod confined;
pub mod library;

use super::markers::is_marker;
use super::memory::is_block_copy;
use super::reduction::ACCUMULATOR;
pub use confined::{Use, uses};
use gangway_abi::entry::{FORGET, REFUSE, STORES};
use gangway_ir::library::is_maths;
use gangway_llvm::{Module, Value};

/// A read or a write of `count` times `bytes` bytes.
#[derive(Clone, Copy, Debug)]
pub struct Touch {
    pub instruction: Value,
    pub address: Value,
    pub bytes: u64,
    pub count: Value,
    pub write: bool,
}

/// Whether this is a call that only tells the compiler something, or one of Gangway's own placeholders.
pub fn is_hint(instruction: Value) -> bool {
    const STARTS: [&str; 9] = [
        "gw.",
        "llvm.lifetime.",
        "llvm.assume",
        "llvm.stacksave",
        "llvm.stackrestore",
        "llvm.experimental.noalias",
        "llvm.invariant.",
        "llvm.prefetch",
        "llvm.var.annotation",
    ];
    instruction.callee().map(|callee| callee.name()).is_some_and(|name| STARTS.iter().any(|it| name.starts_with(it)))
}

/// Whether an instruction does something that must not be repeated or left out.
pub fn has_effect(instruction: Value) -> bool {
    instruction.may_write()
        && !instruction.is_terminator()
        && (!instruction.is_load() || instruction.is_atomic())
        && !is_hint(instruction)
}

/// Whether an instruction touches no memory of the program, or only does so through the runtime.
pub fn is_inert(instruction: Value) -> bool {
    let is_quiet = |name: String| {
        is_maths(&name)
            || name.starts_with("llvm.experimental.constrained")
            || [FORGET, REFUSE, STORES].contains(&&name[..])
    };
    !(instruction.may_read() || instruction.may_write())
        || is_hint(instruction)
        || is_marker(instruction)
        || instruction.callee().is_some_and(|callee| callee.is_declaration() && is_quiet(callee.name()))
}

/// The accesses of a load, store, atomic or block operation; `None` for any other instruction.
pub fn accesses(module: &Module, instruction: Value) -> Option<Vec<Touch>> {
    let touch = |address, bytes, count, write| Touch { instruction, address, bytes, count, write };
    let operand = |index: usize| instruction.operand(index);
    if let Some((address, ty)) = instruction.accessed() {
        Some(vec![touch(address, module.stored_size_of(ty), Value::i64(1), !instruction.is_load())])
    } else if is_block_copy(instruction) {
        Some(vec![touch(operand(1), 1, operand(2), false), touch(operand(0), 1, operand(2), true)])
    } else {
        instruction.calls("llvm.memset.").then(|| vec![touch(operand(0), 1, operand(2), true)])
    }
}

/// All that an instruction of device code does, if it may be reordered with whatever touches other memory.
pub fn touches(module: &Module, instruction: Value) -> Option<Vec<Touch>> {
    if instruction.calls(ACCUMULATOR) {
        // The call does not say how long its elements are.
        let (address, count) = (instruction.operand(0), instruction);
        return Some(vec![Touch { instruction, address, bytes: 1, count, write: true }]);
    }
    // These end the program because of a fault in it.
    const STOPS: [&str; 5] =
        ["llvm.trap", "__assert_fail", "_FortranAReportFatalUserError", "__gw_fault_", "__ubsan_handle_"];
    let stops = || STOPS.iter().any(|it| instruction.calls(it));
    match accesses(module, instruction) {
        Some(all) => (instruction.is_call() || !instruction.is_volatile()).then_some(all),
        None if is_marker(instruction) => instruction.calls(gangway_front::marker::BODY).then(Vec::new),
        None => (is_inert(instruction) || stops()).then(Vec::new),
    }
}

/// Whether an instruction calls code of the program that cannot be seen here.
pub fn may_use_globals(instruction: Value) -> bool {
    instruction.is_call()
        && !is_inert(instruction)
        && !["llvm.", "_Fortran"].iter().any(|start| instruction.calls(start))
        && uses(instruction).is_none()
}

pub fn calls_exactly(instruction: Value, name: &str) -> bool {
    instruction.callee().is_some_and(|callee| callee.name() == name)
}
