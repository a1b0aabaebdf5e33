//! Finding arrays that a kernel only adds to, atomically, and never looks at. Each gang can keep its own counts.

use crate::Unit;
use crate::accesses::alias::Aliases;
use crate::code::effects::{Touch, touches};
use crate::code::memory::Uses;
use crate::code::model::{Body, Nest, Tally};
use gangway_llvm::{AtomicOp, Block, Cfg, Module, Opcode, Value};

/// Every target has room for this much of each tally.
const MOST_BOUNDED_BYTES: i64 = 4 << 10;

pub fn find(unit: &Unit, body: &Body, nest: &Nest) -> Vec<Tally> {
    let module = unit.module;
    // Another pointer to the same array could read the counts.
    if body.function.instructions().into_iter().any(|each| each.is_atomic() && each.is_used()) {
        return Vec::new();
    }
    let calls = body.used_inputs();
    let tally = |&(index, array): &(usize, Value)| {
        let uses = Uses::of(array);
        let (_, ty) = uses.writes.first()?.accessed()?;
        let adds = |update: &Value| {
            let is_addition =
                matches!(update.atomic_op(), Some(AtomicOp::LLVMAtomicRMWBinOpAdd | AtomicOp::LLVMAtomicRMWBinOpFAdd));
            is_addition && update.operand(1).ty() == ty
        };
        let is_only_reader = calls.iter().filter(|(other, _)| *other == index).count() == 1;
        let only_adds =
            uses.reads.is_empty() && uses.escapes.is_empty() && !uses.merged && uses.writes.iter().all(adds);
        let element = module.size_of(ty) as i64;
        (is_only_reader && only_adds && matches!(element, 4 | 8)).then_some(())?;
        (!may_be_seen(Aliases { unit, body: Some(body) }, nest, &uses.writes)).then_some(())?;
        let bounds = uses.writes.iter().map(|update| furthest_offset(module, update.operand(0), array));
        let bound = bounds.collect::<Option<Vec<i64>>>().and_then(|bounds| bounds.into_iter().max());
        let reach = match bound.filter(|&bytes| bytes < MOST_BOUNDED_BYTES) {
            Some(bytes) => [0, bytes + element].map(Value::i64),
            None => body.inputs[index].reach?.map(|input| body.read_input(module, input)),
        };
        let name = body.inputs[index].name.clone().unwrap_or_default();
        Some(Tally { name, array, reach, is_bounded: reach[1].is_constant(), updates: uses.writes })
    };
    calls.iter().filter_map(tally).collect()
}

/// Whether something that follows an update may touch the array by another name. Other iterations of a parallel loop
/// do not follow it.
fn may_be_seen(aliases: Aliases, nest: &Nest, updates: &[Value]) -> bool {
    let module = aliases.unit.module;
    let own: Vec<Touch> = updates.iter().filter_map(|&update| touches(module, update)).flatten().collect();
    let may_meet = |each: Value| {
        let meets = |touch: &Touch| own.iter().any(|update| !aliases.separate(update, touch));
        let commutes = each.atomic_op().is_some() && each.atomic_op() == updates[0].atomic_op();
        !commutes && touches(module, each).is_none_or(|all| all.iter().any(meets))
    };
    updates.iter().any(|&update| {
        let around = nest.loops.iter().map(|each| each.shape).filter(|shape| shape.scope().holds(update));
        let bodies: Vec<Block> = around.map(|shape| shape.body()).collect();
        let stops = |block: Block| bodies.contains(&block);
        let next = update.block().successors().into_iter().filter(|&block| !stops(block));
        let later = next.flat_map(|block| Cfg::reachable(block, stops)).flat_map(Block::instructions);
        std::iter::successors(update.next(), |each| each.next()).chain(later).any(may_meet)
    })
}

/// How far beyond `array` an address can be, if its subscripts are bytes or masked, and so never negative.
fn furthest_offset(module: &Module, address: Value, array: Value) -> Option<i64> {
    if address == array {
        return Some(0);
    }
    let terms = address.offset_terms(module).filter(|terms| terms.constant >= 0)?;
    let add = |sum: i64, &(index, scale): &(Value, i64)| sum.checked_add(greatest(index)?.checked_mul(scale)?);
    terms.scaled.iter().try_fold(terms.constant + furthest_offset(module, address.operand(0), array)?, add)
}

/// The greatest value of an integer that is never negative.
fn greatest(value: Value) -> Option<i64> {
    let constant = || value.operand(1).as_int().filter(|&constant| constant >= 0);
    match value.opcode()? {
        Opcode::LLVMZExt if value.operand(0).ty().bits() == Some(8) => Some(u8::MAX.into()),
        Opcode::LLVMZExt | Opcode::LLVMSExt => greatest(value.operand(0)),
        Opcode::LLVMAnd => constant(),
        Opcode::LLVMURem => constant().filter(|&divisor| divisor > 0).map(|divisor| divisor - 1),
        Opcode::LLVMLShr | Opcode::LLVMAShr => greatest(value.operand(0))?.checked_shr(constant()? as u32),
        _ => None,
    }
}
