//! What a thread's constructs have left undone, because compiled code has promised to say when it could matter:
//! the wait for their kernels, copies between [`alternation`]'s arrays, and the launches of [`chains`].
//! [`gangway_abi::entry::mode::DEFER`] is the contract.
//! Everything but a kernel with footprints settles it before it touches a device's memory.

mod alternation;
mod chains;
mod lag;
mod members;
mod rows;

use crate::context::{Context, Work};
use crate::data::Piece;
use crate::device::{DeviceId, Queue, Request, Span};
use crate::error::{Origin, Result};
use crate::registry::records;
use crate::sync::lock;
use alternation::{Pairs, Pointer};
pub use chains::Leeway;
use chains::{Argument, Chains};
use gangway_abi::footprint::Footprint;
use members::Members;
use std::cell::Cell;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

thread_local! {
    /// The device whose synchronous queue this thread has not waited for.
    static UNFINISHED: Cell<Option<&'static Context>> = const { Cell::new(None) };
    /// That wait may [`lag`].
    static MAY_LAG: Cell<bool> = const { Cell::new(false) };
    static HAS_PAIRS: Cell<bool> = const { Cell::new(false) };
    static HOLDS_LAUNCHES: Cell<bool> = const { Cell::new(false) };
    static IS_COUNTED: Cell<bool> = const { Cell::new(false) };
}

/// They are all one thread's. The present table is never locked while they are.
static PAIRS: Mutex<Pairs> = Mutex::new(Pairs::new());
/// Likewise. They outlast what their thread leaves undone, so any thread may have to settle them.
static CHAINS: Mutex<Chains> = Mutex::new(Chains::new());
static HAS_CHAINS: AtomicBool = AtomicBool::new(false);
/// The program has a device address or a stream, so code that calls no runtime may use the device's memory.
static IS_EXPOSED: AtomicBool = AtomicBool::new(false);
/// That may be any array's, and not only those whose addresses it has had.
static IS_ALL_EXPOSED: AtomicBool = AtomicBool::new(false);
/// How many threads have used a GPU's memory. With several, one may be using the edges of another's arrays.
static THREADS: AtomicUsize = AtomicUsize::new(0);
static WANTS_PAIRS: AtomicBool = AtomicBool::new(true);

/// A second thread finds every array in its place, and they stay there from then on.
#[inline]
fn count_thread() -> Result {
    if IS_COUNTED.replace(true) || THREADS.fetch_add(1, Ordering::Relaxed) == 0 {
        return Ok(());
    }
    let mut pairs = lock(&PAIRS);
    WANTS_PAIRS.store(false, Ordering::SeqCst);
    pairs.settle()?;
    drop(pairs);
    with_chains(Chains::settle)?;
    // The first thread may have left its wait undone.
    crate::context::started().iter().try_for_each(|context| context.device.wait(Queue::Sync))
}

fn with_chains<T>(call: impl FnOnce(&mut Chains) -> Result<T>) -> Result<T> {
    // A signal's handler may read a clock meanwhile.
    HOLDS_LAUNCHES.set(false);
    let mut chains = lock(&CHAINS);
    let outcome = call(&mut chains);
    HAS_CHAINS.store(!chains.is_empty() || chains.knows_structures(), Ordering::Release);
    HOLDS_LAUNCHES.set(chains.holds_launches());
    outcome
}

#[inline]
pub fn has_chains() -> bool {
    HAS_CHAINS.load(Ordering::Acquire)
}

/// Gives up second buffers, and stores all work arrays. False if there was nothing to do.
#[inline]
pub fn settle_chains() -> Result<bool> {
    if has_chains() { with_chains(Chains::settle).map(|()| true) } else { Ok(false) }
}

/// For a device that has lost its memory, or a library that is gone.
pub fn forget_chains(context: &Context) -> Result {
    with_chains(|chains| {
        if chains.is_on(context) {
            *chains = Chains::new();
        }
        Ok(())
    })
}

/// Hands over the launches that wait for the rest of a chain.
#[inline]
pub fn release_launches() -> Result {
    if HOLDS_LAUNCHES.get() { with_chains(Chains::flush) } else { Ok(()) }
}

/// Likewise ahead of a `wait`, which says nothing of synchronous launches.
pub fn release_queued_launches() -> Result {
    let release = |chains: &mut Chains| if chains.is_queued() { chains.flush() } else { Ok(()) };
    if HOLDS_LAUNCHES.get() { with_chains(release) } else { Ok(()) }
}

/// Ahead of giving the program a stream, or the device address of data that leads to other data.
pub fn expose_all() -> Result {
    IS_ALL_EXPOSED.store(true, Ordering::Relaxed);
    expose()
}

/// Ahead of giving the program the device address of an array, which no chain uses from then on.
pub fn expose() -> Result {
    IS_EXPOSED.store(true, Ordering::Relaxed);
    settle()
}

