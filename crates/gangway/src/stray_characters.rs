//! Flang refuses some lines that other compilers read: a page break, DOS's mark for the end of a file, and a backslash
//! that only joins its line to the next. So it reads a copy of such a file.

use crate::flags::Options;
use crate::pipeline::write;
use crate::source::Source;
use anyhow::Result;
use gangway_directives::Language;
use std::path::{Path, PathBuf};

/// Writes `copy`, if the source has any.
pub fn tidied_copy(options: &Options, source: Source, copy: PathBuf) -> Result<Option<PathBuf>> {
    if source.language != Language::Fortran || !source.path.is_file() {
        return Ok(None);
    }
    // Flang reports a file that cannot be read.
    let (text, has_macros) = (std::fs::read(source.path).unwrap_or_default(), source.has_macros(options));
    let lines = text.split_inclusive(|&byte| byte == b'\n').flat_map(|line| match line {
        b"\\\n" | b"\\\r\n" if has_macros => b" \\\n",
        [b'\x0c' | b'\x1a', rest @ ..] => rest,
        _ => line,
    });
    let tidied: Vec<u8> = lines.copied().collect();
    (tidied != text).then(|| write(&copy, &tidied).map(|()| copy)).transpose()
}

/// Flang's output, with the source's name for the copy's.
pub fn renamed(output: &[u8], copy: &Path, source: Source) -> Vec<u8> {
    let as_text = |bytes: &[u8]| bytes.iter().copied().map(char::from).collect::<String>();
    let [copy, source] = [copy, source.path].map(|path| as_text(path.as_os_str().as_encoded_bytes()));
    as_text(output).replace(&copy, &source).chars().map(|each| each as u8).collect()
}
