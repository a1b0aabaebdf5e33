//! Guessing which of a chain's arrays nobody is going to read. The runtime finds out, and stores those that are.

use super::Planner;
use super::grid::{Grid, Member};
use gangway_abi::chain::MOST_WORK_FIELDS;
use gangway_ir::chain::{Argument, Cause, Event};
use std::collections::{BTreeMap, BTreeSet};

fn arguments(event: &Event) -> &[Argument] {
    if let Event::Launch { arguments, .. } = event { arguments } else { &[] }
}

fn overwrites(member: Member, argument: &Argument) -> bool {
    let mut views = member.stage.views.iter().filter(|view| member.array(view.input) == Some(argument.array));
    argument.is_written && !member.stage.is_thin() && views.all(|view| view.reads.is_empty())
}

impl Planner<'_> {
    /// A work array is freed, or is overwritten before anything uses it or changes what it is made from.
    pub(super) fn find_work_arrays(&self, grid: &mut Grid, members: &[Member], end: usize) {
        let is_again = |&event: &usize| self.member(event).is_some_and(|each| each.kernel == members[0].kernel);
        let Some(again) = (end..self.events.len()).find(is_again) else { return };
        let fields = || grid.fields.iter().zip(grid.arrays.iter().copied());
        let others = members.iter().flat_map(|each| each.stage.others.iter().filter_map(|&input| each.array(input)));
        let sources: BTreeSet<usize> = fields().filter(|(it, _)| !it.is_written).map(|it| it.1).chain(others).collect();
        // Whether each array's next use is an overwrite.
        let (mut next, mut is_spoilt) = (BTreeMap::new(), false);
        let stop = self.events.len().min(again + members.len());
        for event in end..stop {
            let (member, own) = (self.member(event), arguments(self.events[event]));
            is_spoilt |= own.iter().any(|each| each.is_written && sources.contains(&each.array));
            // What one pass changes and what it overwrites go together.
            let is_in_pass = member.is_some_and(|member| event >= again || !member.stage.is_thin());
            if is_spoilt && !is_in_pass || matches!(self.events[event], Event::Break { cause: Cause::Unknown, .. }) {
                break;
            }
            for argument in own {
                next.entry(argument.array).or_insert_with(|| member.is_some_and(|member| overwrites(member, argument)));
            }
        }
        let is_freed = |array: usize| {
            let mut later = self.events[end..].iter().flat_map(|event| arguments(event));
            stop < self.events.len() && later.all(|each| each.array != array)
        };
        for (field, &array) in grid.fields.iter_mut().zip(&grid.arrays).take(MOST_WORK_FIELDS) {
            field.is_work = !field.is_loaded && next.get(&array).copied().unwrap_or_else(|| is_freed(array));
        }
    }
}
