//! Copies between ordinary host memory and a GPU.
//!
//! The driver copies such memory with one thread, at a fraction of the link's speed, and blocks while it does. So a
//! large synchronous copy is shared among threads that each keep two pinned buffers in flight, and an asynchronous
//! one goes through its queue's [`relay`](super::relay).

use super::driver::{self, Copy2D, Driver, Handle, Side, call, query};
use super::relay::is_downloading;
use super::{Cuda, capture, zero_pages};
use crate::device::span::move_bytes;
use crate::device::team::Team;
use crate::device::{LARGEST_SNAPSHOT, Queue, Span, cpu};
use crate::error::Result;
use crate::sync::lock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{LazyLock, Mutex};
use std::time::Duration;

pub const MOST_THREADS: usize = 12;
const BUFFER_BYTES: usize = 1 << 20;
/// A thread is worth waking for this much.
const BYTES_PER_THREAD: usize = 512 << 10;
const SMALLEST_PIPELINED: usize = 2 << 20;
/// The driver puts an upload of up to this size into the command stream itself, without waiting.
const LARGEST_INLINE: usize = 64 << 10;
const LARGEST_PITCH: usize = i32::MAX as usize;

static TEAM: Team = Team::new("gw-copy", 1 << 20, Duration::from_micros(500));
static THREADS: LazyLock<usize> = LazyLock::new(|| cpu::cores::available().min(MOST_THREADS));

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Way {
    Up,
    Down,
}

fn threads_for(bytes: usize) -> usize {
    (bytes / BYTES_PER_THREAD).clamp(1, *THREADS)
}

/// The parts that fall to this thread, among those that count with `next`.
fn unclaimed<T: Copy>(parts: &[T], next: &AtomicUsize) -> impl Iterator<Item = T> {
    std::iter::from_fn(|| parts.get(next.fetch_add(1, Ordering::Relaxed)).copied())
}

/// Queues a copy between the span's device side and host rows that lie `pitch` apart from `host`.
pub fn enqueue(driver: &Driver, span: Span, host: usize, pitch: usize, way: Way, stream: Handle) -> Result {
    if span.rows > 1 && span.pitch <= LARGEST_PITCH {
        let host = Side { memory_type: driver::MEMORY_TYPE_HOST, host, pitch, ..Side::default() };
        let device =
            Side { memory_type: driver::MEMORY_TYPE_DEVICE, device: span.device, pitch: span.pitch, ..Side::default() };
        let (from, to) = if way == Way::Up { (host, device) } else { (device, host) };
        return call!(driver, cuMemcpy2DAsync_v2(&Copy2D { from, to, width: span.bytes, height: span.rows }, stream));
    }
    span.each_row().enumerate().try_for_each(|(index, row)| match way {
        Way::Up => call!(driver, cuMemcpyHtoDAsync_v2(row.device, host + index * pitch, row.bytes, stream)),
        Way::Down => call!(driver, cuMemcpyDtoHAsync_v2(host + index * pitch, row.device, row.bytes, stream)),
    })
}

/// Copies between the span's host side and a buffer in which its rows are packed.
fn stage(span: Span, buffer: usize, way: Way) {
    for (index, row) in span.each_row().enumerate() {
        let packed = buffer + index * row.bytes;
        let (to, from) = if way == Way::Up { (packed, row.host) } else { (row.host, packed) };
        // SAFETY: the span vouches for its side, and the buffer was sized for it.
        unsafe { move_bytes(to, from, row.bytes) };
    }
}

/// As [`stage`], with as many threads as are worth waking.
pub fn stage_together(span: Span, buffer: usize, way: Way) {
    if way == Way::Down {
        zero_pages::unmap(span);
    }
    let place = |next: &mut usize, part: Span| Some((part, std::mem::replace(next, *next + part.total_bytes())));
    let parts: Vec<(Span, usize)> = span.parts(BYTES_PER_THREAD / 4).scan(buffer, place).collect();
    let next = AtomicUsize::new(0);
    TEAM.share(threads_for(span.total_bytes()), &|_| {
        unclaimed(&parts, &next).for_each(|(part, buffer)| stage(part, buffer, way))
    });
}

/// One copying thread's stream, and its two buffers with the events that say when each is free.
pub struct Pipe {
    stream: Handle,
    buffers: [(usize, Handle); 2],
}

impl Pipe {
    fn new(driver: &Driver) -> Result<Self> {
        let pinned = driver.allocate_staging(2 * BUFFER_BYTES)?;
        let event = || query!(driver, cuEventCreate(driver::EVENT_DISABLE_TIMING));
        let stream = query!(driver, cuStreamCreate(driver::STREAM_NON_BLOCKING))?;
        Ok(Self { stream, buffers: [(pinned, event()?), (pinned + BUFFER_BYTES, event()?)] })
    }

