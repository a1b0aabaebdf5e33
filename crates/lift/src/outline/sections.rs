//! Reductions of part of an array, where the code uses other parts too.
//!
//! All of the variable's uses were led to the accumulator. Those that may lie outside it choose at run time between
//! the accumulators of the array and the array itself. Most such choices fold.

use super::privatise::Clauses;
use crate::code::memory::{Uses, base_of};
use crate::code::reduction::ACCUMULATOR;
use gangway_llvm::{Builder, Cfg, Function, IntPredicate, Value};
use std::collections::HashSet;

/// `function` has its scalars in registers. Gives the arrays whose other parts may be used.
pub fn confine(function: Function, clauses: &Clauses) -> Vec<Value> {
    let recipe = |call: Value| &clauses.recipes[call.operand(2).as_int().unwrap_or(0) as usize];
    let mut sections = function.instructions();
    sections.retain(|&each| each.calls(ACCUMULATOR) && recipe(each).1.plan.name.ends_with([')', ']']));
    let mut arrays = Vec::new();
    for &own in sections.iter().rev() {
        let chain: Vec<Value> = std::iter::successors(Some(own), |&inner| outer(inner)).collect();
        let array = base_of(chain[chain.len() - 1].operand(0));
        let is_kin = |&other: &Value| {
            let theirs = std::iter::successors(Some(other), |&inner| outer(inner)).last().unwrap_or(other);
            base_of(theirs.operand(0)) == array && chain.iter().any(|&each| recipe(each).0 == recipe(other).0)
        };
        let kin: Vec<Value> = sections.iter().copied().filter(is_kin).collect();
        let uses = Uses::of(own);
        let accesses: Vec<Value> =
            uses.reads.iter().chain(&uses.writes).copied().filter(|it| it.accessed().is_some()).collect();
        let places = |is_load: bool| -> HashSet<Value> {
            accesses.iter().filter(|it| it.is_load() == is_load).filter_map(|it| Some(it.accessed()?.0)).collect()
        };
        let is_one = own.operand(1).as_int() == Some(1) || !recipe(own).1.plan.name.contains(':');
        let only_updates = places(true) == places(false) && (!is_one || places(true).len() <= 1);
        if uses.merged || only_updates && kin.iter().all(|each| chain.contains(each)) {
            continue;
        }
        let cfg = Cfg::new(function);
        for access in accesses {
            let (at, operand) = (Builder::before(access), usize::from(access.is_store()));
            let shared = original(&at, own, access.operand(operand));
            let choose = |otherwise: Value, &other: &Value| {
                let offset = at.distance(shared, original(&at, other, other));
                let bytes = recipe(other).1.bytes(&at, other.operand(1));
                at.select(at.compare(IntPredicate::LLVMIntULT, offset, bytes), at.offset(other, offset), otherwise)
            };
            access.set_operand(operand, kin.iter().filter(|&&it| cfg.is_available(it, access)).fold(shared, choose));
        }
        arrays.push(array);
    }
    arrays
}

/// The accumulator that another is folded into.
fn outer(accumulator: Value) -> Option<Value> {
    Some(base_of(accumulator.operand(0))).filter(|target| target.calls(ACCUMULATOR))
}

/// The address in the array that stands for one counted from an accumulator.
fn original(at: &Builder, accumulator: Value, address: Value) -> Value {
    let in_target = at.offset(accumulator.operand(0), at.distance(address, accumulator));
    outer(accumulator).map_or(in_target, |next| original(at, next, in_target))
}
