//! The program's own allocations of device, managed and pinned memory.

use super::{INVALID_VALUE, OUT_OF_MEMORY, SUCCESS, Status, copies, fail};
use crate::context::Context;
use crate::data::descriptor::Descriptor;
use crate::device::Queue;
use crate::error::{Origin, Result, bail, guard};
use crate::sync::lock;
use crate::{ending, heap, interop, select};
use gangway_abi::UnitOptions;
use std::cell::Cell;
use std::collections::BTreeMap;
use std::ffi::c_char;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering};

/// The values of `gw__host` and its kin.
#[repr(i32)]
#[derive(Clone, Copy, PartialEq, Eq)]
#[allow(dead_code, reason = "Fortran makes the values")]
pub enum Memory {
    Host,
    Device,
    Managed,
    Pinned,
}

/// CUDA's own, which programs count on for wide loads.
const ALIGNMENT: usize = 256;
/// Flang ends a pointer's target with the complement of its address, and looks for that in `deallocate`.
const FOOTER_BYTES: usize = size_of::<usize>();

/// The device blocks, which `free` must know from all other memory.
static BLOCKS: Mutex<BTreeMap<usize, &'static Context>> = Mutex::new(BTreeMap::new());
/// How many of them have each hash, which spares nearly every `free` the lock.
static COUNTS: [AtomicU32; 1 << 12] = [const { AtomicU32::new(0) }; _];
// The map frees its own nodes.
thread_local!(static HOLDS_BLOCKS: Cell<bool> = const { Cell::new(false) });

fn count(address: usize) -> &'static AtomicU32 {
    &COUNTS[address.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (usize::BITS - COUNTS.len().ilog2())]
}

