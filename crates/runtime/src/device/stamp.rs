//! Marks in a queue that note when the device passed them. Nothing waits for one.

use super::cuda::Handle;
use std::sync::{Arc, LazyLock, OnceLock};
use std::time::Instant;

pub enum Stamp {
    /// Passed as it was made.
    Passed(u64),
    /// Filled in by a queue that the host runs.
    Queued(Arc<OnceLock<u64>>),
    /// With the identity of the context that it belongs to.
    CudaEvent(Handle, u64),
}

impl Stamp {
    pub(super) fn time(&self) -> Option<u64> {
        match self {
            Self::Passed(time) => Some(*time),
            Self::Queued(time) => time.get().copied(),
            Self::CudaEvent(..) => None,
        }
    }
}

/// Nanoseconds since the first call.
pub fn now() -> u64 {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    START.elapsed().as_nanos() as u64
}
