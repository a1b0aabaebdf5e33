//! Run-time errors. They travel as values to the C ABI edge, which stops the program with the user's line.

use crate::sync::lock;
use gangway_abi::Site;
use std::borrow::Cow;
use std::cell::Cell;
use std::ffi::{CStr, CString, c_char};
use std::fmt;
use std::io::Write;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

/// What asked the runtime to act.
#[derive(Clone, Copy, Debug)]
pub enum Origin {
    Directive(&'static Site),
    /// An API routine, which does not know its caller's line.
    Routine(&'static str),
}

// SAFETY: a site and its strings are constants of the program.
unsafe impl Send for Origin {}
// SAFETY: as above.
unsafe impl Sync for Origin {}

impl fmt::Display for Origin {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Directive(site) => write!(formatter, "{}:{}", text(site.file), site.line),
            Self::Routine(name) => formatter.write_str(name),
        }
    }
}

/// A string from one of the ABI's records; empty for null.
pub fn c_text(string: *const c_char) -> &'static CStr {
    // SAFETY: the records hold only null and the addresses of constant strings that end in a zero byte.
    if string.is_null() { c"" } else { unsafe { CStr::from_ptr(string) } }
}

pub fn text(string: *const c_char) -> Cow<'static, str> {
    c_text(string).to_string_lossy()
}

#[derive(Debug)]
pub struct Error {
    pub message: String,
    /// The place at fault, where that is not the call that noticed.
    pub culprit: Option<Origin>,
}

pub type Result<T = ()> = std::result::Result<T, Box<Error>>;

impl Error {
    #[cold]
    pub fn new(message: impl Into<String>) -> Box<Self> {
        Box::new(Self { message: message.into(), culprit: None })
    }

    pub fn blame(mut self: Box<Self>, origin: Origin) -> Box<Self> {
        self.culprit.get_or_insert(origin);
        self
    }
}

macro_rules! bail {
    ($($format:tt)*) => { return Err($crate::error::Error::new(format!($($format)*))) };
}
pub(crate) use bail;

/// Runs one call from the program, and stops the program if it fails.
#[inline]
pub fn guard<T>(origin: Origin, call: impl FnOnce() -> Result<T>) -> T {
    if is_stopping() {
        abandon_call();
    }
    call().unwrap_or_else(|error| stop(error.culprit.unwrap_or(origin), &error.message))
}

static STOPPING: AtomicBool = AtomicBool::new(false);
thread_local!(static STOPPED_HERE: Cell<bool> = const { Cell::new(false) });

pub fn is_stopping() -> bool {
    STOPPING.load(Ordering::Relaxed)
}

pub type ErrorRoutine = unsafe extern "C" fn(message: *const c_char);
static ROUTINE: Mutex<Option<ErrorRoutine>> = Mutex::new(None);

/// The program's routine for a failure, in which it may abort its other MPI ranks.
pub fn set_routine(routine: Option<ErrorRoutine>) {
    *lock(&ROUTINE) = routine;
}

/// Prints the first failure and exits through the C library, so that Fortran's units are flushed too.
#[cold]
pub fn stop(place: impl fmt::Display, message: &str) -> ! {
    if STOPPING.swap(true, Ordering::Relaxed) {
        abandon_call();
    }
    STOPPED_HERE.set(true);
    flush_c_streams();
    let line = format!("{place}: error: {message}");
    print_line(line.clone());
    if let Some(routine) = lock(&ROUTINE).take() {
        let line = CString::new(line).unwrap_or_default();
        // SAFETY: the program gave a routine of this type.
        unsafe { routine(line.as_ptr()) };
    }
    std::process::exit(1)
}

/// Ends a call made after a failure, when locks may be held for good: from a destructor, or from another thread.
#[cold]
fn abandon_call() -> ! {
    if !STOPPED_HERE.get() {
        // The failing thread is printing its message, and ends the process unless an exit handler joins this one.
        std::thread::sleep(std::time::Duration::from_secs(2));
    }
    flush_c_streams();
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(1) }
}

pub fn flush_c_streams() {
    // SAFETY: null means every open stream.
    unsafe { libc::fflush(std::ptr::null_mut()) };
}

/// Writes a line to stderr in one piece, so that the lines of threads and MPI ranks do not mix.
pub fn print_line(mut line: String) {
    line.push('\n');
    // There is nowhere to report a closed stderr.
    let _ = std::io::stderr().write_all(line.as_bytes());
}
