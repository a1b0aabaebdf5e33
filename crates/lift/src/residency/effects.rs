//! What one instruction of host code does to memory that may be resident on the device.

use super::library::{self, Use};
use super::objects::Objects;
use crate::markers::is_marker;
use crate::memory::is_block_copy;
use gangway_llvm::{Function, Opcode, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reach {
    Bytes {
        address: Value,
        count: Value,
    },
    /// The data of the Fortran descriptor at this address.
    Described(Value),
    /// What this `FILE` writes: nothing, unless it was opened on memory.
    Stream(Value),
    Anything,
}

#[derive(Clone, Copy, Debug)]
pub struct Access {
    pub reach: Reach,
    /// Also true of the end of a lifetime.
    pub writes: bool,
    /// The instruction, and the pointer that it follows, for messages.
    pub cause: Value,
    pub pointer: Option<Value>,
}

impl Access {
    /// What an instruction does that might do anything.
    pub fn unknown(cause: Value) -> Self {
        Self { reach: Reach::Anything, writes: true, cause, pointer: None }
    }

    pub fn releases_all(&self) -> bool {
        self.writes && self.reach == Reach::Anything
    }
}

pub enum Effect {
    Accesses(Vec<Access>),
    /// A call of a function that this file defines.
    Calls(Function),
}

pub fn of(objects: &Objects, instruction: Value) -> Effect {
    let access = |pointer: Value, reach: Option<Reach>, writes: bool| {
        reach.map(|reach| Access { reach, writes, cause: instruction, pointer: Some(pointer) })
    };
    let bytes = |address: Value, count: Value, writes: bool| {
        access(address, objects.may_be_resident(address).then_some(Reach::Bytes { address, count }), writes)
    };
    let unknown = || vec![Some(Access::unknown(instruction))];
    let operand = |index: usize| instruction.operand(index);
    let accesses = if let Some((address, ty)) = instruction.accessed() {
        // These can let another thread go on, which then reads or writes anything.
        let signals = instruction.is_atomic() || (instruction.is_volatile() && !address.is_alloca());
        let count = Value::i64(objects.module.stored_size_of(ty) as i64);
        if signals { unknown() } else { vec![bytes(address, count, !instruction.is_load())] }
    } else if is_block_copy(instruction) {
        vec![bytes(operand(0), operand(2), true), bytes(operand(1), operand(2), false)]
    } else if instruction.calls("llvm.memset.") {
        vec![bytes(operand(0), operand(2), true)]
    } else if instruction.calls("llvm.lifetime.end") {
        vec![access(operand(0), objects.around(operand(0), instruction), true)]
    } else if instruction.calls("llvm.stackrestore") {
        if objects.frees_arrays(instruction) { unknown() } else { Vec::new() }
    } else if instruction.is(Opcode::LLVMResume) {
        unknown()
    } else if is_inert(instruction) {
        Vec::new()
    } else if let Some(uses) = library::uses(instruction) {
        let each = |(pointer, how): (Value, Use)| match how {
            Use::ReadsDescribed => access(pointer, Some(Reach::Described(pointer)), false),
            Use::Prints => access(pointer, Some(Reach::Stream(pointer)), true),
            _ => access(pointer, objects.around(pointer, instruction), how == Use::Frees),
        };
        uses.into_iter().map(each).collect()
    } else if let Some(callee) = instruction.callee().filter(|callee| !callee.is_declaration()) {
        return Effect::Calls(callee);
    } else {
        unknown()
    };
    Effect::Accesses(accesses.into_iter().flatten().collect())
}

/// Whether an instruction touches no memory of the program, or only does so through the runtime.
pub fn is_inert(instruction: Value) -> bool {
    const HINTS: [&str; 10] = [
        gangway_abi::entry::FORGET,
        "gw.",
        "llvm.lifetime.",
        "llvm.assume",
        "llvm.stacksave",
        "llvm.experimental.noalias",
        "llvm.experimental.constrained",
        "llvm.invariant.",
        "llvm.prefetch",
        "llvm.var.annotation",
    ];
    !(instruction.may_read() || instruction.may_write())
        || is_marker(instruction)
        || HINTS.iter().any(|hint| instruction.calls(hint))
}
