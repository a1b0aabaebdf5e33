//! Leaving a kernel only the interior of its nest, without its tests for the edges, or only the rim.

use super::replace_variables;
use crate::numbering::Rim;
use crate::{Instance, closed, guards};
use gangway_inspect::code::counted::Induction;
use gangway_inspect::code::hoist::Hoister;
use gangway_inspect::code::window::holds;
use gangway_ir::Poly;
use gangway_llvm::{Builder, IntPredicate, Value};
use gangway_plan::gpu::interior::{Interior, Outcome, Range};

/// The first counter of a range, and its length.
fn bounds(at: &Builder, source: &Instance, range: &Range) -> [Value; 2] {
    let mut closed = closed::on_device(at);
    let mut values =
        |all: &[Poly]| Vec::from_iter(all.iter().map(|it| guards::evaluate(at, &source.table, it, &mut closed)));
    let start = values(&range.starts).into_iter().reduce(|a, b| at.smax(a, b));
    let end = values(&range.ends).into_iter().reduce(|a, b| at.select(at.slt(a, b), a, b));
    let (start, end) = start.zip(end).expect("a range has its loop's own bounds");
    [start, at.sub(end, start)]
}

pub fn keep_interior(hoister: &Hoister, instance: &Instance, nest: &[usize], interior: &Interior) {
    let root = instance.nest.loops[nest[0]].shape;
    for (&index, range) in nest.iter().zip(&interior.ranges) {
        let (shape, [first, length]) = (instance.nest.loops[index].shape, bounds(&root.before(), instance, range));
        shape.set_trips(length);
        replace_variables(shape, |old| {
            let (scope, place) = (root.scope(), root.preheader().terminator());
            let is_fixed = [old.start, old.step].iter().all(|&it| hoister.hoist(it, &scope, place).is_some());
            let at = if is_fixed { root.before() } else { shape.before() };
            let start = match first.as_int() {
                Some(steps) => old.advance(&at, old.start, steps),
                None => old.value_at(&at, first).with_no_signed_wrap(old.no_wrap),
            };
            shape.add_induction(Induction { start, ..old })
        });
    }
    for &(index, outcome) in &interior.outcomes {
        let comparison = instance.table.comparisons[index];
        comparison.replace_all_uses(result(comparison, outcome));
    }
}

pub(super) fn result(comparison: Value, outcome: Outcome) -> Value {
    let (at, [left, right]) = (Builder::before(comparison), [0, 1].map(|side| comparison.operand(side)));
    match (outcome, comparison.int_predicate()) {
        (Outcome::Quotient(0), _) => left,
        (Outcome::Quotient(_), _) => at.sub(left, right).with_no_signed_wrap(true),
        (Outcome::Order(order), Some(predicate)) => Value::bool(holds(signed(predicate), order as i64) == Some(true)),
        (Outcome::Order(order), None) if order.is_lt() == comparison.calls("llvm.smin.") => left,
        (Outcome::Order(_), None) => right,
    }
}

/// The same test of two numbers that are not negative.
fn signed(predicate: IntPredicate) -> IntPredicate {
    use IntPredicate::*;
    match predicate {
        LLVMIntULT => LLVMIntSLT,
        LLVMIntULE => LLVMIntSLE,
        LLVMIntUGT => LLVMIntSGT,
        LLVMIntUGE => LLVMIntSGE,
        _ => predicate,
    }
}

/// `cuts` are the interiors that were taken one from another, each with the instance that it was chosen for. The
/// outermost loop then runs all the iterations that they left out, and the others once.
pub fn keep_rim(instance: &Instance, nest: &[usize], cuts: &[(&Instance, &Interior)]) {
    let shapes = Vec::from_iter(nest.iter().map(|&index| instance.nest.loops[index].shape));
    let (before, trips) = (shapes[0].before(), Vec::from_iter(shapes.iter().map(|shape| shape.trips())));
    let mut rim = Rim { starts: vec![Value::i64(0); nest.len()], lengths: trips.clone(), trips };
    for (source, interior) in cuts {
        for (position, [start, length]) in interior.ranges.iter().map(|it| bounds(&before, source, it)).enumerate() {
            (rim.starts[position], rim.lengths[position]) = (before.add(rim.starts[position], start), length);
        }
    }
    let mut counters = Vec::new();
    for (position, &shape) in shapes.iter().enumerate() {
        shape.set_trips(if position == 0 { rim.size(&before) } else { Value::i64(1) });
        let mut at = None;
        replace_variables(shape, |old| {
            let at = at.get_or_insert_with(|| shape.at_start());
            if counters.is_empty() {
                let number = shape.add_induction(Induction { start: Value::i64(0), step: Value::i64(1), ..old });
                counters = rim.counters(at, number, &Vec::from_iter(0..nest.len()));
            }
            old.value_at(at, counters[position])
        });
    }
}
