//! Whether a pure routine of another file uses an array as scratch space, or sets only its caller's own part of it.
//!
//! `do concurrent` must copy the one for each iteration, and cannot afford to copy the other. Only the routine's code
//! tells them apart, so its file exports a [table](gangway_abi::stores) which the caller consults before the launch.

use super::concurrent::writers;
use crate::Unit;
use crate::code::effects::may_use_globals;
use crate::code::markers::Scope;
use crate::code::memory::{Uses, base_of, is_block_copy, written_address};
use crate::code::routines::names;
use crate::code::slope::dependents;
use gangway_abi::{entry, stores};
use gangway_directives::Diagnostic;
use gangway_front::table::Kind;
use gangway_llvm::{Builder, Function, Linkage, Module, Type, Value};
use std::collections::HashSet;

const MOST_ARGUMENTS: usize = 64;
/// Deeper data counts as being this deep.
const MOST_DEPTH: i64 = 32;

/// The data that a question is about, as a set of depths from the address that a call is given.
#[derive(Clone, Copy)]
pub enum Reach {
    Own = 1,
    Components = !1,
    All = !0,
}

/// A call that is given an array.
pub struct Use {
    pub call: Value,
    pub position: usize,
    pub has_descriptor: bool,
    /// For each index of the loop, a bit for each argument that may change with it.
    pub varying: Vec<i64>,
}

impl Use {
    /// `user` gives the call an address in `pointer`'s data: it is the call, or stores the address in a descriptor.
    /// `None` for a function too, since a pure one changes no argument.
    pub fn of(call: Value, user: Value, pointer: Value) -> Option<Self> {
        let given = if user.is_store() { base_of(user.operand(1)) } else { pointer };
        let position = call.arguments().iter().position(|&argument| base_of(argument) == given)?;
        let may_have_table = call.ty() == Type::void() && call.arguments().len() <= MOST_ARGUMENTS;
        may_have_table.then(|| Self { call, position, has_descriptor: given != pointer, varying: Vec::new() })
    }

    /// A call through a pointer or a binding may do what any such routine with as many arguments does.
    fn table(&self, module: &Module) -> Value {
        let Some(callee) = self.call.callee() else {
            let section = section_of_targets(self.call.arguments().len());
            let ends = ["start", "stop"].map(|end| weak_constant(module, &format!("__{end}_{section}"), Type::i8()));
            return module.add_constant("gw.stores", Value::structure(&ends));
        };
        table_of(module, callee)
    }

    /// Whether the routine's answer has a bit. False for a routine that exports nothing.
    fn has(&self, module: &Module, at: &Builder, bit: u64, reach: Reach, varying: i64) -> Value {
        let numbers = [self.position as i64, (reach as i64) << u32::from(self.has_descriptor), varying].map(Value::i64);
        let arguments = [&[self.table(module)], &numbers[..]].concat();
        at.is_nonzero(at.and(at.call_named(module, entry::STORES, Type::i64(), &arguments), Value::i64(bit as i64)))
    }

    /// Whether the routine stores to the array, and it or, with `is_read_later`, its caller may read that back.
    pub fn is_read_back(&self, module: &Module, at: &Builder, is_read_later: bool) -> Value {
        self.has(module, at, if is_read_later { stores::STORES } else { stores::READS_BACK }, Reach::Own, 0)
    }
}

/// Whether several iterations would store to the same elements.
pub fn is_scratch(module: &Module, at: &Builder, uses: &[Use], reach: Reach) -> Value {
    let tests = uses.iter().flat_map(|each| each.varying.iter().map(move |&varying| (each, varying)));
    tests.fold(Value::bool(false), |any, (each, varying)| {
        at.or(any, each.has(module, at, stores::REPEATS, reach, varying))
    })
}

/// Whether an argument, or the local variable that it points to, is among these values or set from them.
pub fn changes_with(argument: Value, values: &HashSet<Value>) -> bool {
    values.contains(&argument) || argument.is_alloca() && Uses::of(argument).writes.iter().any(|it| values.contains(it))
}

fn is_target(function: Function) -> bool {
    function.call_sites().len() < function.value().users().len()
}

/// The linker joins the rows of all files' routines there.
fn section_of_targets(arguments: usize) -> String {
    format!("gw_stores_{arguments}")
}

fn table_of(module: &Module, function: Function) -> Value {
    weak_constant(module, &format!("__gw_stores.{}", function.name()), Type::structure(&[Type::ptr(), Type::ptr()]))
}

/// Null in a program where no file defines it.
fn weak_constant(module: &Module, name: &str, ty: Type) -> Value {
    module.global(name).unwrap_or_else(|| {
        let global = module.add_global(name, ty, 0);
        global.set_linkage(Linkage::LLVMExternalWeakLinkage);
        global.set_constant(true);
        global
    })
}

