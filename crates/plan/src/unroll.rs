//! Which loops are replaced by copies of their bodies. Their subscripts then are constants, so private arrays become
//! registers, tables fold away, and the loop around them is straight code that can be jammed or vectorised.

use crate::{Optimisation, gpu, specialise};
use gangway_ir::nest::LoopId;
use gangway_ir::{Code, Kernel, Origin, Poly, Reference, Storage};
use gangway_target::gpu::MOST_REGISTER_ARRAY_BYTES;

/// The most iterations, and the most instructions that all copies may have.
const LIMITS: (i64, i64) = (16, 2_400);
/// Likewise for a longer sequential loop that does very little, as for a polynomial.
const SMALL_BODY_LIMITS: (i64, i64) = (32, 640);
/// Likewise for a loop whose variable picks elements of a private array, of a table or of a row that registers can hold.
const PRIVATE_LIMITS: (i64, i64) = (64, 8_000);
/// And for one whose neighbouring iterations of a parallel loop then share their loads.
const WINDOW_LIMITS: (i64, i64) = (64, 8_000);
/// A parallel loop up to this long is unrolled even if few threads are left.
pub(crate) const LONGEST_DEMOTED: i64 = 32;

/// Each after those inside it. A loop whose length follows from another's variable is left for the next round.
pub fn choose(kernel: &Kernel, disabled: &[Optimisation]) -> Vec<LoopId> {
    let code = &kernel.code;
    if disabled.contains(&Optimisation::Unroll) || code.loop_ids().all(|id| code.constant_trips(id).is_none()) {
        return Vec::new();
    }
    let sequential = gpu::sequential_loops(kernel, disabled);
    // The instructions of each loop once it is unrolled, if it is to be.
    let mut sizes: Vec<Option<i64>> = vec![None; code.loops.len()];
    for id in code.loop_ids().rev() {
        let is_free = |index: usize| sequential.contains(&index) && kernel.loops[index].parent.is_some();
        let inner: Option<i64> = code.children(id).map(|child| sizes[child.0]).sum();
        let Some((trips, inner)) = most_trips(code, id).zip(inner) else { continue };
        let (most_trips, most_instructions) = match picks_private(kernel, id) {
            true => PRIVATE_LIMITS,
            false if specialise::is_window(kernel, id) => WINDOW_LIMITS,
            false if trips > LIMITS.0 && kernel.parallel(id).is_none() => SMALL_BODY_LIMITS,
            false => LIMITS,
        };
        let size = trips.min(most_trips) * (inner + i64::from(code.loops[id.0].instructions));
        let fits = trips <= most_trips && size <= most_instructions;
        sizes[id.0] = (fits && !code.loops[id.0].has_pragma && kernel.parallel(id).is_none_or(is_free)).then_some(size);
    }
    code.loop_ids().rev().filter(|&id| sizes[id.0].is_some() && code.constant_trips(id).is_some()).collect()
}

/// A bound on a loop's length, if that depends on nothing but the variables of loops of constant length.
fn most_trips(code: &Code, id: LoopId) -> Option<i64> {
    let term = |(scale, factors): (i64, &[gangway_ir::Symbol])| {
        let greatest = |product: i64, &symbol| match code.origin(symbol) {
            Origin::Counter(outer) if scale > 0 => product.checked_mul(most_trips(code, *outer)? - 1),
            Origin::Counter(outer) => most_trips(code, *outer).map(|_| 0),
            _ => None,
        };
        factors.iter().try_fold(scale, greatest)
    };
    let trips = code.trips(id).filter(|trips| !Poly::is_unknown(trips))?;
    trips.terms().map(term).try_fold(0_i64, |sum, term| sum.checked_add(term?)).map(|most| most.max(0))
}

fn picks_private(kernel: &Kernel, id: LoopId) -> bool {
    let code = &kernel.code;
    code.references_in(id).any(|each| {
        let is_small = match each.array.storage {
            Storage::Private { bytes, .. } => bytes.is_some_and(|bytes| bytes <= MOST_REGISTER_ARRAY_BYTES * 2),
            storage => storage == Storage::Table,
        };
        (is_small || held_across(kernel, each).is_some()) && code.varies(&each.address(), id)
    })
}

/// The loop in which a short inner loop reads the same row again and again, as a point's for each centre. Once the
/// inner one is unrolled, registers hold the row.
pub(crate) fn held_across(kernel: &Kernel, load: Reference) -> Option<LoopId> {
    let code = &kernel.code;
    let inner =
        load.access.within.filter(|_| load.is_common() && load.facts.is_unchanging && !load.access.conditional)?;
    let (outer, address) = (code.parent(inner)?, load.address());
    let bytes = code.constant_trips(inner)?.unsigned_abs() * u64::from(load.access.bytes);
    let is_own = code.nest.chain(code.parent(outer)).iter().any(|&id| code.varies(&address, id));
    let is_sequential = kernel.parallel(outer).is_none_or(|index| !kernel.loops[index].perfectly_nested);
    (bytes <= MOST_REGISTER_ARRAY_BYTES / 2 && is_own && is_sequential && !code.varies(&address, outer))
        .then_some(outer)
}
