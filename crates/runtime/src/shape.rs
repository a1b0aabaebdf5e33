//! The choice of a launch's shape: pure functions of the kernel, the launch and the hardware.

use gangway_abi::ABSENT;
use gangway_abi::kernel::{ExactBlock, Kernel, Launch, flag, level};

const BLOCK: u64 = 128;
/// Wider blocks leave fewer partial results to combine, and walk long rows in fewer steps.
const WIDE_BLOCK: u64 = 256;
/// Fewer lanes on a row than this waste most of each memory sector.
const FEWEST_LANES: u64 = 4;
/// Lanes that take several steps along a row of unknown length waste less in the last one.
const RAGGED_STEPS: u64 = 3;
/// An inner loop this long keeps a whole block busy.
const LONG_LOOP: u64 = 1024;
const VERY_LONG_LOOP: u64 = 4096;
/// How many times the gangs of a loop of unknown length fill the chip.
const UNKNOWN_WAVES: u64 = 4;
/// Long-lived gangs drift apart, and the rows that they share then leave the cache between their reads.
const GRID_REDUCTION_WAVES: u64 = 16;
const SCRATCH_BYTES: u64 = 512 << 20;
const GRID_LIMITS: [u64; 3] = [i32::MAX as u64, 65_535, 65_535];

/// Fewer simple operations than this take less time than waking other cores.
const FORK_WORK: u64 = 16_384;
const IRREGULAR_GANGS_PER_THREAD: u64 = 64;
const CPU_SCRATCH_BUDGET: u64 = 64 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    pub gangs: [u64; 3],
    pub workers: u64,
    pub lanes: u64,
}

impl Shape {
    pub const SINGLE: Self = Self { gangs: [1; 3], workers: 1, lanes: 1 };

    pub fn gang_count(&self) -> u64 {
        self.gangs.into_iter().fold(1, u64::saturating_mul)
    }

    /// The bytes of the launch's three scratch areas, given the bytes for each gang, worker and lane.
    pub fn scratch(&self, each: [u64; 3]) -> [u64; 3] {
        let in_gang = [1, self.workers, self.workers * self.lanes];
        std::array::from_fn(|level| each[level].saturating_mul(in_gang[level]).saturating_mul(self.gang_count()))
    }

    pub fn total_scratch(&self, each: [u64; 3]) -> u64 {
        self.scratch(each).into_iter().fold(0, u64::saturating_add)
    }
}

/// What a GPU offers one kernel.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub warp: u64,
    /// The most threads in a block of this kernel; at least a warp.
    pub block_threads: u64,
    /// How many of its threads the whole chip runs at once.
    pub resident_threads: u64,
    pub multiprocessors: u64,
    /// The most gangs, and the most scratch memory, of a launch whose gangs the user left open.
    pub default_gangs: u64,
    pub scratch_bytes: u64,
}

impl Limits {
    /// Those of real hardware.
    pub fn of_gpu(multiprocessors: u64, block_threads: u64, resident_threads: u64) -> Self {
        let warp = gangway_target::gpu::NARROW_WARP.into();
        Self {
            warp,
            block_threads,
            resident_threads,
            multiprocessors,
            default_gangs: u64::MAX,
            scratch_bytes: SCRATCH_BYTES,
        }
    }
}

fn known(value: i64) -> Option<u64> {
    u64::try_from(value).ok()
}

/// A size from a clause. Zero and less count as not given.
fn asked(value: i64) -> Option<u64> {
    known(value).filter(|&size| size > 0)
}

fn asked_gangs(launch: &Launch) -> Option<[u64; 3]> {
    let gangs = launch.gangs.map(asked);
    gangs.iter().any(Option::is_some).then(|| gangs.map(|count| count.unwrap_or(1)))
}

fn power_of_two_below(value: u64) -> u64 {
    1 << value.max(1).ilog2()
}

