//! `GW_TIME` and `GW_PROFILE`: pairs the runtime's events into activities, and has the device time those it runs.
//!
//! [`callbacks`] and [`nvtx`] pass the events on to other tools.
//!
//! Stamps are made outside the recorder's lock. A failure may stop the program with a device's lock held, and the
//! recorder is still needed at exit.

mod callbacks;
mod file;
mod forecast;
mod lengths;
mod nvtx;
mod ranges;
mod recorder;
mod timings;
mod workloads;

use crate::context::{self, Context};
use crate::device::Queue;
use crate::device::stamp::{self, Stamp};
use crate::error::{Origin, Result, c_text, guard, print_line, text};
use crate::events::{self, Event, What};
use crate::sync::lock;
use crate::{registry, settings};
use gangway_abi::{Site, UnitOptions};
use gangway_profile::record::{Interval, Kind, Size};
use recorder::{Occurrence, Recorder};
use std::cell::{Cell, RefCell};
use std::ffi::c_char;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Mutex, OnceLock};
use timings::{Stamps, Untimed};
pub use workloads::{emulated_gpu, workload};

static RECORDER: OnceLock<Mutex<Recorder>> = OnceLock::new();
/// A forked child shares the parent's file, so it records nothing.
static IS_FORKED: AtomicBool = AtomicBool::new(false);

/// Something that a thread has started and not ended.
struct Open {
    origin: Origin,
    start: u64,
    /// For queued work: the stamp ahead of it, if it needs one, and when that had been made.
    stamp: Option<(Option<Stamp>, u64)>,
}

thread_local! {
    static OPEN: RefCell<Vec<Open>> = const { RefCell::new(Vec::new()) };
    /// The MPI call that is about to be made, with the name of its buffer.
    static MPI_CALLER: Cell<Option<(&'static Site, *const c_char)>> = const { Cell::new(None) };
    static LAST_CONTEXT: Cell<Option<&'static Context>> = const { Cell::new(None) };
}

/// Acts the first time that it is called.
pub fn start_if_asked() -> Result {
    static HAS_LOOKED: Mutex<bool> = Mutex::new(false);
    let mut has_looked = lock(&HAS_LOOKED);
    if std::mem::replace(&mut *has_looked, true) {
        return Ok(());
    }
    nvtx::attach_tool();
    let prints_table = match settings::number(&["GW_TIME", "NV_ACC_TIME"], 0)? {
        Some(value) => value != 0,
        None => registry::units().iter().any(|unit| unit.options.contains(UnitOptions::TIME)),
    };
    let folder = std::env::var_os(gangway_profile::FOLDER_VARIABLE).filter(|folder| !folder.is_empty());
    if prints_table || folder.is_some() {
        let recorder = Recorder::new(prints_table, folder.as_ref().map(AsRef::as_ref))?;
        if folder.is_some() {
            workloads::start()?;
        }
        RECORDER.get_or_init(|| Mutex::new(recorder));
        // SAFETY: the library is never unloaded.
        unsafe {
            libc::pthread_atfork(None, None, Some(note_fork));
            libc::atexit(finish);
        }
        events::subscribe(observe);
    }
    // The tools may call back in.
    drop(has_looked);
    callbacks::load_tools()
}

extern "C" fn note_fork() {
    IS_FORKED.store(true, Ordering::Relaxed);
}

fn recorder() -> Option<&'static Mutex<Recorder>> {
    RECORDER.get().filter(|_| !IS_FORKED.load(Ordering::Relaxed))
}

/// Called at exit, once the queues have drained and while the driver is still there.
pub extern "C" fn finish() {
    callbacks::finish();
    let Some(recorder) = recorder() else { return };
    timings::finish();
    let table = lock(recorder).finish();
    if let Some(table) = table {
        crate::error::flush_c_streams();
        print_line(format!("\n{}", table.trim_end()));
    }
}

pub fn forget_addresses() {
    if let Some(recorder) = recorder() {
        lock(recorder).forget_addresses();
    }
}

/// Threads are numbered in the order of their first activity.
fn thread_number() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    thread_local!(static NUMBER: u64 = NEXT.fetch_add(1, Ordering::Relaxed));
    NUMBER.with(|number| *number)
}

fn since(start: u64) -> Interval {
    Interval { start, duration: stamp::now() - start }
}

/// Records a stretch of the thread's time that ends now.
fn add_stretch(kind: Kind, name: &str, origin: Origin, start: u64) {
    let Some(recorder) = recorder() else { return };
    let (thread, on_host) = (thread_number(), since(start));
    let (region, device, queue, size) = (origin, None, Queue::Sync, Size::None);
    lock(recorder).add(&Occurrence { kind, name, origin, region, device, queue, thread, on_host, size });
}

