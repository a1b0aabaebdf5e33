//! The numbers that two runs of a kernel leave differently.

use super::Subject;
use gangway_abi::check::Layout;
use std::fmt;
use std::ops::Range;

/// The parts of `grain` bytes in which two equally long slices differ.
pub fn between<'a>(left: &'a [u8], right: &'a [u8], grain: usize) -> impl Iterator<Item = Range<usize>> + 'a {
    const CHUNK: usize = 4096;
    let parts = move |range: Range<usize>, step: usize| {
        range
            .clone()
            .step_by(step)
            .map(move |at| at..range.end.min(at + step))
            .filter(|part| left[part.clone()] != right[part.clone()])
    };
    parts(0..left.len(), CHUNK).flat_map(move |stretch| parts(stretch, grain))
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    Whole(i128),
    Single(f32),
    Double(f64),
}

impl Number {
    /// `None` for pointers, and for reals of other sizes: a GPU has no such arithmetic.
    fn read(layout: &Layout, bytes: &[u8]) -> Option<Self> {
        let widened = |fill: u8| {
            let mut wide = [fill; 16];
            wide.get_mut(..bytes.len())?.copy_from_slice(bytes);
            Some(Self::Whole(i128::from_le_bytes(wide)))
        };
        match layout {
            Layout::Signed(_) if (*bytes.last()? as i8) < 0 => widened(u8::MAX),
            Layout::Signed(_) | Layout::Unsigned(_) => widened(0),
            Layout::Real(4) => Some(Self::Single(f32::from_ne_bytes(bytes.try_into().ok()?))),
            Layout::Real(8) => Some(Self::Double(f64::from_ne_bytes(bytes.try_into().ok()?))),
            _ => None,
        }
    }

    pub fn value(self) -> f64 {
        match self {
            Self::Whole(number) => number as f64,
            Self::Single(number) => number.into(),
            Self::Double(number) => number,
        }
    }
}

impl fmt::Display for Number {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Whole(number) => write!(formatter, "{number}"),
            Self::Single(number) => write!(formatter, "{number:?}"),
            Self::Double(number) => write!(formatter, "{number:?}"),
        }
    }
}

pub struct Difference {
    /// In the block.
    pub offset: usize,
    pub on_device: Number,
    pub on_host: Number,
}

impl Subject {
    /// The number that holds the byte at `offset`, as its type and its bytes.
    fn leaf(&self, offset: usize) -> Option<(&Layout, Range<usize>)> {
        let (layout, address) = self.description.as_ref()?.leaf(self.block.named + offset)?;
        let start = address.checked_sub(self.block.named)?;
        Some((layout, start..start + layout.bytes() as usize)).filter(|(_, bytes)| bytes.end <= self.block.device.len())
    }

    /// The numbers that either run has changed, and that are not the same bit for bit.
    pub fn differences(&self) -> impl Iterator<Item = Difference> {
        let (device, host, mut done) = (&self.on_device, &self.on_host, 0);
        between(&device.after, &host.after, self.grain()).filter_map(move |part| {
            let (layout, bytes) = self.leaf(part.start).filter(|_| part.start >= done)?;
            done = bytes.end;
            let is_changed = [device, host].iter().any(|run| run.before[bytes.clone()] != run.after[bytes.clone()]);
            let [on_device, on_host] = [device, host].map(|run| Number::read(layout, &run.after[bytes.clone()]));
            is_changed.then_some(Difference { offset: bytes.start, on_device: on_device?, on_host: on_host? })
        })
    }

    /// The largest finite magnitude among the reals that the host's run has written.
    pub fn scale(&self) -> f64 {
        let written = between(&self.on_host.before, &self.on_host.after, self.grain()).filter_map(|part| {
            let (layout, bytes) = self.leaf(part.start).filter(|(layout, _)| matches!(layout, Layout::Real(_)))?;
            Some(Number::read(layout, &self.on_host.after[bytes])?.value().abs())
        });
        written.filter(|magnitude| magnitude.is_finite()).fold(0.0, f64::max)
    }

    /// The first number that the host's run took from the host's copy, because the device's is older.
    pub fn outdated(&self) -> Option<usize> {
        let mut differing = between(&self.on_device.before, &self.on_host.before, self.grain());
        differing
            .find(|part| {
                let is_kept = self.on_device.before[part.clone()] == self.on_device.after[part.clone()];
                let is_set = self.on_device.before[part.clone()].iter().any(|&byte| byte != crate::device::POISON);
                (is_kept || is_set)
                    && self
                        .leaf(part.start)
                        .is_some_and(|(layout, _)| !matches!(layout, Layout::Pointer(_) | Layout::Other(_)))
            })
            .map(|part| part.start)
    }

    pub fn element(&self, offset: usize) -> String {
        self.description.as_ref().map(|description| description.element(self.block.named + offset)).unwrap_or_default()
    }
}