#[inline]
pub fn is_exposed() -> bool {
    IS_EXPOSED.load(Ordering::Relaxed)
}

/// Whether a construct's wait may [`lag`], given that the program has had no address of its data.
pub fn may_lag(origin: Origin) -> bool {
    matches!(origin, Origin::Directive(site) if lag::is_allowed_at(site))
}

/// Ahead of reading a clock.
pub fn settle_for_clock() -> Result {
    release_launches()?;
    if MAY_LAG.get() { finish() } else { Ok(()) }
}

pub fn is_only_thread() -> bool {
    WANTS_PAIRS.load(Ordering::SeqCst)
}

/// Puts all arrays where the program expects them.
#[inline]
fn put_back() -> Result {
    settle_pairs().and_then(|()| settle_chains().map(drop))
}

#[inline]
fn settle_pairs() -> Result {
    if HAS_PAIRS.take() { lock(&PAIRS).settle() } else { Ok(()) }
}

fn finish() -> Result {
    UNFINISHED.take().map_or(Ok(()), |context| context.device.wait(Queue::Sync).map(|()| lag::catch_up()))
}

/// Ahead of code that has no guards.
fn finish_or_lag() -> Result {
    if MAY_LAG.get() && lag::has_room() && is_only_thread() { Ok(()) } else { finish() }
}

#[inline]
pub fn is_settled() -> bool {
    !HAS_PAIRS.get() && !HOLDS_LAUNCHES.get() && UNFINISHED.get().is_none()
}

/// Whether the host has gone straight on from this thread's last construct, which is on this queue.
pub fn is_unfinished(device: DeviceId, queue: Queue) -> bool {
    queue == Queue::Sync && UNFINISHED.get().is_some_and(|context| context.id == device)
}

/// Ahead of work on a device's memory.
#[inline]
pub fn settle() -> Result {
    count_thread().and_then(|()| put_back()).and_then(|()| finish())
}

/// As [`settle`], for memory that no chain uses.
#[inline]
pub fn settle_all_but_chains() -> Result {
    count_thread().and_then(|()| settle_pairs()).and_then(|()| finish())
}

/// Whether chains may stay as they are but for one device copy. A graph repeats the addresses that it got.
fn may_settle_in_part(work: &Work) -> Result<bool> {
    Ok(has_chains() && is_only_thread() && !work.context.id.kind.is_cpu() && !work.device().is_recording()?)
}

/// Ahead of a copy between the host and a device copy. Gives what to add, wrapping, to its addresses.
#[inline]
pub fn settle_for_transfer(work: &Work, array: &Range<usize>, is_written: bool) -> Result<usize> {
    settle_all_but_chains()?;
    match may_settle_in_part(work)? {
        true => with_chains(|chains| chains.open(work, array, is_written)),
        false => settle_chains().map(|_| 0),
    }
}

/// Ahead of freeing a device copy.
#[inline]
pub fn settle_for_freeing(work: &mut Work, array: &Range<usize>) -> Result {
    settle_all_but_chains()?;
    if !may_settle_in_part(work)? {
        return settle_chains().map(drop);
    }
    work.in_flight |= with_chains(|chains| chains.discard(work, array))?;
    Ok(())
}

/// Ahead of host code, which can notice nothing through any one part of its own memory. False if nothing is left undone.
pub fn settle_for_host(is_all_memory: bool, is_written: bool) -> Result<bool> {
    // Code that only reads is no clock, and calls no library.
    if is_all_memory && is_written {
        if IS_ALL_EXPOSED.load(Ordering::Relaxed) {
            settle_chains()?;
        } else if HOLDS_LAUNCHES.get() {
            with_chains(|chains| if chains.waits_for_clock() { Ok(()) } else { chains.flush() })?;
        }
    }
    if is_all_memory {
        settle_pairs().and_then(|()| finish_or_lag())?;
    }
    Ok(!is_settled())
}

/// Takes over the wait for a construct's kernels, as far as a guard follows it or it may lag.
pub fn leave_unfinished(work: &mut Work, is_guarded: bool, may_lag: bool) -> Result {
    if !(is_guarded || may_lag) || work.queue != Queue::Sync || !std::mem::take(&mut work.in_flight) {
        return Ok(());
    }
    let is_first = UNFINISHED.replace(Some(work.context)).is_none();
    MAY_LAG.set(may_lag && (is_first || MAY_LAG.get()));
    lag::count_construct();
    if is_guarded { Ok(()) } else { finish_or_lag() }
}

/// Makes a small read for a construct that may defer, if that needs nothing settled. False otherwise.
///
/// # Safety
/// The span must be contiguous, and the host must be able to write its side.
pub unsafe fn read(work: &mut Work, span: Span) -> Result<bool> {
    count_thread()?;
    let may_stay = has_chains() && !HAS_PAIRS.get() && is_only_thread() && !work.device().is_recording()?;
    let bytes = if may_stay { members::read(work, span.device..span.device + span.bytes)? } else { None };
    // SAFETY: the caller's promise.
    Ok(bytes.inspect(|bytes| unsafe { bytes.as_ptr().copy_to(span.host as *mut u8, bytes.len()) }).is_some())
}

