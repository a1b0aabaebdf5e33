//! Nests of the kinds that the analyses and optimisations look for.

use super::Builder;
use super::data::{Array, Use};
use super::loops::{Counter, Scope};
use super::value::{SMALL, Value, WIDE};
use crate::Feature;
use crate::model::{Clause, Directive, Expr, Op, Size, Span, Stmt, Storage, Type, Var};

const AFFINE_READ: Use = Use { inferable: true, ..Use::READ };
const AFFINE_UPDATE: Use = Use { inferable: true, ..Use::UPDATE };
/// How far a subscript of a recurrence may be from its counter.
const REACH: i64 = 2;

impl Builder {
    fn counters_over(&mut self, array: Var, margin: i64) -> Vec<Counter> {
        self.program[array].extents.clone().iter().map(|extent| self.counter(extent, margin)).collect()
    }

    pub fn stencil_arrays(&mut self) -> (Var, Var) {
        let rank = self.pick(&[1, 2, 2, 3]);
        let extents = self.shape(rank);
        let source = self.free_array(&extents, false);
        self.read.insert(source);
        (source, self.new_array(self.program[source].ty, extents, SMALL))
    }

    pub fn stencil(&mut self, scope: &mut Scope, source: Var, target: Var) -> Stmt {
        let radius = self.pick(&[1, 1, 1, 2]);
        let counters = self.counters_over(source, radius);
        let centre: Vec<Expr> = counters.iter().map(Counter::expr).collect();
        let mut sum = Value::small(Expr::Element(source, centre.clone()));
        for _ in 0..self.rng.usize(2..=2 * counters.len() + 1) {
            let mut at = centre.clone();
            for _ in 0..self.pick(&[1, 1, 2]) {
                let axis = self.rng.usize(..at.len());
                at[axis] = centre[axis].clone() + self.rng.i64(1..=radius) * self.pick(&[1, -1]);
            }
            let op = self.pick(&[Op::Add, Op::Add, Op::Sub]);
            sum = self.combine(op, sum, Value::small(Expr::Element(source, at)));
        }
        self.note(source, AFFINE_READ);
        self.note(target, Use { read: false, first_row: radius, ..AFFINE_UPDATE });
        let [old, new] = [source, target].map(|array| Expr::Element(array, centre.clone()));
        let mut body = vec![Stmt::Assign(new.clone(), self.shrink(sum))];
        if self.wants(Feature::Reductions, 35) {
            let op = self.pick(&[Op::Max, Op::Add]);
            let change = self.result_scalar(op, self.program[source].ty);
            scope.reductions.push((op, change));
            body.push(Stmt::Update(change.into(), op, new - old));
        }
        self.perfect_nest(scope, &counters, &mut |_, _| body.clone())
    }

    /// A host loop around a stencil and a copy back, which need not cover the same elements.
    pub fn iterate_and_copy(&mut self) -> Vec<Stmt> {
        // Arrays change places only if they stay on the device, and are much larger than their edges.
        let (source, target) = if self.wants(Feature::Resident, 70) {
            let (ty, lengths) = (self.pick(&Type::NUMBERS), self.pick(&[&[300][..], &[33, 40], &[18, 260]]));
            let extents: Vec<Size> = lengths.iter().map(|&length| self.exact_size(length)).collect();
            let storage = self.plain_storage(extents.len());
            let array = Array { bound: SMALL, resident: true };
            [(); 2].map(|()| self.add_array(ty, storage.clone(), extents.clone(), array)).into()
        } else {
            self.stencil_arrays()
        };
        let copy_back = move |this: &mut Self, scope: &mut Scope| {
            this.start_nest(scope);
            let margin = this.pick(&[1, 1, 1, 1, 0, 2]);
            let counters = this.counters_over(source, margin);
            let at: Vec<Expr> = counters.iter().map(Counter::expr).collect();
            this.note(target, AFFINE_READ);
            this.note(source, AFFINE_UPDATE);
            let copy = Stmt::Assign(Expr::Element(source, at.clone()), Expr::Element(target, at));
            this.perfect_nest(scope, &counters, &mut |_, _| vec![copy.clone()])
        };
        self.maybe_repeated(true, |this, host| {
            let construct = this.construct();
            let together = construct == "kernels" && this.chance(60);
            let mut out = this.region(construct, host, &mut |this, scope| {
                let sweep = this.stencil(scope, source, target);
                [Some(sweep), together.then(|| copy_back(this, scope))].into_iter().flatten().collect()
            });
            if !together {
                out.extend(this.region(construct, host, &mut |this, scope| vec![copy_back(this, scope)]));
            }
            out.extend(this.maybe_host_access(host));
            out
        })
    }

