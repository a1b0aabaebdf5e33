//! All that a kernel runs: each of its loops, parallel or not, and each access with its subscript.
//!
//! An offset is exact. What is no polynomial in it, such as a gathered index, is a symbol of its own that says which
//! loops it varies with.

use crate::nest::{Access, AccessId, Base, LoopId, Nest};
use crate::{Poly, Symbol};
use std::collections::{BTreeMap, BTreeSet};

#[derive(Clone, Debug, Default)]
pub struct Code {
    pub nest: Nest,
    /// By [`LoopId`], each after the loop around it.
    pub loops: Vec<LoopFacts>,
    /// By [`AccessId`], in the order in which they run.
    pub accesses: Vec<AccessFacts>,
    /// By [`Base`].
    pub arrays: Vec<Array>,
    /// By [`Symbol`].
    pub symbols: Vec<Origin>,
    /// What a clamped or wrapped subscript is, away from the edges. Only for estimates.
    pub interior: BTreeMap<Symbol, Poly>,
    /// The pairs of arrays, the lesser first, that share no byte.
    pub apart: BTreeSet<(Base, Base)>,
    /// Those that use the counter of a loop.
    pub comparisons: Vec<Comparison>,
}

/// An operation on two integers whose result is plain once it is known which is the greater, or by how much.
#[derive(Clone, Debug)]
pub struct Comparison {
    pub sides: [Poly; 2],
    pub kind: ComparisonKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ComparisonKind {
    /// A test of order, a minimum or a maximum.
    Signed,
    Unsigned,
    Equality,
    Remainder,
    Quotient,
}

#[derive(Clone, Debug, Default)]
pub struct LoopFacts {
    pub line: u32,
    /// Those outside its inner loops.
    pub instructions: u32,
    /// Those of them that divisions, roots and maths functions of reals add.
    pub extra_instructions: u32,
    /// Some iterations of the loop around it may skip it.
    pub is_conditional: bool,
    /// Outside its inner loops it has a branch, besides its own test.
    pub branches: bool,
    /// Outside its inner loops it does something that no access describes, as a call may.
    pub has_unknown_effects: bool,
    /// It stands in for a parallel loop whose test has failed, and so hardly ever runs.
    pub is_fallback: bool,
    /// The user said how to unroll it.
    pub has_pragma: bool,
}

#[derive(Clone, Debug, Default)]
pub struct AccessFacts {
    /// Along each loop around it, outermost first. A clamped or wrapped subscript moves as it mostly does.
    pub strides: Vec<Stride>,
    /// Accesses with the same number have no branch between them, and nothing else that touches memory.
    pub stretch: usize,
    /// Nothing in the kernel writes what it reads.
    pub is_unchanging: bool,
    pub is_atomic: bool,
    /// It moves a real or an integer, and not a pointer or an aggregate.
    pub is_number: bool,
    /// Its address follows from its loop's counter by arithmetic, and by reads of unchanging memory that every
    /// iteration makes.
    pub is_repeatable: bool,
}

/// The bytes from an access in one iteration of a loop to the same access in the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stride {
    Constant(i64),
    /// The same in each iteration, but not known before the program runs.
    Even,
    Irregular,
}

/// Elements this far apart, such as the fields of small structures, still share cache lines.
pub const NEAR: u64 = 4;

impl Stride {
    pub fn is_near(self, bytes: u32) -> bool {
        matches!(self, Self::Constant(step) if step.unsigned_abs() <= NEAR * u64::from(bytes))
    }
}

#[derive(Clone, Debug)]
pub struct Array {
    pub name: String,
    /// Its address.
    pub symbol: Symbol,
    pub storage: Storage,
    /// The size of a local that nothing but its described accesses can reach.
    pub plain_bytes: Option<Poly>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Storage {
    /// Memory that all threads see.
    Common,
    /// Constants whose values are known here.
    Table,
    /// A local, with its size if that is a constant, and the innermost loop that holds all its uses.
    Private { bytes: Option<u64>, within: Option<LoopId> },
    /// A reduction's own copy.
    Accumulator,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Origin {
    Counter(LoopId),
    /// It follows from the kernel's inputs, so the host can work it out.
    Input,
    /// The kernel computes it, and it may differ between the iterations of these loops.
    Computed(Vec<LoopId>),
}

/// An access with all that is known of it.
#[derive(Clone, Copy)]
pub struct Reference<'a> {
    pub id: AccessId,
    pub access: &'a Access,
    pub facts: &'a AccessFacts,
    pub array: &'a Array,
    code: &'a Code,
}

impl Reference<'_> {
    /// Zero along a loop that it is not in.
    pub fn stride(&self, along: LoopId) -> Stride {
        let depth = self.code.nest.chain(self.access.within).iter().position(|&each| each == along);
        depth.map_or(Stride::Constant(0), |depth| self.facts.strides[depth])
    }

