//! Running host code on names in place of values, to guess which addresses are the same. It need not be right.

use crate::code::window::holds;
use gangway_llvm::{IntPredicate, Module, Opcode, Type, Value};
use std::collections::HashMap;

const WORD_BYTES: i64 = 8;
/// Enough for a descriptor, or a structure of a few.
const MOST_COPIED_BYTES: i64 = 512;
/// What is taken to be copied where the size is not known.
const USUAL_COPIED_BYTES: i64 = 64;

/// Some unknown quantity plus a constant. Root 0 is zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Term {
    root: usize,
    offset: i64,
}

impl Term {
    pub fn number(offset: i64) -> Self {
        Self { root: 0, offset }
    }

    pub fn as_number(self) -> Option<i64> {
        (self.root == 0).then_some(self.offset)
    }

    /// Whether its unknown quantity came up after another's.
    pub fn is_newer(self, other: Self) -> bool {
        self.root > other.root
    }

    fn plus(self, bytes: i64) -> Self {
        Self { offset: self.offset.wrapping_add(bytes), ..self }
    }
}

#[derive(PartialEq, Eq, Hash)]
enum Root {
    /// A global, or what an instruction gave that was not run.
    Value(Value),
    Fresh(usize),
    /// What memory held from the start.
    Contents(Term),
    Operation(u32, Vec<Term>),
}

/// The values of one call of a function. An aggregate's is the address of a copy of it.
pub type Frame = HashMap<Value, Term>;

pub struct Machine<'a> {
    module: &'a Module,
    /// Values that stand for others, as a clause's device address does for its host address.
    aliases: &'a HashMap<Value, Value>,
    roots: HashMap<Root, usize>,
    memory: HashMap<Term, Term>,
    /// What was taken from what.
    differences: HashMap<Term, [Term; 2]>,
    /// The conditions that have been guessed, and what switches have been taken to test.
    guesses: HashMap<Term, i64>,
}

fn is_aggregate(ty: Type) -> bool {
    ty.is_struct() || ty.is_array()
}

/// As the descriptor of a pointer with no target does.
fn starts_with_null(value: Value) -> bool {
    value.is_constant() && value.ty().is_struct() && value.operands().next().is_some_and(Value::is_zero)
}

/// The number in a global that starts as one and is only read, as `integer :: x_direction = 1` is.
pub fn fixed_number(global: Value) -> Option<i64> {
    let number = (global.is_global() && global.as_function().is_none()).then(|| global.initialiser())??.as_int()?;
    // Markers name it, and constants are made of its address to find its device copy.
    let is_read = |user: &Value| user.is_load() || user.is_constant() || user.calls("gw.") || user.calls("__gw");
    (global.is_known_constant() || global.is_local_to_file() && global.users().iter().all(is_read)).then_some(number)
}

impl<'a> Machine<'a> {
    pub fn new(module: &'a Module, aliases: &'a HashMap<Value, Value>) -> Self {
        Self {
            module,
            aliases,
            roots: HashMap::new(),
            memory: HashMap::new(),
            differences: HashMap::new(),
            guesses: HashMap::new(),
        }
    }

    fn term(&mut self, root: Root) -> Term {
        let next = self.roots.len() + 1;
        Term { root: *self.roots.entry(root).or_insert(next), offset: 0 }
    }

    pub fn fresh(&mut self) -> Term {
        self.term(Root::Fresh(self.roots.len()))
    }

    fn load(&mut self, address: Term) -> Term {
        self.memory.get(&address).copied().unwrap_or_else(|| self.term(Root::Contents(address)))
    }

    pub fn forget(&mut self, address: Term) {
        let unknown = self.fresh();
        self.memory.insert(address, unknown);
    }

    /// For an object that a call may have given storage to.
    pub fn forget_nulls(&mut self, object: Term) {
        for address in (0..MOST_COPIED_BYTES).step_by(WORD_BYTES as usize).map(|offset| object.plus(offset)) {
            if self.memory.get(&address) == Some(&Term::default()) {
                self.forget(address);
            }
        }
    }

    pub fn copy(&mut self, to: Term, from: Term, bytes: Option<i64>) {
        for offset in (0..bytes.unwrap_or(USUAL_COPIED_BYTES).min(MOST_COPIED_BYTES)).step_by(WORD_BYTES as usize) {
            let word = self.load(from.plus(offset));
            self.memory.insert(to.plus(offset), word);
        }
    }