    /// A host loop around a stencil, after which the two pointers change places, on the host or in the construct.
    pub fn iterate_and_swap(&mut self) -> Vec<Stmt> {
        let (ty, rank) = (self.pick(&Type::NUMBERS), self.pick(&[1, 2, 2, 3]));
        let (extents, array) = (self.shape(rank), Array { bound: SMALL, resident: true });
        let [source, target] = [(); 2].map(|()| self.add_array(ty, Storage::Pointer, extents.clone(), array));
        self.program.variables[target.0].lower = self.program[source].lower;
        self.swapped.extend([source, target]);
        self.maybe_repeated(true, |this, host| {
            let construct = this.construct();
            let is_inside = construct == "kernels" && this.queues == 0 && this.chance(60);
            let swap = |now: bool| now.then_some(Stmt::Swap(source, target));
            let mut out = this.region(construct, host, &mut |this, scope| {
                this.start_nest(scope);
                [Some(this.stencil(scope, source, target)), swap(is_inside)].into_iter().flatten().collect()
            });
            out.extend(swap(!is_inside));
            out.extend(this.maybe_host_access(host));
            out
        })
    }

    /// Nests over the same elements, each of which reads what the one before it wrote, there or nearby.
    pub fn neighbouring_nests(&mut self, scope: &mut Scope) -> Vec<Stmt> {
        // Only nests that need no test at run time are fused.
        let (ty, lengths) = (self.pick(&Type::NUMBERS), self.pick(&[&[70][..], &[9, 40], &[4, 5, 33]]));
        let extents: Vec<Size> = lengths.iter().map(|&length| Size::from(length)).collect();
        let (mut source, mut target) = match self.chance(75) {
            true => {
                let array = Array { bound: SMALL, resident: false };
                [(); 2].map(|()| self.add_array(ty, Storage::Local, extents.clone(), array)).into()
            }
            false => self.stencil_arrays(),
        };
        let counters = self.counters_over(source, 1);
        let mut nest = |_| {
            self.start_nest(scope);
            let centre: Vec<Expr> = counters.iter().map(Counter::expr).collect();
            let mut near = centre.clone();
            if self.chance(25) {
                let axis = self.rng.usize(..near.len());
                near[axis] = centre[axis].clone() + self.pick(&[1, -1]);
            }
            self.note(source, AFFINE_READ);
            self.note(target, AFFINE_UPDATE);
            let (place, read) = (Expr::Element(target, centre), Expr::Element(source, near));
            let value = self.combine(Op::Sub, Value::small(read), Value::small(place.clone()));
            let mut body = vec![Stmt::Assign(place.clone(), self.shrink(value))];
            if self.wants(Feature::Reductions, 25) {
                let total = self.result_scalar(Op::Add, self.program[target].ty);
                scope.reductions.push((Op::Add, total));
                body.push(Stmt::Update(total.into(), Op::Add, place));
            }
            (source, target) = (target, source);
            self.perfect_nest(scope, &counters, &mut |_, _| body.clone())
        };
        (0..3).map(&mut nest).collect()
    }

    pub fn transposition(&mut self, scope: &Scope) -> Stmt {
        let [rows, columns] = [(); 2].map(|()| self.size(90));
        let [i, j] = [&rows, &columns].map(|extent| self.counter(extent, 0));
        let source = self.free_array(&[rows.clone(), columns.clone()], false);
        self.note(source, AFFINE_READ);
        let target = self.new_array(self.program[source].ty, vec![columns, rows], SMALL);
        self.note(target, Use { read: false, dense: true, ..AFFINE_UPDATE });
        let copy = Stmt::Assign(
            Expr::Element(target, vec![j.expr(), i.expr()]),
            Expr::Element(source, vec![i.expr(), j.expr()]),
        );
        self.perfect_nest(scope, &[i, j], &mut |_, _| vec![copy.clone()])
    }

