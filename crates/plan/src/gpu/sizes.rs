//! Sizes that a kernel reads from structures on the device, where no launch can test them. The host's copy of a
//! structure nearly always has the same, so versions are made for those, and each kernel checks them as it starts.

use super::{bounded, interior};
use crate::Optimisation;
use crate::nesting::Nesting;
use gangway_ir::nest::{AccessId, LoopId};
use gangway_ir::{Kernel, Origin, Poly, Reference, Symbol};
use std::collections::BTreeSet;

/// A nest with no more accesses than this, and no inner loop or test, has nothing to gain.
const MOST_PLAIN_ACCESSES: usize = 6;

/// The symbols that are worth knowing at launch. With `has_some`, others are passed already.
pub fn choose(kernel: &Kernel, disabled: &[Optimisation], has_some: bool) -> BTreeSet<Symbol> {
    let code = &kernel.code;
    let lengths = || code.loop_ids().filter_map(|id| code.trips(id));
    let is_fixed = |symbol: &Symbol| *code.origin(*symbol) == Origin::Computed(Vec::new());
    let locals = || code.arrays.iter().filter_map(|array| array.plain_bytes.as_ref());
    let offsets = code.references().filter_map(|each| each.access.offset.as_ref());
    let others = offsets.chain(code.comparisons.iter().flat_map(|each| &each.sides)).chain(locals());
    // A local whose size no launch knows would be on the heap.
    let gains = has_some
        || locals().flat_map(Poly::symbols).any(|symbol| is_fixed(&symbol))
        || bounded::loops(kernel, disabled)
            .into_iter()
            .filter_map(|id| code.trips(id))
            .any(|it| !code.is_known_at_launch(it))
        || open_nest(kernel, disabled).is_some_and(|nest| {
            let inner = code.loop_ids().filter(|&id| !nest.iter().any(|&index| kernel.loops[index].id == id));
            inner.filter_map(|id| code.trips(id)).any(|it| code.is_fixed(it) && !code.is_known_at_launch(it))
        })
        || interior::nest(kernel, disabled).is_some_and(|nest| has_work(kernel, &nest))
            && lengths().flat_map(Poly::symbols).any(|it| is_fixed(&it));
    match gains && !disabled.contains(&Optimisation::Specialise) {
        true => lengths().chain(others).flat_map(Poly::symbols).filter(is_fixed).collect(),
        false => BTreeSet::new(),
    }
}

fn has_work(kernel: &Kernel, nest: &[usize]) -> bool {
    let code = &kernel.code;
    let accesses = code.references_in(kernel.loops[0].id).count();
    code.loops.len() > nest.len() || !code.comparisons.is_empty() || accesses > MOST_PLAIN_ACCESSES
}

/// An array reduction would need its copies twice over, since the plain code shares the launch.
fn open_nest(kernel: &Kernel, disabled: &[Optimisation]) -> Option<Vec<usize>> {
    let nesting = Nesting::new(kernel, disabled, true);
    let is_open = nesting.is_relaxed && nesting.allows(Optimisation::Specialise);
    (is_open && kernel.loops[0].summed_arrays.is_empty()).then(|| nesting.chain(0))
}

/// Loads of fields that a store might reach, as one to an array of `int` might, but that all iterations make or none.
/// An iteration that wrote such a field would race with the others, so it stays as it is if there are any others.
pub fn read_by_all(kernel: &Kernel, disabled: &[Optimisation]) -> Vec<AccessId> {
    let code = &kernel.code;
    let nest = open_nest(kernel, disabled).filter(|nest| !kernel.loops[0].checked && has_work(kernel, nest));
    let is_even = |&id: &LoopId| code.trips(id).is_some_and(|it| code.is_fixed(it));
    // Programs do race with a counter that they update atomically, or a field that they set by name.
    let is_updated = |field: &Reference| {
        let base = field.access.base;
        let mut stores = code.references().filter(|each| each.access.write);
        stores.any(|it| it.access.base == base || it.facts.is_atomic && code.may_overlap(it.access.base, base))
    };
    let is_field = |each: &Reference| {
        !(each.access.write || each.access.conditional || each.facts.is_unchanging || each.facts.is_atomic)
            && each.is_common()
            && each.access.offset.as_ref().is_some_and(|it| it.as_constant().is_some())
            && code.nest.chain(each.access.within).iter().all(is_even)
            && !is_updated(each)
    };
    nest.iter().flat_map(|_| code.references_in(kernel.loops[0].id)).filter(is_field).map(|each| each.id).collect()
}

/// What is not negative if the outermost loop has several iterations.
pub fn has_others(kernel: &Kernel) -> Option<Poly> {
    let code = &kernel.code;
    code.trips(kernel.loops[0].id).filter(|trips| code.is_known_at_launch(trips)).map(|trips| trips - 2)
}
