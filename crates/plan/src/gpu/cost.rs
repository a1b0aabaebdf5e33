//! An estimate of the cycles that a schedule's levels cost, for comparing schedules of one kernel.
//!
//! It counts what each warp does: its instructions, whether or not its lanes all have work of their own, and the
//! sectors that its accesses touch.

use crate::unroll;
use gangway_ir::nest::LoopId;
use gangway_ir::{Group, Kernel, Origin, Poly, Reference, Schedule, Storage, Stride};
use gangway_target::gpu::{
    self, CACHE_BYTES_PER_CYCLE, FEWEST_LANES, INSTRUCTIONS_PER_CYCLE, MOST_REGISTER_ARRAY_BYTES, SECTOR_BYTES,
};

/// Guesses for a loop whose length the host knows, and for one whose length is in the data.
const USUAL_TRIPS: f64 = 256.0;
const USUAL_RAGGED_TRIPS: f64 = 24.0;
const USUAL_FOOTPRINT_TRIPS: f64 = 3.0;
const FALLBACK_TRIPS: f64 = 0.01;
/// The longest of a warp's ragged loops, over their mean.
const RAGGED_WAITING: f64 = 2.5;
/// The instructions with which lanes start a loop that they share, and with which they merge one number of a reduction.
const SHARING_INSTRUCTIONS: f64 = 24.0;
const MERGING_INSTRUCTIONS: f64 = 5.0;

struct Model<'a> {
    kernel: &'a Kernel,
    /// Each group, with how many of a warp's lanes lie along it.
    spread: Vec<(&'a Group, f64)>,
}

pub fn trips(kernel: &Kernel, id: LoopId) -> f64 {
    match kernel.code.trips(id) {
        _ if kernel.code.loops[id.0].is_fallback => FALLBACK_TRIPS,
        Some(trips) if kernel.code.is_fixed(trips) => trips.as_constant().map_or(USUAL_TRIPS, |it| it.max(1) as f64),
        _ if is_footprint(kernel, id) => USUAL_FOOTPRINT_TRIPS,
        _ => USUAL_RAGGED_TRIPS,
    }
}

/// Whether a loop's length is worked out from a point's place in a grid, as for the pixels that it covers in another.
fn is_footprint(kernel: &Kernel, id: LoopId) -> bool {
    let (code, around) = (&kernel.code, kernel.code.nest.chain(kernel.code.parent(id)));
    let is_ahead = |each: Reference| each.access.within.is_some_and(|it| around.contains(&it));
    let is_computed = |trips: &Poly| trips.symbols().any(|it| matches!(code.origin(it), Origin::Computed(_)));
    around.iter().filter(|&&each| code.trips(each).is_some_and(|it| code.is_fixed(it))).count() > 1
        && code.trips(id).is_some_and(is_computed)
        && !code.references().any(|each| each.is_common() && !each.access.write && is_ahead(each))
}

fn items(kernel: &Kernel, group: &Group) -> f64 {
    group.loops.iter().map(|&index| trips(kernel, kernel.loops[index].id)).product()
}

pub fn cycles(kernel: &Kernel, schedule: &Schedule) -> f64 {
    let warp = f64::from(gpu::warp());
    let inner = schedule.groups.iter().filter(|group| group.levels.has_lanes() && !group.levels.has_gangs());
    let longest = inner.map(|group| items(kernel, group)).reduce(f64::max);
    let lanes = longest.map_or(1.0, |items| items.log2().floor().exp2().clamp(FEWEST_LANES.into(), warp));
    let along = |group: &Group| match (group.levels.has_workers() || group.levels.has_gangs(), group.levels.has_lanes())
    {
        (true, true) => warp,
        (false, true) => lanes,
        (_, false) if group.levels.has_workers() => warp / lanes,
        _ => 1.0,
    };
    let model = Model { kernel, spread: schedule.groups.iter().map(|group| (group, along(group))).collect() };
    let code = &kernel.code;
    let instructions = code.loop_ids().map(|id| model.passes(Some(id)) * f64::from(code.loops[id.0].instructions));
    let sharing = model.spread.iter().filter(|(group, _)| !group.levels.has_gangs()).map(|&(group, lanes)| {
        let first = &kernel.loops[group.loops[0]];
        let merging = first.reductions.len() as f64 * MERGING_INSTRUCTIONS * lanes.log2();
        model.passes(code.parent(first.id)) * (SHARING_INSTRUCTIONS + merging)
    });
    let sectors: f64 =
        code.references().map(|each| model.passes(each.access.within) * model.sectors(each) / model.reuses(each)).sum();
    instructions.chain(sharing).sum::<f64>() / INSTRUCTIONS_PER_CYCLE
        + sectors * f64::from(SECTOR_BYTES) / CACHE_BYTES_PER_CYCLE
}

