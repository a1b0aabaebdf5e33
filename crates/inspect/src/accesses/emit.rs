//! Computing polynomials and run-time tests ahead of the code that they describe.

use super::symbolic::{Clause, Meaning, Symbolic};
use crate::code::recompute::{Recomputer, Source};
use gangway_llvm::{Builder, Function, Module, Position, Type, Value};
use gangway_plan::analysis::{Apart, Base, Conditions, Expr, Poly, Symbol};
use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

/// More tests of overlap than this are made from a table.
const MOST_INLINE_TESTS: usize = 12;

pub struct Emitter<'a> {
    symbolic: &'a Symbolic<'a>,
    at: &'a Builder,
    invariants: Recomputer<'a>,
    /// Wide enough that nothing wraps.
    pub ty: Type,
}

impl<'a> Emitter<'a> {
    /// `exprs` are all that will be asked for.
    pub fn new<'e>(
        symbolic: &'a Symbolic<'a>,
        at: &'a Builder,
        source: &'a dyn Fn(Value) -> Source,
        exprs: impl Iterator<Item = &'e Expr>,
    ) -> Self {
        // Two more bits leave room for the sign, and for adding an address or taking a difference.
        let bits = exprs.map(|expr| magnitude(symbolic, expr)).fold(64.0, f64::max).ceil() as u32 + 2;
        Self { symbolic, at, invariants: Recomputer::new(at, source), ty: Type::int(bits.next_multiple_of(64)) }
    }

    pub fn value(&mut self, value: Value) -> Option<Value> {
        self.invariants.value(value)
    }

    fn symbol(&mut self, symbol: Symbol) -> Option<Value> {
        let (at, ty) = (self.at, self.ty);
        match self.symbolic.meaning(symbol) {
            Meaning::Counter => None,
            &Meaning::Number { value, signed: true } => Some(at.sext(self.value(value)?, ty)),
            &Meaning::Number { value, signed: false } => Some(at.zext(self.value(value)?, ty)),
            Meaning::Least(a, b) => Some(smin(at, self.poly(a)?, self.poly(b)?)),
            Meaning::Quotient(dividend, divisor) => {
                let dividend = at.sext(self.poly(&(dividend + divisor - 1))?, Type::i64());
                let divisor = at.smax(at.sext(self.poly(divisor)?, Type::i64()), Value::i64(1));
                Some(at.sext(at.sdiv(dividend, divisor), ty))
            }
        }
    }

    pub fn constant(&self, value: i64) -> Value {
        self.at.sext(Value::i64(value), self.ty)
    }

    pub fn poly(&mut self, poly: &Poly) -> Option<Value> {
        let (at, mut sum) = (self.at, self.constant(0));
        for (scale, factors) in poly.terms() {
            let first = self.constant(scale);
            let term = factors.iter().try_fold(first, |product, &each| Some(at.mul(product, self.symbol(each)?)))?;
            sum = at.add(sum, term);
        }
        (!poly.is_unknown()).then_some(sum)
    }

    pub fn expr(&mut self, expr: &Expr) -> Option<Value> {
        let (parts, step): (_, fn(&Builder, Value, Value) -> Value) = match expr {
            Expr::Poly(poly) => return self.poly(poly),
            Expr::Min(parts) => (parts, smin),
            Expr::Max(parts) => (parts, Builder::smax),
            Expr::Sum(parts) => (parts, Builder::add),
            Expr::Product(parts) => (parts, Builder::mul),
        };
        let values: Vec<Value> = parts.iter().map(|part| self.expr(part)).collect::<Option<_>>()?;
        values.into_iter().reduce(|left, right| step(self.at, left, right))
    }

    pub fn all_hold(&mut self, clauses: &[Clause]) -> Option<Value> {
        let (at, zero) = (self.at, self.constant(0));
        clauses.iter().try_fold(Value::bool(true), |all, clause| {
            let any = |any: Value, literal: &Expr| Some(at.or(any, at.sge(self.expr(literal)?, zero)));
            Some(at.and(all, clause.iter().try_fold(Value::bool(false), any)?))
        })
    }

    /// As [`Conditions::hold`].
    pub fn conditions(&mut self, conditions: &Conditions, bases: &[Value]) -> Option<Value> {
        let (at, start) = (self.at, self.all_hold(&conditions.clauses)?);
        let mut spans: BTreeMap<Base, [Value; 3]> = BTreeMap::new();
        for (&base, range) in conditions.apart.iter().flat_map(|apart| apart.bases.iter().zip(&apart.ranges)) {
            if let Entry::Vacant(entry) = spans.entry(base) {
                let address = at.zext(at.reinterpret(self.value(bases[base.0 as usize])?, Type::i64()), self.ty);
                entry.insert([
                    address,
                    at.add(address, self.expr(&range.low)?),
                    at.add(address, self.expr(&range.high)?),
                ]);
            }
        }
        if conditions.apart.len() > MOST_INLINE_TESTS {
            let module = self.symbolic.region.aliases.unit.module;
            let arguments: Vec<Value> = spans.values().flatten().copied().collect();
            let test = table_of_tests(module, self.ty, &spans.into_keys().collect::<Vec<_>>(), &conditions.apart);
            return Some(at.and(start, at.call(test, &arguments)));
        }
        let test = |apart: &Apart| are_apart(at, apart.bases.map(|base| spans[&base]), Value::bool(apart.or_equal));
        Some(conditions.apart.iter().fold(start, |all, apart| at.and(all, test(apart))))
    }
}

