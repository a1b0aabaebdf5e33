//! From a kernel to its stages.

use gangway_codegen::gpu::chain::{Assumptions, Body, chequers, flat, forms, unsigned};
use gangway_codegen::{Instance, likely, transform};
use gangway_inspect::Unit;
use gangway_inspect::accesses::members;
use gangway_inspect::code::model::{self, Input, Kernel, input_index};
use gangway_ir::chain::{Components, Fold, Stage};
use gangway_ir::nest::{AccessId, LoopId};
use gangway_ir::{self as ir, Reference};
use gangway_lift::describe;
use gangway_lift::describe::edges::Edges;
use gangway_lift::describe::folds;
use gangway_llvm::{Cfg, Module, Value};
use gangway_plan::chain::components;
use gangway_plan::chain::patch::{self, Surroundings};
use gangway_plan::chain::stage::{self, Facts};
use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

/// A subscript may be a choice between choices.
const CHOICE_ROUNDS: usize = 3;

struct Examined<'a> {
    module: &'a Module,
    instance: &'a Instance,
    edges: RefCell<BTreeMap<LoopId, Edges>>,
}

impl Facts for Examined<'_> {
    fn input_of(&self, symbol: ir::Symbol) -> Option<usize> {
        input_index(self.instance.table.symbol(symbol))
    }

    fn always_makes_one(&self, accesses: &[Reference]) -> bool {
        let blocks: Vec<_> = accesses.iter().map(|each| self.instance.table.accesses[each.id.0].block()).collect();
        let Some(shape) = self.instance.nest.loops.last().map(|each| each.shape) else { return false };
        blocks.contains(&shape.latch())
            || !Cfg::reachable(shape.body(), |it| blocks.contains(&it)).contains(&shape.latch())
    }

    fn skipping(&self, access: AccessId, along: LoopId) -> [i64; 2] {
        let (table, loops) = (&self.instance.table, &self.instance.nest.loops);
        let examine = || Edges::of(self.module, &Vec::from_iter(loops.iter().map(|it| it.shape)), table.counted(along));
        self.edges.borrow_mut().entry(along).or_insert_with(examine).skipping(table.accesses[access.0].block())
    }

    fn fold(&self, subscript: ir::Symbol) -> Option<Fold> {
        folds::of(self.module, &self.instance.table, subscript)
    }

    fn is_always_made(&self, id: AccessId) -> bool {
        let (instance, access) = (self.instance, self.instance.plan.code.reference(id).access);
        let precedes =
            |end: &Value| Cfg::new(instance.function).dominates(instance.table.accesses[id.0].block(), end.block());
        if access.within.is_some() { !access.conditional } else { instance.returns().iter().all(precedes) }
    }

    fn is_copy(&self, load: AccessId, store: AccessId) -> bool {
        let accesses = &self.instance.table.accesses;
        accesses[store.0].operand(0) == accesses[load.0]
    }
}

/// A described copy of a kernel, with its members as inputs.
pub struct Form {
    instance: Instance,
    inputs: Vec<Input>,
    assumed: Assumptions,
    /// A copy that still has the tests of its loops' independence, if there are any.
    tested: Option<Instance>,
}

fn describe(unit: &Unit, inputs: &[Input], instance: &mut Instance) {
    let body = model::Body { function: instance.function, inputs: inputs.to_vec() };
    instance.table = describe::describe(unit, &body, &mut instance.plan, &mut instance.nest);
}

fn simplify(unit: &Unit, inputs: &[Input], instance: &mut Instance) {
    transform::simplify(unit, instance);
    describe(unit, inputs, instance);
}

/// The stages of a kernel's launches, each with its launch's number. None unless all of the kernel is stages.
pub fn of_all(unit: &Unit, forms: Vec<Form>, around: &Surroundings) -> Vec<(usize, Stage, Body)> {
    let (mut all, mut is_whole) = (Vec::new(), true);
    for (number, form) in forms.into_iter().enumerate() {
        let mut own = Vec::new();
        is_whole = is_whole && form.add_stages(unit, (&form.instance, false), around, &mut own).is_some();
        all.extend(own.into_iter().map(|(stage, body)| (number, stage, body)));
        form.erase();
    }
    // Every launch has all of its kernel's reductions.
    if !is_whole || all.iter().any(|it| it.0 > 0) && all.iter().any(|it| it.1.reduces) {
        all.drain(..).for_each(|(.., body)| body.erase());
    }
    patch::order_like(all.iter_mut().map(|(_, stage, _)| stage));
    all
}

