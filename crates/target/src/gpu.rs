//! An NVIDIA GPU, with the sizes of an H100.

/// The lanes that run together.
pub const WARP: u32 = 32;
/// The widest access that a thread can make.
pub const WIDEST_ACCESS: u32 = 16;
/// What memory moves at the least, and what a cache holds under one tag.
pub const SECTOR_BYTES: u32 = 32;
pub const LINE_BYTES: u32 = 128;
/// The shared memory that a kernel may declare.
pub const SHARED_BYTES: u64 = 48 << 10;
