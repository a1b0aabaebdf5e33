//! The GPU's own times, from events, placed on the host's clock.

use super::driver::{self, Driver, Handle, call, query, status};
use crate::device::stamp;
use crate::error::Result;
use crate::sync::lock;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

/// The driver gives differences as `f32` milliseconds, so an anchor much further back would cost precision.
const LONGEST_FROM_ANCHOR: i64 = 1_000_000_000;

/// Recording an event never waits for a thread that is reading others.
#[derive(Default)]
pub struct Stopwatch {
    spare: Mutex<Vec<Handle>>,
    /// An event that has passed, and its time on the host's clock.
    anchor: Mutex<Option<(Handle, u64)>>,
    has_anchor: AtomicBool,
}

impl Stopwatch {
    pub fn record(&self, driver: &Driver, stream: Handle) -> Result<Handle> {
        if !self.has_anchor.swap(true, Ordering::Relaxed) {
            // On a stream of its own, so that the wait is for none of the program's work.
            let own = query!(driver, cuStreamCreate(driver::STREAM_NON_BLOCKING))?;
            let event = self.enqueue(driver, own)?;
            call!(driver, cuEventSynchronize(event))?;
            *lock(&self.anchor) = Some((event, stamp::now()));
        }
        self.enqueue(driver, stream)
    }

    pub fn forget_events(&self) {
        lock(&self.spare).clear();
        *lock(&self.anchor) = None;
        self.has_anchor.store(false, Ordering::Relaxed);
    }

    fn enqueue(&self, driver: &Driver, stream: Handle) -> Result<Handle> {
        let spare = lock(&self.spare).pop();
        let event = spare.map_or_else(|| query!(driver, cuEventCreate(0)), Ok)?;
        call!(driver, cuEventRecord(event, stream)).map(|()| event)
    }

    /// None until the GPU has passed the event. After that it is used again.
    pub fn time(&self, driver: &Driver, event: Handle) -> Result<Option<u64>> {
        let Some(anchor) = &mut *lock(&self.anchor) else { return Ok(None) };
        let Some(offset) = elapsed(driver, anchor.0, event)? else { return Ok(None) };
        let time = anchor.1.saturating_add_signed(offset);
        let unused = if offset > LONGEST_FROM_ANCHOR { std::mem::replace(anchor, (event, time)).0 } else { event };
        lock(&self.spare).push(unused);
        Ok(Some(time))
    }
}

fn elapsed(driver: &Driver, first: Handle, last: Handle) -> Result<Option<i64>> {
    let mut milliseconds = 0.0;
    match status!(driver, cuEventElapsedTime(&mut milliseconds, first, last)) {
        driver::NOT_READY => Ok(None),
        status => {
            driver.check("cuEventElapsedTime", status).map(|()| Some((f64::from(milliseconds) * 1e6).round() as i64))
        }
    }
}
