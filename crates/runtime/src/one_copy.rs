//! Warns of a program that needs two copies of its data, on a device that has only the host's.
//!
//! Such a program creates an array on the device, overwrites it there, and later puts the host's old values back with
//! `update device`. So an array that holds something when it is created is watched through the first construct that names
//! it. If that changes it, and an `update device` finds it still as the construct left it, the old values were wanted.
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
        for Array { range: whole, stage } in arrays.extract_if(.., overlaps) {
            if let Stage::Overwritten(place, left) = stage
                && piece.action == Action::UpdateDevice
                && whole == range
                && crate::tiling::finish().is_ok()
                && hash(&range) == left
            {
                print_line(format!(
                    "{origin}: warning: this cannot bring back the host's `{}`, which the construct at {place} overwrote\n  \
                     a CPU device has one copy of all data; run on a GPU or `emu`, or leave out that construct",
                    piece.name()
                ));
            }
        }
        if phase == Phase::EnterData && piece.action == Action::Create && piece.section.named_bytes() == range.len() {
            arrays.push(Array { range, stage: Stage::Created });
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
    lock(&WATCH).arrays.retain_mut(|Array { range, stage }| {
        if matches!(stage, Stage::Created) && items.iter().any(|item| item.base as usize == range.start) {
            *stage = Stage::InUse(sample(range));
        }
        !matches!(stage, Stage::InUse(0))
    });
}

#[cold]
pub fn end_construct(origin: Origin) {
    take_one(&CONSTRUCTS_LEFT);
    let Watch { arrays, bytes_left } = &mut *lock(&WATCH);
    arrays.retain_mut(|Array { range, stage }| match *stage {
        Stage::InUse(before) if range.len() > *bytes_left || sample(range) == before => false,
        Stage::InUse(_) => {
            *bytes_left -= range.len();
            *stage = Stage::Overwritten(origin.to_string(), hash(range));
            true
        }
        Stage::Created => is_watching(),
        Stage::Overwritten(..) => true,
    });
}
