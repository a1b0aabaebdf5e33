//! Programs that need two copies of their data, on a device that has only the host's.
//!
//! Such a program creates an array on the device, overwrites it there, and later puts the host's old values back with
//! `update device`. So an array that holds something when it is created is watched through the first construct that names
//! it. If that changes it, and an `update device` finds it still as the construct left it, the old values were wanted,
//! unless the host has set the same ones again. Pages of zeros can tell: they are given back to the system, which changes
//! no value, and are resident again only if touched. Then the old values are put back. In doubt there is a warning.
//!
//! Memory is read only while a directive names it, since the program may have freed it by any other time.

use crate::data::Piece;
use crate::device::host_bytes;
use crate::error::{Origin, print_line};
use crate::events::Phase;
use crate::sync::lock;
use gangway_abi::data::{Action, Item};
use std::hash::{DefaultHasher, Hasher};
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

const PAGE_BYTES: usize = 4096;
const SAMPLES: usize = 64;
/// Programs do this as they start, and later work should not pay for the search.
const WATCHED_DIRECTIVES: u32 = 4096;
const WATCHED_CONSTRUCTS: u32 = 16;
/// Reading more than this in all would take a noticeable time.
const HASHED_BYTES: usize = 256 << 20;

enum Stage {
    Created,
    /// A construct that names it is running, and this was the sample before.
    InUse(u64),
    /// By the construct at this place, which left it with this hash.
    Overwritten(String, u64),
}

struct Array {
    range: Range<usize>,
    stage: Stage,
    /// The values from before the construct, for as long as they could be put back.
    old: Option<Vec<u8>>,
}

struct Watch {
    arrays: Vec<Array>,
    bytes_left: usize,
}

static WATCH: Mutex<Watch> = Mutex::new(Watch { arrays: Vec::new(), bytes_left: HASHED_BYTES });
static DIRECTIVES_LEFT: AtomicU32 = AtomicU32::new(WATCHED_DIRECTIVES);
static CONSTRUCTS_LEFT: AtomicU32 = AtomicU32::new(0);

fn take_one(count: &AtomicU32) -> bool {
    count.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1)).is_ok()
}

fn contents<'a>(range: &Range<usize>) -> &'a [u8] {
    // SAFETY: the directive that is running names this memory.
    unsafe { host_bytes(range.start, range.len()) }
}

/// Zero for fresh memory.
fn sample(range: &Range<usize>) -> u64 {
    let words = contents(range).as_chunks().0;
    let chosen = words.iter().step_by((words.len() / SAMPLES) | 1);
    chosen.fold(0, |sum, &word| sum.rotate_left(7).wrapping_add(u64::from_ne_bytes(word)))
}

fn hash(range: &Range<usize>) -> u64 {
    let mut hasher = DefaultHasher::new();
    hasher.write(contents(range));
    hasher.finish()
}

/// The whole pages in a range, as the system's calls take them.
fn pages(range: &Range<usize>) -> Option<(*mut libc::c_void, usize)> {
    let (start, end) = (range.start.next_multiple_of(PAGE_BYTES), range.end / PAGE_BYTES * PAGE_BYTES);
    (start < end).then(|| (start as *mut _, end - start))
}

/// Gives back the pages of a range that holds only zeros. False if that cannot be done.
fn release_zeros(range: &Range<usize>) -> bool {
    let is_zero = |range: &Range<usize>| contents(range).iter().all(|&byte| byte == 0);
    let Some((start, bytes)) = pages(range).filter(|_| is_zero(range)) else { return false };
    // SAFETY: the directive that is ending names this memory, and it has the same values afterwards.
    unsafe {
        libc::madvise(start, bytes, libc::MADV_DONTNEED);
        // Pages that are copies of a file's, as initialised variables are, would read as the file again.
        if !is_zero(range) {
            start.write_bytes(0, bytes);
            return false;
        }
        libc::madvise(start, bytes, libc::MADV_DONTNEED) == 0
    }
}

fn is_untouched(range: &Range<usize>) -> bool {
    pages(range).is_some_and(|(start, bytes)| {
        let mut resident = vec![0; bytes / PAGE_BYTES];
        // SAFETY: there is a byte for each page.
        unsafe { libc::mincore(start, bytes, resident.as_mut_ptr()) == 0 && resident.iter().all(|page| page & 1 == 0) }
    })
}

/// # Safety
/// The items must be as [`Item`] describes.
pub unsafe fn data_directive(origin: Origin, items: &[Item], phase: Phase) {
    let mut pieces = Vec::new();
    // SAFETY: the caller's promise.
    if !take_one(&DIRECTIVES_LEFT) || unsafe { Piece::expand(items, phase == Phase::ExitData, &mut pieces) }.is_err() {
        return;
    }
    let arrays = &mut lock(&WATCH).arrays;
    // Another thread may have ended the watch in the middle of a construct.
    arrays.retain(|array| is_watching() || matches!(array.stage, Stage::Overwritten(..)));
    for piece in pieces.iter().filter(|piece| !piece.section.is_open && !piece.section.is_empty()) {
        let range = piece.section.range();
        let overlaps = |array: &mut Array| array.range.start < range.end && range.start < array.range.end;
        for Array { range: whole, stage, old } in arrays.extract_if(.., overlaps) {
            if let Stage::Overwritten(place, left) = stage
                && piece.action == Action::UpdateDevice
                && whole == range
                && crate::tiling::finish().is_ok()
                && let old = old.filter(|_| is_untouched(&range))
                && hash(&range) == left
            {
                if let Some(old) = old {
                    // SAFETY: the directive names this memory, and asks for these values there.
                    unsafe { (range.start as *mut u8).copy_from_nonoverlapping(old.as_ptr(), old.len()) };
                    continue;
                }
                print_line(format!(
                    "{origin}: warning: this cannot bring back the host's `{}`, which the construct at {place} overwrote\n  \
                     a CPU device has one copy of all data; run on a GPU or `emu`, or leave out that construct",
                    piece.name()
                ));
            }
        }
        if phase == Phase::EnterData && piece.action == Action::Create && piece.section.named_bytes() == range.len() {
            arrays.push(Array { range, stage: Stage::Created, old: None });
            CONSTRUCTS_LEFT.store(WATCHED_CONSTRUCTS, Relaxed);
        }
    }
}

#[inline]
pub fn is_watching() -> bool {
    CONSTRUCTS_LEFT.load(Relaxed) > 0
}

#[cold]
pub fn start_construct(items: &[Item]) {
    let Watch { arrays, bytes_left } = &mut *lock(&WATCH);
    arrays.retain_mut(|Array { range, stage, old }| {
        if matches!(stage, Stage::Created) && items.iter().any(|item| item.base as usize == range.start) {
            let before = if range.len() <= *bytes_left { sample(range) } else { 0 };
            *stage = Stage::InUse(before);
            if before != 0 {
                (*bytes_left, *old) = (*bytes_left - range.len(), Some(contents(range).to_vec()));
            }
        }
        !matches!(stage, Stage::InUse(0))
    });
}

#[cold]
pub fn end_construct(origin: Origin) {
    take_one(&CONSTRUCTS_LEFT);
    lock(&WATCH).arrays.retain_mut(|Array { range, stage, old }| match *stage {
        Stage::InUse(before) if sample(range) == before => false,
        Stage::InUse(_) => {
            *stage = Stage::Overwritten(origin.to_string(), hash(range));
            *old = old.take().filter(|_| release_zeros(range));
            true
        }
        Stage::Created => is_watching(),
        Stage::Overwritten(..) => true,
    });
}
