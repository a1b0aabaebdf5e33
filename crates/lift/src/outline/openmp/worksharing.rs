//! Narrowing a nest of loops to the iterations of one thread of one team.

use super::fork::Ends;
use super::{is_on_cpu, note, notes};
use crate::Unit;
use crate::code::counted::{self, CountedLoop, Induction};
use crate::code::hoist::{Hoister, sweep};
use crate::code::markers::{Fragment, Marks};
use crate::flang::do_variables;
use gangway_directives::{Diagnostic, Span};
use gangway_front::table::Kind;
use gangway_llvm::{Builder, Cfg, Function, Module, NaturalLoop, Type, Value};
use std::collections::HashSet;

/// `i1 (construct, team, teams, chunk, thread, threads, chunk)`, ahead of the nest: whether it runs the last iteration.
const DEAL: &str = "gw.deal";
/// `void (construct, depth, value)`, in each loop's body, for each value that its header steps.
const STEPPED: &str = "gw.stepped.";

/// In place of a chunk size: one run of iterations for each, or whichever suits the device.
const EVEN_RUNS: i64 = 0;
const UNSPECIFIED: i64 = -1;

/// Asks for a nest to be narrowed. `shares` has the number, the count and the chunk size of the team and the thread.
pub fn ask(unit: &Unit, marks: &Marks, ends: Ends, shares: [((Value, Value), Option<Value>); 2]) -> Value {
    let (at, mut values) = (Builder::before(ends.start), vec![Value::i64(marks.construct as i64)]);
    for (((number, count), chunk), default) in shares.into_iter().zip([EVEN_RUNS, UNSPECIFIED]) {
        let legal = |chunk: Value| if chunk.is_zero() { chunk } else { at.smax(chunk, Value::i64(1)) };
        values.extend([number, count, chunk.map_or(Value::i64(default), legal)]);
    }
    note(unit.module, &at, DEAL, Type::i1(), &values)
}

/// Makes a construct's loops sequential. If they are to be narrowed, notes what their headers step, since a
/// variable of the program's that grows evenly looks just the same, and must count only the thread's own iterations.
pub fn mark_loops(unit: &Unit, marks: &Marks, code: Fragment, is_dealt: bool) {
    let cfg = Cfg::between(code.entry, code.exit);
    let naturals = cfg.loops();
    let Kind::Loop(nest) = &unit.table.constructs[marks.construct].kind else { return };
    for (&depth, &body) in marks.bodies.iter().filter(|&(&depth, _)| is_dealt && depth < nest.gpu.depth) {
        let Some(natural) = counted::innermost(&naturals, body.block()) else { continue };
        let is_step = |store: &Value| store.is_store() && (!unit.is_fortran() || store.operand(1) == body.operand(2));
        let holders = if unit.is_fortran() { code.scope().blocks } else { natural.latches.clone() };
        let at = Builder::before(body);
        for store in holders.iter().flat_map(|block| block.instructions()).filter(is_step) {
            let value = at.load(store.operand(0).ty(), store.operand(1));
            let values = [Value::i64(marks.construct as i64), Value::i64(depth as i64), value];
            note(unit.module, &at, &format!("{STEPPED}{:?}", value.ty()), Type::void(), &values);
        }
    }
    // Each thread has DO variables of its own.
    let first = Builder::before(code.entry.first_non_phi()).freeze(Value::null());
    do_variables::privatise(&Marks { begin: Some(first), ..marks.clone() }, &cfg, &naturals);
    marks.bodies.values().copied().for_each(Value::erase);
}

pub fn all(unit: &Unit, body: Function, hoister: &Hoister, span: &Span) -> Result<(), Diagnostic> {
    for request in body.instructions().into_iter().filter(|each| each.calls(DEAL)).collect::<Vec<_>>() {
        let construct = request.operand(0).as_int().unwrap_or(0) as usize;
        let stepped = notes(body, STEPPED, construct);
        let nest = count_nest(unit.module, hoister, &stepped).ok_or_else(|| {
            let message = "the number of iterations of this parallel loop is not known when it starts";
            Diagnostic::error(unit.table.constructs.get(construct).map_or(span, |each| &each.span).clone(), message)
        })?;
        stepped.into_iter().for_each(Value::erase);
        let is_last = if nest.is_empty() { Value::bool(false) } else { narrow(unit.module, request, &nest) };
        request.replace_and_erase(is_last);
        sweep(body);
    }
    Ok(())
}

