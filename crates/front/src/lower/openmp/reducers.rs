//! `declare reduction`. It stays for the host compiler, and gets functions only if a device's reduction names it.

use std::ops::RangeInclusive;

use gangway_directives::{Clause, ClauseKind as C, Diagnostic, Directive, Language, split};

use super::mappers::identifier;
use crate::lower::Builder;
use crate::table::{Reducer, Role};

/// The parts of a `declare reduction`, as they were written.
pub struct Declared {
    pub reducer: Reducer,
    pub types: Vec<String>,
    pub combiner: String,
    pub initialiser: Option<String>,
}

impl Declared {
    /// The name of one of the functions for a type.
    pub fn function(&self, step: &str, index: usize) -> String {
        format!("{}{step}_{index}", self.reducer.stem)
    }
}

pub(super) fn is_declared(clause: &Clause) -> bool {
    matches!(clause.kind, C::Reduction(_)) && clause.arguments.iter().any(|it| it.label == Some("declared"))
}

fn unqualified(written: &str) -> String {
    identifier(written.rsplit("::").next().unwrap_or(written)).unwrap_or_default()
}

impl Builder {
    /// `None` if the directive is malformed, which the host compiler reports.
    pub fn declare_reduction(&mut self, directive: &Directive, lines: Option<RangeInclusive<u32>>) -> Option<Declared> {
        let language = self.table.language;
        let (name, rest) = directive.subject.as_deref()?.split_once(':')?;
        let types = split(rest, ':', language)[0];
        let combiner = rest.trim_start()[types.len()..].trim_start().strip_prefix(':')?.trim().to_owned();
        let stem = format!(
            "{}{}_",
            if language == Language::Fortran { "gw__reducer" } else { "__gw_reducer" },
            self.table.reducers.len()
        );
        let reducer = Reducer { identifier: unqualified(name), stem, lines };
        self.table.reducers.push(reducer.clone());
        let initialiser = directive.clauses.first().map(|clause| clause.arguments[0].text.clone());
        Some(Declared { reducer, types: type_list(types), combiner, initialiser })
    }

    pub fn uses_reducer(&self, declared: &Declared) -> bool {
        let mut items = self.table.constructs.iter().flat_map(|construct| &construct.items);
        items.any(|it| {
            matches!(it.role, Role::Reduction(_)) && it.identifier.as_ref() == Some(&declared.reducer.identifier)
        })
    }

    /// The directive, with the label `declared` on just those reductions whose identifier has been declared.
    pub(in crate::lower) fn with_declared_reductions(&self, directive: &Directive) -> Result<Directive, Diagnostic> {
        let mut directive = directive.clone();
        for clause in directive.clauses.iter_mut().filter(|clause| matches!(clause.kind, C::Reduction(_))) {
            let Some(argument) = clause.arguments.first_mut() else { continue };
            argument.text = unqualified(&argument.text);
            if self.table.reducers.iter().any(|reducer| reducer.identifier == argument.text) {
                argument.label = Some("declared");
            } else if argument.label == Some("declared") {
                let message =
                    format!("`{}` is no operator, and this file has no `declare reduction` for it", argument.text);
                return Err(Diagnostic::error(directive.span.at_word("reduction"), message));
            }
        }
        Ok(directive)
    }
}

/// Splits at the commas outside all brackets, those of templates too.
fn type_list(text: &str) -> Vec<String> {
    let mut depth = 0;
    let parts = text.split(|letter| {
        depth += i32::from("<(".contains(letter)) - i32::from(">)".contains(letter));
        letter == ',' && depth == 0
    });
    parts.map(|part| part.trim().to_owned()).collect()
}
