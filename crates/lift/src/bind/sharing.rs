//! The scalars of a `kernels` construct that another name may reach, and that therefore cannot go in by value.

use super::Binder;
use crate::code::effects::may_use_globals;
use crate::code::markers::{Scope, is_marker};
use crate::code::memory::{Uses, base_of, constant_offset, is_target_access, roots_of};
use crate::code::shape::Shape;
use crate::source::references::Reference;
use crate::source::variables::{Origin, sole_assignment, sole_store};
use gangway_llvm::{Opcode, Type, Value};
use std::collections::{HashMap, HashSet};
use std::ops::Range;

const ANYWHERE: Range<i64> = i64::MIN..i64::MAX;

/// One way by which a construct reaches some bytes of an object.
struct Name {
    address: Value,
    bytes: Range<i64>,
    is_scalar: bool,
    is_written: bool,
}

/// An access of one place behind a pointer, as opposed to one of an array's elements.
#[derive(PartialEq, Eq, Hash)]
struct Dereference {
    ty: Type,
    writes: bool,
    /// It is `p[0]` or `p->x`, not `*p`.
    has_offset: bool,
}

impl Binder<'_> {
    pub(super) fn shared_scalars(&self, scope: &Scope, found: &[Reference]) -> HashSet<Value> {
        let outside: HashSet<Value> = found.iter().map(|reference| reference.value).collect();
        let instructions = scope.instructions();
        let dereferences: HashSet<_> =
            instructions.iter().filter_map(|&each| self.dereference(each, &outside)).collect();
        let has_opaque_calls = instructions.into_iter().any(may_use_globals);
        let mut objects: HashMap<Origin, Vec<Name>> = HashMap::new();
        for reference in found {
            // A C pointer is a name for its target, and is a scalar itself.
            let is_scalar = self.is_scalar(reference);
            if reference.handle_bytes.is_some() {
                let is_written = writes_target(scope, reference.value);
                let name = Name { address: reference.value, bytes: ANYWHERE, is_scalar: false, is_written };
                objects.entry(reference.origin).or_default().push(name);
            }
            if reference.handle_bytes.is_none() || is_scalar {
                let (object, bytes) = self.place(reference);
                let is_written = writes(
                    scope,
                    if reference.value.is_constant() { base_of(reference.value) } else { reference.value },
                );
                objects.entry(object).or_default().push(Name {
                    address: reference.value,
                    bytes,
                    is_scalar,
                    is_written,
                });
            }
        }
        let mut shared = HashSet::new();
        for names in objects.values() {
            for &Name { address, ref bytes, is_written, .. } in names.iter().filter(|name| name.is_scalar) {
                let overlaps = |other: &Name| {
                    let meets = bytes.start < other.bytes.end && other.bytes.start < bytes.end;
                    other.address != address && meets && (is_written || other.is_written)
                };
                let is_pointer = found.iter().any(|it| it.value == address && it.handle_bytes.is_some());
                let is_for_routines = has_opaque_calls
                    && address.is_constant()
                    && !is_pointer
                    && (is_written || self.has_clause(address));
                let conflicts: Vec<&Dereference> =
                    dereferences.iter().filter(|each| is_written || each.writes).collect();
                if is_for_routines
                    || names.iter().any(overlaps)
                    || self.may_be_pointed_to(scope, address, &outside, &conflicts)
                {
                    shared.insert(address);
                }
            }
        }
        let names: Vec<(Origin, &Name)> =
            objects.iter().flat_map(|(&object, all)| all.iter().map(move |it| (object, it))).collect();
        for &(object, name) in names.iter().filter(|(object, name)| name.is_scalar && object.address().is_argument()) {
            for &(_, other) in
                names.iter().filter(|(theirs, other)| *theirs != object && (name.is_written || other.is_written))
            {
                if self.may_be_given_twice(object.address(), other) {
                    shared.extend([name.address].into_iter().chain(other.is_scalar.then_some(other.address)));
                }
            }
        }
        shared
    }

    fn is_scalar(&self, reference: &Reference) -> bool {
        reference.variable.as_ref().is_some_and(|variable| {
            let is_pointer = !self.unit.is_fortran() && matches!(variable.ty.shape(), Shape::Pointer(_));
            variable.address == reference.value
                && (matches!(variable.ty.shape(), Shape::Number(..))
                    || is_pointer
                    || super::is_undescribed_scalar(variable))
        })
    }

    /// The object that a variable lies in, and which bytes of it.
    fn place(&self, reference: &Reference) -> (Origin, Range<i64>) {
        let module = self.unit.module;
        let (mut root, mut offset) = (reference.value, Some(0));
        while root.is_gep() || root.is(Opcode::LLVMFreeze) {
            let step =
                root.offset_terms(module).map_or(Some(0), |terms| terms.scaled.is_empty().then_some(terms.constant));
            (root, offset) = (root.operand(0), offset.zip(step).map(|(sum, step)| sum + step));
        }
        // The object of a structured binding is reached through a reference with no name.
        if let Some(store) = root.is_load().then(|| sole_store(root.operand(0))).flatten()
            && self.variables.at(module, root.operand(0)).is_none()
            && !self.unit.is_fortran()
        {
            return (self.place(&Reference { value: store.operand(0), ..reference.clone() }).0, ANYWHERE);
        }
        // What `get<0>(pair)` or `array[k]` returns is somewhere in its first argument.
        let holder =
            root.callee().filter(|callee| !callee.is_declaration()).and_then(|_| root.arguments().first().copied());
        if let Some(holder) = holder.filter(|holder| holder.ty().is_pointer()) {
            return (self.place(&Reference { value: holder, ..reference.clone() }).0, ANYWHERE);
        }
        let bytes = reference.variable.as_ref().and_then(|variable| variable.ty.bytes());
        let object =
            if root.is_load() { self.variables.handle_origin(module, root.operand(0)) } else { Origin::Direct(root) };
        (object, offset.zip(bytes).map_or(ANYWHERE, |(start, bytes)| start..start + bytes as i64))
    }

    /// Whether a scalar that is passed by reference may be what another name stands for. Fortran allows that only of
    /// targets. In C++ it takes a call that shows it.
    fn may_be_given_twice(&self, argument: Value, other: &Name) -> bool {
        if self.unit.is_fortran() {
            let is_target = |address: Value| address.users().into_iter().any(is_target_access);
            return other.is_scalar && is_target(argument) && is_target(other.address);
        }
        let function = self.directive.begin.block().function();
        let position = |value: Value| function.parameters().iter().position(|&each| each == value);
        // A reference is its argument, and a pointer holds it.
        let held = sole_assignment(other.address).map(|store| store.operand(0));
        let source = held.or(other.address.is(Opcode::LLVMFreeze).then(|| other.address.operand(0)));
        function.call_sites().into_iter().any(|call| {
            let given = |value: Value| position(value).and_then(|index| call.arguments().get(index).copied());
            given(argument).is_some() && given(argument) == source.and_then(given).or(Some(other.address))
        })
    }

    /// `outside` are the construct's references. Other locals, such as an inlined function's parameters, are seen through.
    fn dereference(&self, instruction: Value, outside: &HashSet<Value>) -> Option<Dereference> {
        let (address, ty) = instruction.accessed()?;
        let pointer = constant_offset(self.unit.module, address).0;
        let (mut pending, mut seen) = (vec![pointer], HashSet::new());
        while let Some(next) = pending.pop() {
            if next.is_phi() || next.is(Opcode::LLVMSelect) {
                pending.extend(next.operands().filter(|&each| each.ty().is_pointer() && seen.insert(each)));
            } else if next.is_load() && self.variables.at(self.unit.module, next).is_none() {
                let local = Some(next.operand(0)).filter(|local| local.is_alloca() && !outside.contains(local));
                let stores = local
                    .map(|local| Uses::of(local).writes)
                    .filter(|all| all.iter().all(|it| it.is_store() && it.operand(0).ty().is_pointer()));
                let Some(stores) = stores else {
                    return Some(Dereference { ty, writes: !instruction.is_load(), has_offset: pointer != address });
                };
                pending.extend(stores.into_iter().map(|store| store.operand(0)).filter(|&each| seen.insert(each)));
            }
        }
        None
    }

    fn is_in_lambda(&self) -> bool {
        self.directive.begin.block().function().source_name().is_some_and(|name| name.starts_with("operator()"))
    }

    /// Whether the program keeps a scalar's address where one of these accesses could find it.
    fn may_be_pointed_to(
        &self,
        scope: &Scope,
        address: Value,
        outside: &HashSet<Value>,
        accesses: &[&Dereference],
    ) -> bool {
        if accesses.is_empty() {
            return false;
        }
        let uses = Uses::of(address);
        let own: Vec<Value> =
            uses.reads.iter().chain(&uses.writes).copied().filter(|&each| scope.holds(each)).collect();
        let is_alike =
            |access: &&&Dereference| own.iter().filter_map(|each| each.accessed()).any(|(_, ty)| ty == access.ty);
        let keeps = |user: &Value| match user.callee() {
            _ if scope.holds(*user) || is_marker(*user) => false,
            Some(callee) => !callee.is_declaration(),
            None => !user.is_store() || !self.variables.witnesses.contains_key(&user.operand(1)),
        };
        let is_exposed = if self.unit.is_fortran() {
            own.iter().copied().any(is_target_access)
        } else {
            // The code around a lambda may have taken the address of what that captures.
            address.is_load() && self.is_in_lambda() || uses.escapes.iter().any(keeps)
        };
        let is_handed_in =
            |user: &Value| user.is_store() && roots_of(user.operand(1)).iter().any(|root| outside.contains(root));
        let is_given = uses.escapes.iter().any(is_handed_in);
        is_exposed && accesses.iter().filter(is_alike).any(|access| is_given || !access.has_offset)
    }
}

pub(super) fn writes(scope: &Scope, address: Value) -> bool {
    let uses = Uses::of(address);
    uses.writes.iter().chain(&uses.escapes).any(|&each| scope.holds(each))
}

/// Whether a scope may write what the pointer or descriptor at `handle` points to.
fn writes_target(scope: &Scope, handle: Value) -> bool {
    Uses::of(handle).reads.iter().any(|&read| scope.holds(read) && (!read.is_load() || writes(scope, read)))
}
