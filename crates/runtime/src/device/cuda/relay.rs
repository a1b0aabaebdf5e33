//! Asynchronous copies of ordinary memory, which pass through pinned slots.
//!
//! The link's half of a copy is in the queue's stream. The host's half is a host function in a stream beside it, so the
//! queue's kernels go on meanwhile. A queue has finished only when its downloads' stream has too: see [`Relay::precede`].

use super::Cuda;
use super::driver::{self, Driver, Handle, call, query, status};
use super::state::{Buffer, State};
use super::transfer::{Way, enqueue, stage_together};
use crate::device::{Queue, Span};
use crate::error::Result;
use crate::sync::lock;
use std::collections::VecDeque;
use std::ffi::c_void;
use std::mem::take;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

const SLOTS: usize = 4;
const SMALLEST_SLOT: usize = 64 << 10;
const LARGEST_SLOT: usize = 8 << 20;

/// The host memory that queued downloads are still to write.
static DOWNLOADING: Mutex<Vec<Range<usize>>> = Mutex::new(Vec::new());
/// Set while the queues drain at exit, when the host memory that they name may be gone.
pub static SPARES_HOST_MEMORY: AtomicBool = AtomicBool::new(false);

pub fn is_downloading(host: &Range<usize>) -> bool {
    lock(&DOWNLOADING).iter().any(|pending| pending.start < host.end && host.start < pending.end)
}

pub fn forget_downloads() {
    lock(&DOWNLOADING).clear();
}

/// An event that is created on first use. A wait is for its latest record, so it serves any number of times.
#[derive(Default)]
pub struct Mark(Option<Handle>);

impl Mark {
    fn set(&mut self, driver: &Driver, stream: Handle) -> Result {
        let event = self.0.map_or_else(|| query!(driver, cuEventCreate(driver::EVENT_DISABLE_TIMING)), Ok)?;
        call!(driver, cuEventRecord(*self.0.insert(event), stream))
    }

    fn hold_up(&self, driver: &Driver, stream: Handle) -> Result {
        self.0.map_or(Ok(()), |event| call!(driver, cuStreamWaitEvent(stream, event, 0)))
    }

    fn has_passed(&self, driver: &Driver) -> bool {
        self.0.is_none_or(|event| status!(driver, cuEventQuery(event)) == driver::SUCCESS)
    }

    /// Makes what `later` is given from now on wait for what `earlier` has.
    pub fn order(&mut self, driver: &Driver, earlier: Handle, later: Handle) -> Result {
        if earlier == later { Ok(()) } else { self.set(driver, earlier).and_then(|()| self.hold_up(driver, later)) }
    }
}

#[derive(Default)]
struct Slot {
    buffer: Buffer,
    emptied: Mark,
}

/// What a queue uses for the copies in one direction.
#[derive(Default)]
struct Side {
    stream: Option<Handle>,
    /// The next to be used first.
    slots: VecDeque<Slot>,
}

impl Side {
    fn take_slot(&mut self, state: &mut State, bytes: usize) -> Result<Slot> {
        let mut slot = if self.slots.len() < SLOTS { None } else { self.slots.pop_front() }.unwrap_or_default();
        if slot.buffer.bytes < bytes {
            // Queued copies may still use the old buffer. Sizes double, so those left behind add up to less than this.
            let bytes = bytes.next_power_of_two().max(SMALLEST_SLOT);
            let is_small = bytes < driver::HUGE_PAGE_BYTES;
            let address = if is_small { state.allocate_pinned(bytes) } else { state.driver.allocate_staging(bytes) }?;
            slot.buffer = Buffer { address, bytes };
        }
        Ok(slot)
    }
}

#[derive(Default)]
pub struct Relay {
    sides: [Side; 2],
    mark: Mark,
    /// The stream with downloads that the queue's own has not been made to wait for.
    behind: Option<Handle>,
    /// The program knows the queue's stream, and may wait for that alone.
    pub is_exposed: bool,
    /// The queue waits for another, which may write what its next upload reads.
    pub follows_others: bool,
}

impl Relay {
    /// Makes another stream wait for the host's half of the downloads so far.
    pub fn precede(&mut self, driver: &Driver, stream: Handle) -> Result {
        self.behind.map_or(Ok(()), |side| self.mark.order(driver, side, stream))
    }

