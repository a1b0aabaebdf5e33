//! How a kernel is to run: what Plan decides, and Codegen carries out.

use crate::nest::{AccessId, LoopId};
use crate::{Kernel, Poly};
use gangway_abi::kernel::level;

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Levels: u32 {
        const GANG = level::GANG;
        const WORKER = level::WORKER;
        const VECTOR = level::VECTOR;
    }
}

impl Levels {
    pub fn outermost(self) -> Self {
        self.iter().next().unwrap_or_default()
    }

    /// The levels further in than all of these.
    pub fn below(self) -> Self {
        Self::all().iter().filter(|level| level.bits() > self.bits()).collect()
    }

    /// The levels further out than all of these.
    pub fn above(self) -> Self {
        Self::all().iter().filter(|level| self.is_empty() || level.bits() < self.outermost().bits()).collect()
    }

    pub fn has_gangs(self) -> bool {
        self.contains(Self::GANG)
    }

    pub fn has_workers(self) -> bool {
        self.contains(Self::WORKER)
    }

    pub fn has_lanes(self) -> bool {
        self.contains(Self::VECTOR)
    }
}

/// A schedule with what must hold for a launch to take it. A launch takes the first version whose guard holds.
#[derive(Clone, Debug, Default)]
pub struct Version {
    pub guard: Vec<Condition>,
    pub schedule: Schedule,
}

/// A test of the host's. Its polynomials are known at launch.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Condition {
    NotNegative(Poly),
    Zero(Poly),
    /// The first is a multiple of the second, if that is positive.
    MultipleOf(Poly, Poly),
    /// The gang loop has at least this many work items for each hundred multiprocessors.
    Fills(i64),
    /// It has fewer.
    Starves(i64),
    /// The GPU multiplies matrices of doubles in hardware.
    MatrixUnits,
}

#[derive(Clone, Debug, Default)]
pub struct Schedule {
    /// Each before those inside it.
    pub groups: Vec<Group>,
    /// The levels that any group or called routine uses.
    pub levels: Levels,
    pub gang_dimensions: u8,
    /// The clauses' levels and sizes were taken as hints.
    pub is_relaxed: bool,
    pub block: Block,
    /// Each gang keeps a table of its own for [`Kernel::tallies`].
    pub tallies: bool,
    /// The lanes of a warp that add to the same element of a tally make one addition.
    pub combines: bool,
    /// Each gang queues its [`Kernel::appends`], and takes all their places at once.
    pub queues: bool,
    pub tables: Vec<Table>,
    pub chunks: Vec<Chunking>,
    pub records: Vec<Record>,
    pub cached: Option<Cached>,
    pub early_loads: Vec<EarlyLoad>,
    /// Accesses to neighbouring fields, each with its distance from an address that is aligned for the widest access.
    pub fields: Vec<(AccessId, u32)>,
    pub slabs: Option<Slabs>,
    /// `None` leaves their number to the assembler.
    pub registers: Option<Registers>,
    pub vector_maths: bool,
    /// The loops of [`crate::Body::has_search`] are unrolled.
    pub unrolls_searches: bool,
    pub shares_divisions: bool,
}

/// What a thread's registers hold, which says how many it can spare so that more threads fit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Registers {
    /// The loads that the schedule keeps in flight.
    Needed,
    /// The values of straight code.
    Straight,
    /// Much that a sequential loop only keeps for later.
    Looping,
}

/// The threads in a gang on a GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Block {
    /// Unless a clause or the trip counts ask for another number.
    Usually(u32),
    AtMost(u32),
    Exactly(u32),
}

impl Default for Block {
    fn default() -> Self {
        Self::Usually(1)
    }
}

impl Block {
    pub fn threads(self) -> u32 {
        let (Self::Usually(threads) | Self::AtMost(threads) | Self::Exactly(threads)) = self;
        threads
    }
}

/// Loops whose iterations are shared out as one space. A loop in no group runs sequentially.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Group {
    /// Indices of [`Kernel::loops`], outermost first.
    pub loops: Vec<usize>,
    /// Positions in `loops`, from the one that varies slowest among threads to the one that neighbours walk.
    pub order: Vec<usize>,
    pub levels: Levels,
    /// From 1.
    pub gang_dimension: u8,
    /// How many iterations of each loop a thread runs side by side.
    pub jam: Vec<u32>,
    pub layout: Layout,
    /// On a CPU.
    pub strips: Option<Strips>,
    /// On a CPU: single iterations run until the stores are aligned for SIMD.
    pub aligns_stores: bool,
    /// Parallel loops or routines lie inside.
    pub has_inner: bool,
}

/// Which iterations of a group a thread gets, and how it runs them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Layout {
    /// Neighbouring threads get neighbouring iterations of the lanes' loop.
    #[default]
    Interleaved,
    /// As [`Self::Interleaved`], with each long row shifted so that warps start on cache lines.
    Aligned,
    /// The iterations of the lanes' loop that a thread runs side by side are neighbours, and move their data at once.
    Wide(Widening),
    /// A warp gets a few iterations each of a few rows: they tend to be alike in length, and share cache lines
    /// in both directions.
    Patches,
    Staged(Staging),
    /// On a CPU: SIMD lanes whose inner loops have ended wait for the others.
    Masked,
    /// On a CPU: a gang with much to write sends it past the caches.
    Streamed,
    /// On a CPU: a gang with much to read asks for it ahead of time.
    Prefetched,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Widening {
    /// The first address of the access that the tiles are aligned with, and the size of its elements.
    pub anchor: (Poly, u32),
    /// The accesses that have no gaps, each with its distance from an aligned address in a tile's first iteration.
    pub accesses: Vec<(AccessId, u32)>,
}

