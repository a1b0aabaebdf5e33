//! Assembles PTX ahead of time, so that programs start without the driver's compiler.

use crate::{Outcome, Settings};
use gangway_abi::kernel::specialised_ptx;
use gangway_directives::{Diagnostic, Span};
use std::io;
use std::path::Path;
use std::process::{Command, Stdio};

/// A cubin for each architecture, or none if there is no `ptxas`.
pub fn assemble(ptx: &str, architectures: &[u32], settings: &Settings) -> Outcome<Vec<(u32, Vec<u8>)>> {
    let Some(ptxas) = &settings.ptxas else { return Ok(Vec::new()) };
    run(ptxas, ptx, architectures, settings.line_info).map_err(|error| {
        vec![Diagnostic::error(Span::default(), format!("{} failed on the GPU code: {error}", ptxas.display()))]
    })
}

fn run(ptxas: &Path, ptx: &str, architectures: &[u32], line_info: bool) -> io::Result<Vec<(u32, Vec<u8>)>> {
    let folder = tempfile::tempdir()?;
    let cubin = |architecture: u32| folder.path().join(format!("sm_{architecture}.cubin"));
    let start = |&architecture: &u32| {
        let source = cubin(architecture).with_extension("ptx");
        std::fs::write(&source, specialised_ptx(ptx, architecture.into()).as_deref().unwrap_or(ptx))?;
        Command::new(ptxas)
            .arg(format!("-arch=sm_{architecture}"))
            .args(line_info.then_some("-lineinfo"))
            .args([source.as_os_str(), "-o".as_ref(), cubin(architecture).as_os_str()])
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()
    };
    let running: Vec<_> = architectures.iter().map(start).collect();
    let finished: Vec<_> = running.into_iter().map(|child| child?.wait_with_output()).collect();
    let mut cubins = Vec::new();
    for (output, &architecture) in finished.into_iter().zip(architectures) {
        let output = output?;
        let messages = String::from_utf8_lossy(&output.stderr);
        // A toolkit knows only the GPUs of its time, as CUDA 13 does not `sm_70`. The driver compiles the PTX for others.
        if messages.contains("is not defined for option 'gpu-name'") {
            continue;
        } else if !output.status.success() {
            return Err(io::Error::other(messages.trim()));
        }
        cubins.push((architecture, std::fs::read(cubin(architecture))?));
    }
    Ok(cubins)
}
