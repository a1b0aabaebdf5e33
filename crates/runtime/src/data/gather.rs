//! Data in no clause of which only parts are present, such as a structure whose members were entered one by one.
//!
//! A kernel needs one address for all of it. So the construct works on a temporary copy, made of the parts that are on
//! the device and of the host's bytes between them, and each byte goes back to where it came from.

use super::enter::KEPT_ALIGNMENT;
use super::messages::subject;
use super::piece::POINTER_BYTES;
use super::{Construct, Mapper, Piece};
use crate::device::Span;
use crate::error::Result;
use gangway_abi::data::flag;
use std::ops::Range;

pub(super) struct Gathered {
    range: Range<usize>,
    /// What to add, wrapping, to a host address to get the temporary's.
    offset: usize,
    is_written: bool,
}

impl Mapper<'_> {
    pub(super) fn gather(&mut self, construct: &mut Construct) -> Result {
        let Construct { pieces, temporaries, gathered, .. } = construct;
        for (range, first) in self.ranges_to_gather(pieces) {
            let (skew, queue) = (range.start % KEPT_ALIGNMENT, self.work.queue);
            let allocation = self.allocate(range.len() + skew, true, || subject(&pieces[first]))?;
            temporaries.push(allocation);
            let (device, offset) = (self.work.settled_device()?, (allocation + skew).wrapping_sub(range.start));
            self.work.in_flight = true;
            for (part, source) in self.parts(&range, pieces) {
                device.copy(part.start.wrapping_add(offset), source, part.len(), queue)?;
            }
            for rest in self.between_parts(&range, pieces) {
                device.upload(Span::contiguous(rest.start, rest.start.wrapping_add(offset), rest.len()), queue)?;
            }
            for piece in pieces.iter().filter(|piece| self.is_in_gaps_of(piece, &range)) {
                piece.section.for_each_span(offset, &mut |span| device.upload(span, queue))?;
            }
            let mut is_written = false;
            for piece in pieces.iter_mut().filter(|piece| piece.is_looked_up() && range.contains(&piece.section.start))
            {
                piece.device = piece.base.wrapping_add(offset);
                is_written |= piece.has(flag::WRITTEN) || piece.copies_out();
            }
            for piece in pieces.iter().filter(|piece| self.is_loose_in(piece, &range)) {
                device.write(piece.handle.wrapping_add(offset), &self.aimed_at_device(piece).to_ne_bytes(), queue)?;
            }
            gathered.push(Gathered { range, offset, is_written });
        }
        Ok(())
    }

    pub(super) fn scatter(&mut self, construct: &mut Construct) -> Result {
        for Gathered { range, offset, .. } in construct.gathered.drain(..).filter(|each| each.is_written) {
            let (device, queue) = (self.work.settled_device()?, self.work.queue);
            self.work.in_flight = true;
            let ends: Vec<usize> = self.table().overlapping(range.clone()).map(|part| part.end).collect();
            ends.into_iter().try_for_each(|end| self.write_off(end))?;
            for (part, target) in self.parts(&range, &construct.pieces) {
                device.copy(target, part.start.wrapping_add(offset), part.len(), queue)?;
            }
            for rest in self.between_parts(&range, &construct.pieces) {
                device.download(Span::contiguous(rest.start, rest.start.wrapping_add(offset), rest.len()), queue)?;
            }
            for piece in construct.pieces.iter().filter(|it| it.copies_out() && self.is_in_gaps_of(it, &range)) {
                piece.section.for_each_span(offset, &mut |span| device.download(span, queue))?;
            }
        }
        Ok(())
    }

    /// Ranges that share no byte and cut no mapping, each with one of its pieces.
    fn ranges_to_gather(&self, pieces: &[Piece]) -> Vec<(Range<usize>, usize)> {
        let widen = |piece: &Piece| {
            let parts = self.table().overlapping(piece.section.range());
            parts.fold(piece.section.range(), |all, part| all.start.min(part.start)..all.end.max(part.end))
        };
        let chosen = pieces.iter().enumerate().filter(|(_, piece)| piece.is_gathered);
        let mut ranges: Vec<_> = chosen.map(|(index, piece)| (widen(piece), index)).collect();
        ranges.sort_by_key(|(range, _)| range.start);
        ranges.dedup_by(|(later, _), (earlier, _)| {
            let overlaps = later.start < earlier.end;
            if overlaps {
                earlier.end = earlier.end.max(later.end);
            }
            overlaps
        });
        ranges
    }

    /// As [`Self::present_runs`]. Their mappings now count as used on this queue.
    fn parts(&mut self, range: &Range<usize>, pieces: &[Piece]) -> Vec<(Range<usize>, usize)> {
        let parts = self.present_runs(range, pieces);
        for (part, _) in &parts {
            self.environment.table.at_mut(part.start).into_iter().for_each(|it| it.queues |= self.work.queue.bit());
        }
        parts
    }

    /// The bytes of a range that are on the device, with their addresses there. A mapping with gaps counts as one run
    /// if each piece lies wholly in those, and so has transfers of its own.
    fn present_runs(&self, range: &Range<usize>, pieces: &[Piece]) -> Vec<(Range<usize>, usize)> {
        let mut own = pieces.iter().filter(|piece| piece.is_gathered && range.contains(&piece.section.start));
        let (sees_gaps, mut runs) = (own.any(|piece| !self.lies_in_gaps(piece)), Vec::new());
        for part in self.table().overlapping(range.clone()) {
            let Some(sections) = part.sections.as_ref().filter(|all| sees_gaps && !all.is_empty()) else {
                runs.push((part.range(), part.device));
                continue;
            };
            let mut add = |span: Span| {
                runs.extend(span.each_row().map(|row| (row.host_range(), part.translate(row.host))));
                Ok(())
            };
            sections.iter().for_each(|section| _ = section.for_each_span(0, &mut add));
        }
        runs
    }

    /// The bytes that the host has, which leaves out the pointers that must lead to device data.
    fn between_parts(&self, range: &Range<usize>, pieces: &[Piece]) -> Vec<Range<usize>> {
        let handles = pieces.iter().filter(|piece| self.is_loose_in(piece, range));
        let mut taken: Vec<Range<usize>> = handles.map(|piece| piece.handle..piece.handle + POINTER_BYTES).collect();
        taken.extend(self.present_runs(range, pieces).into_iter().map(|(run, _)| run));
        taken.push(range.end..range.end);
        taken.sort_by_key(|each| each.start);
        let mut next = range.start;
        let before = taken.into_iter().map(|each| {
            let rest = next..each.start;
            next = next.max(each.end);
            rest
        });
        before.filter(|rest| !rest.is_empty()).collect()
    }

    fn is_in_gaps_of(&self, piece: &Piece, range: &Range<usize>) -> bool {
        piece.is_gathered && range.contains(&piece.section.start) && self.lies_in_gaps(piece)
    }

    /// Whether a piece's pointer lies in a range, and in no mapping that could have attached it.
    fn is_loose_in(&self, piece: &Piece, range: &Range<usize>) -> bool {
        range.contains(&piece.handle) && self.table().at(piece.handle).is_none()
    }

    fn aimed_at_device(&self, piece: &Piece) -> usize {
        // SAFETY: the handle is a pointer or descriptor that the program named; both start with the address.
        let pointer = unsafe { (piece.handle as *const usize).read_unaligned() };
        pointer.wrapping_add(piece.device.wrapping_sub(piece.base))
    }
}
