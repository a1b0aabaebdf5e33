//! Iterations that end by taking the next place in a list, and storing something there.

use super::SideTable;
use crate::code::counted::CountedLoop;
use crate::code::effects::has_effect;
use crate::code::memory::{Uses, base_of, constant_offset, is_private};
use crate::code::model::{Nest, UNCHANGING, input_index};
use gangway_ir::Code;
use gangway_ir::nest::Base;
use gangway_llvm::{AtomicOp, Block, Cfg, Function, Module, Value};

pub struct Append {
    /// Adds 1 to the list's length.
    pub count: Value,
    pub within: CountedLoop,
    /// Where the rest of the iteration goes on to.
    pub end: Block,
    /// What the rest of the iteration needs from before that.
    pub needs: Vec<Value>,
}

/// The kernel's one append, if nothing else in it uses the length.
pub fn find_append(module: &Module, function: Function, nest: &Nest, table: &SideTable, code: &Code) -> Option<Append> {
    let counts = |each: &Value| {
        each.atomic_op() == Some(AtomicOp::LLVMAtomicRMWBinOpAdd)
            && each.operand(1).as_int() == Some(1)
            && each.is_used()
    };
    let count = function
        .instructions()
        .into_iter()
        .filter(counts)
        .find(|each| input_index(constant_offset(module, each.operand(0)).0).is_some())?;
    let (uses, cfg) = (Uses::of(base_of(count.operand(0))), Cfg::new(function));
    let is_alone = uses.writes == [count] && uses.reads.iter().all(|&each| each == count) && uses.escapes.is_empty();
    let natural = cfg.loops().into_iter().rfind(|each| each.blocks.contains(&count.block()))?;
    let within = table.loops.iter().flatten().copied().find(|shape| shape.header == natural.header)?;

    let next = count.block().successors().into_iter().filter(|&block| block != within.header);
    let later: Vec<Block> = next.flat_map(|block| Cfg::reachable(block, |it| it == within.header)).collect();
    let (own, shared): (Vec<Block>, Vec<Block>) =
        later.into_iter().filter(|&it| it != within.header).partition(|&it| cfg.dominates(count.block(), it));
    let following = std::iter::successors(count.next(), |each| each.next());
    let rest: Vec<Value> = following.chain(own.iter().flat_map(|block| block.instructions())).collect();
    let only_stores = |each: &Value| match each.accessed() {
        Some((address, _)) if each.is_store() => !each.is_atomic() && !is_private(base_of(address)),
        _ => each.metadata(UNCHANGING).is_some() || !each.may_read() && !each.may_write() && !each.is_alloca(),
    };
    let is_step = |each: &Value| each.is_used() && each.users().iter().all(|user| user.block() == within.header);
    let stays_here = |each: &Value| is_step(each) || each.users().iter().all(|user| rest.contains(user));
    let mut ends: Vec<Block> = own.iter().chain([&count.block()]).flat_map(|block| block.successors()).collect();
    ends.retain(|block| !own.contains(block));
    let end = *ends.first()?;
    let joins = ends.iter().all(|&each| each == end) && shared.iter().all(|block| block.phis().is_empty());
    let is_last = joins && !shared.iter().flat_map(|block| block.instructions()).any(has_effect);
    let has_loop = cfg.loops().iter().any(|each| own.contains(&each.header));
    (is_alone && is_last && !has_loop && rest.iter().all(only_stores) && rest.iter().chain([&count]).all(stays_here))
        .then_some(())?;

    // A later iteration of a sequential loop might look at the list.
    let is_parallel = nest.loops.iter().any(|each| each.shape == within);
    let (stores, others): (Vec<_>, Vec<_>) =
        code.references().partition(|each| each.access.write && rest.contains(&table.accesses[each.id.0]));
    let is_unseen = |list: Base| others.iter().all(|each| !code.may_overlap(list, each.access.base));
    let is_known = code.loops.iter().all(|each| !each.has_unknown_effects);
    (is_parallel || is_known && stores.iter().all(|each| is_unseen(each.access.base))).then_some(())?;

    let mut needs = Vec::new();
    for operand in rest.iter().filter(|each| !is_step(each)).flat_map(|each| each.operands()) {
        if operand.is_instruction() && operand != count && !rest.contains(&operand) && !needs.contains(&operand) {
            needs.push(operand);
        }
    }
    let is_small = |each: &Value| each.ty().is_int() || each.ty().is_float() || each.ty().is_pointer();
    needs.iter().all(is_small).then_some(Append { count, within, end, needs })
}
