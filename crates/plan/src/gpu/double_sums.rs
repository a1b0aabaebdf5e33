//! Sums over two indices, as a tensor contraction has. Staging takes one inner loop, so the two are made one.

use crate::Optimisation;
use crate::nesting::Nesting;
use gangway_ir::nest::LoopId;
use gangway_ir::{Kernel, Poly, Reference, Stride};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DoubleSum {
    /// The outer one first.
    pub loops: [LoopId; 2],
    /// What must not be negative, for the terms to be numbered in 32 bits.
    pub guard: Poly,
}

pub fn choose(kernel: &Kernel, disabled: &[Optimisation]) -> Option<DoubleSum> {
    let (nesting, code) = (Nesting::new(kernel, disabled, true), &kernel.code);
    (nesting.allows(Optimisation::Stage) && nesting.is_relaxed && kernel.loops[0].body.lockstep).then_some(())?;
    let inner = kernel.stream.as_ref().map(|stream| stream.id)?;
    let outer = code.parent(inner)?;
    let around = code.nest.chain(code.parent(outer));
    let is_summed = kernel.parallel(outer).is_none_or(|index| !kernel.loops[index].reductions.is_empty());
    let is_perfect = code.children(outer).count() == 1 && !code.loops[inner.0].is_conditional;
    let terms = || code.references_in(inner).filter(|each| each.is_common() && !each.access.write);
    let is_shared_along = |&id: &LoopId| terms().any(|each: Reference| each.stride(id) == Stride::Constant(0));
    let [rows, columns] = [outer, inner].map(|id| code.trips(id).filter(|trips| code.is_known_at_launch(trips)));
    (is_summed && is_perfect && around.iter().filter(|id| is_shared_along(id)).count() > 1).then_some(())?;
    Some(DoubleSum { loops: [outer, inner], guard: -(rows? * columns?) + i64::from(i32::MAX) })
}
