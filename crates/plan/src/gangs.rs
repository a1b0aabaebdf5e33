//! What a construct's kind and sizes mean for the levels of its loops.

use gangway_directives::{Level, LoopClauses, LoopMode};
use gangway_front::table::Meaning;
use gangway_ir as ir;

/// `sizes` are those that the kernel's clauses give, with their values where those are constants. Of two, the first holds.
pub fn apply_sizes(plan: &mut ir::Kernel, sizes: &[(Meaning, Option<i64>)], is_in_kernels: bool) {
    let has_open_gangs = !sizes.iter().any(|(meaning, _)| matches!(meaning, Meaning::NumGangs(_)));
    if is_in_kernels || plan.single_nest && has_open_gangs {
        imply_gangs(plan);
    }
    let size = |wanted: Meaning| sizes.iter().find(|(meaning, _)| *meaning == wanted).map(|&(_, size)| size);
    plan.sized = !has_open_gangs || size(Meaning::NumWorkers).or(size(Meaning::VectorLength)).is_some();
    plan.vector_length = size(Meaning::VectorLength).flatten();
    let has_one = |meaning| size(meaning).is_none_or(|count| count == Some(1));
    plan.has_variable_lanes = size(Meaning::VectorLength) == Some(None);
    plan.has_workers = !has_one(Meaning::NumWorkers);
    plan.has_one_gang = (!has_open_gangs).then(|| (0..3).all(|dimension| has_one(Meaning::NumGangs(dimension))));
    plan.has_gang_grid = !(1..3).all(|dimension| has_one(Meaning::NumGangs(dimension)));
    if plan.has_one_gang == Some(true) && !plan.has_workers && plan.vector_length == Some(1) {
        let clauses = plan.loops.iter_mut().flat_map(|each| [&mut each.gpu, &mut each.cpu]);
        clauses.for_each(|each| *each = LoopClauses { mode: Some(LoopMode::Seq), ..LoopClauses::default() });
    }
}

/// Nothing in `kernels` may run once in each gang, so only the outermost loop can be the gang loop.
pub fn keep_outermost(plan: &mut ir::Kernel) {
    for inner in plan.loops.iter_mut().filter(|each| each.parent.is_some() && each.depth_in_directive == 0) {
        (inner.gpu.gang, inner.cpu.gang) = (None, None);
    }
}

/// An outermost `worker` or `vector` loop is shared among gangs too, if nothing inside it needs them.
fn imply_gangs(plan: &mut ir::Kernel) {
    let needs_gangs = |each: &ir::Loop| each.gpu.gang.or(each.cpu.gang).is_some() || each.calls == Some(Level::Gang);
    if plan.loops.iter().any(needs_gangs) {
        return;
    }
    for root in plan.loops.iter_mut().filter(|each| each.parent.is_none() && !each.writes_gang_storage) {
        for clauses in [&mut root.gpu, &mut root.cpu].into_iter().filter(|clauses| clauses.worker || clauses.vector) {
            clauses.gang = Some(1);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_vector_loop_gets_gangs_unless_the_construct_counts_them() {
        let gang_after = |sizes: &[(Meaning, Option<i64>)]| {
            let gpu = LoopClauses { vector: true, ..LoopClauses::default() };
            let loops = vec![ir::Loop { gpu, ..Default::default() }];
            let mut plan = ir::Kernel { loops, single_nest: true, ..Default::default() };
            apply_sizes(&mut plan, sizes, false);
            plan.loops[0].gpu.gang
        };
        assert_eq!(gang_after(&[(Meaning::VectorLength, Some(64))]), Some(1));
        assert_eq!(gang_after(&[(Meaning::NumGangs(0), None)]), None);
    }
}
