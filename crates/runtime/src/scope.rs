//! A structured construct from its start to its end.

use crate::context::Work;
use crate::data::{Construct, Piece, compare};
use crate::deferred::{Leeway, Permission};
use crate::device::{Queue, Span, cpu, host_bytes};
use crate::error::{Origin, Result};
use crate::events::{self, Phase, What};
use crate::{context, deferred, registry, select, shape, tiling};
use gangway_abi::UnitOptions;
use gangway_abi::data::{Action, Item, flag};
use gangway_abi::entry::mode;
use gangway_abi::kernel::{Header, Kernel, Launch, Operand};
use std::cell::Cell;
use std::ops::Range;

pub struct Scope {
    work: Work,
    construct: Construct,
    /// The [`mode`] bits for what it may leave undone.
    deferral: u64,
    /// Its wait needs no guard.
    may_lag: bool,
    /// Guards follow it, so a CPU may hold its launches back.
    is_guarded: bool,
    /// The device address and the bytes of what it last read, until it changes anything on the device.
    fetched: (usize, Vec<u8>),
}

/// The fields of a structure are read together, since each read waits for the device.
const MOST_FETCHED_BYTES: usize = 4 << 10;

// The last scope to end on this thread, whose allocations the next one takes over.
thread_local!(static SPARE: Cell<Option<Box<Scope>>> = const { Cell::new(None) });

impl Scope {
    /// # Safety
    /// The items must be as [`Item`] describes, and their data must stay allocated until the construct ends.
    #[inline]
    pub unsafe fn enter(origin: Origin, items: &mut [Item], queue: i64, mode: u64) -> Result<Box<Self>> {
        // SAFETY: every item has a clause.
        let captures = |item: &Item| unsafe { (*item.clause).flags } & flag::CAPTURE != 0;
        // A tiny loop on a CPU would take no longer than the general way in.
        if let Some(context) = select::settled_context().filter(|context| !context.has_copies())
            && mode & mode::LOCAL == 0
            && !(events::is_active() || items.iter().any(captures))
            && let Some(mut scope) = SPARE.try_with(Cell::take).ok().flatten()
        {
            (scope.work.context, scope.work.origin, scope.work.queue) = (context, origin, select::queue(queue)?);
            (scope.deferral, scope.is_guarded) = (0, mode & mode::GUARDED != 0);
            items.iter_mut().for_each(|item| item.device = item.base);
            return Ok(scope);
        }
        // SAFETY: the caller's promise.
        unsafe { Self::enter_in_full(origin, items, queue, mode) }
    }

    #[inline(never)]
    unsafe fn enter_in_full(origin: Origin, items: &mut [Item], queue: i64, mode: u64) -> Result<Box<Self>> {
        let is_local = mode & mode::LOCAL != 0;
        if is_local && mode & mode::COMPUTE != 0 {
            crate::residency::release_all()?;
        }
        let work = match is_local {
            true => context::start(cpu::CALLING_THREAD)?.work(origin, Queue::Sync),
            false => select::context()?.work(origin, select::queue(queue)?),
        };
        work.report(|| What::ConstructStart);
        work.report(|| What::PhaseStart(Phase::EnterData));
        let mut scope = match SPARE.try_with(Cell::take).ok().flatten() {
            Some(mut scope) => {
                scope.work = work;
                scope
            }
            None => Box::new(Self {
                work,
                construct: Construct::default(),
                deferral: 0,
                may_lag: false,
                is_guarded: false,
                fetched: Default::default(),
            }),
        };
        let Self { work, construct, deferral, may_lag, is_guarded, fetched } = &mut *scope;
        (*deferral, *is_guarded) = (0, mode & mode::GUARDED != 0);
        fetched.1.clear();
        for item in items.iter_mut() {
            item.device = item.base;
            // SAFETY: every item has a clause.
            if !is_local && unsafe { (*item.clause).flags } & flag::CAPTURE != 0 {
                work.context.expect_copies();
            }
        }
        if !is_local && work.context.has_copies() {
            tiling::finish()?;
            *deferral = mode & (mode::DEFER | mode::UNFINISHED | mode::HOLD | mode::DESCRIBED);
            construct.is_compute = mode & mode::COMPUTE != 0;
            // SAFETY: the caller's promise.
            unsafe { Piece::expand(items, false, &mut construct.pieces)? };
            let is_hidden = work.with_table(|mapper| {
                mapper.enter(construct)?;
                for piece in construct.pieces.iter().filter(|piece| piece.action == Action::UseDevice) {
                    mapper.expose(if piece.section.is_empty() { piece.base } else { piece.section.range().start })?;
                }
                let is_exposed =
                    |piece: &Piece| mapper.device_copy(piece).is_some_and(|it| mapper.is_exposed(it.0.start));
                *may_lag =
                    deferred::may_lag(origin) && !(deferred::is_exposed() && construct.pieces.iter().any(is_exposed));
                Ok(*deferral != 0 && mapper.hides_from_host(&construct.pieces))
            })?;
            // A transfer from pinned memory is still reading it.
            *deferral &= if !is_hidden {
                0
            } else if work.in_flight {
                mode::DEFER | mode::DESCRIBED
            } else {
                !0
            };
            for piece in &construct.pieces {
                if let Some(item) = piece.item {
                    items[item].device = piece.device as *mut u8;
                }
            }
            if !construct.is_compute {
                work.finish()?;
            }
        }
        work.report(|| What::PhaseEnd(Phase::EnterData));
        Ok(scope)
    }

