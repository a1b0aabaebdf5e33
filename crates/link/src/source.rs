//! From IR back to the user's lines and names.

use gangway_directives::{Diagnostic, Span};
use gangway_llvm::{Function, Value, is_system_header};
use std::collections::HashSet;

/// The line that the user would look at for an instruction: its own, or its caller's if it is in a library.
pub fn span(instruction: Value) -> Span {
    let (mut place, mut visited, mut fallback) = (instruction, HashSet::new(), None);
    loop {
        let function = place.block().function();
        let mut lines = place.source_lines();
        lines.retain(|(_, line)| *line != 0);
        if lines.is_empty() && function.value().line() != 0 {
            lines.push((function.value().file(), function.value().line()));
        }
        let spans: Vec<Span> = lines.into_iter().map(|(file, line)| Span::new(file, line)).collect();
        if let Some(own) = spans.iter().find(|span| !is_system_header(&span.file)) {
            return own.clone();
        }
        fallback = fallback.or(spans.into_iter().next());
        visited.insert(function);
        match function.call_sites().into_iter().rfind(|call| !visited.contains(&call.block().function())) {
            Some(call) => place = call,
            None => return fallback.unwrap_or_default(),
        }
    }
}

pub fn function_span(function: Function) -> Span {
    span(function.entry().first_non_phi())
}

pub fn is_fortran(span: &Span) -> bool {
    span.file.rsplit_once('.').is_some_and(|(_, suffix)| suffix.starts_with(['f', 'F']))
}

/// A symbol as the source at `span` spells it.
pub fn spelling(symbol: &str, span: &Span) -> String {
    // A static variable's name ends in a mark of its file.
    let symbol = symbol.split_once('.').filter(|(_, mark)| mark.len() == 16).map_or(symbol, |(name, _)| name);
    if let Some(demangled) = gangway_llvm::demangle(symbol) {
        demangled
    } else if symbol.starts_with("_Q") {
        // Flang puts a capital before each lower-case scope and before the name itself.
        symbol.rsplit(|c: char| c.is_ascii_uppercase()).next().unwrap_or(symbol).into()
    } else if is_fortran(span) {
        symbol.strip_suffix('_').unwrap_or(symbol).into()
    } else {
        symbol.into()
    }
}

/// A failure that is Gangway's fault, not the program's.
pub fn internal(message: impl std::fmt::Display) -> Vec<Diagnostic> {
    vec![Diagnostic::error(Span::default(), format!("internal error while building device code: {message}"))]
}

/// Fails with each distinct error once, in source order.
pub fn report(mut errors: Vec<Diagnostic>) -> crate::Outcome<()> {
    errors.sort_by(|a, b| (&a.span.file, a.span.line, &a.message).cmp(&(&b.span.file, b.span.line, &b.message)));
    errors.dedup();
    if errors.is_empty() { Ok(()) } else { Err(errors) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn symbols_are_spelt_as_in_the_source() {
        let (fortran, c) = (Span::new("a.F90", 1), Span::new("a.cpp", 1));
        assert_eq!(spelling("_QMphysicsPsat_pressure", &fortran), "sat_pressure");
        assert_eq!(spelling("flux_", &fortran), "flux");
        assert_eq!(spelling("flux_", &c), "flux_");
        assert_eq!(spelling("_ZN4mesh4areaEi", &c), "mesh::area(int)");
    }
}
