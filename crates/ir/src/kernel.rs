//! What is known of a kernel and of the loops that it may share out.

use crate::nest::LoopId;
use crate::{Code, Poly, Storage, Stride};
use gangway_directives::{Level, LoopClauses, ReductionOp};

/// Code that one launch runs, or the body of a parallel routine.
#[derive(Clone, Debug, Default)]
pub struct Kernel {
    pub line: u32,
    /// The level and gang dimension of a routine.
    pub routine: Option<(Level, u8)>,
    /// The loops whose iterations may run in any order, each after its parent.
    pub loops: Vec<Loop>,
    /// The highest level of the routines called outside all of those loops.
    pub calls: Option<Level>,
    /// The highest dimension of the gang routines called anywhere.
    pub called_gang_dimension: u8,
    /// The kernel is one nest, and the code around it has no effect.
    pub single_nest: bool,
    /// The code outside its parallel loops has no effect.
    pub is_quiet: bool,
    /// The user gave `num_gangs`, `num_workers` or `vector_length`.
    pub sized: bool,
    pub vector_length: Option<i64>,
    /// The vector length is given, but is no constant.
    pub has_variable_lanes: bool,
    /// `num_workers` may be above 1.
    pub has_workers: bool,
    /// The user gave `num_gangs`, and whether that is the constant 1.
    pub has_one_gang: Option<bool>,
    /// That has several dimensions.
    pub has_gang_grid: bool,
    /// Its loops stand for OpenMP's teams and threads, so their nesting must stay as it is.
    pub has_teams: bool,
    /// It may ask which gang or thread it is.
    pub sees_threads: bool,
    pub reductions: Vec<Reduction>,
    /// The arrays that it only adds to, atomically.
    pub tallies: Vec<String>,
    /// The size of those together.
    pub tally_bytes: Option<Poly>,
    /// Iterations end by taking the next place in a list, and storing something there.
    pub appends: bool,
    pub stream: Option<Stream>,
    /// The lines of the loops that were replaced by copies of their bodies.
    pub unrolled: Vec<u32>,
    /// Only these iterations of its nest are to run, which only a staged schedule sees to.
    pub triangle: Option<Triangle>,
    /// The lines of the sequential loops that were joined with the one before.
    pub joined: Vec<u32>,
    pub code: Code,
}

/// An innermost loop, of one length throughout the nest, that reads the same data in many parallel iterations.
#[derive(Clone, Debug)]
pub struct Stream {
    pub line: u32,
    pub id: LoopId,
    /// The innermost parallel loop around it.
    pub parent: usize,
    /// All those of the nest, and then the factors of its product.
    pub loads: Vec<StreamLoad>,
    /// What one step hands to the next.
    pub carried_bytes: u32,
    /// If all that it does is to add up products of doubles, the two factors' places in `loads`.
    pub factors: Option<[usize; 2]>,
}

impl Stream {
    /// A shorter loop does not repay the barriers of staging.
    pub const FEWEST_STEPS: i64 = 16;
}

#[derive(Clone, Debug)]
pub struct StreamLoad {
    pub name: String,
    pub bytes: u32,
    /// The parallel loops whose iterations read different places.
    pub varies_with: Vec<usize>,
    /// Each step makes it at a new address.
    pub moves: bool,
    /// It moves, no step skips it, and any thread can work out its address.
    pub can_be_staged: bool,
    /// The steps read neighbouring memory.
    pub walks: bool,
    /// It may read what its own iteration wrote, and then must not be repeated or moved.
    pub is_fragile: bool,
}

#[derive(Clone, Debug)]
pub struct Reduction {
    pub op: ReductionOp,
    pub name: String,
    pub implicit: bool,
}

