//! Which products are fused with sums. The back end would choose by what it sees of each, which differs between a
//! kernel's versions and its chains, so the choice is made here.

use crate::Instance;
use gangway_ir::Reference;
use gangway_llvm::{Builder, Function, Module, Opcode, Value};

/// A sum of two products can be fused with either. This fuses the first, as Clang does.
pub fn settle_contractions(module: &Module, function: Function) {
    let is_ambiguous = |sum: &Value| {
        (sum.is(Opcode::LLVMFAdd) || sum.is(Opcode::LLVMFSub)) && sum.operands().all(|term| term.is(Opcode::LLVMFMul))
    };
    for sum in function.instructions().into_iter().filter(is_ambiguous) {
        let (at, first, second) = (Builder::before(sum), sum.operand(0), sum.operand(1));
        let addend = if sum.is(Opcode::LLVMFSub) { at.negate(second) } else { second };
        let fused =
            at.call(module.intrinsic("llvm.fmuladd", &[sum.ty()]), &[first.operand(0), first.operand(1), addend]);
        fused.add_fast_math(sum.fast_math());
        sum.replace_and_erase(fused);
    }
}

fn may_be_product(value: Value) -> bool {
    match value.opcode() {
        None | Some(Opcode::LLVMLoad | Opcode::LLVMFAdd | Opcode::LLVMFSub) => false,
        Some(Opcode::LLVMFDiv) => value.operand(1).is_constant(),
        Some(Opcode::LLVMSelect) => value.operands().skip(1).any(may_be_product),
        _ => !["llvm.fmuladd.", "llvm.fma.", "llvm.sqrt.", "llvm.arithmetic.fence.", "gw."]
            .iter()
            .any(|name| value.calls(name)),
    }
}

/// The same real, which LLVM cannot merge with what is made of it.
fn fenced(module: &Module, at: &Builder, real: Value) -> Value {
    at.call(module.intrinsic("llvm.arithmetic.fence", &[real.ty()]), &[real])
}

/// A store rounds a product, which the assembler would fuse with a later sum. So it gets a sum of its own.
/// Any real is kept from the sight of later code.
pub fn rounded(module: &Module, at: &Builder, value: Value) -> Value {
    match value.ty().is_float() {
        true if may_be_product(value) => fenced(module, at, at.fadd(value, fenced(module, at, value.ty().real(-0.0)))),
        true => fenced(module, at, value),
        false => value,
    }
}

/// Marks the products that a kernel stores and may read back, since only some of its forms see that the two are one
/// value. The mark is `value * 1 - 0`, which a CPU's form folds away.
pub fn mark_stored_products(module: &Module, instance: &Instance) {
    let (plan, code) = (&instance.plan, &instance.plan.code);
    let is_read_back = |store: &Reference| {
        let is_repeated = store.access.within.is_some_and(|id| plan.parallel(id).is_none());
        let mut loads = code.references_to(store.access.base).into_iter().filter(|each| !each.access.write);
        loads.any(|load| load.id > store.id || is_repeated && load.access.offset != store.access.offset)
    };
    let stores = code.references().filter(|each| each.is_common() && each.access.write && !each.facts.is_atomic);
    for store in stores.filter(is_read_back).map(|each| instance.table.accesses[each.id.0]).filter(|it| it.is_store()) {
        let (value, ty) = (store.operand(0), store.operand(0).ty());
        if ty.is_float() && may_be_product(value) {
            let mark = module.intrinsic("llvm.fmuladd", &[ty]);
            store.set_operand(0, Builder::before(store).call(mark, &[value, ty.real(1.0), ty.real(-0.0)]));
        }
    }
}

/// Has the GPU round the values that [`mark_stored_products`] has marked.
pub fn round_marked_products(module: &Module, function: Function) {
    let is_mark = |each: &Value| {
        each.calls("llvm.fmuladd.") && [each.operand(1), each.operand(2)] == [1.0, -0.0].map(|it| each.ty().real(it))
    };
    for mark in function.instructions().into_iter().filter(is_mark) {
        mark.replace_and_erase(rounded(module, &Builder::before(mark), mark.operand(0)));
    }
}
