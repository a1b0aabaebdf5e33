//! Integers, addresses and trip counts as polynomials over loop counters and invariants.
//!
//! Arithmetic of 64 bits wraps as addresses do, so it is taken at face value. Narrower arithmetic that may wrap is
//! too, but on condition that its result fits, and such conditions are collected for a run-time test.

use super::region::{Region, is_dead_end};
use gangway_llvm::{IntPredicate, Opcode, Type, Value};
use gangway_plan::analysis::{Access, Base, Expr, LoopId, Nest, Poly, Symbol, bounds};
use std::collections::HashMap;

/// At least one of these must be at least zero.
pub type Clause = Vec<Expr>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Meaning {
    Counter,
    Number {
        value: Value,
        signed: bool,
    },
    /// A quotient, rounded up where it is positive.
    Quotient(Poly, Poly),
    Least(Poly, Poly),
}

/// What makes two invariants the same.
#[derive(PartialEq, Eq, Hash)]
enum Identity {
    Operation(u32, Option<u32>, Type, Vec<Value>),
    Load(Value, Poly, Type),
}

pub struct Symbolic<'a> {
    pub region: &'a Region<'a>,
    /// Its first loops are the region's.
    pub nest: Nest,
    meanings: Vec<Meaning>,
    /// What the polynomials that were given out count on.
    pub needs: Vec<Clause>,
    numbers: HashMap<(Value, bool), (Option<Poly>, Vec<Clause>)>,
    identities: HashMap<Identity, Value>,
    representatives: HashMap<Value, Value>,
}

impl<'a> Symbolic<'a> {
    pub fn new(region: &'a Region<'a>) -> Self {
        let (nest, meanings, needs, numbers, identities, representatives) = Default::default();
        let mut symbolic = Self { region, nest, meanings, needs, numbers, identities, representatives };
        for each in &region.loops {
            symbolic.add_loop(region.loop_around(each.header).map(LoopId), None);
        }
        for index in 0..region.loops.len() {
            let (parent, needed) = (symbolic.nest.loops[index].parent, symbolic.needs.len());
            let trips = symbolic.trips(index).filter(|trips| symbolic.is_known_in(trips, parent));
            if trips.is_none() {
                symbolic.needs.truncate(needed);
            }
            symbolic.nest.loops[index].trips = trips;
        }
        symbolic
    }

    pub fn add_loop(&mut self, parent: Option<LoopId>, trips: Option<Poly>) -> LoopId {
        self.meanings.push(Meaning::Counter);
        self.nest.add_loop(parent, Symbol(self.meanings.len() as u32 - 1), trips)
    }

    pub fn meaning(&self, symbol: Symbol) -> &Meaning {
        &self.meanings[symbol.0 as usize]
    }

    pub(super) fn symbol(&mut self, meaning: Meaning) -> Poly {
        let index = self.meanings.iter().position(|known| *known == meaning).unwrap_or_else(|| {
            self.meanings.push(meaning);
            self.meanings.len() - 1
        });
        Symbol(index as u32).into()
    }

    /// The lesser of two polynomials; `None` if which it is may depend on a counter.
    pub fn least(&mut self, a: Poly, b: Poly) -> Option<Poly> {
        match (&a - &b).as_constant() {
            Some(difference) => Some(if difference < 0 { a } else { b }),
            None if self.is_known_in(&a, None) && self.is_known_in(&b, None) => Some(self.symbol(Meaning::Least(a, b))),
            None => None,
        }
    }

    /// Whether a polynomial uses only the counters of this loop and those around it.
    pub fn is_known_in(&self, poly: &Poly, within: Option<LoopId>) -> bool {
        let chain = self.nest.chain(within);
        let mut loops = self.nest.loops.iter().enumerate();
        !poly.is_unknown() && loops.all(|(index, each)| !poly.uses(each.counter) || chain.contains(&LoopId(index)))
    }

    /// One value for all invariants that are computed alike.
    fn representative(&mut self, value: Value) -> Value {
        use Opcode::*;
        if let Some(&known) = self.representatives.get(&value) {
            return known;
        }
        let identity = match value.opcode().filter(|_| value.is_instruction()) {
            Some(LLVMLoad) if self.region.scope.holds(value) => {
                let (base, offset) = self.address(value.operand(0));
                offset.map(|offset| Identity::Load(base, offset, value.ty()))
            }
            Some(
                opcode @ (LLVMAdd | LLVMSub | LLVMMul | LLVMSDiv | LLVMUDiv | LLVMSExt | LLVMZExt | LLVMTrunc
                | LLVMSelect | LLVMICmp),
            ) => {
                let operands = value.operands().map(|operand| self.representative(operand)).collect();
                let predicate = value.int_predicate().map(|predicate| predicate as u32);
                Some(Identity::Operation(opcode as u32, predicate, value.ty(), operands))
            }
            _ => None,
        };
        let chosen = identity.map_or(value, |identity| *self.identities.entry(identity).or_insert(value));
        self.representatives.insert(value, chosen);
        chosen
    }