    pub fn address(&self) -> Poly {
        self.access.offset.as_ref().map_or_else(Poly::unknown, |offset| offset + self.array.symbol)
    }

    /// The exact step of its address along a loop, if each iteration takes the same one.
    pub fn step(&self, along: LoopId) -> Option<Poly> {
        let (address, counter) = (self.address(), self.code.nest.loops[along.0].counter);
        let is_even = address.symbols().all(|each| each == counter || !self.code.symbol_varies(each, along));
        address.slope(counter).filter(|_| is_even)
    }

    pub fn is_common(&self) -> bool {
        self.array.storage == Storage::Common
    }
}

impl Code {
    pub fn reference(&self, id: AccessId) -> Reference<'_> {
        let access = &self.nest.accesses[id.0];
        Reference { id, access, facts: &self.accesses[id.0], array: &self.arrays[access.base.0 as usize], code: self }
    }

    pub fn references(&self) -> impl Iterator<Item = Reference<'_>> + Clone {
        (0..self.accesses.len()).map(|index| self.reference(AccessId(index)))
    }

    /// The accesses in a loop and in those inside it.
    pub fn references_in(&self, outer: LoopId) -> impl Iterator<Item = Reference<'_>> + Clone {
        self.references().filter(move |each| self.is_within(each.access.within, outer))
    }

    pub fn references_to(&self, array: Base) -> Vec<Reference<'_>> {
        self.references().filter(|each| each.access.base == array).collect()
    }

    pub fn bases(&self) -> impl Iterator<Item = Base> + use<> {
        (0..self.arrays.len() as u32).map(Base)
    }

    pub fn counter(&self, id: LoopId) -> Symbol {
        self.nest.loops[id.0].counter
    }

    pub fn loop_ids(&self) -> impl DoubleEndedIterator<Item = LoopId> + Clone + use<> {
        (0..self.loops.len()).map(LoopId)
    }

    pub fn parent(&self, id: LoopId) -> Option<LoopId> {
        self.nest.loops[id.0].parent
    }

    pub fn children(&self, parent: LoopId) -> impl Iterator<Item = LoopId> {
        self.loop_ids().filter(move |&each| self.parent(each) == Some(parent))
    }

    /// Whether `inner` is `outer` or lies inside it.
    pub fn is_within(&self, inner: Option<LoopId>, outer: LoopId) -> bool {
        std::iter::successors(inner, |&each| self.parent(each)).any(|each| each == outer)
    }

    pub fn trips(&self, id: LoopId) -> Option<&Poly> {
        self.nest.loops[id.0].trips.as_ref()
    }

    pub fn constant_trips(&self, id: LoopId) -> Option<i64> {
        self.trips(id)?.as_constant().map(|trips| trips.max(0))
    }

    /// With those of its inner loops.
    pub fn instructions(&self, outer: LoopId) -> u32 {
        let inside = self.loop_ids().filter(|&each| self.is_within(Some(each), outer));
        inside.map(|each| self.loops[each.0].instructions).sum()
    }

    /// With those of its inner loops.
    pub fn extra_instructions(&self, outer: LoopId) -> u32 {
        let inside = self.loop_ids().filter(|&each| self.is_within(Some(each), outer));
        inside.map(|each| self.loops[each.0].extra_instructions).sum()
    }

    pub fn origin(&self, symbol: Symbol) -> &Origin {
        &self.symbols[symbol.0 as usize]
    }

    pub fn symbol_varies(&self, symbol: Symbol, along: LoopId) -> bool {
        match self.origin(symbol) {
            Origin::Counter(own) => *own == along,
            Origin::Input => false,
            Origin::Computed(loops) => loops.contains(&along),
        }
    }

    pub fn varies(&self, poly: &Poly, along: LoopId) -> bool {
        poly.symbols().any(|symbol| self.symbol_varies(symbol, along))
    }

    /// Its value away from the edges.
    pub fn usual(&self, poly: &Poly) -> Poly {
        let replace = |poly: Poly, symbol: Symbol| match self.interior.get(&symbol) {
            Some(inner) => poly.substitute(symbol, &self.usual(inner)),
            None => poly,
        };
        poly.symbols().fold(poly.clone(), replace)
    }

    /// Whether the host can work it out.
    pub fn is_known_at_launch(&self, poly: &Poly) -> bool {
        !poly.is_unknown() && poly.symbols().all(|symbol| *self.origin(symbol) == Origin::Input)
    }

    /// Whether it is the same throughout the kernel.
    pub fn is_fixed(&self, poly: &Poly) -> bool {
        !poly.is_unknown() && self.loop_ids().all(|id| !self.varies(poly, id))
    }

    pub fn may_overlap(&self, a: Base, b: Base) -> bool {
        !self.apart.contains(&(a.min(b), a.max(b)))
    }
}
