//! Making one loop of a sum over two indices, whose terms keep their order.

use super::replace_variables;
use crate::{Instance, closed, guards};
use gangway_inspect::code::counted::{CountedLoop, Induction};
use gangway_inspect::code::effects::has_effect;
use gangway_llvm::{Type, Value};
use gangway_plan::gpu::double_sums::DoubleSum;

/// The inner loop is left with one iteration. Gives `None`, and changes nothing, if the outer one does more than run it.
pub fn join_sums(instance: &mut Instance, chosen: &DoubleSum) -> Option<()> {
    let (code, table) = (&instance.plan.code, &instance.table);
    let ([outer, inner], zero) = (chosen.loops.map(|id| table.counted(id)), Value::i64(0));
    only_runs(outer, inner).then_some(())?;
    let before = instance.nest.loops[0].shape.before();
    let trips = |id| {
        Some(before.smax(guards::evaluate(&before, table, code.trips(id)?, &mut closed::on_device(&before)), zero))
    };
    let (rows, columns) = (trips(chosen.loops[0])?, trips(chosen.loops[1])?);
    let number = outer.add_induction(Induction { phi: zero, start: zero, step: Value::i64(1), no_wrap: true });
    let at = outer.at_start();
    let [term, width] = [number, columns].map(|each| at.zext(each, Type::i32()));
    let [row, column] = [at.udiv(term, width), at.urem(term, width)].map(|each| at.zext(each, Type::i64()));
    replace_variables(outer, |old| if old.phi == number { number } else { old.value_at(&at, row) });
    let at = inner.at_start();
    replace_variables(inner, |old| old.value_at(&at, column));
    outer.set_trips(before.mul(rows, columns).with_no_signed_wrap(true));
    inner.set_trips(Value::i64(1));
    Some(())
}

/// Whether a loop has no effect outside its inner one, and hands that its own running values unchanged.
fn only_runs(outer: CountedLoop, inner: CountedLoop) -> bool {
    let (scope, [ours, theirs]) = (inner.scope(), [outer, inner].map(CountedLoop::carried));
    let instructions = outer.scope().instructions();
    let is_handed = |(&phi, twin): (&Value, Value)| {
        let is_inside = |user: &Value| *user == twin || !outer.scope().holds(*user);
        twin.incoming_from(inner.preheader()) == Some(phi) && phi.users().iter().all(is_inside)
    };
    let next = |phi: &Value| phi.incoming_from(outer.latch()).filter(|next| theirs.contains(next));
    let leaves = |each: &Value| each.users().iter().any(|&user| !scope.holds(user) && !ours.contains(&user));
    ours.len() == theirs.len()
        && ours.iter().all(|phi| next(phi).is_some_and(|twin| is_handed((phi, twin))))
        && !scope.instructions().iter().any(leaves)
        && instructions.iter().all(|&each| scope.holds(each) || !has_effect(each) && !is_changing_load(each))
}

fn is_changing_load(instruction: Value) -> bool {
    instruction.is_load() && instruction.metadata(gangway_inspect::code::model::UNCHANGING).is_none()
}
