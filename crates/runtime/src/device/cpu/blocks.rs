//! Kernels that have an [`ExactBlock`]: a gang is a block, and the kernel's function is called for each of its threads.
//!
//! One fiber runs thread after thread. A thread that must wait for others keeps the fiber, and another takes over.

use crate::device::emu::block::{Block, Stop};
use crate::error::{Error, Origin, Result, guard, stop};
use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, CoroutineResult, Yielder};
use gangway_abi::kernel::{ExactBlock, Gang, Header};
use gangway_target::gpu::NARROW_WARP;
use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, VecDeque};
use std::mem::ManuallyDrop;

/// Only the pages that are touched cost anything.
const STACK_BYTES: usize = 4 << 20;

/// After a failure the fibers are abandoned, since compiled code cannot be unwound.
type Fiber = ManuallyDrop<Coroutine<u32, (usize, Stop), (), DefaultStack>>;
type Suspender = Yielder<u32, (usize, Stop)>;

/// What the threads of a block share.
struct Running {
    gang: Gang,
    threads: [u32; 3],
    /// The running thread, its index along each axis, and its fiber.
    current: Cell<(usize, [u32; 3], *const Suspender)>,
    started: Cell<usize>,
    block: RefCell<Block>,
    released: RefCell<VecDeque<usize>>,
}

thread_local! {
    static RUNNING: Cell<*const Running> = const { Cell::new(std::ptr::null()) };
    static STACKS: RefCell<Vec<DefaultStack>> = const { RefCell::new(Vec::new()) };
    /// A core runs one block at a time, so each shared array is kept for the next.
    static SHARED: RefCell<BTreeMap<u64, Vec<u128>>> = const { RefCell::new(BTreeMap::new()) };
}

fn running<'a>() -> &'a Running {
    // SAFETY: the record is set only while its block runs.
    unsafe { RUNNING.get().as_ref() }
        .unwrap_or_else(|| stop("gangway", "CUDA Fortran's device code was called outside a kernel"))
}

pub fn run(
    origin: Origin,
    call: unsafe extern "C" fn(*const Header, *const Gang),
    parameters: usize,
    gang: &Gang,
    exact: ExactBlock,
) {
    let count = exact.threads.iter().product::<u32>() as usize;
    let own = Running {
        gang: *gang,
        threads: exact.threads,
        current: Cell::new((0, [0; 3], std::ptr::null())),
        started: Cell::new(0),
        block: RefCell::new(Block::new(count, NARROW_WARP as usize)),
        released: RefCell::default(),
    };
    let run_threads = move |suspender: &Suspender, _| {
        let own = running();
        let ([x, y, _], first) = (own.threads, own.started.get() as u32);
        let mut index = [first % x, first / x % y, first / x / y];
        // Once this fiber has waited, another has gone on from there.
        for thread in (first as usize..count).take_while(|&thread| own.started.get() == thread) {
            own.started.set(thread + 1);
            own.current.set((thread, index, suspender));
            // SAFETY: the function is compiled code, and this is the block that was passed for it.
            unsafe { call(parameters as *const Header, &own.gang) };
            own.block.borrow_mut().leave(thread, |other| own.released.borrow_mut().push_back(other));
            index = match index {
                [i, j, k] if i + 1 < x => [i + 1, j, k],
                [_, j, k] if j + 1 < y => [0, j + 1, k],
                [.., k] => [0, 0, k + 1],
            };
        }
    };
    RUNNING.set(&own);
    guard(origin, || own.schedule(count, run_threads));
    RUNNING.set(std::ptr::null());
}

impl Running {
    fn schedule(&self, count: usize, run_threads: impl Fn(&Suspender, u32) + Copy + 'static) -> Result {
        let mut waiting: Vec<Option<Fiber>> = Vec::new();
        loop {
            let released = self.released.borrow_mut().pop_front();
            let (mut fiber, reply) = match released.and_then(|thread| Some((waiting[thread].take()?, thread))) {
                Some((fiber, thread)) => (fiber, self.block.borrow().replies[thread]),
                None if self.started.get() == count => return self.block.borrow().check_all_finished(),
                None => {
                    let stack = STACKS.with_borrow_mut(Vec::pop).map_or_else(|| DefaultStack::new(STACK_BYTES), Ok);
                    let stack = stack.map_err(|error| Error::new(format!("no stack for a thread: {error}")))?;
                    (ManuallyDrop::new(Coroutine::with_stack(stack, run_threads)), 0)
                }
            };
            let CoroutineResult::Yield((thread, stop)) = fiber.resume(reply) else {
                STACKS.with_borrow_mut(|stacks| stacks.push(ManuallyDrop::into_inner(fiber).into_stack()));
                continue;
            };
            waiting.resize_with(count, || None);
            waiting[thread] = Some(fiber);
            self.block.borrow_mut().arrive(thread, stop, |other| self.released.borrow_mut().push_back(other))?;
        }
    }

    fn wait(&self, at: Stop) -> u32 {
        let own @ (thread, _, suspender) = self.current.get();
        // SAFETY: it belongs to the fiber that is running this.
        let reply = unsafe { &*suspender }.suspend((thread, at));
        self.current.set(own);
        reply
    }
}

/// The rows are a thread's index, the block's size, the block's index and the grid's size.
#[unsafe(no_mangle)]
extern "C" fn __gw_cuda_position(row: u32, axis: u32) -> u32 {
    let (own, axis) = (running(), axis as usize);
    match row {
        0 => own.current.get().1[axis],
        1 => own.threads[axis],
        2 => own.gang.index[axis] as u32,
        _ => own.gang.count[axis] as u32,
    }
}

#[unsafe(no_mangle)]
extern "C" fn __gw_cuda_shared(key: u64, bytes: usize) -> *mut u128 {
    SHARED.with_borrow_mut(|arrays| arrays.entry(key).or_insert_with(|| vec![0; bytes.div_ceil(16)]).as_mut_ptr())
}

#[unsafe(no_mangle)]
extern "C" fn __gw_cuda_block_barrier() {
    running().wait(Stop::BlockBarrier);
}

#[unsafe(no_mangle)]
extern "C" fn __gw_cuda_warp_barrier(mask: u64) {
    running().wait(Stop::WarpBarrier { mask });
}

#[unsafe(no_mangle)]
extern "C" fn __gw_cuda_shuffle(mask: u64, value: u32, source: u32) -> u32 {
    running().wait(Stop::Shuffle { mask, value, source })
}