/// The shape on a GPU. `walked` is the total of the vector loop's trips over the launch, if that is known.
pub fn for_gpu(kernel: &Kernel, launch: &Launch, walked: Option<u64>, limits: &Limits) -> Shape {
    if launch.in_order != 0 {
        return Shape::SINGLE;
    }
    if let Some(ExactBlock { threads: [x, y, z], .. }) = ExactBlock::of(launch) {
        return Shape { gangs: asked_gangs(launch).unwrap_or([1; 3]), workers: (y * z).into(), lanes: x.into() };
    }
    let unsized_launch = Launch { gangs: [ABSENT; 3], workers: ABSENT, vector_length: ABSENT, ..*launch };
    let launch = if kernel.flags & flag::RELAXED != 0 { &unsized_launch } else { launch };
    let room = if kernel.flags & flag::BOUNDED_BLOCK != 0 { kernel.block.into() } else { u64::MAX };
    let limits = &Limits { block_threads: limits.block_threads.min(room), ..*limits };
    let (workers, lanes) = match kernel.flags & flag::FIXED_BLOCK {
        0 => legal_block(kernel, launch, preferred_lanes(kernel, launch, walked, limits), limits),
        _ => (1, kernel.block.into()),
    };
    let one_gang = Shape { workers, lanes, ..Shape::SINGLE };
    let affordable = (limits.scratch_bytes / one_gang.total_scratch(launch.scratch).max(1)).max(1);
    let gangs = match asked_gangs(launch) {
        Some([gangs, 1, 1]) if kernel.flags & flag::SINGLE_NEST != 0 => [gangs.min(affordable), 1, 1],
        Some(gangs) => gangs,
        None if kernel.levels & level::GANG == 0 => [1; 3],
        None => default_grid(kernel, launch, &one_gang, limits, affordable.min(limits.default_gangs)),
    };
    Shape { gangs: std::array::from_fn(|axis| gangs[axis].min(GRID_LIMITS[axis])), ..one_gang }
}

/// The threads in a gang, where the gang loop has the lanes too. Few iterations are spread over the whole chip.
fn spread_block(kernel: &Kernel, launch: &Launch, limits: &Limits) -> u64 {
    let trips = known(launch.trips[0]).filter(|_| kernel.flags & flag::REDUCES == 0).unwrap_or(u64::MAX);
    power_of_two_below(trips / (2 * limits.multiprocessors)).min(kernel.block.into()).max(limits.warp)
}

fn preferred_lanes(kernel: &Kernel, launch: &Launch, walked: Option<u64>, limits: &Limits) -> u64 {
    if kernel.levels & level::VECTOR == 0 {
        return 1;
    }
    let has_workers = kernel.levels & level::WORKER != 0;
    let workers_asked = has_workers && asked(launch.workers).is_some_and(|workers| workers > 1);
    let most = if workers_asked { limits.warp } else { u64::MAX };
    if let Some(lanes) = asked(launch.vector_length) {
        return power_of_two_below(lanes).min(most);
    }
    let has_worker_loop = has_workers && kernel.outer_levels & level::WORKER == 0;
    if kernel.outer_levels & level::VECTOR != 0 {
        return if has_worker_loop { limits.warp } else { spread_block(kernel, launch, limits).min(most) };
    }

    let [outer, middle, inner] = launch.trips.map(known);
    let rows = outer.map(|outer| outer.saturating_mul(middle.unwrap_or(1)).max(1));
    let (is_ragged, inner) = (inner.is_none(), inner.or_else(|| Some(walked? / rows?)));
    let covering = inner.map(|trips| trips.clamp(1, WIDE_BLOCK).next_power_of_two());
    let whole_block = match inner {
        // Many narrow blocks keep memory busy while others combine their sums.
        Some(VERY_LONG_LOOP..) => {
            (limits.resident_threads / rows.unwrap_or(1)).next_power_of_two().clamp(2 * limits.warp, WIDE_BLOCK)
        }
        _ => covering.unwrap_or(BLOCK).clamp(limits.warp, BLOCK),
    };
    let is_long = inner.is_some_and(|trips| trips >= LONG_LOOP);
    let leaves_chip_idle = rows.is_some_and(|rows| rows.saturating_mul(limits.warp) < limits.resident_threads);
    let wants_block = (is_long || leaves_chip_idle) && whole_block > limits.warp;
    if !has_workers || (wants_block && !has_worker_loop && !workers_asked) {
        whole_block
    } else {
        // Rounding down keeps every lane busy on a row of average length.
        let steps = if is_ragged && !leaves_chip_idle { RAGGED_STEPS } else { 1 };
        let inner = inner.map(|trips| trips / steps);
        power_of_two_below(inner.unwrap_or(limits.warp)).clamp(FEWEST_LANES, limits.warp)
    }
}

