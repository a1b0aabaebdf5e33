//! The transformations that `-gpu=noNAME` turns off.

macro_rules! optimisations {
    ($($(#[$doc:meta])* $variant:ident = $name:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
        pub enum Optimisation {
            $($(#[$doc])* $variant,)*
        }

        impl Optimisation {
            pub const ALL: [Self; [$($name),*].len()] = [$(Self::$variant),*];

            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }
    };
}

optimisations! {
    /// Joining perfectly nested loops that have no `collapse` clause.
    Collapse = "autocollapse",
    /// Sharing out inner loops that have no directive in `parallel`.
    Autopar = "autopar",
    /// Giving the vector lanes to the loop that walks contiguous memory, wherever it is in the nest.
    Interchange = "interchange",
    /// Joining neighbouring nests of one construct that use the same elements.
    Fuse = "fuse",
    /// Taking levels and sizes in clauses as hints, where no program could tell.
    Hints = "hints",
    /// Giving each nest of a `parallel` construct a launch of its own.
    Phases = "phases",
    /// Inlining a file's own `worker` and `vector` routines.
    Inline = "inline",
    /// Versions of a construct that call the one type-bound procedure that its file knows.
    Direct = "direct",
    /// Versions for pointers that turn out to lead to different arrays.
    Distinct = "distinct",
    /// Making one loop of the vector loops in which each lane keeps to its own elements.
    Columns = "columns",
    /// Leaving each iteration only the elements of a private array that it uses.
    Compact = "compact",
    /// Versions for the likely lengths of inner loops that are given at run time.
    Specialise = "specialise",
    /// Running the interior of a grid without the tests for its edges.
    Interior = "interior",
    /// Making a nest of a loop that divides its index by the length of a row.
    Rows = "rows",
    /// Having the host multiply out the strides and origins of arrays.
    Strides = "strides",
    /// Cutting a few long inner reductions into parts for many gangs.
    Split = "split",
    /// Making the loads of several steps of a sequential loop before the first.
    Ahead = "ahead",
    /// Moving the rows that a warp's lanes each walk through shared memory.
    Transpose = "transpose",
    /// Adding up products of doubles in the matrix units.
    Matrix = "matrix",
    /// Running several iterations side by side in one thread.
    Jam = "jam",
    /// Giving a thread adjacent iterations, so that it moves 16 bytes at once.
    Widen = "widen",
    /// Shifting the lanes along long rows, so that each warp starts on a cache line. On a CPU, aligning SIMD stores.
    Align = "align",
    /// Giving a warp a compact patch of a nest that transposes, or whose iterations differ in length.
    Patch = "patch",
    /// Passing what a tile of iterations reads through shared memory.
    Stage = "stage",
    /// Giving a run of divisions one branch for extreme operands, and each divisor one reciprocal.
    Divide = "divide",
    /// Unrolling short inner loops.
    Unroll = "unroll",
    /// On a CPU, walking a nest tile by tile.
    Tile = "tile",
    /// On a CPU, running inner loops of different lengths side by side in SIMD lanes.
    Mask = "mask",
    /// On a CPU, writing large arrays past the caches.
    Stream = "stream",
    /// On a CPU, asking ahead for the large arrays that a reduction reads.
    Prefetch = "prefetch",
    /// On a CPU, calling the C library's SIMD maths.
    VectorMaths = "vectormaths",
    /// Adding up in a table for each gang or warp, where a small array is only added to.
    Tally = "tally",
    /// Queueing a gang's appends to a list, so that it takes all their places at once.
    Append = "append",
    /// Giving a thread fewer registers, where that lets more threads run and spills little.
    Registers = "registers",
    /// Keeping data on the device between regions until the host needs it.
    Residency = "residency",
    /// Leaving out the copy of an iterate-and-copy loop, by letting its two arrays change places.
    Alternate = "alternate",
    /// Putting off waits and launches until the host could notice.
    Batch = "batch",
    /// Running the stencils of one time step, or of several, as one kernel.
    Chain = "chain",
}
