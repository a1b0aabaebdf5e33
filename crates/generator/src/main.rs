//! Prints or checks generated programs.

mod matrix_command;

use std::error::Error;
use std::io::{self, Write};
use std::ops::Range;
use std::process::ExitCode;

use gangway_generator::{Check, Feature, Language};
use lexopt::prelude::*;

const USAGE: &str = "\
usage: gangway-generator print c|fortran SEEDS [--steps] [--without LIST]
       gangway-generator check c|fortran SEEDS [OPTIONS]

SEEDS is a number, or FIRST..END without END itself.

  --steps                 time loops in several files, in place of the usual programs; give this first
  --variants N            how many ways each time loop is run (4)
  --without LIST          features to leave out; this changes each seed's program
  --compiler PATH         the compiler under test (gwcc or gwfortran)
  --flags 'FLAGS'         its flags (-O2 -acc=gpu,emu,multicore)
  --acc LIST              short for --flags '-O2 -acc=LIST'
  --devices LIST          values of ACC_DEVICE_TYPE to run with (emu,multicore); may be empty
  --reference PATH        the compiler for the serial results (clang-22 or gfortran)
  --reference-flags 'F'   its flags (-O0)
  --batch N               programs in each source file (25)
  --sanitized PERCENT     this share of each batch runs again under -fsanitize=acc (20)
  --keep FOLDER           leave each batch's program there, with its source and its .expected output

features:";

fn main() -> ExitCode {
    run().unwrap_or_else(|error| {
        eprintln!("gangway-generator: {error}");
        ExitCode::from(2)
    })
}

fn run() -> Result<ExitCode, Box<dyn Error>> {
    if std::env::args().len() == 1 || std::env::args().any(|word| word == "--help" || word == "-h") {
        println!("{USAGE}");
        Feature::ALL.iter().for_each(|(_, name, meaning)| println!("  {name:<24}{meaning}"));
        println!();
        matrix_command::help();
        return Ok(ExitCode::SUCCESS);
    }
    let mut parser = lexopt::Parser::from_env();
    if parser.raw_args()?.next_if(|word| word == "matrix").is_some() {
        return matrix_command::run(parser);
    }
    let mut word = || parser.value().and_then(|value| value.string()).map_err(|_| "too few arguments; try --help");
    let (command, language, seeds) = (word()?, word()?, parse_seeds(&word()?)?);
    let mut check = match language.as_str() {
        "c" => Check::new(Language::C, "gwcc"),
        "fortran" => Check::new(Language::Fortran, "gwfortran"),
        other => return Err(format!("the language is `c` or `fortran`, not `{other}`").into()),
    };
    let (mut batch, mut sanitized) = (25, 20);
    while let Some(option) = parser.next()? {
        match option {
            Long("steps") => check = Check::of_steps(check.language, check.compiler),
            Long("variants") if check.has_steps => {
                check.variants = parser.value()?.parse::<std::num::NonZeroU32>()?.get()
            }
            Long("without") => {
                for name in split(&parser.value()?.string()?, ',') {
                    check.features = check.features.without(name.parse()?);
                }
            }
            Long("compiler") => check.compiler = parser.value()?.into(),
            Long("flags") => check.flags = split(&parser.value()?.string()?, ' '),
            Long("acc") => check.flags = vec!["-O2".to_owned(), format!("-acc={}", parser.value()?.string()?)],
            Long("devices") => check.devices = split(&parser.value()?.string()?, ','),
            Long("reference") => check.reference = parser.value()?.into(),
            Long("reference-flags") => check.reference_flags = split(&parser.value()?.string()?, ' '),
            Long("batch") => batch = parser.value()?.parse::<std::num::NonZeroU32>()?.get(),
            Long("sanitized") => sanitized = parser.value()?.parse::<u32>()?.min(100),
            Long("keep") => check.keep = Some(parser.value()?.into()),
            _ => return Err(option.unexpected().into()),
        }
    }
    match command.as_str() {
        "print" => {
            check.files(seeds).iter().try_for_each(|(_, text)| io::stdout().write_all(text.as_bytes()))?;
            Ok(ExitCode::SUCCESS)
        }
        "check" => Ok(check_all(&check, seeds, batch, sanitized)?),
        other => Err(format!("the command is `print` or `check`, not `{other}`").into()),
    }
}

fn check_all(check: &Check, seeds: Range<u32>, batch: u32, sanitized: u32) -> io::Result<ExitCode> {
    let mut failed = std::collections::BTreeSet::new();
    for start in seeds.clone().step_by(batch as usize) {
        let count = batch.min(seeds.end - start);
        let again = count.saturating_mul(sanitized).div_ceil(100);
        for (check, count, prefix) in [(check, count, ""), (&check.sanitized(), again, "sanitized: ")] {
            for failure in if count > 0 { check.batch(start..start + count)? } else { Vec::new() } {
                println!("{prefix}{failure}");
                failed.extend(failure.seeds);
            }
        }
    }
    let outcome =
        if check.devices.is_empty() { "built".to_owned() } else { format!("passed on {}", check.devices.join(", ")) };
    println!("{} of {} programs {outcome}", seeds.len() - failed.len(), seeds.len());
    Ok(if failed.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn split(text: &str, separator: char) -> Vec<String> {
    text.split(separator).filter(|word| !word.is_empty()).map(str::to_owned).collect()
}

/// A seed must fit a default Fortran integer.
fn parse_seeds(text: &str) -> Result<Range<u32>, String> {
    let number = |word: &str| word.parse::<i32>().ok().and_then(|value| u32::try_from(value).ok());
    let seeds = match text.split_once("..") {
        Some((first, end)) => number(first).zip(number(end)).map(|(first, end)| first..end),
        None => number(text).map(|seed| seed..seed + 1),
    };
    seeds.filter(|seeds| !seeds.is_empty()).ok_or_else(|| format!("`{text}` is not a seed or a range such as 0..100"))
}
