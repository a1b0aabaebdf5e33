//! Where a pure Fortran subroutine stores through its arguments. A `do concurrent` of another file asks before its launch.
//!
//! Sets of arguments are bits, by position. A depth is the number of pointers that are followed from an argument.

/// The answer of [`crate::entry::STORES`] has this bit if the routine stores there.
pub const STORES: u64 = 1;
/// It may read what it has stored.
pub const READS_BACK: u64 = 2;
/// Some store's address depends on none of the arguments that vary.
pub const REPEATS: u64 = 4;

#[repr(C)]
pub struct Table {
    pub start: *const Row,
    pub end: *const Row,
}

/// A store, or a call that is given the address.
#[repr(C)]
pub struct Row {
    pub argument: u64,
    pub depth: u64,
    /// The arguments that the address depends on.
    pub follows: u64,
    /// Not zero if the routine may read the data afterwards.
    pub is_read: u64,
    /// Null for a store.
    pub call: *const Call,
}

#[repr(C)]
pub struct Call {
    /// Null if the callee has none.
    pub table: *const Table,
    /// Where the callee finds the address.
    pub argument: u64,
    pub depth: u64,
    /// For each of the callee's arguments, those of the caller that it depends on.
    pub follows: *const u64,
    pub count: u64,
}
