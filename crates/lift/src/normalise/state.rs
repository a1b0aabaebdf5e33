//! Taking from a parallel loop all that one iteration would hand to the next.
//!
//! A running value becomes a reduction, or starts afresh in each iteration, or else lives in memory that the
//! iterations share.

use crate::Unit;
use crate::code::counted::CountedLoop;
use crate::code::hoist::{sink_offsets, sweep, sweep_scope};
use crate::code::markers::Scope;
use crate::code::memory::Uses;
use crate::code::model::{Body, RACING};
use crate::code::names::local_name;
use crate::code::recurrence::Chain;
use crate::code::reduction::{Accumulator, Leaf, Recipe, steps_skip_nan};
use crate::code::slope::dependents;
use gangway_abi::UnitOptions;
use gangway_directives::{Diagnostic, ReductionOp, Span};
use gangway_ir as ir;
use gangway_llvm::{Cfg, Module, Opcode, Type, Value};
use std::collections::HashSet;

/// What a phi that is no induction does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Carried {
    /// With whether it is unsigned.
    Reduction(ReductionOp, bool),
    /// Each iteration sets it before it reads it.
    Overwritten,
    /// Some iterations set it, to something that does not follow from its old value. `read` if others read it.
    SometimesSet {
        read: bool,
    },
    Recurrence,
}

pub fn classify(shape: CountedLoop, phi: Value) -> Carried {
    let scope = shape.scope();
    let next = phi.incoming_from(shape.latch()).unwrap_or(phi);
    let chain = Chain::follow(&scope, &[phi], &shape.header.phis());
    let feeds_another = |member: &Value| {
        member.users().into_iter().any(|user| user != phi && user.is_phi() && user.block() == shape.header)
    };
    let stays_apart = !chain.members.iter().any(feeds_another);
    if let Some((op, unsigned)) = chain.operator(&[phi]).filter(|_| stays_apart && chain.members.contains(&next)) {
        return Carried::Reduction(op, unsigned);
    }
    if chain.members.len() == 1 && stays_apart && next != phi {
        return Carried::Overwritten;
    }
    let (mut seen, mut pending) = (HashSet::from([phi]), vec![next]);
    while let Some(value) = pending.pop() {
        match value.opcode() {
            _ if !chain.members.contains(&value) || !seen.insert(value) => {}
            Some(Opcode::LLVMPHI) => pending.extend(value.operands()),
            Some(Opcode::LLVMSelect) => pending.extend(value.operands().skip(1)),
            _ => return Carried::Recurrence,
        }
    }
    Carried::SometimesSet { read: !(chain.only_selects() && stays_apart) }
}

/// Whether iterations use the value that they find, where all set it afresh or each decides for itself whether to.
fn is_handed_on(shape: CountedLoop, phi: Value) -> bool {
    let is_choice = |value: Value| value.is_phi() || value.is(Opcode::LLVMSelect);
    let scope = shape.scope();
    let Some(next) = phi.incoming_from(shape.latch()).filter(|&next| scope.holds(next)) else { return false };
    if !is_choice(next) {
        return phi.users().into_iter().any(|user| scope.holds(user) && !is_choice(user));
    }
    let varying = dependents(&scope, shape.inductions().iter().map(|induction| induction.phi));
    let test = if next.is_phi() {
        let source = next.incoming().into_iter().find(|&(value, _)| value == phi);
        source.and_then(|(_, block)| block.terminator().branch_condition())
    } else {
        Some(next.operand(0)).filter(|_| next.operands().any(|arm| arm == phi))
    };
    // LLVM works some values out ahead of their conditions, so only a store shows that one is used.
    let is_stored = || {
        let (cfg, results) = (Cfg::new(shape.header.function()), Chain::follow(&scope, &[next], &[phi]).members);
        let is_chosen = |each: &Value| *each != next && is_choice(*each);
        !results.iter().any(is_chosen)
            && results.iter().any(|it| it.is_store() && cfg.dominates(it.block(), shape.latch()))
    };
    test.is_some_and(|test| varying.contains(&test)) && is_stored()
}

pub fn is_used_after(scope: &Scope, phi: Value) -> bool {
    phi.users().into_iter().any(|user| !scope.holds(user))
}

/// The variable that a loop's phi started as, where that is known.
pub fn name_of(shape: CountedLoop, phi: Value, body: Option<&Body>) -> Option<String> {
    if let Some(name) = local_name(phi) {
        return Some(name);
    }
    let mut start = phi.incoming_from(shape.preheader())?;
    for _ in 0..8 {
        match body?.input_of(start) {
            Some(input) => return input.name.clone(),
            None if start.is_phi() => {
                start = start
                    .operands()
                    .find(|&each| body.and_then(|body| body.input_of(each)).is_some())
                    .unwrap_or(start.operand(0))
            }
            None => break,
        }
    }
    None
}

