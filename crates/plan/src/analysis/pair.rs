//! Whether two accesses to one base can meet in different iterations of a loop.
//!
//! The later access gets counters of its own for that loop and those inside it. The two meet when the gap between
//! their offsets falls in a small window. Symbolic strides are peeled off the gap, by proof or under a run-time
//! [`Layout`], until the question is linear. Eliminating the counters then leaves either a contradiction or the values
//! of the invariants for which they might meet, and the negation of that is the run-time test.

use super::distance::nearest_quotient;
use super::domain::Domain;
use super::facts::Facts;
use super::layout::{Dimension, Layout};
use super::{Expr, Loop, Poly, Symbol};

/// A test that only passes with fewer trips than these is not worth a second version of the loop.
const USUAL_TRIPS: i64 = 4;
const USUAL_OTHER_TRIPS: i64 = 2;

/// The values `low..=high` of a gap at which two accesses share a byte.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Window {
    pub low: i64,
    pub high: i64,
}

/// The iterations in which two accesses happen.
pub(super) struct Pair {
    /// The loops around the earlier access, then the later one's own.
    pub loops: Vec<Loop>,
    /// The tested loop's counter at the earlier and at the later access.
    pub counters: (Symbol, Symbol),
    /// The same for the loops inside it that are around both.
    pub inner: Vec<(Symbol, Symbol)>,
    /// The symbolic strides in either offset, without constant factors, in rising degree.
    pub strides: Vec<Poly>,
}

/// What must hold at run time for two accesses never to meet.
#[derive(Default)]
pub(super) struct Needs {
    pub layout: Option<Layout>,
    pub clause: Option<Vec<Expr>>,
}

impl Pair {
    pub fn facts(&self) -> Facts {
        let mut facts = Facts::of([Poly::symbol(self.counters.1) - self.counters.0 - 1]);
        facts.enter(&self.loops);
        facts
    }

    /// `None` if no useful test keeps `gap` out of `window`.
    pub fn separate(&self, gap: &Poly, window: Window) -> Option<Needs> {
        let mut facts = self.facts();
        let (mut gap, mut window, mut strides) = (gap.clone(), window, self.strides.clone());
        while let Some((stride, index, rest)) = peel(&gap, window, &strides, &facts) {
            facts.assume_between(&rest, window.low, window.high);
            strides = strides.iter().filter_map(|each| each.divide_exactly(&stride)).collect();
            strides.retain(|each| each.degree() > 0);
            (gap, window) = (index, Window { low: 0, high: 0 });
        }

        let mut linear = facts.clone();
        linear.assume_between(&gap, window.low, window.high);
        if !linear.are_consistent() {
            return Some(Needs::default());
        }
        let is_linear = gap.terms().all(|(_, factors)| factors.len() < 2 || !self.has_counter(factors));
        let strides = if is_linear { self.fixed_strides(&gap) } else { strides };
        let layout =
            if strides.is_empty() && is_linear { None } else { self.lay_out(&gap, window, &strides, &mut facts) };
        let facts = if layout.is_some() { facts } else { linear };

        let meeting = facts.project(&|symbol| self.has_counter(&[symbol])).filter(|_| facts.are_consistent());
        let Some(meeting) = meeting else { return Some(Needs { layout, clause: None }) };
        let usual = self.usual();
        let ways_out = meeting.iter().map(|fact| -fact - 1).filter(|way| !way.is_unknown() && usual.allow(way));
        let clause: Vec<Expr> = ways_out.map(Expr::Poly).collect();
        (!clause.is_empty()).then_some(Needs { layout, clause: Some(clause) })
    }

    pub fn has_counter(&self, factors: &[Symbol]) -> bool {
        self.loops.iter().any(|each| factors.contains(&each.counter))
    }

    /// The strides of an array of fixed shape, if an inner loop takes longer steps than the tested one. Elimination
    /// would let that loop take a fraction of a step.
    fn fixed_strides(&self, gap: &Poly) -> Vec<Poly> {
        let step = |counter: Symbol| gap.coefficient_of(&[counter]).abs();
        let mut steps: Vec<i64> = self.loops.iter().map(|each| step(each.counter)).filter(|&step| step > 0).collect();
        steps.sort_unstable();
        steps.dedup();
        let is_shaped = steps.len() > 2 && steps.windows(2).all(|pair| pair[1] % pair[0] == 0);
        let has_longer = steps.last().is_some_and(|&longest| longest > step(self.counters.1));
        steps.into_iter().skip(1).filter(|_| is_shaped && has_longer).map(Poly::constant).collect()
    }

