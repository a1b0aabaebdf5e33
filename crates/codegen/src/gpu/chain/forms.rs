//! Rewrites of a kernel's copy that show it to be a stencil. They serve only its stages, so they need not be fast.

use crate::closed::{self, is_arithmetic};
use crate::{Instance, guards};
use gangway_inspect::code::counted::{CountedLoop, Induction};
use gangway_inspect::code::hoist::is_division;
use gangway_inspect::code::memory::{base_of, is_block_copy};
use gangway_inspect::code::model::{Body, Input, ParallelLoop, input_index};
use gangway_inspect::code::recompute::{Recomputer, Source};
use gangway_ir::chain::{Fold, Rim};
use gangway_ir::nest::LoopId;
use gangway_ir::{Loop, Origin, Poly, Reference, Symbol};
use gangway_lift::describe::{Polynomials, SideTable, folds};
use gangway_llvm::{Builder, Cfg, Module, Opcode, Type, Value};
use std::cell::RefCell;
use std::collections::HashSet;

const MOST_COPIED_BYTES: i64 = 128;

/// Has each loop make one iteration, whose number `counter` gives from the loop's place in the list.
pub(super) fn run_once(shapes: &[CountedLoop], counter: impl Fn(&Builder, usize) -> Value) {
    let loops: Vec<_> =
        shapes.iter().map(|it| (it.inductions(), [it.header, it.body(), it.latch(), it.exit()])).collect();
    let mut replacements = Vec::new();
    for (index, (inductions, [header, ..])) in loops.iter().enumerate() {
        let at = Builder::before(header.first_non_phi());
        let counter = counter(&at, index);
        replacements.extend(inductions.iter().map(|each| {
            let value = each.value_at(&at, counter);
            (
                each.phi,
                if value.is(Opcode::LLVMAdd) && counter.is_constant() {
                    value.with_no_signed_wrap(each.no_wrap)
                } else {
                    value
                },
            )
        }));
    }
    replacements.into_iter().for_each(|(phi, value)| phi.replace_and_erase(value));
    for (_, [header, body, latch, exit]) in loops {
        header.jump_to(body);
        latch.jump_to(exit);
        exit.rename_predecessor(header, latch);
    }
}

/// A copy that makes one iteration of a parallel loop, which must have no reduction.
pub fn one_iteration(instance: &Instance, id: LoopId, number: i64) -> Instance {
    let mut copy = instance.copy("gw.source");
    if let Some(index) = copy.plan.parallel(id) {
        copy.plan.remove_loop(index);
        run_once(&[copy.nest.loops.remove(index).shape], |_, _| Value::i64(number));
    }
    copy
}

fn is_sum_or_product(value: Value) -> bool {
    use Opcode::*;
    matches!(value.opcode(), Some(LLVMAdd | LLVMSub | LLVMMul | LLVMShl | LLVMSExt)) && value.is_instruction()
}

/// Those, and the parts of a trip count that keep it from being negative.
fn is_host_term(value: Value) -> bool {
    let is_sign =
        |test: Value| test.is(Opcode::LLVMICmp) && test.operand(0).is_zero() && test.operand(1).ty() == Type::i64();
    let is_trips = value.is(Opcode::LLVMSelect) && is_sign(value.operand(0)) && value.operand(2).is_zero();
    is_sum_or_product(value) || value.is_instruction() && (is_trips || is_sign(value))
}

/// The host's part of a `kernels` construct works out some of a kernel's subscripts. This gives the kernel the numbers
/// that those are made of, as inputs that only [`repeat_host_arithmetic`] reads.
pub fn pass_host_terms(control: &Body, kernel: &mut Body) {
    let (mut pending, mut seen): (Vec<Value>, _) =
        (kernel.inputs.iter().map(|input| input.value).collect(), HashSet::new());
    while let Some(value) = pending.pop() {
        if is_host_term(value) {
            pending.extend(value.operands().filter(|&part| !part.is_constant() && seen.insert(part)));
        } else if kernel.inputs.iter().all(|input| input.value != value) {
            kernel
                .inputs
                .push(Input { likely: control.input_of(value).and_then(|input| input.likely), ..Input::of(value) });
        }
    }
}

