//! Many small pieces in a few large transfers.
//!
//! A directive with many pieces gives the small ones places in one block of device memory, a *slab*. Its copies are
//! collected, and those that lie close together on the device go through one buffer on the host.

use super::enter::KEPT_ALIGNMENT;
use super::transfer::Direction;
use super::{Mapper, Piece};
use crate::device::{POISON, Span, host_bytes};
use crate::error::{Result, text};
use crate::events::{Data, What};
use crate::{deferred, registry};
use gangway_abi::UnitOptions;
use std::ffi::c_char;
use std::ops::Range;

/// Fewer pieces than this are allocated and copied one by one.
const MANY: usize = 64;
/// Starting a transfer costs about as much as moving this many bytes.
const SMALL: usize = 64 << 10;
/// Bounds the host's buffer, and what a piece that outlives its neighbours keeps allocated.
const LARGEST_SLAB: usize = 64 << 20;
/// Longer pieces start on a boundary, where accesses coalesce.
const LONGEST_UNALIGNED: usize = 1024;
const BOUNDARY: usize = 256;

/// A copy that has been put off until the batch ends.
pub(super) struct Move {
    pub span: Span,
    pub direction: Direction,
    /// The block that holds its device side.
    pub allocation: usize,
    pub source: Source,
}

pub(super) enum Source {
    /// The program's data, with the text of its clause.
    Named(*const c_char),
    /// What the device copy of a pointer or descriptor is to hold.
    Handle(Box<[u8]>),
}

#[derive(Default)]
pub(super) struct Batch {
    pub moves: Vec<Move>,
    /// The slabs that hold nothing yet.
    fresh: Vec<usize>,
}

/// Where a device copy is to lie.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub allocation: usize,
    pub device: usize,
}

impl Move {
    fn device_range(&self) -> Range<usize> {
        self.span.device..self.span.device + self.span.extent()
    }
}

