//! Kernels as plain data: what Lift finds out, and Plan decides on. Nothing here knows LLVM.

mod kernel;
pub mod library;
pub mod nest;
pub mod poly;
mod region;

pub use kernel::*;
pub use poly::{Poly, Symbol};
pub use region::*;
