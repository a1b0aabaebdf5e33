//! `gangway-generator matrix`.

use crate::split;
use gangway_generator::matrix::{self, Cell, Check};
use lexopt::prelude::*;
use std::collections::BTreeSet;
use std::error::Error;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

const USAGE: &str = "\
usage: gangway-generator matrix list|print|check [OPTIONS] [VALUES]...
       gangway-generator matrix pack ARCHIVE [OPTIONS] [VALUES]...

VALUES, with commas between them, keep only the cells that have them. A cell's name is such a list.
With none, the command works on the whole matrix. `pack` takes 1000 cells, built for a GPU.

  --seed N                another choice of cells (0)
  --slice N               only this many of them
  --every                 every valid combination, not just those that the matrix needs
  --compilers FOLDER      where the compilers under test are (beside this program)
  --flags 'FLAGS'         their flags, after -mp=gpu and -stdpar (-acc=emu,multicore)
  --devices LIST          values of ACC_DEVICE_TYPE to run with (emu,multicore)
  --batch N               cells in each program (40)
  --keep FOLDER           leave the programs there; one runs a cell alone if given its name

axes:";

pub fn help() {
    println!("{USAGE}");
    matrix::axes().iter().for_each(|(axis, values)| println!("  {axis:<24}{}", values.join(" ")));
}

pub fn run(mut parser: lexopt::Parser) -> Result<ExitCode, Box<dyn Error>> {
    let command = parser.value()?.string()?;
    let mut check = Check::new(std::env::current_exe()?.with_file_name(""));
    let (mut seed, mut count, mut is_every, mut keep, mut choices) = (0, None, false, None, Vec::new());
    let archive = if command == "pack" { Some(PathBuf::from(parser.value()?)) } else { None };
    if archive.is_some() {
        (check.flags, check.devices, count) = (split("-acc=gpu -tp=x86-64-v3", ' '), Vec::new(), Some(1000));
    }
    while let Some(option) = parser.next()? {
        match option {
            Long("seed") => seed = parser.value()?.parse()?,
            Long("slice") => count = Some(parser.value()?.parse()?),
            Long("every") => is_every = true,
            Long("compilers") => check.compilers = parser.value()?.into(),
            Long("flags") => check.flags = split(&parser.value()?.string()?, ' '),
            Long("devices") => check.devices = split(&parser.value()?.string()?, ','),
            Long("batch") => check.batch = parser.value()?.parse::<std::num::NonZeroUsize>()?.get(),
            Long("keep") => keep = Some(PathBuf::from(parser.value()?)),
            Value(values) => choices.push(split(&values.string()?, ',')),
            _ => return Err(option.unexpected().into()),
        }
    }
    if choices.is_empty() {
        choices.push(Vec::new());
    }
    let mut cells = BTreeSet::new();
    for values in &choices {
        let space = matrix::space(values)?;
        cells.extend(if is_every { space } else { matrix::cover(space, seed) });
    }
    let mut cells = Vec::from_iter(cells);
    if let Some(count) = count {
        cells = matrix::slice(cells, count, seed);
    }
    if cells.is_empty() {
        return Err("no valid cell has these values".into());
    }

    let scratch = tempfile::tempdir()?;
    let folder = keep.as_deref().unwrap_or(scratch.path());
    let mut out = io::stdout();
    match command.as_str() {
        "list" => cells.iter().try_for_each(|cell| writeln!(out, "{cell}"))?,
        "print" => cells.iter().try_for_each(|&cell| write!(out, "{}", matrix::source(cell)))?,
        "check" | "pack" => {
            let status = check_all(&check, &cells, folder)?;
            archive.map(|archive| matrix::pack(folder, &check.compilers, &archive)).transpose()?;
            return Ok(status);
        }
        other => return Err(format!("the command is `list`, `print`, `check` or `pack`, not `{other}`").into()),
    }
    Ok(ExitCode::SUCCESS)
}

fn check_all(check: &Check, cells: &[Cell], folder: &Path) -> io::Result<ExitCode> {
    let (mut refused, mut wrong) = (BTreeSet::new(), BTreeSet::new());
    check.run(cells, folder, &mut |finding| {
        println!("{finding}");
        if finding.is_refusal() { &mut refused } else { &mut wrong }.insert(finding.cell);
    })?;
    println!("{} cells: {} refused, {} wrong", cells.len(), refused.difference(&wrong).count(), wrong.len());
    Ok(if wrong.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
