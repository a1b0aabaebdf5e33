//! A gang's copy of a small array in shared memory.

use super::team::{self, Team};
use crate::instance::Instance;
use crate::{closed, guards};
use gangway_ir::{Cached, Group};
use gangway_llvm::{Builder, Module, Type, Value};
use gangway_target::gpu::WIDEST_ACCESS;

pub struct SharedCopy {
    source: Value,
    shared: Value,
    ty: Type,
    count: Value,
    alignment: u32,
}

impl SharedCopy {
    /// Sends the loads to the copy.
    pub fn start(module: &Module, instance: &Instance, at: &Builder, cached: &Cached, group: &Group) -> Self {
        let (shared, mut early, table) =
            (team::shared(module, cached.bytes.into()), closed::on_device(at), &instance.table);
        for &(id, offset) in &cached.loads {
            let load = table.accesses[id.0];
            let at = Builder::before(load);
            let near = at.load(load.ty(), at.offset_by(shared, offset.into()));
            load.replace_all_uses(near.aligned(1 << (offset | WIDEST_ACCESS).trailing_zeros()));
        }
        // With no iterations, there may be no array.
        let trips = instance.trips(group, &mut early).expect("the plan caches only where the launch knows the lengths");
        let count = |count: Value, trips: Value| at.select(at.sgt(trips, Value::i64(0)), count, Value::i64(0));
        Self {
            source: at.reinterpret(guards::evaluate(at, table, &cached.start, &mut early), Type::ptr()),
            shared,
            ty: Type::int(8 * cached.element_bytes),
            count: trips.into_iter().fold(Value::i64((cached.bytes / cached.element_bytes).into()), count),
            alignment: table.accesses[cached.loads[0].0.0].alignment().min(cached.element_bytes),
        }
    }

    pub fn fill(&self, module: &Module, at: &Builder) {
        let ((rank, threads), ty) = (Team::Gang.threads(module, at), self.ty);
        at.for_range(rank, self.count, threads, |index| {
            let value = at.load(ty, at.element(ty, self.source, index)).aligned(self.alignment);
            at.store(value, at.element(ty, self.shared, index));
        });
        Team::Gang.meet(module, at);
    }
}
