//! Under the checker, what a variable holds before it is set is a marked value, whose uses can be found later.

use super::memory::Uses;
use super::reduction::{element_type, leaves};
use super::shape::{Shape, Ty};
use crate::Unit;
use gangway_llvm::{Builder, Function, Type, VARIABLE_NAMES, Value};
use std::hash::{DefaultHasher, Hash, Hasher};

/// Its text is the variable's name.
const NOTE: &str = "gw.unset";

/// A larger array seldom goes into registers, and in memory the checker follows each byte.
const LARGEST_BYTES: u64 = 128;

/// Stores a marked value of type `ty`, if that is an integer or a real.
fn store(at: &Builder, address: Value, ty: Type, name: &str) {
    let is_real = |bits: u32, real: Type| (ty == real).then_some(bits);
    let Some(bits) = ty.bits().or(is_real(32, Type::f32())).or(is_real(64, Type::f64())) else { return };
    // LLVM would merge the equal marks of two variables.
    let mut hasher = DefaultHasher::new();
    name.hash(&mut hasher);
    let mark = at.xor(at.freeze(Type::i64().undef()), Value::i64((hasher.finish() >> 2 | 1) as i64));
    mark.set_note(NOTE, name);
    at.store(at.reinterpret(at.zext(mark, Type::int(bits)), ty), address);
}

/// Likewise for a number, or each number of a small array. C sets a bit field by reading its word, so only Fortran's
/// structures count.
pub fn fill(unit: &Unit, at: &Builder, address: Value, ty: Ty, name: &str) {
    let is_plain = unit.is_fortran() || matches!(element_type(ty).shape(), Shape::Number(..));
    if is_plain && ty.bytes().is_some_and(|bytes| bytes <= LARGEST_BYTES) {
        for leaf in leaves(ty, 0).into_iter().flatten() {
            store(at, at.offset_by(address, leaf.offset), leaf.ty, name);
        }
    }
}

/// Likewise for a local whose declaration is known only by its LLVM type.
pub fn fill_local(at: &Builder, local: Value, bytes: u64, name: &str) {
    let whole = local.allocated_type();
    match whole.elements() {
        _ if !Uses::of(local).escapes.is_empty() => {}
        None => store(at, local, whole, name),
        Some((element, count)) if bytes <= LARGEST_BYTES => {
            (0..count).for_each(|index| store(at, at.offset_by(local, (index * bytes / count) as i64), element, name));
        }
        Some(_) => {}
    }
}

/// With the names of their variables.
pub fn marks(function: Function) -> Vec<(Value, String)> {
    function.instructions().into_iter().filter_map(|each| Some((each, each.note(NOTE)?))).collect()
}

/// A variable that stays in memory must not seem to be set, to the checker or to the analyses.
pub fn erase_stores(function: Function) {
    let mut pending = Vec::from_iter(marks(function).into_iter().map(|(mark, _)| mark));
    while let Some(value) = pending.pop() {
        pending.extend(value.users().into_iter().filter(|user| user.is_cast()));
        let is_own = |user: &Value| user.is_store() && user.note(VARIABLE_NAMES).is_none();
        value.users().into_iter().filter(is_own).for_each(Value::erase);
    }
}
