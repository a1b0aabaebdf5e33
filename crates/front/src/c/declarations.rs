//! The functions that OpenMP's `declare mapper` and `declare reduction` become.

use std::ops::RangeInclusive;

use gangway_directives::{Diagnostic, Directive, Language, parse_openmp};

use super::scope;
use super::token::{self, Kind};
use super::writer::Writer;
use crate::lower::openmp::mappers::split_subject;
use crate::lower::openmp::reducers::Declared;
use crate::table::Reducer;

/// A declarative directive's token, and the `{` of the function that it is in.
#[derive(Clone, Copy)]
pub struct Home {
    at: usize,
    body: Option<usize>,
}

const KEPT: &str = "__attribute__((__used__)) static void";

/// `text` with `new` for each use of the variable `old`.
fn replace_variable(text: &str, old: &str, new: &str) -> String {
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
        let function =
            format!("{KEPT} __gw_mapper_{}({ty} *{variable}) {{ {} }}", opened.parts[0].id, self.opening(&opened, at)?);
        let (home, lines) = self.home(at);
        self.edits.remove(at);
        self.add_functions(home, &function);
        self.builder.add_mapper(&opened, identifier, String::new(), lines);
        Ok(())
    }

    pub fn declare_reduction(&mut self, directive: &Directive, at: usize) {
        let (home, lines) = self.home(at);
        self.reducers.extend(self.builder.declare_reduction(directive, lines).map(|declared| (declared, home)));
    }

    pub fn write_reducers(&mut self) {
        for (declared, home) in std::mem::take(&mut self.reducers) {
            if self.builder.uses_reducer(&declared) {
                let of_type =
                    |(index, ty): (usize, &String)| reducer_functions(&declared, index, ty, self.source.language);
                self.add_functions(home, &declared.types.iter().enumerate().map(of_type).collect::<String>());
            }
        }
    }

    /// Also gives the lines where it holds, if it is in a function.
    fn home(&self, at: usize) -> (Home, Option<RangeInclusive<u32>>) {
        let source = self.source;
        let blocks = if self.scopes.in_function() { self.scopes.blocks() } else { &[] };
        let lines = blocks.last().map(|&open| source.line(at)..=source.line(source.partner(open)));
        (Home { at, body: blocks.first().copied() }, lines)
    }

    fn add_functions(&mut self, Home { at, body }: Home, functions: &str) {
        match body {
            None => self.edits.insert_after(at, functions),
            Some(_) if self.source.language == Language::Cxx => {
                self.edits.insert_after(at, &format!("struct __gw_functions_{at} {{ {functions} }};"));
            }
            // C has no nested functions.
            Some(body) => self.edits.insert_before(scope::head(self.source, body).start, functions, at),
        }
    }
}

fn reducer_functions(declared: &Declared, index: usize, ty: &str, language: Language) -> String {
    let through_pointers = |text: &str, names: [&str; 2]| {
        names.iter().fold(text.to_owned(), |text, name| replace_variable(&text, name, &format!("(*{name})")))
    };
    let initialiser = declared.initialiser.as_deref().unwrap_or_default();
    let value = initialiser.strip_prefix("omp_priv").filter(|rest| rest.trim_start().starts_with(['=', '(', '{']));
    let [value, call] = [value, value.is_none().then_some(initialiser)]
        .map(|text| text.map(|text| through_pointers(text, ["omp_priv", "omp_orig"])));
    let start = match (value, language) {
        (Some(value), Language::Cxx) => {
            format!("__gw_type __gw_value {value}; ::new ((__gw_place *)omp_priv) __gw_type(__gw_value);")
        }
        (Some(value), _) => format!("__gw_type __gw_value {value}; *omp_priv = __gw_value;"),
        (None, Language::Cxx) => "::new ((__gw_place *)omp_priv) __gw_type();".to_owned(),
        (None, _) => String::new(),
    };
    format!(
        "{KEPT} {}({ty} *omp_priv, {ty} *omp_orig) {{ typedef {ty} __gw_type; {start} {}; }} {KEPT} {}({ty} *omp_out, {ty} *omp_in) {{ {}; }} ",
        declared.function(Reducer::START, index),
        call.unwrap_or_default(),
        declared.function(Reducer::COMBINE, index),
        through_pointers(&declared.combiner, ["omp_out", "omp_in"])
    )
}
