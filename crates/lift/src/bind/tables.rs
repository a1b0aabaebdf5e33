//! `const` local arrays of numbers that are known here. They need no copy, and their values can be folded into the code.

use super::Pointer;
use crate::code::memory::{Uses, alloca_bytes, constant_offset, is_block_copy};
use crate::code::shape::Shape;
use gangway_llvm::{Module, Value};

const MOST_BYTES: u64 = 4 << 10;

/// A constant that holds what the array does.
pub(super) fn constant(module: &Module, pointer: &Pointer) -> Option<Value> {
    let variable = pointer.variable.as_ref().filter(|it| it.ty.is_const() && it.address == pointer.host)?;
    let Shape::Array { element, .. } = variable.ty.shape() else { return None };
    (matches!(element.shape(), Shape::Number(..)) && variable.address.is_alloca()).then_some(())?;
    let bytes = alloca_bytes(module, variable.address).filter(|&bytes| bytes <= MOST_BYTES)?;
    let (stores, fills): (Vec<Value>, Vec<Value>) =
        Uses::of(variable.address).writes.iter().partition(|it| it.is_store());
    let [fill] = fills[..] else { return None };
    (fill.is_call() && fill.operand(2).as_int() == Some(bytes as i64)).then_some(())?;
    if is_block_copy(fill) {
        return Some(fill.operand(1))
            .filter(|it| stores.is_empty() && it.is_global_variable() && it.is_known_constant());
    }
    // Clang clears a table that is mostly zeros, and stores the rest.
    let ty = stores.first().filter(|_| fill.operand(1).is_zero())?.operand(0).ty();
    let size = module.size_of(ty);
    let mut values = vec![ty.zero(); (bytes / size) as usize];
    for store in stores {
        let (value, (base, offset)) = (store.operand(0), constant_offset(module, store.operand(1)));
        (value.is_constant() && value.ty() == ty && base == variable.address).then_some(())?;
        *values.get_mut(offset as usize / size as usize)? = value;
    }
    Some(module.add_constant("gw.table", ty.array_of(&values)).aligned(variable.address.alignment()))
}
