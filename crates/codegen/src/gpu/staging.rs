//! Running a nest in tiles of one gang each, whose threads fetch what they share through shared memory.
//!
//! A thread's iterations are jammed. Its inner loop then runs in chunks: while one chunk is read from shared memory,
//! the thread's share of the next is on its way to registers. Past the edges of the nest, a thread repeats the last
//! iteration with its stores left out, so every thread reaches every barrier.

use super::matrix::Fragments;
use super::opened::Opened;
use super::team::{self, Team};
use crate::instance::Instance;
use crate::jam::{self, Seeds};
use crate::numbering::{digits, product};
use gangway_inspect::code::counted::CountedLoop;
use gangway_inspect::code::effects::has_effect;
use gangway_inspect::code::memory::{base_of, written_address};
use gangway_inspect::code::model::Stream;
use gangway_ir as ir;
use gangway_ir::{Group, Row, Staging, Triangle};
use gangway_lift::describe::Product;
use gangway_llvm::{Block, Builder, Module, Type, Value};
use gangway_target::gpu::unrolled_steps;
use std::collections::HashSet;

/// The code and the registers of a division of doubles, over those of one in single precision.
const DOUBLE_COST: u32 = 4;

/// How many tiles each loop has; a loop that is not tiled has one for each iteration.
pub fn tile_counts(at: &Builder, group: &Group, staging: &Staging, trips: &[Value]) -> Vec<Value> {
    let count =
        |(position, &trips): (usize, &Value)| at.div_ceil(trips, Value::i64(staging.side(group, position).into()));
    trips.iter().enumerate().map(count).collect()
}

pub fn shared_bytes(staging: &Staging) -> u64 {
    u64::from(2 * staging.depth * staging.step_bytes)
}

pub struct Stager<'a> {
    module: &'a Module,
    group: &'a Group,
    staging: &'a Staging,
    opened: &'a Opened,
    stream: (&'a ir::Stream, &'a Stream),
    product: Option<Product>,
    triangle: Option<Triangle>,
    /// In a step of the inner loop.
    extra_instructions: u32,
}

/// One thread's part in one tile.
struct Share {
    /// The first iteration of each loop.
    corner: Vec<Value>,
    /// The thread's number in its gang.
    rank: Value,
    /// For each loop, and each jammed iteration, how far beyond the corner it is.
    offsets: Vec<Vec<Value>>,
}

/// An element of a chunk that a thread fetches.
struct Fetch<'a> {
    row: &'a Row,
    step: Value,
    offset: Value,
    is_needed: Value,
}

impl<'a> Stager<'a> {
    pub fn new(
        module: &'a Module,
        instance: &'a Instance,
        group: &'a Group,
        staging: &'a Staging,
        opened: &'a Opened,
    ) -> Self {
        let stream = instance.plan.stream.as_ref().zip(instance.nest.stream.as_ref()).expect("only a stream is staged");
        let precision = if stream.1.loads.iter().any(|each| each.ty() == Type::f64()) { DOUBLE_COST } else { 1 };
        Self {
            module,
            group,
            staging,
            opened,
            stream,
            product: instance.table.product.filter(|_| staging.multiplies),
            triangle: instance.plan.triangle,
            extra_instructions: instance.plan.code.extra_instructions(stream.0.id) * precision,
        }
    }

    pub fn run(&self, at: &Builder, seeds: Seeds) {
        let (module, trips) = (self.module, self.opened.trips());
        let counts = tile_counts(at, self.group, self.staging, &trips);
        let ((gang, gangs), (rank, _)) = (team::gang_number(module, at), Team::Gang.threads(module, at));
        let Some(exit) = self.opened.body.exit else { return };
        at.for_range(gang, product(at, &counts), gangs, |tile| {
            let share = self.share(at, digits(at, tile, &counts, &self.group.order), rank);
            let side = |position: usize| i64::from(self.staging.side(self.group, position));
            let furthest = |position: usize| at.add(share.corner[position], Value::i64(side(position) - 1));
            match self.is_in_triangle(at, furthest, |position| share.corner[position]) {
                Some(has_any) => at.when(has_any, || self.run_tile(at, &share, seeds, exit)),
                None => self.run_tile(at, &share, seeds, exit),
            }
        });
    }

