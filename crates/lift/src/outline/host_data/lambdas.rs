//! The lambdas that are written inside `host_data`, which name a global, or reach a member through what they capture.
//!
//! A lambda may run later, or on another thread, so it looks up the device address at each use.

use super::way_to_root;
use crate::Unit;
use crate::code::markers::{Scope, is_marker};
use crate::code::memory::constant_offset;
use crate::code::model::{Clause, Extent};
use crate::code::shape::Shape;
use crate::outline::directives::device_address;
use crate::source::variables::{Variable, Variables};
use gangway_abi::entry::DEVICE_ADDRESS;
use gangway_llvm::{Builder, Function, Module, Opcode, Type, Value};
use std::collections::{HashMap, HashSet};

pub fn written_in(unit: &Unit, scope: &Scope, begin: Value) -> Vec<Function> {
    let mut pending = scope.instructions();
    let lines = begin.line()..=pending.iter().map(|each| each.line()).max().unwrap_or(0);
    let is_inside = |function: &Function| {
        let first = || function.instructions().into_iter().map(Value::line).filter(|&line| line > 0).min();
        function.name().starts_with("_ZZ")
            && function.source_name().is_some_and(|name| name.starts_with("operator()"))
            && first().is_some_and(|line| lines.contains(&line))
    };
    let mut lambdas: Vec<Function> = unit.module.functions().into_iter().filter(is_inside).collect();
    // Other files and other instances of a template have the same lines.
    let mut reached = HashSet::from([begin.block().function().value()]);
    while let Some(value) = pending.pop().filter(|_| !lambdas.is_empty()) {
        let parts = match value.as_function() {
            Some(function) => function.instructions(),
            None if value.is_global_variable() => value.initialiser().into_iter().collect(),
            None => value.operands().filter(|operand| operand.is_constant()).collect(),
        };
        pending.extend(parts.into_iter().filter(|&part| reached.insert(part)));
    }
    lambdas.retain(|lambda| reached.contains(&lambda.value()));
    lambdas
}

/// Gives the line of a use that cannot be changed.
pub fn use_device_address(
    unit: &Unit,
    variables: &Variables,
    (lambdas, begin): (&[Function], Value),
    clause: &mut Clause,
    member: Value,
) -> Result<(), u32> {
    let module = unit.module;
    let Some(owner) = owner_of(module, variables, member) else { return Ok(()) };
    let (start, offsets) = variables.path(module, member);
    let (is_held, has_subscripts) = (clause.handle.is_some(), variables.at(module, start).is_none());
    // The address of a global's element is one constant.
    let (global, first) = constant_offset(module, member);
    let bytes = match clause.extent {
        Extent::Bytes(bytes) => bytes.as_int(),
        _ => owner.ty.bytes().filter(|_| matches!(owner.ty.shape(), Shape::Array { .. })).map(|bytes| bytes as i64),
    };
    let is_element = |address: Value| {
        let (root, offset) = constant_offset(module, address);
        root == global && (first..first + bytes.unwrap_or(1)).contains(&offset)
    };
    let mut places = Vec::new();
    for &lambda in lambdas {
        // Finding a function's variables changes it.
        let (copy, twins) = lambda.duplicate("gw.lambda");
        let originals: HashMap<Value, Value> = twins.into_iter().map(|(original, twin)| (twin, original)).collect();
        let mut inner = Variables::gather(unit, copy);
        let captured = captures(module, copy, &owner.name);
        captured.iter().for_each(|&address| inner.add(Variable { address, ..owner.clone() }));
        let is_owner = |root: Value| match owner.address.is_constant() {
            true => root == owner.address,
            false => captured.contains(&root),
        };
        let is_member = |address: Value| {
            let (root, steps) = inner.path(module, address);
            if has_subscripts {
                constant_offset(module, address).1 == constant_offset(module, member).1
                    && inner.at(module, address).is_none()
                    && owner_of(module, &inner, address).is_some_and(|it| is_owner(it.address))
            } else {
                steps == offsets && is_owner(root)
            }
        };
        for user in copy.instructions().into_iter().filter(|&each| !is_for_clause(&inner, each)) {
            let is_use = |&(_, operand): &(usize, Value)| match is_held {
                true => user.is_load() && user.ty().is_pointer() && is_member(operand),
                false if user.is_phi() || !operand.ty().is_pointer() => false,
                false if operand.is_constant() => is_element(operand),
                false => operand.is_gep() && is_member(operand),
            };
            let original = originals.get(&user).filter(|original| original.opcode() == user.opcode());
            places
                .extend(user.operands().enumerate().filter(is_use).filter_map(|(index, _)| Some((*original?, index))));
        }
        copy.value().erase_global();
    }
    let Some(&(first, _)) = places.first() else { return Ok(()) };
    if has_subscripts {
        return Err(first.line());
    }
    // `if` and `if_present` may leave the host's address.
    let is_moved = module.add_global("gw.is_moved", Type::i8(), 0);
    is_moved.set_initialiser(Some(Type::i8().zero()));
    is_moved.internalise();
    let at = Builder::before(begin.block().terminator());
    let shift = at.distance(device_address(module, &at, begin, clause, is_moved), is_moved);
    at.store(at.zext(at.is_nonzero(shift), Type::i8()), is_moved);
    let look_up = |at: Builder, host: Value| at.call_named(module, DEVICE_ADDRESS, Type::ptr(), &[host, is_moved]);
    for (user, index) in places {
        if is_held {
            let device = look_up(Builder::after(user), user);
            user.replace_uses_if(device, |each| each != device);
        } else {
            user.set_operand(index, look_up(Builder::before(user), user.operand(index)));
        }
    }
    Ok(())
}

fn owner_of(module: &Module, variables: &Variables, address: Value) -> Option<Variable> {
    way_to_root(module, variables, address).into_iter().find_map(|each| variables.at(module, each))
}

/// The addresses that [`Variables::gather`] has given a captured variable. A lambda with directives got them earlier.
fn captures(module: &Module, lambda: Function, name: &str) -> Vec<Value> {
    let shape = Variables::as_described(lambda).named("this").map(|ty| ty.shape());
    let Some(Shape::Pointer(closure)) = shape else { return Vec::new() };
    let Shape::Record { members, .. } = closure.shape() else { return Vec::new() };
    let Some(member) = members.iter().find(|it| it.name.trim_start_matches("__") == name) else { return Vec::new() };
    let is_field = |field: &Value| {
        field.is(Opcode::LLVMFreeze) && {
            let (this, offset) = constant_offset(module, field.operand(0));
            offset == member.offset && this.is(Opcode::LLVMFreeze) && this.operand(0).is_argument()
        }
    };
    let fields = lambda.instructions().into_iter().filter(is_field);
    match member.ty.shape() {
        Shape::Reference(_) => {}
        Shape::Pointer(_) if name == "this" => {}
        _ => return fields.collect(),
    }
    fields.flat_map(Value::users).filter(|user| user.is_load()).collect()
}

/// The lambda's own directives take the host's address.
fn is_for_clause(variables: &Variables, user: Value) -> bool {
    is_marker(user)
        || user.is_store() && variables.witnesses.contains_key(&user.operand(1))
        || (user.is_gep() || user.is_load()) && user.users().into_iter().any(|next| is_for_clause(variables, next))
}
