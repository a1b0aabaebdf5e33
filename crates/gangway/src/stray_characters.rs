//! Flang refuses or drops some lines that other compilers read: a page break, DOS's mark for the end of a file, a backslash
//! that only joins its line to the next, and some spellings of directives. So it reads a copy of such a file.

use crate::flags::{Options, SourceForm};
use crate::pipeline::write;
use crate::source::Source;
use anyhow::Result;
use gangway_directives::Language;
use std::path::{Path, PathBuf};

/// Flang takes one that is joined to its sentinel, as in `!$accend`, for a comment.
const DIRECTIVES: [&str; 8] = ["end", "parallel", "kernels", "serial", "loop", "data", "update", "routine"];

/// Writes `copy`, if the source has such a line.
pub fn tidied_copy(options: &Options, source: Source, copy: PathBuf) -> Result<Option<PathBuf>> {
    if source.language != Language::Fortran || !source.path.is_file() {
        return Ok(None);
    }
    let has_macros = source.has_macros(options);
    let has_directives = options.directives.openacc && source.form(options) == SourceForm::Free;
    // Flang reports a file that cannot be read.
    let text = std::fs::read(source.path).unwrap_or_default();
    let tidied = text.split_inclusive(|&byte| byte == b'\n').flat_map(|line| {
        let content = line.trim_ascii_start();
        let indent = &line[..line.len() - content.len()];
        let is_directive = |rest: &&[u8]| has_directives && DIRECTIVES.iter().any(|name| after(rest, name).is_some());
        if has_macros && matches!(line, b"\\\n" | b"\\\r\n") {
            [b" ", line, b""]
        } else if let [b'\x0c' | b'\x1a', rest @ ..] = line {
            [rest, b"", b""]
        } else if let Some(rest) = after(content, "!$acc").filter(is_directive) {
            [indent, b"!$acc ", rest]
        } else if let Some(rest) = after(content, "!pgi$ ignore_tkr") {
            [indent, b"!dir$ ignore_tkr", rest]
        } else {
            [line, b"", b""]
        }
    });
    let tidied: Vec<u8> = tidied.flatten().copied().collect();
    (tidied != text).then(|| write(&copy, &tidied).map(|()| copy)).transpose()
}

/// What follows `start`, which may be in either case.
fn after<'a>(text: &'a [u8], start: &str) -> Option<&'a [u8]> {
    let (first, rest) = text.split_at_checked(start.len())?;
    first.eq_ignore_ascii_case(start.as_bytes()).then_some(rest)
}

/// Flang's output, with the source's name for the copy's.
pub fn renamed(output: &[u8], copy: &Path, source: Source) -> Vec<u8> {
    let as_text = |bytes: &[u8]| bytes.iter().copied().map(char::from).collect::<String>();
    let [copy, source] = [copy, source.path].map(|path| as_text(path.as_os_str().as_encoded_bytes()));
    as_text(output).replace(&copy, &source).chars().map(|each| each as u8).collect()
}
