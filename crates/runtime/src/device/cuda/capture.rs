//! A program's own capture of a queue's stream into a graph.
//!
//! What the queue is given meanwhile runs later, and any number of times. So it must be plain launches and copies,
//! whose memory is never used for anything else.

use super::Cuda;
use super::driver::{self, Driver, Handle, status};
use super::state::State;
use crate::device::Queue;
use crate::error::Result;
use std::sync::atomic::Ordering;

pub fn is_capturing(driver: &Driver, stream: Handle) -> bool {
    let mut capture = 0;
    stream != driver::DEFAULT_STREAM
        && status!(driver, cuStreamIsCapturing(stream, &mut capture)) == driver::SUCCESS
        && capture != 0
}

/// A copy that a graph can upload for as long as the program runs.
pub fn keep(state: &mut State, bytes: &[u8]) -> Result<usize> {
    let kept = state.allocate_pinned(bytes.len())?;
    // SAFETY: the block is fresh host memory of this size.
    unsafe { bytes.as_ptr().copy_to_nonoverlapping(kept as *mut u8, bytes.len()) };
    Ok(kept)
}

impl Cuda {
    /// A queue that waits for a captured one is captured with it, so any queue may be.
    #[inline]
    pub(super) fn is_recorded(&self, state: &mut State, queue: Queue) -> Result<bool> {
        Ok(self.has_exposed_stream.load(Ordering::Relaxed)
            && is_capturing(self.driver, state.holding_stream(queue)?.handle))
    }

    /// During a capture the driver refuses to allocate, or to ask after other streams, unless the thread says that
    /// this has nothing to do with the graph.
    #[inline]
    pub(super) fn beside_capture<T>(&self, call: impl FnOnce() -> T) -> T {
        if !self.has_exposed_stream.load(Ordering::Relaxed) {
            return call();
        }
        let mut mode = driver::CAPTURE_MODE_RELAXED;
        status!(self.driver, cuThreadExchangeStreamCaptureMode(&mut mode));
        let result = call();
        status!(self.driver, cuThreadExchangeStreamCaptureMode(&mut mode));
        result
    }
}