    pub fn matrix_product(&mut self, scope: &Scope) -> Stmt {
        let [rows, columns, depth] = match self.chance(50) {
            true => [[64, 70], [65, 81], [16, 37]].map(|choices| {
                let length = self.pick(&choices);
                self.exact_size(length)
            }),
            false => [70, 70, 40].map(|most| self.size(most)),
        };
        let [i, j, k] = [&rows, &columns, &depth].map(|extent| self.counter(extent, 0));
        let [a, b] = [[&i, &k], [&k, &j]].map(|mut axes| {
            if self.chance(20) {
                axes.reverse();
            }
            let array = self.free_array(&axes.map(|axis| axis.extent.clone()), false);
            self.note(array, AFFINE_READ);
            Expr::Element(array, axes.map(Counter::expr).into())
        });
        self.sums_of_products(scope, &[i, j], &k, a * b)
    }

    /// Every iteration goes through the same whole array.
    pub fn all_pairs(&mut self, scope: &Scope) -> Stmt {
        let [i, k] = [[256, 301, 600], [16, 21, 40]].map(|choices| {
            let length = self.pick(&choices);
            let extent = self.exact_size(length);
            self.counter(&extent, 0)
        });
        let [own, other] = [&i, &k].map(|axis| {
            let array = self.free_array(std::slice::from_ref(&axis.extent), false);
            self.note(array, AFFINE_READ);
            Expr::Element(array, vec![axis.expr()])
        });
        self.sums_of_products(scope, &[i], &k, own * other)
    }

    fn exact_size(&mut self, value: i64) -> Size {
        Size { expr: self.constant_or_parameter(value), value }
    }

    fn sums_of_products(&mut self, scope: &Scope, outer: &[Counter], k: &Counter, product: Expr) -> Stmt {
        let ty = self.program.type_of(&product);
        let result = self.new_array(ty, outer.iter().map(|each| each.extent.clone()).collect(), WIDE);
        let in_place = !self.wants(Feature::Reductions, 70);
        self.note(result, Use { read: in_place, dense: true, ..AFFINE_UPDATE });
        let place = Expr::Element(result, outer.iter().map(Counter::expr).collect());
        self.perfect_nest(scope, outer, &mut |this, scope| {
            if in_place {
                return vec![Stmt::Loop(
                    None,
                    k.header.clone(),
                    vec![Stmt::Update(place.clone(), Op::Add, product.clone())],
                )];
            }
            let mut out = Vec::new();
            let sum = this.temporary(ty, Vec::new(), &mut out);
            let mut inner = Scope { reductions: vec![(Op::Add, sum)], ..scope.within_gang() };
            inner.unmarked |= this.chance(50);
            let step = Stmt::Update(sum.into(), Op::Add, product.clone());
            out.push(Stmt::Assign(sum.into(), 0.into()));
            out.push(this.loop_group(&inner, std::slice::from_ref(k), true, &mut |_, _| vec![step.clone()]));
            out.push(Stmt::Assign(place.clone(), sum.into()));
            out
        })
    }

    /// An update in place, at subscripts that may or may not meet. No loop is asserted to be independent.
    pub fn recurrence(&mut self, scope: &Scope) -> Stmt {
        let (target, source) = if self.features.has(Feature::Resident) && self.wants(Feature::Overlap, 35) {
            self.overlapping_pointers()
        } else {
            let rank = self.pick(&[1, 2, 2, 3]);
            let extents = self.shape(rank);
            let array = self.free_array(&extents, true);
            (array, array)
        };
        let mut counters = self.counters_over(target, REACH);
        counters.iter_mut().for_each(|counter| self.vary_step(counter));
        let written = Expr::Element(target, self.nearby(&counters, 15));
        let mut value = Value { expr: counters[0].expr(), bound: counters[0].extent.value };
        for _ in 0..self.rng.u32(1..=2) {
            let read = Expr::Element(source, self.nearby(&counters, 40));
            value = self.combine(Op::Sub, Value::small(read), value);
        }
        self.note(source, Use::READ);
        self.note(target, Use::UPDATE);

        let mut body = Vec::new();
        if self.chance(15) {
            // A scalar that is carried from one iteration to the next, or only left behind by the last.
            let scalar = self.result_scalar(Op::Add, Type::Int);
            if self.chance(50) {
                value = self.combine(Op::Sub, value, Value::small(scalar));
            }
            body.push(Stmt::Assign(scalar.into(), self.shrink(value)));
            value = Value::small(scalar);
        }
        let is_marked = body.is_empty() && !scope.unmarked && self.features.has(Feature::Auto);
        body.push(Stmt::Assign(written, self.shrink(value)));
        if self.chance(25) {
            self.rng.shuffle(&mut counters);
        }
        for counter in counters.into_iter().rev() {
            let directive = (is_marked && self.chance(50)).then(|| Directive::new("loop", [Clause::Word("auto")]));
            body = vec![Stmt::Loop(directive, counter.header, body)];
        }
        body.remove(0)
    }