    #[inline]
    pub fn exit(mut self: Box<Self>) -> Result {
        let is_bare = !(self.work.context.has_copies() || self.work.in_flight) && self.construct.temporaries.is_empty();
        if !is_bare || events::is_active() {
            self.wind_up()?;
        }
        // A thread that is ending has no use for a spare.
        let _ = SPARE.try_with(|spare| spare.set(Some(self)));
        Ok(())
    }

    #[inline(never)]
    fn wind_up(&mut self) -> Result {
        if !self.construct.temporaries.is_empty() {
            tiling::finish()?;
        }
        let Construct { loans, results, temporaries, .. } = &self.construct;
        if self.deferral & mode::UNFINISHED != 0 && loans.is_empty() && results.is_empty() && temporaries.is_empty() {
            deferred::leave_unfinished(&mut self.work, self.deferral & mode::DEFER != 0, self.may_lag)?;
        }
        // Waiting here leaves the present table free for other threads while the kernels run.
        self.work.finish()?;
        if !self.construct.loans.is_empty() {
            self.reclaim()?;
        }
        let Self { work, construct, .. } = self;
        work.report(|| What::PhaseStart(Phase::ExitData));
        if !construct.pieces.is_empty() {
            work.with_table(|mapper| mapper.exit(construct))?;
            construct.pieces.clear();
        }
        construct.temporaries.drain(..).try_for_each(|address| work.free(address))?;
        work.finish()?;
        construct.results.drain(..).try_for_each(|result| result.take_back(work))?;
        work.report(|| What::PhaseEnd(Phase::ExitData));
        work.report(|| What::ConstructEnd);
        Ok(())
    }

    pub fn origin(&self) -> Origin {
        self.work.origin
    }

    /// # Safety
    /// `parameters` must be a parameter block for `kernel`, and `launch` as [`Launch`] describes.
    #[inline]
    pub unsafe fn launch(&mut self, kernel: &'static Kernel, parameters: *mut Header, launch: &Launch) -> Result {
        let is_plain = self.work.context.id.kind.is_cpu() && shape::is_one_plain_call(kernel, launch);
        let is_watched = || events::is_active() || registry::has_option(UnitOptions::AUTOCOMPARE);
        if is_plain && !is_watched() && deferred::is_settled() && !tiling::holds_launches() {
            cpu::run_alone(kernel, parameters);
            return Ok(());
        }
        // SAFETY: the caller's promise.
        unsafe { self.hand_over(kernel, parameters, launch) }
    }

