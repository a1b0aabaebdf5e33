//! Combining partial results: in a team by shuffles, and across gangs by the last one to finish.
//! The order is fixed by the launch's shape, so a result does not vary from run to run.

use super::storage::Placed;
use super::tables::WarpTables;
use super::team::{self, Team};
use crate::instance::Instance;
use crate::parameters;
use gangway_directives::ReductionOp;
use gangway_inspect::code::reduction::{Accumulator, Leaf, Recipe};
use gangway_link::neutral;
use gangway_llvm::{AtomicOp, Builder, Module, Type, Value};
use gangway_target::gpu::{ARRAY_RESULTS_AT_ONCE, RESULTS_AT_ONCE};

/// The combination of the values of all the team's threads, in each of them.
pub(super) fn across(
    module: &Module,
    at: &Builder,
    team: Team,
    (leaf, op): (Leaf, ReductionOp),
    value: Value,
) -> Value {
    let (ty, leaf) = (leaf.ty, Leaf { offset: 0, ..leaf });
    let define = |at: &Builder, parameters: &[Value]| {
        let (size, warp) = (parameters[1], Value::i32(team::warp()));
        let (lane, mask) = team::lane_and_mask(module, at, size);
        let exchange = |value: Value, mask: Value, distance: i32| {
            leaf.combine(
                module,
                at,
                op,
                value,
                team::shuffle(module, at, mask, value, at.xor(lane, Value::i32(distance))),
            )
        };
        let distances = (0..team::warp().ilog2()).map(|bit| 1 << bit);
        let in_whole_warp = |value: Value| {
            distances.clone().fold(value, |value, distance| exchange(value, team::all_lanes(), distance))
        };
        let in_part = |mask: Value| {
            distances.clone().fold(parameters[0], |value, distance| {
                at.choose(at.ugt(size, Value::i32(distance)), || exchange(value, mask, distance), || value)
            })
        };
        let in_parts =
            || at.choose(team::warp_is_together(module, at), || in_part(team::all_lanes()), || in_part(mask));
        let of_warp = at.choose(at.ult(size, warp), in_parts, || in_whole_warp(parameters[0]));
        let of_block = || {
            let partials = team::shared(module, module.size_of(ty) * team::warp() as u64);
            let own = at.element(ty, partials, at.udiv(Team::Gang.rank(module, at), warp));
            at.when(at.eq(lane, Value::i32(0)), || _ = at.store(of_warp, own));
            team::block_barrier(module, at);
            let partial = at.choose(
                at.ult(lane, at.udiv(size, warp)),
                || at.load(ty, at.element(ty, partials, lane)),
                || leaf.identity(at, op),
            );
            team::block_barrier(module, at);
            in_whole_warp(partial)
        };
        Some(at.choose(at.ugt(size, warp), of_block, || of_warp))
    };
    let function =
        team::helper(module, &format!("gw.reduce.{op:?}.{leaf:?}"), Type::function(ty, &[ty, Type::i32()]), define);
    at.call(function, &[value, team.size(module, at)])
}

/// Ends a loop that `around` shared out among teams like `within`, whose threads all hold the same partial result.
pub fn combine_in_team(module: &Module, at: &Builder, accumulator: &Accumulator, around: Team, within: Team) {
    let (recipe, op) = (&accumulator.recipe, accumulator.recipe.plan.op);
    recipe.for_all_leaves(at, accumulator.count(), |leaf, offset| {
        let mut value = at.load(leaf.ty, at.offset(accumulator.private, offset));
        if around != within {
            value = across(
                module,
                at,
                around,
                (leaf, op),
                at.select(within.is_leader(module, at), value, leaf.identity(at, op)),
            );
        }
        recipe.fold(module, at, leaf, at.offset(accumulator.target(), offset), value);
    });
}

enum OwnResult {
    /// Leads to a variable, wherever that is placed.
    Variable(Value),
    Tables(WarpTables),
}

/// A reduction across gangs.
pub struct GangResult {
    own: OwnResult,
    target: Value,
    count: Value,
    recipe: Recipe,
}

impl GangResult {
    pub fn start(prologue: &Builder, accumulator: &Accumulator) -> Self {
        accumulator.recipe.initialise(prologue, accumulator.private, accumulator.count());
        // An offset by nothing that the builder cannot fold, so that it follows when the accumulator is replaced.
        let private = prologue.offset(accumulator.private, prologue.freeze(Value::i64(0)));
        Self::new(OwnResult::Variable(private), accumulator)
    }

    /// The tables take the accumulator's place.
    pub fn in_tables((tables, accumulator): (WarpTables, Accumulator)) -> Self {
        let result = Self::new(OwnResult::Tables(tables), &accumulator);
        accumulator.dissolve();
        result
    }

