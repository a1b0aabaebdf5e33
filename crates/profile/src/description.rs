//! What the compiler says of one version of a kernel: its loops, accesses and arithmetic, and how threads share them.
//!
//! Objects hold it encoded, and the runtime copies it into profiles unread, so it is part of the profile's format.

use crate::codec::{Decoder, Encoder, Stored, stored};

/// In so many iterations of the loops around it, a loop whose length depends on the data is looked at.
pub const SAMPLES: usize = 32;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Description {
    pub symbols: Vec<Symbol>,
    /// Each after the loop around it. The first stands for the kernel itself, and runs once.
    pub loops: Vec<Loop>,
    pub arrays: Vec<Array>,
    /// In the order in which they run.
    pub accesses: Vec<Access>,
    pub operations: Vec<Operations>,
    pub groups: Vec<Group>,
    /// The line of a call whose work is left out; 0 if there is none.
    pub call_line: u64,
    pub has_matrix_product: bool,
}

/// One that is neither a counter nor given at launch is computed from the kernel's data.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Symbol {
    /// The loop whose iterations it counts from 0.
    pub counts: Option<usize>,
    /// Its place in [`crate::record::Workload::values`]. A counter's has the sum of [`SAMPLES`] lengths of its loop.
    pub given: Option<usize>,
    /// The loops in whose iterations it may differ.
    pub varies_with: Vec<usize>,
}

/// A polynomial is a sum of these.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Term {
    pub coefficient: i64,
    pub symbols: Vec<usize>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Loop {
    pub parent: usize,
    pub line: u64,
    pub trips: Option<Vec<Term>>,
    pub is_conditional: bool,
    /// How many of its iterations a thread has under way at once.
    pub overlap: u64,
    /// Whether those make one load of what they have in common.
    pub shares_loads: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Array {
    pub name: String,
    /// The symbol of its address.
    pub symbol: usize,
    /// It belongs to a thread or a gang.
    pub is_private: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Access {
    pub array: usize,
    pub within: usize,
    /// In bytes.
    pub offset: Vec<Term>,
    /// For each loop around it, outermost first: the usual step, where that is a constant which `offset` does not show.
    pub rough_strides: Vec<Option<i64>>,
    pub bytes: u64,
    pub line: u64,
    pub is_write: bool,
    pub is_atomic: bool,
    pub is_conditional: bool,
    /// It passes through shared memory or registers, so its strides cost little.
    pub is_staged: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Operation {
    /// An addition, subtraction or multiplication of reals.
    Arithmetic,
    /// Or a square root.
    Division,
    /// A maths function, such as `exp`.
    Function,
    Integer,
    /// By a value that is no constant.
    IntegerDivision,
}

impl Operation {
    const ALL: [Self; 5] = [Self::Arithmetic, Self::Division, Self::Function, Self::Integer, Self::IntegerDivision];

    pub(crate) fn is_real(self) -> bool {
        self < Self::Integer
    }
}

/// Those of one kind in one iteration of a loop, outside its inner loops.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Operations {
    pub kind: Operation,
    pub is_double: bool,
    pub is_conditional: bool,
    pub within: usize,
    pub count: u64,
    /// That of the first.
    pub line: u64,
}

/// Loops whose iterations are shared out as one space.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Group {
    /// From the one that varies slowest among threads to the one that neighbours walk.
    pub loops: Vec<usize>,
    pub has_gangs: bool,
    pub has_workers: bool,
    pub has_lanes: bool,
    /// A warp takes a few iterations of each of the last two loops.
    pub has_patches: bool,
}

stored!(Description { symbols, loops, arrays, accesses, operations, groups, call_line, has_matrix_product });
stored!(Symbol { counts, given, varies_with });
stored!(Term { coefficient, symbols });
stored!(Loop { parent, line, trips, is_conditional, overlap, shares_loads });
stored!(Array { name, symbol, is_private });
stored!(Access { array, within, offset, rough_strides, bytes, line, is_write, is_atomic, is_conditional, is_staged });
stored!(Operation, |kind| kind as u64, |number| Operation::ALL.get(number as usize).copied());
stored!(Operations { kind, is_double, is_conditional, within, count, line });
stored!(Group { loops, has_gangs, has_workers, has_lanes, has_patches });

impl Description {
    pub fn encode(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.write(&mut Encoder(&mut bytes));
        bytes
    }

    /// `None` if it is damaged. Otherwise every index in it is in range.
    pub(crate) fn decode(bytes: &[u8]) -> Option<Self> {
        Self::read(&mut Decoder(bytes)).filter(Self::is_sound)
    }

    fn is_sound(&self) -> bool {
        let (is_loop, is_symbol) = (|&id: &usize| id < self.loops.len(), |&id: &usize| id < self.symbols.len());
        let is_polynomial = |terms: &Vec<Term>| terms.iter().flat_map(|term| &term.symbols).all(is_symbol);
        let is_access = |it: &Access| it.array < self.arrays.len() && is_loop(&it.within) && is_polynomial(&it.offset);
        is_loop(&0)
            && self.loops.iter().enumerate().all(|(id, it)| it.parent < id.max(1) && it.trips.iter().all(is_polynomial))
            && self.symbols.iter().flat_map(|it| it.counts.iter().chain(&it.varies_with)).all(is_loop)
            && self.arrays.iter().all(|it| is_symbol(&it.symbol))
            && self.accesses.iter().all(is_access)
            && self.operations.iter().all(|it| is_loop(&it.within))
            && self.groups.iter().flat_map(|it| &it.loops).all(is_loop)
    }

    /// A loop and those around it, outermost first, without the kernel itself.
    pub(crate) fn chain(&self, innermost: usize) -> Vec<usize> {
        let outwards = std::iter::successors(Some(innermost), |&id| Some(self.loops[id].parent));
        let mut chain = Vec::from_iter(outwards.take_while(|&id| id != 0));
        chain.reverse();
        chain
    }
}
