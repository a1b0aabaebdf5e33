//! Reads the words and bracketed groups of a directive's text.

use crate::{Diagnostic, Language, Span};

/// The longest directive that is accepted, after macro expansion and with its continuations joined.
pub const MAX_DIRECTIVE_BYTES: usize = 1 << 20;
/// How deeply brackets may nest in a directive.
pub const MAX_BRACKET_DEPTH: usize = 256;

pub(crate) fn is_word_char(c: char) -> bool {
    c.is_alphanumeric() || c == '_' || c == '$'
}

/// The name that `text` starts with, which may be empty.
pub(crate) fn leading_word(text: &str) -> &str {
    &text[..text.find(|c| !is_word_char(c)).unwrap_or(text.len())]
}

pub(crate) fn is_name(text: &str) -> bool {
    leading_word(text) == text && text.starts_with(|c: char| !c.is_ascii_digit())
}

/// The characters of `text` with their offsets, and whether each is outside every quoted literal.
fn characters(text: &str, language: Language) -> impl Iterator<Item = (usize, char, bool)> {
    let (mut quote, mut escaped, mut in_number, mut in_word) = (None, false, false, false);
    text.char_indices().map(move |(offset, c)| {
        let was_quoted = quote.is_some();
        match quote {
            Some(_) if escaped => escaped = false,
            Some(_) if c == '\\' && language != Language::Fortran => escaped = true,
            Some(open) if c == open => quote = None,
            Some(_) => {}
            // A digit separator, as in 1'000.
            None if c == '\'' && in_number && language != Language::Fortran => {}
            None => {
                quote = matches!(c, '"' | '\'').then_some(c);
                in_number = is_word_char(c) && if in_word { in_number } else { c.is_ascii_digit() };
                in_word = is_word_char(c);
            }
        }
        (offset, c, !was_quoted && quote.is_none())
    })
}

/// The characters outside literals and outside all brackets, the outermost brackets included.
pub(crate) fn top_level(text: &str, language: Language) -> impl Iterator<Item = (usize, char)> {
    let mut depth = 0usize;
    characters(text, language).filter_map(move |(offset, c, bare)| {
        if bare && matches!(c, ')' | ']' | '}') {
            depth = depth.saturating_sub(1);
        }
        let visible = bare && depth == 0;
        depth += usize::from(bare && matches!(c, '(' | '[' | '{'));
        visible.then_some((offset, c))
    })
}

/// Splits at top-level commas, or at top-level colons other than those of C's `?:` and C++'s `::`.
pub fn split(text: &str, separator: char, language: Language) -> Vec<&str> {
    let (mut pieces, mut start, mut conditionals) = (Vec::new(), 0, 0);
    let mut skip_to = 0;
    for (offset, c) in top_level(text, language) {
        let rest = &text[offset..];
        if offset < skip_to {
            continue;
        }
        if language == Language::Cxx && rest.starts_with("::") && !rest.starts_with(":::") {
            skip_to = offset + 2;
        } else if let Some(length) = template_arguments(text, offset, language) {
            skip_to = offset + length;
        } else if c == '?' {
            conditionals += 1;
        } else if c == ':' && conditionals > 0 {
            conditionals -= 1;
        } else if c == separator {
            pieces.push(text[start..offset].trim());
            start = offset + 1;
        }
    }
    pieces.push(text[start..].trim());
    pieces
}

/// The length of the `<A, B>` at `offset`, if it holds only names and numbers and `(` or `::` follows it.
fn template_arguments(text: &str, offset: usize, language: Language) -> Option<usize> {
    let inner = text[offset..].strip_prefix('<').filter(|_| language == Language::Cxx)?;
    let length = inner.find(|c: char| !is_word_char(c) && !matches!(c, ',' | ' ' | ':' | '*'))?;
    let after = inner[length..].strip_prefix('>')?.trim_start();
    (after.starts_with('(') || after.starts_with("::")).then_some(length + 2)
}

/// Drops the blanks outside literals. With `keep_needed`, one stays wherever two tokens would otherwise join.
pub(crate) fn squeeze(text: &str, language: Language, keep_needed: bool) -> String {
    let mut squeezed = String::with_capacity(text.len());
    let mut blank = false;
    for (_, c, bare) in characters(text, language) {
        if bare && c.is_whitespace() {
            blank = true;
            continue;
        }
        let joins = |last: char| {
            (is_word_char(last) && is_word_char(c)) || (last == c && "+-&:".contains(c)) || (last, c) == ('/', '*')
        };
        if blank && keep_needed && squeezed.chars().next_back().is_some_and(joins) {
            squeezed.push(' ');
        }
        blank = false;
        squeezed.push(c);
    }
    squeezed
}

