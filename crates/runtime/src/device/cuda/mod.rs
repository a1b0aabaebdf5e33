//! An NVIDIA GPU, through the driver API and the device's primary context, which CUDA's libraries share.
//!
//! Synchronous work goes on the default stream, so it is ordered with library calls that name no stream. Each
//! asynchronous queue is a non-blocking stream.

mod batch;
mod capture;
mod driver;
mod module;
mod peaks;
mod relay;
mod reset;
pub mod sharing;
mod state;
mod stopwatch;
mod transfer;
mod zero_pages;

pub use driver::{Handle, is_broken};

use super::stamp::Stamp;
use super::{Allowance, Device, Properties, Queue, Request, Span, no_room_for_scratch};
use crate::error::{Error, Origin, Result, flush_c_streams};
use crate::shape::{self, Shape};
use crate::sync::lock;
use driver::{Driver, call, query, status};
use gangway_abi::kernel::traits;
use gangway_abi::kernel::{Kernel, MAX_DIRECT_PARAMETER_BYTES};
use module::Modules;
use state::{Buffer, State};
use std::ffi::c_int;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard};
use stopwatch::Stopwatch;
use transfer::{Pipe, Way};

const MOST_SUSPECTS: usize = 16;

pub fn count() -> Result<usize> {
    Ok(Driver::get()?.devices.len())
}

pub fn properties(number: usize) -> Result<Properties> {
    let driver = Driver::get()?;
    let device = driver.devices[number];
    let version: c_int = query!(driver, cuDriverGetVersion())?;
    Ok(Properties {
        name: driver.name(device)?,
        vendor: "NVIDIA",
        driver: format!("CUDA {}.{}, cc{}", version / 1000, version % 1000 / 10, driver.architecture(device)?),
        memory: query!(driver, cuDeviceTotalMem_v2(device))?,
    })
}

pub fn handle(number: usize) -> Result<c_int> {
    Ok(Driver::get()?.devices[number])
}

pub fn attribute(number: usize, attribute: c_int) -> Result<c_int> {
    let (driver, mut value) = (Driver::get()?, 0);
    // An attribute that this driver does not know is 0.
    status!(driver, cuDeviceGetAttribute(&mut value, attribute, driver.devices[number]));
    Ok(value)
}

pub struct Cuda {
    driver: &'static Driver,
    pub device: c_int,
    pub context: Handle,
    /// Idle memory beyond this goes back to the driver, for other libraries and processes.
    most_idle_bytes: usize,
    traits: u64,
    state: Mutex<State>,
    pipes: [Mutex<Option<Pipe>>; transfer::MOST_THREADS],
    stopwatch: Stopwatch,
    life: reset::Life,
    /// The program knows the stream of some queue, and so may capture it.
    has_exposed_stream: AtomicBool,
}

impl Cuda {
    pub fn open(number: usize) -> Result<Self> {
        let driver = Driver::get()?;
        let device = driver.devices[number];
        let context = query!(driver, cuDevicePrimaryCtxRetain(device))?;
        driver.bind_context(context)?;
        let processors = query!(driver, cuDeviceGetAttribute(driver::DEVICE_MULTIPROCESSOR_COUNT, device))?;
        let architecture = driver.architecture(device)?;
        let memory: usize = query!(driver, cuDeviceTotalMem_v2(device))?;
        let modules = Modules::new(driver, architecture, processors as u64, memory as u64, Allowance::chosen()?);
        let state = Mutex::new(State::new(driver, modules));
        Ok(Self {
            driver,
            device,
            context,
            most_idle_bytes: memory / 4,
            traits: processors as u64 | if traits::has_matrix_units(architecture) { traits::MATRIX_UNITS } else { 0 },
            state,
            pipes: Default::default(),
            stopwatch: Stopwatch::default(),
            life: reset::Life::of(driver, context),
            has_exposed_stream: AtomicBool::new(false),
        })
    }

