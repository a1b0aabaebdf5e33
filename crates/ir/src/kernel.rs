//! What is known of a kernel and its loops.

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
    /// The user gave `num_gangs`, `num_workers` or `vector_length`.
    pub sized: bool,
    pub vector_length: Option<i64>,
    pub reductions: Vec<Reduction>,
    /// The arrays that it only adds to, atomically.
    pub tallies: Vec<String>,
    pub stream: Option<Stream>,
}

/// An innermost loop, of one length throughout the nest, that reads the same data in many parallel iterations.
#[derive(Clone, Debug)]
pub struct Stream {
    pub line: u32,
    /// The innermost parallel loop around it.
    pub parent: usize,
    /// All those of the nest.
    pub loads: Vec<StreamLoad>,
    /// What one step hands to the next.
    pub carried_bytes: u32,
    pub instructions: u32,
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

#[derive(Clone, Debug, Default)]
pub struct Loop {
    pub parent: Option<usize>,
    pub line: u32,
    pub gpu: LoopClauses,
    pub cpu: LoopClauses,
    /// How many loops of its directive are around it; 0 for a loop with a directive of its own, or with none.
    pub depth_in_directive: usize,
    /// It is all that its parent does, and its bounds are the same throughout the parent.
    pub perfectly_nested: bool,
    /// It is perfectly nested, and its variable takes the same values throughout the nest.
    pub rectangular: bool,
    /// It walks some data that its parent strides through, and strides through some that its parent walks.
    pub transposes: bool,
    pub constant_trips: Option<i64>,
    /// The highest level of the routines called in it, outside its children.
    pub calls: Option<Level>,
    /// It writes storage that is private to a gang and outlives an iteration, so a gang must run them one at a time.
    pub writes_gang_storage: bool,
    /// Its iterations are independent only if a test at launch says so.
    pub checked: bool,
    pub reductions: Vec<Reduction>,
    pub accesses: Accesses,
    pub body: Body,
}

/// The memory accesses anywhere in a loop, by how they move from one of its iterations to the next.
#[derive(Clone, Copy, Debug, Default)]
pub struct Accesses {
    pub contiguous: u32,
    pub strided: u32,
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
}
