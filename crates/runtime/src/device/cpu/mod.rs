//! The `multicore` and `host` devices: CPU code in the host's own memory. All work is done when its call returns.

mod blocks;
pub mod cores;

use super::span::move_bytes;
use super::team::Team;
pub use super::team::pause;
use super::{Device, DeviceId, Kind, Properties, Queue, Request, Span, no_room_for_scratch};
use crate::error::{Result, bail};
use crate::shape::{self, CpuShape, Shape};
use crate::sync::lock;
use gangway_abi::kernel::{ExactBlock, Gang, Header, Kernel};
use std::cell::Cell;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

/// The device of a construct whose `if` clause is false.
pub const CALLING_THREAD: DeviceId = DeviceId { kind: Kind::Host, number: 0 };

/// Private arrays live on the stack. Only the pages that are touched cost anything.
const STACK_BYTES: usize = 256 << 20;
static TEAM: Team = Team::new("gw-gang", STACK_BYTES, Duration::from_millis(2));

pub static ONLY_GANG: Gang = Gang { index: [0; 3], count: [1; 3], iterations: [0; 2] };

#[derive(Clone, Copy)]
#[repr(align(64))]
pub struct CacheLine {
    _bytes: [u8; 64],
}

thread_local! {
    static GANG: Cell<*const Gang> = const { Cell::new(&ONLY_GANG) };
    /// Scratch memory, kept from one launch to the next.
    static SCRATCH: Cell<Vec<CacheLine>> = const { Cell::new(Vec::new()) };
}

pub fn current_gang() -> *const Gang {
    GANG.get()
}

/// Whether this thread is running a CPU kernel.
pub fn is_in_kernel() -> bool {
    !std::ptr::eq(GANG.get(), &ONLY_GANG)
}

fn threads(kind: Kind) -> Result<usize> {
    if kind == Kind::Multicore { cores::for_kernels() } else { Ok(1) }
}

fn pages_in_bytes(which: libc::c_int) -> usize {
    // SAFETY: `sysconf` has no preconditions.
    let (pages, page_bytes) = unsafe { (libc::sysconf(which), libc::sysconf(libc::_SC_PAGESIZE)) };
    usize::try_from(pages * page_bytes).unwrap_or(0)
}

pub fn properties(kind: Kind) -> Result<Properties> {
    let processors = std::fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let model = processors.lines().find_map(|line| line.strip_prefix("model name")?.split_once(':'));
    let threads = threads(kind)?;
    let plural = if threads == 1 { "" } else { "s" };
    Ok(Properties {
        name: format!("{}, {threads} thread{plural}", model.map_or("CPU", |(_, model)| model.trim())),
        vendor: "Gangway",
        driver: concat!("Gangway ", env!("CARGO_PKG_VERSION")).to_owned(),
        memory: pages_in_bytes(libc::_SC_PHYS_PAGES),
    })
}

pub struct Cpu {
    threads: usize,
    free_at_start: usize,
    /// The size of each block, by address.
    blocks: Mutex<BTreeMap<usize, usize>>,
}

impl Cpu {
    pub fn open(kind: Kind) -> Result<Self> {
        Ok(Self {
            threads: threads(kind)?,
            free_at_start: pages_in_bytes(libc::_SC_AVPHYS_PAGES),
            blocks: Mutex::default(),
        })
    }
}

/// Calls a kernel's function for each of some gangs, numbered with the first dimension varying fastest.
fn run_gangs(
    run: unsafe extern "C" fn(*const Header, *const Gang),
    parameters: usize,
    count: [u64; 3],
    gangs: Range<u64>,
) {
    // SAFETY: the function is compiled code, and this is the block that was passed for it.
    for_gangs(count, gangs, |gang| unsafe { run(parameters as *const Header, gang) });
}

#[inline]
fn for_gangs(count: [u64; 3], gangs: Range<u64>, run: impl Fn(&Gang)) {
    for number in gangs {
        let index = match count {
            [_, 1, 1] => [number, 0, 0],
            [x, y, _] => [number % x, number / x % y, number / x / y],
        };
        let gang = Gang { index, count, iterations: [0; 2] };
        as_gang(&gang, || run(&gang));
    }
}

#[inline]
pub fn as_gang(gang: &Gang, run: impl FnOnce()) {
    let outer = GANG.replace(gang);
    run();
    GANG.set(outer);
}

/// As [`Team::run_together`], on the threads of `multicore`.
pub fn run_together(width: usize, job: &(dyn Fn(usize, usize) + Sync)) {
    TEAM.run_together(width, job);
}