/// A gang takes a tile of a nest, and passes what its threads share through shared memory.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Staging {
    /// The positions in the group of the one or two loops that are tiled, the lanes' last.
    pub tiled: Vec<usize>,
    /// How many threads lie along each of those.
    pub threads: Vec<u32>,
    pub rows: Vec<Row>,
    /// The bytes that one step of the inner loop has in a buffer, and the steps that a buffer holds.
    pub step_bytes: u32,
    pub depth: u32,
    /// How many adjacent iterations of a tiled loop a thread has, so that it reads their data at once.
    pub run: u32,
    /// The two rows are the factors of a product, which the matrix units add up.
    pub multiplies: bool,
}

impl Staging {
    /// The iterations that a tile has of a loop.
    pub fn side(&self, group: &Group, position: usize) -> u32 {
        let axis = self.tiled.iter().position(|&each| each == position);
        group.jam[position] * axis.map_or(1, |axis| self.threads[axis])
    }
}

/// The values of one load, in one step of the inner loop.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Row {
    /// An index into [`crate::Stream::loads`].
    pub load: usize,
    /// The position of the tiled loop with which it varies.
    pub along: Option<usize>,
    pub offset: u32,
}

/// Cache blocking on a CPU: one loop is cut into strips, and a gang does all its work on one strip at a time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Strips {
    /// The loop's place in its group.
    pub position: usize,
    /// `None` for as many rows of the next loop as suit the cache.
    pub width: Option<u32>,
}

/// An array reduction of the outermost loop, of which each warp keeps one copy.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Table {
    /// Its place in [`crate::Loop::reductions`].
    pub reduction: usize,
    /// The room for each copy in shared memory; `None` if they are in scratch memory.
    pub shared_bytes: Option<u64>,
}

/// A sequential loop that runs in chunks of steps, and makes each chunk's loads before its first step.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Chunking {
    pub id: LoopId,
    pub steps: u32,
    pub ahead: Vec<AccessId>,
    /// Loads whose values an access of an earlier step has had, with that access and how many steps earlier.
    pub carried: Vec<(AccessId, AccessId, u32)>,
    /// Loads and stores along which each lane walks a row of its own. The warp moves those rows together, and
    /// transposes them in shared memory.
    pub transposed: Vec<AccessId>,
    /// Loads along such rows that each lane makes for itself, 16 bytes at a time where they are aligned.
    pub widened: Vec<AccessId>,
    /// The loads that a launch with few threads also asks for several chunks ahead.
    pub prefetched: Vec<AccessId>,
    /// Pairs of accesses, the second a store, which must not meet in one chunk for it to run so.
    pub hazards: Vec<[AccessId; 2]>,
}

/// A small array that every iteration reads all over. Each gang copies it to shared memory, where it is aligned.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cached {
    pub start: Poly,
    pub bytes: u32,
    pub element_bytes: u32,
    /// Each with its offset from the start.
    pub loads: Vec<(AccessId, u32)>,
}

/// The blocks of memory that each iteration of the gang loop reads. A gang asks for those of one that is further `ahead`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Slabs {
    pub slabs: Vec<Slab>,
    pub trips: Poly,
    pub ahead: i64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Slab {
    /// In the first iteration.
    pub start: Poly,
    pub step: i64,
    pub bytes: i64,
}

/// A load that need not wait for the stores before it. Both accesses are in one stretch of straight code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EarlyLoad {
    Before {
        load: AccessId,
        store: AccessId,
    },
    /// It would read what an earlier access has read or written.
    Repeats {
        load: AccessId,
        earlier: AccessId,
    },
}

/// Stores to the fields of one structure in each iteration. They wait in shared memory for the iteration's end, when
/// the warp makes them together, with neighbouring lanes on neighbouring fields.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    /// Each with its field.
    pub stores: Vec<(AccessId, u32)>,
    /// Likewise, those that read back what it stored.
    pub loads: Vec<(AccessId, u32)>,
    pub fields: u32,
    pub field_bytes: u32,
}

impl Record {
    /// The shared memory for each thread. An odd number of fields keeps lanes in different banks.
    pub fn slot_bytes(&self) -> u32 {
        (self.fields | 1) * self.field_bytes
    }
}

impl Group {
    pub fn new(loops: Vec<usize>, order: Vec<usize>, levels: Levels) -> Self {
        Self { jam: vec![1; loops.len()], loops, order, levels, gang_dimension: 1, ..Self::default() }
    }

    /// How many iterations a thread runs side by side.
    pub fn width(&self) -> usize {
        self.jam.iter().product::<u32>() as usize
    }

    /// The position of the loop that neighbouring threads walk.
    pub fn lanes(&self) -> usize {
        self.order[self.order.len() - 1]
    }

    /// The innermost loop.
    pub fn last(&self) -> usize {
        self.loops[self.loops.len() - 1]
    }

    /// Whether this is a plain sweep over several dimensions, like a stencil's.
    pub fn is_grid(&self, kernel: &Kernel) -> bool {
        self.loops.len() > 1 && self.levels.has_lanes() && kernel.loops[self.loops[0]].body.lockstep
    }
}

impl Schedule {
    pub fn gang_group(&self) -> Option<&Group> {
        self.groups.iter().find(|group| group.levels.has_gangs())
    }

    pub fn group_of(&self, index: usize) -> Option<&Group> {
        self.groups.iter().find(|group| group.loops.contains(&index))
    }
}
