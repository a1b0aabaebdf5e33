//! The passes that leave each lane of a GPU with a column of its own, and with no more private storage than it uses.

use super::{Job, Versions};
use gangway_codegen::Instance;
use gangway_codegen::host::Guard;
use gangway_codegen::transform::{self, columns};
use gangway_inspect::code::hoist::Hoister;
use gangway_ir::{Condition, Poly, Symbol};
use gangway_plan::feedback::Report;
use gangway_plan::gpu::columns::Columns;
use gangway_plan::gpu::{self as plan};
use std::rc::Rc;

impl Job<'_, '_> {
    pub(super) fn hoister(&self, instance: &Instance) -> Hoister<'_> {
        Hoister::for_body(self.compiler.unit.module, &self.body(instance.function))
    }

    /// Those with merged columns, and then any for rows that are too short for that.
    pub(super) fn versions_by_columns(&mut self, usual: Rc<Instance>, guards: &[Guard]) -> Versions {
        let holds = |source: &Rc<Instance>, condition| Guard::Holds(Rc::clone(source), condition);
        let (alike, equalities) = self.with_equal_lengths(&usual);
        let Some((merged, columns)) = self.merge_columns(&alike) else {
            let compacted = self.compacted(usual);
            return self.versions_by_sweeps(&compacted, guards);
        };
        let merged_lines = columns.loops.iter().map(|&index| alike.plan.loops[index].line).collect();
        let equal = equalities.iter().flat_map(|class| class.windows(2));
        let equal = equal.map(|pair| holds(&usual, Condition::Zero(Poly::from(pair[0]) - pair[1])));
        let apart = columns.guard.into_iter().map(|each| holds(&alike, Condition::NotNegative(each)));
        let (merged, tests) = (self.keep(merged), Vec::from_iter(equal.chain(apart)));
        let (mut versions, report) = self.versions_by_sweeps(&merged, &[guards, &tests].concat())?;
        if !tests.is_empty() {
            versions.extend(self.schedules(&usual, guards)?);
        }
        Ok((versions, Report { merged_lines, ..report }))
    }

    /// With the sets of symbols that it takes to be equal.
    fn with_equal_lengths(&mut self, source: &Rc<Instance>) -> (Rc<Instance>, Vec<Vec<Symbol>>) {
        let equalities = plan::columns::likely_equal(&source.plan, &self.compiler.disabled);
        if equalities.is_empty() {
            return (Rc::clone(source), equalities);
        }
        let mut copy = source.copy("gw.source");
        equalities.iter().for_each(|class| transform::assume_equal(&copy, class));
        self.simplify(&mut copy);
        (self.keep(copy), equalities)
    }

    /// A copy with one loop in place of its vector loops.
    pub(super) fn merge_columns(&mut self, source: &Instance) -> Option<(Instance, Columns)> {
        let chosen = plan::columns::choose(&source.plan, &self.compiler.disabled)?;
        let mut copy = source.copy("gw.source");
        if columns::merge(&self.hoister(&copy), &mut copy, &chosen).is_none() {
            copy.erase();
            return None;
        }
        self.simplify(&mut copy);
        self.compact(&mut copy, true, None);
        Some((copy, chosen))
    }
}
