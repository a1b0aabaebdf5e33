//! OpenMP's device routines. They take the place of libomp's, which know of no device.
//!
//! The devices are those of the kind that the program starts on, if that has its own memory. The host's cores, where
//! the program may run as well, are OpenMP's initial device, whose number comes after theirs.

use super::routines;
use crate::context::{self, Work};
use crate::data::Section;
use crate::device::{Queue, Span, cpu, host_bytes};
use crate::error::{Origin, Result};
use crate::heap;
use crate::select::{self, openmp};
use std::ffi::CStr;

const SUCCESS: i32 = 0;
const FAILURE: i32 = -1;

fn work_on(origin: Origin, number: i32) -> Result<Work> {
    Ok(context::start(openmp::numbered(number.into())?)?.work(origin, Queue::Sync))
}

/// Runs a call on a device, and leaves CUDA libraries on the thread's own.
fn on_device<T>(origin: Origin, number: i32, call: impl FnOnce(Work) -> Result<T>) -> Result<T> {
    let work = work_on(origin, number)?;
    let is_other = !work.context.id.kind.is_cpu() && work.context.id != select::device()?;
    let result = call(work)?;
    if is_other {
        select::context()?.device.make_current()?;
    }
    Ok(result)
}

fn mapped(origin: Origin, host: usize, number: i32) -> Result<Option<usize>> {
    on_device(origin, number, |work| work.complete(|mapper| Ok(mapper.device_address(host..host))))
}

/// Copies between addresses, each with its device's number.
fn copy(origin: Origin, (to, to_device): (usize, i32), (from, from_device): (usize, i32), bytes: usize) -> Result {
    let is_host = |number: i32| openmp::numbered(number.into()).map(|id| id.kind.is_cpu());
    let run = |number, start: &dyn Fn(&Work) -> Result| {
        on_device(origin, number, |mut work| start(&work).and_then(|()| work.wait()))
    };
    match (is_host(to_device)?, is_host(from_device)?) {
        _ if bytes == 0 => Ok(()),
        (true, true) => run(to_device, &|work| work.device().copy(to, from, bytes, Queue::Sync)),
        _ if to_device == from_device => run(to_device, &|work| work.device().copy(to, from, bytes, Queue::Sync)),
        (false, true) => run(to_device, &|work| work.device().upload(Span::contiguous(from, to, bytes), Queue::Sync)),
        (true, false) => {
            run(from_device, &|work| work.device().download(Span::contiguous(to, from, bytes), Queue::Sync))
        }
        (false, false) => {
            let mut buffer = vec![0_u8; bytes];
            let staged = (buffer.as_mut_ptr() as usize, openmp::count()? as i32);
            copy(origin, staged, (from, from_device), bytes)?;
            copy(origin, (to, to_device), staged, bytes)
        }
    }
}

/// One side of a rectangular copy.
#[derive(Clone, Copy)]
struct Side<'a> {
    address: usize,
    device: i32,
    offsets: &'a [usize],
    extents: &'a [usize],
}

impl Side<'_> {
    /// Row `index` of the outermost dimension.
    fn row(self, index: usize, element: usize) -> Self {
        let stride = element * self.extents[1..].iter().product::<usize>();
        let address = self.address + (self.offsets[0] + index) * stride;
        Self { address, offsets: &self.offsets[1..], extents: &self.extents[1..], ..self }
    }
}

fn copy_box(origin: Origin, to: Side, from: Side, element: usize, volume: &[usize]) -> Result {
    if let [count] = *volume {
        let [to, from] = [to, from].map(|side| (side.row(0, element).address, side.device));
        return copy(origin, to, from, count * element);
    }
    (0..volume[0])
        .try_for_each(|row| copy_box(origin, to.row(row, element), from.row(row, element), element, &volume[1..]))
}

/// # Safety
/// `address` must hold `count` sizes.
unsafe fn sizes(address: usize, count: usize) -> Vec<usize> {
    // SAFETY: the caller's promise.
    let (words, _) = unsafe { host_bytes(address, count * size_of::<usize>()) }.as_chunks();
    words.iter().copied().map(usize::from_ne_bytes).collect()
}

/// The running gang's answer in a CPU kernel, and else libomp's, for the host's own `teams`.
fn about_teams(name: &CStr, of_gang: impl FnOnce(&gangway_abi::kernel::Gang) -> u64) -> i32 {
    // SAFETY: the record lasts while its gang runs, and libomp's routine of this name has this type.
    unsafe {
        let in_libomp =
            if cpu::is_in_kernel() { std::ptr::null_mut() } else { libc::dlsym(libc::RTLD_NEXT, name.as_ptr()) };
        let in_libomp: Option<extern "C" fn() -> i32> = std::mem::transmute(in_libomp);
        in_libomp.map_or_else(|| of_gang(&*cpu::current_gang()) as i32, |routine| routine())
    }
}

fn wait_for_tasks(dependences: i32) {
    // SAFETY: libomp's routines of these names have these types, and need no source location.
    unsafe {
        let thread: Option<extern "C" fn(usize) -> i32> =
            std::mem::transmute(libc::dlsym(libc::RTLD_DEFAULT, c"__kmpc_global_thread_num".as_ptr()));
        let wait: Option<extern "C" fn(usize, i32) -> i32> =
            std::mem::transmute(libc::dlsym(libc::RTLD_DEFAULT, c"__kmpc_omp_taskwait".as_ptr()));
        if let Some((thread, wait)) = thread.zip(wait).filter(|_| dependences > 0) {
            wait(0, thread(0));
        }
    }
}