pub fn scalar_recipe(module: &Module, ty: Type, (op, unsigned): (ReductionOp, bool), name: Option<String>) -> Recipe {
    let plan = ir::Reduction { op, name: name.unwrap_or_else(|| "<temporary>".into()), implicit: true };
    Recipe {
        plan,
        leaves: vec![Leaf { offset: 0, ty, unsigned, boolean: false, skips_nan: false }],
        element_bytes: module.size_of(ty) as i64,
    }
}

/// Leaves the loop with no phi but its inductions, and gives all its accumulators, each made in its preheader.
/// `named` are those of its clauses, `outer` those of the loops and the construct around it. With `by_gangs`,
/// each gang keeps the values of its own last iteration.
pub fn settle(
    unit: &Unit,
    shape: CountedLoop,
    named: Vec<Accumulator>,
    outer: &[Accumulator],
    body: Option<&Body>,
    by_gangs: bool,
    span: &Span,
) -> Vec<Accumulator> {
    let (module, function) = (unit.module, shape.header.function());
    let mut accumulators = Vec::new();
    for old in named {
        accumulators.push(stand_in(module, shape, old.private, old.target(), old.count(), old.recipe.clone()));
        old.dissolve();
    }
    for enclosing in
        outer.iter().filter(|enclosing| is_updated_in(shape, enclosing.private, &accumulators)).collect::<Vec<_>>()
    {
        accumulators.push(stand_in(
            module,
            shape,
            enclosing.private,
            enclosing.private,
            enclosing.count(),
            enclosing.recipe.clone(),
        ));
    }
    accumulators.extend(body.into_iter().flat_map(|body| mapped_reductions(module, shape, body)));
    if let Some(body) = body {
        super::locals::copy_passed_scalars(unit, shape, body);
    }
    sweep_scope(&shape.scope());
    crate::normalise::selection::pack_all(module, shape, |phi| name_of(shape, phi, body));
    while let Some(&phi) = shape.carried().first() {
        let (name, used_after) = (name_of(shape, phi, body), is_used_after(&shape.scope(), phi));
        let start = phi.incoming_from(shape.preheader()).unwrap_or(phi);
        let carried = classify(shape, phi);
        if let Some(name) =
            name.as_ref().filter(|_| carried == Carried::SometimesSet { read: true } && is_handed_on(shape, phi))
        {
            let message = format!("an iteration of this parallel loop reads the `{name}` that the one before has set");
            let warning = Diagnostic::warning(span.clone(), message);
            unit.warnings.borrow_mut().push(warning.with_help("work it out in each iteration, or add `seq`"));
        }
        match carried {
            Carried::Reduction(op, unsigned) => accumulators.push(reduce(
                module,
                shape,
                phi,
                scalar_recipe(module, phi.ty(), (op, unsigned), name),
                outer,
            )),
            Carried::Overwritten | Carried::SometimesSet { .. } if !used_after => phi.replace_and_erase(start),
            Carried::Overwritten => _ = share(shape, phi, if by_gangs { Stores::Always } else { Stores::Last }),
            Carried::SometimesSet { read } => share_racing(unit, shape, phi, name.as_deref(), read),
            Carried::Recurrence => {
                let what = name.as_ref().map_or("a scalar".into(), |name| format!("`{name}`"));
                let warning = Diagnostic::warning(
                    span.clone(),
                    format!("each iteration of this parallel loop updates {what} from the one before"),
                );
                unit.warnings
                    .borrow_mut()
                    .push(warning.with_help("name it in a `reduction` or `private` clause, or add `seq`"));
                share_racing(unit, shape, phi, name.as_deref(), true);
            }
        }
        sweep(function);
    }
    accumulators
}

/// Whether the loop updates an enclosing accumulator that it has no copy of.
fn is_updated_in(shape: CountedLoop, private: Value, own: &[Accumulator]) -> bool {
    let (uses, scope) = (Uses::of(private), shape.scope());
    own.iter().all(|each| each.target() != private)
        && uses.writes.iter().chain(&uses.escapes).any(|&user| scope.holds(user))
}

/// A new accumulator that the loop uses where it used `old`.
fn stand_in(
    module: &Module,
    shape: CountedLoop,
    old: Value,
    target: Value,
    count: Value,
    recipe: Recipe,
) -> Accumulator {
    let scope = shape.scope();
    sink_offsets(old, &scope, &shape.at_start());
    let accumulator = Accumulator::insert(module, &shape.before(), target, count, 0, recipe);
    scope.replace_uses(old, accumulator.private);
    accumulator
}

