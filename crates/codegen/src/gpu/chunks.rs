//! Running a sequential loop in chunks of steps, whose loads are all made first.
//!
//! The chunks come ahead of the loop, which is left with no steps unless a test of its addresses fails.

use super::keep_loaded;
use super::team::{self, Team};
use crate::instance::Instance;
use crate::iteration::Iteration;
use crate::jam::{self, Seeds};
use crate::transform::next_value;
use gangway_inspect::code::counted::CountedLoop;
use gangway_ir::nest::AccessId;
use gangway_ir::{Chunking, Code};
use gangway_link::neutral;
use gangway_llvm::{Builder, Module, Type, Value};
use gangway_target::gpu::{self, BLOCK, PREFETCHED_STEPS, SECTOR_BYTES, STARVED_THREADS, WIDEST_ACCESS};
use std::collections::BTreeMap;

/// The shared memory in which a gang's warps transpose chunks. Each has the same part in all loops, since warps may be
/// in different loops at one time.
pub fn tile_bytes(code: &Code, chunkings: &[Chunking]) -> u64 {
    let bytes = |each: &Chunking| Some((each.steps + 1) * code.reference(*each.transposed.first()?).access.bytes);
    u64::from(BLOCK * chunkings.iter().filter_map(bytes).max().unwrap_or(0))
}

/// The values of accesses in each step of a chunk.
type Rows = BTreeMap<AccessId, Vec<Value>>;

/// An address that takes the same step in each iteration.
#[derive(Clone, Copy)]
struct Walk {
    start: Value,
    step: Value,
}

pub struct Chunker<'a> {
    pub module: &'a Module,
    pub instance: &'a Instance,
    pub chunking: &'a Chunking,
    /// Whether all lanes of this warp have an iteration, and the shared memory for transposing, with its size.
    pub is_whole_warp: Value,
    pub tiles: Option<(Value, u64)>,
}

/// What a loop that is known to run has, ahead of its chunks.
struct Run<'a> {
    chunker: &'a Chunker<'a>,
    at: &'a Builder,
    shape: CountedLoop,
    walks: BTreeMap<AccessId, Walk>,
}

impl Chunker<'_> {
    pub fn rewrite(&self) {
        let (shape, transposes) = (self.instance.table.counted(self.chunking.id), !self.chunking.transposed.is_empty());
        let (at, trips, carried) = (&shape.before(), shape.trips(), shape.carried());
        let start = |phi: Value| phi.incoming_from(shape.preheader()).unwrap_or(phi);
        let state: Vec<(Value, Value)> = carried.iter().map(|&phi| (phi, local_with(at, start(phi)))).collect();
        let is_chunked = local_with(at, Value::bool(false));
        let is_long = at.sge(trips, Value::i64(if transposes { self.chunking.steps.into() } else { 2 }));
        at.when(if transposes { at.and(is_long, self.is_whole_warp) } else { is_long }, || {
            let run = Run::new(self, at, shape);
            let is_safe =
                self.chunking.hazards.iter().fold(Value::bool(true), |all, &pair| at.and(all, run.never_meet(pair)));
            let is_safe = if transposes { team::holds_in_whole_warp(self.module, at, is_safe) } else { is_safe };
            at.store(is_safe, is_chunked);
            at.when(is_safe, || run.all_chunks(&state));
        });
        for &(phi, local) in &state {
            phi.set_incoming_from(shape.preheader(), at.load(phi.ty(), local));
        }
        shape.set_trips(at.select(at.load(Type::i1(), is_chunked), Value::i64(0), trips));
    }
}

fn local_with(at: &Builder, value: Value) -> Value {
    let local = at.local(value.ty());
    at.store(value, local);
    local
}

