//! Writes the function of a `declare mapper`.

use gangway_directives::{Diagnostic, Directive, Language, parse_openmp};

use super::scope;
use super::token::{self, Kind};
use super::writer::Writer;
use crate::lower::openmp::mappers::split_subject;

/// `text` with `new` for each use of the variable `old`.
pub fn replace_variable(text: &str, old: &str, new: &str) -> String {
    let (mut result, mut at, mut previous) = (String::new(), 0, "");
    while at < text.len() {
        let blank = token::blank_end(text.as_bytes(), at).map(|end| (Kind::Punctuator, end));
        let (kind, end) = blank.unwrap_or_else(|| token::scan(text.as_bytes(), at));
        let word = &text[at..end];
        result += if kind == Kind::Word && word == old && !matches!(previous, "." | "->" | "::") { new } else { word };
        (at, previous) = (end, if blank.is_some() { previous } else { word });
    }
    result
}

impl Writer<'_> {
    /// `text` is that of the directive, which is at the token `at`.
    pub fn mapper(&mut self, directive: &Directive, text: &str, at: usize) -> Result<(), Diagnostic> {
        let (source, subject) = (self.source, directive.subject.as_deref().unwrap_or_default());
        let (identifier, declaration) = split_subject(subject);
        let ty = declaration.trim_end_matches(|letter: char| letter.is_alphanumeric() || letter == '_');
        let variable = &declaration[ty.len()..];
        if ty.is_empty() || variable.is_empty() {
            return Err(source.error(at, "`declare mapper` needs a type and a variable, as in `(struct grid g)`"));
        }
        // The function gets a pointer, under the variable's name.
        let element = format!("{variable}[0]");
        let clauses = replace_variable(text.split_once(subject).map_or("", |(_, rest)| rest), variable, &element);
        let text = format!("declare mapper({element}{clauses}");
        let Some(directive) = parse_openmp(&text, source.language, source.span(at), true)? else { return Ok(()) };
        let opened = self.builder.open(&directive, &|_| None)?;
        let function = format!(
            "__attribute__((__used__)) static void __gw_mapper_{}({ty} *{variable}) {{ {} }}",
            opened.parts[0].id,
            self.opening(&opened, at)?
        );
        let blocks = Some(self.scopes.blocks()).filter(|_| self.scopes.in_function()).unwrap_or_default();
        let lines = blocks.last().map(|&open| source.line(at)..=source.line(source.partner(open)));
        match blocks.first() {
            None => self.edits.replace(at..at + 1, &function),
            Some(_) if source.language == Language::Cxx => {
                self.edits.replace(at..at + 1, &format!("struct __gw_mapper_of_{at} {{ {function} }};"));
            }
            // C has no nested functions.
            Some(&body) => {
                self.edits.insert_before(scope::head(source, body).start, &function, at);
                self.edits.remove(at);
            }
        }
        self.builder.add_mapper(&opened, identifier, String::new(), lines);
        Ok(())
    }
}
