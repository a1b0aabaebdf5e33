//! A preprocessor joins a line that ends in a backslash to the next. Flang's refuses one that holds nothing else, so it
//! reads a copy of such a file.

use crate::flags::Options;
use crate::pipeline::write;
use crate::source::Source;
use anyhow::Result;
use gangway_directives::Language;
use std::path::{Path, PathBuf};

/// Writes `copy`, with a blank before each lone backslash, if the source has any.
pub fn padded_copy(options: &Options, source: Source, copy: PathBuf) -> Result<Option<PathBuf>> {
    if source.language != Language::Fortran || !source.has_macros(options) || !source.path.is_file() {
        return Ok(None);
    }
    // Flang reports a file that cannot be read.
    let text = std::fs::read(source.path).unwrap_or_default();
    let lines = text.split_inclusive(|&byte| byte == b'\n');
    let padded: Vec<u8> =
        lines.flat_map(|line| if matches!(line, b"\\\n" | b"\\\r\n") { b" \\\n" } else { line }).copied().collect();
    (padded != text).then(|| write(&copy, &padded).map(|()| copy)).transpose()
}

/// Flang's output, with the source's name for the copy's.
pub fn renamed(output: &[u8], copy: &Path, source: Source) -> Vec<u8> {
    let as_text = |bytes: &[u8]| bytes.iter().copied().map(char::from).collect::<String>();
    let [copy, source] = [copy, source.path].map(|path| as_text(path.as_os_str().as_encoded_bytes()));
    as_text(output).replace(&copy, &source).chars().map(|each| each as u8).collect()
}