    /// An address as a base and, if the base is invariant, the bytes from it.
    pub fn address(&mut self, address: Value) -> (Value, Option<Poly>) {
        self.trace(address, None)
    }

    /// As [`Self::address`], for a base that may vary too.
    pub fn root_and_offset(&mut self, address: Value) -> (Value, Option<Poly>) {
        self.trace(address, Some(Poly::default()))
    }

    fn trace(&mut self, address: Value, if_varying: Option<Poly>) -> (Value, Option<Poly>) {
        if address.is_gep() {
            let (base, start) = self.trace(address.operand(0), if_varying);
            return (base, start.and_then(|start| Some(start + self.offset(address)?)));
        }
        if let Some((start, advance, _)) = self.induction(address) {
            let (base, start) = self.trace(start, if_varying);
            return (base, start.map(|start| start + advance));
        }
        match self.region.is_invariant(address) {
            true => (self.representative(address), Some(Poly::default())),
            false => (address, if_varying),
        }
    }

    fn offset(&mut self, gep: Value) -> Option<Poly> {
        let terms = gep.offset_terms(self.region.aliases.unit.module)?;
        let add = |sum: Poly, (index, scale): (Value, i64)| Some(sum + self.number(index, true)? * scale);
        terms.scaled.into_iter().try_fold(Poly::constant(terms.constant), add)
    }

    /// For a phi that advances evenly: its start, how far it has come, and whether it cannot wrap as a signed number.
    fn induction(&mut self, phi: Value) -> Option<(Value, Poly, bool)> {
        let region = self.region;
        let index = region.loop_with_header(phi.is_phi().then(|| phi.block())?)?;
        let blocks = &region.loops[index].blocks;
        let (start, next) = match phi.incoming()[..] {
            [(start, from), (next, _)] | [(next, _), (start, from)] if !blocks.contains(&from) => (start, next),
            _ => return None,
        };
        let is_fixed = |value: Value| {
            value.defining_block().is_none_or(|block| !blocks.contains(&block)) || region.is_invariant(value)
        };
        let side = (0..next.operand_count().min(2)).find(|&side| next.operand(side) == phi)?;
        if next.operands().filter(|&operand| !is_fixed(operand)).count() != 1 {
            return None;
        }
        let step = match (next.opcode()?, side) {
            (Opcode::LLVMAdd, _) => self.number(next.operand(1 - side), true)?,
            (Opcode::LLVMSub, 0) => -self.number(next.operand(1), true)?,
            (Opcode::LLVMGetElementPtr, 0) => self.offset(next)?,
            _ => return None,
        };
        Some((start, step * self.nest.loops[index].counter, next.has_no_signed_wrap()))
    }

    /// The value of an integer, read as signed or not.
    pub fn number(&mut self, value: Value, signed: bool) -> Option<Poly> {
        let bits = value.ty().is_int().then(|| value.ty().bits())?.filter(|&bits| bits <= 64)?;
        let key = (value, signed || bits == 64);
        if !self.numbers.contains_key(&key) {
            let outer = std::mem::take(&mut self.needs);
            let poly = self.compute(value, bits, key.1).filter(|poly| !poly.is_unknown());
            let needs = std::mem::replace(&mut self.needs, outer);
            self.numbers.insert(key, (poly, needs));
        }
        let (poly, needs) = &self.numbers[&key];
        for clause in needs.iter().filter(|_| poly.is_some()) {
            if !self.needs.contains(clause) {
                self.needs.push(clause.clone());
            }
        }
        poly.clone()
    }

    fn compute(&mut self, value: Value, bits: u32, signed: bool) -> Option<Poly> {
        if let Some(constant) = value.as_int() {
            return Some(Poly::constant(if signed { constant } else { constant & (u64::MAX >> (64 - bits)) as i64 }));
        }
        let exact = match value.opcode() {
            Some(Opcode::LLVMSExt) if signed => self.number(value.operand(0), true),
            Some(Opcode::LLVMZExt) => self.number(value.operand(0), false),
            Some(Opcode::LLVMPHI) => {
                let induction = self.induction(value).filter(|&(.., no_wrap)| bits == 64 || signed && no_wrap);
                induction.and_then(|(start, advance, _)| Some(self.number(start, true)? + advance))
            }
            _ if bits == 64 || signed && value.has_no_signed_wrap() => {
                self.arithmetic(value, |symbolic, operand| symbolic.number(operand, true))
            }
            _ => None,
        };
        if exact.is_some() {
            return exact;
        }
        if self.region.is_invariant(value) {
            let value = self.representative(value);
            return Some(self.symbol(Meaning::Number { value, signed }));
        }
        // Whoever computes in fewer bits than `int` means the result to wrap.
        let residue = (bits == 32).then(|| self.residue(value, signed, 0))??;
        self.require_fit(&residue, if signed { -(1 << 31) } else { 0 })?;
        Some(residue)
    }

