//! The bytes that each row of one launch may touch.

use super::spans::{Evaluator, FIRST_ADDRESS};
use crate::registry::records;
use gangway_abi::ABSENT;
use gangway_abi::subscripts::{Access, Subscripts};
use std::ops::Range;

/// With more stretches than this, the whole loop is bounded at once.
const MOST_STRETCHES: usize = 12;
const LINE_BYTES: f64 = gangway_target::cpu::LINE_BYTES as f64;
/// No array is longer, so the subscript is not known.
const MOST_BYTES: f64 = (1_u64 << 40) as f64;

/// The first and the last row, which is an iteration of the outermost loop, and likewise the columns of the next loop.
pub type Patch = [[f64; 2]; 2];
/// The same in integers.
pub type Place = [[u64; 2]; 2];

pub fn overlap(ours: &Range<usize>, theirs: &Range<usize>) -> bool {
    ours.start < theirs.end && theirs.start < ours.end
}

pub fn hull(ours: &Range<usize>, theirs: &Range<usize>) -> Range<usize> {
    if ours.is_empty() { theirs.clone() } else { ours.start.min(theirs.start)..ours.end.max(theirs.end) }
}

pub fn covers(outer: &Range<usize>, inner: &Range<usize>) -> bool {
    outer.start <= inner.start && inner.end <= outer.end
}

/// Bytes that move evenly from one row or column to the next.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Track {
    /// In row 0 and column 0. The upper end is the middle of the last byte, which leaves room for rounding.
    ends: [f64; 2],
    slopes: [f64; 2],
    /// Where it is touched.
    patch: Patch,
    pub writes: bool,
    /// About how many it brings into a cache.
    bytes: f64,
}

fn shifts(slope: f64, [first, last]: [f64; 2]) -> [f64; 2] {
    if slope < 0.0 { [slope * last, slope * first] } else { [slope * first, slope * last] }
}

/// The steps from the first to the last at which moving bytes meet fixed ones.
#[inline]
fn meeting(moving: [f64; 2], slope: f64, [first, last]: [f64; 2], fixed: [f64; 2]) -> Option<[u64; 2]> {
    let gaps = [fixed[0] - moving[1], fixed[1] - moving[0]];
    let [from, to] = match slope {
        0.0 => (gaps[0] <= 0.0 && gaps[1] >= 0.0).then_some([first, last])?,
        ..0.0 => [gaps[1] / slope, gaps[0] / slope],
        _ => gaps.map(|gap| gap / slope),
    };
    let (from, to) = (from.max(first), to.min(last));
    let steps = (from <= to).then(|| [from as i64 + i64::from((from as i64 as f64) < from), to as i64])?;
    (steps[0] <= steps[1]).then(|| steps.map(|step| step as u64))
}

impl Track {
    /// Its bytes in some rows and columns.
    #[inline]
    pub fn bytes_in(&self, [rows, columns]: Patch) -> Option<[f64; 2]> {
        let rows = [rows[0].max(self.patch[0][0]), rows[1].min(self.patch[0][1])];
        let (down, across) = (shifts(self.slopes[0], rows), shifts(self.slopes[1], columns));
        (rows[0] <= rows[1]).then(|| [0, 1].map(|end| self.ends[end] + down[end] + across[end]))
    }

    /// The rows and the columns in which it may touch some bytes.
    #[inline]
    pub fn meets(&self, bytes: [f64; 2]) -> Option<Place> {
        let widened = |shifts: [f64; 2]| [0, 1].map(|end| self.ends[end] + shifts[end]);
        let rows = meeting(widened(shifts(self.slopes[1], self.patch[1])), self.slopes[0], self.patch[0], bytes)?;
        let down = shifts(self.slopes[0], rows.map(|row| row as i64 as f64));
        Some([rows, meeting(widened(down), self.slopes[1], self.patch[1], bytes)?])
    }

    /// Its rows that may touch some memory.
    pub fn within(&self, range: &Range<usize>) -> Option<Self> {
        let [rows, _] = self.meets([range.start as f64, range.end as f64 - 0.5])?;
        Some(Self { patch: [rows.map(|row| row as f64), self.patch[1]], ..*self })
    }

