//! The interior of a grid, where every test for its edges has one outcome: `if (x + dx < n)`, `max(i - 1, 1)` and
//! `(i + 1) % n` alike. Without them, iterations take one path and share their loads. The rim keeps its tests.

use crate::Optimisation;
use crate::nesting::Nesting;
use gangway_ir::{Code, Comparison, ComparisonKind, Guess, Kernel, Levels, Poly, Schedule, Symbol};
use gangway_target::gpu::MOST_REGISTER_ARRAY_BYTES;
use std::cmp::Ordering;
use std::collections::BTreeMap;

/// The most iterations that are taken to lie near one end of a loop.
const WIDEST_RIM: i64 = 64;
/// The share of its instructions that a body must lose, unless its iterations come to take one path.
const LEAST_GAIN: f64 = 0.25;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Interior {
    /// For each loop of the outermost nest.
    pub ranges: Vec<Range>,
    /// By place in [`Code::comparisons`].
    pub outcomes: Vec<(usize, Outcome)>,
}

/// The counters from the greatest of `starts` up to the least of `ends`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Range {
    pub starts: Vec<Poly>,
    pub ends: Vec<Poly>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// How the left side compares with the right.
    Order(Ordering),
    /// How often a remainder's divisor goes into its dividend.
    Quotient(i64),
}

struct Finder<'a> {
    code: &'a Code,
    /// The counter and the trips of each loop of the nest.
    nest: Vec<(Symbol, &'a Poly)>,
    guess: &'a dyn Fn(Symbol) -> Guess,
}

/// The loops whose iterations may be parted into an interior and a rim, which all threads then run in turn.
pub fn nest(kernel: &Kernel, disabled: &[Optimisation]) -> Option<Vec<usize>> {
    let nesting = Nesting::new(kernel, disabled, true);
    let is_open = nesting.allows(Optimisation::Interior) && nesting.is_relaxed;
    let chain = is_open.then(|| nesting.chain(0))?;
    let is_plain = chain.iter().all(|&index| !nesting.at(index).checked && nesting.at(index).reductions.is_empty())
        && kernel.reductions.is_empty()
        && kernel.code.references().all(|each| !each.facts.is_atomic)
        && kernel.private_bytes(chain[chain.len() - 1]).is_some_and(|bytes| bytes <= MOST_REGISTER_ARRAY_BYTES);
    is_plain.then_some(chain)
}

/// Whether a schedule can share its launch with the rim's, since each thread has iterations of its own.
pub fn is_flat(schedule: &Schedule) -> bool {
    matches!(&schedule.groups[..], [group] if group.levels == Levels::all())
}

pub fn choose(kernel: &Kernel, nest: &[usize], guess: &dyn Fn(Symbol) -> Guess) -> Option<Interior> {
    let code = &kernel.code;
    let describe = |&index: &usize| {
        let id = kernel.loops[index].id;
        Some((code.counter(id), code.trips(id).filter(|trips| code.is_known_at_launch(trips))?))
    };
    let finder = Finder { code, nest: nest.iter().map(describe).collect::<Option<_>>()?, guess };
    let whole = |&(_, trips): &(Symbol, &Poly)| Range { starts: vec![Poly::default()], ends: vec![trips.clone()] };
    let mut interior = Interior { ranges: finder.nest.iter().map(whole).collect(), outcomes: Vec::new() };
    for (index, comparison) in code.comparisons.iter().enumerate() {
        let Some((position, outcome, needs)) = finder.settle(comparison) else { continue };
        let (counter, range) = (finder.nest[position].0, &mut interior.ranges[position]);
        for need in needs {
            let rest = need.substitute(counter, &Poly::default());
            if need.coefficient_of(&[counter]) > 0 { range.starts.push(-rest) } else { range.ends.push(rest + 1) }
        }
        interior.outcomes.push((index, outcome));
    }
    for range in &mut interior.ranges {
        (range.starts, range.ends) = (tightest(&range.starts, i64::max), tightest(&range.ends, i64::min));
    }
    let is_slight = |each: &Poly| each.as_constant().is_some_and(|spare| spare < 0);
    (!interior.outcomes.is_empty() && !interior.guard(kernel, nest).iter().any(is_slight)).then_some(interior)
}