    pub(super) fn arithmetic(
        &mut self,
        value: Value,
        operand: impl Fn(&mut Self, Value) -> Option<Poly>,
    ) -> Option<Poly> {
        let mut side = |index: usize| operand(self, value.operand(index));
        Some(match value.opcode()? {
            Opcode::LLVMAdd => side(0)? + side(1)?,
            Opcode::LLVMSub => side(0)? - side(1)?,
            Opcode::LLVMMul => side(0)? * side(1)?,
            Opcode::LLVMShl => side(0)? * (1 << value.operand(1).as_int().filter(|shift| (0..31).contains(shift))?),
            _ => return None,
        })
    }

    /// A polynomial that equals a value but for multiples of two to the power of its width.
    fn residue(&mut self, value: Value, signed: bool, depth: usize) -> Option<Poly> {
        const MAX_DEPTH: usize = 12;
        match value.opcode() {
            _ if depth > MAX_DEPTH => None,
            _ if self.region.is_invariant(value) => self.number(value, signed || value.is_constant()),
            Some(Opcode::LLVMTrunc) => self.number(value.operand(0), true),
            Some(Opcode::LLVMSExt | Opcode::LLVMZExt) => self.number(value.operand(0), value.is(Opcode::LLVMSExt)),
            Some(Opcode::LLVMPHI) => {
                let (start, advance, _) = self.induction(value)?;
                Some(self.residue(start, signed, depth + 1)? + advance)
            }
            _ => self.arithmetic(value, |symbolic, operand| symbolic.residue(operand, signed, depth + 1)),
        }
    }

    /// Notes that a polynomial must stay among the 2^32 numbers from `least`. `None` if that cannot be tested.
    fn require_fit(&mut self, poly: &Poly, least: i64) -> Option<()> {
        let within = self.nest.loops.iter().rposition(|each| poly.uses(each.counter)).map(LoopId);
        let (base, offset) = (Base(0), Some(poly.clone()));
        let only = Access { base, offset, bytes: 1, write: false, within, conditional: false };
        let nest = Nest { loops: self.nest.loops.clone(), accesses: vec![only], ..Nest::default() };
        for piece in bounds(&nest, base)?.pieces {
            let room_below = Expr::Sum(vec![piece.range.low, Expr::Poly((-least).into())]);
            let room_above = Expr::Sum(vec![negated(piece.range.high), Expr::Poly((least + (1 << 32)).into())]);
            for room in [room_below, room_above] {
                if self.interval(&room).0 < 0.0 {
                    self.needs.push(piece.guard.iter().map(|fact| Expr::Poly(-fact - 1)).chain([room]).collect());
                }
            }
        }
        Some(())
    }

    /// The least and greatest value that the types of its symbols allow.
    pub fn interval(&self, expr: &Expr) -> (f64, f64) {
        type Interval = (f64, f64);
        let add = |a: Interval, b: Interval| (a.0 + b.0, a.1 + b.1);
        let multiply = |a: Interval, b: Interval| {
            let corners = [a.0 * b.0, a.0 * b.1, a.1 * b.0, a.1 * b.1].into_iter();
            (corners.clone().fold(f64::MAX, f64::min), corners.fold(f64::MIN, f64::max))
        };
        let of_symbol = |&symbol: &Symbol| {
            let (bits, signed) = match self.meaning(symbol) {
                Meaning::Number { value, signed } => (value.ty().bits().unwrap_or(64), *signed),
                _ => (64, true),
            };
            let size = f64::from(bits).exp2();
            if signed { (-size / 2.0, size / 2.0 - 1.0) } else { (0.0, size - 1.0) }
        };
        let fold = |parts: &[Expr], step: &dyn Fn(Interval, Interval) -> Interval| {
            parts.iter().map(|part| self.interval(part)).reduce(step).unwrap_or_default()
        };
        match expr {
            Expr::Poly(poly) => poly
                .terms()
                .map(|(scale, factors)| factors.iter().map(of_symbol).fold((scale as f64, scale as f64), multiply))
                .fold((0.0, 0.0), add),
            Expr::Min(parts) => fold(parts, &|a, b| (a.0.min(b.0), a.1.min(b.1))),
            Expr::Max(parts) => fold(parts, &|a, b| (a.0.max(b.0), a.1.max(b.1))),
            Expr::Sum(parts) => fold(parts, &add),
            Expr::Product(parts) => fold(parts, &multiply),
        }
    }

