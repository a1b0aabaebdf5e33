//! What the profiler, and chains on CPU cores, are told of a kernel.

use crate::kernel::{Header, Kernel};
use crate::subscripts::Subscripts;
use std::ffi::c_void;

/// Gives the integer or pointer of so many bytes that a kernel would load from an address.
pub type Load = unsafe extern "C" fn(state: *mut c_void, address: usize, bytes: u64) -> i64;

/// Touches the device's memory only through `load`.
pub type Evaluate = unsafe extern "C" fn(parameters: *const Header, values: *mut i64, load: Load, state: *mut c_void);

#[repr(C)]
#[derive(Debug)]
pub struct Described {
    pub kernel: Kernel,
    /// In the format of profiles.
    pub description: *const u8,
    pub description_bytes: u64,
    /// Writes the values that the description says are given.
    pub evaluate: Evaluate,
    pub value_count: u64,
    /// So many of the first values are the addresses of arrays.
    pub array_count: u64,
    /// Writes the lengths of the loops that depend on the data, in the iteration that a random first value picks.
    pub sample: Option<Evaluate>,
    pub length_count: u64,
    /// Null unless its launches on CPU cores may be run in parts.
    pub subscripts: *const Subscripts,
}