/// Gives the inputs that it then reads.
pub fn repeat_host_arithmetic(module: &Module, body: &Body) -> Vec<usize> {
    let index_of = |value: Value| body.inputs.iter().position(|input| input.value == value);
    let (at, read) = (Builder::before(body.function.entry().first_non_phi()), RefCell::new(Vec::new()));
    let mut recomputer = Recomputer::new(&at, |value| match index_of(value) {
        _ if value.is_constant() => Source::Ready(value),
        _ if is_host_term(value) => Source::Copied,
        Some(index) => Source::Ready(body.read_input(module, *read.borrow_mut().push_mut(index))),
        None => Source::Unavailable,
    });
    let calls = body.used_inputs().into_iter().filter(|&(index, _)| is_host_term(body.inputs[index].value));
    let values: Vec<(Value, Value)> =
        calls.filter_map(|(index, call)| Some((call, recomputer.value(body.inputs[index].value)?))).collect();
    values.into_iter().for_each(|(call, value)| call.replace_and_erase(value));
    // The copies have the host's places.
    let entry = body.function.entry();
    entry
        .instructions()
        .into_iter()
        .filter(|&each| is_host_term(each))
        .for_each(|each| each.copy_location_from(entry.terminator()));
    read.take()
}

/// Makes a nest of one loop over a grid that finds its row and column by division. False unless it is that.
pub fn unflatten(module: &Module, instance: &mut Instance) -> bool {
    use Opcode::*;
    let [ParallelLoop { shape, .. }] = instance.nest.loops[..] else { return false };
    let (mut polynomials, scope) = (Polynomials::new(module), shape.body_scope());
    let counter = Poly::from(polynomials.add_loop(shape));
    let mut divisions: Vec<Value> = scope.instructions().into_iter().filter(|&each| is_division(each)).collect();
    divisions.retain(|each| polynomials.number(each.operand(0)) == counter && closed::is_closed(each.operand(1)));
    let Some(pitch) = divisions.first().map(|each| each.operand(1)) else { return false };
    let (at, width) = (shape.before(), polynomials.number(pitch));
    let rows = polynomials.trips(shape.trips()).divide_exactly(&width);
    divisions.retain(|each| polynomials.number(each.operand(1)) == width);
    let (table, mut exact) =
        (SideTable { symbols: polynomials.symbols, ..SideTable::default() }, closed::on_device(&at));
    let mut count = |poly: Option<&Poly>| guards::try_evaluate(&at, &table, poly?, &mut exact);
    let (Some(rows), Some(width)) = (count(rows.as_ref()), count(Some(&width))) else { return false };

    let (inductions, latch, function) = (shape.inductions(), shape.isolate_steps(), instance.function);
    let [preheader, header, start, next, exit] = std::array::from_fn(|_| function.append_block());
    let (body, at) = (shape.body(), Builder::at_end(preheader));
    latch.predecessors().into_iter().for_each(|last| last.redirect(latch, next));
    shape.header.redirect(body, preheader);
    body.rename_predecessor(shape.header, start);
    for (block, target) in [(preheader, header), (start, body), (next, header), (exit, latch)] {
        Builder::at_end(block).jump(target);
    }
    at.move_to_end(header);
    let column = at.phi(Type::i64(), &[(Value::i64(0), preheader)]);
    at.branch(at.slt(column, width), start, exit);
    column.add_incoming(Builder::before(next.terminator()).add(column, Value::i64(1)).with_no_signed_wrap(true), next);
    shape.set_trips(rows);

    let (inner, at) = (CountedLoop { header }, Builder::before(start.terminator()));
    let counting = |shape: CountedLoop, ty: Type| {
        shape.add_induction(Induction { phi: ty.zero(), start: ty.zero(), step: ty.constant(1), no_wrap: true })
    };
    let exactly = |value: Value| {
        if is_sum_or_product(value) && !value.is(LLVMSExt) { value.with_no_signed_wrap(true) } else { value }
    };
    for division in divisions {
        let is_column = division.is(LLVMSRem) || division.is(LLVMURem);
        division.replace_and_erase(counting(if is_column { inner } else { shape }, division.ty()));
    }
    for each in inductions {
        let (ty, keeps) = (each.step.ty(), |value: Value| if each.no_wrap { exactly(value) } else { value });
        let pitch = closed::on_device(&at).value(pitch).map(|pitch| at.sext(pitch, ty)).unwrap_or(pitch);
        let steps = keeps(at.add(keeps(at.mul(counting(shape, ty), pitch)), counting(inner, ty)));
        let advance = keeps(at.mul(steps, each.step));
        let value = if each.phi.ty().is_pointer() {
            at.offset(each.start, advance)
        } else {
            keeps(at.add(each.start, advance))
        };
        each.phi.replace_uses_if(value, |user| ![shape.header, latch].contains(&user.block()));
    }
    let (accumulators, locals, dense, read_once) = Default::default();
    instance.nest.loops.push(ParallelLoop { shape: inner, accumulators, locals, dense, read_once });
    instance.plan.loops.push(Loop { parent: Some(0), reductions: Vec::new(), ..instance.plan.loops[0].clone() });
    true
}

