//! Records and entry points that compiled code and the runtime share.
//!
//! Objects outlive the compiler that made them, so a release that changes a record or an entry point raises
//! [`VERSION`]. Every field is eight bytes wide or one of a pair of four-byte fields, so the records have no padding.

pub mod chain;
pub mod check;
pub mod data;
pub mod deep;
pub mod described;
pub mod entry;
pub mod footprint;
pub mod kernel;
pub mod message;
pub mod ptx;
pub mod rows;
pub mod stores;
pub mod subscripts;

use std::ffi::c_char;

/// Starts the [`Global::key`] of a function or table of which device code wants the host address itself.
pub const IDENTITY_PREFIX: char = '@';

/// The version of everything in this crate. Each object passes it to [`entry::REGISTER`].
pub const VERSION: u32 = 2;

/// `acc_async_noval`: an `async` clause with no argument.
pub const ASYNC_DEFAULT_QUEUE: i64 = -1;
/// `acc_async_sync`: no `async` clause.
pub const ASYNC_SYNC: i64 = -2;
/// Stands for an integer operand that the directive does not give.
pub const ABSENT: i64 = i64::MIN;

/// Kinds of device, as bits so that they form sets.
pub mod device {
    pub const NVIDIA: u32 = 1;
    pub const MULTICORE: u32 = 2;
    pub const EMU: u32 = 4;
    pub const HOST: u32 = 8;
    /// `device_type(default)` in `init`, `set` and `shutdown`.
    pub const DEFAULT: u32 = 16;
    /// A device type that Gangway knows by name only, such as `radeon`.
    pub const FOREIGN: u32 = 32;
}

/// Where a directive stands. Static, so its address identifies it.
#[repr(C)]
#[derive(Debug)]
pub struct Site {
    pub file: *const c_char,
    pub function: *const c_char,
    /// The directive's name, such as `parallel loop` or `enter data`.
    pub construct: *const c_char,
    pub line: u32,
    pub end_line: u32,
}

/// What a file was compiled with, as far as the runtime must know.
#[repr(transparent)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct UnitOptions(u32);

bitflags::bitflags! {
    impl UnitOptions: u32 {
        /// `-gpu=managed`
        const MANAGED = 1;
        /// `-gpu=pinned`
        const PINNED = 2;
        /// `-ta=...,time`
        const TIME = 4;
        /// `-fsanitize=acc`
        const SANITIZE = 8;
        /// `-gpu=autocompare`
        const AUTOCOMPARE = 16;
        /// The file has no directives. It counts only in a program that has none at all.
        const API_ONLY = 32;
        /// `-mp=gpu`
        const OPENMP = 64;
        /// `GW_EMU_WARP=64`
        const WIDE_WARPS = 128;
        /// `-cuda`: a variable in a clause may itself be in device memory.
        const CUDA = 1 << 12;
        /// `-gpu=deepcopy`
        const DEEP_COPY = 1 << 13;
        /// `-gpu=unified`, or OpenMP's `requires unified_shared_memory`.
        const UNIFIED = 1 << 14;
        /// `-gpu=zeroinit`
        const ZERO_INIT = 1 << 20;
    }
}

/// One compiled source file. A constructor registers it, a destructor withdraws it.
#[repr(C)]
#[derive(Debug)]
pub struct Unit {
    pub version: u32,
    /// The [`device`] set that the file was compiled for.
    pub devices: u32,
    pub options: UnitOptions,
    pub global_count: u32,
    pub globals: *const Global,
    pub file: *const c_char,
    /// Its [`message`]s, for profiles.
    pub feedback: *const c_char,
    /// The address of `__dso_handle`, under which the destructors of its executable or library are registered.
    pub dso_handle: *mut u8,
}

/// A host global that this file's device routines refer to. [`kernel::Image::globals`] finds it by `key`.
#[repr(C)]
#[derive(Debug)]
pub struct Global {
    /// Unique in the process: the symbol, with the unit's key appended if it is local to the file.
    pub key: *const c_char,
    /// The name in the source.
    pub name: *const c_char,
    pub address: *mut u8,
}

/// The queue of all OpenMP constructs with `nowait`, well clear of the numbers that OpenACC programs use.
pub const TASK_QUEUE: i64 = (1 << 30) - 1;
