//! A stage's kernel cut down to one iteration, whose views are values that it is handed.

use super::forms;
use crate::parameters::Layout;
use crate::transform::{round_marked_products, rounded};
use crate::{Instance, closed, guards};
use gangway_abi::entry::REFUSE;
use gangway_inspect::code::effects::{is_hint, is_inert};
use gangway_inspect::code::memory::{base_of, constant_offset, is_block_copy, roots_of};
use gangway_inspect::code::model::{self, input_calls, input_index};
use gangway_inspect::code::reduction::{ACCUMULATOR, Accumulator};
use gangway_ir::Poly;
use gangway_ir::chain::{AXES, Frame, Harmless, Kind, Rim, Stage, Total};
use gangway_llvm::{Builder, Cfg, Function, Module, Opcode, Position, Type, Value};
use std::collections::{BTreeMap, HashSet};

/// The size of every slot of a frame, and of a word of a parameter block.
pub const WORD_BYTES: i64 = 8;
/// A frame starts with the address of the stage's words, and then has the iteration's number on each axis.
pub const FIRST_COUNTER: i64 = WORD_BYTES;
/// Names the bodies, which only the GPU needs.
pub const BODY: &str = "gw.stage_body";

/// What a stage takes for granted, and each launch is tested for.
pub struct Assumptions {
    /// The inputs that have their likely values.
    pub likely: Vec<usize>,
    /// [`crate::likely::failures`] of another copy of the kernel, which are all false.
    pub failures: Vec<Value>,
}

pub struct Body {
    /// `void (ptr frame)`
    pub function: Function,
    /// [`gangway_abi::chain::Stage::describe`]
    pub describe: Function,
    /// As [`gangway_abi::chain::Stage::counted_axes`], but for clamped subscripts.
    pub counted_axes: [bool; AXES],
    /// Once it is bound: the [`gangway_abi::chain::Word`]s that it reads.
    pub words: Vec<(i64, u64)>,
}

impl Body {
    /// `instance` is used up. Fills in what the stage lacks.
    pub fn new(
        module: &Module,
        instance: Instance,
        (inputs, assumed): (&[model::Input], &Assumptions),
        stage: &mut Stage,
    ) -> Option<Self> {
        let roots = outermost_accumulators(&instance).filter(|_| always_reaches_its_nest(&instance));
        let parts = roots.and_then(|roots| Some((roots, describer(module, &instance, (inputs, assumed), stage)?)));
        let Some((roots, describe)) = parts else {
            instance.erase();
            return None;
        };
        let (function, frame) = (instance.function, instance.function.parameters()[0]);
        let (mut slots, mut end) = (BTreeMap::new(), FIRST_COUNTER + AXES as i64 * WORD_BYTES);
        let mut take_slot = |bytes: u32| {
            let next = end + i64::from(bytes.next_multiple_of(WORD_BYTES as u32));
            std::mem::replace(&mut end, next)
        };
        // The other patches of its kernel must leave nothing behind.
        let is_own = |access: usize| stage.views.iter().flat_map(|view| &view.accesses).any(|(id, ..)| id.0 == access);
        let foreign =
            instance.plan.code.references().filter(|each| stage.is_thin() && each.access.write && !is_own(each.id.0));
        foreign.for_each(|store| instance.table.accesses[store.id.0].erase());
        round_marked_products(module, function);
        // A real that is stored as its bits is rounded too.
        for cast in function.instructions().into_iter().filter(|each| each.is(Opcode::LLVMBitCast)) {
            cast.set_operand(0, rounded(module, &Builder::before(cast), cast.operand(0)));
        }
        for (index, view) in stage.views.iter().enumerate() {
            for &(id, cell, within) in &view.accesses {
                let slot = *slots.entry((index, cell)).or_insert_with(|| take_slot(view.bytes)) + i64::from(within);
                let old = instance.table.accesses[id.0];
                let at = Builder::before(old);
                match old.is_load() {
                    true => old.replace_all_uses(at.load(old.ty(), at.offset_by(frame, slot)).aligned(4)),
                    false => _ = at.store(rounded(module, &at, old.operand(0)), at.offset_by(frame, slot)).aligned(4),
                }
                old.erase();
            }
        }
        let mut totals = Vec::new();
        for (input, root) in roots {
            let (slot, leaf) = (take_slot(WORD_BYTES as u32), root.recipe.leaves[0]);
            root.private.replace_and_erase(Builder::before(root.private).offset_by(frame, slot));
            totals.push(Total {
                input,
                slot,
                op: root.recipe.plan.op,
                bytes: root.recipe.element_bytes as u32,
                is_real: leaf.ty.is_float(),
                is_unsigned: leaf.unsigned,
                is_boolean: leaf.boolean,
                skips_nan: leaf.skips_nan,
            });
        }
        for inner in function.instructions().into_iter().filter(|each| each.calls(ACCUMULATOR)) {
            inner.replace_and_erase(inner.operand(0));
        }
        let axes: Vec<usize> = (0..AXES).filter(|&axis| stage.loops[axis].is_some()).collect();
        let shapes: Vec<_> = stage.loops.iter().flatten().map(|&id| instance.table.counted(id)).collect();
        let counter = |axis: usize| FIRST_COUNTER + axis as i64 * WORD_BYTES;
        forms::run_once(&shapes, |at, index| at.load(Type::i64(), at.offset_by(frame, counter(axes[index]))));
        function.instructions().into_iter().filter(|each| each.calls("llvm.assume")).for_each(Value::erase);
        function.remove_dead_instructions();
        let instructions = function.instructions();
        let read: Vec<_> =
            instructions.iter().filter(|it| it.is_load()).map(|it| constant_offset(module, it.operand(0))).collect();
        let counted_axes = std::array::from_fn(|axis| read.contains(&(frame, counter(axis))));
        if !instructions.iter().all(|&each| is_described(stage, frame, each))
            || stage.kind == Kind::Linear && counted_axes[0]
        {
            [function, describe].iter().for_each(|function| function.value().erase_global());
            return None;
        }
        function.value().set_name(BODY);
        function.remove_attribute(Position::Function, "noinline");
        function.remove_attribute(Position::Function, "optnone");
        function.add_attribute(Position::Function, "alwaysinline", 0);
        stage.instructions = varying(function).into_iter().map(|each| weight(frame, each)).sum();
        let harmless = function.instructions().into_iter().map(|each| harmless(stage, frame, each)).min()?;
        stage.harmless = if stage.kind == Kind::Patch { harmless.min(Harmless::InRegion) } else { harmless };
        stage.frame = Frame { slots: slots.into_iter().collect(), totals, bytes: end, words: 0 };
        Some(Self { function, describe, counted_axes, words: Vec::new() })
    }

