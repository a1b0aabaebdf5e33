//! Runs a compiled test on each device.

use crate::build::PROGRAM;
use crate::case::{Case, DEVICES, Stage};
use crate::{Outcome, limited};
use anyhow::{Result, ensure};
use std::path::Path;
use std::process::Command;

/// Devices with memory of their own, where data clauses move data and can fail.
const SEPARATE_MEMORY: [&str; 2] = ["emu", "nvidia"];
/// Any number of ranks on this machine alone, for any user.
const MPIRUN_FLAGS: &str =
    "--allow-run-as-root --oversubscribe --bind-to none --mca oob_tcp_if_include lo --mca btl self,vader";

pub fn on_every_device(case: &Case, folder: &Path) -> Result<()> {
    let devices = DEVICES.into_iter().filter(|device| is_available(device) && is_wanted(case, device));
    let failures: Vec<String> = devices
        .filter_map(|device| run(case, folder, device).err().map(|error| format!("on {device}: {error:#}")))
        .collect();
    ensure!(failures.is_empty(), "{}", failures.join("\n"));
    Ok(())
}

fn is_available(device: &str) -> bool {
    match std::env::var("GANGWAY_TEST_DEVICES") {
        Ok(list) => list.split(',').any(|named| named == device),
        Err(_) => device != "nvidia" || Path::new("/dev/nvidiactl").exists(),
    }
}

fn is_wanted(case: &Case, device: &str) -> bool {
    if !case.devices.is_empty() {
        case.devices.iter().any(|named| named == device)
    } else if case.expected(Stage::Check).next().is_some() {
        device == "emu"
    } else {
        case.expected(Stage::Run).next().is_none() || SEPARATE_MEMORY.contains(&device)
    }
}

fn launcher(case: &Case, program: &Path) -> Command {
    let Some(ranks) = case.ranks else { return limited(program) };
    let mut command = limited("mpirun");
    command.args(MPIRUN_FLAGS.split(' ')).args(["-np", &ranks.to_string()]).arg(program);
    command
}

fn run(case: &Case, folder: &Path, device: &str) -> Result<()> {
    let counts = if SEPARATE_MEMORY.contains(&device) { case.counts.as_slice() } else { &[] };
    let mut command = launcher(case, &folder.join(PROGRAM));
    command.args(&case.arguments).current_dir(folder).env("ACC_DEVICE_TYPE", device);
    command.envs((!counts.is_empty()).then_some(("GW_NOTIFY", "3"))).envs(case.environment.iter().cloned());
    let outcome = Outcome::of(&mut command)?;
    // All that a GPU prints goes to standard output.
    let complaints = format!("{}{}", outcome.messages, if device == "nvidia" { &outcome.printed } else { "" });
    if outcome.is_clean_failure() && case.accepts_refusal("error", &complaints) {
        return Ok(());
    }

    let must_fail = case.expected(Stage::Run).chain(case.expected(Stage::Check)).next().is_some();
    let Outcome { printed, messages, .. } = if must_fail { outcome.failed()? } else { outcome.succeeded()? };
    case.check_messages(Stage::Run, &complaints)?;
    case.check_messages(Stage::Check, &messages)?;
    for text in &case.in_output {
        ensure!(printed.contains(text) || messages.contains(text), "the output lacks `{text}`\n{printed}{messages}");
    }
    for (event, expected) in counts {
        let count = messages.lines().filter(|line| line.starts_with(event)).count();
        ensure!(count == *expected, "{count} lines start with `{event}`, not {expected}\n{messages}");
    }
    Ok(())
}