    /// Takes the counters for the loop that must be the greater and for the other, by their positions.
    fn is_in_triangle(
        &self,
        at: &Builder,
        greater: impl Fn(usize) -> Value,
        lesser: impl Fn(usize) -> Value,
    ) -> Option<Value> {
        let Triangle { loops, slack } = self.triangle?;
        let [first, second] = loops.map(|index| self.group.loops.iter().position(|&each| each == index));
        Some(at.sge(at.add(greater(first?), Value::i64(slack)), lesser(second?)))
    }

    fn run_tile(&self, at: &Builder, share: &Share, mut seeds: Seeds, exit: Block) {
        let mut exists = vec![Value::bool(true); self.group.width()];
        for (position, each) in self.opened.loops.iter().enumerate() {
            let mut known = std::collections::HashMap::new();
            let counter = |(&offset, exists): (&Value, &mut Value)| {
                let (counter, is_real) =
                    *known.entry(offset).or_insert_with(|| self.counter(at, share, position, offset));
                *exists = at.and(*exists, is_real);
                counter
            };
            let counters: Vec<Value> = share.offsets[position].iter().zip(&mut exists).map(counter).collect();
            seeds.extend(each.seeds(at, &counters));
        }
        for (lane, exists) in exists.iter_mut().enumerate() {
            let counter = |position: usize| at.add(share.corner[position], share.offsets[position][lane]);
            *exists = self.is_in_triangle(at, counter, counter).map_or(*exists, |it| at.and(*exists, it));
        }
        let unroll = unrolled_steps(self.group.width(), self.extra_instructions).min(self.staging.depth as usize);
        let body = self.opened.body.scope();
        let copies = jam::build(at, &body, exit, self.group.width(), seeds, Some(unroll as u32));
        let header = copies[&self.stream.1.shape.header.value()][0].as_block().expect("a block's copy is a block");
        let inner = CountedLoop { header };
        let (steps, cells) = (self.stream.1.shape.scope(), &self.stream.1.cells);
        let is_in_register = |each: Value| {
            written_address(each).is_some_and(|address| {
                base_of(address).is_alloca() || self.product.is_none() && steps.holds(each) && cells.contains(&address)
            })
        };
        let is_visible = |&each: &Value| has_effect(each) && !is_in_register(each);
        let mut effects: Vec<(Value, Value)> = (body.instructions().into_iter().filter(is_visible))
            .flat_map(|effect| copies[&effect].iter().copied().zip(exists.iter().copied()))
            .collect();
        let mut first_loads = Vec::new();
        if let Some(product) = self.product {
            self.multiply(inner, share, &copies[&product.sum], product);
        } else {
            effects.extend(self.keep_cells_in_registers(inner, &copies, &exists, &mut first_loads));
            self.run_in_chunks(inner, share, &copies);
        }
        leave_out_repeats(effects);
        if let Some(triangle) = self.triangle {
            let loads = self
                .stream
                .1
                .loads
                .iter()
                .zip(&self.stream.0.loads)
                .filter(|(it, load)| it.is_load() && triangle.covers(load));
            let copied = loads.flat_map(|(load, _)| copies[load].iter().copied().zip(exists.iter().copied()));
            copied.chain(first_loads).for_each(|(load, exists)| load_only_if(load, exists));
        }
    }

