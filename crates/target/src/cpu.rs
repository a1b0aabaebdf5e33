//! An x86-64 processor.

pub const LINE_BYTES: u32 = 64;
