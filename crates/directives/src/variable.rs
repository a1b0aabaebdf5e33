//! Parses one entry of a variable list.

use crate::cursor::{Cursor, is_name, is_word_char, leading_word, split, squeeze, top_level};
use crate::{Diagnostic, Language, Subscript, Variable};

pub(crate) fn parse(written: &str, clause: &str, at: &Cursor) -> Result<Variable, Diagnostic> {
    let text = squeeze(written, at.language, true);
    let parsed = if at.language == Language::Fortran {
        fortran(&text)
    } else {
        c(&text, at.language, matches!(clause, "to" | "from"))
    };
    parsed.map_err(|reason| {
        let word = if text.is_empty() { clause } else { leading_word(&text) };
        at.error(word, format!("`{text}` in the `{clause}` clause {reason}"))
    })
}

const NOT_A_VARIABLE: &str = "is not a variable, a member or an array section";

fn subscript(text: &str, language: Language, has_strides: bool) -> Result<Subscript, &'static str> {
    let given = |part: &str| (!part.is_empty()).then(|| part.to_owned());
    match split(text, ':', language)[..] {
        [""] => Err("has an empty subscript"),
        [index] => Ok(Subscript::Index(index.to_owned())),
        [lower, limit] => Ok(Subscript::Range { lower: given(lower), limit: given(limit), stride: None }),
        [lower, limit, stride] if has_strides => {
            Ok(Subscript::Range { lower: given(lower), limit: given(limit), stride: given(stride) })
        }
        _ => Err("has too many colons in a subscript"),
    }
}

/// Splits `(inside)rest` or `[inside]rest`.
fn bracketed(text: &str, language: Language) -> Result<(&str, &str), &'static str> {
    let (close, _) = top_level(text, language).nth(1).ok_or(NOT_A_VARIABLE)?;
    Ok((&text[1..close], &text[close + 1..]))
}

fn name(text: &str) -> Result<(&str, &str), &'static str> {
    let word = leading_word(text);
    if is_name(word) { Ok(text.split_at(word.len())) } else { Err(NOT_A_VARIABLE) }
}

fn fortran(text: &str) -> Result<Variable, &'static str> {
    let common = text.strip_prefix('/').and_then(|rest| rest.strip_suffix('/'));
    let (root, mut rest) = name(common.unwrap_or(text))?;
    let (mut base, mut subscripts) = (text, Vec::new());
    while !rest.is_empty() {
        if let Some(component) = rest.strip_prefix('%').filter(|_| common.is_none()) {
            (base, subscripts, rest) = (text, Vec::new(), name(component)?.1);
        } else if rest.starts_with('(') && common.is_none() {
            base = &text[..text.len() - rest.len()];
            let (inside, after) = bracketed(rest, Language::Fortran)?;
            let entries = split(inside, ',', Language::Fortran);
            subscripts =
                entries.iter().map(|entry| subscript(entry, Language::Fortran, true)).collect::<Result<_, _>>()?;
            rest = after;
        } else {
            return Err(NOT_A_VARIABLE);
        }
    }
    let root = root.to_ascii_lowercase();
    Ok(Variable { text: text.to_owned(), root, base: base.to_owned(), subscripts, common: common.is_some() })
}

/// OpenMP's `target update` allows a stride in the last subscript.
fn c(text: &str, language: Language, has_strides: bool) -> Result<Variable, &'static str> {
    let start = text.trim_start_matches(['*', ':']);
    let mut rest = if start.starts_with('(') { start } else { name(start)?.1 };
    let (mut base, mut subscripts) = (text, Vec::new());
    while !rest.is_empty() {
        if rest.starts_with('[') {
            if subscripts.is_empty() {
                base = &text[..text.len() - rest.len()];
            }
            let (inside, after) = bracketed(rest, language)?;
            subscripts.push(subscript(inside, language, has_strides && after.is_empty())?);
            rest = after;
            continue;
        }
        if subscripts.iter().any(|subscript| matches!(subscript, Subscript::Range { .. })) {
            return Err("selects from a range; name the member of one element at a time");
        }
        (base, subscripts) = (text, Vec::new());
        rest = match [".", "->", "::"].iter().find_map(|operator| rest.strip_prefix(operator)) {
            Some(member) => name(member)?.1,
            None if rest.starts_with('(') => bracketed(rest, language)?.1,
            None => return Err(NOT_A_VARIABLE),
        };
    }
    if text.starts_with('*') && !subscripts.is_empty() {
        return Err("needs parentheses, as in `(*p)[0:n]`");
    }
    // Of `ns::x` the variable is `x`.
    let path = text.trim_start_matches(['*', '(', ':', '&']);
    let path = &path[..path.find(|c| !is_word_char(c) && c != ':').unwrap_or(path.len())];
    let root = name(path.rsplit(':').next().unwrap_or(path))?.0.to_owned();
    Ok(Variable { text: text.to_owned(), root, base: base.to_owned(), subscripts, common: false })
}
