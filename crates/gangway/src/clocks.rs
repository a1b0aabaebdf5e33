//! What stands between a program and its clocks, so that launches and waits can be put off across files.

use crate::flags::{Input, Options};
use crate::shims;
use anyhow::Result;
use gangway_abi::entry::{CLOCKS, CLOCKS_ASK, LAUNCH};
use gangway_compile::Optimisation;
use gangway_link::Symbols;
use std::path::PathBuf;

/// After these a clock may be read where no wait is allowed: in a signal's handler, or while a stream is captured.
const HAZARDS: [&str; 8] = [
    "signal",
    "__sysv_signal",
    "sigaction",
    "sigset",
    "_FortranASignal",
    "cudaStreamBeginCapture",
    "cuStreamBeginCapture_v2",
    "_QMcudaforPcudastreambegincapture",
];

/// A library cannot tell when the program that loads it reads a clock, and a clock can have only one wrapper.
pub fn can_wrap(options: &Options) -> bool {
    let is_clock = |word: &str| CLOCKS.split_whitespace().any(|clock| clock == word);
    let wraps_clock = |input: &Input| matches!(input, Input::LinkerFlag(flag) if flag.contains("-wrap") && flag.split([',', '=']).any(is_clock));
    !options.shared && !options.inputs.iter().any(wraps_clock)
}

pub fn wrappers(options: &Options, program: &Symbols, has_linked_chains: bool) -> Result<Vec<PathBuf>> {
    let is_used = |name: &&str| program.undefined.contains(*name) && !program.defined.contains(*name);
    let is_allowed = can_wrap(options) && !options.gpu.disabled.contains(&Optimisation::Batch);
    let lags = is_allowed && is_used(&LAUNCH) && !HAZARDS.iter().any(is_used);
    let wraps: Vec<String> = CLOCKS.split_whitespace().filter(is_used).map(|name| format!("WRAP({name})")).collect();
    let mut flags = vec![format!("-DCLOCKS={}", wraps.join(" "))];
    flags.extend(lags.then(|| format!("-DCLOCKS_ASK={CLOCKS_ASK}")));
    (lags || has_linked_chains).then(|| shims::compile("clocks.c", &flags, ())).into_iter().collect()
}
