//! What Lift hands to Codegen: the plan's tree, and beside it the IR that each node stands for.

use super::counted::CountedLoop;
use super::reduction::Accumulator;
use gangway_abi::data::{Action, flag};
use gangway_directives::Level;
use gangway_ir as ir;
use gangway_llvm::{Builder, Function, Module, Position, Type, Value};

#[derive(Default)]
pub struct Lifted {
    pub directives: Vec<Directive>,
    pub routines: Vec<Routine>,
    /// The symbols under a `declare` that other files can name, in order.
    pub declared: Vec<(String, Action)>,
}

/// A directive in a host function. Its anchors are marker calls, which Codegen erases.
pub struct Directive {
    /// An index into the table's constructs.
    pub construct: usize,
    pub plan: ir::Region,
    /// Precedes every clause's place.
    pub open: Value,
    pub begin: Value,
    /// Where it ends: none for a standalone directive, and each return for a `declare`.
    pub ends: Vec<Value>,
    /// The marker calls of the table's operands, or [`gangway_abi::ABSENT`] for one that cannot be reached.
    pub operands: Vec<Value>,
    pub item_markers: Vec<Value>,
    pub clauses: Vec<Clause>,
    /// What a compute construct runs, just before its end.
    pub work: Option<Work>,
    /// The [`gangway_abi::entry::mode`] bits for what it may leave undone.
    pub deferral: u64,
}

pub struct Clause {
    pub text: String,
    pub action: Action,
    pub flags: u32,
    /// The instruction before which the values below hold, which may be skipped at run time; `None` for `begin`.
    pub place: Option<Value>,
    pub base: Value,
    pub handle: Option<Value>,
    pub extent: Extent,
    /// The [`gangway_abi::data::Item::used`] address and size.
    pub used: Option<[Value; 2]>,
    /// Placeholders after `begin` for the item's `base` and `device` fields, once something needs them.
    pub result: Option<(Value, Value)>,
    /// Under [`flag::DEEP`], the fields that a [`gangway_abi::deep::DeepClause`] adds.
    pub deep: Vec<Value>,
}

impl Clause {
    /// One that the compiler adds, whose values hold where the construct begins.
    pub fn implicit(text: String, (action, flags): (Action, u32), base: Value, extent: Extent) -> Self {
        Self {
            text,
            action,
            flags,
            place: None,
            base,
            handle: None,
            extent,
            used: None,
            result: None,
            deep: Vec::new(),
        }
    }

    /// Whether it copies a C pointer itself out.
    pub fn returns_pointer(&self) -> bool {
        self.flags & flag::BARE_POINTER != 0 && matches!(self.action, Action::Copy | Action::CopyOut)
    }
}

#[derive(Clone)]
pub enum Extent {
    Bytes(Value),
    /// The fields of each [`gangway_abi::data::Dimension`].
    Ranges(Vec<[Value; 4]>),
    Descriptor(Value),
}

pub enum Work {
    /// `parallel` and `serial`.
    Kernel(Kernel),
    /// `kernels`: host code that calls each kernel's function where it is to be launched.
    Sequence { control: Body, kernels: Vec<Kernel> },
}

impl Work {
    pub fn kernels(&self) -> &[Kernel] {
        match self {
            Self::Kernel(kernel) => std::slice::from_ref(kernel),
            Self::Sequence { kernels, .. } => kernels,
        }
    }

    pub fn kernels_mut(&mut self) -> &mut [Kernel] {
        match self {
            Self::Kernel(kernel) => std::slice::from_mut(kernel),
            Self::Sequence { kernels, .. } => kernels,
        }
    }
}

/// Code that was cut out: a function `void (ptr)` that gets its inputs from calls of [`INPUT`].
pub struct Body {
    pub function: Function,
    pub inputs: Vec<Input>,
}

#[derive(Clone, Debug)]
pub struct Input {
    /// In the function that runs the body.
    pub value: Value,
    pub name: Option<String>,
    /// The value that it nearly always has: the stride of a Fortran array's first dimension.
    pub likely: Option<i64>,
    /// For the address of a scalar or structure that exists for certain, its address on the host too.
    pub object: Option<Value>,
    /// The size of the host storage that `value` points to, which must be lent to the kernel.
    pub lent: Option<u64>,
    /// For an address, the variable that it came from.
    pub owner: Option<Owner>,
    /// For an address, the inputs that hold the offsets of its data's first byte and of the one after its last.
    pub reach: Option<[usize; 2]>,
}

#[derive(Clone, Copy, Debug)]
pub struct Owner {
    pub address: Value,
    pub kind: Ownership,
}

/// What a variable says of the other ways to its data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ownership {
    /// The data is the variable itself.
    Storage,
    Restricted,
    /// A pointer that holds what the caller passed.
    Parameter,
    Unknown,
}

impl Input {
    pub fn of(value: Value) -> Self {
        Self { value, name: None, likely: None, object: None, lent: None, owner: None, reach: None }
    }
}

pub struct Kernel {
    pub body: Body,
    pub nest: Nest,
    /// Sizes that the loops of a `kernels` construct give, as constants or values of the control function.
    pub sizes: Vec<(gangway_front::table::Meaning, Value)>,
    /// True, in the control function, if a run-time dependence test failed.
    pub in_order: Option<Value>,
    pub footprints: Vec<Footprint>,
    /// They are numbered as inputs behind the body's.
    pub members: Vec<Member>,
    /// All that it does is to copy its first footprint's block to its second's.
    pub only_copies: bool,
}

/// A [`gangway_abi::footprint::Footprint`], in values of the kernel that follow from its inputs.
pub struct Footprint {
    pub input: usize,
    pub item: usize,
    pub writes: bool,
    pub block: Option<Vec<Value>>,
}

