//! `gangway run`

use crate::scratch::Scratch;
use crate::source::Source;
use crate::{driver, flags};
use anyhow::{Context, Result};
use gangway_directives::Language;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, ExitCode, ExitStatus};

pub fn run(mut words: Vec<String>) -> Result<ExitCode> {
    let mut found = None;
    for (index, word) in words.iter().enumerate().filter(|(_, word)| !word.starts_with('-')) {
        if let Some(source) = Source::classify(Path::new(word), None, Language::C)? {
            found = Some((index, source.language, source.output("")));
            break;
        }
    }
    let (index, language, name) = found.context("none of the arguments is a C, C++ or Fortran file")?;
    let arguments = words.split_off(index + 1);

    let folder = Scratch::new()?;
    let program = folder.path().join(name);
    let given = flags::parse(words.clone(), &flags::from_environment())?;
    // The program is built for this one run, so the device that the environment asks for is built in.
    let asked = std::env::var("ACC_DEVICE_TYPE").unwrap_or_default().to_lowercase();
    let add_device = given.named_devices == 0 && matches!(&*asked, "emu" | "host");
    words.insert(0, if add_device { format!("-acc={asked}") } else { "-acc".into() });
    if language == Language::Fortran && given.host.module_directory.is_none() {
        words.extend(["-module".into(), folder.path().display().to_string()]);
    }
    words.extend(["-o".into(), program.display().to_string()]);
    driver::run("gangway", "gangway", language, words, &flags::from_environment())?;

    let mut child = Command::new(&program).args(arguments).spawn().context("cannot start the program")?;
    // A running program needs its file no more.
    drop(folder);
    Ok(exit_code(child.wait()?))
}

/// The status to pass on, as a shell would give it. Says so if a signal stopped the program.
pub fn exit_code(status: ExitStatus) -> ExitCode {
    if status.signal().is_some() {
        eprintln!("gangway: the program was stopped by {status}");
    }
    ExitCode::from(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8)
}
