//! OpenMP's `iterator` in the clauses that move data, where it stands for a section: `a[i][:n]` for `a[0:m][:n]`.

use crate::cursor::split;
use crate::terms::Language;

const KEYWORD: &str = "iterator";

/// The directive with sections for its iterators. `None` if it has none, or one that no section can stand for.
pub fn as_sections(text: &str, language: Language) -> Option<String> {
    let start = words(text, KEYWORD, language).find(|&at| {
        let clause = text[..at].rsplit_once('(').map(|(before, _)| before.trim_end().to_ascii_lowercase());
        clause.is_some_and(|name| ["map", "to", "from"].iter().any(|moves| name.ends_with(moves)))
    })?;
    let open = text[..start].rfind('(')?;
    let (close, list_open) = (closing(text, open)?, start + text[start..].find('(')?);
    let list_close = closing(text, list_open)?;
    // It is followed by a comma and other modifiers, or by the colon.
    let before = text[open + 1..start].trim_end().trim_end_matches(',');
    let after = text[list_close + 1..close].trim_start();
    let mut rest = if before.is_empty() { after.strip_prefix([',', ':']).unwrap_or(after) } else { after }.to_owned();
    for definition in split(&text[list_open + 1..list_close], ',', language) {
        let (declared, range) = definition.split_once('=')?;
        let name = declared.trim().rsplit(|letter: char| !is_in_word(letter)).next()?;
        let [low, high] = split(range, ':', language)[..] else { return None };
        rest = match language {
            Language::Fortran => substitute(&rest, name, &format!("{low}:{high}"), language)?,
            _ => substitute(&rest, name, &format!("{low}:({high}) - ({low})"), language)?,
        };
    }
    let rewritten = format!("{}{before}{rest}{}", &text[..=open], &text[close..]);
    Some(as_sections(&rewritten, language).unwrap_or(rewritten))
}

/// `None` unless the name is a whole subscript, once in each item, with no member after it.
fn substitute(items: &str, name: &str, range: &str, language: Language) -> Option<String> {
    let item = |item: &str| {
        let [at] = words(item, name, language).collect::<Vec<_>>()[..] else {
            return words(item, name, language).next().is_none().then(|| item.to_owned());
        };
        let (before, after) = (&item[..at], &item[at + name.len()..]);
        let (opens, closes) = if language == Language::Fortran { ("(,", "),") } else { ("[", "]") };
        let is_subscript = before.trim_end().ends_with(|it| opens.contains(it))
            && after.trim_start().starts_with(|it| closes.contains(it));
        let has_member = after.contains(['%', '.']) || after.contains("->");
        (is_subscript && !has_member).then(|| format!("{before}{range}{after}"))
    };
    Some(split(items, ',', language).into_iter().map(item).collect::<Option<Vec<_>>>()?.join(","))
}

fn is_in_word(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || letter == '_'
}

/// Where a word stands by itself.
fn words<'a>(text: &'a str, word: &'a str, language: Language) -> impl Iterator<Item = usize> + 'a {
    text.char_indices().map(|(at, _)| at).filter(move |&at| {
        let is_same = |found: &str| found == word || language == Language::Fortran && found.eq_ignore_ascii_case(word);
        text.get(at..at + word.len()).is_some_and(is_same)
            && !text[..at].ends_with(is_in_word)
            && !text[at + word.len()..].starts_with(is_in_word)
    })
}

fn closing(text: &str, open: usize) -> Option<usize> {
    let mut depth = 0;
    let closes = |letter: u8| {
        depth += i32::from(letter == b'(') - i32::from(letter == b')');
        depth == 0
    };
    text.bytes().skip(open).position(closes).map(|distance| open + distance)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn whole_subscripts_become_sections() {
        let plain = |text, language| as_sections(text, language).map(|text| text.replace(' ', ""));
        let rows = plain("target map(always, iterator(int i = 1:m), to: a[i][:n], b) nowait", Language::C);
        assert_eq!(rows.as_deref(), Some("targetmap(always,to:a[1:(m)-(1)][:n],b)nowait"));
        let column = plain("target update to(ITERATOR(k = 2:n): s%u(3, K))", Language::Fortran);
        assert_eq!(column.as_deref(), Some("targetupdateto(s%u(3,2:n))"));
        for refused in ["a[2 * i]", "a[i].p[:1]", "a[i][i]", "a[i][:n[i]]"] {
            assert_eq!(as_sections(&format!("target map(iterator(i = 0:n), to: {refused})"), Language::C), None);
        }
    }
}
