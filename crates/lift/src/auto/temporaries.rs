//! Getting rid of an array temporary that one nest fills and the next one reads.

use super::alias::calls_exactly;
use super::region::Region;
use super::symbolic::Symbolic;
use crate::counted::natural_loop;
use crate::memory::{Uses, base_of};
use gangway_llvm::{Function, IntPredicate, NaturalLoop, Opcode, Value};

/// Flang gives every loop of a nest no trips if one of them has none. That hides the extents, and saves only empty passes.
pub fn restore_extents(function: Function) {
    for is_empty in function.instructions().into_iter().filter(|each| each.is(Opcode::LLVMOr)) {
        if guards_one_nest(is_empty) == Some(true) {
            is_empty.users().into_iter().for_each(|choice| choice.replace_all_uses(choice.operand(2)));
        }
    }
    function.instructions().into_iter().for_each(|each| _ = drop_clamp(each));
}

/// The values of which a test asks whether any is zero.
fn tested_for_zero(test: Value) -> Option<Vec<Value>> {
    if test.is(Opcode::LLVMOr) {
        return Some([tested_for_zero(test.operand(0))?, tested_for_zero(test.operand(1))?].concat());
    }
    (test.int_predicate()? == IntPredicate::LLVMIntEQ && test.operand(1).is_zero()).then(|| vec![test.operand(0)])
}

/// The loop whose body runs as long as this phi, which counts down, is positive.
fn counted_down_by(left: Value) -> Option<NaturalLoop> {
    let header = left.is_phi().then(|| left.block())?;
    let (natural, test) = (natural_loop(header)?, header.terminator().branch_condition()?);
    let counts =
        test.int_predicate()? == IntPredicate::LLVMIntSGT && test.operand(0) == left && test.operand(1).is_zero();
    let [stays, leaves] = [0, 1].map(|side| natural.blocks.contains(&header.successors()[side]));
    (counts && stays && !leaves).then_some(natural)
}

/// The loop that counts down from a value, if that is the value's only use.
fn counted_down_from(trips: Value) -> Option<NaturalLoop> {
    let [left] = trips.users()[..] else { return None };
    counted_down_by(left).filter(|natural| !natural.blocks.contains(&trips.block()))
}

/// Inside a loop of `max(n, 0)` trips, that extent is `n`. A temporary's rows then plainly do not overlap.
fn drop_clamp(left: Value) -> Option<()> {
    let natural = counted_down_by(left)?;
    let ways_in: Vec<_> = left.incoming().into_iter().filter(|(_, from)| !natural.blocks.contains(from)).collect();
    let [(extent, _)] = ways_in[..] else { return None };
    let test = (extent.is(Opcode::LLVMSelect) && extent.operand(2).is_zero()).then(|| extent.operand(0))?;
    let is_clamp = test.int_predicate()? == IntPredicate::LLVMIntSGT
        && test.operand(0) == extent.operand(1)
        && test.operand(1).is_zero();
    let is_in_body = |user: Value| user.block() != natural.header && natural.blocks.contains(&user.block());
    is_clamp.then(|| extent.replace_uses_if(extent.operand(1), is_in_body))
}

/// Whether a test only zeroes the trips of a nest that does nothing anyway if it holds.
fn guards_one_nest(is_empty: Value) -> Option<bool> {
    let (extents, choices) = (tested_for_zero(is_empty)?, is_empty.users());
    let zeroes = |each: &Value| each.is(Opcode::LLVMSelect) && each.operand(0) == is_empty && each.operand(1).is_zero();
    choices.iter().all(zeroes).then_some(())?;
    let mut loops: Vec<NaturalLoop> = choices.iter().map(|&each| counted_down_from(each)).collect::<Option<_>>()?;
    loops.sort_by_key(|each| each.blocks.len());
    let (inner, outer) = (loops.first()?, loops.last()?);
    let is_idle = |each: Value| {
        let is_in_body = inner.blocks.contains(&each.block()) && each.block() != inner.header;
        (is_in_body || each.is_phi() || each.is_terminator() || each.is_speculatable() && !each.may_read())
            && each.users().iter().all(|user| outer.blocks.contains(&user.block()))
    };
    let is_counted = |extent: &Value| choices.iter().any(|choice| choice.operand(2) == *extent);
    Some(
        extents.iter().all(is_counted)
            && loops.windows(2).all(|pair| pair[0].blocks.is_subset(&pair[1].blocks))
            && outer.blocks.iter().flat_map(|block| block.instructions()).all(is_idle),
    )
}

/// In a fused nest, replaces each temporary of which an iteration reads only the element that it has just written.
pub fn contract(nest: &Region) {
    let stores: Vec<Value> = nest.scope.instructions().into_iter().filter(|each| each.is_store()).collect();
    let mut symbolic = Symbolic::new(nest);
    let mut is_needless = |&store: &Value| {
        let temporary = base_of(store.operand(1));
        if !calls_exactly(temporary, "malloc") {
            return false;
        }
        let (uses, element) = (Uses::of(temporary), symbolic.address(store.operand(1)));
        let mut reads_back = |&read: &Value| {
            read.is_load()
                && read.ty() == store.operand(0).ty()
                && nest.scope.holds(read)
                && nest.loop_around(read.block()) == nest.loop_around(store.block())
                && nest.cfg.is_available(store, read)
                && symbolic.address(read.operand(0)) == element
        };
        element.1.is_some()
            && uses.writes == [store]
            && uses.escapes.iter().all(|&each| calls_exactly(each, "free"))
            && uses.others.iter().all(|each| each.is_gep())
            && uses.reads.iter().all(&mut reads_back)
            && symbolic.needs.is_empty()
    };
    let needless: Vec<Value> = stores.into_iter().filter(|store| is_needless(store)).collect();
    for store in needless {
        let temporary = base_of(store.operand(1));
        let uses = Uses::of(temporary);
        uses.reads.into_iter().for_each(|read| read.replace_and_erase(store.operand(0)));
        uses.escapes.into_iter().chain([store]).for_each(Value::erase);
        temporary.replace_and_erase(Value::null());
    }
}
