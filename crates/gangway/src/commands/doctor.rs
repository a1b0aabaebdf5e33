//! `gangway doctor`: what is installed, what is missing, and which devices really run a kernel.

use crate::scratch::Scratch;
use crate::tools::{self, Runner};
use crate::{VERSION, cache, cuda, driver, report, resources};
use anyhow::{Context, Result, bail};
use gangway_directives::Language;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

const PROBE: &str = include_str!("probe.c");
const GET_CUDA: &str = "install a CUDA toolkit and set CUDA_HOME, or run `./x setup` in Gangway's source";

pub fn run() -> Result<ExitCode> {
    report::print(format!("Gangway {VERSION}\n\nToolchain\n"))?;
    let shown = |path: PathBuf| path.display().to_string();
    let mut healthy = row("C, C++", compiler(Language::Cxx))?;
    healthy &= row("Fortran", compiler(Language::Fortran))?;
    healthy &= row("linker", tools::on_path("ld").map(shown).context("install binutils"))?;
    healthy &= row("runtime", resources::runtime().map(shown))?;
    healthy &= row("cache", cache::root().map(shown))?;
    row("libdevice", cuda::libdevice().map(shown).with_context(|| format!("GPU maths needs it: {GET_CUDA}")))?;
    row(
        "ptxas",
        cuda::ptxas().map(shown).with_context(|| format!("GPU programs start slower without it: {GET_CUDA}")),
    )?;

    report::print("\nDevices\n")?;
    let folder = Scratch::new()?;
    let (source, program) = (folder.path().join("probe.c"), folder.path().join("probe"));
    std::fs::write(&source, PROBE)?;
    let arguments = ["-acc=gpu,multicore,emu,host".into(), shown(source), "-o".into(), shown(program.clone())];
    driver::run("gangway", "gangway", Language::C, arguments.into(), "")?;
    let gpus = cuda::query_gpus("name,memory.total,compute_cap,driver_version").join("; ");
    let cores = format!("{} cores", std::thread::available_parallelism().map_or(1, usize::from));
    // A machine without a GPU is healthy.
    healthy &= row("nvidia", probe(&program, "nvidia", &gpus))? || gpus.is_empty();
    for (device, description) in [("multicore", cores.as_str()), ("emu", "emulated GPU"), ("host", "one thread")] {
        healthy &= row(device, probe(&program, device, description))?;
    }
    Ok(if healthy { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Tells whether the finding is good.
fn row(name: &str, finding: Result<String>) -> Result<bool> {
    let (verdict, text) = match &finding {
        Ok(text) => ("ok", text.clone()),
        Err(error) => ("missing", format!("{error:#}")),
    };
    report::print(format!("  {name:10} {verdict:8} {text}\n"))?;
    Ok(finding.is_ok())
}

fn compiler(language: Language) -> Result<String> {
    let path = tools::host_compiler(language)?;
    let version = Runner::default().output(Command::new(&path).arg("--version"))?;
    Ok(format!("{}: {}", path.display(), String::from_utf8_lossy(&version).lines().next().unwrap_or_default()))
}

fn probe(program: &Path, device: &str, description: &str) -> Result<String> {
    let output = Runner::default().attempt(Command::new(program).env("ACC_DEVICE_TYPE", device))?;
    if !output.status.success() {
        let message = String::from_utf8_lossy(&output.stderr);
        let first = message.lines().next().unwrap_or("a test kernel failed");
        let reason = first.split_once("error: ").map_or(first, |(_, reason)| reason);
        // It was not the user who set the variable.
        bail!("{}", reason.trim_start_matches(&format!("ACC_DEVICE_TYPE is `{device}`, but ")));
    }
    Ok(description.into())
}
