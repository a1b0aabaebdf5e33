//! Which device and default queue each host thread uses. Choosing a CPU or emulated device does not start it.

pub mod openmp;

use crate::context::{self, Context};
use crate::device::{DeviceId, Kind, Queue, cuda};
use crate::error::{Error, Result, bail};
use crate::sync::lock;
use crate::{registry, settings};
use gangway_abi::{ASYNC_DEFAULT_QUEUE, ASYNC_SYNC};
use std::cell::Cell;
use std::sync::Mutex;

/// `acc_async_default`: the default queue that a thread starts with.
const ASYNC_INITIAL_QUEUE: i64 = -3;
const INITIAL_QUEUE: Queue = Queue::Async(0);
const CPU_AS_GPU: &str = "GW_CPU_AS_GPU";

#[derive(Clone, Copy)]
struct Choice {
    kind: Kind,
    /// The device number for each kind.
    numbers: [usize; Kind::ALL.len()],
}

thread_local! {
    static CHOICE: Cell<Option<Choice>> = const { Cell::new(None) };
    static CONTEXT: Cell<Option<&'static Context>> = const { Cell::new(None) };
    static DEFAULT_QUEUE: Cell<Queue> = const { Cell::new(INITIAL_QUEUE) };
}

static INITIAL: Mutex<Option<Choice>> = Mutex::new(None);
/// The main thread's choice, which other threads start from: an MPI rank picks its GPU once, for all its threads.
static INHERITED: Mutex<Option<Choice>> = Mutex::new(None);

/// The calling thread's device, unless that has to be worked out.
#[inline]
pub fn settled_context() -> Option<&'static Context> {
    openmp::follow_default();
    CONTEXT.get()
}

/// The calling thread's device, started.
#[inline]
pub fn context() -> Result<&'static Context> {
    if let Some(context) = settled_context() {
        return Ok(context);
    }
    if let Some(number) = openmp::take_next() {
        return context::start(openmp::numbered(number)?);
    }
    let context = context::start(device()?)?;
    CONTEXT.set(Some(context));
    Ok(context)
}

/// A device of the current kind, started; the current one for no number.
pub fn context_numbered(number: Option<i64>) -> Result<&'static Context> {
    number.map_or_else(context, |number| context::start(numbered(device()?.kind, number)?))
}

pub fn device() -> Result<DeviceId> {
    device_of(choice()?.kind)
}

/// The device that the thread would use if it turned to `kind`.
pub fn device_of(kind: Kind) -> Result<DeviceId> {
    Ok(DeviceId { kind, number: choice()?.numbers[kind as usize] })
}

fn choice() -> Result<Choice> {
    openmp::follow_default();
    if let Some(choice) = CHOICE.get() {
        return Ok(choice);
    }
    let inherited = *lock(&INHERITED);
    let choice = inherited.map_or_else(initial, Ok)?;
    CHOICE.set(Some(choice));
    Ok(choice)
}

fn initial() -> Result<Choice> {
    let mut initial = lock(&INITIAL);
    if let Some(choice) = *initial {
        return Ok(choice);
    }
    let kind = match settings::text(&["ACC_DEVICE_TYPE", "NV_ACC_DEVICE_TYPE"]) {
        Some((variable, name)) => {
            named_kind(&name).map_err(|error| Error::new(format!("{variable} is `{name}`, but {}", error.message)))?
        }
        None => first_usable(u32::MAX)?,
    };
    let (kind, for_openmp) = openmp::adjust(kind)?;
    let mut choice = Choice { kind, numbers: Default::default() };
    if let Some(number) = settings::number(&["ACC_DEVICE_NUM", "NV_ACC_DEVICE_NUM"], 0)?.or(for_openmp) {
        choice.numbers[kind as usize] = checked(kind, number)?.number;
    }
    Ok(*initial.insert(choice))
}

fn named_kind(name: &str) -> Result<Kind> {
    let kind = match name.to_ascii_lowercase().as_str() {
        "default" => return first_usable(u32::MAX),
        "not_host" => return first_usable(Kind::Nvidia.bit() | Kind::Emu.bit()),
        "nvidia" | "gpu" | "tesla" => Kind::Nvidia,
        "multicore" => Kind::Multicore,
        "emu" => Kind::Emu,
        "host" => Kind::Host,
        _ => bail!("the device types are nvidia, multicore, emu and host"),
    };
    usable_count(kind)?;
    Ok(kind)
}

/// The first kind in `set` that the program was compiled for and the machine has.
pub fn first_usable(set: u32) -> Result<Kind> {
    let compiled = registry::common_devices()? & set;
    let mut failure = Error::new("the program was compiled for no such device; see -acc=LIST");
    for kind in Kind::ALL.into_iter().filter(|kind| compiled & kind.bit() != 0) {
        match kind.count() {
            Ok(_) => return Ok(kind),
            Err(error) if kind == Kind::Nvidia && cuda::is_broken() => return Err(error),
            Err(error) => failure = error,
        }
    }
    Err(failure)
}

/// How many devices of this kind the program can use, or why there are none. Every kernel has code for CPUs.
pub fn usable_count(kind: Kind) -> Result<usize> {
    if !kind.is_cpu() && registry::common_devices()? & kind.bit() == 0 {
        let target = if kind == Kind::Nvidia { "gpu" } else { "emu" };
        bail!("the program was not compiled for the {kind} device; add `{target}` to -acc=LIST");
    }
    kind.count()
}

