//! The file that is being compiled.

use super::routines::Routines;
use gangway_abi::UnitOptions;
use gangway_directives::{Diagnostic, InternalError, Language, Span};
use gangway_front::table::Table;
use gangway_llvm::{Function, Module, TargetMachine, Value};
use std::cell::RefCell;

/// What every step needs to know of the file.
pub struct Unit<'a> {
    pub module: &'a Module,
    pub table: &'a Table,
    pub machine: &'a TargetMachine,
    /// `-Msafeptr`: different pointers never overlap.
    pub safe_pointers: bool,
    /// A `parallel` construct may share out inner loops that have no directive.
    pub unmarked_loops: bool,
    /// Levels in clauses may be overruled where no program could tell.
    pub takes_hints: bool,
    pub fuses_loops: bool,
    pub joins_columns: bool,
    /// A GPU's kernels may take in the parallel routines that they call.
    pub inlines_routines: bool,
    /// [`gangway_abi::option`] bits.
    pub options: UnitOptions,
    pub routines: Routines,
    pub warnings: RefCell<Vec<Diagnostic>>,
}

impl<'a> Unit<'a> {
    pub fn new(
        module: &'a Module,
        table: &'a Table,
        machine: &'a TargetMachine,
        safe_pointers: bool,
        options: UnitOptions,
    ) -> Self {
        Self {
            module,
            table,
            machine,
            safe_pointers,
            unmarked_loops: true,
            takes_hints: true,
            fuses_loops: true,
            joins_columns: false,
            inlines_routines: false,
            options,
            routines: Routines::find(module, table),
            warnings: RefCell::default(),
        }
    }

    pub fn is_fortran(&self) -> bool {
        self.table.language == Language::Fortran
    }

    pub fn run_passes(&self, function: Function, passes: &str, span: &Span) -> Result<(), Diagnostic> {
        let failed = |reason| InternalError { span: span.clone(), reason }.into();
        self.machine.run_function_passes(function, passes).map_err(failed)
    }
}

/// The place of an instruction in the file of `near`.
pub fn span_of(instruction: Value, near: &Span) -> Span {
    Span::new(near.file.clone(), if instruction.line() == 0 { near.line } else { instruction.line() })
}
