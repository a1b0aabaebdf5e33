//! Lets logicals be compared with `==` and `/=`, as nvfortran does.

use std::ops::Range;

use gangway_directives::Diagnostic;

use super::module_file::{self, ReadModule};
use super::names::Names;
use super::outline::{ScopeId, outline};
use super::source::{Form, Statement};
use super::text::{self, Context};
use crate::table::Table;

const OPERATORS: [(&str, &str); 4] = [("==", ".eqv."), (".eq.", ".eqv."), ("/=", ".neqv."), (".ne.", ".neqv.")];
const CONSTANTS: [&str; 2] = [".true.", ".false."];
const INQUIRIES: [&str; 5] = ["present", "allocated", "associated", "any", "all"];

struct Comparison {
    statement: usize,
    scope: ScopeId,
    /// The code of each, and where it is in the statement's text.
    operands: [(String, Range<usize>); 2],
    operator: &'static str,
}

/// Restates each comparison whose operands are both known to be logical, and gives a warning for the first.
pub fn allow_comparison(statements: &mut [Statement], read_module: &mut ReadModule) -> Option<Diagnostic> {
    let mut scopes = Vec::new();
    let places = outline(statements, &mut scopes);
    let coded = (0..statements.len()).filter(|&index| statements[index].form == Form::Code);
    let all = coded.filter_map(|index| Some(comparisons(&statements[index], index, places[index].scope?))).flatten();
    let are_logical = |names: &Names, each: &Comparison| {
        each.operands.each_ref().map(|(code, _)| is_logical(names, each.scope, code))
    };

    // Modules are read only for a file that has such a comparison.
    let names = Names::new(scopes);
    let mut found: Vec<Comparison> = all.filter(|each| are_logical(&names, each).contains(&true)).collect();
    let (mut scopes, span) = (names.scopes, statements[found.first()?.statement].span.clone());
    module_file::load(&mut scopes, &mut Table::default(), |_| span.clone(), read_module).ok()?;
    let names = Names::new(scopes);
    found.retain(|each| are_logical(&names, each) == [true; 2]);

    // One comparison may be inside a subscript of another, so the pieces go in from the end.
    let mut edits: Vec<(usize, Range<usize>, &str)> = Vec::new();
    for Comparison { statement, operands: [(_, left), (_, right)], operator, .. } in &found {
        let pieces = [(left.start..left.start, "("), (left.end..right.start, *operator), (right.end..right.end, ")")];
        edits.extend(pieces.map(|(range, piece)| (*statement, range, piece)));
    }
    edits.sort_by_key(|(_, range, _)| std::cmp::Reverse(range.start));
    for (statement, range, piece) in edits {
        let mut restated = statements[statement].text.clone();
        restated.replace_range(range, piece);
        statements[statement].set_text(restated);
    }
    let span = statements[found.first()?.statement].span.clone();
    Some(
        Diagnostic::warning(span, "comparing logicals as numbers is not standard").with_help("use `.eqv.` or `.neqv.`"),
    )
}

/// Those between two constants, variables or calls.
fn comparisons(statement: &Statement, index: usize, scope: ScopeId) -> Vec<Comparison> {
    if !OPERATORS.iter().any(|(operator, _)| statement.code.contains(operator)) {
        return Vec::new();
    }
    let is_code =
        |&(_, letter, context): &(usize, char, Context)| context == Context::Code && letter.is_ascii_graphic();
    let hide_quote = |letter: char| if matches!(letter, '"' | '\'') { '?' } else { letter.to_ascii_lowercase() };
    let (offsets, code): (Vec<usize>, String) =
        text::characters(&statement.text).filter(is_code).map(|(at, letter, _)| (at, hide_quote(letter))).unzip();
    let operand = |range: Range<usize>| (code[range.clone()].into(), offsets[range.start]..offsets[range.end - 1] + 1);
    let comparison = |at: usize| {
        let &(old, operator) = OPERATORS.iter().find(|(old, _)| code[at..].starts_with(old))?;
        let after = at + old.len();
        let (start, end) = (start_of_operand(&code[..at])?, after + length_of_operand(&code[after..])?);
        Some(Comparison { statement: index, scope, operands: [operand(start..at), operand(after..end)], operator })
    };
    (0..code.len()).filter_map(comparison).collect()
}

fn length_of_operand(code: &str) -> Option<usize> {
    if let Some(constant) = CONSTANTS.iter().find(|constant| code.starts_with(*constant)) {
        return (!code[constant.len()..].starts_with('_')).then_some(constant.len());
    }
    let mut rest = text::name(code)?.1;
    while let Some((_, after)) = rest.strip_prefix('%').map_or_else(|| text::group(rest), text::name) {
        rest = after;
    }
    Some(code.len() - rest.len())
}

/// Of the operand that `code` ends with.
fn start_of_operand(mut code: &str) -> Option<usize> {
    if let Some(before) = CONSTANTS.iter().find_map(|constant| code.strip_suffix(constant)) {
        return Some(before.len());
    }
    loop {
        let mut depth = 0;
        while depth > 0 || code.ends_with(')') {
            depth += i32::from(code.ends_with(')')) - i32::from(code.ends_with('('));
            code = &code[..code.len().checked_sub(1)?];
        }
        let before = code.trim_end_matches(text::is_name_character);
        match before.strip_suffix('%') {
            Some(parent) => code = parent,
            None => return text::is_name(&code[before.len()..]).then_some(before.len()),
        }
    }
}

fn is_logical(names: &Names, scope: ScopeId, operand: &str) -> bool {
    let parts = text::split(operand, b'%');
    let Some((name, rest)) = parts.last().and_then(|last| text::name(last)) else {
        return CONSTANTS.contains(&operand);
    };
    if parts.len() > 1 {
        let all = names.scopes.iter().flat_map(|scope| &scope.symbols.components);
        let mut components = all.filter(|(component, _)| component == name).peekable();
        return components.peek().is_some() && components.all(|(_, symbol)| symbol.logical);
    }
    names.find(scope, name).map_or(INQUIRIES.contains(&name) && !rest.is_empty(), |found| found.symbol.logical)
}
