//! What translated CUDA Fortran and the module `cudafor` call. `fortran/gangway_cuda_calls.f90` and `fortran/cudafor.F90`
//! have the interfaces, which are the contract for the `unsafe` here.
//!
//! All of it goes through the current device, so a program needs no CUDA runtime and runs on any device. A routine gives
//! CUDA's error code for what a program may expect and test; any other failure stops the program.

mod copies;
mod devices;
mod events;
mod launches;
pub mod memory;
pub mod streams;

use crate::error::Result;
use std::cell::Cell;

/// A `cudaError_t`.
type Status = i32;

const SUCCESS: Status = 0;
const INVALID_VALUE: Status = 1;
const OUT_OF_MEMORY: Status = 2;
const INVALID_CONFIGURATION: Status = 9;
const INVALID_DEVICE: Status = 101;
const INVALID_HANDLE: Status = 400;
const NOT_READY: Status = 600;

thread_local!(static LAST_ERROR: Cell<Status> = const { Cell::new(SUCCESS) });

/// Notes an error for `cudaGetLastError`.
fn fail(status: Status) -> Result<Status> {
    LAST_ERROR.set(status);
    Ok(status)
}

#[unsafe(no_mangle)]
extern "C" fn __gw_cuda_last_error(clears: bool) -> Status {
    if clears { LAST_ERROR.take() } else { LAST_ERROR.get() }
}
