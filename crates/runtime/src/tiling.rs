//! Chains on `multicore`: large launches are held back, and then run together a few rows at a time, so that each finds
//! in the cache what the last one left.
//!
//! The kernels are the usual ones and work in place. A part runs after every earlier part that shares a byte with it,
//! where either writes, so each element takes the values that the source gives it, in their order. The guards of
//! [`gangway_abi::entry::resident`] finish the work before the host could notice.

mod machine;
mod parts;
mod plan;
mod reach;
mod run;
mod spans;
mod sweep;

use crate::context::Context;
use crate::device::cpu::cores;
use crate::device::{Kind, Queue, Request};
use crate::error::{Result, text};
use crate::events::{self, What};
use crate::shape::{self, Shape};
use crate::sync::lock;
use crate::{one_copy, settings};
use gangway_abi::described::Described;
use gangway_abi::kernel::flag;
use gangway_abi::subscripts::Subscripts;
use plan::Pass;
use std::cell::{Cell, RefCell};
use std::collections::{BTreeSet, HashMap};
use std::ffi::{CStr, CString};
use std::ops::Range;
use std::sync::{Mutex, OnceLock};
use sweep::Sweep;

const MOST_HELD: usize = 32;
/// After so many small launches in a row, no large one is likely to follow soon.
const MOST_SMALL: usize = 12;
/// A kernel that could not start a chain is not looked at for so many launches of that size.
const REST: u32 = 64;
const MOST_RESTING: usize = 4096;

struct Settings {
    threads: usize,
    /// Of all threads together.
    cache_bytes: f64,
    /// Of a launch that starts a chain.
    least_bytes: f64,
    /// `GW_CHAIN_CELLS` is set, so passes run whether or not they pay.
    is_forced: bool,
}

impl Settings {
    fn get() -> Result<&'static Self> {
        static SETTINGS: OnceLock<Settings> = OnceLock::new();
        if let Some(settings) = SETTINGS.get() {
            return Ok(settings);
        }
        let (threads, cells) = (cores::for_kernels()?, settings::number(&["GW_CHAIN_CELLS"], 1)?);
        let cache_bytes = (threads * settings::bytes(&["GW_CACHE_SIZE"])?.unwrap_or_else(machine::cache_bytes)) as f64;
        let least_bytes = cells.map_or(cache_bytes, |cells| cells as f64 * size_of::<f64>() as f64);
        Ok(SETTINGS.get_or_init(|| Self { threads, cache_bytes, least_bytes, is_forced: cells.is_some() }))
    }
}

thread_local! {
    static HOLDS: Cell<bool> = const { Cell::new(false) };
    static HELD: RefCell<Vec<Sweep>> = const { RefCell::new(Vec::new()) };
    /// By kernel and size.
    static RESTING: RefCell<HashMap<(usize, i64), u32>> = RefCell::default();
}

#[inline]
pub fn holds_launches() -> bool {
    HOLDS.get()
}

/// Runs all that this thread holds.
#[inline]
pub fn finish() -> Result {
    if holds_launches() { with_held(|held| run_down_to(held, 0)) } else { Ok(()) }
}

/// Ahead of the host's access to some memory. False if nothing is held any more.
#[inline]
pub fn ready_for_host(range: &Range<usize>, is_written: bool) -> Result<bool> {
    let could_tell = |each: &Sweep| if is_written { each.could_use(range) } else { each.could_change(range) };
    // A write of all memory may be a clock.
    if holds_launches() && (range.len() == usize::MAX || HELD.with_borrow(|held| held.iter().any(could_tell))) {
        finish()?;
    }
    Ok(holds_launches())
}

fn with_held<T>(call: impl FnOnce(&mut Vec<Sweep>) -> Result<T>) -> Result<T> {
    // A signal's handler or a profiling tool may come back here meanwhile.
    HOLDS.set(false);
    let mut held = HELD.take();
    let outcome = call(&mut held);
    HOLDS.set(!held.is_empty());
    HELD.set(held);
    outcome
}

