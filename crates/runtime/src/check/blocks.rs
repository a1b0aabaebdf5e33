//! The blocks that checked code has got from the heap, so that a section can be held to its allocation.

use crate::sync::lock;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Mutex;

/// The size of each, by its start.
static BLOCKS: Mutex<BTreeMap<usize, usize>> = Mutex::new(BTreeMap::new());

pub fn allocated(block: Range<usize>) {
    let mut blocks = lock(&BLOCKS);
    blocks.extract_if(block.clone(), |_, _| true).for_each(drop);
    blocks.insert(block.start, block.len());
}

pub fn freed(start: usize) {
    lock(&BLOCKS).remove(&start);
}

/// The block at `start`, if the section seems to leave it.
///
/// Code with no checks may have freed the block and got a larger one in its place, as Fortran's library does. So the
/// allocator is asked too, and its own size counts if it could not be this block's.
pub fn starting_at(start: usize, section: &Range<usize>) -> Option<Range<usize>> {
    const ROUNDING: usize = 24;
    let bytes = *lock(&BLOCKS).get(&start).filter(|&bytes| section.start < start || start + bytes < section.end)?;
    // SAFETY: the allocator gave this address, and a clause now names data that starts there.
    let usable = unsafe { libc::malloc_usable_size(start as *mut _) };
    (usable >= bytes).then(|| start..start + if usable - bytes <= ROUNDING { bytes } else { usable })
}