    /// As an array of flags is cleared.
    pub fn clear(&mut self, address: Term, bytes: i64) {
        for offset in (0..bytes.min(MOST_COPIED_BYTES)).step_by(size_of::<i32>()) {
            self.memory.insert(address.plus(offset), Term::default());
        }
    }

    fn write(&mut self, address: Term, value: Term, ty: Type) {
        match is_aggregate(ty) {
            true => self.copy(address, value, Some(self.module.size_of(ty) as i64)),
            false => _ = self.memory.insert(address, value),
        }
    }

    fn read(&mut self, address: Term, ty: Type) -> Term {
        if !is_aggregate(ty) {
            return self.load(address);
        }
        let copy = self.fresh();
        self.write(copy, address, ty);
        copy
    }

    /// What has not been run is worked out now.
    pub fn value(&mut self, frame: &mut Frame, value: Value) -> Term {
        let value = self.aliases.get(&value).copied().unwrap_or(value);
        if let Some(&known) = frame.get(&value) {
            return known;
        }
        let term = match value.as_int() {
            Some(number) => Term::number(if value.ty() == Type::i1() { number & 1 } else { number }),
            None if value.is_zero() && value.ty().is_pointer() => Term::default(),
            None if value.opcode().is_none() || value.is_phi() || value.is_call() => {
                let (is_new, term) = (!self.roots.contains_key(&Root::Value(value)), self.term(Root::Value(value)));
                let first = || fixed_number(value).or(starts_with_null(value).then_some(0));
                self.memory.extend(is_new.then(first).flatten().map(|it| (term, Term::number(it))));
                term
            }
            None => self.compute(frame, value),
        };
        frame.insert(value, term);
        term
    }

    /// A condition without its negations, and whether there was an odd number of those.
    fn positive(&mut self, frame: &mut Frame, mut condition: Value) -> (Term, bool) {
        let mut is_negated = false;
        while condition.is(Opcode::LLVMXor) && condition.operand(1) == Value::bool(true) {
            (condition, is_negated) = (condition.operand(0), !is_negated);
        }
        (self.value(frame, condition), is_negated)
    }

    fn as_guessed(&self, term: Term) -> Term {
        self.guesses.get(&term).copied().map_or(term, Term::number)
    }

    /// What a branch or a switch tests. `None` unless it is known, or has been guessed.
    pub fn outcome(&mut self, frame: &mut Frame, condition: Value) -> Option<i64> {
        let (term, is_negated) = self.positive(frame, condition);
        let number = self.as_guessed(term).as_number()?;
        Some(if condition.ty() == Type::i1() { number & 1 ^ i64::from(is_negated) } else { number })
    }

    pub fn guess(&mut self, frame: &mut Frame, condition: Value, outcome: i64) {
        let (term, is_negated) = self.positive(frame, condition);
        self.guesses.insert(term, outcome ^ i64::from(is_negated));
    }

    /// For an instruction that is no call, phi or terminator.
    pub fn run(&mut self, frame: &mut Frame, instruction: Value) {
        if instruction.is_store() {
            let [value, address] = [0, 1].map(|index| self.value(frame, instruction.operand(index)));
            self.write(address, value, instruction.operand(0).ty());
        } else {
            let term = self.compute(frame, instruction);
            frame.insert(instruction, term);
        }
    }

    fn part_offset(&self, instruction: Value) -> i64 {
        let descend = |(ty, offset): (Type, u64), index: u32| match ty.elements() {
            Some((element, _)) => (element, offset + u64::from(index) * self.module.size_of(element)),
            None => (ty.fields()[index as usize], offset + self.module.offset_of(ty, index as usize)),
        };
        instruction.indices().into_iter().fold((instruction.operand(0).ty(), 0), descend).1 as i64
    }

