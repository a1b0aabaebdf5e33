//! Writing the chosen guards into a function.

mod runs;

use gangway_abi::entry::resident;
use gangway_inspect::Unit;
use gangway_inspect::code::memory::base_of;
use gangway_lift::describe::host::callees::Callees;
use gangway_lift::describe::host::effects::{Access, Reach};
use gangway_lift::describe::host::outline::{File, Guard, Outline, Site};
use gangway_llvm::{Builder, Function, Module, Position, Type, Value};
use gangway_plan::residency::{Choice, choose};
use std::collections::HashSet;

/// How a function comes by resident data, besides from its own sites.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Entry {
    Alone,
    /// From those callers that announce it.
    Shared,
    /// It is a guarded copy, which only guarded code calls.
    Guarded,
}

struct Writer<'a> {
    module: &'a Module,
    /// A local that is false once nothing is resident, so that guards cost little on devices that share memory.
    holds: Value,
}

pub fn insert(unit: &Unit, callees: &mut Callees, outline: &Outline, choice: &Choice, entry: Entry) {
    if choice.sites.is_empty() && choice.guards.is_empty() && entry == Entry::Alone {
        return;
    }
    let (module, function) = (unit.module, outline.function);
    let start = Builder::before(gather_locals(function));
    let runs = runs::find(module, outline, choice);
    let writer = Writer { module, holds: start.local(Type::i1()) };
    let caller_guards = match entry {
        Entry::Shared => start.is_nonzero(start.call_named(module, resident::CALLER_GUARDS, Type::i64(), &[])),
        _ => Value::bool(entry == Entry::Guarded),
    };
    start.store(caller_guards, writer.holds);
    writer.expose_parameters(&start, function, entry);
    for run in &runs {
        let at = Builder::before(run.place);
        writer.guard(&at, &run.accesses(&at));
    }
    let joined = runs.into_iter().flat_map(|run| run.guards).collect();
    for &guard in choice.guards.difference(&joined) {
        match &outline.guards[guard] {
            Guard::Before(place, accesses) => writer.guard(&Builder::before(*place), accesses),
            Guard::Inside(call) => {
                call.callee().inspect(|&callee| call.set_callee(guarded_copy(unit, callees, callee)));
                forget_promises(*call);
            }
            Guard::Return(_, _) if entry == Entry::Guarded => {}
            Guard::Return(place, locals) => {
                let at = Builder::before(*place);
                at.when(at.not(caller_guards), || writer.guard(&at, &[Access::unknown(*place)]));
                writer.guard(&at, if entry == Entry::Shared { locals } else { &[] });
            }
        }
    }
    choice.sites.iter().for_each(|&site| writer.mark(&outline.sites[site]));
}

/// Moves the locals of a fixed size ahead of all else, since splitting the entry block would make them dynamic. Gives
/// the first other instruction.
fn gather_locals(function: Function) -> Value {
    let instructions = function.entry().instructions();
    let is_static = |each: &Value| each.is_alloca() && each.operand(0).is_constant();
    let first = instructions.iter().position(|each| !is_static(each)).expect("a block has a terminator");
    instructions[first..].iter().copied().filter(is_static).for_each(|local| local.move_before(instructions[first]));
    instructions[first]
}

fn guarded_copy(unit: &Unit, callees: &mut Callees, function: Function) -> Function {
    if let Some(&copy) = callees.guarded.get(&function) {
        return copy;
    }
    let (copy, _) = function.duplicate(&format!("{}.guarded", function.name()));
    copy.value().internalise();
    callees.guarded.insert(function, copy);
    let file = File { unit, directives: &[], traced: &HashSet::new(), keepers: &HashSet::new(), keeps_data: false };
    let outline = Outline::of(file, callees, copy);
    insert(unit, callees, &outline, &choose(&outline.blocks, true), Entry::Guarded);
    copy
}

/// A call that now reaches guards may write any memory.
fn forget_promises(call: Value) {
    call.remove_call_attribute(Position::Function, "memory");
    for index in 0..call.arguments().len() {
        POINTER_PROMISES.iter().for_each(|name| call.remove_call_attribute(Position::Parameter(index), name));
    }
}

const POINTER_PROMISES: [&str; 3] = ["captures", "readonly", "writeonly"];

impl Writer<'_> {
    /// LLVM moves the accesses through a `noalias` parameter across any call, guards too, until its address escapes.
    fn expose_parameters(&self, at: &Builder, function: Function, entry: Entry) {
        function.remove_attribute(Position::Function, "memory");
        let mut exclusive = Vec::new();
        for (index, address) in function.parameters().into_iter().enumerate() {
            POINTER_PROMISES.iter().for_each(|name| function.remove_attribute(Position::Parameter(index), name));
            if entry != Entry::Alone && function.has_attribute(Position::Parameter(index), "noalias") {
                let reach = Reach::Bytes { address, count: Value::i64(0) };
                exclusive.push(Access { reach, writes: false, ..Access::unknown(address) });
            }
        }
        self.guard(at, &exclusive);
    }

    fn guard(&self, at: &Builder, accesses: &[Access]) {
        let touch = |access: &Access| {
            let writes = Value::i64(access.writes.into());
            let (name, arguments) = match access.reach {
                Reach::Bytes { address, count } => {
                    (resident::TOUCH, vec![address, at.zext(count, Type::i64()), writes])
                }
                Reach::Anything => (resident::TOUCH, vec![Value::null(), Value::i64(-1), writes]),
                Reach::Stream(stream) => (resident::TOUCH_STREAM, vec![stream]),
                Reach::Described(descriptor) => (resident::TOUCH_DESCRIBED, vec![descriptor, writes]),
            };
            at.store(at.is_nonzero(at.call_named(self.module, name, Type::i64(), &arguments)), self.holds);
        };
        if !accesses.is_empty() {
            at.when(at.load(Type::i1(), self.holds), || accesses.iter().for_each(touch));
        }
    }

    fn mark(&self, site: &Site) {
        match site {
            Site::Call(call) => {
                let at = Builder::before(*call);
                at.store(Value::bool(true), self.holds);
                at.call_named(self.module, resident::GUARDED_CALL, Type::void(), &[]);
                forget_promises(*call);
            }
            Site::Construct { begin, ends, inside, .. } => {
                self.guard(&Builder::before(*begin), inside);
                // A copy that the host wrote to while it was present must not be kept as if it were the host's.
                let writes: Vec<Access> = inside.iter().copied().filter(|access| access.writes).collect();
                for at in ends.iter().map(|&end| Builder::after(end)) {
                    at.store(Value::bool(true), self.holds);
                    self.guard(&at, &writes);
                }
            }
        }
    }
}

/// Hands over the launches that are held back.
pub fn flush_at(unit: &Unit, places: &[Value]) {
    places
        .iter()
        .for_each(|&place| _ = Builder::before(place).call_named(unit.module, resident::FLUSH, Type::void(), &[]));
}

/// Guards the stores with which a `kernels` construct hands back its scalars, which a held launch may be yet to read.
pub fn guard_stores(module: &Module, control: Function) {
    for store in control.instructions().into_iter().filter(|each| each.is_store()) {
        let Some((address, ty)) = store.accessed().filter(|&(address, _)| !base_of(address).is_alloca()) else {
            continue;
        };
        let arguments = [address, Value::i64(module.stored_size_of(ty) as i64), Value::i64(1)];
        Builder::before(store).call_named(module, resident::TOUCH, Type::i64(), &arguments);
    }
}
