//! How many of the held launches make one pass, and how they are cut. Nothing here depends on timing.

use super::Settings;
use super::parts::{Cut, Stage};
use super::reach::{hull, overlap};
use super::sweep::Sweep;
use std::ops::Range;

/// A smaller part would spend too much of its time on finding out what it waits for.
const PART_BYTES: f64 = (64 << 10) as f64;
/// A launch that spans this much less memory than the largest is a wall or a source.
const SMALL_SHARE: f64 = 1.0 / 8.0;
/// With fewer rows in a lane, threads would get unequal work.
const FEWEST_ROWS: u64 = 8;
/// A pass must move at most this share of what its launches would.
const WORST_TRAFFIC: f64 = 0.85;
/// With more threads, stores that go past the caches were measured to cost as much as others.
const MOST_STREAMING_LANES: u64 = 6;

pub struct Pass {
    pub stages: Vec<Stage>,
    pub lanes: usize,
    /// The bytes that go to and from memory, and those that would if each launch ran by itself.
    pub traffic: f64,
    plain_traffic: f64,
    /// The bytes that it touches.
    footprint: f64,
}

/// What the stages of a pass do to one run of memory.
#[derive(Clone)]
struct Shared {
    range: Range<usize>,
    bytes: f64,
    is_written: bool,
    /// The least and the greatest lag of the stages that use it.
    lags: [f64; 2],
}

#[derive(Clone, Copy)]
struct Layout {
    lanes: u64,
    bands: u64,
    /// In a large launch with one band.
    slabs: u64,
    least_paced_span: f64,
}

fn span(sweep: &Sweep) -> f64 {
    sweep.arrays.iter().map(|each| each.range.len() as f64).sum()
}

impl Layout {
    fn cut(&self, sweep: &Sweep) -> Cut {
        let (extents @ [rows, columns, _], is_paced) = (sweep.extents, span(sweep) >= self.least_paced_span);
        let is_spread = is_paced || !sweep.is_tiny;
        let wanted = if is_paced && rows >= FEWEST_ROWS * self.lanes / self.bands { self.bands } else { self.lanes };
        let has_rows = rows >= FEWEST_ROWS * self.lanes && (self.bands == 1 || !is_paced);
        let bands = if is_spread && !has_rows && columns >= wanted { wanted } else { 1 };
        let slabs = match () {
            () if bands > 1 => rows,
            () if is_paced => self.slabs.next_multiple_of(self.lanes),
            () if is_spread => self.lanes,
            () => 1,
        };
        Cut { extents, slabs: slabs.min(rows), runs: self.lanes / bands, bands, is_paced }
    }
}

/// How far a stage stays behind the first, as a share of a lane. `lags` are those of the earlier ones.
fn lag(stages: &[Stage], lags: &[f64], lanes: usize) -> f64 {
    let (stage, mut lag) = (&stages[lags.len()], 0.0_f64);
    for lane in [0, lanes / 2, lanes - 1].into_iter().filter(|&lane| stage.cut.steps(lane) > 0) {
        for step in [0, stage.cut.steps(lane) / 2] {
            stage.needs(stages, (lane, step), |earlier, other, steps| {
                let theirs = steps.checked_sub(1).map_or(0.0, |last| stages[earlier].cut.position(other, last));
                lag = lag.max(lags[earlier] + theirs - stage.cut.position(lane, step));
            });
        }
    }
    lag
}

