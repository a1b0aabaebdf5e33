//! A kernel's integers, addresses and branches as [`Term`]s.

use super::is_own;
use crate::host::Built;
use gangway_abi::subscripts::{Operation, Operation::*, Term};
use gangway_inspect::code::counted::{CountedLoop, Induction, innermost};
use gangway_inspect::code::effects::Touch;
use gangway_inspect::code::memory::{base_of, constant_offset, is_or_zeros, roots_of};
use gangway_inspect::code::model::{UNCHANGING, input_index};
use gangway_llvm::{Block, Cfg, IntPredicate, Module, NaturalLoop, Opcode, Type, Value};
use std::collections::HashMap;

const WORD: u32 = 64;
/// A subscript of so few bits stays within a small table, whatever it is.
const FEW_BITS: u32 = 16;

/// What can be told of a term before any launch.
#[derive(Clone, Copy, Default)]
struct Nature {
    /// The runtime will not be able to bound it.
    is_wild: bool,
    /// It may differ within one iteration of the outermost loop, or that loop is the only one.
    varies_quickly: bool,
    /// It follows from memory that the kernel may be yet to write. The runtime finds that out only afterwards.
    may_be_stale: bool,
}

pub struct Terms<'a> {
    module: &'a Module,
    kernel: &'a Built<'a>,
    cfg: Cfg,
    naturals: Vec<NaturalLoop>,
    /// By header, with their numbers.
    counted: HashMap<Block, (usize, CountedLoop)>,
    outermost: Option<CountedLoop>,
    /// Whether the kernel may store integers, and pointers, in its arrays.
    stores: [bool; 2],
    pub all: Vec<Term>,
    natures: Vec<Nature>,
    numbers: HashMap<Term, usize>,
    values: HashMap<Value, usize>,
    /// Whether each runs.
    blocks: HashMap<Block, usize>,
}

fn bits_of(ty: Type) -> Option<u32> {
    if ty.is_pointer() { Some(WORD) } else { ty.bits().filter(|&bits| ty.is_int() && bits <= WORD) }
}

impl<'a> Terms<'a> {
    pub fn new(module: &'a Module, kernel: &'a Built<'a>, touched: &[Touch], outermost: Option<CountedLoop>) -> Self {
        let (source, cfg) = (&kernel.cpu.source, Cfg::new(kernel.cpu.source.function));
        let counted = source.table.loops.iter().flatten().enumerate().map(|(index, &it)| (it.header, (index, it)));
        let stores = [Type::is_int, Type::is_pointer].map(|is_kind: fn(Type) -> bool| {
            touched.iter().any(|each| each.write && each.instruction.accessed().is_none_or(|(_, ty)| is_kind(ty)))
        });
        let (naturals, counted) = (cfg.loops(), counted.collect());
        let (all, natures, numbers, values, blocks) = Default::default();
        Self { module, kernel, cfg, naturals, counted, outermost, stores, all, natures, numbers, values, blocks }
    }

    /// Its address, its length, and whether it is made. `None` if it could be anywhere.
    pub fn of_access(&mut self, touch: &Touch) -> Option<[usize; 3]> {
        let (address, count, each) = (self.of(touch.address), self.of(touch.count), self.constant(touch.bytes as i64));
        let bytes = self.binary(Multiply, WORD, count, each);
        let is_made = self.can_read(touch.instruction);
        (!self.natures[address].is_wild && !self.natures[bytes].is_wild).then_some([address, bytes, is_made])
    }

    pub fn counter(&mut self, shape: CountedLoop) -> usize {
        let (trips, (number, _)) = (self.of(shape.trips()), self.counted[&shape.header]);
        let varies_quickly = Some(shape) != self.outermost || self.naturals.len() == 1;
        let nature = Nature { varies_quickly, may_be_stale: false, ..self.natures[trips] };
        self.add(Counter, WORD, [trips as i64, number as i64, 0], nature)
    }

