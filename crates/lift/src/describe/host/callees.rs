//! Calls of the functions that this file defines, and that have no directives.

use super::effects::{self, Access, Effect};
use super::objects::Objects;
use crate::Unit;
use crate::code::markers::is_marker;
use crate::code::model::Lifted;
use gangway_llvm::{Function, Linkage, Opcode, Position, Value};
use std::collections::HashMap;

/// Longer functions are not worth a second, guarded copy.
const MOST_INSTRUCTIONS: usize = 2000;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Summary {
    /// Touches nothing that can be resident.
    Quiet,
    /// Can be given guards, and need not bring everything back.
    Guardable,
    Unknown,
}

pub struct Callees<'a> {
    unit: &'a Unit<'a>,
    summary: HashMap<Function, Summary>,
    /// The guarded copies that have been made.
    pub guarded: HashMap<Function, Function>,
}

impl<'a> Callees<'a> {
    pub fn new(unit: &'a Unit<'a>, lifted: &Lifted) -> Self {
        let summary = lifted.routines.iter().map(|routine| (routine.function, Summary::Unknown)).collect();
        Self { unit, summary, guarded: HashMap::new() }
    }

    pub fn summary(&mut self, function: Function) -> Summary {
        if let Some(&known) = self.summary.get(&function) {
            return known;
        }
        // What a recursive call finds.
        self.summary.insert(function, Summary::Unknown);
        let summary = self.examine(function);
        self.summary.insert(function, summary);
        summary
    }

    fn examine(&mut self, function: Function) -> Summary {
        let instructions = function.instructions();
        let may_be_replaced =
            matches!(function.value().linkage(), Linkage::LLVMWeakAnyLinkage | Linkage::LLVMLinkOnceAnyLinkage);
        let takes_copies =
            (0..function.parameters().len()).any(|index| function.has_attribute(Position::Parameter(index), "byval"));
        if may_be_replaced
            || takes_copies
            || instructions.len() > MOST_INSTRUCTIONS
            || instructions.iter().any(|&each| is_marker(each) || each.is(Opcode::LLVMIndirectBr))
        {
            return Summary::Unknown;
        }
        let objects = Objects::new(self.unit.module, function, self.unit.is_fortran(), &[]);
        let mut worst = Summary::Quiet;
        for &block in &objects.cfg.order {
            // Failed assertions and exceptions bring everything back, but should not count against the usual path.
            let is_rare = matches!(block.terminator().opcode(), Some(Opcode::LLVMUnreachable | Opcode::LLVMResume));
            for instruction in block.instructions() {
                let summary = self.summary_of(&objects, instruction);
                worst = worst.max(if is_rare { summary.min(Summary::Guardable) } else { summary });
                if worst == Summary::Unknown {
                    return worst;
                }
            }
        }
        worst
    }

    fn summary_of(&mut self, objects: &Objects, instruction: Value) -> Summary {
        match effects::of(objects, instruction) {
            Effect::Calls(callee) => self.summary(callee),
            Effect::Accesses(accesses) if accesses.is_empty() => Summary::Quiet,
            Effect::Accesses(accesses) if accesses.iter().any(Access::releases_all) => Summary::Unknown,
            Effect::Accesses(_) => Summary::Guardable,
        }
    }
}
