//! The programs: flags, the pipeline and linking.
//!
//! [`driver`] turns a command line into compiles and a link; [`pipeline`] takes one file through the stages.

mod bounds;
mod cache;
mod chains;
mod clocks;
mod commands;
mod crash;
mod cublas;
mod cuda;
mod dependencies;
mod driver;
mod flags;
mod foreign_modules;
mod fortran;
mod hlfir;
mod host;
mod host_messages;
mod imports;
mod libraries;
mod link;
mod macros;
mod mpi;
mod pipeline;
mod report;
mod resources;
mod scratch;
mod shims;
mod source;
mod stray_characters;
mod tools;

pub use flags::manual::markdown as flags_manual;

use anyhow::{Result, anyhow};
use gangway_directives::Language;
use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The names that each compiler answers to. The first is its own; `gangway links` makes the others.
const COMPILERS: [(Language, &[&str]); 3] = [
    (Language::C, &["gwcc", "nvc", "pgcc"]),
    (Language::Cxx, &["gwc++", "nvc++", "pgc++", "pgCC"]),
    (Language::Fortran, &["gwfortran", "nvfortran", "pgfortran", "pgf77", "pgf90", "pgf95"]),
];

/// Runs the program that the name of this process chooses.
pub fn main() -> ExitCode {
    let mut arguments = std::env::args_os();
    let invoked = arguments.next().unwrap_or_default();
    let invoked = Path::new(&invoked).file_name().and_then(|name| name.to_str()).unwrap_or_default();
    let compiler = COMPILERS.iter().find(|(_, names)| names.contains(&invoked));
    let program = compiler.map_or("gangway", |(_, names)| names[0]);
    let arguments: Vec<OsString> = arguments.collect();

    crash::install_handlers(program);
    commands::links::add_cxx_name();
    let outcome = crash::on_deep_stack(|| match compiler {
        Some(&(language, _)) => {
            driver::run(program, invoked, language, unicode(arguments)?, &flags::from_environment())
                .map(|()| ExitCode::SUCCESS)
        }
        None => commands::run(arguments),
    });
    outcome.unwrap_or_else(|error| report::failure(program, &error))
}

fn unicode(arguments: Vec<OsString>) -> Result<Vec<String>> {
    let convert = |argument: OsString| argument.into_string().map_err(|it| anyhow!("the argument {it:?} is not UTF-8"));
    arguments.into_iter().map(convert).collect()
}
