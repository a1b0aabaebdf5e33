//! The passes of a parallel routine, and its inlining into the kernels and routines of its own file.

use super::{Compiler, Job};
use gangway_codegen::transform::{self, columns, inline};
use gangway_codegen::{Instance, multicore};
use gangway_directives::Diagnostic;
use gangway_inspect::code::model::Routine;
use gangway_lift::describe::mark_unchanging_loads;
use gangway_lift::describe::nesting::{describe_surroundings, join_nests};
use gangway_lift::outline::routine_globals;
use gangway_llvm::{Function, Position};
use gangway_plan as plan;
use gangway_plan::feedback::{Report, Reports};
use std::collections::{HashMap, HashSet};

/// A copy of each routine as it was lifted. The routine itself is lowered in place.
#[derive(Default)]
pub struct Inlinable(HashMap<Function, Instance>);

impl Inlinable {
    pub fn of(routines: &[Routine]) -> Self {
        let may_inline = |it: &&Routine| !it.function.has_attribute(Position::Function, "noinline");
        let copy = |it: &Routine| Instance::of(it.function, &it.nest, &it.plan.kernels[0]).copy("gw.inlinable");
        Self(routines.iter().filter(may_inline).map(|routine| (routine.function, copy(routine))).collect())
    }

    pub fn erase(&self) {
        self.0.values().for_each(Instance::erase);
    }
}

impl Compiler<'_> {
    /// A routine has one version for each kind of device, and the CPU's is the function itself.
    pub fn routine(&mut self, routine: &Routine) -> Result<Reports, Diagnostic> {
        let mut job = self.job(&routine.plan, routine.plan.span.line, &[], None);
        let mut own = Instance::of(routine.function, &routine.nest, &routine.plan.kernels[0]);
        job.describe(&mut own);
        let mut reports = Reports::default();
        if job.compiler.settings.has_gpu() {
            let (function, report) = job.gpu_routine(&own)?;
            job.compiler.device.routines.insert(routine.function, function);
            reports.gpu = Some(report);
        }
        let (kernel, plain) = (own.plan.clone(), job.for_cpu(&own));
        multicore::lower(job.compiler.unit.module, &mut own, &plain, &job.span)?;
        reports.cpu = self.settings.has_multicore().then(|| Report { kernel, plain, ..Report::default() });
        Ok(reports)
    }
}

impl Job<'_, '_> {
    /// A copy with its parallel routines inlined, if it calls any that suit.
    pub(super) fn inline_routines(&self, source: &Instance) -> Option<Instance> {
        let Compiler { unit, disabled, inlinable, .. } = &*self.compiler;
        (source.plan.calls.is_some() || source.plan.loops.iter().any(|each| each.calls.is_some())).then_some(())?;
        let (mut best, mut room, mut inlined) =
            (None::<Instance>, plan::gpu::inline::MOST_INSTRUCTIONS, HashSet::new());
        for _ in 0..plan::gpu::inline::ROUNDS {
            let mut copy = best.as_ref().unwrap_or(source).copy_without_table("gw.source");
            let chosen = inline::parallel_calls(unit, &copy).into_iter().filter_map(|(call, level, within)| {
                let routine = inlinable.0.get(&call.callee()?).filter(|it| it.function.ty() == call.called_type())?;
                plan::gpu::inline::suits(&copy.plan, disabled, level, within).then_some(())?;
                room = room.checked_sub(routine.function.instructions().len())?;
                Some((call, within, routine))
            });
            let calls = Vec::from_iter(chosen);
            if calls.is_empty() || inline::inline(unit, &mut copy, &calls, &mut inlined).is_none() {
                copy.erase();
                break;
            }
            best.replace(copy).inspect(Instance::erase);
        }
        let mut instance = best?;
        if routine_globals::substitute(unit.module, instance.function) {
            transform::simplify(unit, &mut instance);
        }
        if self.launch.is_some() {
            self.hoister(&instance).read_sizes_once(instance.function);
            transform::simplify(unit, &mut instance);
            describe_surroundings(instance.function, &mut instance.plan, &instance.nest);
            mark_unchanging_loads(unit, &self.body(instance.function), &[]);
        }
        join_nests(&self.hoister(&instance), &mut instance.plan, &instance.nest);
        self.describe(&mut instance);
        transform::mark_arrays_apart(&instance);
        self.unroll(&mut instance);
        Some(instance)
    }

    /// What a GPU runs for a routine. No launch chooses among its versions, so it does that itself.
    fn gpu_routine(&mut self, own: &Instance) -> Result<(Function, Report), Diagnostic> {
        let mut general = self.inline_routines(own).unwrap_or_else(|| own.copy("gw.routine"));
        self.unroll(&mut general);
        let mut entry = general.copy("gw.routine");
        self.simplify(&mut entry);
        let merged = self.merge_columns(&entry);
        self.compact(&mut general, false, None);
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

    /// A lowered copy of a routine.
    fn routine_form(&self, mut copy: Instance) -> Result<(Function, Report), Diagnostic> {
        let version = plan::gpu::versions(&copy.plan, &self.compiler.disabled).pop().unwrap_or_default();
        let report =
            Report { kernel: copy.plan.clone(), plain: self.for_gpu(&copy, version.schedule), ..Report::default() };
        self.lower_for_gpu(&mut copy, &report.plain)?;
        Ok((copy.function, report))
    }
}
