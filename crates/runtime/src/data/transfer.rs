//! Copies between a piece and its device copy, and `update`.

use super::batch::{Move, Source};
use super::{Mapper, Piece, Section};
use crate::deferred;
use crate::device::Span;
use crate::error::Result;
use crate::events::{self, Data, What};
use gangway_abi::data::{Action, flag};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    ToDevice,
    ToHost,
}

impl Mapper<'_> {
    pub fn update(&mut self, pieces: &mut [Piece]) -> Result {
        self.in_batch(self.is_worth_a_batch(pieces.iter())?, |mapper| mapper.update_each(pieces))
    }

    fn update_each(&mut self, pieces: &mut [Piece]) -> Result {
        for piece in pieces.iter_mut().filter(|piece| !piece.section.is_empty() && !piece.holds_rows) {
            self.keep_to_present_part(piece);
            piece.counted = self.find(piece).map(|mapping| mapping.start);
            if piece.counted.is_some() {
                let is_upload = piece.action == Action::UpdateDevice;
                self.transfer(piece, if is_upload { Direction::ToDevice } else { Direction::ToHost })?;
                continue;
            }
            let is_absent = self.table().overlapping(piece.section.range()).next().is_none();
            if !(piece.has(flag::IF_PRESENT | flag::OWNED) || (is_absent && self.uses_in_place(piece))) {
                return Err(self.not_present(piece));
            }
        }
        Ok(())
    }

    /// Copies the named bytes of a piece that is counted in a mapping, except for attached pointers.
    pub(super) fn transfer(&mut self, piece: &Piece, direction: Direction) -> Result {
        let Some(mapping) = piece.counted.and_then(|start| self.environment.table.at_mut(start)) else { return Ok(()) };
        mapping.queues |= self.work.queue.bit();
        let (offset, allocation) = (mapping.offset(), mapping.allocation);
        if piece.section.is_open {
            let start =
                if piece.has(flag::BARE_POINTER) { mapping.start } else { piece.section.start.max(mapping.start) };
            let mut rest = piece.clone();
            rest.section = Section::contiguous(start, mapping.end.saturating_sub(start));
            return self.transfer(&rest, direction);
        }
        let (array, device) = (mapping.device..mapping.translate(mapping.end), self.work.device());
        // A batch makes its copies later, with every array in its place.
        let distance = match self.batch {
            None => deferred::settle_for_transfer(self.work, &array, direction == Direction::ToDevice)?,
            Some(_) => 0,
        };
        self.work.in_flight = true;
        self.report_transfer(piece, offset, direction, false);
        let (queue, table, batch) = (self.work.queue, &self.environment.table, &mut self.batch);
        let moved = |span: Span| Span { device: span.device.wrapping_add(distance), ..span };
        let mut copy = |span: Span| match (&mut *batch, direction) {
            (Some(batch), _) => {
                batch.moves.push(Move { span, direction, allocation, source: Source::Named(piece.text) });
                Ok(())
            }
            (None, Direction::ToDevice) => device.upload(moved(span), queue),
            (None, Direction::ToHost) => device.download(moved(span), queue),
        };
        piece.section.for_each_span(offset, &mut |span| {
            if table.attached_in(span.host_range()).next().is_none() {
                return copy(span);
            }
            for row in span.each_row() {
                let (mut next, end) = (row.host, row.host_range().end);
                for skipped in table.attached_in(next..end).chain(std::iter::once(end..end)) {
                    if skipped.start > next {
                        copy(Span::contiguous(next, next.wrapping_add(offset), skipped.start - next))?;
                    }
                    next = next.max(skipped.end);
                }
            }
            Ok(())
        })?;
        self.report_transfer(piece, offset, direction, true);
        Ok(())
    }

    pub(super) fn report_transfer(&self, piece: &Piece, offset: usize, direction: Direction, is_over: bool) {
        if events::is_active() && self.batch.is_none() {
            let (variable, host) = (&piece.name(), piece.section.start);
            let data = Data { variable, host, device: host.wrapping_add(offset), bytes: piece.section.named_bytes() };
            let what = match (direction, is_over) {
                (Direction::ToDevice, false) => What::UploadStart,
                (Direction::ToDevice, true) => What::Upload,
                (Direction::ToHost, false) => What::DownloadStart,
                (Direction::ToHost, true) => What::Download,
            };
            self.work.report(|| what(data));
        }
    }
}
