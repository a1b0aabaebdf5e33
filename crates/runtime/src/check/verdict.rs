//! Prints each distinct fault once and lets the program go on, so that one run shows them all. It then ends with status 1.

use crate::error::{flush_c_streams, print_line, stop};
use crate::sync::lock;
use std::collections::BTreeSet;
use std::ffi::c_int;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

/// A fault may keep a loop from ever converging.
const PATIENCE: Duration = Duration::from_secs(10);
const MOST_FAULTS: usize = 50;

/// `GW_CHECK=stop`
pub static STOPS_AT_FIRST: AtomicBool = AtomicBool::new(false);

/// What tells each fault from the others, and when the latest was found.
static FOUND: Mutex<(BTreeSet<String>, Option<Instant>)> = Mutex::new((BTreeSet::new(), None));

pub fn report(identity: String, place: &str, message: &str) {
    if STOPS_AT_FIRST.load(Ordering::Relaxed) {
        stop(place, message);
    }
    let (is_new, count) = {
        let (identities, latest) = &mut *lock(&FOUND);
        let is_new = identities.insert(identity);
        *latest = is_new.then(Instant::now).or(*latest);
        (is_new, identities.len())
    };
    if !is_new {
        return note_repeat();
    }
    flush_c_streams();
    print_line(format!("{place}: error: {message}"));
    if count == MOST_FAULTS {
        stop("gangway", &format!("stopping after {MOST_FAULTS} faults"));
    }
    for signal in [libc::SIGABRT, libc::SIGSEGV, libc::SIGBUS, libc::SIGFPE].into_iter().filter(|_| count == 1) {
        // SAFETY: the handler only writes and exits.
        unsafe { libc::signal(signal, end_crash as *const () as libc::sighandler_t) };
    }
}

pub fn note_repeat() {
    let latest = lock(&FOUND).1;
    if latest.is_some_and(|latest| latest.elapsed() > PATIENCE) {
        stop(
            "gangway",
            &format!("stopping, since only the faults above have come up in {} seconds", PATIENCE.as_secs()),
        );
    }
}

extern "C" fn end_crash(_: c_int) {
    let text = b"gangway: error: the program crashed or aborted after the faults above\n";
    // SAFETY: both calls may be made in a signal handler.
    unsafe {
        libc::write(libc::STDERR_FILENO, text.as_ptr().cast(), text.len());
        libc::_exit(1);
    }
}

/// At exit. The C library runs the handlers that are left, and ends with the new status.
pub fn conclude() {
    let count = std::mem::take(&mut lock(&FOUND).0).len();
    if count > 0 {
        flush_c_streams();
        print_line(format!("gangway: the checker found {count} fault{}", if count == 1 { "" } else { "s" }));
        // SAFETY: glibc lets an exit handler call this.
        unsafe { libc::exit(1) };
    }
}
