//! Versions for the sizes that the host's copies of structures have. Each runs the plain code where the device's differ.

use super::{Job, Versions};
use gangway_codegen::host::{GpuVersion, Guard};
use gangway_codegen::transform::sizes::Sizes;
use gangway_codegen::{Instance, gpu};
use gangway_ir::Condition;
use gangway_llvm::{Builder, Value};
use gangway_plan::gpu as plan;
use std::rc::Rc;

const CONTESTED_ROUNDS: usize = 3;

impl Job<'_, '_> {
    /// The best first.
    pub(super) fn versions_by_sizes(&mut self, source: &Rc<Instance>) -> Versions {
        let inlined = self.inline_routines(source).map(|it| self.keep(it));
        let (has_inlined, source) = (inlined.is_some(), inlined.as_ref().unwrap_or(source));
        let known = self.compiler.disabled.len();
        let spared = plan::spared(&source.plan);
        self.compiler.disabled.extend(spared);
        let versions = self.sized_versions(source, has_inlined);
        self.compiler.disabled.truncate(known);
        versions
    }

    /// A copy that has the sizes as inputs. With `contested`, those that a store might reach are among them.
    fn with_sizes(&mut self, source: &Instance, launch: Value, contested: bool) -> Option<(Instance, Sizes)> {
        let (module, on_host, known) = (self.compiler.unit.module, Builder::before(launch), self.inputs.len());
        let (mut sized, mut sizes) = (source.copy("gw.source"), Sizes::default());
        // One size may be the length of the loop in which another is read.
        for _ in 0..if contested { CONTESTED_ROUNDS } else { 0 } {
            let read = plan::sizes::read_by_all(&sized.plan, &self.compiler.disabled);
            let mut body = self.body(sized.function);
            if !sizes.pass_fields(module, &mut body, &sized, &read, &on_host) {
                break;
            }
            self.inputs = body.inputs;
            self.simplify(&mut sized);
        }
        let symbols = plan::sizes::choose(&sized.plan, &self.compiler.disabled, !sizes.is_empty());
        let (has_contested, mut body) = (!sizes.is_empty(), self.body(sized.function));
        sizes.pass(module, &mut body, &sized, &symbols, &on_host);
        self.inputs = body.inputs;
        if !sizes.is_empty() && has_contested == contested {
            self.simplify(&mut sized);
            if !contested || plan::sizes::has_others(&sized.plan).is_some() {
                return Some((sized, sizes));
            }
        }
        sized.erase();
        self.inputs.truncate(known);
        None
    }

    fn sized_versions(&mut self, source: &Rc<Instance>, has_inlined: bool) -> Versions {
        let (module, disabled) = (self.compiler.unit.module, &self.compiler.disabled);
        let tries = [
            (true, !plan::sizes::read_by_all(&source.plan, disabled).is_empty()),
            (false, !plan::sizes::choose(&source.plan, disabled, false).is_empty()),
        ];
        let attempt = |(contested, _)| Some((self.with_sizes(source, self.launch?, contested)?, contested));
        let Some(((sized, sizes), contested)) = tries.into_iter().filter(|&(_, may)| may).find_map(attempt) else {
            return self.gpu_versions(Rc::clone(source), has_inlined);
        };
        let sized = self.keep(sized);
        let (mut versions, report) = self.gpu_versions(Rc::clone(&sized), has_inlined)?;
        for version in &mut versions {
            let count = version.forms.len();
            for (position, form) in version.forms.iter_mut().enumerate() {
                let flat = || self.gpu_form(source, plan::flat(&source.plan, &self.compiler.disabled));
                let plain = (position + 1 == count).then(flat).transpose()?;
                plain.iter().for_each(|plain| form.lowered.make_room_for(form.function, &plain.lowered));
                let differ = |at: &Builder| sizes.differ(module, &self.body(form.function), at);
                gpu::divert(form.function, differ, plain.map(|it| it.function));
            }
        }
        if let Some(others) = plan::sizes::has_others(&sized.plan).filter(|_| contested) {
            let guard = Guard::Holds(sized, Condition::NotNegative(others));
            versions.iter_mut().for_each(|version| version.guards.push(guard.clone()));
            let form = self.gpu_form(source, plan::simplest(&source.plan, &self.compiler.disabled))?;
            form.function.set_property(gangway_link::neutral::FALLBACK_ATTRIBUTE, "");
            versions.push(GpuVersion { guards: Vec::new(), forms: vec![form] });
        }
        Ok((versions, report))
    }
}
