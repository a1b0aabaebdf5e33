//! Turns panics, LLVM's fatal errors and crashes into one plain message.

use crate::report::Reported;
use anyhow::Result;
use std::backtrace::{Backtrace, BacktraceStatus};
use std::sync::{Mutex, OnceLock};
use std::thread::{Scope, ScopedJoinHandle};

/// The stages recurse over expressions and loop nests, which generated code makes deep.
const STACK_BYTES: usize = 512 << 20;

static PROGRAM: OnceLock<&str> = OnceLock::new();
static CURRENT_FILE: Mutex<String> = Mutex::new(String::new());

pub fn install_handlers(program: &'static str) {
    PROGRAM.get_or_init(|| program);
    std::panic::set_hook(Box::new(|panic| {
        let place = panic.location().map(|place| format!(" ({}:{})", place.file(), place.line())).unwrap_or_default();
        announce(&format!("{}{place}", panic.payload_as_str().unwrap_or("a check failed")));
        let backtrace = Backtrace::capture();
        if backtrace.status() == BacktraceStatus::Captured {
            eprintln!("{backtrace}");
        }
    }));
    gangway_llvm::on_fatal_error(|reason| stop(reason));
    for signal in [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE, libc::SIGABRT, libc::SIGTRAP] {
        // SAFETY: zero is a valid `sigaction`, and the handler neither allocates nor waits for a lock.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            action.sa_sigaction = on_signal as extern "C" fn(libc::c_int) as libc::sighandler_t;
            action.sa_flags = libc::SA_ONSTACK | libc::SA_RESETHAND;
            libc::sigaction(signal, &action, std::ptr::null_mut());
        }
    }
}

/// Names the file or line that an internal error would be about; empty between files.
pub fn working_on(file: &str) {
    if let Ok(mut current) = CURRENT_FILE.lock() {
        file.clone_into(&mut current);
    }
}

extern "C" fn on_signal(_: libc::c_int) {
    stop("the compiler crashed");
}

fn stop(reason: &str) -> ! {
    announce(reason);
    // SAFETY: `_exit` is always allowed. Exit handlers must not run, since other threads are still inside LLVM.
    unsafe { libc::_exit(1) }
}

/// Safe in a signal handler.
fn announce(reason: &str) {
    let file = CURRENT_FILE.try_lock();
    let program = PROGRAM.get().copied().unwrap_or_default();
    let subject = file.as_ref().map(|file| file.as_str()).ok().filter(|file| !file.is_empty()).unwrap_or(program);
    let advice = "\n  This is a fault in Gangway, not in your program. Please report it with the source file.\n";
    for part in [subject, ": internal error: ", reason, advice] {
        // SAFETY: the pointer and length are those of a live string.
        unsafe { libc::write(libc::STDERR_FILENO, part.as_ptr().cast(), part.len()) };
    }
}

pub fn spawn<'scope, T: Send + 'scope>(
    scope: &'scope Scope<'scope, '_>,
    work: impl FnOnce() -> T + Send + 'scope,
) -> Result<ScopedJoinHandle<'scope, T>> {
    Ok(std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work)?)
}

/// A panic has been announced by the time it arrives here.
pub fn join<T>(thread: ScopedJoinHandle<'_, T>) -> Result<T> {
    thread.join().map_err(|_| Reported.into())
}

pub fn on_deep_stack<T: Send>(work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    std::thread::scope(|scope| join(spawn(scope, work)?)?)
}
