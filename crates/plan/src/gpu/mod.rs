//! Schedules for a GPU. Each step has a file, and [`versions`] puts them together.

pub mod bounded;
mod caching;
mod chunks;
pub mod columns;
pub mod compaction;
pub mod components;
mod cost;
pub mod distinct;
pub mod double_sums;
pub mod ends;
mod fields;
pub mod inline;
pub mod interior;
mod jam;
mod levels;
mod order;
mod records;
pub mod rows;
mod short_rows;
pub mod sizes;
mod slabs;
pub mod split;
mod staging;
pub mod storage;
pub mod strides;
pub mod sweeps;
mod tables;
mod tiles;
pub mod triangles;
pub mod windows;

use crate::Optimisation;
use crate::nesting::Nesting;
use gangway_ir::{Block, Condition, Group, Kernel, Layout, Poly, Registers, Schedule, Stride, Version};
use gangway_target::gpu::{BLOCK, BUSY_THREADS, TALLY_BLOCK, TALLY_BYTES, USUAL_MULTIPROCESSORS, WIDE_BLOCK};
use levels::InnerLoops;

/// How much cheaper a schedule must seem, to be taken over the one that the user's clauses hint at.
const HINT_WEIGHT: f64 = 1.5;
const MOST_VERSIONED_INSTRUCTIONS: u32 = 12_000;

/// The levels for a launch with many iterations, and those that a launch with few is better off with.
struct Choice {
    usual: Schedule,
    /// With the work items for each hundred multiprocessors below which it is taken.
    starved: Option<(Schedule, i64)>,
    /// A thread for each outer iteration, where the usual levels share the inner loops.
    flat: Option<Schedule>,
}

fn choose_levels(nesting: Nesting) -> Choice {
    let kernel = nesting.kernel;
    let [flat, nested] = [InnerLoops::Sequential, InnerLoops::Shared].map(|inner| levels::assign(nesting, inner));
    if flat.groups == nested.groups {
        return Choice { usual: flat, starved: None, flat: None };
    }
    let is_hinted = kernel.loops.iter().any(|each| !each.perfectly_nested && each.parent.is_some() && each.gpu.vector);
    let ratio = cost::cycles(kernel, &flat) / cost::cycles(kernel, &nested) * if is_hinted { HINT_WEIGHT } else { 1.0 };
    let threshold = (100.0 * BUSY_THREADS as f64 * ratio) as i64;
    let items = flat.gang_group().and_then(|group| constant_items(kernel, &group.loops));
    let starves = items.map(|items| items.saturating_mul(100) < threshold * USUAL_MULTIPROCESSORS);
    match starves {
        _ if !nesting.allows(Optimisation::Interchange) => Choice { usual: nested, starved: None, flat: None },
        _ if ratio >= 1.0 => Choice { usual: nested, starved: None, flat: Some(flat) },
        Some(true) => Choice { usual: nested, starved: None, flat: None },
        None if kernel.single_nest => Choice { usual: flat, starved: Some((nested, threshold)), flat: None },
        _ => Choice { usual: flat, starved: None, flat: None },
    }
}

fn constant_items(kernel: &Kernel, loops: &[usize]) -> Option<i64> {
    loops.iter().try_fold(1_i64, |product, &index| product.checked_mul(kernel.constant_trips(index)?))
}

/// The loops that no launch shares out.
pub fn sequential_loops(kernel: &Kernel, disabled: &[Optimisation]) -> Vec<usize> {
    let Choice { usual, starved, .. } = choose_levels(Nesting::new(kernel, disabled, true));
    let is_long =
        |index: usize| kernel.constant_trips(index).is_none_or(|trips| trips > crate::unroll::LONGEST_DEMOTED);
    let helps_few =
        |index: usize| starved.as_ref().is_some_and(|(it, _)| it.group_of(index).is_some() && is_long(index));
    (0..kernel.loops.len()).filter(|&index| usual.group_of(index).is_none() && !helps_few(index)).collect()
}

/// The optimisations whose versions a very long kernel does without. Each would take minutes to assemble.
pub fn spared(kernel: &Kernel) -> &'static [Optimisation] {
    let is_long = kernel.code.loops.iter().map(|each| each.instructions).sum::<u32>() > MOST_VERSIONED_INSTRUCTIONS;
    if is_long { &[Optimisation::Widen, Optimisation::Specialise, Optimisation::Interior] } else { &[] }
}

/// The one version with the least code.
pub fn simplest(kernel: &Kernel, disabled: &[Optimisation]) -> Schedule {
    let nesting = Nesting::new(kernel, disabled, true);
    let mut schedule = finish(nesting, choose_levels(nesting).usual);
    tables::choose(nesting, &mut schedule, false);
    schedule
}

