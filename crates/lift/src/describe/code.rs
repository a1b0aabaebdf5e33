//! Describing every loop and access of a kernel.

use super::{Polynomials, SideTable};
use crate::accesses::alias::Aliases;
use crate::code::counted::{self, CountedLoop};
use crate::code::effects::{Touch, has_effect, is_inert, touches};
use crate::code::hoist::{Hoister, is_division, move_out, sweep_except};
use crate::code::markers::Scope;
use crate::code::memory::{Uses, alloca_bytes, base_of, is_private};
use crate::code::model::{Body, Nest, UNCHANGING, input_index};
use crate::code::reduction::ACCUMULATOR;
use crate::code::slope::Slopes;
use crate::normalise::promote::mark_neighbours_exact;
use gangway_ir::nest::{Access, Base, LoopId};
use gangway_ir::{AccessFacts, Array, Code, Comparison, ComparisonKind, LoopFacts, Origin, Storage, Stride, Symbol};
use gangway_llvm::{Block, Cfg, IntPredicate, NaturalLoop, Opcode, Value};
use std::collections::HashMap;

/// Each written array is compared with every other, so beyond this many pairs all are taken to overlap.
const MOST_PAIRS_COMPARED: usize = 24_000;

pub struct Describer<'a> {
    aliases: Aliases<'a>,
    body: &'a Body,
    cfg: Cfg,
    naturals: Vec<NaturalLoop>,
    innermost: HashMap<Block, LoopId>,
    pub polynomials: Polynomials<'a>,
    code: Code,
    table: SideTable,
    origins: HashMap<Value, Origin>,
}

/// Whether nothing in the kernel writes what a load reads.
fn is_unchanging(load: Value) -> bool {
    load.is_load()
        && (load.metadata(UNCHANGING).or(load.metadata("invariant.load")).is_some()
            || base_of(load.operand(0)).is_known_constant())
}

fn is_arithmetic(value: Value) -> bool {
    !value.is_phi() && !value.is_alloca() && (is_division(value) || value.is_speculatable() && !value.may_read())
}

/// The one operand that varies, of a remainder, a maximum, a minimum or a choice of one.
fn unclamped(value: Value, varies: &mut dyn FnMut(Value) -> bool) -> Option<Value> {
    let parts = match value.opcode().filter(|_| value.ty().is_int())? {
        Opcode::LLVMSRem | Opcode::LLVMURem => vec![value.operand(0), value.operand(1)],
        Opcode::LLVMSelect => vec![value.operand(1), value.operand(2)],
        Opcode::LLVMCall if value.calls("llvm.smax") || value.calls("llvm.smin") => value.arguments(),
        _ => return None,
    };
    <[Value; 1]>::try_from(Vec::from_iter(parts.into_iter().filter(|&part| varies(part)))).ok().map(|[part]| part)
}

fn comparison_kind(value: Value) -> Option<ComparisonKind> {
    use IntPredicate::*;
    let kind = match (value.opcode()?, value.int_predicate()) {
        (Opcode::LLVMSRem | Opcode::LLVMURem, _) => ComparisonKind::Remainder,
        (Opcode::LLVMSDiv | Opcode::LLVMUDiv, _) => ComparisonKind::Quotient,
        (_, Some(LLVMIntEQ | LLVMIntNE)) => ComparisonKind::Equality,
        (_, Some(LLVMIntULT | LLVMIntULE | LLVMIntUGT | LLVMIntUGE)) => ComparisonKind::Unsigned,
        (_, Some(_)) => ComparisonKind::Signed,
        _ => (value.calls("llvm.smin.") || value.calls("llvm.smax.")).then_some(ComparisonKind::Signed)?,
    };
    matches!(value.operand(0).ty().bits(), Some(32 | 64)).then_some(kind)
}

