//! The groups of features that can be switched off.

use std::str::FromStr;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Feature {
    Kernels,
    Serial,
    Auto,
    Levels,
    Sizes,
    Collapse,
    Tile,
    Steps,
    Triangular,
    Between,
    PrivateArrays,
    Firstprivate,
    Reductions,
    ArrayReductions,
    Atomics,
    Routines,
    Conditionals,
    Quotients,
    Reuse,
    Dependences,
    Overlap,
    Inferred,
    Resident,
    Sections,
    Async,
    Host,
    Components,
    ArraySyntax,
    LowerBounds,
    Strided,
    Declarations,
    Rows,
    Swaps,
    Elsewhere,
}

impl Feature {
    /// Each feature with its name on the command line and what it adds.
    pub const ALL: &[(Feature, &str, &str)] = &[
        (Feature::Kernels, "kernels", "the kernels construct"),
        (Feature::Serial, "serial", "the serial construct"),
        (Feature::Auto, "auto", "loop auto"),
        (Feature::Levels, "levels", "gang, worker and vector clauses"),
        (Feature::Sizes, "sizes", "num_gangs, num_workers and vector_length"),
        (Feature::Collapse, "collapse", "the collapse clause"),
        (Feature::Tile, "tile", "the tile clause"),
        (Feature::Steps, "steps", "long, negative and variable steps"),
        (Feature::Triangular, "triangular", "bounds that use an outer counter"),
        (Feature::Between, "between", "code between the loops of a nest"),
        (Feature::PrivateArrays, "private-arrays", "private arrays shared with inner loops"),
        (Feature::Firstprivate, "firstprivate", "firstprivate scalars and arrays"),
        (Feature::Reductions, "reductions", "reductions at every level"),
        (Feature::ArrayReductions, "array-reductions", "reductions on arrays"),
        (Feature::Atomics, "atomics", "atomic histograms and captures"),
        (Feature::Routines, "routines", "seq, vector and worker routines"),
        (Feature::Conditionals, "conditionals", "conditions around statements and loops"),
        (Feature::Quotients, "quotients", "divisions of doubles"),
        (Feature::Reuse, "reuse", "stencils, iterate-and-copy loops, fusable nests, transpositions and products"),
        (Feature::Dependences, "dependences", "unmarked loops that may carry a dependence"),
        (Feature::Overlap, "overlap", "pointers that may overlap"),
        (Feature::Inferred, "inferred", "C pointers with no data clause"),
        (Feature::Resident, "resident", "data, enter data, exit data and update"),
        (Feature::Sections, "sections", "clauses on part of an array"),
        (Feature::Async, "async", "async and wait"),
        (Feature::Host, "host", "host loops, reads and writes between regions"),
        (Feature::Components, "components", "arrays in structures and derived types"),
        (Feature::ArraySyntax, "array-syntax", "Fortran array assignments, where, sum and maxval"),
        (Feature::LowerBounds, "lower-bounds", "Fortran lower bounds other than 1"),
        (Feature::Strided, "strided", "Fortran assumed-shape arguments with strides"),
        (Feature::Declarations, "declarations", "saved, global, common, automatic, pointer and optional arrays"),
        (Feature::Rows, "rows", "C arrays of pointers to rows"),
        (Feature::Swaps, "swaps", "pointers that change places after each sweep"),
        (Feature::Elsewhere, "elsewhere", "routines in another file"),
    ];
}

impl FromStr for Feature {
    type Err = String;

    fn from_str(word: &str) -> Result<Self, String> {
        let found = Self::ALL.iter().find(|(_, name, _)| *name == word);
        found.map(|&(feature, ..)| feature).ok_or_else(|| format!("no feature is called `{word}`"))
    }
}

/// By default, all of them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Features {
    off: u64,
}

impl Features {
    pub fn without(self, feature: Feature) -> Self {
        Self { off: self.off | 1 << feature as u32 }
    }

    pub fn has(self, feature: Feature) -> bool {
        self.off >> feature as u32 & 1 == 0
    }
}
