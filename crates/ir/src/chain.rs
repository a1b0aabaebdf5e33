//! Runs of launches, and the fused kernels that may stand for them. [`gangway_abi::chain`] explains the grid.

use crate::Poly;
use crate::nest::{AccessId, LoopId};
use gangway_abi::chain as abi;
pub use gangway_abi::chain::AXES;
use gangway_directives::ReductionOp;
use serde::{Deserialize, Serialize};
use std::array::from_fn;
use std::collections::{BTreeMap, BTreeSet};

/// The axis that is spread over a warp's lanes, the one that is spread over a gang's warps, and the one that is walked.
pub const ACROSS: usize = 0;
pub const DEEP: usize = 1;
pub const ALONG: usize = 2;

/// A place on the grid, or the distance between two.
pub type Cell = [i64; AXES];

pub fn plus(a: Cell, b: Cell) -> Cell {
    from_fn(|axis| a[axis] + b[axis])
}

pub fn minus(a: Cell, b: Cell) -> Cell {
    from_fn(|axis| a[axis] - b[axis])
}

/// From `low` to `high`, with both. Of a tile, how far its two ends are moved.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reach {
    pub low: Cell,
    pub high: Cell,
}

impl Reach {
    pub fn around(cells: impl IntoIterator<Item = Cell>) -> Option<Self> {
        cells.into_iter().map(|cell| Self { low: cell, high: cell }).reduce(Self::hull)
    }

    pub fn hull(self, other: Self) -> Self {
        let low = from_fn(|axis| self.low[axis].min(other.low[axis]));
        Self { low, high: from_fn(|axis| self.high[axis].max(other.high[axis])) }
    }

    pub fn moved(self, by: Cell) -> Self {
        Self { low: plus(self.low, by), high: plus(self.high, by) }
    }

    pub fn spread(self, axis: usize) -> i64 {
        self.high[axis] - self.low[axis]
    }
}

/// What an access finds where it would go beyond the range of a loop.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Rim {
    /// It does go there.
    #[default]
    Open,
    /// The iteration's own cell.
    Clamped,
    /// The cell on the other side of that.
    Mirrored,
    /// The cells at the other end.
    Wrapped,
}

impl Rim {
    /// The distance that an access goes in place of one that leaves the range, unless that is to the other end.
    pub fn turned(self, distance: i64) -> Option<i64> {
        match self {
            Self::Clamped => Some(0),
            Self::Mirrored => Some(-distance),
            Self::Open | Self::Wrapped => None,
        }
    }
}

/// A subscript that is `inside` wherever the iteration at `distance` along a loop exists.
#[derive(Clone, Debug)]
pub struct Fold {
    pub along: LoopId,
    pub inside: Poly,
    pub distance: i64,
    pub rim: Rim,
}

/// How an array holds several numbers for each cell of the grid.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Components {
    pub count: i64,
    /// Otherwise each has a part of the array.
    pub are_in_cells: bool,
}

/// What the host is likely to do. Kernels are numbered throughout a file, or a program.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Event {
    /// `scalars` are by input. The same number stands for the same value throughout a trace.
    Launch { kernel: usize, arguments: Vec<Argument>, scalars: BTreeMap<usize, usize> },
    /// Held launches are likely to go out here.
    Break { line: u32, cause: Cause },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// Or a clock.
    Wait,
    /// Or anything else that is unlikely to ask for a work array.
    Copy,
    /// Anything may be read.
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Argument {
    pub input: usize,
    /// The same number stands for the same address throughout a trace.
    pub array: usize,
    pub is_written: bool,
}

/// Some iterations of a loop in turn, or the one run of a function.
pub type Trace = Vec<Vec<Event>>;
/// The traces of one loop or function, the likeliest first.
pub type Paths = Vec<Trace>;