/// `simplify` inlines a function's callees and puts its variables in registers.
pub fn export(unit: &Unit, simplify: impl Fn(Function) -> Result<(), Diagnostic>) {
    let is_wanted = |function: &&Function| {
        !function.is_declaration()
            && !function.value().is_local_to_file()
            && function.result_type() == Type::void()
            && function.parameters().len() <= MOST_ARGUMENTS
            && unit.table.pure_procedures.contains(&names(**function, unit.table.language).1)
    };
    // A target in the loop's own file needs no directive.
    let has_loops = unit.table.constructs.iter().any(|each| matches!(&each.kind, Kind::Loop(it) if it.is_concurrent));
    let mut functions = unit.module.functions();
    functions.retain(|function| unit.routines.all().contains(function) || has_loops && is_target(*function));
    for &function in functions.iter().filter(is_wanted) {
        let (copy, _) = function.duplicate("gw.trial");
        if simplify(copy).is_ok() {
            let (table, start) = (table_of(unit.module, function), list(unit.module, &rows(unit.module, copy))[0]);
            let is_empty = unit.module.size_of(start.global_type()) == 0;
            if is_target(function) && !is_empty {
                start.set_section(&section_of_targets(function.parameters().len()));
                // All its parts must be alike to the linker, with or without addresses in them.
                start.set_constant(false);
            }
            let end = start.constant_plus(unit.module.size_of(start.global_type()) as i64);
            table.set_initialiser(Some(Value::structure(&[start, end])));
            table.set_linkage(Linkage::LLVMWeakODRLinkage);
        }
        copy.value().erase_global();
    }
}

/// The address of these constants, and their number.
fn list(module: &Module, values: &[Value]) -> [Value; 2] {
    [module.add_constant("gw.stores", Value::structure(values)).aligned(8), Value::i64(values.len() as i64)]
}

fn rows(module: &Module, function: Function) -> Vec<Value> {
    let (whole, parameters) = (Scope::of(function.blocks()), function.parameters());
    // What passes through a call or a local may come from any argument.
    let is_opaque =
        |each: &Value| each.is_call() && each.may_read() || each.is_load() && base_of(each.operand(0)).is_alloca();
    let opaque: Vec<Value> = whole.instructions().into_iter().filter(is_opaque).collect();
    let following: Vec<_> =
        parameters.iter().map(|&each| dependents(&whole, opaque.iter().copied().chain([each]))).collect();
    let follows = |value: Value| {
        let bits = following.iter().zip(0..).map(|(values, bit)| i64::from(changes_with(value, values)) << bit);
        Value::i64(bits.sum())
    };
    let describe = |call: Value, given: Use| {
        let [all, count] = list(module, &call.arguments().into_iter().map(follows).collect::<Vec<_>>());
        let [argument, depth] = [given.position as i64, given.has_descriptor.into()].map(Value::i64);
        list(module, &[given.table(module), argument, depth, all, count])[0]
    };
    let mut rows = Vec::new();
    for (&parameter, argument) in parameters.iter().zip(0..) {
        for (pointers, depth) in levels_behind(parameter).into_iter().zip(0..) {
            let uses: Vec<Uses> = pointers.iter().map(|&pointer| Uses::of(pointer)).collect();
            let reads = || uses.iter().flat_map(|each| &each.reads);
            let mut add = |address: Value, depth: i64, is_read: bool, call: Value| {
                let [argument, depth, is_read] = [argument, MOST_DEPTH.min(depth), is_read.into()].map(Value::i64);
                let row = Value::structure(&[argument, depth, follows(address), is_read, call]);
                rows.extend((!rows.contains(&row)).then_some(row));
            };
            let escapes = pointers.iter().zip(&uses).flat_map(|(&pointer, uses)| {
                let users = uses.escapes.iter().filter(|user| user.is_call() || user.is_store());
                users.flat_map(move |&user| writers(user, pointer).into_iter().map(move |call| (call, user, pointer)))
            });
            let calls: Vec<_> = escapes.filter(|(call, ..)| call.is_call()).collect();
            let is_read = reads().next().is_some() || uses.iter().any(|each| !each.escapes.is_empty());
            // A copy of a descriptor is the routine's own.
            let shared = pointers.iter().zip(&uses).filter(|(pointer, _)| !pointer.is_alloca());
            for address in shared.flat_map(|(_, uses)| &uses.writes).filter_map(|&write| written_address(write)) {
                // What it reads before it stores is no scratch space.
                let sets_first = !reads().any(|read| read.is_load() && read.operand(0) == address);
                add(address, depth, is_read && sets_first, Value::null());
            }
            for &(call, user, pointer) in &calls {
                let is_read = reads().next().is_some() || calls.iter().any(|&(other, ..)| other != call);
                let given = Use::of(call, user, pointer).filter(|_| may_use_globals(call));
                if let Some(given) = given {
                    let address = if user.is_store() { user.operand(0) } else { call.operand(given.position) };
                    add(address, depth, is_read, describe(call, given));
                } else if call.calls("_FortranAAssign") && user.is_store() {
                    add(user.operand(0), depth, is_read, Value::null());
                } else if call.calls("_FortranAAssign") && base_of(call.operand(0)) == pointer {
                    add(call.operand(0), depth + 1, true, Value::null());
                }
            }
        }
    }
    rows
}

/// A pointer, then those that are read through it, and so on. A level also has the locals that get copies of its data.
pub fn levels_behind(pointer: Value) -> Vec<Vec<Value>> {
    let (mut levels, mut level, mut seen) = (Vec::new(), vec![pointer], HashSet::new());
    while !level.is_empty() {
        let (mut next, mut done) = (Vec::new(), 0);
        while let Some(&holder) = level.get(done) {
            done += 1;
            for read in Uses::of(holder).reads {
                if read.is_load() && read.ty().is_pointer() && seen.insert(read) {
                    next.push(read);
                } else if is_block_copy(read) && read.operand(0).is_alloca() && seen.insert(read.operand(0)) {
                    level.push(read.operand(0));
                }
            }
        }
        levels.push(std::mem::replace(&mut level, next));
    }
    levels
}
