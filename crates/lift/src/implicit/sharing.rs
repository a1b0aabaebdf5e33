//! The scalars of a `kernels` construct that another name may reach, and that therefore cannot go in by value.

use super::Binder;
use super::usage::may_use_globals;
use crate::markers::{Scope, is_marker};
use crate::memory::{Uses, base_of, constant_offset, is_target_access, roots_of};
use crate::references::Reference;
use crate::shape::Shape;
use crate::variables::Origin;
use gangway_llvm::{Opcode, Type, Value};
use std::collections::{HashMap, HashSet};
use std::ops::Range;

const ANYWHERE: Range<i64> = i64::MIN..i64::MAX;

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
        let mut objects: HashMap<Origin, Vec<(&Reference, Range<i64>)>> = HashMap::new();
        for reference in found {
            let (object, bytes) = self.place(reference);
            objects.entry(object).or_default().push((reference, bytes));
        }
        let mut shared = HashSet::new();
        for names in objects.values() {
            for (scalar, bytes) in names.iter().filter(|(reference, _)| is_scalar(reference)) {
                let (address, is_written) = (scalar.value, is_written(scope, scalar));
                let overlaps = |(other, theirs): &(&Reference, Range<i64>)| {
                    other.value != address
                        && bytes.start < theirs.end
                        && theirs.start < bytes.end
                        && (is_written || self::is_written(scope, other))
                };
                let is_for_routines =
                    has_opaque_calls && address.is_constant() && (is_written || self.has_clause(address));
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
        shared
    }

    /// The object that a reference leads into, and which bytes of it.
    fn place(&self, reference: &Reference) -> (Origin, Range<i64>) {
        let module = self.unit.module;
        if reference.handle_bytes.is_some() {
            return (reference.origin, ANYWHERE);
        }
        let (mut root, mut offset) = (reference.value, Some(0));
        while root.is_gep() || root.is(Opcode::LLVMFreeze) {
            let step = if root.is_gep() {
                root.offset_terms(module).filter(|it| it.scaled.is_empty()).map(|it| it.constant)
            } else {
                Some(0)
            };
            (root, offset) = (root.operand(0), offset.zip(step).map(|(sum, step)| sum + step));
        }
        let bytes = reference.variable.as_ref().and_then(|variable| variable.ty.bytes());
        let object =
            if root.is_load() { self.variables.handle_origin(module, root.operand(0)) } else { Origin::Direct(root) };
        (object, offset.zip(bytes).map_or(ANYWHERE, |(start, bytes)| start..start + bytes as i64))
    }

    /// `outside` are the construct's references. Other locals, such as an inlined function's parameters, are seen through.
    fn dereference(&self, instruction: Value, outside: &HashSet<Value>) -> Option<Dereference> {
        let (address, ty) = instruction.accessed().filter(|(_, ty)| !ty.is_pointer())?;
        let pointer = constant_offset(self.unit.module, address).0;
        let (mut pending, mut seen) = (vec![pointer], HashSet::new());
        while let Some(next) = pending.pop() {
            if next.is_phi() || next.is(Opcode::LLVMSelect) {
                pending.extend(next.operands().filter(|&each| each.ty().is_pointer() && seen.insert(each)));
            } else if next.is_load() {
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
            uses.escapes.iter().any(keeps)
        };
        let is_handed_in =
            |user: &Value| user.is_store() && roots_of(user.operand(1)).iter().any(|root| outside.contains(root));
        let is_given = uses.escapes.iter().any(is_handed_in);
        is_exposed && accesses.iter().filter(is_alike).any(|access| is_given || !access.has_offset)
    }
}

fn is_scalar(reference: &Reference) -> bool {
    reference.variable.as_ref().is_some_and(|variable| {
        variable.address == reference.value
            && (matches!(variable.ty.shape(), Shape::Number(..)) || super::is_undescribed_scalar(variable))
    })
}

/// Whether a scope may write the data of a reference.
fn is_written(scope: &Scope, reference: &Reference) -> bool {
    let writes = |uses: &Uses| uses.writes.iter().chain(&uses.escapes).any(|&each| scope.holds(each));
    let uses = Uses::of(if reference.value.is_constant() { base_of(reference.value) } else { reference.value });
    match reference.handle_bytes {
        Some(_) => uses.reads.iter().any(|&read| scope.holds(read) && (!read.is_load() || writes(&Uses::of(read)))),
        None => writes(&uses),
    }
}
