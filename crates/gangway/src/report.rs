//! Messages for the user: `file:line: error: ...`, then the source line with a caret, then help.

use crate::flags::Options;
use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use anyhow::Result;
use gangway_directives::{Diagnostic, Severity};
use std::fmt;
use std::io::Write as _;
use std::process::ExitCode;

/// A failure whose message has been printed already.
#[derive(Debug)]
pub struct Reported;

impl fmt::Display for Reported {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("compilation failed")
    }
}

impl std::error::Error for Reported {}

pub fn failure(program: &str, error: &anyhow::Error) -> ExitCode {
    if !error.is::<Reported>() {
        eprintln!("{program}: error: {error:#}");
    }
    ExitCode::FAILURE
}

/// Writes to standard output. A reader that has gone, as `head` does, is no error.
pub fn print(text: impl AsRef<[u8]>) -> Result<()> {
    let mut out = std::io::stdout().lock();
    match out.write_all(text.as_ref()).and_then(|()| out.flush()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

/// Prints diagnostics as `-w` and `-Werror` ask.
#[derive(Clone, Copy)]
pub struct Reporter<'a> {
    pub program: &'a str,
    pub options: &'a Options,
}

impl Reporter<'_> {
    /// A warning about the command line or the installation, which `-Werror` leaves a warning.
    pub fn warn(&self, message: &str) {
        if !self.options.no_warnings {
            eprintln!("{}: warning: {message}", self.program);
        }
    }

    /// Fails if any is an error.
    pub fn show(&self, diagnostics: &[Diagnostic]) -> Result<()> {
        let (mut failed, mut loaded) = (false, None);
        for diagnostic in diagnostics {
            let is_warning = diagnostic.severity == Severity::Warning;
            if is_warning && self.options.no_warnings {
                continue;
            }
            let is_error = !is_warning || self.options.warnings_are_errors;
            failed |= is_error;
            let file = &diagnostic.span.file;
            loaded = loaded.filter(|(name, _)| name == file);
            let (_, text) = loaded.get_or_insert_with(|| (file.clone(), read_source(file)));
            eprint!("{}", render(self.program, if is_error { "error" } else { "warning" }, diagnostic, text));
        }
        if failed { Err(Reported.into()) } else { Ok(()) }
    }

    pub fn check<T>(&self, outcome: Result<T, Vec<Diagnostic>>) -> Result<T> {
        outcome.map_err(|diagnostics| self.show(&diagnostics).err().unwrap_or_else(|| Reported.into()))
    }
}

pub fn read_source(file: &str) -> String {
    // `#line` can name anything, and reading a pipe or a device might never end.
    let bytes = if std::path::Path::new(file).is_file() { std::fs::read(file).unwrap_or_default() } else { Vec::new() };
    String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').into()
}

pub fn render(program: &str, severity: &str, diagnostic: &Diagnostic, source: &str) -> String {
    let span = &diagnostic.span;
    let file = span.file.strip_prefix("./").unwrap_or(&span.file);
    let place = match (file, span.line) {
        ("", _) => program.into(),
        (_, 0) => file.into(),
        (_, line) => format!("{file}:{line}"),
    };
    let quotation =
        excerpt(source, span.line as usize, span.word.as_deref()).map(|Excerpt { number, text, marked }| {
            Snippet::source(text).line_start(number).annotation(AnnotationKind::Primary.span(marked))
        });
    let help = diagnostic.help.as_deref().map(|help| Level::HELP.message(help));
    let drawing = Renderer::plain().render(&[Group::with_level(Level::ERROR).elements(quotation).elements(help)]);
    // The heading has the form that editors and build tools look for.
    let lines = drawing.lines().map(str::trim_end).filter(|line| !line.is_empty() && line.trim_start() != "|");
    lines.fold(format!("{place}: {severity}: {}\n", diagnostic.message), |text, line| text + line + "\n")
}

struct Excerpt<'a> {
    number: usize,
    text: &'a str,
    marked: std::ops::Range<usize>,
}

/// The line, or the continuation of it, that has `word`; else the line with all its text marked.
fn excerpt<'a>(source: &'a str, line: usize, word: Option<&str>) -> Option<Excerpt<'a>> {
    let mut lines = source.lines().map(str::trim_end).zip(1..).skip(line.checked_sub(1)?);
    let (first, _) = lines.next()?;
    let (mut text, mut number) = (first, line);
    while let Some(word) = word {
        if let Some(start) = find_word(text, word) {
            return Some(Excerpt { number, text, marked: start..start + word.len() });
        }
        let Some(next) = lines.next().filter(|(next, _)| continues(text, next)) else { break };
        (text, number) = next;
    }
    Some(Excerpt { number: line, text: first, marked: first.len() - first.trim_start().len()..first.len() })
}

fn continues(line: &str, next: &str) -> bool {
    let fixed_form = next.get(1..2) == Some("$") && !matches!(next.get(5..6), None | Some(" " | "0" | "\t"));
    line.ends_with(['\\', '&']) || fixed_form
}

/// Finds `word` where it is not part of a longer name, in its own letter case if possible.
fn find_word(line: &str, word: &str) -> Option<usize> {
    let in_name = |c: char| c.is_alphanumeric() || c == '_';
    let search = |line: &str, word: &str| {
        line.match_indices(word).map(|(start, _)| start).find(|&start| {
            let joins_left = word.starts_with(in_name) && line[..start].ends_with(in_name);
            let joins_right = word.ends_with(in_name) && line[start + word.len()..].starts_with(in_name);
            !joins_left && !joins_right
        })
    };
    search(line, word).or_else(|| search(&line.to_ascii_lowercase(), &word.to_ascii_lowercase()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use gangway_directives::Span;

    fn rendered(source: &str, line: u32, word: &str) -> String {
        let error = Diagnostic::error(Span::new("./a.c", line).at_word(word), "bad").with_help("mend it");
        render("gwcc", "error", &error, source)
    }

    #[test]
    fn the_caret_follows_tabs_and_continuations() {
        let text = rendered("#pragma acc data \\\r\n\tcopyin(in)\r\n", 1, "in");
        assert_eq!(text, "a.c:1: error: bad\n2 |     copyin(in)\n  |            ^^\n  = help: mend it\n");
    }

    #[test]
    fn fixed_form_continuations_are_searched_in_any_case() {
        assert!(rendered("C$ACC DATA\nC$ACC+COPY(A)\n", 1, "copy").contains("2 | C$ACC+COPY(A)\n  |       ^^^^\n"));
    }

    #[test]
    fn a_word_from_a_macro_marks_the_whole_line() {
        assert!(rendered("  LOOP\n  gang\n", 1, "gang").contains("1 |   LOOP\n  |   ^^^^\n"));
    }

    #[test]
    fn wide_characters_count_twice_and_a_long_line_is_cut_around_the_word() {
        assert!(rendered("/* \u{6e29}\u{5ea6} */ gang\n", 1, "gang").contains("\n  |            ^^^^\n"));
        let text = rendered(&format!("{0} gang {0}\n", "x ".repeat(5000)), 1, "gang");
        assert!(text.len() < 400 && text.contains(" gang "), "{text}");
    }

    #[test]
    fn a_missing_line_leaves_the_message() {
        assert_eq!(rendered("", 7, "x"), "a.c:7: error: bad\n = help: mend it\n");
    }
}
