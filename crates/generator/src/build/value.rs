//! Expressions whose values are integers that even a `float` holds exactly.

use super::Builder;
use super::loops::Scope;
use crate::Feature;
use crate::model::{Expr, Op, Size, Type};

/// The greatest magnitude in an ordinary variable.
pub const SMALL: i64 = 99;
/// The greatest magnitude anywhere that it is read again.
pub const WIDE: i64 = 1 << 24;

#[derive(Clone)]
pub struct Value {
    pub expr: Expr,
    /// Its greatest magnitude.
    pub bound: i64,
}

impl Value {
    pub fn small(expr: impl Into<Expr>) -> Self {
        Self { expr: expr.into(), bound: SMALL }
    }
}

impl Builder {
    pub fn cast(&self, ty: Type, expr: Expr) -> Expr {
        if self.program.type_of(&expr) == ty { expr } else { Expr::Cast(ty, Box::new(expr)) }
    }

    /// `value`, wrapped into the small range if it may be outside.
    pub fn shrink(&self, value: Value) -> Expr {
        if value.bound <= SMALL { value.expr } else { self.cast(Type::Int, value.expr).binary(Op::Rem, 97) }
    }

    pub fn small_value(&mut self, scope: &Scope) -> Expr {
        let depth = self.rng.u32(1..=2);
        let value = self.value(scope, depth);
        self.shrink(value)
    }

    pub fn condition(&mut self, scope: &Scope) -> Expr {
        let operand = self.leaf(scope).expr;
        if self.chance(50) {
            operand.binary(Op::Less, self.rng.i64(-10..30))
        } else {
            self.cast(Type::Int, operand).binary(Op::Rem, self.rng.i64(2..5)).binary(Op::Unequal, 0)
        }
    }

    /// A subscript below `extent` that no analysis can follow.
    pub fn scattered(&mut self, scope: &Scope, extent: &Size) -> Expr {
        let Value { expr, bound } = self.known(scope);
        (self.cast(Type::Int, expr) + bound).binary(Op::Rem, self.cast(Type::Int, extent.into()))
    }

    pub fn combine(&self, op: Op, a: Value, b: Value) -> Value {
        let bound = |a: &Value, b: &Value| match op {
            Op::Mul => a.bound * b.bound,
            Op::Max | Op::Min => a.bound.max(b.bound),
            _ => a.bound + b.bound,
        };
        let [a, b] = if bound(&a, &b) <= WIDE { [a, b] } else { [a, b].map(|each| Value::small(self.shrink(each))) };
        let ty = self.program.type_of(&a.expr).max(self.program.type_of(&b.expr));
        let bound = bound(&a, &b);
        let [a, b] =
            [a, b].map(|each| if matches!(op, Op::Max | Op::Min) { self.cast(ty, each.expr) } else { each.expr });
        Value { expr: a.binary(op, b), bound }
    }

    fn value(&mut self, scope: &Scope, depth: u32) -> Value {
        if depth == 0 {
            return self.leaf(scope);
        }
        let (a, mut b) = (self.value(scope, depth - 1), self.leaf(scope));
        if a.expr == b.expr {
            b = Value::small(self.rng.i64(2..10));
        }
        if !scope.in_routine && self.wants(Feature::Routines, 4) {
            let arguments = [a, b].map(|each| self.cast(Type::Int, self.shrink(each)));
            return Value::small(self.call_seq_routine(arguments));
        }
        if self.wants(Feature::Quotients, 8) {
            return self.whole_quotient(a, b);
        }
        let op = self.pick(&[Op::Add, Op::Add, Op::Add, Op::Sub, Op::Sub, Op::Mul, Op::Mul, Op::Max, Op::Min]);
        self.combine(op, a, b)
    }

    /// A quotient that is a whole number loses one if its last bit is wrong.
    fn whole_quotient(&self, dividend: Value, divisor: Value) -> Value {
        let divisor = self.combine(Op::Max, divisor, Value::small(3)).expr;
        let quotient = self.cast(Type::Double, dividend.expr).binary(Op::Div, self.cast(Type::Double, divisor));
        Value { expr: self.cast(Type::Int, quotient), bound: dividend.bound }
    }

    fn leaf(&mut self, scope: &Scope) -> Value {
        if !scope.in_routine && !scope.counters.is_empty() && self.chance(35) {
            self.load(scope)
        } else {
            self.known(scope)
        }
    }

    /// One of the values in scope, more often a recent one.
    pub fn known(&mut self, scope: &Scope) -> Value {
        let count = scope.values.len();
        if count == 0 {
            return Value::small(self.rng.i64(1..10));
        }
        scope.values[self.rng.usize(..count).max(self.rng.usize(..count))].clone()
    }
}
