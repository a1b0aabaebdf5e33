//! How far the pointers that a kernel is given reach. Each stays within the data that its clause found.

use super::{Mapper, Piece};
use crate::heap;
use gangway_abi::kernel::Operand;
use std::ops::Range;

impl Mapper<'_> {
    /// The hull of the device memory behind an address. An absent array has none.
    pub fn data_at(&self, pieces: &[Piece], device: usize) -> Option<Range<usize>> {
        let extent = |piece: &Piece| match piece.counted {
            _ if piece.is_gathered => None,
            Some(start) => self.table().at(start).map(|it| it.device..it.device + it.range().len()),
            None => heap::managed_holding(piece.section.start, 1),
        };
        let own = pieces.iter().filter(|piece| piece.item.is_some() && piece.device == device).map(extent);
        let hull = own.reduce(|a, b| a.zip(b).map(|(a, b)| a.start.min(b.start)..a.end.max(b.end)));
        hull.flatten().or((device == 0).then_some(0..0))
    }

    pub fn are_distinct(&self, pieces: &[Piece], operands: &[Operand]) -> bool {
        let extents: Option<Vec<_>> = operands.iter().map(|each| self.data_at(pieces, each.device)).collect();
        extents.is_some_and(|extents| {
            extents.iter().enumerate().filter(|&(index, _)| operands[index].is_written != 0).all(|(index, ours)| {
                let is_apart = |theirs: &Range<usize>| ours.end <= theirs.start || theirs.end <= ours.start;
                extents.iter().enumerate().all(|(other, theirs)| other == index || is_apart(theirs))
            })
        })
    }
}
