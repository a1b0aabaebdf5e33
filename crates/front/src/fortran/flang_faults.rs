//! Finds the Fortran that Flang 22 gets wrong or alone refuses, and says it another way.

use gangway_directives::{Diagnostic, Dialect};

use super::module_file::ReadModule;
use super::names::Names;
use super::outline::{Place, outline};
use super::preprocessed::Reading;
use super::rewrite::Rewrite;
use super::source::{self, Form, Statement};
use super::syntax::Do;
use super::text::{self, Context};
use super::{bounds, formats, intents, labelled, logicals, pointers, repeats, targets, uses};

/// What must be done to compile a file correctly.
#[derive(Debug, Default)]
pub struct Repairs {
    /// To be compiled in place of the text, as marked text is.
    pub text: Option<Vec<u8>>,
    /// Flang inlines `cshift` and `eoshift` with a promise that no index arithmetic wraps as unsigned (`nuw`), and then
    /// adds negative numbers. The promise must be taken out of its IR.
    pub has_shifts: bool,
    /// Flang gives a defined assignment a copy of its right side, which is not where the device's data is.
    pub may_have_defined_assignments: bool,
    pub warnings: Vec<Diagnostic>,
}

/// `text` is preprocessed or marked, and `file` names it until the first `#line`. `rename` replaces the modules that
/// Flang cannot read.
pub fn repairs(
    text: &[u8],
    file: &str,
    reading: Reading,
    rename: &mut uses::Rename,
    read_module: &mut ReadModule,
) -> Result<Repairs, Diagnostic> {
    let mut statements = source::read(text, file);
    let formats = statements.iter_mut().filter(|each| each.label.is_some() && each.code.starts_with("format("));
    let mut is_changed = !reading.has_escapes && formats.map(restate_backslashes).fold(false, |any, each| any | each);
    let openmp = statements.iter_mut().filter(|each| each.form == Form::Directive(Dialect::OpenMp));
    is_changed |= openmp.map(restate_differences).fold(false, |any, each| any | each);
    is_changed |= uses::rename(&mut statements, rename)?;
    let mut warnings = intents::allow_changes(&mut statements, read_module);
    warnings.extend(repeats::allow_declarations(&mut statements));
    warnings.extend(bounds::allow_early_use(&mut statements));
    warnings.extend(targets::allow_addresses(&mut statements));
    warnings.extend(logicals::allow_comparison(&mut statements, read_module));
    warnings.extend(pointers::allow_allocated(&mut statements, read_module));
    warnings.extend(formats::allow_missing_commas(&mut statements));
    is_changed |= !warnings.is_empty();
    let has_shifts = statements.iter().any(|each| each.code.contains("cshift") || each.code.contains("eoshift"));
    let may_have_defined_assignments = uses::sees_defined_assignment(&statements, read_module);
    let repairs = Repairs { text: None, has_shifts, may_have_defined_assignments, warnings };
    if !is_changed && statements.iter().all(|statement| locality(statement).is_empty()) {
        return Ok(repairs);
    }
    let statements = labelled::to_block_loops(statements);
    let mut scopes = Vec::new();
    let places = outline(&statements, &mut scopes);
    let (names, mut rewrite) = (Names::new(scopes), Rewrite::default());
    for index in 0..statements.len() {
        is_changed |= restate_locality(&statements, &places, &names, index, &mut rewrite)?;
    }
    Ok(Repairs { text: is_changed.then(|| rewrite.print(&statements)), ..repairs })
}

/// Flang prints a backslash twice from a literal of a FORMAT, but once from a Hollerith constant.
fn restate_backslashes(format: &mut Statement) -> bool {
    let restate = |(_, character, context)| match (character, context) {
        ('\\', Context::Literal(quote)) => format!("{quote},1h\\,{quote}"),
        _ => character.to_string(),
    };
    let restated: String = text::characters(&format.text).map(restate).collect();
    let is_changed = restated != format.text && text::assignment(&format.code).is_none();
    if is_changed {
        format.set_text(restated);
    }
    is_changed
}

