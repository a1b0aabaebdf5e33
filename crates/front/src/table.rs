//! What each marker stands for: the directives of a file, checked, and freed of their spelling.

use std::collections::BTreeSet;

use gangway_abi::UnitOptions;
use gangway_abi::data::Action;
use gangway_directives::{Dialect, Language, Level, ReductionOp, Span};
pub use gangway_directives::{LoopClauses, LoopMode};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Table {
    pub language: Language,
    pub constructs: Vec<Construct>,
    /// The `routine` directives of this file and of the Fortran modules that it uses.
    pub routines: Vec<Routine>,
    /// Variables under a `declare` in the Fortran modules that this file uses.
    pub declared: Vec<Name>,
    /// The symbols under a `declare` in the files whose routines the link step has brought into this one.
    pub declared_elsewhere: Vec<(String, Action)>,
    /// Fortran's associate names under which no directive stands. Debug info shows them as variables of their own.
    pub unseen_names: BTreeSet<String>,
    /// The lines of each `associate` construct, outer ones first.
    pub associate_lines: Vec<std::ops::RangeInclusive<u32>>,
    /// Fortran's dummy arrays whose last extent is written as `1`, which old programs use for `*`.
    pub open_ended: BTreeSet<String>,
    /// The names of Fortran's optional dummies.
    pub optional: BTreeSet<String>,
    /// The pure Fortran procedures that the file defines.
    pub pure_procedures: BTreeSet<String>,
    /// The `declare mapper` directives of this file and of the Fortran modules that it uses.
    pub mappers: Vec<Mapper>,
    pub reducers: Vec<Reducer>,
    /// The static variables that OpenMP's `allocate` puts in each team's own memory.
    pub team_variables: BTreeSet<String>,
    /// The `parallel` constructs in which a loop for the gangs has had to become sequential.
    pub with_one_gang: BTreeSet<usize>,
    /// It has the loops of C++'s parallel algorithms.
    pub has_algorithms: bool,
    /// The [`gangway_abi::option`] bits that its `requires` directives stand for.
    pub required_options: UnitOptions,
}

/// A `declare reduction`. Each of its types has a function whose name starts with `stem` and [`Self::START`], and one
/// with [`Self::COMBINE`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reducer {
    pub identifier: String,
    pub stem: String,
    /// Where it is in scope, if it is declared in a procedure.
    pub lines: Option<std::ops::RangeInclusive<u32>>,
}

