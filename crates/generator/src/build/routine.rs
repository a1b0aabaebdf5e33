//! Procedures that regions call.

use super::Builder;
use super::loops::{LEVELS, Scope};
use super::value::Value;
use crate::Feature;
use crate::model::{Clause, Directive, Expr, Op, Procedure, Size, Stmt, Storage, Type, Var};

impl Builder {
    /// A function of two small integers.
    pub fn call_seq_routine(&mut self, arguments: [Expr; 2]) -> Expr {
        let name = self.routine("seq", |this| {
            let values = arguments.iter().map(|_| Value::small(this.parameter(0))).collect();
            let scope = Scope { values, in_routine: true, unmarked: true, ..Scope::default() };
            let result = this.declare("t", Type::Int, Storage::Local, Vec::new());
            let mut body = vec![Stmt::Assign(result.into(), this.small_value(&scope))];
            if this.chance(50) {
                body.push(this.sequential_loop(&scope, result.into()));
            }
            (body, Some(result.into()))
        });
        Expr::Call(name, arguments.into())
    }

    /// A worker or vector routine that fills `array`, perhaps from a reduction of its own.
    pub fn call_parallel_routine(&mut self, scope: &Scope, array: Var) -> Stmt {
        let level = LEVELS[self.rng.usize(scope.free_level..LEVELS.len())];
        let (ty, length) = (self.program[array].ty, self.program[array].elements());
        let name = self.routine(level, |this| {
            let extent = Size { expr: this.parameter(length), value: length };
            let mut values = vec![Value::small(this.parameter(0))];
            let row = this.declare("w", ty, Storage::Argument, vec![extent.clone()]);
            let mut body = Vec::new();
            let each = |this: &mut Self, values: &[Value]| {
                let counter = this.counter(&extent, 0);
                let values = [values, &[Value::small(counter.expr())]].concat();
                (counter, this.small_value(&Scope { values, in_routine: true, ..Scope::default() }))
            };
            if this.wants(Feature::Reductions, 40) {
                let sum = this.declare("t", Type::Long, Storage::Local, Vec::new());
                let (counter, term) = each(this, &values);
                let directive = Directive::new("loop", [Clause::Word(level), Clause::Reduction(Op::Add, sum)]);
                body.push(Stmt::Assign(sum.into(), 1.into()));
                body.push(Stmt::Loop(Some(directive), counter.header, vec![Stmt::Update(sum.into(), Op::Add, term)]));
                values.push(this.reduced(sum));
            }
            let (counter, value) = each(this, &values);
            let store = Stmt::Assign(Expr::Element(row, vec![counter.expr()]), value);
            body.push(Stmt::Loop(Some(Directive::new("loop", [Clause::Word(level)])), counter.header, vec![store]));
            (body, None)
        });
        let value = self.small_value(scope);
        Stmt::Call(name, vec![length.into(), self.cast(Type::Int, value), array.into()])
    }

    fn routine(&mut self, level: &'static str, build: impl FnOnce(&mut Self) -> (Vec<Stmt>, Option<Expr>)) -> String {
        let callers = std::mem::take(&mut self.declared);
        let features = self.features;
        // A variable step would add an argument that the caller does not pass.
        self.features = features.without(Feature::Steps);
        let (body, result) = build(self);
        self.features = features;
        let variables = std::mem::replace(&mut self.declared, callers);
        let name = format!("routine{}_{}", self.program.seed, self.program.procedures.len());
        let is_elsewhere = self.wants(Feature::Elsewhere, 40);
        self.program.procedures.push(Procedure {
            name: name.clone(),
            level: Some(level),
            is_elsewhere,
            variables,
            body,
            result,
        });
        name
    }
}
