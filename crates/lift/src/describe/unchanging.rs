//! Finding the loads of memory that nothing in a kernel writes.

use crate::Unit;
use crate::accesses::alias::Aliases;
use crate::code::effects::{Touch, touches};
use crate::code::memory::base_of;
use crate::code::model::{Body, UNCHANGING};
use gangway_llvm::{Metadata, Value};
use std::collections::HashMap;

pub fn mark_unchanging_loads(unit: &Unit, body: &Body) {
    let all: Option<Vec<Vec<Touch>>> =
        body.function.instructions().into_iter().map(|each| touches(unit.module, each)).collect();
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
