//! Choosing the compute constructs that may leave work undone: a wait, a launch, or a copy between two arrays.
//!
//! They become sites of [`super`], whose guards settle that work before the host could notice.

use crate::Unit;
use crate::accesses::footprints::{block_behind, copied_inputs, direct_touches};
use crate::accesses::members::Pointers;
use crate::code::effects::{is_inert, touches};
use crate::code::memory::{base_of, is_block_copy};
use crate::code::model::{self, Directive, Footprint, Kernel, Lifted, Work};
use gangway_abi::entry::mode;
use gangway_front::table::Meaning;
use gangway_ir::{Note, Remark};
use gangway_llvm::{Cfg, Function, NaturalLoop, Value};
use gangway_plan::residency::Savings;
use std::collections::HashSet;

/// Sets [`Directive::deferral`] where it is safe given guards, and gives kernels their footprints.
pub fn propose(unit: &Unit, lifted: &mut Lifted, allowed: Savings) {
    let is_copy = |kernel: &Kernel| direct_touches(unit, &kernel.body).and_then(|all| copied_inputs(&all)).is_some();
    let mut kernels = lifted.directives.iter().flat_map(|each| &each.work).flat_map(Work::kernels);
    let alternates = allowed.alternates && kernels.any(is_copy);
    let describes = alternates || allowed.chains;
    for directive in lifted.directives.iter_mut().filter(|_| allowed.batches || describes) {
        let names_device = unit.table.constructs[directive.construct].has_operand(Meaning::DeviceNum);
        let Some(items) = items_of_inputs(unit, directive).filter(|_| !names_device) else { continue };
        directive.deferral = mode::DEFER | if allowed.batches { mode::UNFINISHED } else { 0 };
        for (kernel, (pointers, mut items)) in
            directive.work.iter_mut().flat_map(Work::kernels_mut).zip(items).filter(|_| describes)
        {
            let has_blocks = alternates && kernel.members.is_empty();
            let copied = copied_inputs(&pointers.touched).filter(|_| has_blocks);
            let is_source = |input: usize| copied.is_some_and(|[source, _]| source == input);
            items.sort_by_key(|&(input, _)| !is_source(input));
            let describe = |(input, item): (usize, usize)| {
                let plain = pointers.footprint((input, item))?;
                let block = || block_behind(unit, &kernel.body, &pointers.touched, input, is_source(input));
                Some(Footprint { block: has_blocks.then(block).flatten(), ..plain })
            };
            kernel.footprints = items.into_iter().map(describe).collect::<Option<_>>().unwrap_or_default();
            let blocks = kernel.footprints.iter().filter(|each| each.block.is_some());
            kernel.only_copies = copied.is_some() && blocks.count() == 2;
        }
    }
    let is_plain = |each: Value| !each.is_atomic() && touches(unit.module, each).is_some();
    let may_tile = |kernel: &Kernel| kernel.body.function.instructions().into_iter().all(is_plain);
    for directive in lifted.directives.iter_mut().filter(|_| allowed.tiles) {
        let names_device = unit.table.constructs[directive.construct].has_operand(Meaning::DeviceNum);
        if !names_device && directive.work.iter().flat_map(Work::kernels).any(may_tile) {
            directive.deferral |= mode::GUARDED;
        }
    }
}

/// The pointers that a kernel follows, and the clauses behind them.
type Items = (Pointers, Vec<(usize, usize)>);

/// For each kernel; `None` if one may reach other data.
fn items_of_inputs(unit: &Unit, directive: &Directive) -> Option<Vec<Items>> {
    let work = directive.work.as_ref()?;
    let of_kernel = |kernel: &Kernel| {
        let (pointers, mut items) = (Pointers::of(unit, kernel)?, Vec::new());
        for &index in pointers.followed.keys() {
            let Some(input) = kernel.body.inputs.get(index) else {
                // Only its footprints tell the runtime that a kernel follows members.
                pointers.followed.keys().try_for_each(|&each| pointers.footprint((each, 0)).map(drop))?;
                items.push((index, usize::MAX));
                continue;
            };
            let mut value = base_of(input.value);
            if input.lent.is_some() || value.calls(model::TEMPORARY) {
                continue;
            }
            if let Work::Sequence { control, .. } = work {
                value = base_of(control.input_of(value)?.value);
            }
            items.push((
                index,
                directive.clauses.iter().position(|each| each.result.is_some_and(|(_, device)| device == value))?,
            ));
        }
        Some((pointers, items))
    };
    work.kernels().iter().map(of_kernel).collect()
}

