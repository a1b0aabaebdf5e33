//! Turns plans into host, multicore and GPU IR.
//!
//! Each kernel is copied once for each kind of target and lowered in place: [`multicore`] leaves a function that runs
//! one gang, [`gpu`] one that runs one thread. [`host`] then writes the runtime calls, and the GPU functions move to
//! a device module of their own.

pub mod checks;
mod closed;
pub mod gpu;
pub mod host;
mod instance;
mod interchange;
mod iteration;
mod jam;
pub mod likely;
pub mod multicore;
pub mod parameters;
mod regroup;
mod settings;
mod shares;
mod simd;
mod tally;
mod vector_loops;
pub mod vector_maths;

pub use instance::Instance;
pub use settings::Settings;
