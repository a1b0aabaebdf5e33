//! Automatic parallelisation: proving the iterations of a loop independent, or saying why they are not.
//!
//! A loop is parallel if all its effects are known, its scalars are private or reduced, and no two iterations touch
//! the same byte where one writes it. In `kernels` the last may rest on a test at run time. In doubt it is sequential.
//! The same description of loops and accesses gives [`bounds`] for pointers that no clause names.

mod explain;
mod levels;
mod rows;
mod scratch;
mod sinking;
mod storage;
mod unmarked;
mod updates;

use super::loops::Found;
use super::state;
use crate::Unit;
use crate::accesses::alias::Aliases;
use crate::accesses::emit::Emitter;
use crate::accesses::nest::Accesses;
use crate::accesses::region::Region;
use crate::accesses::symbolic::Symbolic;
use crate::code::counted::{self, CountedLoop, Uncounted};
use crate::code::effects::{Touch, has_effect, touches};
use crate::code::hoist::{self, Hoister, sweep_scope};
use crate::code::markers::{self, Scope};
use crate::code::memory::roots_of;
use crate::code::model::{Body, SELDOM};
use crate::code::recompute::Source;
use crate::code::reduction::{ACCUMULATOR, Accumulator};
use crate::code::slope::{NEAR, Slope, Slopes, dependents};
use gangway_directives::{Diagnostic, Span};
use gangway_ir::remark::{Obstacle, Remark};
use gangway_llvm::{Cfg, Function, NaturalLoop, Type, Value};
use gangway_plan::analysis::{Base, Conditions, Expr, Reason, Verdict};
use gangway_plan::feedback::remarks;
use gangway_plan::parallelism::{self, Independent, Loss};
use rows::Rows;
use storage::Total;
pub use unmarked::{Marking, is_sequential_copy};

/// `void (i1)`: keeps a test's result alive until its kernel is cut out.
const KEEP: &str = "gw.keep";
/// A loop with more accesses is not searched for a dependence to warn of.
const MOST_ACCESSES_CHECKED: usize = 64;

/// What surrounds the loop that is decided on.
pub struct LoopAnalysis<'a> {
    pub unit: &'a Unit<'a>,
    pub hoister: &'a Hoister<'a>,
    /// `None` in a routine.
    pub body: Option<&'a Body>,
    /// The parallel loops around it, innermost first.
    pub around: Vec<&'a Found>,
    /// The accumulators of its own clauses, and of the loops and the construct around it.
    pub reduced: Vec<Value>,
    /// It is in `kernels`, where the host runs what is outside parallel loops.
    pub in_kernels: bool,
    pub has_directive: bool,
    /// It has no directive in a `parallel` construct, so it is tested where it starts, and has a copy to fall back on.
    pub is_unmarked: bool,
    /// It has no reduction inside, which a copy would not make.
    pub may_be_copied: bool,
}

/// What must hold at run time.
struct Test {
    conditions: Conditions,
    rows: Option<Rows>,
}

impl Test {
    fn is_empty(&self) -> bool {
        self.conditions.is_empty() && self.rows.is_none()
    }
}

/// What makes a loop's iterations independent.
struct Proof<'a> {
    accesses: &'a Accesses<'a>,
    contested: Vec<Touch>,
    test: &'a Test,
    /// The loop that the test must come before.
    root: CountedLoop,
    set_inside: Vec<Value>,
    totals: Vec<Total>,
    /// They must become atomic.
    scattered: Vec<updates::Update>,
    /// So must these stores of one value.
    marks: Vec<Value>,
    /// Only the last iteration must make these stores.
    overwritten: Vec<Touch>,
}

pub struct Parallel {
    pub shape: CountedLoop,
    pub in_order: Option<Value>,
    pub tests_rows: bool,
    /// For the totals that it keeps in memory.
    pub accumulators: Vec<Accumulator>,
}

