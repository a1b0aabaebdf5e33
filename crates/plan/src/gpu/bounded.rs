//! Loops over a cell's few components, whose number is given at run time and that the file says nothing of. Versions that
//! only bound their lengths can unroll them all the same, and keep their private arrays in registers.

use crate::Optimisation;
use crate::nesting::Nesting;
use gangway_ir::nest::{Base, LoopId};
use gangway_ir::{Code, Guess, Kernel, Poly, Reference, Storage, Symbol};
use gangway_target::gpu::MOST_REGISTER_ARRAY_BYTES;
use std::collections::BTreeMap;

const BOUNDS: [i64; 2] = [4, 8];
/// Of all copies of the loops.
const MOST_INSTRUCTIONS: i64 = 6_000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Bounded {
    pub most_trips: i64,
    /// Each after those inside it.
    pub loops: Vec<LoopId>,
    /// With the bytes that each is given.
    pub arrays: BTreeMap<Base, i64>,
    /// What must not be negative.
    pub guard: Vec<Poly>,
}

/// The loops that pick elements of a private array, or arrays out of a list, in a nest over a grid.
pub fn loops(kernel: &Kernel, disabled: &[Optimisation]) -> Vec<LoopId> {
    let (nesting, code) = (Nesting::new(kernel, disabled, true), &kernel.code);
    let is_allowed =
        nesting.is_relaxed && nesting.allows(Optimisation::Specialise) && nesting.allows(Optimisation::Unroll);
    let nest = if is_allowed { nesting.chain(0) } else { Vec::new() };
    let [_, .., cell] = nest[..] else { return Vec::new() };
    let picks = |id: LoopId| {
        let is_pick = |each: &Reference| is_private(each) || is_listed(code, each, id);
        code.references_in(id).filter(is_pick).any(|each| code.varies(&each.address(), id))
    };
    let is_open = |id: LoopId| code.trips(id).is_some_and(|it| it.as_constant().is_none() && code.is_fixed(it));
    let inside = code.loop_ids().rev().filter(|&id| code.is_within(code.parent(id), kernel.loops[cell].id));
    inside
        .filter(|&id| kernel.parallel(id).is_none() && is_open(id) && picks(id) && !code.loops[id.0].has_pragma)
        .collect()
}

fn is_private(each: &Reference) -> bool {
    matches!(each.array.storage, Storage::Private { bytes, .. } if bytes.is_none_or(|it| it <= MOST_REGISTER_ARRAY_BYTES))
        && each.array.plain_bytes.is_some()
}

/// Whether an access is to an array that only this loop chooses.
fn is_listed(code: &Code, each: &Reference, id: LoopId) -> bool {
    let varies = |along: LoopId| code.symbol_varies(each.array.symbol, along);
    varies(id) && code.nest.chain(code.parent(id)).into_iter().all(|outer| !varies(outer))
}

pub fn choose(kernel: &Kernel, disabled: &[Optimisation], guess: &dyn Fn(Symbol) -> Guess) -> Vec<Bounded> {
    let (code, loops) = (&kernel.code, loops(kernel, disabled));
    let trips = Vec::from_iter(loops.iter().filter_map(|&id| code.trips(id)));
    let suggested = |poly: &Poly| {
        let replace = |it: Poly, symbol| Some(it.substitute(symbol, &guess(symbol).greatest()?.into()));
        poly.symbols().try_fold(poly.clone(), replace)?.as_constant()
    };
    // A version for the lengths that the file suggests is better still.
    let is_settled = trips.iter().flat_map(|it| it.symbols()).all(|symbol| guess(symbol).is_settled());
    let version = |most_trips: i64| {
        let copies = |id: LoopId| code.nest.chain(Some(id)).iter().filter(|each| loops.contains(each)).count() as u32;
        let size =
            |id: LoopId| i64::from(code.loops[id.0].instructions).saturating_mul(most_trips.saturating_pow(copies(id)));
        let fits =
            code.loop_ids().filter(|&id| copies(id) > 0).map(size).fold(0, i64::saturating_add) <= MOST_INSTRUCTIONS;
        (fits && trips.iter().all(|it| suggested(it).is_none_or(|it| it <= most_trips))).then_some(())?;
        let (mut arrays, mut guard) =
            (BTreeMap::<Base, i64>::new(), Vec::from_iter(trips.iter().map(|&it| -it + most_trips)));
        for each in loops.iter().flat_map(|&id| code.references_in(id)).filter(is_private) {
            let Some(bytes) = each.array.plain_bytes.as_ref().filter(|it| it.as_constant().is_none()) else { continue };
            // The size may well be one symbol, so the subscripts tell how many dimensions are open.
            let open = loops.iter().filter(|&&id| code.varies(&each.address(), id)).count() as u32;
            let element = bytes.terms().map(|(scale, _)| scale).fold(each.access.bytes.into(), i64::max);
            let most = arrays.entry(each.access.base).or_default();
            *most = element.saturating_mul(most_trips.saturating_pow(open)).max(*most);
        }
        guard.extend(
            arrays.iter().filter_map(|(it, &most)| Some(-code.arrays[it.0 as usize].plain_bytes.as_ref()? + most)),
        );
        let is_small =
            arrays.values().fold(0, |sum: i64, &it| sum.saturating_add(it)) <= MOST_REGISTER_ARRAY_BYTES as i64;
        let guard = super::ends::testable(code, guard).filter(|_| is_small)?;
        Some(Bounded { most_trips, loops: loops.clone(), arrays, guard })
    };
    BOUNDS.into_iter().filter(|_| !is_settled).filter_map(version).collect()
}
