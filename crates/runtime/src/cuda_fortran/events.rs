//! Events. To wait for one is to wait for all that its stream has by then, which is never too little.

use super::{INVALID_HANDLE, NOT_READY, SUCCESS, Status, fail, streams};
use crate::context::Context;
use crate::device::Queue;
use crate::device::stamp::Stamp;
use crate::error::{Origin, Result, guard};
use crate::select;
use crate::sync::lock;
use std::collections::BTreeMap;
use std::sync::Mutex;

struct Record {
    context: &'static Context,
    queue: Queue,
    stamp: Stamp,
    /// A device gives it only once.
    time: Option<u64>,
}

impl Record {
    fn time(&mut self) -> Result<Option<u64>> {
        if self.time.is_none() {
            self.time = self.context.device.time(&self.stamp)?;
        }
        Ok(self.time)
    }
}

struct Events {
    created: usize,
    /// `None` until it is recorded.
    records: BTreeMap<usize, Option<Record>>,
    /// Records that were replaced before the device passed them. Reading one frees what it holds.
    abandoned: Vec<Record>,
}

static EVENTS: Mutex<Events> = Mutex::new(Events { created: 0, records: BTreeMap::new(), abandoned: Vec::new() });

impl Events {
    fn abandon(&mut self, record: Option<Record>) {
        self.abandoned.extend(record);
        let passed = self.abandoned.iter_mut().map_while(|it| it.time().unwrap_or(Some(0))).count();
        self.abandoned.drain(..passed);
    }
}

/// Acts on an event that is still to be passed.
fn if_pending(
    routine: &'static str,
    event: usize,
    act: impl FnOnce(&'static Context, Queue) -> Result<Status>,
) -> Status {
    guard(Origin::Routine(routine), || {
        let pending = match lock(&EVENTS).records.get_mut(&event) {
            // The checker runs all work at once, but must be told of each wait.
            Some(Some(record)) => {
                let is_pending = record.time()?.is_none() || record.context.device.checker().is_some();
                is_pending.then_some((record.context, record.queue))
            }
            Some(None) => None,
            None => return fail(INVALID_HANDLE),
        };
        pending.map_or(Ok(SUCCESS), |(context, queue)| act(context, queue))
    })
}

#[unsafe(no_mangle)]
extern "C" fn __gw_cuda_event_create() -> usize {
    let events = &mut *lock(&EVENTS);
    events.created += 1;
    events.records.insert(events.created, None);
    events.created
}

#[unsafe(no_mangle)]
extern "C" fn __gw_cuda_event_destroy(event: usize) -> Status {
    guard(Origin::Routine("cudaEventDestroy"), || {
        let mut events = lock(&EVENTS);
        let Some(record) = events.records.remove(&event) else { return fail(INVALID_HANDLE) };
        events.abandon(record);
        Ok(SUCCESS)
    })
}

#[unsafe(no_mangle)]
extern "C" fn __gw_cuda_event_record(event: usize, stream: usize) -> Status {
    let origin = Origin::Routine("cudaEventRecord");
    guard(origin, || {
        let (context, queue) = (select::context()?, streams::queue(stream)?);
        let stamp = context.work(origin, queue).settled_device()?.stamp(queue)?;
        let mut events = lock(&EVENTS);
        let Some(place) = events.records.get_mut(&event) else { return fail(INVALID_HANDLE) };
        let old = place.replace(Record { context, queue, stamp, time: None });
        events.abandon(old);
        Ok(SUCCESS)
    })
}

#[unsafe(no_mangle)]
extern "C" fn __gw_cuda_event_synchronize(event: usize) -> Status {
    if_pending("cudaEventSynchronize", event, |context, queue| context.device.wait(queue).map(|()| SUCCESS))
}

#[unsafe(no_mangle)]
extern "C" fn __gw_cuda_event_query(event: usize) -> Status {
    // The emulator moves on only when it is asked about a queue.
    if_pending("cudaEventQuery", event, |context, queue| match queue {
        Queue::Async(queue) => context.device.is_idle(queue).map(|is_idle| if is_idle { SUCCESS } else { NOT_READY }),
        Queue::Sync => context.device.wait(queue).map(|()| SUCCESS),
    })
}

#[unsafe(no_mangle)]
extern "C" fn __gw_cuda_stream_wait_event(stream: usize, event: usize) -> Status {
    if_pending("cudaStreamWaitEvent", event, |context, awaited| {
        match (streams::queue(stream)?, awaited) {
            (Queue::Async(queue), Queue::Async(awaited)) if context.id == select::device()? => {
                context.work(Origin::Routine("cudaStreamWaitEvent"), Queue::Async(queue)).order_after(awaited)?
            }
            _ => context.device.wait(awaited)?,
        }
        select::context()?.device.make_current().map(|()| SUCCESS)
    })
}

#[unsafe(no_mangle)]
extern "C" fn __gw_cuda_event_elapsed_time(milliseconds: &mut f32, start: usize, end: usize) -> Status {
    guard(Origin::Routine("cudaEventElapsedTime"), || {
        let mut events = lock(&EVENTS);
        let mut time = |event| events.records.get_mut(&event).and_then(Option::as_mut).map(Record::time).transpose();
        match (time(start)?, time(end)?) {
            (Some(Some(start)), Some(Some(end))) => {
                *milliseconds = (end.wrapping_sub(start) as i64 as f64 / 1e6) as f32
            }
            (Some(_), Some(_)) => return Ok(NOT_READY),
            _ => return fail(INVALID_HANDLE),
        }
        Ok(SUCCESS)
    })
}