impl Form {
    /// `instance` is one of the kernel's simplest forms.
    pub fn of(unit: &Unit, kernel: &Kernel, mut instance: Instance) -> Self {
        let body = members::promote(unit.module, kernel, instance.function);
        let terms =
            if kernel.launch().is_some() { forms::repeat_host_arithmetic(unit.module, &body) } else { Vec::new() };
        let inputs = body.inputs;
        let reads = [kernel.body.function, instance.function].map(|function| likely::reads(function, &inputs));
        likely::assume(instance.function, &inputs);
        let tested = (!likely::failures(instance.function).is_empty()).then(|| instance.copy("gw.source"));
        let assumed = Assumptions {
            likely: reads.concat().into_iter().map(|(index, ..)| index).collect(),
            failures: tested.iter().flat_map(|each| likely::failures(each.function)).collect(),
        };
        likely::assume_no_failures(instance.function);
        if forms::expand_copies(&instance) || !kernel.members.is_empty() || !terms.is_empty() || tested.is_some() {
            simplify(unit, &inputs, &mut instance);
        }
        let reshaped = flat::unflatten(unit.module, &mut instance)
            .or_else(|| chequers::fill(unit.module, &instance))
            .or_else(|| chequers::fill_pairs(unit.module, &instance));
        if reshaped.is_some() {
            simplify(unit, &inputs, &mut instance);
        }
        for _ in 0..CHOICE_ROUNDS {
            if !(1..=3).contains(&instance.plan.loops.len()) || !forms::separate_choices(unit.module, &instance) {
                break;
            }
            describe(unit, &inputs, &mut instance);
        }
        Self { instance, inputs, assumed, tested }
    }

    pub fn rank(&self) -> usize {
        stage::rank(&self.instance.plan)
    }

    fn erase(self) {
        self.tested.into_iter().chain([self.instance]).for_each(|each| each.erase());
    }

    /// `is_whole` if it is known to be no patch.
    fn add_stages(
        &self,
        unit: &Unit,
        (instance, is_whole): (&Instance, bool),
        around: &Surroundings,
        all: &mut Vec<(Stage, Body)>,
    ) -> Option<()> {
        if let Some((id, trips)) = stage::short_loop(&instance.plan) {
            return (0..trips).try_for_each(|number| {
                let mut part = forms::one_iteration(instance, id, number);
                simplify(unit, &self.inputs, &mut part);
                let outcome = self.add_stages(unit, (&part, is_whole), around, all);
                part.erase();
                outcome
            });
        }
        let mut wide = unsigned::has_any(unit.module, instance).then(|| instance.copy("gw.source"));
        let widened: BTreeSet<usize> = wide.iter().flat_map(|wide| unsigned::widen(unit.module, wide)).collect();
        wide.iter_mut().for_each(|wide| simplify(unit, &self.inputs, wide));
        let outcome = self.add_described(unit, (wide.as_ref().unwrap_or(instance), is_whole, &widened), around, all);
        wide.into_iter().for_each(|wide| wide.erase());
        outcome
    }

    /// The subscripts of the `widened` inputs are right only in views.
    fn add_described(
        &self,
        unit: &Unit,
        (instance, is_whole, widened): (&Instance, bool, &BTreeSet<usize>),
        around: &Surroundings,
        all: &mut Vec<(Stage, Body)>,
    ) -> Option<()> {
        let facts = Examined { module: unit.module, instance, edges: RefCell::default() };
        let patches = (!is_whole).then(|| patch::describe(&instance.plan, &facts, around)).flatten();
        for mut stage in patches.or_else(|| Some(vec![stage::describe(&instance.plan, &facts, around.rank)?]))? {
            // What is lent is gone by the time that a pass is repeated for its work arrays.
            let is_safe = |input: &usize| self.inputs[*input].lent.is_none() && !widened.contains(input);
            stage.others.iter().all(is_safe).then_some(())?;
            if let Some(components) =
                components::of(&stage, &around.layouts).filter(|_| !is_whole && widened.is_empty())
            {
                let separated = self.by_components(unit, instance, components);
                let outcome = self.add_stages(unit, (&separated, true), around, all);
                separated.erase();
                return outcome;
            }
            stage.has_unsigned_subscripts = !widened.is_empty();
            let body = Body::new(unit.module, instance.copy("gw.source"), (&self.inputs, &self.assumed), &mut stage)?;
            all.push((stage, body));
        }
        Some(())
    }

    fn by_components(&self, unit: &Unit, instance: &Instance, components: Components) -> Instance {
        let mut copy = instance.copy("gw.source");
        flat::separate_components(&mut copy, components);
        simplify(unit, &self.inputs, &mut copy);
        if components.are_in_cells {
            let inner = copy.plan.loops[1].id;
            transform::unroll(&mut copy, &[inner]);
            simplify(unit, &self.inputs, &mut copy);
        }
        copy
    }
}