    /// As [`Self::precede`], for the queue's own stream.
    #[inline]
    pub fn rejoin(&mut self, driver: &Driver, own: Handle) -> Result {
        self.precede(driver, own).map(|()| self.behind = None)
    }

    fn host_stream(&mut self, driver: &Driver, way: Way, own: Handle) -> Result<Handle> {
        let stream = &mut self.sides[way as usize].stream;
        match *stream {
            _ if self.is_exposed || own == driver::DEFAULT_STREAM => Ok(own),
            Some(handle) => Ok(handle),
            None => query!(driver, cuStreamCreate(driver::STREAM_NON_BLOCKING)).map(|handle| *stream.insert(handle)),
        }
    }
}

/// The host's half of a copy.
struct Errand {
    span: Span,
    buffer: usize,
    way: Way,
    /// Keeps the host side alive, where that is a snapshot.
    _snapshot: Option<Vec<u8>>,
}

impl Errand {
    fn new(span: Span, buffer: usize, way: Way, is_read_now: bool) -> Self {
        let snapshot = is_read_now.then(|| span.snapshot());
        let packed = snapshot.as_ref().map(|bytes| Span::contiguous(bytes.as_ptr() as usize, span.device, bytes.len()));
        Self { span: packed.unwrap_or(span), buffer, way, _snapshot: snapshot }
    }

    fn send(self, driver: &Driver, stream: Handle) -> Result {
        call!(driver, cuLaunchHostFunc(stream, run_errand, Box::into_raw(Box::new(self)).cast()))
    }
}

/// Runs on a thread of the driver's, which must not call the driver.
unsafe extern "C" fn run_errand(errand: *mut c_void) {
    // SAFETY: `Errand::send` boxed it for this one call.
    let errand = unsafe { Box::from_raw(errand.cast::<Errand>()) };
    let Errand { span, buffer, way, .. } = *errand;
    if !SPARES_HOST_MEMORY.load(Ordering::Relaxed) {
        stage_together(span, buffer, way);
    }
    if way == Way::Down {
        let mut pending = lock(&DOWNLOADING);
        pending.iter().position(|range| *range == span.host_range()).map(|index| pending.remove(index));
    }
}

impl Relay {
    fn carry(&mut self, state: &mut State, own: Handle, span: Span, way: Way, is_read_now: bool) -> Result {
        let driver = state.driver;
        let beside = self.host_stream(driver, way, own)?;
        if way == Way::Up && !is_read_now && (take(&mut self.follows_others) || is_downloading(&span.host_range())) {
            self.rejoin(driver, own)?;
            self.mark.order(driver, own, beside)?;
        }
        for part in span.parts(LARGEST_SLOT) {
            let mut slot = self.sides[way as usize].take_slot(state, part.total_bytes())?;
            let buffer = slot.buffer.address;
            let link_half = || enqueue(driver, part, buffer, part.bytes, way, own);
            if way == Way::Down {
                lock(&DOWNLOADING).push(part.host_range());
                self.behind = Some(beside);
                slot.emptied.hold_up(driver, own).and_then(|()| link_half())?;
                self.mark.order(driver, own, beside)?;
                Errand::new(part, buffer, way, false).send(driver, beside)?;
            } else if is_read_now && slot.emptied.has_passed(driver) {
                stage_together(part, buffer, way);
                link_half()?;
            } else {
                slot.emptied.hold_up(driver, beside)?;
                Errand::new(part, buffer, way, is_read_now).send(driver, beside)?;
                self.mark.order(driver, beside, own).and_then(|()| link_half())?;
            }
            slot.emptied.set(driver, if way == Way::Up { own } else { beside })?;
            self.sides[way as usize].slots.push_back(slot);
        }
        Ok(())
    }
}

impl Cuda {
    /// Queues a copy. If `is_read_now`, it has read the host's memory when it returns.
    pub(super) fn relay(&self, span: Span, way: Way, queue: Queue, is_read_now: bool) -> Result {
        // The lock keeps the two halves of each part together.
        let mut state = self.state()?;
        let stream = state.stream(queue)?;
        let (own, mut relay) = (stream.handle, take(&mut stream.relay));
        let outcome = relay.carry(&mut state, own, span, way, is_read_now);
        state.stream(queue)?.relay = relay;
        outcome
    }
}
