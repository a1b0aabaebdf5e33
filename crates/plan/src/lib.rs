//! Every decision, as functions from descriptions to schedules. Nothing here knows LLVM.
//!
//! Lift asks [`data`], [`analysis`] and [`residency`] while it reads a directive. A finished kernel is then
//! simplified as [`phases`], [`unroll`] and [`specialise`] say, [`gpu`] and [`cpu`] schedule it, and [`feedback`]
//! prints the result.

pub mod analysis;
pub mod chain;
pub mod cpu;
pub mod data;
pub mod feedback;
pub mod fusion;
pub mod gangs;
pub mod gpu;
mod nesting;
mod optimisation;
pub mod parallelism;
pub mod phases;
pub mod races;
pub mod residency;
pub mod specialise;
pub mod unroll;

pub use optimisation::Optimisation;
