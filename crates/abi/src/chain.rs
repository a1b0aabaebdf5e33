//! Chains: runs of launches for which the compiler has made one fused kernel, on a guess that the runtime must prove.
//!
//! All of a chain's loops and arrays are laid over one grid of cells. Its first axis is contiguous in memory, and a
//! grid of two dimensions has no extent along the second. A line has none along the third either.

use crate::kernel::{Header, Kernel};

pub const AXES: usize = 3;
/// No access goes round by more, no ghost cell lies further out, and an axis that wraps is longer.
pub const FURTHEST_WRAP: i32 = 12;
/// Only so many fields, from the first, can be work arrays.
pub const MOST_WORK_FIELDS: usize = u64::BITS as usize;

/// A kernel that may be part of a chain: one nest, in which each *view* is an array that it uses only at fixed
/// distances from an iteration's own cell. It only reads through its other pointers, apart from `results`.
///
/// A kernel is several stages if it has a short loop over components, or has several stores and is no [`Kind::Nest`].
/// Its parameter block is followed by a word for each of its [`crate::footprint::Member`]s.
#[repr(C)]
#[derive(Debug)]
pub struct Stage {
    /// Writes the trips along each axis, or zeros if the launch is not as assumed; and then a [`View`] for each view.
    pub describe: unsafe extern "C" fn(parameters: *const Header, words: *mut i64),
    /// Where each view's pointer is in the parameter block.
    pub views: *const u64,
    pub view_count: u64,
    /// Likewise for those other pointers.
    pub others: *const u64,
    pub other_count: u64,
    /// The addresses of the scalars that it reduces into. Their masks are of those scalars.
    pub results: *const Word,
    pub result_count: u64,
    /// What else of the block a fused kernel needs.
    pub words: *const Word,
    pub word_count: u64,
    /// The chains that start with it.
    pub chains: Chains,
    /// Null, or those that the link step has made. It does that only where it has put [`crate::entry::CLOCK`] ahead of all clocks.
    pub linked: *const Chains,
    /// Null, or the next stage of the same kernel.
    pub next: *const Stage,
    pub kind: Kind,
    /// A bit for each axis along which iterations can tell their places.
    pub counted_axes: u64,
    /// Not zero if its views are right only in arrays of fewer than 2³² words.
    pub has_unsigned_subscripts: u64,
}

#[repr(C)]
#[derive(Debug)]
pub struct Chains {
    pub first: *const *const Chain,
    pub count: u64,
}

#[repr(u64)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Nest,
    /// One loop over whole arrays, which the runtime cuts into rows. Its views have no strides.
    Linear,
    /// One store along a wall, or to one cell. It has a view for each access, whose address is that of its first
    /// iteration, and whose stride is zero unless it runs along that axis.
    Patch,
    /// A copy to ghost cells from the other end of their array, with a view for the load and one for the store. As a
    /// patch, but only its strides tell which axes it runs along.
    Wrap,
}

/// Eight bytes of a parameter block, with the bits that are set to anything.
#[repr(C)]
#[derive(Debug)]
pub struct Word {
    pub offset: u64,
    pub mask: u64,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct View {
    /// That of the cell [`Field::corner`].
    pub address: i64,
    /// In bytes, along the second and third axes.
    pub strides: [i64; 2],
}

#[repr(C)]
#[derive(Debug)]
pub struct Chain {
    /// Its parameters are a [`Pass`], a [`Place`] for each field, and for each link its [`Region`] and its stage's
    /// words and results; all zeros for the links after the last that is to run, and nothing for a wrap that keeps no
    /// ghosts. A gang works on one tile, and there is a dimension of gangs for each axis.
    pub kernel: *const Kernel,
    /// A kernel whose parameters are an [`crate::footprint::Exchange`].
    pub exchange: *const Kernel,
    pub links: *const Link,
    pub link_count: u64,
    pub fields: *const Field,
    pub field_count: u64,
    /// The cells of a tile along the first two axes, and the rows that a gang goes through besides its tile's.
    pub tile: [u64; 2],
    pub extra_rows: u64,
    /// For each gang.
    pub scratch_bytes: u64,
    /// Not zero if it only gives the results of its last link, which writes nothing else. The others are still to run.
    pub is_probe: u64,
    /// Not zero if the host waits for reductions in its middle. Then its launches are likely to repeat after so many.
    pub period: u64,
    /// What a pass takes, as the bytes for each cell that memory moves in that time.
    pub cost: u64,
    /// For each multiprocessor. With fewer, the arrays stay in the cache and the tiles do not fill the chip.
    pub fewest_cells: u64,
    /// The furthest that a cell which is needed lies from its tile.
    pub halo: u64,
    /// Not zero if a gang goes on from tile to tile along the first axis, so that any number of them will do.
    pub deals_tiles: u64,
    /// How many gangs a multiprocessor holds at once; zero if each is one warp.
    pub resident_gangs: u64,
}

#[repr(C)]
#[derive(Debug)]
pub struct Link {
    pub stage: *const Stage,
    /// The cell of its first iteration, unless it is a patch or a wrap.
    pub start: [i64; AXES],
    /// What a pass saves if it ends here, likewise; zero unless that is worth having.
    pub gain: u64,
    /// One for each of its stage's views.
    pub uses: *const Use,
}

#[repr(C)]
#[derive(Debug)]
pub struct Use {
    pub field: u64,
    /// Not zero if iterations write their own cells.
    pub writes: u64,
    /// A bit for each axis on which it goes round from one end of its link's region to the other.
    pub wraps: u64,
    /// The least and the greatest distance from an iteration's cell to one that it uses.
    pub low: [i64; AXES],
    pub high: [i64; AXES],
    /// Not zero if it stores the cells that it gives values to outside [`Pass::torus`]. No other store goes there.
    pub keeps_ghosts: u64,
    /// If there are any, it reads at no other distances.
    pub reads: *const [i64; AXES],
    pub read_count: u64,
}

/// The views that are guessed to be the same array.
#[repr(C)]
#[derive(Debug)]
pub struct Field {
    pub element_bytes: u64,
    pub corner: [i64; AXES],
    /// If zero, its first use overwrites it, and a pass loads only the cells outside that link's region.
    pub is_loaded: u64,
    /// Not zero if that region is likely to be overwritten again before anything else reads it.
    pub is_work: u64,
}

/// The cells from `low` up to, but not including, `high`.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Region {
    pub low: [i32; AXES],
    pub high: [i32; AXES],
}

/// Bits of [`Pass::stores`].
pub mod store {
    /// Reductions, and all that is not work.
    pub const RESULTS: u32 = 1;
    /// The cells that their first links write, of the work arrays in [`super::Pass::work`].
    pub const WORK: u32 = 2;
    /// Those of all work arrays that lie outside [`super::Pass::inner`].
    pub const RIMS: u32 = 4;
    pub const ALL: u32 = RESULTS | WORK | RIMS;
}

/// One launch of a fused kernel.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Pass {
    pub header: Header,
    /// What the tiles cover.
    pub whole: Region,
    /// What lies in every other region.
    pub inner: Region,
    /// On the axes that wrap, a cell outside this stands for the one that is a whole length away.
    pub torus: Region,
    /// The cells of a tile along the third axis.
    pub rows: u32,
    pub stores: u32,
    /// A bit for each field.
    pub work: u64,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Place {
    /// The addresses of the cell at zero. No pass stores what it loads.
    pub source: i64,
    pub target: i64,
    pub strides: [i32; 2],
    /// Never empty, since a kernel may load the nearest of these in place of any other cell.
    pub loaded: Region,
    pub stored: Region,
}
