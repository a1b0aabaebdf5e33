//! The host's side of automatic residency: what compiled code calls before it touches memory that may be parked on
//! the device. [`gangway_abi::entry::resident`] is the contract.

use crate::context::{self, Context};
use crate::data::descriptor::Descriptor;
use crate::device::Queue;
use crate::error::{Origin, Result, guard};
use crate::{deferred, tiling};
use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::ops::Range;

const ORIGIN: Origin = Origin::Routine("residency");
const ALL_MEMORY: Range<usize> = 0..usize::MAX;

thread_local! {
    /// The device on which this thread may have data parked. Nothing stays parked across a change of device.
    static HELD_ON: Cell<Option<&'static Context>> = const { Cell::new(None) };
    static CALLER_GUARDS: Cell<bool> = const { Cell::new(false) };
}

/// Tells running threads apart.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Thread(usize);

impl Thread {
    pub fn current() -> Self {
        Self(HELD_ON.with(|cell| cell.as_ptr() as usize))
    }
}

pub fn hold(context: &'static Context) {
    HELD_ON.set(Some(context));
}

/// Brings back everything that this thread has parked.
pub fn release_all() -> Result {
    ready(ALL_MEMORY, true).map(drop)
}

/// Whether memory may be reached at another address, or by another process, as a shared mapping of a file may.
pub fn has_other_names(range: &Range<usize>) -> bool {
    thread_local!(static KNOWN_PRIVATE: RefCell<BTreeSet<(usize, usize)>> = const { RefCell::new(BTreeSet::new()) });
    const MOST_REMEMBERED: usize = 4096;
    if KNOWN_PRIVATE.with_borrow(|known| known.contains(&(range.start, range.end))) {
        return false;
    }
    let Ok(maps) = std::fs::read("/proc/self/maps") else { return true };
    // A line starts `first-end rwxs`, with `p` in place of `s` for private memory.
    let is_shared = |line: &str| {
        let (bounds, rest) = line.split_once(' ')?;
        let (first, end) = bounds.split_once('-')?;
        let [first, end] = [first, end].map(|bound| usize::from_str_radix(bound, 16).ok());
        Some(first? < range.end && range.start < end? && rest.get(3..4)? == "s")
    };
    let is_shared = String::from_utf8_lossy(&maps).lines().any(|line| is_shared(line) == Some(true));
    KNOWN_PRIVATE.with_borrow_mut(|known| {
        if known.len() == MOST_REMEMBERED {
            known.clear();
        }
        known.extend((!is_shared).then_some((range.start, range.end)));
    });
    is_shared
}

fn ready(range: Range<usize>, is_written: bool) -> Result<bool> {
    let owes_work =
        deferred::settle_for_host(range == ALL_MEMORY, is_written)? | tiling::ready_for_host(&range, is_written)?;
    let Some(context) = HELD_ON.get() else { return Ok(owes_work) };
    let holds =
        context.work(ORIGIN, Queue::Sync).with_table_as_is(|mapper| mapper.ready_for_host(range, is_written))?;
    HELD_ON.set(holds.then_some(context));
    Ok(holds || owes_work)
}

#[unsafe(no_mangle)]
extern "C" fn __gw_touch(address: usize, bytes: usize, writes: u64) -> u64 {
    guard(ORIGIN, || ready(address..address.saturating_add(bytes), writes != 0)).into()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __gw_touch_described(descriptor: usize, writes: u64) -> u64 {
    let range = if descriptor == 0 {
        0..0
    } else {
        // SAFETY: the ABI's contract.
        let section = unsafe { Descriptor::at(descriptor) }.section();
        section.filter(|section| !section.is_open).map_or(ALL_MEMORY, |section| section.range())
    };
    guard(ORIGIN, || ready(range, writes != 0)).into()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __gw_touch_stream(stream: *mut libc::FILE) -> u64 {
    // SAFETY: the program is about to use the stream. It must find `errno` as it left it.
    let is_file = !stream.is_null()
        && unsafe {
            let errno = *libc::__errno_location();
            let descriptor = libc::fileno(stream);
            *libc::__errno_location() = errno;
            descriptor >= 0
        };
    guard(ORIGIN, || ready(if is_file { 0..0 } else { ALL_MEMORY }, true)).into()
}

#[unsafe(no_mangle)]
extern "C" fn __gw_flush() {
    guard(ORIGIN, deferred::release_launches);
    guard(ORIGIN, || context::started().iter().try_for_each(|context| context.device.flush()));
}

#[unsafe(no_mangle)]
extern "C" fn __gw_clock() {
    guard(ORIGIN, deferred::settle_for_clock);
}

#[unsafe(no_mangle)]
extern "C" fn __gw_guarded_call() {
    CALLER_GUARDS.set(true);
}

#[unsafe(no_mangle)]
extern "C" fn __gw_caller_guards() -> u64 {
    CALLER_GUARDS.take().into()
}
