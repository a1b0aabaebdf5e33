//! The facts about a finished kernel that only optimisations need.

use super::tallies;
use super::unchanging::{final_results, mark_unchanging_loads};
use crate::Unit;
use crate::code::model::{Body, Nest};
use gangway_ir as ir;

pub fn survey(unit: &Unit, body: &Body, plan: &mut ir::Kernel, nest: &mut Nest) {
    mark_unchanging_loads(unit, body, &final_results(plan, nest));
    // Where a run-time test fails, another pointer may read the counts.
    if plan.single_nest && !plan.loops.iter().any(|each| each.checked) {
        nest.tallies = tallies::find(unit, body, nest);
        plan.tallies = nest.tallies.iter().map(|tally| tally.name.clone()).collect();
    }
}
