//! Versions for the sizes that the host's copies of structures have. Each runs the plain code where the device's differ.

use super::{Job, Versions};
use gangway_codegen::transform::sizes::Sizes;
use gangway_codegen::{Instance, gpu};
use gangway_llvm::Builder;
use gangway_plan::gpu as plan;
use std::rc::Rc;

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

    fn sized_versions(&mut self, source: &Rc<Instance>, has_inlined: bool) -> Versions {
        let (module, symbols) = (self.compiler.unit.module, plan::sizes::choose(&source.plan, &self.compiler.disabled));
        let Some(launch) = self.launch.filter(|_| !symbols.is_empty()) else {
            return self.gpu_versions(Rc::clone(source), has_inlined);
        };
        let mut sized = source.copy("gw.source");
        let mut body = self.body(sized.function);
        let sizes = Sizes::pass(module, &mut body, &sized, &symbols, &Builder::before(launch));
        if sizes.is_empty() {
            sized.erase();
            return self.gpu_versions(Rc::clone(source), has_inlined);
        }
        self.inputs = body.inputs;
        self.simplify(&mut sized);
        let sized = self.keep(sized);
        let (versions, report) = self.gpu_versions(sized, has_inlined)?;
        for version in &versions {
            for (position, form) in version.forms.iter().enumerate() {
                let is_last = position + 1 == version.forms.len();
                let plain = is_last.then(|| self.gpu_form(source, plan::flat(&source.plan, &self.compiler.disabled)));
                let differ = |at: &Builder| sizes.differ(module, &self.body(form.function), at);
                gpu::divert(form.function, differ, plain.transpose()?.map(|it| it.function));
            }
        }
        Ok((versions, report))
    }
}
