//! A loop over a whole grid that divides its index to find a point's place, as in `i = c % nx, j = c / nx`. As a nest
//! it needs no division, and shows its edges and its neighbours to the steps that follow.

use crate::Optimisation;
use crate::nesting::Nesting;
use gangway_ir::{Comparison, ComparisonKind, Condition, Kernel, Poly};

/// Shorter rows hold a point's components, which lanes do well to walk across.
const SHORTEST_ROW: i64 = 32;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rows {
    /// The place in [`Kernel::loops`] of the loop that is divided.
    pub index: usize,
    pub length: Poly,
    /// The loop's trips over that, if it is a polynomial.
    pub count: Option<Poly>,
    /// Each division of the index, by place in `Code::comparisons`, with the rows that its divisor spans.
    pub divisions: Vec<(usize, Poly)>,
    pub guard: Vec<Condition>,
}

pub fn choose(kernel: &Kernel, disabled: &[Optimisation]) -> Option<Rows> {
    let nesting = Nesting::new(kernel, disabled, true);
    let is_open =
        nesting.is_relaxed && [Optimisation::Collapse, Optimisation::Rows].iter().all(|&it| nesting.allows(it));
    let chain = is_open.then(|| nesting.chain(0))?;
    chain.iter().all(|&index| !nesting.at(index).checked && nesting.at(index).summed_arrays.is_empty()).then_some(())?;
    chain.into_iter().rev().find_map(|index| of_loop(kernel, index))
}

fn of_loop(kernel: &Kernel, index: usize) -> Option<Rows> {
    let (code, id) = (&kernel.code, kernel.loops[index].id);
    let trips = code.trips(id).filter(|trips| code.is_known_at_launch(trips))?;
    let divisors = |is_wanted: fn(ComparisonKind) -> bool| {
        let divides_index = move |(_, Comparison { sides, kind }): &(usize, &Comparison)| {
            is_wanted(*kind) && sides[0] == code.counter(id).into() && code.is_known_at_launch(&sides[1])
        };
        code.comparisons.iter().enumerate().filter(divides_index).map(|(place, each)| (place, &each.sides[1]))
    };
    let all = || divisors(|kind| matches!(kind, ComparisonKind::Quotient | ComparisonKind::Remainder));
    let multiples = |length: &Poly| {
        let rows = all().filter_map(|(place, divisor)| Some((place, divisor.divide_exactly(length)?)));
        Vec::from_iter(rows.filter(|(_, rows)| rows.terms().count() == 1))
    };
    // With no quotient, a remainder is as likely to pick from a table.
    divisors(|kind| kind == ComparisonKind::Quotient).next()?;
    let may_be_long = |length: &&Poly| *length != trips && length.as_constant().is_none_or(|it| it >= SHORTEST_ROW);
    let length = all().map(|(_, divisor)| divisor).max_by_key(|each| multiples(each).len()).filter(may_be_long)?;
    let count = trips.divide_exactly(length);
    let mut guard = Vec::from([length - SHORTEST_ROW, -trips + i64::from(i32::MAX)].map(Condition::NotNegative));
    guard.extend(count.is_none().then(|| Condition::MultipleOf(trips.clone(), length.clone())));
    Some(Rows { index, length: length.clone(), count, divisions: multiples(length), guard })
}
