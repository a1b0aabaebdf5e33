//! What every step knows of LLVM's IR: blocks, addresses, effects, loops, types, and the model that Lift fills in.

pub mod counted;
pub mod effects;
pub mod hoist;
pub mod interchange;
pub mod lifetimes;
pub mod markers;
pub mod masks;
pub mod memory;
pub mod model;
pub mod names;
pub mod recompute;
pub mod recurrence;
pub mod reduction;
pub mod routines;
pub mod shape;
pub mod slope;
pub mod tuple;
pub mod unit;
pub mod unset;
pub mod window;
