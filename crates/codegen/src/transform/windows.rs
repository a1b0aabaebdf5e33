//! Replacing a private array by the few elements that a loop is using, which move along with it.

use crate::{Instance, closed, guards};
use gangway_llvm::{Builder, Value};
use gangway_plan::gpu::windows::Window;

pub fn slide(instance: &Instance, window: &Window) {
    let (table, code) = (&instance.table, &instance.plan.code);
    let (shape, access) = (table.counted(window.along), |id: gangway_ir::nest::AccessId| table.accesses[id.0]);
    let owner = table.counted(code.parent(window.along).expect("a parallel loop is around it"));
    let ty = access(window.slots[0].0).accessed().expect("it is a load or a store").1;
    // With no value at its start, each iteration of the owner would seem to hand one to the next.
    let variable = || {
        let local = owner.before().local(ty);
        owner.at_start().store(ty.zero(), local);
        local
    };
    let redirect = |access: Value, address: Value| {
        access.set_operand(usize::from(access.is_store()), address);
        access.aligned(access.alignment().min(address.alignment()));
    };
    let slots: Vec<Value> = (0..window.width).map(|_| variable()).collect();
    window.slots.iter().for_each(|&(id, slot)| redirect(access(id), slots[slot as usize]));

    let (before, start, end, after) = (shape.before(), shape.at_start(), shape.at_latch(), shape.after());
    let (&newest, kept) = slots.split_last().expect("a window has a slot");
    for boundary in &window.boundaries {
        let (own, row) = (variable(), guards::evaluate(&before, table, &boundary.row, &mut closed::on_device(&before)));
        boundary.accesses.iter().for_each(|&id| redirect(access(id), own));
        let copy_if = |at: &Builder, (counter, slot): (Value, usize), [to, from]: [Value; 2]| {
            let is_there = at.eq(at.add(counter, Value::i64(slot as i64)), row);
            at.store(at.select(is_there, at.load(ty, from), at.load(ty, to)), to);
        };
        if boundary.is_set_before {
            kept.iter().enumerate().for_each(|(index, &slot)| copy_if(&before, (Value::i64(0), index), [slot, own]));
            copy_if(&start, (shape.counter(), kept.len()), [newest, own]);
        }
        if boundary.is_read_after {
            copy_if(&end, (shape.counter(), 0), [own, slots[0]]);
            kept.iter().enumerate().for_each(|(index, &slot)| copy_if(&after, (shape.trips(), index), [own, slot]));
        }
    }
    slots.windows(2).for_each(|pair| _ = end.store(end.load(ty, pair[1]), pair[0]));
    end.store(ty.zero(), newest);
}
