//! Whether a pure routine of another file uses an array as scratch space, or sets only its caller's own part of it.
//!
//! `do concurrent` must copy the one for each iteration, and cannot afford to copy the other. Only the routine's code
//! tells them apart, so its file exports words which the caller reads before the launch: for each argument, one for each
//! number of pointers followed from it. A word is zero unless the routine stores there. Then it has the top bit, and a
//! bit for each other argument that the address of some such store does not depend on. The bit below the top one says
//! that it may read back what it has stored.

use crate::Unit;
use crate::code::markers::Scope;
use crate::code::memory::{Uses, base_of, or_zeros, written_address};
use crate::code::routines::names;
use crate::code::slope::dependents;
use gangway_directives::Diagnostic;
use gangway_llvm::{Builder, Function, Linkage, Module, Type, Value};

const STORES: i64 = i64::MIN;
const READS_BACK: i64 = 1 << 62;
const MOST_ARGUMENTS: usize = 62;
/// The argument, what a descriptor describes, and the components of that.
const DEPTHS: usize = 3;

/// A call that is given an array.
pub struct Use {
    pub callee: Function,
    pub position: usize,
    pub has_descriptor: bool,
    /// For each index of the loop, a bit for each argument that may change with it.
    pub varying: Vec<i64>,
}

impl Use {
    /// `user` gives the call an address in `pointer`'s data: it is the call, or stores the address in a descriptor.
    pub fn of(call: Value, user: Value, pointer: Value) -> Option<Self> {
        let given = if user.is_store() { base_of(user.operand(1)) } else { pointer };
        let position = call.arguments().iter().position(|&argument| base_of(argument) == given)?;
        Some(Self { callee: call.callee()?, position, has_descriptor: given != pointer, varying: Vec::new() })
    }

    /// Zero for a routine that exports nothing.
    fn word(&self, module: &Module, at: &Builder, in_components: bool) -> Value {
        let (name, count) = (symbol(self.callee), self.callee.parameters().len());
        if count > MOST_ARGUMENTS {
            return Value::i64(0);
        }
        let table = module.global(&name).unwrap_or_else(|| {
            let table = module.add_global(&name, Type::i64().array((DEPTHS * count) as u64), 0);
            table.set_linkage(Linkage::LLVMExternalWeakLinkage);
            table.set_constant(true);
            table
        });
        let index = DEPTHS * self.position + usize::from(self.has_descriptor) + usize::from(in_components);
        let table = at.freeze(table);
        let address = at.select(at.is_nonzero(table), at.offset_by(table, 8 * index as i64), Value::null());
        at.load(Type::i64(), or_zeros(module, at, address))
    }

    /// Whether the routine stores to the array, and it or, with `is_read_later`, its caller may read that back.
    pub fn is_read_back(&self, module: &Module, at: &Builder, is_read_later: bool) -> Value {
        let wanted = Value::i64(if is_read_later { STORES } else { READS_BACK });
        at.is_nonzero(at.and(self.word(module, at, false), wanted))
    }
}

fn symbol(function: Function) -> String {
    format!("__gw_stores.{}", function.name())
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
    for &function in unit.routines.all().iter().filter(is_wanted) {
        let (copy, _) = function.duplicate("gw.trial");
        if simplify(copy).is_ok() {
            let table = unit.module.add_constant(&symbol(function), Value::structure(&words(copy)));
            table.set_linkage(Linkage::LLVMWeakODRLinkage);
        }
        copy.value().erase_global();
    }
}

fn words(function: Function) -> Vec<Value> {
    let (whole, parameters) = (Scope::of(function.blocks()), function.parameters());
    // What passes through a call or a local may come from any argument.
    let is_opaque =
        |each: &Value| each.is_call() && each.may_read() || each.is_load() && base_of(each.operand(0)).is_alloca();
    let opaque: Vec<Value> = whole.instructions().into_iter().filter(is_opaque).collect();
    let following: Vec<_> =
        parameters.iter().map(|&each| dependents(&whole, opaque.iter().copied().chain([each]))).collect();
    let independent_of = |address: Value| {
        let others = following.iter().enumerate().filter(|(_, values)| !values.contains(&address));
        others.fold(STORES, |word, (position, _)| word | 1 << position)
    };
    let mut words = Vec::new();
    for &parameter in &parameters {
        let mut pointers = vec![parameter];
        for _ in 0..DEPTHS {
            let uses: Vec<Uses> = pointers.into_iter().map(Uses::of).collect();
            let stored = uses.iter().flat_map(|each| &each.writes).filter_map(|&write| written_address(write));
            let reads = || uses.iter().flat_map(|each| &each.reads);
            // What it reads before it stores is no scratch space.
            let sets_first = |address: Value| !reads().any(|read| read.is_load() && read.operand(0) == address);
            let is_read = reads().next().is_some() || uses.iter().any(|each| !each.escapes.is_empty());
            let word =
                |address: Value| independent_of(address) | (i64::from(is_read && sets_first(address)) * READS_BACK);
            words.push(Value::i64(stored.map(word).fold(0, |all, word| all | word)));
            pointers = uses.into_iter().flat_map(|each| each.reads).collect();
            pointers.retain(|read| read.is_load() && read.ty().is_pointer());
        }
    }
    words
}

/// Whether several iterations would store to the same elements, or with `in_components` to the same elements of
/// allocatable components. False for a routine that exports nothing.
pub fn is_scratch(module: &Module, at: &Builder, uses: &[Use], in_components: bool) -> Value {
    let mut any = Value::bool(false);
    for each in uses {
        let word = each.word(module, at, in_components);
        for wanted in each.varying.iter().map(|bits| Value::i64(bits & !(1 << each.position) | STORES)) {
            any = at.or(any, at.eq(at.and(word, wanted), wanted));
        }
    }
    any
}
