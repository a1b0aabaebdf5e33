//! Choosing devices and asking about them.

use super::routines;
use crate::context::Context;
use crate::cuda_fortran::streams;
use crate::device::cuda::{self, Cuda};
use crate::device::{self, DeviceId, Kind, Queue, cpu};
use crate::error::{Result, bail};
use crate::registry::has_option;
use crate::sync::lock;
use crate::{context, select};
use gangway_abi::UnitOptions;
use std::collections::BTreeSet;
use std::ffi::{CString, c_char};
use std::sync::Mutex;

// `acc_device_t`
const NONE: i32 = 0;
const DEFAULT: i32 = 1;
const HOST: i32 = 2;
const NOT_HOST: i32 = 3;
const NVIDIA: i32 = 4;
const MULTICORE: i32 = 6;
const EMU: i32 = 7;
const CURRENT: i32 = 10;

// `acc_device_property_t`
const MEMORY: i32 = 1;
const FREE_MEMORY: i32 = 2;
const SHARED_MEMORY_SUPPORT: i32 = 3;
const NAME: i32 = 0x10001;
const VENDOR: i32 = 0x10002;
const DRIVER: i32 = 0x10003;

/// The kind that an `acc_device_t` means. The two broad types mean the current device if it is one of theirs.
fn kind(device_type: i32) -> Result<Kind> {
    let current = || select::device().map(|device| device.kind);
    match device_type {
        DEFAULT => select::default_kind(),
        CURRENT => current(),
        HOST => Ok(current()
            .ok()
            .filter(|kind| kind.is_cpu())
            .unwrap_or_else(|| select::first_usable(Kind::Multicore.bit()).unwrap_or(Kind::Host))),
        NOT_HOST => match current() {
            Ok(kind) if !kind.is_cpu() => Ok(kind),
            _ => select::first_usable(Kind::Nvidia.bit() | Kind::Emu.bit()),
        },
        NVIDIA => select::serving(Kind::Nvidia),
        MULTICORE => Ok(Kind::Multicore),
        EMU => Ok(Kind::Emu),
        _ => bail!("there is no device of type {device_type}"),
    }
}

impl Kind {
    /// Its `acc_device_t`.
    pub(crate) fn device_type(self) -> i32 {
        match self {
            Kind::Nvidia => NVIDIA,
            Kind::Emu => EMU,
            Kind::Multicore | Kind::Host => HOST,
        }
    }
}

/// The device that a query names, if there is one.
fn queried(number: i32, device_type: i32) -> Option<DeviceId> {
    let kind = kind(device_type).ok()?;
    if device_type == CURRENT { select::device_of(kind) } else { select::numbered(kind, number.into()) }.ok()
}

/// A copy of `text` that lasts as long as the process.
fn intern(text: &str) -> *const c_char {
    static STRINGS: Mutex<BTreeSet<CString>> = Mutex::new(BTreeSet::new());
    let (mut strings, string) = (lock(&STRINGS), CString::new(text).unwrap_or_default());
    strings.insert(string.clone());
    strings.get(&string).map_or(std::ptr::null(), |kept| kept.as_ptr())
}

fn with_cuda<T: Default>(ask: impl FnOnce(&Cuda) -> Result<T>) -> Result<T> {
    let context: &Context = select::context()?;
    context.device.make_current()?;
    context.device.as_cuda().map_or(Ok(T::default()), ask)
}

/// The calling thread's gang, and how many there are, along each axis.
fn place_of_gang() -> ([u64; 3], [u64; 3]) {
    // SAFETY: the record lasts while its gang runs.
    let gang = unsafe { &*cpu::current_gang() };
    (gang.index, gang.count)
}