/// Checks size and brackets, and drops a trailing Fortran comment or C semicolon.
fn prepare<'a>(text: &'a str, language: Language, span: &Span) -> Result<&'a str, Diagnostic> {
    let error = |message: String| Err(Diagnostic::error(span.clone(), message));
    if text.len() > MAX_DIRECTIVE_BYTES {
        return error(format!("this directive is longer than the limit of {MAX_DIRECTIVE_BYTES} bytes"));
    }
    let mut open = Vec::new();
    let mut end = text.len();
    for (offset, c, _) in characters(text, language).filter(|&(_, _, bare)| bare) {
        match c {
            '!' if language == Language::Fortran => {
                end = offset;
                break;
            }
            '(' => open.push(')'),
            '[' => open.push(']'),
            '{' => open.push('}'),
            ')' | ']' | '}' if open.pop() != Some(c) => return error(format!("unmatched `{c}` in this directive")),
            _ => {}
        }
        if open.len() > MAX_BRACKET_DEPTH {
            return error(format!("brackets nest deeper than the limit of {MAX_BRACKET_DEPTH}"));
        }
    }
    match open.pop() {
        Some(close) => error(format!("missing `{close}` in this directive")),
        None => Ok(text[..end].trim().trim_end_matches(';')),
    }
}

/// Runs `parse` on the text. Fortran text that fails is tried again as fixed form, where blanks mean nothing.
pub(crate) fn read<T>(
    text: &str,
    language: Language,
    span: &Span,
    parse: impl Fn(Cursor) -> Result<T, Diagnostic>,
) -> Result<T, Diagnostic> {
    let text = prepare(text, language, span)?;
    parse(Cursor { rest: text, language, span, run_together: false }).or_else(|error| {
        if language != Language::Fortran {
            return Err(error);
        }
        let squeezed = squeeze(text, language, false);
        parse(Cursor { rest: &squeezed, language, span, run_together: true }).map_err(|_| error)
    })
}

/// The unread part of a directive whose brackets match.
#[derive(Clone, Copy)]
pub(crate) struct Cursor<'a> {
    rest: &'a str,
    pub language: Language,
    pub span: &'a Span,
    /// Keywords need nothing between them.
    run_together: bool,
}

impl<'a> Cursor<'a> {
    pub fn error(&self, word: &str, message: impl Into<String>) -> Diagnostic {
        Diagnostic::error(if word.is_empty() { self.span.clone() } else { self.span.at_word(word) }, message)
    }

    pub fn same_word(&self, written: &str, keyword: &str) -> bool {
        if self.language == Language::Fortran { written.eq_ignore_ascii_case(keyword) } else { written == keyword }
    }

    /// Skips the blanks and commas between clauses, and says whether anything is left.
    pub fn has_more(&mut self) -> bool {
        self.rest = self.rest.trim_start_matches(|c: char| c.is_whitespace() || c == ',');
        !self.rest.is_empty()
    }

    /// The next word, or else the next character.
    pub fn peek(&self) -> &'a str {
        let rest = self.rest.trim_start();
        match leading_word(rest) {
            "" => &rest[..rest.chars().next().map_or(0, char::len_utf8)],
            word => word,
        }
    }

    /// Consumes all the blank-separated words of `phrase`, or nothing.
    pub fn eat(&mut self, phrase: &str) -> bool {
        let mut rest = self.rest;
        for keyword in phrase.split(' ') {
            rest = rest.trim_start();
            match rest.split_at_checked(keyword.len()) {
                Some((word, after))
                    if self.same_word(word, keyword) && (self.run_together || !after.starts_with(is_word_char)) =>
                {
                    rest = after;
                }
                _ => return false,
            }
        }
        self.rest = rest;
        true
    }

    /// Consumes the longest of the phrases that comes next.
    pub fn eat_longest(&mut self, phrases: impl Iterator<Item = &'static str>) -> Option<&'static str> {
        let phrase = phrases.filter(|phrase| { *self }.eat(phrase)).max_by_key(|phrase| phrase.len())?;
        self.eat(phrase);
        Some(phrase)
    }

    /// Consumes a parenthesised group and gives what is inside.
    pub fn group(&mut self) -> Option<&'a str> {
        let rest = self.rest.trim_start();
        let (close, _) = top_level(rest, self.language).nth(1).filter(|_| rest.starts_with('('))?;
        self.rest = &rest[close + 1..];
        Some(rest[1..close].trim())
    }
}

/// Adds "did you mean" if one of the candidates is close to `word`.
pub(crate) fn suggest<'a>(error: Diagnostic, word: &str, candidates: impl Iterator<Item = &'a str>) -> Diagnostic {
    const LONGEST_KEYWORD: usize = 48;
    if word.len() > LONGEST_KEYWORD {
        return error;
    }
    let word = word.to_ascii_lowercase();
    let closest = candidates.map(|candidate| (strsim::damerau_levenshtein(&word, candidate), candidate)).min();
    match closest {
        Some((distance, candidate)) if distance <= word.len().div_ceil(3) => {
            error.with_help(format!("did you mean `{candidate}`?"))
        }
        _ => error,
    }
}
