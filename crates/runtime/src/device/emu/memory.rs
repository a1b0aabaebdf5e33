//! The emulated GPU's memory: regions of its own, with the exact bounds of every allocation.

use crate::device::pool::{self, Pool};
use crate::error::{Result, bail};
use crate::heap;
use std::collections::BTreeMap;
use std::ops::Range;

/// Fills fresh memory. It reads as a huge number of any type: a NaN would pass checks such as `fabs(x - y) > limit`.
pub const POISON: u8 = 0x7b;
/// Left unused after each allocation, so that a small overrun does not land in a neighbour.
const RED_ZONE: usize = 256;
/// How the explanation of an address that is not the device's starts.
pub const HOST_ADDRESS: &str = "a host address";

/// What the checker leaves unused on both sides of an allocation, so that it can tell whose a stray access is.
pub fn margin(bytes: usize) -> usize {
    bytes.clamp(64 << 10, 64 << 20).next_multiple_of(RED_ZONE)
}

pub struct Memory {
    has_margins: bool,
    capacity: usize,
    held: usize,
    pool: Pool,
    /// The end of each region and of each allocation, by its start.
    regions: BTreeMap<usize, usize>,
    allocations: BTreeMap<usize, usize>,
}

fn last_from(ranges: &BTreeMap<usize, usize>, address: usize) -> Option<Range<usize>> {
    ranges.range(..=address).next_back().map(|(&start, &end)| start..end)
}

impl Memory {
    pub fn new(capacity: usize, has_margins: bool) -> Self {
        let (regions, allocations) = Default::default();
        Self { has_margins, capacity, held: 0, pool: Pool::default(), regions, allocations }
    }

    fn margin(&self, bytes: usize) -> usize {
        if self.has_margins { margin(bytes) } else { 0 }
    }

    pub fn blocks(&self) -> Vec<Range<usize>> {
        self.allocations.iter().map(|(&start, &end)| start..end).collect()
    }

    pub fn free_bytes(&self) -> usize {
        self.capacity - self.held
    }

    pub fn allocate(&mut self, bytes: usize) -> Option<usize> {
        if bytes > self.free_bytes() {
            return None;
        }
        let room = bytes + RED_ZONE + 2 * self.margin(bytes);
        let address = self.pool.take(room).or_else(|| self.grow(room))? + self.margin(bytes);
        self.held += bytes;
        self.allocations.insert(address, address + bytes);
        // SAFETY: the block lies in one of the regions.
        unsafe { (address as *mut u8).write_bytes(POISON, bytes) };
        Some(address)
    }

    fn grow(&mut self, bytes: usize) -> Option<usize> {
        self.release_idle();
        let size = pool::region_size(bytes);
        let (access, kind) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        // SAFETY: this maps fresh memory wherever the system likes.
        let region = unsafe { libc::mmap(std::ptr::null_mut(), size, access, kind, -1, 0) };
        (region != libc::MAP_FAILED).then(|| {
            self.regions.insert(region as usize, region as usize + size);
            self.pool.add(region as usize, bytes)
        })
    }

    pub fn free(&mut self, address: usize) -> Result {
        let Some(end) = self.allocations.remove(&address) else {
            bail!("{address:#x} is not the start of memory allocated on this device");
        };
        self.held -= end - address;
        self.pool.give_back(address - self.margin(end - address));
        Ok(())
    }

    pub fn release_idle(&mut self) {
        for region in self.pool.drain_regions() {
            self.regions.remove(&region.start);
            // SAFETY: `grow` mapped the region, and nothing in it is allocated.
            unsafe { libc::munmap(region.start as *mut _, region.len()) };
        }
    }

    pub fn is_device_address(&self, address: usize) -> bool {
        last_from(&self.regions, address).is_some_and(|region| address < region.end)
    }

    /// The allocation that holds all of these bytes.
    pub fn holding(&self, address: usize, bytes: usize) -> Option<Range<usize>> {
        let own = last_from(&self.allocations, address).filter(|found| address.saturating_add(bytes) <= found.end);
        own.or_else(|| heap::managed_holding(address, bytes))
    }

    /// Why no allocation holds these bytes.
    pub fn explain(&self, address: usize, bytes: usize) -> String {
        const NEAR: usize = 4096;
        let after = self.allocations.range(address..).next().map(|(&start, &end)| start..end);
        let past = last_from(&self.allocations, address)
            .map(|found| (address.saturating_add(bytes) - found.end, "past the end of", found.len()));
        let short = after.map(|found| (found.start - address, "before the start of", found.len()));
        match past.into_iter().chain(short).min().filter(|&(distance, ..)| distance <= NEAR) {
            Some((distance, side, size)) => {
                format!("{distance} bytes {side} device data of {size} bytes; check the bounds in its data clause")
            }
            None if self.is_device_address(address) => "outside all data that is on the device".to_owned(),
            None if heap::is_managed(address) => "outside all managed memory that is allocated".to_owned(),
            None if address < NEAR => "through a null pointer".to_owned(),
            None if (address >> 32) as u32 == u32::from_ne_bytes([POISON; 4]) => {
                "through a pointer that was never set on the device".to_owned()
            }
            None => format!(
                "{HOST_ADDRESS}; put the data in a data clause, and attach the pointers that lead to it{}",
                crate::data::absent_data_note()
            ),
        }
    }

    /// Checks the device side of a copy.
    pub fn check(&self, address: usize, bytes: usize) -> Result {
        if bytes > 0 && self.holding(address, bytes).is_none() {
            bail!("the device side of a copy of {bytes} bytes is at {address:#x}, {}", self.explain(address, bytes));
        }
        Ok(())
    }
}
