//! Finding the loops whose iterations may run in any order, and bringing them into normal form.

mod inner;
mod levels;
mod races;

use super::auto::{self, LoopAnalysis};
use super::state;
use crate::Unit;
use crate::code::counted::{self, CountedLoop, Uncounted};
use crate::code::hoist::{Hoister, sweep};
use crate::code::model::Body;
use crate::code::reduction::{ACCUMULATOR, Accumulator};
use crate::outline::privatise::Clauses;
use gangway_directives::{Diagnostic, Span};
use gangway_front::marker;
use gangway_front::table::{Kind, Loop, LoopMode};
use gangway_ir::remark::{Note, Obstacle, Remark};
use gangway_llvm::{Block, Cfg, Function, NaturalLoop, Value};
use std::collections::{HashMap, HashSet};

/// What a `loop` directive with no `seq`, `independent` or `auto` means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Context {
    Parallel,
    Serial,
    Kernels,
}

/// A parallel loop.
#[derive(Clone)]
pub struct Found {
    pub shape: CountedLoop,
    pub parent: Option<usize>,
    pub line: u32,
    /// Its construct, and its depth there.
    pub directive: Option<(usize, usize)>,
    pub accumulators: Vec<Accumulator>,
    /// True, ahead of the outermost parallel loop around it, if its iterations turn out not to be independent.
    pub in_order: Option<Value>,
    /// That test covers the rows behind the tables of pointers that it uses.
    pub tests_rows: bool,
    /// In `kernels`: a sequential loop around it that is part of its kernel.
    pub levels: Option<CountedLoop>,
}

/// The parallel loops of a function, each after its parent, and the reductions of the construct itself.
#[derive(Clone, Default)]
pub struct Forest {
    pub loops: Vec<Found>,
    pub accumulators: Vec<Accumulator>,
}

impl Forest {
    /// The loops with these indices, which are in order, numbered afresh.
    pub fn only(&self, members: &[usize]) -> Vec<Found> {
        let renumber = |&index: &usize| {
            let found = &self.loops[index];
            Found { parent: found.parent.and_then(|parent| members.binary_search(&parent).ok()), ..found.clone() }
        };
        members.iter().map(renumber).collect()
    }
}

pub struct Finder<'a> {
    unit: &'a Unit<'a>,
    function: Function,
    context: Context,
    span: &'a Span,
    /// The construct and depth of each marked loop, by its header.
    marked: HashMap<Block, (usize, usize)>,
    /// The accumulators of clauses, by construct.
    unclaimed: HashMap<usize, Vec<Accumulator>>,
    /// The loops with no directive that are to be parallel in a `parallel` construct; `None` if there may be none.
    unmarked: Option<HashSet<Block>>,
    /// The loops that are declared parallel but are certain to race, and that no clause keeps from running in order.
    kept_in_order: HashSet<Block>,
    /// Those that run in order where the host finds this true.
    tested: HashMap<Block, Value>,
    /// Why some loops with no directive could not be parallel.
    obstacles: HashMap<Block, Obstacle>,
    forest: Forest,
    notes: Vec<Note>,
}

/// Leaves every loop of a function as the source has it.
pub fn make_sequential(function: Function) {
    for instruction in function.instructions() {
        if instruction.calls(marker::BODY) {
            instruction.erase();
        } else if instruction.calls(ACCUMULATOR) {
            instruction.replace_and_erase(instruction.operand(0));
        }
    }
}

impl<'a> Finder<'a> {
    pub fn new(unit: &'a Unit<'a>, function: Function, clauses: &Clauses, context: Context, span: &'a Span) -> Self {
        let naturals = Cfg::new(function).loops();
        let (mut marked, mut unclaimed) = (HashMap::new(), HashMap::<usize, Vec<Accumulator>>::new());
        for call in function.instructions() {
            let number = |index: usize| call.operand(index).as_int().unwrap_or(0) as usize;
            if call.calls(marker::BODY) {
                // A body that never repeats is in no loop of its own, and runs under some test in an outer one.
                let runs_first = |each: &&NaturalLoop| {
                    each.header == call.block() || each.header.successors().contains(&call.block())
                };
                if let Some(natural) = counted::innermost(&naturals, call.block()).filter(runs_first) {
                    marked.entry(natural.header).or_insert((number(0), number(1)));
                }
                call.erase();
            } else if call.calls(ACCUMULATOR) {
                let (construct, recipe) = clauses.recipes[number(2)].clone();
                unclaimed.entry(construct).or_default().push(Accumulator { private: call, recipe });
            }
        }
        Self {
            unit,
            function,
            context,
            span,
            marked,
            unclaimed,
            unmarked: None,
            kept_in_order: HashSet::new(),
            tested: HashMap::new(),
            obstacles: HashMap::new(),
            forest: Forest::default(),
            notes: Vec::new(),
        }
    }

