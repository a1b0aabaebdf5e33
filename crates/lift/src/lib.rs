//! Turns IR with markers into kernels and their descriptions. All knowledge of Clang's and Flang's IR habits lives here.
//!
//! Each folder is a step, and imports only those before it. The order of the passes is in the crate `compile`.

pub mod flang;

pub mod outline;

pub mod normalise;

pub mod bind;

pub mod describe;

use gangway_inspect::{Unit, accesses, code, source, span_of};
