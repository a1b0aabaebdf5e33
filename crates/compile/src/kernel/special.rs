//! Versions of a kernel that have less to do than it has: for likely lengths of its inner loops, for the interior
//! of its grid, and for products that must be rewritten to be staged.

use super::Job;
use gangway_codegen::host::{GpuVersion, Guard};
use gangway_codegen::transform::{self, interior};
use gangway_codegen::{Instance, gpu};
use gangway_directives::Diagnostic;
use gangway_ir::{Condition, Guess, Poly, Symbol};
use gangway_lift::describe::guesses;
use gangway_lift::describe::nesting::join_nests;
use gangway_plan as plan;
use gangway_plan::feedback::Report;
use gangway_plan::gpu::interior::Interior;
use std::rc::Rc;

/// A test may hide behind another, as in `min(max(i, 1), n)`.
const INTERIOR_ROUNDS: usize = 3;

impl Job<'_, '_> {
    pub(super) fn guess(&self, instance: &Instance, symbol: Symbol) -> Guess {
        let body = self.body(instance.function);
        let bodies = Vec::from_iter([&body].into_iter().chain(self.control));
        guesses::guess(self.compiler.unit.module, &bodies, instance.table.symbol(symbol))
    }

    /// The best first.
    pub(super) fn special_versions(
        &mut self,
        usual: &Rc<Instance>,
        guards: &[Guard],
        report: &mut Report,
    ) -> Result<Vec<GpuVersion>, Diagnostic> {
        let mut versions = Vec::new();
        for assumption in plan::specialise::choose(&usual.plan, &self.compiler.disabled, &|it| self.guess(usual, it)) {
            let mut copy = usual.copy("gw.source");
            assumption.iter().for_each(|&(symbol, value)| transform::assume(&copy, symbol, value));
            self.simplify(&mut copy);
            self.unroll(&mut copy);
            let equals = |&(symbol, value)| {
                Guard::Holds(Rc::clone(usual), Condition::Zero(Poly::symbol(symbol) - Poly::constant(value)))
            };
            let (special, guards) =
                (self.keep(copy), [guards, &Vec::from_iter(assumption.iter().map(equals))].concat());
            report.is_specialised = true;
            match self.interior_versions(usual, &special, &guards, report)? {
                Some(own) => versions.extend(own),
                None => versions.extend(self.schedules(&special, &guards)?),
            }
        }
        if versions.is_empty() {
            versions.extend(self.interior_versions(usual, usual, guards, report)?.into_iter().flatten());
        }
        for bounded in plan::gpu::bounded::choose(&usual.plan, &self.compiler.disabled, &|it| self.guess(usual, it)) {
            let mut copy = usual.copy("gw.source");
            transform::unroll_up_to(&mut copy, &bounded);
            self.simplify(&mut copy);
            let tests = bounded.guard.into_iter().map(|it| Guard::Holds(Rc::clone(usual), Condition::NotNegative(it)));
            let (short, guards) = (self.keep(copy), Vec::from_iter(guards.iter().cloned().chain(tests)));
            report.is_specialised = true;
            versions.extend(self.schedules(&short, &guards)?);
        }
        if let Some((product, test)) = self.fill_triangle(usual).map(|it| (it, None)).or_else(|| self.join_sums(usual))
        {
            let staged = plan::gpu::staged_versions(&product.plan, &self.compiler.disabled);
            report.staged = staged.first().and_then(|best| plan::feedback::staging_line(&product.plan, &best.schedule));
            for version in staged {
                versions.push(self.version(&product, version, &[guards, test.as_slice()].concat())?);
            }
        }
        Ok(versions)
    }