    fn add(&mut self, operation: Operation, bits: u32, operands: [i64; 3], nature: Nature) -> usize {
        let term = Term { operation, bits, operands };
        *self.numbers.entry(term).or_insert_with(|| {
            self.all.push(term);
            self.natures.push(Nature { is_wild: nature.is_wild && bits > FEW_BITS, ..nature });
            self.all.len() - 1
        })
    }

    fn constant(&mut self, value: i64) -> usize {
        self.add(Constant, WORD, [value, 0, 0], Nature::default())
    }

    fn unknown(&mut self, bits: u32) -> usize {
        self.add(Unknown, bits, [0; 3], Nature { is_wild: true, varies_quickly: true, may_be_stale: false })
    }

    fn apply(&mut self, operation: Operation, bits: u32, operands: &[usize]) -> usize {
        let natures = || operands.iter().map(|&each| self.natures[each]);
        let is_wild = match operation {
            Remainder | Mask | Minimum | Maximum => natures().all(|each| each.is_wild),
            _ => natures().any(|each| each.is_wild),
        };
        let varies_quickly = natures().any(|each| each.varies_quickly);
        let nature = Nature { is_wild, varies_quickly, may_be_stale: natures().any(|each| each.may_be_stale) };
        self.add(operation, bits, std::array::from_fn(|index| operands.get(index).map_or(0, |&it| it as i64)), nature)
    }

    fn binary(&mut self, operation: Operation, bits: u32, left: usize, right: usize) -> usize {
        let is = |value: i64| self.all[right].operation == Constant && self.all[right].operands[0] == value;
        let changes_nothing = operation == Add && is(0) || operation == Multiply && is(1);
        if changes_nothing && self.all[left].bits <= bits { left } else { self.apply(operation, bits, &[left, right]) }
    }

    fn negation(&mut self, truth: usize) -> usize {
        let one = self.constant(1);
        self.binary(Subtract, 1, one, truth)
    }

    fn unsigned(&mut self, value: Value) -> usize {
        let (term, bits) = (self.of(value), bits_of(value.ty()).unwrap_or(WORD));
        self.add(Unsigned, WORD, [term as i64, bits.into(), 0], self.natures[term])
    }

    pub fn of(&mut self, value: Value) -> usize {
        if let Some(&known) = self.values.get(&value) {
            return known;
        }
        let bits = bits_of(value.ty());
        // What a cycle of phis finds.
        let unknown = self.unknown(bits.unwrap_or(WORD));
        self.values.insert(value, unknown);
        let term = bits.and_then(|bits| self.translate(value, bits)).unwrap_or(unknown);
        self.values.insert(value, term);
        term
    }

