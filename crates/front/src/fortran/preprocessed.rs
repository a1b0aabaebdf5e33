//! Makes the output of `flang -E` mean what the user's file did, when it is compiled with the same flags.
//!
//! Flang doubles each backslash of a literal unless escapes are on, and wraps lines at column 72 whatever their limit.

use gangway_directives::Span;

use super::source;
use super::text::{self, Context};

/// Flang puts a `&` after this many columns, and resumes after [`MARGIN`] more on the next line.
const WRAP_COLUMN: usize = 72;
const MARGIN: usize = 6;

/// How the text will be read.
#[derive(Clone, Copy, Debug)]
pub struct Reading {
    /// `-fbackslash`
    pub has_escapes: bool,
    /// The last column of fixed form. `None` where lines may be of any length.
    pub last_column: Option<usize>,
}

pub fn as_source(preprocessed: &[u8], reading: Reading) -> Vec<u8> {
    let mut source = Vec::with_capacity(preprocessed.len());
    let mut lines = preprocessed.split_inclusive(|&byte| byte == b'\n').peekable();
    while let Some(first) = lines.next() {
        let mut parts = vec![first];
        while let Some(part) = lines.next_if(|next| continues(parts[parts.len() - 1], next)) {
            parts.push(part);
        }
        let is_escaped = !reading.has_escapes && parts.iter().any(|part| part.contains(&b'\\'));
        let is_misread = parts.len() > 1 && reading.last_column != Some(WRAP_COLUMN);
        if first.starts_with(b"#") || !(is_escaped || is_misread) {
            source.extend(parts.concat());
            continue;
        }
        let line = if is_escaped { unescaped(&joined(&parts)) } else { joined(&parts) };
        let written = wrap(&line, reading.last_column, &mut source);
        // Later lines keep their numbers.
        source.extend(std::iter::repeat_n(b'\n', parts.len().saturating_sub(written)));
    }
    source
}

/// With neither `-fopenacc` nor `-fopenmp`, Flang keeps every directive and conditional line for a later compile.
pub fn without_sentinel_lines(preprocessed: &[u8]) -> Vec<u8> {
    let lines = preprocessed.split_inclusive(|&byte| byte == b'\n');
    lines
        .flat_map(|line| if line.starts_with(b"!$") || line.starts_with(b"!@") { b"\n" } else { line })
        .copied()
        .collect()
}

fn continues(line: &[u8], next: &[u8]) -> bool {
    line.get(WRAP_COLUMN..) == Some(b"&\n") && next.get(MARGIN - 1) == Some(&b'&')
}

fn joined(parts: &[&[u8]]) -> Vec<u8> {
    let mut line = Vec::new();
    for (index, part) in parts.iter().enumerate() {
        let part =
            if index + 1 < parts.len() { &part[..WRAP_COLUMN] } else { part.strip_suffix(b"\n").unwrap_or(part) };
        line.extend(&part[if index == 0 { 0 } else { MARGIN }..]);
    }
    line
}

/// Flang leaves Hollerith constants as they are.
fn unescaped(line: &[u8]) -> Vec<u8> {
    let line: String = line.iter().copied().map(char::from).collect();
    let mut is_second = false;
    let kept = text::characters(&line).filter(|&(_, character, context)| {
        let is_dropped = is_second && character == '\\';
        is_second = !is_dropped && character == '\\' && context != Context::Hollerith;
        !is_dropped
    });
    kept.map(|(_, character, _)| character as u8).collect()
}

/// Gives the number of lines written.
fn wrap(line: &[u8], last_column: Option<usize>, source: &mut Vec<u8>) -> usize {
    let width = last_column.unwrap_or(usize::MAX).max(MARGIN + 1);
    let (first, rest) = line.split_at(width.min(line.len()));
    let sentinel = line.get(..MARGIN - 1).filter(|start| start.starts_with(b"!"));
    let margin = sentinel.map(|start| if start.starts_with(b"!$ ") { b"!$   " } else { start }).unwrap_or(b"     ");
    source.extend([first, b"\n"].concat());
    for part in rest.chunks(width - MARGIN) {
        source.extend([margin, b"&", part, b"\n"].concat());
    }
    1 + rest.len().div_ceil(width - MARGIN)
}

/// The first statement that calls `real` or `cmplx` with no kind.
pub fn first_default_conversion(preprocessed: &[u8], file: &str) -> Option<Span> {
    let converts = |code: &str, (name, most): (&str, usize)| {
        code.match_indices(name).any(|(at, _)| {
            let is_operand = code[..at].ends_with(|before: char| "=+-*/(,[<>.".contains(before));
            text::group(&code[at + name.len()..]).is_some_and(|(arguments, after)| {
                let is_type = after.starts_with("::") || code.starts_with("typeis(");
                is_operand && !is_type && !arguments.contains("kind=") && text::split(arguments, b',').len() <= most
            })
        })
    };
    let mut statements = source::read(preprocessed, file).into_iter();
    statements
        .find(|each| [("real", 1), ("cmplx", 2)].into_iter().any(|call| converts(&each.code, call)))
        .map(|each| each.span)
}