    #[inline]
    fn state(&self) -> Result<MutexGuard<'_, State>> {
        self.make_current().map(|()| lock(&self.state))
    }

    fn stream(&self, queue: Queue) -> Result<Handle> {
        Ok(self.state()?.stream(queue)?.handle)
    }

    /// A queue's stream, for the program to use.
    pub fn exposed_stream(&self, queue: Queue) -> Result<Handle> {
        let mut state = self.state()?;
        self.has_exposed_stream.store(true, Ordering::Relaxed);
        let stream = state.stream(queue)?;
        stream.relay.is_exposed = true;
        stream.whole(self.driver)
    }

    /// Puts a queue on the program's own stream.
    pub fn set_stream(&self, queue: Queue, stream: Handle) -> Result {
        self.wait(queue)?;
        self.state()?.stream(queue)?.handle = stream;
        self.exposed_stream(queue).map(drop)
    }

    /// Queues a copy of rows between any two addresses, the target first.
    pub fn copy_rows(
        &self,
        ends: [usize; 2],
        pitches: [usize; 2],
        width: usize,
        height: usize,
        queue: Queue,
    ) -> Result {
        let memory_type = driver::MEMORY_TYPE_UNIFIED;
        let [to, from] =
            [0, 1].map(|it| driver::Side { memory_type, device: ends[it], pitch: pitches[it], ..Default::default() });
        let stream = self.state()?.stream(queue)?.whole(self.driver)?;
        self.blaming(|| call!(self.driver, cuMemcpy2DAsync_v2(&driver::Copy2D { from, to, width, height }, stream)))
    }

    /// Calls a function of the driver that only CUDA Fortran needs, with integers and addresses that the program vouches for.
    pub fn call_by_name(&self, name: &std::ffi::CStr, arguments: [usize; 5]) -> Result<driver::Status> {
        self.flush().and_then(|()| self.driver.call_by_name(name, arguments))
    }

    /// A kernel's fault is reported by whichever call comes next, so an error names the kernels that may have run.
    #[inline]
    fn blaming<T>(&self, call: impl FnOnce() -> Result<T>) -> Result<T> {
        self.beside_capture(call).map_err(|error| self.name_suspects(error))
    }

    /// For work that nothing could see once the driver has shut down, which late destructors may still ask for.
    #[inline]
    fn unless_gone(&self, outcome: Result) -> Result {
        outcome.or_else(|error| if self.driver.has_gone() { Ok(()) } else { Err(error) })
    }

    #[cold]
    fn name_suspects(&self, mut error: Box<Error>) -> Box<Error> {
        let state = lock(&self.state);
        let has_faulted = |stream: Handle| {
            !capture::is_capturing(self.driver, stream)
                && !matches!(
                    status!(self.driver, cuStreamQuery(stream)),
                    driver::SUCCESS | driver::NOT_READY | driver::DEINITIALIZED
                )
        };
        let faulted = state.streams.values().filter(|stream| has_faulted(stream.handle));
        // SAFETY: a kernel's site is a constant of the program.
        let origin = |kernel: &&'static Kernel| Origin::Directive(unsafe { &*kernel.site });
        let mut suspects = faulted.flat_map(|stream| &stream.suspects).map(origin);
        let Some(first) = suspects.next() else { return error };
        let others: Vec<String> = suspects.map(|origin| origin.to_string()).collect();
        let also = if others.is_empty() { String::new() } else { format!(", or that of {},", others.join(" or ")) };
        error.message = format!("this kernel{also} failed on the GPU: {}", error.message);
        error.blame(first)
    }

    /// Makes sure that the queue has its counter, and at least this much scratch memory.
    #[cold]
    fn equip(&self, state: &mut State, queue: Queue, bytes: usize) -> Result {
        let stream = state.stream(queue)?;
        let (handle, old, is_old_recorded) = (stream.handle, stream.scratch, stream.is_scratch_recorded);
        if stream.finished_gangs == 0 {
            let counter = state.allocate(size_of::<u32>(), queue)?.ok_or_else(|| no_room_for_scratch(bytes))?;
            state.stream(queue)?.finished_gangs = counter;
        }
        let stream = state.stream(queue)?;
        if !stream.is_counter_zero {
            call!(self.driver, cuMemsetD8Async(stream.finished_gangs, 0, size_of::<u32>(), handle))?;
            stream.is_counter_zero = !capture::is_capturing(self.driver, handle);
        }
        if old.bytes < bytes {
            if old.bytes > 0 && !is_old_recorded {
                state.retire(old.address, queue)?;
            }
            let address = state.allocate(bytes, queue)?.ok_or_else(|| no_room_for_scratch(bytes))?;
            state.stream(queue)?.scratch = Buffer { address, bytes: super::pool::block_size(bytes) };
        }
        Ok(())
    }

    fn enqueue_kernel(&self, request: &Request) -> Result<Shape> {
        let (kernel, queue) = (request.kernel, request.queue);
        let mut state = self.state()?;
        let function = state.modules.function(request)?;
        let shape = shape::for_gpu(kernel, request.launch, request.walked, &function.limits);
        let scratch_bytes = shape.total_scratch(request.launch.scratch) as usize;
        let is_indirect = kernel.parameter_bytes > MAX_DIRECT_PARAMETER_BYTES;
        let needed = scratch_bytes.saturating_add(if is_indirect { kernel.parameter_bytes as usize } else { 0 });
        let is_recorded = self.is_recorded(&mut state, queue)?;
        let exact = request.exact_block()?;
        let may_hold = request.may_hold && !is_indirect && !is_recorded && exact.is_none();
        let mut stream = if may_hold { state.holding_stream(queue)? } else { state.stream(queue)? };
        if !stream.is_counter_zero || stream.scratch.bytes < needed {
            self.equip(&mut state, queue, needed)?;
            stream = state.stream(queue)?;
        }
        stream.is_scratch_recorded |= is_recorded;

        let areas = shape.scratch(request.launch.scratch);
        let block = request.fill_parameters(stream.scratch.address, areas, stream.finished_gangs);
        let device_block = stream.scratch.address + scratch_bytes;
        let mut parameter = block.as_ptr() as usize;
        if is_indirect {
            if is_recorded {
                parameter = capture::keep(&mut state, block)?;
                stream = state.stream(queue)?;
            }
            call!(self.driver, cuMemcpyHtoDAsync_v2(device_block, parameter, block.len(), stream.handle))?;
            parameter = &raw const device_block as usize;
        }
        let [grid, threads] = [shape.gangs, [shape.lanes, shape.workers, 1]].map(|each| each.map(|count| count as u32));
        let (threads, shared_bytes) = exact.map_or((threads, 0), |block| (block.threads, block.shared_bytes));
        if may_hold && stream.batch.takes_next() {
            let call = batch::Call {
                function: function.handle,
                grid,
                block: threads,
                parameters: block.to_vec(),
                may_start_early: function.may_start_early,
            };
            stream.batch.hold(self.driver, call, stream.handle)?;
        } else {
            batch::launch(self.driver, function.handle, [grid, threads], shared_bytes, parameter, stream.handle)?;
        }
        if !is_recorded
            && !stream.suspects.iter().any(|&other| std::ptr::eq(other, kernel))
            && stream.suspects.len() < MOST_SUSPECTS
        {
            stream.suspects.push(kernel);
        }
        Ok(shape)
    }

    /// Asks a queue whether it has drained, with the state unlocked since `ask` may block.
    #[inline]
    fn drain(&self, queue: Queue, ask: impl FnOnce(Handle) -> Result<bool>) -> Result<bool> {
        let flushed = |stream: &mut state::Stream| stream.whole(self.driver).map(|handle| (handle, stream.retirements));
        let found = self.blaming(|| self.state()?.streams.get_mut(&queue).map(flushed).transpose())?;
        let Some((stream, retirements)) = found else { return Ok(true) };
        let has_drained = self.blaming(|| ask(stream))?;
        if has_drained {
            let mut state = lock(&self.state);
            state.note_drained(queue, retirements);
            // The driver has just handed the kernels' output to the C library.
            if state.modules.prints {
                flush_c_streams();
            }
        }
        Ok(has_drained)
    }
}

