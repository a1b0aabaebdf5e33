//! Reuse of memory that is slow to get from the system. Pure bookkeeping: the owner supplies and releases regions.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

const ALIGNMENT: usize = 256;
/// Regions are multiples of this, the GPU's page size. Blocks of up to half of it share one.
const SLAB: usize = 2 << 20;

#[derive(Default)]
pub struct Pool {
    /// Size and address of the idle blocks.
    idle: BTreeSet<(usize, usize)>,
    idle_bytes: usize,
    /// The size of each block in use, by address.
    used: BTreeMap<usize, usize>,
    /// The part of the newest slab that has not been handed out yet.
    fresh: Range<usize>,
    slabs: Vec<usize>,
}

/// The size of the block that serves a request. Small sizes come in four steps to each power of two.
pub fn block_size(bytes: usize) -> usize {
    let step = if bytes > SLAB / 2 { SLAB } else { (bytes.next_power_of_two() / 8).max(ALIGNMENT) };
    bytes.max(1).checked_next_multiple_of(step).unwrap_or(usize::MAX - SLAB + 1)
}

/// The sizes of the blocks that may serve a request without much waste.
pub fn fitting_sizes(bytes: usize) -> std::ops::RangeInclusive<usize> {
    let size = block_size(bytes);
    size..=if size < SLAB { size } else { size.saturating_add(size / 4) }
}

/// The size of the region to [`Pool::add`] when [`Pool::take`] has nothing for a request.
pub fn region_size(bytes: usize) -> usize {
    block_size(bytes).max(SLAB)
}

impl Pool {
    pub fn take(&mut self, bytes: usize) -> Option<usize> {
        let (least, most) = fitting_sizes(bytes).into_inner();
        let (size, address) = match self.idle.range((least, 0)..=(most, usize::MAX)).next() {
            Some(&block) => self.idle.take(&block)?,
            None if least < SLAB && least <= self.fresh.len() => {
                self.fresh.start += least;
                (least, self.fresh.start - least)
            }
            None => return None,
        };
        self.idle_bytes -= size;
        self.used.insert(address, size);
        Some(address)
    }

    /// Adds a region of [`region_size`] and takes the request's block from its start.
    pub fn add(&mut self, region: usize, bytes: usize) -> usize {
        let size = block_size(bytes);
        if size < SLAB {
            self.idle_bytes = self.idle_bytes - self.fresh.len() + (SLAB - size);
            self.fresh = region + size..region + SLAB;
            self.slabs.push(region);
        }
        self.used.insert(region, size);
        region
    }

    pub fn size_of(&self, address: usize) -> Option<usize> {
        self.used.get(&address).copied()
    }

    pub fn in_use(&self) -> impl Iterator<Item = Range<usize>> {
        self.used.iter().map(|(&address, &size)| address..address + size)
    }

    /// False if no such block is in use.
    pub fn give_back(&mut self, address: usize) -> bool {
        let Some(size) = self.used.remove(&address) else { return false };
        self.idle_bytes += size;
        self.idle.insert((size, address))
    }

    pub fn idle_bytes(&self) -> usize {
        self.idle_bytes
    }

    /// Removes the regions of which nothing is in use, for the owner to release.
    pub fn drain_regions(&mut self) -> Vec<Range<usize>> {
        let is_empty = |slab: &mut usize| self.used.range(*slab..*slab + SLAB).next().is_none();
        let slabs: BTreeSet<usize> = self.slabs.extract_if(.., is_empty).collect();
        let is_drained = |address: usize| slabs.range(..=address).next_back().is_some_and(|slab| address < slab + SLAB);
        if !self.fresh.is_empty() && is_drained(self.fresh.start) {
            self.idle_bytes -= std::mem::take(&mut self.fresh).len();
        }
        let blocks: Vec<_> = self.idle.extract_if(.., |&(size, address)| size >= SLAB || is_drained(address)).collect();
        self.idle_bytes -= blocks.iter().map(|(size, _)| size).sum::<usize>();
        let whole = blocks.into_iter().filter(|&(size, _)| size >= SLAB);
        whole.chain(slabs.iter().map(|&slab| (SLAB, slab))).map(|(size, address)| address..address + size).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slab_is_released_with_its_last_block() {
        let mut pool = Pool::default();
        let (first, second) = (pool.add(SLAB, 1000), pool.take(70_000).unwrap());
        assert!(pool.give_back(first) && pool.drain_regions().is_empty() && pool.give_back(second));
        assert_eq!(pool.drain_regions().first(), Some(&(SLAB..2 * SLAB)));
        assert_eq!((pool.idle_bytes(), pool.take(1000)), (0, None));
    }
}
