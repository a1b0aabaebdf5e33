//! Stores to arrays of structures. Field by field, each lane would write a few bytes of a sector of its own, which
//! costs several times what writing it whole does.

use crate::Optimisation;
use crate::nesting::Nesting;
use gangway_ir::nest::Base;
use gangway_ir::{Code, Levels, Poly, Record, Reference, Schedule, Stride};
use gangway_target::gpu::{BLOCK, SHARED_BUDGET, WIDEST_ACCESS};
use std::collections::{BTreeMap, BTreeSet};

const FEWEST_FIELDS: usize = 3;
/// One bit for each says whether it was stored.
const MOST_FIELDS: i64 = 32;

pub fn choose(nesting: Nesting, schedule: &Schedule) -> Vec<Record> {
    let (kernel, code, [group]) = (nesting.kernel, &nesting.kernel.code, &schedule.groups[..]) else {
        return Vec::new();
    };
    let (body, lanes) = (nesting.at(group.last()).id, nesting.at(group.loops[group.lanes()]).id);
    let is_open = nesting.allows(Optimisation::Transpose)
        && kernel.single_nest
        && group.levels == Levels::all()
        && code.children(body).next().is_none()
        && !code.loops[body.0].has_unknown_effects
        && group.loops.iter().all(|&index| !nesting.at(index).checked && nesting.at(index).summed_arrays.is_empty())
        && code.references().all(|each| !each.facts.is_atomic);
    let mut structures: BTreeMap<(Base, Poly, u32), Vec<(Reference, i64)>> = BTreeMap::new();
    for each in code.references_in(body).filter(|each| is_open && each.access.write && each.is_common()) {
        let Some(offset) = each.access.offset.as_ref().filter(|_| each.facts.is_number) else { continue };
        let constant = offset.coefficient_of(&[]);
        structures.entry((each.access.base, offset - constant, each.access.bytes)).or_default().push((each, constant));
    }
    let record = |stores: Vec<(Reference, i64)>| {
        let (first, bytes) = (stores[0].0, i64::from(stores[0].0.access.bytes));
        let Stride::Constant(size) = first.stride(lanes) else { return None };
        let offsets = BTreeSet::from_iter(stores.iter().map(|&(_, offset)| offset));
        let (start, end) = (*offsets.first()?, offsets.last()? + bytes);
        let is_structure = matches!(bytes, 4 | 8)
            && size != WIDEST_ACCESS.into()
            && end - start <= size.min(MOST_FIELDS * bytes)
            && offsets.len() >= FEWEST_FIELDS.max(((end - start) / bytes / 2) as usize)
            && offsets.iter().all(|offset| (offset - start) % bytes == 0);
        let loads = is_structure.then(|| later_loads(code, &stores)).flatten()?;
        let field = |&(each, offset): &(Reference, i64)| (each.id, ((offset - start) / bytes) as u32);
        Some(Record {
            stores: stores.iter().map(field).collect(),
            loads: loads.iter().map(field).collect(),
            fields: ((end - start) / bytes) as u32,
            field_bytes: bytes as u32,
        })
    };
    let mut room = SHARED_BUDGET;
    let fits = |it: &Record| room.checked_sub(u64::from(BLOCK * it.slot_bytes())).map(|left| room = left).is_some();
    structures.into_values().filter_map(record).filter(fits).collect()
}

/// The loads of fields that the iteration is sure to have stored. `None` if anything else that comes later may touch those.
fn later_loads<'a>(code: &'a Code, stores: &[(Reference, i64)]) -> Option<Vec<(Reference<'a>, i64)>> {
    let mut loads = Vec::new();
    for other in code.references().filter(|each| stores.iter().all(|(store, _)| store.id != each.id)) {
        let mut earlier = stores.iter().filter(|(store, _)| store.id < other.id);
        let gap = |store: &Reference| (other.address() - store.address()).as_constant();
        let is_clear = |(store, _): &(Reference, i64)| {
            other.facts.is_unchanging
                || !code.may_overlap(store.access.base, other.access.base)
                || gap(store)
                    .is_some_and(|gap| gap >= store.access.bytes.into() || gap <= -i64::from(other.access.bytes))
        };
        let is_source = |(store, _): &&(Reference, i64)| {
            gap(store) == Some(0)
                && (store.access.bytes, store.access.within) == (other.access.bytes, other.access.within)
                && !(store.access.conditional || other.access.write)
        };
        if !earlier.clone().all(is_clear) {
            loads.push((other, earlier.find(is_source)?.1));
        }
    }
    Some(loads)
}
