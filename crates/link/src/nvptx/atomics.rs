//! Atomic accesses as a GPU takes them.

use crate::{graph, neutral};
use gangway_llvm::{Builder, Module, Type, Value};

/// Without a scope an atomic would be ordered with the host's accesses too, which is slow.
pub fn scope(module: &Module, instruction: Value) {
    let fence = |builder: Builder| builder.call_named(module, neutral::FENCE, Type::void(), &[]);
    if instruction.is_atomic() && instruction.relax_within("device") {
        fence(Builder::before(instruction));
        fence(Builder::after(instruction));
    }
}

/// PTX has no atomics on a thread's own memory, and needs none.
pub fn spare_local_memory(module: &Module) {
    let instructions = graph::instructions(module);
    if !instructions.iter().any(|each| each.is_alloca()) {
        return;
    }
    for atomic in instructions.into_iter().filter(|each| each.is_atomic()) {
        let Some((address, _)) = atomic.accessed().filter(|(address, _)| address.ty() == Type::ptr()) else { continue };
        let objects = address.underlying_objects();
        if objects.iter().all(|object| object.is_alloca()) {
            atomic.make_plain_if(Value::bool(true));
        } else if !objects.into_iter().all(is_never_local) {
            let at = Builder::before(atomic);
            atomic.make_plain_if(at.call_named(module, "llvm.nvvm.isspacep.local", Type::i1(), &[address]));
        }
    }
}

/// A global, or an address that the host has passed.
fn is_never_local(object: Value) -> bool {
    let is_passed = || {
        let function = object.block().function();
        graph::is_kernel(function) && object.operand(0).underlying_objects() == function.parameters()
    };
    object.ty() != Type::ptr() || object.is_constant() || object.is_load() && is_passed()
}