    fn share(&self, at: &Builder, tile: Vec<Value>, rank: Value) -> Share {
        let (group, staging) = (self.group, self.staging);
        let bits = |from: i64, count: i64, to: i64| {
            at.shl(at.and(at.lshr(rank, Value::i64(from)), Value::i64((1 << count) - 1)), Value::i64(to))
        };
        // Shared memory serves a warp's 16-byte reads fastest if each pair of neighbouring lanes reads one address.
        let places = match staging.tiled.len() {
            1 => vec![rank],
            _ => vec![at.or(at.or(bits(0, 1, 0), bits(4, 1, 1)), bits(6, 2, 2)), at.or(bits(1, 3, 0), bits(5, 1, 3))],
        };
        let mut share =
            Share { corner: tile, rank, offsets: vec![vec![Value::i64(0); group.width()]; group.loops.len()] };
        let (run, mut repeats) = (i64::from(staging.run), 1);
        let offsets = |(axis, place): (usize, Value)| {
            let (start, threads) = (at.mul(place, Value::i64(run)), i64::from(staging.threads[axis]));
            let steps = 0..i64::from(group.jam[staging.tiled[axis]]);
            steps.map(|step| at.add(start, Value::i64(step / run * run * threads + step % run))).collect()
        };
        let offsets: Vec<Vec<Value>> = match staging.multiplies {
            true => Fragments::new(at, rank, group.jam[staging.tiled[0]]).offsets(at).into(),
            false => places.into_iter().enumerate().map(offsets).collect(),
        };
        for (&position, offsets) in staging.tiled.iter().zip(offsets).rev() {
            let jam = offsets.len();
            share.offsets[position] = (0..group.width()).map(|lane| offsets[lane / repeats % jam]).collect();
            share.corner[position] = at.mul(share.corner[position], Value::i64(staging.side(group, position).into()));
            repeats *= jam;
        }
        share
    }

    /// The iteration of a loop that is this far beyond the corner, or else its last; and which of the two it is.
    fn counter(&self, at: &Builder, share: &Share, position: usize, offset: Value) -> (Value, Value) {
        let (wanted, trips) = (at.add(share.corner[position], offset), self.opened.loops[position].trips);
        (at.umin(wanted, at.sub(trips, Value::i64(1))), at.ult(wanted, trips))
    }

    /// Moves what the inner loop updates in place to locals. Gives the stores that write them back, and adds to `loads` those
    /// that fetch them.
    fn keep_cells_in_registers(
        &self,
        inner: CountedLoop,
        copies: &Seeds,
        exists: &[Value],
        loads: &mut Vec<(Value, Value)>,
    ) -> Vec<(Value, Value)> {
        let (before, after, scope) = (inner.before(), inner.after(), inner.scope());
        let mut stores = Vec::new();
        for (lane, &exists) in exists.iter().enumerate() {
            for cell in &self.stream.1.cells {
                let address = copies.get(cell).map_or(*cell, |each| each[lane]);
                let is_access =
                    |user: &Value| scope.holds(*user) && user.accessed().is_some_and(|(to, _)| to == address);
                let accesses: Vec<Value> = address.users().into_iter().filter(is_access).collect();
                let Some((_, ty)) = accesses.first().and_then(|access| access.accessed()) else { continue };
                let (local, alignment) = (before.local(ty), accesses[0].alignment());
                before.store(loads.push_mut((before.load(ty, address).aligned(alignment), exists)).0, local);
                stores.push((after.store(after.load(ty, local), address).aligned(alignment), exists));
                accesses.iter().for_each(|access| access.set_operand(usize::from(access.is_store()), local));
            }
        }
        stores
    }

