//! Compute constructs, and the host code between them.

use super::loops::Scope;
use super::value::Value;
use super::{Builder, REPEATS};
use crate::model::{Clause, Directive, Expr, Item, Op, Stmt, Storage, Type};
use crate::{Feature, Language};

/// Builds the statements of a region, adding to the scope the reductions that the construct must name.
pub type Contents<'a> = &'a mut dyn FnMut(&mut Builder, &mut Scope) -> Vec<Stmt>;

impl Builder {
    pub fn steps(&mut self) -> Vec<Stmt> {
        if self.wants(Feature::Reuse, 10) {
            return self.iterate_and_copy();
        }
        if self.features.has(Feature::Resident) && self.wants(Feature::Swaps, 8) {
            return self.iterate_and_swap();
        }
        let repeats = self.wants(Feature::Host, 35);
        self.maybe_repeated(repeats, |this, host| {
            let mut out = Vec::new();
            for _ in 0..this.pick(&[1, 2, 2, 2, 3]) {
                out.extend(this.random_region(host));
                out.extend(this.maybe_host_access(host));
            }
            out
        })
    }

    pub fn maybe_repeated(&mut self, repeats: bool, body: impl FnOnce(&mut Self, &Scope) -> Vec<Stmt>) -> Vec<Stmt> {
        if !repeats {
            return body(self, &Scope::default());
        }
        let mut counter = self.counter(&REPEATS.into(), 0);
        let trips = self.pick(&[0, 1, 2, 2, 3, REPEATS - 1, REPEATS, REPEATS, REPEATS, REPEATS]);
        counter.header.high = self.constant_or_parameter(trips) - 1;
        let host = Scope { values: vec![Value::small(counter.expr())], ..Scope::default() };
        vec![Stmt::Loop(None, counter.header, body(self, &host))]
    }

    pub fn maybe_host_access(&mut self, host: &Scope) -> Vec<Stmt> {
        if !self.wants(Feature::Host, 35) {
            return Vec::new();
        }
        let access = self.host_access(host);
        if host.values.is_empty() || self.chance(60) {
            return access;
        }
        vec![Stmt::If(host.values[0].expr.clone().binary(Op::Equal, 1), access, Vec::new())]
    }

    /// Waits for all queues, if the program has any.
    pub fn wait(&self) -> Vec<Stmt> {
        (self.queues > 0).then(|| Stmt::Directive(Directive::new("wait", []))).into_iter().collect()
    }

