//! Folding constants and promoting arrays with LLVM's passes, which would not keep parallel loops in normal form.
//!
//! So each part of that form is pinned while they run: it is replaced by, or marked with, a call that LLVM can
//! neither see through nor copy.

use crate::Instance;
use gangway_inspect::Unit;
use gangway_inspect::code::counted::{CountedLoop, Induction};
use gangway_llvm::{Builder, Module, Position, Type, Value};
use std::collections::HashMap;

const PIN: &str = "gw.pin.";
const PASSES: &str =
    "instsimplify,simplifycfg,sroa<modify-cfg>,early-cse<memssa>,instsimplify,simplifycfg,loop-simplify";

/// The calls are found again by the numbers that they are given.
pub(super) struct Pins<'a> {
    module: &'a Module,
    count: i64,
}

/// The numbers of the calls that hold a nest, in the order of its parts.
pub(super) struct PinnedNest {
    own: Vec<i64>,
    tallies: Vec<[i64; 3]>,
    pub loops: Vec<PinnedLoop>,
}

pub(super) struct PinnedLoop {
    test: i64,
    /// With whether each induction cannot wrap.
    steps: Vec<(i64, bool)>,
    accumulators: Vec<i64>,
}

impl<'a> Pins<'a> {
    pub fn new(module: &'a Module) -> Self {
        Self { module, count: 0 }
    }

    fn add(&mut self, at: &Builder, result: Type, values: &[Value]) -> (i64, Value) {
        let function = self.module.declare(&format!("{PIN}{result:?}"), Type::variadic_function(result, &[]));
        ["convergent", "noduplicate", "nounwind"]
            .iter()
            .for_each(|it| function.add_attribute(Position::Function, it, 0));
        self.count += 1;
        (self.count, at.call(function, &[&[Value::i64(self.count)], values].concat()))
    }

    fn hold(&mut self, at: &Builder, values: &[Value]) -> i64 {
        self.add(at, Type::void(), values).0
    }

    fn hold_loop(&mut self, shape: CountedLoop, accumulators: Vec<i64>) -> PinnedLoop {
        let (inductions, latch, branch) = (shape.inductions(), shape.latch(), shape.header.terminator());
        [shape.before(), shape.at_start(), shape.after()].iter().for_each(|at| _ = self.hold(at, &[]));
        let (test, call) = self.add(&Builder::before(branch), Type::i1(), &[shape.counter(), shape.trips()]);
        let step = |each: Induction| {
            let (number, call) = self.add(&Builder::before(latch.terminator()), each.phi.ty(), &[each.phi, each.step]);
            each.phi.set_incoming_from(latch, call);
            (number, each.no_wrap)
        };
        let steps = inductions.into_iter().map(step).collect();
        branch.set_operand(0, call);
        PinnedLoop { test, steps, accumulators }
    }

    pub fn hold_nest(&mut self, Instance { function, nest, .. }: &Instance) -> PinnedNest {
        let mut keep = |value: Value| {
            let at = match value.is_instruction() {
                true => Builder::after(value),
                false => Builder::before(function.entry().terminator()),
            };
            self.hold(&at, &[value])
        };
        let own = nest.accumulators.iter().map(|each| keep(each.private)).collect();
        let tallies = nest.tallies.iter().map(|it| [it.array, it.reach[0], it.reach[1]].map(&mut keep)).collect();
        let accumulators: Vec<Vec<i64>> =
            nest.loops.iter().map(|each| each.accumulators.iter().map(|it| keep(it.private)).collect()).collect();
        let loops = nest.loops.iter().zip(accumulators).map(|(each, own)| self.hold_loop(each.shape, own)).collect();
        PinnedNest { own, tallies, loops }
    }
}

/// Leaves the kernel as it is if one of its parallel loops turns out never to run or to repeat.
pub fn simplify(unit: &Unit, instance: &mut Instance) {
    let (mut trial, mut pins) = (instance.copy_without_table(&instance.function.name()), Pins::new(unit.module));
    let pinned = pins.hold_nest(&trial);
    if run_pinned(unit, &mut trial, pins, pinned).is_some() {
        std::mem::swap(instance, &mut trial);
    }
    trial.erase();
}

/// Gives `None`, and leaves the instance unfit for use, if its loops cannot be put back in normal form.
pub(super) fn run_pinned(unit: &Unit, instance: &mut Instance, pins: Pins, pinned: PinnedNest) -> Option<()> {
    let (function, nest, PinnedNest { own, tallies, loops }) = (instance.function, &mut instance.nest, pinned);
    unit.machine.run_function_passes(function, PASSES).ok()?;

    let calls: Vec<Value> = function.instructions().into_iter().filter(|each| each.calls(PIN)).collect();
    (calls.len() as i64 == pins.count).then_some(())?;
    let calls: HashMap<i64, Value> =
        calls.into_iter().filter_map(|call| Some((call.operand(0).as_int()?, call))).collect();
    let kept = |number: &i64| calls[number].operand(1);
    nest.accumulators.iter_mut().zip(&own).for_each(|(each, number)| each.private = kept(number));
    for (tally, [array, low, high]) in nest.tallies.iter_mut().zip(&tallies) {
        (tally.array, tally.reach) = (kept(array), [kept(low), kept(high)]);
    }
    for (each, pinned) in nest.loops.iter_mut().zip(loops) {
        let test = calls[&pinned.test];
        test.replace_all_uses(Builder::before(test).slt(test.operand(1), test.operand(2)));
        for (number, no_wrap) in pinned.steps {
            let (call, phi) = (calls[&number], kept(&number));
            let induction = Induction { phi, start: phi, step: call.operand(2), no_wrap };
            call.replace_all_uses(induction.advance(&Builder::before(call), phi, 1));
        }
        each.shape = CountedLoop { header: test.block() };
        each.accumulators.iter_mut().zip(&pinned.accumulators).for_each(|(each, number)| each.private = kept(number));
    }
    calls.into_values().for_each(Value::erase);
    let is_free = instance.plan.has_one_gang != Some(true);
    for (each, _) in nest.loops.iter().zip(&instance.plan.loops).rev().filter(|(_, plan)| is_free && !plan.checked) {
        start_afresh(each.shape);
    }
    instance.find_tally_updates();
    instance.nest.loops.iter().all(|each| each.shape.carried().is_empty()).then_some(())
}

/// An element of a private array that only some paths set seems, once promoted, to pass from one iteration to the next.
fn start_afresh(shape: CountedLoop) {
    let (scope, preheader) = (shape.scope(), shape.preheader());
    for phi in shape.carried() {
        let (mut web, mut next) = (vec![phi], 0);
        // The loops around this one hand it on too, and nothing outside this one sets or reads it.
        let mut is_own = true;
        while let Some(&each) = web.get(next).filter(|_| is_own) {
            let sources =
                if each == phi { Vec::from_iter(phi.incoming_from(preheader)) } else { each.operands().collect() };
            let users = each.users().into_iter().filter(|&user| each != phi || !scope.holds(user));
            for other in sources.into_iter().chain(users).filter(|other| !other.is_undefined()) {
                is_own &= other.is_phi();
                web.extend((!web.contains(&other)).then_some(other));
            }
            next += 1;
        }
        if is_own {
            web.iter().for_each(|each| each.replace_all_uses(each.ty().undef()));
            web.into_iter().for_each(Value::erase);
        }
    }
}
