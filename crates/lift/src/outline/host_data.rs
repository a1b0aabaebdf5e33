//! `host_data` and its OpenMP kin: host code that sees device addresses.

mod lambdas;

use super::directives::device_address;
use super::extract;
use crate::Unit;
use crate::code::markers::{Fragment, Scope};
use crate::code::memory::{base_of, is_block_copy};
use crate::code::model::{Clause, Directive, Extent};
use crate::source::variables::{Origin, Variables, present_choice};
use crate::source::{items, references};
use gangway_abi::data::flag;
use gangway_directives::{Diagnostic, Dialect, Span};
use gangway_llvm::{Builder, Module, Opcode, Type, Value};
use std::collections::HashMap;

pub fn use_device_addresses(
    unit: &Unit,
    variables: &mut Variables,
    directive: &mut Directive,
    named: &HashMap<Value, usize>,
) -> Result<(), Diagnostic> {
    let (module, begin) = (unit.module, directive.begin);
    let fragment = Fragment::between(begin, directive.ends.first().copied());
    extract::seal(unit.module, fragment);
    let scope = fragment.normal_scope();
    variables.forget_inner_associations(&scope);
    let at = Builder::before(begin.block().terminator());
    let is_openmp = unit.table.constructs[directive.construct].dialect == Dialect::OpenMp;
    // `use_device_ptr` of a `type(c_ptr)` means what it points to, so the region gets a copy of the variable.
    let mut c_pointers = HashMap::new();
    for (index, clause) in directive.clauses.iter_mut().enumerate().filter(|_| is_openmp) {
        if variables.at(module, clause.base).is_some_and(|variable| variable.ty.is_c_ptr()) {
            let (target, copy) = (Builder::before(begin).load(Type::ptr(), clause.base), at.local(Type::ptr()));
            let kind = (clause.action, clause.flags | flag::BARE_POINTER);
            *clause = Clause::implicit(clause.text.clone(), kind, target, Extent::Bytes(Value::i64(0)));
            at.store(device_address(module, &at, begin, clause, target), copy);
            variables.declarations.insert(copy, at.freeze(Type::i1().undef()));
            c_pointers.insert(index, copy);
        }
    }
    // An inner clause finds a variable through a descriptor, which must hold the very address that the code uses.
    let mut moved = HashMap::new();
    for reference in references::collect(unit, variables, &scope) {
        if let Some(&index) = named.get(&reference.origin.address()) {
            if let Some(&copy) = c_pointers.get(&index) {
                references::rebind(unit, variables, &scope, &at, &reference, |_| copy);
                continue;
            }
            let data = reference.is_descriptor().then(|| variables.descriptor_data(reference.value)).flatten();
            references::rebind(unit, variables, &scope, &at, &reference, |host| {
                let host = data.filter(|&data| Origin::Direct(data) == reference.origin).unwrap_or(host);
                let clause = &mut directive.clauses[index];
                *moved.entry(host).or_insert_with(|| device_address(module, &at, begin, clause, host))
            });
        }
    }
    // A member of `this` has a plain name too.
    let is_variable = |address: Value| unit.is_fortran() || variables.at(module, address).is_some();
    let is_done = |index: &usize| named.iter().any(|(&address, named)| named == index && is_variable(address));
    // A lambda captures no global.
    let is_global = |index: &usize| named.iter().any(|(address, named)| named == index && address.is_constant());
    let left = (0..directive.clauses.len()).filter(|index| !is_done(index) || is_global(index));
    let left: Vec<usize> = left.collect();
    let lambdas = if left.is_empty() { Vec::new() } else { lambdas::written_in(unit, &scope, begin) };
    for index in left {
        let clause = &mut directive.clauses[index];
        let member = clause.handle.unwrap_or_else(|| match variables.data_origin(module, clause.base) {
            Origin::Direct(address) if unit.is_fortran() => address,
            _ => clause.base,
        });
        lambdas::use_device_address(unit, variables, (&lambdas, begin), clause, member).map_err(|line| {
            let span = Span { line, ..unit.table.constructs[directive.construct].span.clone() };
            let message = format!("a lambda cannot see the device address of `{}`, which has a subscript", clause.text);
            Diagnostic::error(span, message).with_help("copy it to a local pointer and name that in `use_device`")
        })?;
        if !is_done(&index) {
            use_device_member(unit, variables, &scope, (directive.open, begin), clause, member);
        }
    }
    Ok(())
}

/// For `use_device(s.p)` or `use_device(g%u)`: the scope reads a copy of the member that holds the device address.
fn use_device_member(
    unit: &Unit,
    variables: &Variables,
    scope: &Scope,
    (open, begin): (Value, Value),
    clause: &mut Clause,
    member: Value,
) {
    let module = unit.module;
    let path = variables.path(module, member);
    if path.0.is_instruction() && variables.at(module, path.0).is_none() {
        return use_device_element(unit, variables, scope, (open, begin), clause, member);
    }
    for user in scope.instructions().into_iter().filter(|each| !each.is_phi()) {
        for operand in user
            .operands()
            .filter(|operand| operand.ty().is_pointer() && variables.path(module, *operand) == path)
            .collect::<Vec<_>>()
        {
            // The clause's own address may have been worked out under a test of the parent.
            let here = Builder::before(user);
            let replacement = match clause.handle {
                Some(_) => {
                    let bytes = if is_block_copy(user) { user.operand(2).as_int().unwrap_or(8) as u64 } else { 8 };
                    let mut words = references::handle_words(module, &here, operand, bytes);
                    words[0] = device_address(module, &here, begin, clause, words[0]);
                    (user.is_load() || is_block_copy(user)).then(|| references::local_of_words(&here, &words))
                }
                _ => {
                    (operand.is_gep() || user.is_call()).then(|| device_address(module, &here, begin, clause, operand))
                }
            };
            replacement.inspect(|&replacement| user.replace_operand(operand, replacement));
        }
    }
}

