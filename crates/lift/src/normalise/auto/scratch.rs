//! Iterations of `do concurrent` that use different but overlapping parts of an array as scratch space.
//!
//! Fortran allows that, and a copy of the whole array for each would make the loop's work quadratic.

use super::LoopAnalysis;
use crate::accesses::nest::Accesses;
use crate::code::effects::{Touch, touches};
use crate::code::memory::{base_of, is_private};
use crate::code::slope::dependents;
use gangway_llvm::{NaturalLoop, Value};
use gangway_plan::analysis::{Access, AccessId, LoopId, Nest, Reason, Verdict, stride};
use std::collections::HashSet;

impl LoopAnalysis<'_> {
    /// An array that the loop reads, and of which different iterations surely set the same elements.
    pub fn shared_scratch(&self, natural: &NaturalLoop) -> Option<String> {
        let region = self.region_of(natural);
        let known = region.scope.instructions().into_iter().filter_map(|each| touches(self.unit.module, each));
        let (mut writes, reads): (Vec<Touch>, Vec<Touch>) = known.flatten().partition(|touch| touch.write);
        let read: HashSet<Value> = reads.iter().map(|touch| base_of(touch.address)).collect();
        writes.retain(|touch| {
            let array = base_of(touch.address);
            read.contains(&array) && !is_private(array) && !touch.instruction.is_atomic()
        });
        let moving = dependents(&region.scope, natural.header.phis());
        writes.retain(|touch| moving.contains(&touch.address));
        (!writes.is_empty()).then_some(())?;
        let accesses = Accesses::new(&region, writes.clone());
        let sliding = (0..writes.len()).map(AccessId).find(|&access| slides(&accesses.symbolic.nest, access));
        let overlapping = || {
            let Verdict::Dependent(found) = accesses.verdict(natural.header, &|_, _| false) else { return None };
            (found.proven && found.reason == Reason::Overlap).then_some(found.first)
        };
        let address = accesses.touch(sliding.or_else(overlapping)?).address;
        self.aliases().name(address)
    }
}

/// Whether the outermost loop moves an access by just one step of an inner loop, as in `w(j:j+m)`.
fn slides(nest: &Nest, access: AccessId) -> bool {
    let Access { within, conditional, .. } = nest.accesses[access.0];
    let step = |along: LoopId| stride(nest, access, along)?.as_constant().map(i64::abs).filter(|&bytes| bytes > 0);
    let repeats = |inner: &LoopId| nest.loops[inner.0].trips.as_ref().is_some_and(|it| it.as_constant() != Some(1));
    let [outermost, inner @ ..] = &nest.chain(within)[..] else { return false };
    !conditional && step(*outermost).is_some_and(|own| inner.iter().any(|it| repeats(it) && step(*it) == Some(own)))
}
