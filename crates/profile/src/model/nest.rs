//! A description with one launch's values put in: the trips of its loops, and the strides of its accesses.

use super::lattice::{Axis, Lattice};
use crate::description::{Access, Description, SAMPLES, Term};
use crate::record::{Extent, Workload};

/// For a loop of whose length nothing is known.
const GUESSED_TRIPS: f64 = 16.0;

pub struct Nest<'a> {
    pub description: &'a Description,
    pub workload: &'a Workload,
    /// By loop. Where they differ between the iterations around it, their mean.
    pub trips: Vec<f64>,
    pub certainty: Vec<Certainty>,
    /// Those that run.
    pub walks: Vec<Walk<'a>>,
}

/// Where a loop's trips come from.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Certainty {
    Known,
    /// From samples, or from the size of an array that it walks.
    Inferred,
    Guessed,
}

/// How an access goes through memory.
pub struct Walk<'a> {
    pub access: &'a Access,
    /// Its first address, without the parts that are not known.
    pub first: f64,
    pub has_address: bool,
    /// The loops around it, outermost first, each with the step along it unless that depends on the data.
    pub strides: Vec<(usize, Option<f64>)>,
    pub extent: Option<Extent>,
}

impl Walk<'_> {
    pub fn stride(&self, along: usize) -> Option<f64> {
        self.strides.iter().find(|&&(id, _)| id == along).map_or(Some(0.0), |&(_, stride)| stride)
    }

    pub fn irregular_loops(&self) -> impl Iterator<Item = usize> {
        self.strides.iter().filter(|(_, stride)| stride.is_none()).map(|&(id, _)| id)
    }

    /// What it touches in `counts` iterations of each loop along which it is regular.
    pub fn lattice(&self, counts: &[f64]) -> Lattice {
        let axis = |&(id, stride): &(usize, Option<f64>)| Some(Axis { stride: stride?, count: counts[id] });
        Lattice::new(self.first, self.access.bytes as f64, self.strides.iter().filter_map(axis))
    }
}

impl<'a> Nest<'a> {
    pub fn new(description: &'a Description, workload: &'a Workload) -> Self {
        let count = description.loops.len();
        let (trips, certainty) = (vec![1.0; count], vec![Certainty::Known; count]);
        let mut nest = Self { description, workload, trips, certainty, walks: Vec::new() };
        for (id, each) in description.loops.iter().enumerate().skip(1) {
            let is_known = |terms: &&Vec<Term>| terms.iter().flat_map(|it| &it.symbols).all(|&it| nest.is_known(it));
            (nest.trips[id], nest.certainty[id]) = match each.trips.as_ref().filter(is_known) {
                Some(terms) => (nest.evaluate(terms, |outer| nest.middle(outer)).max(0.0), Certainty::Known),
                None => {
                    nest.likely_trips(id).map_or((GUESSED_TRIPS, Certainty::Guessed), |it| (it, Certainty::Inferred))
                }
            };
        }
        let runs = |access: &&Access| nest.iterations(access.within) > 0.0;
        nest.walks = description.accesses.iter().filter(runs).map(|access| nest.walk(access)).collect();
        nest
    }

    pub fn iterations(&self, innermost: usize) -> f64 {
        self.description.chain(innermost).into_iter().map(|id| self.trips[id]).product()
    }

    /// The least of a loop's and of those around it.
    pub fn certainty_in(&self, innermost: usize) -> Certainty {
        self.description.chain(innermost).into_iter().map(|id| self.certainty[id]).fold(Certainty::Known, Ord::max)
    }

    pub fn is_conditional(&self, innermost: usize) -> bool {
        self.description.chain(innermost).into_iter().any(|id| self.description.loops[id].is_conditional)
    }

    pub fn is_shared(&self, id: usize) -> bool {
        self.description.groups.iter().any(|group| group.loops.contains(&id))
    }

    pub fn is_private(&self, walk: &Walk) -> bool {
        self.description.arrays[walk.access.array].is_private
    }

    fn middle(&self, id: usize) -> f64 {
        (self.trips[id] - 1.0).max(0.0) / 2.0
    }

    fn given(&self, symbol: usize) -> Option<f64> {
        let value = self.workload.values.get(self.description.symbols[symbol].given?)?;
        value.map(|value| value as f64)
    }

