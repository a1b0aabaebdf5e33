//! Keeping LLVM's strength reduction off loops that walk many arrays.
//!
//! It gives each stream of addresses a running pointer, as if registers were free. Left alone, a thread computes one
//! offset for all arrays of a shape, and adds it to bases that are among the launch's constants.

use gangway_llvm::{Builder, Cfg, Function, Module, NaturalLoop, Type, Value};
use std::collections::HashSet;

const MOST_REDUCED_STREAMS: usize = 8;

pub fn hide_counters(module: &Module, function: Function) {
    for each in Cfg::new(function).loops().into_iter().filter(|each| streams(each) > MOST_REDUCED_STREAMS) {
        let at = Builder::before(each.header.first_non_phi());
        for counter in each.header.phis().into_iter().filter(|phi| [Type::i32(), Type::i64()].contains(&phi.ty())) {
            let name = if counter.ty() == Type::i32() { "llvm.nvvm.move.i32" } else { "llvm.nvvm.move.i64" };
            let hidden = at.call(module.intrinsic(name, &[]), &[counter]);
            counter.replace_uses_if(hidden, |user| user != hidden);
        }
    }
}

/// How many addresses a loop computes, not counting those at a constant distance from another.
fn streams(each: &NaturalLoop) -> usize {
    let origin = |mut address: Value| {
        while address.is_gep() && address.operands().skip(1).all(|index| index.as_int().is_some()) {
            address = address.operand(0);
        }
        address
    };
    let accesses = each.blocks.iter().flat_map(|block| block.instructions()).filter_map(Value::accessed);
    let origins: HashSet<Value> = accesses.map(|(address, _)| origin(address)).collect();
    origins.iter().filter(|origin| origin.defining_block().is_some_and(|block| each.blocks.contains(&block))).count()
}
