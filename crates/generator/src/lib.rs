//! Seeded random OpenACC programs, in C and Fortran.
//!
//! Every program is free of races and undefined behaviour, computes only with integers that its types hold exactly,
//! and gives its serial result whether memory is shared or separate. `build` makes a `model` from a seed, `print`
//! spells it, and [`Check`] compares a compiler's results with those of a build that ignores the directives.

mod build;
mod check;
mod command;
mod features;
pub mod matrix;
mod model;
mod print;

use std::ops::Range;

pub use check::{Check, Failure};
pub use features::{Feature, Features};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    C,
    Fortran,
}

impl Language {
    pub fn extension(self) -> &'static str {
        match self {
            Language::C => "c",
            Language::Fortran => "f90",
        }
    }
}

/// One source file with a procedure for each seed, which does not depend on the other seeds in the file.
/// It prints a line `seed checksum` for each, or only for the seed that is given as its argument.
pub fn source(language: Language, seeds: Range<u32>, features: Features) -> String {
    let programs: Vec<model::Program> = seeds.map(|seed| build::program(seed, language, features)).collect();
    match language {
        Language::C => print::c::file(&programs),
        Language::Fortran => print::fortran::file(&programs),
    }
}
