//! Reading directives, and cutting the code of each compute construct out with its private variables.

mod algorithms;
pub mod atomics;
pub mod bindings;
pub mod compute;
pub mod directives;
pub mod extract;
pub mod host_calls;
mod host_data;
pub mod inline;
pub mod openmp;
pub mod overflow;
pub mod privatise;
pub mod routine_globals;
pub mod sections;
pub mod sharers;
