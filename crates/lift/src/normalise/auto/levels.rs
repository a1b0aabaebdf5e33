//! A sequential loop of `kernels` around a parallel nest, whose iterations each keep to a column of their own.
//!
//! Threads then never wait for each other, so the loop can run inside the nest's kernel in place of launching it.

use super::LoopAnalysis;
use crate::accesses::nest::Accesses;
use crate::code::counted::CountedLoop;
use crate::code::effects::has_effect;
use gangway_llvm::{NaturalLoop, Value};
use gangway_plan::analysis::Loop;

pub struct Columns {
    pub shape: CountedLoop,
    /// True, ahead of the loop, if they turn out to overlap.
    pub in_order: Option<Value>,
}

impl LoopAnalysis<'_> {
    /// `nest` has parallel loops, each inside the one before.
    pub fn find_columns(&self, natural: &NaturalLoop, nest: &[CountedLoop]) -> Option<Columns> {
        let shape = self.count(natural).ok().filter(|shape| shape.carried().is_empty())?;
        let (region, inside, innermost) = (self.region(shape.scope()), nest[0].scope(), nest.last()?.scope());
        let mut between = region.scope.instructions().into_iter().filter(|&each| !inside.holds(each));
        let is_fixed = |each: &CountedLoop| self.hoister.can_hoist(each.trips(), &region.scope);
        (between.all(|each| !has_effect(each) && !each.is_alloca()) && nest.iter().all(is_fixed)).then_some(())?;
        let (contested, totals) = self.contested(&region, &self.shared_touches(&region).ok()?);
        (totals.is_empty() && contested.iter().all(|touch| innermost.holds(touch.instruction))).then_some(())?;

        // The nest is tested as if the loop were inside it, so each of its loops takes the place of the one before.
        let mut accesses = Accesses::new(&region, contested);
        let places = Vec::from_iter([shape].into_iter().chain(nest.iter().copied()));
        let indices: Vec<usize> =
            places.iter().map(|each| region.loop_with_header(each.header)).collect::<Option<_>>()?;
        let loops = &mut accesses.symbolic.nest.loops;
        let levels = loops[indices[0]].counter;
        let is_chain = indices.windows(2).all(|pair| loops[pair[1]].parent.is_some_and(|it| it.0 == pair[0]));
        (is_chain && indices.iter().all(|&it| loops[it].trips.as_ref().is_some_and(|trips| !trips.uses(levels))))
            .then_some(())?;
        let mut moved: Vec<Loop> = indices.iter().map(|&index| loops[index].clone()).collect();
        moved.rotate_left(1);
        indices
            .iter()
            .zip(moved)
            .for_each(|(&index, each)| loops[index] = Loop { parent: loops[index].parent, ..each });
        let test = |&place: &CountedLoop| self.test(&mut accesses, place).ok().filter(|test| test.rows.is_none());
        let tests: Vec<_> = places[..nest.len()].iter().map(test).collect::<Option<_>>()?;

        super::release_tests_in(region.scope.instructions());
        let failures = tests.iter().filter(|test| !test.is_empty()).map(|test| self.emit_test(&accesses, test, shape));
        let in_order = Vec::from_iter(failures)
            .into_iter()
            .reduce(|any, fails| super::keep(self.unit, &shape.before(), shape.before().or(any, fails)));
        let place = shape.preheader().terminator();
        nest.iter().for_each(|each| _ = self.hoister.hoist(each.trips(), &shape.scope(), place));
        Some(Columns { shape, in_order })
    }
}