    /// Takes the reductions of the compute construct itself.
    pub fn claim_for_region(&mut self, construct: usize) {
        self.forest.accumulators = self.unclaimed.remove(&construct).unwrap_or_default();
    }

    pub fn allow_unmarked_loops(&mut self) {
        self.unmarked = Some(HashSet::new());
    }

    fn is_unmarked(&self, header: Block) -> bool {
        self.unmarked.as_ref().is_some_and(|chosen| chosen.contains(&header))
    }

    fn directive(&self, header: Block) -> Option<(&'a Loop, &'a Span)> {
        let construct = &self.unit.table.constructs[self.marked.get(&header)?.0];
        let Kind::Loop(clauses) = &construct.kind else { return None };
        Some((clauses, &construct.span))
    }

    fn mode(&self, header: Block) -> LoopMode {
        if self.kept_in_order.contains(&header) {
            return LoopMode::Seq;
        }
        let default = if self.context == Context::Kernels { LoopMode::Auto } else { LoopMode::Independent };
        let Some((clauses, _)) = self.directive(header).filter(|_| self.context != Context::Serial) else {
            let is_open = self.context == Context::Kernels || self.is_unmarked(header);
            return if is_open { LoopMode::Auto } else { LoopMode::Seq };
        };
        match [&clauses.gpu, &clauses.cpu].map(|each| each.mode.unwrap_or(default)) {
            [LoopMode::Seq, mode] | [mode, LoopMode::Seq] => mode,
            [LoopMode::Independent, LoopMode::Independent] => LoopMode::Independent,
            _ => LoopMode::Auto,
        }
    }

    pub fn may_be_parallel(&self, header: Block) -> bool {
        self.mode(header) != LoopMode::Seq
    }

    /// Decides on each loop, outermost first. `body` is the construct's, and `None` in a routine.
    pub fn find(&mut self, hoister: &Hoister, body: Option<&Body>) -> Result<(), Diagnostic> {
        self.order_shared_scratch(hoister, body);
        let mut seen = HashSet::new();
        // Deciding on a loop changes the blocks of its own nest alone.
        let mut nests = Cfg::new(self.function).loops();
        nests.dedup_by(|inner, outer| outer.blocks.contains(&inner.header));
        let exits = |nest: &NaturalLoop| -> HashSet<Block> {
            nest.blocks.iter().flat_map(|block| block.successors()).filter(|next| !nest.blocks.contains(next)).collect()
        };
        let mut pending: Vec<_> = nests.iter().rev().map(|nest| (nest.header, exits(nest))).collect();
        while let Some((root, exits)) = pending.last() {
            let loops = Cfg::up_to(*root, |block| exits.contains(&block)).loops();
            let Some(natural) = loops.into_iter().find(|each| !seen.contains(&each.header)) else {
                pending.pop();
                continue;
            };
            seen.insert(natural.header);
            let line = self.line_of(&natural);
            let parent = self.forest.loops.iter().rposition(|outer| outer.shape.scope().has(natural.header));
            match self.mode(natural.header) {
                LoopMode::Seq => self.note_sequential(natural.header, line),
                LoopMode::Auto => self.decide(hoister, body, &natural, parent, line),
                LoopMode::Independent => match counted::count(self.unit.module, hoister, &natural) {
                    Ok(shape) => {
                        self.add(shape, parent, line, self.tested.get(&natural.header).copied(), body);
                        self.look_for_races(hoister, body, shape);
                        self.choose_unmarked(hoister, body);
                    }
                    Err(reason) => self.refuse_uncounted(natural.header, reason, line)?,
                },
            }
        }
        Ok(())
    }

    fn note_sequential(&mut self, header: Block, line: u32) {
        let obstacle = match self.obstacles.remove(&header) {
            Some(obstacle) => obstacle,
            None if self.kept_in_order.contains(&header) => Obstacle::Race,
            None if self.directive(header).is_some() => return self.note(line, Remark::SequentialAsAsked),
            // The lines of a header's inline functions would be taken for this file's.
            None if auto::is_sequential_copy(header) || header.terminator().file() != *self.span.file => return,
            None if self.context == Context::Serial => Obstacle::InSerial,
            None => Obstacle::NoDirective,
        };
        self.note(line, Remark::Sequential(obstacle));
    }

    fn line_of(&self, natural: &NaturalLoop) -> u32 {
        let lines = [natural.header.terminator(), natural.latches[0].terminator()].map(Value::line);
        lines.into_iter().find(|&line| line != 0).unwrap_or(self.span.line)
    }

