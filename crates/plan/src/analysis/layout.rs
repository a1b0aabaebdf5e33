//! The run-time test that a linearised subscript really has separate dimensions.
//!
//! `rest + stride[0] * index[0] + stride[1] * index[1] + ...` can only be small when every index is zero, provided
//! each stride is greater than all that `rest` and the smaller strides can add up to. The test takes the strides'
//! signs and order as they come, since a Fortran descriptor may have any.

use super::expr::Extreme;
use super::{Expr, Poly};

#[derive(Clone, Debug)]
pub(super) struct Dimension {
    pub stride: Poly,
    /// The greatest magnitude of the index, if there is one.
    pub span: Option<Extreme>,
}

#[derive(Clone, Debug)]
pub(super) struct Layout {
    /// What a stride must at least be to clear `rest`.
    pub width: Extreme,
    pub dimensions: Vec<Dimension>,
    /// If one of these is at least zero, the layout does not matter.
    pub escapes: Vec<Expr>,
}

impl Layout {
    /// The test has a clause for each subset of the dimensions.
    pub const MAX_DIMENSIONS: usize = 7;

    /// Widens `self` to stand for `other` too, if they differ only in size.
    pub fn absorb(&mut self, other: &Layout) -> bool {
        let kind = |each: &Dimension| (each.stride.clone(), each.span.is_some());
        let alike =
            self.escapes == other.escapes && self.dimensions.iter().map(kind).eq(other.dimensions.iter().map(kind));
        if alike {
            self.width.merge(&other.width);
            let theirs = other.dimensions.iter().flat_map(|each| &each.span);
            self.dimensions
                .iter_mut()
                .flat_map(|each| &mut each.span)
                .zip(theirs)
                .for_each(|(mine, it)| mine.merge(it));
        }
        alike
    }

    /// For each dimension and each set of others: it clears them, or one of them is greater, or its index is zero.
    pub fn clauses(&self) -> Vec<Vec<Expr>> {
        let mut clauses = Vec::new();
        for (index, dimension) in self.dimensions.iter().enumerate() {
            for subset in (0..1_usize << self.dimensions.len()).filter(|subset| subset >> index & 1 == 0) {
                let mut room = vec![Some(Expr::abs(&dimension.stride)), Some(self.width.negated())];
                let mut clause = Vec::from_iter(dimension.span.as_ref().map(Extreme::negated));
                for (_, other) in self.dimensions.iter().enumerate().filter(|(bit, _)| subset >> bit & 1 == 1) {
                    room.push(
                        other.span.as_ref().map(|it| Expr::Product(vec![Expr::minus_abs(&other.stride), it.max()])),
                    );
                    let excess =
                        [Expr::abs(&other.stride), Expr::minus_abs(&dimension.stride), Expr::Poly((-1).into())];
                    clause.push(Expr::Sum(excess.into()));
                }
                clause.extend(room.into_iter().collect::<Option<_>>().map(Expr::Sum));
                clause.extend(self.escapes.iter().cloned());
                clauses.push(clause);
            }
        }
        clauses
    }
}
