//! Finding the clauses whose data a compute construct cannot change.

use super::callees::{Callees, Summary};
use crate::code::effects::{self, Use, is_inert};
use crate::code::memory::{roots_of, written_address};
use crate::code::model::{self, Body, Directive, Work};
use crate::code::reduction::ACCUMULATOR;
use gangway_abi::data::{Action, flag};
use gangway_llvm::Value;
use std::collections::HashSet;

/// The host values that the addresses which a construct writes are made from; `None` if it may write anywhere.
fn written(callees: &mut Callees, work: &Work) -> Option<HashSet<Value>> {
    let mut pending = match work {
        Work::Kernel(kernel) => written_inputs(callees, &kernel.body, Vec::new())?,
        Work::Sequence { control, kernels } => {
            let each = kernels.iter().map(|kernel| written_inputs(callees, &kernel.body, Vec::new()));
            let addresses = each.collect::<Option<Vec<_>>>()?.concat();
            written_inputs(callees, control, addresses)?
        }
    };
    let mut sources = HashSet::new();
    while let Some(value) = pending.pop() {
        if sources.insert(value) && value.is_instruction() && !value.is_call() && !value.is_load() {
            pending.extend(value.operands());
        }
    }
    Some(sources)
}

/// The inputs that a body writes through, besides at `addresses`.
fn written_inputs(callees: &mut Callees, body: &Body, mut addresses: Vec<Value>) -> Option<Vec<Value>> {
    for instruction in body.function.instructions().into_iter().filter(|each| each.may_write() && !each.is_load()) {
        if instruction.calls(ACCUMULATOR) || instruction.calls(model::WRITE) {
            addresses.push(instruction.operand(0));
        } else if let Some(address) = written_address(instruction) {
            addresses.push(address);
        } else if !is_inert(instruction) && !writes_nothing(callees, instruction) {
            return None;
        }
    }
    let is_own = |root: &Value| root.is_alloca() || root.calls(ACCUMULATOR) || root.calls(model::TEMPORARY);
    let roots = addresses.into_iter().flat_map(roots_of).filter(|root| !is_own(root));
    roots.map(|root| body.input_of(root).map(|input| input.value)).collect()
}

fn writes_nothing(callees: &mut Callees, call: Value) -> bool {
    let is_quiet =
        |callee: gangway_llvm::Function| !callee.is_declaration() && callees.summary(callee) == Summary::Quiet;
    effects::uses(call).is_some_and(|uses| uses.iter().all(|&(_, how)| how != Use::Writes))
        || call.callee().is_some_and(is_quiet)
}

/// Sets [`flag::READ_ONLY`] on the clauses of a compute construct. False if it may write data that no clause names.
pub fn flag_clauses(callees: &mut Callees, directive: &mut Directive) -> bool {
    let Some(work) = &directive.work else { return false };
    let written = written(callees, work);
    // The pointers that a Fortran kernel reads from memory have clauses of their own, which say if they are written.
    let names_components = directive.clauses.iter().any(|clause| clause.flags & flag::COMPONENTS != 0);
    for clause in &mut directive.clauses {
        // An implicit `copyin` never stands for bytes that are written, even if its address serves other clauses too.
        let is_input = clause.action == Action::CopyIn && clause.flags & flag::IMPLICIT != 0;
        let is_unwritten = match &written {
            Some(written) => is_input || clause.result.is_none_or(|(_, device)| !written.contains(&device)),
            None => is_input && names_components,
        };
        if is_unwritten {
            clause.flags |= flag::READ_ONLY;
        }
    }
    written.is_some()
}
