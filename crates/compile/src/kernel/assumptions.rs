//! What a GPU's versions of a kernel take for granted, and each launch tests. A branch inside one kernel would cost
//! the usual case the other's registers.

use super::{Job, Versions};
use gangway_codegen::host::{GpuVersion, Guard};
use gangway_codegen::{Instance, likely, transform};
use gangway_inspect::code::model::{Input, Owner, Ownership, input_index};
use gangway_lift::describe::nesting::{describe_surroundings, join_nests};
use gangway_lift::describe::survey::survey;
use gangway_plan::feedback::Report;
use gangway_plan::gpu as plan;
use std::collections::BTreeMap;
use std::rc::Rc;

impl Job<'_, '_> {
    /// The best first. The usual launch has unit strides, and passes the tests of its loops' independence.
    pub(super) fn gpu_versions(&mut self, general: Rc<Instance>, has_inlined: bool) -> Versions {
        let has_likely_inputs = !(likely::reads(general.function, &self.inputs).is_empty()
            && likely::failures(general.function).is_empty());
        let is_tested = general.plan.loops.iter().any(|each| each.checked);
        let guards = [(has_likely_inputs, Guard::Likely(general.function)), (is_tested, Guard::Independent)];
        let guards: Vec<Guard> = guards.into_iter().filter_map(|(applies, guard)| applies.then_some(guard)).collect();
        if guards.is_empty() || self.compiler.settings.is_checked() {
            return self.versions_by_overlap(general, &[]);
        }
        let mut usual = general.copy("gw.source");
        likely::assume_no_failures(usual.function);
        likely::assume(usual.function, &self.inputs);
        usual.plan.loops.iter_mut().for_each(|each| each.checked = false);
        transform::simplify(self.compiler.unit, &mut usual);
        if has_inlined {
            describe_surroundings(usual.function, &mut usual.plan, &usual.nest);
        }
        join_nests(&self.hoister(&usual), &mut usual.plan, &usual.nest);
        survey(self.compiler.unit, &self.body(usual.function), &mut usual.plan, &mut usual.nest);
        self.describe(&mut usual);
        let usual = self.keep(usual);
        let (mut versions, report) = self.versions_by_overlap(usual, &guards)?;
        let form = self.gpu_form(&general, plan::simplest(&general.plan, &self.compiler.disabled))?;
        form.function.set_property(gangway_link::neutral::FALLBACK_ATTRIBUTE, "");
        versions.push(GpuVersion { guards: Vec::new(), forms: vec![form] });
        Ok((versions, report))
    }

    /// Those for distinct arrays, where that helps, and then those for any.
    fn versions_by_overlap(&mut self, usual: Rc<Instance>, guards: &[Guard]) -> Versions {
        let Some(arrays) = plan::distinct::choose(&usual.plan, &self.compiler.disabled) else {
            return self.versions_by_components(usual, guards);
        };
        let input_of = |index: usize| input_index(usual.table.symbol(usual.plan.code.arrays[index].symbol));
        let tested = arrays.into_iter().filter_map(|(base, written)| Some((input_of(base.0 as usize)?, written)));
        let tested: BTreeMap<usize, bool> = tested.filter(|&(index, _)| self.inputs[index].lent.is_none()).collect();
        let described: Vec<usize> = (0..usual.plan.code.arrays.len()).filter_map(input_of).collect();
        let restricted = self.inputs.iter().enumerate().map(|(index, input)| {
            let owner = match tested.contains_key(&index) {
                true => Some(Owner { address: input.value, kind: Ownership::Restricted }),
                // No test covers the others.
                false => input.owner.filter(|_| described.contains(&index) && input.lent.is_none()),
            };
            Input { owner, ..input.clone() }
        });
        let restricted = restricted.collect();
        let inputs = std::mem::replace(&mut self.inputs, restricted);

        let mut apart = usual.copy("gw.source");
        survey(self.compiler.unit, &self.body(apart.function), &mut apart.plan, &mut apart.nest);
        self.describe(&mut apart);
        transform::mark_arrays_apart(&apart);
        let apart = self.keep(apart);
        let best = self.versions_by_components(apart, &[guards, &[Guard::Distinct(tested)]].concat());
        self.inputs = inputs;
        let (mut versions, report) = best?;
        versions.extend(self.versions_by_components(usual, guards)?.0);
        Ok((versions, Report { assumes_distinct: true, ..report }))
    }
}
