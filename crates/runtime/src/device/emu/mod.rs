//! The emulated GPU: separate memory, and queues whose work is put off until something waits for it, so that a
//! missing data clause or `wait` gives a wrong answer here as it would on hardware.

pub mod block;
mod checked;
mod grid;
mod host_faults;
mod lane;
mod memory;
mod turns;

pub use lane::fault;
pub use memory::{HOST_ADDRESS, POISON, margin};

use super::span::move_bytes;
use super::stamp::{self, Stamp};
use super::{Device, LARGEST_SNAPSHOT, Properties, Queue, Request, Span, no_room_for_scratch};
use crate::error::{Result, bail, text};
use crate::shape::Shape;
use crate::sync::lock;
use crate::{registry, settings};
use gangway_abi::{Unit, UnitOptions};
use gangway_target::gpu::{NARROW_WARP, WIDE_WARP};
use grid::{Grid, Processor};
use memory::{Memory, Reach};
use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock};

/// A longer queue runs its oldest work, as a full queue on hardware holds up the host.
const LONGEST_QUEUE: usize = 1024;
const DEFAULT_MEBIBYTES: usize = 16 << 10;

pub fn count() -> Result<usize> {
    Ok(settings::number(&["GW_EMU_DEVICES"], 1)?.unwrap_or(1))
}

pub fn properties() -> Result<Properties> {
    Ok(Properties {
        name: "emulated GPU".to_owned(),
        vendor: "Gangway",
        driver: concat!("Gangway ", env!("CARGO_PKG_VERSION")).to_owned(),
        memory: settings::number(&["GW_EMU_MEMORY"], 1)?.unwrap_or(DEFAULT_MEBIBYTES).saturating_mul(1 << 20),
    })
}

/// The lanes in a warp, which the kernels were compiled for.
fn warp() -> Result<u64> {
    let lanes =
        |unit: &Unit| u64::from(if unit.options.contains(UnitOptions::WIDE_WARPS) { WIDE_WARP } else { NARROW_WARP });
    let (units, asked) = (registry::units(), settings::number(&["GW_EMU_WARP"], 1)?.map(|lanes| lanes as u64));
    let warp = asked.or(units.first().copied().map(lanes)).unwrap_or(NARROW_WARP.into());
    match units.into_iter().find(|unit| lanes(unit) != warp) {
        Some(unit) => bail!(
            "{} was not compiled for warps of {warp} lanes; compile every file with GW_EMU_WARP={warp}",
            text(unit.file)
        ),
        None => Ok(warp),
    }
}

enum Operation {
    Upload(Span),
    Download(Span),
    /// An upload from a snapshot of the span's rows.
    Write(Span, Vec<u8>),
    Copy {
        to: usize,
        from: usize,
        bytes: usize,
    },
    Zero {
        device: usize,
        bytes: usize,
    },
    Free(usize),
    Kernel(Grid),
    Stamp(Arc<OnceLock<u64>>),
    /// Waits until another queue has started this many operations.
    Join {
        awaited: u64,
        position: usize,
    },
}

#[derive(Default)]
struct Backlog {
    waiting: VecDeque<Operation>,
    started: usize,
}

impl Backlog {
    fn end(&self) -> usize {
        self.started + self.waiting.len()
    }
}

struct State {
    memory: Memory,
    processor: Processor,
    queues: BTreeMap<u64, Backlog>,
}

// SAFETY: the pointers are to constants of the program and to memory that the state owns.
unsafe impl Send for State {}

pub struct Emu {
    state: Mutex<State>,
    warp: u64,
}

pub fn open() -> Result<Box<dyn Device>> {
    host_faults::catch();
    Ok(match crate::check::start()? {
        Some(checker) => Box::new(checked::Checked { emu: Emu::new(true)?, checker }),
        None => Box::new(Emu::new(false)?),
    })
}

impl Emu {
    fn new(is_checked: bool) -> Result<Self> {
        let seed = settings::number(&["GW_EMU_SEED"], 0)?.unwrap_or(1);
        let (memory, processor) = (Memory::new(properties()?.memory, is_checked), Processor::new(seed as u64)?);
        Ok(Self { state: Mutex::new(State { memory, processor, queues: BTreeMap::new() }), warp: warp()? })
    }

