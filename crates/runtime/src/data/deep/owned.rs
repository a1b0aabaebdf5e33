//! The counts of data that `enter data` has mapped along with its owner.
//!
//! Programs for compilers without deep copy map the components that they want themselves, and free the others at
//! will. So a component that the program names is the program's, and one that has left its owner is dropped.

use super::word_at;
use crate::data::present::Mapping;
use crate::data::{Mapper, Piece};
use crate::error::Result;
use gangway_abi::data::flag;

/// Ends the way up through owners that point to each other.
const MOST_OWNERS: usize = 64;

impl Mapping {
    fn is_only_owned(&self) -> bool {
        self.owned > 0 && self.dynamic == self.owned && self.structured == 0
    }
}

impl Mapper<'_> {
    /// A mapping, the one that holds its pointer, and so on while they are owned.
    fn with_owners<'m>(&'m self, mapping: &'m Mapping) -> impl Iterator<Item = &'m Mapping> {
        std::iter::successors(Some(mapping), |each| self.table().at(each.handle).filter(|_| each.owned > 0))
            .take(MOST_OWNERS)
    }

    /// Before a piece is looked up: removes the mappings in its way whose memory their owners have given up.
    pub(in crate::data) fn drop_orphans(&mut self, piece: &Piece) -> Result {
        if !self.environment.has_owned {
            return Ok(());
        }
        // Members that have changed places are still there, and what a kernel has written must not be lost.
        let is_owned = |pointer: usize| self.table().pointed_to(pointer).is_some_and(|other| other.owned > 0);
        let has_left = |each: &&Mapping| {
            each.is_only_owned()
                && each.handle != 0
                && (self.table().at(each.handle).is_none() || !is_owned(word_at(each.handle)))
        };
        // An owner that has gone must not be read, so the outermost is asked first.
        let is_orphan = |it: &&Mapping| {
            it.is_only_owned()
                && !it.is_computed_on
                && self.with_owners(it).collect::<Vec<_>>().iter().rev().any(has_left)
        };
        let orphans: Vec<usize> =
            self.table().overlapping(piece.section.range()).filter(is_orphan).map(|it| it.start).collect();
        orphans.into_iter().try_for_each(|start| self.remove(start))
    }

    /// Of data that comes along with its owner, a section that the program has mapped itself is enough. The base of an
    /// object is not, since its virtual functions use the rest.
    pub(in crate::data) fn keep_to_present_part(&self, piece: &mut Piece) {
        if piece.has(flag::OWNED) && piece.has(flag::IMPLICIT) && piece.handle == 0 {
            piece.flags |= flag::EXACT;
        } else if piece.has(flag::OWNED)
            && let Some(part) = self.table().overlapping(piece.section.range()).next().map(Mapping::range)
            && (part.start > piece.section.start || part.end < piece.section.end)
        {
            piece.section = piece.section.within(&part);
        }
    }

    /// After `enter data` has counted a piece in a mapping that was there. True if the piece takes the mapping over.
    pub(in crate::data) fn settle_ownership(&mut self, piece: &Piece) -> bool {
        let is_same_member = |mapping: &&Mapping| piece.handle != 0 && mapping.handle == piece.handle;
        let Some(mapping) = piece.counted.and_then(|start| self.table().at(start)).filter(is_same_member) else {
            return false;
        };
        let (start, stated) = (mapping.start, mapping.dynamic - mapping.owned);
        let takes_over = !piece.has(flag::OWNED)
            && mapping.owned > 0
            && stated == 1
            && !self.with_owners(mapping).any(|each| each.is_computed_on);
        if let Some(mapping) =
            self.environment.table.at_mut(start).filter(|_| takes_over || piece.has(flag::OWNED) && stated > 0)
        {
            let dropped = if takes_over { mapping.owned } else { 1 };
            (mapping.dynamic, mapping.owned) = (mapping.dynamic - dropped, mapping.owned - dropped);
        }
        takes_over
    }

    pub(in crate::data) fn note_computed_on(&mut self, pieces: &[Piece]) {
        for start in pieces.iter().take_while(|_| self.environment.has_owned).filter_map(|piece| piece.counted) {
            self.environment.table.at_mut(start).into_iter().for_each(|mapping| mapping.is_computed_on = true);
        }
    }
}
