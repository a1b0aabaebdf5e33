//! The data environment of a device: what is mapped, and what each clause does about it.
//!
//! Invariants: mappings never overlap; a mapping lasts while either of its counts is above zero; and no transfer
//! touches the bytes of an attached pointer, so host data never holds a device address, nor the reverse.

mod aliases;
mod attach;
mod batch;
pub mod compare;
mod components;
mod declare;
mod deep;
pub mod descriptor;
mod enter;
mod exit;
mod gaps;
mod gather;
mod globals;
mod managed;
mod messages;
mod peek;
mod piece;
mod present;
mod reach;
mod resident;
mod retarget;
mod routines;
mod section;
#[cfg(test)]
mod tests;
mod transfer;
mod watch;

pub use declare::Declaration;
pub use deep::{DerivedTypes, receive_members};
pub use messages::absent_data_note;
pub use piece::Piece;
pub use section::Section;

use crate::context::Work;
use crate::scope::Loan;
use gangway_abi::data::{Action, LARGEST_TRANSIENT, flag};
use present::Table;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

#[derive(Default)]
pub struct Environment {
    table: Table,
    declared: declare::Declared,
    residents: resident::Residents,
    /// The mappings that the last call made and gave no value. No other call can have learnt their addresses.
    blank: Vec<usize>,
    /// Where clauses have named sections with no elements. A kernel may be given such a pointer, and leave it alone.
    empty: BTreeSet<usize>,
    /// How many mappings lie in each slab.
    slabs: BTreeMap<usize, usize>,
    /// Some mapping has been [`present::Mapping::owned`].
    has_owned: bool,
    /// Some mapping has been [`present::Mapping::is_retargeted`].
    has_retargeted: bool,
    /// For `-gpu=autocompare`, by the start of each mapping.
    histories: BTreeMap<usize, compare::History>,
    /// By the image's address.
    images: BTreeMap<usize, globals::ImageGlobals>,
}

impl Environment {
    /// Forgets everything, and returns the device memory that was held.
    pub fn clear(&mut self) -> Vec<usize> {
        let old = std::mem::take(self);
        let held = old.table.iter().filter(|mapping| !mapping.is_borrowed).map(|mapping| mapping.allocation);
        held.collect::<BTreeSet<_>>().into_iter().collect()
    }
}

/// One call's hold on the environment.
pub struct Mapper<'a> {
    work: &'a mut Work,
    environment: &'a mut Environment,
    /// What [`Environment::blank`] was when this call began.
    blank: Vec<usize>,
    batch: Option<batch::Batch>,
}

impl<'a> Mapper<'a> {
    pub fn new(work: &'a mut Work, environment: &'a mut Environment) -> Self {
        Self { blank: std::mem::take(&mut environment.blank), work, environment, batch: None }
    }

    fn table(&self) -> &Table {
        &self.environment.table
    }

    /// Whether a construct's kernels reach only memory that is the runtime's own, and that the host cannot.
    pub fn hides_from_host(&self, pieces: &[Piece]) -> bool {
        let is_hidden = |piece: &Piece| match piece.counted.and_then(|start| self.table().at(start)) {
            Some(mapping) => !mapping.is_borrowed,
            // `kernels` looks for each scalar on the device, and passes an absent one by value.
            None if piece.action == Action::NoCreate => {
                piece.has(flag::IMPLICIT) && !piece.section.is_open && piece.section.range().len() <= LARGEST_TRANSIENT
            }
            // It names no data. What a kernel reaches through it is looked up at the launch.
            None if piece.action == Action::Attach => true,
            None => piece.has(flag::RESULT) && !self.uses_in_place(piece),
        };
        !self.shares_memory() && pieces.iter().all(is_hidden)
    }

    /// The whole device copy that a piece lies in, and its margin.
    pub fn device_copy(&self, piece: &Piece) -> Option<(Range<usize>, usize)> {
        let mapping = self.table().at(piece.counted?)?;
        Some((mapping.device..mapping.translate(mapping.end), mapping.margin))
    }

    fn shares_memory(&self) -> bool {
        self.work.context.id.kind.is_cpu()
    }
}

/// What a structured construct holds until it ends.
#[derive(Default)]
pub struct Construct {
    pub is_compute: bool,
    pub pieces: Vec<Piece>,
    /// Device memory outside the present table.
    pub temporaries: Vec<usize>,
    /// Reduction results, which go back at the end, and objects that go back when they are reclaimed.
    pub results: Vec<Loan>,
    pub loans: Vec<Loan>,
    gathered: Vec<gather::Gathered>,
}