    fn new(own: OwnResult, accumulator: &Accumulator) -> Self {
        Self { own, target: accumulator.target(), count: accumulator.count(), recipe: accumulator.recipe.clone() }
    }
}

/// Tables are cleared at the second builder, which comes after all storage has its place.
pub fn combine_gangs(
    module: &Module,
    instance: &Instance,
    [prologue, cleared]: [&Builder; 2],
    results: &[GangResult],
    placed: &mut Placed,
) {
    let offsets: Vec<Value> = results
        .iter()
        .filter_map(|each| placed.scratch[0].reserve(prologue, each.recipe.bytes(prologue, each.count)))
        .collect();
    let stride = placed.scratch[0].bytes;
    for result in results {
        if let OwnResult::Tables(tables) = &result.own {
            tables.clear(module, cleared);
            Team::Gang.meet(module, cleared);
        }
    }
    for last in instance.returns().into_iter().filter(|_| !results.is_empty()) {
        let at = &Builder::before(last);
        let (gang, gangs) = team::gang_number(module, at);
        let threads = Team::Gang.threads(module, at);
        let partial = |gang: Value, start: Value, offset: Value| {
            at.offset(parameters::scratch(at, 0), at.add(at.mul(gang, stride), at.add(start, offset)))
        };
        let fence = || at.call_named(module, neutral::FENCE, Type::void(), &[]);
        Team::Gang.meet(module, at);
        for (result, &start) in results.iter().zip(&offsets) {
            result.recipe.for_each_leaf(at, threads, result.count, |leaf, offset| {
                let own = match &result.own {
                    OwnResult::Variable(private) => at.load(leaf.ty, at.offset(*private, offset)),
                    OwnResult::Tables(tables) => tables.total(module, at, offset),
                };
                at.store(own, partial(gang, start, offset));
            });
        }
        at.when(
            at.ult(threads.0, results.iter().fold(Value::i64(1), |most, result| at.smax(most, result.count))),
            || _ = fence(),
        );
        Team::Gang.meet(module, at);
        let counter = parameters::finished_gangs(at);
        let count_in = || {
            let earlier = at.atomic(AtomicOp::LLVMAtomicRMWBinOpAdd, counter, Value::i32(1));
            fence();
            earlier
        };
        let earlier =
            Team::Gang.broadcast(module, at, at.choose(Team::Gang.is_leader(module, at), count_in, || Value::i32(0)));
        at.when(at.eq(at.add(at.zext(earlier, Type::i64()), Value::i64(1)), gangs), || {
            for (result, &start) in results.iter().zip(&offsets) {
                let (recipe, op) = (&result.recipe, result.recipe.plan.op);
                let at_once = if result.count.as_int() == Some(1) { RESULTS_AT_ONCE } else { ARRAY_RESULTS_AT_ONCE };
                let over_gangs = |(first, step): (Value, Value), leaf: Leaf, offset: Value| {
                    let add = |[gang, sum]: [Value; 2]| {
                        let read = |ahead: i64| {
                            let next = at.add(gang, at.mul(step, Value::i64(ahead)));
                            let exists = at.ult(next, gangs);
                            let value = at.load(leaf.ty, partial(at.select(exists, next, gang), start, offset));
                            at.select(exists, value.volatile(), leaf.identity(at, op))
                        };
                        let values: Vec<Value> = (0..at_once).map(read).collect();
                        let sum = values.into_iter().fold(sum, |sum, value| leaf.combine(module, at, op, sum, value));
                        [at.add(gang, at.mul(step, Value::i64(at_once))), sum]
                    };
                    at.iterate([first, leaf.identity(at, op)], |[gang, _]| at.ult(gang, gangs), add)[1]
                };
                // Threads share the gangs of a scalar, and the elements of an array.
                if result.count.as_int() == Some(1) {
                    recipe.for_all_leaves(at, result.count, |leaf, offset| {
                        let total = across(module, at, Team::Gang, (leaf, op), over_gangs(threads, leaf, offset));
                        at.when(Team::Gang.is_leader(module, at), || {
                            recipe.fold(module, at, leaf, at.offset(result.target, offset), total)
                        });
                    });
                } else {
                    recipe.for_each_leaf(at, threads, result.count, |leaf, offset| {
                        recipe.fold(
                            module,
                            at,
                            leaf,
                            at.offset(result.target, offset),
                            over_gangs((Value::i64(0), Value::i64(1)), leaf, offset),
                        );
                    });
                }
            }
            at.when(Team::Gang.is_leader(module, at), || _ = at.store(Value::i32(0), counter));
        });
    }
}
