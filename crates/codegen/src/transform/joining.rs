//! Making one loop of two that are nested, whose lengths are known at launch.

use super::replace_variables;
use crate::{Instance, closed, guards};
use gangway_inspect::code::counted::Induction;
use gangway_ir::nest::LoopId;
use gangway_llvm::{Type, Value};

/// The outer loop runs all the iterations in their order, and the inner one is left with one. Gives their number, which
/// is divided in the type `width` and must fit that.
pub(super) fn join_loops(instance: &Instance, loops: [LoopId; 2], width: Type) -> Option<Value> {
    let (code, table, zero) = (&instance.plan.code, &instance.table, Value::i64(0));
    let ([outer, inner], before) = (loops.map(|id| table.counted(id)), instance.nest.loops[0].shape.before());
    let trips = |id| {
        Some(before.smax(guards::evaluate(&before, table, code.trips(id)?, &mut closed::on_device(&before)), zero))
    };
    let (rows, columns) = (trips(loops[0])?, trips(loops[1])?);
    let number = outer.add_induction(Induction { phi: zero, start: zero, step: Value::i64(1), no_wrap: true });
    let at = outer.at_start();
    let [dividend, divisor] = [number, columns].map(|each| at.zext(each, width));
    let [row, column] = [at.udiv(dividend, divisor), at.urem(dividend, divisor)].map(|each| at.zext(each, Type::i64()));
    replace_variables(outer, |old| if old.phi == number { number } else { old.value_at(&at, row) });
    let at = inner.at_start();
    replace_variables(inner, |old| old.value_at(&at, column));
    outer.set_trips(before.mul(rows, columns).with_no_signed_wrap(true));
    inner.set_trips(Value::i64(1));
    Some(number)
}
