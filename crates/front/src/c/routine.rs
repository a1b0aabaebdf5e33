//! Attaches `routine` directives to functions and lambdas.

use std::collections::HashMap;

use gangway_directives::{Diagnostic, Directive};

use super::scope;
use super::source::Source;
use super::writer::Writer;
use crate::marker;
use crate::table::{Bind, Name, Routine};

impl Writer<'_> {
    pub fn routine(&mut self, directive: &Directive, at: usize) -> Result<(), Diagnostic> {
        let source = self.source;
        let name = directive.subject.as_deref().map(unqualified);
        // A lambda has no name in the IR, so it is annotated even where the directive names it.
        let place = match name {
            Some(name) if self.lambdas.contains(name) => {
                scope::initialised(source, name, at).and_then(|word| lambda(source, word + 2))
            }
            Some(_) => None,
            None => Some(attribute_place(source, at + 1).ok_or_else(|| {
                let error =
                    Diagnostic::error(directive.span.at_word("routine"), "`routine` must be followed by a function");
                error.with_help("or name the function, as in `routine(name)`")
            })?),
        };
        let name = name.filter(|_| place.is_none()).map(|name| Name { module: None, name: name.to_owned() });
        let index = self.builder.routine(directive, name, &|name| scope::constant(source, name, at))?;
        if let Some(Bind::Identifier(name)) = &mut self.builder.table.routines[index].bind {
            *name = unqualified(name).to_owned();
        }
        if let Some(place) = place {
            self.annotate(place, index);
        }
        Ok(())
    }

    pub fn annotate(&mut self, place: usize, routine: usize) {
        let attribute = format!("__attribute__((__annotate__(\"{}{routine}\")))", marker::ROUTINE_ANNOTATION);
        self.edits.insert_before(place, &attribute, place);
    }

    /// Makes the functions that `bind` clauses name reach the IR, though nothing calls them.
    pub fn keep_bound_functions(&mut self) {
        let source = self.source;
        let target = |routine: &Routine| {
            routine.bind.clone().map(|(Bind::Identifier(name) | Bind::Symbol(name))| (name, routine.clone()))
        };
        let binders: HashMap<_, _> = self.builder.table.routines.iter().filter_map(target).collect();
        if binders.is_empty() {
            return;
        }
        for at in (0..source.len()).filter(|&at| source.is_word(at)) {
            let Some((name, binder)) = binders.get_key_value(source.text(at)) else { continue };
            let is_function =
                source.is(at + 1, "(") && matches!(source.text(source.after(at + 1)), "{" | "noexcept" | "const");
            let place = match source.text(at + 1) {
                "=" => lambda(source, at + 2),
                _ if is_function => attribute_place(source, scope::head(source, at).start),
                _ => None,
            };
            let Some(place) = place else { continue };
            self.edits.insert_before(place, "__attribute__((__used__))", place);
            if !is_function {
                let name = Some(Name { module: None, name: name.clone() });
                self.builder.table.routines.push(Routine { name, bind: None, nohost: false, ..binder.clone() });
                self.annotate(place, self.builder.table.routines.len() - 1);
            }
        }
    }
}

pub fn unqualified(name: &str) -> &str {
    name.rsplit(':').next().unwrap_or(name).trim()
}

/// The token before which an attribute applies to the function or lambda that is declared from `start` on.
pub fn attribute_place(source: &Source, start: usize) -> Option<usize> {
    let mut place = start;
    loop {
        place = source.skip_pragmas(place);
        place = match (source.text(place), source.text(place + 1)) {
            ("template", "<") => past_angle_brackets(source, place + 1)?,
            ("extern", "\"C\"" | "\"C++\"") => place + 2 + usize::from(source.is(place + 2, "{")),
            ("[", "[") => source.after(place),
            ("public" | "protected" | "private", ":") => place + 2,
            ("__extension__", _) => place + 1,
            ("requires", _) => past_constraint(source, place + 1)?,
            ("[", _) => return lambda(source, place),
            ("typedef" | "using" | "namespace", _) => return None,
            _ => break,
        };
    }
    for at in source.outer(place..source.len()) {
        match source.text(at) {
            "operator" => return Some(place),
            "(" if !matches!(source.before(at), "__attribute__" | "decltype" | "__typeof__" | "alignas") => {
                return Some(place);
            }
            "=" => return lambda(source, source.skip_pragmas(at + 1)),
            ";" | "{" | "}" => break,
            _ => {}
        }
    }
    None
}

/// The place for an attribute in the lambda at `start`: after its parameters.
fn lambda(source: &Source, start: usize) -> Option<usize> {
    let mut at = source.is(start, "[").then(|| source.after(start))?;
    if source.is(at, "<") {
        at = past_angle_brackets(source, at)?;
    }
    Some(if source.is(at, "(") { source.after(at) } else { at }).filter(|&place| place < source.len())
}

fn past_angle_brackets(source: &Source, open: usize) -> Option<usize> {
    let mut depth = 0;
    let closes = |&at: &usize| {
        depth += match source.text(at) {
            "<" => 1,
            ">" => -1,
            ">>" => -2,
            _ => 0,
        };
        depth <= 0
    };
    source.outer(open..source.len()).take_while(|&at| !source.is(at, ";")).find(closes).map(|close| close + 1)
}

/// The end of the expression of a `requires` clause.
fn past_constraint(source: &Source, mut at: usize) -> Option<usize> {
    loop {
        at = source.after(at + usize::from(source.is(at, "::")));
        if source.is(at, "<") {
            at = past_angle_brackets(source, at)?;
        }
        if !matches!(source.text(at), "::" | "&&" | "||") {
            return Some(at);
        }
        at += 1;
    }
}