/// The version with the least code in which each thread has whole iterations of the outermost nest.
pub fn flat(kernel: &Kernel, disabled: &[Optimisation]) -> Schedule {
    let nesting = Nesting::new(kernel, disabled, true);
    finish(nesting, levels::assign(nesting, InnerLoops::Sequential))
}

/// Those of [`versions`] that pass tiles through shared memory.
pub fn staged_versions(kernel: &Kernel, disabled: &[Optimisation]) -> Vec<Version> {
    let is_staged = |it: &Version| it.schedule.groups.iter().any(|group| matches!(group.layout, Layout::Staged(_)));
    versions(kernel, disabled).into_iter().filter(is_staged).collect()
}

/// The best first. The last has no guard.
pub fn versions(kernel: &Kernel, disabled: &[Optimisation]) -> Vec<Version> {
    let nesting = Nesting::new(kernel, disabled, true);
    let Choice { usual, starved, flat } = choose_levels(nesting);
    let mut versions = staging::versions(nesting);
    // What staging leaves to the other versions is too small to spare any threads.
    let spares_threads = versions.is_empty();
    if let Some((schedule, threshold)) = starved {
        versions.push(Version { guard: vec![Condition::Starves(threshold)], schedule: tune(nesting, schedule, false) });
    }
    if let Some(flat) = flat.filter(|_| nesting.is_relaxed && nesting.allows(Optimisation::Specialise)) {
        versions.extend(short_rows::guard(kernel, &flat, &usual).map(|guard| Version { guard, schedule: flat }));
    }
    let plain = tune(nesting, usual, spares_threads);
    versions.extend(tiles::wide(nesting, &plain).filter(|_| spares_threads));
    versions.push(Version { guard: Vec::new(), schedule: plain });
    let finished = versions.into_iter().map(|each| Version { schedule: finish(nesting, each.schedule), ..each });
    let mut versions = Vec::from_iter(finished.flat_map(|version| with_tables(nesting, version)));
    versions.iter_mut().for_each(|it| it.schedule.cached = caching::choose(nesting, &it.schedule));
    versions.into_iter().flat_map(|version| with_tested_accesses(nesting, version)).collect()
}

/// A version that has a guard as it is takes on the tests; the last one gets a twin.
fn with_tested_accesses(nesting: Nesting, mut version: Version) -> Vec<Version> {
    let has_layout = |is_wanted: fn(&Layout) -> bool| version.schedule.groups.iter().any(|it| is_wanted(&it.layout));
    let is_wide = has_layout(|it| matches!(it, Layout::Wide(_)));
    if has_layout(|it| matches!(it, Layout::Staged(_))) {
        return vec![version];
    }
    let loads = order::choose(nesting, &mut version.schedule, nesting.kernel.routine.is_none());
    let mut tested = version.clone();
    if let Some((early_loads, tests)) = loads {
        tested.schedule.early_loads = early_loads;
        tested.guard.extend(tests.into_iter().map(Condition::NotNegative));
    }
    if let Some((fields, tests)) = fields::choose(nesting, &version.schedule).filter(|_| !is_wide) {
        tested.schedule.fields = fields;
        tested.guard.extend(tests);
    }
    if version.guard.is_empty() && !tested.guard.is_empty() { vec![tested, version] } else { vec![tested] }
}

/// Chooses how each thread runs its iterations.
fn tune(nesting: Nesting, mut schedule: Schedule, spares_threads: bool) -> Schedule {
    schedule.chunks = chunks::choose(nesting, &schedule);
    schedule.records = records::choose(nesting, &schedule);
    schedule.slabs = slabs::choose(nesting, &schedule);
    if !schedule.records.is_empty() || schedule.chunks.iter().any(|each| !each.transposed.is_empty()) {
        return Schedule { block: Block::AtMost(BLOCK), ..schedule };
    }
    let code = &nesting.kernel.code;
    let stores = |id| code.references_in(id).any(|each| each.access.write && each.is_common());
    let recurrences = Vec::from_iter(schedule.chunks.iter().map(|each| each.id).filter(|&id| stores(id)));
    // Recurrences are few, and jamming would leave too few threads.
    let may_jam = |group: &Group| !recurrences.iter().any(|&id| code.is_within(Some(id), nesting.at(group.last()).id));
    for group in schedule.groups.iter_mut().filter(|group| group.levels.has_lanes() && may_jam(group)) {
        jam::choose(nesting, group);
        tiles::improve(nesting, group);
        if group.levels.has_gangs() && !spares_threads {
            group.jam.fill(1);
        }
        // Jamming has many loads in flight as it is.
        let is_jammed = |id| group.width() > 1 && code.is_within(Some(id), nesting.at(group.last()).id);
        schedule.chunks.retain(|each| !is_jammed(each.id));
    }
    schedule
}