/// The loops whose trip counts are known ahead of the outermost, each with the inductions of its header.
fn count_nest(module: &Module, hoister: &Hoister, stepped: &[Value]) -> Option<Vec<(CountedLoop, Vec<Induction>)>> {
    let mut nest: Vec<(CountedLoop, Vec<Induction>)> = Vec::new();
    for depth in 0.. {
        let calls: Vec<Value> =
            stepped.iter().copied().filter(|call| call.operand(1).as_int() == Some(depth)).collect();
        let Some(block) = calls.first().map(|call| call.block()) else { break };
        let naturals = Cfg::new(block.function()).loops();
        let runs_first = |each: &&NaturalLoop| each.header.successors().contains(&block);
        let Some(natural) = counted::innermost(&naturals, block).filter(runs_first) else { break };
        let own = calls.iter().map(|call| call.operand(2)).chain(natural.header.terminator().branch_condition());
        let own = phis_behind(natural, own.collect());
        let latch = *natural.latches.first()?;
        for phi in natural.header.phis().into_iter().filter(|phi| !own.contains(phi)) {
            phi.set_incoming_from(latch, Builder::before(latch.terminator()).freeze(phi.incoming_from(latch)?));
        }
        let shape = counted::count(module, hoister, natural).ok()?;
        let is_even = |(outer, _): &(CountedLoop, _)| {
            hoister.hoist(shape.trips(), &outer.scope(), outer.preheader().terminator()).is_some()
        };
        if !nest.first().is_none_or(is_even) {
            break;
        }
        nest.push((shape, shape.inductions().into_iter().filter(|each| own.contains(&each.phi)).collect()));
    }
    Some(nest)
}

/// The phis of a loop's header that these values are computed from.
fn phis_behind(natural: &NaturalLoop, mut pending: Vec<Value>) -> HashSet<Value> {
    let (mut seen, mut phis) = (HashSet::new(), HashSet::new());
    while let Some(value) = pending.pop() {
        match value.defining_block().filter(|block| natural.blocks.contains(block) && seen.insert(value)) {
            Some(block) if value.is_phi() => phis.extend((block == natural.header).then_some(value)),
            Some(_) => pending.extend(value.operands()),
            None => {}
        }
    }
    phis
}

/// Runs the outermost loop once for each of the thread's iterations, and each of the others once inside it.
/// Gives whether the nest's last iteration is among them.
fn narrow(module: &Module, request: Value, nest: &[(CountedLoop, Vec<Induction>)]) -> Value {
    let (outer, one) = (nest[0].0, Value::i64(1));
    let at = outer.before();
    let trips: Vec<Value> = nest.iter().map(|(shape, _)| shape.trips()).collect();
    let total = trips.iter().fold(one, |total, &trips| at.mul(total, trips));
    let share =
        |first: usize, total| Share::of(module, &at, [0, 1, 2].map(|next| request.operand(first + next)), total);
    let team = share(1, total);
    let thread = share(4, team.count);
    let iteration = |at: &Builder, own: Value| team.iteration(at, thread.iteration(at, own));
    let is_last = at.eq(iteration(&at, at.sub(thread.count, one)), at.sub(total, one));
    let is_last = at.and(at.is_nonzero(thread.count), is_last);

    let inside = outer.at_start();
    let mut rest = iteration(&inside, outer.counter());
    for (depth, (shape, inductions)) in nest.iter().enumerate().rev() {
        let index = if depth == 0 { rest } else { inside.urem(rest, trips[depth]) };
        rest = if depth == 0 { rest } else { inside.udiv(rest, trips[depth]) };
        let start = shape.at_start();
        let at = if depth == 0 { &inside } else { &start };
        for induction in inductions {
            induction.phi.replace_and_erase(induction.value_at(at, index));
        }
        shape.set_trips(if depth == 0 { thread.count } else { one });
    }
    is_last
}

/// What one of several gets of some iterations: `count` of them, in chunks that start `gap` apart from `first` on.
struct Share {
    count: Value,
    first: Value,
    chunk: Value,
    gap: Value,
}

impl Share {
    fn of(module: &Module, at: &Builder, [number, sharers, chunk]: [Value; 3], total: Value) -> Self {
        let (zero, one) = (Value::i64(0), Value::i64(1));
        if !matches!(chunk.as_int(), Some(EVEN_RUNS | UNSPECIFIED)) {
            let (first, gap) = (at.mul(number, chunk), at.mul(sharers, chunk));
            let in_last_round = at.umin(at.smax(at.sub(at.urem(total, gap), first), zero), chunk);
            return Self { count: at.add(at.mul(at.udiv(total, gap), chunk), in_last_round), first, chunk, gap };
        }
        let (each, left_over) = (at.udiv(total, sharers), at.urem(total, sharers));
        let count = at.add(each, at.zext(at.ult(number, left_over), Type::i64()));
        // On a GPU neighbouring threads should touch neighbouring memory.
        let in_runs = if chunk.is_zero() { Value::bool(true) } else { is_on_cpu(module, at) };
        let first = at.select(in_runs, at.add(at.mul(number, each), at.umin(number, left_over)), number);
        Self { count, first, chunk: one, gap: at.select(in_runs, one, sharers) }
    }

    /// Which of all the iterations its `own` one is.
    fn iteration(&self, at: &Builder, own: Value) -> Value {
        at.add(at.add(self.first, at.mul(at.udiv(own, self.chunk), self.gap)), at.urem(own, self.chunk))
    }
}