/// What is known of a kernel, or of one of its stages. Those after the first get numbers behind all kernels'.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Candidate {
    pub line: u32,
    pub stage: Option<Stage>,
    /// It is a copy that the runtime can leave out, though not while it has arrays in second buffers.
    pub alternates: bool,
    /// It follows pointers in structures, so all copies have to be made first.
    pub has_members: bool,
    /// The number of the next stage of the same kernel.
    pub next: Option<usize>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    #[default]
    Nest = abi::Kind::Nest as isize,
    Linear = abi::Kind::Linear as isize,
    Patch = abi::Kind::Patch as isize,
    Wrap = abi::Kind::Wrap as isize,
}

/// As [`abi::Stage`]. Its polynomials mean something only in its own file.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Stage {
    pub line: u32,
    pub kind: Kind,
    pub loops: [Option<LoopId>; AXES],
    #[serde(skip)]
    pub trips: [Poly; AXES],
    pub views: Vec<View>,
    /// The inputs that it reads through in other ways.
    pub others: Vec<usize>,
    /// Each of those reads is made in every iteration, at an address that no data decides.
    pub are_others_regular: bool,
    pub reduces: bool,
    pub has_unsigned_subscripts: bool,
    /// For a patch or a wrap: its place among those of its kernel that do the same to other parts of an array, and their number.
    pub among_like: [usize; 2],
    /// Those of an iteration, but for its views' accesses.
    pub instructions: u32,
    pub harmless: Harmless,
    pub frame: Frame,
}

impl Stage {
    /// It covers only a wall, ghost cells or one cell.
    pub fn is_thin(&self) -> bool {
        matches!(self.kind, Kind::Patch | Kind::Wrap)
    }

    pub fn rank(&self) -> usize {
        self.loops.iter().flatten().count()
    }
}

/// Where an iteration does no harm, though its result may be of no use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Harmless {
    /// Where the source runs it, on the values that it has there.
    #[default]
    AsWritten,
    /// Where the source runs it, on any values.
    InRegion,
    Anywhere,
}

/// The memory through which one iteration of a stage gets its values and gives its results.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Frame {
    /// The place of each view's cells.
    pub slots: Vec<((usize, Cell), i64)>,
    pub totals: Vec<Total>,
    pub bytes: i64,
    /// How many [`abi::Word`]s it reads.
    pub words: usize,
}

impl Frame {
    pub fn slot(&self, view: usize, cell: Cell) -> Option<i64> {
        self.slots.iter().find(|(key, _)| *key == (view, cell)).map(|&(_, slot)| slot)
    }
}

/// A scalar that a stage reduces into.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Total {
    pub input: usize,
    pub slot: i64,
    pub op: ReductionOp,
    pub bytes: u32,
    pub is_real: bool,
    pub is_unsigned: bool,
    pub is_boolean: bool,
    pub skips_nan: bool,
}

