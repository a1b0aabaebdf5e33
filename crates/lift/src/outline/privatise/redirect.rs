//! Making the code of a scope use a private copy in place of its variable.

use super::{Holder, Privatiser, names_variable};
use crate::code::markers::Scope;
use crate::code::memory::{Uses, base_of, constant_offset};
use crate::code::model::Extent;
use crate::code::reduction::ACCUMULATOR;
use crate::code::routines;
use crate::code::shape::Shape;
use crate::source::items::Item;
use crate::source::objects::Life;
use crate::source::references::{self, Reference};
use crate::source::variables::{Origin, Variable};
use gangway_directives::Diagnostic;
use gangway_front::table;
use gangway_llvm::{Builder, Function, Opcode, Type, Value};

impl Privatiser<'_> {
    /// Makes the scope use `private` for the bytes from `first`.
    pub(super) fn redirect(
        &mut self,
        &Holder { scope, at, life, .. }: &Holder,
        source: &table::Item,
        item: &Item,
        (first, bytes): (Value, Value),
        private: Value,
    ) -> Result<(), Diagnostic> {
        let (unit, address) = (self.unit, item.origin.address());
        if scope.blocks.is_empty() {
            return Ok(());
        }
        if let Some(callee) = call_reaching_original(scope, address) {
            let (text, name) = (&source.text, routines::names(callee, unit.table.language).1);
            let message =
                format!("`{text}` cannot have private copies: `{name}` is not inlined, and uses the original");
            return Err(Diagnostic::error(source.span.clone(), message).with_help("pass it as an argument"));
        }
        let mut references = references::collect(unit, self.variables, scope);
        let is_element = !unit.is_fortran() && matches!(item.extent, Extent::Bytes(_)) && source.text.ends_with(']');
        let before_first = if first.is_gep() && first.operand(0) == item.base {
            at.sub(Value::i64(0), at.sext(first.operand(1), Type::i64()))
        } else {
            at.distance(item.base, first)
        };
        let Some(variable) = self.variables.at(unit.module, address).filter(|_| names_variable(source) && !is_element)
        else {
            let is_held = matches!(item.origin, Origin::Held(_))
                && (unit.is_fortran() || matches!(item.extent, Extent::Ranges(_)));
            let member = Variable { address, name: String::new(), ty: item.ty };
            let Some(handle_bytes) = references::handle_bytes(unit, &member).filter(|_| is_held) else {
                self.redirect_member(scope, source, item, (first, bytes), private)?;
                // Flang may describe a component once, for statements both inside and outside the scope.
                let (root, start) = constant_offset(unit.module, address);
                let is_inside = |reference: &&Reference| {
                    let (holder, offset) = constant_offset(unit.module, reference.origin.address());
                    matches!(reference.origin, Origin::Direct(_))
                        && holder == root
                        && bytes.as_int().is_some_and(|bytes| (start..start + bytes).contains(&offset))
                };
                for reference in references.iter().filter(|it| it.is_descriptor()).filter(is_inside) {
                    let moved = |old| at.offset(private, at.distance(old, first));
                    fill_in_each_life(
                        references::rebind(unit, self.variables, scope, at, reference, moved),
                        scope,
                        life,
                    );
                }
                return Ok(());
            };
            // What a member points to: the scope reads a pointer or descriptor of its own.
            self.variables.declarations.insert(private, at.freeze(Type::i1().undef()));
            let mut words = references::load_words(at, address, handle_bytes);
            words[0] = at.offset(private, before_first);
            let handle = references::local_of_words(&Builder::before(life.start), &words);
            let member =
                Item { origin: if unit.is_fortran() { Origin::Direct(address) } else { item.origin }, ..item.clone() };
            return self.redirect_member(scope, source, &member, (address, Value::i64(handle_bytes as i64)), handle);
        };
        self.variables.declarations.insert(private, at.freeze(Type::i1().undef()));
        if first == address {
            scope.replace_uses(address, private);
            self.variables.add(Variable { address: private, ..variable.clone() });
        }
        // The scope may use only copies of the variable's descriptor, which inner clauses must trace to a variable.
        let handle_bytes = references::handle_bytes(unit, &variable).filter(|_| unit.is_fortran());
        if handle_bytes.is_some() && references.iter().all(|reference| reference.value != address) {
            references.push(Reference {
                value: address,
                variable: Some(variable.clone()),
                origin: item.origin,
                handle_bytes,
            });
        }
        let own = |reference: &&Reference| reference.origin.address() == variable.address && reference.value != first;
        let (start, mut handle, mut copies) = (at.offset(private, before_first), None, Vec::new());
        for reference in references.iter().filter(own) {
            // Flang shares descriptors between statements, and one may be of a section.
            let is_whole = self.variables.handle_origin(unit.module, reference.value).address() == address;
            let moved = |old| if is_whole { start } else { at.offset(private, at.distance(old, first)) };
            let new = references::rebind(unit, self.variables, scope, at, reference, moved);
            if reference.handle_bytes.is_some() {
                fill_in_each_life(new, scope, life);
            }
            match reference.handle_bytes {
                Some(_) if reference.value == address => handle = Some(new),
                Some(_) if is_whole => copies.push(new),
                _ => {}
            }
        }
        self.variables.handle_copies.extend(copies.into_iter().filter_map(|copy| Some((copy, handle?))));
        Ok(())
    }

    /// For a member or an element, which the scope must spell as the clause does.
    pub(super) fn redirect_member(
        &self,
        scope: &Scope,
        source: &table::Item,
        item: &Item,
        (first, bytes): (Value, Value),
        private: Value,
    ) -> Result<(), Diagnostic> {
        let module = self.unit.module;
        let (root, start) = constant_offset(module, item.origin.address());
        let way = self.unit.is_fortran().then(|| self.variables.path(module, root));
        let holder = way.as_ref().map_or(root, |&(variable, _)| variable);
        let is_variable = self.variables.at(module, holder).is_some() || root.calls(ACCUMULATOR);
        let starts_there = match self.unit.is_fortran() {
            true => is_variable && matches!(item.origin, Origin::Direct(_)),
            false => constant_offset(module, first) == (root, start),
        };
        let refusal = |reason: &str| {
            let message = format!("`{}` {reason}, so it cannot have private copies", source.text);
            Diagnostic::error(source.span.clone(), message).with_help("copy it to a local variable and name that")
        };
        let reason = match self.unit.is_fortran() {
            true => "is no whole component of a plain variable",
            false => "is a section of a member",
        };
        let bytes = bytes.as_int().filter(|_| starts_there).ok_or_else(|| refusal(reason))?;
        let is_captured = |user: Value| {
            user.is_store()
                && user.operand(0) == root
                && scope.holds(user)
                && !self.variables.witnesses.contains_key(&user.operand(1))
                && !Uses::of(base_of(user.operand(1))).escapes.is_empty()
        };
        let is_this = self.variables.at(module, root).is_some_and(|variable| variable.name == "this");
        if is_this && root.users().into_iter().any(is_captured) {
            return Err(refusal("is a member, and a lambda in the construct captures `this`"));
        }
        let mut moves = Vec::new();
        for user in scope.instructions().into_iter().filter(|&each| constant_offset(module, each).0 == each) {
            for operand in user.operands().filter(|operand| operand.ty().is_pointer()) {
                let (base, offset) = constant_offset(module, operand);
                let is_element = base.is_gep() || base.is_call();
                let is_same = is_same_expression(base, root) || way == Some(self.variables.path(module, base));
                if !is_same || !(start..start + bytes).contains(&offset) {
                    continue;
                }
                // A global's first member has no address of its own.
                let is_first = operand.is_constant() && user.is_gep() && matches!(item.ty.shape(), Shape::Array { .. });
                // An outer clause's copy of the member is all that there is at its address.
                let is_copy = !self.unit.is_fortran() && (root.is_alloca() && !is_variable || root.calls(ACCUMULATOR));
                if operand != base
                    || is_copy
                    || is_element
                    || is_first
                    || user.accessed().is_some_and(|(at, _)| at == operand)
                {
                    moves.push((user, operand, offset - start));
                } else if operand.is_constant() && !matches!(item.ty.shape(), Shape::Number(..)) {
                    return Err(refusal("is the first member of a global, and is passed on"));
                }
            }
        }
        if moves.is_empty() && !is_variable {
            return Err(refusal("is not written in the same way in the construct"));
        }
        for (user, operand, offset) in moves {
            // An address taken outside the region would make the copy a variable of the host.
            let at = if user.is(Opcode::LLVMPHI) { Builder::after(private) } else { Builder::before(user) };
            user.replace_operand(operand, at.offset_by(private, offset));
        }
        Ok(())
    }
}