impl Reducer {
    /// `(omp_priv, omp_orig)`, of which the first is zero beforehand.
    pub const START: &str = "start";
    /// `(omp_out, omp_in)`
    pub const COMBINE: &str = "combine";
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Mapper {
    /// `None` for the default one.
    pub identifier: Option<String>,
    /// Fortran only. In C and C++ the type is what its function's parameter points to.
    pub type_name: String,
    pub function: MapperFunction,
    /// It names its whole variable, as plain `tofrom`.
    pub copies_whole: bool,
    /// Where it is in scope, if it is declared in a procedure.
    pub lines: Option<std::ops::RangeInclusive<u32>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum MapperFunction {
    /// The one that holds this construct.
    Holding(usize),
    Symbol(String),
}

/// A procedure or global as the source names it; in lower case for Fortran.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Name {
    /// The Fortran module that defines it, where that is known.
    pub module: Option<String>,
    pub name: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Construct {
    pub span: Span,
    /// The last line of the statements that it governs.
    pub end_line: u32,
    /// As in `parallel loop`; both halves of a combined construct have the whole name.
    pub name: String,
    pub dialect: Dialect,
    pub kind: Kind,
    pub items: Vec<Item>,
    pub operands: Vec<Operand>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Kind {
    Compute {
        kind: Compute,
        default: Option<DefaultData>,
    },
    Loop(Loop),
    Data {
        default: Option<DefaultData>,
    },
    HostData,
    /// In a procedure: lasts until it returns.
    Declare,
    DeclareGlobal,
    /// `declare mapper`, in a function of its own whose parameter is the variable. The string names that as an item.
    Mapper(String),
    EnterData,
    ExitData,
    Update,
    Wait,
    /// With the [`gangway_abi::device`] set of its `device_type` clause, or 0.
    Init(u32),
    Shutdown(u32),
    Set(u32),
    Atomic,
    /// Its items have no markers.
    Cache,
    /// OpenMP's `barrier`, for the threads of the enclosing `parallel` region. Without one it does nothing.
    Barrier,
    /// OpenMP's `single` (with a barrier at its end) and `master`: only the first thread runs the statements.
    Single {
        barrier: bool,
    },
    /// Statements of OpenMP that each thread which gets to them runs at once, with copies of its own.
    Block(Block),
    /// OpenMP's `flush`.
    Fence,
    /// A `parallel` directive that is left to the host compiler, in a function that a `target` construct may call.
    /// It has no markers, and its [`Loop`] is the next construct.
    HostParallel,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Block {
    pub ends_in_barrier: bool,
    /// The name of a `critical` construct, which may be empty.
    pub lock: Option<String>,
    /// As [`Loop::default`].
    pub default: Option<(Role, Vec<String>)>,
    /// For a task with no `default` clause, that covers only the thread's own variables: its locals, and these.
    pub private_around: Option<Vec<String>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Compute {
    Parallel,
    Serial,
    Kernels,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum DefaultData {
    None,
    Present,
    /// OpenMP's `defaultmap`, for each [`Category`]. A scalar that has an action is not `firstprivate`.
    Map([Option<Action>; 4]),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Category {
    Scalar,
    #[default]
    Aggregate,
    Allocatable,
    Pointer,
}

impl DefaultData {
    pub fn action_for(self, category: Category) -> Option<Action> {
        if let Self::Map(actions) = self { actions[category as usize] } else { None }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Loop {
    /// The compute construct that it is combined with.
    pub combined_with: Option<usize>,
    /// The clauses that hold for `nvidia` and `emu`, once `device_type` is applied.
    pub gpu: LoopClauses,
    /// Likewise for `multicore` and `host`.
    pub cpu: LoopClauses,
    /// The variables of the loops that have a `BODY` marker, outermost first.
    pub variables: Vec<String>,
    /// It is a `do concurrent`, with or without a directive.
    pub is_concurrent: bool,
    /// The variables that its `shared` names.
    pub shared: Vec<String>,
    /// For OpenMP's constructs, which also have an `END` marker.
    pub sharing: Option<Sharing>,
    /// OpenMP's `default(private)` or `default(firstprivate)`, with the variables that its other sharing clauses name.
    pub default: Option<(Role, Vec<String>)>,
}

/// Who shares the work of an OpenMP construct.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Sharing {
    pub teams: bool,
    /// It starts threads: one, unless its mode is [`LoopMode::Independent`].
    pub forks: bool,
    /// `parallel` with no loop, and so no `BODY` marker. Its clauses are those of the loop over its threads.
    pub is_region: bool,
    /// It is directly inside such a region, whose threads share it.
    pub joins_team: bool,
    pub ends_in_barrier: bool,
}

/// One variable of a clause.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Item {
    /// As written, without blanks: `s.a[0:n]`.
    pub text: String,
    /// The variable that it starts with: `s`. In lower case for Fortran.
    pub variable: String,
    pub span: Span,
    pub role: Role,
    /// Fortran: `variable` is a pointer. Debug info does not tell a scalar one from an allocatable.
    pub is_pointer: bool,
    pub is_optional: bool,
    /// OpenMP: that of its mapper unless that is `default`, or of its reduction if a [`Reducer`] has it.
    pub identifier: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Role {
    /// With [`gangway_abi::data::flag`] bits for its modifiers and for the directive's `finalize` and `if_present`.
    Data(Action, u32),
    /// On a combined construct it belongs to the loop.
    Private,
    /// OpenMP has it on loops too: a copy for each thread, which matters only if it is written. On any other
    /// loop it is `local_init`: a copy for each iteration.
    FirstPrivate,
    /// OpenMP, on a loop: private, and the variable then gets the value that the last iteration left. A loop's own
    /// variable gets the value that it would have after the loop.
    LastPrivate,
    /// On a combined construct it belongs to the loop alone, and implies `copy`.
    Reduction(ReductionOp),
    Cache,
}

/// An integer or logical expression of a clause.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Operand {
    pub meaning: Meaning,
    pub text: String,
    /// The [`gangway_abi::device`] set on which it holds, once `device_type` is applied.
    pub devices: u32,
}

/// The sizes that a loop inside `kernels` gives, as in `vector(64)`, are operands of that loop.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Meaning {
    If,
    /// A bare `self` has the value 1.
    OnSelf,
    /// A bare `async` has the value [`gangway_abi::ASYNC_DEFAULT_QUEUE`].
    Async,
    /// One queue to wait for. A bare `wait` has the value [`gangway_abi::ABSENT`].
    Wait,
    /// `wait(devnum:)`
    WaitDevice,
    /// With the dimension, from 0.
    NumGangs(u8),
    NumWorkers,
    VectorLength,
    /// On an OpenMP construct, its `device` clause: the device for that construct alone.
    DeviceNum,
    DefaultAsync,
    /// OpenMP's `thread_limit`, `num_threads` and `if(parallel:)`.
    ThreadLimit,
    Threads,
    ThreadsIf,
    /// The chunk sizes of OpenMP's `dist_schedule` and `schedule`; the constant 0 for `static` with none.
    TeamChunk,
    ThreadChunk,
    /// A constant, for an OpenMP construct with a `depend` clause.
    Depends,
    /// The thread that `masked` names.
    Filter,
    /// A constant, for an `atomic` that is not relaxed. It has no marker.
    Ordered,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Routine {
    pub span: Span,
    /// `None` where the function carries [`crate::marker::ROUTINE_ANNOTATION`]. A lambda that a `bind` clause
    /// names has both the annotation and, here, the name of its variable.
    pub name: Option<Name>,
    /// On the GPU, once `device_type` is applied.
    pub level: Level,
    /// `gang(dim:)`, else 1.
    pub gang_dimension: u8,
    pub bind: Option<Bind>,
    pub nohost: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Bind {
    /// A procedure of the source language, which must reach the IR if this file defines it.
    Identifier(String),
    Symbol(String),
}

impl Construct {
    pub fn has_operand(&self, meaning: Meaning) -> bool {
        self.operands.iter().any(|operand| operand.meaning == meaning)
    }
}