/// Its cells are counted from `address`, and are those of the first iteration. A patch's are counted from its own.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct View {
    pub input: usize,
    pub name: String,
    /// Those of a cell, which may be a structure.
    pub bytes: u32,
    #[serde(skip)]
    pub address: Poly,
    #[serde(skip)]
    pub strides: [Poly; 2],
    /// Tells the parts of one array apart, such as `f(:, :, 1)` and `f(:, :, 2)`, in a way that other kernels share.
    pub part: Vec<i64>,
    /// The inputs that its address depends on. One may choose a part, as `new` does in `u(:, :, new)`.
    pub selectors: Vec<usize>,
    /// In the order in which they run, each with its place in its cell.
    pub accesses: Vec<(AccessId, Cell, u32)>,
    /// Those cells, less the iterations at each end of the nest that never use them.
    pub reach: Reach,
    /// On an axis whose rim is not open, it reaches only the iteration's own cell.
    pub rims: [Rim; AXES],
    /// The cells whose earlier values matter, which includes one that is not always written.
    pub reads: BTreeSet<Cell>,
    pub write: Option<Cell>,
    pub first_store: Option<AccessId>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Link {
    pub kernel: usize,
    /// `None` for a patch or a wrap.
    pub start: Option<Cell>,
    /// By view.
    pub fields: Vec<usize>,
    /// The views that have [`abi::Use::keeps_ghosts`].
    pub ghosts: Vec<usize>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Field {
    pub name: String,
    pub bytes: u32,
    /// Where its views' cells are counted from.
    pub corner: Cell,
    pub is_loaded: bool,
    pub is_written: bool,
    pub is_work: bool,
}

/// The values that a field has between two links that write it.
#[derive(Clone, Debug)]
pub struct Generation {
    pub field: usize,
    /// `None` for what is loaded.
    pub producer: Option<usize>,
    /// In the turn for row `t`, its row `t - lag` is made.
    pub lag: i64,
    /// Around a tile; `None` if nothing depends on it.
    pub needed: Option<Reach>,
    /// How many of its older rows are still needed.
    pub kept: i64,
    pub is_stored: bool,
    /// It is loaded only outside the region of this link, which overwrites the rest.
    pub outside: Option<usize>,
}

/// A link's share of a turn.
#[derive(Clone, Debug, Default)]
pub struct Task {
    pub lag: i64,
    pub needed: Option<Reach>,
    /// The generations of each view that it reads and makes.
    pub inputs: Vec<Option<usize>>,
    pub outputs: Vec<Option<usize>>,
}

/// A gang walks along a tile. In each turn, each link makes one row from those that earlier links have left in registers.
#[derive(Clone, Debug, Default)]
pub struct Pipeline {
    pub generations: Vec<Generation>,
    /// By link.
    pub tasks: Vec<Task>,
    /// All that is needed around a tile.
    pub halo: Reach,
    /// The first and the last turn, from the tile's first and last row.
    pub turns: [i64; 2],
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tiling {
    /// The cells of a row that each lane has, a warp apart, halo included.
    pub across: i64,
    /// Those that it has side by side on the second axis, and the warps of a gang along that; halo included.
    pub deep: i64,
    pub warps: i64,
    /// The turns whose loads are made together, while those before them run.
    pub turns: i64,
}

impl Tiling {
    /// The cells of a tile along the first two axes.
    pub fn tile(self, halo: Reach, lanes: u32) -> [i64; 2] {
        [i64::from(lanes) * self.across - halo.spread(ACROSS), self.warps * self.deep - halo.spread(DEEP)]
    }
}

/// Some of each lane's cells: those of a generation's row that is `age` turns old, at a place on the second axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Border {
    pub generation: usize,
    pub age: i64,
    pub deep: i64,
}

/// Ahead of a link, warps hand each other all that it and those up to the next meeting read of their cells.
#[derive(Clone, Debug, Default)]
pub struct Meeting {
    pub link: usize,
    /// Each with where it starts in shared memory.
    pub borders: BTreeMap<Border, i64>,
    pub bytes: i64,
}

#[derive(Clone, Debug)]
pub struct Chain {
    pub links: Vec<Link>,
    pub fields: Vec<Field>,
    /// How many axes its grid has.
    pub rank: usize,
    pub is_probe: bool,
    pub pipeline: Pipeline,
    pub tiling: Tiling,
    pub meetings: Vec<Meeting>,
    /// How many gangs a multiprocessor is to hold, if they have several warps.
    pub resident_gangs: i64,
    /// How many iterations of its loop it spans.
    pub steps: usize,
    /// The bytes that its links move for each cell, and those that it does.
    pub bytes: [u32; 2],
    /// As in [`gangway_abi::chain::Chain`], and each link's gain.
    pub period: usize,
    pub cost: u32,
    pub gains: Vec<u32>,
    /// As [`gangway_abi::chain::Chain::fewest_cells`].
    pub fewest_cells: u32,
    /// The line at which it ends, and why.
    pub end: Option<(u32, &'static str)>,
}

impl Chain {
    pub fn has_ghosts(&self) -> bool {
        self.links.iter().any(|link| !link.ghosts.is_empty())
    }

    /// The distance from the cell of one of a link's iterations to a cell of one of its views.
    pub fn distance(&self, link: usize, view: usize, cell: Cell) -> Cell {
        distance(&self.links[link], &self.fields, view, cell)
    }
}

pub fn distance(link: &Link, fields: &[Field], view: usize, cell: Cell) -> Cell {
    link.start.map_or(cell, |start| minus(plus(cell, fields[link.fields[view]].corner), start))
}
