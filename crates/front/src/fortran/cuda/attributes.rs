//! Takes CUDA's attributes out of declarations and procedure headings.

use std::collections::BTreeMap;

use gangway_directives::Diagnostic;

use super::spelling::{Change, range_in, respell};
use crate::fortran::source::{Form, Statement};
use crate::fortran::syntax::{self, Position, Syntax};
use crate::fortran::text;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Memory {
    #[default]
    Host,
    Device,
    Managed,
    Pinned,
    Shared,
}

impl Memory {
    /// Caches make `constant` and `texture` data no different from other device data.
    const WORDS: [(&str, Self); 7] = [
        ("device", Self::Device),
        ("constant", Self::Device),
        ("texture", Self::Device),
        ("managed", Self::Managed),
        ("unified", Self::Managed),
        ("pinned", Self::Pinned),
        ("shared", Self::Shared),
    ];

    pub fn named(word: &str) -> Option<Self> {
        Self::WORDS.into_iter().find(|&(known, _)| known == word).map(|(_, memory)| memory)
    }

    pub fn word(self) -> &'static str {
        Self::WORDS.into_iter().find(|&(_, memory)| memory == self).map_or("host", |(word, _)| word)
    }
}

/// Where a procedure runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Runs {
    #[default]
    OnHost,
    AsKernel,
    OnDevice,
    OnBoth,
}

#[derive(Debug)]
pub enum Stated {
    Data(Memory, Vec<String>),
    Procedure(Runs),
}

/// What each statement said.
pub fn take(statements: &mut [Statement]) -> Result<BTreeMap<usize, Stated>, Vec<Diagnostic>> {
    let (mut stated, mut errors) = (BTreeMap::new(), Vec::new());
    for (index, statement) in statements.iter_mut().enumerate().filter(|(_, each)| each.form == Form::Code) {
        match from_declaration(statement).map_or_else(|| from_prefixes(statement), |found| Ok(Some(found))) {
            Ok(found) => stated.extend(found.map(|found| (index, found))),
            Err(message) => errors.push(Diagnostic::error(statement.span.clone(), message)),
        }
    }
    if errors.is_empty() { Ok(stated) } else { Err(errors) }
}

fn names(entities: &str) -> Vec<String> {
    text::split(entities, b',').into_iter().filter_map(text::name).map(|(name, _)| name.into()).collect()
}

fn from_declaration(statement: &mut Statement) -> Option<Stated> {
    let code = &statement.code;
    let (attributes, entities) = text::split_double_colon(syntax::after_type(code)?)?;
    let mut listed = text::split(attributes, b',').into_iter().skip(1);
    let (word, memory) = listed.find_map(|word| Some((word, Memory::named(word)?)))?;
    let (range, found) = (range_in(code, word), Stated::Data(memory, names(entities)));
    statement.set_text(respell(&statement.text, vec![(range.start - 1..range.end, String::new())]));
    Some(found)
}

fn from_prefixes(statement: &mut Statement) -> Result<Option<Stated>, String> {
    let code = &statement.code;
    if !code.contains("attributes(") || text::assignment(code).is_some() {
        return Ok(None);
    }
    let prefix = |keyword: &str| {
        text::top_level(code).find_map(|(at, _)| {
            let (list, rest) = text::keyword_group(code.get(at..)?, keyword)?;
            Some((list, rest, (at..code.len() - rest.len(), " ".to_owned())))
        })
    };
    let Some((list, rest, change)) = prefix("attributes") else { return Ok(None) };
    let is_first = change.0.start == 0;
    // Otherwise the word ends a name, as in `subroutine put_attributes(file)`.
    let starts_heading = |at: usize| ["subroutine", "function"].iter().any(|it| rest[at..].starts_with(it));
    if !is_first && !text::top_level(rest).any(|(at, byte)| byte.is_ascii() && starts_heading(at)) {
        return Ok(None);
    }
    // Launch bounds are advice.
    let others = ["launch_bounds", "cluster_dims"].into_iter().filter_map(prefix).map(|(.., change)| change);
    let heading = respell(&statement.text, others.chain([change]).collect::<Vec<Change>>());
    let unknown = |word: &str| format!("Gangway does not have CUDA Fortran's `{word}`");
    if matches!(syntax::classify(&text::squeeze(&heading), Position::InInterface), Syntax::Procedure(_)) {
        let runs = match list {
            _ if prefix("cluster_dims").is_some() => return Err(unknown("cluster_dims")),
            "host" => Runs::OnHost,
            "global" => Runs::AsKernel,
            "device" => Runs::OnDevice,
            "host,device" | "device,host" => Runs::OnBoth,
            other => return Err(unknown(&format!("attributes({other})"))),
        };
        statement.set_text(heading.trim_start().into());
        return Ok(Some(Stated::Procedure(runs)));
    }
    if !is_first {
        return Ok(None);
    }
    if list == "value" {
        statement.set_text(format!("value :: {}", rest.trim_start_matches(':')));
        return Ok(None);
    }
    let memory = Memory::named(list).ok_or_else(|| unknown(&format!("attributes({list})")))?;
    let found = Stated::Data(memory, names(rest.trim_start_matches(':')));
    statement.form = Form::Comment;
    statement.set_text("!".into());
    Ok(Some(found))
}