    /// The counters as subscripts, `percent` of them disturbed.
    fn nearby(&mut self, counters: &[Counter], percent: u32) -> Vec<Expr> {
        let mut subscript = |counter: &Counter| {
            if !self.chance(percent) {
                return counter.expr();
            }
            let (shift, fixed) = (self.rng.i64(-REACH..=REACH), self.rng.i64(0..counter.extent.value));
            let other = self.pick(counters);
            match self.rng.u32(..8) {
                0 => Expr::from(&counter.extent) - 1 - counter.expr(),
                1 => self.constant_or_parameter(fixed),
                2 if other.extent.value <= counter.extent.value => other.expr(),
                3 | 4 => counter.expr() + self.parameter(shift),
                _ => counter.expr() + shift,
            }
        };
        counters.iter().map(&mut subscript).collect()
    }

    fn overlapping_pointers(&mut self) -> (Var, Var) {
        let (extent, ty) = (self.size(1025), self.pick(&Type::NUMBERS));
        let length = Size::from(2 * extent.value + 4);
        let buffer = self.add_array(ty, Storage::Heap, vec![length], Array { bound: SMALL, resident: true });
        self.note(buffer, Use::UPDATE);
        let [first, second] = [(); 2].map(|()| {
            let offset = self.pick(&[0, 0, 1, 3, extent.value - 2 * REACH, extent.value, extent.value + 4]).max(0);
            let storage = Storage::Alias { of: buffer, offset: self.parameter(offset) };
            self.declare("p", ty, storage, vec![extent.clone()])
        });
        (first, second)
    }

    /// Fortran's array syntax.
    pub fn array_statement(&mut self, scope: &Scope) -> Stmt {
        let rank = self.pick(&[1, 1, 2, 2, 3]);
        let extents = self.shape(rank);
        let source = self.free_array(&extents, false);
        self.note(source, Use::READ);
        if self.wants(Feature::Reductions, 30) {
            let result = self.result_scalar(Op::Add, self.program[source].ty);
            let call = match self.pick(&["sum", "maxval", "minval", "dot_product"]) {
                "dot_product" if rank == 1 && extents[0].value < WIDE / SMALL.pow(2) => ("dot_product", 2),
                "dot_product" => ("sum", 1),
                name => (name, 1),
            };
            let mut arguments = vec![Expr::from(source); call.1];
            if self.chance(40) {
                arguments[0] = Expr::Call("abs".to_owned(), vec![source.into()]);
            }
            if call.1 == 1 && self.wants(Feature::Conditionals, 30) {
                arguments.push(Expr::from(source).binary(Op::Less, self.rng.i64(-20..20)));
            }
            return Stmt::Assign(result.into(), Expr::Call(call.0.to_owned(), arguments));
        }
        let target = if self.wants(Feature::Dependences, 30) { source } else { self.free_array(&extents, true) };
        self.note(target, Use::UPDATE);
        let trimmed = self.rng.i64(0..=2).min(extents.iter().map(|extent| extent.value).min().unwrap_or(0));
        let [place, a, b] = [target, source, target].map(|array| {
            if trimmed == 0 && self.chance(60) {
                return array.into();
            }
            let span = |extent| Span { first: self.rng.i64(0..=trimmed).into(), count: Expr::from(extent) - trimmed };
            Expr::Section(array, extents.iter().map(span).collect())
        });
        let b = if self.chance(50) { Value::small(b) } else { self.known(scope) };
        let op = self.pick(&[Op::Add, Op::Sub, Op::Mul, Op::Max]);
        let value = self.shrink(self.combine(op, Value::small(a.clone()), b));
        if self.wants(Feature::Conditionals, 25) {
            Stmt::Where(a.binary(Op::Less, self.rng.i64(-20..20)), place, value)
        } else {
            Stmt::Assign(place, value)
        }
    }
}
