//! Moving a loop that only adds to an array inside the loops over that array's elements.
//!
//! Flang's `matmul` has its sum outermost, as `y(i) = y(i) + a(i, j) * x(j)` often has. Left there it would cost a launch
//! for each term.

use super::LoopAnalysis;
use super::updates::Update;
use crate::accesses::nest::Accesses;
use crate::code::counted::{self, CountedLoop};
use crate::code::effects::has_effect;
use crate::code::markers::Scope;
use gangway_llvm::{Block, Cfg, NaturalLoop};
use gangway_plan::analysis::Poly;

impl LoopAnalysis<'_> {
    /// True if a nest's outermost and innermost loops have changed places. `is_free` tells those with no directive.
    pub fn sink_sum(&self, natural: &NaturalLoop, is_free: &dyn Fn(Block) -> bool) -> bool {
        let loops = Cfg::new(natural.header.function()).loops().into_iter();
        let headers: Vec<Block> = loops.map(|each| each.header).filter(|it| natural.blocks.contains(it)).collect();
        let is_wanted = headers.len() > 1 && headers.iter().all(|&header| is_free(header)) && self.only_sums(natural);
        let shapes = is_wanted.then(|| self.rectangular_nest(&headers)).flatten();
        shapes.inspect(|shapes| crate::code::interchange::swap_ends(shapes)).is_some()
    }

    /// Whether all that the nest writes are updates of the same elements in each outer iteration, that no read meets.
    fn only_sums(&self, natural: &NaturalLoop) -> bool {
        let region = self.region_of(natural);
        let Ok(shared) = self.shared_touches(&region) else { return false };
        let (contested, totals) = self.contested(&region, &shared);
        if !totals.is_empty() || Update::all_of(&contested).is_none() {
            return false;
        }
        let accesses = Accesses::new(&region, contested);
        let nest = &accesses.symbolic.nest;
        let stays =
            |offset: &Poly| nest.loops.iter().enumerate().all(|(depth, each)| offset.uses(each.counter) == (depth > 0));
        nest.accesses.iter().all(|each| each.offset.as_ref().is_some_and(stays))
    }

    /// The loops, if each is all that the one before does, with its bounds computed ahead of them all.
    fn rectangular_nest(&self, headers: &[Block]) -> Option<Vec<CountedLoop>> {
        let count = |&header: &Block| self.count(&counted::natural_loop(header)?).ok();
        let shapes: Vec<CountedLoop> = headers.iter().map(count).collect::<Option<_>>()?;
        let is_perfect = |pair: &[CountedLoop]| {
            let (outer, inner) = (pair[0].scope(), pair[1].scope());
            let mut between = outer.blocks[1..].iter().filter(|&&block| !inner.has(block));
            outer.has(pair[1].header)
                && between.all(|it| it.successors().len() == 1 && !it.instructions().into_iter().any(has_effect))
        };
        (shapes.windows(2).all(is_perfect) && shapes.iter().all(|each| each.carried().is_empty())).then_some(())?;
        let (scope, place) = (shapes[0].scope(), shapes[0].preheader().terminator());
        for shape in &shapes[1..] {
            let parts = shape.inductions().into_iter().flat_map(|each| [each.start, each.step]);
            for part in parts.chain([shape.trips()]) {
                self.hoister.hoist(part, &scope, place)?;
            }
        }
        // What is read between the loops would be read even where the outermost has no iterations.
        let first = shapes[shapes.len() - 1].body().first_non_phi();
        let ahead = shapes.windows(2).flat_map(|pair| Scope::reached(pair[0].body(), &[pair[1].header]).instructions());
        ahead.filter(|each| !each.is_terminator()).collect::<Vec<_>>().into_iter().for_each(|it| it.move_before(first));
        Some(shapes)
    }
}