impl Device for Cuda {
    fn allocate(&self, bytes: usize, queue: Queue) -> Result<Option<usize>> {
        self.blaming(|| self.state()?.allocate(bytes, queue))
    }

    fn free(&self, address: usize, queue: Queue) -> Result {
        self.unless_gone(self.beside_capture(|| {
            let mut state = self.state()?;
            // A graph uses the memory for as long as the program likes.
            if self.is_recorded(&mut state, queue)?
                || self.life.has_restarted() && state.memory.size_of(address).is_none()
            {
                return Ok(());
            }
            if queue != Queue::Sync {
                return state.retire(address, queue);
            }
            state.free_now(address)?;
            if state.memory.idle_bytes() > self.most_idle_bytes { state.release_idle() } else { Ok(()) }
        }))
    }

    fn free_memory(&self) -> Result<usize> {
        let (state, mut total) = (self.state()?, 0);
        let free: usize = query!(self.driver, cuMemGetInfo_v2(&raw mut total))?;
        Ok(free + state.memory.idle_bytes())
    }

    /// With unified addressing, pinned memory has the same address on both sides.
    fn allocate_slot(&self, bytes: usize) -> Result<usize> {
        self.beside_capture(|| self.state()?.allocate_pinned(bytes))
    }

    fn free_slot(&self, address: usize) -> Result {
        lock(&self.state).pinned.give_back(address);
        Ok(())
    }

