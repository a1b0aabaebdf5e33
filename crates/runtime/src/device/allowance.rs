//! How much stack and heap the kernels of a GPU have, real or emulated.

use crate::error::{Result, bail};
use crate::settings;

/// A GPU sets this aside for every thread that it could hold.
const DEFAULT_STACK_BYTES: usize = 16 << 10;
/// A thread's local memory is at most 512 KiB, and that includes its fixed frames.
const MOST_STACK_BYTES: usize = 480 << 10;
const DEFAULT_HEAP_BYTES: usize = 256 << 20;

#[derive(Clone, Copy)]
pub struct Allowance {
    /// For each lane's recursion and run-time-sized arrays.
    pub stack_bytes: usize,
    pub heap_bytes: usize,
}

impl Allowance {
    pub fn chosen() -> Result<Self> {
        let stack_bytes = settings::bytes(&["GW_STACK_SIZE", "NV_ACC_CUDA_STACKSIZE"])?.unwrap_or(DEFAULT_STACK_BYTES);
        if stack_bytes > MOST_STACK_BYTES {
            bail!(
                "a lane's stack cannot have {stack_bytes} bytes; set GW_STACK_SIZE to at most {}K",
                MOST_STACK_BYTES >> 10
            );
        }
        let heap_bytes = settings::bytes(&["GW_HEAP_SIZE", "NV_ACC_CUDA_HEAPSIZE"])?.unwrap_or(DEFAULT_HEAP_BYTES);
        Ok(Self { stack_bytes, heap_bytes })
    }
}
