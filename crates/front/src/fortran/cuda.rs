//! Translates CUDA Fortran to Fortran with OpenACC directives, which is then marked like any other.
//!
//! `attributes` takes out what Flang would not read, and `entities` remembers it. `storage` gives each variable its
//! memory, `kernels` turns a kernel into a procedure that launches itself, and `regions` finds the device code among
//! the host's. What is left of that goes through `statements`, `allocation`, `transfers` and `generics`.
//! The module `gangway_cuda_calls` has all that the translation calls.

mod allocation;
mod attributes;
mod designators;
mod elementwise;
mod entities;
mod extensions;
mod generics;
mod guards;
mod kernels;
mod regions;
pub(super) mod spelling;
mod statements;
mod storage;
mod transfers;

use std::collections::{BTreeMap, BTreeSet};

use gangway_directives::{Diagnostic, Span};

use self::entities::Entities;
use super::outline::{Place, Scope, ScopeId, outline};
use super::rewrite::Rewrite;
use super::source::{self, Statement};
use super::{labelled, uses};
use crate::Options;

/// The intrinsics come under names that the unit's own cannot hide.
const USE_CALLS: &str = "use gangway_cuda_calls, gw__as_integer => int, gw__as_real => real, gw__as_complex => cmplx, \
    gw__as_logical => logical, gw__kind_of => kind, gw__length_of => len, gw__bits_of => storage_size, \
    gw__is_allocated => allocated";

/// Makes code of the `!@cuf` lines in the output of `flang -E`, and keeps `!$cuf` lines from [`super::without_sentinel_lines`].
pub fn enable_lines(preprocessed: &[u8]) -> Vec<u8> {
    let enable = |line: &[u8]| match line.split_at_checked("!@cuf".len()) {
        Some((start, rest)) if start.eq_ignore_ascii_case(b"!@cuf") => [b"     ", rest].concat(),
        Some((start, rest)) if start.eq_ignore_ascii_case(b"!$cuf") => [regions::SENTINEL.as_bytes(), rest].concat(),
        _ => line.to_vec(),
    };
    preprocessed.split_inclusive(|&byte| byte == b'\n').flat_map(enable).collect()
}

/// `None` if the file needs no change. The arguments are those of [`super::mark`], to which the result is given with
/// OpenACC enabled. A file that is not CUDA Fortran may still use the data of a module that is.
pub fn translate(
    preprocessed: &[u8],
    file: &str,
    options: Options,
    is_cuda: bool,
    read_module: &mut dyn FnMut(&str) -> Option<Vec<u8>>,
) -> Result<Option<Vec<u8>>, Vec<Diagnostic>> {
    let mut statements = labelled::to_block_loops(source::read(preprocessed, file));
    let stated = attributes::take(&mut statements)?;
    if !is_cuda {
        if let Some(&first) = stated.keys().next() {
            let error = Diagnostic::error(statements[first].span.clone(), "this is CUDA Fortran");
            return Err(vec![error.with_help("compile with `-cuda`, or give the file the suffix `.cuf`")]);
        }
        let used: BTreeSet<&str> = statements.iter().filter_map(uses::parse).map(|(module, _)| module).collect();
        if !used.into_iter().filter_map(&mut *read_module).any(|module| entities::has_record(&module)) {
            return Ok(None);
        }
    }
    let mut scopes = Vec::new();
    let mut places = outline(&statements, &mut scopes);
    guards::open_scopes(&statements, &mut places, &mut scopes);
    let own_scopes = scopes.len();
    let entities = Entities::gather(&statements, &places, &stated, scopes, read_module)?;
    let mut translation = Translation {
        statements: &statements,
        places: &places,
        entities: &entities,
        options,
        rewrite: Rewrite::default(),
        respelled: BTreeMap::new(),
        uses: BTreeMap::new(),
        errors: Vec::new(),
    };
    translation.run(own_scopes);
    if !translation.errors.is_empty() {
        return Err(translation.errors);
    }
    Ok((!stated.is_empty() || translation.has_changes()).then(|| translation.print()))
}

struct Translation<'a> {
    statements: &'a [Statement],
    places: &'a [Place<'a>],
    entities: &'a Entities,
    options: Options,
    rewrite: Rewrite,
    /// The new text of declarations.
    respelled: BTreeMap<usize, String>,
    /// The `use` statements that each program unit gains.
    uses: BTreeMap<ScopeId, BTreeSet<String>>,
    errors: Vec<Diagnostic>,
}

impl<'a> Translation<'a> {
    fn run(&mut self, own_scopes: usize) {
        for scope in 0..own_scopes {
            self.give_storage(scope);
            self.split_generics(scope);
            self.record(scope);
        }
        let sides = self.find_regions();
        for (index, side) in sides.iter().enumerate() {
            let outcome = self.statement(index, side);
            self.errors.extend(outcome.err());
        }
        // Last, since a kernel's declarations and `use` statements are copied as they then are.
        for scope in 0..own_scopes {
            let outcome = self.device_procedure(scope);
            self.errors.extend(outcome.err());
        }
    }

    fn has_changes(&self) -> bool {
        !(self.rewrite.is_empty() && self.respelled.is_empty() && self.uses.is_empty())
    }

    fn print(mut self) -> Vec<u8> {
        for (&unit, lines) in &self.uses {
            let body = self.scope(unit).body;
            let span = self.span(body.saturating_sub(1));
            self.rewrite.at(body).declarations.splice(0..0, lines.iter().map(|line| (span.clone(), line.clone())));
        }
        for (index, text) in std::mem::take(&mut self.respelled) {
            self.rewrite.at(index).replacement.get_or_insert(vec![text]);
        }
        match self.options.openacc {
            true => self.rewrite.print_with_directives(self.statements),
            false => self.rewrite.print(self.statements),
        }
    }

    fn scope(&self, scope: ScopeId) -> &'a Scope {
        &self.entities.names.scopes[scope]
    }

    fn span(&self, index: usize) -> &'a Span {
        &self.statements[index].span
    }

    fn add_use(&mut self, scope: ScopeId, statement: String) {
        self.uses.entry(self.scope(scope).unit).or_default().insert(statement);
    }

    fn use_calls(&mut self, scope: ScopeId) {
        self.add_use(scope, USE_CALLS.into());
    }

    /// Adds a statement after a scope's own declarations.
    fn declare(&mut self, scope: ScopeId, line: String) {
        let at = self.scope(scope).after_declarations;
        let span = self.span(at.saturating_sub(1)).clone();
        self.rewrite.at(at).declarations.push((span, line));
    }

    /// Tells the users of a module what its module file will not.
    fn record(&mut self, scope: ScopeId) {
        self.entities.record(scope).into_iter().for_each(|line| self.declare(scope, line));
    }
}

/// A statement's place as a C string, for the runtime's messages.
fn place_literal(span: &Span) -> String {
    let place = format!("{}:{}", span.file, span.line);
    let is_unfit = |character| !matches!(character, ' '..='~') || matches!(character, '"' | '\\');
    format!("\"{}\"//gw__end_of_text", place.replace(is_unfit, "?"))
}
