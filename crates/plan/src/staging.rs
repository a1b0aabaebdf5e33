//! Schedules in which a gang takes a tile of a nest, and passes what its threads share through shared memory.
//!
//! They pay only where there are enough tiles to fill the GPU, so each is a variant that a launch may choose.

use crate::Optimisation;
use crate::jam::{WIDEST_ACCESS, can_jam};
use crate::schedule::{Group, Layout};
use crate::tree::{Kernel, Stream};
use gangway_abi::kernel::VARIANT_THREADS;
use gangway_abi::kernel::level::{GANG, VECTOR, WORKER};

/// Of each of two buffers. A kernel may declare 48 KiB in all.
const BUFFER_BYTES: u32 = 17 << 10;
/// A shorter inner loop does not repay its barriers.
pub const FEWEST_STEPS: i64 = 16;
/// What a thread's iterations may carry through the inner loop, in half of its registers.
const CARRIED_BYTES: u32 = 512;
/// An inner loop with more instructions than this, over all of a thread's iterations, outgrows the instruction cache.
const MOST_INSTRUCTIONS: u32 = 2560;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Staging {
    /// The positions in the group of the one or two loops that are tiled, the lanes' last.
    pub tiled: Vec<usize>,
    pub rows: Vec<Row>,
    /// The bytes that one step of the inner loop has in a buffer, and the steps that a buffer holds.
    pub step_bytes: u32,
    pub depth: u32,
    /// How many adjacent iterations of a tiled loop a thread has, so that it reads their data at once.
    pub run: u32,
    /// The least number of tiles for which this pays, for each hundred multiprocessors.
    pub least_fill: u32,
}

/// The values of one load, in one step of the inner loop.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Row {
    /// An index into [`Stream::loads`].
    pub load: usize,
    /// The position of the tiled loop with which it varies.
    pub along: Option<usize>,
    pub offset: u32,
}

impl Staging {
    /// How many threads lie along each tiled loop.
    pub fn threads(&self) -> u32 {
        if self.tiled.len() == 1 { VARIANT_THREADS } else { VARIANT_THREADS.isqrt() }
    }
}

/// Largest tile first. `order` is the plain schedule's for `loops`, the kernel's whole perfect nest.
pub(crate) fn variants(kernel: &Kernel, loops: &[usize], order: &[usize], disabled: &[Optimisation]) -> Vec<Group> {
    let is_allowed = !disabled.contains(&Optimisation::Stage)
        && !kernel.sized
        && kernel.tallies.is_empty()
        && loops.iter().all(|&index| can_jam(kernel, index, disabled));
    let Some(stream) = kernel.stream.as_ref().filter(|stream| is_allowed && loops.last() == Some(&stream.parent))
    else {
        return Vec::new();
    };
    let group = |tiled: &[usize], (jam, least_fill): (u32, u32)| {
        let width = jam.pow(tiled.len() as u32);
        let fits = width * stream.carried_bytes <= CARRIED_BYTES && width * stream.instructions <= MOST_INSTRUCTIONS;
        let staging = Staging { least_fill, ..lay_out(stream, loops, tiled, jam).filter(|_| fits)? };
        Some(Group {
            loops: loops.to_vec(),
            order: order.to_vec(),
            levels: GANG | WORKER | VECTOR,
            gang_dimension: 1,
            jam: (0..loops.len()).map(|position| if tiled.contains(&position) { jam } else { 1 }).collect(),
            layout: Layout::Staged(staging),
            strips: None,
            aligns_stores: false,
            has_inner: false,
        })
    };
    let (both, lanes) = (&order[order.len().saturating_sub(2)..], &order[order.len() - 1..]);
    // Each of a thread's iterations would need its own copy of a reduction.
    let is_plane = both.len() == 2 && kernel.reductions.is_empty() && kernel.loops[loops[0]].reductions.is_empty();
    let planes: Vec<Group> =
        [(8, 180), (4, 25)].into_iter().filter(|_| is_plane).filter_map(|size| group(both, size)).collect();
    if planes.is_empty() {
        [(2, 150), (1, 70)].into_iter().filter_map(|size| group(lanes, size)).collect()
    } else {
        planes
    }
}

/// Iterations that differ in a tiled loop are independent, so none of them writes what they all read.
fn lay_out(stream: &Stream, loops: &[usize], tiled: &[usize], jam: u32) -> Option<Staging> {
    let mut staging =
        Staging { tiled: tiled.to_vec(), rows: Vec::new(), step_bytes: 0, depth: 0, run: 1, least_fill: 0 };
    let side = staging.threads() * jam;
    for (index, load) in stream.loads.iter().enumerate() {
        let along: Vec<usize> = tiled.iter().copied().filter(|&each| load.varies_with.contains(&loops[each])).collect();
        // Where each iteration also has a stream of its own to read, that sets the speed.
        if along.len() == tiled.len() && (load.is_fragile || load.moves) {
            return None;
        }
        if along.len() + 1 == tiled.len() && load.can_be_staged {
            let offset = staging.step_bytes.next_multiple_of(load.bytes);
            staging.step_bytes = offset + load.bytes * if along.is_empty() { 1 } else { side };
            staging.rows.push(Row { load: index, along: along.first().copied(), offset });
        }
    }
    let widest = staging.rows.iter().map(|row| stream.loads[row.load].bytes).max()?;
    if let [rows, lanes] = *tiled {
        let has_rows = |position: usize| staging.rows.iter().any(|row| row.along == Some(position));
        (has_rows(rows) && has_rows(lanes)).then_some(())?;
        staging.run = (WIDEST_ACCESS / widest).min(jam);
        // Threads that fill a row across the steps then write to different banks.
        staging.step_bytes += WIDEST_ACCESS;
    }
    staging.step_bytes = staging.step_bytes.next_multiple_of(staging.step_bytes.next_power_of_two().min(WIDEST_ACCESS));
    let depth = (BUFFER_BYTES / staging.step_bytes).min(if tiled.len() == 1 { VARIANT_THREADS } else { 32 });
    (depth >= 4).then(|| Staging { depth: 1 << depth.ilog2(), ..staging })
}
