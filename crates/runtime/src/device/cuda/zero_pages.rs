//! Memory that has been read and never written, such as an uploaded block from `calloc`.
//!
//! Linux maps all of it to one page of zeros. Each first write then interrupts every core that the process runs on,
//! which makes a download by many threads six times slower than one into memory that was never touched.

use crate::device::{Span, host_bytes};
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::LazyLock;

const PAGE: usize = 4096;
const SMALLEST: usize = 16 * PAGE;
/// Bits of a page's entry in `pagemap`.
const PRESENT: u64 = 1 << 63;
const FILE_OR_SHARED: u64 = 1 << 61;
const EXCLUSIVE: u64 = 1 << 56;

/// Whether these pages are private, mapped, and not yet the process's own. A pinned page never is so.
fn are_borrowed(address: usize, pages: usize) -> bool {
    static PAGE_MAP: LazyLock<Option<File>> = LazyLock::new(|| File::open("/proc/self/pagemap").ok());
    let mut entries = vec![[0; 8]; pages];
    let mut read = |map: &File| map.read_exact_at(entries.as_flattened_mut(), (address / PAGE * 8) as u64).is_ok();
    let is_borrowed = |entry| u64::from_ne_bytes(entry) & (PRESENT | FILE_OR_SHARED | EXCLUSIVE) == PRESENT;
    PAGE_MAP.as_ref().is_some_and(&mut read) && entries.into_iter().all(is_borrowed)
}

/// Makes the host's side of a download untouched again, if it is all such pages.
pub fn unmap(span: Span) {
    let (start, end) = (span.host.next_multiple_of(PAGE), (span.host + span.bytes) / PAGE * PAGE);
    if span.rows > 1 || end < start + SMALLEST || !are_borrowed(start, 1) || !are_borrowed(start, (end - start) / PAGE)
    {
        return;
    }
    // SAFETY: the span vouches for the memory. Pages that a fork left shared look alike, so only zeros are dropped.
    unsafe {
        if host_bytes(start, end - start).chunks(PAGE).all(|page| page == [0; PAGE]) {
            libc::madvise(start as *mut _, end - start, libc::MADV_DONTNEED);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_pages_that_were_never_written_are_dropped() {
        // So large a block comes straight from the system.
        let mut memory = std::hint::black_box(vec![0_u8; 64 << 20]);
        let (start, first) = (memory.as_ptr() as usize, memory.as_ptr().align_offset(4 << 20) + (4 << 20));
        // SAFETY: this is only advice.
        unsafe { libc::madvise((start + first) as *mut _, 16 << 20, libc::MADV_NOHUGEPAGE) };
        assert!(memory.iter().all(|&byte| byte == 0) && are_borrowed(start + first, 64));
        memory[first + (8 << 20)] = 7;
        unmap(Span::contiguous(start + first + 1, 0, 32 * PAGE));
        unmap(Span::contiguous(start + first + (4 << 20), 0, 8 << 20));
        assert!(!are_borrowed(start + first + PAGE, 1) && are_borrowed(start + first + (4 << 20), 1));
        assert_eq!(std::hint::black_box(&memory)[first + (8 << 20)], 7);
    }
}