/// What a construct that may defer allows of its launches.
#[derive(Clone, Copy)]
pub struct Permission<'a> {
    pub pieces: &'a [Piece],
    pub leeway: Leeway,
    /// Otherwise no guard follows it.
    pub is_guarded: bool,
}

/// Gets ready for a launch, and has `submit` make it unless it is put off. With a permission, `submit` must leave the
/// present table alone. False if the kernel follows members that may lead anywhere.
///
/// # Safety
/// The request's footprints and members must be as [`gangway_abi::kernel::Launch`] describes.
#[inline]
pub unsafe fn launch(
    work: &mut Work,
    request: &Request,
    permission: Option<Permission>,
    submit: impl FnOnce(&Work) -> Result,
) -> Result<bool> {
    if UNFINISHED.get().is_some_and(|context| work.queue != Queue::Sync || !std::ptr::eq(context, work.context)) {
        finish()?;
    }
    let (launch, is_cpu) = (request.launch, work.context.id.kind.is_cpu());
    if !is_cpu {
        count_thread()?;
    }
    // Other threads and MPI can see every byte of a CPU's arrays at any time. A graph repeats the addresses it got.
    let is_described = launch.footprint_count > 0 && !is_cpu && is_only_thread();
    let permission = permission.filter(|it| is_described && (it.is_guarded || !IS_ALL_EXPOSED.load(Ordering::Relaxed)));
    let Some(permission) = permission else {
        return put_back().and_then(|()| submit(work)).map(|()| launch.member_count == 0);
    };
    // SAFETY: the caller's promise.
    let footprints = unsafe { records(launch.footprints, launch.footprint_count) };
    let is_member = |each: &Footprint| members::number(request, each.parameter).is_some();
    let members = match launch.member_count {
        0 => Some(Members::default()),
        _ if !has_chains() && !chains::starts_any(request) || work.device().is_recording()? => None,
        _ if with_chains(|chains| Ok(chains.rests_from_reading()))? => None,
        // SAFETY: likewise.
        _ => settle_pairs().and_then(|()| unsafe { members::look_up(work, request, footprints) })?,
    };
    let may_start = members.as_ref().map_or(Ok(false), |members| chains::may_start(work, request, &members.values))?;
    let may_chain =
        members.is_some() && (may_start || has_chains()) && with_chains(|chains| Ok(chains.wants(request, may_start)))?;
    let may_pair = permission.is_guarded && launch.member_count == 0 && (HAS_PAIRS.get() || !launch.exchange.is_null());
    let may_move = (may_chain || may_pair) && !work.device().is_recording()?;
    let Some(Members { values, mut arguments }) = members.filter(|_| may_move) else {
        return put_back().and_then(|()| submit(work)).map(|()| !footprints.iter().any(is_member));
    };
    let pointers: Vec<Pointer> = work.with_table_as_is(|mapper| {
        let pointer = |footprint| {
            let &Footprint { parameter, item, .. } = footprint;
            // SAFETY: likewise.
            let value = unsafe { request.parameters.byte_add(parameter as usize).cast::<usize>().read() };
            let piece = permission.pieces.iter().find(|piece| piece.item == Some(item as usize));
            let (array, margin) = piece.and_then(|piece| mapper.device_copy(piece)).unwrap_or_default();
            Pointer { footprint, value, is_exposed: mapper.is_exposed(array.start), array, margin }
        };
        Ok(footprints.iter().filter(|each| !is_member(each)).map(pointer).collect())
    })?;
    if may_chain {
        settle_pairs()?;
        let leeway = if pointers.iter().any(|each| each.is_exposed) { Leeway::None } else { permission.leeway };
        arguments.extend(pointers.into_iter().map(|Pointer { footprint, array, .. }| Argument {
            parameter: footprint.parameter,
            array,
            is_written: footprint.writes != 0,
            member: None,
        }));
        if values
            .iter()
            .any(|value| arguments.iter().any(|each| each.is_written && each.array.contains(&value.address)))
        {
            return put_back().and_then(|()| submit(work)).map(|()| false);
        }
        return with_chains(|chains| {
            let runs_now = !is_only_thread()
                || chains.take(
                    work,
                    request,
                    (&values, arguments),
                    (leeway, permission.is_guarded || may_lag(work.origin)),
                )?;
            if runs_now { submit(work).map(|()| true) } else { Ok(true) }
        });
    }
    settle_chains()?;
    // Held until the kernel is queued, since a second thread would put its arrays back.
    let mut pairs = lock(&PAIRS);
    let runs_now = !is_only_thread() || pairs.prepare(work, request, &pointers)?;
    HAS_PAIRS.set(!pairs.is_empty());
    if runs_now { submit(work).map(|()| true) } else { Ok(true) }
}
