//! Whether a pure routine of another file uses an array as scratch space, or sets only its caller's own part of it.
//!
//! `do concurrent` must copy the one for each iteration, and cannot afford to copy the other. Only the routine's code
//! tells them apart, so its file exports words which the caller reads before the launch: for each argument, one for each
//! number of pointers followed from it. A word is zero unless the routine stores there. Then it has the top bit, and a
//! bit for each other argument that the address of some such store does not depend on.

use crate::Unit;
use crate::code::markers::Scope;
use crate::code::memory::{Uses, base_of, written_address};
use crate::code::routines::names;
use crate::code::slope::dependents;
use gangway_directives::Diagnostic;
use gangway_llvm::{Builder, Function, Linkage, Module, Type, Value};

const STORES: i64 = i64::MIN;
const MOST_ARGUMENTS: usize = 63;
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
            words.push(Value::i64(stored.map(independent_of).fold(0, |all, word| all | word)));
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
    for Use { callee, position, has_descriptor, varying } in
        uses.iter().filter(|each| each.callee.parameters().len() <= MOST_ARGUMENTS)
    {
        let table = module.global(&symbol(*callee)).unwrap_or_else(|| {
            let table =
                module.add_global(&symbol(*callee), Type::i64().array((DEPTHS * callee.parameters().len()) as u64), 0);
            table.set_linkage(Linkage::LLVMExternalWeakLinkage);
            table.set_constant(true);
            table
        });
        let (table, index) =
            (at.freeze(table), DEPTHS * position + usize::from(*has_descriptor) + usize::from(in_components));
        let address = at.select(at.is_nonzero(table), at.offset_by(table, 8 * index as i64), Value::null());
        let word = at.load(Type::i64(), crate::code::memory::or_zeros(module, at, address));
        for wanted in varying.iter().map(|bits| Value::i64(bits & !(1 << position) | STORES)) {
            any = at.or(any, at.eq(at.and(word, wanted), wanted));
        }
    }
    any
}
