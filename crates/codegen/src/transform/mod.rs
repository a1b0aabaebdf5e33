//! Rewrites that serve every target, and that leave a kernel's parallel loops in normal form.

pub mod addresses;
mod alias_scopes;
pub mod columns;
mod compaction;
mod complex;
mod components;
mod contraction;
mod double_sums;
pub mod fuse;
mod heap;
pub mod inline;
pub mod interior;
mod joining;
pub mod kernels;
mod order;
mod peel;
mod rows;
mod simplify;
pub mod sizes;
pub mod split;
pub mod strides;
mod sweeps;
mod temporaries;
mod triangles;
mod unroll;
mod windows;

use crate::{Instance, closed};
pub use alias_scopes::mark_arrays_apart;
pub use compaction::compact;
pub use complex::{divide_by_reals, split_complex_accesses};
pub use components::join_components;
pub use contraction::{mark_stored_products, round_marked_products, rounded, settle_contractions};
pub use double_sums::join_sums;
use gangway_inspect::code::counted::{CountedLoop, Induction};
use gangway_inspect::code::markers::Scope;
use gangway_inspect::code::markers::erase_unreachable;
use gangway_inspect::code::model::{input_calls, input_index};
use gangway_ir::Symbol;
use gangway_ir::nest::LoopId;
use gangway_llvm::{Builder, Value};
pub use heap::localise_temporaries;
pub use order::make_loads_early;
pub use peel::peel;
pub use rows::divide_into_rows;
pub use simplify::simplify;
pub use sweeps::{can_join_sweeps, join_sweeps};
pub use triangles::fill_box;
pub use unroll::{unroll, unroll_up_to};
pub use windows::slide;

/// Gives a symbol that follows from the kernel's inputs a constant value.
pub fn assume(instance: &Instance, symbol: Symbol, value: i64) {
    replace(instance, symbol, instance.table.symbol(symbol).ty().constant(value));
}

/// Gives such symbols the value of one of them.
pub fn assume_equal(instance: &Instance, symbols: &[Symbol]) {
    let (at, table) = (Builder::before(instance.function.entry().first_non_phi()), &instance.table);
    let Some(&kept) = symbols.iter().min_by_key(|&&each| table.symbol(each).ty().bits()) else { return };
    let value = closed::on_device(&at).value(table.symbol(kept)).expect("the symbol follows from the inputs");
    for &symbol in symbols {
        replace(instance, symbol, at.sext(value, table.symbol(symbol).ty()));
    }
}

fn replace(instance: &Instance, symbol: Symbol, value: Value) {
    let known = instance.table.symbol(symbol);
    let twins = input_calls(instance.function).into_iter().filter(|&(index, _)| input_index(known) == Some(index));
    // The new value may be computed from the old.
    let needed = dependencies(value);
    for each in twins.map(|(_, call)| call).chain([known]) {
        each.replace_uses_if(value, |user| each != value && !needed.contains(&user));
    }
}

/// An instruction with all those that it is computed from.
fn dependencies(value: Value) -> Vec<Value> {
    let operands = value.is_instruction().then(|| value.operands()).into_iter().flatten();
    operands.flat_map(dependencies).chain([value]).collect()
}

/// Whether an outermost loop can be left out, since the code after it needs none of its values.
pub fn can_skip(instance: &Instance, id: LoopId) -> bool {
    let scope = instance.table.loops[id.0].map(|shape| shape.scope());
    let keeps_values = |scope: Scope| scope.instructions().into_iter().flat_map(Value::users).all(|it| scope.holds(it));
    instance.plan.parallel(id).is_some() || scope.is_some_and(keeps_values)
}

/// Leaves a kernel with one of its outermost loops.
pub fn keep_nest(instance: &mut Instance, kept: LoopId) {
    let code = &instance.plan.code;
    let others: Vec<_> = code.loop_ids().filter(|&id| id != kept && code.parent(id).is_none()).collect();
    instance.plan.single_nest = instance.plan.parallel(kept).is_some();
    let shapes: Vec<_> = others.iter().map(|&id| instance.table.counted(id)).collect();
    others.into_iter().for_each(|id| instance.make_sequential(id));
    for shape in shapes {
        let (preheader, exit) = (shape.preheader(), shape.exit());
        preheader.jump_to(exit);
    }
    erase_unreachable(instance.function);
    instance.plan.line = instance.plan.loops[0].line;
}

/// Gives the body other values of a loop's variables.
fn replace_variables(shape: CountedLoop, mut value: impl FnMut(Induction) -> Value) {
    let steps = shape.isolate_steps();
    for induction in shape.inductions() {
        let users = induction.phi.users();
        let new = value(induction);
        induction
            .phi
            .replace_uses_if(new, |user| users.contains(&user) && ![shape.header, steps].contains(&user.block()));
    }
}

/// The value of a header's phi in the next iteration, in a copy of the loop's body.
pub(crate) fn next_value(phi: Value, latch: gangway_llvm::Block, copies: &crate::jam::Seeds) -> Value {
    let next = phi.incoming_from(latch).unwrap_or(phi);
    copies.get(&next).map_or(next, |copy| copy[0])
}
