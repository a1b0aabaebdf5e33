//! The facts about a finished kernel that only optimisations need.

use crate::model::{Body, Nest};
use crate::{Unit, auto, tallies};
use gangway_plan::tree;

pub fn survey(unit: &Unit, body: &Body, plan: &mut tree::Kernel, nest: &mut Nest) {
    auto::mark_unchanging_loads(unit, body);
    // Where a run-time test fails, another pointer may read the counts.
    if plan.single_nest && !plan.loops.iter().any(|each| each.checked) {
        nest.tallies = tallies::find(unit, body, nest);
        plan.tallies = nest.tallies.iter().map(|tally| tally.name.clone()).collect();
    }
}
