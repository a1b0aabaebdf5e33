//! A started device with its present table, and the work that one call does on it.

use crate::data::{Declaration, Environment, Mapper, Piece};
use crate::device::{self, Device, DeviceId, Queue, Request};
use crate::error::{self, Origin, Result};
use crate::events::{self, Event, Phase, What};
use crate::sync::lock;
use crate::{deferred, ending, notify, profiler};
use gangway_abi::kernel::{Header, Kernel, Launch};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard};

pub struct Context {
    pub id: DeviceId,
    pub device: Box<dyn Device>,
    environment: Mutex<Environment>,
    /// False while a device that shares the host's memory has never been asked for a separate copy of anything.
    has_copies: AtomicBool,
}

static STARTED: Mutex<Vec<&'static Context>> = Mutex::new(Vec::new());

/// Starts a device unless it is running. Contexts last as long as the process.
pub fn start(id: DeviceId) -> Result<&'static Context> {
    let mut started = lock(&STARTED);
    if let Some(context) = started.iter().find(|context| context.id == id) {
        return Ok(context);
    }
    if started.is_empty() {
        notify::subscribe_if_asked()?;
        profiler::start_if_asked()?;
    }
    let report =
        |what| events::publish(&Event { origin: Origin::Routine("init"), device: id, queue: Queue::Sync, what });
    report(What::PhaseStart(Phase::Init));
    let context = Box::leak(Box::new(Context::new(id, device::open(id)?)));
    crate::heap::unified::decide(id, &*context.device)?;
    report(What::PhaseEnd(Phase::Init));
    started.push(context);
    ending::prepare();
    Ok(context)
}

pub fn started() -> Vec<&'static Context> {
    lock(&STARTED).clone()
}

/// Settles chains from outside a directive, where a reset that took their memory may not have been noticed.
pub fn settle_chains() -> Result {
    for context in started().into_iter().filter(|_| deferred::has_chains()) {
        context.notice_reset(&mut lock(&context.environment))?;
    }
    deferred::settle_chains().map(drop)
}

impl Context {
    #[inline]
    fn notice_reset(&self, environment: &mut Environment) -> Result {
        if !self.device.was_reset()? {
            return Ok(());
        }
        environment.clear();
        deferred::forget_chains(self)
    }

    pub fn new(id: DeviceId, device: Box<dyn Device>) -> Self {
        Self { id, device, environment: Mutex::default(), has_copies: AtomicBool::new(!id.kind.is_cpu()) }
    }

    /// Whether data clauses have anything to do.
    #[inline]
    pub fn has_copies(&self) -> bool {
        self.has_copies.load(Ordering::Relaxed)
    }

    /// Whether this address is in device memory that the host cannot touch.
    pub fn hides(&self, address: usize) -> bool {
        match self.device.as_cuda() {
            Some(cuda) => cuda.is_device_only(address),
            None => !self.id.kind.is_cpu() && self.device.reaches(address),
        }
    }

    /// Device memory for the program's own use, for which second buffers make room.
    pub fn allocate(&self, bytes: usize) -> Result<Option<usize>> {
        let address = self.device.allocate(bytes, Queue::Sync)?;
        if address.is_some() {
            Ok(address)
        } else {
            settle_chains().and_then(|()| self.device.allocate(bytes, Queue::Sync))
        }
    }

    pub fn expect_copies(&self) {
        self.has_copies.store(true, Ordering::Relaxed);
    }

    /// `None` if it is in use, as it may be by this very thread.
    pub fn free_environment(&self) -> Option<MutexGuard<'_, Environment>> {
        self.environment.try_lock().ok()
    }

    /// The directive and the variable of the mapping that has this device address, unless the table is in use.
    pub fn mapping_at_device(&self, address: usize) -> Option<(String, String)> {
        self.free_environment()?.names_at_device(address)
    }

    pub fn work(&'static self, origin: Origin, queue: Queue) -> Work {
        Work { context: self, origin, queue, in_flight: false, may_hold: false, unused: Vec::new() }
    }

    pub fn map_declared(&'static self) -> Result {
        self.work(Origin::Routine("init"), Queue::Sync).complete(|_| Ok(()))
    }

    /// Drops all mapped data. The device starts afresh at its next use.
    pub fn shut_down(&'static self) -> Result {
        self.work(Origin::Routine("shutdown"), Queue::Sync).in_phase(Phase::Shutdown, |_| {
            let was_reset = self.device.was_reset()?;
            if was_reset { deferred::forget_chains(self) } else { deferred::settle_chains().map(drop) }?;
            self.device.wait_all()?;
            let held = lock(&self.environment).clear();
            if !was_reset {
                held.into_iter().try_for_each(|address| self.device.free(address, Queue::Sync))?;
            }
            self.device.release_idle_memory()
        })
    }

    /// Lets go of everything that points into a library that is being unloaded.
    pub fn forget_library(&'static self, declarations: &[Declaration]) -> Result {
        self.device.forget_images()?;
        profiler::forget_addresses();
        self.work(Origin::Routine("dlclose"), Queue::Sync).complete(|mapper| mapper.forget_library(declarations))
    }
}

/// What one directive or routine does on a device.
pub struct Work {
    pub context: &'static Context,
    pub origin: Origin,
    pub queue: Queue,
    /// Something was handed to the device since the last wait.
    pub in_flight: bool,
    /// As [`Request::may_hold`], for whatever is launched on a kernel's behalf.
    pub may_hold: bool,
    /// Device memory to free once that has run.
    unused: Vec<usize>,
}

