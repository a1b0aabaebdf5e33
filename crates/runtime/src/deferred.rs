//! What a thread's constructs have left undone, because compiled code has promised to say when it could matter:
//! the wait for their kernels, and copies between [`alternation`]'s arrays. [`gangway_abi::entry::mode::DEFER`] is the
//! contract. Everything but a kernel with footprints settles it before it touches a device's memory.

mod alternation;
mod extents;
mod rows;

pub use extents::Extents;

use crate::context::{Context, Work};
use crate::data::Piece;
use crate::device::{DeviceId, Queue, Request};
use crate::error::Result;
use crate::registry::records;
use alternation::{Pairs, Pointer};
use gangway_abi::footprint::Footprint;
use std::cell::{Cell, RefCell};
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};

const ALL_MEMORY: Range<usize> = 0..usize::MAX;

thread_local! {
    /// The device whose synchronous queue this thread has not waited for.
    static UNFINISHED: Cell<Option<&'static Context>> = const { Cell::new(None) };
    static HAS_PAIRS: Cell<bool> = const { Cell::new(false) };
    static PAIRS: RefCell<Pairs> = RefCell::default();
    static IS_COUNTED: Cell<bool> = const { Cell::new(false) };
}

/// How many threads have run constructs. With several, one may be using the edges of another's arrays.
static THREADS: AtomicUsize = AtomicUsize::new(0);

pub fn count_thread() {
    if !IS_COUNTED.replace(true) {
        THREADS.fetch_add(1, Ordering::Relaxed);
    }
}

fn with_pairs<T>(call: impl FnOnce(&mut Pairs) -> T) -> T {
    PAIRS.with_borrow_mut(|pairs| {
        let result = call(pairs);
        HAS_PAIRS.set(!pairs.is_empty());
        result
    })
}

fn settle_pairs() -> Result {
    if HAS_PAIRS.get() { with_pairs(Pairs::settle) } else { Ok(()) }
}

fn finish() -> Result {
    UNFINISHED.take().map_or(Ok(()), |context| context.device.wait(Queue::Sync))
}

#[inline]
pub fn is_settled() -> bool {
    !HAS_PAIRS.get() && UNFINISHED.get().is_none()
}

/// Whether the host has gone straight on from this thread's last construct, which is on this queue.
pub fn is_unfinished(device: DeviceId, queue: Queue) -> bool {
    queue == Queue::Sync && UNFINISHED.get().is_some_and(|context| context.id == device)
}

#[inline]
pub fn settle() -> Result {
    settle_pairs().and_then(|()| finish())
}

/// Settles what the host could see in this memory of its own. False if nothing is left undone.
pub fn settle_for_host(range: &Range<usize>) -> Result<bool> {
    // On a GPU the ranges are of different memories, and never overlap.
    if *range == ALL_MEMORY || HAS_PAIRS.get() && with_pairs(|pairs| pairs.overlaps(range)) {
        settle()?;
    }
    Ok(HAS_PAIRS.get() || UNFINISHED.get().is_some())
}

/// Takes over the wait for a construct's kernels.
pub fn leave_unfinished(work: &mut Work) {
    if work.queue == Queue::Sync && std::mem::take(&mut work.in_flight) {
        UNFINISHED.set(Some(work.context));
    }
}

/// Gets ready for a launch; false if it has been put off. `pieces` are those of its construct, if that may defer.
///
/// # Safety
/// The request's footprints must be as [`gangway_abi::kernel::Launch`] describes.
#[inline]
pub unsafe fn prepare(work: &mut Work, request: &Request, pieces: Option<&[Piece]>) -> Result<bool> {
    if UNFINISHED.get().is_some_and(|context| work.queue != Queue::Sync || !std::ptr::eq(context, work.context)) {
        finish()?;
    }
    let launch = request.launch;
    if !HAS_PAIRS.get() && launch.exchange.is_null() {
        return Ok(true);
    }
    let Some(pieces) = pieces.filter(|_| launch.footprint_count > 0 && THREADS.load(Ordering::Relaxed) == 1) else {
        return settle_pairs().map(|()| true);
    };
    // SAFETY: the caller's promise.
    let footprints = unsafe { records(launch.footprints, launch.footprint_count) };
    let mut pointers = Vec::new();
    for footprint in footprints {
        let &Footprint { parameter, item, touched: [low, bytes], block } = footprint;
        // SAFETY: likewise.
        let value = unsafe { request.parameters.byte_add(parameter as usize).cast::<usize>().read() };
        // No kernel may leave a device copy, whereas nothing stops one on a CPU from leaving a clause's section.
        let (array, touched, margin) = if work.context.id.kind.is_cpu() {
            let first = value.wrapping_add(low as usize);
            let touched = usize::try_from(bytes).map_or(ALL_MEMORY, |bytes| first..first.saturating_add(bytes));
            (Extents::around(value.wrapping_add(block.first as usize)), touched, 0)
        } else {
            let piece = pieces.iter().find(|piece| piece.item == Some(item as usize));
            let copy = work.with_table_as_is(|mapper| Ok(piece.and_then(|piece| mapper.device_copy(piece))))?;
            let (copy, margin) = copy.unwrap_or_default();
            (copy.clone(), copy, margin)
        };
        pointers.push(Pointer { footprint, value, touched, array, margin });
    }
    with_pairs(|pairs| pairs.prepare(work, request, &pointers))
}