    pub fn rows(&self) -> [i64; 2] {
        self.patch[0].map(|row| row as i64)
    }

    /// Whether both take the same step from one whole row to the next.
    pub fn keeps_pace_with(&self, other: &Self) -> bool {
        self.slopes == other.slopes && self.slopes[0] != 0.0 && self.slopes[1] == 0.0
    }

    /// For such tracks: how far ahead of one of its rows are the first and the last of the other's that it meets.
    pub fn distances_to(&self, other: &Self) -> Option<[i64; 2]> {
        let [first, last] =
            shifts(1.0_f64.copysign(self.slopes[0]), [self.ends[0] - other.ends[1], self.ends[1] - other.ends[0]]);
        let step = self.slopes[0].abs();
        Some([(first / step).ceil() as i64, (last / step).floor() as i64]).filter(|[first, last]| first <= last)
    }

    pub fn range(&self) -> Range<usize> {
        self.bytes_in(self.patch).map_or(0..0, |[low, high]| low as usize..high as usize + 1)
    }

    /// The same for whole rows.
    pub fn across_rows(&self) -> Self {
        let across = shifts(self.slopes[1], self.patch[1]);
        Self { ends: [0, 1].map(|end| self.ends[end] + across[end]), slopes: [self.slopes[0], 0.0], ..*self }
    }

    /// The same for a launch that is taken as one row of one column.
    pub fn fixed(&self) -> Self {
        Self { ends: self.bytes_in(self.patch).unwrap_or(self.ends), slopes: [0.0; 2], patch: [[0.0; 2]; 2], ..*self }
    }

    fn estimate_bytes(&mut self) {
        let (mut bytes, mut extent) = (self.ends[1] - self.ends[0], self.ends[1] - self.ends[0]);
        for (slope, [first, last]) in self.slopes.into_iter().zip(self.patch).rev() {
            extent += slope.abs() * (last - first);
            bytes = extent.min(bytes.max(LINE_BYTES) * (last - first + 1.0));
        }
        self.bytes = bytes;
    }
}

/// Joins the tracks that go on where others end, and then those that run side by side.
pub fn merge(mut tracks: Vec<Track>) -> Vec<Track> {
    let kind = |each: &Track| (each.writes, each.slopes.map(|slope| (slope + 0.0).to_bits()));
    tracks.sort_by_key(|each| (kind(each), each.ends.map(|end| end as i64), each.patch[0][0] as i64));
    tracks.dedup_by(|next, kept| {
        let goes_on = kind(next) == kind(kept) && next.ends == kept.ends && next.patch[0][0] == kept.patch[0][1] + 1.0;
        if goes_on {
            (kept.patch[0][1], kept.bytes) = (next.patch[0][1], kept.bytes + next.bytes);
        }
        goes_on
    });
    tracks.sort_by_key(|each| (kind(each), each.patch[0].map(|row| row as i64), each.ends[0] as i64));
    tracks.dedup_by(|next, kept| {
        let step = if kept.slopes[1] == 0.0 { kept.slopes[0] } else { kept.slopes[1] }.abs();
        let is_near = next.ends[0] <= kept.ends[1] + 2.0 * step + LINE_BYTES;
        let is_beside = kind(next) == kind(kept) && next.patch == kept.patch && is_near;
        if is_beside {
            kept.ends = [kept.ends[0].min(next.ends[0]), kept.ends[1].max(next.ends[1])];
            kept.bytes = kept.bytes.max(next.bytes);
        }
        is_beside
    });
    tracks
}

/// What a launch does to one run of memory.
#[derive(Clone, Debug)]
pub struct Array {
    pub range: Range<usize>,
    /// About how many bytes it reads, and how many it writes.
    pub bytes: [f64; 2],
}

impl Array {
    pub fn is_written(&self) -> bool {
        self.bytes[1] > 0.0
    }

    pub fn touched(&self) -> f64 {
        self.bytes[0].max(self.bytes[1]).min(self.range.len() as f64)
    }
}