    fn blocks(&self) -> Vec<Range<usize>> {
        lock(&self.state).memory.in_use().collect()
    }

    fn reaches(&self, address: usize) -> bool {
        // Kernels could use the program's pinned heap, but only at the speed of the link.
        !crate::heap::is_pinned(address) && self.make_current().is_ok() && self.driver.knows(address)
    }

    fn reaches_all_host_memory(&self) -> Result<bool> {
        Ok(query!(self.driver, cuDeviceGetAttribute(driver::DEVICE_PAGEABLE_MEMORY_ACCESS, self.device))? != 0)
    }

    fn upload(&self, span: Span, queue: Queue) -> Result {
        self.blaming(|| self.transfer(span, Way::Up, queue))
    }

    fn download(&self, span: Span, queue: Queue) -> Result {
        self.blaming(|| self.transfer(span, Way::Down, queue))
    }

    fn write(&self, device: usize, bytes: &[u8], queue: Queue) -> Result {
        self.unless_gone(self.blaming(|| self.upload_now(bytes, device, queue)))
    }

    fn read(&self, span: Span, queue: Queue) -> Result {
        self.blaming(|| self.download_now(span, queue))?;
        self.wait(queue)
    }

    fn copy(&self, to: usize, from: usize, bytes: usize, queue: Queue) -> Result {
        let stream = self.stream(queue)?;
        self.blaming(|| call!(self.driver, cuMemcpyDtoDAsync_v2(to, from, bytes, stream)))
    }

    fn zero(&self, device: usize, bytes: usize, queue: Queue) -> Result {
        let stream = self.stream(queue)?;
        self.blaming(|| call!(self.driver, cuMemsetD8Async(device, 0, bytes, stream)))
    }

    fn is_downloading(&self, host: Range<usize>) -> bool {
        relay::is_downloading(&host)
    }

    fn traits(&self) -> u64 {
        self.traits
    }

    fn launch(&self, request: &Request) -> Result<Shape> {
        self.blaming(|| self.enqueue_kernel(request))
    }

    fn flush(&self) -> Result {
        self.unless_gone(self.blaming(|| self.state()?.flush()))
    }

    fn load(&self, request: &Request) -> Result<Shape> {
        let function = self.blaming(|| self.state()?.modules.function(request))?;
        Ok(shape::for_gpu(request.kernel, request.launch, request.walked, &function.limits))
    }

