//! Divisions of doubles without a branch for each.
//!
//! A GPU divides by refining a reciprocal, then branches to a slow path for extreme or zero operands. No load moves up
//! past that branch, and nothing is shared between divisions by one value. Here each divisor has one reciprocal, and a
//! run of divisions has one branch, behind which they and all that follows from them are done again the slow way.
//!
//! With `y` the correctly rounded `1 / b`, and `q` the rounded `a * y`, the sum `q + (a - q * b) * y` in two fused
//! steps is the correctly rounded `a / b` unless something overflows or underflows (Brisebarre, Muller and Raina, IEEE
//! Transactions on Computers 53, 2004). So results are the same to the last bit.

use crate::{graph, neutral};
use gangway_llvm::{Builder, Cfg, Function, Metadata, Module, Opcode, RealPredicate, Type, Value};
use std::collections::{HashMap, HashSet};

/// The greatest binary exponents, of either sign, that keep every step within the normal range.
const DIVISOR_EXPONENT: i32 = 300;
const DIVIDEND_EXPONENT: i32 = 700;
/// The operands of a run stay in registers until its end.
const LONGEST_RUN: usize = 24;

/// `double (dividend, divisor, quotient, i1 holds)`: stands for a division until its run is checked.
const GUESS: &str = "gw.guessed_quotient";

/// Gives a reciprocal that is right to 20 bits, and whose low word is zero.
pub type Estimate = fn(&Module, &Builder, Value) -> Value;

/// A value, and whether it can be relied on.
#[derive(Clone, Copy)]
struct Guess {
    value: Value,
    holds: Value,
}

pub fn share_work(module: &Module, estimate: Estimate) {
    let is_wanted = |function: &Function| function.property(neutral::DIVISION_ATTRIBUTE).is_some();
    for function in graph::definitions(module).into_iter().filter(is_wanted) {
        if function.instructions().iter().any(is_division) {
            let cfg = Cfg::new(function);
            guess_quotients(module, &cfg, estimate);
            cfg.order.iter().for_each(|block| check_runs(block.instructions()));
            function.remove_dead_instructions();
        }
    }
    module.function(GUESS).inspect(|guess| guess.value().erase_global());
}

pub fn is_division(instruction: &Value) -> bool {
    instruction.is(Opcode::LLVMFDiv) && instruction.ty() == Type::f64()
}

fn guess_quotients(module: &Module, cfg: &Cfg, estimate: Estimate) {
    let mut reciprocals: HashMap<Value, Vec<Guess>> = HashMap::new();
    for division in cfg.order.iter().flat_map(|block| block.instructions()).filter(is_division) {
        let (at, dividend, divisor) = (&Builder::before(division), division.operand(0), division.operand(1));
        let (steps, known) = (Steps { module, at }, reciprocals.entry(divisor).or_default());
        let reciprocal = known.iter().copied().find(|each| cfg.is_available(each.value, division));
        let reciprocal = reciprocal.unwrap_or_else(|| *known.push_mut(steps.reciprocal(divisor, estimate)));
        let Guess { value, holds } = steps.quotient(dividend, divisor, reciprocal);
        division.replace_and_erase(at.call_named(module, GUESS, Type::f64(), &[dividend, divisor, value, holds]));
    }
}

struct Steps<'a> {
    module: &'a Module,
    at: &'a Builder,
}

