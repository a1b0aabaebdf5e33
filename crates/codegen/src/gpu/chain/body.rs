//! A stage's kernel cut down to one iteration, whose views are values that it is handed.

use crate::parameters::Layout;
use crate::{Instance, closed, guards, likely};
use gangway_abi::entry::REFUSE;
use gangway_ir::Poly;
use gangway_ir::chain::{AXES, Cell, Stage};
use gangway_lift::code::effects::{is_hint, is_inert};
use gangway_lift::code::memory::{base_of, constant_offset, is_block_copy, roots_of};
use gangway_lift::code::model::{Input, input_calls, input_index};
use gangway_lift::code::reduction::{ACCUMULATOR, Accumulator, Recipe};
use gangway_llvm::{Builder, Cfg, Function, Module, Opcode, Position, Type, Value};
use std::collections::BTreeMap;

/// The size of every slot of a frame, and of a word of a parameter block.
pub const WORD_BYTES: i64 = 8;
/// A frame starts with the address of the stage's words, and then has the iteration's number on each axis.
pub const FIRST_COUNTER: i64 = WORD_BYTES;
/// Names the bodies, which only the GPU needs.
pub const BODY: &str = "gw.stage_body";

/// Where an iteration does no harm, though its result may be of no use.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Harmless {
    /// Where the source runs it, on the values that it has there.
    AsWritten,
    /// Where the source runs it, on any values.
    InRegion,
    Anywhere,
}

pub struct Reduction {
    pub input: usize,
    pub slot: i64,
    pub recipe: Recipe,
}

pub struct Body {
    /// `void (ptr frame)`
    pub function: Function,
    /// [`gangway_abi::chain::Stage::describe`]
    pub describe: Function,
    /// The place in the frame of each view's cells.
    pub slots: BTreeMap<(usize, Cell), i64>,
    pub reductions: Vec<Reduction>,
    pub frame_bytes: i64,
    /// By view.
    pub types: Vec<Type>,
    pub harmless: Harmless,
    /// Once it is bound: the [`gangway_abi::chain::Word`]s that it reads.
    pub words: Vec<(i64, u64)>,
}

