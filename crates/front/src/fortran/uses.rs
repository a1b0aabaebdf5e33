//! The modules that a file uses, for a driver that puts others in their place.

use std::collections::{HashMap, HashSet};

use gangway_directives::{Diagnostic, Span};

use super::module_file::ReadModule;
use super::outline::{Scope, outline};
use super::source::{self, Form, Statement};
use super::text;

/// Gives the module to use in place of one, if any, or why that one cannot be used.
pub type Rename<'a> = dyn FnMut(&str) -> Result<Option<String>, String> + 'a;

/// The module of a `use` statement, and what follows it.
pub fn parse(statement: &Statement) -> Option<(&str, &str)> {
    let code = Some(&statement.code).filter(|code| statement.form == Form::Code && text::assignment(code).is_none())?;
    let rest = code.strip_prefix("use")?;
    let rest = rest.strip_prefix(",non_intrinsic").unwrap_or(rest);
    text::name(rest.strip_prefix("::").unwrap_or(rest)).filter(|(_, list)| list.is_empty() || list.starts_with(','))
}

/// Asks about each module that comes from another file. Tells whether any was replaced.
pub fn rename(statements: &mut [Statement], rename: &mut Rename) -> Result<bool, Diagnostic> {
    let mut scopes = Vec::new();
    outline(statements, &mut scopes);
    let own: HashSet<&str> = scopes.iter().filter(|scope| scope.is_module()).map(|scope| &*scope.name).collect();
    let mut answers = HashMap::new();
    let mut ask = |module: &str, span: &Span| -> Result<Option<String>, Diagnostic> {
        if !own.contains(module) && !answers.contains_key(module) {
            let refuse = |why| Diagnostic::error(span.clone(), format!("cannot use the module `{module}`: {why}"));
            answers.insert(module.to_owned(), rename(module).map_err(refuse)?);
        }
        Ok(answers.get(module).cloned().flatten())
    };
    for Scope { extends, body, .. } in &scopes {
        extends.as_ref().map(|parent| ask(parent, &statements[body.saturating_sub(1)].span)).transpose()?;
    }
    let mut is_changed = false;
    for statement in statements {
        if let Some((module, list)) = parse(statement)
            && let Some(other) = ask(module, &statement.span)?
        {
            statement.set_text(format!("use {other}{list}"));
            is_changed = true;
        }
    }
    Ok(is_changed)
}

/// Each word of the code, outside `use` statements, with its place.
pub fn mentions(text: &[u8], file: &str) -> Vec<(Span, String)> {
    let statements = source::read(text, file);
    let code = statements.iter().filter(|statement| statement.form == Form::Code && parse(statement).is_none());
    code.flat_map(|each| text::names(&each.text).map(|name| (each.span.clone(), name.to_lowercase()))).collect()
}

/// Whether the file, or a module that it uses at any remove, has a generic assignment.
pub fn sees_defined_assignment(statements: &[Statement], read_module: &mut ReadModule) -> bool {
    const GENERIC: &str = "assignment(=)";
    if statements.iter().any(|statement| statement.code.contains(GENERIC)) {
        return true;
    }
    let mut scopes = Vec::new();
    outline(statements, &mut scopes);
    let mut seen: HashSet<String> = scopes.iter().filter(|it| it.is_module()).map(|it| it.name.clone()).collect();
    let mut pending: Vec<String> = statements.iter().filter_map(parse).map(|(module, _)| module.to_owned()).collect();
    pending.extend(scopes.into_iter().filter_map(|scope| scope.extends));
    while let Some(module) = pending.pop() {
        let Some(bytes) = seen.insert(module.clone()).then(|| read_module(&module)).flatten() else { continue };
        let text = String::from_utf8_lossy(&bytes);
        if text.contains(GENERIC) {
            return true;
        }
        let needs = text.lines().filter(|line| line.starts_with("!need$"));
        pending.extend(needs.filter_map(|line| line.rsplit(' ').next()).map(str::to_owned));
    }
    false
}
