//! Undoing Flang's habits, so that array syntax and DO loops look like any other loops.

pub mod array_syntax;
pub mod barriers;
pub mod concurrent;
pub mod countdowns;
pub mod cray_pointers;
pub mod dimensions;
pub mod do_variables;
pub mod dummy_types;
pub mod intrinsic_calls;
pub mod intrinsic_steps;
pub mod saved_values;
pub mod scratch_arguments;
pub mod short_values;