impl<'a> Run<'a> {
    fn new(chunker: &'a Chunker<'a>, at: &'a Builder, shape: CountedLoop) -> Self {
        let (mut run, id) = (Self { chunker, at, shape, walks: BTreeMap::new() }, chunker.chunking.id);
        let [mut first, mut second] = [0, 1].map(|step| run.iteration(Value::i64(step)));
        for each in chunker.instance.plan.code.references_in(id).filter(|each| each.facts.is_repeatable) {
            let Some(step) = each.step(id) else { continue };
            let (address, _) = run.accessed(each.id);
            let start = first.value(address);
            let step = step.as_constant().map_or_else(|| at.distance(second.value(address), start), Value::i64);
            run.walks.insert(each.id, Walk { start, step });
        }
        run
    }

    fn access(&self, id: AccessId) -> Value {
        self.chunker.instance.table.accesses[id.0]
    }

    fn accessed(&self, id: AccessId) -> (Value, Type) {
        self.access(id).accessed().expect("an access has an address")
    }

    fn bytes(&self, id: AccessId) -> i64 {
        self.chunker.instance.plan.code.reference(id).access.bytes.into()
    }

    fn steps(&self) -> i64 {
        self.chunker.chunking.steps.into()
    }

    fn iteration(&self, step: Value) -> Iteration<'a> {
        let values = self.shape.inductions().into_iter().map(|each| (each.phi, each.value_at(self.at, step)));
        Iteration::new(self.at, self.shape.scope(), values.collect())
    }

    /// The address `further` steps beyond step `first`.
    fn address(&self, id: AccessId, first: Value, further: i64) -> Value {
        let (at, Walk { start, step }) = (self.at, self.walks[&id]);
        at.offset(at.offset(start, at.mul(first, step)), at.mul(step, Value::i64(further)))
    }

    /// Whether an access keeps clear of what a store wrote in the same chunk, or while a value is carried.
    fn never_meet(&self, [id, store]: [AccessId; 2]) -> Value {
        let (at, ours, theirs) = (self.at, self.walks[&id], self.walks[&store]);
        let (gap, last) = (at.distance(ours.start, theirs.start), at.sub(self.shape.trips(), Value::i64(1)));
        let is_clear = |low: Value, high: Value| {
            at.or(at.sge(low, Value::i64(self.bytes(store))), at.sge(Value::i64(-self.bytes(id)), high))
        };
        let reach = |walk: Walk| {
            let (length, zero) = (at.mul(last, walk.step), Value::i64(0));
            (at.select(at.slt(length, zero), length, zero), at.smax(length, zero))
        };
        let [(our_low, our_high), (their_low, their_high)] = [ours, theirs].map(reach);
        let are_apart = is_clear(at.sub(at.add(gap, our_low), their_high), at.sub(at.add(gap, our_high), their_low));
        let window =
            self.steps() + self.chunker.chunking.carried.iter().map(|&(.., lag)| i64::from(lag)).max().unwrap_or(0);
        let nearest = i64::from(id == store || id < store && self.access(id).is_load());
        let keeps_clear = || {
            let next = |[lag, all]: [Value; 2]| {
                let distance = at.add(gap, at.mul(lag, ours.step));
                [at.add(lag, Value::i64(1)), at.and(all, is_clear(distance, distance))]
            };
            at.iterate(
                [Value::i64(nearest), at.eq(ours.step, theirs.step)],
                |[lag, _]| at.slt(lag, Value::i64(window)),
                next,
            )[1]
        };
        at.choose(are_apart, || Value::bool(true), keeps_clear)
    }

    fn load_like(&self, id: AccessId, address: Value) -> Value {
        let load = self.at.copy(self.access(id));
        load.set_operand(0, address);
        // LLVM would move a load of unchanging memory down to its use.
        load.set_metadata("invariant.load", None);
        load
    }

    /// The values of the loads that are made ahead, `further` steps beyond step `first`. A step that the loop does
    /// not have reads what its first one does.
    fn load_ahead(&self, loads: &[AccessId], (first, further): (Value, i64), made: &Rows) -> BTreeMap<AccessId, Value> {
        let (at, step) = (self.at, self.at.add(first, Value::i64(further)));
        let exists = at.ult(step, self.shape.trips());
        let mut iteration = self.iteration(at.select(exists, step, Value::i64(0)));
        let load = |&id: &AccessId| {
            let value = match (made.get(&id), self.walks.get(&id)) {
                (Some(row), _) => row[further as usize],
                (_, Some(walk)) => self.load_like(id, at.select(exists, self.address(id, first, further), walk.start)),
                _ => self.load_like(id, iteration.value(self.accessed(id).0)),
            };
            iteration.define(self.access(id), value);
            (id, value)
        };
        loads.iter().map(load).collect()
    }

    /// A chunk of one lane's row.
    fn load_row(&self, id: AccessId, first: Value) -> Vec<Value> {
        let (at, ty, start) = (self.at, self.accessed(id).1.vector(self.steps() as u32), self.address(id, first, 0));
        let residue = at.and(at.reinterpret(start, Type::i64()), Value::i64(i64::from(WIDEST_ACCESS) - 1));
        let is_whole = at.sge(self.shape.trips(), at.add(first, Value::i64(self.steps())));
        let one_by_one = |row: Value, step: i64| {
            at.insert_lane(row, self.load_ahead(&[id], (first, step), &Rows::new())[&id], step as u32)
        };
        let row = at.choose(
            at.and(is_whole, at.eq(residue, Value::i64(0))),
            || at.load(ty, start).aligned(WIDEST_ACCESS),
            || (0..self.steps()).fold(ty.poison(), one_by_one),
        );
        (0..self.steps() as u32).map(|step| at.extract_lane(row, step)).collect()
    }

    /// Asks for each sector of a later chunk.
    fn prefetch(&self, first: Value) {
        let (at, later) = (self.at, self.at.add(first, Value::i64(PREFETCHED_STEPS)));
        at.when(at.sge(self.shape.trips(), at.add(later, Value::i64(self.steps()))), || {
            for &id in &self.chunker.chunking.prefetched {
                let in_sector =
                    self.walks[&id].step.as_int().and_then(|it| i64::from(SECTOR_BYTES).checked_div(it.abs()));
                for further in (0..self.steps()).step_by(in_sector.unwrap_or(1).max(1) as usize) {
                    let address = self.address(id, later, further);
                    at.call_named(self.chunker.module, neutral::PREFETCH, Type::void(), &[address]);
                }
            }
        });
    }

    fn all_chunks(&self, state: &[(Value, Value)]) {
        let (at, plan, trips) = (self.at, self.chunker.chunking, self.shape.trips());
        let queue = |&(load, _, lag): &(AccessId, AccessId, u32)| {
            (0..lag)
                .map(|step| local_with(at, self.load_ahead(&[load], (Value::i64(0), step.into()), &Rows::new())[&load]))
                .collect()
        };
        let queues: Vec<Vec<Value>> = plan.carried.iter().map(queue).collect();
        let (stores, rows): (Vec<AccessId>, Vec<AccessId>) =
            plan.transposed.iter().partition(|&&id| self.access(id).is_store());
        let direct: Vec<AccessId> = plan.ahead.iter().copied().filter(|id| !rows.contains(id)).collect();
        let transposer =
            self.chunker.tiles.filter(|_| !plan.transposed.is_empty()).map(|tiles| Transposer::new(self, tiles));
        let skew = transposer
            .as_ref()
            .map_or(Value::i64(0), |it| it.skew(*stores.iter().chain(&rows).next().unwrap_or(&AccessId(0))));
        let module = self.chunker.module;
        let threads = at.mul(team::gang_number(module, at).1, Team::Gang.threads(module, at).1);
        let is_starved = at.and(Value::bool(!plan.prefetched.is_empty()), at.ult(threads, Value::i64(STARVED_THREADS)));
        let code = &self.chunker.instance.plan.code;
        let only_reads = code.references_in(plan.id).all(|each| !(each.access.write && each.is_common()));
        let chunk = |[first]: [Value; 1]| {
            at.when(is_starved, || self.prefetch(first));
            let fetched: Vec<Vec<Value>> =
                transposer.iter().flat_map(|it| rows.iter().map(move |&id| it.fetch(id, first))).collect();
            let widened: Rows = plan.widened.iter().map(|&id| (id, self.load_row(id, first))).collect();
            let mut values: Vec<_> =
                (0..self.steps()).map(|further| self.load_ahead(&direct, (first, further), &widened)).collect();
            for (transposer, (&id, fetched)) in transposer.iter().cycle().zip(rows.iter().zip(fetched)) {
                values
                    .iter_mut()
                    .zip(transposer.to_own_row(fetched))
                    .for_each(|(step, value)| _ = step.insert(id, value));
            }
            if only_reads {
                values.iter().flat_map(BTreeMap::values).for_each(|&value| keep_loaded(module, at, value));
            }
            let mut results = Rows::new();
            for (further, values) in (0..).zip(values) {
                let kept: Vec<(AccessId, Value)> =
                    stores.iter().map(|&id| (id, local_with(at, self.accessed(id).1.undef()))).collect();
                let exists = at.ult(at.add(first, Value::i64(further)), trips);
                at.when(exists, || self.step((first, further), values, state, &queues, &kept));
                kept.into_iter()
                    .for_each(|(id, local)| results.entry(id).or_default().push(at.load(self.accessed(id).1, local)));
            }
            transposer.iter().for_each(|it| results.iter().for_each(|(&id, row)| it.store(id, first, row)));
            [at.add(first, Value::i64(self.steps()))]
        };
        at.iterate([at.sub(Value::i64(0), skew)], |[first]| at.slt(first, trips), chunk);
    }

    /// Runs the body once. `values` has its loads, and `kept` a local for each store that waits for the chunk's end.
    fn step(
        &self,
        (first, further): (Value, i64),
        mut values: BTreeMap<AccessId, Value>,
        state: &[(Value, Value)],
        queues: &[Vec<Value>],
        kept: &[(AccessId, Value)],
    ) {
        let (at, shape, carried) = (self.at, self.shape, &self.chunker.chunking.carried);
        let counter = at.add(first, Value::i64(further));
        let mut seeds: Seeds =
            shape.inductions().into_iter().map(|each| (each.phi, vec![each.value_at(at, counter)])).collect();
        seeds.extend(state.iter().map(|&(phi, local)| (phi, vec![at.load(phi.ty(), local)])));
        values.extend(
            carried.iter().zip(queues).map(|(&(load, ..), queue)| (load, at.load(self.accessed(load).1, queue[0]))),
        );
        let addresses: Vec<(AccessId, Value)> =
            self.walks.keys().map(|&id| (id, self.address(id, first, further))).collect();
        let copies = jam::build(at, &shape.body_scope(), shape.header, 1, seeds, None);
        copies[&shape.latch().terminator()][0].set_metadata("llvm.loop", None);
        let copy = |id: AccessId| copies[&self.access(id)][0];
        state.iter().for_each(|&(phi, local)| _ = at.store(next_value(phi, shape.latch(), &copies), local));
        for (&(load, source, _), queue) in carried.iter().zip(queues) {
            let ty = self.accessed(load).1;
            let newest = values.get(&source).copied().unwrap_or_else(|| copy(source).operand(0));
            queue.windows(2).for_each(|pair| _ = at.store(at.load(ty, pair[1]), pair[0]));
            at.store(newest, queue[queue.len() - 1]);
        }
        for (id, address) in addresses {
            let local = kept.iter().find(|&&(store, _)| store == id).map(|&(_, local)| local);
            copy(id).set_operand(usize::from(copy(id).is_store()), local.unwrap_or(address));
        }
        values.into_iter().for_each(|(id, value)| copy(id).replace_and_erase(value));
    }
}