/// The same as a `select`, if a value is a phi that only arithmetic on one side of a branch leads to.
fn as_select(phi: Value) -> Option<Value> {
    let [(chosen, side), (otherwise, top)] = phi.is_phi().then(|| phi.incoming())?[..] else { return None };
    let (branch, mut work) = (top.terminator(), side.instructions());
    work.pop();
    let is_harmless = |each: &Value| each.is_speculatable() && !each.may_read() && !each.is_phi();
    (side.predecessors() == [top] && top.successors() == [side, phi.block()] && work.iter().all(is_harmless))
        .then_some(())?;
    work.iter().for_each(|each| each.move_before(branch));
    Some(Builder::before(branch).select(branch.branch_condition()?, chosen, otherwise))
}

/// Has an innermost loop that takes every other cell, from a start that depends on its row's parity, go over all cells
/// and test them. `None` unless it is that.
pub fn fill_chequers(module: &Module, instance: &Instance) -> Option<()> {
    let (shapes, mut polynomials): (Vec<CountedLoop>, _) =
        (instance.nest.loops.iter().map(|it| it.shape).collect(), Polynomials::new(module));
    let (&shape, outer) = shapes.split_last().filter(|(_, outer)| !outer.is_empty())?;
    let counters: Vec<Symbol> = outer.iter().map(|&each| polynomials.add_loop(each)).collect();
    let is_used = |each: &Induction| {
        each.phi
            .users()
            .iter()
            .any(|user| user.block() != shape.header && Some(*user) != each.phi.incoming_from(shape.latch()))
    };
    let [own] = shape.inductions().into_iter().filter(is_used).collect::<Vec<_>>()[..] else { return None };
    (own.step.as_int() == Some(2) && own.no_wrap).then_some(())?;
    let start = polynomials.number(own.start);
    let is_parity = |value: Value| {
        value.is(Opcode::LLVMSRem) && value.operand(1).as_int() == Some(2)
            || value.is(Opcode::LLVMAnd) && value.operand(1).as_int() == Some(1)
    };
    let symbol = start.symbols().find(|symbol| is_parity(polynomials.symbols[symbol.0 as usize]))?;
    let (parity, sign) =
        (polynomials.symbols[symbol.0 as usize], start.slope(symbol)?.as_constant().filter(|it| it.abs() == 1)?);
    // A remainder is negative if its dividend is, and that must be least in the first row.
    let row = if parity.is(Opcode::LLVMSRem) { polynomials.number(parity.operand(0)) } else { Poly::default() };
    counters
        .iter()
        .all(|&counter| row.slope(counter).and_then(|it| it.as_constant()).is_some_and(|it| it >= 0))
        .then_some(())?;
    let first_row = counters.iter().fold(row, |row, &counter| row.substitute(counter, &0.into()));

    let (at, table) = (shapes[0].before(), SideTable { symbols: polynomials.symbols, ..SideTable::default() });
    let first_row = guards::try_evaluate(&at, &table, &first_row, &mut closed::on_device(&at))?;
    let trips = as_select(shape.trips()).unwrap_or(shape.trips());
    let with_parity = |bit: i64, value: Value| {
        let source = |part: Value| match part {
            _ if part == parity => Source::Ready(part.ty().constant(bit)),
            _ if part.is_constant() => Source::Ready(part),
            _ if input_index(part).is_some() || is_arithmetic(part) => Source::Copied,
            _ => Source::Unavailable,
        };
        Recomputer::new(&at, source).value(value)
    };
    let end =
        |start: Value, trips: Value| at.add(at.sext(start, Type::i64()), at.sub(at.add(trips, trips), Value::i64(1)));
    let [even, odd] = [0, 1].map(|bit| Some(end(with_parity(bit, own.start)?, with_parity(bit, trips)?)));
    let first = with_parity(i64::from(sign < 0), own.start)?;
    let (even, odd) = (even?, odd?);
    let cells = at.sub(at.smax(even, odd), at.sext(first, Type::i64()));
    let latch = shape.isolate_steps();
    shape.set_trips(at.select(at.sge(first_row, Value::i64(0)), cells, Value::i64(0)));
    let cell = shape.add_induction(Induction { start: first, step: own.step.ty().constant(1), ..own });
    own.phi.replace_uses_if(cell, |user| user.block() != latch);
    let (test, work) = (shape.body(), shape.body().first_non_phi().split_before());
    let (jump, at) = (test.terminator(), Builder::before(test.terminator()));
    let is_due = at.not(at.is_nonzero(at.and(at.xor(cell, own.start), own.step.ty().constant(1))));
    let end = at.select(at.is_nonzero(parity), odd, even);
    at.branch(at.and(is_due, at.slt(at.sext(cell, Type::i64()), end)), work, latch);
    jump.erase();
    Some(())
}

