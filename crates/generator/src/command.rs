//! Runs compilers and programs.

use std::io;
use std::path::Path;
use std::process::{Command, Output};

/// Seconds before a compiler counts as hung.
const BUILD_LIMIT: u32 = 600;

pub fn limited(seconds: u32, program: &Path) -> Command {
    let mut command = Command::new("timeout");
    command.arg(seconds.to_string()).arg(program);
    command
}

/// Works in `folder`, where module files then land.
pub fn compiler(compiler: &Path, folder: &Path) -> io::Result<Command> {
    let is_path = compiler.components().count() > 1;
    let compiler = if is_path { std::path::absolute(compiler)? } else { compiler.to_owned() };
    let mut command = limited(BUILD_LIMIT, &compiler);
    command.current_dir(folder);
    Ok(command)
}

/// Fails only if the command could not be started.
pub fn attempt(command: &mut Command) -> io::Result<Output> {
    let output = command.output()?;
    // These are how `timeout` says so.
    if matches!(output.status.code(), Some(126 | 127)) { succeeded(output) } else { Ok(output) }
}

pub fn require(command: &mut Command) -> io::Result<Output> {
    succeeded(command.output()?)
}

pub fn succeeded(output: Output) -> io::Result<Output> {
    if output.status.success() { Ok(output) } else { Err(io::Error::other(complaint(&output))) }
}

/// The most telling line of what a failed command wrote.
pub fn complaint(output: &Output) -> String {
    if output.status.code() == Some(124) {
        return "timed out".to_owned();
    }
    let errors = String::from_utf8_lossy(&output.stderr);
    let mut lines = errors.lines().filter(|line| !line.trim().is_empty());
    let is_error = |line: &&str| line.to_lowercase().contains("error") && !line.contains("Semantic errors in");
    let line = lines.clone().find(is_error).or_else(|| lines.next());
    format!("{} ({})", line.unwrap_or("no message"), output.status)
}