    fn stamp(&self, queue: Queue) -> Result<Stamp> {
        if self.is_recorded(&mut *self.state()?, queue)? {
            return Ok(Stamp::Passed(super::stamp::now()));
        }
        let stream = self.stream(queue)?;
        self.beside_capture(|| Ok(Stamp::CudaEvent(self.stopwatch.record(self.driver, stream)?, self.life.id())))
    }

    fn time(&self, stamp: &Stamp) -> Result<Option<u64>> {
        let &Stamp::CudaEvent(event, life) = stamp else { return Ok(stamp.time()) };
        if life != self.life.id() || self.is_reset() {
            return Err(Error::new("the device has been reset"));
        }
        self.driver.bind_context(self.context)?;
        self.beside_capture(|| self.stopwatch.time(self.driver, event))
    }

    fn queues(&self) -> Vec<u64> {
        let number = |queue: &Queue| if let Queue::Async(number) = *queue { Some(number) } else { None };
        lock(&self.state).streams.keys().filter_map(number).collect()
    }

    fn wait(&self, queue: Queue) -> Result {
        let synchronise = |stream| call!(self.driver, cuStreamSynchronize(stream)).map(|()| true);
        self.unless_gone(self.drain(queue, synchronise).map(drop))
    }

    fn is_idle(&self, queue: u64) -> Result<bool> {
        self.drain(Queue::Async(queue), |stream| match status!(self.driver, cuStreamQuery(stream)) {
            driver::NOT_READY => Ok(false),
            status => self.driver.check("cuStreamQuery", status).map(|()| true),
        })
    }

    fn join(&self, awaited: u64, queue: u64) -> Result {
        self.blaming(|| {
            let mut state = self.state()?;
            let waiter = state.stream(Queue::Async(queue))?;
            waiter.relay.follows_others = true;
            let waiter = waiter.handle;
            let Some(awaited) = state.streams.get_mut(&Queue::Async(awaited)) else { return Ok(()) };
            awaited.batch.flush(self.driver, awaited.handle)?;
            awaited.relay.precede(self.driver, waiter)?;
            awaited.mark.order(self.driver, awaited.handle, waiter)
        })
    }

    fn finish_at_exit(&self) -> Result<bool> {
        if self.driver.has_gone() || self.is_reset() {
            return Ok(false);
        }
        // Only streams with kernels outstanding: the program may have destroyed others.
        let is_busy = |(&queue, stream): (&Queue, &state::Stream)| (!stream.suspects.is_empty()).then_some(queue);
        let busy: Vec<Queue> = lock(&self.state).streams.iter().filter_map(is_busy).collect();
        relay::SPARES_HOST_MEMORY.store(true, Ordering::Relaxed);
        let has_download = relay::is_downloading(&(0..usize::MAX));
        let outcome = busy.into_iter().try_for_each(|queue| self.wait(queue));
        relay::SPARES_HOST_MEMORY.store(false, Ordering::Relaxed);
        outcome.map(|()| has_download)
    }

    fn is_recording(&self) -> Result<bool> {
        let is_captured = |stream: &state::Stream| capture::is_capturing(self.driver, stream.handle);
        Ok(self.has_exposed_stream.load(Ordering::Relaxed) && self.state()?.streams.values().any(is_captured))
    }

    #[inline]
    fn was_reset(&self) -> Result<bool> {
        self.restart_if_reset().map(|()| self.life.take_loss())
    }

    fn release_idle_memory(&self) -> Result {
        self.unless_gone(self.state().and_then(|mut state| state.release_idle()))
    }

    fn forget_images(&self) -> Result {
        let mut state = self.state()?;
        state.streams.values_mut().try_for_each(|stream| stream.batch.forget_graphs(self.driver))?;
        state.modules.unload_all()
    }

    #[inline]
    fn make_current(&self) -> Result {
        self.restart_if_reset().and_then(|()| self.driver.bind_context(self.context))
    }

    fn as_cuda(&self) -> Option<&Cuda> {
        Some(self)
    }
}