routines! { origin;
    fn omp_get_num_devices() -> i32 { Ok(openmp::count()? as i32) }
    fn omp_get_initial_device() -> i32 { Ok(openmp::count()? as i32) }
    fn omp_get_device_num() -> i32 { Ok(openmp::count()? as i32) }
    fn omp_get_default_device() -> i32 { Ok(openmp::current()? as i32) }
    fn omp_set_default_device(number: i32) { openmp::choose(number.into()) }
    fn omp_get_team_num() -> i32 { Ok(about_teams(c"omp_get_team_num", |gang| gang.index[0])) }
    fn omp_get_num_teams() -> i32 { Ok(about_teams(c"omp_get_num_teams", |gang| gang.count[0])) }

    // For Fortran programs that declare these themselves, without `omp_lib`.
    fn omp_get_num_devices_() -> i32 { Ok(openmp::count()? as i32) }
    fn omp_get_initial_device_() -> i32 { Ok(openmp::count()? as i32) }
    fn omp_get_default_device_() -> i32 { Ok(openmp::current()? as i32) }
    fn omp_set_default_device_(number: &i32) { openmp::choose((*number).into()) }
    fn omp_get_team_num_() -> i32 { Ok(about_teams(c"omp_get_team_num", |gang| gang.index[0])) }
    fn omp_get_num_teams_() -> i32 { Ok(about_teams(c"omp_get_num_teams", |gang| gang.count[0])) }

    fn omp_target_alloc(bytes: usize, number: i32) -> usize {
        let allocate = |work: Work| match heap::unified::allocate(bytes) {
            Some(address) => Ok(address),
            None => Ok(work.context.allocate(bytes)?.unwrap_or(0)),
        };
        if bytes == 0 { Ok(0) } else { on_device(origin, number, allocate) }
    }

    fn omp_target_free(address: usize, number: i32) {
        // Nothing tells which queues have used the memory.
        let free = |work: Work| {
            work.device().wait_all()?;
            if heap::unified::free(address) { Ok(()) } else { work.device().free(address, Queue::Sync) }
        };
        if address == 0 { Ok(()) } else { on_device(origin, number, free) }
    }

    fn omp_target_is_present(host: usize, number: i32) -> i32 { Ok(mapped(origin, host, number)?.is_some().into()) }
    fn omp_get_mapped_ptr(host: usize, number: i32) -> usize {
        on_device(origin, number, |work| work.complete(|mapper| mapper.device_pointer(host)))
    }

    fn omp_target_is_accessible(host: usize, _bytes: usize, number: i32) -> i32 {
        on_device(origin, number, |work| Ok((work.context.id.kind.is_cpu() || heap::is_shared(host)).into()))
    }

    fn omp_target_memcpy(
        to: usize, from: usize, bytes: usize, to_offset: usize, from_offset: usize, to_device: i32, from_device: i32
    ) -> i32 {
        if to == 0 || from == 0 {
            return Ok(FAILURE);
        }
        copy(origin, (to + to_offset, to_device), (from + from_offset, from_device), bytes).map(|()| SUCCESS)
    }

    fn omp_target_memcpy_rect(
        to: usize, from: usize, element: usize, rank: i32, volume: usize, to_offsets: usize, from_offsets: usize,
        to_extents: usize, from_extents: usize, to_device: i32, from_device: i32
    ) -> i32 {
        // Two null addresses ask for the highest rank.
        if to == 0 || from == 0 || rank < 1 {
            return Ok(if to == 0 && from == 0 { i32::MAX } else { FAILURE });
        }
        // SAFETY: the routine's contract.
        let [volume, to_offsets, from_offsets, to_extents, from_extents] =
            [volume, to_offsets, from_offsets, to_extents, from_extents].map(|list| unsafe { sizes(list, rank as usize) });
        let to = Side { address: to, device: to_device, offsets: &to_offsets, extents: &to_extents };
        let from = Side { address: from, device: from_device, offsets: &from_offsets, extents: &from_extents };
        copy_box(origin, to, from, element, &volume).map(|()| SUCCESS)
    }

    // These copy at once, when the tasks that they may depend on have finished.
    fn omp_target_memcpy_async(
        to: usize, from: usize, bytes: usize, to_offset: usize, from_offset: usize, to_device: i32, from_device: i32,
        dependences: i32
    ) -> i32 {
        wait_for_tasks(dependences);
        // SAFETY: the two routines have one contract.
        Ok(unsafe { omp_target_memcpy(to, from, bytes, to_offset, from_offset, to_device, from_device) })
    }

    fn omp_target_memcpy_rect_async(
        to: usize, from: usize, element: usize, rank: i32, volume: usize, to_offsets: usize, from_offsets: usize,
        to_extents: usize, from_extents: usize, to_device: i32, from_device: i32, dependences: i32
    ) -> i32 {
        wait_for_tasks(dependences);
        // SAFETY: likewise.
        Ok(unsafe { omp_target_memcpy_rect(
            to, from, element, rank, volume, to_offsets, from_offsets, to_extents, from_extents, to_device, from_device
        ) })
    }

    fn omp_target_associate_ptr(host: usize, device: usize, bytes: usize, offset: usize, number: i32) -> i32 {
        if host == 0 || device == 0 || bytes == 0 || openmp::numbered(number.into())?.kind.is_cpu() {
            return Ok(FAILURE);
        }
        if let Some(present) = mapped(origin, host, number)? {
            return Ok(if present == device + offset { SUCCESS } else { FAILURE });
        }
        let range = Section::contiguous(host, bytes).range();
        on_device(origin, number, |work| work.complete(|mapper| mapper.map_onto(range, device + offset))).map(|()| SUCCESS)
    }

    fn omp_target_disassociate_ptr(host: usize, number: i32) -> i32 {
        on_device(origin, number, |work| work.complete(|mapper| Ok(mapper.unmap(host).map_or(FAILURE, |()| SUCCESS))))
    }
}
