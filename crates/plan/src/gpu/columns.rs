//! Vector loops in which each lane keeps to its own column of every array that is written.
//!
//! They become one loop around all the code that runs them. Lanes then need not meet, and keep their values in registers.

use super::compaction::{Rows, rows};
use crate::Optimisation;
use crate::nesting::{Nesting, named_levels};
use gangway_directives::Level;
use gangway_ir::nest::{Base, LoopId};
use gangway_ir::{Code, Kernel, Poly, Reference, Storage, Symbol};
use std::collections::{BTreeMap, BTreeSet};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Columns {
    /// The parallel loop whose body the new loop is put around; `None` for the whole function.
    pub parent: Option<usize>,
    /// The first lies directly in the parent.
    pub loops: Vec<usize>,
    /// The parallel loops between the parent and those, which become sequential.
    pub between: Vec<usize>,
    /// What must not be negative for the columns to be apart.
    pub guard: Vec<Poly>,
}

struct Prover<'a> {
    code: &'a Code,
    lanes: Vec<LoopId>,
    /// All the loops that the new one is put around.
    inside: Vec<LoopId>,
    trips: &'a Poly,
}

pub fn choose(kernel: &Kernel, disabled: &[Optimisation]) -> Option<Columns> {
    let (nesting, code) = (Nesting::new(kernel, disabled, true), &kernel.code);
    let mut loops: Vec<usize> = (0..kernel.loops.len()).filter(|&index| nesting.children(index).is_empty()).collect();
    let ancestors = |index: usize| std::iter::successors(nesting.at(index).parent, |&each| nesting.at(each).parent);
    loops.sort_by_key(|&index| ancestors(index).count());
    let first = nesting.at(*loops.first()?);
    let around = first.parent.map(|parent| nesting.at(parent).id);
    let below = loops.iter().flat_map(|&index| ancestors(index).take_while(|&each| Some(each) != first.parent));
    let between = Vec::from_iter(BTreeSet::from_iter(below));
    let is_in_team = first.parent.is_some() || kernel.routine.is_some_and(|(level, _)| level < Level::Gang);
    let is_free = |&index: &usize| {
        let each = nesting.at(index);
        let is_alike = match is_in_team {
            true => each.gpu.gang.is_none(),
            false => between.is_empty() && named_levels(&each.gpu) == named_levels(&first.gpu),
        };
        let is_below = first.parent.is_none_or(|parent| ancestors(index).any(|it| it == parent));
        is_alike && is_below && each.gpu.gang.unwrap_or(1) == 1 && each.reductions.is_empty()
    };
    let is_lanes =
        |&index: &usize| code.trips(nesting.at(index).id) == code.trips(first.id) && !nesting.is_sequential(index);
    let is_plain = kernel.loops.iter().all(|each| each.calls.is_none() && !each.checked)
        && kernel.calls.is_none()
        && kernel.reductions.is_empty()
        && first.parent.is_none_or(|parent| nesting.at(parent).reductions.is_empty())
        && first.depth_in_directive == 0
        && kernel.tallies.is_empty()
        && !kernel.sees_threads;
    let gains = loops.len() > 1 || code.parent(first.id) != around;
    // Otherwise they may well run sequentially.
    let has_lanes = loops.iter().any(|&index| nesting.at(index).gpu.vector)
        || first.parent.is_none_or(|parent| {
            !nesting.is_short(loops[0]) && nesting.coalescing(loops[0]) > nesting.coalescing(parent)
        });
    let are_alike = loops.iter().all(is_lanes) && loops.iter().chain(&between).all(is_free);
    (nesting.allows(Optimisation::Columns) && is_plain && gains && has_lanes && are_alike).then_some(())?;

    let is_inside = |within: Option<LoopId>| around.is_none_or(|around| code.is_within(within, around));
    let inside: Vec<LoopId> = code.loop_ids().filter(|&id| is_inside(code.parent(id))).collect();
    let lanes = loops.iter().map(|&index| nesting.at(index).id).collect();
    let prover = Prover { code, lanes, inside, trips: code.trips(first.id)? };
    let is_known = prover.inside.iter().all(|&id| !code.loops[id.0].has_unknown_effects);
    (is_known && prover.is_fixed(prover.trips)).then_some(())?;
    let references: Vec<Reference> = code.references().filter(|each| is_inside(each.access.within)).collect();
    let mut guard = Vec::new();
    for array in code.bases().filter(|&it| references.iter().any(|each| each.access.base == it && each.access.write)) {
        guard.extend(prover.columns_are_apart(array, &references)?);
    }
    guard.retain(|each| each.as_constant().is_none());
    guard.sort();
    guard.dedup();
    let can_test =
        kernel.routine.is_some() && around.is_none() || guard.iter().all(|each| code.is_known_at_launch(each));
    can_test.then_some(Columns { parent: first.parent, loops, between, guard })
}

