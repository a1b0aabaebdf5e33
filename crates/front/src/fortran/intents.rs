//! Lets a procedure deallocate an `intent(in)` dummy, or assign its components, as nvfortran does.

use std::collections::BTreeSet;

use gangway_directives::Diagnostic;

use super::module_file::{self, ReadModule};
use super::outline::outline;
use super::source::{Form, Statement};
use super::syntax::Syntax;
use super::text;
use crate::table::Table;

const READ_ONLY: &str = ",intent(in)";

/// Takes the intent from each declaration of such a dummy, with a warning.
pub fn allow_changes(statements: &mut [Statement], read_module: &mut ReadModule) -> Vec<Diagnostic> {
    let mut scopes = Vec::new();
    let places = outline(statements, &mut scopes);
    // Each change, with the dummy's declaration and the designator's parts.
    let mut found = Vec::new();
    for (statement, place) in statements.iter().zip(&places).filter(|(each, _)| each.form == Form::Code) {
        let Some(id) = place.scope.map(|scope| scopes[scope].unit).filter(|&unit| !scopes[unit].pure) else { continue };
        for designator in changed_by(&statement.code) {
            let parts: Vec<&str> =
                text::split(designator, b'%').into_iter().filter_map(|it| Some(text::name(it)?.0)).collect();
            let is_dummy = |name: &&&str| scopes[id].symbols.declared.get(**name).is_some_and(|symbol| symbol.dummy);
            let Some(&name) = parts.first().filter(is_dummy) else { continue };
            let declares = |&index: &usize| {
                let (attributes, entities) = text::split_double_colon(&statements[index].code).unwrap_or_default();
                places[index].syntax == Some(Syntax::Specification)
                    && places[index].scope == Some(id)
                    && attributes.contains(READ_ONLY)
                    // The target of a pointer may change.
                    && (parts.len() == 1 || !scopes[id].symbols.declared[name].pointer)
                    && text::split(entities, b',').into_iter().filter_map(text::name).any(|(each, _)| each == name)
            };
            let declaration = (scopes[id].body..scopes[id].after_declarations).find(declares);
            found.extend(declaration.map(|declaration| (statement.span.clone(), declaration, parts)));
        }
    }
    if let Some((span, ..)) = found.iter().find(|(.., parts)| parts.len() > 1) {
        // Marking has reported a module that cannot be read.
        let _ = module_file::load(&mut scopes, &mut Table::default(), |_| span.clone(), read_module);
    }
    let is_no_pointer = |part: &&str| {
        let all = scopes.iter().flat_map(|scope| &scope.symbols.components);
        let mut components = all.filter(|(name, _)| name == part).peekable();
        components.peek().is_some() && components.all(|(_, symbol)| !symbol.pointer)
    };
    let mut declarations = BTreeSet::new();
    found.retain(|(_, declaration, parts)| parts[1..].iter().all(is_no_pointer) && declarations.insert(*declaration));
    let warn = |(span, _, parts): (_, _, Vec<&str>)| {
        Diagnostic::warning(
            span,
            format!("`{}` is changed although it is `intent(in)`, which is not standard", parts[0]),
        )
    };
    let warnings = found.into_iter().map(warn).collect();
    for index in declarations {
        statements[index].set_text(statements[index].code.replacen(READ_ONLY, "", 1));
    }
    warnings
}

/// The variables that a statement deallocates, or the component that it assigns.
fn changed_by(code: &str) -> Vec<&str> {
    let action = text::keyword_group(code, "if").map_or(code, |(_, action)| action);
    match (text::keyword_group(action, "deallocate"), text::assignment(action)) {
        (Some((list, "")), _) => text::split(list, b',').into_iter().filter(|name| text::is_name(name)).collect(),
        (_, Some((left, _))) if text::find(left, b'%').is_some() => vec![left],
        _ => Vec::new(),
    }
}
