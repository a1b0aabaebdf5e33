//! Pointers that may overlap, for all that the source says, and seldom do. Where that holds a kernel back, it gets
//! versions for launches in which they lead to different arrays.

use super::{columns, sweeps};
use crate::Optimisation;
use gangway_ir::nest::Base;
use gangway_ir::{Kernel, Origin, Reference};
use std::collections::BTreeMap;

/// With fewer loads behind a store, little is to be gained.
const FEWEST_HELD_BACK: usize = 2;

/// The arrays to test at launch, with whether each is written.
pub fn choose(kernel: &Kernel, disabled: &[Optimisation]) -> Option<BTreeMap<Base, bool>> {
    // A staged loop writes one cell, which stays in a register as it is.
    (!disabled.contains(&Optimisation::Distinct) && kernel.stream.is_none()).then_some(())?;
    let code = &kernel.code;
    let is_input = |each: &Reference| each.is_common() && *code.origin(each.array.symbol) == Origin::Input;
    let references: Vec<Reference> = code.references().filter(is_input).collect();
    let mut first_stores: BTreeMap<Base, Reference> = BTreeMap::new();
    references.iter().filter(|each| each.access.write).for_each(|&each| {
        first_stores.entry(each.access.base).or_insert(each);
    });
    let may_meet = |each: &Reference, store: &Reference| {
        each.access.base != store.access.base && code.may_overlap(each.access.base, store.access.base)
    };
    let follows = |load: &Reference, store: &Reference| {
        let mut around = code.nest.chain(store.access.within).into_iter();
        store.id < load.id || around.any(|id| kernel.parallel(id).is_none() && code.is_within(load.access.within, id))
    };
    let hindrances = references.iter().filter(|each| !each.access.write).filter_map(|load| {
        first_stores.values().find(|store| may_meet(load, store) && follows(load, store)).map(|it| it.facts.is_atomic)
    });
    let weight: usize = hindrances.map(|is_atomic| if is_atomic { FEWEST_HELD_BACK } else { 1 }).sum();
    let rivals = references.iter().flat_map(|each| {
        let stores = first_stores.values().filter(|store| may_meet(each, store));
        stores.flat_map(|store| [each.access.base, store.access.base])
    });
    let arrays: BTreeMap<Base, bool> = rivals.map(|base| (base, first_stores.contains_key(&base))).collect();
    (!arrays.is_empty() && (weight >= FEWEST_HELD_BACK || joins_more_loops(kernel, disabled, &arrays)))
        .then_some(arrays)
}

fn joins_more_loops(kernel: &Kernel, disabled: &[Optimisation], arrays: &BTreeMap<Base, bool>) -> bool {
    let joins = |kernel: &Kernel| (columns::choose(kernel, disabled).is_some(), sweeps::choose(kernel, disabled).len());
    let mut apart = kernel.clone();
    apart.code.apart.extend(arrays.keys().flat_map(|&a| arrays.range(a..).skip(1).map(move |(&b, _)| (a, b))));
    joins(&apart) > joins(kernel) || !columns::likely_equal(kernel, disabled).is_empty()
}