pub fn arrays(tracks: &[Track]) -> Vec<Array> {
    let array = |each: &Track| Array {
        range: each.range(),
        bytes: if each.writes { [0.0, each.bytes] } else { [each.bytes, 0.0] },
    };
    let mut arrays = Vec::from_iter(tracks.iter().map(array));
    arrays.sort_by_key(|each| each.range.start);
    arrays.dedup_by(|next, kept| {
        let meets = overlap(&next.range, &kept.range);
        if meets {
            (kept.range, kept.bytes) =
                (hull(&kept.range, &next.range), [0, 1].map(|it| kept.bytes[it] + next.bytes[it]));
        }
        meets
    });
    arrays
}

/// What a launch does through one pointer.
#[derive(Default)]
pub struct Object {
    pub tracks: Vec<Track>,
    pub range: Range<usize>,
    /// The part of that whose two ends are touched for certain.
    pub certain: Range<usize>,
    /// Where the parameter block has its address, if a copy would do as well.
    pub parameter: Option<usize>,
}

pub struct Reach {
    /// Those of the loops that gangs share out.
    pub trips: Vec<u64>,
    pub objects: Vec<Object>,
}

impl Reach {
    /// `None` unless all is known. `is_current` says whether memory has the values that the kernel will find.
    ///
    /// # Safety
    /// The subscripts must be those of a kernel that is being launched with these parameters.
    pub unsafe fn of(
        subscripts: &Subscripts,
        parameters: &[u8],
        is_current: &dyn Fn(&Range<usize>) -> bool,
    ) -> Option<Self> {
        // SAFETY: the caller's promise.
        let (mut evaluator, accesses) = unsafe {
            let code =
                (records(subscripts.terms, subscripts.term_count), records(subscripts.nest, subscripts.nest_depth));
            (Evaluator::new(code, parameters, is_current), records(subscripts.accesses, subscripts.access_count))
        };
        let reach = [true, false].into_iter().find_map(|may_cut| Self::work_out(&mut evaluator, accesses, may_cut))?;
        let mut written =
            reach.objects.iter().flat_map(|each| &each.tracks).filter(|each| each.writes).map(Track::range);
        (!written.any(|range| evaluator.loaded.iter().any(|loaded| overlap(loaded, &range)))).then_some(reach)
    }

    fn work_out(evaluator: &mut Evaluator, accesses: &[Access], may_cut: bool) -> Option<Self> {
        let count = accesses.iter().map(|each| each.object as usize + 1).max().unwrap_or(0);
        let (mut objects, mut first) = (Vec::from_iter(std::iter::repeat_with(Object::default).take(count)), 0);
        for _ in 0..MOST_STRETCHES {
            evaluator.evaluate(first, may_cut);
            let trips = evaluator.trips().filter(|trips| !trips.contains(&0))?;
            accesses.iter().try_for_each(|access| objects[access.object as usize].add(evaluator, access))?;
            first = evaluator.ends[0][1] as u64 + 1;
            if trips.first().is_none_or(|&rows| first >= rows) {
                objects.retain(|each| !each.tracks.is_empty());
                return Some(Self { trips, objects });
            }
        }
        None
    }
}

impl Object {
    fn add(&mut self, evaluator: &Evaluator, access: &Access) -> Option<()> {
        let (patch, value) = (evaluator.ends, |term: u64| evaluator.values[term as usize]);
        let (address, [fewest, most]) = (value(access.address), value(access.bytes).bounds(patch));
        let [is_certain, is_possible] = value(access.is_made).bounds(patch).map(|truth| truth == 1.0);
        if !is_possible || most <= 0.0 && fewest == most {
            return Some(());
        }
        let [low, high] = address.bounds(patch);
        (low >= FIRST_ADDRESS && high + most - low < MOST_BYTES && most > 0.0).then_some(())?;
        let (ends, range) = ([address.low, address.high + most - 0.5], low as usize..(high + most) as usize);
        let mut track = Track { ends, slopes: address.slopes, patch, writes: access.writes != 0, bytes: 0.0 };
        track.estimate_bytes();
        self.tracks.push(track);
        if is_certain && address.is_tight() && fewest == most {
            self.certain = hull(&self.certain, &range);
        }
        self.range = hull(&self.range, &range);
        self.parameter = (access.parameter != ABSENT).then_some(access.parameter as usize);
        Some(())
    }
}