fn subscripts(request: &Request) -> Option<&'static Subscripts> {
    let described = std::ptr::from_ref(request.kernel).cast::<Described>();
    // SAFETY: the flag says that the record goes on, and what it points to is a constant of the program.
    (request.kernel.flags & flag::DESCRIBED != 0).then(|| unsafe { (*described).subscripts.as_ref() })?
}

/// Takes a launch on a CPU over, or else runs all that is held and gives false. `is_guarded` says that it may wait.
pub fn take(context: &'static Context, request: &Request, is_guarded: bool) -> Result<bool> {
    let is_guarded = is_guarded && !one_copy::is_watching();
    let is_wanted = context.id.kind == Kind::Multicore && !context.has_copies() && (is_guarded || holds_launches());
    // A thread that is ending has no list.
    let Some(subscripts) = subscripts(request).filter(|_| is_wanted && HELD.try_with(|_| ()).is_ok()) else {
        return finish().map(|()| false);
    };
    let (settings, key) = (Settings::get()?, (std::ptr::from_ref(request.kernel) as usize, request.launch.cpu_trips));
    if !holds_launches() && (shape::is_tiny(request.launch) || is_resting(key)) {
        return Ok(false);
    }
    with_held(|held| {
        // SAFETY: they are the kernel's own.
        let sweep = unsafe { Sweep::of((context, settings.threads), request, subscripts, held) };
        let is_large = |each: &Sweep| each.bytes() >= settings.least_bytes;
        let Some(sweep) = sweep.filter(|sweep| held.iter().chain([sweep]).rev().take(MOST_SMALL).any(is_large)) else {
            if held.is_empty() {
                rest(key);
            }
            return run_down_to(held, 0).map(|()| false);
        };
        let may_wait = is_guarded && !sweep.is_urgent;
        held.push(sweep);
        run_down_to(held, if may_wait { MOST_HELD - 1 } else { 0 }).map(|()| true)
    })
}

fn is_resting(key: (usize, i64)) -> bool {
    let count_down = |left: &mut u32| left.checked_sub(1).map(|less| *left = less);
    RESTING.try_with(|resting| resting.borrow_mut().get_mut(&key).and_then(count_down).is_some()).unwrap_or(true)
}

fn rest(key: (usize, i64)) {
    RESTING.with_borrow_mut(|resting| {
        if resting.len() == MOST_RESTING {
            resting.clear();
        }
        resting.insert(key, REST);
    });
}

/// Runs the oldest launches until at most so many are left.
fn run_down_to(held: &mut Vec<Sweep>, most: usize) -> Result {
    let settings = Settings::get()?;
    while held.len() > most {
        let pass = Pass::choose(held, settings);
        let sweeps = &mut held[..pass.stages.len()];
        if pass.pays(settings) {
            run_observed(&pass, sweeps, settings.threads);
        } else {
            sweeps.iter().try_for_each(Sweep::run_by_itself)?;
        }
        held.drain(..pass.stages.len());
    }
    Ok(())
}

/// To profiles and tools, a pass is one kernel.
fn run_observed(pass: &Pass, sweeps: &mut [Sweep], threads: usize) {
    static NAMES: Mutex<BTreeSet<&'static CStr>> = Mutex::new(BTreeSet::new());
    if !events::is_active() {
        return run::run(pass, sweeps, threads);
    }
    // SAFETY: a kernel's site is a constant of the program.
    let site = unsafe { &*sweeps[0].kernel.site };
    let name = CString::new(format!("{}_chain_{}_cpu", text(site.function), site.line)).unwrap_or_default();
    let known = lock(&NAMES).get(&*name).copied();
    let kernel = known.unwrap_or_else(|| Box::leak(name.into_boxed_c_str()));
    lock(&NAMES).insert(kernel);
    let work = sweeps[0].context.work(sweeps[0].request().origin(), Queue::Sync);
    let shape = Shape { gangs: [pass.lanes as u64, sweeps.len() as u64, 1], ..Shape::SINGLE };
    work.report(|| What::LaunchStart { kernel, shape });
    run::run(pass, sweeps, threads);
    work.report(|| What::Launch { kernel, shape, bytes: Some(pass.traffic as usize), workload: None });
}
