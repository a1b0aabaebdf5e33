//! Cutting launches into parts, and which parts of earlier launches each must wait for.
//!
//! A *lane* is one thread's way through a launch: a run of slabs of rows, perhaps narrowed to a band of columns. Lanes
//! go up and down by turns, so that neighbours either start together or end together. The first and the last row are
//! where lanes start, which suits walls and grids that wrap round.

use super::reach::{Patch, Place, Track, overlap};
use super::sweep::Sweep;
use std::ops::Range;

/// How one launch is cut.
#[derive(Clone, Copy, PartialEq)]
pub struct Cut {
    /// Those of the launch.
    pub extents: [u64; 3],
    pub slabs: u64,
    /// There is a lane for each run of slabs in each band. With several bands, each slab is one row.
    pub runs: u64,
    pub bands: u64,
    /// It keeps in step with the other large launches. Otherwise its parts run as soon as they can.
    pub is_paced: bool,
}

/// One of so many even shares.
fn share(total: u64, shares: u64, index: u64) -> Range<u64> {
    total * index / shares..total * (index + 1) / shares
}

/// The share that has an item.
fn share_of(total: u64, shares: u64, item: u64) -> u64 {
    if shares == total { item } else { ((item + 1) * shares - 1) / total }
}

pub struct Part {
    pub number: u64,
    rows: Range<u64>,
    columns: Range<u64>,
}

impl Part {
    pub fn patch(&self) -> Patch {
        [&self.rows, &self.columns].map(|range| [range.start, range.end - 1].map(|end| end as i64 as f64))
    }
}

impl Cut {
    pub fn parts(&self) -> u64 {
        self.slabs * self.bands
    }

    pub fn steps(&self, lane: usize) -> u64 {
        let slabs = share(self.slabs, self.runs, lane as u64 % self.runs);
        slabs.end - slabs.start
    }

    /// How far along its lane a step is, from 0 to 1.
    pub fn position(&self, lane: usize, step: u64) -> f64 {
        if self.is_paced { step as f64 / self.steps(lane) as f64 } else { 0.0 }
    }

    pub fn part(&self, lane: usize, step: u64) -> Part {
        let (band, run) = (lane as u64 / self.runs, lane as u64 % self.runs);
        let slabs = share(self.slabs, self.runs, run);
        let slab = if run % 2 == 0 { slabs.start + step } else { slabs.end - 1 - step };
        let (rows, columns) = (share(self.extents[0], self.slabs, slab), share(self.extents[1], self.bands, band));
        Part { number: slab * self.bands + band, rows, columns }
    }

    /// The first of a part's iterations in the nest's order, and the one after its last.
    pub fn iterations(&self, Part { rows, columns, .. }: &Part) -> [u64; 2] {
        [(rows.start, columns.start), (rows.end - 1, columns.end)]
            .map(|(row, column)| (row * self.extents[1] + column) * self.extents[2])
    }

    /// Tells how many steps each lane takes to pass some rows and columns.
    #[inline]
    fn steps_past(&self, [rows, columns]: Place, mut tell: impl FnMut(usize, u64)) {
        let [first, last] = rows.map(|row| share_of(self.extents[0], self.slabs, row));
        let bands = if self.bands == 1 { [0; 2] } else { columns.map(|it| share_of(self.extents[1], self.bands, it)) };
        for run in share_of(self.slabs, self.runs, first)..=share_of(self.slabs, self.runs, last) {
            let slabs = share(self.slabs, self.runs, run);
            let steps = match run % 2 {
                0 => slabs.end.min(last + 1) - slabs.start,
                _ => slabs.end - slabs.start.max(first),
            };
            (bands[0]..=bands[1]).for_each(|band| tell((band * self.runs + run) as usize, steps));
        }
    }
}

/// Two tracks that share bytes, of which one is written.
struct Conflict {
    ours: Track,
    earlier: usize,
    theirs: Track,
}

/// The usual conflict, in which whole rows wait for those at fixed distances.
struct Shift {
    earlier: usize,
    distances: [i64; 2],
    /// Our rows and theirs that take part.
    rows: [[i64; 2]; 2],
}

fn joined<T: Ord + Copy>(ours: [T; 2], theirs: [T; 2]) -> [T; 2] {
    [ours[0].min(theirs[0]), ours[1].max(theirs[1])]
}

fn common(ours: [i64; 2], theirs: [i64; 2]) -> Option<[i64; 2]> {
    Some([ours[0].max(theirs[0]), ours[1].min(theirs[1])]).filter(|[first, last]| first <= last)
}

