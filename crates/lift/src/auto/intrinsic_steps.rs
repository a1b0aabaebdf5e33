//! Rewriting the steps of Flang's inlined `any`, `all`, `maxval` and `minval` as those of plain reductions.

use crate::counted::natural_loop;
use gangway_llvm::{Block, Builder, IntPredicate, Module, NaturalLoop, Opcode, RealPredicate, Value};

/// True if it was such a step.
pub fn simplify(module: &Module, instruction: Value) -> bool {
    name_extremum(module, instruction)
        .or_else(|| as_integer_extremum(instruction))
        .or_else(|| as_flag(instruction))
        .is_some()
}

/// Replaces `ok .and. x` by `x ? ok : false`, and `ok .or. x` likewise, where `ok` is a loop's running logical.
fn as_flag(logical: Value) -> Option<()> {
    let both = logical.is(Opcode::LLVMZExt).then(|| logical.operand(0))?;
    let is_and = both.is(Opcode::LLVMAnd);
    let running = |side: usize| {
        let test = both.operand(side);
        let is_truth = test.int_predicate() == Some(IntPredicate::LLVMIntNE) && test.operand(1).is_zero();
        let phi = is_truth.then(|| test.operand(0))?;
        (phi.is_phi() && phi.operands().any(|next| next == logical)).then(|| (phi, both.operand(1 - side)))
    };
    let (old, other) = (is_and || both.is(Opcode::LLVMOr)).then(|| (0..2).find_map(running))??;
    let (at, settled) = (Builder::before(logical), logical.ty().constant((!is_and).into()));
    logical.replace_all_uses(if is_and { at.select(other, old, settled) } else { at.select(other, settled, old) });
    Some(())
}

fn sides(value: Value, opcode: Opcode) -> Option<(Value, Value)> {
    value.is(opcode).then(|| (value.operand(0), value.operand(1)))
}

/// Under a mask, an extremum's test ends in `|| is_first`. No Fortran variable is a single bit, as that flag is, and
/// `maxloc`'s test has more users.
fn split_off_flag(test: Value) -> Option<(Value, Value)> {
    sides(test, Opcode::LLVMOr).filter(|(_, is_first)| is_first.is_phi() && test.users().len() == 1)
}

/// An extremum of integers starts from its identity, so it needs no flag.
fn as_integer_extremum(select: Value) -> Option<()> {
    let (test, new) = sides(select, Opcode::LLVMSelect)?;
    let (beats, _) = split_off_flag(test)?;
    (sides(beats, Opcode::LLVMICmp)? == (new, select.operand(2))).then(|| select.replace_operand(test, beats))
}

/// Replaces a step of `maxval` or `minval`, `x > m || (isnan(m) && !isnan(x)) ? x : m`, by the intrinsic that it is.
fn name_extremum(module: &Module, select: Value) -> Option<()> {
    use RealPredicate::*;
    let (test, new) = sides(select, Opcode::LLVMSelect)?;
    let masked = split_off_flag(test);
    let (beats, replaces_nan) = sides(masked.map_or(test, |(either, _)| either), Opcode::LLVMOr)?;
    let (old, (is_nan, is_number)) = (select.operand(2), sides(replaces_nan, Opcode::LLVMAnd)?);
    let compares = |test: Value, predicate: RealPredicate, operands: (Value, Value)| {
        sides(test, Opcode::LLVMFCmp) == Some(operands) && test.real_predicate() == Some(predicate)
    };
    let (name, _) = [("llvm.maxnum", LLVMRealOGT), ("llvm.minnum", LLVMRealOLT)]
        .into_iter()
        .find(|&(_, predicate)| compares(beats, predicate, (new, old)))?;
    (compares(is_nan, LLVMRealUNE, (old, old)) && compares(is_number, LLVMRealOEQ, (new, new))).then_some(())?;
    if let Some((_, is_first)) = masked {
        start_from(new.ty().real(f64::NAN), old, is_first)?;
    } else {
        skip_first_read(old, select.line());
    }
    select.replace_all_uses(Builder::before(select).call(module.intrinsic(name, &[new.ty()]), &[old, new]));
    Some(())
}

/// A running value as it is in the outermost loop that carries it, with that loop and the block ahead of it.
fn outermost(running: Value) -> Option<(Value, NaturalLoop, Block)> {
    let nest = natural_loop(running.is_phi().then(|| running.block())?)?;
    let ahead = nest.way_in()?;
    outermost(running.incoming_from(ahead)?).or(Some((running, nest, ahead)))
}

/// Starts a masked extremum from the identity. Its own first value, `huge`, is the result only if nothing was chosen.
fn start_from(identity: Value, running: Value, is_first: Value) -> Option<()> {
    let ((running, nest, ahead), (is_first, ..)) = (outermost(running)?, outermost(is_first)?);
    let start = running.incoming_from(ahead).filter(|start| start.is_constant())?;
    let mut readers = running.users();
    readers.retain(|user| !nest.blocks.contains(&user.block()));
    let is_set = is_first.block() == running.block() && is_first.incoming_from(ahead) == Some(Value::bool(true));
    (is_set && !readers.iter().any(|user| user.is_phi())).then_some(())?;
    running.set_incoming_from(ahead, identity);
    for user in readers {
        user.replace_operand(running, Builder::before(user).select(is_first, start, running));
    }
    Some(())
}

/// With no mask, an extremum starts from its first element, if there is one. It meets that element again, so a NaN
/// does as well, and then nothing stands between its nest and the one that computes the elements.
fn skip_first_read(running: Value, line: u32) -> Option<()> {
    let (running, _, ahead) = outermost(running)?;
    let start = running.incoming_from(ahead)?;
    let chooser = if start.is_phi() || start.is(Opcode::LLVMSelect) { start } else { running };
    let read = chooser.operands().find(|each| each.is_load() && each.ty() == start.ty() && each.line() == line)?;
    chooser.replace_operand(read, read.ty().real(f64::NAN));
    Some(())
}
