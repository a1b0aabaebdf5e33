//! Putting one parallel loop around the code that runs several, in place of them.

use crate::Instance;
use crate::guards::evaluate_in_place;
use gangway_inspect::code::counted::{CountedLoop, Induction};
use gangway_inspect::code::effects::{has_effect, is_hint};
use gangway_inspect::code::hoist::Hoister;
use gangway_inspect::code::markers::{Scope, erase_unreachable};
use gangway_inspect::code::memory::Uses;
use gangway_ir::Poly;
use gangway_llvm::{Block, Builder, Function, Position, Type, Value};
use gangway_plan::gpu::columns::Columns;
use std::collections::BTreeSet;

/// The first instruction of the code that the new loop is put around, and the first after it.
fn bounds(instance: &Instance, parent: Option<CountedLoop>) -> Option<[Value; 2]> {
    let Some(parent) = parent else {
        let [last] = instance.returns()[..] else { return None };
        return (last.operand_count() == 0).then(|| [instance.function.entry().terminator(), last]);
    };
    let last = parent.isolate_steps().first_non_phi();
    Some([parent.body().first_non_phi(), last])
}

/// Gives `None`, and leaves the instance unfit for use, if the code has effects or bounds that the plan cannot see.
pub fn merge(hoister: &Hoister, instance: &mut Instance, columns: &Columns) -> Option<()> {
    let shape = |index: usize| instance.nest.loops[index].shape;
    let (old, parent): (Vec<CountedLoop>, _) =
        (columns.loops.iter().copied().map(shape).collect(), columns.parent.map(shape));
    let [first, last] = bounds(instance, parent)?;
    let (start, body, end, exit) = (first.block(), first.split_before(), last.block(), last.split_before());
    let (region, scopes): (Scope, Vec<Scope>) =
        (Scope::reached(body, &[exit]), old.iter().map(|each| each.scope()).collect());
    let is_once = |each: Value| scopes.iter().all(|scope| !scope.holds(each));
    let is_followed = |local: Value| {
        let uses = Uses::of(local);
        let users = || uses.reads.iter().chain(&uses.writes).chain(&uses.escapes);
        uses.are_plain() || scopes.iter().any(|scope| users().all(|&user| scope.holds(user)))
    };
    let reads_unseen = |each: Value| {
        each.is_call() && each.may_read() && !is_hint(each) && each.arguments().iter().any(|it| it.ty().is_pointer())
    };
    let has_effects =
        region.instructions().into_iter().any(|each| is_once(each) && (has_effect(each) || reads_unseen(each)));
    (!has_effects && instance.function.instructions().into_iter().filter(|each| each.is_alloca()).all(is_followed))
        .then_some(())?;

    // Bounds that are the same throughout the nest make the new loop part of it.
    let inductions: Vec<Induction> = old.iter().flat_map(|each| each.inductions()).collect();
    let needed: Vec<Value> =
        inductions.iter().flat_map(|each| [each.start, each.step]).chain([old[0].trips()]).collect();
    let root =
        parent.map(|_| shape(0)).filter(|root| needed.iter().all(|&each| hoister.can_hoist(each, &root.scope())));
    let (scope, place) = root.map_or((region.clone(), start), |root| (root.scope(), root.preheader()));
    needed.iter().try_for_each(|&each| hoister.hoist(each, &scope, place.terminator()).map(drop))?;
    let is_early = |each: &Value| each.calls("llvm.stackrestore") && !region.holds(each.operand(0));
    region.instructions().into_iter().filter(is_early).for_each(Value::erase);

    let new = repeat([start, body, end, exit], old[0].trips());
    let blocks: Vec<_> = old.iter().map(|it| (it.header, [it.preheader(), it.body(), it.latch(), it.exit()])).collect();
    inductions.into_iter().for_each(|each| each.phi.replace_all_uses(new.add_induction(each)));
    for (header, [preheader, body, latch, exit]) in blocks {
        preheader.jump_to(body);
        latch.jump_to(exit);
        Block::erase_all(&[header]);
    }
    let (kept, is_root) = (columns.loops[0], columns.parent.is_none() && instance.plan.routine.is_none());
    instance.nest.loops[kept].shape = new;
    let plan = &mut instance.plan;
    (plan.loops[kept].perfectly_nested, plan.loops[kept].rectangular) = (root.is_some(), root.is_some());
    plan.loops[kept].writes_gang_storage = false;
    plan.loops[kept].gpu.vector = columns.loops.iter().any(|&index| plan.loops[index].gpu.vector);
    for &index in BTreeSet::from_iter(columns.loops[1..].iter().chain(&columns.between)).into_iter().rev() {
        plan.remove_loop(index);
        instance.nest.loops.remove(index);
    }
    plan.single_nest |= is_root && plan.is_quiet;
    Some(())
}

/// Makes a loop of the blocks from `body` to `end`.
pub(super) fn repeat([start, body, end, exit]: [Block; 4], trips: Value) -> CountedLoop {
    let [header, latch] = [(); 2].map(|()| start.function().append_block());
    let (at, at_latch) = (Builder::at_end(header), Builder::at_end(latch));
    let counter = at.phi(Type::i64(), &[(Value::i64(0), start)]);
    at.branch(at.slt(counter, trips), body, exit);
    counter.add_incoming(at_latch.add(counter, Value::i64(1)).with_no_signed_wrap(true), latch);
    at_latch.jump(header);
    start.jump_to(header);
    end.jump_to(latch);
    CountedLoop { header }
}

/// Turns a routine into one that calls `merged` if no polynomial of the guard is negative, and else `general`.
pub fn dispatch(hoister: &Hoister, routine: &Instance, guard: &[Poly], [merged, general]: [Function; 2]) -> Option<()> {
    let (function, entry) = (routine.function, routine.function.entry());
    let rest = Scope::of(function.blocks().into_iter().filter(|&block| block != entry).collect());
    let mut symbols = guard.iter().flat_map(Poly::symbols).map(|each| routine.table.symbol(each));
    symbols.try_for_each(|each| hoister.hoist(each, &rest, entry.terminator()).map(drop))?;
    let is_copied = |index: usize| function.has_attribute(Position::Parameter(index), "byval");
    (!(0..function.parameters().len()).any(is_copied) && !entry.instructions().into_iter().any(has_effect))
        .then_some(())?;
    let (last, located) = (function.append_block(), function.instructions().into_iter().find(|each| each.line() != 0));
    let end = Builder::at_end(last).ret(None);
    located.inspect(|&each| end.copy_location_from(each));
    let at = Builder::before(end);
    entry.jump_to(last);
    let holds =
        |all: Value, poly: &Poly| at.and(all, at.sge(evaluate_in_place(&at, &routine.table, poly), Value::i64(0)));
    let call = |callee: Function| _ = at.call(callee, &function.parameters());
    at.either(guard.iter().fold(Value::bool(true), holds), || call(merged), || call(general));
    general.add_attribute(Position::Function, "noinline", 0);
    erase_unreachable(function);
    function.remove_dead_instructions();
    Some(())
}
