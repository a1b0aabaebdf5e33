//! Assembles PTX ahead of time, so that programs start without the driver's compiler.

use super::registers::{self, Usage};
use crate::{Outcome, Settings};
use gangway_abi::kernel::specialised_ptx;
use gangway_directives::{Diagnostic, Span};
use std::collections::BTreeMap;
use std::io;
use std::path::Path;
use std::process::{Command, Stdio};

type Cubins = Vec<(u32, Vec<u8>)>;

/// A cubin for each architecture, or none if there is no `ptxas`; and the PTX with the limits on registers that paid.
/// `kinds` has the [`crate::neutral::REGISTERS_ATTRIBUTE`] of each kernel.
pub fn assemble(
    ptx: String,
    kinds: &BTreeMap<String, String>,
    architectures: &[u32],
    settings: &Settings,
) -> Outcome<(String, Cubins)> {
    let Some(ptxas) = &settings.ptxas else { return Ok((ptx, Vec::new())) };
    let attempt = |limits: &BTreeMap<String, Usage>| {
        let ptx = registers::with_limits(&ptx, limits);
        let (cubins, log) = run(ptxas, &ptx, architectures, settings.line_info).map_err(|error| {
            vec![Diagnostic::error(Span::default(), format!("{} failed on the GPU code: {error}", ptxas.display()))]
        })?;
        Outcome::Ok(((ptx, cubins), registers::usage(&log)))
    };
    let (plain, used) = attempt(&BTreeMap::new())?;
    let limit = |(name, &usage): (&String, &Usage)| Some((name.clone(), registers::limit(kinds.get(name)?, usage)?));
    let mut limits: BTreeMap<String, Usage> = used.iter().filter_map(limit).collect();
    while !limits.is_empty() {
        // A routine that a kernel calls may not fit its limit.
        let (Ok((limited, used)), tried) = (attempt(&limits), limits.len()) else { break };
        limits.retain(|name, limit| used.get(name).is_some_and(|usage| usage.stack_bytes <= limit.stack_bytes));
        if limits.len() == tried {
            return Ok(limited);
        }
    }
    Ok(plain)
}

/// Also gives what it said of the last architecture.
fn run(ptxas: &Path, ptx: &str, architectures: &[u32], line_info: bool) -> io::Result<(Cubins, String)> {
    let folder = tempfile::tempdir()?;
    let cubin = |architecture: u32| folder.path().join(format!("sm_{architecture}.cubin"));
    let start = |&architecture: &u32| {
        let source = cubin(architecture).with_extension("ptx");
        std::fs::write(&source, specialised_ptx(ptx, architecture.into()).as_deref().unwrap_or(ptx))?;
        Command::new(ptxas)
            .arg(format!("-arch=sm_{architecture}"))
            .arg("-v")
            .args(line_info.then_some("-lineinfo"))
            .args([source.as_os_str(), "-o".as_ref(), cubin(architecture).as_os_str()])
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()
    };
    let is_fault = |line: &&str| !line.starts_with("ptxas info") && !line.starts_with(' ');
    let running: Vec<_> = architectures.iter().map(start).collect();
    let finished: Vec<_> = running.into_iter().map(|child| child?.wait_with_output()).collect();
    let (mut cubins, mut log) = (Vec::new(), String::new());
    for (output, &architecture) in finished.into_iter().zip(architectures) {
        let output = output?;
        let messages = String::from_utf8_lossy(&output.stderr);
        // A toolkit knows only the GPUs of its time, as CUDA 13 does not `sm_70`. The driver compiles the PTX for others.
        if messages.contains("is not defined for option 'gpu-name'") {
            continue;
        } else if !output.status.success() {
            return Err(io::Error::other(Vec::from_iter(messages.lines().filter(is_fault)).join("\n")));
        }
        cubins.push((architecture, std::fs::read(cubin(architecture))?));
        log = messages.into_owned();
    }
    Ok((cubins, log))
}
