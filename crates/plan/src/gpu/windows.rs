//! Private arrays that one sequential loop walks along, using a few neighbouring elements at a time. Registers hold those.

use super::compaction::owner_of;
use super::ends::{Ends, testable};
use crate::Optimisation;
use gangway_ir::nest::{AccessId, Base, LoopId};
use gangway_ir::{Kernel, Poly, Reference, Storage};
use std::collections::BTreeMap;

const WIDEST: i64 = 8;

/// In iteration `k`, slot `j` holds row `k + j` of the array.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Window {
    pub along: LoopId,
    pub width: i64,
    pub slots: Vec<(AccessId, i64)>,
    /// The rows that are used outside the loop, which get variables of their own.
    pub boundaries: Vec<Boundary>,
    /// What must not be negative.
    pub guard: Vec<Poly>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Boundary {
    pub row: Poly,
    pub accesses: Vec<AccessId>,
    pub is_set_before: bool,
    pub is_read_after: bool,
}

pub fn choose(kernel: &Kernel, disabled: &[Optimisation]) -> Vec<Window> {
    let arrays = kernel.code.bases().filter(|_| !disabled.contains(&Optimisation::Compact));
    arrays.filter_map(|array| window(kernel, array)).collect()
}

fn window(kernel: &Kernel, array: Base) -> Option<Window> {
    let (code, references) = (&kernel.code, kernel.code.references_to(array));
    let (element, described) = (references[0].access.bytes, references[0].array);
    let Storage::Private { within: Some(within), .. } = described.storage else { return None };
    let owner = owner_of(kernel, within).filter(|_| described.plain_bytes.is_some())?;
    let along = code.children(owner).find(|&id| references.iter().any(|it| code.is_within(it.access.within, id)))?;
    let (inside, outside): (Vec<Reference>, Vec<Reference>) =
        references.iter().partition(|each| code.is_within(each.access.within, along));
    let step = inside[0].step(along)?.as_constant().filter(|step| step.abs() >= element.into())?;
    let is_plain = kernel.parallel(along).is_none()
        && references.iter().all(|each| each.access.bytes == element)
        && outside.iter().all(|each| each.access.within == Some(owner) && !code.loops[along.0].is_conditional)
        && code
            .loop_ids()
            .filter(|&id| code.is_within(code.parent(id), along))
            .all(|id| !code.varies(&inside[0].address(), id));
    let ends = Ends { trips: code.trips(along).filter(|_| is_plain)? };

    let row = |each: &Reference, origin: &Poly| (each.address() - origin).divide_exactly(&step.into());
    let rows: Vec<i64> = inside.iter().map(|it| row(it, &inside[0].address())?.as_constant()).collect::<Option<_>>()?;
    let (least, greatest) = (*rows.iter().min()?, *rows.iter().max()?);
    (greatest - least < WIDEST).then_some(())?;
    let origin = inside[0].address().substitute(code.counter(along), &Poly::default()) + least * step;
    let mut boundaries: BTreeMap<i64, Boundary> = BTreeMap::new();
    for each in &outside {
        let row = row(each, &origin)?;
        let boundary = boundaries.entry(ends.rank(&row)?).or_default();
        let is_before = each.id < inside[0].id;
        boundary.is_set_before |= is_before && each.access.write;
        boundary.is_read_after |= !is_before && !each.access.write;
        boundary.accesses.push(each.id);
        boundary.row = row;
    }
    let uses_length = boundaries.values().any(|each| each.row.as_constant().is_none());
    Some(Window {
        along,
        width: greatest - least + 1,
        slots: inside.iter().zip(rows).map(|(each, row)| (each.id, row - least)).collect(),
        boundaries: boundaries.into_values().collect(),
        guard: testable(code, Vec::from_iter(uses_length.then(|| ends.guard())))?,
    })
}
