//! One target's copy of a kernel or routine, and the first steps that all targets take.

use crate::closed::{self, is_closed};
use gangway_directives::{Diagnostic, Span};
use gangway_inspect::code::memory::{alloca_size, base_of};
use gangway_inspect::code::model::{Nest, ParallelLoop, Stream, Tally};
use gangway_inspect::code::recompute::Recomputer;
use gangway_inspect::code::reduction::{ACCUMULATOR, Accumulator};
use gangway_ir::nest::LoopId;
use gangway_ir::{Group, Kernel, Schedule};
use gangway_lift::describe::SideTable;
use gangway_llvm::{Builder, Function, Module, Opcode, Type, Value};

pub struct Instance {
    pub function: Function,
    pub nest: Nest,
    pub plan: Kernel,
    /// What the ids of the plan's code stand for, until a transformation changes the function.
    pub table: SideTable,
}

impl Instance {
    /// After code is copied or dropped. What was dropped may have held all the updates of an array.
    pub(crate) fn find_tally_updates(&mut self) {
        let tallies = &mut self.nest.tallies;
        tallies.iter_mut().for_each(|each| each.updates = gangway_inspect::code::memory::Uses::of(each.array).writes);
        tallies.retain(|each| !each.updates.is_empty());
        self.plan.tallies = tallies.iter().map(|each| each.name.clone()).collect();
    }

    /// The function itself, not yet described.
    pub fn of(function: Function, nest: &Nest, plan: &Kernel) -> Self {
        Self { function, nest: nest.clone(), plan: plan.clone(), table: SideTable::default() }
    }

    /// For a function that has changed since it was described.
    pub fn copy_without_table(&self, name: &str) -> Self {
        let loops = self.nest.loops.iter().map(|each| ParallelLoop {
            locals: Vec::new(),
            dense: Vec::new(),
            read_once: Vec::new(),
            ..each.clone()
        });
        let nest = Nest { loops: loops.collect(), stream: None, ..self.nest.clone() };
        Self::of(self.function, &nest, &self.plan).copy(name)
    }

    pub fn copy(&self, name: &str) -> Self {
        let (nest, (function, copies)) = (&self.nest, self.function.duplicate(name));
        function.value().internalise();
        let copy = |value: &Value| copies.get(value).copied().unwrap_or(*value);
        let all = |values: &[Value]| values.iter().map(copy).collect();
        let moved = |accumulators: &[Accumulator]| {
            accumulators.iter().map(|each| Accumulator { private: copy(&each.private), ..each.clone() }).collect()
        };
        let parallel = |each: &ParallelLoop| ParallelLoop {
            shape: each.shape.in_copy(&copies),
            accumulators: moved(&each.accumulators),
            locals: all(&each.locals),
            dense: all(&each.dense),
            read_once: all(&each.read_once),
        };
        let tally = |each: &Tally| Tally {
            array: copy(&each.array),
            reach: each.reach.each_ref().map(copy),
            updates: all(&each.updates),
            ..each.clone()
        };
        let stream = |each: &Stream| Stream {
            shape: each.shape.in_copy(&copies),
            loads: all(&each.loads),
            cells: all(&each.cells),
        };
        let nest = Nest {
            loops: nest.loops.iter().map(parallel).collect(),
            accumulators: moved(&nest.accumulators),
            tallies: nest.tallies.iter().map(tally).collect(),
            stream: nest.stream.as_ref().map(stream),
        };
        Self { function, nest, plan: self.plan.clone(), table: self.table.in_copy(&copies) }
    }

    pub fn erase(&self) {
        self.function.value().erase_global();
    }

    /// Makes a loop, and all inside it, ordinary sequential loops.
    pub fn make_sequential(&mut self, outer: LoopId) {
        for index in (0..self.plan.loops.len()).rev() {
            if self.plan.code.is_within(Some(self.plan.loops[index].id), outer) {
                self.plan.remove_loop(index);
                self.nest.loops.remove(index).accumulators.iter().for_each(Accumulator::dissolve);
            }
        }
    }

    /// Lets the loops that run sequentially work on their reduction variables themselves.
    pub fn dissolve_sequential_reductions(&mut self, schedule: &Schedule, is_needed: fn(&Group, usize) -> bool) {
        for (index, each) in self.nest.loops.iter_mut().enumerate().rev() {
            if !schedule.groups.iter().any(|group| is_needed(group, index)) {
                each.accumulators.drain(..).for_each(|accumulator| accumulator.dissolve());
            }
        }
    }

