//! New names for the values that a region defines, since its neighbours use the same ones.

use crate::hlfir::values;
use std::collections::{HashMap, HashSet};

pub struct Names<'a> {
    own: HashSet<&'a str>,
    prefix: String,
    pub given: HashMap<&'a str, String>,
}

impl<'a> Names<'a> {
    pub fn of(lines: &[&'a str], prefix: String) -> Self {
        let defined = |line: &&'a str| {
            let line = line.trim_start();
            let results = if line.starts_with('^') {
                line
            } else {
                line.split(" = ").next().filter(|it| it.starts_with('%')).unwrap_or("")
            };
            // As in `fir.do_loop %i = ...`.
            let counters =
                line.rmatch_indices(" = ").filter_map(|(at, _)| values(line[..at].rsplit([' ', '(']).next()?).next());
            values(results).chain(counters).collect::<Vec<_>>()
        };
        Self { own: lines.iter().flat_map(defined).collect(), prefix, given: HashMap::new() }
    }

    pub fn rename(&self, text: &str) -> String {
        let (mut renamed, mut rest) = (String::new(), text);
        while let Some(start) = rest.find('%') {
            let is_end = |letter: char| !(letter.is_alphanumeric() || "_-".contains(letter));
            let end = rest[start + 1..].find(is_end).map_or(rest.len(), |length| start + 1 + length);
            let name = &rest[start..end];
            let own = self.own.contains(name).then(|| self.prefix.clone() + &name[1..]);
            renamed.extend([&rest[..start], own.as_ref().or(self.given.get(name)).map_or(name, String::as_str)]);
            rest = &rest[end..];
        }
        renamed + rest
    }

    pub fn rename_all(&self, lines: &[&str]) -> String {
        lines.iter().map(|line| self.rename(line) + "\n").collect()
    }
}