/// An array that a loop reduces into by adding to one element at a time.
#[derive(Clone, Debug)]
pub struct SummedArray {
    /// Its place in [`Loop::reductions`].
    pub reduction: usize,
    pub bytes: Poly,
    /// Some update's subscript is no constant.
    pub is_indexed: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Loop {
    pub parent: Option<usize>,
    /// In [`Kernel::code`].
    pub id: LoopId,
    pub line: u32,
    pub gpu: LoopClauses,
    pub cpu: LoopClauses,
    /// How many loops of its directive are around it; 0 for a loop with a directive of its own, or with none.
    pub depth_in_directive: usize,
    /// The level of the routine that it was inlined from.
    pub inlined_from: Option<Level>,
    /// It is all that its parent does, and its bounds are the same throughout the parent.
    pub perfectly_nested: bool,
    /// It is perfectly nested, and its variable takes the same values throughout the nest.
    pub rectangular: bool,
    /// The highest level of the routines called in it, outside its children.
    pub calls: Option<Level>,
    /// It writes storage that is private to a gang and outlives an iteration, so a gang must run them one at a time.
    pub writes_gang_storage: bool,
    /// Its iterations are independent only if a test at launch says so.
    pub checked: bool,
    pub reductions: Vec<Reduction>,
    pub summed_arrays: Vec<SummedArray>,
    pub body: Body,
}

/// The accesses to common memory anywhere in a loop, by how they move from one of its iterations to the next.
#[derive(Clone, Copy, Debug, Default)]
pub struct Walk {
    pub contiguous: u32,
    pub strided: u32,
    /// Those of the strided ones that follow no rule.
    pub gathered: u32,
    /// The size of the smallest element that it walks with no gaps.
    pub narrowest: Option<u32>,
    /// Loads that stay where they are, inside an inner loop: neighbouring iterations can share them.
    pub shared_in_inner_loop: u32,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Body {
    pub instructions: u32,
    pub has_sequential_loop: bool,
    /// An inner loop's length differs between iterations.
    pub irregular: bool,
    /// Every iteration takes the same path, and has no call with an effect and little private storage.
    pub lockstep: bool,
    /// The loads that it starts with, ahead of any branch or effect, if it has little private storage.
    pub leading_loads: u32,
    /// It would be in lockstep, but for inner loops that only compute and that differ in length.
    pub maskable: bool,
    /// It is in lockstep, and does little but write one array of reals from others, with no gaps in any.
    pub fills_array: bool,
    /// It is in lockstep, and does little but reduce arrays of reals with no gaps, one of which the nest reads only once.
    pub reduces_arrays: bool,
    /// It is in lockstep, and the first array that it writes with no gaps has a plain address. It has no inner loop,
    /// and no reduction or maths call, whose rounding would depend on which iterations share a vector.
    pub sweeps_array: bool,
    /// It is irregular, and has a short inner loop that only computes.
    pub has_search: bool,
}

impl Kernel {
    pub fn children(&self, parent: Option<usize>) -> Vec<usize> {
        (0..self.loops.len()).filter(|&index| self.loops[index].parent == parent).collect()
    }

    /// The place in [`Self::loops`] of a loop that may be shared out.
    pub fn parallel(&self, id: LoopId) -> Option<usize> {
        self.loops.iter().position(|each| each.id == id)
    }

    pub fn constant_trips(&self, index: usize) -> Option<i64> {
        self.code.constant_trips(self.loops[index].id)
    }

    pub fn walk(&self, index: usize) -> Walk {
        let (id, mut walk) = (self.loops[index].id, Walk::default());
        for each in self.code.references_in(id).filter(|each| each.is_common()) {
            let bytes = each.access.bytes;
            match each.stride(id) {
                Stride::Constant(0) => {
                    walk.shared_in_inner_loop += u32::from(!each.access.write && each.access.within != Some(id))
                }
                stride if stride.is_near(bytes) => walk.contiguous += 1,
                _ => walk.strided += 1,
            }
            walk.gathered += u32::from(each.stride(id) == Stride::Irregular);
            if each.stride(id) == Stride::Constant(bytes.into()) && bytes.is_power_of_two() {
                walk.narrowest = Some(walk.narrowest.map_or(bytes, |least| least.min(bytes)));
            }
        }
        walk
    }

    /// Whether the first and the last loop of a chain each walk some data that the other strides through. Data that a
    /// loop between them reuses does not count.
    pub fn transposes(&self, chain: &[usize]) -> bool {
        let &[outer, ref between @ .., inner] = chain else { return false };
        let crosses = |near: usize, far: usize| {
            self.code.references_in(self.loops[inner].id).filter(|each| each.is_common()).any(|each| {
                let stride = |along: usize| each.stride(self.loops[along].id);
                let moves = between.iter().chain([&near]).all(|&along| stride(along) != Stride::Constant(0));
                moves && stride(near).is_near(each.access.bytes) && !stride(far).is_near(each.access.bytes)
            })
        };
        crosses(inner, outer) && crosses(outer, inner)
    }

    /// The bytes of the locals that belong to one iteration of a loop; `None` if they are not known yet.
    pub fn private_bytes(&self, index: usize) -> Option<u64> {
        let is_parallel = |&id: &LoopId| self.parallel(id).is_some();
        let owner = |within: Option<LoopId>| self.code.nest.chain(within).into_iter().rfind(is_parallel);
        let own = self.code.arrays.iter().filter_map(|array| match array.storage {
            Storage::Private { bytes, within } if owner(within) == Some(self.loops[index].id) => Some(bytes),
            _ => None,
        });
        own.sum()
    }

    /// Takes a loop out of [`Self::loops`], which leaves it sequential.
    pub fn remove_loop(&mut self, index: usize) {
        let removed = self.loops.remove(index);
        let calls = removed.parent.map_or(&mut self.calls, |parent| &mut self.loops[parent].calls);
        *calls = (*calls).max(removed.calls);
        for each in &mut self.loops {
            if each.parent == Some(index) {
                (each.parent, each.perfectly_nested, each.rectangular) = (removed.parent, false, false);
            } else {
                each.parent = each.parent.map(|parent| parent - usize::from(parent > index));
            }
        }
    }
}

/// The iterations in which the counter of the first loop, plus `slack`, is no less than that of the second.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Triangle {
    pub loops: [usize; 2],
    pub slack: i64,
}

impl Triangle {
    /// Whether a load may be made only in its iterations.
    pub fn covers(&self, load: &StreamLoad) -> bool {
        self.loops.iter().all(|each| load.varies_with.contains(each))
    }
}
