//! Small tools for "code": statement text in lower case and without blanks, outside its character literals.
//!
//! Blanks mean nothing in fixed form and little in free form, so one reading of code serves both.

/// The bytes of `code` that are outside literals and brackets, with their offsets. The outermost brackets count.
pub fn top_level(code: &str) -> impl Iterator<Item = (usize, u8)> {
    let mut depth = 0_usize;
    let mut quote = None;
    code.bytes().enumerate().filter(move |&(_, byte)| {
        match (quote, byte) {
            (Some(open), _) => quote = (byte != open).then_some(open),
            (None, b'\'' | b'"') => quote = Some(byte),
            (None, b'(' | b'[') => {
                depth += 1;
                return depth == 1;
            }
            (None, b')' | b']') => {
                depth = depth.saturating_sub(1);
                return depth == 0;
            }
            (None, _) => return depth == 0,
        }
        false
    })
}

pub fn find(code: &str, wanted: u8) -> Option<usize> {
    top_level(code).find(|&(_, byte)| byte == wanted).map(|(at, _)| at)
}

pub fn split(code: &str, separator: u8) -> Vec<&str> {
    let mut parts = Vec::new();
    let mut start = 0;
    for (at, _) in top_level(code).filter(|&(_, byte)| byte == separator) {
        parts.push(&code[start..at]);
        start = at + 1;
    }
    parts.push(&code[start..]);
    parts
}

/// What comes before and after `::`.
pub fn split_double_colon(code: &str) -> Option<(&str, &str)> {
    let (at, _) = top_level(code).find(|&(at, byte)| byte == b':' && code[at..].starts_with("::"))?;
    Some((&code[..at], &code[at + 2..]))
}

/// The inside of the brackets that `code` starts with, and what follows them.
pub fn group(code: &str) -> Option<(&str, &str)> {
    if !code.starts_with(['(', '[']) {
        return None;
    }
    let (close, _) = top_level(code).nth(1)?;
    Some((&code[1..close], &code[close + 1..]))
}

/// [`group`], after `keyword`.
pub fn keyword_group<'a>(code: &'a str, keyword: &str) -> Option<(&'a str, &'a str)> {
    group(code.strip_prefix(keyword)?)
}

pub fn is_name_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '_' | '$' | '@')
}

/// The name that `code` starts with, and what follows it.
pub fn name(code: &str) -> Option<(&str, &str)> {
    let end = code.find(|character| !is_name_character(character)).unwrap_or(code.len());
    (end > 0 && !code.as_bytes()[0].is_ascii_digit()).then(|| code.split_at(end))
}

pub fn is_name(code: &str) -> bool {
    name(code).is_some_and(|(_, rest)| rest.is_empty())
}

/// Every name in `code`, and the words of its literals and operators.
pub fn names(code: &str) -> impl Iterator<Item = &str> {
    code.split(|character| !is_name_character(character)).filter(|word| is_name(word))
}

/// The number that `code` starts with, and what follows it.
pub fn number(code: &str) -> Option<(u32, &str)> {
    let (digits, rest) = code.split_at(code.bytes().take_while(u8::is_ascii_digit).count());
    Some((digits.parse().ok()?, rest))
}

/// Whether `code` is a name followed only by subscripts and components.
pub fn is_designator(code: &str) -> bool {
    let Some((_, mut rest)) = name(code) else { return false };
    while !rest.is_empty() {
        match rest.strip_prefix('%').map_or_else(|| group(rest), name) {
            Some((_, after)) => rest = after,
            None => return false,
        }
    }
    true
}

/// The two sides of an assignment. The right side of a pointer assignment starts with `>`.
pub fn assignment(code: &str) -> Option<(&str, &str)> {
    let at = find(code, b'=')?;
    let (left, right) = (&code[..at], &code[at + 1..]);
    // `do10i=1,5` differs from an assignment only by its comma.
    (is_designator(left) && find(right, b',').is_none()).then_some((left, right))
}

/// Turns text into code. A Hollerith constant becomes an empty literal.
pub fn squeeze(text: &str) -> String {
    statements(text).into_iter().map(|(_, code)| code).collect::<Vec<_>>().join(";")
}

/// What a character of a line is part of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Context {
    Code,
    /// Between these quotes, or the closing one.
    Literal(char),
    /// The `h` of a Hollerith constant.
    HollerithStart,
    Hollerith,
}

/// Each character of a line, with its offset.
pub fn characters(line: &str) -> impl Iterator<Item = (usize, char, Context)> {
    let (mut code, mut quote, mut hollerith) = (String::new(), None, 0);
    line.char_indices().map(move |(at, character)| {
        let context = if hollerith > 0 {
            hollerith -= 1;
            Context::Hollerith
        } else if let Some(open) = quote {
            quote = (character != open).then_some(open);
            Context::Literal(open)
        } else if let Some(count) = matches!(character, 'h' | 'H').then(|| hollerith_count(&code)).flatten() {
            hollerith = count;
            Context::HollerithStart
        } else {
            quote = matches!(character, '\'' | '"').then_some(character);
            Context::Code
        };
        if matches!(context, Context::Code | Context::HollerithStart) && !matches!(character, ' ' | '\t') {
            code.push(character);
        }
        (at, character, context)
    })
}

/// The text and the code of each statement of a line.
pub fn statements(line: &str) -> Vec<(&str, String)> {
    let mut found = Vec::new();
    let mut code = String::new();
    let mut start = 0;
    for (at, character, context) in characters(line) {
        match (context, character) {
            (Context::Literal(_), _) => code.push(character),
            (Context::HollerithStart, _) => code.push_str("''"),
            (Context::Hollerith, _) | (Context::Code, ' ' | '\t') => {}
            (Context::Code, ';') => {
                found.push((&line[start..at], std::mem::take(&mut code)));
                start = at + 1;
            }
            (Context::Code, _) => code.push(character.to_ascii_lowercase()),
        }
    }
    found.push((&line[start..], code));
    found
}

/// The length of the Hollerith constant that an `h` after `code` would start.
fn hollerith_count(code: &str) -> Option<usize> {
    let before = code.trim_end_matches(|character: char| character.is_ascii_digit());
    // The `*` of a repeat count, as in `2*4habcd`, and not that of `real*8 h`.
    let repeated = before.strip_suffix('*').is_some_and(|count| count.ends_with(|c: char| c.is_ascii_digit()));
    (repeated || before.ends_with(['(', ',', '/', '='])).then(|| code[before.len()..].parse().ok())?
}
