//! What one instruction of host code does to memory that may be resident on the device.

use super::objects::Objects;
use crate::code::effects::{self, Touch, Use, is_inert};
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
    // These can let another thread go on, which then reads or writes anything.
    let signals =
        |(address, _): (Value, _)| instruction.is_atomic() || instruction.is_volatile() && !address.is_alloca();
    let accesses = if instruction.accessed().is_some_and(signals) {
        unknown()
    } else if let Some(touches) = effects::accesses(objects.module, instruction) {
        let count = |touch: &Touch| if instruction.is_call() { touch.count } else { Value::i64(touch.bytes as i64) };
        touches.iter().map(|touch| bytes(touch.address, count(touch), touch.write)).collect()
    } else if instruction.calls("llvm.lifetime.end") {
        vec![access(operand(0), objects.around(operand(0), instruction), true)]
    } else if instruction.calls("llvm.stackrestore") {
        if objects.frees_arrays(instruction) { unknown() } else { Vec::new() }
    } else if instruction.is(Opcode::LLVMResume) {
        unknown()
    } else if is_inert(instruction) {
        Vec::new()
    } else if let Some(uses) = effects::uses(instruction) {
        let each = |(pointer, how): (Value, Use)| match how {
            Use::ReadsDescribed => access(pointer, Some(Reach::Described(pointer)), false),
            Use::Prints => access(pointer, Some(Reach::Stream(pointer)), true),
            _ => access(pointer, objects.around(pointer, instruction), how == Use::Writes),
        };
        uses.into_iter().map(each).collect()
    } else if let Some(callee) = instruction.callee().filter(|callee| !callee.is_declaration()) {
        return Effect::Calls(callee);
    } else {
        unknown()
    };
    Effect::Accesses(accesses.into_iter().flatten().collect())
}