impl Steps<'_> {
    fn call(&self, name: &str, arguments: &[Value]) -> Value {
        self.at.call(self.module.intrinsic(name, &[arguments[0].ty()]), arguments)
    }

    fn fused(&self, left: Value, right: Value, addend: Value) -> Value {
        self.call("llvm.fma", &[left, right, addend])
    }

    /// Whether a number's size is at least 2 to the `-exponent`, and below 2 to the `exponent`.
    fn is_moderate(&self, number: Value, exponent: i32) -> Value {
        let at = self.at;
        let high = at.zext(at.lshr(at.reinterpret(number, Type::i64()), Value::i64(32)), Type::i32());
        // Doubling the high word drops the sign, and leaves the biased exponent in the top 11 bits.
        let beyond_least = at.sub(at.add(high, high), Value::i32((1023 - exponent) << 21));
        at.ult(beyond_least, Value::i32((2 * exponent) << 21))
    }

    fn reciprocal(&self, divisor: Value, estimate: Estimate) -> Guess {
        let (at, one) = (self.at, Type::f64().real(1.0));
        let holds = self.is_moderate(divisor, DIVISOR_EXPONENT);
        if let Some(divisor) = divisor.as_real() {
            return Guess { value: Type::f64().real(divisor.recip()), holds };
        }
        // From a power of two, the steps would never round up for a divisor that is just below one.
        let bits = at.or(at.reinterpret(estimate(self.module, at, divisor), Type::i64()), Value::i64(1));
        let (rough, negated) = (at.reinterpret(bits, Type::f64()), at.negate(divisor));
        let error = self.fused(negated, rough, one);
        let close = self.fused(rough, self.fused(error, error, error), rough);
        Guess { value: self.fused(close, self.fused(negated, close, one), close), holds }
    }

    fn quotient(&self, dividend: Value, divisor: Value, reciprocal: Guess) -> Guess {
        let at = self.at;
        let rough = at.binary(Opcode::LLVMFMul, dividend, reciprocal.value);
        let excess = self.fused(rough, divisor, at.negate(dividend));
        let mut value = self.fused(at.negate(excess), reciprocal.value, rough);
        if divisor.as_real().is_none_or(|divisor| divisor < 0.0) && dividend.as_real().is_none_or(|it| it == 0.0) {
            // The steps lose the sign of a zero if the divisor is negative.
            value = self.call("llvm.copysign", &[value, rough]);
        }
        let is_zero = at.compare_reals(RealPredicate::LLVMRealOEQ, dividend, Type::f64().zero());
        Guess { value, holds: at.and(reciprocal.holds, at.or(self.is_moderate(dividend, DIVIDEND_EXPONENT), is_zero)) }
    }
}

/// Ends each run of a block where a wrong guess could do harm.
fn check_runs(instructions: Vec<Value>) {
    let (mut run, mut members, mut divisions) = (Vec::new(), HashSet::new(), 0);
    for each in instructions {
        let (follows, is_guess) = (each.operands().any(|operand| members.contains(&operand)), each.calls(GUESS));
        let ends = match is_guess {
            true => divisions == LONGEST_RUN,
            false => each.next().is_none() || follows && (!each.is_speculatable() || each.may_read()),
        };
        if ends && divisions > 0 {
            check_run(&run, &members, each);
            (run, members, divisions) = Default::default();
        }
        if is_guess || follows && !ends {
            divisions += usize::from(is_guess);
            members.insert(each);
            run.push(each);
        }
    }
}

/// `run` has some guesses and what is computed from them ahead of `end`, in order.
fn check_run(run: &[Value], members: &HashSet<Value>, end: Value) {
    let at = Builder::before(end);
    let outside = |each: &Value| each.users().into_iter().filter(|user| !members.contains(user)).collect();
    let users: Vec<Vec<Value>> = run.iter().map(outside).collect();
    let guesses: Vec<Value> = run.iter().copied().filter(|each| each.calls(GUESS)).collect();
    let all_hold =
        guesses.iter().fold(Value::bool(true), |all, each| at.select(all, each.operand(3), Value::bool(false)));
    at.with_control_flow(|| {
        let (quick, [slow, join]) = (at.block(), [(); 2].map(|()| at.function().append_block()));
        // The slow path goes out of line, so that the instruction cache holds only what runs.
        let [likely, unlikely] = [2000, 1].map(|weight| Metadata::constant(Value::i32(weight)));
        let weights = Metadata::node(&[Metadata::text("branch_weights"), likely, unlikely]);
        at.branch(all_hold, join, slow).set_metadata("prof", Some(weights));
        at.move_to_end(slow);
        let mut exact = HashMap::new();
        for &each in run {
            let again = |operand: Value| exact.get(&operand).copied().unwrap_or(operand);
            let copy = if each.calls(GUESS) {
                at.binary(Opcode::LLVMFDiv, again(each.operand(0)), again(each.operand(1)))
            } else {
                let copy = at.copy(each);
                copy.map_operands(again);
                copy
            };
            exact.insert(each, copy);
        }
        at.jump(join);
        at.move_to_end(join);
        for (&each, users) in run.iter().zip(users) {
            let merged = at.phi(each.ty(), &[(each, quick), (exact[&each], slow)]);
            users.into_iter().for_each(|user| user.replace_operand(each, merged));
        }
    });
    guesses.into_iter().for_each(|guess| guess.replace_and_erase(guess.operand(2)));
}
