//! What a launch must do, the least time in which a GPU could do it, and the time that it is likely to take.
//!
//! All of it follows from a kernel's description and a launch's values. No kernel is instrumented.

mod costs;
mod lattice;
mod nest;
mod threads;
mod traffic;

use crate::chip::Chip;
use crate::description::{Description, Operations};
use crate::record::{Peaks, Workload};
use costs::Costs;
use nest::{Certainty, Nest};
use threads::Threads;
use traffic::{DOUBTFUL_SHARE, Traffic};

/// The least and the usual nanoseconds of a kernel that does next to nothing, and those of a copy of no bytes.
const EMPTY_KERNEL: f64 = 2_000.0;
const TINY_KERNEL: f64 = 3_800.0;
const EMPTY_TRANSFER: f64 = 8_000.0;
/// The parts of the peaks of the memory and of the link that a plain sweep and a large copy reach.
const MEMORY_EFFICIENCY: f64 = 0.9;
const LINK_EFFICIENCY: f64 = 0.6;
/// A chain computes much for each byte, with few warps. Chains have reached from 0.28 to 0.65 of a sweep's rate.
const CHAIN_EFFICIENCY: f64 = 0.45;
/// What a multiprocessor gets from the second-level cache, at best.
const CACHE_BYTES_PER_CYCLE: f64 = 36.0;
/// What the parts of a GPU that are not the slowest add to a launch's time, as a part of their own.
const OVERLAP_LOSS: f64 = 0.2;
/// With less of the chip's threads than this, a kernel has too few to hide its waits.
const LOW_OCCUPANCY: f64 = 0.3;
/// Local memory that is smaller than this stays in the first-level cache, at little cost.
const HARMLESS_LOCAL_BYTES: u64 = 64;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Bound {
    #[default]
    Launch,
    Memory,
    Cache,
    Arithmetic,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Precision {
    #[default]
    Counted,
    /// Much of it depends on the data.
    About,
    /// It leaves out a call, or a loop of unknown length.
    AtLeast,
}

/// Why a kernel may take longer than its floor. A text is an array's name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    /// With the bytes between neighbouring lanes.
    Strides(String, u64),
    Gathers(String),
    /// The same data is loaded many times.
    Loads(String),
    PartialSectors(String),
    Repeats(String),
    Atomics(String),
    Divisions,
    Functions,
    IntegerDivisions,
    FewThreads,
    /// Each thread waits for one step after another.
    Latency,
    Occupancy,
    LocalMemory,
    UnknownTrips,
    Call,
    /// It is a chain's kernel, of which only the bytes are known.
    Fused,
}

#[derive(Clone, Debug)]
pub struct Suspect {
    pub cause: Cause,
    /// 0 for the kernel's own.
    pub line: u64,
    /// What it is likely to cost; 0 if that cannot be told.
    pub time: f64,
}

/// Of one launch. The times are 0 unless there is a GPU to reckon with.
#[derive(Debug, Default)]
pub struct Estimate {
    pub bytes: f64,
    /// On floats and on doubles. A division or a maths function counts as one.
    pub operations: [f64; 2],
    /// That of the bytes, and that of the operations.
    pub precision: [Precision; 2],
    pub floor: f64,
    pub bound: Bound,
    pub predicted: f64,
    pub suspects: Vec<Suspect>,
}

#[derive(Clone, Copy)]
pub struct Gpu<'a> {
    pub peaks: &'a Peaks,
    pub chip: &'a Chip,
}

impl Gpu<'_> {
    pub fn transfer_time(self, bytes: u64) -> f64 {
        EMPTY_TRANSFER + 1e9 * bytes as f64 / (LINK_EFFICIENCY * self.peaks.link.max(1) as f64)
    }

    /// What serves a launch that goes through so many bytes, and its bytes in a nanosecond. Data that fits the cache
    /// may have been left there by the last kernel.
    fn source(self, bytes: f64) -> (Bound, f64) {
        let Chip { multiprocessors, hertz, cache_bytes, .. } = *self.chip;
        match bytes <= cache_bytes as f64 {
            true => (Bound::Cache, CACHE_BYTES_PER_CYCLE * multiprocessors as f64 * hertz as f64 / 1e9),
            false => (Bound::Memory, self.peaks.memory.max(1) as f64 / 1e9),
        }
    }

    fn memory_time(self, bytes: f64) -> f64 {
        let is_cached = bytes <= traffic::kept_bytes(self.chip);
        let rate = if is_cached { self.source(bytes).1 / 2.0 } else { self.source(f64::INFINITY).1 };
        bytes / (MEMORY_EFFICIENCY * rate)
    }

    fn floor(self, bytes: f64, [floats, doubles]: [f64; 2]) -> (f64, Bound) {
        let (source, rate) = self.source(bytes);
        let arithmetic = 1e9 * (floats / self.chip.peak(false)).max(doubles / self.chip.peak(true));
        let bounds = [(bytes / rate, source), (arithmetic, Bound::Arithmetic)];
        bounds.into_iter().fold((EMPTY_KERNEL, Bound::Launch), |most, it| if it.0 > most.0 { it } else { most })
    }
}

/// The part of a multiprocessor's threads that a kernel's gangs can fill.
pub fn occupancy(workload: &Workload, chip: &Chip) -> f64 {
    let threads = (workload.workers as f64 * workload.lanes as f64 / threads::WARP).ceil() * threads::WARP;
    (workload.resources.resident_gangs as f64 * threads / chip.threads.max(1) as f64).min(1.0)
}

