//! Working out a kernel's [`Term`]s for one launch: bounds that move evenly along its two outermost loops.
//!
//! A subscript that wraps or is chosen by a test moves evenly only for a stretch of the outermost loop, so terms are
//! worked out for one such stretch at a time.

use gangway_abi::subscripts::{Operation, Term};
use std::ops::Range;

/// Integers up to this are exact as reals, with bits to spare for fractions.
const LARGEST: f64 = (1_u64 << 48) as f64;
/// A remainder that wraps more often is not followed.
const MOST_WRAPS: f64 = 4.0;
/// A longer table would take a noticeable time to read.
const MOST_TABLE_ROWS: u64 = 1 << 16;
/// A lower one is an offset from a null pointer.
pub const FIRST_ADDRESS: f64 = 4096.0;
/// In [`Span::counters`].
const LOOSE: u64 = 1 << 63;

/// The integers from `low` to `high`, plus the counters of the two outermost loops times their slopes. Reals let a
/// quotient keep its slope.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Span {
    pub low: f64,
    pub high: f64,
    pub slopes: [f64; 2],
    /// A bit for each inner loop that moves it, and [`LOOSE`] unless it is known to reach both ends.
    counters: u64,
}

impl Span {
    fn point(value: f64) -> Self {
        Self { low: value, high: value, slopes: [0.0; 2], counters: 0 }
    }

    fn within([low, high]: [f64; 2]) -> Self {
        Self { low, high, slopes: [0.0; 2], counters: if low == high { 0 } else { LOOSE } }
    }

    fn anything(bits: u32) -> Self {
        let half = (1_u64 << (bits - 1)) as f64;
        Self::within(if bits == 1 { [0.0, 1.0] } else { [-half, half - 1.0] })
    }

    pub fn as_point(self) -> Option<f64> {
        (self.low == self.high && self.slopes == [0.0; 2]).then_some(self.low)
    }

    pub fn is_tight(self) -> bool {
        self.counters & LOOSE == 0
    }

    fn plus(self, other: Self) -> Self {
        let counters = self.counters | other.counters | if self.counters & other.counters == 0 { 0 } else { LOOSE };
        let slopes = [0, 1].map(|axis| self.slopes[axis] + other.slopes[axis]);
        Self { low: self.low + other.low, high: self.high + other.high, slopes, counters }
    }

    fn times(self, factor: f64) -> Self {
        let [low, high] = if factor < 0.0 { [self.high, self.low] } else { [self.low, self.high] };
        Self { low: low * factor, high: high * factor, slopes: self.slopes.map(|slope| slope * factor), ..self }
    }

    fn minus(self, other: Self) -> Self {
        self.plus(other.times(-1.0))
    }

    /// The least and the greatest value, with each of the two counters between its ends.
    #[inline]
    pub fn bounds(self, ends: [[f64; 2]; 2]) -> [f64; 2] {
        let (mut low, mut high) = (self.low, self.high);
        for (slope, [first, last]) in self.slopes.into_iter().zip(ends) {
            let (least, most) = if slope < 0.0 { (last, first) } else { (first, last) };
            (low, high) = (low + slope * least, high + slope * most);
        }
        // The margin covers the rounding of fractions.
        [(low - 0.25).ceil(), (high + 0.25).floor()]
    }
}

pub struct Evaluator<'a> {
    terms: &'a [Term],
    parameters: &'a [u8],
    /// The terms of the nest's counters.
    nest: &'a [u64],
    /// Whether some memory has the values that the kernel will find.
    is_current: &'a dyn Fn(&Range<usize>) -> bool,
    pub values: Vec<Span>,
    /// The first and the last value of each of the two counters.
    pub ends: [[f64; 2]; 2],
    may_cut: bool,
    pub loaded: Vec<Range<usize>>,
}

fn integer(bytes: &[u8]) -> f64 {
    let (mut word, unused) = ([0; 8], 64 - 8 * bytes.len());
    word[..bytes.len()].copy_from_slice(bytes);
    (i64::from_le_bytes(word) << unused >> unused) as f64
}

impl<'a> Evaluator<'a> {
    /// # Safety
    /// The terms must be those of a kernel that is being launched with these parameters.
    pub unsafe fn new(
        (terms, nest): (&'a [Term], &'a [u64]),
        parameters: &'a [u8],
        is_current: &'a dyn Fn(&Range<usize>) -> bool,
    ) -> Self {
        let (values, loaded) = (Vec::with_capacity(terms.len()), Vec::new());
        Self { terms, parameters, nest, is_current, values, ends: [[0.0; 2]; 2], may_cut: false, loaded }
    }

