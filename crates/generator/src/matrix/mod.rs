//! Each kind of variable, by each clause, by each construct.
//!
//! A [`Cell`] is a small procedure with one variable under test. `valid` says which cells have one right answer, and
//! `choose` picks among them. `fortran` and `c` declare the variable, `constructs` writes the directives, and `body` the
//! loops. [`Check`] builds many cells into each program, and compares them with the same source built serially.

mod body;
mod c;
mod cell;
mod check;
mod choose;
mod constructs;
mod fortran;
mod limits;
mod pack;
mod program;
mod text;
mod valid;
mod variable;

pub use cell::Cell;
pub use check::{Check, Finding};
pub use choose::{axes, cover, slice, space};
pub use pack::pack;

/// The cell's source, without the support that all cells share.
pub fn source(cell: Cell) -> String {
    program::Source::new(&[cell]).text
}