    fn analysis<'j>(
        &'j self,
        hoister: &'j Hoister,
        body: Option<&'j Body>,
        header: Block,
        parent: Option<usize>,
    ) -> LoopAnalysis<'j> {
        let outer = std::iter::successors(parent, |&index| self.forest.loops[index].parent);
        let around: Vec<&Found> = outer.map(|index| &self.forest.loops[index]).collect();
        let directive = self.marked.get(&header);
        let own = directive.filter(|(_, depth)| *depth == 0).and_then(|(construct, _)| self.unclaimed.get(construct));
        let accumulators = around.iter().map(|found| &found.accumulators).chain(own).chain([&self.forest.accumulators]);
        let reduced = accumulators.flatten().map(|each| each.private).collect();
        let (in_kernels, has_directive) = (self.context == Context::Kernels, directive.is_some());
        LoopAnalysis {
            unit: self.unit,
            hoister,
            body,
            around,
            reduced,
            in_kernels,
            has_directive,
            is_unmarked: self.is_unmarked(header),
            may_be_copied: true,
        }
    }

    /// Makes a loop parallel if analysis shows that it may be.
    fn decide(
        &mut self,
        hoister: &Hoister,
        body: Option<&Body>,
        natural: &NaturalLoop,
        parent: Option<usize>,
        line: u32,
    ) {
        // A loop whose partner in a `collapse` stayed sequential stands alone.
        let partner = parent.and_then(|parent| self.forest.loops[parent].directive);
        if self
            .marked
            .get(&natural.header)
            .is_some_and(|&(construct, depth)| depth > 0 && partner != Some((construct, depth - 1)))
        {
            self.marked.remove(&natural.header);
        }
        let analysis = self.analysis(hoister, body, natural.header, parent);
        let (mut parallel, mut notes) = analysis.decide(natural);
        let current = || counted::natural_loop(natural.header).unwrap_or_else(|| natural.clone());
        let is_free = |header: Block| !self.marked.contains_key(&header);
        if parallel.is_none() && parent.is_none() && analysis.in_kernels && analysis.sink_sum(&current(), &is_free) {
            (parallel, notes) = analysis.decide(&current());
            notes.insert(0, Remark::SumSunk);
        }
        notes.into_iter().for_each(|remark| self.note(line, remark));
        if let Some(parallel) = parallel {
            let index = self.forest.loops.len();
            self.add(parallel.shape, parent, line, parallel.in_order, body);
            self.forest.loops[index].accumulators.extend(parallel.accumulators);
            self.forest.loops[index].tests_rows = parallel.tests_rows;
        }
    }

    fn refuse_uncounted(&self, header: Block, reason: Uncounted, line: u32) -> Result<(), Diagnostic> {
        let span =
            self.directive(header).map_or_else(|| Span::new(self.span.file.clone(), line), |(_, span)| span.clone());
        let message = match reason {
            Uncounted::EarlyExit => "a parallel loop cannot be left early",
            Uncounted::UnknownTrips => "the number of iterations of this parallel loop is not known when it starts",
        };
        Err(Diagnostic::error(span, message).with_help("add `seq` to run its iterations in order"))
    }

    fn note(&mut self, line: u32, remark: Remark) {
        self.notes.push(Note { line, remark });
    }

    fn add(
        &mut self,
        shape: CountedLoop,
        parent: Option<usize>,
        line: u32,
        in_order: Option<Value>,
        body: Option<&Body>,
    ) {
        let directive = self.marked.get(&shape.header).copied();
        let named =
            directive.filter(|&(_, depth)| depth == 0).and_then(|(construct, _)| self.unclaimed.remove(&construct));
        let outer = std::iter::successors(parent, |&index| self.forest.loops[index].parent)
            .flat_map(|index| &self.forest.loops[index].accumulators);
        let outer: Vec<Accumulator> = outer.chain(&self.forest.accumulators).cloned().collect();
        let span = Span::new(self.span.file.clone(), line);
        let names_gangs = |(each, _): (&Loop, _)| each.gpu.gang.is_some() && !each.gpu.worker && !each.gpu.vector;
        let by_gangs = self.context == Context::Parallel && self.directive(shape.header).is_some_and(names_gangs);
        let around = parent.map(|index| self.forest.loops[index].shape.header);
        super::locals::share_lasting_arrays(shape, around, body.is_none());
        let accumulators = state::settle(self.unit, shape, named.unwrap_or_default(), &outer, body, by_gangs, &span);
        self.forest.loops.push(Found {
            shape,
            parent,
            line,
            directive,
            accumulators,
            in_order,
            tests_rows: false,
            levels: None,
        });
    }

    /// The parallel loops so far, and what has been said of them.
    pub fn findings(&mut self) -> (&mut Forest, &mut Vec<Note>) {
        (&mut self.forest, &mut self.notes)
    }

    pub fn finish(self) -> (Forest, Vec<Note>) {
        self.unclaimed.values().flatten().for_each(Accumulator::dissolve);
        sweep(self.function);
        auto::release_tests(self.function);
        crate::code::tuple::expand_steps(self.function);
        (self.forest, self.notes)
    }
}
