//! Making a triangular nest run the box around it, and noting which iterations count.

use super::interior::keep_interior;
use super::replace_variables;
use crate::Instance;
use crate::iteration::Iteration;
use gangway_inspect::code::counted::{CountedLoop, Induction};
use gangway_inspect::code::effects::has_effect;
use gangway_inspect::code::hoist::Hoister;
use gangway_inspect::code::model::Input;
use gangway_inspect::code::slope::{Slope, Slopes};
use gangway_inspect::code::window::holds;
use gangway_llvm::{Cfg, Module, Value};
use gangway_plan::gpu::triangles::{Candidate, Edge};

/// Gives `None`, and changes nothing, if the body does something outside the triangle.
pub fn fill_box(
    (module, inputs, hoister): (&Module, &[Input], &Hoister),
    instance: &mut Instance,
    candidate: &Candidate,
) -> Option<()> {
    let &[.., outer, inner] = &candidate.nest[..] else { return None };
    let [outer, inner] = [outer, inner].map(|index| instance.nest.loops[index].shape);
    let test = match candidate.edge {
        Edge::Tested { comparison, .. } => Some(guarding_branch(inner, instance.table.comparisons[comparison])?),
        _ => None,
    };
    let runs = |difference: i64| {
        test.is_some_and(|(branch, taken)| {
            branch.operand(0).int_predicate().and_then(|it| holds(it, difference)) == Some(taken)
        })
    };
    let (ranges, triangle) = candidate.bounding_box(&instance.plan, [-1, 0, 1].map(runs))?;
    test.inspect(|(branch, taken)| branch.set_operand(0, Value::bool(*taken)));
    if candidate.edge == Edge::Shrinks {
        let (at, mut slopes) = (outer.before(), Slopes::along(module, inputs, outer));
        let firsts = outer.inductions().into_iter().map(|each| (each.phi, each.start)).collect();
        let mut first = Iteration::new(&at, outer.body_scope(), firsts);
        let counter = outer.add_induction(Induction {
            phi: outer.counter(),
            start: Value::i64(0),
            step: Value::i64(-1),
            no_wrap: true,
        });
        replace_variables(inner, |old| {
            let keeps_pace = outer.scope().is_arithmetic_on(&outer.header.phis(), old.start)
                && old.step.as_int().is_some_and(|step| slopes.of(old.start) == Slope::Constant(step));
            let start = if keeps_pace { first.value(old.start) } else { old.value_at(&inner.before(), counter) };
            inner.add_induction(Induction { start, ..old })
        });
    }
    keep_interior(hoister, instance, &candidate.nest, &ranges);
    instance.plan.triangle = Some(triangle);
    Some(())
}

/// The branch on a comparison that all of a loop's effects are behind, and the outcome that leads to them.
fn guarding_branch(shape: CountedLoop, comparison: Value) -> Option<(Value, bool)> {
    let (scope, cfg) = (shape.scope(), Cfg::new(shape.header.function()));
    let branch =
        comparison.users().into_iter().find(|user| user.is_terminator() && user.branch_condition().is_some())?;
    let leads_to_all = |&side: &usize| {
        let next = branch.block().successors()[side];
        let mut effects = scope.instructions().into_iter().filter(|&each| has_effect(each));
        next.predecessors().len() == 1 && effects.all(|each| cfg.dominates(next, each.block()))
    };
    (0..2).find(leads_to_all).map(|side| (branch, side == 0))
}
