//! Guessing that one loop goes over all components of its arrays, as that of a Runge-Kutta stage often does.

use super::stage::{MOST_COPIES, are_near};
use gangway_ir::chain::{Components, Kind, Stage, View};
use std::collections::BTreeMap;

/// What nests show of an array.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Layout {
    parts: usize,
    cell_bytes: u32,
}

/// By input, for the stages of one kernel.
pub fn layouts<'a>(stages: impl Iterator<Item = &'a Stage>) -> BTreeMap<usize, Layout> {
    let mut parts: BTreeMap<usize, Vec<&View>> = BTreeMap::new();
    for view in stages.filter(|stage| stage.kind == Kind::Nest).flat_map(|stage| &stage.views) {
        let known = parts.entry(view.input).or_default();
        if !known.iter().any(|each| each.part == view.part && are_near(each.accesses[0].1, view.accesses[0].1)) {
            known.push(view);
        }
    }
    parts.into_iter().map(|(input, views)| (input, Layout { parts: views.len(), cell_bytes: views[0].bytes })).collect()
}

/// `None` unless all the arrays of such a loop that nests use have the same components.
pub fn of(stage: &Stage, layouts: &BTreeMap<usize, Layout>) -> Option<Components> {
    (stage.kind == Kind::Linear && stage.views.iter().all(|view| view.address.terms().count() == 1)).then_some(())?;
    let of_view = |view: &View| {
        let Layout { parts, cell_bytes } = *layouts.get(&view.input)?;
        let are_in_cells = cell_bytes > view.bytes;
        Some(Components {
            count: if are_in_cells { (cell_bytes / view.bytes).into() } else { parts as i64 },
            are_in_cells,
        })
    };
    let mut all = stage.views.iter().filter_map(of_view);
    let first = all.next().filter(|it| (2..=MOST_COPIES).contains(&it.count) && (it.are_in_cells || !stage.reduces))?;
    all.all(|each| each == first).then_some(first)
}
