//! What `-fsanitize=acc` and `-gpu=autocompare` add to a file.
//!
//! Before Lift changes anything, [`name_accesses`] notes on each access which variable the source means. The note
//! goes wherever the instruction does, and tells the program's own accesses from those that the compiler adds.
//! After Codegen, [`instrument_host`] announces those that are left on the host.

mod describe;
mod host;
mod misuse;
pub mod mpi;
mod roots;
pub mod traps;

use gangway_abi::UnitOptions;
use gangway_inspect::Unit;
use gangway_inspect::code::markers::is_marker;
use gangway_inspect::code::memory::{is_block_copy, written_address};
use gangway_inspect::code::model::{Directive, Work};
use gangway_inspect::code::names::name_local;
use gangway_inspect::code::shape::Shape;
use gangway_inspect::source::variables::{Variable, Variables};
use gangway_llvm::{Function, VARIABLE_NAMES as NAMES, Value};
pub use host::instrument_host;
pub use misuse::{Suspects, announce_on_device, warn_of_reductions, warn_of_unset_privates};

pub fn name_accesses(unit: &Unit) {
    if !unit.options.contains(UnitOptions::SANITIZE) {
        return;
    }
    for function in unit.module.functions().into_iter().filter(|function| !function.is_declaration()) {
        let variables = Variables::as_described(function);
        let name = |address: Value| {
            let root = address.ty().is_pointer().then(|| roots::find(unit, &variables, address)).flatten();
            root.map_or(String::new(), |root| root.name)
        };
        if unit.routines.level(function).is_some() || !function.instructions().into_iter().any(is_marker) {
            name_own_variables(unit, function, &variables);
        }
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

/// Where a construct inlines the function, its scalars are then checked like the construct's own.
fn name_own_variables(unit: &Unit, function: Function, variables: &Variables) {
    for local in function.instructions().into_iter().filter(|each| each.is_alloca()) {
        let is_number = |variable: &Variable| matches!(variable.ty.shape(), Shape::Number(..));
        variables.at(unit.module, local).filter(is_number).inspect(|variable| name_local(local, &variable.name));
    }
}

/// The directives must be of `function`.
pub fn describe_directives(unit: &Unit, function: Function, variables: &Variables, directives: &[Directive]) {
    if unit.options.intersects(UnitOptions::SANITIZE | UnitOptions::AUTOCOMPARE) {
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