routines! { origin;
    fn acc_get_num_devices(device_type: i32) -> i32 {
        // A program that is told of no GPU goes on without one, so a broken driver is an error here too.
        match kind(device_type).and_then(select::usable_count) {
            Err(error) if cuda::is_broken() && select::device().is_err() => Err(error),
            count => Ok(count.unwrap_or(0) as i32),
        }
    }

    fn acc_set_device_type(device_type: i32) { select::choose(kind(device_type)?, None) }

    fn acc_get_device_type() -> i32 { Ok(select::device()?.kind.device_type()) }

    fn acc_set_device_num(number: i32, device_type: i32) {
        select::choose(kind(if device_type == NONE { CURRENT } else { device_type })?, Some(number.into()))
    }

    fn acc_get_device_num(device_type: i32) -> i32 {
        kind(device_type).map_or(Ok(-1), |kind| Ok(select::device_of(kind)?.number as i32))
    }

    fn acc_get_property(number: i32, device_type: i32, property: i32) -> usize {
        let Some(id) = queried(number, device_type) else { return Ok(0) };
        match property {
            MEMORY => Ok(device::properties(id)?.memory),
            FREE_MEMORY => context::settle_chains().and_then(|()| context::start(id)?.device.free_memory()),
            SHARED_MEMORY_SUPPORT => Ok(id.kind.is_cpu().into()),
            _ => Ok(0),
        }
    }

    fn acc_get_property_string(number: i32, device_type: i32, property: i32) -> *const c_char {
        let Some(id) = queried(number, device_type) else { return Ok(std::ptr::null()) };
        let properties = device::properties(id)?;
        Ok(match property {
            NAME => intern(&properties.name),
            VENDOR => intern(properties.vendor),
            DRIVER => intern(&properties.driver),
            _ => std::ptr::null(),
        })
    }

    fn acc_init(device_type: i32) { select::init(kind(device_type)?, None) }
    fn acc_init_device(number: i32, device_type: i32) { select::init(kind(device_type)?, Some(number.into())) }
    fn acc_shutdown(device_type: i32) { kind(device_type).map_or(Ok(()), |kind| select::shut_down(kind, None)) }

    fn acc_shutdown_device(number: i32, device_type: i32) {
        kind(device_type).map_or(Ok(()), |kind| select::shut_down(kind, Some(number.into())))
    }

    /// For host code and CPU kernels. GPU images have their own.
    fn acc_on_device(device_type: i32) -> i32 {
        let is_kernel_of_that_type = matches!(device_type, MULTICORE | CURRENT | DEFAULT) && cpu::is_in_kernel();
        Ok((device_type == HOST || is_kernel_of_that_type).into())
    }

    /// On a CPU a gang is a block of one thread.
    fn __pgi_gangidx() -> i32 {
        let (index, count) = place_of_gang();
        Ok((index[0] + count[0] * (index[1] + count[1] * index[2])) as i32)
    }
    fn __pgi_blockidx(axis: i32) -> i32 { Ok(place_of_gang().0[axis.clamp(1, 3) as usize - 1] as i32) }
    fn __pgi_workeridx() -> i32 { Ok(0) }
    fn __pgi_vectoridx() -> i32 { Ok(0) }
    fn __pgi_threadidx(_axis: i32) -> i32 { Ok(0) }

    fn acc_get_current_cuda_device() -> usize { with_cuda(|cuda| Ok(cuda.device as usize)) }
    fn acc_get_current_cuda_context() -> usize { with_cuda(|cuda| Ok(cuda.context)) }
    fn acc_get_cuda_stream(queue: i32) -> usize {
        crate::deferred::expose_all()?;
        let queue = select::queue(queue.into())?;
        let handle = match (with_cuda(|cuda| cuda.exposed_stream(queue))?, queue) {
            // CUDA Fortran orders its work by the handle on any device.
            (0, Queue::Async(queue)) if has_option(UnitOptions::CUDA) => streams::handle_of(queue)?.unwrap_or(streams::made_up_handle(queue)),
            (handle, _) => handle,
        };
        streams::note(queue, handle).map(|()| handle)
    }

    fn acc_set_cuda_stream(queue: i32, stream: usize) -> i32 {
        crate::deferred::expose_all()?;
        let queue = select::queue(queue.into())?;
        streams::note(queue, stream)?;
        with_cuda(|cuda| cuda.set_stream(queue, stream).map(|()| 1))
    }
}