impl Model<'_> {
    /// The groups around the code of a loop.
    fn around(&self, within: Option<LoopId>) -> impl Iterator<Item = (&Group, f64)> {
        let holds = move |group: &Group| self.kernel.code.is_within(within, self.kernel.loops[group.loops[0]].id);
        self.spread.iter().copied().filter(move |(group, _)| holds(group))
    }

    /// Whether each lane runs this loop over a row that starts where the last one ended. Their lengths then have no
    /// bound, and a warp stays until its longest is done.
    fn is_uneven(&self, id: LoopId) -> bool {
        let (kernel, code) = (self.kernel, &self.kernel.code);
        let Some(outer) = kernel.parallel(id).and_then(|index| kernel.loops[index].parent) else { return false };
        let is_packed = |each: Reference| {
            each.stride(id) == Stride::Constant(each.access.bytes.into())
                && self.usual_stride(each, kernel.loops[outer].id) == Stride::Irregular
        };
        self.spread.iter().all(|(group, _)| kernel.loops[group.loops[0]].id != id)
            && code.trips(id).is_none_or(|trips| !code.is_fixed(trips))
            && !is_footprint(kernel, id)
            && code.references_in(id).any(is_packed)
    }

    /// How often a warp runs the code of a loop, over all warps.
    fn passes(&self, within: Option<LoopId>) -> f64 {
        let iterations: f64 =
            self.kernel.code.nest.chain(within).into_iter().map(|id| trips(self.kernel, id)).product();
        let share = |(group, lanes): (&Group, f64)| {
            let items = items(self.kernel, group);
            if group.levels.has_gangs() { 1.0 / lanes } else { (items / lanes).ceil() / items }
        };
        let waiting = if self.kernel.code.nest.chain(within).into_iter().any(|id| self.is_uneven(id)) {
            RAGGED_WAITING
        } else {
            1.0
        };
        waiting * iterations * self.around(within).map(share).product::<f64>()
    }

    /// How often a thread uses what it has loaded once.
    fn reuses(&self, each: Reference) -> f64 {
        let is_own = |&outer: &LoopId| {
            let is_inside = |group: &Group| self.kernel.code.is_within(Some(self.kernel.loops[group.last()].id), outer);
            !self.around(each.access.within).any(|(group, _)| is_inside(group))
        };
        unroll::held_across(self.kernel, each).filter(is_own).map_or(1.0, |outer| trips(self.kernel, outer))
    }

    /// A window moves with its centre, even if its width is in the data.
    fn usual_stride(&self, each: Reference, along: LoopId) -> Stride {
        let slope = |id: LoopId| each.address().slope(self.kernel.code.counter(id))?.as_constant();
        match (each.stride(along), each.access.within.filter(|&id| id != along).and_then(slope)) {
            (Stride::Irregular, Some(step)) if step != 0 && slope(along) == Some(step) => Stride::Constant(step),
            (stride, _) => stride,
        }
    }

    fn sectors(&self, each: Reference) -> f64 {
        let spanned = |lanes: f64, step: f64| (lanes * step / f64::from(SECTOR_BYTES)).clamp(1.0, lanes);
        match each.array.storage {
            Storage::Table | Storage::Accumulator => 0.0,
            // A thread's own arrays are interleaved with its neighbours', and a team's are in shared memory.
            Storage::Private { bytes, within } => {
                let is_own = self.around(within).any(|(group, _)| group.levels.has_lanes());
                match (is_own, bytes) {
                    (true, Some(..=MOST_REGISTER_ARRAY_BYTES)) => 0.0,
                    (true, _) => spanned(gpu::warp().into(), each.access.bytes.into()),
                    (false, _) => 2.0,
                }
            }
            Storage::Common => {
                let along = |(group, lanes): (&Group, f64)| match self
                    .usual_stride(each, self.kernel.loops[group.loops[group.lanes()]].id)
                {
                    Stride::Constant(step) => spanned(lanes, step.unsigned_abs() as f64),
                    _ => lanes,
                };
                self.around(each.access.within).map(along).product()
            }
        }
    }
}
