//! Marks Fortran.
//!
//! `source` reads statements, `outline` finds how they nest and what they declare, `walk` turns each directive
//! into constructs and edits, and `rewrite` prints the result.

mod allocatable;
mod associates;
mod atomic;
mod attach;
mod bounds;
mod calls;
mod concurrent;
pub mod cuda;
mod declarative;
mod flang_faults;
mod formats;
mod intents;
mod jumps;
mod labelled;
mod logicals;
mod loops;
mod module_file;
mod names;
mod openmp;
mod openmp_declarations;
mod outline;
mod pointers;
mod preprocessed;
mod repeats;
mod rewrite;
mod slips;
mod source;
mod symbols;
mod syntax;
mod targets;
#[cfg(test)]
mod tests;
mod text;
mod uses;
mod walk;

use std::collections::HashSet;

use gangway_directives::{Diagnostic, Dialect, Language};

pub use self::flang_faults::{Repairs, repairs};
pub use self::preprocessed::{Reading, as_source, first_default_conversion, without_sentinel_lines};
pub use self::source::lost_continuation;
use self::source::{Form, Statement};
pub use self::uses::mentions;
use crate::lower::Builder;
use crate::table::Name;
use crate::{Marked, Options};

/// Replaces the directives of one file by markers. `None` means that there are none: compile the user's own file.
///
/// `preprocessed` is what [`as_source`] makes of the output of
///
/// ```text
/// flang -E -Xflang -fpreprocess-include-lines [-fopenacc] [-fopenmp] (-cpp | -nocpp) FILE
/// ```
///
/// with the user's `-I`, `-D`, `-fbackslash`, source form and line length. `-E` implies `-cpp`, so a file that is not
/// to be preprocessed needs `-nocpp`. With neither `-fopenacc` nor `-fopenmp`, see [`without_sentinel_lines`].
///
/// `file` names the source until the first `#line`.
///
/// Compile the marked text in the source form of the user's file, and without `-fopenacc`:
///
/// ```text
/// flang -x f95 -nocpp (-ffree-form | -ffixed-form -ffixed-line-length=none) [-fopenmp] -I DIR MARKED
/// ```
///
/// `DIR` holds `fortran/gangway_markers.f90`, compiled with `-w`.
///
/// `read_module` gives the bytes of `NAME.mod` from the module search path, or `None` where there is no such file.
pub fn mark(
    preprocessed: &[u8],
    file: &str,
    options: Options,
    read_module: &mut dyn FnMut(&str) -> Option<Vec<u8>>,
) -> Result<Option<Marked>, Vec<Diagnostic>> {
    let statements = source::read(preprocessed, file);
    if !statements.iter().any(|statement| may_need_markers(statement, options)) {
        return Ok(None);
    }
    let mut statements = labelled::to_block_loops(statements);
    if options.openacc {
        attach::calls_to_directives(&mut statements);
    }
    let mut scopes = Vec::new();
    let places = outline::outline(&statements, &mut scopes);
    let procedures = scopes.iter().filter(|scope| scope.kind == outline::ScopeKind::Procedure);
    let defined: HashSet<_> =
        procedures.map(|scope| Name { module: scope.module.clone(), name: scope.name.clone() }).collect();
    let mut builder = Builder::new(Language::Fortran);
    let heading = |scope: &outline::Scope| statements[scope.body.saturating_sub(1)].span.clone();
    module_file::load(&mut scopes, &mut builder.table, heading, read_module).map_err(|error| vec![error])?;
    let imported_routines = builder.table.routines.len();

    let names = names::Names::new(scopes);
    let mut walk = walk::Walk::new(&statements, &places, &names, options, builder);
    walk.run();
    if !walk.errors.is_empty() {
        return Err(walk.errors);
    }
    walk.write_reducers();
    walk.builder.add_host_parallels();
    let Builder { mut table, warnings, .. } = walk.builder;
    table.unseen_names = unseen_names(&statements, &places).into_iter().collect();
    let associates =
        statements.iter().zip(&places).filter(|(_, it)| matches!(it.syntax, Some(syntax::Syntax::Associate(_))));
    table.associate_lines =
        associates.filter_map(|(first, place)| Some(first.span.line..=statements[place.close?].span.line)).collect();
    table.pure_procedures = names.scopes.iter().filter(|scope| scope.pure).map(|scope| scope.name.clone()).collect();
    table.open_ended = names.scopes.iter().flat_map(|scope| scope.symbols.open_ended()).collect();
    table.optional = names.scopes.iter().flat_map(|scope| scope.symbols.optional()).collect();
    // A submodule may define, with no directive of its own, what an interface in its module calls a `routine`.
    let is_separate_routine = |name: &Name| name.module.is_some() && defined.contains(name);
    let is_marked = !table.constructs.is_empty()
        || !table.required_options.is_empty()
        || table.routines.len() > imported_routines
        || table.routines.iter().filter_map(|routine| routine.name.as_ref()).any(is_separate_routine);
    Ok(is_marked.then(|| Marked { text: walk.rewrite.print(&statements), table, warnings }))
}

/// Preprocessed text with a whole statement on each line, as marked text has. Its directives stay.
pub fn reprinted(preprocessed: &[u8], file: &str) -> Vec<u8> {
    rewrite::Rewrite::default().print_with_directives(&source::read(preprocessed, file))
}

fn unseen_names(statements: &[Statement], places: &[outline::Place]) -> HashSet<String> {
    let (mut unseen, mut seen) = (HashSet::new(), HashSet::new());
    let is_parallel = |statement: &Statement| statement.form != Form::Code || statement.code.contains("concurrent(");
    for (index, place) in places.iter().enumerate() {
        if let (Some(syntax::Syntax::Associate(list)), Some(end)) = (place.syntax, place.close) {
            let names = text::split(list, b',').into_iter().filter_map(text::name).map(|(name, _)| name.to_owned());
            if statements[index..end].iter().any(is_parallel) { &mut seen } else { &mut unseen }.extend(names);
        }
    }
    &unseen - &seen
}

fn may_need_markers(statement: &Statement, options: Options) -> bool {
    match statement.form {
        Form::Directive(Dialect::OpenMp) => options.openmp_target,
        Form::Directive(_) => options.openacc,
        Form::Code if statement.code.starts_with("submodule(") => options.openacc || options.openmp_target,
        Form::Code if options.openacc && statement.code.contains("callacc_") => true,
        Form::Code => options.do_concurrent && statement.code.contains("concurrent("),
        Form::Comment => false,
    }
}
