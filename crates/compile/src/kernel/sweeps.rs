//! The passes that join the sequential loops of a column, and shrink the private arrays between them.

use super::{Job, Versions};
use gangway_codegen::host::Guard;
use gangway_codegen::{Instance, transform};
use gangway_ir::{Condition, Poly};
use gangway_plan::gpu::{compaction, ends, sweeps, windows};
use std::rc::Rc;

/// The guards that steps have needed, where a launch can test any.
type Tests<'a> = Option<&'a mut Vec<Guard>>;

impl Job<'_, '_> {
    /// Those for which a launch must test more, if there are any, and then the source's own.
    pub(super) fn versions_by_sweeps(&mut self, source: &Rc<Instance>, guards: &[Guard]) -> Versions {
        let (kernel, disabled) = (&source.plan, &self.compiler.disabled);
        if sweeps::choose(kernel, disabled).is_empty() && windows::choose(kernel, disabled).is_empty() {
            return self.tuned_versions(source, guards);
        }
        let (mut joined, mut tests) = (source.copy("gw.source"), Vec::new());
        self.compact(&mut joined, false, Some(&mut tests));
        if tests.is_empty() {
            joined.erase();
            return self.tuned_versions(source, guards);
        }
        let peelings = ends::peelings(&joined.plan);
        self.require(&joined, peelings.iter().flat_map(|each| &each.guard), &mut Some(&mut tests));
        peelings.iter().for_each(|each| transform::peel(&joined, each));
        self.simplify(&mut joined);
        let joined = self.keep(joined);
        let (mut versions, report) = self.tuned_versions(&joined, &[guards, &tests].concat())?;
        let others = self.schedules(source, guards)?;
        let forms = others.iter().flat_map(|version| &version.forms);
        forms.for_each(|form| form.function.set_property(gangway_link::neutral::FALLBACK_ATTRIBUTE, ""));
        versions.extend(others);
        Ok((versions, report))
    }

    pub(super) fn compacted(&mut self, source: Rc<Instance>) -> Rc<Instance> {
        let (kernel, disabled) = (&source.plan, &self.compiler.disabled);
        let guards = sweeps::choose(kernel, disabled).into_iter().map(|each| each.guard);
        let mut guards = guards.chain(windows::choose(kernel, disabled).into_iter().map(|each| each.guard));
        if compaction::choose(kernel, disabled, false).is_empty() && !guards.any(|each| each.is_empty()) {
            return source;
        }
        let mut copy = source.copy("gw.source");
        self.compact(&mut copy, false, None);
        self.keep(copy)
    }

    /// Each step leaves fewer loops or smaller arrays.
    pub(super) fn compact(&mut self, instance: &mut Instance, is_merged: bool, mut tests: Tests) {
        while self.shrink_arrays(instance, is_merged)
            || self.join_loops(instance, &mut tests)
            || self.slide(instance, &mut tests)
        {
            self.simplify(instance);
        }
    }

    fn shrink_arrays(&self, instance: &Instance, is_merged: bool) -> bool {
        let (hoister, arrays) =
            (self.hoister(instance), compaction::choose(&instance.plan, &self.compiler.disabled, is_merged));
        arrays.iter().filter_map(|each| transform::compact(&hoister, instance, each)).count() > 0
    }

    fn join_loops(&mut self, instance: &mut Instance, tests: &mut Tests) -> bool {
        let mut joins = sweeps::choose(&instance.plan, &self.compiler.disabled);
        joins.retain(|each| (tests.is_some() || each.guard.is_empty()) && transform::can_join_sweeps(instance, each));
        let Some(join) = joins.first() else { return false };
        self.require(instance, &join.guard, tests);
        transform::join_sweeps(instance, join);
        true
    }

    fn slide(&mut self, instance: &Instance, tests: &mut Tests) -> bool {
        let mut windows = windows::choose(&instance.plan, &self.compiler.disabled);
        windows.retain(|each| tests.is_some() || each.guard.is_empty());
        self.require(instance, windows.iter().flat_map(|each| &each.guard), tests);
        windows.iter().for_each(|each| transform::slide(instance, each));
        !windows.is_empty()
    }

    /// The instance is about to change, so a copy keeps the values of the guard's symbols.
    fn require<'a>(&mut self, instance: &Instance, guard: impl IntoIterator<Item = &'a Poly>, tests: &mut Tests) {
        let mut guard = guard.into_iter().peekable();
        if let Some(tests) = tests.as_mut().filter(|_| guard.peek().is_some()) {
            let kept = self.keep(instance.copy("gw.source"));
            tests.extend(guard.map(|each| Guard::Holds(Rc::clone(&kept), Condition::NotNegative(each.clone()))));
        }
    }
}