impl Work {
    #[inline]
    pub fn device(&self) -> &'static dyn Device {
        &*self.context.device
    }

    /// The device, for work on its memory that is no kernel.
    #[inline]
    pub fn settled_device(&self) -> Result<&'static dyn Device> {
        deferred::settle().map(|()| self.device())
    }

    /// Hands a kernel to the device. `bytes` is how much memory it moves, if it has no description to say so.
    #[inline]
    pub fn submit(&self, request: &Request, bytes: Option<usize>) -> Result {
        if !self.context.id.kind.is_cpu() {
            request.flush_host_output();
        }
        let outcome = if events::is_active() {
            self.submit_observed(request, bytes)
        } else {
            self.device().launch(request).map(drop)
        };
        outcome.map_err(|error| error.blame(request.origin()))
    }

    #[inline]
    pub fn request<'a>(&self, kernel: &'static Kernel, parameters: *mut Header, launch: &'a Launch) -> Request<'a> {
        Request { may_hold: self.may_hold, ..Request::new(kernel, parameters, launch, self.queue) }
    }

    #[cold]
    fn submit_observed(&self, request: &Request, bytes: Option<usize>) -> Result {
        let work = self.context.work(request.origin(), request.queue);
        let (kernel, shape) = (error::c_text(request.kernel.name), work.device().load(request)?);
        let workload = profiler::workload(self.context, request, shape, bytes);
        work.report(|| What::LaunchStart { kernel, shape });
        let shape = work.device().launch(request)?;
        work.report(|| What::Launch { kernel, shape, bytes, workload });
        Ok(())
    }

    /// Runs `call` with the present table locked and the `declare`d data up to date.
    #[inline]
    pub fn with_table<T>(&mut self, call: impl FnOnce(&mut Mapper) -> Result<T>) -> Result<T> {
        let mut environment = lock(&self.context.environment);
        self.context.notice_reset(&mut environment)?;
        environment.follow_declarations(self.context)?;
        call(&mut Mapper::new(self, &mut environment))
    }

    /// As [`Self::with_table`], from the middle of a statement, where a declared descriptor may be half written.
    pub fn with_table_as_is<T>(&mut self, call: impl FnOnce(&mut Mapper) -> Result<T>) -> Result<T> {
        let mut environment = lock(&self.context.environment);
        call(&mut Mapper::new(self, &mut environment))
    }

    /// [`Self::with_table`], then [`Self::finish`].
    pub fn complete<T>(mut self, call: impl FnOnce(&mut Mapper) -> Result<T>) -> Result<T> {
        let result = self.with_table(call)?;
        self.finish()?;
        Ok(result)
    }

    /// Runs `enter data`, `exit data` or `update`.
    pub fn move_data(&mut self, phase: Phase, pieces: &mut [Piece]) -> Result {
        self.with_table(|mapper| match phase {
            Phase::EnterData => mapper.enter_data(pieces),
            Phase::ExitData => mapper.exit_data(pieces),
            _ => mapper.update(pieces),
        })?;
        self.finish()
    }

    #[inline]
    pub fn in_phase(&mut self, phase: Phase, call: impl FnOnce(&mut Self) -> Result) -> Result {
        self.report(|| What::PhaseStart(phase));
        call(self)?;
        self.report(|| What::PhaseEnd(phase));
        Ok(())
    }

    /// Frees device memory after the work so far. Chains must be through with it.
    pub fn free(&mut self, address: usize) -> Result {
        deferred::settle_all_but_chains()?;
        if self.queue == Queue::Sync && self.in_flight {
            self.unused.push(address);
            return Ok(());
        }
        self.device().free(address, self.queue)
    }

    /// Waits for the work so far, unless it is asynchronous.
    #[inline]
    pub fn finish(&mut self) -> Result {
        if self.queue == Queue::Sync && self.in_flight { self.wait() } else { Ok(()) }
    }

    pub fn wait(&mut self) -> Result {
        let device = self.device();
        device.wait(self.queue)?;
        self.in_flight = false;
        self.unused.drain(..).try_for_each(|address| device.free(address, Queue::Sync))
    }

    /// Makes this work's queue, or the host, wait for one queue or for all.
    pub fn wait_for(&self, awaited: Option<Queue>) -> Result {
        ending::check_wait()?;
        deferred::release_queued_launches()?;
        self.report(|| What::Wait(awaited));
        match awaited {
            None if self.queue == Queue::Sync => self.device().wait_all(),
            None => self.device().queues().into_iter().try_for_each(|awaited| self.order_after(awaited)),
            Some(Queue::Async(awaited)) => self.order_after(awaited),
            Some(Queue::Sync) => Ok(()),
        }?;
        self.report(|| What::WaitEnd);
        Ok(())
    }

    pub fn order_after(&self, awaited: u64) -> Result {
        match self.queue {
            Queue::Sync => self.device().wait(Queue::Async(awaited)),
            Queue::Async(queue) if queue == awaited => Ok(()),
            Queue::Async(queue) => self.device().join(awaited, queue),
        }
    }

    #[inline]
    pub fn report<'a>(&self, what: impl FnOnce() -> What<'a>) {
        if events::is_active() {
            events::publish(&Event { origin: self.origin, device: self.context.id, queue: self.queue, what: what() });
        }
    }
}
