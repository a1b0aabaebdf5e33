//! `declare mapper`. Each becomes a function that the runtime calls for one element of its type.

use std::ops::RangeInclusive;

use gangway_abi::data::Action;

use crate::lower::{Builder, Opened};
use crate::table::{Kind, Mapper, MapperFunction, Role};

/// Letter case is dropped in every language, so two mappers of one type may not differ only in that.
pub fn identifier(written: &str) -> Option<String> {
    Some(written.trim().to_ascii_lowercase()).filter(|name| name != "default")
}

/// Splits `[identifier :] declaration`.
pub fn split_subject(subject: &str) -> (Option<String>, &str) {
    match subject.split_once(':') {
        Some((name, rest)) if !rest.starts_with(':') && !name.contains(['<', '(']) => (identifier(name), rest.trim()),
        _ => (None, subject),
    }
}

impl Builder {
    /// Records the mapper whose directive has just been opened, with its variable for a subject.
    pub fn add_mapper(
        &mut self,
        opened: &Opened,
        identifier: Option<String>,
        type_name: String,
        lines: Option<RangeInclusive<u32>>,
    ) -> Mapper {
        let id = opened.parts[0].id;
        let construct = &self.table.constructs[id];
        let copies_whole = construct.items.iter().any(|item| {
            matches!(&construct.kind, Kind::Mapper(variable) if item.text.eq_ignore_ascii_case(variable))
                && item.role == Role::Data(Action::Copy, 0)
        });
        let mapper = Mapper { identifier, type_name, function: MapperFunction::Holding(id), copies_whole, lines };
        self.table.mappers.push(mapper.clone());
        mapper
    }
}
