//! Running one kernel: its blocks a few at a time, in a shuffled order.

use super::lane::{self, Position, Running};
use super::memory::{Memory, Reach};
use super::turns::Scheduler;
use crate::device::{Allowance, Request, no_room_for_scratch};
use crate::error::{Origin, Result, bail, c_text, flush_c_streams};
use crate::registry::records;
use crate::shape::{self, Limits, Shape};
use corosensei::stack::{DefaultStack, Stack};
use fastrand::Rng;
use gangway_abi::kernel::{EmuKernel, ExactBlock, Header, Image};
use gangway_target::gpu::NARROW_WARP;
use std::collections::BTreeMap;
use std::sync::Arc;

/// A tiny chip: few blocks are quick to emulate, and make each gang loop take several steps.
const LIMITS: Limits = Limits {
    warp: NARROW_WARP as u64,
    block_threads: 1024,
    resident_threads: 512,
    multiprocessors: 1,
    default_gangs: 5,
    scratch_bytes: 256 << 20,
};
/// At least two blocks are resident, and more if they are small.
const RESIDENT_LANES: u64 = 1024;
const MOST_RESIDENT_BLOCKS: u64 = 8;
/// The host's code for a frame may be this many times the size of a GPU's.
const FRAME_GROWTH: usize = 32;
/// The counter of finished gangs comes before the scratch areas.
const COUNTER_BYTES: usize = 16;

/// A launch, with its own copy of everything that the caller may change.
pub struct Grid {
    pub origin: Origin,
    pub code: &'static EmuKernel,
    pub image: &'static Image,
    pub globals: Option<Arc<[usize]>>,
    pub shape: Shape,
    pub exact: Option<ExactBlock>,
    pub warp: u64,
    scratch: [u64; 3],
    parameters: Vec<u8>,
}

impl Grid {
    pub fn new(request: &Request, warp: u64) -> Result<Self> {
        let name = c_text(request.kernel.name);
        let found = request.image.and_then(|image| {
            // SAFETY: the image lists that many kernels.
            let kernels = unsafe { records(image.emu_kernels, image.emu_kernel_count) };
            Some((image, kernels.iter().find(|code| c_text(code.name) == name)?))
        });
        let Some((image, code)) = found else {
            bail!("this file was not compiled for the emu device; add `emu` to its -acc=LIST");
        };
        let shape = shape::for_gpu(request.kernel, request.launch, request.walked, &Limits { warp, ..LIMITS });
        Ok(Self {
            origin: request.origin(),
            code,
            image,
            globals: request.globals.clone(),
            shape,
            exact: request.exact_block()?,
            warp,
            scratch: shape.scratch(request.launch.scratch),
            parameters: request.fill_parameters(0, [0; 3], 0).to_vec(),
        })
    }

    pub fn reshape(&mut self, request: &Request, shape: Shape) {
        let shape = if self.exact.is_some() { self.shape } else { shape };
        (self.shape, self.scratch) = (shape, shape.scratch(request.launch.scratch));
    }

    pub fn threads(&self) -> u64 {
        self.shape.workers * self.shape.lanes
    }

    pub fn shared_bytes(&self) -> usize {
        self.code.shared_bytes as usize + self.exact.map_or(0, |exact| exact.shared_bytes as usize)
    }

    pub fn position(&self, block: u64, thread: u64) -> Position {
        let Shape { gangs: [x, y, z], workers, lanes } = self.shape;
        let block = [block % x, block / x % y, block / x / y];
        let rows = self.exact.map_or(workers, |exact| exact.threads[1].into());
        [
            [thread % lanes, thread / lanes % rows, thread / lanes / rows],
            [lanes, rows, workers / rows],
            block,
            [x, y, z],
        ]
        .map(|axes| axes.map(|n| n as u32))
    }
}

pub struct Processor {
    pub random: Rng,
    stacks: Vec<DefaultStack>,
    allowance: Allowance,
    heap_used: usize,
    /// By the address of the kernel.
    turns: BTreeMap<usize, u64>,
}

/// The numbers below `count` in a scrambled order, without storing them.
fn scrambled(count: u64, random: &mut Rng) -> impl Iterator<Item = u64> + use<> {
    fn are_coprime(a: u64, b: u64) -> bool {
        if b == 0 { a == 1 } else { are_coprime(b, a % b) }
    }
    let step = (random.u64(..count)..).find(|&step| are_coprime(step, count)).unwrap_or(1);
    std::iter::successors(Some(random.u64(..count)), move |last| Some((last + step) % count)).take(count as usize)
}

impl Processor {
    pub fn new(seed: u64) -> Result<Self> {
        let (stacks, heap_used, turns) = Default::default();
        Ok(Self { random: Rng::with_seed(seed), stacks, allowance: Allowance::chosen()?, heap_used, turns })
    }

    pub fn run(&mut self, grid: Grid, memory: &mut Memory) -> Result {
        self.run_grid(&grid, memory).map_err(|error| error.blame(grid.origin))
    }

    fn run_grid(&mut self, grid: &Grid, memory: &mut Memory) -> Result {
        // The checker takes one gang after another.
        let most = if crate::check::kernel::is_running() { 1 } else { MOST_RESIDENT_BLOCKS };
        let resident = (RESIDENT_LANES / grid.threads()).max(2).min(most).min(grid.shape.gang_count());
        let stack_bytes = lane::least_room(grid.code) + FRAME_GROWTH * self.allowance.stack_bytes;
        self.stacks.retain(|stack| stack.base().get() - stack.limit().get() >= stack_bytes);

        let scratch_bytes = grid.scratch.iter().fold(COUNTER_BYTES, |sum, &area| sum.saturating_add(area as usize));
        let mut allocate = |bytes| memory.allocate(bytes, Reach::HostToo).ok_or_else(|| no_room_for_scratch(bytes));
        let (counter, parameters) = (allocate(scratch_bytes)?, allocate(grid.parameters.len())?);
        let shared: Vec<usize> = (0..resident).map(|_| allocate(grid.shared_bytes())).collect::<Result<_>>()?;
        let scratch = [0, grid.scratch[0], grid.scratch[0] + grid.scratch[1]]
            .map(|offset| (counter + COUNTER_BYTES + offset as usize) as *mut u8);
        // SAFETY: the blocks were just allocated with these sizes.
        unsafe {
            (counter as *mut u32).write(0);
            grid.parameters.as_ptr().copy_to_nonoverlapping(parameters as *mut u8, grid.parameters.len());
            (parameters as *mut Header).write(Header { scratch, finished_gangs: counter as *mut u32 });
        }

        let running = Running::new(grid, memory, parameters, self.allowance, self.heap_used);
        let blocks = scrambled(grid.shape.gang_count(), &mut self.random);
        let turns = self.turns.entry(std::ptr::from_ref(grid.code) as usize).or_default();
        let mut scheduler =
            Scheduler { running: &running, random: &mut self.random, stacks: &mut self.stacks, stack_bytes, turns };
        lane::with_running(&running, || scheduler.run(blocks, &shared))?;
        self.heap_used = running.heap_used.get();
        flush_c_streams();
        // SAFETY: as above.
        if unsafe { (counter as *const u32).read() } != 0 {
            bail!("internal error: the kernel left its count of finished gangs above zero");
        }
        [counter, parameters].into_iter().chain(shared).try_for_each(|address| memory.free(address).map(drop))
    }
}
