//! Whether two neighbouring nests become one, so that what they share is read from memory once.
//!
//! Two perfect nests of the same extents do if the second needs nothing of the first but its own iteration's results,
//! and the reverse. That must be certain at compile time, since a fused nest has no order to fall back on.

use crate::analysis::{Base, LoopId, Nest, Poly, Verdict, carried, fused};
use std::collections::HashSet;

/// A longer body needs so many registers that the GPU loses more than it gains.
const MOST_INSTRUCTIONS: usize = 300;

/// Whether it is worth looking at the accesses of two nests with this many instructions in their bodies.
pub fn may_pay(instructions: usize, first_only_copies: bool) -> bool {
    // A plain copy can often be left out altogether.
    instructions <= MOST_INSTRUCTIONS && !first_only_copies
}

/// Whether the second nest uses elements that the first just has. `both` has the first nest's accesses, up to
/// `first_count`, and then the second's. `pairs` are the loops that become one, outermost first.
pub fn shares_elements(both: &Nest, first_count: usize, pairs: &[(LoopId, LoopId)]) -> bool {
    let Some((nest, &(innermost, _))) = fused(both, pairs).zip(pairs.last()) else { return false };
    let walks = |offset: &Poly| offset.uses(nest.loops[innermost.0].counter);
    let (first, second) = nest.accesses.split_at(first_count);
    let places: HashSet<_> = first.iter().map(|each| (each.base, &each.offset)).collect();
    second.iter().any(|each| each.offset.as_ref().is_some_and(walks) && places.contains(&(each.base, &each.offset)))
}

/// Whether the fused loops are still independent. `contested` has the accesses that may meet one of the other nest's.
pub fn is_legal(contested: &Nest, pairs: &[(LoopId, LoopId)], may_alias: &dyn Fn(Base, Base) -> bool) -> bool {
    fused(contested, pairs).is_some_and(|nest| {
        pairs.iter().all(|&(kept, _)| match carried(&nest, kept, may_alias) {
            Verdict::Independent => true,
            Verdict::IndependentIf(conditions) => conditions.apart.is_empty() && is_pointwise(&nest),
            Verdict::Dependent(_) => false,
        })
    })
}

/// Whether every access is at the place that a parallel nest writes for certain in the same iteration. No two
/// iterations then meet, whatever the strides are.
fn is_pointwise(nest: &Nest) -> bool {
    nest.accesses.iter().all(|each| {
        let mut rivals = nest.accesses.iter().filter(|other| other.base == each.base);
        rivals.clone().all(|other| (&other.offset, other.bytes) == (&each.offset, each.bytes))
            && rivals.any(|other| other.write && !other.conditional)
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::analysis::{Access, Symbol};

    /// One loop writes `a[i]`, and the next reads `a[i + shift]`.
    fn producer_and_consumer(shift: i64) -> (Nest, [(LoopId, LoopId); 1]) {
        let mut nest = Nest::default();
        let [first, second] = [0, 1].map(|counter| nest.add_loop(None, Symbol(counter), Some(Symbol(2).into())));
        for (within, counter, shift) in [(first, 0, 0), (second, 1, shift)] {
            let offset = Some((Poly::from(Symbol(counter)) + shift) * 8);
            let (within, write) = (Some(within), within == first);
            nest.add_access(Access { base: Base(0), offset, bytes: 8, write, within, conditional: false });
        }
        (nest, [(first, second)])
    }

    #[test]
    fn only_a_consumer_of_the_same_element_is_fused() {
        for (shift, is_fused) in [(0, true), (1, false), (-1, false)] {
            let (nest, pairs) = producer_and_consumer(shift);
            assert_eq!([shares_elements(&nest, 1, &pairs), is_legal(&nest, &pairs, &|_, _| false)], [is_fused; 2]);
        }
    }
}
