//! What has changed between two profiles.
//!
//! Edits move lines, and kernels are named after theirs. So a kernel is matched by its place among those of its
//! function, and transfers are summed by function, direction and variable.

use crate::record::{Kind, Subject};
use crate::summary::{Statistics, Summary};
use crate::table::{Cell, Table};
use crate::units;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Key<'a> {
    file: &'a str,
    function: &'a str,
    kind: Kind,
    name: &'a str,
    /// For a kernel: which of its function's it is, or its line if their number has changed.
    position: u64,
}

#[derive(Default)]
struct Side<'a> {
    subject: Option<&'a Subject>,
    count: u64,
    total: u64,
}

pub struct Comparison {
    durations: [u64; 2],
    table: Table,
}

/// The lines of each function's kernels.
fn kernel_lines<'a>(summary: &Summary<'a>) -> BTreeMap<(&'a str, &'a str), BTreeSet<u64>> {
    let mut lines: BTreeMap<_, BTreeSet<u64>> = BTreeMap::new();
    for &Statistics { subject, .. } in summary.of_kind(|kind| kind == Kind::Kernel) {
        lines.entry((&*subject.region.file, &*subject.region.function)).or_default().insert(subject.line);
    }
    lines
}

pub fn compare(summaries: [&Summary; 2]) -> Comparison {
    let (lines, mut pairs) = (summaries.map(kernel_lines), BTreeMap::<Key, [Side; 2]>::new());
    for (side, summary) in summaries.into_iter().enumerate() {
        for each in summary.of_kind(|kind| kind != Kind::Construct) {
            let Subject { region, kind, line, name } = each.subject;
            let mut key = Key { file: &region.file, function: &region.function, kind: *kind, name, position: 0 };
            if *kind == Kind::Kernel {
                let [own, other] = [side, 1 - side].map(|side| lines[side].get(&(key.file, key.function)));
                let in_order = own.filter(|own| Some(own.len()) == other.map(BTreeSet::len));
                (key.name, key.position) = ("", in_order.map_or(*line, |own| own.range(..line).count() as u64));
            } else if *kind == Kind::Mpi {
                key.name = &region.name;
            }
            let Side { subject, count, total } = &mut pairs.entry(key).or_default()[side];
            (*subject, *count, *total) =
                (subject.or(Some(each.subject)), *count + each.count(), total.saturating_add(each.total));
        }
    }
    let mut pairs: Vec<[Side; 2]> = pairs.into_values().collect();
    pairs.sort_by_key(|[before, after]| Reverse(before.total.abs_diff(after.total)));
    let headings = vec!["change", "before", "after", "ratio", "count", "where", "what"];
    let table = Table { title: "Changes, the largest first".into(), headings, rows: pairs.iter().map(row).collect() };
    Comparison { durations: summaries.map(|summary| summary.duration), table }
}

fn change(before: u64, after: u64) -> String {
    format!("{}{}", if after < before { '-' } else { '+' }, units::time(before.abs_diff(after)))
}

fn row([before, after]: &[Side; 2]) -> Vec<Cell> {
    let ratio = match (before.subject, after.subject) {
        (None, _) => "new".to_owned(),
        (_, None) => "gone".to_owned(),
        _ => format!("{:.2}", after.total as f64 / before.total.max(1) as f64),
    };
    let count = if before.count == after.count {
        after.count.to_string()
    } else {
        format!("{} to {}", before.count, after.count)
    };
    let subject = after.subject.or(before.subject);
    let [change, ratio, count] =
        [change(before.total, after.total), ratio, count].map(|text| Cell::quantity(0, |_| text));
    let [place, title] = [Subject::place, Subject::title].map(|name| Cell::text(subject.map(name).unwrap_or_default()));
    vec![change, Cell::time(before.total), Cell::time(after.total), ratio, count, place, title]
}

impl fmt::Display for Comparison {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let [before, after] = self.durations;
        let (from, to) = (units::time(before), units::time(after));
        write!(
            formatter,
            "From the first event to the last: {from}, then {to} ({}).\n\n{}",
            change(before, after),
            self.table
        )
    }
}