/// About how many instructions one stands for.
fn weight(instruction: Value) -> u32 {
    const QUICK: [&str; 6] = ["gw.", "llvm.fm", "llvm.fabs", "llvm.m", "llvm.copysign", "llvm.powi"];
    let is_maths = instruction.is_call() && instruction.ty().is_float();
    match instruction.opcode() {
        Some(Opcode::LLVMFDiv) => 8,
        _ if instruction.calls("llvm.sqrt") || instruction.calls("sqrt") => 8,
        _ if is_division(instruction) && !instruction.operand(1).is_constant() => 16,
        _ if is_maths && !QUICK.iter().any(|name| instruction.calls(name)) => 40,
        _ => 1,
    }
}

/// Brings the sequential loops that can be counted into normal form. Gives all that then are.
fn count_loops(aliases: Aliases, body: &Body, hoister: &Hoister, nest: &Nest) -> Vec<CountedLoop> {
    let mut shapes: Vec<CountedLoop> = nest.loops.iter().map(|each| each.shape).collect();
    // Normal form adds blocks inside a loop, so those around it come first, while their sets of blocks still hold.
    for natural in Cfg::new(body.function).loops() {
        if shapes.iter().any(|shape| shape.header == natural.header) {
            continue;
        }
        if let Some(preheader) = natural.way_in() {
            let (scope, header) = (Scope::of(natural.blocks.iter().copied().collect()), natural.header.instructions());
            let is_limit = |load: &Value| is_unchanging(*load) && scope.is_arithmetic_on(&[], load.operand(0));
            let limits: Vec<Value> =
                header.iter().copied().take_while(|&each| !has_effect(each)).filter(is_limit).collect();
            limits.into_iter().for_each(|load| move_out(load, &scope, preheader.terminator()));
        }
        shapes.extend(counted::count(aliases.unit.module, hoister, &natural));
    }
    if aliases.unit.is_fortran() {
        let variables = shapes.iter().flat_map(|shape| shape.inductions()).filter(|each| each.no_wrap);
        let sizes = body.used_inputs().into_iter().map(|(_, call)| call).filter(|call| call.ty().is_int());
        variables.map(|each| each.phi).chain(sizes).for_each(mark_neighbours_exact);
    }
    shapes
}

impl<'a> Describer<'a> {
    pub fn new(aliases: Aliases<'a>, body: &'a Body, hoister: &Hoister, nest: &Nest) -> Self {
        let shapes = count_loops(aliases, body, hoister, nest);
        sweep_except(body.function, nest.tallies.iter().flat_map(|tally| tally.reach));
        let cfg = Cfg::new(body.function);
        let (polynomials, naturals) = (Polynomials::new(aliases.unit.module), cfg.loops());
        let (innermost, code, table, origins) = Default::default();
        let mut describer = Self { aliases, body, cfg, naturals, innermost, polynomials, code, table, origins };
        for index in 0..describer.naturals.len() {
            let header = describer.naturals[index].header;
            describer.add_loop(index, shapes.iter().copied().find(|shape| shape.header == header));
        }
        describer
    }

    pub fn id_of(&self, header: Block) -> LoopId {
        self.innermost[&header]
    }

    fn add_loop(&mut self, index: usize, shape: Option<CountedLoop>) {
        let natural = &self.naturals[index];
        let parent = self.innermost.get(&natural.header).copied();
        let counter = match shape {
            Some(shape) => self.polynomials.add_loop(shape),
            None => self.polynomials.symbol(natural.header.terminator()),
        };
        let id = self.code.nest.add_loop(parent, counter, shape.map(|shape| self.polynomials.trips(shape.trips())));
        self.innermost.extend(natural.blocks.iter().map(|&block| (block, id)));
        let latches = natural.latches.iter().map(|latch| latch.terminator());
        let mut hints = latches.clone().flat_map(Value::loop_hints);
        let mut lines = std::iter::once(natural.header.terminator()).chain(latches).map(Value::line);
        self.code.loops.push(LoopFacts {
            line: lines.find(|&line| line != 0).unwrap_or(0),
            is_conditional: !self.always_runs(natural.header, parent),
            is_fallback: crate::normalise::auto::is_sequential_copy(natural.header),
            has_pragma: hints.any(|hint| hint.starts_with("llvm.loop.unroll.")),
            ..LoopFacts::default()
        });
        self.table.loops.push(shape);
    }