/// One launch of a pass.
pub struct Stage {
    pub cut: Cut,
    tracks: Vec<Track>,
    conflicts: Vec<Conflict>,
    shifts: Vec<Shift>,
    /// The last earlier stage with the same parts and tracks. Each part waits for its like there, and so what waits for
    /// this stage need not look at that one.
    twin: Option<usize>,
}

impl Stage {
    pub fn after(earlier: &[Self], sweep: &Sweep, cut: Cut) -> Self {
        let tracks = if cut.bands == 1 { &sweep.row_tracks } else { &sweep.tracks }.clone();
        let twin = earlier.iter().rposition(|each| each.cut == cut && each.tracks == tracks);
        let (mut conflicts, mut shifts, ranges) =
            (Vec::new(), Vec::new(), Vec::from_iter(tracks.iter().map(Track::range)));
        let has_later_twin = |index: usize| earlier[index..].iter().any(|each| each.twin == Some(index));
        for (index, stage) in earlier.iter().enumerate().filter(|&(index, _)| !has_later_twin(index)) {
            for &theirs in &stage.tracks {
                let range = theirs.range();
                let clashes =
                    |(ours, own): &(&Track, &Range<usize>)| (ours.writes || theirs.writes) && overlap(own, &range);
                for ours in tracks.iter().zip(&ranges).filter(clashes).filter_map(|(ours, _)| ours.within(&range)) {
                    if cut.bands == 1 && stage.cut.bands == 1 && ours.keeps_pace_with(&theirs) {
                        let rows = [ours.rows(), theirs.rows()];
                        shifts.extend(ours.distances_to(&theirs).map(|distances| Shift {
                            earlier: index,
                            distances,
                            rows,
                        }));
                    } else {
                        conflicts.push(Conflict { ours, earlier: index, theirs });
                    }
                }
            }
        }
        shifts.sort_by_key(|each| (each.earlier, each.distances));
        shifts.dedup_by(|next, kept| {
            let adjoins = next.earlier == kept.earlier && next.distances[0] <= kept.distances[1] + 1;
            if adjoins {
                kept.distances = joined(kept.distances, next.distances);
                kept.rows = [0, 1].map(|side| joined(kept.rows[side], next.rows[side]));
            }
            adjoins
        });
        Self { cut, tracks, conflicts, shifts, twin }
    }

    /// The bytes from one end to the other of all that a part touches.
    pub fn bytes_of(&self, part: &Part) -> f64 {
        self.tracks.iter().filter_map(|each| each.bytes_in(part.patch())).map(|[low, high]| high - low).sum()
    }

    /// Tells how many steps of which earlier stage, in which lane, must come before a step of this one.
    #[inline]
    pub fn needs(&self, stages: &[Self], (lane, step): (usize, u64), mut tell: impl FnMut(usize, usize, u64)) {
        let part = self.cut.part(lane, step);
        let (patch, own) = (part.patch(), [part.rows.start as i64, part.rows.end as i64 - 1]);
        self.twin.inspect(|&twin| tell(twin, lane, step + 1));
        let mut pass = |earlier: usize, place: Place| {
            stages[earlier].cut.steps_past(place, |lane, steps| tell(earlier, lane, steps))
        };
        for Shift { earlier, distances, rows } in &self.shifts {
            let moved = common(own, rows[0]).map(|[first, last]| [first + distances[0], last + distances[1]]);
            if let Some([first, last]) = moved.and_then(|moved| common(moved, rows[1])) {
                pass(*earlier, [[first as u64, last as u64], [0; 2]]);
            }
        }
        // Most of a stage's conflicts with another lead to the same few rows.
        let mut pending: Option<(usize, Place)> = None;
        for Conflict { ours, earlier, theirs } in &self.conflicts {
            let Some(place) = ours.bytes_in(patch).and_then(|bytes| theirs.meets(bytes)) else { continue };
            match &mut pending {
                Some((stage, known)) if stage == earlier && adjoin(known, &place) => {
                    *known = [joined(known[0], place[0]), joined(known[1], place[1])];
                }
                _ => _ = pending.replace((*earlier, place)).map(|(stage, known)| pass(stage, known)),
            }
        }
        pending.into_iter().for_each(|(stage, known)| pass(stage, known));
    }
}

fn adjoin(ours: &Place, theirs: &Place) -> bool {
    ours.iter().zip(theirs).all(|(ours, theirs)| ours[0] <= theirs[1] + 1 && theirs[0] <= ours[1] + 1)
}