/// Flang refuses `reduction(-: x)` in every version of OpenMP. It means the same as `reduction(+: x)`.
fn restate_differences(directive: &mut Statement) -> bool {
    let restate = |(at, character): (usize, char)| {
        let is_operator = character == '-' && directive.text[at + 1..].trim_start().starts_with(':');
        if is_operator { '+' } else { character }
    };
    let restated: String = directive.text.char_indices().map(restate).collect();
    let is_changed = restated != directive.text;
    if is_changed {
        directive.set_text(restated);
    }
    is_changed
}

/// The keyword and the list of each locality specifier of a `do concurrent`.
fn locality(statement: &Statement) -> Vec<(&str, &str)> {
    let concurrent = Do::parse(&statement.code).and_then(Do::concurrent).filter(|_| statement.form == Form::Code);
    let mut rest = concurrent.map_or("", |(_, locality)| locality);
    let next = || {
        let (keyword, after) = text::name(rest)?;
        let (list, after) = text::group(after)?;
        rest = after;
        Some((keyword, list))
    };
    std::iter::from_fn(next).collect()
}

/// Flang looks past an outer loop's `local` variable to the one that it hides, and so crashes on `reduce` and starts
/// `local_init` from the wrong value. One thread needs no `reduce`, and an associate name cannot be looked past.
fn restate_locality(
    statements: &[Statement],
    places: &[Place],
    names: &Names,
    index: usize,
    rewrite: &mut Rewrite,
) -> Result<bool, Diagnostic> {
    let (statement, specifiers) = (&statements[index], locality(&statements[index]));
    let (Some(scope), Some(close)) = (places[index].scope, places[index].close) else { return Ok(false) };
    let is_local = |keyword: &str| keyword.starts_with("local");
    let is_hidden = |variable: &&str| {
        let outer = std::iter::successors(places[index].construct, |&construct| places[construct].construct);
        let mut outer = outer.take(index).flat_map(|construct| locality(&statements[construct]));
        outer.any(|(keyword, list)| is_local(keyword) && list.split(',').any(|local| local == *variable))
    };
    let initialised = specifiers.iter().filter(|(keyword, _)| *keyword == "local_init");
    let hidden: Vec<&str> = initialised.flat_map(|(_, list)| list.split(',')).filter(is_hidden).collect();
    if hidden.is_empty() && specifiers.iter().all(|(keyword, _)| *keyword != "reduce") {
        return Ok(false);
    }
    if let Some(pointer) = hidden.iter().find(|variable| names.symbol(scope, variable).pointer) {
        let message =
            format!("Flang 22 miscompiles `local_init({pointer})` of a pointer that an outer loop makes local");
        return Err(Diagnostic::error(statement.span.clone(), message).with_help("use another pointer in this loop"));
    }

    let written: usize = specifiers.iter().map(|(keyword, list)| keyword.len() + list.len() + "()".len()).sum();
    let header = Do::parse(&statement.code).and_then(Do::concurrent).filter(|(_, all)| all.len() == written);
    if header.is_none() {
        return Ok(false);
    }
    let kept = specifiers.iter().filter(|(keyword, _)| is_local(keyword));
    let kept: String = kept.map(|(keyword, list)| format!(" {keyword}({list})")).collect();
    let mut lines = vec![format!("{}{kept}", without_last(&statement.text, written))];
    if !hidden.is_empty() {
        let pairs: Vec<String> = hidden.iter().map(|variable| format!("{variable} => {variable}")).collect();
        lines.insert(0, format!("associate ({})", pairs.join(", ")));
        rewrite.at(close).after.push("end associate".into());
    }
    rewrite.at(index).replacement = Some(lines);
    Ok(true)
}

/// `text` without its last `count` characters that are not blank.
fn without_last(text: &str, count: usize) -> &str {
    let mut starts = text.char_indices().rev().filter(|(_, character)| !character.is_whitespace());
    &text[..starts.nth(count - 1).map_or(0, |(at, _)| at)]
}
