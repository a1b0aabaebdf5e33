//! Joining two sequential loops.
//!
//! Values that cross from one part of the joined loop to another go through locals, which the next simplification promotes.

use crate::{Instance, closed, guards};
use gangway_inspect::code::counted::{CountedLoop, Induction};
use gangway_inspect::code::effects::has_effect;
use gangway_ir::Poly;
use gangway_llvm::{Block, Builder, IntPredicate, Value};
use gangway_plan::gpu::sweeps::{Join, Moved, Place};
use std::collections::{BTreeMap, HashMap};

/// False if the second needs a value too soon, or the code between them has a branch.
pub fn can_join_sweeps(instance: &Instance, join: &Join) -> bool {
    place_code(join.loops.map(|id| instance.table.counted(id)), join, &by_access(instance, join)).is_some()
}

fn by_access<'a>(instance: &Instance, join: &'a Join) -> HashMap<Value, &'a Moved> {
    join.between.iter().map(|each| (instance.table.accesses[each.id.0], each)).collect()
}

pub fn join_sweeps(instance: &mut Instance, join: &Join) {
    let (table, code, moved) = (&instance.table, &instance.plan.code, by_access(instance, join));
    let shapes @ [first, second] = join.loops.map(|id| table.counted(id));
    let between = place_code(shapes, join, &moved).expect("the loops can be joined");

    let (before, bodies) = (first.before(), shapes.map(CountedLoop::body));
    let ahead = between.iter().filter(|(_, place)| *place == Place::Ahead);
    ahead.for_each(|(each, _)| each.move_before(first.preheader().terminator()));
    let value = |poly: &Poly| guards::evaluate(&before, table, poly, &mut closed::on_device(&before));
    let (counter, steps) = (first.counter(), shapes.map(CountedLoop::isolate_steps));
    let ends = steps.map(|block| block.predecessors()[0]);
    let (starts, mut late_starts) = ([first.preheader(), second.preheader()], Vec::new());
    for side in 0..2 {
        for carried in shapes[side].carried() {
            let start = carried.incoming_from(starts[side]);
            let is_within = between.iter().any(|(each, place)| Some(*each) == start && *place != Place::Ahead);
            late_starts.extend(through_local(shapes[side], carried, (&before, is_within), ends[side]));
        }
        let body = shapes[side].body_scope();
        for old in shapes[side].inductions() {
            let start =
                if join.starts[side] == 0 { old.start } else { old.advance(&before, old.start, -join.starts[side]) };
            let new = first.add_induction(Induction { start, ..old });
            old.phi.replace_uses_if(new, |user| body.holds(user) && user.block() != steps[side]);
        }
    }

    let runs = |at: &Builder, side: usize| {
        let end = code.trips(join.loops[side]).map(|trips| trips + join.starts[side]).filter(|end| *end != join.trips);
        let has_started = at.compare(IntPredicate::LLVMIntSGT, counter, Value::i64(join.starts[side] - 1));
        let tests = (join.starts[side] > 0)
            .then_some(has_started)
            .into_iter()
            .chain(end.map(|end| at.slt(counter, value(&end))));
        tests.reduce(|a, b| at.and(a, b)).unwrap_or(Value::bool(true))
    };
    let [top, middle] = [(); 2].map(|()| first.header.function().append_block());
    for (side, (from, past)) in [(top, middle), (middle, steps[0])].into_iter().enumerate() {
        let at = Builder::at_end(from);
        at.branch(runs(&at, side), bodies[side], past);
        ends[side].jump_to(past);
    }
    first.header.redirect(bodies[0], top);
    if code.trips(join.loops[0]) != Some(&join.trips) {
        let (trips, zero) = (value(&join.trips), Value::i64(0));
        first.set_trips(before.select(before.slt(zero, trips), trips, zero));
    }
    starts[1].jump_to(second.exit());
    Block::erase_all(&[second.header, steps[1]]);

    let (at, mut statements) = (Builder::before(middle.terminator()), BTreeMap::<_, Vec<Value>>::new());
    for (instruction, place) in &between {
        if let Place::Within(rank, iteration) = place {
            statements.entry((rank, iteration)).or_default().push(*instruction);
            // The stores that start the second loop's locals follow their values.
            let stores = late_starts.iter().filter(|store| store.operand(0) == *instruction);
            statements.entry((rank, iteration)).or_default().extend(stores);
        }
    }
    for (&(_, iteration), instructions) in &statements {
        let (due, mut anchor) = (value(iteration), counter);
        at.when(at.eq(counter, due), || anchor = at.freeze(counter));
        for &instruction in instructions {
            instruction.move_before(anchor);
            if let Some((step, (address, _))) =
                moved.get(&instruction).and_then(|it| it.step.as_ref()).zip(instruction.accessed())
            {
                let here = Builder::before(instruction);
                let following = here.offset(address, here.mul(here.sub(counter, due), value(step)));
                instruction.set_operand(usize::from(instruction.is_store()), following);
            }
        }
    }
    for instruction in statements.into_values().flatten() {
        if instruction.users().iter().any(|user| user.block() != instruction.block()) {
            instruction.demote_to_stack().inspect(|&local| _ = before.store(instruction.ty().zero(), local));
        }
    }
    let line = instance.plan.code.loops[join.loops[1].0].line;
    instance.plan.joined.push(line);
}