/// A [`gangway_abi::footprint::Member`].
pub struct Member {
    /// The number of an input, or of an earlier member.
    pub holder: usize,
    pub offset: i64,
    /// Its value gives only its type.
    pub input: Input,
}

impl Kernel {
    pub fn new(body: Body, nest: Nest) -> Self {
        Self {
            body,
            nest,
            sizes: Vec::new(),
            in_order: None,
            footprints: Vec::new(),
            members: Vec::new(),
            only_copies: false,
        }
    }

    /// The call of [`LAUNCH`] that stands for this kernel in its control function.
    pub fn launch(&self) -> Option<Value> {
        self.body.function.value().users().into_iter().find(|user| user.calls(LAUNCH))
    }

    /// Brings the inputs up to date with changes to the control function.
    pub fn read_launch(&mut self) {
        let Some(arguments) = self.launch().map(Value::arguments) else { return };
        self.in_order = self.in_order.and(Some(arguments[1]));
        self.body.inputs.iter_mut().zip(&arguments[2..]).for_each(|(input, &value)| input.value = value);
    }
}

/// The parallel loops of a function, in the order of [`ir::Kernel::loops`].
#[derive(Clone, Default)]
pub struct Nest {
    pub loops: Vec<ParallelLoop>,
    /// The reductions of the compute construct itself.
    pub accumulators: Vec<Accumulator>,
    pub tallies: Vec<Tally>,
    pub stream: Option<Stream>,
}

/// What a [`ir::Stream`] stands for.
#[derive(Clone)]
pub struct Stream {
    pub shape: CountedLoop,
    pub loads: Vec<Value>,
    /// The addresses outside private storage that it updates in place. They are computed ahead of it.
    pub cells: Vec<Value>,
}

/// An array that is only ever added to, atomically.
#[derive(Clone)]
pub struct Tally {
    pub name: String,
    /// Inputs or constants: its address, and the offsets of its first byte and of the one after its last.
    pub array: Value,
    pub reach: [Value; 2],
    /// No update can leave `reach`, which may then be more than the array has.
    pub is_bounded: bool,
    pub updates: Vec<Value>,
}

#[derive(Clone)]
pub struct ParallelLoop {
    pub shape: CountedLoop,
    pub accumulators: Vec<Accumulator>,
    /// The small variables in memory that nothing outside it uses.
    pub locals: Vec<Value>,
    /// The accesses that move on by their own size in each iteration, if the inputs have their likely values.
    pub dense: Vec<Value>,
    /// The loads among those that also move with every parallel loop around this one.
    pub read_once: Vec<Value>,
}

/// A `gang`, `worker` or `vector` routine, lifted in place.
pub struct Routine {
    pub function: Function,
    pub level: Level,
    pub plan: ir::Region,
    pub nest: Nest,
}

/// Metadata on a load of memory that nothing in its kernel writes.
pub const UNCHANGING: &str = "gw.unchanging";
/// A note on a load of what other iterations may be writing. All threads that run one iteration need the same value.
pub const RACING: &str = "gw.racing";
/// A note on a truth value that is nearly always false.
pub const SELDOM: &str = "gw.seldom";
/// `T (i64 index)`, with a suffix for each type.
pub const INPUT: &str = "gw.input.";
/// In a control function, `void (ptr host, ptr device, i64 bytes)` and `void (ptr device, ptr host, i64 bytes)`.
pub const READ: &str = "gw.read";
pub const WRITE: &str = "gw.write";
/// In a control function, as [`READ`] with the host address of what is read as a fourth argument. Does nothing
/// where that is the device address too.
pub const FETCH: &str = "gw.fetch";
/// In a control function, `i64 (i64 pointwise, fields...)`, with the fields of each [`gangway_abi::rows::RowSet`].
pub const ROWS_APART: &str = "gw.rows_apart";
/// In a control function, `void (ptr kernel, i1 in_order, inputs...)`.
pub const LAUNCH: &str = "gw.launch";
/// In a control function, `ptr (i64 bytes)` and `void (ptr)`.
pub const TEMPORARY: &str = "gw.temporary";
pub const RELEASE: &str = "gw.release";

impl Body {
    /// Adds an input, and gives its value inside the body.
    pub fn add_input(&mut self, module: &Module, input: Input) -> Value {
        self.inputs.push(input);
        self.read_input(module, self.inputs.len() - 1)
    }

    /// The value of an input, read anew inside the body.
    pub fn read_input(&self, module: &Module, index: usize) -> Value {
        let ty = self.inputs[index].value.ty();
        let name = format!("{INPUT}{ty:?}");
        let function = module.declare(&name, Type::function(ty, &[Type::i64()]));
        for attribute in ["memory", "nounwind", "willreturn", "speculatable"] {
            function.add_attribute(Position::Function, attribute, 0);
        }
        Builder::before(self.function.entry().first_non_phi()).call(function, &[Value::i64(index as i64)])
    }

    /// The calls of [`INPUT`] that are left, with their indices.
    pub fn used_inputs(&self) -> Vec<(usize, Value)> {
        input_calls(self.function)
    }

    pub fn input_of(&self, value: Value) -> Option<&Input> {
        input_index(value).map(|index| &self.inputs[index])
    }
}

pub fn input_index(value: Value) -> Option<usize> {
    value.calls(INPUT).then(|| value.operand(0).as_int())?.map(|index| index as usize)
}

pub fn input_calls(function: Function) -> Vec<(usize, Value)> {
    function.instructions().into_iter().filter_map(|each| Some((input_index(each)?, each))).collect()
}
