//! The region tree and every decision on it.
//!
//! Lift fills in a [`tree::Region`] for each directive, asking [`data`] and [`analysis`] on the way. [`schedule`] then
//! gives each loop its levels, and [`feedback`] prints the result. Nothing here knows LLVM.

pub mod analysis;
pub mod data;
pub mod feedback;
pub mod fusion;
pub mod jam;
mod optimisation;
pub mod parallelism;
pub mod residency;
pub mod schedule;
pub mod staging;
pub mod tiling;

pub use gangway_ir as tree;
pub use optimisation::Optimisation;
