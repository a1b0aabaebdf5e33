//! The cycles that a multiprocessor spends on a cell, loop by loop and fused, and the tiling that makes those fewest.

use super::grid::{Grid, Member};
use super::meetings;
use super::pipeline::reads;
use gangway_ir::chain::{ACROSS, ALONG, AXES, DEEP, Meeting, Pipeline, Stage, Tiling};
use gangway_target::gpu::{
    BUSY_THREADS, CACHE_BYTES_PER_CYCLE, INSTRUCTIONS_PER_CYCLE, MEMORY_BYTES_PER_CYCLE, MOST_TILE_INSTRUCTIONS,
    REGISTER_BYTES, REGISTERS, warp,
};
use std::collections::BTreeSet;

/// For addresses, and for what one link computes with.
const WORKING_REGISTERS: i64 = 36;
/// More for a solid, whose gangs stall if any thread spills.
const SOLID_REGISTERS: i64 = 16;
/// With more, too few warps run to hide their own latency; with far more they spill.
const EASY_REGISTERS: i64 = 128;
const MOST_REGISTERS: i64 = 200;
/// The rows of a usual tile, over which those around it are spread.
const USUAL_ROWS: f64 = 80.0;
/// Of what neighbouring tiles both load, the share that the cache has lost by then.
const MISSED_SHARE: f64 = 0.3;
/// Few warps overlap their arithmetic and their loads only in part.
const EXPOSED_SHARE: f64 = 0.3;
const ACCESS_INSTRUCTIONS: i64 = 3;
/// In a solid, each access and each link tests its region.
const TEST_INSTRUCTIONS: i64 = 2;
/// What a warp could have done while it waits for the others.
const MEETING_INSTRUCTIONS: i64 = 24;
/// A gang makes one round of loads in this time at best.
const LOAD_CYCLES: f64 = 1400.0;

pub fn bytes_apart(stage: &Stage) -> u32 {
    let moves = |view: &gangway_ir::chain::View| u32::from(!view.reads.is_empty()) + u32::from(view.write.is_some());
    stage.views.iter().filter(|_| !stage.is_thin()).map(|view| view.bytes * moves(view)).sum()
}

fn issue_cycles(instructions: f64) -> f64 {
    instructions / f64::from(warp()) / INSTRUCTIONS_PER_CYCLE
}

pub fn apart(stage: &Stage) -> f64 {
    if stage.is_thin() {
        return 0.0;
    }
    let accesses = stage.views.iter().map(|view| view.accesses.len() as i64).sum::<i64>();
    let instructions = i64::from(stage.instructions) + ACCESS_INSTRUCTIONS * accesses;
    (f64::from(bytes_apart(stage)) / MEMORY_BYTES_PER_CYCLE).max(issue_cycles(instructions as f64))
}

pub struct Estimate {
    pub tiling: Tiling,
    pub meetings: Vec<Meeting>,
    pub resident_gangs: i64,
    pub cycles: f64,
    /// What it loads and stores for each cell.
    pub bytes: u32,
}

/// `None` if no tiling fits in the registers.
pub fn fused(grid: &Grid, members: &[Member], pipeline: &Pipeline) -> Option<Estimate> {
    let flat = |(across, turns)| Tiling { across, deep: 1, warps: 1, turns };
    let solid = |(across, deep, warps)| [1, 2].map(|turns| Tiling { across, deep, warps, turns });
    let tilings: Vec<Tiling> = match grid.rank {
        1 => [(4, 1), (8, 1)].map(flat).into(),
        2 => [(1, 2), (2, 2), (1, 1), (2, 1), (4, 1), (4, 2)].map(flat).into(),
        _ => [(1, 1, 16), (1, 2, 8), (1, 2, 16), (1, 3, 8), (1, 4, 8), (2, 2, 16)].map(solid).concat(),
    };
    let estimates = tilings.into_iter().filter_map(|tiling| estimate(grid, members, pipeline, tiling));
    estimates.min_by(|a, b| a.cycles.total_cmp(&b.cycles))
}

