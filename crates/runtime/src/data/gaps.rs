//! Mappings of sections with gaps, such as one row of a Fortran matrix.
//!
//! The mapping is the enclosing range, but only the named elements are present. Another section that lies in the gaps
//! shares the device memory, and is copied in and out as if it had a mapping of its own.

use super::present::Mapping;
use super::{Mapper, Piece, Section};
use crate::error::Result;
use gangway_abi::data::{Action, flag};
use std::ops::Range;

impl Mapping {
    /// Whether none of a section's elements is present.
    pub(super) fn omits(&self, section: &Section) -> bool {
        !section.is_open && self.sections.as_ref().is_some_and(|all| all.iter().all(|each| each.misses(section)))
    }

    /// Takes back the count of a piece, or under `finalize` all counts of its elements. Gives how many those were, if
    /// the mapping has gaps.
    pub(super) fn vacate(&mut self, piece: &Piece) -> Option<u64> {
        let sections = self.sections.as_mut()?;
        let meets = |each: &Section| !each.misses(&piece.section);
        if piece.has(flag::FINALIZE) {
            return Some(sections.extract_if(.., |each| meets(each)).count() as u64);
        }
        // `exit data` may name other bounds than `enter data` did.
        let other = || sections.iter().position(meets).filter(|_| !piece.has(flag::IMPLICIT));
        let index = sections.iter().position(|each| *each == piece.section).or_else(other);
        Some(index.map(|index| sections.swap_remove(index)).into_iter().count() as u64)
    }
}

impl Mapper<'_> {
    /// `pieces` have just made the mapping of `range`.
    pub(super) fn note_gaps<'p>(&mut self, range: Range<usize>, pieces: impl Iterator<Item = &'p Piece> + Clone) {
        let whole = Section::contiguous(range.start, range.len());
        let mut sections = pieces.map(|piece| &piece.section);
        if sections.clone().any(Section::has_gaps)
            && !sections.clone().any(|section| section.covers(&whole))
            && let Some(mapping) = self.environment.table.at_mut(range.start)
        {
            mapping.sections = Some(sections.by_ref().cloned().collect());
        }
    }

    /// Whether a piece has no element in any of the mappings that its range meets.
    pub(super) fn lies_in_gaps(&self, piece: &Piece) -> bool {
        self.table().overlapping(piece.section.range()).all(|mapping| mapping.omits(&piece.section))
    }

    /// Notes a piece that has been counted. True if it lies in the gaps, and so has no values on the device yet.
    pub(super) fn lodge(&mut self, piece: &Piece) -> Result<bool> {
        let Some(mapping) = piece.counted.and_then(|start| self.environment.table.at_mut(start)) else {
            return Ok(false);
        };
        let (is_new, end) = (mapping.omits(&piece.section), mapping.end);
        let Some(sections) = mapping.sections.as_mut().filter(|_| piece.action != Action::UseDevice) else {
            return Ok(false);
        };
        // A parked copy has no sections left, and knows by itself what it lacks.
        let is_revived = sections.is_empty();
        sections.push(piece.section.clone());
        if is_new && !is_revived {
            self.write_off(end)?;
        }
        Ok(is_new && !is_revived)
    }
}
