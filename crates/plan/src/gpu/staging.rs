//! Versions in which a gang takes a tile of a nest, and passes what its threads share through shared memory.
//!
//! They pay only where there are enough tiles to fill the GPU.

use super::levels;
use crate::Optimisation;
use crate::nesting::Nesting;
use gangway_ir::{Block, Condition, Group, Layout, Levels, Row, Schedule, Staging, Stream, Version};
use gangway_target::gpu::{SECTOR_BYTES, WIDE_BLOCK, WIDEST_ACCESS, may_have_matrix_units};

/// Of each of two buffers.
const BUFFER_BYTES: u32 = 17 << 10;
/// What a thread's iterations may carry through the inner loop, in half of its registers.
const CARRIED_BYTES: u32 = 512;
/// An inner loop with more instructions than this, over all of a thread's iterations, outgrows the instruction cache.
const MOST_INSTRUCTIONS: u32 = 2560;

/// A step that stages this many loads, as one with an unrolled window does, is work enough between barriers.
const MANY_ROWS: usize = 8;

/// A thread's iterations of each tiled loop, and the tiles for each hundred multiprocessors from which that pays.
type Size = (u32, i64);
const PLANES: [Size; 2] = [(8, 180), (4, 25)];
/// For a batch of small products.
const SMALL_PLANE: Size = (2, 400);
/// Tiles up to this size still pay if a loop fills only half of one.
const LARGEST_PARTIAL_JAM: u32 = 4;
const LINES: [Size; 2] = [(2, 150), (1, 70)];
/// Two by two warps, so that two gangs take turns at the matrix units.
const PRODUCTS: [Size; 2] = [(8, 150), (4, 10)];
const PRODUCT_THREADS: [u32; 2] = [8, 16];
const PRODUCT_DEPTH: u32 = 8;

struct Stager<'a> {
    nesting: Nesting<'a>,
    stream: &'a Stream,
    /// The kernel's whole perfect nest.
    nest: Group,
}

/// Largest tile first. No program can tell how a perfect nest with a plain body is dealt out, whatever levels it names.
pub fn versions(nesting: Nesting) -> Vec<Version> {
    let (kernel, Some(stream)) = (nesting.kernel, &nesting.kernel.stream) else { return Vec::new() };
    let mut loops: Vec<usize> = std::iter::successors(Some(stream.parent), |&each| nesting.at(each).parent).collect();
    loops.reverse();
    let is_free = |&index: &usize| {
        let each = nesting.at(index);
        nesting.may_jam(index)
            && (each.perfectly_nested || each.parent.is_none())
            && !(nesting.is_sequential(index) || each.writes_gang_storage || each.calls.is_some())
            && !nesting.needed_inside(index).has_gangs()
    };
    let is_sized = kernel.sized && !nesting.is_relaxed;
    if !nesting.allows(Optimisation::Stage) || is_sized || !kernel.tallies.is_empty() || !loops.iter().all(is_free) {
        return Vec::new();
    }
    // Each of a thread's iterations would need its own copy of a reduction.
    let is_plane = loops.len() > 1 && kernel.reductions.is_empty() && nesting.at(loops[0]).reductions.is_empty();
    let stager =
        Stager { nesting, stream, nest: Group::new(loops.clone(), levels::order(nesting, &loops), Levels::all()) };
    let lanes = stager.nest.lanes();
    let plane = |&rows: &usize| -> Vec<Version> {
        let products = PRODUCTS.into_iter().filter_map(|size| stager.version(stager.product([rows, lanes])?, size));
        let mut versions: Vec<Version> = products.collect();
        // Where the matrix units take the large tiles, the small ones will do for GPUs that have none.
        let sizes = PLANES.into_iter().skip(usize::from(!versions.is_empty()));
        let sizes = sizes.chain((loops.len() > 2).then_some(SMALL_PLANE));
        versions.extend(sizes.filter_map(|size| stager.version(stager.lay_out(&[rows, lanes], size.0)?, size)));
        versions
    };
    // In a batch of products, the loop over rows need not be next to the lanes'.
    let mut planes = stager.nest.order.iter().rev().skip(1).filter(|_| is_plane).map(plane);
    let lines =
        || LINES.into_iter().filter_map(|size| stager.version(stager.lay_out(&[lanes], size.0)?, size)).collect();
    planes.find(|versions| !versions.is_empty()).unwrap_or_else(lines)
}

