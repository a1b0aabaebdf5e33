//! Subscripts that are read from data, or that a loop of unknown length moves.
//!
//! Each becomes a loop over all that it could be, so that the other subscripts can still keep iterations apart. It may
//! be any integer, unless the language confines it to one dimension of an array.

use super::symbolic::{Meaning, Symbolic};
use gangway_llvm::{Opcode, Value};
use gangway_plan::analysis::{Expr, LoopId, Poly};
use std::cell::Cell;

/// On `subscript * stride`, and on the sum of that and the lower dimensions' part, in the offset of a Fortran element.
pub const DIMENSION: &str = "gw.dimension";

/// An offset that takes every value that an address's may, and the innermost of the loops that were added for it.
pub fn cover(symbolic: &mut Symbolic, address: Value, within: Option<LoopId>) -> Option<(Poly, Option<LoopId>)> {
    let cover = Cover { within: Cell::new(within) };
    cover.offset(symbolic, address).map(|offset| (offset, cover.within.get()))
}

struct Cover {
    within: Cell<Option<LoopId>>,
}

impl Cover {
    fn offset(&self, symbolic: &mut Symbolic, address: Value) -> Option<Poly> {
        let module = symbolic.region.aliases.unit.module;
        let Some(terms) = address.offset_terms(module) else { return symbolic.address(address).1 };
        let (row, ty) = (address.operand(0), address.indexed_type());
        // `a[0][i]` may mean to run on through the other rows, and a last member of one element through what follows.
        let is_row = ty.is_array() && address.operand_count() == 3 && !symbolic.region.is_invariant(row);
        let length = |scale: i64| Some(module.size_of(ty) as i64 / scale).filter(|&it| it > 1).map(Poly::constant);
        terms.scaled.into_iter().try_fold(self.offset(symbolic, row)? + terms.constant, |sum, (index, scale)| {
            let limit = (is_row && address.operand(1).is_zero() && scale > 0).then(|| length(scale)).flatten();
            Some(sum + self.number(symbolic, index, limit)? * scale)
        })
    }

    /// For a value that lies in `0..limit`.
    fn number(&self, symbolic: &mut Symbolic, value: Value, limit: Option<Poly>) -> Option<Poly> {
        let has_dimensions = is_dimension(value, Opcode::LLVMAdd);
        if let Some(exact) = symbolic.number(value, true).filter(|it| symbolic.is_known_in(it, self.within.get())) {
            let is_bounded = symbolic.nest.loops.iter().all(|each| each.trips.is_some() || !exact.uses(each.counter));
            if is_bounded || limit.is_none() && !has_dimensions {
                return Some(exact);
            }
        }
        if has_dimensions {
            let lower_limit = stride(symbolic, value.operand(0)).or_else(|| limit.clone());
            let lower = self.number(symbolic, value.operand(1), lower_limit)?;
            return Some(self.number(symbolic, value.operand(0), limit)? + lower);
        }
        let Some(limit) = limit else { return self.unconfined(symbolic, value) };
        let step = stride(symbolic, value).unwrap_or(1.into());
        let extent = limit.divide_exactly(&step).unwrap_or_else(|| {
            // A descriptor's strides are taken to be positive and to rise.
            symbolic.needs.extend([&step - 1, &limit - &step].map(|fact| vec![Expr::Poly(fact)]));
            symbolic.symbol(Meaning::Quotient(limit, step.clone()))
        });
        Some(self.counter(symbolic, Some(extent)) * step)
    }

    fn unconfined(&self, symbolic: &mut Symbolic, value: Value) -> Option<Poly> {
        let is_exact = value.ty().bits()? == 64 || value.has_no_signed_wrap();
        let parts = match value.is(Opcode::LLVMSExt) {
            true => self.number(symbolic, value.operand(0), None),
            false if is_exact => symbolic.arithmetic(value, |symbolic, part| self.number(symbolic, part, None)),
            false => None,
        };
        parts.or_else(|| Some(self.counter(symbolic, None) - self.counter(symbolic, None)))
    }

    fn counter(&self, symbolic: &mut Symbolic, trips: Option<Poly>) -> Poly {
        let id = symbolic.add_loop(self.within.get(), trips);
        self.within.set(Some(id));
        symbolic.nest.loops[id.0].counter.into()
    }
}

fn is_dimension(value: Value, opcode: Opcode) -> bool {
    value.is_instruction() && value.is(opcode) && value.metadata(DIMENSION).is_some()
}

fn stride(symbolic: &mut Symbolic, product: Value) -> Option<Poly> {
    let stride = is_dimension(product, Opcode::LLVMMul).then(|| symbolic.number(product.operand(1), true))??;
    let is_positive = stride.as_constant().is_none_or(|it| it > 0);
    (is_positive && symbolic.is_known_in(&stride, None)).then_some(stride)
}