    /// Submits an operation after checking its device ranges, so that an error names the call that made it.
    fn submit(&self, operation: Operation, ranges: &[(usize, usize)], queue: Queue) -> Result {
        let mut state = lock(&self.state);
        ranges.iter().try_for_each(|&(address, bytes)| state.memory.check(address, bytes).map(drop))?;
        let Queue::Async(queue) = queue else { return state.run(operation) };
        let backlog = state.queues.entry(queue).or_default();
        backlog.waiting.push_back(operation);
        let overflow = backlog.end().saturating_sub(LONGEST_QUEUE);
        state.run_until(queue, overflow)
    }

    fn allocate_for(&self, reach: Reach, bytes: usize) -> Result<Option<usize>> {
        let mut state = lock(&self.state);
        if bytes > state.memory.free_bytes() {
            state.run_everything()?;
        }
        Ok(state.memory.allocate(bytes, reach))
    }

    fn check_host_side(&self, span: Span) -> Result {
        if span.bytes > 0 && lock(&self.state).memory.backing(span.host) != span.host {
            bail!(
                "the host's side of a copy is the device address {:#x}; name such pointers in `deviceptr`",
                span.host
            );
        }
        Ok(())
    }
}

impl State {
    fn run_until(&mut self, queue: u64, position: usize) -> Result {
        while let Some(backlog) = self.queues.get_mut(&queue).filter(|backlog| backlog.started < position)
            && let Some(operation) = backlog.waiting.pop_front()
        {
            backlog.started += 1;
            self.run(operation)?;
        }
        Ok(())
    }

    fn run_everything(&mut self) -> Result {
        let mut queues: Vec<u64> = self.queues.keys().copied().collect();
        self.processor.random.shuffle(&mut queues);
        queues.into_iter().try_for_each(|queue| self.run_until(queue, usize::MAX))
    }

    fn run(&mut self, operation: Operation) -> Result {
        // Checked again, since the memory may have been freed while the operation was queued.
        let backing = |device: usize, bytes: usize| self.memory.check(device, bytes);
        let copy = |to: usize, from: usize, bytes: usize| {
            // SAFETY: the device side is allocated, and the program named the other.
            unsafe { move_bytes(to, from, bytes) };
            Ok(())
        };
        let upload = |row: Span, from: usize| copy(backing(row.device, row.bytes)?, from, row.bytes);
        match operation {
            Operation::Upload(span) => span.each_row().try_for_each(|row| upload(row, row.host)),
            Operation::Download(span) => {
                span.each_row().try_for_each(|row| copy(row.host, backing(row.device, row.bytes)?, row.bytes))
            }
            Operation::Write(span, packed) => {
                let mut rows = span.each_row().zip(packed.chunks(span.bytes.max(1)));
                rows.try_for_each(|(row, bytes)| upload(row, bytes.as_ptr() as usize))
            }
            Operation::Copy { to, from, bytes } => copy(backing(to, bytes)?, backing(from, bytes)?, bytes),
            Operation::Zero { device, bytes } => {
                // SAFETY: the range is allocated.
                backing(device, bytes).map(|start| unsafe { (start as *mut u8).write_bytes(0, bytes) })
            }
            Operation::Free(address) => self.memory.free(address).map(drop),
            Operation::Kernel(grid) => self.processor.run(grid, &mut self.memory),
            Operation::Stamp(time) => {
                time.get_or_init(stamp::now);
                Ok(())
            }
            Operation::Join { awaited, position } => self.run_until(awaited, position),
        }
    }
}

impl Device for Emu {
    fn allocate(&self, bytes: usize, _: Queue) -> Result<Option<usize>> {
        self.allocate_for(Reach::Device, bytes)
    }

    fn allocate_slot(&self, bytes: usize) -> Result<usize> {
        self.allocate_for(Reach::HostToo, bytes)?.ok_or_else(|| no_room_for_scratch(bytes))
    }

    fn free(&self, address: usize, queue: Queue) -> Result {
        self.submit(Operation::Free(address), &[], queue)
    }

    fn free_memory(&self) -> Result<usize> {
        Ok(lock(&self.state).memory.free_bytes())
    }

    fn blocks(&self) -> Vec<Range<usize>> {
        lock(&self.state).memory.blocks()
    }

    fn reaches(&self, address: usize) -> bool {
        lock(&self.state).memory.is_device_address(address)
    }

    fn upload(&self, span: Span, queue: Queue) -> Result {
        self.check_host_side(span)?;
        let is_read_now =
            queue != Queue::Sync && span.total_bytes() <= LARGEST_SNAPSHOT && !self.is_downloading(span.host_range());
        let operation = if is_read_now { Operation::Write(span, span.snapshot()) } else { Operation::Upload(span) };
        self.submit(operation, &[(span.device, span.extent())], queue)
    }

