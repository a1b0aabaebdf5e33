//! What the checker does while a kernel runs; [`gangway_abi::check`] documents the entry points.

use super::access::{Access, contents};
use super::points::{self, Point};
use super::shadow::{Cell as ShadowCell, Flaw, Shadow};
use super::{Check, Checker, Region, Side};
use crate::device::{POISON, Request, emu};
use crate::error::{Result, stop};
use crate::heap;
use crate::shape::Shape;
use gangway_abi::check::{self, kind};
use gangway_abi::kernel::{flag, level};
use std::cell::Cell;
use std::sync::atomic::Ordering;

/// Enough to show what one gang takes from another. As a prime, it seldom divides the distance between them.
const GANGS: u64 = 7;

thread_local! {
    static RUNNING: Cell<*mut Checker> = const { Cell::new(std::ptr::null_mut()) };
    /// The levels that the user has limited to one thread.
    static SINGLE_LEVELS: Cell<u32> = const { Cell::new(0) };
}

/// One thread for each gang, and one gang where their number cannot be observed. `usual` is a GPU's shape.
pub fn shape(request: &Request, usual: Shape) -> Shape {
    let (kernel, launch) = (request.kernel, request.launch);
    let bit = |holds: bool, level: u32| if holds { level } else { 0 };
    let is_in_order = launch.in_order != 0;
    let one_lane = launch.vector_length == 1 || is_in_order;
    SINGLE_LEVELS.set(
        bit(is_in_order || launch.gangs[0] == 1 && usual.gang_count() == 1, level::GANG)
            | bit(usual.workers == 1 && (one_lane || launch.workers == 1), level::WORKER)
            | bit(one_lane, level::VECTOR),
    );
    let is_shared_out = kernel.flags & (flag::SINGLE_NEST | flag::AUTOMATIC) == 0;
    let gangs = match launch.gangs.iter().any(|&count| count > 0) {
        _ if !is_shared_out || is_in_order => [1; 3],
        true => usual.gangs,
        false => [0, 1, 2].map(|axis| if axis < kernel.gang_dimensions { GANGS } else { 1 }),
    };
    Shape { gangs, ..Shape::SINGLE }
}

impl Checker {
    pub fn launch<T>(&mut self, request: &Request, run: impl FnOnce() -> Result<T>) -> Result<T> {
        points::set_origin(request.origin());
        self.begin(request.queue);
        self.order.enter(None, true, false);
        RUNNING.set(self);
        let outcome = run();
        RUNNING.set(std::ptr::null_mut());
        self.forget_locals();
        self.held_locks.clear();
        self.order.end();
        outcome
    }

    fn forget_locals(&mut self) {
        while let Some(&local) = self.locals.last() {
            self.remove(local);
        }
    }

    /// Managed memory is watched from the first time that a kernel uses it.
    #[inline]
    fn adopt_managed(&mut self, address: usize, bytes: usize) -> Option<usize> {
        let range = heap::managed_holding(address, bytes.max(1))?;
        self.freed(range.clone());
        Some(self.add(Region {
            side: Side::Both,
            shadow: Shadow::new(range, ShadowCell::default()),
            ..Region::default()
        }))
    }

    #[inline]
    fn find_for_kernel(&self, address: usize, bytes: usize, point: &check::Point) -> Option<usize> {
        let fits = |index: usize| {
            self.regions
                .get(index)
                .is_some_and(|region| region.shadow.holds(address, bytes) && region.side != Side::Host)
        };
        let hint = point.hint.load(Ordering::Relaxed) as usize;
        if fits(hint) {
            return Some(hint);
        }
        let found = self
            .locals
            .iter()
            .copied()
            .find(|&index| fits(index))
            .or_else(|| self.at(address).filter(|&index| fits(index)));
        found.inspect(|&index| point.hint.store(index as u32, Ordering::Relaxed))
    }
}

