//! Marks the dimensions in the offsets of array elements, while they can still be told from the program's own sums.
//!
//! Flang starts from a constant, and adds `subscript * 1 * stride` for each dimension from the first.

use crate::accesses::covers::DIMENSION;
use gangway_llvm::{Function, Metadata, Opcode, Value};

pub fn mark(function: Function) {
    let is_times_one = |it: Value| it.is_constant() || it.is(Opcode::LLVMMul) && it.operand(1).as_int() == Some(1);
    for address in function.instructions().into_iter().filter(|each| each.is_gep() && each.operand_count() == 2) {
        let is_term = |term: Value| term.is_constant() || term.is(Opcode::LLVMMul) && is_times_one(term.operand(0));
        let is_sum = |sum: &Value| sum.is_instruction() && sum.is(Opcode::LLVMAdd) && is_term(sum.operand(0));
        let lower = |sum: &Value| Some(sum.operand(1)).filter(is_sum);
        let sums = Vec::from_iter(std::iter::successors(Some(address.operand(1)).filter(is_sum), lower));
        if sums.last().is_some_and(|first| first.operand(1).is_constant()) {
            let parts = sums.into_iter().flat_map(|sum| [sum, sum.operand(0)]).filter(|each| each.is_instruction());
            parts.for_each(|each| each.set_metadata(DIMENSION, Some(Metadata::node(&[]))));
        }
    }
}
