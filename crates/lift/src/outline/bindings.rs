//! Calling type-bound procedures directly.
//!
//! Where the types that a file knows all bind one procedure, its construct gets a version that names that procedure. The
//! host tests the object's type, and runs the construct as it is written for any other. Each version is a construct of its
//! own, so the direct one has the clauses, schedules and deferred waits of a plain call.

use super::extract;
use crate::Unit;
use crate::code::markers::{self, Fragment, Marks, Scope, is_marker};
use crate::code::memory::{Uses, constant_offset, is_block_copy, or_zeros};
use crate::code::shape::{Shape, Ty, descriptor};
use crate::source::variables::{Origin, Variables};
use gangway_abi::data::Action;
use gangway_front::table::{Compute, Construct, Item, Kind, Role};
use gangway_llvm::type_descriptions::{binding, extends, is_description};
use gangway_llvm::{Builder, Cfg, Function, Opcode, Type, Value};
use std::collections::HashMap;

/// A call whose procedure is likely to be known.
struct Guess {
    call: Value,
    procedure: Function,
    /// The descriptions of the types that bind it.
    types: Vec<Value>,
    /// Of the variable that is, or holds, the object.
    name: String,
    /// To the object's descriptor; see [`Variables::path`].
    path: (Value, Vec<i64>),
}

/// The file's constructs with the copies that were made, and the procedures that each direct version names.
pub struct Versions {
    pub constructs: Vec<Construct>,
    pub procedures: HashMap<usize, Vec<String>>,
}

pub fn add_direct_versions(unit: &Unit) -> Versions {
    let mut versions = Versions { constructs: unit.table.constructs.clone(), procedures: HashMap::new() };
    let mut descriptions = unit.module.globals();
    descriptions.retain(|&global| is_description(global));
    let dispatches = |function: &Function| function.instructions().into_iter().any(|each| slot(unit, each).is_some());
    let functions = markers::functions_with_markers(unit.module).into_iter();
    for function in functions.filter(|_| !descriptions.is_empty()).filter(dispatches) {
        let variables = Variables::gather(unit, function);
        for Marks { construct, open, ends, .. } in markers::gather(&Cfg::new(function).order) {
            let (Kind::Compute { kind, .. }, Some(open), &[end]) =
                (&unit.table.constructs[construct].kind, open, &ends[..])
            else {
                continue;
            };
            let fragment = Fragment { entry: open.split_before(), exit: Some(end.split_before()) };
            let scope = fragment.scope();
            let guess = |call: Value| guess(unit, &variables, &descriptions, call);
            let mut guesses: Vec<Guess> = scope.instructions().into_iter().filter_map(guess).collect();
            guesses.retain(|each| is_steady(unit, (*kind, &scope), each));
            // A copy would lack the names of the variables that are declared inside.
            let declares =
                || function.debug_records().iter().any(|record| scope.holds(record.place) && record.place != open);
            if !guesses.is_empty() && !declares() && extract::isolate(fragment) && extract::seal(unit.module, fragment)
            {
                fork(unit, fragment, &guesses, &mut versions.constructs);
                let mut names: Vec<String> = guesses.iter().filter_map(|each| each.procedure.source_name()).collect();
                names.sort();
                names.dedup();
                versions.procedures.insert(construct, names);
            }
        }
    }
    versions
}

/// For a call of a binding: the descriptor that the type is read from, and the offset in the table of bindings.
fn slot(unit: &Unit, call: Value) -> Option<(Value, i64)> {
    let address = |load: Value| load.is_load().then(|| constant_offset(unit.module, load.operand(0)));
    let callee = call.is_call().then(|| call.called_value()).filter(|callee| callee.is(Opcode::LLVMIntToPtr))?;
    let (table, offset) = address(callee.operand(0))?;
    let (copy, _) = address(table).filter(|(copy, _)| copy.is_alloca())?;
    let [fill] = Uses::of(copy).writes[..] else { return None };
    let (object, field) = address(constant_offset(unit.module, is_block_copy(fill).then(|| fill.operand(1))?).0)?;
    (field == type_field()).then_some((object, offset))
}

/// Where a scalar's descriptor has its type.
fn type_field() -> i64 {
    descriptor::bytes(0) as i64
}

fn guess(unit: &Unit, variables: &Variables, descriptions: &[Value], call: Value) -> Option<Guess> {
    let (object, offset) = slot(unit, call)?;
    let Origin::Held(handle) = variables.handle_origin(unit.module, object) else { return None };
    let (root, offsets) = variables.path(unit.module, handle);
    let follow = |ty: Ty, &offset: &i64| match ty.handle_at(offset, "%")?.1.shape() {
        Shape::Pointer(target) | Shape::Descriptor { element: target, rank: 0, .. } => Some(target),
        _ => None,
    };
    let variable = variables.at(unit.module, root)?;
    let declared = offsets.iter().try_fold(variable.ty, follow)?.name();
    let bound = |&description: &Value| Some((description, binding(description, offset)?));
    let candidates = descriptions.iter().filter(|&&each| extends(each, &declared)).filter_map(bound);
    // An abstract type's deferred binding names its interface.
    let has_device_code = |procedure: Function| {
        procedure.ty() == call.called_type()
            && (unit.routines.level(procedure).is_some() || !procedure.is_declaration() && is_simple(procedure))
    };
    let (types, procedures): (Vec<Value>, Vec<Function>) = candidates.filter(|&(_, it)| has_device_code(it)).unzip();
    let procedure = *procedures.first().filter(|&first| procedures.iter().all(|each| each == first))?;
    Some(Guess { call, procedure, types, name: variable.name, path: (root, offsets) })
}