/// Moves a chunk of each lane's row, with neighbouring lanes on neighbouring elements.
struct Transposer<'a> {
    run: &'a Run<'a>,
    /// This warp's part of shared memory.
    tile: Value,
    lane: Value,
}

impl<'a> Transposer<'a> {
    fn new(run: &'a Run<'a>, (tiles, bytes): (Value, u64)) -> Self {
        let (at, chunker, warp) = (run.at, run.chunker, Value::i64(gpu::warp().into()));
        let (rank, _) = Team::Gang.threads(chunker.module, at);
        let each = bytes / u64::from(BLOCK / gpu::warp());
        let tile = at.offset(tiles, at.mul(at.udiv(rank, warp), Value::i64(each as i64)));
        let transposer = Self { run, tile, lane: at.urem(rank, warp) };
        // Other lanes are about to read what this one has stored.
        transposer.meet();
        transposer
    }

    fn meet(&self) {
        team::whole_warp_barrier(self.run.chunker.module, self.run.at);
    }

    fn of_lane(&self, value: Value, lane: Value) -> Value {
        team::shuffle_in_whole_warp(self.run.chunker.module, self.run.at, value, self.run.at.zext(lane, Type::i32()))
    }

    /// The steps by which the first chunk starts early, so that an access moves whole sectors. Writing part of one
    /// costs a read as well.
    fn skew(&self, id: AccessId) -> Value {
        let (at, Walk { start, step }) = (self.run.at, self.run.walks[&id]);
        let element = at.udiv(at.reinterpret(start, Type::i64()), Value::i64(self.run.bytes(id)));
        let before = at.select(at.slt(step, Value::i64(0)), at.not(element), element);
        self.of_lane(at.and(before, Value::i64(self.run.steps() - 1)), Value::i64(0))
    }

