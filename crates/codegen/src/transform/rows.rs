//! Making a nest of a loop that divides its index by the length of a row.

use super::columns::repeat;
use super::replace_variables;
use crate::{Instance, closed, guards};
use gangway_inspect::code::counted::{CountedLoop, Induction};
use gangway_inspect::code::model::ParallelLoop;
use gangway_ir::{ComparisonKind, Loop, Poly};
use gangway_llvm::{Builder, IntPredicate, Opcode, Type, Value};
use gangway_plan::gpu::rows::Rows;

/// The loop keeps the rows, and a new one inside it runs along each.
pub fn divide_into_rows(instance: &mut Instance, rows: &Rows) {
    let (table, zero) = (&instance.table, Value::i64(0));
    let (outer, before) = (instance.nest.loops[rows.index].shape, &instance.nest.loops[0].shape.before());
    let value = |poly: &Poly| guards::evaluate(before, table, poly, &mut closed::on_device(before));
    let length = value(&rows.length);
    let whole =
        || value(instance.plan.code.trips(instance.plan.loops[rows.index].id).expect("the plan has its length"));
    let count = rows.count.as_ref().map_or_else(
        || before.udiv(before.smax(whole(), zero), before.smax(length, Value::i64(1))),
        |count| {
            let count = value(count);
            before.select(before.slt(zero, count), count, zero)
        },
    );
    let (last, first) = (outer.isolate_steps().first_non_phi(), outer.body().first_non_phi());
    let (start, body, end, exit) = (first.block(), first.split_before(), last.block(), last.split_before());
    let inner = repeat([start, body, end, exit], length);
    let at = inner.at_start();
    replace_variables(outer, |old| {
        let (ty, row) = (old.step.ty(), monomial(before, instance, &rows.length, old.step.ty()));
        let step =
            before.mul(row.unwrap_or_else(|| before.sext(length, ty)), old.step).with_no_signed_wrap(old.no_wrap);
        let row = outer.add_induction(Induction { step, ..old });
        let along = inner.add_induction(Induction { start: ty.zero(), ..old });
        if row.ty().is_pointer() { at.offset(row, along) } else { at.add(row, along).with_no_signed_wrap(old.no_wrap) }
    });
    for (place, spanned) in &rows.divisions {
        let is_quotient = instance.plan.code.comparisons[*place].kind == ComparisonKind::Quotient;
        replace_division(instance, [outer, inner], table.comparisons[*place], is_quotient, [&rows.length, spanned]);
    }
    outer.set_trips(count);
    insert_loop(instance, rows.index, inner);
}

fn counter(shape: CountedLoop, ty: Type) -> Value {
    shape.add_induction(Induction { phi: ty.zero(), start: ty.zero(), step: ty.constant(1), no_wrap: true })
}

/// A product of one term in the type that the source has it in, where a subscript's polynomial can be read from it again.
fn monomial(at: &Builder, instance: &Instance, poly: &Poly, ty: Type) -> Option<Value> {
    let [(scale, factors)] = Vec::from_iter(poly.terms())[..] else { return None };
    let mut early = closed::on_device(at);
    factors.iter().try_fold(ty.constant(scale), |product, &symbol| {
        let factor = early.value(instance.table.symbol(symbol)).filter(|it| it.ty().is_int())?;
        Some(at.mul(product, at.sext(factor, ty)).with_no_signed_wrap(true))
    })
}

fn replace_division(
    instance: &Instance,
    [outer, inner]: [CountedLoop; 2],
    division: Value,
    is_quotient: bool,
    [length, spanned]: [&Poly; 2],
) -> Option<()> {
    let (at, ty) = (Builder::before(division), division.ty());
    if spanned.as_constant() == Some(1) {
        drop_sign_tests(division);
        let shape = if is_quotient { outer } else { inner };
        let narrowings = division.users().into_iter().filter(|it| it.is(Opcode::LLVMTrunc) && it.ty() == Type::i32());
        narrowings.for_each(|each| each.replace_all_uses(counter(shape, each.ty())));
        division.replace_all_uses(counter(shape, ty));
        return Some(());
    }
    let mut result = at.binary(division.opcode()?, counter(outer, ty), monomial(&at, instance, spanned, ty)?);
    if !is_quotient {
        let start = at.mul(result, monomial(&at, instance, length, ty)?).with_no_signed_wrap(true);
        result = at.add(start, counter(inner, ty)).with_no_signed_wrap(true);
    }
    division.replace_all_uses(result);
    Some(())
}

/// Fortran's `modulo` asks whether the two signs differ, and here neither is negative.
fn drop_sign_tests(division: Value) {
    let is_both = |each: &Value| each.is(Opcode::LLVMXor) && each.operands().eq(division.operands());
    let tests = division.operand(0).users().into_iter().filter(is_both).flat_map(Value::users);
    let is_negative =
        |each: &Value| each.int_predicate() == Some(IntPredicate::LLVMIntSLT) && each.operand(1).is_zero();
    Vec::from_iter(tests.filter(is_negative)).into_iter().for_each(|each| each.replace_all_uses(Value::bool(false)));
}

/// Makes a loop the one child of another, as if their directive collapsed them.
fn insert_loop(instance: &mut Instance, parent: usize, shape: CountedLoop) {
    let loops = &mut instance.plan.loops;
    loops.iter_mut().filter_map(|each| each.parent.as_mut()).for_each(|it| *it += usize::from(*it >= parent));
    let mut new = Loop {
        parent: Some(parent),
        depth_in_directive: loops[parent].depth_in_directive + 1,
        perfectly_nested: true,
        rectangular: true,
        reductions: Vec::new(),
        ..loops[parent].clone()
    };
    [&mut new.gpu, &mut new.cpu].into_iter().for_each(|it| it.depth = new.depth_in_directive + 1);
    loops.insert(parent + 1, new);
    let old = instance.nest.loops[parent].clone();
    instance.nest.loops.insert(parent + 1, ParallelLoop { shape, accumulators: Vec::new(), ..old });
}