/// Lengths that are given apart, of loops that walk the same private array alike: the array's own extent, say, and
/// a `do` loop's limit.
pub fn likely_equal(kernel: &Kernel, disabled: &[Optimisation]) -> Vec<Vec<Symbol>> {
    let (code, mut walks) = (&kernel.code, BTreeMap::<_, BTreeSet<Symbol>>::new());
    let length = |id: LoopId| {
        let trips = code.trips(id).filter(|trips| code.is_known_at_launch(trips))?;
        trips.symbols().next().filter(|&symbol| *trips == symbol.into())
    };
    let is_worthwhile = !disabled.contains(&Optimisation::Columns) && kernel.loops.iter().any(|each| each.gpu.vector);
    for each in code.references().filter(|each| is_worthwhile && !each.is_common()) {
        for id in code.nest.chain(each.access.within) {
            let Some((step, own)) = each.step(id).filter(|step| !step.is_zero()).zip(length(id)) else { continue };
            walks.entry((each.access.base, step)).or_default().insert(own);
        }
    }
    let mut classes: Vec<BTreeSet<Symbol>> = Vec::new();
    for mut class in walks.into_values().filter(|class| class.len() > 1) {
        class.extend(Vec::from_iter(classes.extract_if(.., |other| !other.is_disjoint(&class)).flatten()));
        classes.push(class);
    }
    classes.into_iter().map(Vec::from_iter).collect()
}

impl Prover<'_> {
    fn is_fixed(&self, poly: &Poly) -> bool {
        !poly.is_unknown() && self.inside.iter().all(|&id| !self.code.varies(poly, id))
    }

    fn lane_loop(&self, within: Option<LoopId>) -> Option<LoopId> {
        self.lanes.iter().copied().find(|&id| self.code.is_within(within, id))
    }

    /// What must not be negative for no two lanes to touch the same byte of a written array.
    fn columns_are_apart(&self, array: Base, all: &[Reference]) -> Option<Vec<Poly>> {
        let (own, others): (Vec<Reference>, Vec<Reference>) = all.iter().partition(|each| each.access.base == array);
        if others.iter().any(|other| self.code.may_overlap(array, other.access.base)) {
            return None;
        }
        let (mut step, mut offsets, bytes) = (None, Vec::new(), own[0].access.bytes);
        if matches!(own[0].array.storage, Storage::Private { within, .. } if self.lane_loop(within).is_some()) {
            // Each lane has a copy of its own as it is.
            return Some(Vec::new());
        }
        for each in &own {
            let (offset, counter) =
                (each.access.offset.as_ref()?, self.code.counter(self.lane_loop(each.access.within)?));
            let slope = offset.slope(counter).filter(|slope| self.is_fixed(slope))?;
            (*step.get_or_insert_with(|| slope.clone()) == slope && each.access.bytes == bytes).then_some(())?;
            offsets.push(offset.substitute(counter, &Poly::default()));
        }
        let step = step.filter(|_| self.is_fixed(&own[0].array.symbol.into()))?;
        let needs = |Rows { pitch, .. }: Rows| -> Vec<Poly> {
            pitch.map(|pitch| pitch - &step * self.trips).into_iter().chain([&step - i64::from(bytes)]).collect()
        };
        let may_hold = |needs: &Vec<Poly>| needs.iter().all(|each| each.as_constant().is_none_or(|spare| spare >= 0));
        // A neighbour's element would make a pitch of a few bytes.
        let is_wide =
            |it: &Rows| it.pitch.as_ref().and_then(Poly::as_constant).is_none_or(|it| it > 8 * i64::from(bytes));
        rows(self.code, &offsets, &self.inside).into_iter().filter(is_wide).map(needs).find(may_hold)
    }
}