#[unsafe(no_mangle)]
extern "C" fn __gw_mpi_caller(site: &'static Site, buffer: *const c_char) {
    MPI_CALLER.set(Some((site, buffer)));
}

/// The time plus one, or 0 if nothing is recorded.
#[unsafe(no_mangle)]
extern "C" fn __gw_mpi_start() -> u64 {
    guard(Origin::Routine("MPI"), start_if_asked);
    recorder().map_or(0, |_| stamp::now() + 1)
}

#[unsafe(no_mangle)]
extern "C" fn __gw_mpi_end(routine: *const c_char, start: u64) {
    let Some(start) = start.checked_sub(1) else { return };
    // Files with no directives do not announce their calls.
    match MPI_CALLER.take().filter(|(site, _)| c_text(site.construct) == c_text(routine)) {
        Some((site, buffer)) => add_stretch(Kind::Mpi, &text(buffer), Origin::Directive(site), start),
        None => add_stretch(Kind::Mpi, "", crate::interop::routine(routine), start),
    }
}

/// Leaves a device's failure for the program's own next call to report.
fn stamp_queue(event: &Event) -> Option<(&'static Context, Stamp)> {
    let known = LAST_CONTEXT.get().filter(|context| context.id == event.device);
    let context = known.or_else(|| context::start(event.device).ok())?;
    LAST_CONTEXT.set(Some(context));
    Some((context, context.device.stamp(event.queue).ok()?))
}

/// Does nothing on a thread that has lost its storage because it is ending.
fn begin(origin: Origin, make_stamp: impl FnOnce() -> Option<Option<Stamp>>) {
    let (start, stamp) = (stamp::now(), make_stamp().map(|stamp| (stamp, stamp::now())));
    let _ = OPEN.try_with(|open| open.borrow_mut().push(Open { origin, start, stamp }));
}

/// The innermost open thing, and the origin of what encloses it.
fn end() -> Option<(Open, Option<Origin>)> {
    let pop = |open: &mut Vec<Open>| Some((open.pop()?, open.last().map(|outer| outer.origin)));
    OPEN.try_with(|open| pop(&mut open.borrow_mut())).ok()?
}

fn observe(event: &Event) {
    let Some(recorder) = recorder() else { return };
    let data_size = |data: events::Data| Size::Data { address: data.host as u64, bytes: data.bytes as u64 };
    let follows_at_once = forecast::follows_at_once(event);
    let (kind, name, size) = match event.what {
        _ if follows_at_once => return begin(event.origin, || Some(None)),
        What::Create(_) | What::Delete(_) | What::PhaseStart(_) | What::PhaseEnd(_) => return,
        What::ConstructStart | What::Wait(_) => return begin(event.origin, || None),
        What::LaunchStart { .. } | What::UploadStart(_) | What::DownloadStart(_) => {
            return begin(event.origin, || stamp_queue(event).map(|(_, stamp)| Some(stamp)));
        }
        What::ConstructEnd => (Kind::Construct, "", Size::None),
        What::WaitEnd => (Kind::Wait, "", Size::None),
        What::Upload(data) => (Kind::Upload, data.variable, data_size(data)),
        What::Download(data) => (Kind::Download, data.variable, data_size(data)),
        What::Launch { kernel, shape, bytes, workload } => {
            let (gangs, threads_per_gang) = (shape.gang_count(), shape.workers * shape.lanes);
            let size = Size::Launch { gangs, threads_per_gang, bytes: bytes.unwrap_or(0) as u64, workload };
            (Kind::Kernel, kernel.to_str().unwrap_or("kernel"), size)
        }
    };
    let Some((open, outer)) = end() else { return };
    let stamps = open.stamp.and_then(|(first, made)| {
        let handover = stamp::now() - made;
        let (context, last) = stamp_queue(event)?;
        let launch = match event.what {
            What::Launch { kernel, shape, .. } if context.device.as_cuda().is_some() => {
                Some((kernel.as_ptr() as usize, shape.gang_count()))
            }
            _ => None,
        };
        Some(Stamps { context, first, last, launch, launch_time: launch.map_or(0, |_| handover) })
    });
    let occurrence = Occurrence {
        kind,
        name,
        origin: event.origin,
        // A kernel has a line of its own within its construct.
        region: outer.filter(|_| kind == Kind::Kernel).unwrap_or(event.origin),
        device: Some(event.device),
        queue: event.queue,
        thread: thread_number(),
        on_host: since(open.start),
        size,
    };
    let (activity, subject) = lock(recorder).add(&occurrence);
    if let Some(stamps) = stamps {
        lock(recorder).add_peaks(stamps.context);
        timings::add(event.queue, Untimed { activity, subject, stamps });
    }
}
