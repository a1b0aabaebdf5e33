//! The description of a loop nest.

use std::collections::BTreeMap;

use crate::{Poly, Symbol};

/// An index into [`Nest::loops`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
pub struct LoopId(pub usize);

/// An index into [`Nest::accesses`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
pub struct AccessId(pub usize);

/// An address that is invariant in the nest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Base(pub u32);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Loop {
    pub parent: Option<LoopId>,
    /// Runs through `0..trips`. No two loops share one.
    pub counter: Symbol,
    /// May use the counters of enclosing loops. Zero or less means no iterations; `None` means unknown.
    pub trips: Option<Poly>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    pub base: Base,
    /// In bytes, over invariants and the counters of enclosing loops; `None` if it is no polynomial.
    pub offset: Option<Poly>,
    pub bytes: u32,
    /// An update is two accesses, a read and a write.
    pub write: bool,
    /// The innermost loop around it.
    pub within: Option<LoopId>,
    /// Some iterations may skip it, because it or a loop around it is under a condition.
    pub conditional: bool,
}

/// A forest of loops with the accesses in and between them.
#[derive(Clone, Debug, Default)]
pub struct Nest {
    pub loops: Vec<Loop>,
    pub accesses: Vec<Access>,
    /// Bytes `low..high` that a base's accesses are known to stay within. The overlap test falls back on them where
    /// the subscripts give no range.
    pub extents: BTreeMap<Base, (Poly, Poly)>,
    /// For accesses whose subscripts are not all known, ones in further loops that touch all that those may.
    pub covers: BTreeMap<AccessId, Access>,
}

impl Nest {
    pub fn add_loop(&mut self, parent: Option<LoopId>, counter: Symbol, trips: Option<Poly>) -> LoopId {
        self.loops.push(Loop { parent, counter, trips });
        LoopId(self.loops.len() - 1)
    }

    pub fn add_access(&mut self, access: Access) -> AccessId {
        self.accesses.push(access);
        AccessId(self.accesses.len() - 1)
    }

    /// `innermost` and the loops around it, outermost first.
    pub fn chain(&self, innermost: Option<LoopId>) -> Vec<LoopId> {
        let mut chain: Vec<LoopId> = std::iter::successors(innermost, |id| self.loops[id.0].parent).collect();
        chain.reverse();
        chain
    }

    pub fn loops_around(&self, access: &Access) -> Vec<Loop> {
        self.chain(access.within).iter().map(|id| self.loops[id.0].clone()).collect()
    }

    /// The offset, unless it is unknown or uses the counter of a loop that the access is not in.
    pub fn offset<'a>(&self, access: &'a Access) -> Option<&'a Poly> {
        let offset = access.offset.as_ref().filter(|offset| !offset.is_unknown())?;
        let chain = self.chain(access.within);
        let mut loops = self.loops.iter().enumerate();
        loops.all(|(index, each)| !offset.uses(each.counter) || chain.contains(&LoopId(index))).then_some(offset)
    }
}

/// The bytes from an access in one iteration of a loop to the same access in the next, with all other counters held.
pub fn stride(nest: &Nest, access: AccessId, along: LoopId) -> Option<Poly> {
    nest.offset(&nest.accesses[access.0])?.slope(nest.loops[along.0].counter)
}

/// The nest in which the accesses of the second loop of each pair are made in the same iteration of the first.
/// The pairs go from the outermost inwards. `None` unless the two of each have as many iterations.
pub fn fused(nest: &Nest, pairs: &[(LoopId, LoopId)]) -> Option<Nest> {
    let counter = |id: LoopId| nest.loops[id.0].counter;
    let rename = |poly: &Poly| {
        pairs.iter().fold(poly.clone(), |poly, &(kept, gone)| poly.substitute(counter(gone), &counter(kept).into()))
    };
    let trips = |id: LoopId| nest.loops[id.0].trips.as_ref().map(rename);
    pairs.iter().all(|&(kept, gone)| trips(kept).is_some() && trips(kept) == trips(gone)).then_some(())?;
    let moved = |id: LoopId| pairs.iter().find(|&&(_, gone)| gone == id).map_or(id, |&(kept, _)| kept);
    let each_loop =
        |each: &Loop| Loop { parent: each.parent.map(moved), trips: each.trips.as_ref().map(rename), ..*each };
    let access =
        |each: &Access| Access { offset: each.offset.as_ref().map(rename), within: each.within.map(moved), ..*each };
    Some(Nest {
        loops: nest.loops.iter().map(each_loop).collect(),
        accesses: nest.accesses.iter().map(access).collect(),
        extents: nest.extents.clone(),
        covers: BTreeMap::new(),
    })
}