/// The code between the loops, with where it goes.
fn place_code(
    [first, second]: [CountedLoop; 2],
    join: &Join,
    moved: &HashMap<Value, &Moved>,
) -> Option<Vec<(Value, Place)>> {
    let next = |block: &Block| <[Block; 1]>::try_from(block.successors()).ok().map(|[next]| next);
    let way = std::iter::successors(Some(first.exit()), next).take_while(|block| block.predecessors().len() == 1);
    let (way, later) = (Vec::from_iter(way), second.scope());
    // Block copies are no described accesses.
    let is_hidden = |each: Value| each.is_call() && each.arguments().iter().any(|it| it.ty().is_pointer());
    let is_plain = !first.scope().instructions().into_iter().chain(later.instructions()).any(is_hidden);
    (way.last() == Some(&second.preheader()) && is_plain).then_some(())?;

    let mut places: HashMap<Value, Place> = first.header.phis().into_iter().map(|phi| (phi, Place::Behind)).collect();
    let mut code = Vec::new();
    for each in way.iter().flat_map(|block| block.instructions()).filter(|each| !each.is_terminator()) {
        let needed = each.operands().filter_map(|operand| places.get(&operand)).max().cloned().unwrap_or(Place::Ahead);
        let place = match moved.get(&each) {
            Some(moved) => Some(moved.place.clone())
                .filter(|place| needed <= *place && !each.is_atomic() && !each.is_volatile())?,
            None => Some(needed)
                .filter(|_| !has_effect(each) && !each.is_phi() && !is_hidden(each) && each.accessed().is_none())?,
        };
        places.insert(each, place.clone());
        code.push((each, place));
    }
    let inductions: Vec<Value> = second.inductions().iter().flat_map(|each| [each.start, each.step]).collect();
    let is_in_time = |(value, place): (&Value, &Place)| match place {
        Place::Ahead => true,
        Place::Within(rank, _) if *rank <= join.starts[1] && !inductions.contains(value) => true,
        _ => value.users().into_iter().all(|user| !later.holds(user)),
    };
    places.iter().all(is_in_time).then_some(code)
}

/// Keeps a value that a loop carries in a local. `end` ends the loop's body. Gives the store that starts it, if that
/// is not ahead of the loops.
pub(super) fn through_local(
    shape: CountedLoop,
    phi: Value,
    (before, starts_within): (&Builder, bool),
    end: Block,
) -> Option<Value> {
    let [start, next] = [shape.preheader(), shape.latch()].map(|block| phi.incoming_from(block).unwrap_or(phi));
    let (local, scope) = (before.local(phi.ty()), shape.scope());
    before.store(if starts_within { phi.ty().zero() } else { start }, local);
    Builder::before(end.terminator()).store(next, local);
    phi.replace_uses_if(shape.after().load(phi.ty(), local), |user| !scope.holds(user));
    phi.replace_and_erase(shape.at_start().load(phi.ty(), local));
    starts_within.then(|| Builder::after(start).store(start, local))
}