/// Adds the steps that suit any schedule.
fn finish(nesting: Nesting, schedule: Schedule) -> Schedule {
    let (kernel, outer) = (nesting.kernel, schedule.gang_group());
    let reduces =
        !kernel.reductions.is_empty() || outer.is_some_and(|it| !nesting.at(it.loops[0]).reductions.is_empty());
    let is_grid = outer.is_some_and(|group| group.is_grid(kernel) && group.width() < 8);
    // Shared memory has no room for a queue beside tables or tiles.
    let is_sparing = nesting.is_relaxed
        && (0..kernel.loops.len()).all(|index| !kernel.loops[index].checked && !nesting.is_sequential(index))
        && kernel.tallies.is_empty()
        && kernel.loops[0].summed_arrays.is_empty()
        && matches!(schedule.block, Block::Usually(_));
    Schedule {
        block: match schedule.block {
            Block::Usually(_) => Block::Usually(if reduces || is_grid { WIDE_BLOCK } else { BLOCK }),
            fixed => fixed,
        },
        queues: kernel.appends && is_sparing && nesting.allows(Optimisation::Append),
        // Gangs that prefetch gain less from one more of them than they lose by spills.
        registers: (nesting.allows(Optimisation::Registers) && schedule.slabs.is_none())
            .then(|| registers(kernel, &schedule)),
        unrolls_searches: nesting.allows(Optimisation::Unroll),
        shares_divisions: nesting.allows(Optimisation::Divide),
        ..schedule
    }
}

fn registers(kernel: &Kernel, schedule: &Schedule) -> Registers {
    let is_tuned = !schedule.chunks.is_empty() || schedule.groups.iter().any(|group| group.width() > 1);
    let is_looping = kernel.loops.iter().any(|each| each.body.has_sequential_loop || each.calls.is_some());
    match (is_tuned, is_looping) {
        (true, _) => Registers::Needed,
        (false, false) => Registers::Straight,
        (false, true) => Registers::Looping,
    }
}

/// Whether the lanes scatter additions, so that several may well hit one element.
fn combines(nesting: Nesting, schedule: &Schedule) -> bool {
    let Some(group) = schedule.groups.iter().find(|group| group.levels.has_lanes()) else { return false };
    let lanes = nesting.at(group.loops[group.lanes()]).id;
    let mut updates = nesting.kernel.code.references_in(lanes).filter(|each| each.facts.is_atomic);
    nesting.may_tally() && updates.any(|each| matches!(each.stride(lanes), Stride::Irregular | Stride::Constant(0)))
}

/// Tables in shared memory pay only if the arrays fit, which a launch may have to test.
fn with_tables(nesting: Nesting, mut version: Version) -> Vec<Version> {
    let (kernel, mut fitting) = (nesting.kernel, version.clone());
    let is_wide = version.schedule.groups.iter().any(|group| matches!(group.layout, Layout::Wide(_)));
    let mut room: Vec<Poly> = tables::choose(nesting, &mut fitting.schedule, true);
    if nesting.may_tally() && fitting.schedule.tables.is_empty() && matches!(version.schedule.block, Block::Usually(_))
    {
        (fitting.schedule.tallies, fitting.schedule.block) = (true, Block::Usually(TALLY_BLOCK));
        room.extend(kernel.tally_bytes.as_ref().map(|bytes| -bytes + TALLY_BYTES as i64));
    }
    tables::choose(nesting, &mut version.schedule, false);
    if combines(nesting, &version.schedule) {
        version.schedule.combines = true;
        version.schedule.chunks.clear();
        for group in &mut version.schedule.groups {
            (group.jam, group.layout) = (vec![1; group.jam.len()], Layout::Interleaved);
        }
    }
    // Without its tables, the version that is widened for them would be the plain one.
    let is_redundant = version.schedule.combines && !version.guard.is_empty() && is_wide;
    if room.iter().any(|each| each.as_constant().map_or(!kernel.code.is_known_at_launch(each), |spare| spare < 0)) {
        return if is_redundant { Vec::new() } else { vec![version] };
    }
    room.retain(|each| each.as_constant().is_none());
    let always_fits = room.is_empty();
    fitting.guard.extend(room.into_iter().map(Condition::NotNegative));
    if always_fits || is_redundant { vec![fitting] } else { vec![fitting, version] }
}