    fn fetches(&self, at: &Builder, share: &Share) -> Vec<Fetch<'_>> {
        let (depth, threads) = (i64::from(self.staging.depth), i64::from(self.staging.threads.iter().product::<u32>()));
        let mut fetches = Vec::new();
        for row in &self.staging.rows {
            let length = row.along.map_or(1, |position| self.staging.side(self.group, position).into());
            // Neighbouring threads fetch neighbouring memory.
            let walks = self.stream.0.loads[row.load].walks;
            let minor = Value::i64(if walks { depth } else { length });
            for first in (0..depth * length).step_by(threads as usize) {
                let number = at.add(at.and(share.rank, Value::i64(threads - 1)), Value::i64(first));
                let (low, high) = (at.urem(number, minor), at.udiv(number, minor));
                let (step, offset) = if walks { (low, high) } else { (high, low) };
                let is_needed = match first + threads <= depth * length {
                    true => Value::bool(true),
                    false => at.ult(number, Value::i64(depth * length)),
                };
                fetches.push(Fetch { row, step, offset, is_needed });
            }
        }
        fetches
    }

    /// Loads an element of the chunk that starts with step `first`.
    fn load(&self, at: &Builder, share: &Share, fetch: &Fetch, first: Value) -> Value {
        let stream = self.stream.1;
        let mut counters = share.corner.clone();
        fetch.row.along.inspect(|&position| counters[position] = self.counter(at, share, position, fetch.offset).0);
        let (step, trips) = (at.add(first, fetch.step), stream.shape.trips());
        let load = |step: Value| {
            let mut iteration = self.opened.iteration(at, &counters).in_step(stream.shape, step);
            let value = iteration.value(stream.loads[fetch.row.load]);
            // LLVM would move a load of unchanging memory down to its use, a whole chunk later.
            iteration.copied_loads().for_each(|load| load.set_metadata("invariant.load", None));
            value
        };
        match self.product {
            // The matrix units run whole chunks, so the steps beyond the last must add nothing.
            Some(_) => at.choose(at.slt(step, trips), || load(step), || Type::f64().zero()),
            None => load(at.umin(step, at.sub(trips, Value::i64(1)))),
        }
    }

    /// The buffer for the chunk that starts with step `first`, once this thread has put what it fetched there.
    /// Two buffers take turns, so one barrier both publishes a chunk and shows that the last but one is done with.
    fn fill_buffer(&self, at: &Builder, buffers: Value, first: Value, fetches: &[Fetch], fetched: &[Value]) -> Value {
        let (depth, step_bytes) = (Value::i64(self.staging.depth.into()), Value::i64(self.staging.step_bytes.into()));
        let buffer = at.offset(buffers, at.mul(at.and(first, depth), step_bytes));
        for (fetch, &value) in fetches.iter().zip(fetched) {
            let address = self.slot(at, at.offset(buffer, at.mul(fetch.step, step_bytes)), fetch.row, fetch.offset);
            at.when(fetch.is_needed, || _ = at.store(value, address));
        }
        buffer
    }

    fn slot(&self, at: &Builder, step: Value, row: &Row, offset: Value) -> Value {
        at.element(self.stream.1.loads[row.load].ty(), at.offset_by(step, row.offset.into()), offset)
    }

    /// Leaves the inner loop one step, in which each of `sums` gets all its products.
    fn multiply(&self, inner: CountedLoop, share: &Share, sums: &[Value], product: Product) {
        let (module, staging, at, steps) = (self.module, self.staging, &Builder::before(sums[0]), inner.trips());
        let (buffers, fetches) = (team::shared(module, shared_bytes(staging)), self.fetches(at, share));
        let fragments = Fragments::new(at, share.rank, self.group.jam[staging.tiled[0]]);
        let signed = |value: Value| if product.subtracts { at.negate(value) } else { value };
        let fetch =
            |first: Value| fetches.iter().map(|fetch| self.load(at, share, fetch, first)).collect::<Vec<Value>>();
        let start = [
            vec![Value::i64(0)],
            fetch(Value::i64(0)),
            sums.iter().map(|sum| signed(sum.operand(product.running))).collect(),
        ];
        let chunk = |state: &[Value]| {
            let (first, (fetched, sums)) = (state[0], state[1..].split_at(fetches.len()));
            let (buffer, mut sums) = (self.fill_buffer(at, buffers, first, &fetches, fetched), sums.to_vec());
            let next = at.add(first, Value::i64(staging.depth.into()));
            let fetched = fetch(next);
            team::block_barrier(module, at);
            fragments.multiply(module, at, staging, buffer, &mut sums);
            [vec![next], fetched, sums].concat()
        };
        let last = at.iterate_over(&start.concat(), |state| at.slt(state[0], steps), chunk);
        team::block_barrier(module, at);
        sums.iter().zip(&last[1 + fetches.len()..]).for_each(|(sum, &total)| sum.replace_all_uses(signed(total)));
        inner.set_trips(Value::i64(1));
    }

    fn run_in_chunks(&self, inner: CountedLoop, share: &Share, copies: &Seeds) {
        let (module, staging, steps) = (self.module, self.staging, inner.trips());
        let (depth, step_bytes) = (Value::i64(staging.depth.into()), Value::i64(staging.step_bytes.into()));
        let buffers = team::shared(module, shared_bytes(staging));
        let (before, entry) = (inner.before(), inner.preheader());
        let fetches = self.fetches(&before, share);
        let early: Vec<Value> = fetches.iter().map(|fetch| self.load(&before, share, fetch, Value::i64(0))).collect();

        let (start, exit) = (entry.terminator().split_before(), inner.exit());
        let (done, at) = (exit.first_non_phi().split_before(), Builder::before(start.terminator()));
        for phi in inner.header.phis() {
            let initial = phi.incoming_from(start).expect("a loop's phi has a first value");
            phi.set_incoming_from(start, at.phi(phi.ty(), &[(initial, entry), (phi, exit)]));
        }
        let first = inner.counter().incoming()[0].0;
        let fetched: Vec<Value> = early.iter().map(|&value| at.phi(value.ty(), &[(value, entry)])).collect();
        let old = exit.terminator();
        let again = Builder::before(old);
        again.branch(again.slt(inner.counter(), steps), start, done);
        old.erase();
        team::block_barrier(module, &Builder::before(done.first_non_phi()));

        let buffer = self.fill_buffer(&at, buffers, first, &fetches, &fetched);
        let next = at.add(first, depth);
        fetches
            .iter()
            .zip(&fetched)
            .for_each(|(fetch, phi)| phi.add_incoming(self.load(&at, share, fetch, next), exit));
        // LLVM moves no load down across a barrier.
        team::block_barrier(module, &at);
        inner.set_trips(at.umin(next, steps));

        let step = Builder::before(inner.header.first_non_phi()).phi(Type::ptr(), &[(buffer, inner.preheader())]);
        step.add_incoming(inner.at_latch().offset(step, step_bytes), inner.latch());
        for row in &staging.rows {
            let mut seen = HashSet::new();
            let lanes = copies[&self.stream.1.loads[row.load]].iter().enumerate();
            for (lane, &load) in lanes.filter(|&(_, &load)| seen.insert(load)) {
                let at = Builder::before(load);
                let offset = row.along.map_or(Value::i64(0), |position| share.offsets[position][lane]);
                let staged = at.load(load.ty(), self.slot(&at, step, row, offset));
                load.replace_and_erase(staged.aligned(self.alignment(row, offset)));
            }
        }
    }

    /// What is known of a staged value's address. `offset` is the start of a run plus a constant, or zero.
    fn alignment(&self, row: &Row, offset: Value) -> u32 {
        let bytes = self.stream.0.loads[row.load].bytes;
        let in_run = if offset.is_constant() { 0 } else { offset.operand(1).as_int().unwrap_or(1) as u32 };
        let run = row.along.map_or(0, |_| self.staging.run * bytes);
        1 << (self.staging.step_bytes | row.offset | run | (in_run * bytes) | 16).trailing_zeros()
    }
}

/// Runs each effect only if its iteration exists.
fn leave_out_repeats(effects: Vec<(Value, Value)>) {
    let mut seen = HashSet::new();
    for (effect, exists) in effects.into_iter().filter(|&(effect, _)| seen.insert(effect)) {
        let at = Builder::after(effect);
        at.when(exists, || effect.move_before(at.freeze(Value::null())));
    }
}

/// An iteration outside a triangle repeats no other, so its own elements may not be there.
fn load_only_if(load: Value, exists: Value) {
    if base_of(load.operand(0)).is_alloca() {
        return;
    }
    let at = Builder::before(load);
    load.replace_and_erase(at.choose(exists, || at.copy(load), || load.ty().zero()));
}
