//! Foreseeing that a kernel will start as the one before it ends, so that one stamp serves both.
//!
//! A stamp costs a GPU about 2 us. Leaving one out is right only if the queue is still busy when the kernel arrives,
//! and the program has put none of its own CUDA work in between.

use crate::deferred;
use crate::device::stamp;
use crate::events::{Event, What};
use crate::sync::lock;
use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::Mutex;

/// A launch takes less than this many nanoseconds.
const LAUNCH_TIME: u64 = 10_000;

/// The address of a kernel's name, and its number of gangs.
pub type Launch = (usize, u64);

static SHORTEST: Mutex<BTreeMap<Launch, u64>> = Mutex::new(BTreeMap::new());

// The earliest time at which this thread's latest kernels can end; 0 if it has done anything else since.
thread_local!(static BUSY_UNTIL: Cell<u64> = const { Cell::new(0) });

pub fn learn(launch: Launch, duration: u64) {
    lock(&SHORTEST).entry(launch).and_modify(|known| *known = duration.min(*known)).or_insert(duration);
}

/// Takes every event of a thread. Gives true for the start of a launch that needs no stamp.
pub fn follows_at_once(event: &Event) -> bool {
    match event.what {
        What::LaunchStart { .. } => {
            let is_unbroken = deferred::is_unfinished(event.device, event.queue);
            BUSY_UNTIL.set(if is_unbroken { BUSY_UNTIL.get() } else { 0 });
            return stamp::now() + LAUNCH_TIME < BUSY_UNTIL.get();
        }
        What::Launch { kernel, shape, .. } => {
            let duration = lock(&SHORTEST).get(&(kernel.as_ptr() as usize, shape.gang_count())).copied();
            BUSY_UNTIL.set(stamp::now().max(BUSY_UNTIL.get()) + duration.unwrap_or(0));
        }
        What::UploadStart(_) | What::DownloadStart(_) | What::Wait(_) => BUSY_UNTIL.set(0),
        _ => {}
    }
    false
}
