//! The emulated GPU's memory: regions of its own, with the exact bounds of every allocation.
//!
//! A device address leads to pages that nothing may touch, so the host faults there as it would on a GPU's memory.
//! The bytes are in a second mapping, the backing, which kernels and copies are led to.

use crate::device::pool::{self, Pool};
use crate::error::{Result, bail};
use crate::heap;
use crate::sync::lock;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Mutex;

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

/// Who may use memory at the address that it is given out under.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    Device,
    HostToo,
}

impl Reach {
    fn backing_offset(self, region_bytes: usize) -> usize {
        if self == Self::Device { region_bytes } else { 0 }
    }
}

/// The device addresses of all emulated GPUs that the host may not touch.
static CLOSED: Mutex<Vec<Range<usize>>> = Mutex::new(Vec::new());

/// Nothing faults while it holds this lock, so a signal handler may ask.
pub fn is_closed(address: usize) -> bool {
    lock(&CLOSED).iter().any(|region| region.contains(&address))
}

struct Region {
    end: usize,
    reach: Reach,
}

pub struct Memory {
    /// The checker wants margins, reads memory in place, and reports the host's accesses itself.
    is_checked: bool,
    capacity: usize,
    held: usize,
    /// One for each [`Reach`].
    pools: [Pool; 2],
    regions: BTreeMap<usize, Region>,
    /// The end of each allocation, by its start.
    allocations: BTreeMap<usize, usize>,
}

fn last_from(ranges: &BTreeMap<usize, usize>, address: usize) -> Option<Range<usize>> {
    ranges.range(..=address).next_back().map(|(&start, &end)| start..end)
}

impl Memory {
    pub fn new(capacity: usize, is_checked: bool) -> Self {
        let (pools, regions, allocations) = Default::default();
        Self { is_checked, capacity, held: 0, pools, regions, allocations }
    }

    fn margin(&self, bytes: usize) -> usize {
        if self.is_checked { margin(bytes) } else { 0 }
    }

    pub fn blocks(&self) -> Vec<Range<usize>> {
        self.allocations.iter().map(|(&start, &end)| start..end).collect()
    }

    pub fn free_bytes(&self) -> usize {
        self.capacity - self.held
    }

    pub fn allocate(&mut self, bytes: usize, reach: Reach) -> Option<usize> {
        if bytes > self.free_bytes() {
            return None;
        }
        let reach = if self.is_checked { Reach::HostToo } else { reach };
        let room = bytes + RED_ZONE + 2 * self.margin(bytes);
        let address = self.pools[reach as usize].take(room).or_else(|| self.grow(room, reach))? + self.margin(bytes);
        self.held += bytes;
        self.allocations.insert(address, address + bytes);
        // SAFETY: the block lies in one of the regions.
        unsafe { (self.backing(address) as *mut u8).write_bytes(POISON, bytes) };
        Some(address)
    }

    fn grow(&mut self, bytes: usize, reach: Reach) -> Option<usize> {
        self.release_idle();
        let size = pool::region_size(bytes);
        let (offset, kind) = (reach.backing_offset(size), libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        // SAFETY: this maps fresh memory wherever the system likes, and opens the end of it.
        let start = unsafe {
            let start = libc::mmap(std::ptr::null_mut(), offset + size, libc::PROT_NONE, kind, -1, 0);
            if start == libc::MAP_FAILED {
                return None;
            }
            if libc::mprotect(start.byte_add(offset), size, libc::PROT_READ | libc::PROT_WRITE) != 0 {
                libc::munmap(start, offset + size);
                return None;
            }
            start as usize
        };
        lock(&CLOSED).extend((reach == Reach::Device).then_some(start..start + size));
        self.regions.insert(start, Region { end: start + size, reach });
        Some(self.pools[reach as usize].add(start, bytes))
    }

    /// Gives the size of the block.
    pub fn free(&mut self, address: usize) -> Result<usize> {
        let Some(end) = self.allocations.remove(&address) else {
            bail!("{address:#x} is not the start of memory allocated on this device");
        };
        let block = address - self.margin(end - address);
        self.held -= end - address;
        self.pools.iter_mut().for_each(|pool| _ = pool.give_back(block));
        Ok(end - address)
    }

    pub fn release_idle(&mut self) {
        for reach in [Reach::Device, Reach::HostToo] {
            for region in self.pools[reach as usize].drain_regions() {
                self.regions.remove(&region.start);
                lock(&CLOSED).retain(|closed| *closed != region);
                // SAFETY: `grow` mapped the region, and nothing in it is allocated.
                unsafe { libc::munmap(region.start as *mut _, reach.backing_offset(region.len()) + region.len()) };
            }
        }
    }

    fn region(&self, address: usize) -> Option<(&usize, &Region)> {
        self.regions.range(..=address).next_back().filter(|(_, region)| address < region.end)
    }

    pub fn is_device_address(&self, address: usize) -> bool {
        self.region(address).is_some()
    }

    /// Where the bytes of any address really are.
    pub fn backing(&self, address: usize) -> usize {
        address + self.region(address).map_or(0, |(start, region)| region.reach.backing_offset(region.end - start))
    }

    /// The allocation that holds all of these bytes.
    pub fn holding(&self, address: usize, bytes: usize) -> Option<Range<usize>> {
        let own = last_from(&self.allocations, address).filter(|found| address.saturating_add(bytes) <= found.end);
        own.or_else(|| heap::managed_holding(address, bytes)).or_else(|| self.unified_pages(address, bytes))
    }

    /// Unified memory has no bounds that could be checked.
    fn unified_pages(&self, address: usize, bytes: usize) -> Option<Range<usize>> {
        const PAGE: usize = 4096;
        const USER_SPACE: Range<usize> = PAGE..1 << 47;
        let is_ordinary =
            || USER_SPACE.contains(&address) && !self.is_device_address(address) && !heap::is_managed(address);
        (heap::unified::is_on() && is_ordinary())
            .then(|| address / PAGE * PAGE..(address + bytes).next_multiple_of(PAGE))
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

    /// Checks the device side of a copy, and gives its backing.
    pub fn check(&self, address: usize, bytes: usize) -> Result<usize> {
        if bytes > 0 && self.holding(address, bytes).is_none() {
            bail!("the device side of a copy of {bytes} bytes is at {address:#x}, {}", self.explain(address, bytes));
        }
        Ok(self.backing(address))
    }
}
