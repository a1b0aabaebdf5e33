//! Making one loop of a loop over cells and the loop over their components.

use super::joining::join_loops;
use crate::{Instance, guards};
use gangway_ir::Poly;
use gangway_llvm::{Builder, Type, Value};
use gangway_plan::gpu::components::Components;

/// The inner loop is left with one iteration. Gives `None`, and changes nothing, if it carries a value.
pub fn join_components(instance: &mut Instance, chosen: &Components) -> Option<()> {
    let (code, table) = (&instance.plan.code, &instance.table);
    table.counted(chosen.components).carried().is_empty().then_some(())?;
    let number = join_loops(instance, [chosen.cells, chosen.components], Type::i64())?;
    for each in chosen.running.iter().map(|&id| code.reference(id)) {
        let (access, counters) =
            (table.accesses[each.id.0], [chosen.cells, chosen.components].map(|id| code.counter(id)));
        let first =
            counters.into_iter().fold(each.access.offset.clone()?, |it, each| it.substitute(each, &Poly::default()));
        let at = Builder::before(access);
        let along = at.mul(number, Value::i64(each.access.bytes.into()));
        let offset = at.add(guards::evaluate_in_place(&at, table, &first), along);
        access.set_operand(usize::from(access.is_store()), at.offset(table.symbol(each.array.symbol), offset));
    }
    instance.make_sequential(chosen.components);
    Some(())
}
