//! What device code may meet in objects that the host made: functions, virtual tables and Fortran's types.
//!
//! Such an object holds their host addresses. Each is registered under an identity, by which the link step's code
//! recognises it; see [`neutral::TARGET`].

use super::HostGlobal;
use gangway_inspect::Unit;
use gangway_inspect::source::objects::assignments;
use gangway_inspect::source::objects::steps::type_steps;
use gangway_link::{is_indirect, neutral};
use gangway_llvm::type_descriptions;
use gangway_llvm::{Builder, Function, Linkage, Module, Type, Value};
use std::collections::HashSet;

fn is_virtual_table(global: Value) -> bool {
    let name = global.name();
    name.starts_with("_ZTV")
        && !["_ZTVS", "_ZTVNS", "_ZTVN9__gnu", "_ZTVN10__cxxabiv1"].iter().any(|it| name.starts_with(it))
}

fn instructions(reached: &[Value]) -> Vec<Value> {
    reached.iter().filter_map(|each| each.as_function()).flat_map(Function::instructions).collect()
}

/// Whether the code gives Flang's library a descriptor whose derived type matters.
fn asks_for_types(unit: &Unit, code: &[Value]) -> bool {
    code.iter().any(|&call| {
        let takes_derived = |entry: &&str| {
            call.calls(entry)
                && !call
                    .arguments()
                    .into_iter()
                    .take(2)
                    .any(|each| assignments::is_of_intrinsic_type(unit.module, each))
        };
        ["_FortranAClassIs", "_FortranASameTypeAs", "_FortranAExtendsTypeOf"].iter().any(|test| call.calls(test))
            || [
                "_FortranAAssign",
                "_FortranADestroy",
                "_FortranAInitialize",
                "_FortranAAllocatable",
                "_FortranAMoveAlloc",
                "_FortranAPointerAllocate",
                "_FortranAPointerDeallocate",
            ]
            .iter()
            .any(takes_derived)
    })
}

/// Whether the file's code puts this constant, or one that holds it, in a descriptor.
fn is_in_code(constant: Value) -> bool {
    constant.users().into_iter().any(|user| user.is_instruction() || !user.is_global() && is_in_code(user))
}

/// The file's own targets. `reached` is what its device code leads to.
pub fn find(unit: &Unit, reached: &[Value]) -> Vec<Value> {
    let code = instructions(reached);
    let called: HashSet<Type> = code.iter().filter(|&&each| is_indirect(each)).map(|call| call.called_type()).collect();
    let asks_for_types = asks_for_types(unit, &code);
    let reached: HashSet<Value> = reached.iter().copied().collect();
    let is_wanted_table = |&table: &Value| {
        let is_description = type_descriptions::is_description(table) && !table.name().contains("__fortran_");
        (is_description || is_virtual_table(table))
            && table.initialiser().is_some()
            && (!called.is_empty()
                || is_description && (asks_for_types || reached.contains(&table))
                || holds_routine(unit, table, 0))
    };
    let is_wanted_function = |function: &Function| {
        let passes_on = |user: Value| user.callee() != Some(*function) && !user.calls("__kmpc_");
        let is_own_choice = || called.contains(&function.ty()) && function.value().users().into_iter().any(passes_on);
        let is_seq_routine = unit.routines.level(*function) == Some(gangway_directives::Level::Seq);
        let has_code = !function.is_declaration() || gangway_ir::library::real_function(&function.name()).is_some();
        has_code && !unit.routines.is_bound(*function) && (is_seq_routine || is_own_choice())
    };
    let functions = unit.module.functions().into_iter().filter(is_wanted_function).map(Function::value);
    unit.module.globals().into_iter().filter(is_wanted_table).chain(functions).collect()
}

/// Looks into a virtual table, or through a description into its table of bindings.
fn holds_routine(unit: &Unit, constant: Value, tables: usize) -> bool {
    match constant.as_function() {
        Some(function) => unit.routines.level(function).is_some(),
        None if constant.is_global() => {
            tables < 2 && constant.initialiser().is_some_and(|it| holds_routine(unit, it, tables + 1))
        }
        None => constant.operands().any(|each| holds_routine(unit, each, tables)),
    }
}

/// Gives the library's name for the assignments that may allocate components.
pub fn name_own_assignments(device: &Module) {
    for call in device.function("_FortranAAssign").into_iter().flat_map(Function::call_sites) {
        if assignments::is_to_own_variable(device, call) {
            call.set_callee(device.declare("_FortranAAssignOwn", call.called_type()));
        }
    }
}

/// Adds the list of `targets`, which are the host module's, to the device module.
pub fn list(unit: &Unit, device: &Module, targets: &[Value], reached: &[Value], unit_key: &str) -> Vec<HostGlobal> {
    if targets.is_empty() {
        return Vec::new();
    }
    let list = device.add_function(&format!("{}{unit_key}", neutral::TARGETS), Type::function(Type::void(), &[]));
    list.set_property(neutral::ROUTINE_ATTRIBUTE, "seq");
    list.value().set_linkage(Linkage::LLVMExternalLinkage);
    let at = Builder::before(Builder::at_end(list.append_block()).ret(None));
    let asks_for_types = asks_for_types(unit, &instructions(reached));
    let entry = |&address: &Value| {
        let name = address.name();
        let twin = device.global(&name).or_else(|| device.function(&name).map(Function::value))?;
        let own = if address.is_local_to_file() { unit_key } else { "" };
        let key = format!("{}{name}.{own}", gangway_abi::IDENTITY_PREFIX);
        let is_made_here = type_descriptions::is_description(twin)
            && asks_for_types
            && (reached.contains(&address) || is_in_code(address));
        let steps = is_made_here.then(|| type_steps(device, twin, neutral::has_no_procedures(twin))).flatten();
        let arguments = [twin, device.add_global(&key, Type::i8(), 0), steps.map_or(Value::null(), Function::value)];
        at.call_named(device, neutral::TARGET, Type::void(), &arguments);
        Some(HostGlobal { key, name, address })
    };
    targets.iter().filter_map(entry).collect()
}