pub fn default_kind() -> Result<Kind> {
    Ok(initial()?.kind)
}

/// The kind that serves a request for `kind`: a program that runs on the emulator finds its GPU there, and one on
/// CPU cores does if the user says so.
pub fn serving(kind: Kind) -> Result<Kind> {
    let Some(default) = (kind == Kind::Nvidia).then(default_kind).and_then(Result::ok) else { return Ok(kind) };
    let stands_in = default == Kind::Emu || default.is_cpu() && settings::number(&[CPU_AS_GPU], 0)? > Some(0);
    Ok(if stands_in { default } else { kind })
}

/// Adds the way round, for a program that runs on CPU cores and insists on a GPU.
fn with_stand_in(kind: Kind, error: Box<Error>) -> Box<Error> {
    if kind != Kind::Nvidia || !default_kind().is_ok_and(Kind::is_cpu) {
        return error;
    }
    Error::new(format!("{}; with {CPU_AS_GPU}=1 the CPU's cores stand in for it", error.message))
}

fn checked(kind: Kind, number: usize) -> Result<DeviceId> {
    let count = usable_count(kind)?;
    match number {
        // All of a node's cores are one device, whichever number a rank computes for itself.
        _ if kind.is_cpu() => Ok(DeviceId { kind, number: 0 }),
        _ if number < count => Ok(DeviceId { kind, number }),
        _ => bail!("there is no {kind} device number {number}: there are {count}, counted from 0"),
    }
}

/// A negative number means the default device of that kind.
pub fn numbered(kind: Kind, number: i64) -> Result<DeviceId> {
    checked(kind, usize::try_from(number).or_else(|_| initial().map(|choice| choice.numbers[kind as usize]))?)
}

/// Ranks that share a GPU each ask for the device with their own number.
fn wrapped(kind: Kind, number: i64) -> Result<i64> {
    static NOTICE: std::sync::Once = std::sync::Once::new();
    let count = usable_count(kind)? as i64;
    if kind.is_cpu() || number < count {
        return Ok(number);
    }
    let used = number % count;
    let notice = || format!("gangway: note: there is no {kind} device number {number}, so number {used} is used");
    NOTICE.call_once(|| crate::error::print_line(notice()));
    Ok(used)
}

/// Turns the calling thread to a kind of device, and to one of them if a number is given.
pub fn choose(kind: Kind, number: Option<i64>) -> Result {
    // A program whose default device is missing may still ask for one that is there.
    let mut choice = match choice() {
        Err(_) if settings::text(&["ACC_DEVICE_TYPE", "NV_ACC_DEVICE_TYPE"]).is_none() => {
            Choice { kind, numbers: Default::default() }
        }
        choice => choice?,
    };
    usable_count(kind).map_err(|error| with_stand_in(kind, error))?;
    choice.kind = kind;
    let number = number.map(|number| wrapped(kind, number)).transpose()?;
    choice.numbers[kind as usize] = numbered(kind, number.unwrap_or(choice.numbers[kind as usize] as i64))?.number;
    let is_for_a_team = openmp::record_default(choice);
    CHOICE.set(Some(choice));
    CONTEXT.set(None);
    // SAFETY: neither call has preconditions.
    if !is_for_a_team && unsafe { libc::gettid() == libc::getpid() } {
        *lock(&INHERITED) = Some(choice);
    }
    // CUDA libraries follow the thread's current context, so it changes now and not at the next directive.
    if kind == Kind::Nvidia && number.is_some() {
        context()?.device.make_current()?;
    }
    Ok(())
}

/// `init`: turns to the device and starts it.
pub fn init(kind: Kind, number: Option<i64>) -> Result {
    choose(kind, number)?;
    context()?.map_declared()
}

/// `shutdown` of one device, or of all of a kind. A device that was never started is left alone.
pub fn shut_down(kind: Kind, number: Option<i64>) -> Result {
    let is_meant = |id: DeviceId| id.kind == kind && number.is_none_or(|n| kind.is_cpu() || n == id.number as i64);
    context::started().into_iter().filter(|context| is_meant(context.id)).try_for_each(Context::shut_down)
}

/// The API takes an `int`, and Fortran programs name queues after their streams' addresses, which are aligned.
#[inline]
pub fn narrow_queue(argument: i64) -> i32 {
    const FOLDED: i64 = 1 << 29;
    i32::try_from(argument).unwrap_or((FOLDED + (argument >> 4) % FOLDED) as i32)
}

/// The queue that an `async` or `wait` argument names.
#[inline]
pub fn queue(argument: i64) -> Result<Queue> {
    match argument {
        0.. => Ok(Queue::Async(narrow_queue(argument) as u64)),
        ASYNC_SYNC => Ok(Queue::Sync),
        ASYNC_DEFAULT_QUEUE => Ok(DEFAULT_QUEUE.get()),
        ASYNC_INITIAL_QUEUE => Ok(INITIAL_QUEUE),
        _ => bail!("{argument} is not a queue: use a number from 0 up, acc_async_noval or acc_async_sync"),
    }
}

pub fn default_queue() -> Queue {
    DEFAULT_QUEUE.get()
}

pub fn set_default_queue(argument: i64) -> Result {
    DEFAULT_QUEUE.set(queue(argument)?);
    Ok(())
}
