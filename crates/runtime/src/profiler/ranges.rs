//! The program's own ranges, from NVTX's C headers and from the Fortran module `nvtx`.
//!
//! NVTX calls nothing until `NVTX_INJECTION64_PATH` names a tool's library. It then lets the tool fill a table of functions.

use super::nvtx::{self, CALLBACKS_TABLE, CORE_MODULE, Callbacks, POP, PUSH_ASCII, PUSH_WIDE, PUSH_WITH_ATTRIBUTES};
use super::{add_stretch, recorder, start_if_asked};
use crate::device::{host_bytes, stamp};
use crate::error::{Origin, guard, text};
use gangway_profile::record::Kind;
use std::cell::RefCell;
use std::ffi::{c_char, c_int};

const ORIGIN: Origin = Origin::Routine("NVTX");
const ASCII_MESSAGE: i32 = 1;

#[repr(C)]
struct Attributes {
    colour_and_payload: [u64; 4],
    message_type: i32,
    message: *const c_char,
}

// The name and start of each open range.
thread_local!(static RANGES: RefCell<Vec<(String, u64)>> = const { RefCell::new(Vec::new()) });

/// Like [`pop`], gives the range's depth, or a negative number if there is none.
fn push(name: &str) -> c_int {
    guard(ORIGIN, start_if_asked);
    let push = |ranges: &RefCell<Vec<_>>| {
        ranges.borrow_mut().push((name.to_owned(), stamp::now()));
        ranges.borrow().len() as c_int - 1
    };
    recorder().and_then(|_| RANGES.try_with(push).ok()).unwrap_or(-1)
}

extern "C" fn pop() -> c_int {
    let popped = RANGES.try_with(|ranges| ranges.borrow_mut().pop()).ok().flatten();
    let Some((name, start)) = popped else { return -1 };
    add_stretch(Kind::Range, &name, ORIGIN, start);
    RANGES.try_with(|ranges| ranges.borrow().len()).unwrap_or(0) as c_int
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __gw_push_range(name: usize, bytes: usize) -> c_int {
    // SAFETY: the module passes a string and its length.
    let name = String::from_utf8_lossy(unsafe { host_bytes(name, bytes) });
    let depth = push(&name);
    nvtx::push(&name);
    depth
}

#[unsafe(no_mangle)]
extern "C" fn __gw_pop_range() -> c_int {
    nvtx::pop();
    pop()
}

extern "C" fn push_ascii(name: *const c_char) -> c_int {
    push(&text(name))
}

extern "C" fn push_with_attributes(attributes: Option<&Attributes>) -> c_int {
    let named = attributes.filter(|attributes| attributes.message_type == ASCII_MESSAGE);
    named.map_or_else(|| push_unnamed(), |attributes| push_ascii(attributes.message))
}

extern "C" fn push_unnamed() -> c_int {
    push("(unnamed)")
}

#[unsafe(export_name = "InitializeInjectionNvtx2")]
unsafe extern "C" fn attach(export_table: extern "C" fn(u32) -> Option<&'static Callbacks>) -> c_int {
    let Some(callbacks) = export_table(CALLBACKS_TABLE) else { return 0 };
    let (mut table, mut size) = (std::ptr::null(), 0);
    // SAFETY: NVTX stores through both pointers.
    if unsafe { (callbacks.function_table)(CORE_MODULE, &mut table, &mut size) } == 0 || size as usize <= POP {
        return 0;
    }
    let functions = [
        (PUSH_WITH_ATTRIBUTES, push_with_attributes as *const ()),
        (PUSH_ASCII, push_ascii as *const ()),
        // A range with a wide name is still popped.
        (PUSH_WIDE, push_unnamed as *const ()),
        (POP, pop as *const ()),
    ];
    for (place, function) in functions {
        // SAFETY: each of the table's `size` entries points to the variable for one function.
        unsafe { table.add(place).read().write(function) };
    }
    1
}
