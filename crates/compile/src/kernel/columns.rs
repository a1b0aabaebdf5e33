//! The passes that leave each lane of a GPU with a column of its own, and with no more private storage than it uses.

use super::Job;
use gangway_codegen::Instance;
use gangway_codegen::transform::{self, columns};
use gangway_directives::Diagnostic;
use gangway_lift::code::hoist::Hoister;
use gangway_llvm::Function;
use gangway_plan::feedback::Report;
use gangway_plan::gpu::columns::Columns;
use gangway_plan::gpu::{self as plan, compaction, sweeps};

impl Job<'_, '_> {
    fn hoister(&self, instance: &Instance) -> Hoister<'_> {
        Hoister::for_body(self.compiler.unit.module, &self.body(instance.function))
    }

    pub(super) fn can_compact(&self, instance: &Instance) -> bool {
        let (kernel, disabled) = (&instance.plan, &self.compiler.disabled);
        !compaction::choose(kernel, disabled).is_empty() || sweeps::choose(kernel, disabled).is_some()
    }

    /// Each step leaves fewer loops or smaller arrays.
    pub(super) fn compact(&self, instance: &mut Instance) {
        loop {
            let (hoister, disabled) = (self.hoister(instance), &self.compiler.disabled);
            let arrays = compaction::choose(&instance.plan, disabled);
            let join = || {
                transform::join_sweeps(sweeps::choose(&instance.plan, disabled)?.map(|id| instance.table.counted(id)))
            };
            if arrays.iter().filter_map(|each| transform::compact(&hoister, instance, each)).count() == 0
                && join().is_none()
            {
                break;
            }
            self.simplify(instance);
        }
    }

    /// A copy with one loop in place of its vector loops.
    pub(super) fn merge_columns(&self, source: &Instance) -> Option<(Instance, Columns)> {
        let chosen = plan::columns::choose(&source.plan, &self.compiler.disabled)?;
        let mut copy = source.copy("gw.source");
        if columns::merge(&self.hoister(&copy), &mut copy, &chosen).is_none() {
            copy.erase();
            return None;
        }
        self.simplify(&mut copy);
        self.compact(&mut copy);
        Some((copy, chosen))
    }

    /// What a GPU runs for a routine. No launch chooses among its versions, so it does that itself.
    pub(super) fn gpu_routine(&mut self, own: &Instance) -> Result<(Function, Report), Diagnostic> {
        let mut general = own.copy("gw.routine");
        self.unroll(&mut general);
        let mut entry = general.copy("gw.routine");
        columns::read_arguments_once(self.compiler.unit.module, entry.function);
        self.simplify(&mut entry);
        let merged = self.merge_columns(&entry);
        self.compact(&mut general);
        let (general, report) = self.routine_form(general)?;
        if let Some((merged, chosen)) = merged {
            let (merged, own_report) = self.routine_form(merged)?;
            if columns::dispatch(&self.hoister(&entry), &entry, &chosen.guard, [merged, general]).is_some() {
                let merged_lines = chosen.loops.iter().map(|&index| entry.plan.loops[index].line).collect();
                self.compiler.device.alternatives.extend([merged, general]);
                return Ok((entry.function, Report { merged_lines, ..own_report }));
            }
            merged.value().erase_global();
        }
        entry.erase();
        Ok((general, report))
    }
}