    /// A place ahead of all the function's own code, and behind whatever was put there before.
    pub fn prologue(&self) -> Builder {
        let entry = self.function.entry();
        let first = entry.instructions().into_iter().find(|each| !each.is_alloca() || !each.operand(0).is_constant());
        first.unwrap_or(entry.terminator()).split_before();
        let at = Builder::before(entry.terminator());
        for local in self
            .function
            .instructions()
            .into_iter()
            .filter(|each| each.is_alloca() && each.operand(0).is_constant() && each.block() != entry)
        {
            local.move_before(entry.first_non_phi());
        }
        at
    }

    /// The trips of a group's loops, where the recomputer works.
    pub(crate) fn trips(&self, group: &Group, recomputer: &mut Recomputer) -> Option<Vec<Value>> {
        group.loops.iter().map(|&index| recomputer.value(self.nest.loops[index].shape.trips())).collect()
    }

    pub fn returns(&self) -> Vec<Value> {
        self.function
            .blocks()
            .into_iter()
            .map(|block| block.terminator())
            .filter(|last| last.is(Opcode::LLVMRet))
            .collect()
    }

    /// Gives each gang a copy of what gang loops reduce into, as if the construct had the clause. All the
    /// construct's accumulators are then made at `prologue`.
    pub fn gather_reductions(
        &mut self,
        module: &Module,
        prologue: &Builder,
        schedule: &Schedule,
        span: &Span,
    ) -> Result<(), Diagnostic> {
        let (mut early, mut reread) = (closed::on_device(prologue), closed::rereading(prologue));
        let mut hoisted = |old: &Accumulator| {
            let refusal = || {
                Diagnostic::error(
                    span.clone(),
                    format!(
                        "the extent of the reduction `{}` must be known when the construct starts",
                        old.recipe.plan.name
                    ),
                )
            };
            let (target, count) = reread.value(old.target()).zip(early.value(old.count())).ok_or_else(refusal)?;
            Ok::<_, Diagnostic>(Accumulator::insert(module, prologue, target, count, 0, old.recipe.clone()))
        };
        for accumulator in &mut self.nest.accumulators {
            let new = hoisted(accumulator)?;
            std::mem::replace(accumulator, new).private.replace_and_erase(accumulator.private);
        }
        for group in schedule.groups.iter().filter(|group| group.levels.has_gangs()) {
            for accumulator in &self.nest.loops[group.loops[0]].accumulators {
                let base = base_of(accumulator.target());
                if !base.is_alloca() && !base.calls(ACCUMULATOR) {
                    let of_gang = hoisted(accumulator)?;
                    accumulator.private.set_operand(0, of_gang.private);
                    self.nest.accumulators.push(of_gang);
                }
            }
        }
        Ok(())
    }

    /// Moves a local to the heap. Gives the calls that allocate and free it, which also get the `extra` arguments.
    pub fn move_to_heap(
        &self,
        module: &Module,
        local: Value,
        [allocate, free]: [&str; 2],
        extra: &[Value],
    ) -> Vec<Value> {
        let at = Builder::before(local);
        let bytes = alloca_size(module, &at, local);
        let slot = at.local(Type::ptr());
        Builder::after(slot).store(Value::null(), slot);
        let free =
            |at: &Builder| at.call_named(module, free, Type::void(), &[&[at.load(Type::ptr(), slot)], extra].concat());
        // A local that a loop declares gives back the last iteration's memory first.
        let mut calls = vec![free(&at), at.call_named(module, allocate, Type::ptr(), &[&[bytes], extra].concat())];
        at.store(calls[1], slot);
        local.replace_and_erase(calls[1]);
        calls.extend(self.returns().into_iter().map(|last| free(&Builder::before(last))));
        calls
    }
}

/// Pieces of scratch memory, one after another, whose sizes follow from a kernel's inputs.
#[derive(Clone, Copy)]
pub struct ScratchLayout {
    /// The size so far.
    pub bytes: Value,
}

impl Default for ScratchLayout {
    fn default() -> Self {
        Self { bytes: Value::i64(0) }
    }
}

impl ScratchLayout {
    /// The offset of a new piece; `None` if its size is not known at the prologue.
    pub fn reserve(&mut self, prologue: &Builder, bytes: Value) -> Option<Value> {
        let bytes = is_closed(bytes).then(|| closed::on_device(prologue).value(bytes))??;
        let rounded = prologue.and(prologue.add(prologue.smax(bytes, Value::i64(0)), Value::i64(15)), Value::i64(-16));
        let end = prologue.add(self.bytes, rounded);
        Some(std::mem::replace(&mut self.bytes, end))
    }
}
