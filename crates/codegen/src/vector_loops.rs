//! SIMD for a CPU's innermost parallel loops: by LLVM's vectoriser where that does well, and else by jamming.

use crate::iteration::Iteration;
use crate::{jam, regroup, simd, vector_maths, wide_indices};
use gangway_inspect::code::counted::Induction;
use gangway_inspect::code::masks::pure_loops;
use gangway_inspect::code::memory::{base_of, is_private, roots_of};
use gangway_inspect::code::model::ParallelLoop;
use gangway_ir::{Group, Layout, Loop};
use gangway_llvm::{Block, Builder, Metadata, Module, Opcode, Type, Value};
use gangway_target::cpu::{
    self, FEWEST_PREFETCHED_TRIPS, LEAST_ALIGNED_BYTES, LEAST_PREFETCHED_BYTES, LEAST_STREAMED_BYTES, LINE_BYTES,
    SHORT_SCATTER,
};

pub struct VectorLoop<'a> {
    pub module: &'a Module,
    pub parallel: &'a ParallelLoop,
    pub plan: &'a Loop,
    pub group: &'a Group,
    /// LLVM may be told that its iterations are independent.
    pub is_independent: bool,
}

impl VectorLoop<'_> {
    /// `share` is how many iterations the gang has in all.
    pub fn lower(&self, share: Value, has_vector_maths: bool) {
        let width = self.group.jam[self.group.loops.len() - 1] as usize;
        match self.group.layout {
            Layout::Masked => self.run_masked(width),
            Layout::Streamed => self.stream(share),
            Layout::Prefetched => self.prefetch(share),
            _ if width > 1 => self.run_ahead(self.remaining(), width, simd::Widening::default()),
            _ => {}
        }
        if self.group.aligns_stores {
            self.align_stores();
        }
        for accumulator in &self.parallel.accumulators {
            regroup::allow(self.module, self.parallel.shape, accumulator, self.plan.body.has_sequential_loop);
        }
        if has_vector_maths {
            vector_maths::offer(self.module, &self.parallel.shape.scope());
        }
        if self.is_independent {
            self.declare_independent();
        }
        wide_indices::widen(self.parallel.shape);
    }

    fn declare_independent(&self) {
        let (shape, accesses) = (self.parallel.shape, Metadata::distinct());
        let is_shared = |(address, _): (Value, Type)| !roots_of(address).into_iter().any(is_private);
        for access in shape.scope().instructions() {
            if !access.is_atomic() && access.accessed().is_some_and(is_shared) {
                access.set_metadata("llvm.access.group", Some(accesses));
            }
        }
        let independent = Metadata::node(&[Metadata::text("llvm.loop.parallel_accesses"), accesses]);
        // Such a loop gets no SIMD, and its counting would cost as much as its work.
        let is_scatter = self.plan.body.instructions <= SHORT_SCATTER
            && shape.scope().instructions().iter().any(|each| each.is_atomic());
        let hints: Vec<Metadata> =
            std::iter::once(independent).chain(is_scatter.then(|| Metadata::unroll(8))).collect();
        shape.latch().terminator().set_metadata("llvm.loop", Some(Metadata::self_referential(&hints)));
    }

    fn remaining(&self) -> Value {
        let shape = self.parallel.shape;
        let (at, first) = (shape.before(), shape.counter().incoming()[0].0);
        at.sub(at.smax(shape.trips(), first), first)
    }

    fn run_masked(&self, width: usize) {
        let loops = pure_loops(&self.parallel.shape.scope());
        let tests: Vec<Value> = loops.iter().map(|each| each.mask(self.module)).collect();
        let masked: Vec<Block> = loops.into_iter().flat_map(|each| each.blocks).collect();
        self.run_ahead(self.remaining(), width, simd::Widening { masked: &masked, ..Default::default() });
        tests.into_iter().for_each(|any| any.replace_and_erase(any.operand(0)));
    }

    /// Writes whole cache lines straight to memory, without reading them first, if there are many.
    fn stream(&self, share: Value) {
        let (shape, zero) = (self.parallel.shape, Value::i64(0));
        let (stores, loads): (Vec<Value>, Vec<Value>) = self.parallel.dense.iter().partition(|each| each.is_store());
        let Some((address, ty)) = stores.first().and_then(|store| store.accessed()) else { return };
        let (at, bytes) = (shape.before(), self.module.size_of(ty) as i64);
        let width = LINE_BYTES / bytes;
        let (remaining, is_large) = (self.remaining(), at.sge(share, Value::i64(LEAST_STREAMED_BYTES / bytes)));
        let is_apart = |all: Value, load: &Value| at.and(all, at.ne(base_of(load.operand(0)), base_of(address)));
        let pays = loads.iter().fold(at.and(is_large, at.sge(remaining, Value::i64(8 * width))), is_apart);
        let pays = at.and(pays, self.has_no_gaps(&at, remaining));
        let start = at.reinterpret(self.iteration(&at, zero).value(address), Type::i64());
        let gap = at.and(at.sub(zero, start), Value::i64(LINE_BYTES - 1));
        let pays = at.and(pays, at.eq(at.urem(gap, Value::i64(bytes)), zero));
        self.run_ahead(at.select(pays, at.udiv(gap, Value::i64(bytes)), zero), 1, simd::Widening::default());
        let count = shape.before().select(pays, self.remaining(), zero);
        self.run_ahead(count, width as usize, simd::Widening { has_no_gaps: true, ..Default::default() });
        for last in shape.header.function().instructions().into_iter().filter(|each| each.is(Opcode::LLVMRet)) {
            // Such stores are in no order with the one that tells other threads that the gang is done.
            Builder::before(last).call_named(self.module, cpu::STORE_FENCE, Type::void(), &[]);
        }
    }

    /// Asks for what a long reduction will read, if there is much of it.
    fn prefetch(&self, share: Value) {
        let (shape, loads) = (self.parallel.shape, &self.parallel.read_once);
        let processor = shape.header.function().property("target-cpu").unwrap_or_default();
        let Some(bytes) = loads.iter().map(|load| self.module.size_of(load.ty()) as i64).max() else { return };
        let (at, remaining) = (shape.before(), self.remaining());
        let is_large = at.sge(share, Value::i64(LEAST_PREFETCHED_BYTES / bytes));
        let is_long = at.sge(remaining, Value::i64(FEWEST_PREFETCHED_TRIPS));
        let all_if_dense = || at.select(self.has_no_gaps(&at, remaining), remaining, Value::i64(0));
        let count = at.choose(at.and(is_large, is_long), all_if_dense, || Value::i64(0));
        let prefetched = if cpu::gains_by_prefetches(&processor) { &loads[..] } else { &[] };
        let widening = simd::Widening { has_no_gaps: true, prefetched, ..Default::default() };
        self.run_ahead(count, (2 * LINE_BYTES / bytes) as usize, widening);
    }

    fn iteration<'a>(&self, at: &'a Builder, step: Value) -> Iteration<'a> {
        let values = self.parallel.shape.inductions().into_iter().map(|each| (each.phi, each.value_at(at, step)));
        Iteration::new(at, self.parallel.shape.scope(), values.collect())
    }

    /// Whether the accesses that probably have no gaps have none, in the next `count` iterations.
    fn has_no_gaps(&self, at: &Builder, count: Value) -> Value {
        let further = at.sub(count, Value::i64(1));
        let [mut first, mut last] = [Value::i64(0), further].map(|step| self.iteration(at, step));
        self.parallel.dense.iter().filter_map(|each| each.accessed()).fold(Value::bool(true), |all, (address, ty)| {
            let length = at.mul(further, Value::i64(self.module.size_of(ty) as i64));
            at.and(all, at.eq(at.distance(last.value(address), first.value(address)), length))
        })
    }

    /// Runs iterations singly until the first store is aligned.
    fn align_stores(&self) {
        let (shape, zero) = (self.parallel.shape, Value::i64(0));
        let at = shape.before();
        let mut stores = self.parallel.dense.iter().filter(|each| each.is_store()).filter_map(|each| each.accessed());
        let Some((address, ty)) = stores.next() else { return };
        let start = at.reinterpret(self.iteration(&at, zero).value(address), Type::i64());
        let features = shape.header.function().property("target-features").unwrap_or_default();
        // A store that is not aligned to its width may cross a cache line, and then costs two.
        let widest = cpu::widest_store(&features);
        let (gap, bytes) = (at.and(at.sub(zero, start), Value::i64(widest - 1)), self.module.size_of(ty) as i64);
        let is_long = at.sge(self.remaining(), Value::i64(LEAST_ALIGNED_BYTES / bytes));
        self.run_ahead(at.select(is_long, at.udiv(gap, Value::i64(bytes)), zero), 1, simd::Widening::default());
    }

    /// Runs as many of the first `count` iterations as can be `width` at a time, and leaves the rest to the loop.
    fn run_ahead(&self, count: Value, width: usize, widening: simd::Widening) {
        let (shape, step) = (self.parallel.shape, Value::i64(width as i64));
        let (at, body, inductions) = (shape.before(), shape.body_scope(), shape.inductions());
        let jammed = at.mul(at.udiv(count, step), step);
        // Starting and merging the lanes' accumulators would cost a short row more than its work.
        at.when(at.is_nonzero(jammed), || {
            let mut seeds = jam::packed_copies(self.module, self.parallel, width, &at);
            at.for_range(Value::i64(0), jammed, step, |done| {
                let lanes = |induction: &Induction| {
                    let base = induction.value_at(&at, done);
                    (induction.phi, (0..width as i64).map(|lane| induction.advance(&at, base, lane)).collect())
                };
                seeds.extend(inductions.iter().map(lanes));
                let copies = jam::build(&at, &body, shape.header, width, seeds.clone(), None);
                if width > 1 {
                    simd::Widening { dense: &self.parallel.dense, ..widening }.apply(self.module, &body, &copies);
                }
            });
            for each in &self.parallel.accumulators {
                seeds[&each.private].iter().for_each(|&copy| jam::merge(self.module, each, copy, &at));
            }
        });
        for induction in &inductions {
            induction.phi.set_incoming_from(shape.preheader(), induction.value_at(&at, jammed));
        }
    }
}