    /// The step that this lane moves of each row, and the row that it moves in a pass.
    fn column(&self) -> Value {
        self.run.at.urem(self.lane, Value::i64(self.run.steps()))
    }

    fn row(&self, pass: i64) -> Value {
        let (at, steps) = (self.run.at, self.run.steps());
        at.add(at.udiv(self.lane, Value::i64(steps)), Value::i64(pass * i64::from(gpu::warp()) / steps))
    }

    fn slot(&self, ty: Type, row: Value, column: Value) -> Value {
        let at = self.run.at;
        at.element(ty, self.tile, at.add(at.mul(row, Value::i64(self.run.steps() + 1)), column))
    }

    /// The address that this lane moves in each pass, and whether the loop has that step.
    fn addresses(&self, id: AccessId, first: Value) -> (Vec<Value>, Value) {
        let (at, step) = (self.run.at, self.run.at.add(first, self.column()));
        let exists = at.ult(step, self.run.shape.trips());
        let own = self.run.address(id, at.select(exists, step, Value::i64(0)), 0);
        let start = at.reinterpret(self.run.walks[&id].start, Type::i64());
        let address = |pass: i64| at.offset(own, at.sub(self.of_lane(start, self.row(pass)), start));
        ((0..self.run.steps()).map(address).collect(), exists)
    }

