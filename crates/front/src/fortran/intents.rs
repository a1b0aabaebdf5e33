//! Lets a procedure deallocate an `intent(in)` dummy, as nvfortran does.

use gangway_directives::Diagnostic;

use super::outline::outline;
use super::source::{Form, Statement};
use super::syntax::Syntax;
use super::text;

const READ_ONLY: &str = ",intent(in)";

/// Takes the intent from each declaration of such a dummy, with a warning.
pub fn allow_deallocation(statements: &mut [Statement]) -> Vec<Diagnostic> {
    let mut scopes = Vec::new();
    let places = outline(statements, &mut scopes);
    let (mut warnings, mut changed) = (Vec::new(), Vec::new());
    for (statement, place) in statements.iter().zip(&places).filter(|(each, _)| each.form == Form::Code) {
        let action = text::keyword_group(&statement.code, "if").map_or(&*statement.code, |(_, action)| action);
        let (Some((list, "")), Some(scope)) = (text::keyword_group(action, "deallocate"), place.scope) else {
            continue;
        };
        let unit = &scopes[scopes[scope].unit];
        for name in text::split(list, b',').into_iter().filter(|name| text::is_name(name)) {
            let declares = |&index: &usize| {
                let (attributes, entities) = text::split_double_colon(&statements[index].code).unwrap_or_default();
                places[index].syntax == Some(Syntax::Specification)
                    && places[index].scope == Some(scopes[scope].unit)
                    && attributes.contains(READ_ONLY)
                    && text::split(entities, b',').into_iter().filter_map(text::name).any(|(each, _)| each == name)
            };
            if let Some(index) = (unit.body..unit.after_declarations).find(declares).filter(|_| !unit.pure)
                && !changed.contains(&index)
            {
                let message = format!("`{name}` is deallocated although it is `intent(in)`, which is not standard");
                warnings.push(Diagnostic::warning(statement.span.clone(), message));
                changed.push(index);
            }
        }
    }
    for index in changed {
        statements[index].set_text(statements[index].code.replacen(READ_ONLY, "", 1));
    }
    warnings
}
