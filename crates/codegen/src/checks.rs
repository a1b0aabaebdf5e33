//! Showing `-fsanitize=acc` where a GPU kernel's iterations and locals begin and end.
//!
//! The checker gives each gang one thread, so iterations run one after another and these marks tell them apart.

use crate::instance::Instance;
use gangway_abi::UnitOptions;
use gangway_abi::check::kind;
use gangway_directives::{Dialect, ReductionOp, Span};
use gangway_front::table::LoopMode;
use gangway_inspect::Unit;
use gangway_inspect::code::counted::CountedLoop;
use gangway_inspect::code::markers::Scope;
use gangway_inspect::code::memory::{Uses, alloca_bytes, alloca_size, base_of};
use gangway_inspect::code::model::ParallelLoop;
use gangway_inspect::code::names::{local_name, source_of};
use gangway_inspect::code::reduction::{ACCUMULATOR, Accumulator};
use gangway_ir::Schedule;
use gangway_link::neutral;
use gangway_llvm::{Builder, Cfg, Points, Type, VARIABLE_NAMES, Value};

pub fn mark(unit: &Unit, instance: &Instance, schedule: &Schedule, in_kernels: bool, span: &Span) {
    if !unit.options.contains(UnitOptions::SANITIZE) {
        return;
    }
    let (module, plan, mut points) = (unit.module, &instance.plan, Points::new(unit.module));
    let language = if unit.is_fortran() { kind::FORTRAN } else { 0 };
    instance.function.set_property(neutral::CHECKED_ATTRIBUTE, "");
    crate::instrument::announce_on_device(unit, instance, span);
    mark_locals(unit, instance, plan.routine.is_some(), |local, name| points.at(local, name, language));
    for (index, (each, facts)) in instance.nest.loops.iter().zip(&plan.loops).enumerate() {
        let group = schedule.group_of(index);
        let is_declared = facts.gpu.mode.map_or(!in_kernels, |mode| mode == LoopMode::Independent)
            && facts.depth_in_directive < facts.gpu.depth.max(1);
        // The loops of a group become one, whose body starts where the first one's does.
        if !is_declared || group.is_some_and(|group| group.loops[0] != index) {
            continue;
        }
        let (shape, levels) = (each.shape, group.map_or(0, |group| group.levels.bits()) << kind::LEVEL_SHIFT);
        let begin = |point: Value| {
            shape.before().call_named(module, neutral::CHECK_LOOP, Type::void(), &[point, shape.trips()])
        };
        let end = |at: Builder| at.call_named(module, neutral::CHECK_LOOP_END, Type::void(), &[]);
        // Finding reductions is the job of `kernels`.
        for (update, clause) in missing_reductions(unit, each, facts.line).into_iter().filter(|_| !in_kernels) {
            begin(points.at(update, &clause, levels | language));
            end(shape.before());
        }
        let file = shape.header.terminator().file();
        begin(points.on_line(&file, facts.line, "", levels | language));
        shape.at_start().call_named(module, neutral::CHECK_ITERATION, Type::void(), &[]);
        end(shape.after());
    }
}

/// The first instruction that is no part of a loop, for the checker too.
pub fn after_loop(shape: CountedLoop) -> Value {
    let first = shape.exit().first_non_phi();
    first.next().filter(|_| first.calls(neutral::CHECK_LOOP_END)).unwrap_or(first)
}

/// For each reduction that no clause on the loop or around it names: its update, and the clause's text.
fn missing_reductions(unit: &Unit, each: &ParallelLoop, line: u32) -> Vec<(Value, String)> {
    // The loop may stand for OpenMP's threads, of which `single` or `critical` lets one at a time make an update.
    let is_openmp = unit.table.constructs.iter().any(|it| it.span.line == line && it.dialect == Dialect::OpenMp);
    let cfg = Cfg::new(each.shape.header.function());
    let is_made_by_all = |accumulator: &&Accumulator| {
        let writes = Uses::of(accumulator.private).writes;
        !is_openmp || writes.iter().any(|write| cfg.dominates(write.block(), each.shape.at_latch().block()))
    };
    let implicit = each.accumulators.iter().filter(|accumulator| accumulator.recipe.plan.implicit);
    let own = implicit.filter(|accumulator| !base_of(accumulator.target()).calls(ACCUMULATOR)).filter(is_made_by_all);
    own.map(|accumulator| {
        let stores = Uses::of(accumulator.private).writes.into_iter().filter(|write| write.is_store());
        let update = stores.filter_map(|store| source_of(store.operand(0))).next();
        let (op, name): (ReductionOp, _) = (accumulator.recipe.plan.op, &accumulator.recipe.plan.name);
        (update.unwrap_or(each.shape.header.terminator()), format!("{}:{name}", op.spelling(unit.table.language)))
    })
    .collect()
}

/// Announces the user's arrays, and the locals that the iterations of some loop share and write.
fn mark_locals(unit: &Unit, instance: &Instance, is_routine: bool, mut point: impl FnMut(Value, &str) -> Value) {
    let (module, prologue) = (unit.module, instance.prologue());
    let scopes: Vec<Scope> = instance.nest.loops.iter().map(|each| each.shape.scope()).collect();
    for local in instance.function.instructions().into_iter().filter(|each| each.is_alloca()) {
        let uses = Uses::of(local);
        // The copy of a section or a member is no variable, but what reads it has a name.
        let is_copy =
            [Type::i8(), Type::i8().array(alloca_bytes(module, local).unwrap_or(0))].contains(&local.allocated_type());
        let name_in =
            |read: &Value| read.note(VARIABLE_NAMES).filter(|name| is_copy && read.is_load() && !name.is_empty());
        let name = local_name(local).or_else(|| uses.reads.iter().find_map(name_in));
        let holds_all =
            |scope: &Scope| uses.reads.iter().chain(&uses.writes).chain(&uses.escapes).all(|&user| scope.holds(user));
        let is_written = |scope: &Scope| uses.writes.iter().chain(&uses.escapes).any(|&user| scope.holds(user));
        let is_shared = scopes.iter().any(|scope| is_written(scope) && !holds_all(scope));
        let is_fixed = local.operand(0).is_constant();
        let is_array = name.is_some() && (local.allocated_type().is_array() || !is_fixed);
        if !(is_shared || is_array) || is_routine && !is_fixed {
            continue;
        }
        let owner = scopes.iter().rposition(holds_all).map(|index| instance.nest.loops[index].shape);
        let own = match owner {
            _ if !is_fixed && owner.is_none_or(|shape| shape.scope().holds(local)) => Some(Builder::after(local)),
            owner => owner.map(|shape| shape.at_start()),
        };
        let first_use = uses.all().min_by_key(|user| user.line().wrapping_sub(1)).unwrap_or(local);
        let (at, point) = (own.as_ref().unwrap_or(&prologue), point(first_use, &name.unwrap_or_default()));
        let announce =
            |at: &Builder, bytes| at.call_named(module, neutral::CHECK_LOCAL, Type::void(), &[local, bytes, point]);
        announce(at, alloca_size(module, at, local));
        // A routine's frame is used again by whatever is called next.
        match owner {
            _ if !is_routine => {}
            Some(shape) => _ = announce(&shape.at_latch(), Value::i64(0)),
            None => instance.returns().into_iter().for_each(|last| _ = announce(&Builder::before(last), Value::i64(0))),
        }
    }
}
