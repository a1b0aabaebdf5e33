//! What `-fsanitize=acc` and `-gpu=autocompare` add to a file.
//!
//! Before Lift changes anything, [`name_accesses`] notes on each access which variable the source means. The note
//! goes wherever the instruction does, and tells the program's own accesses from those that the compiler adds.
//! After Codegen, [`instrument_host`] announces those that are left on the host.

mod describe;
mod host;
mod misuse;
mod roots;

pub use crate::state::local_name;
pub use host::instrument_host;
pub(crate) use misuse::Suspects;

use crate::Unit;
use crate::memory::{is_block_copy, written_address};
use crate::model::{Directive, Work};
use crate::variables::Variables;
use gangway_abi::option::{AUTOCOMPARE, SANITIZE};
use gangway_llvm::{Function, IDLE_LOAD as IDLE, VARIABLE_NAMES as NAMES, Value};

pub(crate) fn name_accesses(unit: &Unit) {
    if unit.options & SANITIZE == 0 {
        return;
    }
    for function in unit.module.functions().into_iter().filter(|function| !function.is_declaration()) {
        let variables = Variables::as_described(function);
        let name = |address: Value| {
            let root = address.ty().is_pointer().then(|| roots::find(unit, &variables, address)).flatten();
            root.map_or(String::new(), |root| root.name)
        };
        for instruction in function.instructions() {
            if let Some((address, _)) = instruction.accessed() {
                instruction.set_note(NAMES, &name(address));
            } else if is_block_copy(instruction)
                || written_address(instruction).is_some()
                || instruction.is_call() && !instruction.calls("llvm.")
            {
                instruction
                    .set_note(NAMES, &instruction.arguments().into_iter().map(name).collect::<Vec<_>>().join("\t"));
            }
        }
    }
}

/// The directives must be of `function`.
pub(crate) fn describe_directives(unit: &Unit, function: Function, variables: &Variables, directives: &[Directive]) {
    if unit.options & (SANITIZE | AUTOCOMPARE) != 0 {
        directives.iter().for_each(name_passed_scalars);
        describe::clauses(unit, function, variables, directives);
    }
}

/// Makes the host's reads of the scalars that `parallel` and `serial` take by value count as the program's.
fn name_passed_scalars(directive: &Directive) {
    let Some(Work::Kernel(kernel)) = &directive.work else { return };
    for input in kernel.body.used_inputs().into_iter().map(|(index, _)| &kernel.body.inputs[index]) {
        if let Some(name) = input.name.as_ref().filter(|_| input.value.is_load() && !input.value.ty().is_pointer()) {
            input.value.set_note(NAMES, name);
        }
    }
}

/// Makes the load and the store of a scalar that a loop keeps in memory stand for its assignment in the source.
pub(crate) fn name_shared_scalar(name: &str, [load, store]: [Value; 2], is_read: bool) {
    let assignment = source_of(store.operand(0));
    for access in [load, store] {
        access.set_note(NAMES, name);
        assignment.inspect(|&source| access.copy_location_from(source));
    }
    if !is_read {
        load.set_note(IDLE, "");
    }
}

/// The nearest instruction with a line among those that a value is chosen from.
pub fn source_of(value: Value) -> Option<Value> {
    let (mut seen, mut next) = (vec![value], 0);
    while let Some(&each) = seen.get(next) {
        if each.is_instruction() && !each.is_phi() && each.line() != 0 {
            return Some(each);
        }
        let choices = each.is_phi().then(|| each.operands()).into_iter().flatten();
        seen.extend(choices.filter(|choice| !seen.contains(choice)).collect::<Vec<_>>());
        next += 1;
    }
    None
}
