//! Versions in which a loop that divides its index has become a nest.

use super::{Job, Versions};
use gangway_codegen::host::Guard;
use gangway_codegen::{Instance, transform};
use gangway_plan::feedback::Report;
use gangway_plan::gpu::rows;
use std::rc::Rc;

/// A grid has one dimension more than this at the most.
const MOST_DIVISIONS: usize = 3;

impl Job<'_, '_> {
    /// Those, and then plain ones for rows that are short or do not fill the loop.
    pub(super) fn versions_by_rows(&mut self, flat: Rc<Instance>, guards: &[Guard]) -> Versions {
        let (mut nest, mut tested, mut line) = (Rc::clone(&flat), guards.to_vec(), None);
        for _ in 0..MOST_DIVISIONS {
            let Some(chosen) = rows::choose(&nest.plan, &self.compiler.disabled) else { break };
            let mut copy = nest.copy("gw.source");
            transform::divide_into_rows(&mut copy, &chosen);
            self.simplify(&mut copy);
            line = Some(nest.plan.loops[chosen.index].line);
            tested.extend(chosen.guard.into_iter().map(|each| Guard::Holds(Rc::clone(&nest), each)));
            nest = self.keep(copy);
        }
        let (mut versions, report) = self.versions_by_columns(nest, &tested)?;
        if line.is_some() {
            versions.extend(self.schedules(&flat, guards)?);
        }
        Ok((versions, Report { rows: line, ..report }))
    }
}