/// Makes loads and stores of the assignments of small structures. False if there are none.
pub fn expand_copies(instance: &Instance) -> bool {
    let is_shared = |copy: &Value| (0..2).any(|side| input_index(base_of(copy.operand(side))).is_some());
    let copies = instance.function.instructions().into_iter().filter(|&each| is_block_copy(each)).filter(is_shared);
    let size = |copy: Value| copy.operand(2).as_int().filter(|bytes| bytes % 4 == 0 && *bytes <= MOST_COPIED_BYTES);
    let copies: Vec<(Value, i64)> = copies.filter_map(|copy| Some((copy, size(copy)?))).collect();
    for &(copy, bytes) in &copies {
        let (at, word) = (Builder::before(copy), if bytes % 8 == 0 { 8 } else { 4 });
        let words = |side: usize| (0..bytes).step_by(word).map(move |offset| (copy.operand(side), offset));
        let load = |(from, offset)| at.load(Type::int(8 * word as u32), at.offset_by(from, offset)).aligned(1);
        for (value, (to, offset)) in words(1).map(load).collect::<Vec<_>>().into_iter().zip(words(0)) {
            at.store(value, at.offset_by(to, offset)).aligned(1);
        }
        copy.erase();
    }
    !copies.is_empty()
}

/// A load that is to become two: a condition, and the addresses where that holds and where it does not.
type Fork = (Value, Value, [Value; 2]);

