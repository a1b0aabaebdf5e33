//! What to tell the user when data is not where a clause needs it.

use super::present::Mapping;
use super::{Mapper, Piece};
use crate::error::Error;
use gangway_abi::data::{Action, flag};
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

const MOST_LISTED: usize = 12;

pub fn subject(piece: &Piece) -> String {
    match piece.name() {
        name if name.is_empty() => "the data".to_owned(),
        name if piece.item.is_none() && piece.handle != 0 => format!("a row of `{name}`"),
        name => format!("`{name}`"),
    }
}

/// The variables that kernels were given although they were absent, since they might not have been followed, each with
/// a clause that would map it.
static LEFT_ABSENT: Mutex<BTreeMap<String, String>> = Mutex::new(BTreeMap::new());

pub(super) fn note_absent(piece: &Piece) {
    let (mut known, name) = (LEFT_ABSENT.lock().unwrap_or_else(PoisonError::into_inner), piece.name());
    if !known.contains_key(&*name) {
        known.insert(name.to_string(), if piece.section.is_open { some_section(piece) } else { name.to_string() });
    }
}

/// What to add to the message about a kernel's access to host memory.
pub fn absent_data_note() -> String {
    let known = LEFT_ABSENT.lock().unwrap_or_else(PoisonError::into_inner);
    let line = |(name, section)| {
        format!(
            "\n  `{name}` was not present for a kernel that may use it; if it does, add a clause such as `copy({section})`"
        )
    };
    known.iter().take(MOST_LISTED).map(line).collect()
}

fn some_section(piece: &Piece) -> String {
    match piece.name() {
        name if !piece.has(flag::FORTRAN) => format!("{name}[0:n]"),
        name => name.strip_suffix(":)").map_or_else(|| format!("{name}(1:n)"), |start| format!("{start}1:n)")),
    }
}

fn extent(range: Range<usize>) -> String {
    format!("{} bytes at {:#x}..{:#x}", range.len(), range.start, range.end)
}

fn request(piece: &Piece) -> String {
    match piece.section.is_open {
        true => format!("the data at {:#x}", piece.section.start),
        false => extent(piece.section.range()),
    }
}

fn entry(mapping: &Mapping) -> String {
    let name = if mapping.variable.is_empty() { "data".to_owned() } else { format!("`{}`", mapping.variable) };
    format!("\n    {name}: {}, from {}", extent(mapping.range()), mapping.place)
}

fn listing<'a>(heading: &str, mut mappings: impl Iterator<Item = &'a Mapping>) -> String {
    let mut text = String::new();
    for mapping in mappings.by_ref().take(MOST_LISTED) {
        text += &entry(mapping);
    }
    if let more @ 1.. = mappings.count() {
        text += &format!("\n    and {more} more");
    }
    if text.is_empty() { "\n  nothing is mapped".to_owned() } else { format!("\n  {heading}:{text}") }
}

impl Mapper<'_> {
    pub fn mapped_bytes(&self) -> usize {
        self.table().iter().map(|mapping| mapping.range().len()).sum()
    }

    pub fn describe_table(&self) -> String {
        let entries: String = self.table().iter().map(entry).collect();
        format!("{} bytes are present on {}{entries}", self.mapped_bytes(), self.work.context.id)
    }

    /// The piece is absent, or only partly present.
    #[cold]
    pub(super) fn not_present(&self, piece: &Piece) -> Box<Error> {
        let (subject, device, request) = (subject(piece), self.work.context.id, request(piece));
        let mut overlapping = self.table().overlapping(piece.section.range()).peekable();
        if overlapping.peek().is_some() {
            let mapped = listing("mapped in that range", overlapping);
            return Error::new(format!("{subject} is only partly present on {device}\n  asked for: {request}{mapped}"));
        }
        let name = piece.name();
        let section = some_section(piece);
        let advice = match piece.action {
            _ if !piece.section.is_open || name.is_empty() => String::new(),
            Action::Present | Action::UseDevice => String::new(),
            Action::Translate => format!(
                ", and its size is unknown; add a clause such as `copy({section})`, or `deviceptr({name})` if it \
                 is a device address"
            ),
            _ => format!(", and its size is unknown; give its bounds, as in `{section}`"),
        };
        let mapped = listing("mapped", self.table().iter());
        Error::new(format!("{subject} is not present on {device}{advice}\n  asked for: {request}{mapped}"))
    }

    #[cold]
    pub(super) fn out_of_memory(&self, bytes: usize, subject: &str) -> Box<Error> {
        let mut held: Vec<&Mapping> = self.table().iter().collect();
        held.sort_by_key(|mapping| std::cmp::Reverse(mapping.range().len()));
        let total = self.mapped_bytes();
        let free = self.work.device().free_memory().unwrap_or(0);
        Error::new(format!(
            "out of memory on {}: {subject} needs {bytes} bytes, and {free} are free{}",
            self.work.context.id,
            listing(&format!("{total} bytes are held, largest first"), held.into_iter())
        ))
    }
}