    fn join_sums(&mut self, source: &Rc<Instance>) -> Option<(Rc<Instance>, Option<Guard>)> {
        let chosen = plan::gpu::double_sums::choose(&source.plan, &self.compiler.disabled)?;
        let test = Guard::Holds(Rc::clone(source), Condition::NotNegative(chosen.guard));
        let mut copy = source.copy("gw.source");
        copy.make_sequential(chosen.loops[0]);
        // The sums move from their accumulators to registers.
        self.simplify(&mut copy);
        let chosen = plan::gpu::double_sums::choose(&copy.plan, &self.compiler.disabled);
        if chosen.and_then(|chosen| transform::join_sums(&mut copy, &chosen)).is_none() {
            copy.erase();
            return None;
        }
        self.simplify(&mut copy);
        self.unroll(&mut copy);
        Some((self.keep(copy), Some(test)))
    }

    fn fill_triangle(&mut self, source: &Instance) -> Option<Rc<Instance>> {
        let candidate = plan::gpu::triangles::choose(&source.plan, &self.compiler.disabled)?;
        let mut copy = source.copy("gw.source");
        let hoister = self.hoister(&copy);
        if transform::fill_box((self.compiler.unit.module, &self.inputs, &hoister), &mut copy, &candidate).is_some() {
            transform::simplify(self.compiler.unit, &mut copy);
            join_nests(&self.hoister(&copy), &mut copy.plan, &copy.nest);
            self.describe(&mut copy);
        }
        Some(self.keep(copy)).filter(|it| it.plan.triangle.is_some())
    }

    /// Those that run the interior of `special`, and the rim of `general`, whose code is shorter.
    fn interior_versions(
        &mut self,
        general: &Instance,
        special: &Rc<Instance>,
        guards: &[Guard],
        report: &mut Report,
    ) -> Result<Option<Vec<GpuVersion>>, Diagnostic> {
        let nest_of = |instance: &Instance| plan::gpu::interior::nest(&instance.plan, &self.compiler.disabled);
        let Some(nest) = nest_of(special).filter(|nest| nest_of(general).as_ref() == Some(nest)) else {
            return Ok(None);
        };
        let (inside, cuts) = self.cut_rims(special, &nest);
        let is_flat = |it: &gangway_ir::Version| plan::gpu::interior::is_flat(&it.schedule);
        if cuts.is_empty()
            || !plan::gpu::interior::pays(&special.plan, &inside.plan)
            || !plan::gpu::versions(&inside.plan, &self.compiler.disabled).iter().any(is_flat)
        {
            return Ok(None);
        }
        let mut rim = general.copy("gw.source");
        interior::keep_rim(&rim, &nest, &Vec::from_iter(cuts.iter().map(|(source, cut)| (&**source, cut))));
        self.describe(&mut rim);
        let (rim, mut guards) = (self.keep(rim), guards.to_vec());
        for (source, cut) in &cuts {
            let holds = |poly| Guard::Holds(Rc::clone(source), Condition::NotNegative(poly));
            guards.extend(cut.guard(&source.plan, &nest).into_iter().map(holds));
        }
        let mut versions = Vec::new();
        for version in plan::gpu::versions(&inside.plan, &self.compiler.disabled).into_iter().filter(is_flat) {
            let version = self.version(&inside, version, &guards)?;
            let first = self.gpu_form(&rim, plan::gpu::flat(&rim.plan, &self.compiler.disabled))?;
            gpu::prepend(version.forms[0].function, first.function);
            versions.push(version);
        }
        report.has_interior = true;
        Ok(Some(versions))
    }

    /// What is left of an instance, with each cut and the instance that it was made in.
    fn cut_rims(&mut self, whole: &Rc<Instance>, nest: &[usize]) -> (Rc<Instance>, Vec<(Rc<Instance>, Interior)>) {
        let (mut inside, mut cuts) = (Rc::clone(whole), Vec::new());
        for _ in 0..INTERIOR_ROUNDS {
            let Some(cut) = plan::gpu::interior::choose(&inside.plan, nest, &|it| self.guess(&inside, it)) else {
                break;
            };
            let mut copy = inside.copy("gw.source");
            interior::keep_interior(&self.hoister(&copy), &copy, nest, &cut);
            self.simplify(&mut copy);
            cuts.push((std::mem::replace(&mut inside, self.keep(copy)), cut));
        }
        (inside, cuts)
    }
}
