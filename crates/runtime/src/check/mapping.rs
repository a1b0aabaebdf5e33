//! The lives of regions: allocation, mapping, and host memory that changes hands.

use super::access::{Access, contents};
use super::points::{self, Point};
use super::shadow::{Cell, Flaw, Shadow};
use super::{Checker, Label, Region, Side, Twin, blocks, report, shifted};
use crate::describe;
use crate::error::Origin;
use gangway_abi::check::kind::WRITE;
use std::ops::Range;

impl Checker {
    /// With `is_set`, the host fills the memory directly.
    pub fn allocated(&mut self, range: Range<usize>, is_set: bool) {
        self.overlapping(range.clone()).into_iter().for_each(|(index, _)| drop(self.remove(index)));
        let cell = Cell { flaw: if is_set { Flaw::None } else { Flaw::Unset }, ..Cell::default() };
        if !range.is_empty() {
            self.add(Region { side: Side::Device, shadow: Shadow::new(range, cell), ..Region::default() });
        }
    }

    pub fn freed(&mut self, range: Range<usize>) {
        self.overlapping(range).into_iter().for_each(|(index, _)| drop(self.remove(index)));
    }

    /// `is_borrowed` says that the program allocated the device's side, and may have no memory on the host's.
    pub fn mapped(
        &mut self,
        host: Range<usize>,
        device: usize,
        (text, base, origin): (&str, usize, Origin),
        is_borrowed: bool,
    ) {
        points::set_origin(origin);
        let (offset, Some(mut copy)) = (device.wrapping_sub(host.start), self.at(device)) else { return };
        let on_device = shifted(&host, offset);
        if !is_borrowed {
            let storage = describe::storage(base, text).or_else(|| blocks::starting_at(base, &host));
            if let Some(storage) = storage.filter(|storage| host.start < storage.start || storage.end < host.end) {
                report::section_outside(text, &host, &storage);
            }
            // The allocation may start a little earlier, to keep the host's alignment.
            self.remove(copy);
            self.allocated(on_device.clone(), false);
            copy = self.by_start[&device];
        } else if !self.regions[copy].shadow.holds(device, host.len()) {
            return;
        }
        if !is_borrowed {
            self.note_dropped(&host, copy, offset);
        }
        let original = self.take_over(&host, !is_borrowed);
        self.regions[original].label =
            Label { text: text.to_owned(), base, mapped: points::of_origin(), unmapped: None };
        self.regions[original].twins.push(Twin { range: host, region: copy, offset });
        self.regions[copy].twins.push(Twin { range: on_device, region: original, offset: offset.wrapping_neg() });
    }

    /// A new host region. It inherits the unset bytes and the queued copies of those that it replaces.
    pub(super) fn take_over(&mut self, host: &Range<usize>, is_readable: bool) -> usize {
        let mut shadow = Shadow::new(host.clone(), Cell::default());
        for (index, shared) in self.overlapping(host.clone()) {
            for (range, &old) in self.remove(index).shadow.cells(shared) {
                if old.flaw == Flaw::Unset || self.is_queued(&old) {
                    let flaw = if old.flaw == Flaw::Unset { old.flaw } else { Flaw::None };
                    shadow.change(range, |_, cell| *cell = Cell { flaw, ..old });
                }
            }
        }
        let seen = if is_readable { contents(host).to_vec() } else { vec![0; host.len()] };
        self.add(Region { shadow, seen, ..Region::default() })
    }

    fn is_queued(&self, cell: &Cell) -> bool {
        [cell.write, cell.read].iter().any(|mark| self.order.is_concurrent(mark.time(), false))
    }

    /// The host's region stays for as long as a read of it could be wrong.
    pub fn unmapped(&mut self, host: usize, origin: Origin) {
        points::set_origin(origin);
        let Some(index) = self.at(host) else { return };
        let Some(twin) = self.regions[index].twins.pop() else { return };
        self.regions[twin.region].twins.retain(|back| back.region != index);
        let cells = || self.regions[index].shadow.cells(twin.range.clone()).map(|(_, cell)| cell);
        let is_stale = cells().any(|cell| cell.flaw == Flaw::Stale);
        if !is_stale && !cells().any(|cell| cell.flaw != Flaw::None || self.is_queued(cell)) {
            return drop(self.remove(index));
        }
        let region = &mut self.regions[index];
        (region.label.unmapped, region.escape) = (Some(points::of_origin()), None);
        region.dropped = if is_stale { contents(&shifted(&twin.range, twin.offset)).to_vec() } else { Vec::new() };
    }

    /// Forgets what was wrong with host memory whose object has gone.
    pub(super) fn renew(&mut self, index: usize, range: Range<usize>) {
        let is_whole = range == self.range(index);
        let region = &mut self.regions[index];
        if region.twins.is_empty() && is_whole {
            return drop(self.remove(index));
        }
        region.shadow.change(range, |_, cell| *cell = Cell::default());
        region.escape.take_if(|_| is_whole);
    }

    pub(super) fn escape(&mut self, index: usize, point: Point) {
        if !self.regions[index].twins.is_empty() && self.regions[index].escape.replace(point).is_none() {
            self.escaped.push(index);
        }
    }

    /// Puts what has changed unseen down to the last call that was given the memory.
    pub(super) fn notice_unchecked_writes(&mut self) {
        const CHUNK: usize = 4096;
        for index in std::mem::take(&mut self.escaped) {
            let (whole, Some(point)) = (self.range(index), self.regions[index].escape.take()) else { continue };
            let parts =
                |range: Range<usize>, step| range.clone().step_by(step).map(move |at| at..range.end.min(at + step));
            let has_changed = |part: &Range<usize>| contents(part) != self.seen(index, part);
            let changed: Vec<_> =
                parts(whole, CHUNK).filter(has_changed).flat_map(|part| parts(part, 4)).filter(has_changed).collect();
            for range in changed {
                self.set_flaw(index, range.clone(), Flaw::None, point);
                self.see(index, &range);
                self.outdate_twins(index, &Access::new(range, point, WRITE));
            }
        }
    }
}
