//! Giving kernels fewer registers than the assembler would, so that more of their threads run at once.

use crate::neutral::registers::{LOOPING, NEEDED};
use gangway_abi::ptx::USAGE_COMMENT;
use std::collections::BTreeMap;

/// The counts just above which a multiprocessor loses a block.
const STEPS: [u32; 4] = [64, 80, 128, 168];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    pub registers: u32,
    pub stack_bytes: u32,
    pub spilled_bytes: u32,
    pub shared_bytes: u32,
}

/// Reads what `ptxas -v` says of each kernel.
pub fn usage(log: &str) -> BTreeMap<String, Usage> {
    let of_kernel = |text: &str| {
        let (name, rest) = text.split_once('\'')?;
        let before = |words: &str| rest.split_once(words)?.0.split_whitespace().next_back()?.parse().ok();
        let [spilled_bytes, shared_bytes] = [" bytes spill stores", " bytes smem"].map(|it| before(it).unwrap_or(0));
        let (registers, stack_bytes) = (before(" registers")?, before(" bytes stack frame")?);
        Some((name.to_owned(), Usage { registers, stack_bytes, spilled_bytes, shared_bytes }))
    };
    log.split("Compiling entry function '").skip(1).filter_map(of_kernel).collect()
}

/// The limit to try for a kernel of this kind, and the stack that it may then have.
pub fn limit(kind: &str, usage @ Usage { registers, stack_bytes, .. }: Usage) -> Option<Usage> {
    let near = STEPS.into_iter().find(|step| (step + 1..=step + 8).contains(&registers));
    let (registers, spilled) = match registers {
        // The assembler would rather fit a ninth block than overlap a loop's steps.
        49..=56 if kind == LOOPING => (64, 0),
        65..=144 if kind == LOOPING => (64, 160),
        169.. if kind != NEEDED => (168, 256),
        _ => (near?, 48),
    };
    Some(Usage { registers, stack_bytes: stack_bytes + spilled, ..usage })
}

/// Heads the PTX with what each kernel uses, for profiles.
pub fn with_usage(ptx: &str, used: &BTreeMap<String, Usage>) -> String {
    let line = |(name, Usage { registers, stack_bytes, spilled_bytes, shared_bytes }): (&String, &Usage)| {
        format!("{USAGE_COMMENT}{name} {registers} {stack_bytes} {spilled_bytes} {shared_bytes}\n")
    };
    used.iter().map(line).collect::<String>() + ptx
}

pub fn with_limits(ptx: &str, limits: &BTreeMap<String, Usage>) -> String {
    let limited = |entry: &str| match entry.split_once('(').and_then(|(name, _)| limits.get(name)) {
        Some(limit) => entry.replacen("\n{", &format!("\n.maxnreg {}\n{{", limit.registers), 1),
        None => entry.to_owned(),
    };
    ptx.split(".entry ").map(limited).collect::<Vec<_>>().join(".entry ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_kernel_just_above_a_step_is_limited_to_it() {
        let log = "info : Compiling entry function 'a_gpu' for 'sm_90'\n 8 bytes stack frame, 0 bytes spill stores\n\
                   info : Used 66 registers, used 1 barriers";
        let used = usage(log)["a_gpu"];
        let limits = BTreeMap::from([("a_gpu".to_owned(), limit(NEEDED, used).unwrap())]);
        assert_eq!(limits["a_gpu"], Usage { registers: 64, stack_bytes: 56, ..used });
        assert_eq!(limit(NEEDED, Usage { registers: 100, ..used }), None);
        let ptx = ".entry a_gpu(\n)\n{\n}\n.entry b_gpu(\n)\n{\n}";
        assert_eq!(with_limits(ptx, &limits), ptx.replacen("{", ".maxnreg 64\n{", 1));
    }
}
