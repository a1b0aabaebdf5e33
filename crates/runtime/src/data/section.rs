//! The host bytes that a clause names: equal runs, repeated along any number of axes.

use crate::device::Span;
use crate::error::Result;
use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Axis {
    pub stride: isize,
    pub count: usize,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Section {
    /// The enclosing range, which is what gets mapped.
    pub start: usize,
    pub end: usize,
    /// The size is unknown (a bare pointer, an assumed-size array): it means the data that is present at `start`.
    pub is_open: bool,
    run: usize,
    /// By rising stride, all positive. Empty for contiguous data, which thus needs no allocation.
    axes: Vec<Axis>,
}

impl Section {
    pub const EMPTY: Self = Self { start: 0, end: 0, is_open: false, run: 0, axes: Vec::new() };

    pub fn contiguous(start: usize, bytes: usize) -> Self {
        let end = start.saturating_add(bytes);
        Self { start, end, run: end - start, ..Self::EMPTY }
    }

    pub fn open(start: usize) -> Self {
        Self { is_open: true, ..Self::contiguous(start, 1) }
    }

    /// Elements from `first` along `axes`, best given fastest first. `None` if they leave the address space.
    pub fn strided(first: usize, element_bytes: usize, axes: impl Iterator<Item = Axis>) -> Option<Self> {
        let mut section = Self { start: first, run: element_bytes, ..Self::EMPTY };
        let mut reach = element_bytes;
        for Axis { count, stride } in axes {
            if count == 0 || element_bytes == 0 {
                return Some(Self::contiguous(first, 0));
            }
            let step = stride.unsigned_abs();
            let length = step.checked_mul(count - 1)?;
            reach = reach.checked_add(length)?;
            if stride < 0 {
                section.start = section.start.checked_sub(length)?;
            }
            if step == section.run {
                section.run = section.run.checked_add(length)?;
            } else if length > 0 {
                section.axes.push(Axis { count, stride: isize::try_from(step).ok()? });
            }
        }
        section.end = section.start.checked_add(reach).filter(|&end| isize::try_from(end).is_ok())?;
        section.axes.sort_unstable();
        while section.axes.first().is_some_and(|axis| axis.stride as usize <= section.run) {
            let axis = section.axes.remove(0);
            section.run += axis.stride as usize * (axis.count - 1);
        }
        Some(section)
    }

    /// The part of the enclosing range that lies in `bounds`, which it must overlap.
    pub fn within(&self, bounds: &Range<usize>) -> Self {
        let start = self.start.max(bounds.start);
        Self::contiguous(start, self.end.min(bounds.end) - start)
    }

    pub fn range(&self) -> Range<usize> {
        self.start..self.end
    }

    pub fn is_empty(&self) -> bool {
        self.start == self.end
    }

    /// Whether this section is known to name every byte that `other` does.
    pub fn covers(&self, other: &Self) -> bool {
        self == other || (self.axes.is_empty() && !other.is_open && self.start <= other.start && other.end <= self.end)
    }

    pub fn has_gaps(&self) -> bool {
        !self.axes.is_empty()
    }

    /// Whether the two are known to have no byte in common.
    pub fn misses(&self, other: &Self) -> bool {
        let interleave = |axis: &Axis| {
            let period = axis.stride as usize;
            let ahead = (other.start % period + period - self.start % period) % period;
            let widths = self.width_within(period).zip(other.width_within(period));
            widths.is_some_and(|(ours, theirs)| ours <= ahead && ahead + theirs <= period)
        };
        self.end <= other.start || other.end <= self.start || self.axes.iter().chain(&other.axes).any(interleave)
    }

    /// How far its bytes reach from its first, modulo `period`; `None` if they drift.
    fn width_within(&self, period: usize) -> Option<usize> {
        self.axes.iter().try_fold(self.run, |width, axis| match axis.stride as usize {
            stride if stride < period => Some(width + stride * (axis.count - 1)),
            stride => stride.is_multiple_of(period).then_some(width),
        })
    }

    /// The bytes that are named, without the gaps.
    pub fn named_bytes(&self) -> usize {
        self.axes.iter().fold(self.run, |bytes, axis| bytes.saturating_mul(axis.count))
    }

    /// Visits the section as spans, for a device copy that lies `offset` from the host's.
    pub fn for_each_span(&self, offset: usize, visit: &mut dyn FnMut(Span) -> Result) -> Result {
        self.visit_from(self.start, &self.axes, offset, visit)
    }

    fn visit_from(&self, host: usize, axes: &[Axis], offset: usize, visit: &mut dyn FnMut(Span) -> Result) -> Result {
        let run = Span::contiguous(host, host.wrapping_add(offset), self.run);
        match axes {
            [] => visit(run),
            [axis] => visit(Span { rows: axis.count, pitch: axis.stride as usize, ..run }),
            [inner @ .., outer] => (0..outer.count)
                .try_for_each(|index| self.visit_from(host + index * outer.stride as usize, inner, offset, visit)),
        }
    }
}