    /// That loops whose lengths are only known at run time are not trivially short.
    fn usual(&self) -> Facts {
        let mut facts = Facts::default();
        facts.enter(&self.loops);
        for each in &self.loops {
            let least = if each.counter == self.counters.0 { USUAL_TRIPS } else { USUAL_OTHER_TRIPS };
            if let Some(trips) = &each.trips
                && trips.symbols().any(|symbol| !self.has_counter(&[symbol]))
            {
                facts.assume(trips - least);
            }
        }
        facts
    }

    /// Splits `gap` into dimensions, and adds to `facts` what a meeting means once the layout has passed its test.
    fn lay_out(&self, gap: &Poly, window: Window, strides: &[Poly], facts: &mut Facts) -> Option<Layout> {
        let domain = Domain::new(&self.loops);
        let greatest_of = |a: Poly, b: Poly| {
            let mut greatest = domain.greatest(&a)?;
            greatest.merge(&domain.greatest(&b)?);
            Some(greatest)
        };
        let (mut rest, mut dimensions) = (gap.clone(), Vec::new());
        for stride in strides.iter().rev() {
            let (quotient, remainder) = rest.divide(stride);
            let rows = stride.as_constant().map_or(0, |bytes| nearest_quotient(remainder.coefficient_of(&[]), bytes));
            let (quotient, remainder) = (quotient + rows, remainder - stride * rows);
            if !quotient.is_zero() {
                let (scale, index) = quotient.factor();
                facts.assume_between(&index, 0, 0);
                dimensions.push(Dimension { stride: stride * scale.abs(), span: greatest_of(-&index, index) });
                rest = remainder;
            }
        }
        if dimensions.len() > Layout::MAX_DIMENSIONS || dimensions.iter().any(|each| each.stride.is_unknown()) {
            return None;
        }
        // An index with no limit reaches any greater stride.
        let unlimited = Vec::from_iter(dimensions.iter().filter(|each| each.span.is_none()));
        let multiples =
            |of: &Dimension| dimensions.iter().filter_map(|it| it.stride.divide_exactly(&of.stride)).count();
        if unlimited.len() > 1 || unlimited.into_iter().any(|each| multiples(each) > 1) {
            return None;
        }
        facts.assume_between(&rest, window.low, window.high);
        let width = greatest_of(&rest - window.low + 1, -&rest + window.high + 1)?;

        // An invariant distance may well put the two accesses in different parts of one buffer.
        let mut escapes = Vec::new();
        if gap.terms().any(|(_, factors)| !factors.is_empty() && !self.has_counter(factors)) {
            let shortfalls = [-gap + window.high + 1, gap - window.low + 1];
            escapes.extend(shortfalls.iter().filter_map(|each| domain.greatest(each)).map(|most| most.negated()));
        }
        let usual = self.usual();
        let can_clear = |stride: &Poly| width.candidates().iter().all(|width| usual.allow(&(stride - width)));
        let can_pass = dimensions.iter().all(|each| can_clear(&each.stride) || can_clear(&-&each.stride));
        (can_pass || !escapes.is_empty()).then_some(Layout { width, dimensions, escapes })
    }
}

/// Finds a stride such that `gap` is only in the window if an index along it is zero and the rest is in the window.
fn peel(gap: &Poly, window: Window, strides: &[Poly], facts: &Facts) -> Option<(Poly, Poly, Poly)> {
    strides.iter().find_map(|stride| {
        let (quotient, remainder) = gap.divide(stride);
        if quotient.is_zero() {
            return None;
        }
        // Division cannot know that the `n` of `n-1-i` belongs to the column, so the neighbouring rows are tried too.
        let unit = remainder.factor().0.abs();
        [0, unit, -unit].into_iter().find_map(|shift| {
            let (scale, index) = (&quotient + shift).factor();
            let rest = &remainder - stride * shift;
            let clears = |step: Poly| {
                facts.prove(&(&step + &rest - window.high - 1)) && facts.prove(&(step - &rest + window.low - 1))
            };
            (clears(stride * scale) || clears(stride * -scale)).then(|| (stride.clone(), index, rest))
        })
    })
}