    /// Whether a block runs in each iteration of the loop that it is directly in.
    fn always_runs(&self, block: Block, within: Option<LoopId>) -> bool {
        within.is_none_or(|id| self.naturals[id.0].latches.iter().all(|&latch| self.cfg.dominates(block, latch)))
    }

    pub fn finish(mut self) -> (Code, SideTable) {
        let mut bases: Vec<(Value, Vec<Touch>)> = Vec::new();
        let mut stretch = 0;
        for block in self.cfg.order.clone() {
            let (within, instructions) = (self.innermost.get(&block).copied(), block.instructions());
            for &instruction in &instructions {
                let is_plain = instruction.accessed().is_some() && !instruction.is_volatile();
                stretch += usize::from(instruction.is_terminator() || !is_plain && !is_inert(instruction));
                self.add_access(instruction, (within, stretch), &mut bases);
            }
            let Some(id) = within else { continue };
            let (facts, module) = (&mut self.code.loops[id.0], self.aliases.unit.module);
            let is_described = |&each: &Value| {
                each.accessed().is_some() && !each.is_volatile()
                    || each.calls(ACCUMULATOR)
                    || touches(module, each).is_some_and(|all| all.iter().all(|it| is_private(base_of(it.address))))
            };
            facts.instructions += instructions.iter().map(|&each| weight(each)).sum::<u32>();
            facts.branches |= block != self.naturals[id.0].header && block.successors().len() > 1;
            let of_reals = instructions.iter().filter(|each| each.ty().is_float());
            facts.extra_instructions += of_reals.map(|&each| weight(each) - 1).sum::<u32>();
            facts.has_unknown_effects |= !instructions.iter().all(is_described);
        }
        self.find_arrays_apart(&bases);
        self.find_interiors();
        self.find_comparisons();
        self.table.symbols = self.polynomials.symbols.clone();
        self.code.symbols = self.table.symbols.clone().into_iter().map(|value| self.origin(value)).collect();
        for (id, each) in self.code.loop_ids().zip(&self.code.nest.loops) {
            self.code.symbols[each.counter.0 as usize] = Origin::Counter(id);
        }
        self.add_strides();
        (self.code, self.table)
    }

    fn add_access(
        &mut self,
        instruction: Value,
        (within, stretch): (Option<LoopId>, usize),
        bases: &mut Vec<(Value, Vec<Touch>)>,
    ) {
        let (module, Some((address, ty))) = (self.aliases.unit.module, instruction.accessed()) else { return };
        let (base, offset) = self.polynomials.address(address);
        let index = bases.iter().position(|(known, _)| *known == base).unwrap_or_else(|| {
            let (name, storage) = (self.aliases.name(address).unwrap_or_default(), self.storage(base));
            let plain_bytes = (base.is_alloca() && self.is_described(base))
                .then(|| self.polynomials.number(base.operand(0)) * module.size_of(base.allocated_type()) as i64);
            self.code.arrays.push(Array { name, symbol: self.polynomials.symbol(base), storage, plain_bytes });
            bases.push((base, Vec::new()));
            bases.len() - 1
        });
        let bytes = module.size_of(ty);
        let touch = Touch { instruction, address, bytes, count: Value::i64(1), write: !instruction.is_load() };
        // Accesses with one base and one type overlap the same others.
        let kind = |touch: &Touch| (touch.instruction.metadata("tbaa"), touch.write);
        if bases[index].1.iter().all(|known| kind(known) != kind(&touch)) {
            bases[index].1.push(touch);
        }
        self.code.nest.add_access(Access {
            base: Base(index as u32),
            offset: Some(offset),
            bytes: bytes as u32,
            write: touch.write,
            within,
            conditional: !self.always_runs(instruction.block(), within),
        });
        self.code.accesses.push(AccessFacts {
            strides: Vec::new(),
            stretch,
            is_unchanging: is_unchanging(instruction),
            is_atomic: instruction.is_atomic(),
            is_number: ty.is_float() || ty.is_int(),
            is_repeatable: within.is_some_and(|id| self.is_repeatable(address, id, &mut HashMap::new())),
        });
        self.table.accesses.push(instruction);
    }

