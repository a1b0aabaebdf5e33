//! Nests that compute one triangle of a product. They are staged as the box around it, in which every row and every
//! column has some iteration. So whatever a tile stages, the source reads too.

use super::interior::{Interior, Range};
use crate::Optimisation;
use crate::nesting::Nesting;
use gangway_ir::{ComparisonKind, Kernel, Poly, Triangle};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Candidate {
    /// From the outermost loop to the two that make the triangle.
    pub nest: Vec<usize>,
    pub edge: Edge,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Edge {
    /// The inner loop gains an iteration in each of the outer one's, and starts with so many.
    Grows(i64),
    /// It loses its first, so its counter is to be raised by the outer one's.
    Shrinks,
    /// The body is under this comparison, whose sides differ by `sign` times the inner counter less the outer, plus `excess`.
    Tested { comparison: usize, sign: i64, excess: i64 },
}

pub fn choose(kernel: &Kernel, disabled: &[Optimisation]) -> Option<Candidate> {
    let (nesting, code) = (Nesting::new(kernel, disabled, true), &kernel.code);
    let is_free = nesting.is_relaxed && kernel.reductions.is_empty() && kernel.loops.iter().all(|each| !each.checked);
    (nesting.allows(Optimisation::Stage) && is_free && kernel.stream.is_none()).then_some(())?;
    let mut nest = nesting.chain(0);
    let counter = |index: usize| code.counter(kernel.loops[index].id);
    let tested = |nest: &[usize]| {
        let &[.., outer, inner] = nest else { return None };
        code.comparisons.iter().enumerate().filter(|(_, it)| it.kind == ComparisonKind::Signed).find_map(
            |(comparison, it)| {
                let difference = &it.sides[0] - &it.sides[1];
                let sign = difference.coefficient_of(&[counter(inner)]);
                let excess = (difference - (Poly::from(counter(inner)) - counter(outer)) * sign).as_constant()?;
                (sign.abs() == 1).then_some(Edge::Tested { comparison, sign, excess })
            },
        )
    };
    let edge = tested(&nest).or_else(|| {
        let (outer, &[inner]) = (*nest.last()?, &nesting.children(*nest.last()?)[..]) else { return None };
        let trips = code.trips(kernel.loops[inner].id)?;
        let first = trips.substitute(counter(outer), &Poly::default());
        (code.is_known_at_launch(&first) && !nesting.is_sequential(inner)).then(|| nest.push(inner))?;
        match trips.slope(counter(outer))?.as_constant()? {
            1 => first.as_constant().map(Edge::Grows),
            slope => (slope == -1).then_some(Edge::Shrinks),
        }
    })?;
    let is_plain = |&index: &usize| kernel.loops[index].reductions.is_empty();
    let are_known =
        nest.iter().filter_map(|&index| code.trips(kernel.loops[index].id)).filter(|it| code.is_known_at_launch(it));
    let is_rectangular = are_known.count() + usize::from(!matches!(edge, Edge::Tested { .. })) == nest.len();
    let has_sum = code.children(kernel.loops[*nest.last()?].id).next().is_some();
    (has_sum && is_rectangular && nest.iter().all(is_plain)).then_some(Candidate { nest, edge })
}

impl Candidate {
    /// For a tested edge, `runs` says whether the body does if the comparison's left side is less, the same and greater.
    pub fn bounding_box(&self, kernel: &Kernel, runs: [bool; 3]) -> Option<(Interior, Triangle)> {
        let (code, inner) = (&kernel.code, self.nest.len() - 1);
        let mut trips: Vec<Poly> =
            self.nest.iter().map(|&index| code.trips(kernel.loops[index].id).cloned()).collect::<Option<_>>()?;
        let outer_counter = code.counter(kernel.loops[self.nest[inner - 1]].id);
        // The inner counter less the outer, times `direction`, is at least `least`.
        let (direction, least) = match (self.edge, runs) {
            (Edge::Grows(first), _) => (-1, 1 - first),
            (Edge::Shrinks, _) => (1, 0),
            (Edge::Tested { sign, excess, .. }, [false, is_equal, true]) => (sign, i64::from(!is_equal) - excess),
            (Edge::Tested { sign, excess, .. }, [true, is_equal, false]) => (-sign, i64::from(!is_equal) + excess),
            _ => return None,
        };
        let widest = if matches!(self.edge, Edge::Grows(_)) { &trips[inner - 1] - 1 } else { Poly::default() };
        trips[inner] = trips[inner].substitute(outer_counter, &widest);
        let [greater, lesser] = if direction > 0 { [inner, inner - 1] } else { [inner - 1, inner] };
        let mut ranges =
            Vec::from_iter(trips.iter().map(|it| Range { starts: vec![0.into()], ends: vec![it.clone()] }));
        ranges[greater].starts = vec![least.max(0).into()];
        ranges[lesser].ends.push(&trips[greater] - least);
        let triangle =
            Triangle { loops: [greater, lesser].map(|position| self.nest[position]), slack: (-least).max(0) };
        Some((Interior { ranges, outcomes: Vec::new() }, triangle))
    }
}
