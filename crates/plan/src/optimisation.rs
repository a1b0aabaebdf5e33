//! The transformations that `-gpu=noNAME` turns off.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Optimisation {
    /// Joining perfectly nested loops that have no `collapse` clause.
    Collapse,
    /// Sharing out inner loops that have no directive in `parallel`.
    Autopar,
    /// Giving the vector lanes to the loop that walks contiguous memory, wherever it is in the nest.
    Interchange,
    /// Joining neighbouring nests of one construct that use the same elements.
    Fuse,
    /// Running several iterations side by side in one thread.
    Jam,
    /// Giving a thread adjacent iterations over small elements, so that it moves 16 bytes at once.
    Widen,
    /// Shifting the lanes along long rows, so that each warp starts on a cache line. On a CPU, aligning SIMD stores.
    Align,
    /// Giving a warp a compact patch of a nest that transposes, or whose iterations differ in length.
    Patch,
    /// Passing what a tile of iterations reads through shared memory.
    Stage,
    /// Giving a run of divisions one branch for extreme operands, and each divisor one reciprocal.
    Divide,
    /// Unrolling short inner loops that only compute, and that end on a condition.
    Unroll,
    /// On a CPU, walking a nest tile by tile.
    Tile,
    /// On a CPU, running inner loops of different lengths side by side in SIMD lanes.
    Mask,
    /// On a CPU, writing large arrays past the caches.
    Stream,
    /// On a CPU, asking ahead for the large arrays that a reduction reads.
    Prefetch,
    /// On a CPU, calling the C library's SIMD maths.
    VectorMaths,
    /// Counting in a table for each gang where a small array is only added to atomically.
    Tally,
    /// Keeping data on the device between regions until the host needs it.
    Residency,
    /// Leaving out the copy of an iterate-and-copy loop, by letting its two arrays change places.
    Alternate,
    /// Putting off waits and launches until the host could notice.
    Batch,
}

impl Optimisation {
    pub const ALL: [Self; 20] = [
        Self::Collapse,
        Self::Autopar,
        Self::Interchange,
        Self::Fuse,
        Self::Jam,
        Self::Widen,
        Self::Align,
        Self::Patch,
        Self::Stage,
        Self::Divide,
        Self::Unroll,
        Self::Tile,
        Self::Mask,
        Self::Stream,
        Self::Prefetch,
        Self::VectorMaths,
        Self::Tally,
        Self::Residency,
        Self::Alternate,
        Self::Batch,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Collapse => "autocollapse",
            Self::Autopar => "autopar",
            Self::Interchange => "interchange",
            Self::Fuse => "fuse",
            Self::Jam => "jam",
            Self::Widen => "widen",
            Self::Align => "align",
            Self::Patch => "patch",
            Self::Stage => "stage",
            Self::Divide => "divide",
            Self::Unroll => "unroll",
            Self::Tile => "tile",
            Self::Mask => "mask",
            Self::Stream => "stream",
            Self::Prefetch => "prefetch",
            Self::VectorMaths => "vectormaths",
            Self::Tally => "tally",
            Self::Residency => "residency",
            Self::Alternate => "alternate",
            Self::Batch => "batch",
        }
    }
}
