//! The steps that only Fortran takes between Flang's preprocessor and Codegen.

use crate::driver::Session;
use crate::flags::{Options, SourceForm};
use crate::host::Host;
use crate::source::Source;
use anyhow::{Result, anyhow};
use gangway_directives::Diagnostic;
use gangway_front::Marked;
use gangway_front::fortran::{self, Reading, Repairs};
use gangway_llvm::{Function, Module, Value};
use std::borrow::Cow;
use std::fs;

const STANDARD_LAST_COLUMN: usize = 72;

/// How the user's flags have Flang read `source`.
pub fn reading(options: &Options, source: Source) -> Reading {
    let last_column = match options.last_flang_flag(&["-ffixed-line-length"]) {
        _ if source.form(options) == SourceForm::Free => None,
        Some(flag) => flag.rsplit(['=', '-']).next().and_then(|limit| limit.parse().ok()).filter(|&limit| limit > 0),
        None => Some(STANDARD_LAST_COLUMN),
    };
    let has_escapes = options.last_flang_flag(&["-fbackslash", "-fno-backslash"]) == Some("-fbackslash");
    Reading { has_escapes, last_column }
}

fn enabled_lines<'a>(options: &Options, preprocessed: &'a [u8]) -> Cow<'a, [u8]> {
    let is_filtered = options.directives.openacc || options.host_openmp;
    if is_filtered { preprocessed.into() } else { fortran::without_sentinel_lines(preprocessed).into() }
}

pub fn mark(
    options: &Options,
    source: Source,
    host: &Host,
    preprocessed: &[u8],
) -> Result<(Option<Marked>, Repairs), Vec<Diagnostic>> {
    let name = source.name();
    if source.form(options) == SourceForm::Fixed {
        let read_file = |name: &str| fs::read(name).unwrap_or_default();
        fortran::lost_continuation(preprocessed, &name, &read_file).map_or(Ok(()), |error| Err(vec![error]))?;
    }
    let reading = Reading { last_column: None, ..reading(options, source) };
    let text = fortran::as_source(&enabled_lines(options, preprocessed), reading);
    let mut read_module =
        |name: &str| host.module_directories().find_map(|folder| fs::read(folder.join(format!("{name}.mod"))).ok());
    let marked = fortran::mark(&text, &name, options.directives, &mut read_module)?;
    let repairs = fortran::repairs(marked.as_ref().map_or(&text, |marked| &marked.text), &name, reading);
    Ok((marked, repairs.map_err(|error| vec![error])?))
}

/// Under `-cuda`, nvfortran compiles `!@cuf` lines, runs `!$cuf` loops on the GPU and defines `_CUDA`.
pub fn refuse_cuda(session: &Session, source: Source, host: &Host, preprocessed: &[u8]) -> Result<()> {
    if !session.options.cuda {
        return Ok(());
    }
    let as_cuda = session.runner.capture(&mut host.preprocess_as_cuda())?.stdout;
    let Some(span) =
        fortran::first_cuda_statement(&enabled_lines(session.options, preprocessed), &as_cuda, &source.name())
    else {
        return Ok(());
    };
    let error = Diagnostic::error(span, "`-cuda` turns on CUDA Fortran here, which Gangway does not compile")
        .with_help("give `-cuda` only to the link, to build without the lines under `!@cuf`, `!$cuf` and `_CUDA`");
    session.reporter.show(&[error])
}

/// See [`Repairs::has_shifts`].
pub fn allow_unsigned_wrap(bitcode: &[u8]) -> Result<Vec<u8>> {
    let module = Module::parse(bitcode).map_err(|why| anyhow!("cannot read Flang's bitcode: {why}"))?;
    module.functions().into_iter().flat_map(Function::instructions).for_each(Value::allow_unsigned_wrap);
    Ok(module.bitcode())
}
