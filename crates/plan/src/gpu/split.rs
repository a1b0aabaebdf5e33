//! A few long inner loops, each cut into parts that different gangs take. A second launch adds up the parts.

use super::levels::{self, InnerLoops};
use super::{constant_items, cost};
use crate::Optimisation;
use crate::nesting::Nesting;
use gangway_ir::{Block, Kernel, Levels, Poly, Reference, Schedule, Storage};
use gangway_target::gpu::{BUSY_THREADS, USUAL_MULTIPROCESSORS, WIDE_BLOCK};

/// The iterations of a part that repay a thread's start and its result.
const FEWEST_THREAD_TRIPS: i64 = 16;

#[derive(Clone, Debug)]
pub struct Split {
    /// The perfect nest around the loop that is cut.
    pub outer: Vec<usize>,
    pub inner: usize,
    /// A part is one thread's, whose neighbours take the same part of neighbouring outer iterations. Otherwise it is
    /// a gang's.
    pub by_thread: bool,
    /// The outer iterations, and the inner ones in each.
    pub rows: Poly,
    pub length: Poly,
    /// The parts that keep one multiprocessor busy, and the fewest inner iterations in a part.
    pub parts_per_multiprocessor: i64,
    pub least_length: i64,
}

impl Split {
    /// Fewer parts than this for each outer iteration are not worth the second launch.
    pub const FEWEST_PARTS: i64 = 4;
    /// Parts that are several times their least length are cut further, lest a few that do not fit take a wave of their own.
    pub const WAVES: i64 = 3;
    pub const LONG_PART: i64 = 8;

    pub fn most_parts(&self) -> i64 {
        Self::WAVES * self.parts_per_multiprocessor
    }
}

pub fn choose(kernel: &Kernel, disabled: &[Optimisation]) -> Option<Split> {
    let (nesting, code) = (Nesting::new(kernel, disabled, true), &kernel.code);
    (nesting.is_relaxed && nesting.allows(Optimisation::Split) && kernel.tallies.is_empty()).then_some(())?;
    let [flat, nested] = [InnerLoops::Sequential, InnerLoops::Shared].map(|inner| levels::assign(nesting, inner));
    let [outer, inner] = &nested.groups[..] else { return None };
    let (around, cut) = (nesting.at(outer.last()), nesting.at(inner.loops[0]));
    let is_checked = kernel.loops.iter().any(|each| each.checked);
    let is_alone = code.children(around.id).eq([cut.id]) && !code.loops[cut.id.0].is_conditional;
    let has_no_effects = code.loop_ids().all(|id| !code.loops[id.0].has_unknown_effects);
    let reduces_outside = !kernel.reductions.is_empty() || !around.reductions.is_empty();
    (is_alone && has_no_effects && !is_checked && !reduces_outside && !cut.reductions.is_empty()).then_some(())?;

    // The first launch makes no stores, so it must need none; and the second repeats what comes before the loop.
    let inside: Vec<Reference> = code.references_in(cut.id).collect();
    let first = inside.iter().map(|each| each.id).min()?;
    let (early_stores, early_loads): (Vec<Reference>, Vec<Reference>) =
        code.references().filter(|each| each.id < first && each.is_common()).partition(|each| each.access.write);
    let is_needed = |store: &Reference| {
        let mut loads = inside.iter().chain(&early_loads).filter(|load| load.id > store.id && load.is_common());
        store.facts.is_atomic || loads.any(|load| code.may_overlap(load.access.base, store.access.base))
    };
    let only_reduces = inside.iter().all(|each| match each.array.storage {
        Storage::Accumulator => each.access.offset.as_ref().is_some_and(|offset| offset.as_constant().is_some()),
        Storage::Private { within, .. } => !each.access.write || code.is_within(within, cut.id),
        _ => !each.access.write,
    });
    (only_reduces && cut.summed_arrays.is_empty() && !early_stores.iter().any(is_needed)).then_some(())?;

    let product = |loops: &[usize]| {
        let total =
            loops.iter().try_fold(Poly::constant(1), |total, &index| Some(total * code.trips(nesting.at(index).id)?));
        total.filter(|total| code.is_known_at_launch(total))
    };
    let by_thread = cost::cycles(kernel, &flat) < cost::cycles(kernel, &nested);
    let threads = if by_thread { 1 } else { i64::from(WIDE_BLOCK) };
    let split = Split {
        outer: outer.loops.clone(),
        inner: inner.loops[0],
        by_thread,
        rows: product(&outer.loops)?,
        length: product(&inner.loops)?,
        parts_per_multiprocessor: 4 * BUSY_THREADS / threads,
        least_length: FEWEST_THREAD_TRIPS * threads,
    };
    let most_rows = split.parts_per_multiprocessor * USUAL_MULTIPROCESSORS / Split::FEWEST_PARTS;
    let is_long =
        constant_items(kernel, &inner.loops).is_none_or(|length| length >= split.least_length * Split::FEWEST_PARTS);
    (is_long && constant_items(kernel, &outer.loops).is_none_or(|rows| rows <= most_rows)).then_some(split)
}

/// The schedule of the first launch or of the second, given its kernel.
pub fn schedule(kernel: &Kernel, disabled: &[Optimisation], split: &Split, is_first: bool) -> Schedule {
    let nesting = Nesting::new(kernel, disabled, true);
    let mut schedule = levels::assign(nesting, InnerLoops::Shared);
    if is_first && split.by_thread {
        schedule.chunks = super::chunks::choose(Nesting { disabled: &[Optimisation::Transpose], ..nesting }, &schedule);
    } else if is_first {
        schedule = super::tune(nesting, schedule, true);
        schedule.levels.remove(Levels::WORKER);
        schedule.groups[0].levels = Levels::GANG;
        schedule.block = Block::Exactly(WIDE_BLOCK);
    }
    super::finish(nesting, schedule)
}
