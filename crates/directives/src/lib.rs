//! Directive syntax, clause rules, spans and diagnostics.
//!
//! Expressions stay text: the host compiler checks and evaluates them.

mod ast;
mod clause;
pub mod constant;
mod cursor;
mod diagnostic;
mod iterators;
mod loop_clauses;
mod openacc;
mod openmp;
mod selectors;
mod terms;
mod variable;

pub use ast::{Argument, Clause, ClauseKind, Directive, DirectiveKind, Subscript, Variable};
pub use cursor::{MAX_BRACKET_DEPTH, MAX_DIRECTIVE_BYTES, split};
pub use diagnostic::{Diagnostic, InternalError, Severity, Span};
pub use loop_clauses::{LoopClauses, LoopMode};
pub use openacc::parse;
pub use openmp::{leaf, parse as parse_openmp};
pub use selectors::{Place, holds};
pub use terms::{Dialect, Language, Level, ReductionOp};
