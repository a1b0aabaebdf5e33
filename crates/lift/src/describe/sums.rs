//! Array reductions that only ever add to one element at a time.

use super::Polynomials;
use crate::code::memory::Uses;
use crate::code::reduction::{ACCUMULATOR, Accumulator};
use gangway_directives::ReductionOp;
use gangway_ir::SummedArray;
use gangway_llvm::{Opcode, Value};

/// `*address = *address + amount`
#[derive(Clone, Copy)]
pub struct Addition {
    pub load: Value,
    pub sum: Value,
    pub store: Value,
}

/// All that is done to a reduction's copy, if it is nothing but additions. Inner loops may have copies of it.
pub fn additions(private: Value) -> Option<Vec<Addition>> {
    let uses = Uses::of(private);
    let only_user = |value: Value| <[Value; 1]>::try_from(value.users()).ok().map(|[user]| user);
    let addition = |&load: &Value| {
        let sum = only_user(load).filter(|_| load.is_load())?;
        let store = only_user(sum).filter(|store| store.is_store() && store.accessed() == load.accessed())?;
        let adds = match sum.opcode()? {
            Opcode::LLVMAdd | Opcode::LLVMFAdd => true,
            Opcode::LLVMSub | Opcode::LLVMFSub => sum.operand(0) == load,
            _ => sum.calls("llvm.fmuladd.") && sum.operand(2) == load,
        };
        adds.then_some(Addition { load, sum, store })
    };
    let mut all: Vec<Addition> = uses.reads.iter().map(addition).collect::<Option<_>>()?;
    (all.len() == uses.writes.len() && !uses.merged).then_some(())?;
    for &inner in &uses.escapes {
        all.extend(additions(Some(inner).filter(|inner| inner.calls(ACCUMULATOR))?)?);
    }
    Some(all)
}

pub fn arrays(polynomials: &mut Polynomials, accumulators: &[Accumulator]) -> Vec<SummedArray> {
    let summed = |(reduction, each): (usize, &Accumulator)| {
        let (recipe, all) = (&each.recipe, additions(each.private).filter(|_| !each.is_scalar())?);
        let [leaf] = recipe.leaves[..] else { return None };
        let is_number = (leaf.ty.is_int() || leaf.ty.is_float()) && matches!(recipe.element_bytes, 4 | 8);
        let adds = recipe.plan.op == ReductionOp::Add && !leaf.boolean && all.iter().all(|it| it.load.ty() == leaf.ty);
        (is_number && adds).then(|| SummedArray {
            reduction,
            bytes: polynomials.number(each.count()) * recipe.element_bytes,
            is_indexed: all.iter().any(|it| polynomials.address(it.load.operand(0)).1.as_constant().is_none()),
        })
    };
    accumulators.iter().enumerate().filter_map(summed).collect()
}
