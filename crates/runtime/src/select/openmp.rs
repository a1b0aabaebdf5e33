//! OpenMP's device numbers, and its environment variables.

use super::{CHOICE, CONTEXT, Choice, checked, default_kind, device, first_usable, usable_count};
use crate::device::{DeviceId, Kind, cpu};
use crate::error::{Error, Result, bail};
use crate::{registry, settings};
use gangway_abi::{ABSENT, UnitOptions};
use std::cell::Cell;
use std::ffi::CStr;
use std::sync::OnceLock;

/// `omp_initial_device`
const INITIAL_DEVICE: i64 = -1;

// The `device` clause of the directive that this thread is about to run.
thread_local!(static NEXT: Cell<Option<i64>> = const { Cell::new(None) });

/// False for a program that was compiled with OpenACC alone, whose `target` constructs stay on the host.
fn is_in_use() -> bool {
    let units = registry::units();
    units.is_empty() || units.iter().any(|unit| unit.options.contains(UnitOptions::OPENMP))
}

fn host() -> DeviceId {
    first_usable(Kind::Multicore.bit()).map_or(cpu::CALLING_THREAD, |kind| DeviceId { kind, number: 0 })
}

/// The number of devices, which is also the host's number.
pub fn count() -> Result<usize> {
    let kind = default_kind()?;
    if kind.is_cpu() || !is_in_use() { Ok(0) } else { usable_count(kind) }
}

pub fn numbered(number: i64) -> Result<DeviceId> {
    let kind = default_kind()?;
    match usize::try_from(number) {
        _ if kind.is_cpu() => checked(kind, 0),
        _ if number == INITIAL_DEVICE || number == count()? as i64 => Ok(host()),
        Ok(number) => checked(kind, number),
        Err(_) => bail!("{number} is not a device number"),
    }
}

pub fn current() -> Result<usize> {
    let id = device()?;
    if id.kind.is_cpu() || !is_in_use() { count() } else { Ok(id.number) }
}

pub fn choose(number: i64) -> Result {
    if !is_in_use() {
        return Ok(());
    }
    let id = numbered(number)?;
    if let Some(library) = Libomp::find() {
        LIBOMP.get_or_init(|| library);
    }
    super::choose(id.kind, Some(id.number as i64))
}

/// The default device belongs to a task: the threads of a parallel region start from their parent's, and what they set
/// ends with the region. libomp keeps such a number for each task, so the device is stored there.
struct Libomp {
    get_default: extern "C" fn() -> i32,
    set_default: extern "C" fn(i32),
    level: extern "C" fn() -> i32,
}

/// Set once the program has called `omp_set_default_device`.
static LIBOMP: OnceLock<Libomp> = OnceLock::new();
/// A stored number is this, times one more than the kind, plus the device's. libomp's own initial value is less.
const KIND_STEP: usize = 1 << 16;

thread_local! {
    /// The task's device that the thread's choice last followed.
    static FOLLOWED: Cell<Option<DeviceId>> = const { Cell::new(None) };
    /// The choice to return to in a task that has none.
    static OWN_CHOICE: Cell<Option<Choice>> = const { Cell::new(None) };
}

impl Libomp {
    fn find() -> Option<Self> {
        /// # Safety
        /// `F` must be the type of the function that has this name.
        unsafe fn next<F>(name: &CStr) -> Option<F> {
            // SAFETY: the caller's promise.
            unsafe { std::mem::transmute_copy(&libc::dlsym(libc::RTLD_NEXT, name.as_ptr())) }
        }
        // SAFETY: the types are those of `omp.h`.
        unsafe {
            let (get_default, set_default) = (next(c"omp_get_default_device")?, next(c"omp_set_default_device")?);
            Some(Self { get_default, set_default, level: next(c"omp_get_level")? })
        }
    }
}

fn note_followed(device: Option<DeviceId>) {
    if FOLLOWED.replace(device).is_none() {
        OWN_CHOICE.set(CHOICE.get());
    }
}

/// Makes a new choice the running task's. True if that is a task of a parallel region.
pub(super) fn record_default(choice: Choice) -> bool {
    let Some(library) = LIBOMP.get() else { return false };
    let id = DeviceId { kind: choice.kind, number: choice.numbers[choice.kind as usize] };
    (library.set_default)((KIND_STEP * (id.kind as usize + 1) + id.number) as i32);
    note_followed(Some(id));
    (library.level)() > 0
}

/// Turns the thread to the device of the task that it is now running.
#[inline]
pub(super) fn follow_default() {
    let Some(library) = LIBOMP.get() else { return };
    let stored = (library.get_default)() as usize;
    let kind = Kind::ALL.get((stored / KIND_STEP).wrapping_sub(1));
    let device = kind.map(|&kind| DeviceId { kind, number: stored % KIND_STEP });
    if device != FOLLOWED.get() {
        note_followed(device);
        let mut numbers = CHOICE.get().map(|choice| choice.numbers).unwrap_or_default();
        let turn = |DeviceId { kind, number }| {
            numbers[kind as usize] = number;
            Choice { kind, numbers }
        };
        CHOICE.set(device.map(turn).or(OWN_CHOICE.get()));
        CONTEXT.set(None);
    }
}

pub(super) fn take_next() -> Option<i64> {
    NEXT.take()
}

#[unsafe(no_mangle)]
extern "C" fn __gw_next_device(number: i64) {
    NEXT.set((number != ABSENT).then_some(number));
    // Only a thread with no context at hand looks for the clause.
    CONTEXT.set(None);
}

/// The device to start on, once `OMP_TARGET_OFFLOAD` and `OMP_DEFAULT_DEVICE` have had their say.
pub(super) fn adjust(kind: Kind) -> Result<(Kind, Option<usize>)> {
    if !is_in_use() {
        return Ok((kind, None));
    }
    let policy = settings::text(&["OMP_TARGET_OFFLOAD"]).map(|(_, policy)| policy);
    let kind = match policy.as_deref().map(str::to_ascii_lowercase).as_deref() {
        Some("disabled") if !kind.is_cpu() => host().kind,
        Some("mandatory") if kind.is_cpu() => {
            let reason = match first_usable(Kind::Nvidia.bit()) {
                Ok(_) => format!("ACC_DEVICE_TYPE asks for {kind}"),
                Err(error) => error.message,
            };
            return Err(Error::new(format!("OMP_TARGET_OFFLOAD is `mandatory`, but {reason}")));
        }
        None | Some("default" | "disabled" | "mandatory") => kind,
        Some(other) => bail!("OMP_TARGET_OFFLOAD is `{other}`, but must be `mandatory`, `disabled` or `default`"),
    };
    Ok(match settings::number(&["OMP_DEFAULT_DEVICE"], 0)? {
        Some(number) if !kind.is_cpu() && number == usable_count(kind)? => (host().kind, None),
        number => (kind, number),
    })
}
