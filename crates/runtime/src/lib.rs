//! The OpenACC runtime.
//!
//! Calls arrive at `entry` (from compiled code) and `api` (from users). Both find the thread's `context` through
//! `select`, and hand data clauses to `data` and constructs to `scope`. Those speak to hardware only through the
//! `device::Device` trait, and report what they do to [`events`].
//!
//! Host and device addresses are plain integers. The C ABI edge vouches for them once, when it builds a section or a
//! span from what the program named, and the layers below rely on that.

mod api;
mod check;
mod context;
mod cuda_fortran;
mod data;
mod deferred;
mod describe;
mod device;
mod ending;
mod entry;
mod error;
pub mod events;
mod heap;
mod interop;
mod notify;
mod one_copy;
mod profiler;
mod registry;
mod residency;
mod rows;
mod scope;
mod select;
mod settings;
pub mod shape;
mod stores;
mod sync;
mod tiling;

pub use device::{DeviceId, Kind, Queue};
pub use error::Origin;