    pub fn bind(&mut self, module: &Module, layout: &Layout) {
        layout.bind(module, self.describe);
        let calls = input_calls(self.function);
        let mut masks: BTreeMap<i64, u64> = BTreeMap::new();
        for &(index, call) in &calls {
            for byte in (layout.offset(index)..).take(module.stored_size_of(call.ty()) as usize) {
                *masks.entry(byte - byte % WORD_BYTES).or_default() |= 0xff << (byte % WORD_BYTES * 8);
            }
        }
        self.words = masks.into_iter().collect();
        for (index, call) in calls {
            let (at, offset) = (Builder::before(call), layout.offset(index));
            let word = self.words.partition_point(|&(start, _)| start + WORD_BYTES <= offset) as i64;
            let words = at.load(Type::ptr(), self.function.parameters()[0]);
            let value = at.load(call.ty(), at.offset_by(words, word * WORD_BYTES + offset % WORD_BYTES));
            call.replace_and_erase(value.aligned(module.alignment_of(call.ty()).min(WORD_BYTES as u32)));
        }
    }

    pub fn erase(&self) {
        [self.function, self.describe].iter().for_each(|function| function.value().erase_global());
    }
}

/// Those that reduce into the kernel's results, with the inputs that lead to those. `None` unless all are plain scalars.
fn outermost_accumulators(instance: &Instance) -> Option<Vec<(usize, Accumulator)>> {
    let all = instance.nest.accumulators.iter().chain(instance.nest.loops.iter().flat_map(|each| &each.accumulators));
    let mut roots: Vec<(usize, Accumulator)> = Vec::new();
    for each in all {
        let is_number = matches!(each.recipe.leaves[..], [leaf] if [Type::f32(), Type::f64()].contains(&leaf.ty) || leaf.ty.is_int());
        (each.is_scalar() && is_number && each.recipe.element_bytes <= WORD_BYTES).then_some(())?;
        if !each.target().calls(ACCUMULATOR) {
            let input = input_index(each.target()).filter(|input| roots.iter().all(|(known, _)| known != input))?;
            roots.push((input, each.clone()));
        }
    }
    Some(roots)
}

/// Also that nothing in it stops the program.
fn always_reaches_its_nest(instance: &Instance) -> bool {
    let (cfg, header) = (Cfg::new(instance.function), instance.nest.loops.first().map(|each| each.shape.header));
    let mut ends = cfg.order.iter().filter(|block| block.successors().is_empty());
    ends.all(|&block| {
        block.terminator().is(Opcode::LLVMRet) && header.is_none_or(|header| cfg.dominates(header, block))
    })
}

