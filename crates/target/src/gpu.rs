//! An NVIDIA GPU, with the sizes of an H100.

use std::sync::atomic::{AtomicU32, Ordering};

/// The lanes that run together on NVIDIA's GPUs, and on AMD's, which only the emulator stands for.
pub const NARROW_WARP: u32 = 32;
pub const WIDE_WARP: u32 = 64;

static WARP: AtomicU32 = AtomicU32::new(NARROW_WARP);

/// The lanes in a warp of the GPU that this process compiles for.
pub fn warp() -> u32 {
    WARP.load(Ordering::Relaxed)
}

/// To be called before anything is compiled.
pub fn widen_warps() {
    WARP.store(WIDE_WARP, Ordering::Relaxed);
}

/// How a matrix instruction deals its operands to lanes is known only for NVIDIA's warps.
pub fn may_have_matrix_units() -> bool {
    warp() == NARROW_WARP
}

/// The widest access that a thread can make.
pub const WIDEST_ACCESS: u32 = 16;
/// What memory moves at the least, and what a cache holds under one tag.
pub const SECTOR_BYTES: u32 = 32;
pub const LINE_BYTES: u32 = 128;
/// What is left for variables and tables of a kernel's 48 KiB of shared memory, once reductions have theirs.
pub const SHARED_BUDGET: u64 = 42 << 10;
pub const REGISTER_BYTES: u32 = 4;
/// Those of a multiprocessor.
pub const REGISTERS: i64 = 64 << 10;

/// What one multiprocessor does in a cycle: the bytes that it gets from memory and from the second-level cache, and
/// the instructions that it starts for a whole warp.
pub const MEMORY_BYTES_PER_CYCLE: f64 = 13.0;
pub const CACHE_BYTES_PER_CYCLE: f64 = 36.0;
pub const INSTRUCTIONS_PER_CYCLE: f64 = 3.0;
/// The threads on each multiprocessor that hide the latency of memory.
pub const BUSY_THREADS: i64 = 512;
/// For sizes that must be guessed before the program runs.
pub const USUAL_MULTIPROCESSORS: i64 = 132;

/// The threads in a gang.
pub const BLOCK: u32 = 128;
pub const MOST_THREADS: u32 = 1024;
/// Wider blocks leave fewer partial results to combine, and walk long rows in fewer steps.
pub const WIDE_BLOCK: u32 = 256;
pub const TALLY_BLOCK: u32 = 512;
/// Fewer lanes on a row than this waste most of each sector.
pub const FEWEST_LANES: u32 = 4;
/// How many workers shared memory has room for, in kernels and in the routines that they call.
pub const MOST_WORKERS: u32 = 16;
/// A worker with more private storage than this is better given a whole gang.
pub const MOST_WORKER_BYTES: u64 = 512;
/// A larger variable is not worth a copy in every thread of a team.
pub const MOST_REPLICATED_BYTES: u64 = 512;
/// The shared memory of a routine. A kernel may call many, of any file, and each has its own.
pub const ROUTINE_SHARED_BYTES: u64 = 256;
/// The driver sets this much aside for every thread that the chip can hold.
pub const MOST_LOCAL_BYTES: u64 = 4096;
/// A copy for each lane of 256 counts.
pub const TALLY_BYTES: u64 = 32 << 10;
/// For the appends that a gang queues.
pub const QUEUE_BYTES: u64 = 4 << 10;
/// A larger private array is not kept in registers.
pub const MOST_REGISTER_ARRAY_BYTES: u64 = 512;

/// An inner loop this short is better unrolled in each thread than given lanes of its own.
pub const SHORT_LOOP: i64 = 8;
/// Longer bodies have enough independent work in one iteration, and need the registers.
pub const MOST_JAMMED_INSTRUCTIONS: u32 = 120;
/// Divisions and maths functions that take more than this hide the wait for memory by themselves.
pub const MOST_JAMMED_EXTRA_INSTRUCTIONS: u32 = 64;
/// Jamming must leave at least this many threads.
pub const FEWEST_JAMMED_ITEMS: i64 = 1 << 16;
/// The registers that the loads of a thread's tile may fill, one element at a time and 16 bytes at a time.
pub const MOST_TILE_REGISTERS: [f64; 2] = [140.0, 215.0];
/// More instructions than this in a thread's tile outgrow the instruction cache.
pub const MOST_TILE_INSTRUCTIONS: u32 = 16_000;
/// The registers that a chunk of a sequential loop may load ahead, and the instructions that it may have.
pub const MOST_CHUNK_REGISTERS: u32 = 96;
pub const MOST_CHUNK_INSTRUCTIONS: u32 = 2_000;

/// The steps of an inner loop to unroll under a jam of this width, which leaves few threads to keep loads in flight.
/// Each step of each iteration has `extra` instructions for divisions and maths, which would outgrow the instruction cache.
pub fn unrolled_steps(jam: usize, extra: u32) -> usize {
    let affordable = 512 / (jam * extra as usize).max(1);
    (32 / jam).max(8).min(1 << affordable.max(1).ilog2())
}

pub const MOST_UNROLLED_INSTRUCTIONS: usize = 8_000;
/// For a short search that only computes.
pub const SEARCH_STEPS: u32 = 4;
/// Masks keep a thread's loads apart. In a shorter loop, a second kind of step would cost more than they do.
pub const SHORTEST_UNMASKED_LOOP: i64 = 256;
/// Shorter rows would lose more to idle lanes than they gain by starting on a cache line.
pub const SHORTEST_ALIGNED_ROW: i64 = 256;
/// A warp that jams shorter rows writes parts of sectors.
pub const SHORTEST_JAMMED_ROW: i64 = 8;
/// A warp's patch has this many iterations of the lanes' loop, and the rest of its lanes in further rows.
pub const PATCH_WIDTH: i64 = 8;
/// How many gangs' results a thread reads at a time: the whole kernel waits for these loads.
pub const RESULTS_AT_ONCE: i64 = 4;
/// Likewise where each thread reads all gangs' results for some elements.
pub const ARRAY_RESULTS_AT_ONCE: i64 = 16;

/// A launch with fewer threads cannot keep memory busy with the loads of their chunks, and prefetches this far ahead.
pub const STARVED_THREADS: i64 = 24_000;
pub const PREFETCHED_STEPS: i64 = 64;
/// What gangs may have asked for ahead of its use.
pub const PREFETCHED_BYTES: i64 = 6 << 20;

/// The rows, columns and steps of the product that a warp's matrix instruction adds up.
pub const MATRIX_SHAPE: [u32; 3] = [16, 8, 4];
/// A table gets one element of padding after this many, so that its rows start in different banks.
pub const TABLE_PADDING_PERIOD: u64 = 16;
