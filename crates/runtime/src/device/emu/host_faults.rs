//! Explains the fault of host code that touches device memory.

use crate::context;
use crate::device::Kind;
use crate::error::stop;
use std::backtrace::Backtrace;
use std::ffi::{c_int, c_void};
use std::sync::OnceLock;

/// The bit of an x86 page fault's code that says that it was a write.
const FAULT_OF_WRITE: i64 = 2;

static EARLIER_HANDLER: OnceLock<libc::sigaction> = OnceLock::new();

pub fn catch() {
    // SAFETY: all zeros is a valid record, and the handler has the type that `SA_SIGINFO` asks for.
    EARLIER_HANDLER.get_or_init(|| unsafe {
        let (mut own, mut earlier): (libc::sigaction, libc::sigaction) = std::mem::zeroed();
        (own.sa_sigaction, own.sa_flags) = (explain_host_fault as *const () as usize, libc::SA_SIGINFO);
        libc::sigaction(libc::SIGSEGV, &own, &mut earlier);
        earlier
    });
}

/// A fault in device memory is in the program's code, where it may as well have called the runtime. Any other may be
/// anywhere, so no lock is waited for until the address is known to be a device's.
extern "C" fn explain_host_fault(signal: c_int, fault: &libc::siginfo_t, registers: *mut c_void) {
    // SAFETY: the kernel passes these records, and a positive code means that the signal has an address.
    let (address, code) = unsafe {
        let registers = &(*registers.cast::<libc::ucontext_t>()).uc_mcontext.gregs;
        (if fault.si_code > 0 { fault.si_addr() as usize } else { 0 }, registers[libc::REG_ERR as usize])
    };
    if !super::memory::is_closed(address) {
        // SAFETY: this puts back what `catch` found. A fault then comes again by itself, and any other signal is sent.
        unsafe {
            libc::sigaction(signal, EARLIER_HANDLER.wait(), std::ptr::null_mut());
            if fault.si_code <= 0 {
                libc::raise(signal);
            }
        }
        return;
    }
    let mut emulators = context::started().into_iter().filter(|context| context.id.kind == Kind::Emu);
    let (place, what) = match emulators.find_map(|context| context.mapping_at_device(address)) {
        Some((place, variable)) if !variable.is_empty() => {
            (place, format!("the copy of `{variable}` that was made here"))
        }
        Some((place, _)) => (place, "the copy that was made here".to_owned()),
        None => ("gangway".to_owned(), "which no clause maps".to_owned()),
    };
    let verb = if code & FAULT_OF_WRITE != 0 { "writes" } else { "reads" };
    let message = format!(
        "the host {verb} device memory at {address:#x}, {what}\n{}  help: addresses from `host_data`, `acc_deviceptr` and \
         `acc_malloc` are for kernels, GPU libraries and the MPI calls that Gangway stages",
        callers()
    );
    stop(place, &message)
}

/// The frames below the handler's, with their lines where the program was built with `-g`.
fn callers() -> String {
    let trace = Backtrace::force_capture().to_string();
    let below = trace.rsplit_once("explain_host_fault").map_or(&*trace, |(_, below)| below);
    let lines = below.lines().skip(1).map(str::trim).filter(|line| !line.ends_with("<unknown>"));
    let lines = lines.skip_while(|line| line.starts_with("at ")).take_while(|line| !line.contains("__libc_start"));
    lines
        .map(|line| line.split_once(": ").map_or(format!("    {line}\n"), |(_, name)| format!("  in {name}\n")))
        .collect()
}
