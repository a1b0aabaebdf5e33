//! Lowering for a GPU: a gang is a block, a worker a row of its threads, and a vector lane a thread.
//!
//! Every thread runs all the code. Outside a vector loop the threads of a [`Team`] compute the same values, and
//! their leader alone does what has an effect. The result is right for any launch shape that the ABI allows.

mod barriers;
mod caching;
mod calls;
pub mod chain;
mod chunks;
mod combining;
mod companions;
mod device_module;
mod loops;
mod matrix;
mod opened;
mod queue;
mod records;
mod reductions;
mod single;
mod slabs;
mod staging;
mod storage;
mod subscripts;
mod tables;
mod targets;
mod team;
mod tiles;
mod wide;

use crate::instance::Instance;
use crate::tally::Table;
use crate::{checks, guards, transform};
pub use calls::SequentialCopies;
pub use companions::{divert, prepend};
pub use device_module::{DeviceCode, HostGlobal};
use gangway_directives::{Diagnostic, Level, Span};
use gangway_inspect::Unit;
use gangway_inspect::code::effects::has_effect;
use gangway_inspect::code::markers::{Fragment, Scope};
use gangway_inspect::code::masks::pure_loops;
use gangway_inspect::code::memory::{base_of, written_address};
use gangway_inspect::code::model::UNCHANGING;
use gangway_inspect::code::recompute::Recomputer;
use gangway_inspect::code::reduction::{ACCUMULATOR, Accumulator};
use gangway_ir::{Group, Layout, Levels, Registers, Schedule};
use gangway_link::neutral;
use gangway_llvm::{Block, Builder, Module, Value};
use gangway_target::gpu::{MOST_WORKERS, QUEUE_BYTES, SEARCH_STEPS, TALLY_BYTES};
use std::collections::HashMap;
use team::Team;

pub struct Lowered {
    /// Bytes for each gang, worker and lane, as values of the lowered function.
    pub scratch: [Value; 3],
    pub max_workers: u32,
    pub reduces: bool,
}

/// Which team runs each part of a function.
struct Teams {
    outermost: Team,
    /// The bodies of shared-out loops, each before those inside it.
    bodies: Vec<(Fragment, Team)>,
}

impl Teams {
    fn scopes(&self) -> Vec<(Scope, Team)> {
        self.bodies.iter().map(|&(fragment, team)| (fragment.scope(), team)).collect()
    }

    fn by_block(&self) -> impl Fn(Block) -> Team + use<> {
        let inner: HashMap<Block, Team> = self
            .scopes()
            .into_iter()
            .flat_map(|(scope, team)| scope.blocks.into_iter().map(move |block| (block, team)))
            .collect();
        let outermost = self.outermost;
        move |block| inner.get(&block).copied().unwrap_or(outermost)
    }
}