    /// Works out all terms for a stretch of the outermost loop that starts at `first`. Unless it `may_cut`, that is the
    /// rest of the loop.
    pub fn evaluate(&mut self, first: u64, may_cut: bool) {
        self.values.clear();
        (self.ends, self.may_cut) = ([[first as f64; 2], [0.0; 2]], may_cut);
        for term in self.terms {
            let anything = Span::anything(term.bits);
            let value = self.value_of(term);
            let fits = value.as_ref().is_some_and(|span| {
                let [low, high] = span.bounds(self.ends);
                low >= anything.low.max(-LARGEST) && high <= anything.high.min(LARGEST) && span.low.abs() <= LARGEST
            });
            self.values.push(value.filter(|_| fits).unwrap_or(anything));
        }
    }

    /// The iterations of each loop of the nest, if they are known.
    pub fn trips(&self) -> Option<Vec<u64>> {
        let trips = |&counter: &u64| self.values[self.terms[counter as usize].operands[0] as usize].as_point();
        self.nest.iter().map(|counter| trips(counter).map(|trips| trips as u64)).collect()
    }

    fn bounds(&self, span: Span) -> [f64; 2] {
        span.bounds(self.ends)
    }

    fn value_of(&mut self, &Term { operation, bits, operands }: &Term) -> Option<Span> {
        use Operation::*;
        let [left, right, otherwise] =
            operands.map(|it| self.values.get(it as usize).copied().unwrap_or(Span::point(0.0)));
        Some(match operation {
            Unknown => return None,
            Constant => Span::point(operands[0] as f64),
            Parameter => {
                let value = integer(&self.parameters[operands[0] as usize..][..bits.div_ceil(8) as usize]);
                Span::point(if bits == 1 { value.rem_euclid(2.0) } else { value })
            }
            Load => (self.bounds(right)[0] == 1.0).then(|| self.load(left, bits as usize / 8))??,
            Counter => self.counter(left, operands[1]),
            Same => left,
            Unsigned if self.classify(left, |value| f64::from(value < 0.0))[0] == 0.0 => left,
            Unsigned => Span::within([0.0, 2.0_f64.powi(operands[1] as i32) - 1.0]),
            Add => left.plus(right),
            Subtract => left.minus(right),
            Multiply => self.product(left, right),
            // Its dividend may be a large unsigned number.
            Quotient if left.high > LARGEST => return None,
            Quotient => self.quotient(left, right.as_point().filter(|&divisor| divisor > 0.0)?),
            Remainder => self.remainder(left, right.as_point().filter(|&divisor| divisor > 0.0)?, f64::trunc),
            Mask => match right.as_point().filter(|&mask| mask >= 0.0)? {
                mask if (mask as u64 + 1).is_power_of_two() => self.remainder(left, mask + 1.0, f64::floor),
                mask => Span::within([0.0, mask]),
            },
            Minimum => self.maximum(left.times(-1.0), right.times(-1.0)).times(-1.0),
            Maximum => self.maximum(left, right),
            Less => {
                let [of_least, of_most] = self.classify(left.minus(right), |difference| f64::from(difference < 0.0));
                Span::within([of_most, of_least])
            }
            Equal => match self.classify(left.minus(right), |difference| difference.clamp(-1.0, 1.0)) {
                [low, high] if low == high => Span::point(f64::from(low == 0.0)),
                _ => return None,
            },
            Select => match self.bounds(left) {
                [1.0, _] => right,
                [_, 0.0] => otherwise,
                _ => self.either(right, otherwise),
            },
        })
    }

    fn counter(&mut self, trips: Span, number: i64) -> Span {
        let last = (self.bounds(trips)[1] - 1.0).max(0.0);
        let Some(axis) = self.nest.iter().take(2).position(|&term| term as usize == self.values.len()) else {
            let counters = if trips.as_point().is_some() && number < 63 { 1 << number } else { LOOSE };
            return Span { counters, ..Span::within([0.0, last]) };
        };
        self.ends[axis][1] = last;
        Span { slopes: [0, 1].map(|each| f64::from(each == axis)), ..Span::point(0.0) }
    }

    /// The classes of the least and the greatest value, for classes that rise or fall with the values. Ends the
    /// stretch where those would change.
    fn classify(&mut self, span: Span, class: impl Fn(f64) -> f64) -> [f64; 2] {
        let ([first, last], inner) = (self.ends[0], self.ends[1]);
        let at = |row: f64| span.bounds([[row; 2], inner]).map(&class);
        if self.may_cut && at(first) != at(last) {
            let (mut same, mut other) = (first, last);
            while other - same > 1.0 {
                let middle = ((same + other) / 2.0).floor();
                *(if at(middle) == at(first) { &mut same } else { &mut other }) = middle;
            }
            self.ends[0][1] = same;
        }
        self.bounds(span).map(class)
    }