    fn translate(&mut self, value: Value, bits: u32) -> Option<usize> {
        use Opcode::*;
        if let Some(number) = value.as_int().or(value.is_zero().then_some(0)) {
            return Some(self.constant(if bits == 1 { number & 1 } else { number }));
        }
        if let Some(index) = input_index(value) {
            let offset = self.kernel.layout.has(index).then(|| self.kernel.layout.offset(index))?;
            return Some(self.add(Parameter, bits, [offset, 0, 0], Nature::default()));
        }
        if let Some(terms) = value.offset_terms(self.module) {
            let (mut sum, constant) = (self.of(value.operand(0)), self.constant(terms.constant));
            for (index, scale) in terms.scaled {
                let (index, scale) = (self.of(index), self.constant(scale));
                let step = self.binary(Multiply, WORD, index, scale);
                sum = self.binary(Add, WORD, sum, step);
            }
            return Some(self.binary(Add, WORD, sum, constant));
        }
        let opcode = value.opcode().filter(|_| value.is_instruction())?;
        let shift = || value.operand(1).as_int().filter(|shift| (0..48).contains(shift)).map(|shift| 1 << shift);
        let operation = match opcode {
            // What reads the zeros does not count as running.
            LLVMSelect if is_or_zeros(value) => return Some(self.of(value.operand(1))),
            LLVMPHI => return self.phi(value, bits),
            LLVMLoad => return self.load(value, bits),
            LLVMICmp => return self.comparison(value),
            LLVMZExt => return Some(self.unsigned(value.operand(0))),
            LLVMXor if bits == 1 => {
                let sides = [0, 1].map(|side| self.of(value.operand(side)));
                let same = self.apply(Equal, 1, &sides);
                return Some(self.negation(same));
            }
            LLVMSExt if bits_of(value.operand(0).ty()) == Some(1) => {
                let (zero, truth) = (self.constant(0), self.of(value.operand(0)));
                return Some(self.binary(Subtract, bits, zero, truth));
            }
            LLVMUDiv | LLVMURem => {
                let sides = [0, 1].map(|side| self.unsigned(value.operand(side)));
                return Some(self.apply(if opcode == LLVMUDiv { Quotient } else { Remainder }, bits, &sides));
            }
            LLVMShl | LLVMLShr => {
                let (factor, operand) = (self.constant(shift()?), value.operand(0));
                let sides = [if opcode == LLVMShl { self.of(operand) } else { self.unsigned(operand) }, factor];
                return Some(self.apply(if opcode == LLVMShl { Multiply } else { Quotient }, bits, &sides));
            }
            LLVMAShr => {
                let (divisor, low, whole) = (self.constant(shift()?), self.constant(shift()? - 1), value.operand(0));
                let whole = self.of(whole);
                let rest = self.binary(Mask, bits, whole, low);
                let multiple = self.binary(Subtract, WORD, whole, rest);
                return Some(self.binary(Quotient, bits, multiple, divisor));
            }
            LLVMAnd if bits == 1 => Minimum,
            LLVMOr if bits == 1 => Maximum,
            LLVMSExt | LLVMTrunc | LLVMFreeze | LLVMPtrToInt | LLVMIntToPtr => Same,
            LLVMSelect => Select,
            _ if bits == 1 => return None,
            LLVMAdd => Add,
            LLVMSub => Subtract,
            LLVMMul => Multiply,
            LLVMSDiv => Quotient,
            LLVMSRem => Remainder,
            LLVMAnd => Mask,
            LLVMCall if value.calls("llvm.smin.") => Minimum,
            LLVMCall if value.calls("llvm.smax.") => Maximum,
            _ => return None,
        };
        let operands = if opcode == LLVMCall { value.arguments() } else { value.operands().collect() };
        let operands = Vec::from_iter(operands.into_iter().map(|operand| self.of(operand)));
        Some(self.apply(operation, bits, &operands))
    }

    fn comparison(&mut self, test: Value) -> Option<usize> {
        use IntPredicate::*;
        let (predicate, bits) = test.int_predicate().zip(bits_of(test.operand(0).ty()))?;
        let is_unsigned = matches!(predicate, LLVMIntULT | LLVMIntULE | LLVMIntUGT | LLVMIntUGE);
        (bits > 1 || matches!(predicate, LLVMIntEQ | LLVMIntNE)).then_some(())?;
        let mut sides = [0, 1].map(|side| test.operand(side));
        if matches!(predicate, LLVMIntSGT | LLVMIntUGT | LLVMIntSLE | LLVMIntULE) {
            sides.reverse();
        }
        let sides = sides.map(|side| if is_unsigned { self.unsigned(side) } else { self.of(side) });
        let strict = self.apply(if matches!(predicate, LLVMIntEQ | LLVMIntNE) { Equal } else { Less }, 1, &sides);
        let is_opposite = matches!(predicate, LLVMIntNE | LLVMIntSLE | LLVMIntULE | LLVMIntSGE | LLVMIntUGE);
        Some(if is_opposite { self.negation(strict) } else { strict })
    }

    fn phi(&mut self, phi: Value, bits: u32) -> Option<usize> {
        let block = phi.block();
        if let Some(&(_, shape)) = self.counted.get(&block) {
            let Induction { start, step, .. } = shape.inductions().into_iter().find(|each| each.phi == phi)?;
            let (start, step, counter) = (self.of(start), self.of(step), self.counter(shape));
            let advance = self.binary(Multiply, WORD, counter, step);
            return Some(self.binary(Add, bits, advance, start));
        }
        self.naturals.iter().all(|each| each.header != block).then_some(())?;
        let mut incoming = phi.incoming().into_iter();
        let first = self.of(incoming.next()?.0);
        Some(incoming.fold(first, |otherwise, (value, from)| {
            let operands = [self.is_taken(from, block), self.of(value), otherwise];
            self.apply(Select, bits, &operands)
        }))
    }

