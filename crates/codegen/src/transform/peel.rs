//! Running the first and last iterations of a sequential loop apart from it.

use super::interior::result;
use super::unroll::repeat;
use crate::{Instance, closed, guards};
use gangway_llvm::Value;
use gangway_plan::gpu::ends::Peeling;

pub fn peel(instance: &Instance, peeling: &Peeling) {
    let (table, shape) = (&instance.table, instance.table.counted(peeling.id));
    let (phis, scope) = (shape.header.phis(), shape.scope());
    let later: Vec<Value> = phis.iter().flat_map(|phi| phi.users()).filter(|&user| !scope.holds(user)).collect();
    let ends = repeat(&shape.after(), shape, phis.clone(), peeling.last);
    phis.iter().zip(ends).for_each(|(phi, end)| phi.replace_uses_if(end, |user| later.contains(&user)));
    let starts = phis.iter().filter_map(|phi| phi.incoming_from(shape.preheader())).collect();
    let starts = repeat(&shape.before(), shape, starts, peeling.first);
    phis.iter().zip(starts).for_each(|(phi, start)| phi.set_incoming_from(shape.preheader(), start));

    let (before, trips) = (shape.before(), instance.plan.code.trips(peeling.id).expect("its length is known"));
    shape.set_trips(guards::evaluate(&before, table, &(trips - peeling.last), &mut closed::on_device(&before)));
    for &(index, outcome) in peeling.outcomes.iter().filter(|(index, _)| scope.holds(table.comparisons[*index])) {
        table.comparisons[index].replace_all_uses(result(table.comparisons[index], outcome));
    }
}
