//! Lowering for CPU cores: a gang is a call on some thread, and vector lanes are SIMD.

use crate::closed::{self, is_closed};
use crate::instance::{Instance, ScratchLayout};
use crate::parameters;
use crate::shares::{repeat_for_strips, share_out};
use crate::tally::Table;
use crate::vector_loops::VectorLoop;
use gangway_abi::entry;
use gangway_directives::{Diagnostic, Span};
use gangway_inspect::code::counted::CountedLoop;
use gangway_inspect::code::memory::{alloca_bytes, storage};
use gangway_inspect::code::reduction::Accumulator;
use gangway_ir::Schedule;
use gangway_llvm::{Builder, Function, Module, Type, Value, fast_math};
use gangway_target::cpu::{MOST_STACK_BYTES, TALLY_BYTES};

pub struct Lowered {
    /// Bytes for each gang, as a value of the lowered function.
    pub scratch: Value,
    /// Combines the gangs' reductions; it has the kernel's inputs.
    pub finish: Option<Function>,
}

/// The running gang's index and the number of gangs, by axis, and the iterations that it is given.
struct Gangs {
    index: [Value; 3],
    count: [Value; 3],
    iterations: [Value; 2],
}

impl Gangs {
    fn read(at: &Builder, record: Value) -> Self {
        let field = |word: usize| at.load(Type::i64(), at.offset_by(record, 8 * word as i64));
        Self { index: [0, 1, 2].map(field), count: [3, 4, 5].map(field), iterations: [6, 7].map(field) }
    }
}

pub fn lower(
    module: &Module,
    instance: &mut Instance,
    schedule: &Schedule,
    span: &Span,
) -> Result<Lowered, Diagnostic> {
    let (prologue, plan) = (instance.prologue(), &instance.plan.clone());
    if plan.routine.is_none() {
        instance.gather_reductions(module, &prologue, schedule, span)?;
    }
    let gangs = Gangs::read(&prologue, prologue.call_named(module, entry::CURRENT_GANG, Type::ptr(), &[]));
    let mut tables = Vec::new();
    for tally in instance.nest.tallies.iter().filter(|_| schedule.tallies) {
        let room = (storage(&prologue, Value::i64(TALLY_BYTES as i64)), TALLY_BYTES);
        let (table, alone) = (Table::new(module, &prologue, tally, room, 0), (Value::i64(0), Value::i64(1)));
        table.clear(&prologue, alone);
        instance.returns().into_iter().for_each(|last| table.flush(&Builder::before(last), alone));
        tables.push(table);
    }
    instance.dissolve_sequential_reductions(schedule, |group, index| group.loops.contains(&index));
    // How many iterations of each loop the gang has in all, where that is known.
    let mut shares = vec![Value::i64(0); plan.loops.len()];
    for group in &schedule.groups {
        let last = group.last();
        let shapes: Vec<CountedLoop> = group.loops.iter().map(|&index| instance.nest.loops[index].shape).collect();
        if let Some(&best) = group.order.last().filter(|&&best| best + 1 < shapes.len()) {
            gangway_inspect::code::interchange::swap_ends(&shapes[best..]);
        }
        if group.levels.has_gangs() {
            let axis = usize::from(group.gang_dimension.clamp(1, 3)) - 1;
            let strip = group.strips.map(|strips| repeat_for_strips(&shapes, strips));
            shares[last] = share_out(&shapes, [gangs.index[axis], gangs.count[axis]], gangs.iterations, strip);
        } else {
            let passes = plan.loops[last].parent.map_or(Value::i64(1), |parent| shares[parent]);
            shares[last] = shapes[0].before().mul(passes, shapes[0].trips());
        }
        if group.levels.has_lanes() {
            let parallel = &instance.nest.loops[last];
            let is_independent = !plan.loops[last].checked && !gangway_plan::cpu::order::is_fragile(plan, last);
            VectorLoop { module, parallel, plan: &plan.loops[last], group, is_independent }
                .lower(shares[last], schedule.vector_maths);
        }
    }
    tables.iter().for_each(|table| table.take_updates(module, instance.function, None));
    instance.nest.loops.iter().rev().flat_map(|each| &each.accumulators).for_each(Accumulator::dissolve);
    let lowered = finish_reductions(module, instance, &prologue, &gangs, plan.line);
    for local in instance.function.instructions().into_iter().filter(|each| each.is_alloca()).collect::<Vec<_>>() {
        if alloca_bytes(module, local)
            .map_or(plan.routine.is_none() && is_closed(local.operand(0)), |bytes| bytes > MOST_STACK_BYTES)
        {
            instance.move_to_heap(module, local, ["malloc", "free"], &[]);
        }
    }
    Ok(lowered)
}

/// Lets a kernel fuse multiplies with adds, as it does on a GPU.
pub fn allow_fusing(function: Function) {
    function.instructions().into_iter().for_each(|instruction| instruction.add_fast_math(fast_math::CONTRACT));
}

/// Each gang leaves its results in scratch memory, and one call combines them in order.
fn finish_reductions(module: &Module, instance: &Instance, prologue: &Builder, gangs: &Gangs, line: u32) -> Lowered {
    let mut layout = ScratchLayout::default();
    let accumulators = &instance.nest.accumulators;
    let sizes: Vec<Value> = accumulators.iter().map(|each| each.recipe.bytes(prologue, each.count())).collect();
    let offsets: Vec<Value> = sizes.iter().filter_map(|&bytes| layout.reserve(prologue, bytes)).collect();
    if accumulators.is_empty() {
        return Lowered { scratch: layout.bytes, finish: None };
    }
    let finish = module.add_function("gw.finish", Type::function(Type::void(), &[Type::ptr(), Type::ptr()]));
    finish.value().internalise();
    let at = Builder::before(Builder::at_end(finish.append_block()).ret(None));
    let total = Gangs::read(&at, finish.parameters()[1])
        .count
        .into_iter()
        .fold(Value::i64(1), |total, count| at.mul(total, count));
    let number = (0..3)
        .rev()
        .fold(Value::i64(0), |number, axis| prologue.add(prologue.mul(number, gangs.count[axis]), gangs.index[axis]));
    let mut again = closed::rereading(&at);
    for ((accumulator, bytes), offset) in accumulators.iter().zip(sizes).zip(offsets) {
        let recipe = &accumulator.recipe;
        let [target, count, start, stride] = [accumulator.target(), accumulator.count(), offset, layout.bytes]
            .map(|value| again.value(value).unwrap_or(value));
        recipe.fold_all(module, &at, (target, count), total, |gang| {
            at.offset(parameters::scratch(&at, 0), at.add(at.mul(gang, stride), start))
        });
        let private = storage(prologue, bytes);
        recipe.initialise(prologue, private, accumulator.count());
        for last in instance.returns() {
            let at = Builder::before(last);
            let partial = at.offset(parameters::scratch(&at, 0), at.add(at.mul(number, layout.bytes), offset));
            recipe.for_all_leaves(&at, accumulator.count(), |leaf, offset| {
                _ = at.store(at.load(leaf.ty, at.offset(private, offset)), at.offset(partial, offset))
            });
        }
        accumulator.private.replace_and_erase(private);
    }
    finish.adopt_lines(instance.function, line);
    Lowered { scratch: layout.bytes, finish: Some(finish) }
}