impl Body {
    /// `instance` has its likely inputs, unlike `general`, and is used up. Counts the stage's instructions.
    pub fn new(
        module: &Module,
        instance: Instance,
        (general, inputs): (Function, &[Input]),
        stage: &mut Stage,
    ) -> Option<Self> {
        let roots = outermost_accumulators(&instance).filter(|_| always_reaches_its_nest(&instance));
        let parts = roots.and_then(|roots| Some((roots, describer(module, &instance, (general, inputs), stage)?)));
        let Some((roots, describe)) = parts else {
            instance.erase();
            return None;
        };
        let (function, frame) = (instance.function, instance.function.parameters()[0]);
        let (mut slots, mut end) = (BTreeMap::new(), FIRST_COUNTER + AXES as i64 * WORD_BYTES);
        let mut take_slot = || {
            end += WORD_BYTES;
            end - WORD_BYTES
        };
        // The other patches of its kernel must leave nothing behind.
        let is_own = |access: usize| stage.views.iter().flat_map(|view| &view.accesses).any(|(id, _)| id.0 == access);
        let foreign =
            instance.plan.code.references().filter(|each| stage.is_patch && each.access.write && !is_own(each.id.0));
        foreign.for_each(|store| instance.table.accesses[store.id.0].erase());
        let mut types = Vec::new();
        for (index, view) in stage.views.iter().enumerate() {
            types.extend(instance.table.accesses[view.accesses[0].0.0].accessed().map(|(_, ty)| ty));
            for &(id, cell) in &view.accesses {
                let (old, slot) =
                    (instance.table.accesses[id.0], *slots.entry((index, cell)).or_insert_with(&mut take_slot));
                let at = Builder::before(old);
                match old.is_load() {
                    true => old.replace_all_uses(at.load(old.ty(), at.offset_by(frame, slot))),
                    false => _ = at.store(rounded(module, &at, old.operand(0)), at.offset_by(frame, slot)),
                }
                old.erase();
            }
        }
        let mut reductions = Vec::new();
        for (input, root) in roots {
            let slot = take_slot();
            root.private.replace_and_erase(Builder::before(root.private).offset_by(frame, slot));
            reductions.push(Reduction { input, slot, recipe: root.recipe });
        }
        for inner in function.instructions().into_iter().filter(|each| each.calls(ACCUMULATOR)) {
            inner.replace_and_erase(inner.operand(0));
        }
        run_once(&instance, stage);
        function.instructions().into_iter().filter(|each| each.calls("llvm.assume")).for_each(Value::erase);
        function.remove_dead_instructions();
        let counts = |each: Value| each.is_load() && constant_offset(module, each.operand(0)) == (frame, FIRST_COUNTER);
        if function
            .instructions()
            .into_iter()
            .any(|each| !is_described(stage, frame, each) || stage.is_linear && counts(each))
        {
            [function, describe].iter().for_each(|function| function.value().erase_global());
            return None;
        }
        function.value().set_name(BODY);
        function.remove_attribute(Position::Function, "noinline");
        function.remove_attribute(Position::Function, "optnone");
        function.add_attribute(Position::Function, "alwaysinline", 0);
        stage.instructions = function.instructions().into_iter().map(|each| weight(frame, each)).sum();
        let harmless = function.instructions().into_iter().map(|each| harmless(stage, frame, each)).min()?;
        let harmless = if stage.is_patch { harmless.min(Harmless::InRegion) } else { harmless };
        stage.is_harmless = harmless > Harmless::AsWritten;
        Some(Self { function, describe, slots, reductions, frame_bytes: end, types, harmless, words: Vec::new() })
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

/// The same real, which LLVM cannot merge with what is made of it.
pub fn fenced(module: &Module, at: &Builder, real: Value) -> Value {
    at.call(module.intrinsic("llvm.arithmetic.fence", &[real.ty()]), &[real])
}

/// A store rounds a product, which the assembler would fuse with a later link's sum. So it gets a sum of its own.
fn rounded(module: &Module, at: &Builder, value: Value) -> Value {
    fn may_be_product(value: Value) -> bool {
        match value.opcode() {
            None | Some(Opcode::LLVMLoad | Opcode::LLVMFAdd | Opcode::LLVMFSub) => false,
            Some(Opcode::LLVMFDiv) => value.operand(1).is_constant(),
            Some(Opcode::LLVMSelect) => value.operands().skip(1).any(may_be_product),
            _ => !["llvm.fmuladd.", "llvm.fma.", "llvm.sqrt.", "gw."].iter().any(|name| value.calls(name)),
        }
    }
    let is_needed = value.ty().is_float() && may_be_product(value);
    if is_needed { at.fadd(value, fenced(module, at, value.ty().real(-0.0))) } else { value }
}

/// Those that reduce into the kernel's results, with the inputs that lead to those. `None` unless all are plain scalars.
fn outermost_accumulators(instance: &Instance) -> Option<Vec<(usize, Accumulator)>> {
    let all = instance.nest.accumulators.iter().chain(instance.nest.loops.iter().flat_map(|each| &each.accumulators));
    let mut roots: Vec<(usize, Accumulator)> = Vec::new();
    for each in all {
        let is_number = matches!(each.recipe.leaves[..], [leaf] if leaf.ty.is_float() || leaf.ty.is_int());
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
    (general, inputs): (Function, &[Input]),
    stage: &Stage,
) -> Option<Function> {
    let function = module.add_function("gw.describe_stage", Type::function(Type::void(), &[Type::ptr(); 2]));
    function.value().internalise();
    let end = Builder::at_end(function.append_block()).ret(None);
    let at = Builder::before(end);
    let is_likely = |all: Value, (_, call, value): (usize, Value, Value)| at.and(all, at.eq(at.copy(call), value));
    let is_as_assumed = likely::reads(general, inputs).into_iter().fold(Value::bool(true), is_likely);
    let mut exact = closed::on_device(&at);
    let of_views = stage.views.iter().flat_map(|view| [&view.address, &view.strides[0], &view.strides[1]]);
    let evaluate = |poly: &Poly| guards::try_evaluate(&at, &instance.table, poly, &mut exact);
    let Some(mut words) = stage.trips.iter().chain(of_views).map(evaluate).collect::<Option<Vec<Value>>>() else {
        function.value().erase_global();
        return None;
    };
    words[0] = at.select(is_as_assumed, words[0], Value::i64(0));
    for (word, offset) in words.into_iter().zip((0..).step_by(WORD_BYTES as usize)) {
        at.store(word, at.offset_by(function.parameters()[1], offset));
    }
    function.instructions().into_iter().for_each(|each| each.copy_location_from(end));
    Some(function)
}

/// Has each loop make just the iteration that the frame names.
fn run_once(instance: &Instance, stage: &Stage) {
    let shapes = stage.loops.iter().zip(0..).filter_map(|(id, axis)| Some((instance.table.counted((*id)?), axis)));
    let loops: Vec<_> =
        shapes.map(|(it, axis)| (axis, it.inductions(), [it.header, it.body(), it.latch(), it.exit()])).collect();
    let mut replacements = Vec::new();
    for (axis, inductions, [header, ..]) in &loops {
        let at = Builder::before(header.first_non_phi());
        let place = at.offset_by(instance.function.parameters()[0], FIRST_COUNTER + axis * WORD_BYTES);
        let counter = at.load(Type::i64(), place);
        replacements.extend(inductions.iter().map(|each| (each.phi, each.value_at(&at, counter))));
    }
    replacements.into_iter().for_each(|(phi, value)| phi.replace_and_erase(value));
    for (_, _, [header, body, latch, exit]) in loops {
        header.jump_to(body);
        latch.jump_to(exit);
        exit.rename_predecessor(header, latch);
    }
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
