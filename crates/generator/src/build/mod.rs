//! Makes a program from a seed.
//!
//! Three rules keep it valid. An iteration writes only elements that its own counters name, in arrays that nothing
//! else in the nest touches, unless no loop around it is asserted to be independent. Every value has a known bound, so
//! nothing overflows or rounds. Between regions, the device has the latest copy of each array that stays there.

mod data;
mod loops;
mod nest;
mod reduction;
mod region;
mod routine;
mod shapes;
mod value;

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;

use crate::model::{Expr, Procedure, Program, Size, Stmt, Storage, Type, Var, Variable};
use crate::{Feature, Features, Language};
use data::{Array, Use};

/// The most iterations of a nest, and elements of an array.
const BUDGET: i64 = 6000;
/// The most trips of a host loop.
const REPEATS: i64 = 5;

pub fn program(seed: u32, language: Language, features: Features) -> Program {
    let mut builder = Builder {
        rng: Rng::with_seed(seed.into()),
        language,
        features,
        program: Program { seed, variables: Vec::new(), procedures: Vec::new() },
        declared: Vec::new(),
        sizes: Vec::new(),
        arrays: BTreeMap::new(),
        prologue: Vec::new(),
        epilogue: Vec::new(),
        queues: 0,
        results: BTreeSet::new(),
        swapped: BTreeSet::new(),
        uses: BTreeMap::new(),
        read: BTreeSet::new(),
        written: BTreeSet::new(),
        temporaries: Vec::new(),
    };
    builder.queues = if builder.wants(Feature::Async, 25) { builder.rng.i64(1..=2) } else { 0 };
    let steps = builder.steps();
    let mapped = builder.with_resident_data(steps);
    let body = [builder.prologue, mapped, builder.epilogue].concat();
    let (name, variables) = (format!("body{seed}"), builder.declared);
    let main = Procedure { name, level: None, is_elsewhere: false, variables, body, result: None };
    builder.program.procedures.push(main);
    builder.program
}

struct Builder {
    rng: Rng,
    language: Language,
    features: Features,
    program: Program,
    /// The variables of the procedure being built.
    declared: Vec<Var>,
    sizes: Vec<Size>,
    /// The arrays that regions share.
    arrays: BTreeMap<Var, Array>,
    prologue: Vec<Stmt>,
    epilogue: Vec<Stmt>,
    /// How many async queues the program has.
    queues: i64,
    /// Variables that regions compute and only the checksum reads.
    results: BTreeSet<Var>,
    /// Pointers that may end at each other's arrays.
    swapped: BTreeSet<Var>,
    /// What the region being built does with each array.
    uses: BTreeMap<Var, Use>,
    /// The arrays that the nest being built reads and writes.
    read: BTreeSet<Var>,
    written: BTreeSet<Var>,
    /// Variables that the next directive outwards must make private.
    temporaries: Vec<Var>,
}

impl Builder {
    fn chance(&mut self, percent: u32) -> bool {
        self.rng.u32(..100) < percent
    }

    fn wants(&mut self, feature: Feature, percent: u32) -> bool {
        self.chance(percent) && self.features.has(feature)
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())].clone()
    }

    fn declare(&mut self, prefix: &str, ty: Type, storage: Storage, extents: Vec<Size>) -> Var {
        let var = Var(self.program.variables.len());
        let shifts = !extents.is_empty() && self.wants(Feature::LowerBounds, 40);
        let lower = if shifts { self.pick(&[0, 0, -3, 2, 10]) } else { 1 };
        let is_shared = matches!(storage, Storage::Global | Storage::Common);
        let name =
            if is_shared { format!("{prefix}{}_{}", var.0, self.program.seed) } else { format!("{prefix}{}", var.0) };
        self.program.variables.push(Variable { name, ty, storage, extents, lower });
        self.declared.push(var);
        var
    }

    /// `value`, hidden from the compiler.
    fn parameter(&mut self, value: i64) -> Expr {
        self.declare("n", Type::Int, Storage::Parameter(value), Vec::new()).into()
    }

    fn constant_or_parameter(&mut self, value: i64) -> Expr {
        if self.chance(70) { self.parameter(value) } else { value.into() }
    }

    /// A size from 1 to `most`; often one that is in use, so that regions share arrays and can be fused.
    fn size(&mut self, most: i64) -> Size {
        let known: Vec<Size> = self.sizes.iter().filter(|size| size.value <= most).cloned().collect();
        if !known.is_empty() && self.chance(55) {
            return self.pick(&known);
        }
        let awkward = [1, 2, 3, 4, 5, 7, 9, 16, 17, 31, 32, 33, 64, 70, 129, 257, 300, 1025, 2500];
        let fitting = &awkward[..awkward.partition_point(|&value| value <= most).max(1)];
        let value = self.pick(fitting).max(self.pick(fitting));
        let size = Size { expr: self.constant_or_parameter(value), value };
        self.sizes.push(size.clone());
        size
    }

    /// Sizes whose product is within the budget.
    fn shape(&mut self, rank: usize) -> Vec<Size> {
        let mut room = BUDGET;
        let mut sizes = Vec::new();
        for later in (0..rank as u32).rev() {
            let size = self.size(room / 4_i64.pow(later));
            room /= size.value;
            sizes.push(size);
        }
        self.rng.shuffle(&mut sizes);
        sizes
    }

    /// A scalar or array for use within one iteration.
    fn temporary(&mut self, ty: Type, extents: Vec<Size>, out: &mut Vec<Stmt>) -> Var {
        let in_block = self.language == Language::C && self.chance(60);
        let prefix = if extents.is_empty() { "t" } else { "w" };
        let var = self.declare(prefix, ty, if in_block { Storage::Block } else { Storage::Local }, extents);
        if in_block {
            out.push(Stmt::Declare(var));
        } else {
            self.temporaries.push(var);
        }
        var
    }
}
