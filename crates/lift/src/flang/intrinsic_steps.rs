//! Rewriting the steps of Flang's inlined `any`, `all`, `maxval` and `minval` as those of plain reductions.

use crate::code::counted::natural_loop;
use gangway_llvm::{Block, Builder, IntPredicate, Module, NaturalLoop, Opcode, RealPredicate, Type, Value};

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
    // The test of `maxloc` chooses a position too.
    let (test, new) = sides(select, Opcode::LLVMSelect).filter(|(test, _)| test.users().len() == 1)?;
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

/// With no mask, an extremum or its position starts from the first element, if there is one. It meets that element
/// again, so the worst value does as well. The host then reads nothing, and nothing stands between its nest and the one
/// that computes the elements. This comes before simplification, while only Flang's own running values are phis.
pub fn skip_first_read(select: Value) -> Option<()> {
    let (new, old) = select.is(Opcode::LLVMSelect).then(|| (select.operand(1), select.operand(2)))?;
    (old.is_phi() && old.operands().any(|next| next == select)).then_some(())?;
    let beats = old.users().into_iter().find(|user| user.operands().eq([new, old]) && user.ty() == Type::i1())?;
    let mut choosers = vec![old];
    let (chooser, read) = (0..)
        .map_while(|index| {
            let phi = *choosers.get(index)?;
            let earlier: Vec<Value> = phi.operands().filter(|each| each.is_phi() && !choosers.contains(each)).collect();
            choosers.extend(earlier);
            Some(phi)
        })
        .find_map(|phi| Some((phi, phi.operands().find(|each| each.is_load())?)))?;
    let (ty, at) = (read.ty(), Builder::before(read));
    let least = || Some(at.shl(ty.constant(1), ty.constant(i64::from(ty.bits()?) - 1)));
    let worst = match beats.int_predicate() {
        None => ty.real(beats.real_predicate().map(|_| f64::NAN)?),
        Some(IntPredicate::LLVMIntSGT) => least()?,
        Some(IntPredicate::LLVMIntSLT) => at.not(least()?),
        Some(_) => return None,
    };
    chooser.replace_operand(read, worst);
    select_instead(read.block(), chooser.block())
}

/// Makes the phis of `join` choose by selects, not by whether control passed through `detour`, which does nothing.
fn select_instead(detour: Block, join: Block) -> Option<()> {
    let [fork] = detour.predecessors()[..] else { return None };
    let (taken, at) = (fork.terminator().branch_condition()?, Builder::before(fork.terminator()));
    (fork.successors() == [detour, join]).then_some(())?;
    for phi in join.phis() {
        let arriving = phi.incoming_from(detour).filter(|value| value.defining_block() != Some(detour))?;
        let chosen = at.select(taken, arriving, phi.incoming_from(fork)?);
        [detour, fork].into_iter().for_each(|from| phi.set_incoming_from(from, chosen));
    }
    Some(())
}
