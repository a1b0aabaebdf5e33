//! Giving back the copies that the compiler left out of an implicit `copy`, where another name leads to the same data.
//!
//! The compiler chooses `copyin` or `copyout` from what a construct does through one variable. Only the addresses show
//! that a pointer, or a member of a structure, reaches that variable's data too.

use super::transfer::Direction;
use super::{Mapper, Piece};
use crate::error::Result;
use gangway_abi::data::{Action, flag};

impl Mapper<'_> {
    /// After a compute construct's pieces are mapped and attached.
    pub(super) fn copy_for_aliases(&mut self, pieces: &mut [Piece]) -> Result {
        let is_weakened = |piece: &Piece| {
            piece.has(flag::IMPLICIT)
                && matches!(piece.action, Action::CopyIn | Action::CopyOut)
                && piece.counted.and_then(|start| self.table().at(start)).is_some_and(|mapping| mapping.dynamic == 0)
        };
        if pieces.iter().all(Piece::creates) || !pieces.iter().any(is_weakened) {
            return Ok(());
        }
        for alias in 0..pieces.len() {
            let Some(start) = self.reached_without_copy(&pieces[alias]) else { continue };
            let is_written = pieces[alias].has(flag::WRITTEN);
            let users = pieces.iter().filter(|piece| piece.counted == Some(start)).count() as u64;
            let Some(mapping) = self.table().at(start).filter(|mapping| mapping.structured == users) else { continue };
            // A resident copy is brought up to date when it is adopted.
            let is_filled_later = self.is_resident(mapping.end);
            for piece in pieces.iter_mut().filter(|piece| piece.counted == Some(start) && piece.has(flag::IMPLICIT)) {
                match piece.action {
                    Action::CopyIn if is_written => piece.flags &= !flag::READ_ONLY,
                    Action::CopyOut if is_filled_later => {}
                    Action::CopyOut => self.transfer(piece, Direction::ToDevice)?,
                    _ => continue,
                }
                piece.action = Action::Copy;
            }
        }
        Ok(())
    }

    /// The mapping that a piece uses and asks no transfer for, unless `enter data` holds it.
    fn reached_without_copy(&self, piece: &Piece) -> Option<usize> {
        let mapping = match piece.action {
            Action::Attach if piece.is_attached => self.table().pointed_to(piece.base)?,
            Action::Translate | Action::Present | Action::NoCreate => self.table().at(piece.counted?)?,
            _ => return None,
        };
        (mapping.dynamic == 0).then_some(mapping.start)
    }
}