fn describer(
    module: &Module,
    instance: &Instance,
    (inputs, assumed): (&[model::Input], &Assumptions),
    stage: &Stage,
) -> Option<Function> {
    let function = module.add_function("gw.describe_stage", Type::function(Type::void(), &[Type::ptr(); 2]));
    function.value().internalise();
    let end = Builder::at_end(function.append_block()).ret(None);
    let at = Builder::before(end);
    let own = model::Body { function, inputs: inputs.to_vec() };
    let is_likely = |&index: &usize| {
        let value = own.read_input(module, index);
        Some(at.eq(value, value.ty().constant(inputs[index].likely?)))
    };
    let is_as_assumed =
        assumed.likely.iter().filter_map(is_likely).fold(Value::bool(true), |all, each| at.and(all, each));
    let mut exact = closed::on_device(&at);
    let passes = |all: Value, &each: &Value| exact.value(each).map_or(Value::bool(false), |it| at.and(all, at.not(it)));
    let is_as_assumed = assumed.failures.iter().fold(is_as_assumed, passes);
    let of_views = stage.views.iter().flat_map(|view| [&view.address, &view.strides[0], &view.strides[1]]);
    let evaluate = |poly: &Poly| guards::try_evaluate(&at, &instance.table, poly, &mut exact);
    let Some(mut words) = stage.trips.iter().chain(of_views).map(evaluate).collect::<Option<Vec<Value>>>() else {
        function.value().erase_global();
        return None;
    };
    // A mirror needs a cell on its other side.
    let mirrors = (0..AXES).filter(|&axis| stage.views.iter().any(|view| view.rims[axis] == Rim::Mirrored));
    let is_as_assumed = mirrors.fold(is_as_assumed, |all, axis| at.and(all, at.slt(Value::i64(1), words[axis])));
    words[0] = at.select(is_as_assumed, words[0], Value::i64(0));
    for (word, offset) in words.into_iter().zip((0..).step_by(WORD_BYTES as usize)) {
        at.store(word, at.offset_by(function.parameters()[1], offset));
    }
    function.instructions().into_iter().for_each(|each| each.copy_location_from(end));
    Some(function)
}

fn is_in_frame(frame: Value, instruction: Value) -> bool {
    instruction.accessed().is_some_and(|(address, _)| base_of(address) == frame)
}

/// Whether an instruction keeps to the frame, to its own storage and to what the stage says that it reads.
fn is_described(stage: &Stage, frame: Value, instruction: Value) -> bool {
    let is_own = |root: &Value| *root == frame || root.is_alloca();
    let is_other =
        |root: &Value| root.is_known_constant() || input_index(*root).is_some_and(|it| stage.others.contains(&it));
    match instruction.accessed() {
        Some((address, _)) => {
            roots_of(address).iter().all(|root| is_own(root) || instruction.is_load() && is_other(root))
        }
        None if is_block_copy(instruction) || instruction.calls("llvm.memset.") => instruction
            .arguments()
            .into_iter()
            .filter(|each| each.ty().is_pointer())
            .flat_map(roots_of)
            .all(|it| is_own(&it)),
        None => is_inert(instruction) && !instruction.calls(REFUSE),
    }
}

fn harmless(stage: &Stage, frame: Value, instruction: Value) -> Harmless {
    match instruction.accessed() {
        _ if is_in_frame(frame, instruction) => Harmless::Anywhere,
        Some((address, _)) if stage.are_others_regular && base_of(address).is_alloca() => Harmless::Anywhere,
        Some(_) if stage.are_others_regular => Harmless::InRegion,
        Some(_) => Harmless::AsWritten,
        None if instruction.is_call() && is_inert(instruction) => Harmless::Anywhere,
        None if instruction.is_phi() || instruction.is_alloca() || instruction.is_terminator() => Harmless::Anywhere,
        None if instruction.is_speculatable() => Harmless::Anywhere,
        None => Harmless::AsWritten,
    }
}

/// The instructions that do not follow from the inputs alone, and so are run for each cell.
fn varying(function: Function) -> HashSet<Value> {
    let mut found = HashSet::new();
    for each in Cfg::new(function).order.into_iter().flat_map(|block| block.instructions()) {
        let is_fixed = input_index(each).is_some()
            || closed::is_arithmetic(each) && !each.operands().any(|it| found.contains(&it));
        found.extend((!is_fixed).then_some(each));
    }
    found
}

/// About how many of the GPU's instructions one stands for.
fn weight(frame: Value, instruction: Value) -> u32 {
    const QUICK: [&str; 5] = ["llvm.fm", "llvm.m", "llvm.copysign", "llvm.sm", "llvm.abs"];
    let width = if instruction.ty() == Type::f64() { 2 } else { 1 };
    let is_free = is_in_frame(frame, instruction)
        || instruction.is_gep() && base_of(instruction) == frame
        || instruction.is_terminator() && instruction.branch_condition().is_none()
        || is_hint(instruction)
        || instruction.calls("llvm.fabs")
        || instruction.calls("llvm.arithmetic.fence");
    match instruction.opcode() {
        _ if is_free => 0,
        Some(Opcode::LLVMFNeg) => 0,
        Some(Opcode::LLVMFDiv) if instruction.operand(1).is_constant() => 2 * width,
        Some(Opcode::LLVMFDiv | Opcode::LLVMSDiv | Opcode::LLVMSRem | Opcode::LLVMUDiv | Opcode::LLVMURem) => 9 * width,
        Some(Opcode::LLVMLoad) => 3,
        _ if instruction.callee().is_some_and(|callee| callee.name().contains("sqrt")) => 10 * width,
        _ if QUICK.iter().any(|name| instruction.calls(name)) || instruction.calls("llvm.powi") => width,
        _ if instruction.is_call() => 30 * width,
        _ => 1,
    }
}