    /// Whether each access to a local has that as its base. One through a pointer that a loop moves may not.
    fn is_described(&mut self, local: Value) -> bool {
        let uses = Uses::of(local);
        let mut addresses = uses.reads.iter().chain(&uses.writes).filter_map(|each| each.accessed());
        uses.are_plain() && addresses.all(|(address, _)| self.polynomials.address(address).0 == local)
    }

    fn storage(&self, base: Value) -> Storage {
        if base.is_alloca() {
            let uses = Uses::of(base);
            let users = || uses.reads.iter().chain(&uses.writes).chain(&uses.escapes);
            let holds_all = |natural: &NaturalLoop| users().all(|user| natural.blocks.contains(&user.block()));
            let within = self.naturals.iter().rposition(holds_all).map(LoopId);
            Storage::Private { bytes: alloca_bytes(self.aliases.unit.module, base), within }
        } else if base.calls(ACCUMULATOR) {
            Storage::Accumulator
        } else if base.is_known_constant() {
            Storage::Table
        } else {
            Storage::Common
        }
    }

    fn is_repeatable(&self, value: Value, id: LoopId, known: &mut HashMap<Value, bool>) -> bool {
        let Some(block) = value.defining_block().filter(|block| self.naturals[id.0].blocks.contains(block)) else {
            return true;
        };
        if let Some(&answer) = known.get(&value) {
            return answer;
        }
        let answer = if value.is_phi() {
            self.table.loops[id.0].is_some_and(|shape| shape.inductions().iter().any(|each| each.phi == value))
        } else {
            let may_trap = is_unchanging(value) || is_division(value);
            (if may_trap { self.always_runs(block, Some(id)) } else { is_arithmetic(value) })
                && value.operands().all(|operand| self.is_repeatable(operand, id, known))
        };
        known.insert(value, answer);
        answer
    }

    fn find_interiors(&mut self) {
        let mut index = 0;
        while let Some(&value) = self.polynomials.symbols.get(index) {
            let mut varies = |part: Value| matches!(self.origin(part), Origin::Computed(loops) if !loops.is_empty());
            if let Some(inner) = unclamped(value, &mut varies) {
                let usual = self.polynomials.number(inner);
                self.code.interior.insert(Symbol(index as u32), usual);
            }
            index += 1;
        }
    }

    /// Flang does not mark a product as free of overflow, which the language makes it.
    fn product(&mut self, value: Value) -> gangway_ir::Poly {
        match value.is(Opcode::LLVMMul) {
            true => self.product(value.operand(0)) * self.product(value.operand(1)),
            false => self.polynomials.number(value),
        }
    }

    fn find_comparisons(&mut self) {
        let is_in_body =
            |block: &&Block| self.innermost.get(block).is_some_and(|id| self.naturals[id.0].header != **block);
        let instructions =
            Vec::from_iter(self.cfg.order.iter().filter(is_in_body).flat_map(|block| block.instructions()));
        for (value, kind) in instructions.into_iter().filter_map(|each| Some((each, comparison_kind(each)?))) {
            let mut sides = [0, 1].map(|side| self.polynomials.number(value.operand(side)));
            if self.aliases.unit.is_fortran() && is_division(value) {
                sides[1] = self.product(value.operand(1));
            }
            if self.code.nest.loops.iter().any(|each| sides.iter().any(|side| side.uses(each.counter))) {
                self.code.comparisons.push(Comparison { sides, kind });
                self.table.comparisons.push(value);
            }
        }
    }

