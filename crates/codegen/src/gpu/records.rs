//! Gathering a warp's stores to structures in shared memory, and making them together at the end of the iteration.

use super::team::{self, Team};
use crate::instance::Instance;
use gangway_inspect::code::counted::CountedLoop;
use gangway_ir::Record;
use gangway_llvm::{Builder, Module, Type, Value};
use gangway_target::gpu::{self, BLOCK};

pub fn shared_bytes(record: &Record) -> u64 {
    u64::from(BLOCK * record.slot_bytes())
}

/// `shape` is the loop whose body has the stores, and `is_whole_warp` whether all lanes of the warp run it.
pub fn gather(module: &Module, instance: &Instance, record: &Record, shape: CountedLoop, is_whole_warp: Value) {
    let (start, tile) = (shape.at_start(), team::shared(module, shared_bytes(record)));
    let (ty, warp) = (Type::int(8 * record.field_bytes), Value::i64(gpu::warp().into()));
    let rank = Team::Gang.threads(module, &start).0;
    let slot = |at: &Builder, thread: Value, field: Value| {
        at.element(ty, at.offset(tile, at.mul(thread, Value::i64(record.slot_bytes().into()))), field)
    };
    // The structure's address, and a bit for each field that has been stored.
    let (address, stored) = (start.local(Type::ptr()), start.local(Type::i32()));
    start.store(Value::null(), address);
    start.store(Value::i32(0), stored);
    let mut alignment = record.field_bytes;
    for &(id, field) in &record.stores {
        let store = instance.table.accesses[id.0];
        let at = Builder::before(store);
        at.store(at.offset_by(store.operand(1), -i64::from(field * record.field_bytes)), address);
        at.store(at.or(at.load(Type::i32(), stored), Value::i32(1 << field)), stored);
        at.store(store.operand(0), slot(&at, rank, Value::i64(field.into())));
        alignment = alignment.min(store.alignment());
        store.erase();
    }
    for &(id, field) in &record.loads {
        let load = instance.table.accesses[id.0];
        let at = Builder::before(load);
        load.replace_and_erase(at.load(load.ty(), slot(&at, rank, Value::i64(field.into()))));
    }

    let at = &Builder::before(shape.isolate_steps().first_non_phi());
    let (address, stored) = (at.load(Type::ptr(), address), at.load(Type::i32(), stored));
    let write = |thread: Value, field: Value, address: Value, stored: Value| {
        let is_stored = at.is_nonzero(at.and(at.lshr(stored, at.zext(field, Type::i32())), Value::i32(1)));
        let value = at.load(ty, slot(at, thread, field));
        at.when(is_stored, || _ = at.store(value, at.element(ty, address, field)).aligned(alignment));
    };
    let (fields, lane) = (Value::i64(record.fields.into()), at.urem(rank, warp));
    let is_certain = record.stores.iter().all(|&(id, _)| !instance.plan.code.reference(id).access.conditional);
    let together = || {
        team::whole_warp_barrier(module, at);
        for pass in 0..record.fields {
            let place = at.add(lane, Value::i64((pass * gpu::warp()).into()));
            let (owner, field) = (at.udiv(place, fields), at.urem(place, fields));
            let of_owner = |value: Value| team::shuffle_in_whole_warp(module, at, value, at.zext(owner, Type::i32()));
            // An offset from a lane's own address keeps its address space, but a lane that stored nothing has none.
            let (theirs, stored) = match is_certain {
                true => (at.offset(address, at.distance(of_owner(address), address)), stored),
                false => (of_owner(address), of_owner(stored)),
            };
            write(at.add(at.sub(rank, lane), owner), field, theirs, stored);
        }
        team::whole_warp_barrier(module, at);
    };
    let alone = || at.for_range(Value::i64(0), fields, Value::i64(1), |field| write(rank, field, address, stored));
    at.either(is_whole_warp, together, alone);
}