impl Mapper<'_> {
    /// Whether these pieces make many copies. The checkers must see each one.
    #[inline]
    pub(super) fn is_worth_a_batch<'p>(&self, mut pieces: impl ExactSizeIterator<Item = &'p Piece>) -> Result<bool> {
        let (table, count) = (self.table(), pieces.len());
        let is_cut_up = |piece: &Piece| table.attached_in(piece.section.range()).nth(MANY).is_some();
        let has_many = count >= MANY || table.attachments.len() > MANY && pieces.any(is_cut_up);
        Ok(has_many
            && !self.shares_memory()
            && !registry::has_option(UnitOptions::SANITIZE | UnitOptions::AUTOCOMPARE)
            && !self.work.device().is_recording()?)
    }

    /// Does `work`, and then the copies that it has put off.
    #[inline]
    pub(super) fn in_batch(&mut self, is_wanted: bool, work: impl FnOnce(&mut Self) -> Result) -> Result {
        if !is_wanted {
            return work(self);
        }
        self.batch = Some(Batch::default());
        work(self)?;
        let Batch { mut moves, fresh } = self.batch.take().unwrap_or_default();
        self.work.in_flight = true;
        for run in moves.chunk_by_mut(|one, next| one.direction == next.direction) {
            self.make_moves(run, &fresh)?;
        }
        Ok(())
    }

    /// Places in slabs for the small ones among these host ranges, if there are many.
    pub(super) fn share_slabs(&mut self, ranges: &[Option<Range<usize>>]) -> Result<Vec<Option<Place>>> {
        let mut places = vec![None; ranges.len()];
        let small = ranges.iter().enumerate().filter_map(|(index, range)| Some((index, range.as_ref()?)));
        let small: Vec<_> = small.filter(|(_, range)| self.batch.is_some() && range.len() <= SMALL).collect();
        let mut rest = &small[..];
        while rest.len() >= MANY {
            let (mut bytes, mut offsets) = (0_usize, Vec::new());
            for &(index, range) in rest {
                // The spare byte keeps a pointer past one piece from being a pointer to the next.
                let unit = if range.len() > LONGEST_UNALIGNED { BOUNDARY } else { KEPT_ALIGNMENT };
                let offset = (bytes + 1).next_multiple_of(unit) + range.start % KEPT_ALIGNMENT;
                if offset + range.len() > LARGEST_SLAB {
                    break;
                }
                offsets.push((index, offset));
                bytes = offset + range.len();
            }
            let allocation = self.allocate(bytes, false, || format!("{} small pieces of data", offsets.len()))?;
            self.environment.slabs.insert(allocation, offsets.len());
            self.batch.iter_mut().for_each(|batch| batch.fresh.push(allocation));
            rest = &rest[offsets.len()..];
            for (index, offset) in offsets {
                places[index] = Some(Place { allocation, device: allocation + offset });
            }
        }
        Ok(places)
    }

    /// Frees the block of a mapping that has gone, unless it is a slab that holds others.
    pub(super) fn release(&mut self, allocation: usize) -> Result {
        if let Some(users) = self.environment.slabs.get_mut(&allocation) {
            *users -= 1;
            if *users > 0 {
                return Ok(());
            }
            self.environment.slabs.remove(&allocation);
            // The mappings that went before may have been in use on other queues.
            self.work.device().wait_all()?;
        }
        self.work.free(allocation)
    }

    /// The moves all go one way. Where they overlap, the later one holds.
    fn make_moves(&mut self, moves: &[Move], fresh: &[usize]) -> Result {
        let mut order: Vec<usize> = (0..moves.len()).collect();
        order.sort_by_key(|&index| moves[index].span.device);
        let mut rest = &mut order[..];
        while let Some(&first) = rest.first() {
            let (mut hull, mut has_gaps, mut count) = (moves[first].device_range(), false, 0);
            while let Some(next) = rest.get(count).map(|&index| &moves[index])
                && next.allocation == moves[first].allocation
                && next.span.device <= hull.end + SMALL
            {
                has_gaps |= next.span.device > hull.end || next.span.rows > 1;
                hull.end = hull.end.max(next.device_range().end);
                count += 1;
            }
            let members;
            (members, rest) = rest.split_at_mut(count);
            members.sort_unstable();
            let members: Vec<&Move> = members.iter().map(|&index| &moves[index]).collect();
            let is_upload = members[0].direction == Direction::ToDevice;
            let keeps_gaps = is_upload && has_gaps && !fresh.contains(&members[0].allocation);
            // Another thread's kernel could write the gaps while they are on the host.
            let is_safe = !keeps_gaps || deferred::is_only_thread();
            if is_safe && count > 2 && count * SMALL >= hull.len() {
                self.move_together(&members, hull, keeps_gaps)?;
            } else {
                members.into_iter().try_for_each(|each| self.move_alone(each))?;
            }
        }
        Ok(())
    }

    fn move_alone(&mut self, each: &Move) -> Result {
        let (device, queue) = (self.work.settled_device()?, self.work.queue);
        self.reported(each, each.span.total_bytes(), || match (&each.source, each.direction) {
            (Source::Handle(bytes), _) => device.write(each.span.device, bytes, queue),
            (_, Direction::ToDevice) => device.upload(each.span, queue),
            (_, Direction::ToHost) => device.download(each.span, queue),
        })
    }

    fn move_together(&mut self, members: &[&Move], hull: Range<usize>, keeps_gaps: bool) -> Result {
        let (device, queue) = (self.work.settled_device()?, self.work.queue);
        // The host's data is used at once, so queued copies must be through with it, and kernels with the gaps.
        if keeps_gaps {
            device.wait_all()?
        } else {
            device.wait(queue)?
        }
        let mut buffer = vec![POISON; hull.len()];
        let whole = Span::contiguous(buffer.as_mut_ptr() as usize, hull.start, hull.len());
        let rows = || members.iter().flat_map(|&each| each.span.each_row().map(move |row| (each, row)));
        let within = |row: Span| row.device - hull.start..row.device - hull.start + row.bytes;
        self.reported(members[0], hull.len(), || {
            if members[0].direction == Direction::ToHost {
                device.read(whole, queue)?;
                for (_, row) in rows() {
                    // SAFETY: the span's host side is memory that the program named.
                    unsafe { buffer[within(row)].as_ptr().copy_to_nonoverlapping(row.host as *mut u8, row.bytes) };
                }
                return Ok(());
            }
            if keeps_gaps {
                device.read(whole, queue)?;
            }
            for (each, row) in rows() {
                buffer[within(row)].copy_from_slice(match &each.source {
                    Source::Handle(bytes) => bytes,
                    // SAFETY: as above.
                    Source::Named(_) => unsafe { host_bytes(row.host, row.bytes) },
                });
            }
            device.upload(whole, queue)?;
            device.wait(queue)
        })
    }

    fn reported(&self, first: &Move, bytes: usize, transfer: impl FnOnce() -> Result) -> Result {
        let Source::Named(name) = first.source else { return transfer() };
        let variable = &text(name);
        let data = || Data { variable, host: first.span.host, device: first.span.device, bytes };
        let is_upload = first.direction == Direction::ToDevice;
        self.work.report(|| if is_upload { What::UploadStart(data()) } else { What::DownloadStart(data()) });
        transfer()?;
        self.work.report(|| if is_upload { What::Upload(data()) } else { What::Download(data()) });
        Ok(())
    }
}
