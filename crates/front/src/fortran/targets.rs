//! Lets `c_loc` take a variable that is no target, as nvfortran does.

use std::collections::BTreeSet;

use gangway_directives::Diagnostic;

use super::names::Names;
use super::outline::outline;
use super::source::{Form, Statement};
use super::text;

/// Makes a target of each such variable that the file declares, with a warning.
pub fn allow_addresses(statements: &mut Vec<Statement>) -> Vec<Diagnostic> {
    const INQUIRY: &str = "c_loc";
    if !statements.iter().any(|each| each.code.contains(INQUIRY)) {
        return Vec::new();
    }
    let mut scopes = Vec::new();
    let places = outline(statements, &mut scopes);
    let (names, mut added, mut warnings) = (Names::new(scopes), BTreeSet::new(), Vec::new());
    for (Statement { code, span, .. }, place) in statements.iter().zip(&places).filter(|(it, _)| it.form == Form::Code)
    {
        let lacking = |(at, _): (usize, &str)| {
            let (argument, _) = text::keyword_group(&code[at..], INQUIRY)?;
            let is_plain = !code[..at].ends_with(text::is_name_character) && text::find(argument, b'%').is_none();
            let found = names.find(place.scope?, text::name(argument).filter(|_| is_plain)?.0)?;
            let scope = &names.scopes[found.scope];
            let is_variable =
                found.symbol.typed && !found.symbol.constant && names.find(place.scope?, INQUIRY).is_none();
            let is_lacking = is_variable && !found.symbol.target && !found.symbol.pointer;
            is_lacking.then(|| (scope.after_declarations, found.name.to_owned()))
        };
        for (place, name) in code.match_indices(INQUIRY).filter_map(lacking) {
            let message = format!("`c_loc` is given `{name}`, which is no target; that is not standard");
            warnings.extend(added.insert((place, name)).then(|| Diagnostic::warning(span.clone(), message)));
        }
    }
    for (place, name) in added.into_iter().rev() {
        statements.insert(place, Statement::added(&statements[place - 1].span, &format!("target :: {name}")));
    }
    warnings
}
