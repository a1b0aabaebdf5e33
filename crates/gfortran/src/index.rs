//! What must be known of a translated module beside its Fortran.

use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

#[derive(Default, Serialize, Deserialize)]
pub struct Index {
    /// Where each entity is declared, by [`crate::module::Symbol::key`].
    pub(crate) declared: BTreeMap<String, Declared>,
    /// By the symbol that Flang refers to.
    pub(crate) links: BTreeMap<String, Link>,
    pub refusals: Vec<Refusal>,
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Declared {
    pub module: String,
    pub name: String,
}

/// A name that cannot be used, or not in every way.
#[derive(Serialize, Deserialize)]
pub struct Refusal {
    pub name: String,
    pub message: String,
}

/// How to reach a variable or procedure of the library.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Link {
    pub symbol: String,
    pub result: Returned,
    pub arguments: Vec<Passed>,
}

#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Returned {
    /// Both compilers return it, or there is none.
    #[default]
    Directly,
    /// Both pass this many arguments first, to say where it goes.
    InMemory(usize),
    /// Both pass their descriptor first. Flang leaves all of it for the callee to fill.
    Deferred { rank: i32, is_pointer: bool },
    /// Flang passes a vector's address first, and gfortran a descriptor.
    Vector,
    /// Flang passes an address first, and gfortran returns a register for each eight bytes.
    InRegisters { bytes: usize, are_real: Vec<bool> },
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Passed {
    pub has_descriptor: bool,
    /// The callee sees the bounds, and may change them.
    pub is_deferred: bool,
    /// gfortran passes a string's length after all the arguments, and Flang too unless it has a descriptor.
    pub is_string: bool,
}

impl Link {
    pub fn needs_thunk(&self) -> bool {
        !matches!(self.result, Returned::Directly | Returned::InMemory(_))
            || self.arguments.iter().any(|argument| argument.has_descriptor)
    }
}
