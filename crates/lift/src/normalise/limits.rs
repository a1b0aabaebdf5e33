//! Reading an inner loop's limits ahead of its nest, such as `grid->nx` or `level(l)%n`, so that the loops can be joined.

use super::loops::Forest;
use crate::Unit;
use crate::code::hoist::{Hoister, move_out};
use crate::code::markers::Scope;
use crate::code::memory::{base_of, is_private, or_zeros};
use crate::code::model::UNCHANGING;
use gangway_llvm::{Builder, Cfg, Value};

/// Loads of unchanging memory must be marked.
pub fn read_ahead(unit: &Unit, hoister: &Hoister, forest: &Forest) {
    for found in &forest.loops {
        let around = Vec::from_iter(std::iter::successors(found.parent, |&index| forest.loops[index].parent));
        let Some(&root) = around.last() else { continue };
        let (root, shape) = (forest.loops[root].shape, found.shape);
        let (scope, place) = (root.scope(), root.preheader().terminator());
        let outer: Vec<_> = around.iter().map(|&index| forest.loops[index].shape).collect();
        // `collapse` promises that the limits stay as they are.
        let is_collapsed = found.directive.is_some_and(|(_, depth)| depth == around.len());
        let is_fixed = |load: Value| is_collapsed || load.metadata(UNCHANGING).is_some();
        let parts = shape.inductions().into_iter().flat_map(|each| [each.start, each.step]).chain([shape.trips()]);
        let mut loads = Vec::new();
        let are_invariant = parts.into_iter().all(|part| gather(hoister, &scope, part, &is_fixed, &mut loads));
        if !are_invariant || loads.is_empty() || !outer.iter().all(|each| hoister.can_hoist(each.trips(), &scope)) {
            continue;
        }
        let cfg = Cfg::new(root.header.function());
        let inner = std::iter::once(shape).chain(outer.iter().copied());
        if !inner.zip(&outer).all(|(inner, outer)| cfg.dominates(inner.header, outer.latch())) {
            continue;
        }
        // The source reads them only if every loop around has an iteration.
        outer.iter().for_each(|each| move_out(each.trips(), &scope, place));
        let at = Builder::before(place);
        let runs = outer.iter().fold(Value::bool(true), |all, each| at.and(all, at.sgt(each.trips(), Value::i64(0))));
        for load in loads {
            move_out(load, &scope, place);
            let at = Builder::before(load);
            load.set_operand(0, or_zeros(unit.module, &at, at.select(runs, load.operand(0), Value::null())));
            load.set_metadata("invariant.load", load.metadata(UNCHANGING));
        }
    }
}

/// Whether a value is the same throughout a scope, but for the `loads` that it adds, each after those that it needs.
fn gather(
    hoister: &Hoister,
    scope: &Scope,
    value: Value,
    is_fixed: &dyn Fn(Value) -> bool,
    loads: &mut Vec<Value>,
) -> bool {
    if hoister.can_hoist(value, scope) || loads.contains(&value) {
        return true;
    }
    let is_plain_load = value.is_load() && !value.is_atomic() && !value.is_volatile();
    let is_limit = is_plain_load && is_fixed(value) && !is_private(base_of(value.operand(0)));
    let is_arithmetic = !value.is_phi() && value.is_speculatable() && !value.may_read();
    let holds = (is_limit || is_arithmetic) && value.operands().all(|it| gather(hoister, scope, it, is_fixed, loads));
    loads.extend((holds && is_limit).then_some(value));
    holds
}
