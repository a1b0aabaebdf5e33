//! The program's heap under `-gpu=managed` and `-gpu=pinned`. The link step routes the program's allocations here.
//!
//! It serves only programs that run on a GPU or the emulator. Otherwise, and when it has no room, it gives null, and the
//! caller turns to the C library. Its records are in ordinary memory, so allocating moves no page off the GPU.

mod arena;
mod owners;
pub mod unified;

use crate::cuda_fortran::{memory, streams};
use crate::device::{Kind, cuda};
use crate::error::{Origin, Result, guard, stop};
use crate::sync::lock;
use crate::{ending, select};
use arena::Arena;
use gangway_abi::UnitOptions;
use std::ops::Range;
use std::sync::{LazyLock, Mutex};

/// Programs keep pointers to just outside their arrays: past the end, or before the start to count from 1.
const NEAR: usize = 64 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Backing {
    Managed,
    Pinned,
    /// Ordinary memory that the emulator takes for managed.
    Emulated,
}

impl Backing {
    const ALL: [Self; 3] = [Self::Managed, Self::Pinned, Self::Emulated];

    fn arena(self) -> &'static Mutex<Arena> {
        static ARENAS: LazyLock<[Mutex<Arena>; 3]> = LazyLock::new(|| Backing::ALL.map(Arena::new).map(Mutex::new));
        &ARENAS[self as usize]
    }

    /// A thread that has turned to the host for a while still allocates for the program's own device.
    fn wanted(options: UnitOptions) -> Option<Self> {
        let current = select::device().ok()?.kind;
        match (
            if current.is_cpu() { select::default_kind().ok()? } else { current },
            options.contains(UnitOptions::MANAGED),
        ) {
            (Kind::Nvidia, true) => Some(Self::Managed),
            (Kind::Nvidia, false) => Some(Self::Pinned),
            (Kind::Emu, true) => Some(Self::Emulated),
            _ => None,
        }
    }

    fn obtain(self, bytes: usize) -> Result<Option<usize>> {
        if self != Self::Emulated {
            return cuda::sharing::allocate(select::device_of(Kind::Nvidia)?.number, bytes, self == Self::Pinned);
        }
        let (access, kind) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        // SAFETY: this maps fresh memory wherever the system likes.
        let region = unsafe { libc::mmap(std::ptr::null_mut(), bytes, access, kind, -1, 0) };
        Ok((region != libc::MAP_FAILED).then_some(region as usize))
    }

    fn release(self, region: Range<usize>) -> Result {
        if self != Self::Emulated {
            return cuda::sharing::release(select::device_of(Kind::Nvidia)?.number, region.start, self == Self::Pinned);
        }
        // SAFETY: `obtain` mapped the region, and nothing in it is allocated.
        unsafe { libc::munmap(region.start as *mut _, region.len()) };
        Ok(())
    }
}

/// Whether kernels use this address as it is, so that data clauses have nothing to do.
#[inline]
pub fn is_managed(address: usize) -> bool {
    matches!(owners::of(address), Some(Backing::Managed | Backing::Emulated))
}

/// Whether kernels use this address as it is, because it is managed or because all memory is unified.
#[inline]
pub fn is_shared(address: usize) -> bool {
    unified::is_on() || is_managed(address)
}

/// Whether a pointer to data of unknown extent may mean managed memory.
pub fn is_near_managed(pointer: usize) -> bool {
    [pointer, pointer.wrapping_add(NEAR), pointer.wrapping_sub(NEAR)].into_iter().any(is_managed)
}

pub fn is_managed_by_cuda(address: usize) -> bool {
    owners::of(address) == Some(Backing::Managed)
}

pub fn is_pinned(address: usize) -> bool {
    owners::of(address) == Some(Backing::Pinned)
}

/// The managed allocation that holds all of these bytes.
pub fn managed_holding(address: usize, bytes: usize) -> Option<Range<usize>> {
    let backing = owners::of(address).filter(|&backing| backing != Backing::Pinned)?;
    lock(backing.arena()).last_from(address).filter(|found| address.saturating_add(bytes) <= found.end)
}

/// `alignment` is a power of two.
#[unsafe(no_mangle)]
extern "C" fn __gw_heap_allocate(options: UnitOptions, bytes: usize, alignment: usize) -> usize {
    allocate(options, bytes, alignment)
}

pub fn allocate(options: UnitOptions, bytes: usize, alignment: usize) -> usize {
    let Some(backing) = Backing::wanted(options) else { return 0 };
    let outcome = lock(backing.arena()).allocate(bytes, alignment);
    match outcome {
        Ok(address) => address.unwrap_or(0),
        // Exit handlers still allocate, when the driver may have gone.
        Err(_) if ending::has_ended() => 0,
        Err(error) => stop(Origin::Routine("malloc"), &error.message),
    }
}

/// Every `free` of the process asks this, the runtime's own too, so it takes no lock for ordinary memory. CUDA
/// Fortran's device blocks count, since Flang frees them like any other.
#[unsafe(no_mangle)]
extern "C" fn __gw_heap_owns(address: usize) -> bool {
    owners::of(address).is_some() || memory::is_block(address)
}

/// Acts on a block that the heap owns. The arena is unlocked before a failure stops the program.
fn with_block<T>(routine: &'static str, address: usize, act: impl FnOnce(&mut Arena) -> Option<T>) -> T {
    let outcome = owners::of(address).and_then(|backing| act(&mut lock(backing.arena())));
    outcome.unwrap_or_else(|| stop(routine, &format!("{address:#x} is not the start of allocated memory")))
}

#[unsafe(no_mangle)]
extern "C" fn __gw_heap_free(address: usize) {
    streams::forget_array(address);
    if owners::of(address).is_none() {
        return guard(Origin::Routine("deallocate"), || memory::free_block(address));
    }
    with_block("free", address, |arena| arena.free(address));
}

#[unsafe(no_mangle)]
extern "C" fn __gw_heap_size(address: usize) -> usize {
    with_block("realloc", address, |arena| arena.last_from(address).filter(|found| found.start == address)).len()
}

/// Changes a block's size, if it can stay where it is.
#[unsafe(no_mangle)]
extern "C" fn __gw_heap_resize(address: usize, bytes: usize) -> bool {
    with_block("realloc", address, |arena| arena.resize(address, bytes))
}