    /// The link moves one part while this thread packs the next, or unpacks the one before.
    fn carry(&self, driver: &Driver, parts: impl Iterator<Item = Span>, way: Way) -> Result {
        let settle = |(part, (buffer, event)): (Span, (usize, Handle))| {
            if way == Way::Down {
                zero_pages::unmap(part);
            }
            call!(driver, cuEventSynchronize(event))?;
            if way == Way::Down {
                stage(part, buffer, way);
            }
            Ok(())
        };
        let mut in_flight = None;
        for (part, (buffer, event)) in parts.zip(self.buffers.into_iter().cycle()) {
            if way == Way::Up {
                stage(part, buffer, way);
            }
            enqueue(driver, part, buffer, part.bytes, way, self.stream)?;
            call!(driver, cuEventRecord(event, self.stream))?;
            in_flight.replace((part, (buffer, event))).map_or(Ok(()), settle)?;
        }
        in_flight.map_or(Ok(()), settle)
    }
}

impl Cuda {
    pub(super) fn transfer(&self, span: Span, way: Way, queue: Queue) -> Result {
        let (driver, bytes) = (self.driver, span.total_bytes());
        if bytes == 0 {
            return Ok(());
        }
        let stream = self.stream(queue)?;
        let direct = || enqueue(driver, span, span.host, span.pitch, way, stream);
        match queue {
            Queue::Async(_) if self.is_recorded(&mut *self.state()?, queue)? => direct(),
            Queue::Sync if bytes < SMALLEST_PIPELINED || driver.knows(span.host) => direct(),
            Queue::Sync => call!(driver, cuStreamSynchronize(stream)).and_then(|()| self.pipeline(span, way)),
            Queue::Async(_) if driver.knows(span.host) => direct(),
            Queue::Async(_) if way == Way::Down || bytes > LARGEST_SNAPSHOT || is_downloading(&span.host_range()) => {
                self.relay(span, way, queue, false)
            }
            Queue::Async(_) if bytes <= LARGEST_INLINE && span.rows == 1 => direct(),
            Queue::Async(_) => self.relay(span, way, queue, true),
        }
    }

    /// An upload that has read the host's memory when it returns.
    pub(super) fn upload_now(&self, bytes: &[u8], device: usize, queue: Queue) -> Result {
        let span = Span::contiguous(bytes.as_ptr() as usize, device, bytes.len());
        let mut state = self.state()?;
        let stream = state.stream(queue)?.handle;
        if self.is_recorded(&mut state, queue)? {
            return enqueue(self.driver, span, capture::keep(&mut state, bytes)?, span.pitch, Way::Up, stream);
        }
        drop(state);
        // The driver reads ordinary memory before it returns, but pinned memory later.
        match (self.driver.knows(span.host), queue) {
            (false, Queue::Sync) => self.transfer(span, Way::Up, queue),
            (false, _) if span.bytes <= LARGEST_INLINE => {
                enqueue(self.driver, span, span.host, span.pitch, Way::Up, stream)
            }
            _ => self.relay(span, Way::Up, queue, true),
        }
    }

    /// A download for a caller that is about to wait anyway.
    pub(super) fn download_now(&self, span: Span, queue: Queue) -> Result {
        let stream = self.state()?.stream(queue)?.whole(self.driver)?;
        enqueue(self.driver, span, span.host, span.pitch, Way::Down, stream)
    }

    fn pipeline(&self, span: Span, way: Way) -> Result {
        let threads = threads_for(span.total_bytes() / 2);
        let part_bytes = span.total_bytes().div_ceil(4 * threads).next_multiple_of(64 << 10).min(BUFFER_BYTES);
        let parts: Vec<Span> = span.parts(part_bytes).collect();
        let (next, outcome) = (AtomicUsize::new(0), Mutex::new(Ok(())));
        let carry = |thread: usize| {
            self.driver.bind_context(self.context)?;
            let mut pipe = lock(&self.pipes[thread]);
            let pipe = match &mut *pipe {
                Some(pipe) => pipe,
                none => none.insert(Pipe::new(self.driver)?),
            };
            pipe.carry(self.driver, unclaimed(&parts, &next), way)
        };
        TEAM.share(threads, &|thread| {
            if let Err(error) = carry(thread) {
                *lock(&outcome) = Err(error);
            }
        });
        std::mem::replace(&mut *lock(&outcome), Ok(()))
    }
}