    fn compute(&mut self, frame: &mut Frame, value: Value) -> Term {
        use Opcode::*;
        if value.is_alloca() {
            return self.fresh();
        }
        if let Some(terms) = value.offset_terms(self.module) {
            let start = self.value(frame, value.operand(0)).plus(terms.constant);
            return terms.scaled.into_iter().fold(start, |sum, (index, scale)| {
                let index = self.value(frame, index);
                let step = self.arithmetic(LLVMMul, index, Term::number(scale));
                self.arithmetic(LLVMAdd, sum, step)
            });
        }
        let mut parts: Vec<Term> = value.operands().map(|operand| self.value(frame, operand)).collect();
        parts.iter_mut().for_each(|part| *part = self.as_guessed(*part));
        match (value.opcode(), &parts[..]) {
            (Some(LLVMLoad), &[address]) => self.read(address, value.ty()),
            (Some(LLVMExtractValue), &[whole]) => self.read(whole.plus(self.part_offset(value)), value.ty()),
            (Some(LLVMInsertValue), &[whole, part]) => {
                // Flang builds a descriptor field by field, and never looks back.
                let is_last_use = value.operand(0).is_instruction() && value.operand(0).users().len() == 1;
                let copy = if is_last_use { whole } else { self.read(whole, value.ty()) };
                self.write(copy.plus(self.part_offset(value)), part, value.operand(1).ty());
                copy
            }
            (Some(LLVMSelect), &[condition, chosen, otherwise]) => {
                let is_false = condition.as_number().map_or(chosen == Term::default(), |truth| truth == 0);
                if is_false { otherwise } else { chosen }
            }
            (Some(LLVMICmp), &[left, right]) if left.root == right.root => {
                let truth =
                    value.int_predicate().and_then(|it| holds(as_signed(it), left.offset.checked_sub(right.offset)?));
                truth.map_or_else(|| self.fresh(), |truth| Term::number(truth.into()))
            }
            (Some(LLVMICmp), &[left, right]) => {
                let predicate = Term::number(value.int_predicate().map_or(0, |it| it as i64));
                self.term(Root::Operation(LLVMICmp as u32, vec![left, right, predicate]))
            }
            (None, _) => self.fresh(),
            (Some(_), &[only]) => only,
            (Some(opcode), &[left, right]) => self.arithmetic(opcode, left, right),
            _ => self.fresh(),
        }
    }

    fn arithmetic(&mut self, opcode: Opcode, left: Term, right: Term) -> Term {
        use Opcode::*;
        let folded = match (opcode, left.as_number(), right.as_number()) {
            (LLVMAdd, Some(number), _) => return right.plus(number),
            (LLVMAdd, _, Some(number)) => return left.plus(number),
            (LLVMSub, _, Some(number)) => return left.plus(number.wrapping_neg()),
            (LLVMSub, ..) if left.root == right.root => left.offset.checked_sub(right.offset),
            (LLVMSub, ..) => {
                let difference = self.term(Root::Operation(opcode as u32, vec![left, right]));
                self.differences.insert(difference, [left, right]);
                return difference;
            }
            // A device address is that of its clause, plus the distance from there on the host.
            (LLVMAdd, ..) if self.differences.get(&right).is_some_and(|&[_, taken]| taken == left) => {
                return self.differences[&right][0];
            }
            (LLVMMul, _, Some(1)) => return left,
            (LLVMMul, Some(0), _) | (LLVMMul, _, Some(0)) => Some(0),
            (LLVMMul, Some(a), Some(b)) => a.checked_mul(b),
            (LLVMSDiv | LLVMUDiv, Some(a), Some(b)) => a.checked_div(b),
            (LLVMSRem | LLVMURem, Some(a), Some(b)) => a.checked_rem(b),
            (LLVMShl, Some(a), Some(b)) => a.checked_shl(b as u32),
            (LLVMAnd, Some(0), _) | (LLVMAnd, _, Some(0)) => Some(0),
            (LLVMAnd, Some(a), Some(b)) => Some(a & b),
            (LLVMOr, Some(a), Some(b)) => Some(a | b),
            (LLVMXor, Some(a), Some(b)) => Some(a ^ b),
            _ => None,
        };
        folded.map_or_else(|| self.term(Root::Operation(opcode as u32, vec![left, right])), Term::number)
    }
}

fn as_signed(predicate: IntPredicate) -> IntPredicate {
    use IntPredicate::*;
    match predicate {
        LLVMIntULT => LLVMIntSLT,
        LLVMIntULE => LLVMIntSLE,
        LLVMIntUGT => LLVMIntSGT,
        LLVMIntUGE => LLVMIntSGE,
        other => other,
    }
}
