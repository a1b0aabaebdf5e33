//! A GPU's streams and pooled memory.
//!
//! A block that is freed on a queue may still be in use there. It is *retired*: that queue can have it again at once,
//! and the others when the queue has been seen to drain.

use super::batch::Batch;
use super::capture::is_capturing;
use super::driver::{self, Driver, Handle, call, query, status};
use super::module::Modules;
use super::relay::{Mark, Relay};
use crate::device::Queue;
use crate::device::pool::{self, Pool};
use crate::error::{Result, bail};
use gangway_abi::kernel::Kernel;
use std::collections::BTreeMap;

#[derive(Clone, Copy, Default)]
pub struct Buffer {
    pub address: usize,
    pub bytes: usize,
}

#[derive(Default)]
pub struct Stream {
    pub handle: Handle,
    pub mark: Mark,
    /// Allocated on first use, like the next.
    pub finished_gangs: usize,
    pub scratch: Buffer,
    pub is_counter_zero: bool,
    /// A graph of the program's may use it.
    pub is_scratch_recorded: bool,
    pub relay: Relay,
    /// Each retired block, after the count of retirements before it.
    retired: Vec<(u64, usize)>,
    pub retirements: u64,
    /// The kernels launched since the last wait, one of which is to blame for a fault.
    pub suspects: Vec<&'static Kernel>,
    pub batch: Batch,
}

impl Stream {
    /// The handle, once it stands for all the queue's work so far.
    #[inline]
    pub fn whole(&mut self, driver: &Driver) -> Result<Handle> {
        self.batch.flush(driver, self.handle)?;
        self.relay.rejoin(driver, self.handle).map(|()| self.handle)
    }
}

pub struct State {
    pub driver: &'static Driver,
    pub streams: BTreeMap<Queue, Stream>,
    pub modules: Modules,
    pub memory: Pool,
    pub pinned: Pool,
}

// SAFETY: the pointers are to constants of the program.
unsafe impl Send for State {}

impl State {
    pub fn new(driver: &'static Driver, modules: Modules) -> Self {
        let streams = BTreeMap::from([(Queue::Sync, Stream { handle: driver::DEFAULT_STREAM, ..Stream::default() })]);
        Self { driver, streams, modules, memory: Pool::default(), pinned: Pool::default() }
    }

    /// A queue's stream, which has been given all the queue's work so far.
    #[inline]
    pub fn stream(&mut self, queue: Queue) -> Result<&mut Stream> {
        let driver = self.driver;
        let stream = self.holding_stream(queue)?;
        stream.batch.flush(driver, stream.handle).map(|()| stream)
    }

    pub fn flush(&mut self) -> Result {
        self.streams.values_mut().try_for_each(|stream| stream.batch.flush(self.driver, stream.handle))
    }

    #[inline]
    pub fn holding_stream(&mut self, queue: Queue) -> Result<&mut Stream> {
        use std::collections::btree_map::Entry;
        Ok(match self.streams.entry(queue) {
            Entry::Occupied(stream) => stream.into_mut(),
            Entry::Vacant(place) => {
                let handle = query!(self.driver, cuStreamCreate(driver::STREAM_NON_BLOCKING))?;
                place.insert(Stream { handle, ..Stream::default() })
            }
        })
    }

    pub fn allocate(&mut self, bytes: usize, queue: Queue) -> Result<Option<usize>> {
        let fits = |&(_, block): &(u64, usize)| {
            self.memory.size_of(block).is_some_and(|size| pool::fitting_sizes(bytes).contains(&size))
        };
        if let Some(stream) = self.streams.get_mut(&queue).filter(|_| queue != Queue::Sync)
            && let Some(index) = stream.retired.iter().rposition(fits)
        {
            return Ok(Some(stream.retired.swap_remove(index).1));
        }
        if let Some(address) = self.memory.take(bytes) {
            return Ok(Some(address));
        }
        self.collect_retired(|driver, stream| Ok(status!(driver, cuStreamQuery(stream)) == driver::SUCCESS))?;
        if let Some(address) = self.take_or_grow(bytes)? {
            return Ok(Some(address));
        }
        self.collect_retired(|driver, stream| call!(driver, cuStreamSynchronize(stream)).map(|()| true))?;
        self.release_idle()?;
        self.take_or_grow(bytes)
    }

    fn take_or_grow(&mut self, bytes: usize) -> Result<Option<usize>> {
        if let Some(address) = self.memory.take(bytes) {
            return Ok(Some(address));
        }
        let mut region = 0;
        match status!(self.driver, cuMemAlloc_v2(&mut region, pool::region_size(bytes))) {
            driver::OUT_OF_MEMORY => Ok(None),
            status => self.driver.check("cuMemAlloc", status).map(|()| Some(self.memory.add(region, bytes))),
        }
    }

    fn collect_retired(&mut self, has_drained: fn(&Driver, Handle) -> Result<bool>) -> Result {
        for stream in self.streams.values_mut().filter(|stream| !stream.retired.is_empty()) {
            if !is_capturing(self.driver, stream.handle) && has_drained(self.driver, stream.handle)? {
                stream.retired.drain(..).for_each(|(_, block)| _ = self.memory.give_back(block));
            }
        }
        Ok(())
    }

    /// Notes that a queue has finished the work it had when it had seen this many retirements.
    #[inline]
    pub fn note_drained(&mut self, queue: Queue, retirements: u64) {
        if let Some(stream) = self.streams.get_mut(&queue) {
            stream.suspects.clear();
            stream.retired.retain(|&(before, block)| before >= retirements || !self.memory.give_back(block));
        }
    }

    pub fn retire(&mut self, address: usize, queue: Queue) -> Result {
        let stream = self.stream(queue)?;
        stream.retired.push((stream.retirements, address));
        stream.retirements += 1;
        Ok(())
    }

    pub fn free_now(&mut self, address: usize) -> Result {
        if !self.memory.give_back(address) {
            bail!("{address:#x} is not the start of memory that acc_malloc allocated on this device");
        }
        Ok(())
    }

    pub fn release_idle(&mut self) -> Result {
        self.memory.drain_regions().into_iter().try_for_each(|region| call!(self.driver, cuMemFree_v2(region.start)))
    }

    pub fn allocate_pinned(&mut self, bytes: usize) -> Result<usize> {
        match self.pinned.take(bytes) {
            Some(address) => Ok(address),
            None => Ok(self.pinned.add(self.driver.allocate_pinned(pool::region_size(bytes))?, bytes)),
        }
    }
}