/// For `use_device(s[k].p)`, whose address the scope works out anew, perhaps with other subscripts. Each address that
/// it gets from the same variable is compared with the item's at run time.
fn use_device_element(
    unit: &Unit,
    variables: &Variables,
    scope: &Scope,
    directive: (Value, Value),
    clause: &mut Clause,
    member: Value,
) {
    let (module, (open, begin)) = (unit.module, directive);
    // The item's own address may be worked out only under a condition.
    let (start, there) = (Builder::before(open), Builder::before(clause.place.unwrap_or(begin)));
    let span = clause.handle.is_none().then(|| items::span(unit, &there, clause.base, &clause.extent)).flatten();
    let bytes = span.map_or(Value::i64(1), |(low, bytes)| there.add(low, bytes));
    let [base, bytes] = [clause.base, bytes].map(|value| {
        let local = start.local(value.ty());
        start.store(value.ty().zero(), local);
        there.store(value, local);
        local
    });
    let (is_held, root) = (clause.handle.is_some(), root_of(module, variables, member));
    let is_related = |address: Value| address.ty().is_pointer() && root_of(module, variables, address) == root;
    let mut translate = |at: &Builder, host: Value| {
        let is_inside = at.ult(at.distance(host, at.load(Type::ptr(), base)), at.load(Type::i64(), bytes));
        at.select(is_inside, device_address(module, at, begin, clause, host), host)
    };
    // A pointer changes where it is read, and other data's address where it leaves the expression.
    let is_changed = |user: Value, index: usize| match user.opcode() {
        _ if is_block_copy(user) => is_held && unit.is_fortran() && index == 1 && user.operand(2).is_constant(),
        Some(Opcode::LLVMGetElementPtr | Opcode::LLVMLoad | Opcode::LLVMPHI) => false,
        Some(Opcode::LLVMStore) => !is_held && index == 0,
        _ => !is_held,
    };
    let (instructions, mut operands) = (scope.instructions(), Vec::new());
    for &user in &instructions {
        let own =
            user.operands().enumerate().filter(|&(index, operand)| is_changed(user, index) && is_related(operand));
        operands.extend(own.map(|(index, _)| (user, index)));
    }
    let is_read = |each: &Value| is_held && (each.is_load() || each.is_call()) && is_related(*each);
    let reads: Vec<Value> = instructions.into_iter().filter(is_read).collect();
    for (user, index) in operands {
        let (at, operand) = (Builder::before(user), user.operand(index));
        let replacement = match user.operand(2.min(user.operand_count() - 1)).as_int().filter(|_| is_held) {
            Some(bytes) if bytes % 8 != 0 || bytes > LARGEST_DESCRIPTOR_BYTES => continue,
            Some(bytes) => {
                let mut words = references::load_words(&at, operand, bytes as u64);
                words[0] = translate(&at, words[0]);
                references::local_of_words(&at, &words)
            }
            None => translate(&at, operand),
        };
        user.set_operand(index, replacement);
    }
    // Flang reads the address from a copy of the descriptor, which has been changed by now.
    for read in reads.into_iter().filter(|read| !read.is_terminator()) {
        let users = read.users();
        let device = translate(&Builder::after(read), read);
        users.into_iter().for_each(|user| user.replace_operand(read, device));
    }
}

const LARGEST_DESCRIPTOR_BYTES: i64 = 400;

/// The variable that an address is reached from, through subscripts, pointers and containers' methods.
fn root_of(module: &Module, variables: &Variables, address: Value) -> Value {
    way_to_root(module, variables, address).pop().unwrap_or(address)
}

fn way_to_root(module: &Module, variables: &Variables, address: Value) -> Vec<Value> {
    const MOST_STEPS: usize = 64;
    let step = |&value: &Value| {
        let next = match value.opcode()? {
            Opcode::LLVMLoad => Some(value.operand(0)),
            Opcode::LLVMAlloca if variables.at(module, value).is_some() => None,
            Opcode::LLVMAlloca => {
                let described = Some(variables.handle_origin(module, value).address()).filter(|&it| it != value);
                let store = || value.users().into_iter().find(|user| user.is_store() && user.operand(1) == value);
                described.or_else(|| Some(store()?.operand(0)))
            }
            _ if value.is_call() => value.arguments().first().copied(),
            // Another item's test may have been here.
            Opcode::LLVMSelect => present_choice(value).or(Some(value.operand(2))),
            _ => present_choice(value),
        };
        next.filter(|next| next.ty().is_pointer()).map(base_of)
    };
    std::iter::successors(Some(base_of(address)), step).take(MOST_STEPS).collect()
}