/// A callee that leads to a lambda or an internal procedure which names a global. Those look as if they captured it.
fn call_reaching_original(scope: &Scope, address: Value) -> Option<Function> {
    let is_nested = |function: Function| {
        let is_lambda = || function.source_name().is_some_and(|name| name.starts_with("operator()"));
        function != scope.blocks[0].function()
            && (function.name().starts_with("_ZZ") && is_lambda() || function.name().starts_with("_QFP"))
    };
    let users = address.is_global_variable().then(|| crate::outline::sharers::functions_using(address, is_nested))?;
    scope.instructions().into_iter().filter_map(Value::callee).find(|callee| users.contains(callee))
}

/// A handle that a routine is given stays in memory, where each iteration needs its own.
fn fill_in_each_life(handle: Value, scope: &Scope, life: &Life) {
    for store in Uses::of(handle).writes.into_iter().filter(|&store| !scope.holds(store)) {
        let filled = Some(store.operand(0)).filter(|it| it.is(Opcode::LLVMInsertValue) && it.is_instruction());
        filled.into_iter().chain([store]).for_each(|each| each.move_before(life.start));
    }
}

/// Whether two values are worked out in the same way from the same variables.
fn is_same_expression(left: Value, right: Value) -> bool {
    use Opcode::*;
    if left == right || !left.is_instruction() || !right.is_instruction() || left.ty() != right.ty() {
        return left == right;
    }
    let parts = |value: Value| match value.opcode() {
        _ if value.is_call() => Some([vec![value.called_value()], value.arguments()].concat()),
        Some(LLVMPHI | LLVMAlloca | LLVMFreeze) => None,
        _ => Some(value.operands().collect()),
    };
    let is_alike = (left.is_call() && right.is_call() || left.opcode() == right.opcode())
        && left.int_predicate() == right.int_predicate()
        && (!left.is_gep() || left.indexed_type() == right.indexed_type());
    is_alike
        && parts(left).zip(parts(right)).is_some_and(|(left, right)| {
            left.len() == right.len()
                && left.into_iter().zip(right).all(|(left, right)| is_same_expression(left, right))
        })
}
