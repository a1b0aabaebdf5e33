//! A directive as it was written, with its clauses known to be allowed and well formed.

use crate::{Diagnostic, Dialect, ReductionOp, Span};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Directive {
    pub dialect: Dialect,
    pub kind: DirectiveKind,
    /// Fortran's `end` form of `kind`.
    pub end: bool,
    /// The name in `routine(name)`; in lower case for Fortran. For OpenMP, what is in parentheses after the name.
    pub subject: Option<String>,
    /// In source order. The argument of a `wait` or `cache` directive comes first, as a clause of that name.
    pub clauses: Vec<Clause>,
    pub span: Span,
    pub warnings: Vec<Diagnostic>,
}

impl Directive {
    pub fn clause(&self, kind: ClauseKind) -> Option<&Clause> {
        self.clauses.iter().find(|clause| clause.kind == kind)
    }

    pub fn has(&self, kind: ClauseKind) -> bool {
        self.clause(kind).is_some()
    }

    /// As in `parallel loop`, without `end`.
    pub fn name(&self) -> &'static str {
        self.kind.name()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DirectiveKind {
    Parallel,
    Serial,
    Kernels,
    ParallelLoop,
    SerialLoop,
    KernelsLoop,
    Loop,
    Data,
    EnterData,
    ExitData,
    HostData,
    Update,
    Wait,
    Init,
    Shutdown,
    Set,
    Atomic,
    Cache,
    Declare,
    Routine,
    /// Any OpenMP directive but `atomic`, with the set of its [`crate::leaf`] bits.
    OpenMp {
        name: &'static str,
        leaves: u32,
    },
}

impl DirectiveKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Parallel => "parallel",
            Self::Serial => "serial",
            Self::Kernels => "kernels",
            Self::ParallelLoop => "parallel loop",
            Self::SerialLoop => "serial loop",
            Self::KernelsLoop => "kernels loop",
            Self::Loop => "loop",
            Self::Data => "data",
            Self::EnterData => "enter data",
            Self::ExitData => "exit data",
            Self::HostData => "host_data",
            Self::Update => "update",
            Self::Wait => "wait",
            Self::Init => "init",
            Self::Shutdown => "shutdown",
            Self::Set => "set",
            Self::Atomic => "atomic",
            Self::Cache => "cache",
            Self::Declare => "declare",
            Self::Routine => "routine",
            Self::OpenMp { name, .. } => name,
        }
    }

    /// The [`crate::leaf`] bits of an OpenMP directive, else 0.
    pub fn leaves(self) -> u32 {
        if let Self::OpenMp { leaves, .. } = self { leaves } else { 0 }
    }

    /// The OpenACC compute construct that this directive is or starts with.
    pub fn compute(self) -> Option<Self> {
        match self {
            Self::Parallel | Self::ParallelLoop => Some(Self::Parallel),
            Self::Serial | Self::SerialLoop => Some(Self::Serial),
            Self::Kernels | Self::KernelsLoop => Some(Self::Kernels),
            _ => None,
        }
    }

    pub fn has_loop(self) -> bool {
        matches!(self, Self::Loop | Self::ParallelLoop | Self::SerialLoop | Self::KernelsLoop)
            || self.leaves() & crate::leaf::ANY_LOOP != 0
    }
}

/// Old spellings map to the clause that replaced them, and OpenMP's clauses to their OpenACC counterparts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ClauseKind {
    Async,
    Wait,
    NumGangs,
    NumWorkers,
    VectorLength,
    DeviceType,
    If,
    /// `self` on a compute construct.
    OnSelf,
    Default,
    Copy,
    CopyIn,
    CopyOut,
    Create,
    NoCreate,
    Present,
    DevicePtr,
    Attach,
    Detach,
    Delete,
    DeviceResident,
    Link,
    UseDevice,
    /// `self` or `host` on `update`.
    UpdateSelf,
    UpdateDevice,
    Finalize,
    IfPresent,
    Private,
    FirstPrivate,
    Reduction(ReductionOp),
    Collapse,
    Gang,
    Worker,
    Vector,
    Seq,
    Independent,
    Auto,
    Tile,
    DeviceNum,
    DefaultAsync,
    Bind,
    NoHost,
    Read,
    Write,
    Update,
    Capture,
    Cache,
    /// OpenMP's `map`, whose type is among its modifiers.
    Map,
    LastPrivate,
    Depend,
    SafeLength,
    /// An OpenMP clause that permits or advises something, and requires nothing.
    Hint,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Clause {
    pub kind: ClauseKind,
    /// The name as it was spelt, in lower case.
    pub name: &'static str,
    /// The words before the colon of a variable list, such as `zero`.
    pub modifiers: Vec<&'static str>,
    pub variables: Vec<Variable>,
    pub arguments: Vec<Argument>,
    /// The names in the `device_type` clause that it follows, `*` included; empty if it follows none.
    pub device_types: Vec<String>,
}

/// An expression, a name or `*`, with the keyword before it: `dim:2`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Argument {
    pub label: Option<&'static str>,
    pub text: String,
}

/// One entry of a variable list.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Variable {
    /// As written, without the blanks that separate nothing: `s.a[i][0:n]`.
    pub text: String,
    /// The name that it starts with: `s`. In lower case for Fortran.
    pub root: String,
    /// All that precedes its last run of subscripts: `s.a`.
    pub base: String,
    /// That run: each `[..]` in C and C++, the entries of the last `(..)` in Fortran.
    pub subscripts: Vec<Subscript>,
    /// `/root/`, a Fortran common block.
    pub common: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Subscript {
    Index(String),
    /// `limit` is a length in C and C++, and an upper bound in Fortran.
    Range {
        lower: Option<String>,
        limit: Option<String>,
        stride: Option<String>,
    },
}
