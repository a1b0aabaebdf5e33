//! What directives ask of a kernel's loops, and which of those loops may be shared out as one space.

use crate::Optimisation;
use gangway_directives::{Level, LoopClauses, LoopMode};
use gangway_ir::{Group, Kernel, Levels, Loop, Schedule};
use gangway_target::gpu::{MOST_JAMMED_EXTRA_INSTRUCTIONS, MOST_JAMMED_INSTRUCTIONS, SHORT_LOOP};

#[derive(Clone, Copy)]
pub struct Nesting<'a> {
    pub kernel: &'a Kernel,
    pub disabled: &'a [Optimisation],
    pub on_gpu: bool,
    /// Levels and sizes in clauses are only hints.
    pub is_relaxed: bool,
}

/// A routine's level and those below it.
pub fn levels_from(level: Option<Level>) -> Levels {
    match level {
        Some(Level::Gang) => Levels::all(),
        Some(Level::Worker) => Levels::WORKER | Levels::VECTOR,
        Some(Level::Vector) => Levels::VECTOR,
        Some(Level::Seq) | None => Levels::empty(),
    }
}

pub fn named_levels(clauses: &LoopClauses) -> Levels {
    let levels =
        [(clauses.gang.is_some(), Levels::GANG), (clauses.worker, Levels::WORKER), (clauses.vector, Levels::VECTOR)];
    levels.into_iter().filter(|&(is_named, _)| is_named).map(|(_, level)| level).collect()
}

impl<'a> Nesting<'a> {
    pub fn new(kernel: &'a Kernel, disabled: &'a [Optimisation], on_gpu: bool) -> Self {
        let binding = Self { kernel, disabled, on_gpu, is_relaxed: false };
        Self { is_relaxed: binding.allows(Optimisation::Hints) && binding.hides_its_schedule(), ..binding }
    }

    /// Whether no valid program could tell which thread runs which iteration. One gang is often a way to ask for order.
    fn hides_its_schedule(&self) -> bool {
        let kernel = self.kernel;
        let is_plain = |index: usize| self.at(index).calls.is_none() && self.clauses(index).gang.unwrap_or(1) == 1;
        kernel.single_nest
            && !kernel.sees_threads
            && kernel.has_one_gang != Some(true)
            && (self.named(0).has_gangs() || self.named(0).is_empty() && !self.needed_inside(0).has_gangs())
            && !self.is_sequential(0)
            && !self.at(0).writes_gang_storage
            && (0..kernel.loops.len()).all(is_plain)
    }

    pub fn allows(&self, optimisation: Optimisation) -> bool {
        !self.disabled.contains(&optimisation)
    }

    pub fn at(&self, index: usize) -> &'a Loop {
        &self.kernel.loops[index]
    }

    pub fn children(&self, index: usize) -> Vec<usize> {
        self.kernel.children(Some(index))
    }

    pub fn clauses(&self, index: usize) -> &'a LoopClauses {
        if self.on_gpu { &self.at(index).gpu } else { &self.at(index).cpu }
    }

    /// The levels that the kernel's outermost loops may have.
    pub fn available(&self) -> Levels {
        levels_from(Some(self.kernel.routine.map_or(Level::Gang, |(level, _)| level)))
    }

    /// The levels that a loop may have, given the routine that it was written in.
    pub fn permitted(&self, index: usize) -> Levels {
        levels_from(self.at(index).inlined_from.or(Some(Level::Gang)))
    }

    pub fn is_sequential(&self, index: usize) -> bool {
        self.clauses(index).mode == Some(LoopMode::Seq)
            || self.at(index).depth_in_directive >= self.clauses(index).depth.max(1)
    }

    pub fn named(&self, index: usize) -> Levels {
        let binds = self.at(index).depth_in_directive == 0 && !self.is_relaxed;
        if binds { named_levels(self.clauses(index)) } else { Levels::empty() }
    }

    /// The levels that named loops and routines inside a loop need.
    pub fn needed_inside(&self, index: usize) -> Levels {
        let needed = |child: usize| self.named(child) | self.needed_inside(child);
        self.children(index).into_iter().map(needed).collect::<Levels>() | levels_from(self.at(index).calls)
    }

    /// The loop with those that its `collapse` clause, or good sense, joins to it.
    pub fn chain(&self, first: usize) -> Vec<usize> {
        let mut chain = vec![first];
        while let [child] = self.kernel.children(chain.last().copied())[..] {
            let inner = self.at(child);
            let asked = inner.depth_in_directive > 0 && !(self.is_relaxed && self.is_short(child));
            // Several nests may count on one gang getting the same outer iterations in each.
            let free = self.named(child).is_empty()
                && self.allows(Optimisation::Collapse)
                && (self.kernel.single_nest || !self.named(first).has_gangs())
                && (self.is_relaxed || self.permitted(child) == self.permitted(first))
                && !self.is_short(child);
            if !inner.perfectly_nested || self.is_sequential(child) || !(asked || free) {
                break;
            }
            chain.push(child);
        }
        chain
    }

    pub fn is_short(&self, index: usize) -> bool {
        let short = |index: usize| self.kernel.constant_trips(index).is_some_and(|trips| trips <= SHORT_LOOP);
        short(index) && self.children(index).is_empty() && !self.at(index).parent.is_some_and(short)
    }

    /// How well neighbouring lanes would share cache lines if they ran neighbouring iterations of this loop.
    pub fn coalescing(&self, index: usize) -> i64 {
        let walk = self.kernel.walk(index);
        i64::from(walk.contiguous) - i64::from(walk.strided)
    }

    /// Whether a loop has no loop inside.
    pub fn is_leaf(&self, index: usize) -> bool {
        self.children(index).is_empty() && !self.at(index).body.has_sequential_loop
    }

    /// Whether a thread may run several of a loop's iterations side by side.
    pub fn may_jam(&self, index: usize) -> bool {
        self.allows(Optimisation::Jam) && self.kernel.single_nest && self.at(index).body.lockstep
    }

    /// Whether that pays even if they share nothing.
    pub fn should_jam(&self, index: usize) -> bool {
        let (each, code) = (self.at(index), &self.kernel.code);
        self.may_jam(index)
            && each.body.instructions <= MOST_JAMMED_INSTRUCTIONS
            && (!self.on_gpu || code.extra_instructions(each.id) <= MOST_JAMMED_EXTRA_INSTRUCTIONS)
    }

    /// A schedule of these groups and no other steps.
    pub fn schedule(&self, groups: Vec<Group>) -> Schedule {
        let kernel = self.kernel;
        let called = kernel.loops.iter().map(|each| each.calls).chain([kernel.calls]).max().flatten();
        let dimensions = groups.iter().filter(|group| group.levels.has_gangs()).map(|group| group.gang_dimension);
        Schedule {
            levels: groups.iter().map(|group| group.levels).collect::<Levels>() | levels_from(called),
            gang_dimensions: dimensions.fold(kernel.called_gang_dimension, u8::max),
            is_relaxed: self.is_relaxed,
            groups,
            ..Schedule::default()
        }
    }

    /// Whether each gang may keep tables of its own for the arrays that the kernel only adds to.
    pub fn may_tally(&self) -> bool {
        /// More tables than this would leave each too small.
        const MOST_TALLIES: usize = 4;
        self.allows(Optimisation::Tally) && (1..=MOST_TALLIES).contains(&self.kernel.tallies.len())
    }
}
