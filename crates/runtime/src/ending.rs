//! The end of the program.
//!
//! CUDA's driver shuts down in an exit handler, ahead of the handlers and destructors that were registered before it
//! started. So the runtime's own handler, which comes just before the driver's, runs those of the executable itself.
//! What comes later, such as a shared library's destructors, can still delete data.

use crate::error::{self, Origin, Result, bail, guard};
use crate::{context, profiler, registry};
use std::sync::atomic::{AtomicBool, Ordering};

static HAS_ENDED: AtomicBool = AtomicBool::new(false);
static DROPPED_DOWNLOADS: AtomicBool = AtomicBool::new(false);

unsafe extern "C" {
    fn __cxa_finalize(dso_handle: *mut u8);
}

/// To be called when a device has started.
pub fn prepare() {
    // SAFETY: the library is never unloaded.
    unsafe { libc::atexit(finish) };
}

/// Whether the devices' work is over, by `exit` or by a failure.
pub fn has_ended() -> bool {
    HAS_ENDED.load(Ordering::Relaxed) || error::is_stopping()
}

pub fn check_wait() -> Result {
    if DROPPED_DOWNLOADS.load(Ordering::Relaxed) {
        bail!("the program has ended, and its queued copies to the host were dropped; wait for them before it ends");
    }
    Ok(())
}

extern "C" fn finish() {
    let has_gpu = || context::started().iter().any(|context| !context.id.kind.is_cpu());
    if !has_ended()
        && let Some(executable) = registry::executable_handle().filter(|_| has_gpu())
    {
        // SAFETY: this runs, in their order and once only, handlers that `exit` is about to run.
        unsafe { __cxa_finalize(executable) };
    }
    HAS_ENDED.store(true, Ordering::Relaxed);
    if !error::is_stopping() {
        guard(Origin::Routine("at exit"), context::settle_chains);
        for context in context::started() {
            let has_dropped = guard(Origin::Routine("at exit"), || context.device.finish_at_exit());
            DROPPED_DOWNLOADS.fetch_or(has_dropped, Ordering::Relaxed);
        }
    }
    crate::data::compare::print_summary();
    profiler::finish();
    if !error::is_stopping() {
        crate::check::conclude();
    }
}
