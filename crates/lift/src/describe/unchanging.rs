//! Finding the loads of memory that nothing in a kernel writes.

use crate::Unit;
use crate::accesses::alias::Aliases;
use crate::code::effects::{Touch, touches};
use crate::code::memory::base_of;
use crate::code::model::{Body, Nest, UNCHANGING};
use gangway_ir::Kernel;
use gangway_llvm::{Metadata, Value};
use std::collections::HashMap;

/// The accumulators of a kernel that is one nest, whose results are stored only once all iterations have run.
pub(super) fn final_results(plan: &Kernel, nest: &Nest) -> Vec<Value> {
    let root = nest.loops.first().filter(|_| plan.single_nest && !plan.loops[0].checked);
    root.iter().flat_map(|root| root.accumulators.iter().chain(&nest.accumulators)).map(|each| each.private).collect()
}

pub fn mark_unchanging_loads(unit: &Unit, body: &Body, final_results: &[Value]) {
    let instructions = body.function.instructions().into_iter().filter(|each| !final_results.contains(each));
    let all: Option<Vec<Vec<Touch>>> = instructions.map(|each| touches(unit.module, each)).collect();
    let Some(all) = all.map(|all| all.concat()) else { return };
    // Accesses with one base and one type have one answer, which keeps long kernels quick.
    let kind =
        |touch: &Touch| -> (Value, Option<Metadata>) { (base_of(touch.address), touch.instruction.metadata("tbaa")) };
    let writes: HashMap<_, &Touch> = all.iter().filter(|touch| touch.write).map(|touch| (kind(touch), touch)).collect();
    let (aliases, mut answers) = (Aliases { unit, body: Some(body) }, HashMap::new());
    let is_plain = |touch: &&Touch| touch.instruction.is_load() && !touch.instruction.is_atomic();
    for read in all.iter().filter(is_plain).filter(|read| body.input_of(base_of(read.address)).is_some()) {
        if *answers.entry(kind(read)).or_insert_with(|| writes.values().all(|write| aliases.separate(read, write))) {
            read.instruction.set_metadata(UNCHANGING, Some(Metadata::node(&[])));
        }
    }
}
