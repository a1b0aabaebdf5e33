//! How nvc and nvfortran read a directive, by themselves and under their flags.

use gangway_directives::{
    Clause, ClauseKind as C, Diagnostic, Dialect, Directive, DirectiveKind, Language, Span, Subscript, Variable,
};

use crate::Options;

pub fn restate(directive: &mut Directive, options: Options, language: Language) {
    if directive.dialect != Dialect::OpenAcc {
        return;
    }
    prefer_reductions(directive, language);
    for clause in &mut directive.clauses {
        match clause.kind {
            // A library, or a file without the flag, may still have work on the queue.
            C::Async if options.is_synchronous => clause.kind = C::Wait,
            C::Copy | C::CopyIn | C::CopyOut | C::Create | C::Present | C::Delete | C::UpdateSelf | C::UpdateDevice
                if options.has_implicit_sections =>
            {
                clause.variables.iter_mut().for_each(|variable| make_section(variable, language))
            }
            _ => {}
        }
    }
}

/// A variable that is `private` too would lose its result.
fn prefer_reductions(directive: &mut Directive, language: Language) {
    let reductions = directive.clauses.iter().filter(|clause| matches!(clause.kind, C::Reduction(_)));
    let reduced: Vec<String> = reductions.flat_map(|clause| &clause.variables).map(|it| it.text.clone()).collect();
    let is_reduced = |variable: &mut Variable| {
        reduced
            .iter()
            .any(|it| *it == variable.text || language == Language::Fortran && it.eq_ignore_ascii_case(&variable.text))
    };
    for clause in directive.clauses.iter_mut().filter(|clause| clause.kind == C::Private) {
        for Variable { text, root, .. } in clause.variables.extract_if(.., is_reduced) {
            let message = format!("`{text}` is in a `reduction`, so its `private` has no effect");
            directive.warnings.push(Diagnostic::warning(directive.span.at_word(&root), message));
        }
    }
}

/// `a(n)` becomes `a(:n)`, and `a[n]` becomes `a[:n]`.
fn make_section(variable: &mut Variable, language: Language) {
    let index = |subscript: &Subscript| match subscript {
        Subscript::Index(index) => Some(index.clone()),
        Subscript::Range { .. } => None,
    };
    let limits: Option<Vec<String>> = variable.subscripts.iter().map(index).collect();
    let Some(limits) = limits.filter(|limits| !limits.is_empty()) else { return };
    variable.text = match language {
        Language::Fortran => format!("{}(:{})", variable.base, limits.join(",:")),
        Language::C | Language::Cxx => format!("{}[:{}]", variable.base, limits.join("][:")),
    };
    let range = |limit| Subscript::Range { lower: None, limit: Some(limit), stride: None };
    variable.subscripts = limits.into_iter().map(range).collect();
}

/// The warning for a `loop` on a loop that `collapse` or `tile` has taken, if it asks for no more than parallelism.
pub fn redundant_loop(text: &str, language: Language, span: Span) -> Option<Diagnostic> {
    let directive = gangway_directives::parse(text, language, span).ok()?;
    let is_idle = |clause: &Clause| matches!(clause.kind, C::Independent | C::Gang | C::Worker | C::Vector);
    let message = "this loop is already joined to the one around it, so its directive has no effect";
    (directive.kind == DirectiveKind::Loop && directive.clauses.iter().all(is_idle))
        .then(|| Diagnostic::warning(directive.span.at_word("loop"), message))
}
