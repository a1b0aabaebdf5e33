//! Neighbouring sequential loops that are joined, so that what one leaves for the other is still in registers.
//!
//! Their ranges may differ by a few iterations at each end, and the second may trail the first. A statement between them,
//! such as a boundary's value, moves ahead of both, behind both, or into the iteration in which it is due.

use super::ends::{Ends, NEAR, testable};
use crate::Optimisation;
use gangway_ir::nest::{AccessId, LoopId};
use gangway_ir::{Code, Kernel, Poly, Reference, Storage};
use gangway_target::gpu::MOST_REGISTER_ARRAY_BYTES;

/// Beyond this, joining costs more registers than it saves loads.
const MOST_JOINED_INSTRUCTIONS: u32 = 600;

type Ranked<'a> = Vec<(Reference<'a>, i64)>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Join {
    pub loops: [LoopId; 2],
    /// The iteration of the joined loop in which each starts, and the joined loop's length.
    pub starts: [i64; 2],
    pub trips: Poly,
    /// The accesses between the loops.
    pub between: Vec<Moved>,
    /// What must not be negative.
    pub guard: Vec<Poly>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Moved {
    pub id: AccessId,
    pub place: Place,
    /// That of the loops' accesses to its array. Its address is given the same, which makes it one of them.
    pub step: Option<Poly>,
}

/// In the order in which they run.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Place {
    Ahead,
    /// Between the two bodies, in an iteration of the joined loop with this rank.
    Within(i64, Poly),
    Behind,
}

/// Joining one pair leaves the others out of date.
pub fn choose(kernel: &Kernel, disabled: &[Optimisation]) -> Vec<Join> {
    let code = &kernel.code;
    let is_plain = |id: LoopId| {
        let mut inside = code.loop_ids().filter(|&each| code.is_within(Some(each), id));
        inside.all(|each| kernel.parallel(each).is_none() && !code.loops[each.0].has_unknown_effects)
    };
    let pair = |first: LoopId| {
        let loops = [first, code.children(code.parent(first)?).find(|&each| each > first)?];
        let trips = [code.trips(loops[0])?, code.trips(loops[1])?];
        (loops.into_iter().all(is_plain) && trips[1].excess_over(trips[0])?.abs() <= NEAR).then_some(())?;
        Joiner { code, loops, trips, guard: Vec::new() }.join()
    };
    let is_allowed = ![Optimisation::Fuse, Optimisation::Compact].iter().any(|each| disabled.contains(each));
    code.loop_ids().filter(|_| is_allowed).filter_map(pair).collect()
}

struct Joiner<'a> {
    code: &'a Code,
    loops: [LoopId; 2],
    trips: [&'a Poly; 2],
    guard: Vec<Poly>,
}

/// Which iteration of a loop touches the same bytes as some other access does.
enum Meeting {
    None,
    At(Poly),
}

