//! What the program's constructors have announced: compiled files and `declare`d globals.

use crate::data::Declaration;
use crate::error::{Result, bail, c_text, text};
use crate::sync::lock;
use gangway_abi::{Global, Unit, UnitOptions, VERSION, device};
use std::ffi::CStr;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

struct Registry {
    units: Vec<&'static Unit>,
    /// In order of `serial`.
    declarations: Vec<Declaration>,
}

// SAFETY: the records are constants of the program.
unsafe impl Send for Registry {}

static REGISTRY: Mutex<Registry> = Mutex::new(Registry { units: Vec::new(), declarations: Vec::new() });
static DECLARATIONS_MADE: AtomicU64 = AtomicU64::new(0);
static OPTIONS: AtomicU32 = AtomicU32::new(0);

pub fn register(unit: &'static Unit) -> Result {
    if unit.version != VERSION {
        bail!(
            "an object has format version {}, but this runtime reads version {VERSION}; rebuild the program and \
             its libraries with this Gangway",
            unit.version
        );
    }
    lock(&REGISTRY).units.push(unit);
    OPTIONS.fetch_or(unit.options.bits(), Ordering::Relaxed);
    allow_large_locals();
    Ok(())
}

/// Whether any file was compiled with one of these.
#[inline]
pub fn has_option(options: UnitOptions) -> bool {
    OPTIONS.load(Ordering::Relaxed) & options.bits() != 0
}

/// Flang keeps large and automatic arrays on the stack. Programs written for compilers that do not need more of it.
fn allow_large_locals() {
    const STACK_BYTES: libc::rlim_t = 1 << 30;
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: both calls get a valid record. A limit that cannot be raised stays as it is.
    unsafe {
        if libc::getrlimit(libc::RLIMIT_STACK, &mut limit) == 0 && limit.rlim_cur < STACK_BYTES {
            limit.rlim_cur = STACK_BYTES.min(limit.rlim_max);
            libc::setrlimit(libc::RLIMIT_STACK, &limit);
        }
    }
}

/// Withdraws a unit, and returns the declarations of the library that is being unloaded with it.
pub fn unregister(unit: &Unit) -> Vec<Declaration> {
    let library = library_of(std::ptr::from_ref(unit) as usize);
    let mut registry = lock(&REGISTRY);
    registry.units.retain(|&other| !std::ptr::eq(other, unit));
    registry.declarations.extract_if(.., |declaration| declaration.library == library).collect()
}

/// The files that say how the program is to run.
pub fn units() -> Vec<&'static Unit> {
    let (api_only, with_directives): (Vec<&Unit>, _) =
        lock(&REGISTRY).units.iter().partition(|unit| unit.options.contains(UnitOptions::API_ONLY));
    if with_directives.is_empty() { api_only } else { with_directives }
}

/// The executable's [`Unit::dso_handle`], if it has a file of Gangway's.
pub fn executable_handle() -> Option<*mut u8> {
    // SAFETY: the call has no preconditions.
    let executable = library_of(unsafe { libc::getauxval(libc::AT_PHDR) } as usize);
    let handles: Vec<*mut u8> = lock(&REGISTRY).units.iter().map(|unit| unit.dso_handle).collect();
    handles.into_iter().find(|&handle| library_of(handle as usize) == executable)
}

/// The load address of the executable or shared library that holds `address`; 0 if none does.
pub fn library_of(address: usize) -> usize {
    // SAFETY: all zeros is a valid `Dl_info`, and `dladdr` does not read through the address.
    unsafe {
        let mut found: libc::Dl_info = std::mem::zeroed();
        libc::dladdr(address as *const _, &mut found);
        found.dli_fbase as usize
    }
}

pub fn declare(mut declaration: Declaration) {
    let mut registry = lock(&REGISTRY);
    declaration.serial = DECLARATIONS_MADE.fetch_add(1, Ordering::Release);
    registry.declarations.push(declaration);
}

#[inline]
pub fn declarations_made() -> u64 {
    DECLARATIONS_MADE.load(Ordering::Acquire)
}

pub fn declarations_in(serials: std::ops::Range<u64>) -> Vec<Declaration> {
    lock(&REGISTRY).declarations.iter().filter(|declaration| serials.contains(&declaration.serial)).cloned().collect()
}

/// The devices that every file was compiled for.
pub fn common_devices() -> Result<u32> {
    let units = units();
    // A program that was compiled without `-acc` has no kernels, so any device serves it.
    let Some(first) = units.first() else { return Ok(device::NVIDIA | device::MULTICORE | device::EMU) };
    let mut common = first.devices;
    for unit in &units {
        common &= unit.devices;
        if common == 0 {
            bail!(
                "{} shares no device with {} and the program's other files; compile them with the same -acc list",
                text(unit.file),
                text(first.file)
            );
        }
    }
    Ok(common)
}

pub fn find_global(key: &CStr) -> Option<&'static Global> {
    // SAFETY: a unit lists `global_count` globals.
    let globals = |unit: &&'static Unit| unsafe { records(unit.globals, unit.global_count.into()) };
    lock(&REGISTRY).units.iter().flat_map(globals).find(|global| c_text(global.key) == key)
}

/// One of the ABI's arrays, which may be null when empty.
///
/// # Safety
/// `first` must point to `count` records that outlive the result.
pub unsafe fn records<'a, T>(first: *const T, count: u64) -> &'a [T] {
    // SAFETY: the caller's promise.
    if count == 0 { &[] } else { unsafe { std::slice::from_raw_parts(first, count as usize) } }
}
