//! The first and last few iterations of a sequential loop, where a column meets its boundaries.

use super::interior::Outcome;
use gangway_ir::nest::LoopId;
use gangway_ir::{Code, ComparisonKind, Kernel, Poly};

/// How far from an end of its loop an iteration may be, to count as near it.
pub const NEAR: i64 = 3;
/// With this many iterations, none is near both ends.
const FEWEST_TRIPS: i64 = 2 * NEAR + 2;
/// Stands for a length that is not a constant.
const LONG: i64 = 1 << 40;
/// The most that the copies of a body may have.
const MOST_PEELED_INSTRUCTIONS: i64 = 2_400;

/// Numbers for the iterations near a loop's ends, which compare as those do.
#[derive(Clone, Copy)]
pub struct Ends<'a> {
    pub trips: &'a Poly,
}

impl Ends<'_> {
    pub fn length(self) -> i64 {
        self.trips.as_constant().unwrap_or(LONG)
    }

    pub fn rank(self, iteration: &Poly) -> Option<i64> {
        let is_near = |distance: &i64| distance.abs() <= NEAR;
        let from_end = || iteration.excess_over(self.trips).filter(is_near).map(|it| it + self.length());
        iteration.as_constant().filter(is_near).or_else(from_end)
    }

    pub fn iteration(self, rank: i64) -> Poly {
        if rank <= self.length() / 2 { rank.into() } else { self.trips + (rank - self.length()) }
    }

    /// What must not be negative for ranks to be right.
    pub fn guard(self) -> Poly {
        self.trips - FEWEST_TRIPS
    }
}

/// Leaves out what is sure to hold. `None` if the rest cannot be tested at launch, or cannot hold.
pub fn testable(code: &Code, mut guard: Vec<Poly>) -> Option<Vec<Poly>> {
    guard.retain(|each| each.as_constant().is_none_or(|spare| spare < 0));
    guard.sort();
    guard.dedup();
    guard.iter().all(|each| each.as_constant().is_none() && code.is_known_at_launch(each)).then_some(guard)
}

/// Iterations that run apart from their loop, so that its tests for them can go.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Peeling {
    pub id: LoopId,
    pub first: i64,
    pub last: i64,
    /// By place in [`Code::comparisons`].
    pub outcomes: Vec<(usize, Outcome)>,
    pub guard: Vec<Poly>,
}

pub fn peelings(kernel: &Kernel) -> Vec<Peeling> {
    let code = &kernel.code;
    let peeling = |id: LoopId| {
        let (ends, counter) = (Ends { trips: code.trips(id)? }, code.counter(id));
        let mut peeling =
            Peeling { id, first: 0, last: 0, outcomes: Vec::new(), guard: testable(code, vec![ends.guard()])? };
        for (index, comparison) in code.comparisons.iter().enumerate() {
            let difference = &comparison.sides[0] - &comparison.sides[1];
            let sign = difference.slope(counter).and_then(|it| it.as_constant()).filter(|it| it.abs() == 1);
            let sign = sign.filter(|_| matches!(comparison.kind, ComparisonKind::Signed | ComparisonKind::Equality));
            let crossing = |sign: i64| ends.rank(&(difference.substitute(counter, &Poly::default()) * -sign));
            let Some((sign, rank)) = sign.zip(sign.and_then(crossing)) else { continue };
            if rank <= NEAR {
                peeling.first = peeling.first.max(rank + 1);
            } else {
                peeling.last = peeling.last.max(ends.length() - rank);
            }
            peeling.outcomes.push((index, Outcome::Order(if rank <= NEAR { sign } else { -sign }.cmp(&0))));
        }
        let copied = (peeling.first + peeling.last) * i64::from(code.instructions(id));
        (!peeling.outcomes.is_empty() && copied <= MOST_PEELED_INSTRUCTIONS).then_some(peeling)
    };
    let is_sweep = |&id: &LoopId| kernel.parallel(id).is_none() && code.children(id).next().is_none();
    code.loop_ids().filter(is_sweep).filter_map(peeling).collect()
}
