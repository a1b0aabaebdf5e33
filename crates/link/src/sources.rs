//! How objects carry what the link step needs to compile them again, with the routines of other files in view.

use crate::record::Record;
use crate::{Settings, inputs};
use gangway_llvm::Module;
use std::path::{Path, PathBuf};

pub(crate) const SECTION: &str = ".gangway.source";

pub fn attach(module: &Module, source: Vec<u8>, unit_key: &str, settings: &Settings) {
    Record::of(source, unit_key, settings).attach(module, "__gw_source", SECTION);
}

/// An object that the link takes.
pub struct Carrier {
    pub path: PathBuf,
    /// Its name in that archive.
    pub member: Option<PathBuf>,
    pub source: Vec<u8>,
    pub settings: Settings,
    /// The symbols that it alone defines, but for Gangway's own.
    pub defined: Vec<String>,
}

/// `tools` gives what the settings lack. A damaged file is for [`crate::resolve`] to report.
pub fn gather(paths: &[impl AsRef<Path>], tools: &Settings) -> Vec<Carrier> {
    let mut carriers = Vec::new();
    for input in inputs::read(paths).unwrap_or_default().into_iter().filter(|input| input.is_linked) {
        let names = input.unique.iter().map(|name| String::from_utf8_lossy(name).into_owned());
        let defined: Vec<String> = names.filter(|name| !name.starts_with("__gw_")).collect();
        carriers.extend(input.sources.into_iter().map(|record| Carrier {
            path: input.path.clone(),
            member: input.member.clone(),
            source: record.bitcode,
            settings: Settings { ptxas: tools.ptxas.clone(), libdevice: tools.libdevice.clone(), ..record.settings },
            defined: defined.clone(),
        }));
    }
    carriers
}
