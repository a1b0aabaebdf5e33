//! Rewrites of a sweep over every other cell into one that goes over all cells, and tests them.

use super::forms::is_sum_or_product;
use crate::closed::{self, is_arithmetic};
use crate::{Instance, guards};
use gangway_inspect::code::counted::{CountedLoop, Induction};
use gangway_inspect::code::model::input_index;
use gangway_inspect::code::recompute::{Recomputer, Source};
use gangway_ir::{Poly, Symbol};
use gangway_lift::describe::{Polynomials, SideTable};
use gangway_llvm::{Builder, Module, Opcode, Type, Value};

fn is_parity(value: Value) -> bool {
    value.is(Opcode::LLVMSRem) && value.operand(1).as_int() == Some(2)
        || value.is(Opcode::LLVMAnd) && value.operand(1).as_int() == Some(1)
}

/// A remainder is negative if its dividend is, and that must be least in the first row. `rows` are the outer counters.
fn is_never_negative(at: &Builder, mut polynomials: Polynomials, rows: &[Symbol], parity: Value) -> Option<Value> {
    let row = if parity.is(Opcode::LLVMSRem) { polynomials.number(parity.operand(0)) } else { Poly::default() };
    let grows = |&counter: &Symbol| row.slope(counter).and_then(|it| it.as_constant()).is_some_and(|it| it >= 0);
    rows.iter().all(grows).then_some(())?;
    let first = rows.iter().fold(row, |row, &counter| row.substitute(counter, &0.into()));
    let table = SideTable { symbols: polynomials.symbols, ..SideTable::default() };
    Some(at.sge(guards::try_evaluate(at, &table, &first, &mut closed::on_device(at))?, Value::i64(0)))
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
pub fn fill(module: &Module, instance: &Instance) -> Option<()> {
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
    let symbol = start.symbols().find(|symbol| is_parity(polynomials.symbols[symbol.0 as usize]))?;
    let (parity, sign) =
        (polynomials.symbols[symbol.0 as usize], start.slope(symbol)?.as_constant().filter(|it| it.abs() == 1)?);
    let at = shapes[0].before();
    let is_bit = is_never_negative(&at, polynomials, &counters, parity)?;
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
    shape.set_trips(at.select(is_bit, cells, Value::i64(0)));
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

/// Likewise for one that goes over pairs of cells, as a collapsed loop must, and adds its row's parity to its subscripts.
pub fn fill_pairs(module: &Module, instance: &Instance) -> Option<()> {
    let (shapes, mut polynomials) =
        (Vec::from_iter(instance.nest.loops.iter().map(|it| it.shape)), Polynomials::new(module));
    let (&shape, outer) = shapes.split_last().filter(|(_, outer)| !outer.is_empty())?;
    let rows: Vec<Symbol> = outer.iter().map(|&each| polynomials.add_loop(each)).collect();
    let (counter, scope) = (polynomials.add_loop(shape), shape.scope());
    let store = scope.instructions().into_iter().rfind(|each| each.is_store())?;
    let (_, offset) = polynomials.address(store.operand(1));
    let symbol = offset.symbols().find(|symbol| is_parity(polynomials.symbols[symbol.0 as usize]))?;
    let (parity, step) = (polynomials.symbols[symbol.0 as usize], offset.slope(symbol)?.as_constant()?);
    (offset.slope(counter)?.as_constant()? == 2 * step.abs()).then_some(())?;
    let (inductions, ahead) = (shape.inductions(), shapes[0].before());
    inductions.iter().all(|each| each.phi.ty().is_int() && each.step.is_constant()).then_some(())?;
    let (is_bit, pairs) =
        (is_never_negative(&ahead, polynomials, &rows, parity)?, closed::on_device(&ahead).value(shape.trips())?);
    let source = |value: Value| match value {
        _ if !scope.holds(value) => Source::Ready(value),
        _ if is_arithmetic(value) || is_parity(value) => Source::Copied,
        _ => Source::Unavailable,
    };
    let of_row = Recomputer::new(&shape.before(), source).value(parity)?;
    parity.replace_uses_if(of_row, |user| scope.holds(user));

    let latch = shape.isolate_steps();
    shape.set_trips(ahead.select(is_bit, ahead.add(pairs, pairs), Value::i64(0)));
    let (test, work) = (shape.body(), shape.body().first_non_phi().split_before());
    let (jump, at) = (test.terminator(), Builder::before(test.terminator()));
    let exactly = |value: Value| if is_sum_or_product(value) { value.with_no_signed_wrap(true) } else { value };
    // Twice the number of the pair, in a form from which the subscripts' parity cancels.
    let twice = |ty: Type| {
        let cell =
            shape.add_induction(Induction { phi: ty.zero(), start: ty.zero(), step: ty.constant(1), no_wrap: true });
        let bit = at.sext(of_row, ty);
        exactly(at.sub(cell, if step > 0 { bit } else { exactly(at.sub(ty.constant(1), bit)) }))
    };
    for each in inductions {
        let (ty, is_work) = (each.phi.ty(), |user: Value| ![shape.header, latch].contains(&user.block()));
        let doubled = twice(ty);
        let is_doubling = |user: &Value| {
            let by = |factor: i64| user.operands().any(|it| it.as_int() == Some(factor));
            user.is(Opcode::LLVMMul) && by(2) || user.is(Opcode::LLVMShl) && user.operand(1).as_int() == Some(1)
        };
        let is_exact = |user: &Value| each.no_wrap && each.step.as_int() == Some(1) && user.has_no_signed_wrap();
        for user in each.phi.users().into_iter().filter(|&user| is_work(user)).filter(is_doubling).filter(is_exact) {
            let at = Builder::before(user);
            user.replace_and_erase(exactly(at.add(exactly(at.add(each.start, each.start)), doubled)));
        }
        let value = match each.step.as_int() {
            Some(2) if each.no_wrap => exactly(at.add(each.start, doubled)),
            _ => each.value_at(&at, at.lshr(shape.counter(), Value::i64(1))),
        };
        each.phi.replace_uses_if(value, |user| is_work(user) && user.block() != test);
    }
    at.branch(at.not(at.is_nonzero(at.and(twice(Type::i64()), Value::i64(1)))), work, latch);
    jump.erase();
    Some(())
}
