//! The arrays that a thread's open constructs name, on devices that keep no present table.

use crate::data::Piece;
use gangway_abi::data::{Action, Dimension, Item, flag};
use std::cell::RefCell;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};

static ARE_KEPT: AtomicBool = AtomicBool::new(false);

thread_local!(static OPEN: RefCell<Vec<Range<usize>>> = const { RefCell::new(Vec::new()) });

pub struct Extents;

impl Extents {
    /// Only a program with a kernel that copies has any use for them.
    pub fn keep() {
        ARE_KEPT.store(true, Ordering::Relaxed);
    }

    #[inline]
    pub fn are_kept() -> bool {
        ARE_KEPT.load(Ordering::Relaxed)
    }

    fn with<T: Default>(call: impl FnOnce(&mut Vec<Range<usize>>) -> T) -> T {
        // A thread that is ending has none.
        let ask = || OPEN.try_with(|open| call(&mut open.borrow_mut())).ok();
        Self::are_kept().then(ask).flatten().unwrap_or_default()
    }

    pub fn count() -> usize {
        Self::with(|open| open.len())
    }

    pub fn truncate(count: usize) {
        Self::with(|open| open.truncate(count));
    }

    /// # Safety
    /// The items must be as [`Item`] describes.
    pub unsafe fn add(items: &[Item]) {
        Self::with(|open| {
            let mut pieces = Vec::new();
            for item in items {
                // SAFETY: the caller's promise.
                let clause = unsafe { &*item.clause };
                let is_array = clause.action != Action::NoCreate && clause.flags & flag::COMPONENTS == 0;
                // SAFETY: likewise. Rows behind pointers are not looked for, and a faulty section has no extent.
                let _ = unsafe {
                    let dimensions: &[Dimension] = match clause.flags & flag::DESCRIPTOR_SHAPE {
                        0 => crate::registry::records(item.shape.cast(), item.rank),
                        _ => &[],
                    };
                    (is_array && dimensions.iter().all(|each| each.indirect == 0))
                        .then(|| Piece::expand(std::slice::from_ref(item), false, &mut pieces))
                };
            }
            open.extend(pieces.iter().filter(|piece| !piece.section.is_open).map(|piece| piece.section.range()));
        });
    }

    /// The largest that holds an address.
    pub fn around(address: usize) -> Range<usize> {
        Self::with(|open| open.iter().filter(|each| each.contains(&address)).max_by_key(|each| each.len()).cloned())
            .unwrap_or_default()
    }
}
