//! Editing Flang's own intermediate text, HLFIR, on its way through the compiler.

pub mod assignments;

use crate::driver::Session;
use crate::{host_messages, pipeline};
use anyhow::{Context, Result};
use std::path::Path;
use std::process::Command;

const PRINT_PLACES: [&str; 4] = ["-mmlir", "--mlir-print-debuginfo", "-mmlir", "--mlir-print-local-scope"];

/// A command that does what Flang's `command` does, with the text that `edit` gives. It is `command` itself if `edit` gives
/// none, or if the source has errors, which it will report.
pub fn edited(
    session: &Session,
    folder: &Path,
    mut command: Command,
    edit: impl FnOnce(&str) -> Option<String>,
) -> Result<Command> {
    let mut query = Command::new(command.get_program());
    let steps = session.runner.capture(query.args(command.get_args()).arg("-###"))?.stderr;
    let words = String::from_utf8_lossy(&steps).lines().rfind(|line| line.contains("\"-fc1\"")).and_then(shlex::split);
    let words = words.context("Flang does not say how it would compile this file")?;
    // The words end in `-o OUTPUT -x LANGUAGE SOURCE`.
    let (program, flags, input) = (&words[0], &words[1..words.len() - 3], &words[words.len() - 3..]);
    let is_action = |flag: &&String| flag.starts_with("-emit-") || *flag == "-S";

    let mut lowering = Command::new(program);
    lowering.args(flags.iter().filter(|flag| !is_action(flag))).args(PRINT_PLACES);
    let lowered = session.runner.attempt(lowering.args(["-emit-hlfir", "-o", "-"]).args(input))?;
    if let Some(text) = lowered.status.success().then(|| edit(&String::from_utf8_lossy(&lowered.stdout))).flatten() {
        eprint!("{}", host_messages::retell(&String::from_utf8_lossy(&lowered.stderr)));
        let file = folder.join("edited.mlir");
        pipeline::write(&file, text.as_bytes())?;
        command = Command::new(program);
        command.args(flags).args(["-x", "mlir"]).arg(file);
    }
    Ok(command)
}

/// The items of a list that ends at its first unmatched bracket.
pub fn items(list: &str) -> Vec<&str> {
    let (mut items, mut start, mut depth) = (Vec::new(), 0, 0);
    for (at, letter) in list.char_indices() {
        match letter {
            '>' if list[..at].ends_with('-') => {}
            '(' | '<' | '{' => depth += 1,
            ')' | '>' | '}' if depth > 0 => depth -= 1,
            ',' | ')' if depth == 0 => {
                items.push(list[start..at].trim());
                start = at + 1;
                if letter == ')' {
                    break;
                }
            }
            _ => {}
        }
    }
    items
}

/// The values that a piece of text names, in order.
pub fn values(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !(letter.is_alphanumeric() || "%#_-".contains(letter))).filter(|it| it.starts_with('%'))
}
