//! The start of a construct, and `enter data`.
//!
//! A directive acts as a whole. Its absent data is mapped together, so a variable that is named twice, or with one
//! of its members, gets one device copy and the transfers of all its clauses. Pointers are attached last.

use super::batch::Place;
use super::managed::is_device_data;
use super::messages::{note_absent, subject};
use super::piece::{POINTER_BYTES, repeats};
use super::present::Mapping;
use super::transfer::Direction;
use super::{Construct, Mapper, Piece, Section};
use crate::device::{Queue, host_bytes};
use crate::error::Result;
use crate::events::{Data, What};
use crate::registry::has_option;
use crate::scope::Loan;
use gangway_abi::UnitOptions;
use gangway_abi::data::{Action, flag};
use std::ops::Range;

/// Larger results are combined in device memory: the link to the host is slow for all but a few words.
const LARGEST_LENT_RESULT: usize = 64;
/// A device copy keeps its host address modulo this, so that alignment that the compiler proved still holds.
pub(super) const KEPT_ALIGNMENT: usize = 64;
const MALLOC_ALIGNMENT: usize = 16;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Counter {
    Structured,
    Dynamic,
}

/// A stencil's target has a smaller inferred section than its source, and needs room for the source's edges if the
/// two are to change places.
fn margin_for(bytes: usize) -> usize {
    const SHARE: usize = 32;
    const MOST_BYTES: usize = 16 << 20;
    const CACHE_LINE: usize = 128;
    (bytes / SHARE).min(MOST_BYTES) / CACHE_LINE * CACHE_LINE
}