/// Makes a choice between two loads of a load whose subscript is a choice, as an upwind scheme's is. False if there is none.
pub fn separate_choices(module: &Module, instance: &Instance) -> bool {
    let (code, table, cfg) = (&instance.plan.code, &instance.table, Cfg::new(instance.function));
    let moves = |each: &Reference| instance.plan.loops.iter().all(|own| code.varies(&each.address(), own.id));
    let computed = |each: &Reference| -> Vec<(Symbol, Option<Fold>)> {
        let is_computed =
            |&symbol: &Symbol| matches!(code.origin(symbol), Origin::Computed(loops) if !loops.is_empty());
        each.address().symbols().filter(is_computed).map(|symbol| (symbol, folds::of(module, table, symbol))).collect()
    };
    let loads = || {
        code.references().filter(|each| each.is_common() && !each.access.write && !each.facts.is_atomic).filter(moves)
    };
    let fork = |each: Reference| -> Option<Fork> {
        let (load, symbols) = (table.accesses[each.id.0], computed(&each));
        let at = Builder::before(load);
        if let Some((symbol, _)) = symbols.iter().find(|(_, fold)| fold.is_none()) {
            let (condition, arms) = arms_of(table.symbol(*symbol))?;
            let address = |arm: Value| with_value(&at, &cfg, load, (table.symbol(*symbol), arm));
            return Some((load, condition, [address(arms[0])?, address(arms[1])?]));
        }
        // A view is clamped throughout or not at all.
        let (symbol, fold) =
            symbols.into_iter().find_map(|(symbol, fold)| Some((symbol, fold.filter(|it| it.rim == Rim::Clamped)?)))?;
        let (counter, own) = (code.counter(fold.along), &fold.inside - fold.distance);
        let (step, centre) = (each.address().slope(symbol)?, each.address().substitute(symbol, &own));
        let is_open = |other: Reference| {
            let distance = (other.address() - &centre).divide_exactly(&step).and_then(|it| it.as_constant());
            other.address().uses(counter) && distance.is_some_and(|distance| distance != 0)
        };
        loads().any(is_open).then_some(())?;
        let (shape, offset) = (table.counted(fold.along), each.access.offset.as_ref()?);
        let end = if fold.distance < 0 { 0.into() } else { code.trips(fold.along)? - 1 };
        let bytes = |value| guards::evaluate_in_place(&at, table, &offset.substitute(symbol, value));
        let inside = at.ne(shape.counter(), guards::evaluate_in_place(&at, table, &end));
        Some((load, inside, [&fold.inside, &own].map(|value| at.offset(table.symbol(each.array.symbol), bytes(value)))))
    };
    let forks: Vec<Fork> = loads().filter_map(fork).collect();
    for &(load, condition, [first, second]) in &forks {
        let at = Builder::before(load);
        load.replace_and_erase(at.choose(condition, || at.load(load.ty(), first), || at.load(load.ty(), second)));
    }
    !forks.is_empty()
}

fn arms_of(choice: Value) -> Option<(Value, [Value; 2])> {
    if choice.is(Opcode::LLVMSelect) {
        return Some((choice.operand(0), [choice.operand(1), choice.operand(2)]));
    }
    let [(first, from), (second, other)] = choice.is_phi().then(|| choice.incoming())?[..] else { return None };
    let came = [(Value::bool(true), from), (Value::bool(false), other)];
    (from != other).then(|| (Builder::before(choice).phi(Type::i1(), &came), [first, second]))
}

/// The address of a load, with one value in place of another that it is made from.
fn with_value(at: &Builder, cfg: &Cfg, load: Value, (old, new): (Value, Value)) -> Option<Value> {
    let source = |value: Value| match value {
        _ if is_division(value) => {
            if cfg.is_available(value, load) {
                Source::Ready(value)
            } else {
                Source::Unavailable
            }
        }
        _ if is_arithmetic(value) && input_index(value).is_none() && !value.is(Opcode::LLVMSelect) => Source::Copied,
        _ if cfg.is_available(value, load) => Source::Ready(value),
        _ if is_arithmetic(value) => Source::Copied,
        _ => Source::Unavailable,
    };
    let new = Recomputer::new(at, source).value(new)?;
    Recomputer::new(at, |value| if value == old { Source::Ready(new) } else { source(value) }).value(load.operand(0))
}
