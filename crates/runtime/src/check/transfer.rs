//! The operations of a queue other than kernels. Each is checked, and then made by the caller's `run`.

use super::access::{Access, contents};
use super::points::Point;
use super::reversals::Reversal;
use super::shadow::{Cell, Flaw};
use super::{Check, Checker, Side, common, shifted};
use crate::device::{Queue, Span};
use crate::error::Result;
use gangway_abi::check::kind::{COPY, READ, WRITE};
use std::ops::Range;

/// An upload of no more than this is a scalar or a small structure, which programs expect to be read at once.
const LARGEST_INSTANT_UPLOAD: usize = 64;

/// On whose behalf a few bytes of device memory are written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Writer {
    /// For a pointer, a descriptor or a private copy, which need not equal the host's.
    Runtime,
    /// For the scalar code of `kernels`.
    Program,
}

/// How a copy between the two sides of a mapping finds them.
#[derive(Default)]
struct Survey {
    source: Option<usize>,
    bytes: usize,
    /// Some of what it copies is newer than the other side.
    brings_news: bool,
    /// The bytes that it overwrites with older and different ones, and that nothing has used since their write.
    lost_bytes: usize,
    /// The region and address of the first of those, and that write.
    first_loss: Option<(usize, usize, Point)>,
    /// The end of the last of those, and what to add, wrapping, to get from them to the copy's source.
    end_of_loss: usize,
    way_back: usize,
}

impl Checker {
    fn survey(&self, survey: &mut Survey, to: usize, from: Range<usize>) {
        let offset = to.wrapping_sub(from.start);
        let Some(source) = self.at(from.start).map(|index| &self.regions[index]) else { return };
        let Some(target) = source.twins.iter().find(|twin| twin.offset == offset) else { return };
        let (from, shadow) = (common(&from, &target.range), &self.regions[target.region].shadow);
        (survey.source, survey.bytes) = (self.at(from.start), survey.bytes + from.len());
        survey.brings_news |= shadow.cells(shifted(&from, offset)).any(|(_, cell)| cell.flaw == Flaw::Stale);
        for (range, cell) in source.shadow.cells(from).filter(|(_, cell)| cell.flaw == Flaw::Stale) {
            let there = shifted(&range, offset);
            let is_unused = |(_, cell): (_, &Cell)| source.side != Side::Host || cell.read.time() <= cell.write.time();
            if contents(&range) != contents(&there) && shadow.cells(there.clone()).all(is_unused) {
                survey.lost_bytes += range.len();
                (survey.end_of_loss, survey.way_back) = (there.end, offset.wrapping_neg());
                survey.first_loss.get_or_insert((target.region, there.start, cell.cause));
            }
        }
    }

    /// An `update` that only puts back what the other side has changed is a [`Reversal`]. Any other upload is taken to
    /// be meant if nothing ever comes back from its copy.
    fn check_overwrites(&mut self, survey: &Survey, point: Point) {
        if !self.checks(Check::Overwrite) {
            return;
        }
        if let Some(source) = survey.source
            && let Some((address, upload, write)) = self.regions[source].overwritten.take()
        {
            self.report_overwrite(source, address, upload, write);
        }
        let Some((index, address, write)) = survey.first_loss else { return };
        let is_update = point.facts().directive.is_some_and(|name| name.contains("update") || name.contains("memcpy"));
        if self.regions[index].side != Side::Host {
            let loss = &mut self.regions[index].overwritten;
            *loss = loss.or(survey.brings_news.then_some((address, point, write)));
        } else if survey.brings_news || !is_update || 2 * survey.lost_bytes < survey.bytes {
            return self.report_overwrite(index, address, point, write);
        }
        if let Some(source) = survey.source.filter(|_| is_update && !survey.brings_news) {
            let overwritten = address..survey.end_of_loss;
            let range = shifted(&overwritten, survey.way_back);
            self.note_reversal(Reversal { source, range, overwritten, copy: point, write, was_dropped: false });
        }
    }

    /// Copies each row's first address from its second. The device's sides must be allocated.
    pub fn copy(
        &mut self,
        rows: impl Iterator<Item = (usize, usize, usize)>,
        queue: Queue,
        run: impl FnOnce() -> Result,
    ) -> Result {
        let point = self.begin(queue);
        let (mut written, mut survey) = (Vec::new(), Survey::default());
        for (to, from, bytes) in rows.filter(|&(.., bytes)| bytes > 0) {
            self.survey(&mut survey, to, from..from + bytes);
            written.extend(self.copy_row(to..to + bytes, from..from + bytes, point));
        }
        self.check_overwrites(&survey, point);
        let outcome = run();
        written.into_iter().for_each(|(index, range)| self.see(index, &range));
        self.order.end();
        outcome
    }

