//! The comparison of a selection's candidate with the best so far, in any spelling.

use crate::code::markers::Scope;
use crate::code::recurrence::extremum;
use gangway_directives::ReductionOp;
use gangway_llvm::{IntPredicate, Opcode, RealPredicate, Type, Value};
use std::collections::HashSet;

#[derive(Clone)]
pub struct Test {
    pub op: ReductionOp,
    pub unsigned: bool,
    /// An equal candidate wins.
    pub prefers_later: bool,
    /// No NaN and no rounding can make the result depend on the order of the candidates.
    pub is_exact: bool,
    pub best: Value,
    /// As it is compared, which may be in a wider type.
    candidate: Value,
    widening: Option<Opcode>,
    /// Flang's flag under a mask, with which any candidate wins.
    pub is_first: Option<Value>,
    /// The comparison with whatever else must hold. The candidate is taken where that is `wins_if`.
    pub outcome: Value,
    pub wins_if: bool,
    is_conditional: bool,
    /// What computes the outcome from the best so far.
    pub code: Vec<Value>,
}

impl Test {
    /// Every way to read a comparison with one of `keys` as a test.
    pub fn all_of(scope: &Scope, keys: &HashSet<Value>) -> Vec<Self> {
        let mut compares: Vec<Value> = Vec::new();
        for key in keys {
            let users = key.users().into_iter().filter(|&user| scope.holds(user));
            compares.extend(users.flat_map(|user| if is_widening(user) { user.users() } else { vec![user] }));
        }
        let readings = compares.into_iter().flat_map(|compare| [true, false].map(|wins_if| (compare, wins_if)));
        readings.filter_map(|(compare, wins_if)| Self::read(compare, keys, wins_if)).collect()
    }

    fn read(compare: Value, keys: &HashSet<Value>, wins_if: bool) -> Option<Self> {
        let relation = Relation::of(compare)?;
        let narrow =
            |side: usize| Some(compare.operand(side)).map(|it| if is_widening(it) { it.operand(0) } else { it });
        let side = (0..2).find(|&side| narrow(side).is_some_and(|it| keys.contains(&it)))?;
        let (best, compared) = (narrow(side)?, compare.operand(side));
        let widening = compared.opcode().filter(|_| compared != best);
        let is_max = (relation.is_greater == (side == 1)) == wins_if;
        let mut test = Self {
            op: if is_max { ReductionOp::Max } else { ReductionOp::Min },
            unsigned: relation.unsigned || widening == Some(Opcode::LLVMZExt),
            prefers_later: relation.holds_if_equal == wins_if,
            is_exact: relation.holds_for_nan != Some(wins_if),
            best,
            candidate: compare.operand(1 - side),
            widening,
            is_first: None,
            outcome: compare,
            wins_if,
            is_conditional: false,
            code: [compare].into_iter().chain(widening.map(|_| compared)).collect(),
        };
        test.take_nan_rule().inspect(|()| _ = test.take_flag());
        while test.take_condition().is_some() {}
        Some(test)
    }

    /// The one user of the outcome, if it is `opcode`, with its other operand.
    fn joined_by(&self, opcode: Opcode) -> Option<(Value, Value)> {
        let [user] = self.outcome.users()[..] else { return None };
        user.is(opcode).then(|| (user, user.operand(usize::from(user.operand(0) == self.outcome))))
    }

    fn extend_to(&mut self, outcome: Value) {
        self.code.push(outcome);
        self.outcome = outcome;
    }

    /// In Flang's intrinsics any number beats a NaN. Integers need no such rule.
    fn take_nan_rule(&mut self) -> Option<()> {
        (self.wins_if && !self.prefers_later).then_some(())?;
        if self.best.ty().is_int() {
            return Some(());
        }
        let (either, rule) = self.joined_by(Opcode::LLVMOr).filter(|(_, rule)| rule.is(Opcode::LLVMAnd))?;
        let asks = |test: Value, predicate: RealPredicate, value: Value| {
            test.real_predicate() == Some(predicate) && test.operands().all(|operand| operand == value)
        };
        (asks(rule.operand(0), RealPredicate::LLVMRealUNE, self.best)
            && asks(rule.operand(1), RealPredicate::LLVMRealOEQ, self.candidate))
        .then_some(())?;
        self.code.extend([rule, rule.operand(0)]);
        self.extend_to(either);
        Some(())
    }

