//! Data on the managed heap, and CUDA Fortran's device data. It is present everywhere at its own address, and has no place in the present table.

use super::{Mapper, Piece};
use crate::context::Context;
use crate::device::Queue;
use crate::error::Result;
use crate::heap;
use crate::registry::has_option;
use gangway_abi::UnitOptions;
use gangway_abi::data::flag;

/// Whether this is a variable that lives in device memory: one of CUDA Fortran, or one that
/// `has_device_addr` names in a program that asks for unified memory.
pub(super) fn is_device_data(context: &Context, address: usize) -> bool {
    (has_option(UnitOptions::CUDA) || has_option(UnitOptions::UNIFIED) && !heap::unified::is_on())
        && context.hides(address)
}

impl Piece {
    pub(super) fn is_managed(&self) -> bool {
        let start = self.section.start;
        heap::is_shared(start) || self.section.is_open && heap::is_near_managed(start)
    }
}

impl Mapper<'_> {
    /// Whether the piece needs no device copy.
    pub(super) fn uses_in_place(&self, piece: &Piece) -> bool {
        self.shares_memory() || piece.is_managed() || self.is_device_data(piece.section.start)
    }

    pub(super) fn is_device_data(&self, address: usize) -> bool {
        is_device_data(self.work.context, address)
    }

    /// The address itself, if it means the same on the host and the device.
    pub(super) fn in_place(&self, address: usize) -> Option<usize> {
        (self.shares_memory() || heap::is_shared(address) || self.is_device_data(address)).then_some(address)
    }

    /// A synchronous copy out would wait for the queues that have used the data, and programs count on that. Nothing
    /// says which those are here.
    pub(super) fn wait_for_managed(&mut self, pieces: &[Piece]) -> Result {
        let is_awaited = |piece: &Piece| piece.copies_out() && !piece.has(flag::IMPLICIT) && piece.is_managed();
        if self.work.queue == Queue::Sync && pieces.iter().any(is_awaited) {
            self.work.device().wait_all()?;
        }
        Ok(())
    }
}