#[inline]
fn running<'a>() -> &'a mut Checker {
    // SAFETY: `launch` leaves its checker alone while the kernel runs, and each entry point ends before the next.
    let checker = unsafe { RUNNING.get().as_mut() };
    checker.unwrap_or_else(|| stop("gangway", "a library was compiled with -fsanitize=acc, so the program must be too"))
}

pub fn is_running() -> bool {
    !RUNNING.get().is_null()
}

/// Called by the emulator before each block.
pub fn start_gang() {
    if is_running() {
        running().forget_locals();
        running().order.next_iteration();
    }
}

#[unsafe(no_mangle)]
extern "C" fn __gw_check_device(address: usize, bytes: usize, point: &check::Point, new: usize) {
    let checker = running();
    let mut access = Access::new(address..address.saturating_add(bytes), Point::of(point), point.kind);
    // Gangs run one at a time, so a lock that is held is this thread's. What it guards is as good as atomic.
    if access.has(kind::LOCK) && !checker.held_locks.remove(&address) {
        checker.held_locks.insert(address);
    }
    access.kind |= if checker.held_locks.is_empty() { 0 } else { kind::ATOMIC };
    match checker.find_for_kernel(address, bytes, point).or_else(|| checker.adopt_managed(address, bytes)) {
        _ if bytes == 0 || access.has(kind::IDLE) => {}
        Some(index) => {
            access.is_silent = new != 0 && are_equal(address, new, bytes);
            checker.on_device(index, &access);
        }
        // The few bytes that keep an allocation aligned are the emulator's, but not the variable's.
        None => match emu::fault(address, bytes, access.has(kind::WRITE)) {
            Some(reason) => checker.report_stray(&access, &reason),
            None if checker.is_just_before_region(address) => checker.report_stray(&access, ""),
            None => {}
        },
    }
}

#[inline]
fn are_equal(left: usize, right: usize, bytes: usize) -> bool {
    let both = |bytes: usize| contents(&(left..left + bytes)) == contents(&(right..right + bytes));
    // A constant size spares the call of `memcmp`.
    match bytes {
        4 => both(4),
        8 => both(8),
        _ => both(bytes),
    }
}

#[unsafe(no_mangle)]
extern "C" fn __gw_check_loop(point: &check::Point, trips: i64) {
    let checker = running();
    let levels = match point.kind >> kind::LEVEL_SHIFT {
        0 => level::GANG | level::VECTOR,
        levels => levels,
    };
    let parallel = levels & !SINGLE_LEVELS.get();
    if !point.name.is_null() && trips > 1 && parallel != 0 && checker.checks(Check::Reduction) {
        checker.report_missing_reduction(Point::of(point));
    }
    checker.order.enter(Some(Point::of(point)), parallel != 0, parallel & !level::GANG != 0);
}

#[unsafe(no_mangle)]
extern "C" fn __gw_check_iteration() {
    running().order.next_iteration();
}

#[unsafe(no_mangle)]
extern "C" fn __gw_check_loop_end() {
    running().order.leave();
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __gw_check_local(address: usize, bytes: usize, point: &check::Point) {
    let (checker, range) = (running(), address..address + bytes);
    let fresh = ShadowCell { flaw: Flaw::Unset, ..ShadowCell::default() };
    // SAFETY: the ABI's contract.
    unsafe { (address as *mut u8).write_bytes(POISON, bytes) };
    let overlaps = |own: std::ops::Range<usize>| own.start < range.end.max(address + 1) && address < own.end;
    while let Some(&index) = checker.locals.iter().find(|&&index| overlaps(checker.range(index))) {
        if checker.range(index) == range && checker.regions[index].label.mapped == Point::of(point) {
            return checker.regions[index].shadow.reset(fresh);
        }
        checker.remove(index);
    }
    if bytes > 0 {
        let index = checker.add(Region { side: Side::Local, shadow: Shadow::new(range, fresh), ..Region::default() });
        checker.regions[index].label.mapped = Point::of(point);
    }
}
