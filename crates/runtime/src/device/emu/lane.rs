//! What emulated kernels call; [`gangway_abi::entry::emu`] documents it.

use super::block::Stop;
use super::grid::Grid;
use super::memory::{Memory, POISON, Reach};
use crate::device::Allowance;
use crate::error::{stop, text};
use crate::registry::records;
use gangway_abi::kernel::{Access, EmuKernel, Extent, Header, access};
use std::cell::{Cell, RefCell};

/// Thread index, block size, block index and grid size.
pub type Position = [[u32; 3]; 4];
/// A start and an end.
type Bounds = (usize, usize);

/// How many recently used allocations are remembered, which spares most accesses a search.
const REMEMBERED: usize = 8;

/// Stack for the C library's `printf` and the runtime's messages.
const LIBRARY_STACK_BYTES: usize = 512 << 10;

/// What a lane's stack on the host needs beyond that which it claims.
pub fn least_room(code: &EmuKernel) -> usize {
    LIBRARY_STACK_BYTES + code.frame_bytes as usize
}

/// How long a lane may go on before the others run.
#[derive(Clone, Copy, Default)]
pub struct Turn {
    fuel: i32,
    /// A hash set of the addresses read in this turn, if a write to one of them is to end it.
    read: Option<u64>,
}

impl Turn {
    /// A read costs 1, so that a lane which spins on a flag lets the others set it.
    const WRITE_COST: i32 = 256;

    pub fn of_writes(count: u32) -> Self {
        Self { fuel: (count as i32 + 1) * Self::WRITE_COST - 1, read: None }
    }

    pub fn until_update(most_writes: u32) -> Self {
        Self { read: Some(0), ..Self::of_writes(most_writes) }
    }

    /// What is left after an access, unless that must wait for the next turn.
    #[inline]
    fn spend(self, address: usize, is_write: bool) -> Option<Self> {
        let bit = 1 << ((address as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 58);
        let fuel = self.fuel - if is_write { Self::WRITE_COST } else { 1 };
        let is_update = is_write && self.read.is_some_and(|read| read & bit != 0);
        (fuel >= 0 && !is_update).then(|| Self { fuel, read: self.read.map(|read| read | bit) })
    }
}

/// Suspends a lane at a barrier or shuffle, or for the end of its turn.
type Suspender = corosensei::Yielder<u32, Option<Stop>>;

struct Lane<'a> {
    position: Position,
    shared: usize,
    stack: Bounds,
    suspender: &'a Suspender,
    /// For each claim that may still stand: the host's stack pointer, and the bytes claimed up to and with it.
    claims: RefCell<Vec<(usize, usize)>>,
}

/// The kernel that this thread is emulating, and its running lane.
pub struct Running<'a> {
    pub grid: &'a Grid,
    memory: RefCell<&'a mut Memory>,
    parameters: usize,
    allowance: Allowance,
    pub heap_used: Cell<usize>,
    /// Allocations, with the distance to their backing.
    recent: [Cell<(Bounds, usize)>; REMEMBERED],
    searches: Cell<usize>,
    lane: Cell<*const Lane<'static>>,
    pub turn: Cell<Turn>,
}

thread_local!(static RUNNING: Cell<*const Running<'static>> = const { Cell::new(std::ptr::null()) });

pub fn with_running<T>(running: &Running, lanes: impl FnOnce() -> T) -> T {
    let outer = RUNNING.replace(std::ptr::from_ref(running).cast());
    let result = lanes();
    RUNNING.set(outer);
    result
}

impl<'a> Running<'a> {
    pub fn new(
        grid: &'a Grid,
        memory: &'a mut Memory,
        parameters: usize,
        allowance: Allowance,
        heap_used: usize,
    ) -> Self {
        Self {
            grid,
            memory: RefCell::new(memory),
            parameters,
            allowance,
            heap_used: Cell::new(heap_used),
            recent: Default::default(),
            searches: Cell::new(0),
            lane: Cell::new(std::ptr::null()),
            turn: Cell::default(),
        }
    }

    #[inline]
    pub fn current() -> &'a Self {
        // SAFETY: lanes run only inside `with_running`.
        let running = unsafe { RUNNING.get().cast::<Self>().as_ref() };
        running.unwrap_or_else(|| stop("gangway", "emulated device code was called outside a kernel"))
    }

    pub fn start_block(&self, shared: usize) {
        crate::check::kernel::start_gang();
        // SAFETY: the memory was allocated with this size, for the host too.
        unsafe { (shared as *mut u8).write_bytes(POISON, self.grid.shared_bytes()) };
    }

    pub fn run_lane(&self, position: Position, shared: usize, stack: Bounds, suspender: &Suspender) {
        let lane = Lane { position, shared, stack, suspender, claims: RefCell::default() };
        self.lane.set(std::ptr::from_ref(&lane).cast());
        // SAFETY: the function is compiled code, and this is a copy of the block that was passed for it.
        unsafe { (self.grid.code.run_lane)(self.parameters as *const Header) }
    }

    #[inline]
    fn lane(&self) -> &Lane<'_> {
        // SAFETY: only a lane's own code asks, and its record is on its stack.
        unsafe { &*self.lane.get().cast() }
    }

    /// Lets other lanes run until this one's next turn.
    fn suspend(&self, at: Option<Stop>) -> u32 {
        let own = self.lane.get();
        let reply = self.lane().suspender.suspend(at);
        self.lane.set(own);
        reply
    }

    fn wait(&self, at: Stop) -> u32 {
        match at {
            _ if self.grid.threads() > 1 => self.suspend(Some(at)),
            // The only lane has nobody to wait for.
            Stop::Shuffle { value, source: 0, .. } => value,
            _ => u32::from_ne_bytes([POISON; 4]),
        }
    }

    /// The backing of an access, or what is wrong with it.
    #[inline]
    fn locate(&self, address: usize, bytes: usize, is_write: bool) -> Result<usize, String> {
        match self.recent.iter().map(Cell::get).find(|&(bounds, _)| holds(bounds, address, bytes)) {
            Some((_, offset)) => Ok(address + offset),
            None if holds(self.lane().stack, address, bytes) => Ok(address),
            None => self.search(address, bytes, is_write),
        }
    }

    #[inline(never)]
    fn search(&self, address: usize, bytes: usize, is_write: bool) -> Result<usize, String> {
        let memory = self.memory.borrow();
        if let Some(allocation) = memory.holding(address, bytes) {
            let (count, backing) = (self.searches.replace(self.searches.get() + 1), memory.backing(address));
            self.recent[count % REMEMBERED].set(((allocation.start, allocation.end), backing - address));
            return Ok(backing);
        }
        // SAFETY: the image lists that many constants.
        let constants = unsafe { records(self.grid.image.emu_constants, self.grid.image.emu_constant_count) };
        let bounds = |constant: &Extent| (constant.start as usize, constant.start as usize + constant.bytes as usize);
        let is_constant = constants.iter().any(|constant| holds(bounds(constant), address, bytes));
        if bytes == 0 || (is_constant && !is_write) {
            return Ok(address);
        }
        Err(if is_constant { "a constant".to_owned() } else { memory.explain(address, bytes) })
    }
}