/// For a launch that [`shape::is_one_plain_call`].
#[inline]
pub fn run_alone(kernel: &Kernel, parameters: *mut Header) {
    run_gangs(kernel.run_gang, parameters as usize, [1; 3], 0..1);
}

fn run_kernel(request: &Request, CpuShape { shape, threads, dynamic }: CpuShape, scratch: usize, bytes: u64) {
    let mut finished_gangs = 0_u32;
    request.fill_parameters(scratch, [bytes, 0, 0], &raw mut finished_gangs as usize);
    let (run, parameters, total) = (request.kernel.run_gang, request.parameters as usize, shape.gang_count());
    let (next, exact, origin) = (AtomicU64::new(threads as u64), ExactBlock::of(request.launch), request.origin());
    TEAM.run(threads, &|thread| {
        let (mut gang, threads) = (thread as u64, threads as u64);
        if let Some(exact) = exact {
            let own = total * gang / threads..total * (gang + 1) / threads;
            return for_gangs(shape.gangs, own, |gang| blocks::run(origin, run, parameters, gang, exact));
        }
        if !dynamic {
            return run_gangs(run, parameters, shape.gangs, total * gang / threads..total * (gang + 1) / threads);
        }
        while gang < total {
            run_gangs(run, parameters, shape.gangs, gang..gang + 1);
            gang = next.fetch_add(1, Ordering::Relaxed);
        }
    });
    if let Some(finish) = request.kernel.finish {
        run_gangs(finish, parameters, shape.gangs, 0..1);
    }
}

impl Device for Cpu {
    fn load(&self, request: &Request) -> Result<Shape> {
        Ok(shape::for_cpu(request.kernel, request.launch, self.threads).shape)
    }

    fn launch(&self, request: &Request) -> Result<Shape> {
        if shape::is_one_plain_call(request.kernel, request.launch) {
            run_alone(request.kernel, request.parameters);
            return Ok(Shape::SINGLE);
        }
        let plan = shape::for_cpu(request.kernel, request.launch, self.threads);
        let bytes = request.launch.cpu_scratch.saturating_mul(plan.shape.gang_count());
        if bytes == 0 {
            run_kernel(request, plan, 0, 0);
            return Ok(plan.shape);
        }
        let mut scratch = SCRATCH.try_with(Cell::take).unwrap_or_default();
        let lines = (bytes as usize).div_ceil(size_of::<CacheLine>());
        scratch.try_reserve(lines).map_err(|_| no_room_for_scratch(bytes as usize))?;
        run_kernel(request, plan, scratch.as_mut_ptr() as usize, bytes);
        // A thread that is ending has no next launch.
        let _ = SCRATCH.try_with(|kept| kept.set(scratch));
        Ok(plan.shape)
    }

    fn allocate(&self, bytes: usize, _: Queue) -> Result<Option<usize>> {
        // SAFETY: the alignment is a power of two.
        let address = unsafe { libc::memalign(256, bytes.max(1)) } as usize;
        Ok((address != 0).then_some(address).inspect(|&address| _ = lock(&self.blocks).insert(address, bytes)))
    }

    fn free(&self, address: usize, _: Queue) -> Result {
        if lock(&self.blocks).remove(&address).is_none() {
            bail!("{address:#x} is not the start of memory allocated on this device");
        }
        // SAFETY: `allocate` made the block.
        unsafe { libc::free(address as *mut _) };
        Ok(())
    }

    fn free_memory(&self) -> Result<usize> {
        Ok(self.free_at_start.saturating_sub(lock(&self.blocks).values().sum()))
    }

    fn reaches(&self, _: usize) -> bool {
        true
    }

    fn upload(&self, span: Span, queue: Queue) -> Result {
        span.each_row().try_for_each(|row| self.copy(row.device, row.host, row.bytes, queue))
    }

    fn download(&self, span: Span, queue: Queue) -> Result {
        span.each_row().try_for_each(|row| self.copy(row.host, row.device, row.bytes, queue))
    }

    fn write(&self, device: usize, bytes: &[u8], queue: Queue) -> Result {
        self.copy(device, bytes.as_ptr() as usize, bytes.len(), queue)
    }

    fn copy(&self, to: usize, from: usize, bytes: usize, _: Queue) -> Result {
        // SAFETY: on this device both sides are memory that the program named or the runtime allocated.
        unsafe { move_bytes(to, from, bytes) };
        Ok(())
    }

    fn zero(&self, device: usize, bytes: usize, _: Queue) -> Result {
        // SAFETY: as in `copy`.
        unsafe { (device as *mut u8).write_bytes(0, bytes) };
        Ok(())
    }
}
