//! Sizes that a kernel reads from structures on the device, where no launch can test them. The host's copy of a
//! structure nearly always has the same, so versions are made for those, and each kernel checks them as it starts.

use super::{bounded, interior};
use crate::Optimisation;
use gangway_ir::{Kernel, Origin, Poly, Symbol};
use std::collections::BTreeSet;

/// A nest with no more accesses than this, and no inner loop or test, has nothing to gain.
const MOST_PLAIN_ACCESSES: usize = 6;

/// The symbols that are worth knowing at launch.
pub fn choose(kernel: &Kernel, disabled: &[Optimisation]) -> BTreeSet<Symbol> {
    let code = &kernel.code;
    let has_work = |nest: Vec<_>| {
        let accesses = code.references_in(kernel.loops[0].id).count();
        code.loops.len() > nest.len() || !code.comparisons.is_empty() || accesses > MOST_PLAIN_ACCESSES
    };
    let lengths = || code.loop_ids().filter_map(|id| code.trips(id));
    let is_fixed = |symbol: &Symbol| *code.origin(*symbol) == Origin::Computed(Vec::new());
    let locals = || code.arrays.iter().filter_map(|array| array.plain_bytes.as_ref());
    let offsets = code.references().filter_map(|each| each.access.offset.as_ref());
    let others = offsets.chain(code.comparisons.iter().flat_map(|each| &each.sides)).chain(locals());
    // A local whose size no launch knows would be on the heap.
    let gains = locals().flat_map(Poly::symbols).any(|symbol| is_fixed(&symbol))
        || bounded::loops(kernel, disabled)
            .into_iter()
            .filter_map(|id| code.trips(id))
            .any(|it| !code.is_known_at_launch(it))
        || interior::nest(kernel, disabled).is_some_and(has_work)
            && lengths().flat_map(Poly::symbols).any(|it| is_fixed(&it));
    match gains && !disabled.contains(&Optimisation::Specialise) {
        true => lengths().chain(others).flat_map(Poly::symbols).filter(is_fixed).collect(),
        false => BTreeSet::new(),
    }
}