/// Scalars in device memory that the loop only accumulates into.
fn mapped_reductions(module: &Module, shape: CountedLoop, body: &Body) -> Vec<Accumulator> {
    let scope = shape.scope();
    // What is updated under a lock must stay under it.
    if scope.instructions().into_iter().any(|each| each.is(Opcode::LLVMFence)) {
        return Vec::new();
    }
    let reduction = |(index, address): (usize, Value)| {
        let input = &body.inputs[index];
        let users: Vec<Value> =
            input.object.and(Some(address))?.users().into_iter().filter(|&user| scope.holds(user)).collect();
        let (_, ty) = users.first()?.accessed()?;
        let plain = |user: &Value| user.accessed() == Some((address, ty)) && !user.is_atomic();
        let (loads, stores): (Vec<Value>, Vec<Value>) =
            users.iter().all(plain).then(|| users.iter().partition(|user| user.is_load()))?;
        let chain = Chain::follow(&scope, &loads, &stores);
        let operator = chain
            .operator(&loads)
            .filter(|_| !stores.is_empty() && stores.iter().all(|store| chain.members.contains(&store.operand(0))))?;
        chain.members.iter().for_each(|member| member.drop_poison_flags());
        Some(stand_in(
            module,
            shape,
            address,
            address,
            Value::i64(1),
            scalar_recipe(module, ty, operator, input.name.clone()).skipping_nan(steps_skip_nan(&chain.members)),
        ))
    };
    body.used_inputs().into_iter().filter_map(reduction).collect()
}

fn reduce(module: &Module, shape: CountedLoop, phi: Value, recipe: Recipe, outer: &[Accumulator]) -> Accumulator {
    let steps = Chain::follow(&shape.scope(), &[phi], &shape.header.phis()).members;
    let mut recipe = recipe.skipping_nan(steps_skip_nan(&steps));
    let (scope, ty, leaf, one) = (shape.scope(), phi.ty(), recipe.leaves[0], Value::i64(1));
    let [start, next] = [shape.preheader(), shape.latch()].map(|block| phi.incoming_from(block).unwrap_or(phi));
    // Partial sums may overflow where the running sum would not.
    steps.iter().for_each(|step| step.drop_poison_flags());
    let later: Vec<Value> = phi.users().into_iter().filter(|&user| !scope.holds(user)).collect();
    let only_passes_through = |enclosing: &&Accumulator| {
        let from_it = start.is_load() && start.operand(0) == enclosing.private && start.users().len() == 1;
        from_it
            && matches!(later[..], [store] if store.is_store() && store.operand(1) == enclosing.private)
            && enclosing.recipe.plan.op == recipe.plan.op
    };
    let target = match outer.iter().find(only_passes_through) {
        Some(enclosing) => {
            later[0].erase();
            recipe.plan.name = enclosing.recipe.plan.name.clone();
            enclosing.private
        }
        None => {
            let (before, after) = (shape.before(), shape.after());
            let partial = before.local(ty);
            recipe.initialise(&before, partial, one);
            let total = leaf.combine(module, &after, recipe.plan.op, start, after.load(ty, partial));
            later.iter().for_each(|user| user.replace_operand(phi, total));
            partial
        }
    };
    let accumulator = Accumulator::insert(module, &shape.before(), target, one, 0, recipe);
    shape.at_latch().store(next, accumulator.private);
    phi.replace_and_erase(shape.at_start().load(ty, accumulator.private));
    accumulator
}

/// As [`share`], for a scalar that the checker must know as the source's.
fn share_racing(unit: &Unit, shape: CountedLoop, phi: Value, name: Option<&str>, is_read: bool) {
    let (scope, mut carriers, mut readers) = (shape.scope(), vec![phi], Vec::new());
    let mut next = 0;
    while let Some(&carrier) = carriers.get(next) {
        for user in carrier.users().into_iter().filter(|&user| is_read && scope.holds(user)) {
            let found = if user.is_phi() { &mut carriers } else { &mut readers };
            found.extend((!found.contains(&user)).then_some(user));
        }
        next += 1;
    }
    let accesses = share(shape, phi, Stores::Changed);
    accesses[0].set_note(RACING, "");
    if unit.options.contains(UnitOptions::SANITIZE) {
        crate::code::names::name_shared_scalar(name.unwrap_or_default(), accesses, &readers);
    }
}

/// Which iterations store a scalar that is kept in memory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stores {
    Always,
    Last,
    Changed,
}

/// Keeps a phi in memory. Gives the loop's load and store.
pub fn share(shape: CountedLoop, phi: Value, which: Stores) -> [Value; 2] {
    let (scope, ty, before) = (shape.scope(), phi.ty(), shape.before());
    let [start, next] = [shape.preheader(), shape.latch()].map(|block| phi.incoming_from(block).unwrap_or(phi));
    let slot = before.local(ty);
    before.store(start, slot);
    let result = shape.after().load(ty, slot);
    phi.replace_uses_if(result, |user| !scope.holds(user));
    let (old, at) = (shape.at_start().load(ty, slot), shape.at_latch());
    let stores = if which == Stores::Always {
        Value::bool(true)
    } else if which == Stores::Last {
        at.eq(at.add(shape.counter(), Value::i64(1)), shape.trips())
    } else if ty.is_float() {
        at.compare_reals(gangway_llvm::RealPredicate::LLVMRealUNE, at.freeze(next), at.freeze(old))
    } else if ty.is_int() || ty.is_pointer() {
        at.ne(at.freeze(next), at.freeze(old))
    } else {
        Value::bool(true)
    };
    let mut store = old;
    at.when(stores, || store = at.store(next, slot));
    phi.replace_and_erase(old);
    [old, store]
}