    /// Watches the host's side of a queued copy, even where it is in no clause.
    pub fn expect_copy(&mut self, span: Span, queue: Queue) {
        let range = span.host_range();
        let is_unmapped =
            |(index, _): &(usize, _)| self.regions[*index].side == Side::Host && self.regions[*index].twins.is_empty();
        let is_covered =
            self.at(range.start).is_some_and(|index| self.regions[index].shadow.holds(range.start, range.len()));
        if queue != Queue::Sync
            && !range.is_empty()
            && !is_covered
            && self.overlapping(range.clone()).iter().all(is_unmapped)
        {
            self.take_over(&range, true);
        }
    }

    /// Gives the host's bytes that the copy is about to change.
    fn copy_row(&mut self, to: Range<usize>, from: Range<usize>, point: Point) -> Vec<(usize, Range<usize>)> {
        let offset = to.start.wrapping_sub(from.start);
        let (is_silent, mut unset, mut seen) = (contents(&to) == contents(&from), Vec::new(), Vec::new());
        let is_update = |checker: &Self, index: usize, offset| {
            checker.regions[index].twins.iter().any(|twin| twin.offset == offset)
        };
        for (index, range) in self.overlapping(from.clone()) {
            let (is_host, access) =
                (self.regions[index].side == Side::Host, Access::new(range.clone(), point, READ | COPY));
            if is_host && (self.order.queue.is_none() || from.len() <= LARGEST_INSTANT_UPLOAD) {
                self.check_order(index, &access);
            } else {
                self.record(index, &access);
            }
            let cells = self.regions[index].shadow.cells(range.clone());
            unset.extend(cells.filter(|(_, cell)| cell.flaw == Flaw::Unset).map(|(range, _)| shifted(&range, offset)));
            if is_update(self, index, offset) {
                self.clear_stale(index, range.clone());
                seen.extend(is_host.then_some((index, range)));
            }
        }
        for (index, range) in self.overlapping(to) {
            let access = Access::new(range.clone(), point, WRITE);
            if !is_silent {
                self.record(index, &access);
            }
            self.set_flaw(index, range.clone(), Flaw::None, point);
            if !is_update(self, index, offset.wrapping_neg()) {
                self.outdate_twins(index, &access);
            }
            seen.extend((self.regions[index].side == Side::Host).then_some((index, range)));
        }
        unset.dedup_by(|next, run| (run.end == next.start).then(|| run.end = next.end).is_some());
        for run in unset {
            self.overlapping(run)
                .into_iter()
                .for_each(|(index, range)| self.set_flaw(index, range, Flaw::Unset, point));
        }
        seen
    }

    pub(super) fn clear_stale(&mut self, index: usize, range: Range<usize>) {
        self.regions[index].shadow.change(range, |_, cell| {
            if cell.flaw == Flaw::Stale {
                cell.flaw = Flaw::None;
            }
        });
    }

    /// Sets device memory to `bytes`, or to zero.
    pub fn write(&mut self, range: Range<usize>, bytes: Option<&[u8]>, writer: Writer, queue: Queue) {
        let point = self.begin(queue);
        if let Some(index) =
            self.at(range.start).filter(|&index| self.regions[index].shadow.holds(range.start, range.len()))
        {
            let access =
                Access { is_silent: bytes == Some(contents(&range)), ..Access::new(range.clone(), point, WRITE) };
            if writer == Writer::Program {
                self.on_device(index, &access);
            } else {
                self.set_flaw(index, range, Flaw::None, point);
            }
        }
        self.order.end();
    }

    /// The scalar code of `kernels` reads device memory.
    pub fn read(&mut self, range: Range<usize>, queue: Queue) {
        let point = self.begin(queue);
        if let Some(index) =
            self.at(range.start).filter(|&index| self.regions[index].shadow.holds(range.start, range.len()))
        {
            // A whole scalar is fetched ahead of the construct, which may set it before it uses it.
            let is_unset_scalar = range == self.range(index)
                && self.regions[index].shadow.cells(range.clone()).all(|(_, cell)| cell.flaw == Flaw::Unset);
            if !is_unset_scalar {
                self.on_device(index, &Access::new(range, point, READ));
            }
        }
        self.order.end();
    }
}