    fn product(&self, left: Span, right: Span) -> Span {
        match (left.as_point(), right.as_point()) {
            (_, Some(factor)) => left.times(factor),
            (Some(factor), _) => right.times(factor),
            _ => {
                let corners = self.bounds(left).map(|ours| self.bounds(right).map(|theirs| ours * theirs)).concat();
                Span::within([f64::min, f64::max].map(|pick| corners.iter().copied().fold(corners[0], pick)))
            }
        }
    }

    fn quotient(&self, dividend: Span, divisor: f64) -> Span {
        let [low, high] = self.bounds(dividend);
        if (low / divisor).trunc() == (high / divisor).trunc() {
            return Span::point((low / divisor).trunc());
        }
        let lost = [high > 0.0, low < 0.0].map(|may| if may { divisor - 1.0 } else { 0.0 });
        dividend.plus(Span::within([-lost[0], lost[1]])).times(1.0 / divisor)
    }

    fn remainder(&mut self, dividend: Span, divisor: f64, round: fn(f64) -> f64) -> Span {
        let quotient = |value: f64| round(value / divisor);
        let mut quotients = self.bounds(dividend).map(quotient);
        if quotients[1] - quotients[0] <= MOST_WRAPS && divisor > MOST_WRAPS {
            quotients = self.classify(dividend, quotient);
        }
        let may_be_negative = self.bounds(dividend)[0] < 0.0 && round(-0.5) == 0.0;
        match quotients {
            [low, high] if low == high => dividend.minus(Span::point(low * divisor)),
            _ => Span::within([if may_be_negative { 1.0 - divisor } else { 0.0 }, divisor - 1.0]),
        }
    }

    fn narrowest<const N: usize>(spans: [Span; N]) -> Span {
        let narrower = |best: Span, each: Span| if each.high - each.low < best.high - best.low { each } else { best };
        Span { counters: LOOSE, ..spans.into_iter().fold(spans[0], narrower) }
    }

    fn maximum(&self, left: Span, right: Span) -> Span {
        let ([low, high], ours, theirs) = (self.bounds(right.minus(left)), self.bounds(left), self.bounds(right));
        match () {
            () if high <= 0.0 => left,
            () if low >= 0.0 => right,
            () => Self::narrowest([
                Span::within([0, 1].map(|end| ours[end].max(theirs[end]))),
                left.plus(Span::within([0.0, high])),
                right.plus(Span::within([0.0, -low])),
            ]),
        }
    }

    fn either(&self, left: Span, right: Span) -> Span {
        let along = |slopes: [f64; 2]| {
            let line = Span { slopes, ..Span::point(0.0) };
            // Rounding would take a fraction off each end.
            let slack = f64::from(slopes.iter().any(|slope| slope.fract() != 0.0));
            let [ours, theirs] = [left, right].map(|each| self.bounds(each.minus(line)));
            Span { slopes, ..Span::within([ours[0].min(theirs[0]) - slack, ours[1].max(theirs[1]) + slack]) }
        };
        Self::narrowest([[0.0; 2], left.slopes, right.slopes].map(along))
    }

    /// One word, or the entries of a table with one for each row, as far as they rise evenly.
    fn load(&mut self, address: Span, bytes: usize) -> Option<Span> {
        let (step, [first, last]) = (address.slopes[0], self.ends[0]);
        let rows = if step == 0.0 { 1 } else { (last - first) as u64 + 1 };
        let is_exact = address.low == address.high && address.slopes[1] == 0.0 && step.fract() == 0.0;
        let [low, high] = self.bounds(address);
        (is_exact && low >= FIRST_ADDRESS && rows <= MOST_TABLE_ROWS).then_some(())?;
        let all = Some(low as usize..high as usize + bytes).filter(self.is_current)?;
        self.loaded.push(all);
        let entry = |row: u64| {
            let place = address.low + step * (first + row as f64);
            // SAFETY: the kernel is sure to read this too.
            integer(unsafe { crate::device::host_bytes(place as usize, bytes) })
        };
        let (start, slope) = (entry(0), if rows > 1 { entry(1) - entry(0) } else { 0.0 });
        if let Some(uneven) = (2..rows).find(|&row| entry(row) != start + slope * row as f64) {
            self.may_cut.then_some(())?;
            self.ends[0][1] = first + uneven as f64 - 1.0;
        }
        Some(Span { slopes: [slope, 0.0], ..Span::point(start - slope * first) })
    }
}
