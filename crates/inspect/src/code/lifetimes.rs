//! Locals hold nothing when they start to live, so a loop's iterations hand nothing on through them.

use super::markers::Fragment;
use super::memory::{alloca_bytes, is_lifetime_marker};
use super::names::local_name;
use super::unset;
use crate::Unit;
use gangway_abi::UnitOptions;
use gangway_llvm::{Builder, Cfg, Function, Type, Value};

/// Larger locals are not worth splitting into registers.
const LARGEST_CLEARED_BYTES: u64 = 512;

/// Says so with stores: promotion to registers ignores lifetime markers, and would keep the last iteration's value
/// on a path that sets none.
pub fn clear_at_start(unit: &Unit, code: Fragment) {
    let (cfg, scope) = (Cfg::between(code.entry, code.exit), code.scope());
    for marker in scope.instructions().into_iter().filter(|each| each.calls("llvm.lifetime.start")) {
        let local = marker.operand(0);
        let bytes = local.is_alloca().then(|| alloca_bytes(unit.module, local)).flatten();
        // Flang fills the temporary of an `associate` before it declares the name.
        let follows = |user: Value| is_lifetime_marker(user) || scope.holds(user) && cfg.is_available(marker, user);
        if let Some(bytes @ 1..=LARGEST_CLEARED_BYTES) = bytes.filter(|_| local.users().into_iter().all(follows)) {
            // Unlike a store, a fill has no say in the types of the parts that an aggregate is split into.
            let (at, ty) = (Builder::after(marker), local.allocated_type());
            if ty.is_array() || ty.is_struct() {
                let fill = unit.module.intrinsic("llvm.memset", &[Type::ptr(), Type::i64()]);
                at.call(fill, &[local, Type::i8().undef(), Value::i64(bytes as i64), Value::bool(false)]);
            } else {
                at.store(ty.undef(), local).aligned(local.alignment());
            }
            if let Some(name) = local_name(local).filter(|_| unit.options.contains(UnitOptions::SANITIZE)) {
                unset::fill_local(&at, local, bytes, &name);
            }
        }
    }
}

/// Erases the markers, and those stores to the locals that stayed in memory.
pub fn erase(function: Function) {
    let clears = |each: Value| {
        each.is_store() && !each.is_atomic() && each.operand(0).is_undefined()
            || each.calls("llvm.memset.") && each.operand(1).is_undefined()
    };
    function.instructions().into_iter().filter(|&each| is_lifetime_marker(each) || clears(each)).for_each(Value::erase);
}