impl<'a> Joiner<'a> {
    fn ends(&self) -> Ends<'a> {
        Ends { trips: self.trips[0] }
    }

    fn references(&self, side: usize) -> impl Iterator<Item = Reference<'a>> + Clone + use<'a> {
        self.code.references_in(self.loops[side])
    }

    fn clash(&self, a: &Reference, b: &Reference) -> bool {
        (a.access.write || b.access.write) && self.code.may_overlap(a.access.base, b.access.base)
    }

    /// An access's address in the first iteration of its loop, if inner loops leave it alone.
    fn start(&self, side: usize, each: &Reference) -> Option<Poly> {
        let start = each.address().substitute(self.code.counter(self.loops[side]), &Poly::default());
        let mut inside = self.code.loop_ids().filter(|&id| self.code.is_within(Some(id), self.loops[side]));
        (!start.is_unknown() && inside.all(|id| !self.code.varies(&start, id))).then_some(start)
    }

    /// Where an access in a loop meets so many bytes at a fixed address. `None` if that cannot be told.
    fn meeting(&mut self, side: usize, each: &Reference, address: &Poly, bytes: u32) -> Option<Meeting> {
        let (step, bytes) = (each.step(self.loops[side])?, i64::from(bytes.max(each.access.bytes)));
        let gap = address - self.start(side, each)?;
        if step.is_zero() {
            return (gap.as_constant()?.abs() >= bytes).then_some(Meeting::None);
        }
        let (iteration, rest) = gap.divide(&step);
        let rest = rest.as_constant()?;
        let rest = step.as_constant().map_or(rest.abs(), |step| rest.rem_euclid(step));
        (rest == 0 || rest >= bytes).then_some(())?;
        self.guard.push(&step * step.terms().next()?.0.signum() - rest - bytes);
        Some(if rest == 0 { Meeting::At(iteration) } else { Meeting::None })
    }

    /// The rank of the last or first iteration of a loop that clashes with an access between the loops.
    fn rank_of_clash(&mut self, side: usize, access: &Reference, pick: fn(i64, i64) -> i64) -> Option<Option<i64>> {
        let mut found = None;
        for each in self.references(side).filter(|each| self.clash(each, access)).collect::<Vec<_>>() {
            let Meeting::At(iteration) = self.meeting(side, &each, &access.address(), access.access.bytes)? else {
                continue;
            };
            let beyond = iteration.excess_over(self.trips[side]);
            if iteration.as_constant().is_none_or(|it| it >= 0) && beyond.is_none_or(|it| it < 0) {
                let rank = self.ends().rank(&iteration)?;
                found = Some(found.map_or(rank, |known| pick(known, rank)));
            }
        }
        Some(found)
    }

    /// How many iterations the second loop must trail the first by, if they depend on each other.
    fn least_lag(&mut self) -> Option<Option<i64>> {
        let mut least = None;
        for (early, late) in self.pairs().filter(|(early, late)| self.clash(early, late)).collect::<Vec<_>>() {
            (early.step(self.loops[0])? == late.step(self.loops[1])?).then_some(())?;
            let Meeting::At(lag) = self.meeting(0, &early, &self.start(1, &late)?, late.access.bytes)? else {
                continue;
            };
            let mut signs = lag.terms().filter(|(_, factors)| !factors.is_empty()).map(|(scale, _)| scale > 0);
            match signs.next() {
                None => least = least.max(lag.as_constant()),
                // These are likely to be different planes of the array.
                Some(is_beyond) => {
                    signs.all(|each| each == is_beyond).then_some(())?;
                    self.guard.push(if is_beyond { &lag - self.trips[0] } else { -lag.clone() - self.trips[1] });
                }
            }
        }
        Some(least)
    }

    fn pairs(&self) -> impl Iterator<Item = (Reference<'a>, Reference<'a>)> + use<'a> {
        let later = self.references(1);
        self.references(0).flat_map(move |early| later.clone().map(move |late| (early, late)))
    }

    /// How far the second loop is ahead where it reads what the first has just had, if that makes joining pay.
    fn reuse(&self) -> Option<i64> {
        let is_small = self.loops.map(|id| self.code.instructions(id)).iter().sum::<u32>() <= MOST_JOINED_INSTRUCTIONS;
        let lag = |(early, late): (Reference, Reference)| {
            let is_handed_on = matches!(early.array.storage, Storage::Private { bytes, .. }
                if bytes.is_none_or(|it| it > MOST_REGISTER_ARRAY_BYTES) || self.trips[0] == self.trips[1]);
            let pays = is_small || is_handed_on && early.access.write && early.array.plain_bytes.is_some();
            (pays && !late.access.write && late.access.base == early.access.base).then_some(())?;
            let step = early
                .step(self.loops[0])
                .filter(|it| !it.is_zero() && Some(it) == late.step(self.loops[1]).as_ref())?;
            (self.start(1, &late)? - self.start(0, &early)?).divide_exactly(&step)?.as_constant()
        };
        self.pairs().filter_map(lag).filter(|lag| lag.abs() <= NEAR).min_by_key(|lag| lag.abs())
    }

    /// For each access between the loops the rank after which it runs, and the lag that this needs. Ahead of the loops is
    /// the least rank, and behind them the greatest.
    fn place_statements(&mut self) -> Option<(Ranked<'a>, Option<i64>)> {
        let (after, before) = (self.references(0).map(|it| it.id).max()?, self.references(1).map(|it| it.id).min()?);
        let between: Vec<Reference> =
            self.code.references().filter(|each| after < each.id && each.id < before).collect();
        let (mut placed, mut lag) = (Vec::<(Reference, i64)>::new(), None);
        for statement in between.split_inclusive(|each| each.access.write) {
            let (mut rank, mut due) = (i64::MIN, Some(i64::MAX));
            for access in statement {
                let earlier = placed.iter().filter(|(other, _)| self.clash(other, access)).map(|it| it.1).max();
                let own = self.rank_of_clash(0, access, i64::max).unwrap_or(Some(i64::MAX));
                rank = rank.max(earlier.max(own).unwrap_or(i64::MIN));
                // Loads with no store may give the second loop its starting values.
                let first = if statement.last()?.access.write || rank > NEAR { None } else { Some(0) };
                due = due
                    .zip(self.rank_of_clash(1, access, i64::min))
                    .map(|(a, b)| b.into_iter().chain(first).fold(a, i64::min));
            }
            match due {
                _ if rank == i64::MIN => {}
                Some(i64::MAX) => rank = i64::MAX,
                _ => lag = lag.max(Some(Some(rank).filter(|&it| it != i64::MAX)? - due?)),
            }
            placed.extend(statement.iter().map(|&access| (access, rank)));
        }
        Some((placed, lag))
    }

    fn join(mut self) -> Option<Join> {
        let (reuse, excess) = (self.reuse()?, self.trips[1].excess_over(self.trips[0])?);
        let (placed, due) = self.place_statements()?;
        let wanted = if excess == 0 { 0 } else { reuse };
        let lag = self.least_lag()?.into_iter().chain(due).fold(wanted, i64::max);
        (lag.abs() <= NEAR && (lag + excess).abs() <= NEAR).then_some(())?;
        let (starts, ends) = ([(-lag).max(0), lag.max(0)], self.ends());
        let trips = self.trips[0] + starts[0].max(starts[1] + excess);
        let moved = |&(access, rank): &(Reference, i64)| {
            let place = match rank {
                i64::MIN => Place::Ahead,
                i64::MAX => Place::Behind,
                _ => Place::Within(rank + starts[0], ends.iteration(rank) + starts[0]),
            };
            let steps = |side: usize| {
                let (id, alike) =
                    (self.loops[side], self.references(side).filter(|it| it.access.base == access.access.base));
                Vec::from_iter(alike.filter_map(|each| each.step(id))).into_iter()
            };
            Moved { id: access.id, place, step: steps(0).chain(steps(1)).find(|it| self.code.is_known_at_launch(it)) }
        };
        let between: Vec<Moved> = placed.iter().map(moved).collect();
        let uses_ranks = lag != 0 || excess != 0 || placed.iter().any(|it| it.1 != i64::MIN);
        self.guard.extend(uses_ranks.then(|| ends.guard()));
        Some(Join { loops: self.loops, starts, trips, between, guard: testable(self.code, self.guard)? })
    }
}