/// The workers and lanes nearest to those wanted that the kernel is right for.
fn legal_block(kernel: &Kernel, launch: &Launch, lanes: u64, limits: &Limits) -> (u64, u64) {
    let mut lanes = lanes.min(power_of_two_below(limits.block_threads));
    if lanes > limits.warp {
        return (1, lanes);
    }
    let room = match kernel.max_workers {
        _ if kernel.levels & level::WORKER == 0 => 1,
        0 => u64::MAX,
        most => most.into(),
    };
    let wanted = asked(launch.workers).unwrap_or(BLOCK / lanes).min(room);
    if wanted == 1 && lanes == 1 {
        return (1, 1);
    }
    // Whole warps need `warp / lanes` workers. Where there is no room for them, widen the vector instead.
    while limits.warp / lanes > room {
        if kernel.levels & level::VECTOR == 0 {
            return (1, 1);
        }
        lanes *= 2;
    }
    let in_warp = limits.warp / lanes;
    let most = room.min(limits.block_threads / lanes) / in_warp * in_warp;
    (wanted.min(most).next_multiple_of(in_warp), lanes)
}

fn default_grid(kernel: &Kernel, launch: &Launch, block: &Shape, limits: &Limits, most: u64) -> [u64; 3] {
    let wave = (limits.resident_threads / (block.workers * block.lanes).max(2 * limits.warp)).max(1);
    let share = |level: u32, size: u64| if kernel.outer_levels & level != 0 { size } else { 1 };
    let trips_per_gang = share(level::WORKER, block.workers) * share(level::VECTOR, block.lanes);
    let mut gangs = match known(launch.trips[0]) {
        Some(trips) if kernel.gang_dimensions <= 1 => trips.div_ceil(trips_per_gang),
        _ => wave * UNKNOWN_WAVES,
    };
    if kernel.flags & flag::REDUCES != 0 {
        gangs = gangs.min(wave * if kernel.flags & flag::GRID != 0 { GRID_REDUCTION_WAVES } else { 1 });
    } else if launch.scratch != [0; 3] {
        // Scratch memory that is used again stays in the cache.
        gangs = gangs.min(wave);
    }
    let gangs = gangs.clamp(1, most);
    match kernel.gang_dimensions {
        0 | 1 => [gangs, 1, 1],
        2 => [gangs / gangs.isqrt(), gangs.isqrt(), 1],
        _ => {
            let side = 1 << (gangs.ilog2() / 3);
            [gangs / (side * side), side, side]
        }
    }
}

/// How a CPU runs a kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CpuShape {
    pub shape: Shape,
    pub threads: usize,
    /// Threads take gangs as they fall free, rather than a fixed share each.
    pub dynamic: bool,
}

pub fn is_tiny(launch: &Launch) -> bool {
    known(launch.cpu_work).is_some_and(|work| work < FORK_WORK)
}

/// Whether a CPU needs no threads and no scratch memory for it. Planning such a launch takes as long as running it.
#[inline]
pub fn is_one_plain_call(kernel: &Kernel, launch: &Launch) -> bool {
    is_tiny(launch) && kernel.flags & flag::SINGLE_NEST != 0 && kernel.finish.is_none() && launch.cpu_scratch == 0
}

pub fn for_cpu(kernel: &Kernel, launch: &Launch, cores: usize) -> CpuShape {
    let is_single_nest = kernel.flags & flag::SINGLE_NEST != 0;
    let threads = if is_tiny(launch) && ExactBlock::of(launch).is_none() { 1 } else { cores as u64 };
    let dynamic = is_single_nest && kernel.flags & flag::IRREGULAR != 0 && threads > 1;
    let mut shape = Shape::SINGLE;
    match asked_gangs(launch) {
        _ if launch.in_order != 0 => {}
        Some(gangs) if !is_single_nest => shape.gangs = gangs,
        _ if kernel.cpu_gang_dimensions == 0 => {}
        // Where it cannot be observed, a gang count that was tuned for a GPU is only an upper limit.
        asked => {
            let affordable = (CPU_SCRATCH_BUDGET / launch.cpu_scratch.max(1)).max(threads);
            let wanted = if dynamic { (threads * IRREGULAR_GANGS_PER_THREAD).min(affordable) } else { threads };
            let allowed = asked.map_or(u64::MAX, |gangs| Shape { gangs, ..shape }.gang_count());
            let outermost = kernel.cpu_gang_dimensions.min(3) as usize - 1;
            shape.gangs[outermost] = wanted.min(allowed).min(known(launch.cpu_trips).unwrap_or(u64::MAX)).max(1);
        }
    }
    CpuShape { shape, threads: threads.min(shape.gang_count()) as usize, dynamic }
}