    fn is_known(&self, symbol: usize) -> bool {
        self.description.symbols[symbol].counts.is_some() || self.given(symbol).is_some()
    }

    /// What is not known counts as 0.
    fn evaluate(&self, terms: &[Term], counter: impl Fn(usize) -> f64) -> f64 {
        let value = |&symbol: &usize| {
            self.description.symbols[symbol].counts.map_or_else(|| self.given(symbol).unwrap_or(0.0), &counter)
        };
        terms.iter().map(|term| term.coefficient as f64 * term.symbols.iter().map(value).product::<f64>()).sum()
    }

    /// Samples miss the few longest rows of a graph, which the size of their array does not.
    fn likely_trips(&self, id: usize) -> Option<f64> {
        let counter = self.description.symbols.iter().position(|symbol| symbol.counts == Some(id));
        let sampled = counter.and_then(|counter| self.given(counter)).map(|sum| sum / SAMPLES as f64);
        let is_limit = |term: &&Term| term.symbols.iter().any(|&symbol| !self.is_known(symbol));
        let is_row = self.description.loops[id].trips.iter().flatten().filter(is_limit).count() > 1;
        let agrees = |inferred: &f64| sampled.is_none_or(|it| is_row && (0.5..2.0).contains(&(it / inferred)));
        self.inferred_trips(id).filter(agrees).or(sampled)
    }

    /// The rows of a sparse matrix, or lists of neighbours, lie end to end and fill their array.
    fn inferred_trips(&self, id: usize) -> Option<f64> {
        let parent = self.description.loops[id].parent;
        let of_walk = |walk: Walk| {
            let stride = walk.stride(id).filter(|&stride| stride != 0.0)?.abs();
            let rows = walk.strides.iter().filter(|&&(outer, step)| outer != id && step != Some(0.0));
            let rows: f64 = rows.map(|&(outer, _)| self.trips[outer]).product();
            let rows = rows.max(self.listed_rows(parent).unwrap_or(0.0));
            let pitch = walk.stride(parent).map(f64::abs).filter(|&pitch| pitch > stride);
            Some(pitch.or(walk.extent.map(|extent| extent.bytes as f64 / rows.max(1.0)))? / stride)
        };
        let own = self.description.accesses.iter().filter(|access| access.within == id);
        own.filter_map(|access| of_walk(self.walk(access))).reduce(f64::min)
    }

    /// The length of an array of which a loop loads two neighbours, as it does the start and the end of a row. The loop
    /// itself may take only a few of the rows.
    fn listed_rows(&self, within: usize) -> Option<f64> {
        let loads = self.description.accesses.iter().filter(|access| access.within == within && !access.is_write);
        let walks = Vec::from_iter(loads.map(|access| self.walk(access)));
        let has_next = |start: &&Walk| walks.iter().any(|end| end.first == start.first + start.access.bytes as f64);
        let starts = walks.iter().filter(|walk| walk.stride(within).is_none()).find(has_next)?;
        Some(starts.extent?.bytes as f64 / starts.access.bytes as f64)
    }

    fn walk(&self, access: &'a Access) -> Walk<'a> {
        let (symbols, base) = (&self.description.symbols, self.description.arrays[access.array].symbol);
        let stride = |(depth, id): (usize, usize)| {
            let varies = |&symbol: &usize| !self.is_known(symbol) && symbols[symbol].varies_with.contains(&id);
            let is_irregular = |term: &Term| {
                let has_counter = term.symbols.iter().any(|&symbol| symbols[symbol].counts == Some(id));
                term.symbols.iter().any(|symbol| varies(symbol) || has_counter && !self.is_known(*symbol))
            };
            if varies(&base) || access.offset.iter().any(is_irregular) {
                return (id, access.rough_strides.get(depth).copied().flatten().map(|stride| stride as f64));
            }
            let at = |step: f64| self.evaluate(&access.offset, |each| self.middle(each) + step * f64::from(each == id));
            (id, Some(at(1.0) - at(0.0)))
        };
        Walk {
            access,
            first: self.given(base).unwrap_or(0.0) + self.evaluate(&access.offset, |_| 0.0),
            has_address: self.given(base).is_some(),
            strides: self.description.chain(access.within).into_iter().enumerate().map(stride).collect(),
            extent: symbols[base].given.and_then(|place| *self.workload.extents.get(place)?),
        }
    }
}
