//! Turns IR with markers into region trees. All knowledge of Clang's and Flang's IR habits lives here.
//!
//! Each function is taken in three rounds: atomics become LLVM atomics; the loops of routines are lifted; then each
//! host directive is read, outermost first. A compute construct is cut out into a function of its own, whose inputs
//! are traced back to variables, and its parallel loops are brought into the form that [`counted`] describes.
//! What remains of the host function is ordinary IR with a few anchors, for Codegen to turn into runtime calls.

mod atomics;
mod auto;
pub mod check;
mod compute;
mod concurrent;
pub mod counted;
mod deferral;
pub mod describe;
mod directives;
mod do_variables;
pub mod effects;
mod extract;
mod facts;
pub mod hoist;
mod implicit;
mod inline;
pub mod interchange;
mod items;
mod kernels;
mod lifetimes;
mod liveness;
mod locals;
mod loops;
pub mod markers;
pub mod masks;
pub mod memory;
pub mod model;
mod objects;
mod openmp;
mod ownership;
mod privatise;
pub mod recompute;
mod recurrence;
pub mod reduction;
mod references;
mod residency;
mod routines;
mod selection;
mod shape;
pub mod slope;
mod state;
mod survey;
mod tallies;
mod variables;
mod window;

use gangway_directives::{Diagnostic, Language, Span};
use gangway_front::table::Table;
use gangway_llvm::{Function, Module, TargetMachine, Value};
pub use loops::level_name;
use model::Lifted;
pub use residency::{Savings, put_off_work};
pub use routines::Routines;
use std::cell::RefCell;
pub use variables::source_name;

/// What every step needs to know of the file.
pub struct Unit<'a> {
    pub module: &'a Module,
    pub table: &'a Table,
    pub machine: &'a TargetMachine,
    /// `-Msafeptr`: different pointers never overlap.
    pub safe_pointers: bool,
    /// A `parallel` construct may share out inner loops that have no directive.
    pub unmarked_loops: bool,
    pub fuses_loops: bool,
    /// [`gangway_abi::option`] bits.
    pub options: u32,
    pub routines: Routines,
    pub warnings: RefCell<Vec<Diagnostic>>,
}

impl<'a> Unit<'a> {
    pub fn new(
        module: &'a Module,
        table: &'a Table,
        machine: &'a TargetMachine,
        safe_pointers: bool,
        options: u32,
    ) -> Self {
        Self {
            module,
            table,
            machine,
            safe_pointers,
            unmarked_loops: true,
            fuses_loops: true,
            options,
            routines: Routines::find(module, table),
            warnings: RefCell::default(),
        }
    }

    pub fn is_fortran(&self) -> bool {
        self.table.language == Language::Fortran
    }

    fn run_passes(&self, function: Function, passes: &str, span: &Span) -> Result<(), Diagnostic> {
        let failed = |reason| Diagnostic::error(span.clone(), format!("internal error: {reason}"));
        self.machine.run_function_passes(function, passes).map_err(failed)
    }
}

/// The place of an instruction in the file of `near`.
pub fn span_of(instruction: Value, near: &Span) -> Span {
    Span::new(near.file.clone(), if instruction.line() == 0 { near.line } else { instruction.line() })
}

pub fn lift(unit: &Unit) -> Result<Lifted, Vec<Diagnostic>> {
    let (mut lifted, mut errors) = (Lifted::default(), Vec::new());
    markers::erase_shape_calls(unit.module);
    locals::warn_of_unset_scalars(unit);
    openmp::prepare_file(unit);
    check::name_accesses(unit);
    let mut functions = markers::functions_with_markers(unit.module);
    for function in unit.routines.parallel_definitions() {
        if !functions.contains(&function) {
            functions.push(function);
        }
    }
    let mut prepared = Vec::new();
    for function in functions {
        locals::warn_of_unset_reductions(unit, function);
        let mut variables = variables::Variables::gather(unit, function);
        match atomics::lower_all(unit, function).and_then(|()| routines::lift(unit, function, &mut variables)) {
            Ok(routine) => lifted.routines.extend(routine),
            Err(error) => errors.push(error),
        }
        prepared.push((function, variables));
    }
    // Regions inline their callees, so none may still hold a loop's or an atomic's markers.
    let declared = directives::declared_globals(unit, &prepared);
    for (function, mut variables) in prepared {
        let (first, suspects) = (lifted.directives.len(), check::Suspects::gather(unit, function, &variables));
        if errors.is_empty()
            && let Err(error) = directives::lift_all(unit, function, &mut variables, &declared, &mut lifted.directives)
        {
            errors.push(error);
        } else {
            suspects.report(unit, &lifted.directives[first..]);
            check::describe_directives(unit, function, &variables, &lifted.directives[first..]);
        }
    }
    if !errors.is_empty() {
        return Err(errors);
    }
    locals::unmap_on_return(unit, &lifted.directives);
    Ok(lifted)
}
