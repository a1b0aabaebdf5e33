//! Flang's descriptions of derived types.

use crate::{Function, Opcode, Type, Value};

const INFIX: &str = "EXdtX";
const BINDING_BYTES: i64 = 32;

pub fn is_description(global: Value) -> bool {
    global.is_global_variable() && global.name().starts_with("_Q") && global.name().contains(INFIX)
}

/// A description ends with flags: for having a parent, and for needing no initialisation, destruction, finalisation
/// and defined assignment.
pub fn flags(description: Value) -> [bool; 5] {
    let fields = description.initialiser().into_iter().flat_map(Value::operands);
    let flags: Vec<bool> = fields.filter(|field| field.ty() == Type::i8()).map(|flag| !flag.is_zero()).collect();
    flags.last_chunk().copied().unwrap_or_default()
}

/// The entries of the table that a field of a description points to.
fn entries(description: Value, field: usize) -> Option<Value> {
    description.initialiser()?.operands().nth(field)?.operands().next().filter(|it| it.is_global())?.initialiser()
}

/// `offset` is that of its entry in the table of bindings.
pub fn binding(description: Value, offset: i64) -> Option<Function> {
    let entry = entries(description, 0)?.operands().nth((offset / BINDING_BYTES) as usize)?;
    without_casts(entry.operand(0).operands().next()?).as_function()
}

/// An extension's first component is its parent.
fn parent(description: Value) -> Option<Value> {
    let [has_parent, ..] = flags(description);
    entries(description, 6).filter(|_| has_parent)?.operand(0).operand(8).operands().next()
}

pub fn ancestors(description: Value) -> impl Iterator<Item = Value> {
    std::iter::successors(parent(description), |&each| parent(each))
}

/// Whether a type is, or extends, one of this name.
pub fn extends(description: Value, name: &str) -> bool {
    let has_name = |each: Value| each.name().split_once(INFIX).is_some_and(|(_, own)| own.eq_ignore_ascii_case(name));
    has_name(description) || ancestors(description).any(has_name)
}

pub fn without_casts(mut value: Value) -> Value {
    while value.is(Opcode::LLVMIntToPtr) || value.is(Opcode::LLVMPtrToInt) {
        value = value.operand(0);
    }
    value
}
