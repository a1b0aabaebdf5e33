//! How objects tell the link step what they know of chains. Each has a record, whose bitcode is a summary that only
//! the middle end can read.

use crate::record::Record;
pub use crate::record::take_counted;
use crate::{Settings, inputs};
use gangway_llvm::Module;
use std::collections::HashSet;
use std::path::Path;

pub(crate) const SECTION: &str = ".gangway.summary";

/// `unit_key` is empty unless the file has kernels that may be fused.
pub fn attach(module: &Module, summary: Vec<u8>, unit_key: &str, settings: &Settings) {
    Record::of(summary, unit_key, settings).attach(module, "__gw_summary", SECTION);
}

/// The settings of the first file with such kernels, and the summaries of the files on the way to those that have the
/// same settings, or that those call. `tools` gives what the settings lack.
pub fn gather(paths: &[impl AsRef<Path>], tools: &Settings) -> Option<(Settings, Vec<Vec<u8>>)> {
    let mut others = inputs::read(paths).ok()?;
    others.retain(|input| input.is_linked);
    let has_kernels = |record: &&Record| !record.unit_key.is_empty();
    let settings = others.iter().flat_map(|input| &input.summaries).find(has_kernels)?.settings.clone();
    others.retain(|input| input.summaries.iter().filter(has_kernels).all(|record| record.settings == settings));
    let mut chosen: Vec<_> = others.extract_if(.., |input| input.summaries.iter().any(|it| has_kernels(&it))).collect();
    let mut known = 0;
    while known < chosen.len() {
        let defined: HashSet<Vec<u8>> = chosen[known..].iter().flat_map(|input| input.defined.clone()).collect();
        known = chosen.len();
        chosen.extend(others.extract_if(.., |input| input.undefined.iter().any(|name| defined.contains(name))));
    }
    let called: HashSet<Vec<u8>> = chosen.iter().flat_map(|input| input.undefined.clone()).collect();
    chosen.extend(others.into_iter().filter(|input| input.defined.iter().any(|name| called.contains(name))));
    let summaries = chosen.into_iter().flat_map(|input| input.summaries).map(|record| record.bitcode).collect();
    Some((Settings { ptxas: tools.ptxas.clone(), libdevice: tools.libdevice.clone(), ..settings }, summaries))
}
