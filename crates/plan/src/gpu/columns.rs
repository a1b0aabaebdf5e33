//! Vector loops in which each lane keeps to its own column of every array that is written.
//!
//! They become one loop around all the code that runs them. Lanes then need not meet, and keep their values in registers.

use super::compaction::{Rows, rows};
use crate::Optimisation;
use crate::nesting::{Nesting, named_levels};
use gangway_ir::nest::{Base, LoopId};
use gangway_ir::{Code, Kernel, Poly, Reference, Storage};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Columns {
    /// The parallel loop whose body the new loop is put around; `None` for the whole function.
    pub parent: Option<usize>,
    pub loops: Vec<usize>,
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
    let loops: Vec<usize> = (0..kernel.loops.len()).filter(|&index| nesting.children(index).is_empty()).collect();
    let first = nesting.at(*loops.first()?);
    let around = first.parent.map(|parent| nesting.at(parent).id);
    let is_alike = |&index: &usize| {
        let each = nesting.at(index);
        (each.parent, named_levels(&each.gpu), code.trips(each.id))
            == (first.parent, named_levels(&first.gpu), code.trips(first.id))
            && each.depth_in_directive == 0
            && each.gpu.gang.unwrap_or(1) == 1
            && each.reductions.is_empty()
            && !nesting.is_sequential(index)
    };
    let is_plain = kernel.loops.iter().all(|each| each.calls.is_none() && !each.checked)
        && kernel.calls.is_none()
        && kernel.reductions.is_empty()
        && first.parent.is_none_or(|parent| nesting.at(parent).reductions.is_empty())
        && kernel.tallies.is_empty()
        && !kernel.sees_threads;
    let gains = loops.len() > 1 || code.parent(first.id) != around;
    // Otherwise they may well run sequentially.
    let has_lanes = first.gpu.vector || first.parent.is_none();
    (nesting.allows(Optimisation::Columns) && is_plain && gains && has_lanes && loops.iter().all(is_alike))
        .then_some(())?;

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
    can_test.then_some(Columns { parent: first.parent, loops, guard })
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
