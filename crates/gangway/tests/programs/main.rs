//! Runs the self-checking programs of `tests/programs` and `examples`. `docs/testing.md` describes their headers.
//!
//! Each is compiled once for all devices and run on each. In a pack, this same executable runs the programs that
//! were compiled elsewhere, so it must need neither the compiler's crates nor LLVM.

mod build;
mod case;
mod pack;
mod run;

use anyhow::{Result, bail, ensure};
use case::Case;
use libtest_mimic::{Arguments, Trial};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Output};
use std::{env, fs};

const SUITES: [&str; 2] = ["tests/programs", "examples"];
const SUFFIXES: [&str; 7] = ["c", "cpp", "f", "F", "f90", "F90", "cuf"];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    Test,
    /// Compile for any machine, and run nothing.
    Pack,
    /// Run what was packed.
    Packed,
}

fn main() -> Result<ExitCode> {
    let (archive_folder, packed) = (env::var_os("GANGWAY_TEST_PACK"), env::var_os("GANGWAY_TEST_PACKED"));
    let scratch = Path::new(env!("CARGO_TARGET_TMPDIR"));
    let repository = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let (mode, root, built) = match (&archive_folder, packed) {
        (_, Some(pack)) => (Mode::Packed, PathBuf::from(&pack), PathBuf::from(pack)),
        (Some(_), None) => (Mode::Pack, repository, pack::empty_folder(scratch)?),
        (None, None) => (Mode::Test, repository, scratch.join("programs")),
    };

    let mut sources = Vec::new();
    for suite in SUITES.iter().map(|suite| root.join(suite)).filter(|suite| suite.is_dir()) {
        find_sources(&suite, &mut sources)?;
    }
    ensure!(!sources.is_empty(), "there are no tests in {}", root.display());
    sources.sort();
    let mut trials = Vec::new();
    for source in sources {
        let relative = source.strip_prefix(&root)?;
        let name = relative.strip_prefix(SUITES[0]).unwrap_or(relative).display().to_string();
        let (folder, copy) = (built.join("built").join(&name), built.join(relative));
        let trial = |name: String, case: Result<Case>, folder: PathBuf| {
            let (copy, explain) = (copy.clone(), |error: anyhow::Error| format!("{error:#}").into());
            Trial::test(name, move || case.and_then(|case| test(mode, &case, &folder, &copy)).map_err(explain))
        };
        trials.push(trial(name.clone(), Case::read(&source), folder));
        if let Some(case) = Case::read(&source).ok().and_then(Case::under_checker).filter(|_| mode == Mode::Test) {
            trials.push(trial(format!("{name} (checked)"), Ok(case), built.join("checked").join(&name)));
        }
    }

    let conclusion = libtest_mimic::run(&Arguments::from_args(), trials);
    if let Some(archive_folder) = archive_folder {
        pack::finish(&built, Path::new(&archive_folder))?;
    }
    Ok(conclusion.exit_code())
}

/// Folders named `parts` hold the extra files of tests, and one with a Makefile builds in its own way.
fn find_sources(folder: &Path, sources: &mut Vec<PathBuf>) -> Result<()> {
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.is_dir() && !path.ends_with("parts") && !path.join("Makefile").exists() {
            find_sources(&path, sources)?;
        } else if path.extension().is_some_and(|suffix| SUFFIXES.iter().any(|known| suffix == *known)) {
            sources.push(path);
        }
    }
    Ok(())
}

/// `folder` is for the program and its files; `copy` is where the source goes in a pack.
fn test(mode: Mode, case: &Case, folder: &Path, copy: &Path) -> Result<()> {
    let is_built = mode == Mode::Packed || build::build(case, folder, mode == Mode::Pack)?;
    match mode {
        _ if !is_built => Ok(()),
        Mode::Pack => pack::add_source(&case.source, copy),
        Mode::Test | Mode::Packed => run::on_every_device(case, folder),
    }
}

/// A command that is stopped if it hangs.
fn limited(program: impl AsRef<Path>) -> Command {
    let mut command = Command::new("timeout");
    command.args(["--verbose", "--kill-after=5", "120"]).arg(program.as_ref());
    // Cargo's library path leads to a copy of the runtime that only `cargo build` refreshes.
    if env::var_os("GANGWAY_TEST_PACKED").is_none() {
        command.env_remove("LD_LIBRARY_PATH");
    }
    command
}

struct Outcome {
    output: Output,
    printed: String,
    messages: String,
}

impl Outcome {
    fn of(command: &mut Command) -> Result<Self> {
        let output = command.output()?;
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Ok(Self { printed: text(&output.stdout), messages: text(&output.stderr), output })
    }

    fn succeeded(self) -> Result<Self> {
        if !self.output.status.success() {
            bail!("{}\n{}{}", self.output.status, self.printed, self.messages);
        }
        Ok(self)
    }

    /// As opposed to a hang, a crash or an internal error.
    fn is_clean_failure(&self) -> bool {
        matches!(self.output.status.code(), Some(1..124)) && !self.messages.contains("internal error")
    }

    fn failed(self) -> Result<Self> {
        if !self.is_clean_failure() {
            bail!("expected an error, but got {}\n{}", self.output.status, self.messages);
        }
        Ok(self)
    }
}