    fn find_arrays_apart(&mut self, bases: &[(Value, Vec<Touch>)]) {
        let is_written = |touches: &[Touch]| touches.iter().any(|touch| touch.write);
        let pairs = bases.iter().filter(|(_, touches)| is_written(touches)).count() * bases.len();
        for (first, (_, ours)) in bases.iter().enumerate().filter(|_| pairs <= MOST_PAIRS_COMPARED) {
            for (second, (_, theirs)) in bases.iter().enumerate().skip(first + 1) {
                let is_separate = |our: &Touch| theirs.iter().all(|their| self.aliases.separate(our, their));
                if (is_written(ours) || is_written(theirs)) && ours.iter().all(is_separate) {
                    self.code.apart.insert((Base(first as u32), Base(second as u32)));
                }
            }
        }
    }

    fn origin(&mut self, value: Value) -> Origin {
        let Some(block) = value.defining_block().filter(|_| input_index(value).is_none()) else {
            let is_launch = value.is_constant() && !value.ty().is_pointer() || input_index(value).is_some();
            return if is_launch { Origin::Input } else { Origin::Computed(Vec::new()) };
        };
        if let Some(known) = self.origins.get(&value) {
            return known.clone();
        }
        let within = self.innermost.get(&block).copied();
        let shape = within.and_then(|id| self.table.loops[id.0]).filter(|shape| shape.header == block);
        let induction = shape.and_then(|shape| shape.inductions().into_iter().find(|each| each.phi == value));
        let (mut origin, parts): (Origin, Vec<Value>) = match induction {
            Some(induction) => (Origin::Computed(within.into_iter().collect()), vec![induction.start, induction.step]),
            None if is_unchanging(value) => (Origin::Computed(Vec::new()), vec![value.operand(0)]),
            None if is_arithmetic(value) && !value.is_call() => (Origin::Input, value.operands().collect()),
            None if is_arithmetic(value) => (Origin::Input, value.arguments()),
            None => (Origin::Computed(self.code.nest.chain(within)), Vec::new()),
        };
        for part in parts {
            if let Origin::Computed(more) = self.origin(part) {
                let mut loops = if let Origin::Computed(loops) = origin { [loops, more].concat() } else { more };
                loops.sort_unstable();
                loops.dedup();
                origin = Origin::Computed(loops);
            }
        }
        self.origins.insert(value, origin.clone());
        origin
    }

    fn add_strides(&mut self) {
        let along = |shape: CountedLoop| Slopes::along(self.aliases.unit.module, &self.body.inputs, shape).roughly();
        let mut slopes: HashMap<LoopId, Option<Slopes>> = HashMap::new();
        let mut strides = Vec::new();
        for each in self.code.references() {
            let address = self.table.accesses[each.id.0].accessed().map(|(address, _)| address);
            let stride = |id: LoopId| {
                let exact = each.step(id);
                exact.as_ref().and_then(|step| step.as_constant()).map(Stride::Constant).unwrap_or_else(|| {
                    let slopes = slopes.entry(id).or_insert_with(|| self.table.loops[id.0].map(along));
                    match slopes.as_mut().zip(address).map(|(slopes, address)| slopes.of(address)) {
                        Some(Stride::Constant(0)) | None if exact.is_none() => Stride::Irregular,
                        Some(Stride::Irregular) | None if exact.is_some() => Stride::Even,
                        rough => rough.unwrap_or(Stride::Irregular),
                    }
                })
            };
            strides.push(self.code.nest.chain(each.access.within).into_iter().map(stride).collect());
        }
        self.code.accesses.iter_mut().zip(strides).for_each(|(facts, strides)| facts.strides = strides);
    }
}