impl Stager<'_> {
    fn version(&self, mut staging: Staging, (jam, least_fill): Size) -> Option<Version> {
        let (code, mut group) = (&self.nesting.kernel.code, self.nest.clone());
        staging.tiled.iter().for_each(|&position| group.jam[position] = jam);
        let width = group.width() as u32;
        let is_short = staging.multiplies
            || width * code.instructions(self.stream.id) <= MOST_INSTRUCTIONS
                && (jam <= LARGEST_PARTIAL_JAM || code.extra_instructions(self.stream.id) == 0);
        (is_short && width * self.stream.carried_bytes <= CARRIED_BYTES).then_some(())?;
        let is_pairwise =
            |row: &Row| self.nesting.kernel.triangle.is_some_and(|it| it.covers(&self.stream.loads[row.load]));
        (!staging.rows.iter().any(is_pairwise)).then_some(())?;
        // Several iterations of each tiled loop also show that none writes what is staged.
        let mut guard = vec![Condition::NotNegative(code.trips(self.stream.id)? - Stream::FEWEST_STEPS)];
        for &position in &staging.tiled {
            let trips = code.trips(self.nesting.at(group.loops[position]).id)?;
            let side = i64::from(staging.side(&group, position));
            guard.push(Condition::NotNegative(trips - if jam <= LARGEST_PARTIAL_JAM { side / 2 + 1 } else { side }));
        }
        guard.push(Condition::Fills(least_fill));
        if staging.multiplies {
            guard.push(Condition::MatrixUnits);
            for (row, threads) in staging.rows.iter_mut().zip(PRODUCT_THREADS) {
                row.offset = staging.step_bytes;
                staging.step_bytes += jam * threads * self.stream.loads[row.load].bytes;
            }
            // The four steps that a warp reads at once then lie in different banks.
            staging.step_bytes += SECTOR_BYTES;
        }
        let block = Block::Exactly(staging.threads.iter().product());
        group.layout = Layout::Staged(staging);
        Some(Version { guard, schedule: Schedule { block, ..self.nesting.schedule(vec![group]) } })
    }

    /// The tiled loops with which a load varies.
    fn along(&self, load: usize, tiled: &[usize]) -> Vec<usize> {
        let varies = |position: &usize| self.stream.loads[load].varies_with.contains(&self.nest.loops[*position]);
        tiled.iter().copied().filter(varies).collect()
    }

    /// Whether some load keeps the iterations of a tile from running together, or sets their speed by itself.
    fn is_hindered(&self, tiled: &[usize]) -> bool {
        let mut loads = self.stream.loads.iter().enumerate();
        loads.any(|(index, load)| self.along(index, tiled).len() == tiled.len() && (load.is_fragile || load.moves))
    }

    fn product(&self, tiled: [usize; 2]) -> Option<Staging> {
        let factors = self.stream.factors.filter(|_| {
            may_have_matrix_units() && self.nesting.allows(Optimisation::Matrix) && !self.is_hindered(&tiled)
        })?;
        let row = |position: usize| {
            let load = factors.into_iter().find(|&factor| self.along(factor, &tiled) == [position])?;
            Some(Row { load, along: Some(position), offset: 0 })
        };
        let (rows, threads) = (vec![row(tiled[0])?, row(tiled[1])?], PRODUCT_THREADS.into());
        Some(Staging {
            tiled: tiled.into(),
            threads,
            rows,
            step_bytes: 0,
            depth: PRODUCT_DEPTH,
            run: 2,
            multiplies: true,
        })
    }

    /// Iterations that differ in a tiled loop are independent, so none of them writes what they all read.
    fn lay_out(&self, tiled: &[usize], jam: u32) -> Option<Staging> {
        let (loads, threads) = (&self.stream.loads, if tiled.len() == 1 { WIDE_BLOCK } else { WIDE_BLOCK.isqrt() });
        let (mut rows, mut step_bytes, mut run) = (Vec::new(), 0_u32, 1);
        for (index, load) in loads.iter().enumerate().take(self.stream.factors.map_or(loads.len(), |[first, _]| first))
        {
            let along = self.along(index, tiled);
            if along.len() + 1 == tiled.len() && load.can_be_staged {
                let offset = step_bytes.next_multiple_of(load.bytes);
                step_bytes = offset + load.bytes * if along.is_empty() { 1 } else { threads * jam };
                rows.push(Row { load: index, along: along.first().copied(), offset });
            }
        }
        let widest = rows.iter().map(|row| loads[row.load].bytes).max().filter(|_| !self.is_hindered(tiled))?;
        if tiled.len() == 2 {
            tiled.iter().all(|&position| rows.iter().any(|row| row.along == Some(position))).then_some(())?;
            run = (WIDEST_ACCESS / widest).min(jam);
            // Threads that fill a row across the steps then write to different banks.
            step_bytes += WIDEST_ACCESS;
        }
        let step_bytes = step_bytes.next_multiple_of(step_bytes.next_power_of_two().min(WIDEST_ACCESS));
        let depth = Some((BUFFER_BYTES / step_bytes).min(if tiled.len() == 1 { WIDE_BLOCK } else { 32 }))
            .filter(|&it| it >= 4 || it >= 2 && rows.len() >= MANY_ROWS)?;
        let (tiled, threads) = (tiled.to_vec(), vec![threads; tiled.len()]);
        Some(Staging { tiled, threads, rows, step_bytes, depth: 1 << depth.ilog2(), run, multiplies: false })
    }
}
