//! The steps that only Fortran takes between Flang's preprocessor and Codegen.

use crate::driver::Session;
use crate::flags::{Options, SourceForm};
use crate::foreign_modules::ForeignModules;
use crate::host::Host;
use crate::source::Source;
use anyhow::{Result, anyhow};
use gangway_directives::Diagnostic;
use gangway_front::Marked;
use gangway_front::fortran::{self, Reading, Repairs};
use gangway_llvm::{Function, Module, Value};
use std::borrow::Cow;
use std::collections::HashMap;
use std::fs;

const STANDARD_LAST_COLUMN: usize = 72;

/// How the user's flags have Flang read `source`.
pub fn reading(options: &Options, source: Source) -> Reading {
    let last_column = match options.last_host_flag(&["-ffixed-line-length"]) {
        _ if source.form(options) == SourceForm::Free => None,
        Some(flag) => flag.rsplit(['=', '-']).next().and_then(|limit| limit.parse().ok()).filter(|&limit| limit > 0),
        None => Some(STANDARD_LAST_COLUMN),
    };
    let has_escapes = options.last_host_flag(&["-fbackslash", "-fno-backslash"]) == Some("-fbackslash");
    Reading { has_escapes, last_column }
}

fn enabled_lines<'a>(options: &Options, preprocessed: &'a [u8]) -> Cow<'a, [u8]> {
    let is_filtered = options.directives.openacc || options.host_openmp;
    if is_filtered { preprocessed.into() } else { fortran::without_sentinel_lines(preprocessed).into() }
}

/// What must be done, before and after Flang, to compile a file correctly. Other languages need nothing.
#[derive(Default)]
pub struct Adaptation {
    repairs: Repairs,
    modules: ForeignModules,
    /// For the names in the file that gfortran's modules have and their translations lack.
    suspects: Vec<Diagnostic>,
}

impl Adaptation {
    /// To be compiled in place of the user's file or the marked text.
    pub fn text(&self) -> Option<&[u8]> {
        self.repairs.text.as_deref()
    }

    pub fn warnings(&self) -> &[Diagnostic] {
        &self.repairs.warnings
    }

    pub fn may_have_defined_assignments(&self) -> bool {
        self.repairs.may_have_defined_assignments
    }

    pub fn edits_bitcode(&self) -> bool {
        self.repairs.has_shifts || !self.modules.translations.is_empty()
    }

    pub fn edit(&self, bitcode: Vec<u8>) -> Result<Vec<u8>> {
        if !self.edits_bitcode() {
            return Ok(bitcode);
        }
        let module = Module::parse(&bitcode).map_err(|why| anyhow!("cannot read Flang's bitcode: {why}"))?;
        if self.repairs.has_shifts {
            module.functions().into_iter().flat_map(Function::instructions).for_each(Value::allow_unsigned_wrap);
        }
        gangway_gfortran::connect(&module, self.modules.translations.values().map(|each| &each.index));
        Ok(module.bitcode())
    }

    /// Adds what Flang cannot know to its errors.
    pub fn explain<T>(&self, session: &Session, outcome: Result<T>) -> Result<T> {
        outcome.inspect_err(|_| drop(session.reporter.show(&self.suspects)))
    }
}

pub fn mark(
    options: &Options,
    source: Source,
    host: &mut Host,
    preprocessed: &[u8],
) -> Result<(Option<Marked>, Adaptation), Vec<Diagnostic>> {
    let name = source.name();
    if options.directives.openacc && source.form(options) == SourceForm::Fixed {
        let read_file = |name: &str| fs::read(name).unwrap_or_default();
        fortran::lost_continuation(preprocessed, &name, &read_file).map_or(Ok(()), |error| Err(vec![error]))?;
    }
    let reading = Reading { last_column: None, ..reading(options, source) };
    let is_cuda = source.is_cuda_fortran(options);
    let with_cuda = is_cuda.then(|| fortran::cuda::enable_lines(preprocessed));
    let text = fortran::as_source(&enabled_lines(options, with_cuda.as_deref().unwrap_or(preprocessed)), reading);
    let is_promoted = options.last_host_flag(&["-fdefault-real-8"]).is_some();
    if let Some(span) =
        (options.double_intrinsics && !is_promoted).then(|| fortran::first_default_conversion(&text, &name)).flatten()
    {
        let error = Diagnostic::error(span, "Gangway cannot make this conversion double, as `-Mr8intrinsics` asks");
        return Err(vec![error.with_help("add `-r8`, or give the conversion a kind")]);
    }
    let mut read_module =
        |name: &str| fs::read(host.find_module(name)?).ok().filter(|bytes| !gangway_gfortran::is_gfortrans(bytes));
    let translated = fortran::cuda::translate(&text, &name, options.directives, is_cuda, &mut read_module)?;
    let directives =
        gangway_front::Options { openacc: options.directives.openacc || translated.is_some(), ..options.directives };
    let is_rewritten =
        translated.is_some() || host.copy.is_some() || with_cuda.is_some_and(|lines| lines != preprocessed);
    let text = translated.unwrap_or_else(|| if is_rewritten { fortran::reprinted(&text, &name) } else { text });
    let marked = fortran::mark(&text, &name, directives, &mut read_module)?;
    let text = marked.as_ref().map_or(&text, |marked| &marked.text);

    let mut modules = ForeignModules::default();
    let mut rename = |module: &str| modules.prepare(host, module).map_err(|error| format!("{error:#}"));
    let mut repairs =
        fortran::repairs(text, &name, reading, &mut rename, &mut read_module).map_err(|error| vec![error])?;
    repairs.text = repairs.text.or_else(|| is_rewritten.then(|| text.clone()));
    host.add_includes(modules.translations.values().map(|each| each.folder.clone()));
    let refusals = modules.translations.values().flat_map(|each| &each.index.refusals);
    let mut messages: HashMap<&str, &str> = refusals.map(|each| (&*each.name, &*each.message)).collect();
    let mentions = if messages.is_empty() { Vec::new() } else { fortran::mentions(text, &name) };
    let suspects =
        mentions.into_iter().filter_map(|(span, word)| Some(Diagnostic::error(span, messages.remove(&*word)?)));
    let suspects = suspects.collect();
    Ok((marked, Adaptation { repairs, modules, suspects }))
}
