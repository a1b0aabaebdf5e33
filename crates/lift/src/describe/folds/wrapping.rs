//! Subscripts that go round, however they are spelt. Each is worked out for the iterations at both ends of its loop, and
//! for all between them at once, given that the loop is long.

use super::Folder;
use crate::code::window::holds;
use gangway_abi::chain::FURTHEST_WRAP;
use gangway_ir::Poly;
use gangway_ir::chain::{Fold, Rim};
use gangway_llvm::{IntPredicate, Opcode, Value};

/// The runtime fuses no loop that wraps and is shorter.
const FEWEST_TRIPS: i64 = FURTHEST_WRAP as i64 + 1;
/// The iterations at each end that are worked out one by one.
const END: i64 = FEWEST_TRIPS / 2;

/// The first and the last of some iterations.
type Iterations = [Poly; 2];

impl Folder<'_, '_> {
    pub(super) fn wrapped(&mut self, value: Value) -> Option<Fold> {
        let inside = self.operation(value, &[END.into(), &self.trips - (END + 1)])?;
        (inside.slope(self.counter)?.as_constant() == Some(1)).then_some(())?;
        let mut distance = 0;
        for (end, outwards) in [(Poly::default(), -1), (&self.trips - 1, 1)] {
            for inwards in 0..END {
                let place = &end - outwards * inwards;
                let jump = self.operation(value, &[place.clone(), place.clone()])? - &inside;
                let jump = jump.substitute(self.counter, &place);
                if distance == outwards * inwards && jump == &self.trips * -outwards {
                    distance += outwards;
                } else if !jump.is_zero() {
                    return None;
                }
            }
        }
        Some(Fold { along: self.along, inside, distance, rim: Rim::Wrapped })
    }

    fn number(&mut self, value: Value, range: &Iterations) -> Poly {
        let poly = self.polynomials.number(value);
        let counter = self.counter;
        poly.symbols().filter(|&symbol| symbol != counter).fold(poly.clone(), |poly, symbol| {
            let known = self.operation(self.polynomials.symbols[symbol.0 as usize], range);
            known.map_or(poly.clone(), |known| poly.substitute(symbol, &known))
        })
    }

    /// Of a value that polynomials take for a symbol.
    fn operation(&mut self, value: Value, range: &Iterations) -> Option<Poly> {
        use Opcode::*;
        let opcode = value.opcode().filter(|_| value.is_instruction() && value.ty().bits() >= Some(32))?;
        if opcode == LLVMSelect {
            let arm = if self.truth(value.operand(0), range)? { 1 } else { 2 };
            return Some(self.number(value.operand(arm), range));
        }
        [LLVMAdd, LLVMSub, LLVMZExt, LLVMSRem, LLVMURem, LLVMAnd].contains(&opcode).then_some(())?;
        let (own, trips) = (self.number(value.operand(0), range), self.trips.clone());
        let turns = match opcode {
            // Near the loop's range it cannot overflow.
            LLVMAdd | LLVMSub => {
                let sum = own + self.number(value.operand(1), range) * if opcode == LLVMAdd { 1 } else { -1 };
                return self.lies_between(&sum, [&trips * -1, &trips + END], range).then_some(sum);
            }
            LLVMZExt => return self.is_not_negative(&own, range).then_some(own),
            LLVMAnd => {
                let length = trips.as_constant().filter(|length| length.count_ones() == 1)?;
                (value.operand(1).as_int() == Some(length - 1)).then_some(-1..=2)?
            }
            _ if self.polynomials.number(value.operand(1)) != trips => return None,
            // The remainder has the dividend's sign.
            LLVMSRem if self.lies_between(&own, [&trips * -1 + 1, Poly::default()], range) => return Some(own),
            _ => 0..=2,
        };
        turns.map(|turns| &own - &trips * turns).find(|it| self.lies_between(it, [Poly::default(), &trips - 1], range))
    }

    fn truth(&mut self, test: Value, range: &Iterations) -> Option<bool> {
        use IntPredicate::*;
        let Some(predicate) = test.int_predicate() else {
            let decisive = [Opcode::LLVMAnd, Opcode::LLVMOr].into_iter().position(|it| test.is(it))? == 1;
            let both = [0, 1].map(|side| self.truth(test.operand(side), range));
            return if both.contains(&Some(decisive)) { Some(decisive) } else { both[0].and(both[1]) };
        };
        let (left, right) = (test.operand(0), test.operand(1));
        left.ty().bits().filter(|&bits| bits >= 32)?;
        // Fortran's `modulo` asks so whether two signs differ.
        if left.is(Opcode::LLVMXor) && predicate == LLVMIntSLT && right.is_zero() {
            let [a, b] = [0, 1].map(|side| {
                let own = self.number(left.operand(side), range);
                self.outcome(LLVMIntSLT, &own, range)
            });
            return Some(a? != b?);
        }
        let difference = self.number(left, range) - self.number(right, range);
        self.outcome(predicate, &difference, range)
    }

    /// Of a comparison with zero, if it is the same for all signs that a number may have.
    fn outcome(&self, predicate: IntPredicate, number: &Poly, range: &Iterations) -> Option<bool> {
        let is_at_least = |number: Poly, least: i64| self.is_not_negative(&(number - least), range);
        let lowest = (0..=1).rfind(|&least| is_at_least(number.clone(), least)).unwrap_or(-1);
        let highest = -(0..=1).rfind(|&least| is_at_least(number * -1, least)).unwrap_or(-1);
        let first = holds(predicate, lowest)?;
        (lowest..=highest).all(|sign| holds(predicate, sign) == Some(first)).then_some(first)
    }

    fn lies_between(&self, number: &Poly, [low, high]: [Poly; 2], range: &Iterations) -> bool {
        self.is_not_negative(&(number - &low), range) && self.is_not_negative(&(high - number), range)
    }

    /// Errs towards false.
    fn is_not_negative(&self, number: &Poly, range: &Iterations) -> bool {
        let least = |place: &Poly| {
            let own = number.substitute(self.counter, place);
            let (lengths, rest) = if own.as_constant().is_some() { (0.into(), own) } else { own.divide(&self.trips) };
            lengths.as_constant().filter(|&it| it >= 0)?.checked_mul(FEWEST_TRIPS)?.checked_add(rest.as_constant()?)
        };
        let is_linear = number.slope(self.counter).is_some_and(|slope| slope.as_constant().is_some());
        is_linear && range.iter().all(|place| least(place).is_some_and(|least| least >= 0))
    }
}
