//! The entry points that compiled code calls. [`gangway_abi::entry`] documents them, and is the contract that makes
//! each `unsafe` block here sound.

use crate::data::{Declaration, Piece};
use crate::device::{Kind, Queue, Span, cpu, host_bytes};
use crate::error::{Origin, Result, bail, guard, stop, text};
use crate::events::Phase;
use crate::registry::{self, records};
use crate::scope::Scope;
use crate::{context, ending, one_copy, rows, select};
use gangway_abi::data::Item;
use gangway_abi::kernel::{Gang, Header, Kernel, Launch, Operand};
use gangway_abi::rows::RowSet;
use gangway_abi::{ABSENT, Site, Unit, device};

fn given(operand: i64) -> Option<i64> {
    (operand != ABSENT).then_some(operand)
}

#[unsafe(no_mangle)]
extern "C" fn __gw_register(unit: &'static Unit) {
    guard(Origin::Routine("gangway"), || registry::register(unit));
}

#[unsafe(no_mangle)]
extern "C" fn __gw_unregister(unit: &'static Unit) {
    if ending::has_ended() {
        return;
    }
    guard(Origin::Routine("dlclose"), || {
        let contexts = context::started();
        context::settle_chains()?;
        // Queued kernels still need the library's code and constants.
        contexts.iter().try_for_each(|context| context.device.wait_all())?;
        let declarations = registry::unregister(unit);
        contexts.iter().try_for_each(|context| context.forget_library(&declarations))
    });
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __gw_enter(
    site: &'static Site,
    items: *mut Item,
    count: u64,
    queue: i64,
    mode: u64,
) -> Box<Scope> {
    let origin = Origin::Directive(site);
    // SAFETY: the ABI's contract.
    guard(origin, || unsafe {
        let items = if count == 0 { &mut [] } else { std::slice::from_raw_parts_mut(items, count as usize) };
        if one_copy::is_watching() && mode & gangway_abi::entry::mode::COMPUTE != 0 {
            one_copy::start_construct(items);
        }
        Scope::enter(origin, items, queue, mode)
    })
}

#[unsafe(no_mangle)]
extern "C" fn __gw_exit(scope: Box<Scope>) {
    if one_copy::is_watching() {
        one_copy::end_construct(scope.origin());
    }
    guard(scope.origin(), || scope.exit());
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __gw_launch(scope: &mut Scope, kernel: &'static Kernel, parameters: *mut Header, launch: &Launch) {
    // SAFETY: the ABI's contract.
    guard(scope.origin(), || unsafe { scope.launch(kernel, parameters, launch) });
}

#[unsafe(no_mangle)]
extern "C" fn __gw_gpu_traits(scope: &Scope) -> u64 {
    scope.gpu_traits()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __gw_distinct(scope: &mut Scope, operands: *const Operand, count: u64) -> u64 {
    // SAFETY: compiled code passes its own array.
    let operands = unsafe { records(operands, count) };
    guard(scope.origin(), || scope.are_distinct(operands)).into()
}

#[unsafe(no_mangle)]
extern "C" fn __gw_narrow(scope: &mut Scope, device: usize, reach: &mut [i64; 2]) {
    if let Some(data) = guard(scope.origin(), || scope.data_at(device)) {
        let [low, high] = [data.start, data.end].map(|end| end.wrapping_sub(device) as i64);
        *reach = reach.map(|end| end.clamp(low, high));
    }
}

#[unsafe(no_mangle)]
extern "C" fn __gw_temporary(scope: &mut Scope, bytes: usize) -> usize {
    guard(scope.origin(), || scope.temporary(bytes))
}

#[unsafe(no_mangle)]
extern "C" fn __gw_release(scope: &mut Scope, device: usize) {
    guard(scope.origin(), || scope.release(device));
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __gw_lend(scope: &mut Scope, host: usize, bytes: usize) -> usize {
    // SAFETY: the ABI's contract.
    guard(scope.origin(), || unsafe { scope.lend(host, bytes) })
}

#[unsafe(no_mangle)]
extern "C" fn __gw_reclaim(scope: &mut Scope) {
    guard(scope.origin(), || scope.reclaim());
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __gw_write(scope: &mut Scope, device: usize, host: usize, bytes: usize) {
    // SAFETY: the ABI's contract.
    guard(scope.origin(), || scope.write(device, unsafe { host_bytes(host, bytes) }));
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __gw_read(scope: &mut Scope, host: usize, device: usize, bytes: usize) {
    guard(scope.origin(), || scope.read(Span::contiguous(host, device, bytes)));
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __gw_rows_apart(scope: &mut Scope, sets: *const RowSet, count: u64, pointwise: u64) -> u64 {
    // SAFETY: the ABI's contract.
    let sets = unsafe { records(sets, count) };
    let origin = scope.origin();
    let read = |device: u64, host: &mut [u8]| {
        scope.read(Span::contiguous(host.as_mut_ptr() as usize, device as usize, host.len()))
    };
    guard(origin, || rows::are_apart(sets, pointwise != 0, read)).into()
}

/// Runs an executable data directive.
unsafe fn data_directive(site: &'static Site, items: *const Item, count: u64, queue: i64, phase: Phase) {
    let origin = Origin::Directive(site);
    guard(origin, || {
        select::context()?.work(origin, select::queue(queue)?).in_phase(phase, |work| {
            if !work.context.has_copies() {
                // SAFETY: the ABI's contract.
                unsafe { one_copy::data_directive(origin, records(items, count), phase) };
                return Ok(());
            }
            let mut pieces = Vec::new();
            // SAFETY: the ABI's contract.
            unsafe { Piece::expand(records(items, count), phase == Phase::ExitData, &mut pieces)? };
            if pieces.iter().any(|piece| piece.has(gangway_abi::data::flag::DEEP)) {
                work.with_table(|mapper| mapper.expand_owned(&mut pieces, phase == Phase::EnterData))?;
            }
            work.move_data(phase, &mut pieces)
        })
    });
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __gw_enter_data(site: &'static Site, items: *const Item, count: u64, queue: i64) {
    // SAFETY: the ABI's contract.
    unsafe { data_directive(site, items, count, queue, Phase::EnterData) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __gw_exit_data(site: &'static Site, items: *const Item, count: u64, queue: i64) {
    // SAFETY: the ABI's contract.
    unsafe { data_directive(site, items, count, queue, Phase::ExitData) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __gw_update(site: &'static Site, items: *const Item, count: u64, queue: i64) {
    // SAFETY: the ABI's contract.
    unsafe { data_directive(site, items, count, queue, Phase::Update) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __gw_map_members(items: *const Item, count: u64) {
    guard(Origin::Routine("declare mapper"), || {
        let mut pieces = Vec::new();
        // SAFETY: the ABI's contract.
        unsafe { Piece::expand(records(items, count), false, &mut pieces)? };
        crate::data::receive_members(pieces);
        Ok(())
    });
}

#[unsafe(no_mangle)]
extern "C" fn __gw_refuse(place: *const std::ffi::c_char, reason: *const std::ffi::c_char) {
    if !reason.is_null() {
        stop(text(place), &text(reason));
    }
}

#[unsafe(no_mangle)]
extern "C" fn __gw_forget(local: usize, bytes: usize) {
    let origin = Origin::Routine("return");
    guard(origin, || {
        context::started().into_iter().filter(|context| context.has_copies()).try_for_each(|context| {
            context.work(origin, Queue::Sync).complete(|mapper| mapper.remove_left_over(local..local + bytes))
        })
    });
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __gw_declare(site: &'static Site, items: *const Item, count: u64) {
    guard(Origin::Directive(site), || {
        let mut pieces = Vec::new();
        // SAFETY: the ABI's contract.
        unsafe { Piece::expand(records(items, count), false, &mut pieces)? };
        pieces.into_iter().for_each(|piece| registry::declare(Declaration::new(site, piece)));
        Ok(())
    });
}

#[unsafe(no_mangle)]
extern "C" fn __gw_wait(site: &'static Site, awaited: i64, queue: i64, device_number: i64) {
    crate::api::wait(Origin::Directive(site), given(awaited), queue, given(device_number));
}

/// The kinds that a `device_type` clause names; the current kind for none.
fn kinds(set: u64) -> Result<Vec<Kind>> {
    let set = set as u32;
    let mut kinds: Vec<Kind> =
        Kind::ALL.into_iter().filter(|kind| set & kind.bit() != 0).map(select::serving).collect::<Result<_>>()?;
    if set & device::DEFAULT != 0 {
        kinds.insert(0, select::default_kind()?);
    } else if set == 0 {
        kinds.push(select::device()?.kind);
    }
    Ok(kinds)
}

/// The first of those kinds that is there.
fn usable_kind(set: u64) -> Result<Kind> {
    let kinds = kinds(set)?;
    match kinds.iter().find(|&&kind| select::usable_count(kind).is_ok()).or(kinds.first()) {
        Some(&kind) => Ok(kind),
        None => bail!("there is no device of the type that `device_type` names"),
    }
}

#[unsafe(no_mangle)]
extern "C" fn __gw_init(site: &'static Site, device_set: u64, device_number: i64) {
    guard(Origin::Directive(site), || select::init(usable_kind(device_set)?, given(device_number)));
}

#[unsafe(no_mangle)]
extern "C" fn __gw_shutdown(site: &'static Site, device_set: u64, device_number: i64) {
    guard(Origin::Directive(site), || {
        kinds(device_set)?.into_iter().try_for_each(|kind| select::shut_down(kind, given(device_number)))
    });
}

#[unsafe(no_mangle)]
extern "C" fn __gw_set(site: &'static Site, device_set: u64, device_number: i64, default_queue: i64) {
    guard(Origin::Directive(site), || {
        if device_set != 0 || device_number != ABSENT {
            select::choose(usable_kind(device_set)?, given(device_number))?;
        }
        given(default_queue).map_or(Ok(()), select::set_default_queue)
    });
}

#[unsafe(no_mangle)]
extern "C" fn __gw_current_device() -> u64 {
    guard(Origin::Routine("device_type"), select::device).kind.bit().into()
}

#[unsafe(no_mangle)]
extern "C" fn __gw_current_gang() -> *const Gang {
    cpu::current_gang()
}

/// Prints the devices of this machine on stdout, for `gangway doctor`.
#[unsafe(no_mangle)]
extern "C" fn __gw_describe_devices() {
    use std::io::Write;
    // A closed stdout is the reader's choice.
    let _ = std::io::stdout().write_all(crate::device::describe_all().as_bytes());
}