    fn download(&self, span: Span, queue: Queue) -> Result {
        self.check_host_side(span)?;
        self.submit(Operation::Download(span), &[(span.device, span.extent())], queue)
    }

    fn write(&self, device: usize, bytes: &[u8], queue: Queue) -> Result {
        let span = Span::contiguous(bytes.as_ptr() as usize, device, bytes.len());
        self.submit(Operation::Write(span, bytes.to_vec()), &[(device, bytes.len())], queue)
    }

    fn copy(&self, to: usize, from: usize, bytes: usize, queue: Queue) -> Result {
        self.submit(Operation::Copy { to, from, bytes }, &[(to, bytes), (from, bytes)], queue)
    }

    fn zero(&self, device: usize, bytes: usize, queue: Queue) -> Result {
        self.submit(Operation::Zero { device, bytes }, &[(device, bytes)], queue)
    }

    fn is_downloading(&self, host: Range<usize>) -> bool {
        let writes_there =
            |operation: &Operation| matches!(operation, Operation::Download(span) if span.overlaps_host(&host));
        lock(&self.state).queues.values().flat_map(|backlog| &backlog.waiting).any(writes_there)
    }

    /// One multiprocessor, so that small programs use every version of a kernel. A profile is of the versions that
    /// its GPU would take.
    fn traits(&self) -> u64 {
        use gangway_abi::kernel::traits::{MATRIX_UNITS, has_matrix_units};
        match crate::profiler::emulated_gpu() {
            Some((_, chip)) => {
                chip.multiprocessors | if has_matrix_units(chip.architecture) { MATRIX_UNITS } else { 0 }
            }
            None => MATRIX_UNITS | 1,
        }
    }

    fn load(&self, request: &Request) -> Result<Shape> {
        Ok(Grid::new(request, self.warp)?.shape)
    }

    fn launch(&self, request: &Request) -> Result<Shape> {
        let grid = Grid::new(request, self.warp)?;
        let shape = grid.shape;
        self.submit(Operation::Kernel(grid), &[], request.queue).map(|()| shape)
    }

    fn stamp(&self, queue: Queue) -> Result<Stamp> {
        let Queue::Async(queue) = queue else { return Ok(Stamp::Passed(stamp::now())) };
        let time = Arc::default();
        // Not submitted, since that may run the program's work, whose failure must not be taken for the stamp's.
        lock(&self.state).queues.entry(queue).or_default().waiting.push_back(Operation::Stamp(Arc::clone(&time)));
        Ok(Stamp::Queued(time))
    }

    fn queues(&self) -> Vec<u64> {
        lock(&self.state).queues.keys().copied().collect()
    }

    fn wait(&self, queue: Queue) -> Result {
        match queue {
            Queue::Sync => Ok(()),
            Queue::Async(queue) => lock(&self.state).run_until(queue, usize::MAX),
        }
    }

    fn wait_all(&self) -> Result {
        lock(&self.state).run_everything()
    }

    /// Each look at a busy queue runs one operation, so that polling ends.
    fn is_idle(&self, queue: u64) -> Result<bool> {
        let mut state = lock(&self.state);
        let Some(backlog) = state.queues.get(&queue).filter(|backlog| !backlog.waiting.is_empty()) else {
            return Ok(true);
        };
        let next = backlog.started + 1;
        state.run_until(queue, next).map(|()| false)
    }

    fn join(&self, awaited: u64, queue: u64) -> Result {
        let position = lock(&self.state).queues.get(&awaited).map_or(0, Backlog::end);
        self.submit(Operation::Join { awaited, position }, &[], Queue::Async(queue))
    }

    fn finish_at_exit(&self) -> Result<bool> {
        // Another thread may be in a kernel.
        let Ok(mut state) = self.state.try_lock() else { return Ok(false) };
        let mut waiting = state.queues.values().flat_map(|backlog| &backlog.waiting);
        let has_download = waiting.any(|operation| matches!(operation, Operation::Download(_)));
        for operation in state.queues.values_mut().flat_map(|backlog| &mut backlog.waiting) {
            if let Operation::Upload(span) | Operation::Download(span) = operation {
                span.bytes = 0;
            }
        }
        state.run_everything().map(|()| has_download)
    }

    fn release_idle_memory(&self) -> Result {
        lock(&self.state).memory.release_idle();
        Ok(())
    }
}