/// Each span is a base, its lowest address and the one after its highest.
fn are_apart(at: &Builder, [[a, a_low, a_high], [b, b_low, b_high]]: [[Value; 3]; 2], or_equal: Value) -> Value {
    at.or(at.or(at.sge(b_low, a_high), at.sge(a_low, b_high)), at.and(or_equal, at.eq(a, b)))
}

/// A function that takes the spans of `bases`, and makes the tests in a loop. Their number grows with the square of
/// the pointers, and straight code for them takes LLVM minutes.
fn table_of_tests(module: &Module, ty: Type, bases: &[Base], tests: &[Apart]) -> Function {
    let function = module.add_function("gw.apart", Type::function(Type::i1(), &vec![ty; 3 * bases.len()]));
    function.value().internalise();
    ["memory", "nounwind", "willreturn", "speculatable", "noinline"]
        .iter()
        .for_each(|it| function.add_attribute(Position::Function, it, 0));
    let index = |base: &Base| 3 * bases.partition_point(|each| each < base) as i32;
    let row = |test: &Apart| [index(&test.bases[0]), index(&test.bases[1]), test.or_equal.into()].map(Value::i32);
    let table = module.add_constant("gw.tests", Type::i32().array_of(&tests.iter().flat_map(row).collect::<Vec<_>>()));
    let end = Builder::at_end(function.append_block()).unreachable();
    let at = Builder::before(end);
    let spans = at.local(ty.array(3 * bases.len() as u64));
    for (parameter, place) in function.parameters().into_iter().zip(0..) {
        at.store(parameter, at.element(ty, spans, Value::i64(place)));
    }
    let step = |[place, all]: [Value; 2]| {
        let field = |field: i64| at.load(Type::i32(), at.element(Type::i32(), table, at.add(place, Value::i64(field))));
        let span = |side: i64| {
            let first = at.element(ty, spans, field(side));
            [0, 1, 2].map(|word| at.load(ty, at.element(ty, first, Value::i64(word))))
        };
        [at.add(place, Value::i64(3)), at.and(all, are_apart(&at, [0, 1].map(span), at.is_nonzero(field(2))))]
    };
    let goes_on = |[place, _]: [Value; 2]| at.slt(place, Value::i64(3 * tests.len() as i64));
    let [_, all] = at.iterate([Value::i64(0), Value::bool(true)], goes_on, step);
    at.ret(Some(all));
    end.erase();
    function
}

pub fn smin(at: &Builder, left: Value, right: Value) -> Value {
    at.select(at.slt(left, right), left, right)
}

/// The bits that an expression, or any part of it, may need.
fn magnitude(symbolic: &Symbolic, expr: &Expr) -> f64 {
    let (least, greatest) = symbolic.interval(expr);
    let own = greatest.max(-least).max(1.0).log2();
    match expr {
        Expr::Poly(_) => own,
        Expr::Min(parts) | Expr::Max(parts) | Expr::Sum(parts) | Expr::Product(parts) => {
            parts.iter().map(|part| magnitude(symbolic, part)).fold(own, f64::max)
        }
    }
}