    /// No variable of the source is a single bit, as that flag is.
    fn take_flag(&mut self) -> Option<()> {
        let (either, flag) = self.joined_by(Opcode::LLVMOr)?;
        (flag.is_phi() && self.best.is_phi() && flag.block() == self.best.block()).then_some(())?;
        self.is_first = Some(flag);
        self.extend_to(either);
        Some(())
    }

    /// Takes in a negation, or something else that must hold for the candidate to win.
    fn take_condition(&mut self) -> Option<()> {
        let [user] = self.outcome.users()[..] else { return None };
        let (both, settled) = (if self.wins_if { Opcode::LLVMAnd } else { Opcode::LLVMOr }, Value::bool(!self.wins_if));
        let short_circuits = user.is(Opcode::LLVMSelect) && user.operand(1 + usize::from(self.wins_if)) == settled;
        if user.is(Opcode::LLVMXor) && user.operand(1) == Value::bool(true) {
            self.wins_if = !self.wins_if;
        } else {
            (user.ty() == Type::i1() && (user.is(both) || short_circuits)).then_some(())?;
            self.is_conditional = true;
        }
        self.extend_to(user);
        Some(())
    }

    /// Whether a new value of the key is the candidate.
    pub fn offers(&self, key: Value) -> bool {
        match self.widening {
            None => key == self.candidate,
            Some(opcode) => self.candidate.is(opcode) && self.candidate.operand(0) == key || self.is_rounded(key),
        }
    }

    fn is_rounded(&self, key: Value) -> bool {
        key.is(Opcode::LLVMFPTrunc) && key.operand(0) == self.candidate
    }

    /// Whether the key loses nothing of the candidate, as a `float` does not of `fabs` of a `float`.
    pub fn keeps_whole(&self, key: Value) -> bool {
        let signed = if self.candidate.calls("llvm.fabs.") { self.candidate.operand(0) } else { self.candidate };
        !self.is_rounded(key) || signed.is(Opcode::LLVMFPExt) && signed.operand(0).ty() == key.ty()
    }

    /// For a key that is updated apart from the test, as by `max(best, x)`: its values if the outcome holds and if not.
    pub fn adopt_extremum(&mut self, key: Value) -> Option<[Value; 2]> {
        let (op, unsigned, left, right) = extremum(key)?;
        let pair = [self.candidate, self.best];
        let is_apart = key.is_call() || key.operand(0) != self.outcome;
        let is_plain = !self.is_conditional && self.is_first.is_none();
        (is_apart && is_plain && (op, unsigned) == (self.op, self.unsigned)).then_some(())?;
        (pair == [left, right] || pair == [right, left]).then_some(())?;
        self.code.extend((!key.is_call()).then(|| key.operand(0)));
        self.is_exact &= key.ty().is_int();
        Some(if self.wins_if { pair } else { [pair[1], pair[0]] })
    }
}

fn is_widening(value: Value) -> bool {
    matches!(value.opcode(), Some(Opcode::LLVMFPExt | Opcode::LLVMSExt | Opcode::LLVMZExt))
}

/// What a comparison says of its left side.
struct Relation {
    is_greater: bool,
    holds_if_equal: bool,
    unsigned: bool,
    holds_for_nan: Option<bool>,
}

impl Relation {
    fn of(compare: Value) -> Option<Self> {
        use {IntPredicate::*, RealPredicate::*};
        let (position, is_second_kind) = match (compare.int_predicate(), compare.real_predicate()) {
            (Some(predicate), _) if compare.operand(0).ty().is_int() => {
                [LLVMIntSGT, LLVMIntSGE, LLVMIntSLT, LLVMIntSLE, LLVMIntUGT, LLVMIntUGE, LLVMIntULT, LLVMIntULE]
                    .iter()
                    .position(|&each| each == predicate)
            }
            (_, Some(predicate)) => {
                [LLVMRealOGT, LLVMRealOGE, LLVMRealOLT, LLVMRealOLE, LLVMRealUGT, LLVMRealUGE, LLVMRealULT, LLVMRealULE]
                    .iter()
                    .position(|&each| each == predicate)
            }
            _ => None,
        }
        .map(|position| (position % 4, position >= 4))?;
        let is_real = compare.real_predicate().is_some();
        Some(Self {
            is_greater: position < 2,
            holds_if_equal: position % 2 == 1,
            unsigned: is_second_kind && !is_real,
            holds_for_nan: is_real.then_some(is_second_kind),
        })
    }
}