/// Once the sites are chosen: lets launches be held, and says what may become of each copy. Gives the places where
/// held launches must go out.
pub fn conclude(unit: &Unit, directives: &mut [Directive]) -> Vec<Value> {
    let is_async = |each: &Directive| unit.table.constructs[each.construct].has_operand(Meaning::Async);
    let may_hold = |each: &Directive| each.deferral & mode::UNFINISHED != 0;
    let queued: Vec<Value> =
        directives.iter().filter(|each| may_hold(each) && is_async(each)).map(|each| each.begin).collect();
    let mut functions: Vec<Function> = queued.iter().map(|begin| begin.block().function()).collect();
    functions.dedup();
    let loops: Vec<NaturalLoop> =
        functions.into_iter().flat_map(|function| launching_loops(function, &queued)).collect();
    let is_unguarded =
        |each: &&mut Directive| each.deferral & mode::DESCRIBED != 0 && may_hold(each) && !is_async(each);
    directives.iter_mut().filter(is_unguarded).for_each(|each| each.deferral |= mode::HOLD);
    for directive in directives.iter_mut().filter(|each| each.deferral & mode::DEFER != 0) {
        // The host expects no overlap with a synchronous kernel.
        let is_prompt = !is_async(directive) || loops.iter().any(|each| each.blocks.contains(&directive.begin.block()));
        if may_hold(directive) && is_prompt {
            directive.deferral |= mode::HOLD;
        }
        if directive.deferral & mode::HOLD != 0 {
            let remark = Remark::Batched { is_async: is_async(directive) };
            directive.plan.notes.push(Note { line: directive.plan.span.line, remark });
        }
        let kernels = directive.work.iter().flat_map(Work::kernels).zip(&directive.plan.kernels);
        let copies = kernels.filter(|(kernel, _)| kernel.only_copies).map(|(kernel, plan)| {
            let [source, target] =
                [0, 1].map(|side| kernel.body.inputs[kernel.footprints[side].input].name.clone().unwrap_or_default());
            Note { line: plan.line, remark: Remark::CopyLeftOut { source, target } }
        });
        directive.plan.notes.extend(copies.collect::<Vec<_>>());
    }
    let mut seen = HashSet::new();
    let exits = |each: &NaturalLoop| {
        let blocks = each.header.function().blocks().into_iter().filter(|block| each.blocks.contains(block));
        blocks.flat_map(|block| block.successors()).filter(|next| !each.blocks.contains(next)).collect::<Vec<_>>()
    };
    loops.iter().flat_map(exits).filter(|&exit| seen.insert(exit)).map(|exit| exit.first_non_phi()).collect()
}

/// The outermost loops in which the host goes straight from one of the constructs `begins` to the next.
fn launching_loops(function: Function, begins: &[Value]) -> Vec<NaturalLoop> {
    let (all, mut chosen) = (Cfg::new(function).loops(), Vec::<NaturalLoop>::new());
    let launches = |each: &NaturalLoop| begins.iter().any(|begin| each.blocks.contains(&begin.block()));
    let is_quick = |each: Value| {
        let is_short_copy = is_block_copy(each) && each.operand(2).is_constant();
        !each.is_atomic()
            && !each.is_volatile()
            && (!each.is_call() || !each.is_terminator() && is_inert(each) || is_short_copy)
    };
    for each in &all {
        let is_prompt = all.iter().filter(|inner| each.blocks.contains(&inner.header)).all(launches)
            && each.blocks.iter().flat_map(|block| block.instructions()).all(is_quick);
        if is_prompt && !chosen.iter().any(|outer| outer.blocks.contains(&each.header)) {
            chosen.push(each.clone());
        }
    }
    chosen
}
