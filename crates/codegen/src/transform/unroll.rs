//! Replacing a loop of constant length by copies of its body.

use super::next_value;
use crate::Instance;
use crate::jam::{self, Seeds};
use gangway_inspect::code::counted::CountedLoop;
use gangway_inspect::code::memory::Uses;
use gangway_ir::nest::LoopId;
use gangway_llvm::{Block, Builder, Value};

/// `loops` has each loop after those inside it.
pub fn unroll(instance: &mut Instance, loops: &[LoopId]) {
    loops.iter().for_each(|&id| instance.make_sequential(id));
    for &id in loops {
        let code = &instance.plan.code;
        copy_out(instance.table.counted(id), code.constant_trips(id).unwrap_or(0));
        instance.plan.unrolled.push(code.loops[id.0].line);
    }
    // A loop of no iterations may have held all the updates of an array.
    let tallies = &mut instance.nest.tallies;
    tallies.iter_mut().for_each(|each| each.updates = Uses::of(each.array).writes);
    tallies.retain(|each| !each.updates.is_empty());
    instance.plan.tallies = tallies.iter().map(|each| each.name.clone()).collect();
}

fn copy_out(shape: CountedLoop, trips: i64) {
    let (scope, exit, at, phis) = (shape.scope(), shape.exit(), shape.before(), shape.header.phis());
    let starts = phis.iter().filter_map(|phi| phi.incoming_from(shape.preheader())).collect();
    let ends = repeat(&at, shape, starts, trips);
    phis.iter().zip(ends).for_each(|(phi, end)| phi.replace_uses_if(end, |user| !scope.holds(user)));
    at.block().jump_to(exit);
    Block::erase_all(&scope.blocks);
}

/// Builds copies of a loop's body. Takes the values of its header's phis before them, and gives those after.
pub(super) fn repeat(at: &Builder, shape: CountedLoop, mut values: Vec<Value>, times: i64) -> Vec<Value> {
    let (body, latch, phis) = (shape.body_scope(), shape.latch(), shape.header.phis());
    latch.terminator().set_metadata("llvm.loop", None);
    for _ in 0..times {
        let seeds: Seeds = phis.iter().zip(values).map(|(&phi, value)| (phi, vec![value])).collect();
        let copies = jam::build(at, &body, shape.header, 1, seeds, None);
        values = phis.iter().map(|&phi| next_value(phi, latch, &copies)).collect();
    }
    values
}