    fn fetch(&self, id: AccessId, first: Value) -> Vec<Value> {
        self.addresses(id, first).0.into_iter().map(|address| self.run.load_like(id, address)).collect()
    }

    fn to_own_row(&self, fetched: Vec<Value>) -> Vec<Value> {
        let (at, ty) = (self.run.at, fetched[0].ty());
        (0..)
            .zip(&fetched)
            .for_each(|(pass, &value)| _ = at.store(value, self.slot(ty, self.row(pass), self.column())));
        self.meet();
        let row = (0..self.run.steps()).map(|step| at.load(ty, self.slot(ty, self.lane, Value::i64(step)))).collect();
        self.meet();
        row
    }

    fn store(&self, id: AccessId, first: Value, row: &[Value]) {
        let (at, ty) = (self.run.at, row[0].ty());
        (0..).zip(row).for_each(|(step, &value)| _ = at.store(value, self.slot(ty, self.lane, Value::i64(step))));
        self.meet();
        let (addresses, exists) = self.addresses(id, first);
        at.when(exists, || {
            for (pass, address) in (0..).zip(addresses) {
                let value = at.load(ty, self.slot(ty, self.row(pass), self.column()));
                at.store(value, address).aligned(self.run.access(id).alignment());
            }
        });
        self.meet();
    }
}