impl<'a> LoopAnalysis<'a> {
    fn aliases(&self) -> Aliases<'a> {
        Aliases { unit: self.unit, body: self.body }
    }

    fn region(&self, scope: Scope) -> Region<'a> {
        Region::new(self.aliases(), self.hoister, scope)
    }

    /// For a loop that need not be counted.
    fn region_of(&self, natural: &NaturalLoop) -> Region<'a> {
        self.region(Scope::of(Cfg::reachable(natural.header, |block| !natural.blocks.contains(&block))))
    }

    /// The loop in normal form if it is to be parallel, and what to tell the user. Else it means what it did.
    pub fn decide(&self, natural: &NaturalLoop) -> (Option<Parallel>, Vec<Remark>) {
        match self.parallelise(natural) {
            Ok((parallel, notes)) => (Some(parallel), notes),
            Err(obstacle) => (None, vec![Remark::Sequential(obstacle)]),
        }
    }

    fn parallelise(&self, natural: &NaturalLoop) -> Result<(Parallel, Vec<Remark>), Obstacle> {
        let shape = self.count(natural)?;
        if !shape.carried().is_empty() {
            super::selection::by_index::add_keys(&self.region(shape.scope()), shape);
            sweep_scope(&shape.scope());
            let sometimes_set = storage::sometimes_set(&self.region(shape.scope()), shape);
            super::selection::last_set::add_keys(shape, &sometimes_set);
            sweep_scope(&shape.scope());
        }
        self.examine(shape, |proof| self.make_parallel(shape, proof))
    }

    /// Makes the changes that a proof rests on.
    fn make_parallel(&self, shape: CountedLoop, proof: Proof) -> (Parallel, Vec<Remark>) {
        let Proof { accesses, contested, test, root, set_inside, totals, scattered, marks, overwritten } = proof;
        let tested = (!test.is_empty()).then(|| explain::tested(accesses, test));
        let fails = || self.emit_test(accesses, test, root);
        let in_order = (tested.is_some() && !self.is_unmarked).then(fails);
        if tested.is_some() && self.is_unmarked {
            let fails = match self.emit_test_at_launch(shape, contested) {
                Some(may_fail) => unmarked::if_at_all(shape, may_fail, fails),
                None => fails(),
            };
            unmarked::add_sequential_copy(shape, fails);
        }
        let addresses = scattered.iter().map(updates::Update::address).chain(marks.iter().map(|it| it.operand(1)));
        let atomics = addresses.map(|each| Remark::ImplicitAtomics(self.aliases().name(each)));
        let notes = [Remark::Parallel(tested)].into_iter().chain(atomics).collect();
        scattered.iter().for_each(updates::Update::make_atomic);
        marks.into_iter().for_each(|store| _ = store.relaxed());
        set_inside.into_iter().for_each(|phi| _ = state::share(shape, phi, state::Stores::Last));
        overwritten.iter().for_each(|store| storage::leave_to_last_iteration(shape, store.instruction));
        let accumulators = totals.into_iter().map(|total| total.into_accumulator(self.unit.module, shape)).collect();
        (Parallel { shape, in_order, tests_rows: test.rows.is_some(), accumulators }, notes)
    }

    fn count(&self, natural: &NaturalLoop) -> Result<CountedLoop, Obstacle> {
        self.hoist_limit(natural);
        let shape = counted::count(self.unit.module, self.hoister, natural).map_err(|reason| match reason {
            Uncounted::EarlyExit => Obstacle::EarlyExit,
            Uncounted::UnknownTrips => Obstacle::UnknownTrips,
        })?;
        sweep_scope(&shape.scope());
        Ok(shape)
    }

    /// Hands on the proof that a loop may be parallel, if it may and should be.
    fn examine<T>(&self, shape: CountedLoop, accept: impl FnOnce(Proof) -> T) -> Result<T, Obstacle> {
        let region = self.region(shape.scope());
        let shared = self.shared_touches(&region).map_err(explain::effect)?;
        let scalars = storage::scalars(&region, shape)?;
        let (overwritten, others): (Vec<Touch>, Vec<Touch>) = shared
            .iter()
            .partition(|touch| !touch.instruction.is_atomic() && storage::is_overwritten(&region, touch, &shared));
        let (contested, totals) = self.contested(&region, &others);
        let mut accesses = Accesses::new(&region, contested.clone());
        let may_scatter = self.around.is_empty() && !self.is_unmarked;
        let scattered = if may_scatter { updates::allow_scatters(&mut accesses) } else { Vec::new() };
        let mut test = self.test(&mut accesses, shape);
        let marks = if may_scatter && test.is_err() { updates::allow_marks(&mut accesses) } else { Vec::new() };
        if !marks.is_empty() {
            test = self.test(&mut accesses, shape);
        }

        // A test is made ahead of the whole kernel, so it must hold for every iteration of the loops around this one.
        let root = self.around.last().filter(|_| !self.is_unmarked).map_or(shape, |outermost| outermost.shape);
        let is_proven = test.as_ref().is_ok_and(Test::is_empty);
        let whole = (root != shape && !is_proven).then(|| self.region(root.scope()));
        if let Some(whole) = &whole {
            accesses = Accesses::new(whole, contested.clone());
            test = self.test(&mut accesses, shape).map_err(|wide| test.err().unwrap_or(wide));
        }
        let test = test?;
        if !test.is_empty() && !self.can_test() {
            return Err(Obstacle::Untested(explain::tested(&accesses, &test)));
        }
        if !self.has_directive {
            self.check_worth(&region, shape, &shared, scalars.reduces || !totals.is_empty())?;
        }
        Ok(accept(Proof {
            accesses: &accesses,
            contested,
            test: &test,
            root,
            set_inside: scalars.set_inside,
            totals,
            scattered,
            marks,
            overwritten,
        }))
    }

    fn can_test(&self) -> bool {
        self.in_kernels || self.is_unmarked && self.may_be_copied
    }

    /// Reads what the header reads, such as `grid->n`, ahead of the loop, where the loop cannot change it.
    fn hoist_limit(&self, natural: &NaturalLoop) {
        let instructions = natural.header.instructions();
        let loads: Vec<Value> = instructions.iter().copied().filter(|each| each.is_load()).collect();
        if let (Some(preheader), false) =
            (natural.way_in(), loads.is_empty() || instructions.into_iter().any(has_effect))
        {
            let region = self.region_of(natural);
            for load in loads.into_iter().filter(|&load| region.is_invariant(load)) {
                hoist::move_out(load, &region.scope, preheader.terminator());
            }
        }
    }

    /// What a loop touches of the storage that its iterations share, or an instruction with unknown effects.
    fn shared_touches(&self, region: &Region) -> Result<Vec<Touch>, Value> {
        let mut all = Vec::new();
        for instruction in region.scope.instructions() {
            all.extend(touches(self.unit.module, instruction).ok_or(instruction)?);
        }
        let is_own = |root: Value| {
            self.reduced.contains(&root)
                || root.calls(ACCUMULATOR) && region.scope.holds(root)
                || root.is_alloca() && storage::is_private(region, root)
        };
        all.retain(|touch| !roots_of(touch.address).into_iter().all(is_own));
        Ok(all)
    }

    /// Leaves out what is only read, the atomic updates that commute, and the totals, which it gives.
    fn contested(&self, region: &Region, touches: &[Touch]) -> (Vec<Touch>, Vec<Total>) {
        let (mut is_contested, mut totals) = (vec![false; touches.len()], Vec::new());
        let mut is_settled = is_contested.clone();
        for (index, write) in touches.iter().enumerate().filter(|(_, touch)| touch.write) {
            if is_settled[index] {
                continue;
            }
            let meets = |&other: &usize| other == index || !region.aliases.separate(write, &touches[other]);
            let rivals: Vec<usize> = (0..touches.len()).filter(meets).collect();
            let group: Vec<Touch> = rivals.iter().map(|&rival| touches[rival]).collect();
            let total = self.can_test().then(|| Total::find(region, &group)).flatten();
            let is_free = total.is_some()
                || storage::commute(&group)
                || group.iter().all(|each| each.instruction.is_atomic()) && storage::store_alike(&region.scope, &group);
            totals.extend(total);
            let marks = if is_free { &mut is_settled } else { &mut is_contested };
            rivals.into_iter().for_each(|rival| marks[rival] = true);
        }
        let contested = touches.iter().zip(is_contested).filter(|&(_, contested)| contested);
        (contested.map(|(touch, _)| *touch).collect(), totals)
    }

    /// What must hold for the iterations to be independent.
    fn test(&self, accesses: &mut Accesses, shape: CountedLoop) -> Result<Test, Obstacle> {
        let mut verdict = accesses.verdict(shape.header, &|a, b| accesses.may_alias(a, b));
        if matches!(&verdict, Verdict::Dependent(found) if found.reason == Reason::MayAlias) && self.in_kernels {
            self.add_extents(accesses);
            verdict = accesses.verdict(shape.header, &|a, b| accesses.may_alias(a, b));
        }
        // Testing rows costs a download, which a loop that is parallel without it should not pay.
        let may_test_rows = self.in_kernels && self.around.last().is_none_or(|outermost| outermost.tests_rows);
        let mut rows = None;
        if matches!(&verdict, Verdict::Dependent(found) if found.distance.is_none()) && may_test_rows {
            self.add_extents(accesses);
            if let Some((found, if_apart)) = Rows::analyse(accesses, shape.header) {
                (rows, verdict) = (Some(found), if_apart);
            }
        }
        if matches!(&verdict, Verdict::Dependent(found) if found.distance.is_none()) && accesses.add_covers() {
            let covered = accesses.verdict(shape.header, &|a, b| accesses.may_alias(a, b));
            if !matches!(covered, Verdict::Dependent(_)) {
                (rows, verdict) = (None, covered);
            }
        }
        let mut conditions = match verdict {
            Verdict::Independent => Conditions::default(),
            Verdict::IndependentIf(conditions) => conditions,
            Verdict::Dependent(dependence) => return Err(explain::dependence(accesses, &dependence)),
        };
        conditions.clauses.extend(accesses.symbolic.needs.iter().cloned());
        Ok(Test { conditions, rows })
    }

    /// Tells the analysis how far the data of each pointer reaches, where a clause or a declaration says so.
    fn add_extents(&self, accesses: &mut Accesses) {
        let Some(body) = self.body else { return };
        for (index, &base) in accesses.bases.iter().enumerate() {
            let Some(reach) = body.input_of(base).and_then(|input| input.reach) else { continue };
            let ends = reach.map(|input| accesses.symbolic.number(body.read_input(self.unit.module, input), true));
            if let [Some(low), Some(high)] = ends {
                accesses.symbolic.nest.extents.insert(Base(index as u32), (low, high));
            }
        }
    }

    fn is_alone(&self, shape: CountedLoop) -> bool {
        let [outer] = self.around[..] else { return false };
        let (scope, loops) = (outer.shape.scope(), Cfg::new(shape.header.function()).loops());
        loops.iter().filter(|each| scope.has(each.header)).count() == 2 && self.hoister.can_hoist(shape.trips(), &scope)
    }

    /// Refuses a loop that would run more slowly in parallel.
    fn check_worth(
        &self,
        region: &Region,
        shape: CountedLoop,
        touches: &[Touch],
        reduces: bool,
    ) -> Result<(), Obstacle> {
        let inner = Symbolic::new(region).nest.loops.into_iter().skip(1).map(|each| each.trips?.as_constant());
        let inputs = self.body.map_or(&[][..], |body| &body.inputs);
        let moving = dependents(&region.scope, shape.header.phis());
        let along = |outer: &&Found| Slopes::along(self.unit.module, inputs, outer.shape).roughly();
        let mut around = Vec::from_iter(self.around.iter().map(along));
        let elements = |touch: &Touch, outer: &mut Slopes| match outer.of(touch.address) {
            Slope::Constant(bytes) => bytes.unsigned_abs().checked_div(touch.bytes),
            _ => None,
        };
        let has_own_total = |parent: &&Found| !parent.accumulators.is_empty() || !parent.shape.trips().is_constant();
        let is_total = !touches.iter().any(|touch| touch.write) && self.around.first().is_some_and(has_own_total);
        let leading = touches.iter().filter(|touch| (touch.write || is_total) && moving.contains(&touch.address));
        let reads_across_rows = |parent: &&Found| {
            let mut slopes = Slopes::along(self.unit.module, inputs, parent.shape);
            let is_near = |touch: &Touch| matches!(slopes.of(touch.address), Slope::Constant(bytes) if bytes.unsigned_abs() <= NEAR * touch.bytes);
            touches.iter().filter(|touch| moving.contains(&touch.address)).all(is_near)
        };
        let described = Independent {
            trips: [shape.trips().as_int()].into_iter().chain(inner).collect(),
            in_team: self.is_unmarked,
            outer_trips: self.around.iter().map(|outer| outer.shape.trips().as_int()).collect(),
            repeats: shape.trips().is_constant()
                && Cfg::new(shape.header.function())
                    .loops()
                    .iter()
                    .filter(|each| each.blocks.contains(&shape.header))
                    .count()
                    > 1,
            reduces_across_rows: reduces && self.around.first().is_some_and(reads_across_rows),
            is_alone: self.is_alone(shape),
            outer_steps: leading.map(|touch| around.iter_mut().map(|it| elements(touch, it)).collect()).collect(),
        };
        match parallelism::loss(&described) {
            None => Ok(()),
            Some(Loss::TooShort) => Err(Obstacle::TooShort),
            Some(Loss::WorseLanes) => Err(Obstacle::WorseLanes(self.around[0].line)),
        }
    }

    /// False, ahead of the outermost parallel loop, if an inner one passes its test in every iteration. It reads no
    /// memory, so a launch can take a version without the test.
    fn emit_test_at_launch(&self, shape: CountedLoop, contested: Vec<Touch>) -> Option<Value> {
        let root = self.around.last()?.shape;
        let (whole, at) = (self.region(root.scope()), root.before());
        let mut accesses = Accesses::new(&whole, contested);
        let Test { conditions, .. } = self.test(&mut accesses, shape).ok()?;
        let source = |value: Value| match whole.scope.holds(value) {
            true if value.may_read() || value.is_phi() => Source::Unavailable,
            true => Source::Repeated,
            false => Source::Ready(value),
        };
        let mut emitter = Emitter::new(&accesses.symbolic, &at, &source, expressions(&conditions));
        let fails = at.freeze(at.not(emitter.conditions(&conditions, &accesses.bases)?));
        fails.set_note(SELDOM, "");
        Some(fails)
    }

    /// True, ahead of `root`, if the test fails.
    fn emit_test(&self, accesses: &Accesses, Test { conditions, rows }: &Test, root: CountedLoop) -> Value {
        let (at, scope) = (root.before(), root.scope());
        let source = |value: Value| if scope.holds(value) { Source::Repeated } else { Source::Ready(value) };
        let fails = || {
            let mut emitter = Emitter::new(&accesses.symbolic, &at, &source, expressions(conditions));
            let mut holds = emitter.conditions(conditions, &accesses.bases);
            // The outermost loop's test covers the rows of all inside it.
            if let Some(rows) = rows.as_ref().filter(|_| self.around.is_empty()) {
                let apart = rows.emit_test(accesses, &at, &source, |value| emitter.value(value));
                holds = holds.zip(apart).map(|(holds, apart)| at.and(holds, apart));
            }
            holds.map_or(Value::bool(true), |holds| at.freeze(at.not(holds)))
        };
        // The test may read what only the loop's body would.
        keep(self.unit, &at, at.choose(at.is_nonzero(root.trips()), fails, || Value::bool(false)))
    }

    /// The warning for a loop that is declared parallel, if its iterations certainly depend on each other.
    pub fn warning(&self, natural: &NaturalLoop, span: &Span) -> Option<Diagnostic> {
        let region = self.region_of(natural);
        // Its iterations may take turns under a lock.
        if region.scope.instructions().into_iter().any(|each| each.is(gangway_llvm::Opcode::LLVMFence)) {
            return None;
        }
        let known = region.scope.instructions().into_iter().filter_map(|each| touches(self.unit.module, each));
        let is_shared = |touch: &Touch| {
            !touch.instruction.is_atomic()
                && !touch.instruction.calls(ACCUMULATOR)
                && roots_of(touch.address).into_iter().all(|root| !root.is_alloca() && !root.calls(ACCUMULATOR))
        };
        let mut shared: Vec<Touch> = known.flatten().filter(is_shared).collect();
        // Iterations that all store, as to a flag, hand nothing to each other.
        let bases = |write: bool| -> Vec<Vec<Value>> {
            shared.iter().filter(|touch| touch.write == write).map(|touch| roots_of(touch.address)).collect()
        };
        let (written, read) = (bases(true), bases(false));
        shared.retain(|touch| [&written, &read].iter().all(|bases| bases.contains(&roots_of(touch.address))));
        if shared.is_empty() || shared.len() > MOST_ACCESSES_CHECKED {
            return None;
        }
        let accesses = Accesses::new(&region, shared);
        let Verdict::Dependent(dependence) = accesses.verdict(natural.header, &|_, _| false) else { return None };
        let reads = !(accesses.touch(dependence.first).write && accesses.touch(dependence.second).write);
        (dependence.proven && reads && accesses.symbolic.needs.is_empty()).then(|| {
            let reason = remarks::reason(&explain::dependence(&accesses, &dependence));
            let help = match dependence.reason {
                Reason::SameLocation => "use `private`, `reduction` or `atomic`, or add `seq`",
                _ => "add `seq` to run its iterations in order",
            };
            Diagnostic::warning(span.clone(), format!("this loop is declared parallel, but {reason}")).with_help(help)
        })
    }
}

fn expressions(conditions: &Conditions) -> impl Iterator<Item = &Expr> {
    let ranges = conditions.apart.iter().flat_map(|apart| &apart.ranges);
    conditions.clauses.iter().flatten().chain(ranges.flat_map(|range| [&range.low, &range.high]))
}

pub(super) fn keep(unit: &Unit, at: &gangway_llvm::Builder, result: Value) -> Value {
    let call = at.call_named(unit.module, KEEP, Type::void(), &[result]);
    call.callee().into_iter().for_each(markers::touch_no_program_memory);
    result
}

/// Erases the calls that kept the results of tests alive.
pub fn release_tests(function: Function) {
    release_tests_in(function.instructions());
}

fn release_tests_in(instructions: Vec<Value>) {
    instructions.into_iter().filter(|each| each.calls(KEEP)).for_each(Value::erase);
}
