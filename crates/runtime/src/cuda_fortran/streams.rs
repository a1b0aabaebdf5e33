//! Streams, each of which is a queue. On a GPU a handle is the driver's own, so libraries take it too.
//!
//! Work on the null stream is synchronous, and first waits for the streams that were not created as non-blocking.

use super::{INVALID_HANDLE, NOT_READY, SUCCESS, Status, fail};
use crate::device::{DeviceId, Queue};
use crate::error::{Origin, Result, guard};
use crate::select;
use crate::sync::lock;
use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

/// Stands for the thread's default stream, which is the null stream unless the program has chosen another.
pub const DEFAULT: usize = usize::MAX;
/// Handles up to this mean the null stream: 0, `cudaStreamLegacy` and `cudaStreamPerThread`.
const LAST_NULL: usize = 2;
/// Far from the numbers that programs give their queues.
static NEXT_QUEUE: AtomicU64 = AtomicU64::new(1 << 30);

#[derive(Clone, Default)]
struct Stream {
    /// The last takes new work. The program may have put others on the same stream.
    queues: Vec<u64>,
    is_blocking: bool,
    /// A queue never lets go of its stream, so this one waits to be created again.
    is_destroyed: bool,
}

static STREAMS: Mutex<BTreeMap<(DeviceId, usize), Stream>> = Mutex::new(BTreeMap::new());
/// The streams that arrays have been given, by their addresses, until they are freed.
static OF_ARRAYS: Mutex<BTreeMap<usize, usize>> = Mutex::new(BTreeMap::new());
/// Every stream that an array has had. Work on the default stream, which is where an assignment runs, comes after theirs.
static GIVEN_TO_ARRAYS: Mutex<BTreeSet<usize>> = Mutex::new(BTreeSet::new());
thread_local!(static CHOSEN: Cell<usize> = const { Cell::new(0) });

/// The handle of a queue on a device that has no streams.
pub fn made_up_handle(queue: u64) -> usize {
    queue as usize + LAST_NULL + 1
}

/// Notes that the program knows a queue by this handle.
pub fn note(queue: Queue, handle: usize) -> Result {
    let (Queue::Async(queue), device) = (queue, select::device()?) else { return Ok(()) };
    let mut streams = lock(&STREAMS);
    streams.iter_mut().filter(|(key, _)| key.0 == device).for_each(|(_, it)| it.queues.retain(|&other| other != queue));
    streams.retain(|_, stream| !stream.queues.is_empty());
    streams.entry((device, handle)).or_default().queues.push(queue);
    Ok(())
}

/// The handle that a queue was last given.
pub fn handle_of(queue: u64) -> Result<Option<usize>> {
    let device = select::device()?;
    Ok(lock(&STREAMS).iter().find(|(key, it)| key.0 == device && it.queues.contains(&queue)).map(|(key, _)| key.1))
}

/// The queues whose work a stream's next comes after, and whether it is the null stream.
fn queues(handle: usize) -> Result<(Vec<u64>, bool)> {
    let (handle, context) = (if handle == DEFAULT { CHOSEN.get() } else { handle }, select::context()?);
    if handle <= LAST_NULL {
        let streams = lock(&STREAMS);
        let blocking = streams.iter().filter(|(key, it)| key.0 == context.id && it.is_blocking && !it.is_destroyed);
        return Ok((blocking.flat_map(|(_, stream)| stream.queues.clone()).collect(), true));
    }
    if let Some(stream) = lock(&STREAMS).get(&(context.id, handle)) {
        return Ok((stream.queues.clone(), false));
    }
    // A stream that C code has made.
    let queue = NEXT_QUEUE.fetch_add(1, Ordering::Relaxed);
    context.device.as_cuda().map_or(Ok(()), |cuda| cuda.set_stream(Queue::Async(queue), handle))?;
    note(Queue::Async(queue), handle).map(|()| (vec![queue], false))
}