    /// The runtime makes the load before the kernel runs, so its address must not be one that the kernel is yet to set.
    fn load(&mut self, load: Value, bits: u32) -> Option<usize> {
        let is_unchanging = load.metadata(UNCHANGING).or(load.metadata("invariant.load")).is_some();
        let is_settled = is_unchanging || !self.stores[usize::from(load.ty().is_pointer())];
        let is_shared = !roots_of(load.operand(0)).iter().all(is_own);
        (is_shared && bits >= 8 && bits.is_power_of_two()).then_some(())?;
        let address = self.of(load.operand(0));
        let nature = Some(self.natures[address]).filter(|it| !it.is_wild && !it.varies_quickly && !it.may_be_stale)?;
        let operands = [address as i64, self.can_read(load) as i64, 0];
        Some(self.add(Load, bits, operands, Nature { may_be_stale: !is_settled, ..nature }))
    }

    /// Whether an instruction runs. The fields of a structure that exists for certain may as well always be read.
    fn can_read(&mut self, instruction: Value) -> usize {
        if !instruction.is_load() {
            return self.runs(instruction.block());
        }
        let (mut address, mut is_fixed, mut is_real) = (instruction.operand(0), true, self.constant(1));
        loop {
            is_fixed &= constant_offset(self.module, address).0 == base_of(address);
            address = base_of(address);
            // A load that has been moved out of a loop reads zeros where its value is of no use.
            if !(is_or_zeros(address) || address.is(Opcode::LLVMSelect) && address.operand(2).is_zero()) {
                break;
            }
            let is_chosen = self.of(address.operand(0));
            (address, is_real) = (address.operand(1), self.binary(Minimum, 1, is_real, is_chosen));
        }
        let exists = input_index(address).is_some_and(|index| self.kernel.inputs[index].object.is_some());
        let runs = if exists && is_fixed { is_real } else { self.runs(instruction.block()) };
        self.binary(Minimum, 1, runs, is_real)
    }

    fn runs(&mut self, block: Block) -> usize {
        if let Some(&known) = self.blocks.get(&block) {
            return known;
        }
        let unknown = self.unknown(1);
        self.blocks.insert(block, unknown);
        let own = innermost(&self.naturals, block);
        let (header, way_in) = (own.map(|each| each.header), own.and_then(NaturalLoop::way_in));
        let around = header.and_then(|header| self.counted.get(&header)).map(|&(_, shape)| shape);
        let term = if header == Some(block) {
            way_in.map_or(unknown, |ahead| self.is_taken(ahead, block))
        } else if let Some(shape) = around.filter(|shape| self.cfg.dominates(block, shape.latch())) {
            self.is_taken(shape.header, shape.body())
        } else {
            let ways = Vec::from_iter(block.predecessors().into_iter().map(|from| self.is_taken(from, block)));
            ways.into_iter().reduce(|any, way| self.binary(Maximum, 1, any, way)).unwrap_or_else(|| self.constant(1))
        };
        self.blocks.insert(block, term);
        term
    }

    fn is_taken(&mut self, from: Block, to: Block) -> usize {
        let (runs, successors) = (self.runs(from), from.successors());
        let condition = match (self.counted.get(&from), from.terminator().branch_condition()) {
            _ if successors.iter().all(|&each| each == to) => return runs,
            (Some(&(_, shape)), _) if to == shape.exit() => return runs,
            (Some(&(_, shape)), _) => {
                let sides = [self.constant(0), self.of(shape.trips())];
                self.apply(Less, 1, &sides)
            }
            (None, Some(condition)) if successors[0] == to => self.of(condition),
            (None, Some(condition)) => {
                let holds = self.of(condition);
                self.negation(holds)
            }
            (None, None) => self.unknown(1),
        };
        self.binary(Minimum, 1, runs, condition)
    }
}