/// Why the running lane may not make an access, if it may not.
#[inline]
pub fn fault(address: usize, bytes: usize, is_write: bool) -> Option<String> {
    Running::current().locate(address, bytes, is_write).err()
}

#[inline]
fn holds((start, end): Bounds, address: usize, bytes: usize) -> bool {
    start <= address && address.saturating_add(bytes) <= end
}

#[unsafe(no_mangle)]
extern "C" fn __gw_emu_access(address: usize, bytes: usize, access: &Access) -> usize {
    let (running, is_write) = (Running::current(), access.kind & access::WRITE != 0);
    match running.turn.get().spend(address, is_write) {
        Some(rest) => running.turn.set(rest),
        None => _ = running.suspend(None),
    }
    running.locate(address, bytes, is_write).unwrap_or_else(|reason| {
        let kernel = running.grid.origin;
        let place =
            if access.line == 0 { kernel.to_string() } else { format!("{}:{}", text(access.file), access.line) };
        let verb = if is_write { "writes" } else { "reads" };
        stop(place, &format!("the kernel of {kernel} {verb} {bytes} bytes at {address:#x}, {reason}"))
    })
}

#[unsafe(no_mangle)]
extern "C" fn __gw_emu_backing(address: usize) -> usize {
    Running::current().memory.borrow().backing(address)
}

/// Counts a GPU's bytes, since the host's frames are of other sizes.
#[unsafe(no_mangle)]
extern "C" fn __gw_emu_claim_stack(bytes: usize, spare: usize) -> u32 {
    let running = Running::current();
    let (mut claims, here) = (running.lane().claims.borrow_mut(), &raw const running as usize);
    while claims.pop_if(|(place, _)| *place <= here).is_some() {}
    let total = claims.last().map_or(0, |&(_, total)| total).saturating_add(bytes);
    let fits = total.saturating_add(spare) <= running.allowance.stack_bytes
        && here - running.lane().stack.0 > bytes + LIBRARY_STACK_BYTES / 2;
    claims.extend(fits.then_some((here, total)));
    fits.into()
}

#[unsafe(no_mangle)]
extern "C" fn __gw_emu_position() -> *const Position {
    &Running::current().lane().position
}

#[unsafe(no_mangle)]
extern "C" fn __gw_emu_block_barrier() {
    Running::current().wait(Stop::BlockBarrier);
}

#[unsafe(no_mangle)]
extern "C" fn __gw_emu_warp_barrier(mask: u64) {
    Running::current().wait(Stop::WarpBarrier { mask });
}

#[unsafe(no_mangle)]
extern "C" fn __gw_emu_shuffle(mask: u64, value: u32, source: u32) -> u32 {
    Running::current().wait(Stop::Shuffle { mask, value, source })
}

#[unsafe(no_mangle)]
extern "C" fn __gw_emu_shared() -> usize {
    Running::current().lane().shared
}

#[unsafe(no_mangle)]
extern "C" fn __gw_emu_global(index: usize) -> usize {
    Running::current().grid.globals.as_ref().and_then(|globals| globals.get(index).copied()).unwrap_or(0)
}

#[unsafe(no_mangle)]
extern "C" fn __gw_emu_malloc(bytes: usize) -> usize {
    let running = Running::current();
    let used = running.heap_used.get().saturating_add(bytes);
    let block =
        (used <= running.allowance.heap_bytes).then(|| running.memory.borrow_mut().allocate(bytes, Reach::Device));
    block.flatten().inspect(|_| running.heap_used.set(used)).unwrap_or(0)
}

#[unsafe(no_mangle)]
extern "C" fn __gw_emu_free(address: usize) {
    let running = Running::current();
    running.recent.iter().for_each(|known| _ = known.take());
    match running.memory.borrow_mut().free(address) {
        Ok(bytes) => running.heap_used.set(running.heap_used.get().saturating_sub(bytes)),
        Err(error) => stop(running.grid.origin, &error.message),
    }
}

#[unsafe(no_mangle)]
extern "C" fn __gw_emu_trap() -> ! {
    stop(Running::current().grid.origin, "the kernel stopped the program")
}
