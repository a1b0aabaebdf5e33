//! `cudaDeviceReset` destroys all that the primary context holds. Its handle stays, and its identity changes.

use super::driver::{self, Driver, Handle, query};
use super::state::State;
use super::{Cuda, relay};
use crate::error::{Result, bail};
use crate::sync::lock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

#[derive(Default)]
pub struct Life {
    id: AtomicU64,
    has_restarted: AtomicBool,
    /// The present table has yet to hear of it.
    has_lost_memory: AtomicBool,
}

/// None from a driver that cannot tell.
#[inline]
fn identify(driver: &Driver, context: Handle) -> Option<(driver::Status, u64)> {
    let mut id = 0;
    // SAFETY: a primary context's handle stays valid while it is retained.
    driver.context_id.map(|ask| unsafe { ask(context, &mut id) }).map(|status| (status, id))
}

impl Life {
    pub fn of(driver: &Driver, context: Handle) -> Self {
        Self { id: identify(driver, context).map_or(0, |(_, id)| id).into(), ..Self::default() }
    }

    pub fn id(&self) -> u64 {
        self.id.load(Ordering::Acquire)
    }

    pub fn has_restarted(&self) -> bool {
        self.has_restarted.load(Ordering::Relaxed)
    }

    #[inline]
    pub fn take_loss(&self) -> bool {
        self.has_restarted() && self.has_lost_memory.swap(false, Ordering::Relaxed)
    }
}

impl Cuda {
    /// Any other failure, such as a kernel's fault, is for the call that follows to report.
    #[inline]
    pub(super) fn is_reset(&self) -> bool {
        match identify(self.driver, self.context) {
            Some((driver::SUCCESS, id)) => id != self.life.id(),
            Some((status, _)) => matches!(status, driver::CONTEXT_IS_DESTROYED | driver::INVALID_CONTEXT),
            None => false,
        }
    }

    #[inline]
    pub(super) fn restart_if_reset(&self) -> Result {
        if self.is_reset() { self.restart() } else { Ok(()) }
    }

    /// Starts afresh, as after `shutdown`. The old handles are dropped unused.
    #[cold]
    fn restart(&self) -> Result {
        let mut state = lock(&self.state);
        if !self.is_reset() {
            return Ok(());
        }
        let context: Handle = query!(self.driver, cuDevicePrimaryCtxRetain(self.device))?;
        if context != self.context {
            bail!("the device was reset, and its new context cannot take the place of the old");
        }
        *state = State::new(self.driver, state.modules.without_any());
        self.pipes.iter().for_each(|pipe| *lock(pipe) = None);
        self.stopwatch.forget_events();
        relay::forget_downloads();
        self.life.has_lost_memory.store(true, Ordering::Relaxed);
        self.life.has_restarted.store(true, Ordering::Relaxed);
        self.life.id.store(Life::of(self.driver, context).id(), Ordering::Release);
        Ok(())
    }
}
