//! Where LLVM must not be told that a loop's iterations are independent.
//!
//! It then looks for no dependences at all, even within one iteration, and moves accesses with gaps past each other to
//! make whole vectors of them.

use gangway_ir::{Kernel, Reference, Stride};

/// Whether an iteration may use what it has stored, in accesses that LLVM could move.
pub fn is_fragile(kernel: &Kernel, index: usize) -> bool {
    let (code, id) = (&kernel.code, kernel.loops[index].id);
    let accesses = Vec::from_iter(code.references_in(id).filter(|each| each.is_common()));
    let has_gaps = |each: &Reference| matches!(each.stride(id), Stride::Constant(step) if step.unsigned_abs() > each.access.bytes.into());
    let may_meet = |store: &Reference, other: &Reference| {
        // An inner loop may yet be unrolled.
        let is_straight = [store, other].iter().all(|each| each.access.within == Some(id));
        let is_beside = || {
            let distance = (other.address() - store.address()).as_constant();
            distance.is_some_and(|it| it >= store.access.bytes.into() || -it >= other.access.bytes.into())
        };
        let may_overlap =
            store.access.base == other.access.base || code.may_overlap(store.access.base, other.access.base);
        may_overlap && store.id != other.id && !(is_straight && (other.id < store.id || is_beside()))
    };
    let is_at_risk =
        |store: &Reference| accesses.iter().any(|it| (has_gaps(store) || has_gaps(it)) && may_meet(store, it));
    accesses.iter().any(has_gaps) && accesses.iter().filter(|each| each.access.write).any(is_at_risk)
}