pub fn lower(
    unit: &Unit,
    instance: &mut Instance,
    schedule: &Schedule,
    sequential: &SequentialCopies,
    span: &Span,
) -> Result<Lowered, Diagnostic> {
    let fields = schedule.fields.iter().map(|&(id, residue)| (instance.table.accesses[id.0], Some(residue)));
    transform::addresses::share(unit.module, instance.function, &fields.collect());
    transform::make_loads_early(instance, &schedule.early_loads);
    let (module, prologue, plan) = (unit.module, instance.prologue(), &instance.plan.clone());
    if plan.routine.is_none() {
        instance.gather_reductions(module, &prologue, schedule, span)?;
    }
    for load in instance.function.instructions() {
        load.metadata(UNCHANGING).inspect(|&mark| load.set_metadata("invariant.load", Some(mark)));
    }
    for (each, _) in instance
        .nest
        .loops
        .iter()
        .zip(&plan.loops)
        .filter(|(_, plan)| schedule.unrolls_searches && plan.body.has_search)
    {
        pure_loops(&each.shape.scope())
            .iter()
            .filter(|each| each.is_short())
            .for_each(|each| each.unroll(SEARCH_STEPS));
    }
    let cache = |cached| caching::SharedCopy::start(module, instance, &prologue, cached, &schedule.groups[0]);
    let copy = schedule.cached.as_ref().map(cache);
    let tables = if schedule.tallies { start_tallies(module, instance, &prologue) } else { Vec::new() };
    instance.dissolve_sequential_reductions(schedule, |group, index| group.loops[0] == index);
    let summed = tables::start(module, instance, &prologue, schedule);
    instance
        .nest
        .tallies
        .iter()
        .filter(|_| schedule.combines)
        .for_each(|each| combining::combine(module, &instance.nest, schedule, &each.updates));
    let queue = schedule.queues.then(|| queue::Queue::start(module, instance)).flatten();
    let is_whole_warp = prologue.freeze(Value::bool(false));
    let transposed_bytes = chunks::tile_bytes(&plan.code, &schedule.chunks);
    let tiles = (transposed_bytes > 0).then(|| (team::shared(module, transposed_bytes), transposed_bytes));
    for chunking in &schedule.chunks {
        chunks::Chunker { module, instance, chunking, is_whole_warp, tiles }.rewrite();
    }
    for record in &schedule.records {
        records::gather(module, instance, record, instance.nest.loops[schedule.groups[0].last()].shape, is_whole_warp);
    }
    transform::round_marked_products(module, instance.function);
    if unit.is_fortran() {
        instance.nest.loops.iter().for_each(|each| subscripts::widen(each.shape));
    }
    let (outermost, levels) = match plan.routine {
        Some((Level::Vector, _)) => (Team::Worker, Levels::VECTOR),
        Some(_) => (Team::Gang, Levels::WORKER | Levels::VECTOR),
        None if (schedule.levels - Levels::GANG).is_empty() => (Team::Lane, Levels::empty()),
        None => (Team::Gang, schedule.levels),
    };
    let inside = |group: &Group, around: Team| match group.levels {
        own if own.has_lanes() || own.has_workers() && !levels.has_lanes() => Team::Lane,
        own if own.has_workers() => Team::Worker,
        _ => around,
    };
    let mut nesting: Vec<(Team, Team)> = Vec::new();
    for group in &schedule.groups {
        let mut ancestors = std::iter::successors(plan.loops[group.loops[0]].parent, |&index| plan.loops[index].parent);
        let enclosing =
            ancestors.find_map(|index| schedule.groups.iter().position(|outer| outer.loops.contains(&index)));
        let around = enclosing.map_or(outermost, |position| nesting[position].1);
        nesting.push((around, inside(group, around)));
    }

    let mut owners: Vec<(Accumulator, Team)> =
        instance.nest.accumulators.iter().map(|each| (each.clone(), outermost)).collect();
    let mut teams = Teams { outermost, bodies: Vec::new() };
    for (group, &(around, within)) in schedule.groups.iter().zip(&nesting).rev() {
        let first = &instance.nest.loops[group.loops[0]];
        let is_whole_kernel = plan.single_nest && plan.loops[group.loops[0]].parent.is_none();
        let meets = !is_whole_kernel
            && around != within
            && first.shape.scope().instructions().into_iter().any(changes_common_memory);
        let [before, after] =
            [first.shape.preheader().terminator(), checks::after_loop(first.shape)].map(Builder::before);
        for accumulator in &first.accumulators {
            accumulator.recipe.initialise(&before, accumulator.private, accumulator.count());
        }
        if meets {
            around.meet(module, &before);
        }
        teams.bodies.insert(0, (loops::share_out(module, instance, group, around, is_whole_warp), within));
        if meets {
            around.meet(module, &after);
        }
        for accumulator in &first.accumulators {
            reductions::combine_in_team(module, &after, accumulator, around, within);
            owners.push((accumulator.clone(), within));
        }
    }
    teams.bodies.extend(queue.iter().flat_map(|it| &it.flushes).map(|&flush| (flush, Team::Lane)));
    for table in &tables {
        table.take_updates(module, instance.function, Some(Team::Gang.threads(module, &prologue).0));
    }
    calls::fit_to_teams(unit, instance.function, &teams, sequential, span)?;
    let results = instance.nest.accumulators.iter().map(|each| reductions::GangResult::start(&prologue, each));
    let results: Vec<_> = results.chain(summed.into_iter().map(reductions::GangResult::in_tables)).collect();
    let ready = prologue.freeze(Value::null());
    let staged = |group: &Group| if let Layout::Staged(it) = &group.layout { staging::shared_bytes(it) } else { 0 };
    let taken = transposed_bytes
        + schedule.cached.as_ref().map_or(0, |cached| cached.bytes.into())
        + schedule.records.iter().map(records::shared_bytes).sum::<u64>()
        + if queue.is_some() { QUEUE_BYTES } else { 0 }
        + schedule.groups.iter().map(staged).sum::<u64>()
        + if tables.is_empty() { 0 } else { TALLY_BYTES };
    let mut placed = storage::place(module, instance, &instance.prologue(), &teams, owners, taken);
    single::answer_as_one_thread(instance.function, &teams);
    single::guard_effects(unit, instance.function, &teams, &placed);
    reductions::combine_gangs(module, instance, [&prologue, &Builder::before(ready)], &results, &mut placed);
    for table in &tables {
        let threads = Team::Gang.threads(module, &prologue);
        table.clear(&prologue, threads);
        Team::Gang.meet(module, &prologue);
        for at in instance.returns().into_iter().map(Builder::before) {
            Team::Gang.meet(module, &at);
            table.flush(&at, threads);
        }
    }
    schedule.slabs.iter().for_each(|each| slabs::prefetch(module, instance, &prologue, each));
    copy.inspect(|copy| copy.fill(module, &prologue));
    queue.inspect(|queue| queue.clear(module, &prologue));
    barriers::drop_needless(instance.function, plan.routine.is_none(), &placed.unshared);
    schedule.registers.inspect(|&each| {
        instance.function.set_property(
            neutral::REGISTERS_ATTRIBUTE,
            match each {
                Registers::Needed => neutral::registers::NEEDED,
                Registers::Straight => neutral::registers::STRAIGHT,
                Registers::Looping => neutral::registers::LOOPING,
            },
        )
    });
    let calls_routines = plan.calls.is_some() || plan.loops.iter().any(|each| each.calls.is_some());
    let max_workers = if placed.limits_workers || calls_routines { MOST_WORKERS } else { 0 };
    Ok(Lowered { scratch: placed.finish(module), max_workers, reduces: !results.is_empty() || !tables.is_empty() })
}

