//! Tells `-fsanitize=acc` and `-gpu=autocompare` what is mapped.

use super::present::Mapping;
use super::{Mapper, Piece};
use crate::error::Result;
use crate::{describe, registry};
use gangway_abi::UnitOptions;

impl Mapper<'_> {
    #[inline]
    pub(super) fn note_pieces(&self, pieces: &[Piece]) {
        if registry::has_option(UnitOptions::SANITIZE | UnitOptions::AUTOCOMPARE) {
            describe::derive(pieces);
        }
    }

    /// `is_filled` says that the directive is about to copy the host's data in.
    pub(super) fn note_mapped(&mut self, host: usize, is_filled: bool) -> Result {
        let Some(mapping) =
            self.table().at(host).filter(|_| registry::has_option(UnitOptions::SANITIZE | UnitOptions::AUTOCOMPARE))
        else {
            return Ok(());
        };
        let Mapping { device, base, is_borrowed, .. } = *mapping;
        match self.work.device().checker() {
            Some(checker) => {
                checker.lock().mapped(mapping.range(), device, (&mapping.variable, base, self.work.origin), is_borrowed)
            }
            None if self.compares() && !is_borrowed => self.start_history(mapping.range(), device, is_filled)?,
            None => {}
        }
        Ok(())
    }

    pub(super) fn note_unmapped(&mut self, mapping: &Mapping) {
        if registry::has_option(UnitOptions::SANITIZE | UnitOptions::AUTOCOMPARE) {
            self.environment.histories.remove(&mapping.start);
            self.work.device().checker().inspect(|checker| checker.lock().unmapped(mapping.start, self.work.origin));
        }
    }
}