/// Of the bounds that differ only by a constant, the one that `pick` prefers.
fn tightest(bounds: &[Poly], pick: fn(i64, i64) -> i64) -> Vec<Poly> {
    let mut kinds: BTreeMap<Poly, i64> = BTreeMap::new();
    for (bound, constant) in bounds.iter().map(|each| (each, each.coefficient_of(&[]))) {
        kinds.entry(bound - constant).and_modify(|known| *known = pick(*known, constant)).or_insert(constant);
    }
    kinds.into_iter().map(|(rest, constant)| rest + constant).collect()
}

impl Interior {
    /// What must not be negative for it to have three quarters of each loop, and some iteration.
    pub fn guard(&self, kernel: &Kernel, nest: &[usize]) -> Vec<Poly> {
        let mut guard = Vec::new();
        for (range, trips) in
            self.ranges.iter().zip(nest.iter().filter_map(|&it| kernel.code.trips(kernel.loops[it].id)))
        {
            let lengths = range.ends.iter().flat_map(|end| range.starts.iter().map(move |start| end - start));
            guard.extend(lengths.map(|length| length * 4 - trips * 3).chain([trips - 1]));
        }
        guard
    }
}

/// Whether a kernel's interior is enough of a gain for a version.
pub fn pays(whole: &Kernel, interior: &Kernel) -> bool {
    let size = |kernel: &Kernel| f64::from(kernel.code.instructions(kernel.loops[0].id));
    interior.loops[0].body.lockstep && !whole.loops[0].body.lockstep
        || size(interior) <= size(whole) * (1.0 - LEAST_GAIN)
}

impl Finder<'_> {
    /// The loop that a comparison depends on, its outcome in the interior, and what is not negative there.
    fn settle(&self, Comparison { sides: [left, right], kind }: &Comparison) -> Option<(usize, Outcome, Vec<Poly>)> {
        let difference = Some(left - right).filter(|_| *kind != ComparisonKind::Quotient)?;
        let position = self.nest.iter().position(|&(counter, _)| difference.uses(counter))?;
        let (counter, trips) = self.nest[position];
        let slope = |poly: &Poly| {
            let is_known = self.code.is_known_at_launch(&poly.substitute(counter, &Poly::default()));
            poly.slope(counter)?.as_constant().filter(|slope| is_known && slope.abs() == 1)
        };
        if *kind == ComparisonKind::Remainder {
            (slope(left) == Some(1) && self.code.is_known_at_launch(right)).then_some(())?;
            let start = |turns: i64| (left - right * turns - counter).as_constant().map(i64::abs);
            let turns = (0..=1).find(|&turns| start(turns).is_some_and(|distance| distance <= WIDEST_RIM))?;
            let rest = left - right * turns;
            return self
                .is_far(right, trips)?
                .then(|| (position, Outcome::Quotient(turns), vec![right - &rest - 1, rest]));
        }
        let sign = slope(&difference)?;
        let crossing = difference.substitute(counter, &Poly::default()) * -sign;
        // A single cell, as a source has, may lie anywhere.
        let is_far = self.is_far(&crossing, trips).or((*kind != ComparisonKind::Equality).then_some(true))?;
        let sign = if is_far { -sign } else { sign };
        let (mut needs, lesser) = (vec![difference * sign - 1], if sign > 0 { right } else { left });
        if *kind == ComparisonKind::Unsigned && lesser.as_constant().is_none_or(|it| it < 0) {
            needs.push(slope(lesser).map(|_| lesser.clone())?);
        }
        Some((position, Outcome::Order(sign.cmp(&0)), needs))
    }

    /// Whether a counter's value is near the end of its loop, or else near the start; `None` if it may be neither.
    fn is_far(&self, value: &Poly, trips: &Poly) -> Option<bool> {
        let is_small = |poly: &Poly| poly.as_constant().is_some_and(|it| it.abs() <= WIDEST_RIM);
        let guessed = |poly: &Poly| {
            let replace = |it: Poly, symbol| Some(it.substitute(symbol, &(self.guess)(symbol).greatest()?.into()));
            poly.symbols().try_fold(poly.clone(), replace)?.as_constant()
        };
        let rest = value - trips;
        if rest.as_constant().is_none() && (is_small(value) || is_small(&rest))
            || value.symbols().any(|it| trips.uses(it))
        {
            return Some(!is_small(value));
        }
        let (start, end) = (guessed(value)?, guessed(&rest).map(i64::abs));
        (start.min(end.unwrap_or(start)) <= WIDEST_RIM).then_some(end.is_some_and(|end| end < start))
    }
}