/// How many threads a group can keep busy, or for a staged one how many gangs; `None` if the host cannot tell.
pub fn work_items(at: &Builder, instance: &Instance, group: &Group, estimate: &mut Recomputer) -> Option<Value> {
    let trips = instance.trips(group, estimate)?;
    Some(match &group.layout {
        Layout::Staged(staging) => crate::numbering::product(at, &staging::tile_counts(at, group, staging, &trips)),
        Layout::Wide(widening) => {
            let anchor = guards::try_evaluate(at, &instance.table, &widening.anchor.0, estimate)?;
            let tiles = wide::WideTiles::new(at, group, widening, anchor, &trips);
            at.add(tiles.tiles(), tiles.left_over())
        }
        _ => tiles::work_items(at, group, &trips),
    })
}

/// Puts a table in shared memory for each tally, with up to a copy for each lane of a warp.
fn start_tallies(module: &Module, instance: &Instance, prologue: &Builder) -> Vec<Table> {
    let bytes = TALLY_BYTES / instance.nest.tallies.len().next_power_of_two() as u64;
    let start =
        |tally| Table::new(module, prologue, tally, (team::shared(module, bytes), bytes), team::warp().ilog2().into());
    instance.nest.tallies.iter().map(start).collect()
}

/// Whether an instruction changes something other than a reduction's running value.
fn changes_common_memory(instruction: Value) -> bool {
    has_effect(instruction) && !written_address(instruction).is_some_and(|address| base_of(address).calls(ACCUMULATOR))
}

/// Has a load made by this point. Where no store stands in its way, LLVM would move it down into the branch that uses it.
fn keep_loaded(module: &Module, at: &Builder, load: Value) {
    at.call(module.intrinsic("llvm.fake.use", &[]), &[load]);
}