    pub fn construct(&mut self) -> &'static str {
        if self.wants(Feature::Kernels, 35) {
            "kernels"
        } else if self.wants(Feature::Serial, 6) {
            "serial"
        } else {
            "parallel"
        }
    }

    fn random_region(&mut self, host: &Scope) -> Vec<Stmt> {
        let construct = self.construct();
        self.region(construct, host, &mut |this, scope| {
            // Only `kernels` orders one nest after another.
            let count = if scope.in_kernels && this.chance(30) { 2 } else { 1 };
            (0..count).flat_map(|_| this.random_contents(scope)).collect()
        })
    }

    fn random_contents(&mut self, scope: &mut Scope) -> Vec<Stmt> {
        self.start_nest(scope);
        if scope.in_kernels && self.wants(Feature::Reuse, 20) {
            self.neighbouring_nests(scope)
        } else if scope.in_kernels && self.wants(Feature::Dependences, 30) {
            vec![self.recurrence(scope)]
        } else if scope.in_kernels && self.language == Language::Fortran && self.wants(Feature::ArraySyntax, 30) {
            vec![self.array_statement(scope)]
        } else if self.wants(Feature::Reuse, 8) {
            vec![self.matrix_product(scope)]
        } else if self.wants(Feature::Reuse, 3) {
            vec![self.transposition(scope)]
        } else if self.wants(Feature::Reuse, 3) {
            vec![self.all_pairs(scope)]
        } else if self.wants(Feature::Reuse, 8) {
            let (source, target) = self.stencil_arrays();
            vec![self.stencil(scope, source, target)]
        } else {
            while scope.reductions.len() < 3 && self.wants(Feature::Reductions, 35) {
                scope.reductions.push(self.result_reduction());
            }
            vec![self.random_nest(scope)]
        }
    }

    pub fn start_nest(&mut self, scope: &mut Scope) {
        self.read.clear();
        self.written.clear();
        scope.reductions.clear();
    }

    pub fn region(&mut self, construct: &'static str, host: &Scope, contents: Contents) -> Vec<Stmt> {
        let in_kernels = construct == "kernels";
        let single_gang = construct == "parallel" && self.wants(Feature::Sizes, 12);
        let mut scope = Scope {
            in_kernels,
            redundant: construct == "parallel" && !single_gang,
            unmarked: in_kernels && self.chance(55),
            // `kernels` copies scalars, which would race with a host loop that runs ahead.
            values: if in_kernels && self.queues > 0 { Vec::new() } else { host.values.clone() },
            ..Scope::default()
        };
        self.uses.clear();
        let (mut out, mut clauses, mut body) = (Vec::new(), Vec::new(), Vec::new());
        if !in_kernels && self.wants(Feature::Firstprivate, 25) {
            clauses.extend(self.firstprivate(&mut scope, &mut out, &mut body));
        }
        let results_before = self.results.len();
        body.extend(contents(self, &mut scope));

        clauses.extend(self.launch_sizes(construct, single_gang));
        clauses.extend(self.data_clauses(in_kernels));
        let private = self.private_clause(0);
        let uses_host_memory = self.uses.keys().any(|&var| !self.is_resident(var))
            || self.results.len() > results_before
            || private.is_some();
        let is_async = self.queues > 0 && self.chance(80);
        if is_async {
            let queue = self.rng.i64(1..=self.queues);
            clauses.push(Clause::Values("async", vec![queue.into()]));
            clauses.extend((self.queues == 2).then(|| Clause::Values("wait", vec![(3 - queue).into()])));
        } else {
            out.extend(self.wait());
        }

        let combines = private.is_none() && self.chance(65);
        match &mut body[..] {
            [Stmt::Loop(Some(directive), ..)] if combines => {
                directive.name = format!("{construct} loop");
                directive.clauses.extend(clauses);
                out.extend(body);
            }
            _ => {
                if !in_kernels {
                    clauses.extend(private);
                    clauses.extend(scope.reductions.iter().map(|&(op, var)| Clause::Reduction(op, var)));
                }
                out.push(Stmt::Construct(Directive::new(construct, clauses), body));
            }
        }
        if is_async && uses_host_memory {
            out.extend(self.wait());
        }
        out
    }

    fn launch_sizes(&mut self, construct: &str, single_gang: bool) -> Vec<Clause> {
        let mut clauses = Vec::new();
        let choices = [
            ("num_gangs", [1, 2, 3, 7, 40]),
            ("num_workers", [1, 2, 3, 4, 8]),
            ("vector_length", [1, 32, 64, 96, 128]),
        ];
        for (name, values) in choices {
            if single_gang && name == "num_gangs" {
                clauses.push(Clause::Values(name, vec![1.into()]));
            } else if construct != "serial" && self.wants(Feature::Sizes, 22) {
                let value = self.pick(&values);
                clauses.push(Clause::Values(
                    name,
                    vec![if self.chance(25) { self.parameter(value) } else { value.into() }],
                ));
            }
        }
        clauses
    }

    /// A variable that the host sets before the region and never reads after it, so each gang may change its copy.
    fn firstprivate(&mut self, scope: &mut Scope, before: &mut Vec<Stmt>, body: &mut Vec<Stmt>) -> Option<Clause> {
        let ty = self.pick(&Type::NUMBERS);
        let is_array = self.chance(30);
        let var = self.declare("f", ty, Storage::Local, if is_array { vec![6.into()] } else { Vec::new() });
        let start = self.known(scope).expr;
        let place = if is_array { Expr::Element(var, vec![self.rng.i64(0..6).into()]) } else { var.into() };
        before.extend(self.wait());
        before.push(if is_array {
            Stmt::Fill(var, self.cast(Type::Int, start))
        } else {
            Stmt::Assign(var.into(), start)
        });
        if self.wants(Feature::Between, 50) {
            body.push(self.sequential_loop(&Scope { unmarked: true, ..scope.clone() }, place.clone()));
        }
        scope.values.push(Value::small(place));
        (is_array || self.chance(60)).then(|| Clause::Items("firstprivate", vec![Item::Whole(var)]))
    }
}