    fn trips(&mut self, index: usize) -> Option<Poly> {
        let natural = &self.region.loops[index];
        let (header, counter) = (natural.header, self.nest.loops[index].counter);
        let stays = |block| natural.blocks.contains(&block) || is_dead_end(block);
        let leaves_early =
            natural.blocks.iter().any(|&block| block != header && !block.successors().into_iter().all(stays));
        let test = header.terminator().branch_condition()?;
        let [stays_if, otherwise] = [0, 1].map(|side| natural.blocks.contains(&header.successors()[side]));
        if leaves_early || stays_if == otherwise {
            return None;
        }
        if let Some(count) = self.plain_count(test, counter).filter(|_| stays_if) {
            return self.count(count);
        }
        let margin = self.margin(test, stays_if, Some(counter))?;
        let step = -margin.slope(counter)?.as_constant().filter(|&slope| slope < 0)?;
        let first = margin.substitute(counter, &Poly::default());
        let is_invariant = self.is_known_in(&first, None);
        first
            .divide_exactly(&step.into())
            .or_else(|| is_invariant.then(|| self.symbol(Meaning::Quotient(first, step.into()))))
    }

    /// The `n` of a loop that counts from 0 up to `n`, or from `n` down to 0.
    fn plain_count(&mut self, test: Value, counter: Symbol) -> Option<Value> {
        use IntPredicate::*;
        let (predicate, limit) = (test.int_predicate()?, test.operand(1));
        let (start, advance, _) = self.induction(test.operand(0)).filter(|_| limit.ty() == Type::i64())?;
        match predicate {
            LLVMIntSLT | LLVMIntULT if start.is_zero() && advance == counter.into() => Some(limit),
            LLVMIntSGT if limit.is_zero() && -advance == counter.into() => Some(start),
            _ => None,
        }
    }

    /// A polynomial that equals a value where either is positive, which sees through `n > 0 ? n : 0`.
    fn count(&mut self, value: Value) -> Option<Poly> {
        if value.is(Opcode::LLVMSelect) && value.operand(2).is_zero() {
            let (margin, count) = (self.margin(value.operand(0), true, None), self.number(value.operand(1), true));
            if margin.is_some() && margin == count {
                return self.count(value.operand(1));
            }
        }
        self.number(value, true)
    }

    /// A polynomial that is positive just when a comparison gives `outcome`. `counter` is that of the loop it ends.
    fn margin(&mut self, test: Value, outcome: bool, counter: Option<Symbol>) -> Option<Poly> {
        use IntPredicate::*;
        let predicate = test.int_predicate()?;
        let signed = !matches!(predicate, LLVMIntULT | LLVMIntULE | LLVMIntUGT | LLVMIntUGE);
        let inclusive = matches!(predicate, LLVMIntSLE | LLVMIntSGE | LLVMIntULE | LLVMIntUGE) == outcome;
        let gap = if test.operand(0).ty().is_pointer() {
            let [left, right] = [0, 1].map(|side| self.address(test.operand(side)));
            (left.0 == right.0).then_some(right.1? - left.1?)?
        } else {
            let mut side = |value: Value| {
                // A variable that takes every value on the way meets its limit before it can wrap.
                let meets_limit = |(_, advance, _): &(Value, Poly, bool)| {
                    !inclusive
                        && counter.is_some_and(|counter| *advance == counter.into() || -advance == counter.into())
                };
                match self.induction(value).filter(meets_limit) {
                    Some((start, advance, _)) => Some(self.number(start, signed)? + advance),
                    None => self.number(value, signed),
                }
            };
            side(test.operand(1))? - side(test.operand(0))?
        };
        if matches!(predicate, LLVMIntEQ | LLVMIntNE) {
            let slope = gap.slope(counter?)?.as_constant()?;
            let is_whole = slope.abs() == 1 || test.operand(0).ty().is_pointer();
            return ((predicate == LLVMIntNE) == outcome && is_whole).then(|| gap * -slope.signum());
        }
        let is_less = matches!(predicate, LLVMIntSLT | LLVMIntSLE | LLVMIntULT | LLVMIntULE) == outcome;
        Some(if is_less { gap } else { -gap } + i64::from(inclusive))
    }
}

fn negated(expr: Expr) -> Expr {
    Expr::Product(vec![expr, Expr::Poly((-1).into())])
}
