//! Lets a name be given the same type twice, as nvfortran does.

use std::collections::HashSet;

use gangway_directives::Diagnostic;

use super::outline::outline;
use super::source::{Form, Statement};
use super::syntax::{Syntax, after_type};
use super::text;

/// Takes out each declaration that says only what an earlier one, or a function's heading, has said, with a warning.
pub fn allow_declarations(statements: &mut Vec<Statement>) -> Vec<Diagnostic> {
    let mut scopes = Vec::new();
    let places = outline(statements, &mut scopes);
    let (mut declared, mut is_in_type) = (HashSet::new(), false);
    let (mut warnings, mut changes) = (Vec::new(), Vec::new());
    for (index, (statement, place)) in statements.iter().zip(&places).enumerate() {
        is_in_type = place.syntax == Some(Syntax::Type) || is_in_type && place.syntax != Some(Syntax::EndType);
        let is_own = statement.form == Form::Code && place.syntax == Some(Syntax::Specification) && !is_in_type;
        let (Some(rest), Some(scope)) = (after_type(&statement.code).filter(|_| is_own), place.scope) else { continue };
        let ty = &statement.code[..statement.code.len() - rest.len()];
        let (attributes, entities) = text::split_double_colon(rest).unwrap_or(("", rest));
        let heading = scopes[scope].body.checked_sub(1).map_or("", |heading| &statements[heading].code);
        let (mut kept, entities) = (Vec::new(), text::split(entities, b','));
        for &entity in &entities {
            let name = text::name(entity).map_or(entity, |(name, _)| name);
            let is_repeated = !declared.insert((scope, ty, name)) || typed_result(heading, ty) == Some(name);
            if is_repeated && attributes.is_empty() && entity == name {
                let message = format!("`{name}` is given its type again, which is not standard");
                warnings.push(Diagnostic::warning(statement.span.clone(), message));
            } else {
                kept.push(entity);
            }
        }
        if kept.len() < entities.len() {
            changes.push((index, (!kept.is_empty()).then(|| format!("{ty} :: {}", kept.join(", ")))));
        }
    }
    for (index, text) in changes.into_iter().rev() {
        match text {
            Some(text) => statements[index].set_text(text),
            None => drop(statements.remove(index)),
        }
    }
    warnings
}

/// The result of a function whose heading gives it the type `ty`.
fn typed_result<'a>(heading: &'a str, ty: &str) -> Option<&'a str> {
    let (name, rest) = text::name(heading.split_once(&format!("{ty}function"))?.1)?;
    Some(text::keyword_group(text::group(rest)?.1, "result").map_or(name, |(result, _)| result))
}
