//! Letting LLVM's vectoriser split a loop's reductions of reals among SIMD lanes.
//!
//! It does so for a maximum or minimum only in a few forms, and only if promised that there are no NaNs. Data may have
//! them, and `fmax` and `x > most` pass over them. So each iteration finds its own result in the source's way, and
//! one step of the right form takes that in. A flag beside it says whether the result is a NaN.

use gangway_directives::ReductionOp;
use gangway_inspect::code::counted::CountedLoop;
use gangway_inspect::code::reduction::Accumulator;
use gangway_inspect::code::slope::dependents;
use gangway_llvm::{Block, Builder, Module, Opcode, RealPredicate, Type, Value, fast_math};
use std::collections::HashSet;

/// Comes after any jamming, whose iterations would share the variable that this adds.
pub fn allow(module: &Module, shape: CountedLoop, accumulator: &Accumulator, has_inner_loop: bool) {
    let (scope, running, op) = (shape.scope(), accumulator.private, accumulator.recipe.plan.op);
    let reads = scope.instructions().into_iter().filter(|each| each.is_load() && each.operand(0) == running);
    let steps = dependents(&scope, reads);
    if !matches!(op, ReductionOp::Max | ReductionOp::Min) {
        return steps.iter().for_each(|step| step.add_fast_math(fast_math::REASSOCIATE));
    }
    let [leaf] = accumulator.recipe.leaves[..] else { return };
    if !leaf.ty.is_float() || !accumulator.is_scalar() || has_inner_loop || is_watched(shape, &steps, running) {
        return;
    }
    for step in scope.instructions().into_iter().filter(|each| each.is(Opcode::LLVMFPTrunc) && steps.contains(each)) {
        step.replace_and_erase(narrowed(module, &Builder::before(step), step.operand(0), step.ty()));
    }
    let takes_new_if_unordered = |step: &Value| step.is(Opcode::LLVMSelect) && !steps.contains(&step.operand(2));
    let takes_nans =
        !leaf.skips_nan && scope.instructions().iter().any(|each| steps.contains(each) && takes_new_if_unordered(each));
    let (ahead, at) = (shape.before(), shape.at_start());
    let (own, identity) = (at.local(leaf.ty), leaf.identity(&at, op));
    let (name, beats, infinity) = match op {
        ReductionOp::Max => ("llvm.maxnum", RealPredicate::LLVMRealOGT, f64::NEG_INFINITY),
        _ => ("llvm.minnum", RealPredicate::LLVMRealOLT, f64::INFINITY),
    };
    // If LLVM saw a constant here, it would move the step back into the body's branches.
    let worst = ahead.call(module.intrinsic("llvm.arithmetic.fence", &[leaf.ty]), &[leaf.ty.real(infinity)]);
    let without_nan = |at: &Builder, value: Value| at.select(at.compare_reals(beats, value, worst), value, worst);
    // One number settles that the result is a number, if the steps skip NaNs; else one NaN that it is not.
    let deciding = if leaf.skips_nan { RealPredicate::LLVMRealORD } else { RealPredicate::LLVMRealUNO };
    let (is_decided, start) = (ahead.local(Type::i1()), ahead.load(leaf.ty, running));
    ahead.store(ahead.compare_reals(deciding, start, start), is_decided);
    ahead.store(without_nan(&ahead, start), running);
    scope.replace_uses(running, own);
    at.store(identity, own);

    let at = shape.at_latch();
    let found = at.load(leaf.ty, own);
    at.store(at.or(at.load(Type::i1(), is_decided), at.compare_reals(deciding, found, found)), is_decided);
    // `most > x ? most : x` hands on every NaN. That spoils the running value, which is then not used.
    let number = if takes_nans { found } else { without_nan(&at, found) };
    let step = at.call(module.intrinsic(name, &[leaf.ty]), &[at.load(leaf.ty, running), number]);
    step.add_fast_math(fast_math::NO_SIGNED_ZEROS | fast_math::NO_NANS);
    at.store(step, running);

    let after = shape.after();
    let is_number = after.eq(after.load(Type::i1(), is_decided), Value::bool(leaf.skips_nan));
    after.store(after.select(is_number, after.load(leaf.ty, running), leaf.ty.real(f64::NAN)), running);
}

/// Rounding keeps the order of values, so `fmax` of floats need not be done in doubles.
fn narrowed(module: &Module, at: &Builder, value: Value, ty: Type) -> Value {
    match ["llvm.maxnum", "llvm.minnum"].into_iter().find(|name| value.calls(name)) {
        Some(name) => {
            at.call(module.intrinsic(name, &[ty]), &[0, 1].map(|each| narrowed(module, at, value.operand(each), ty)))
        }
        None => at.cast(Opcode::LLVMFPTrunc, value, ty),
    }
}

/// Whether anything but the variable itself depends on its running value, as the position of a maximum does.
fn is_watched(shape: CountedLoop, steps: &HashSet<Value>, running: Value) -> bool {
    let has_other_effect = |each: &Value| each.may_write() && !(each.is_store() && each.operand(1) == running);
    let does_more = |block: Block| {
        let is_arm = block.predecessors().len() == 1;
        let goes_on = || block.successors().len() > 1 || block.successors().iter().any(|next| !next.phis().is_empty());
        is_arm && (block.instructions().iter().any(has_other_effect) || goes_on())
    };
    steps.iter().any(|step| {
        has_other_effect(step)
            || step.is_phi() && step.block() == shape.header
            || step.is_terminator() && step.block().successors().into_iter().any(does_more)
    })
}