/// The queue for a stream's next work, which is made to come after all that the stream has.
pub fn queue(handle: usize) -> Result<Queue> {
    let (mut earlier, is_null) = queues(handle)?;
    let queue = earlier.last().filter(|_| !is_null).map_or(Queue::Sync, |&last| Queue::Async(last));
    if handle == DEFAULT {
        let (device, given, streams) = (select::device()?, lock(&GIVEN_TO_ARRAYS), lock(&STREAMS));
        earlier.extend(given.iter().filter_map(|&it| streams.get(&(device, it))).flat_map(|it| &it.queues));
    }
    let work = select::context()?.work(Origin::Routine("stream"), queue);
    earlier.into_iter().try_for_each(|other| work.order_after(other)).map(|()| queue)
}

pub fn finish(handle: usize) -> Result {
    let (queue, work) =
        (queue(handle)?, select::context()?.work(Origin::Routine("cudaStreamSynchronize"), Queue::Sync));
    if queue == Queue::Sync { work.settled_device()?.wait(queue) } else { work.wait_for(Some(queue)) }
}

#[unsafe(no_mangle)]
extern "C" fn __gw_cuda_queue(handle: usize) -> i64 {
    guard(Origin::Routine("stream"), || queue(handle).map(Queue::number))
}

#[unsafe(no_mangle)]
extern "C" fn __gw_cuda_stream_synchronize(handle: usize) -> Status {
    guard(Origin::Routine("cudaStreamSynchronize"), || finish(handle).map(|()| SUCCESS))
}

#[unsafe(no_mangle)]
extern "C" fn __gw_cuda_stream_query(handle: usize) -> Status {
    guard(Origin::Routine("cudaStreamQuery"), || match queue(handle)? {
        Queue::Async(queue) if !select::context()?.device.is_idle(queue)? => Ok(NOT_READY),
        _ => Ok(SUCCESS),
    })
}

#[unsafe(no_mangle)]
extern "C" fn __gw_cuda_stream_create(handle: &mut usize, flags: u32, priority: i32) -> Status {
    guard(Origin::Routine("cudaStreamCreate"), || {
        let (context, is_blocking) = (select::context()?, flags == 0);
        let is_spare = |(key, it): &(&(DeviceId, usize), &mut Stream)| {
            key.0 == context.id && it.is_destroyed && it.is_blocking == is_blocking && priority == 0
        };
        if let Some((key, spare)) = lock(&STREAMS).iter_mut().find(is_spare) {
            (*handle, spare.is_destroyed) = (key.1, false);
            return Ok(SUCCESS);
        }
        let queue = NEXT_QUEUE.fetch_add(1, Ordering::Relaxed);
        *handle = made_up_handle(queue);
        if let Some(cuda) = context.device.as_cuda() {
            let arguments = [std::ptr::from_mut(handle) as usize, flags as usize, priority as usize, 0, 0];
            match cuda.call_by_name(c"cuStreamCreateWithPriority", arguments)? {
                SUCCESS => cuda.set_stream(Queue::Async(queue), *handle)?,
                status => return fail(status),
            }
        }
        lock(&STREAMS).insert((context.id, *handle), Stream { queues: vec![queue], is_blocking, is_destroyed: false });
        Ok(SUCCESS)
    })
}

#[unsafe(no_mangle)]
extern "C" fn __gw_cuda_stream_destroy(handle: usize) -> Status {
    guard(Origin::Routine("cudaStreamDestroy"), || {
        let key = (select::device()?, handle);
        let was_destroyed =
            lock(&STREAMS).get_mut(&key).map(|stream| std::mem::replace(&mut stream.is_destroyed, true));
        if was_destroyed == Some(false) { finish(handle).map(|()| SUCCESS) } else { fail(INVALID_HANDLE) }
    })
}

/// The next array at this address starts with no stream of its own.
pub fn forget_array(address: usize) {
    lock(&OF_ARRAYS).remove(&address);
}

/// Of the array at an address, or of the thread if that is null.
#[unsafe(no_mangle)]
extern "C" fn __gw_cuda_set_default_stream(array: usize, handle: usize) -> Status {
    match array {
        0 => CHOSEN.set(handle),
        _ => {
            lock(&OF_ARRAYS).insert(array, handle);
            lock(&GIVEN_TO_ARRAYS).insert(handle);
        }
    }
    SUCCESS
}

#[unsafe(no_mangle)]
extern "C" fn __gw_cuda_default_stream(array: usize) -> usize {
    lock(&OF_ARRAYS).get(&array).copied().unwrap_or(CHOSEN.get())
}
