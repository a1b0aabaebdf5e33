//! Rewrites of one loop that goes over a whole grid, or over all the components of one.

use super::forms::is_sum_or_product;
use crate::{Instance, closed, guards};
use gangway_inspect::code::counted::{CountedLoop, Induction};
use gangway_inspect::code::hoist::is_division;
use gangway_inspect::code::model::ParallelLoop;
use gangway_ir::chain::Components;
use gangway_ir::{Loop, Poly};
use gangway_lift::describe::{Polynomials, SideTable};
use gangway_llvm::{Builder, Module, Opcode, Type, Value};

fn counting(shape: CountedLoop, ty: Type) -> Value {
    shape.add_induction(Induction { phi: ty.zero(), start: ty.zero(), step: ty.constant(1), no_wrap: true })
}

/// Gives a kernel's one loop a loop inside it. `pitch` is `width` in the type of the subscripts.
fn split(instance: &mut Instance, [rows, width, pitch]: [Value; 3]) -> CountedLoop {
    let shape = instance.nest.loops[0].shape;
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
    let exactly = |value: Value| {
        if is_sum_or_product(value) && !value.is(Opcode::LLVMSExt) { value.with_no_signed_wrap(true) } else { value }
    };
    for each in inductions {
        let (ty, keeps) = (each.step.ty(), |value: Value| if each.no_wrap { exactly(value) } else { value });
        let steps = keeps(at.add(keeps(at.mul(counting(shape, ty), at.sext(pitch, ty))), counting(inner, ty)));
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
    inner
}

/// Makes a nest of one loop over a grid that finds its row and column by division. `None` unless it is that.
pub fn unflatten(module: &Module, instance: &mut Instance) -> Option<()> {
    let [ParallelLoop { shape, .. }] = instance.nest.loops[..] else { return None };
    let (mut polynomials, scope) = (Polynomials::new(module), shape.body_scope());
    let counter = Poly::from(polynomials.add_loop(shape));
    let mut divisions: Vec<Value> = scope.instructions().into_iter().filter(|&each| is_division(each)).collect();
    divisions.retain(|each| polynomials.number(each.operand(0)) == counter && closed::is_closed(each.operand(1)));
    let pitch = divisions.first()?.operand(1);
    let (at, width) = (shape.before(), polynomials.number(pitch));
    let rows = polynomials.trips(shape.trips()).divide_exactly(&width)?;
    divisions.retain(|each| polynomials.number(each.operand(1)) == width);
    let (table, mut exact) =
        (SideTable { symbols: polynomials.symbols, ..SideTable::default() }, closed::on_device(&at));
    let [rows, width] = [rows, width].map(|poly| guards::try_evaluate(&at, &table, &poly, &mut exact));
    let inner = split(instance, [rows?, width?, exact.value(pitch)?]);
    for division in divisions {
        let is_column = division.is(Opcode::LLVMSRem) || division.is(Opcode::LLVMURem);
        division.replace_and_erase(counting(if is_column { inner } else { shape }, division.ty()));
    }
    Some(())
}

/// Makes a nest of one loop over all of an array's components, in which one loop goes over those. It has no iterations
/// unless their number divides the loop's.
pub fn separate_components(instance: &mut Instance, components: Components) {
    let shape = instance.nest.loops[0].shape;
    let (at, count) = (shape.before(), Value::i64(components.count));
    let cells = at.udiv(shape.trips(), count);
    let fits = at.and(at.eq(at.mul(cells, count), shape.trips()), at.ult(cells, Value::i64(i32::MAX.into())));
    let pitch = at.sext(at.select(fits, cells, Value::i64(0)), Type::i32());
    let cells = at.sext(pitch, Type::i64());
    split(instance, if components.are_in_cells { [cells, count, count] } else { [count, cells, pitch] });
}
