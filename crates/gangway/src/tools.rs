//! Finds and runs other programs.

use crate::report::Reported;
use anyhow::{Context, Result, bail};
use gangway_directives::Language;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Output, Stdio};

/// The bitcode that the host compilers write must be of the LLVM that Gangway links.
const LLVM_VERSION: u32 = 22;

/// Clang's version of OpenMP. Flang's default is 3.1, which has no `target`, and programs test `_OPENMP` for that.
pub const FLANG_OPENMP: &str = "-fopenmp-version=51";

/// Parts of Flang's warnings that say nothing of the program, and that no flag silences.
const NOISE: [&str; 2] = ["[-Wunknown-cuda-version]", "in flang is still incomplete"];

pub fn on_path(name: &str) -> Option<PathBuf> {
    std::env::split_paths(&std::env::var_os("PATH")?).map(|directory| directory.join(name)).find(|path| path.is_file())
}

pub fn host_compiler(language: Language) -> Result<PathBuf> {
    let (name, package) = match language {
        Language::C => ("clang", "clang"),
        Language::Cxx => ("clang++", "clang"),
        Language::Fortran => ("flang", "flang"),
    };
    let existing = |path: PathBuf| Some(path).filter(|path| path.is_file());
    let found = match std::env::var_os("GANGWAY_LLVM") {
        Some(prefix) => existing(Path::new(&prefix).join("bin").join(name)),
        None => existing(format!("/usr/lib/llvm-{LLVM_VERSION}/bin/{name}").into())
            .or_else(|| on_path(&format!("{name}-{LLVM_VERSION}"))),
    };
    found.with_context(|| {
        format!(
            "cannot find {name} {LLVM_VERSION}: install the package {package}-{LLVM_VERSION}, \
             or set GANGWAY_LLVM to the folder that holds its bin/{name}"
        )
    })
}

/// The `lib` folder of the LLVM that `compiler` belongs to.
pub fn library_directory(compiler: &Path) -> Option<PathBuf> {
    Some(compiler.canonicalize().ok()?.parent()?.with_file_name("lib"))
}

/// Likewise its `include` folder.
pub fn include_directory(compiler: &Path) -> Result<PathBuf> {
    Ok(library_directory(compiler)
        .with_context(|| format!("cannot find {}", compiler.display()))?
        .with_file_name("include"))
}

/// Runs commands, and prints them first for `-v`.
#[derive(Clone, Copy, Default)]
pub struct Runner {
    pub verbose: bool,
}

impl Runner {
    /// The command's messages go to the user.
    pub fn run(self, command: &mut Command) -> Result<()> {
        self.output(command.stdout(Stdio::inherit())).map(drop)
    }

    /// Gives what the command prints. Its messages go to the user.
    pub fn output(self, command: &mut Command) -> Result<Vec<u8>> {
        // Only a command that has the terminal colours its messages.
        if !command.get_args().any(|argument| argument == FLANG_OPENMP) {
            command.stderr(Stdio::inherit());
        }
        let output = self.capture(command)?;
        eprint!("{}", String::from_utf8_lossy(&output.stderr));
        Ok(output.stdout)
    }

    /// Gives what the command prints and its messages, which go to the user only if it fails.
    pub fn capture(self, command: &mut Command) -> Result<Output> {
        let output = self.attempt(command)?;
        if !output.status.success() {
            eprint!("{}", String::from_utf8_lossy(&output.stderr));
        }
        check(command, output.status)?;
        Ok(output)
    }

    /// Leaves it to the caller to see whether the command succeeded.
    pub fn attempt(self, command: &mut Command) -> Result<Output> {
        if self.verbose {
            eprintln!("{command:?}");
        }
        let output = command.stdin(Stdio::inherit()).output();
        let mut output = output.with_context(|| format!("cannot run {}", command.get_program().display()))?;
        let messages = String::from_utf8_lossy(&output.stderr).into_owned();
        let kept = messages.split_inclusive('\n').filter(|line| !NOISE.iter().any(|noise| line.contains(noise)));
        output.stderr = kept.collect::<String>().into_bytes();
        Ok(output)
    }
}

pub fn check(command: &Command, status: ExitStatus) -> Result<()> {
    match status.code() {
        Some(0) => Ok(()),
        Some(_) => Err(Reported.into()),
        None => bail!("{} was stopped by {status}", command.get_program().display()),
    }
}