impl Estimate {
    /// For one of the runtime's own kernels, of which it knows just the bytes.
    pub fn of_bytes(bytes: f64, gpu: Option<Gpu>) -> Self {
        let Some(gpu) = gpu else { return Self { bytes, ..Self::default() } };
        let (floor, bound) = gpu.floor(bytes, [0.0; 2]);
        let predicted = TINY_KERNEL + gpu.memory_time(bytes) / CHAIN_EFFICIENCY;
        let suspects = vec![Suspect { cause: Cause::Fused, line: 0, time: 0.0 }];
        Self { bytes, floor, bound, predicted, suspects, ..Self::default() }
    }

    pub fn of(description: &Description, workload: &Workload, gpu: Option<Gpu>) -> Self {
        let nest = Nest::new(description, workload);
        let threads = gpu.map(|gpu| Threads::new(&nest, gpu.chip));
        let traffic = Traffic::of(&nest, threads.as_ref());
        let is_certain = |each: &Operations| !each.is_conditional && nest.certainty_in(each.within) == Certainty::Known;
        let is_counted = |each: &Operations| nest.certainty_in(each.within) != Certainty::Guessed;
        let count = |is_chosen: &dyn Fn(&Operations) -> bool| {
            let mut operations = [0.0; 2];
            for each in description.operations.iter().filter(|each| each.kind.is_real() && is_chosen(each)) {
                operations[usize::from(each.is_double)] +=
                    each.count as f64 * nest.iterations(each.within) * costs::likelihood(each.is_conditional);
            }
            operations
        };
        let (operations, certain) = (count(&is_counted), count(&is_certain));
        let has_call = description.call_line != 0;
        let precision = |is_partial: bool, is_rough: bool| match is_partial {
            true => Precision::AtLeast,
            false if is_rough => Precision::About,
            false => Precision::Counted,
        };
        let has_uncounted = description.operations.iter().any(|each| each.kind.is_real() && !is_counted(each));
        let is_doubtful = certain.iter().sum::<f64>() < (1.0 - DOUBTFUL_SHARE) * operations.iter().sum::<f64>();
        let precision = [precision(has_call, traffic.is_rough), precision(has_call || has_uncounted, is_doubtful)];
        let Some((gpu, threads)) = gpu.zip(threads) else {
            return Self { bytes: traffic.needed, operations, precision, ..Self::default() };
        };
        let [floats, doubles] = operations;
        // The matrix units double the peak.
        let doubles = if description.has_matrix_product { doubles / 2.0 } else { doubles };
        let (floor, bound) = gpu.floor(traffic.needed, [floats, doubles]);
        let mut costs = Costs::of(&nest, &threads);
        let parts = [gpu.memory_time(traffic.moved()), costs.cache, costs.instructions, costs.atomics, costs.starts];
        let slowest = parts.into_iter().fold(0.0, f64::max);
        let busy = slowest + OVERLAP_LOSS * (parts.iter().sum::<f64>() - slowest);
        let predicted = (TINY_KERNEL + busy.max(costs.latency)).max(floor);
        let mut suspects = std::mem::take(&mut costs.suspects);
        suspects.extend(wasted_traffic(&nest, &traffic, gpu));
        suspects.extend(idle_chip(&nest, &threads, costs.latency));
        suspects.extend(unknown_work(&nest));
        Self { bytes: traffic.moved(), operations, precision, floor, bound, predicted, suspects }
    }
}

fn wasted_traffic(nest: &Nest, traffic: &Traffic, gpu: Gpu) -> impl Iterator<Item = Suspect> {
    let suspect = |walk: Option<usize>, cause: fn(String) -> Cause, wasted: f64| {
        let access = nest.walks[walk.filter(|_| wasted > 0.25 * traffic.needed)?].access;
        let name = nest.description.arrays[access.array].name.clone();
        Some(Suspect { cause: cause(name), line: access.line, time: gpu.memory_time(traffic.needed + wasted) })
    };
    let sparse = suspect(traffic.sparsest, Cause::PartialSectors, traffic.in_sectors - traffic.needed);
    sparse.into_iter().chain(suspect(traffic.most_repeated, Cause::Repeats, traffic.repeated))
}

fn idle_chip(nest: &Nest, threads: &Threads, latency: f64) -> impl Iterator<Item = Suspect> {
    let (chip, workload) = (threads.chip, nest.workload);
    let room = chip.multiprocessors as f64 * chip.threads as f64;
    let longest = (0..nest.trips.len()).max_by(|&a, &b| threads.rounds(a).total_cmp(&threads.rounds(b))).unwrap_or(0);
    let (cause, line) = match () {
        _ if workload.gangs as f64 * threads.in_gang() < LOW_OCCUPANCY * room => (Cause::FewThreads, 0),
        _ if occupancy(workload, chip) < LOW_OCCUPANCY => (Cause::Occupancy, 0),
        _ => (Cause::Latency, nest.description.loops[longest].line),
    };
    let has_local_memory = workload.resources.local_bytes >= HARMLESS_LOCAL_BYTES;
    let local = has_local_memory.then_some(Suspect { cause: Cause::LocalMemory, line: 0, time: 0.0 });
    local.into_iter().chain([Suspect { cause, line, time: latency }])
}

fn unknown_work(nest: &Nest) -> impl Iterator<Item = Suspect> {
    let guessed = nest.certainty.iter().rposition(|&certainty| certainty == Certainty::Guessed);
    let trips = guessed.map(|id| (Cause::UnknownTrips, nest.description.loops[id].line));
    let call = Some((Cause::Call, nest.description.call_line)).filter(|&(_, line)| line != 0);
    trips.into_iter().chain(call).map(|(cause, line)| Suspect { cause, line, time: 0.0 })
}