impl Pass {
    /// The longest that keeps what its stages hand each other in the caches. It has at least the first launch.
    fn longest(sweeps: &[Sweep], layout: Layout, room: f64) -> Self {
        let lanes = layout.lanes as usize;
        let mut pass = Self { stages: Vec::new(), lanes, traffic: 0.0, plain_traffic: 0.0, footprint: 0.0 };
        let (mut lags, mut memory, mut largest_part) = (Vec::new(), Vec::<Shared>::new(), 0.0_f64);
        for sweep in sweeps {
            pass.stages.push(Stage::after(&pass.stages, sweep, layout.cut(sweep)));
            let (lag, stage) = (lag(&pass.stages, &lags, lanes), &pass.stages[lags.len()]);
            for array in &sweep.arrays {
                let (range, bytes, is_written) = (array.range.clone(), array.touched(), array.is_written());
                let lags = if stage.cut.is_paced { [lag; 2] } else { [f64::MAX, 0.0] };
                let mut own = Shared { range, bytes, is_written, lags };
                for other in memory.extract_if(.., |each| overlap(&each.range, &array.range)) {
                    own.range = hull(&own.range, &other.range);
                    (own.bytes, own.is_written) = (own.bytes.max(other.bytes), own.is_written || other.is_written);
                    own.lags = [own.lags[0].min(other.lags[0]), own.lags[1].max(other.lags[1])];
                }
                memory.push(own);
            }
            if stage.cut.is_paced && stage.cut.steps(lanes - 1) > 0 {
                largest_part =
                    largest_part.max(stage.bytes_of(&stage.cut.part(lanes - 1, stage.cut.steps(lanes - 1) / 2)));
            }
            let between: f64 = memory.iter().map(|each| (each.lags[1] - each.lags[0]).max(0.0) * each.bytes).sum();
            if between + largest_part * lanes as f64 > room && !lags.is_empty() {
                pass.stages.pop();
                break;
            }
            lags.push(lag);
            // A line is read before it is written, unless the stores go past the caches.
            let streams = sweep.streams && layout.lanes <= MOST_STREAMING_LANES;
            let plain = sweep.arrays.iter().map(|each| {
                let is_read_too = each.is_written() && (each.bytes[0] > 0.0 || !streams);
                each.touched() * if is_read_too { 2.0 } else { 1.0 }
            });
            pass.plain_traffic += plain.sum::<f64>();
            pass.traffic = memory.iter().map(|each| each.bytes * if each.is_written { 2.0 } else { 1.0 }).sum();
            pass.footprint = memory.iter().map(|each| each.bytes).sum();
        }
        pass
    }

    /// The best that starts with the first of these launches.
    pub fn choose(sweeps: &[Sweep], settings: &Settings) -> Self {
        let threads = settings.threads as u64;
        let heaviest =
            sweeps.iter().fold(&sweeps[0], |most, each| if each.bytes() > most.bytes() { each } else { most });
        let [rows, columns, _] = heaviest.extents;
        let least_paced_span = SMALL_SHARE * sweeps.iter().map(span).fold(0.0, f64::max);
        let paced = || sweeps.iter().filter(|each| span(each) >= least_paced_span);
        let row_bytes = paced().map(Sweep::bytes).sum::<f64>() / paced().count().max(1) as f64 / rows as f64;
        let rows_in_slab = if settings.is_forced { 1 + threads / 4 } else { (PART_BYTES / row_bytes).round() as u64 };
        let slabs = (rows / rows_in_slab.max(1)).max(1);
        let room = if settings.is_forced { f64::MAX } else { settings.cache_bytes };

        // With an odd number of runs the last row is reached last, unless each thread takes two.
        let layouts = |bands: u64| {
            let lanes = [threads, 2 * threads].into_iter().take(1 + (threads / bands % 2) as usize);
            lanes.map(move |lanes| Layout { lanes, bands, slabs, least_paced_span })
        };
        let has_large_parts = |bands: u64| match settings.is_forced {
            true => heaviest.extents[2] > 1,
            false => heaviest.bytes() / (rows * bands) as f64 >= PART_BYTES / 2.0,
        };
        let may_band = |&bands: &u64| bands == 1 || columns >= bands && has_large_parts(bands);
        let divisors = (1..=threads).filter(|bands| threads.is_multiple_of(*bands));
        let mut candidates = Vec::from_iter(divisors.filter(may_band).flat_map(layouts));
        // Tests get the layout that is hardest to get right.
        if settings.is_forced {
            candidates.reverse();
        }
        let mut best = Self::longest(sweeps, candidates[0], room);
        for &layout in &candidates[1..] {
            let pass = (best.stages.len() < sweeps.len()).then(|| Self::longest(sweeps, layout, room));
            best = pass.filter(|pass| pass.stages.len() > best.stages.len()).unwrap_or(best);
        }
        best
    }

    pub fn pays(&self, settings: &Settings) -> bool {
        let saves = self.traffic <= WORST_TRAFFIC * self.plain_traffic && self.footprint >= 2.0 * settings.cache_bytes;
        self.stages.len() > 1 && (saves || settings.is_forced)
    }
}
