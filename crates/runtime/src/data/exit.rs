//! The end of a construct, and `exit data`.
//!
//! All counts fall first, so that data named twice is copied out whichever clause comes last. Pointers are detached
//! last, so that copies still skip them and a container that goes away needs no write.

use super::managed::is_device_data;
use super::piece::repeats;
use super::transfer::Direction;
use super::{Construct, Mapper, Piece};
use crate::device::Queue;
use crate::error::Result;
use crate::events::{Data, What};
use gangway_abi::data::flag;

impl Mapper<'_> {
    pub fn exit(&mut self, construct: &mut Construct) -> Result {
        self.scatter(construct)?;
        let (pieces, mut needs_settling) = (&mut construct.pieces[..], false);
        self.return_pointers(pieces)?;
        for piece in pieces.iter() {
            // A `shutdown` inside the construct may have taken the mapping away.
            if let Some(mapping) = piece.counted.and_then(|start| self.environment.table.at_mut(start)) {
                mapping.structured = mapping.structured.saturating_sub(1);
                mapping.vacate(piece);
                needs_settling |= mapping.is_unused() || mapping.omits(&piece.section) || piece.has(flag::ALWAYS_OUT);
            }
        }
        self.wait_for_managed(pieces)?;
        self.park(pieces)?;
        if needs_settling {
            self.settle(pieces)?;
        }
        self.detach_all(pieces, |piece| piece.is_attached)
    }

    pub fn exit_data(&mut self, pieces: &mut [Piece]) -> Result {
        pieces.iter_mut().for_each(|piece| self.prefer_mapped_pointer(piece));
        let repeats = repeats(pieces);
        for (index, piece) in pieces.iter_mut().enumerate().filter(|(_, piece)| !piece.section.is_empty()) {
            self.keep_to_present_part(piece);
            piece.counted = self.find(piece).map(|mapping| mapping.start);
            let Some(mapping) = piece.counted.and_then(|start| self.environment.table.at_mut(start)) else {
                // Absent data is no error here, but a part that would silently stay behind is.
                if self.table().overlapping(piece.section.range()).next().is_some() {
                    return Err(self.not_present(piece));
                }
                continue;
            };
            // The program's own count of a member is for the program to take back.
            let is_stated = mapping.owned == 0 && mapping.dynamic > 0 && mapping.handle == piece.handle;
            if piece.has(flag::OWNED) && !piece.has(flag::FINALIZE) && piece.handle != 0 && is_stated {
                continue;
            }
            let has_one_count = piece.has(flag::OPENMP) && !mapping.is_declared && !mapping.is_borrowed;
            let drops = if piece.has(flag::FINALIZE) { u64::MAX } else { (!repeats.contains(&index)).into() };
            if has_one_count {
                mapping.structured = mapping.structured.saturating_sub(drops.saturating_sub(mapping.dynamic));
            }
            if mapping.dynamic > 0 && !repeats.contains(&index) {
                let others = mapping.vacate(piece).filter(|_| piece.has(flag::FINALIZE));
                mapping.dynamic = mapping.dynamic.saturating_sub(others.unwrap_or(drops));
                mapping.owned = mapping.owned.saturating_sub(piece.has(flag::OWNED).into()).min(mapping.dynamic);
            }
        }
        self.wait_for_managed(pieces)?;
        self.settle(pieces)?;
        let context = self.work.context;
        let detaches = |piece: &Piece| {
            piece.counted.is_some()
                || piece.section.is_empty()
                || piece.is_managed()
                || is_device_data(context, piece.section.start)
        };
        self.detach_all(pieces, detaches)
    }

    /// Removes the mappings of memory that the program no longer has, except those that a construct still holds.
    pub fn remove_left_over(&mut self, range: std::ops::Range<usize>) -> Result {
        let left = self.table().overlapping(range).filter(|mapping| mapping.structured == 0);
        left.map(|mapping| mapping.start).collect::<Vec<_>>().into_iter().try_for_each(|start| self.remove(start))
    }

    /// Copies out and removes what the fallen counts have left unused.
    fn settle(&mut self, pieces: &[Piece]) -> Result {
        let mut outgoing = Vec::new();
        for piece in pieces {
            let Some(mapping) = piece.counted.and_then(|start| self.table().at(start)) else { continue };
            let is_unused = mapping.is_unused();
            let is_last = is_unused || mapping.omits(&piece.section);
            if (is_last && piece.copies_out()) || (piece.has(flag::ALWAYS_OUT) && !piece.holds_rows) {
                outgoing.push(piece);
            }
            if is_unused {
                self.wait_for_users(mapping.start)?;
            }
        }
        outgoing.sort_by_key(|piece| (piece.section.start, std::cmp::Reverse(piece.section.end)));
        outgoing.dedup_by(|later, earlier| earlier.section.covers(&later.section));
        self.in_batch(self.is_worth_a_batch(outgoing.iter().copied())?, |mapper| {
            outgoing.iter().try_for_each(|piece| mapper.transfer(piece, Direction::ToHost))
        })?;
        outgoing.iter().try_for_each(|piece| self.return_stored_pointers(piece))?;
        pieces.iter().filter_map(|piece| piece.counted).try_for_each(|start| self.remove_if_unused(start))
    }

    /// Orders this work after the other queues that have used a mapping. Programs often leave out the `wait` before
    /// their data goes away, and pooled memory must not be handed on while a kernel still writes to it.
    pub(super) fn wait_for_users(&mut self, host: usize) -> Result {
        let users = self.environment.table.at_mut(host).map_or(0, |mapping| std::mem::take(&mut mapping.queues));
        if users & !self.work.queue.bit() == 0 {
            return Ok(());
        }
        let queues = self.work.device().queues().into_iter();
        queues
            .filter(|&queue| users & Queue::Async(queue).bit() != 0)
            .try_for_each(|queue| self.work.order_after(queue))
    }

    pub(super) fn remove_if_unused(&mut self, host: usize) -> Result {
        if self.table().at(host).is_some_and(|mapping| mapping.is_unused()) { self.remove(host) } else { Ok(()) }
    }

    pub(super) fn remove(&mut self, host: usize) -> Result {
        self.wait_for_users(host)?;
        let Some(mapping) = self.environment.table.remove(host) else { return Ok(()) };
        self.note_unmapped(&mapping);
        let (variable, bytes) = (&mapping.variable, mapping.range().len());
        self.work.report(|| What::Delete(Data { variable, host: mapping.start, device: mapping.device, bytes }));
        crate::deferred::settle_for_freeing(self.work, &(mapping.device..mapping.translate(mapping.end)))?;
        if mapping.is_borrowed { Ok(()) } else { self.release(mapping.allocation) }
    }
}
