//! Carries out plans, as host, multicore and GPU IR. It decides nothing.
//!
//! A kernel is copied into an [`Instance`] for each of its versions, which [`transform`] may simplify and which is then
//! lowered in place: [`multicore`] leaves a function that runs one gang, [`gpu`] one that runs one thread. [`host`]
//! writes the runtime calls, and the GPU functions move to a device module of their own.

pub mod checks;
mod closed;
pub mod gpu;
mod guards;
pub mod host;
mod instance;
pub mod instrument;
mod iteration;
mod jam;
pub mod likely;
pub mod multicore;
mod numbering;
pub mod parameters;
mod regroup;
mod settings;
mod shares;
mod simd;
mod tally;
pub mod transform;
mod vector_loops;
pub mod vector_maths;
mod wide_indices;

pub use instance::Instance;
pub use settings::Settings;
