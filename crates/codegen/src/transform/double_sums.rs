//! Making one loop of a sum over two indices, whose terms keep their order.

use super::joining::join_loops;
use crate::Instance;
use gangway_inspect::code::counted::CountedLoop;
use gangway_inspect::code::effects::has_effect;
use gangway_llvm::{Type, Value};
use gangway_plan::gpu::double_sums::DoubleSum;

/// The inner loop is left with one iteration. Gives `None`, and changes nothing, if the outer one does more than run it.
pub fn join_sums(instance: &mut Instance, chosen: &DoubleSum) -> Option<()> {
    let [outer, inner] = chosen.loops.map(|id| instance.table.counted(id));
    only_runs(outer, inner).then_some(())?;
    join_loops(instance, chosen.loops, Type::i32()).map(drop)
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
