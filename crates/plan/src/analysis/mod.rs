//! Dependences and address ranges of loop nests, as integer mathematics.
//!
//! A [`Nest`] describes loops and memory accesses with polynomials over opaque symbols. [`carried`] says whether the
//! iterations of one loop may run in any order, [`bounds`] which bytes behind a pointer the nest touches, and
//! [`stride`] how far apart neighbouring iterations are. Every answer errs on the safe side.
//!
//! All of it is about true integers: the caller vouches that addresses do not wrap, and evaluates run-time tests
//! widely enough that they do not either.

mod bounds;
mod conditions;
mod dependence;
mod distance;
mod domain;
mod expr;
mod facts;
mod layout;
mod pair;
#[cfg(test)]
mod tests;

pub use bounds::{Bounds, Piece, bounds};
pub use conditions::{Apart, Conditions};
pub use dependence::{Dependence, Reason, Verdict, carried, carried_except};
pub use expr::{ByteRange, Expr};
pub use gangway_ir::nest::{Access, AccessId, Base, Loop, LoopId, Nest, fused, stride};
pub use gangway_ir::{Poly, Symbol};