fn with_blocks<T>(act: impl FnOnce(&mut BTreeMap<usize, &'static Context>) -> T) -> T {
    HOLDS_BLOCKS.set(true);
    let result = act(&mut lock(&BLOCKS));
    HOLDS_BLOCKS.set(false);
    result
}

#[inline]
pub fn is_block(address: usize) -> bool {
    address.is_multiple_of(ALIGNMENT)
        && count(address).load(Ordering::Relaxed) > 0
        && !HOLDS_BLOCKS.get()
        && with_blocks(|blocks| blocks.contains_key(&address))
}

/// As `cudaFree` does, this waits for the device, since nothing tells which streams use the memory.
pub fn free_block(address: usize) -> Result {
    let Some(context) = with_blocks(|blocks| blocks.remove(&address)) else { return Ok(()) };
    count(address).fetch_sub(1, Ordering::Relaxed);
    if ending::has_ended() {
        return Ok(());
    }
    context.device.wait_all().and_then(|()| context.device.free(address, Queue::Sync))
}

/// `None` if ordinary memory will do, and 0 if there is no room.
fn allocate(memory: Memory, bytes: usize) -> Result<Option<usize>> {
    let context = select::context()?;
    let from_heap = |options| Some(heap::allocate(options, bytes, ALIGNMENT));
    Ok(match memory {
        _ if context.id.kind.is_cpu() => None,
        Memory::Host => None,
        Memory::Pinned => from_heap(UnitOptions::PINNED).filter(|&address| address != 0),
        Memory::Managed => from_heap(UnitOptions::MANAGED),
        Memory::Device => {
            let address = context.allocate(bytes.max(1))?;
            if let Some(address) = address {
                count(address).fetch_add(1, Ordering::Relaxed);
                with_blocks(|blocks| blocks.insert(address, context));
            }
            Some(address.unwrap_or(0))
        }
    })
}

/// The bytes of an allocation, and where a footer would be.
fn sizes(object: Descriptor) -> (usize, usize) {
    let bytes = object.element_count() * object.element_bytes();
    (bytes, bytes.next_multiple_of(FOOTER_BYTES).max(FOOTER_BYTES))
}

/// Gives the object another block, which has room for a footer.
fn move_to(origin: Origin, object: Descriptor, new: usize, is_for_host: bool, has_values: bool) -> Result {
    let (old, (bytes, _)) = (object.base(), sizes(object));
    if has_values {
        copies::copy_bytes(origin, [new, old], bytes, Queue::Sync)?;
    }
    // SAFETY: the program passed the variable's own descriptor, whose block came from `malloc` or from here.
    unsafe {
        if is_for_host && object.is_pointer() {
            ((new + bytes.next_multiple_of(FOOTER_BYTES)) as *mut usize).write(!new);
        }
        (object.address() as *mut usize).write(new);
        libc::free(old as *mut _);
    }
    Ok(())
}

fn place(origin: Origin, object: Descriptor, memory: Memory, has_values: bool) -> Result<Status> {
    let old = object.base();
    if old == 0 || is_block(old) || memory != Memory::Device && (heap::is_managed(old) || heap::is_pinned(old)) {
        return Ok(SUCCESS);
    }
    let (bytes, footer) = sizes(object);
    let is_for_host = memory != Memory::Device;
    match allocate(memory, if is_for_host && object.is_pointer() { footer + FOOTER_BYTES } else { bytes })? {
        Some(0) => fail(OUT_OF_MEMORY),
        Some(new) => move_to(origin, object, new, is_for_host, has_values).map(|()| SUCCESS),
        None => Ok(SUCCESS),
    }
}

#[unsafe(no_mangle)]
extern "C" fn __gw_cuda_try_placing(object: Descriptor, memory: Memory, has_values: i32) -> Status {
    let origin = Origin::Routine("allocate");
    guard(origin, || place(origin, object, memory, has_values != 0))
}

#[unsafe(no_mangle)]
extern "C" fn __gw_cuda_place(object: Descriptor, memory: Memory, has_values: i32, line: *const c_char) {
    let origin = interop::routine(line);
    guard(origin, || match place(origin, object, memory, has_values != 0)? {
        SUCCESS => Ok(()),
        _ => bail!("out of memory: the device has no room for {} bytes", sizes(object).0),
    })
}

#[unsafe(no_mangle)]
extern "C" fn __gw_cuda_bring_back(object: Descriptor, has_values: i32, line: *const c_char) {
    let origin = interop::routine(line);
    guard(origin, || {
        if !is_block(object.base()) {
            return Ok(());
        }
        // SAFETY: `malloc` has no preconditions.
        match unsafe { libc::malloc(sizes(object).1 + FOOTER_BYTES) } as usize {
            0 => bail!("out of memory on the host"),
            new => move_to(origin, object, new, true, has_values != 0),
        }
    })
}

#[unsafe(no_mangle)]
extern "C" fn __gw_cuda_malloc(result: &mut usize, memory: Memory, bytes: usize) -> Status {
    guard(Origin::Routine("cudaMalloc"), || {
        // SAFETY: the alignment is a power of two.
        *result = allocate(memory, bytes)?.unwrap_or_else(|| unsafe { libc::memalign(ALIGNMENT, bytes) } as usize);
        if *result == 0 { fail(OUT_OF_MEMORY) } else { Ok(SUCCESS) }
    })
}

#[unsafe(no_mangle)]
extern "C" fn __gw_cuda_free(address: usize) -> Status {
    guard(Origin::Routine("cudaFree"), || {
        if !is_block(address) && interop::owner(address).is_some() {
            return fail(INVALID_VALUE);
        }
        select::context()?.device.wait_all()?;
        // SAFETY: the program's promise. The link step's `free` knows the blocks that are not the C library's.
        unsafe { libc::free(address as *mut _) };
        Ok(SUCCESS)
    })
}

#[unsafe(no_mangle)]
extern "C" fn __gw_cuda_allocate_array(object: Descriptor, memory: Memory, count: usize) -> Status {
    let mut address = 0;
    let status = __gw_cuda_malloc(&mut address, memory, count.saturating_mul(object.element_bytes()));
    // SAFETY: the program passed the variable's own descriptor, of rank 1.
    unsafe { object.aim_at(address, count) };
    status
}

#[unsafe(no_mangle)]
extern "C" fn __gw_cuda_free_array(object: Descriptor) -> Status {
    let status = __gw_cuda_free(object.base());
    // SAFETY: as above.
    unsafe { object.aim_at(0, 0) };
    status
}
