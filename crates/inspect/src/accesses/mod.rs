//! Loops and memory accesses as polynomials, for the plan's analysis, and the run-time tests that it asks for.

pub mod alias;
pub mod bounds;
pub mod covers;
pub mod emit;
pub mod footprints;
mod guards;
pub mod members;
pub mod nest;
pub mod region;
pub mod symbolic;
