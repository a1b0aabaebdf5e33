//! What there is to tell the user about a line. The words are Plan's.

#[derive(Clone, Debug)]
pub struct Note {
    pub line: u32,
    pub remark: Remark,
}

/// A variable's name, where it is known.
pub type Name = Option<String>;

#[derive(Clone, Debug)]
pub enum Remark {
    Sequential(Obstacle),
    SequentialAsAsked,
    SeqAsHint,
    Parallel(Option<Tested>),
    ImplicitAtomics(Name),
    /// A `do concurrent` gives routines parts of this array that may be the same.
    InOrderIfScratch(String),
    /// The construct has a second version, for objects whose type binds these procedures.
    DirectCalls(Vec<String>),
    /// A loop that only adds up terms has changed places with the innermost.
    SumSunk,
    /// A sequential loop of `kernels` is part of the kernel of the nest inside it.
    LevelsInKernel,
    /// With the loop of this line.
    Fused(u32),
    /// Since this gang routine returns a result.
    OneGang(String),
    /// These variables stay on the device between regions.
    Resident(Vec<String>),
    CopiedInLoop {
        names: Vec<String>,
        cause: CopyCause,
    },
    Batched {
        is_async: bool,
    },
    /// Its two arrays change places instead.
    CopyLeftOut {
        source: String,
        target: String,
    },
    /// One that starts here.
    Chain(Links, ChainAccount),
}

/// The loops of a chain, each named once.
#[derive(Clone, Debug)]
pub enum Links {
    Lines(Vec<u32>),
    Functions(Vec<String>),
}

#[derive(Clone, Debug)]
pub enum ChainAccount {
    /// It only gives the reduction of this line.
    Probe(u32),
    /// With the meanings that they have in [`crate::chain::Chain`].
    Pass { steps: usize, runs_ahead: bool, bytes: [u32; 2], on_chip: Vec<String>, end: Option<(u32, &'static str)> },
}

/// Why a loop is sequential.
#[derive(Clone, Debug)]
pub enum Obstacle {
    NoDirective,
    InSerial,
    /// It is declared parallel, and its iterations would race.
    Race,
    EarlyExit,
    UnknownTrips,
    /// At this line.
    Effect(u32, Effect),
    Scalar(Name, Handover),
    /// Two accesses, the first in an earlier iteration if that is known, may meet.
    Accesses([Mention; 2], Meeting),
    /// Only `kernels` can make this test.
    Untested(Tested),
    TooShort,
    /// Than the loop at this line.
    WorseLanes(u32),
}

/// What keeps an instruction's accesses from being known.
#[derive(Clone, Debug)]
pub enum Effect {
    InputOutput,
    Allocation,
    Call(String),
    IndirectCall,
    Volatile,
}

/// What one iteration hands to the next in a scalar.
#[derive(Clone, Copy, Debug)]
pub enum Handover {
    /// A best value whose choice would depend on the order.
    InexactSelection,
    /// A value that only some set, and that is read after the loop.
    LastValue,
    /// A value that only some set, and that later ones read.
    EarlierValue,
    Recurrence,
}

#[derive(Clone, Debug)]
pub struct Mention {
    pub array: Name,
    pub line: u32,
    pub writes: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Meeting {
    SameElement,
    /// So many iterations apart.
    Distance(i64),
    Possible,
    UnknownSubscript,
    /// They are in arrays that may overlap.
    Overlap,
}

/// What a test at run time finds out: that these arrays, or their rows, do not overlap. With none, it is of bounds and strides.
#[derive(Clone, Debug)]
pub struct Tested {
    pub arrays: Vec<Name>,
    pub rows: bool,
}

/// Why a clause's data moves in each round of a loop.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum CopyCause {
    /// The construct may change it, and does not copy it out.
    NotCopiedOut,
    Host {
        line: u32,
        how: HostUse,
        writes: bool,
        /// Some rounds do not run that line.
        is_conditional: bool,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum HostUse {
    Named(String),
    Through(String),
    Directive,
    FortranLibrary,
    Call(String),
    Other,
}