impl Mapper<'_> {
    pub fn enter(&mut self, construct: &mut Construct) -> Result {
        self.expand_owned(&mut construct.pieces, true)?;
        self.expand_components(&mut construct.pieces);
        // The components may own more.
        self.expand_owned(&mut construct.pieces, true)?;
        let lends_results = self.work.queue == Queue::Sync && !self.shares_memory();
        let context = self.work.context;
        let is_lent = |piece: &Piece| {
            lends_results
                && piece.has(flag::RESULT)
                && piece.action == Action::Copy
                && !piece.section.is_open
                && piece.section.range().len() <= LARGEST_LENT_RESULT
                && !is_device_data(context, piece.section.start)
        };
        self.map(&mut construct.pieces, Counter::Structured, construct.is_compute, is_lent)?;
        if !construct.is_compute {
            let blank = construct.pieces.iter().filter(|piece| self.is_blank(piece));
            self.environment.blank = blank.filter_map(|piece| piece.counted).collect();
        }
        if construct.is_compute {
            self.copy_for_aliases(&mut construct.pieces)?;
            self.note_retargeted(&construct.pieces);
            self.note_computed_on(&construct.pieces);
        }
        self.adopt(&mut construct.pieces)?;
        self.gather(construct)?;

        let Construct { pieces, temporaries, results, .. } = construct;
        let mut private_rows = Vec::new();
        for piece in pieces.iter_mut().filter(|piece| piece.counted.is_none() && !piece.section.is_empty()) {
            match piece.action {
                Action::FirstPrivate if self.shares_memory() => {}
                Action::FirstPrivate => temporaries.push(self.copy_privately(piece, &mut private_rows)?),
                _ if is_lent(piece) && !piece.is_gathered => {
                    let range = piece.section.range();
                    let slot = Loan::lend(results, self.work, range.start, range.len())?;
                    piece.device = piece.base.wrapping_add(slot.wrapping_sub(range.start));
                }
                _ => {}
            }
        }
        Ok(())
    }

    pub fn enter_data(&mut self, pieces: &mut [Piece]) -> Result {
        self.map(pieces, Counter::Dynamic, false, |_| false)?;
        // Data that is named twice counts once.
        for repeat in repeats(pieces) {
            if let Some(mapping) = pieces[repeat].counted.and_then(|start| self.environment.table.at_mut(start)) {
                mapping.dynamic -= 1;
            }
        }
        Ok(())
    }

    /// Finds or creates the device copy of each piece, except that absent pieces for which `is_lent` holds stay so.
    pub(super) fn map(
        &mut self,
        pieces: &mut [Piece],
        counter: Counter,
        is_compute: bool,
        is_lent: impl Fn(&Piece) -> bool,
    ) -> Result {
        self.note_pieces(pieces);
        self.revive(pieces, is_compute)?;
        let is_batched = self.is_worth_a_batch(pieces.iter())?;
        self.in_batch(is_batched, |mapper| mapper.map_each(pieces, counter, is_compute, is_lent))
    }

    #[inline]
    fn map_each(
        &mut self,
        pieces: &mut [Piece],
        counter: Counter,
        is_compute: bool,
        is_lent: impl Fn(&Piece) -> bool,
    ) -> Result {
        let mut absent = Vec::new();
        for (index, piece) in pieces.iter_mut().enumerate() {
            self.prefer_mapped_pointer(piece);
            if !piece.is_looked_up() {
                self.environment.empty.extend(piece.creates().then_some(piece.base));
                continue;
            }
            self.drop_orphans(piece)?;
            self.keep_to_present_part(piece);
            if self.count(piece, counter) || self.narrow(piece) && self.count(piece, counter) {
                let is_new = self.lodge(piece)? || counter == Counter::Dynamic && self.settle_ownership(piece);
                if piece.has(flag::ALWAYS_IN) || is_new && piece.copies_in() {
                    self.transfer(piece, Direction::ToDevice)?;
                } else if piece.has(flag::ZERO) && !piece.section.is_open {
                    self.zero_if_blank(piece)?;
                }
            } else if !is_lent(piece) && self.needs_copy(piece) {
                absent.push(index);
            }
        }
        if !absent.is_empty() {
            self.create_all(pieces, &mut absent, counter, is_compute)?;
        }
        for piece in pieces.iter_mut().filter(|piece| piece.counted.is_none() && piece.is_looked_up()) {
            if absent.is_empty() || !self.count(piece, counter) {
                self.accept_absence(piece, counter, is_compute, is_lent(piece))?;
                self.lodge(piece)?;
                continue;
            }
            self.lodge(piece)?;
            if piece.copies_in() {
                self.transfer(piece, Direction::ToDevice)?;
            }
        }
        if is_compute && self.work.queue == Queue::Sync {
            self.wait_until_filled(pieces)?;
        }
        pieces.iter_mut().try_for_each(|piece| self.link(piece))
    }

    /// Of data that is present in part, only what the construct uses matters.
    fn narrow(&self, piece: &mut Piece) -> bool {
        let used = piece.used.clone();
        let is_part = !used.is_empty() && piece.section.covers(&Section::contiguous(used.start, used.len()));
        if !is_part || self.table().overlapping(piece.section.range()).next().is_none() {
            return false;
        }
        piece.section = Section::contiguous(used.start, used.len());
        if piece.has(flag::USES_ENDS) {
            let is_in_gap = |at: usize| self.table().at(at).is_some_and(|it| it.omits(&Section::contiguous(at, 1)));
            piece.flags |= flag::EXACT;
            piece.is_gathered = is_in_gap(used.start) || is_in_gap(used.end - 1);
        }
        true
    }

    /// Whether this piece alone has just made its mapping, and left it with no value and no pointer in or out.
    fn is_blank(&self, piece: &Piece) -> bool {
        let is_alone = |mapping: &Mapping| {
            (mapping.structured, mapping.dynamic) == (1, 0)
                && self.table().attached_in(mapping.range()).next().is_none()
        };
        matches!(piece.action, Action::Create | Action::CopyOut)
            && !piece.has(flag::ZERO)
            && !piece.is_attached
            && piece.counted.and_then(|start| self.table().at(start)).is_some_and(is_alone)
    }

    /// `zero` leaves present data as it is, but data with no value yet may as well have the one that was asked for.
    fn zero_if_blank(&mut self, piece: &Piece) -> Result {
        let blank = piece.counted.filter(|start| self.blank.contains(start));
        let Some(mapping) = blank.and_then(|start| self.table().at(start)) else { return Ok(()) };
        let (device, range) = (mapping.translate(piece.section.start), piece.section.range());
        self.work.in_flight = true;
        self.work.settled_device()?.zero(device, range.len(), self.work.queue)
    }

    /// A synchronous kernel inside `data async` could otherwise start before its data has arrived.
    fn wait_until_filled(&mut self, pieces: &[Piece]) -> Result {
        for start in pieces.iter().filter_map(|piece| piece.counted) {
            let filling = self.environment.table.at_mut(start).and_then(|mapping| mapping.filling.take());
            filling.map_or(Ok(()), |queue| self.work.order_after(queue))?;
        }
        Ok(())
    }

    /// A bare pointer that was mapped on its own means itself rather than its target.
    pub(super) fn prefer_mapped_pointer(&self, piece: &mut Piece) {
        let is_ambiguous = piece.has(flag::BARE_POINTER)
            && matches!(piece.action, Action::Present | Action::NoCreate | Action::Delete | Action::CopyOut);
        if is_ambiguous && self.table().at(piece.handle).is_some_and(|mapping| mapping.is_pointer) {
            piece.choose_pointer();
        }
    }

    /// The mapping that holds all of the piece.
    pub(super) fn find(&self, piece: &Piece) -> Option<&Mapping> {
        match piece.action {
            Action::Translate if piece.has(flag::FOLLOWED) => self.table().pointed_to(piece.base),
            Action::Translate => self.table().reached_by(piece.base),
            _ if piece.section.is_open => self.table().pointed_to(piece.section.start),
            _ => self.table().holding(piece.section.range()),
        }
    }

    /// Counts the piece in the mapping that holds it, if there is one.
    fn count(&mut self, piece: &mut Piece, counter: Counter) -> bool {
        let range = match piece.section.is_open {
            true => self.find(piece).map(Mapping::range),
            false => Some(piece.section.range()),
        };
        !piece.is_gathered && range.is_some_and(|range| self.count_in(range, piece, counter))
    }

    fn count_in(&mut self, range: Range<usize>, piece: &mut Piece, counter: Counter) -> bool {
        let Some(mapping) = self.environment.table.holding_mut(range) else { return false };
        match counter {
            _ if piece.action == Action::UseDevice => {}
            Counter::Structured => mapping.structured += 1,
            Counter::Dynamic => {
                mapping.dynamic += 1;
                mapping.owned += u64::from(piece.has(flag::OWNED));
                self.environment.has_owned |= piece.has(flag::OWNED);
            }
        }
        mapping.queues |= self.work.queue.bit();
        piece.counted = Some(mapping.start);
        piece.device = mapping.translate(piece.base);
        true
    }

    fn needs_copy(&self, piece: &Piece) -> bool {
        piece.creates()
            && !piece.section.is_open
            && (!self.uses_in_place(piece) || piece.has(flag::CAPTURE))
            && self.table().overlapping(piece.section.range()).next().is_none()
            && !self.is_implied_in_device_memory(piece)
    }

    /// As a Fortran pointer is that `c_f_pointer` has made of a device address.
    fn is_implied_in_device_memory(&self, piece: &Piece) -> bool {
        piece.has(flag::INFERRED) && self.work.device().reaches(piece.section.start)
            || piece.has(flag::IMPLICIT) && self.work.context.hides(piece.section.start)
    }

    /// Maps the `absent` pieces, with one mapping for each group that overlaps, and fills them.
    fn create_all(&mut self, pieces: &mut [Piece], absent: &mut [usize], counter: Counter, is_compute: bool) -> Result {
        absent.sort_by_key(|&index| (pieces[index].section.start, std::cmp::Reverse(pieces[index].section.end)));
        let (mut rest, mut groups) = (&*absent, Vec::new());
        while let Some(&first) = rest.first() {
            let mut range = pieces[first].section.range();
            let mut members = 1;
            while let Some(next) = rest.get(members).map(|&index| &pieces[index].section)
                && next.start < range.end
            {
                range.end = range.end.max(next.end);
                members += 1;
            }
            let group;
            (group, rest) = rest.split_at(members);
            groups.push((range, group));
        }
        let mut places = Vec::new();
        if self.batch.is_some() {
            let may_share = |group: &[usize]| {
                !has_option(UnitOptions::ZERO_INIT)
                    && group.iter().all(|&it| !pieces[it].has(flag::ZERO | flag::INFERRED))
            };
            let ranges: Vec<_> = groups.iter().map(|(range, group)| may_share(group).then(|| range.clone())).collect();
            places = self.share_slabs(&ranges)?;
        }
        for (number, (range, group)) in groups.into_iter().enumerate() {
            let (first, place) = (group[0], places.get(number).copied().flatten());
            let is_filled_on_queue = is_compute || group.iter().any(|&index| pieces[index].copies_in());
            let device = self.create(range.clone(), &pieces[first], place, is_filled_on_queue)?;
            self.note_mapped(range.start, group.iter().any(|&index| pieces[index].copies_in()))?;
            if let (Queue::Async(queue), Counter::Structured, false) = (self.work.queue, counter, is_compute)
                && let Some(mapping) = self.environment.table.at_mut(range.start)
            {
                mapping.filling = Some(queue);
            }
            if has_option(UnitOptions::ZERO_INIT) || group.iter().any(|&index| pieces[index].has(flag::ZERO)) {
                self.work.in_flight = true;
                self.work.settled_device()?.zero(device, range.len(), self.work.queue)?;
            }
            self.note_gaps(range.clone(), group.iter().map(|&index| &pieces[index]));
            let mut uploaded: Option<usize> = None;
            for &index in group {
                self.count(&mut pieces[index], counter);
                let piece = &pieces[index];
                if piece.copies_in() && !uploaded.is_some_and(|done| pieces[done].section.covers(&piece.section)) {
                    self.transfer(piece, Direction::ToDevice)?;
                    uploaded = Some(index);
                }
            }
        }
        Ok(())
    }

    /// Adds an uncounted mapping, named after `piece`, and returns its device address.
    fn create(
        &mut self,
        range: Range<usize>,
        piece: &Piece,
        place: Option<Place>,
        is_filled_on_queue: bool,
    ) -> Result<usize> {
        // Arrays from `malloc` start on a boundary, where accesses coalesce. Parts of objects keep their place.
        let is_whole = range.start == piece.base && range.start.is_multiple_of(MALLOC_ALIGNMENT);
        let skew = if is_whole { 0 } else { range.start % KEPT_ALIGNMENT };
        let may_alternate = piece.has(flag::INFERRED) && piece.has(flag::RESIDENT);
        let margin = if may_alternate { margin_for(range.len()) } else { 0 };
        let bytes = range.len().saturating_add(skew + 2 * margin);
        let Place { allocation, device } = match place {
            Some(place) => place,
            None => {
                let allocation = self.allocate(bytes, is_filled_on_queue, || subject(piece))?;
                Place { allocation, device: allocation + margin + skew }
            }
        };
        let variable = piece.name();
        self.work.report(|| What::Create(Data { variable: &variable, host: range.start, device, bytes: range.len() }));
        self.environment.empty.remove(&piece.base);
        self.environment.table.insert(Mapping {
            start: range.start,
            end: range.end,
            device,
            allocation,
            margin,
            handle: piece.handle,
            base: if piece.is_pointer_itself { range.start } else { piece.base },
            is_pointer: piece.is_pointer_itself && range.len() == POINTER_BYTES,
            variable: variable.into(),
            place: self.work.origin.to_string().into(),
            ..Mapping::default()
        });
        Ok(device)
    }

    /// Device memory for `subject`. Only memory whose first use is on this queue may come from the queue's past.
    pub fn allocate(
        &mut self,
        bytes: usize,
        is_first_used_on_queue: bool,
        subject: impl Fn() -> String,
    ) -> Result<usize> {
        let queue = if is_first_used_on_queue { self.work.queue } else { Queue::Sync };
        loop {
            match self.work.device().allocate(bytes, queue)? {
                Some(address) => return Ok(address),
                None if crate::deferred::settle_chains()? || self.evict_all()? => {}
                None => return Err(self.out_of_memory(bytes, &subject())),
            }
        }
    }

    /// Deals with a piece that no mapping holds all of.
    fn accept_absence(&mut self, piece: &mut Piece, counter: Counter, is_compute: bool, is_lent: bool) -> Result {
        let parts: Vec<_> = self.table().overlapping(piece.section.range()).take(2).map(Mapping::range).collect();
        let may_use_part = piece.has(flag::IMPLICIT) || matches!(piece.action, Action::NoCreate | Action::UseDevice);
        let is_among_gaps =
            |part: &Range<usize>| self.table().at(part.start).is_some_and(|it| it.omits(&piece.section));
        let is_fine = match &parts[..] {
            [] => {
                let is_expected = is_lent
                    || self.uses_in_place(piece)
                    || piece.action == Action::NoCreate
                    || self.is_implied_in_device_memory(piece)
                    || (piece.section.is_open && self.work.device().reaches(piece.base))
                    || (piece.section.is_open && self.environment.empty.contains(&piece.base));
                if !is_expected && piece.has(flag::IF_PRESENT) && piece.has(flag::IMPLICIT) {
                    note_absent(piece);
                }
                is_expected || piece.has(flag::IF_PRESENT)
            }
            _ if piece.creates() && parts.iter().any(is_among_gaps) => {
                piece.is_gathered = is_compute && (piece.has(flag::IMPLICIT) || self.lies_in_gaps(piece));
                piece.is_gathered
            }
            [part] if may_use_part && !piece.has(flag::EXACT) => {
                // Whatever is transferred for this piece must stay inside the part.
                piece.section = piece.section.within(part);
                self.count_in(part.clone(), piece, counter)
            }
            // No one device address could serve for separate parts.
            _ => {
                piece.is_gathered = piece.has(flag::IMPLICIT) && piece.action != Action::NoCreate;
                piece.is_gathered
            }
        };
        if is_fine { Ok(()) } else { Err(self.not_present(piece)) }
    }

    /// The last step for each piece, when all of the directive's data is mapped.
    fn link(&mut self, piece: &mut Piece) -> Result {
        use Action::*;
        if matches!(piece.action, DevicePtr | Detach) {
            return Ok(());
        }
        if piece.section.is_empty() || piece.is_pointer_itself {
            let target = self.table().pointed_to(piece.base).filter(|_| piece.base != 0);
            piece.device = target.map_or(piece.base, |target| target.translate(piece.base));
        }
        if piece.action == UseDevice {
            piece.counted = None;
        } else if piece.handle != 0 && piece.action != FirstPrivate {
            piece.is_attached = self.attach(piece)?;
        }
        Ok(())
    }

    /// Makes a `firstprivate` copy. `row_pointers` holds the range and offset of those of `T **` sections so far.
    fn copy_privately(&mut self, piece: &mut Piece, row_pointers: &mut Vec<(Range<usize>, usize)>) -> Result<usize> {
        crate::deferred::settle_all_but_chains()?;
        let (range, device, queue) = (piece.section.range(), self.work.device(), self.work.queue);
        if piece.section.is_open {
            return Err(self.not_present(piece));
        }
        let skew = range.start % KEPT_ALIGNMENT;
        let allocation = self.allocate(range.len().saturating_add(skew), true, || subject(piece))?;
        let offset = (allocation + skew).wrapping_sub(range.start);
        self.work.in_flight = true;
        self.report_transfer(piece, offset, Direction::ToDevice, false);
        // SAFETY: the program named the section, and the gaps of a strided one belong to the same array.
        device.write(allocation + skew, unsafe { host_bytes(range.start, range.len()) }, queue)?;
        self.report_transfer(piece, offset, Direction::ToDevice, true);
        if !piece.is_pointer_itself {
            piece.device = piece.base.wrapping_add(offset);
        }
        if let Some((_, offset)) = row_pointers.iter().rfind(|(pointers, _)| pointers.contains(&piece.handle)) {
            device.write(piece.handle.wrapping_add(*offset), &piece.device.to_ne_bytes(), queue)?;
        }
        if piece.holds_rows {
            row_pointers.push((range, offset));
        }
        Ok(allocation)
    }
}
