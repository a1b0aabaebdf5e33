//! Versions in which a short loop over components has joined the loop around it.

use super::{Job, Versions};
use gangway_codegen::host::Guard;
use gangway_codegen::{Instance, transform};
use gangway_ir::Condition;
use gangway_lift::describe::survey::survey;
use gangway_plan::feedback::Report;
use gangway_plan::gpu::components as plan;
use std::rc::Rc;

impl Job<'_, '_> {
    /// Those, and then any for cells with gaps between them, in which the loop is unrolled.
    pub(super) fn versions_by_components(&mut self, usual: Rc<Instance>, guards: &[Guard]) -> Versions {
        let Some(chosen) = plan::choose(&usual.plan, &self.compiler.disabled, &|it| self.guess(&usual, it)) else {
            return self.unrolled_versions(usual, guards);
        };
        let mut joined = usual.copy("gw.source");
        if transform::join_components(&mut joined, &chosen).is_none() {
            joined.erase();
            return self.unrolled_versions(usual, guards);
        }
        self.simplify(&mut joined);
        self.unroll(&mut joined);
        survey(self.compiler.unit, &self.body(joined.function), &mut joined.plan, &mut joined.nest);
        self.describe(&mut joined);
        let line = usual.plan.code.loops[chosen.components.0].line;
        joined.plan.unrolled.retain(|&each| each != line);
        let tests = chosen.gaps.iter().map(|gap| Guard::Holds(Rc::clone(&usual), Condition::Zero(gap.clone())));
        let (joined, tested) = (self.keep(joined), Vec::from_iter(guards.iter().cloned().chain(tests)));
        let (mut versions, report) = self.versions_by_columns(joined, &tested)?;
        if !chosen.gaps.is_empty() {
            versions.extend(self.unrolled_versions(usual, guards)?.0);
        }
        Ok((versions, Report { components: Some(line), ..report }))
    }

    fn unrolled_versions(&mut self, mut source: Rc<Instance>, guards: &[Guard]) -> Versions {
        if !gangway_plan::unroll::choose(&source.plan, &self.compiler.disabled).is_empty() {
            let mut copy = source.copy("gw.source");
            self.unroll(&mut copy);
            source = self.keep(copy);
        }
        self.versions_by_rows(source, guards)
    }
}
