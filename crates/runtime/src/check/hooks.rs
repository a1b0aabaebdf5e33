//! What the host's code calls; [`gangway_abi::check`] documents it.

use super::access::Access;
use super::points::Point;
use super::{Check, Checker, Shared, Side, blocks, verdict};
use crate::data::descriptor::Descriptor;
use crate::ending;
use crate::error::{Origin, c_text, guard};
use gangway_abi::check::{self, kind::*};
use std::cell::Cell;
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicI32, Ordering};

const PAGE_BITS: u32 = 12;
const BUCKETS: usize = 1 << 18;

/// How many regions touch the pages of each bucket. Most accesses find zero here, and need no lock.
static REGIONS_IN: [AtomicI32; BUCKETS] = [const { AtomicI32::new(0) }; BUCKETS];

/// The checkers of all emulated devices, as a list that only grows.
struct Watcher {
    checker: Shared,
    next: OnceLock<&'static Watcher>,
}

static FIRST: OnceLock<&'static Watcher> = OnceLock::new();

// A signal handler may interrupt the checker, and the program's own `malloc` may be called by it.
thread_local!(static IS_BUSY: Cell<bool> = const { Cell::new(false) });

// The last line of the user's that called a function of a system header.
thread_local!(static CALLER: Cell<Point> = const { Cell::new(Point(0)) });

/// Keeps this thread's host code out of the checkers until it is dropped.
pub struct Busy(bool);

impl Busy {
    pub fn start() -> Self {
        Self(IS_BUSY.replace(true))
    }
}

impl Drop for Busy {
    fn drop(&mut self) {
        IS_BUSY.set(self.0);
    }
}

pub fn watch(checker: Shared) -> &'static Shared {
    let (watcher, mut link) = (&*Box::leak(Box::new(Watcher { checker, next: OnceLock::new() })), &FIRST);
    while !std::ptr::eq(*link.get_or_init(|| watcher), watcher) {
        link = &link.wait().next;
    }
    &watcher.checker
}

fn buckets(range: &Range<usize>) -> impl Iterator<Item = &'static AtomicI32> {
    (range.start >> PAGE_BITS..range.end.div_ceil(1 << PAGE_BITS)).map(|page| &REGIONS_IN[page % BUCKETS])
}

pub fn count_pages(range: Range<usize>, change: i32) {
    buckets(&range).for_each(|bucket| _ = bucket.fetch_add(change, Ordering::Relaxed));
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __gw_check_host(address: usize, bytes: usize, point: &check::Point) {
    if point.kind == SYSTEM {
        if !IS_BUSY.get() {
            let _busy = Busy::start();
            CALLER.set(Point::of(point));
        }
        return;
    }
    if point.kind & (HEAP | FREE) != 0 && !IS_BUSY.get() {
        let _busy = Busy::start();
        match point.kind & (HEAP | DESCRIBED) {
            _ if address == 0 => {}
            HEAP => blocks::allocated(address..address.saturating_add(bytes)),
            // SAFETY: the point says that the address is a descriptor's.
            DESCRIBED => blocks::freed(unsafe { Descriptor::at(address) }.base()),
            _ => blocks::freed(address),
        }
    }
    if point.kind & (DESCRIBED | STRING) == 0 {
        announce(address..address.saturating_add(bytes), point);
    } else if address == 0 || FIRST.get().is_none() {
        // There is nothing to read, or nothing to compare it with.
    } else if point.kind & STRING != 0 {
        announce(address..address + c_text(address as *const _).count_bytes() + 1, point);
    // SAFETY: the point says that the address is a descriptor's.
    } else if let Some(section) = unsafe { Descriptor::at(address) }.section() {
        if point.kind & (READ | WRITE) == 0 {
            return announce(section.range(), point);
        }
        _ = section.for_each_span(0, &mut |span| {
            span.each_row().for_each(|row| announce(row.host_range(), point));
            Ok(())
        });
    }
}

#[unsafe(no_mangle)]
extern "C" fn __gw_check_misuse(point: Option<&check::Point>) {
    if let Some(point) = point
        && point.hint.swap(1, Ordering::Relaxed) == 0
        && !guard(Origin::Routine("gangway"), super::disabled_checks)[Check::Clause as usize]
    {
        let facts = Point::of(point).facts();
        verdict::report(facts.place.clone() + &facts.name, &facts.place, &facts.name.replace('\t', "\n  help: "));
    }
}

/// For host memory that the runtime itself has lent to the program.
pub fn note_freed(range: Range<usize>) {
    let access = Access::new(range, Point::default(), FREE);
    for watcher in std::iter::successors(FIRST.get(), |watcher| watcher.next.get()) {
        watcher.checker.lock().host_event(&access);
    }
}

#[inline]
fn announce(range: Range<usize>, point: &check::Point) {
    // The data of a section may begin after the address that is freed or handed on.
    let is_open = point.kind & (FREE | ESCAPE) != 0;
    if !is_open && buckets(&range).take(BUCKETS).all(|bucket| bucket.load(Ordering::Relaxed) == 0) {
        return;
    }
    if range.is_empty() || IS_BUSY.get() || ending::has_ended() {
        return;
    }
    let caller = Some(CALLER.get()).filter(|&caller| point.kind & SYSTEM != 0 && caller != Point::default());
    let access = Access::new(range, caller.unwrap_or_else(|| Point::of(point)), point.kind);
    for watcher in std::iter::successors(FIRST.get(), |watcher| watcher.next.get()) {
        watcher.checker.lock().host_event(&access);
    }
}

impl Checker {
    fn host_event(&mut self, access: &Access) {
        let Range { start, end } = access.range;
        if access.has(FREE | ESCAPE) {
            let next = self.by_start.range(start..).next().map(|(_, &index)| index);
            let section = next.filter(|&index| self.regions[index].label.base == start);
            return self.at(start).or(section).into_iter().for_each(|index| self.host_event_in(index, access));
        }
        if self.regions[self.recent].shadow.holds(start, end - start) {
            return self.host_event_in(self.recent, access);
        }
        if let Some(index) = self.at(start).filter(|&index| self.range(index).end >= end) {
            self.recent = index;
            return self.host_event_in(index, access);
        }
        for (index, range) in self.overlapping(start..end) {
            self.host_event_in(index, &Access { range, ..*access });
        }
    }

    #[inline]
    fn host_event_in(&mut self, index: usize, access: &Access) {
        let whole = self.range(index);
        if self.regions[index].side == Side::Both {
            if access.has(READ | WRITE) {
                self.check_order(index, access);
            } else if access.has(FREE | FRESH) {
                self.remove(index);
            }
        } else if self.regions[index].side != Side::Host {
            if access.has(READ | WRITE) && !access.has(LIBRARY) {
                self.report_device_address(index, access);
            }
        } else if access.has(READ | WRITE) {
            self.on_host(index, access);
        } else if access.has(FRESH) {
            self.renew(index, access.range.clone());
        } else if access.has(FREE) {
            self.renew(index, whole);
        } else {
            if access.has(FILL) {
                self.clear_stale(index, access.range.start.max(whole.start)..whole.end);
            }
            self.escape(index, access.point);
        }
    }
}