fn estimate(grid: &Grid, members: &[Member], pipeline: &Pipeline, tiling: Tiling) -> Option<Estimate> {
    let (threads, cells) = (i64::from(warp()) * tiling.warps, tiling.across * tiling.deep);
    let ([width, depth], is_solid) = (tiling.tile(pipeline.halo, warp()), grid.rank == AXES);
    (2 * width >= warp().into() && 2 * depth >= tiling.warps * tiling.deep).then_some(())?;
    let bytes_of = |generation: usize| i64::from(grid.fields[pipeline.generations[generation].field].bytes);
    let test = if is_solid { TEST_INSTRUCTIONS } else { 0 };
    // For one lane and turn.
    let (mut held_bytes, mut instructions, mut loaded) = (0, 0, 0.0);
    let (mut least_loaded, mut stored) = (0, 0);
    for (index, generation) in pipeline.generations.iter().enumerate() {
        let (Some(needed), bytes) = (generation.needed, bytes_of(index)) else { continue };
        let (kept, access) = (bytes * generation.kept * cells, ACCESS_INSTRUCTIONS * (bytes / 8).max(1) + test);
        held_bytes += kept;
        instructions += kept / i64::from(REGISTER_BYTES) / tiling.turns;
        if generation.producer.is_none() {
            held_bytes += (2 * tiling.turns * bytes + if is_solid { REGISTER_BYTES.into() } else { 0 }) * cells;
            instructions += access * cells;
            let bytes = if generation.outside.is_none() { bytes } else { 0 };
            loaded += (bytes * cells) as f64 * (1.0 + needed.spread(ALONG) as f64 / USUAL_ROWS);
            least_loaded += bytes;
        } else if generation.is_stored && !grid.fields[generation.field].is_work {
            instructions += access * cells;
            stored += bytes;
        }
    }
    let mut shuffled = BTreeSet::new();
    for (link, (task, member)) in pipeline.tasks.iter().zip(members).enumerate() {
        if task.needed.is_none() || member.stage.is_thin() {
            continue;
        }
        instructions += (i64::from(member.stage.instructions) + 1 + test) * cells;
        for (input, cell) in reads(grid, member, link, task).into_iter().filter(|(_, cell)| cell[ACROSS] != 0) {
            if shuffled.insert((input, cell[ACROSS], cell[DEEP], task.lag - cell[ALONG])) {
                instructions += 2 * bytes_of(input) / i64::from(REGISTER_BYTES) * cells;
            }
        }
    }
    let registers =
        WORKING_REGISTERS + held_bytes / i64::from(REGISTER_BYTES) + if is_solid { SOLID_REGISTERS } else { 0 };
    let resident_gangs = (REGISTERS / (registers * threads)).min(BUSY_THREADS / threads);
    (registers <= MOST_REGISTERS && resident_gangs > 0).then_some(())?;
    let meetings = if is_solid { meetings::of(grid, members, pipeline, tiling)? } else { Vec::new() };
    let words = |meeting: &Meeting| meeting.bytes / threads / i64::from(REGISTER_BYTES);
    instructions += meetings.iter().map(|meeting| MEETING_INSTRUCTIONS + 2 * words(meeting)).sum::<i64>();
    (4 * tiling.turns * instructions <= MOST_TILE_INSTRUCTIONS.into()).then_some(())?;

    let per_cell = threads as f64 / (width * depth) as f64;
    let (loaded, least_loaded, stored) = (loaded * per_cell, least_loaded as f64, stored as f64);
    let memory = (least_loaded + MISSED_SHARE * (loaded - least_loaded) + stored) / MEMORY_BYTES_PER_CYCLE;
    let memory = memory.max((loaded + stored) / CACHE_BYTES_PER_CYCLE);
    let turns = 1.0 + (pipeline.turns[1] - pipeline.turns[0]) as f64 / USUAL_ROWS;
    let wait = LOAD_CYCLES * turns / (resident_gangs * tiling.turns * width * depth) as f64;
    let memory = if is_solid { memory.max(wait) } else { memory };
    let issue = issue_cycles(instructions as f64 * per_cell * turns);
    let crowding = (registers as f64 / EASY_REGISTERS as f64).max(1.0).sqrt();
    let cycles = (memory.max(issue) + EXPOSED_SHARE * memory.min(issue)) * crowding;
    Some(Estimate { tiling, meetings, resident_gangs, cycles, bytes: (least_loaded + stored) as u32 })
}