/// With no directive, a procedure may be one that the kernel never gets to, and that cannot run on a device.
fn is_simple(procedure: Function) -> bool {
    let is_fit = |each: Value| !each.is_call() || crate::code::effects::uses(each).is_some() || each.calls("llvm.");
    procedure.instructions().into_iter().all(is_fit)
}

/// Whether the host can read the object's type, and the construct finds the same.
fn is_steady(unit: &Unit, (kind, scope): (Compute, &Scope), guess: &Guess) -> bool {
    let Guess { name, path: (root, offsets), .. } = guess;
    let (uses, items) = (Uses::of(*root), || unit.table.constructs.iter().flat_map(|each| &each.items));
    // A private pointer starts undefined, and a routine may aim it.
    let is_private = |item: &Item| !matches!(item.role, Role::Data(..)) && item.variable.eq_ignore_ascii_case(name);
    let may_change = |&user: &Value| scope.holds(user) && !is_marker(user) && slot(unit, user).is_none();
    // The iterations of a parallel loop cannot all change a shared component.
    let is_component_steady = || {
        kind == Compute::Parallel
            && !items().any(|item| matches!(item.role, Role::Data(Action::DevicePtr, _)))
            && !scope.instructions().iter().any(|each| each.calls("_FortranAPointer"))
    };
    !scope.holds(*root)
        && !items().any(is_private)
        && !uses.writes.iter().any(|&write| scope.holds(write))
        && (kind == Compute::Parallel || !uses.escapes.iter().any(may_change))
        && !uses.escapes.iter().any(|user| may_change(user) && user.calls("_FortranA"))
        && (offsets[..] == [0] || is_component_steady())
}

/// Copies the construct, and takes the original, with direct calls, where the guesses hold.
fn fork(unit: &Unit, fragment: Fragment, guesses: &[Guess], constructs: &mut Vec<Construct>) {
    let (module, Some(last)) = (unit.module, fragment.exit) else { return };
    let Some(join) = last.first_non_phi().next().map(Value::split_before) else { return };
    let scope = Scope::reached(fragment.entry, &[join]);
    let (blocks, values) = scope.copy(&[]);
    let mut temporaries = fragment.entry.function().entry().instructions();
    let named: Vec<Value> = join.function().debug_records().iter().map(|record| record.value).collect();
    temporaries.retain(|&each| each.is_alloca() && !named.contains(&each));
    let copied = Scope::of(scope.blocks.iter().map(|block| blocks[block]).collect());
    for temporary in temporaries {
        if temporary.is_used() && temporary.users().into_iter().all(|user| scope.holds(user) || copied.holds(user)) {
            copied.replace_uses(temporary, Builder::before(temporary).copy(temporary));
        }
    }
    let mut numbers = HashMap::new();
    for marker in scope.instructions().into_iter().filter(|&each| is_marker(each)) {
        let old = marker.operand(0).as_int().unwrap_or(0) as usize;
        let new = *numbers.entry(old).or_insert_with(|| {
            constructs.push(constructs[old].clone());
            constructs.len() - 1
        });
        values[&marker].set_operand(0, Value::i64(new as i64));
    }
    for &new in numbers.values() {
        if let Kind::Loop(each) = &mut constructs[new].kind {
            each.combined_with = each.combined_with.map(|old| numbers[&old]);
        }
    }

    let jump = fragment.entry.predecessors()[0].terminator();
    let (at, mut holds) = (Builder::before(jump), Value::bool(true));
    for Guess { call, procedure, types, path: (root, offsets), .. } in guesses {
        // Any of the pointers may be null, and the variable absent.
        let read = |base: Value, offset: i64| {
            let address = at.select(at.is_nonzero(base), at.offset_by(base, offset), Value::null());
            at.load(Type::ptr(), or_zeros(module, &at, address))
        };
        let Some((last, way)) = offsets.split_last() else { continue };
        let found = read(way.iter().fold(*root, |base, &offset| read(base, offset)), last + type_field());
        holds = at.and(holds, types.iter().fold(Value::bool(false), |any, &each| at.or(any, at.eq(found, each))));
        let callee = call.called_value();
        call.set_callee(*procedure);
        erase_lookup(callee);
    }
    at.branch(holds, fragment.entry, blocks[&fragment.entry]);
    jump.erase();
}

/// Erases what only served to find a binding, the copy of its table's descriptor included.
fn erase_lookup(value: Value) {
    let is_unread_copy = value.is_alloca() && matches!(value.users()[..], [fill] if is_block_copy(fill));
    let dead = if is_unread_copy { value.users()[0] } else { value };
    if is_unread_copy || !dead.is_alloca() && dead.is_instruction() && dead.is_trivially_dead() {
        let source = dead.operand(usize::from(is_unread_copy));
        dead.erase();
        erase_lookup(source);
    }
}