    #[inline(never)]
    unsafe fn hand_over(&mut self, kernel: &'static Kernel, parameters: *mut Header, launch: &Launch) -> Result {
        self.fetched.1.clear();
        self.may_lag &= launch.member_count == 0 || !deferred::is_exposed();
        let work = &mut self.work;
        work.may_hold = self.deferral & mode::HOLD != 0;
        let mut request = work.request(kernel, parameters, launch);
        let origin = request.origin();
        let uses_globals = request.image.is_some_and(|image| image.global_count > 0);
        if !work.context.id.kind.is_cpu() && (uses_globals || !launch.walked.is_null()) {
            work.with_table(|mapper| mapper.prepare(&mut request)).map_err(|error| error.blame(origin))?;
        }
        if work.context.id.kind.is_cpu() && tiling::take(work.context, &request, self.is_guarded)? {
            return Ok(());
        }
        work.in_flight = true;
        let pieces = &self.construct.pieces;
        if registry::has_option(UnitOptions::AUTOCOMPARE) {
            let own = work.context.work(origin, request.queue);
            let outcome = compare::launch(own, &self.construct, &request, || work.submit(&request, None));
            return outcome.map_err(|error| error.blame(origin));
        }
        let Construct { loans, results, temporaries, .. } = &self.construct;
        let leeway = match loans.is_empty() && results.is_empty() {
            _ if !temporaries.is_empty() => Leeway::None,
            true => Leeway::Hold,
            false => Leeway::Fuse,
        };
        let permission =
            (self.deferral != 0).then_some(Permission { pieces, leeway, is_guarded: self.deferral & mode::DEFER != 0 });
        // SAFETY: the caller's promise.
        if !unsafe { deferred::launch(work, &request, permission, |work| work.submit(&request, None)) }? {
            self.deferral &= !(mode::UNFINISHED | mode::HOLD);
        }
        Ok(())
    }

    pub fn gpu_traits(&self) -> u64 {
        self.work.device().traits()
    }

    pub fn are_distinct(&mut self, operands: &[Operand]) -> Result<bool> {
        let pieces = &self.construct.pieces;
        Ok(!pieces.is_empty() && self.work.with_table_as_is(|mapper| Ok(mapper.are_distinct(pieces, operands)))?)
    }

    /// The device memory that a kernel may reach from one of the construct's addresses, if that is known.
    pub fn data_at(&mut self, device: usize) -> Result<Option<Range<usize>>> {
        match &self.construct.pieces[..] {
            [] => Ok(None),
            pieces => self.work.with_table_as_is(|mapper| Ok(mapper.data_at(pieces, device))),
        }
    }

    pub fn temporary(&mut self, bytes: usize) -> Result<usize> {
        let address = self.work.with_table(|mapper| mapper.allocate(bytes, true, || "a temporary array".to_owned()))?;
        self.construct.temporaries.push(address);
        Ok(address)
    }

    pub fn release(&mut self, address: usize) -> Result {
        let Some(index) = self.construct.temporaries.iter().rposition(|&other| other == address) else { return Ok(()) };
        self.construct.temporaries.swap_remove(index);
        tiling::finish()?;
        // Waiting lets a loop around the kernels reuse the memory.
        self.work.finish()?;
        self.work.free(address)
    }

    /// # Safety
    /// `host` must stay valid for `bytes` until it is reclaimed.
    pub unsafe fn lend(&mut self, host: usize, bytes: usize) -> Result<usize> {
        if self.work.context.id.kind.is_cpu() {
            return Ok(host);
        }
        Loan::lend(&mut self.construct.loans, &mut self.work, host, bytes)
    }

    pub fn reclaim(&mut self) -> Result {
        tiling::finish()?;
        if self.work.in_flight {
            self.work.wait()?;
        }
        self.construct.loans.drain(..).try_for_each(|loan| loan.take_back(&self.work))
    }

    pub fn write(&mut self, device: usize, bytes: &[u8]) -> Result {
        self.fetched.1.clear();
        tiling::ready_for_host(&(device..device + bytes.len()), true)?;
        if self.waits_for_ordinary(device)? {
            // SAFETY: compiled code writes a variable of the program.
            unsafe { bytes.as_ptr().copy_to(device as *mut u8, bytes.len()) };
            return Ok(());
        }
        self.work.in_flight = true;
        self.work.settled_device()?.assign(device, bytes, self.work.queue)
    }

