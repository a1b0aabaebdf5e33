//! What tiling needs to know of the caches, and of where the program's variables are.

use super::reach::overlap;
use std::ffi::{c_int, c_void};
use std::ops::Range;

/// Where the system does not say.
const USUAL_CACHE_BYTES: usize = 1 << 20;

/// The bytes that one thread can count on: its share of the second level, and half its share of the third, which others use too.
pub fn cache_bytes() -> usize {
    let share = |index: usize| {
        let read =
            |name| std::fs::read_to_string(format!("/sys/devices/system/cpu/cpu0/cache/index{index}/{name}")).ok();
        let (level, kibibytes) = (read("level")?, read("size")?.trim().strip_suffix('K')?.parse::<usize>().ok()?);
        let sharers: u32 = read("shared_cpu_map")?.chars().filter_map(|it| it.to_digit(16)).map(u32::count_ones).sum();
        let part = ["2", "3"].iter().position(|&each| each == level.trim())? + 1;
        Some((kibibytes << 10) / sharers.max(1) as usize / part)
    };
    Some((0..4).filter_map(share).sum()).filter(|&bytes| bytes > 0).unwrap_or(USUAL_CACHE_BYTES)
}

fn own_stack() -> Option<Range<usize>> {
    // SAFETY: the attributes are read only if they were filled in, and are then destroyed.
    unsafe {
        let (mut attributes, mut start, mut bytes) = (std::mem::zeroed(), std::ptr::null_mut(), 0);
        (libc::pthread_getattr_np(libc::pthread_self(), &mut attributes) == 0).then_some(())?;
        libc::pthread_attr_getstack(&attributes, &mut start, &mut bytes);
        libc::pthread_attr_destroy(&mut attributes);
        Some(start as usize..start as usize + bytes)
    }
}

/// Whether a local variable of this thread, or a global one, may be in this memory.
pub fn may_hold_variables(mut range: Range<usize>) -> bool {
    unsafe extern "C" fn meets(library: *mut libc::dl_phdr_info, _: usize, range: *mut c_void) -> c_int {
        // SAFETY: the C library passes a record of its own, and what it was given.
        let (library, range) = unsafe { (&*library, &*range.cast::<Range<usize>>()) };
        // SAFETY: likewise.
        let segments = unsafe { std::slice::from_raw_parts(library.dlpi_phdr, library.dlpi_phnum.into()) };
        c_int::from(segments.iter().any(|each| {
            let start = match each.p_type {
                libc::PT_LOAD => (library.dlpi_addr + each.p_vaddr) as usize,
                libc::PT_TLS => library.dlpi_tls_data as usize,
                _ => return false,
            };
            overlap(&(start..start + each.p_memsz as usize), range)
        }))
    }
    thread_local!(static STACK: Option<Range<usize>> = own_stack());
    // A fiber's stack may be anywhere.
    let here = &raw const range as usize;
    STACK.with(|stack| stack.as_ref().is_none_or(|stack| !stack.contains(&here) || overlap(stack, &range)))
        // SAFETY: the range outlasts the call.
        || unsafe { libc::dl_iterate_phdr(Some(meets), (&raw mut range).cast()) != 0 }
}
