//! Replacing a loop of constant length by copies of its body.

use super::next_value;
use super::sweeps::through_local;
use crate::Instance;
use crate::jam::{self, Seeds};
use gangway_inspect::code::counted::CountedLoop;
use gangway_inspect::code::memory::storage;
use gangway_ir::nest::LoopId;
use gangway_llvm::{Block, Builder, Value};
use gangway_plan::gpu::bounded::Bounded;

/// `loops` has each loop after those inside it.
pub fn unroll(instance: &mut Instance, loops: &[LoopId]) {
    loops.iter().for_each(|&id| instance.make_sequential(id));
    for &id in loops {
        let code = &instance.plan.code;
        copy_out(instance.table.counted(id), code.constant_trips(id).unwrap_or(0));
        instance.plan.unrolled.push(code.loops[id.0].line);
    }
    instance.find_tally_updates();
}

/// Each copy of a body runs only if its loop is that long.
pub fn unroll_up_to(instance: &mut Instance, bounded: &Bounded) {
    let (code, table) = (&instance.plan.code, &instance.table);
    for (array, &bytes) in &bounded.arrays {
        let old = table.symbol(code.arrays[array.0 as usize].symbol);
        let new = storage(&Builder::before(old), Value::i64(bytes));
        new.set_name(&old.name());
        old.replace_all_uses(new);
    }
    for shape in bounded.loops.iter().map(|&id| table.counted(id)) {
        let (at, end) = (shape.before(), shape.isolate_steps().predecessors()[0]);
        shape.carried().into_iter().for_each(|phi| _ = through_local(shape, phi, (&at, false), end));
        let (scope, exit, mut inductions) = (shape.scope(), shape.exit(), shape.inductions());
        for counter in 0..bounded.most_trips {
            let values = inductions.iter().map(|each| each.start).collect();
            at.when(at.slt(Value::i64(counter), shape.trips()), || _ = repeat(&at, shape, values, 1));
            inductions.iter_mut().for_each(|each| each.start = each.advance(&at, each.start, 1));
        }
        at.block().jump_to(exit);
        Block::erase_all(&scope.blocks);
    }
    instance.plan.unrolled.extend(bounded.loops.iter().map(|id| instance.plan.code.loops[id.0].line));
    instance.find_tally_updates();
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
