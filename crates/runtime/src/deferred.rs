//! What a thread's constructs have left undone, because compiled code has promised to say when it could matter:
//! the wait for their kernels, and copies between [`alternation`]'s arrays. [`gangway_abi::entry::mode::DEFER`] is the
//! contract. Everything but a kernel with footprints settles it before it touches a device's memory.

mod alternation;
mod rows;

use crate::context::{Context, Work};
use crate::data::Piece;
use crate::device::{DeviceId, Queue, Request};
use crate::error::Result;
use crate::registry::records;
use crate::sync::lock;
use alternation::{Pairs, Pointer};
use gangway_abi::footprint::Footprint;
use std::cell::Cell;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

thread_local! {
    /// The device whose synchronous queue this thread has not waited for.
    static UNFINISHED: Cell<Option<&'static Context>> = const { Cell::new(None) };
    static HAS_PAIRS: Cell<bool> = const { Cell::new(false) };
    static IS_COUNTED: Cell<bool> = const { Cell::new(false) };
}

/// They are all one thread's. The present table is never locked while they are.
static PAIRS: Mutex<Pairs> = Mutex::new(Pairs::new());
/// How many threads have used a GPU's memory. With several, one may be using the edges of another's arrays.
static THREADS: AtomicUsize = AtomicUsize::new(0);
static WANTS_PAIRS: AtomicBool = AtomicBool::new(true);

/// A second thread finds every array in its place, and they stay there from then on.
#[inline]
fn count_thread() -> Result {
    if IS_COUNTED.replace(true) || THREADS.fetch_add(1, Ordering::Relaxed) == 0 {
        return Ok(());
    }
    let mut pairs = lock(&PAIRS);
    WANTS_PAIRS.store(false, Ordering::Relaxed);
    pairs.settle()
}

pub fn is_only_thread() -> bool {
    WANTS_PAIRS.load(Ordering::Relaxed)
}

/// Puts all arrays where the program expects them.
#[inline]
pub fn settle_pairs() -> Result {
    if HAS_PAIRS.take() { lock(&PAIRS).settle() } else { Ok(()) }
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

/// Ahead of work on a device's memory.
#[inline]
pub fn settle() -> Result {
    count_thread().and_then(|()| settle_pairs()).and_then(|()| finish())
}

/// Ahead of host code, which can notice nothing through any one part of its own memory. False if nothing is left undone.
pub fn settle_for_host(is_all_memory: bool) -> Result<bool> {
    if is_all_memory {
        settle_pairs().and_then(|()| finish())?;
    }
    Ok(!is_settled())
}

/// Takes over the wait for a construct's kernels.
pub fn leave_unfinished(work: &mut Work) {
    if work.queue == Queue::Sync && std::mem::take(&mut work.in_flight) {
        UNFINISHED.set(Some(work.context));
    }
}

/// Gets ready for a launch, and has `submit` make it unless it is put off. `pieces` are those of its construct, if
/// that may defer, and then `submit` must leave the present table alone.
///
/// # Safety
/// The request's footprints must be as [`gangway_abi::kernel::Launch`] describes.
#[inline]
pub unsafe fn launch(
    work: &mut Work,
    request: &Request,
    pieces: Option<&[Piece]>,
    submit: impl FnOnce(&Work) -> Result,
) -> Result {
    if UNFINISHED.get().is_some_and(|context| work.queue != Queue::Sync || !std::ptr::eq(context, work.context)) {
        finish()?;
    }
    let (launch, is_cpu) = (request.launch, work.context.id.kind.is_cpu());
    if !is_cpu {
        count_thread()?;
    }
    // Other threads and MPI can see every byte of a CPU's arrays at any time. A graph repeats the addresses it got.
    let may_pair = (HAS_PAIRS.get() || !launch.exchange.is_null())
        && launch.footprint_count > 0
        && !is_cpu
        && is_only_thread()
        && !work.device().is_recording()?;
    let Some(pieces) = pieces.filter(|_| may_pair) else { return settle_pairs().and_then(|()| submit(work)) };
    // SAFETY: the caller's promise.
    let footprints = unsafe { records(launch.footprints, launch.footprint_count) };
    let pointers: Vec<Pointer> = work.with_table_as_is(|mapper| {
        let pointer = |footprint| {
            let &Footprint { parameter, item, .. } = footprint;
            // SAFETY: likewise.
            let value = unsafe { request.parameters.byte_add(parameter as usize).cast::<usize>().read() };
            let piece = pieces.iter().find(|piece| piece.item == Some(item as usize));
            let (array, margin) = piece.and_then(|piece| mapper.device_copy(piece)).unwrap_or_default();
            Pointer { footprint, value, is_exposed: mapper.is_exposed(array.start), array, margin }
        };
        Ok(footprints.iter().map(pointer).collect())
    })?;
    // Held until the kernel is queued, since a second thread would put its arrays back.
    let mut pairs = lock(&PAIRS);
    let runs_now = !is_only_thread() || pairs.prepare(work, request, &pointers)?;
    HAS_PAIRS.set(!pairs.is_empty());
    if runs_now { submit(work) } else { Ok(()) }
}
