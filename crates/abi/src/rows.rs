//! The memory that a nest reaches through tables of row pointers, for [`crate::entry::ROWS_APART`].

/// Some bytes of each of the rows that a table points to, or of one array.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct RowSet {
    /// The device address of the table or array.
    pub base: u64,
    /// The pointers are at `phase` plus the multiples of `stride`. A `stride` of zero means that `base` is an array.
    pub phase: i64,
    pub stride: i64,
    /// The offsets of the first byte of the table that may be read, and of the one after the last.
    pub table: [i64; 2],
    /// The offset of the first byte touched in each row, and how many from there; a negative count is unknown.
    pub touched: [i64; 2],
    /// What each of those two gains from one row to the next, as in a triangular nest. They are given for the row whose
    /// pointer is at `phase`. Where the count changes, a negative one means that the row is not touched.
    pub growth: [i64; 2],
    /// Not zero if the nest writes to them.
    pub written: u64,
}

pub const POINTER_BYTES: i64 = 8;
