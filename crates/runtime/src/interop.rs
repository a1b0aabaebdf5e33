//! Entry points for the code that stands between a program and its libraries: the MPI wrappers that the link step adds,
//! and the Fortran module `cublas`. `mpi_staging.h` among the link step's files is the contract for the `unsafe` here.

mod mirror;
mod runs;

use crate::context::{self, Context};
use crate::device::{Kind, host_bytes};
use crate::error::{Origin, bail, c_text, guard};
use crate::registry::records;
use crate::{heap, select};
use mirror::Mirror;
use runs::{Element, Part, Runs};
use std::ffi::{c_char, c_int};

/// The device that has this address, if the host cannot touch it.
pub fn owner(address: usize) -> Option<&'static Context> {
    context::started().into_iter().find(|context| context.hides(address))
}

/// MPI libraries have the kernel or a network card read large messages, and neither can reach managed memory.
fn stager(address: usize) -> Option<&'static Context> {
    if heap::is_managed_by_cuda(address) {
        return select::device_of(Kind::Nvidia).and_then(context::start).ok();
    }
    owner(address)
}

pub fn routine(name: *const c_char) -> Origin {
    Origin::Routine(c_text(name).to_str().unwrap_or_default())
}

#[unsafe(no_mangle)]
extern "C" fn __gw_is_device_only(address: usize) -> c_int {
    owner(address).is_some().into()
}

/// The [`gangway_abi::device`] bit of the device that has this address; 0 for ordinary memory.
#[unsafe(no_mangle)]
extern "C" fn __gw_memory_owner(address: usize) -> c_int {
    stager(address).map_or(0, |context| context.id.kind.bit() as c_int)
}

/// The host's BLAS routine that has this symbol.
#[unsafe(no_mangle)]
extern "C" fn __gw_host_blas(symbol: *const c_char) -> usize {
    guard(Origin::Routine("cublas"), || {
        // SAFETY: the symbol is a string.
        let found = unsafe { libc::dlsym(libc::RTLD_DEFAULT, symbol) };
        if found.is_null() {
            let symbol = c_text(symbol).to_string_lossy();
            bail!(
                "`{}` was given host arrays, and no shared BLAS library is linked; link one, or pass device arrays \
                 from `host_data`",
                symbol.trim_end_matches('_')
            );
        }
        Ok(found as usize)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __gw_runs_new(mask: usize, bytes: usize) -> Box<Runs> {
    // SAFETY: the contract.
    Box::new(Runs::of_mask(unsafe { host_bytes(mask, bytes) }))
}

#[unsafe(no_mangle)]
extern "C" fn __gw_runs_free(_: Box<Runs>) {}

#[unsafe(no_mangle)]
unsafe extern "C" fn __gw_mirror_new(
    name: *const c_char,
    buffer: &mut usize,
    element: &Element,
    parts: *const Part,
    count: usize,
) -> Option<Box<Mirror>> {
    // SAFETY: the contract.
    let runs = Runs::of_parts(*buffer, element, unsafe { records(parts, count as u64) });
    let (origin, context) = (routine(name), stager(*buffer).filter(|_| !runs.spans().is_empty())?);
    let mirror = guard(origin, || Mirror::new(origin, context, &runs));
    *buffer = mirror.host_address(*buffer);
    Some(Box::new(mirror))
}

#[unsafe(no_mangle)]
extern "C" fn __gw_mirror_download(mirror: &Mirror) {
    guard(mirror.origin, || mirror.download());
}

#[unsafe(no_mangle)]
extern "C" fn __gw_mirror_upload(mirror: &Mirror) {
    guard(mirror.origin, || mirror.upload());
}

#[unsafe(no_mangle)]
extern "C" fn __gw_mirror_free(mirror: Option<Box<Mirror>>) {
    if let Some(mirror) = mirror {
        guard(mirror.origin, || mirror.free());
    }
}
