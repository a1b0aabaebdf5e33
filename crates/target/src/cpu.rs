//! An x86-64 processor.

pub const TRIPLE: &str = "x86_64-unknown-linux-gnu";
/// The processor that any other can stand for. Functions name their own.
pub const BASELINE: &str = "x86-64";
/// Orders the stores that went past the caches with later ones.
pub const STORE_FENCE: &str = "llvm.x86.sse.sfence";
/// The letter for each instruction set in the x86-64 vector function ABI, the feature that it needs, and its bytes.
pub const INSTRUCTION_SETS: [(char, &str, u64); 3] = [('b', "", 16), ('d', "+avx2", 32), ('e', "+avx512f", 64)];

/// The bytes of the widest store that a processor with these features is likely to make.
pub fn widest_store(features: &str) -> i64 {
    if features.contains("+avx512f") { 64 } else { 32 }
}

/// AMD's processors keep up by themselves, and are a tenth slower when asked.
pub fn gains_by_prefetches(processor: &str) -> bool {
    !processor.starts_with("znver")
}

pub const LINE_BYTES: i64 = 64;
/// The processor's own prefetcher stops at the end of each page, so this is a page.
pub const PREFETCH_DISTANCE: i64 = 4 << 10;

/// An inner loop this short is left whole, so that it can be unrolled.
pub const SHORT_LOOP: i64 = 64;
/// A longer body does too much else for its stores to set the pace.
pub const SHORT_BODY: u32 = 60;
/// How many iterations run side by side where LLVM's vectoriser would not find them.
pub const JAM: u32 = 16;
/// Likewise where each walks a row of its own, so that more would crowd the first-level cache.
pub const ROW_JAM: u32 = 4;
/// A recurrence gains enough by jamming to be worth this much code.
pub const MOST_RECURRENCE_INSTRUCTIONS: u32 = 400;
/// A shorter row would spend too much on merging its lanes.
pub const FEWEST_PREFETCHED_TRIPS: i64 = 512;
/// The lines that a strip of a transposition writes across stay in the first-level cache until they are full.
pub const CROSSING_WIDTH: u32 = 32;
/// A strip's part of what every row reads stays in the second-level cache. It is a whole number of jams.
pub const PANEL_WIDTH: u32 = 32;
/// A stencil's strip has so many elements of a plane that a few planes of it stay in the second-level cache.
pub const PLANE_ELEMENTS: i64 = 12 << 10;
/// Smaller planes stay in the last cache as they are, and are quicker read in one stream.
pub const SMALLEST_CUT_PLANE: i64 = 256 << 10;
/// Narrower strips would read their edges too often.
pub const FEWEST_ROWS: i64 = 16;

/// A thread that writes more than this would only push its own and others' data out of the caches.
pub const LEAST_STREAMED_BYTES: i64 = 8 << 20;
/// Less than this is probably in a cache.
pub const LEAST_PREFETCHED_BYTES: i64 = 8 << 20;
/// A shorter loop would lose more to its single iterations than it gains by aligned stores.
pub const LEAST_ALIGNED_BYTES: i64 = 2 << 10;
/// In a longer loop of atomic updates, counting costs little beside the work.
pub const SHORT_SCATTER: u32 = 40;
/// A table that stays in the first-level cache.
pub const TALLY_BYTES: u64 = 16 << 10;
/// Larger locals go to the heap, since the calling thread's stack may be small.
pub const MOST_STACK_BYTES: u64 = 256 << 10;