    pub fn read(&mut self, span: Span) -> Result {
        tiling::ready_for_host(&(span.device..span.device + span.bytes), false)?;
        // SAFETY: compiled code reads a variable of the program into one of its own.
        if self.deferral != 0 && unsafe { deferred::read(&mut self.work, span) }? {
            return Ok(());
        }
        if self.waits_for_ordinary(span.device)? {
            // SAFETY: compiled code reads a variable of the program into one of its own.
            unsafe { (span.device as *const u8).copy_to(span.host as *mut u8, span.bytes) };
            return Ok(());
        }
        if self.work.context.id.kind.is_cpu() || registry::has_option(UnitOptions::SANITIZE) {
            return self.work.settled_device()?.read(span, self.work.queue);
        }
        let wanted = span.device..span.device + span.bytes;
        if wanted.start < self.fetched.0 || wanted.end > self.fetched.0 + self.fetched.1.len() {
            let range = self.small_object_around(&wanted)?.unwrap_or(wanted.clone());
            self.fetched = (range.start, vec![0; range.len()]);
            let whole = Span::contiguous(self.fetched.1.as_mut_ptr() as usize, range.start, range.len());
            self.work.settled_device()?.read(whole, self.work.queue)?;
        }
        let bytes = &self.fetched.1[wanted.start - self.fetched.0..][..span.bytes];
        // SAFETY: compiled code reads into a variable of its own.
        unsafe { bytes.as_ptr().copy_to(span.host as *mut u8, span.bytes) };
        Ok(())
    }

    fn small_object_around(&mut self, part: &Range<usize>) -> Result<Option<Range<usize>>> {
        let starts = self.construct.pieces.iter().map(|piece| piece.device).filter(|&start| start <= part.start);
        let object = starts.max().map(|start| self.data_at(start)).transpose()?.flatten();
        Ok(object.filter(|it| it.len() <= MOST_FETCHED_BYTES && it.start <= part.start && part.end <= it.end))
    }

    /// The driver's copies know nothing of ordinary memory that kernels use in place, so the host makes those.
    fn waits_for_ordinary(&mut self, device: usize) -> Result<bool> {
        let is_ordinary = crate::heap::unified::is_on() && !self.work.settled_device()?.reaches(device);
        if is_ordinary { self.work.wait().map(|()| true) } else { Ok(false) }
    }
}

/// A small host object, copied to memory that both sides reach so that no transfer is needed.
pub struct Loan {
    host: usize,
    slot: usize,
    bytes: usize,
}

impl Loan {
    /// Adds a loan to `loans` unless the object is lent already, and returns the address for kernels.
    pub fn lend(loans: &mut Vec<Self>, work: &mut Work, host: usize, bytes: usize) -> Result<usize> {
        if let Some(loan) = loans.iter().find(|loan| loan.host <= host && host + bytes <= loan.host + loan.bytes) {
            return Ok(loan.slot + (host - loan.host));
        }
        if work.queue != Queue::Sync && work.device().is_downloading(host..host + bytes) {
            work.wait()?;
        }
        let slot = work.device().allocate_slot(bytes)?;
        // SAFETY: the program named the object, and the slot is fresh host memory of its size.
        unsafe { (host as *const u8).copy_to_nonoverlapping(slot as *mut u8, bytes) };
        loans.push(Self { host, slot, bytes });
        Ok(slot)
    }

    /// The object's address, and the bytes that kernels use.
    pub fn places(&self) -> (usize, std::ops::Range<usize>) {
        (self.host, self.slot..self.slot + self.bytes)
    }

    /// The kernels that used the loan must have finished.
    fn take_back(self, work: &Work) -> Result {
        // SAFETY: as in `lend`. An unchanged object is not written, since it may be a constant.
        unsafe {
            if host_bytes(self.slot, self.bytes) != host_bytes(self.host, self.bytes) {
                (self.slot as *const u8).copy_to_nonoverlapping(self.host as *mut u8, self.bytes);
            }
        }
        work.device().free_slot(self.slot)
    }
}
