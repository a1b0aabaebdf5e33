//! Whether the iterations of a loop may run in any order.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::bounds::hull;
use super::distance::constant_distance;
use super::layout::Layout;
use super::pair::{Pair, Window};
use super::{Access, AccessId, Apart, Base, ByteRange, Conditions, Expr, Loop, LoopId, Nest, Poly, Symbol};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    Independent,
    IndependentIf(Conditions),
    Dependent(Dependence),
}

/// Two accesses, at least one a write, that may touch the same byte in different iterations.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Dependence {
    /// Where there is a distance, the access in the earlier iteration. It may be the same as `second`.
    pub first: AccessId,
    pub second: AccessId,
    /// In iterations of the loop.
    pub distance: Option<i64>,
    /// They certainly meet if the loops run long enough. Otherwise it is only not disproven.
    pub proven: bool,
    pub reason: Reason,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    /// Every iteration touches the same place.
    SameLocation,
    /// The subscripts meet, or could not be shown not to.
    Overlap,
    /// The subscript of `first` is not a polynomial.
    UnknownSubscript,
    /// The bases may alias, and the range behind that of `first` is unknown, so no run-time test can tell.
    MayAlias,
}

/// Tests `tested` for dependences between its iterations, with the loops around it held still.
pub fn carried(nest: &Nest, tested: LoopId, may_alias: &dyn Fn(Base, Base) -> bool) -> Verdict {
    carried_except(nest, tested, may_alias, &[])
}

/// As [`carried`], where the accesses behind each of `commuting` may meet each other, but no others.
pub fn carried_except(
    nest: &Nest,
    tested: LoopId,
    may_alias: &dyn Fn(Base, Base) -> bool,
    commuting: &[Base],
) -> Verdict {
    let tester = Tester::new(nest, tested);
    let mut by_base: BTreeMap<Base, Vec<AccessId>> = BTreeMap::new();
    let mut seen = HashSet::new();
    for id in (0..nest.accesses.len()).map(AccessId) {
        let access = tester.access(id);
        if nest.chain(access.within).contains(&tested) && seen.insert(access) {
            by_base.entry(access.base).or_default().push(id);
        }
    }

    let mut findings = Findings::default();
    for (_, accesses) in by_base.iter().filter(|(base, _)| !commuting.contains(base)) {
        tester.compare(accesses, accesses, &mut findings);
    }
    if let Some(dependence) = findings.dependence {
        return Verdict::Dependent(dependence);
    }
    let mut conditions = findings.conditions;
    findings.layouts.iter().flat_map(Layout::clauses).for_each(|clause| conditions.require(clause));
    match tester.keep_apart(&by_base, may_alias) {
        Ok(apart) => conditions.apart = apart,
        Err(dependence) => return Verdict::Dependent(dependence),
    }
    if conditions.is_empty() { Verdict::Independent } else { Verdict::IndependentIf(conditions) }
}

#[derive(Default)]
struct Findings {
    conditions: Conditions,
    layouts: Vec<Layout>,
    dependence: Option<Dependence>,
    /// The many accesses of a stencil pose the same few questions.
    settled: HashSet<(Poly, Window, [Option<LoopId>; 2])>,
}

impl Findings {
    /// Keeps the first dependence, or the first proven one.
    fn report(&mut self, dependence: Dependence) {
        if self.dependence.as_ref().is_none_or(|known| dependence.proven && !known.proven) {
            self.dependence = Some(dependence);
        }
    }

    fn is_clear(&self) -> bool {
        self.dependence.is_none() && self.layouts.is_empty() && self.conditions.is_empty()
    }
}

struct Tester<'a> {
    nest: &'a Nest,
    tested: LoopId,
    /// For the counters of the tested loop and those inside it, the symbols that stand for them in a later iteration.
    later: HashMap<Symbol, Symbol>,
}

impl<'a> Tester<'a> {
    fn new(nest: &'a Nest, tested: LoopId) -> Self {
        let trips = nest.loops.iter().flat_map(|each| &each.trips);
        let polys = trips.chain(nest.accesses.iter().chain(nest.covers.values()).flat_map(|access| &access.offset));
        let used: HashSet<Symbol> =
            polys.flat_map(Poly::symbols).chain(nest.loops.iter().map(|each| each.counter)).collect();
        let fresh = (0..).map(Symbol).filter(|symbol| !used.contains(symbol));
        let inside = (0..nest.loops.len()).filter(|&index| nest.chain(Some(LoopId(index))).contains(&tested));
        Self { nest, tested, later: inside.map(|index| nest.loops[index].counter).zip(fresh).collect() }
    }

