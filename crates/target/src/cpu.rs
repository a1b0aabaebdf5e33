//! An x86-64 processor.

pub const LINE_BYTES: u32 = 64;

/// An inner loop this short is left whole, so that it can be unrolled.
pub const SHORT_LOOP: i64 = 64;
/// A longer body does too much else for its stores to set the pace.
pub const SHORT_BODY: u32 = 60;
/// How many iterations run side by side where LLVM's vectoriser would not find them.
pub const JAM: u32 = 16;
/// A shorter row would spend too much on merging its lanes.
pub const FEWEST_PREFETCHED_TRIPS: i64 = 512;
/// The lines that a strip of a transposition writes across stay in the first-level cache until they are full.
pub const CROSSING_WIDTH: u32 = 32;
/// A strip's part of what every row reads stays in the second-level cache. It is a whole number of jams.
pub const PANEL_WIDTH: u32 = 32;