    fn access(&self, id: AccessId) -> &'a Access {
        self.nest.covers.get(&id).unwrap_or(&self.nest.accesses[id.0])
    }

    fn in_later_iteration(&self, poly: &Poly) -> Poly {
        self.later.iter().fold(poly.clone(), |poly, (&counter, &later)| poly.substitute(counter, &later.into()))
    }

    /// Compares each of `earlier` with each of `later` in a later iteration, as if all had one base.
    fn compare(&self, earlier: &[AccessId], later: &[AccessId], findings: &mut Findings) {
        let offset = |id: AccessId| self.nest.offset(self.access(id));
        for &second in later {
            let later_offset = offset(second).map(|offset| self.in_later_iteration(offset));
            for &first in earlier.iter().filter(|&&first| self.access(first).write || self.access(second).write) {
                match (offset(first), &later_offset) {
                    (Some(from), Some(to)) => self.compare_offsets([first, second], [from, to], findings),
                    (None, _) => findings.report(unproven(first, second, Reason::UnknownSubscript)),
                    (_, None) => findings.report(unproven(second, first, Reason::UnknownSubscript)),
                }
                if findings.dependence.as_ref().is_some_and(|dependence| dependence.proven) {
                    return;
                }
            }
        }
    }

    fn compare_offsets(&self, [first, second]: [AccessId; 2], offsets: [&Poly; 2], findings: &mut Findings) {
        let (a, b) = (self.access(first), self.access(second));
        let window = Window { low: 1 - i64::from(b.bytes), high: i64::from(a.bytes) - 1 };
        let question = (offsets[1] - offsets[0], window, [a.within, b.within]);
        if findings.settled.contains(&question) {
            return;
        }
        let (gap, pair) = (&question.0, self.pair(a, b, offsets));
        let distance = constant_distance(&pair, gap, window);
        if let Some(distance) = distance.filter(|distance| distance.is_near || pair.separate(gap, window).is_none()) {
            let reason = if gap.uses(pair.counters.0) { Reason::Overlap } else { Reason::SameLocation };
            let proven = !a.conditional && !b.conditional && pair.loops.iter().all(|each| each.trips.is_some());
            return findings.report(Dependence { first, second, distance: Some(distance.iterations), proven, reason });
        }
        if findings.dependence.is_none() {
            let Some(needs) = pair.separate(gap, window) else {
                return findings.report(unproven(first, second, Reason::Overlap));
            };
            needs.clause.into_iter().for_each(|clause| findings.conditions.require(clause));
            if let Some(layout) = needs.layout
                && !findings.layouts.iter_mut().any(|known| known.absorb(&layout))
            {
                findings.layouts.push(layout);
            }
        }
        findings.settled.insert(question);
    }

    fn pair(&self, earlier: &Access, later: &Access, offsets: [&Poly; 2]) -> Pair {
        let mut loops = self.nest.loops_around(earlier);
        let counter = self.nest.loops[self.tested.0].counter;
        let mut inner = Vec::new();
        for each in self.nest.loops_around(later) {
            let Some(&own) = self.later.get(&each.counter) else { continue };
            if each.counter != counter && loops.iter().any(|other| other.counter == each.counter) {
                inner.push((each.counter, own));
            }
            loops.push(Loop { counter: own, trips: each.trips.map(|trips| self.in_later_iteration(&trips)), ..each });
        }
        let slopes = offsets.iter().flat_map(|offset| loops.iter().filter_map(|each| offset.slope(each.counter)));
        let mut strides: Vec<Poly> = slopes.map(|slope| slope.factor().1).collect();
        strides.retain(|stride| stride.degree() > 0 && !loops.iter().any(|each| stride.uses(each.counter)));
        strides.sort_by(|a, b| (a.degree(), a).cmp(&(b.degree(), b)));
        strides.dedup();
        Pair { loops, counters: (counter, self.later[&counter]), inner, strides }
    }

    /// The overlap tests between bases that may alias.
    fn keep_apart(
        &self,
        by_base: &BTreeMap<Base, Vec<AccessId>>,
        may_alias: &dyn Fn(Base, Base) -> bool,
    ) -> Result<Vec<Apart>, Dependence> {
        let bases: Vec<_> = by_base.iter().map(|(&base, ids)| (base, ids, self.range(base, ids))).collect();
        let a_write = |ids: &[AccessId]| ids.iter().copied().find(|&id| self.access(id).write);
        let mut tests = Vec::new();
        for (index, (a, a_ids, a_range)) in bases.iter().enumerate() {
            for (b, b_ids, b_range) in &bases[index + 1..] {
                if a_write(a_ids).or(a_write(b_ids)).is_none() || !may_alias(*a, *b) {
                    continue;
                }
                let range = |range: &Option<ByteRange>, own: &[AccessId], other: &[AccessId]| {
                    range.clone().ok_or_else(|| {
                        let unbounded =
                            own.iter().find(|&&id| hull(self.nest, [self.access(id)].into_iter()).is_none());
                        unproven(*unbounded.unwrap_or(&own[0]), a_write(other).unwrap_or(other[0]), Reason::MayAlias)
                    })
                };
                let ranges = [range(a_range, a_ids, b_ids)?, range(b_range, b_ids, a_ids)?];
                let mut if_equal = Findings::default();
                self.compare(a_ids, b_ids, &mut if_equal);
                self.compare(b_ids, a_ids, &mut if_equal);
                tests.push(Apart { bases: [*a, *b], ranges, or_equal: if_equal.is_clear() });
            }
        }
        Ok(tests)
    }

    fn range(&self, base: Base, accesses: &[AccessId]) -> Option<ByteRange> {
        hull(self.nest, accesses.iter().map(|&id| self.access(id))).or_else(|| {
            let (low, high) = self.nest.extents.get(&base).filter(|(low, high)| !(high - low).is_unknown())?;
            Some(ByteRange { low: Expr::Poly(low.clone()), high: Expr::Poly(high.clone()) })
        })
    }
}

fn unproven(first: AccessId, second: AccessId, reason: Reason) -> Dependence {
    Dependence { first, second, distance: None, proven: false, reason }
}
