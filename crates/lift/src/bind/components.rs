//! Mapping the allocatable and pointer components that a Fortran construct reaches from a variable, at any depth.

use super::usage::is_given_to_routine;
use super::{Binder, Pointer};
use crate::code::memory::{Uses, base_of, is_block_copy};
use crate::code::model::{Clause, Extent, input_index};
use crate::code::shape::{Member, Shape, Ty};
use crate::source::references::descriptor_type;
use gangway_abi::data::{Action, flag};
use gangway_directives::Dialect;
use gangway_llvm::{Module, Opcode, Value};
use gangway_plan::data::{Usage, implicit_clause};
use std::collections::{BTreeMap, HashSet};

/// Ends the search for components that only a routine could follow, which a recursive type would not.
const MOST_UNSEEN_STEPS: usize = 12;

/// Whether a routine has a structure, or one that holds it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Exposure {
    Hidden,
    Exposed,
    /// A clause stands for all that it owns, too.
    Covered,
}

/// The way from a variable to some of its components, as [`flag::COMPONENTS`] describes it.
#[derive(Clone)]
struct Path {
    text: String,
    steps: Vec<[Value; 4]>,
}

impl Path {
    fn step(&mut self, offset: i64, count: Value, stride: i64, is_descriptor: bool) {
        self.steps.push([Value::i64(offset), count, Value::i64(stride), Value::i64(is_descriptor.into())]);
    }

    /// Goes on to the descriptor at this offset in a type, and gives the type of its elements.
    fn descend(&mut self, ty: Ty, offset: i64) -> Option<Ty> {
        match ty.shape() {
            _ if ty.points_to_code() => None,
            Shape::Pointer(element) | Shape::Descriptor { element, .. } if offset == 0 => {
                self.step(0, Value::i64(1), 0, true);
                Some(element)
            }
            Shape::Record { members, .. } => {
                let member = members.iter().rev().find(|member| member.offset <= offset)?;
                self.text += &format!("%{}{}", member.name, member.ty.whole_subscripts());
                self.step(member.offset, Value::i64(1), 0, false);
                self.descend(member.ty, offset - member.offset)
            }
            Shape::Array { element, .. } => {
                let (bytes, stride) = (ty.bytes()? as i64, element.bytes()? as i64);
                self.step(0, Value::i64(bytes / stride), stride, false);
                self.descend(element, offset % stride)
            }
            _ => None,
        }
    }
}

/// The loads, block copies and calls of Flang's library that may read a descriptor through these pointers, by their offsets in an element.
pub(super) fn handle_reads(module: &Module, pointers: &[Value], element_bytes: i64) -> BTreeMap<i64, Vec<Value>> {
    let mut pending: Vec<(Value, i64)> = pointers.iter().map(|&pointer| (pointer, 0)).collect();
    let (mut seen, mut reads) = (HashSet::new(), BTreeMap::<i64, Vec<Value>>::new());
    while let Some((address, offset)) = pending.pop() {
        for user in address.users().into_iter().filter(|&user| seen.insert((user, address))) {
            if let Some(terms) = user.offset_terms(module) {
                pending.push((user, offset + terms.constant));
            } else if user.is_phi() || user.is(Opcode::LLVMSelect) {
                pending.push((user, offset));
            } else if user.is_load() && user.ty().is_pointer()
                || is_block_copy(user) && user.operand(1) == address
                || user.calls("_FortranA")
            {
                reads.entry(offset.rem_euclid(element_bytes)).or_default().push(user);
            }
        }
    }
    reads
}

/// Whether what is read from a descriptor goes nowhere but to mapped memory.
fn is_only_passed_on(read: Value) -> bool {
    let is_mapped = |address: Value| input_index(base_of(address)).is_some();
    let stores_it = |user: Value| user.is_store() && user.operand(0) == read && is_mapped(user.operand(1));
    if read.is_load() {
        return read.users().into_iter().all(stores_it);
    }
    // Flang copies a descriptor through a temporary.
    let temporary = Some(read.operand(0)).filter(|to| is_block_copy(read) && to.is_alloca()).map(Uses::of);
    let goes_on = |next: &Value| is_block_copy(*next) && is_mapped(next.operand(0));
    temporary.is_some_and(|uses| uses.escapes.is_empty() && uses.reads.iter().all(goes_on))
}

/// Whether Flang's library may get a structure to assign, with its components.
fn is_given_to_assignment(uses: &Uses) -> bool {
    let describes_structure = |user: &&Value| {
        let descriptor = if user.is_store() { descriptor_type(base_of(user.operand(1))) } else { Some(user.ty()) };
        // A descriptor that was filled on the host comes in as plain words.
        let is_whole = || user.is_store() && input_index(user.operand(0)).is_some() && user.operand(1).is_alloca();
        descriptor.map_or_else(is_whole, |ty| ty.fields().iter().skip(1).any(|field| field.is_pointer()))
    };
    let body = uses.escapes.iter().find(describes_structure).map(|user| user.block().function().instructions());
    body.into_iter().flatten().any(|each| each.calls("_FortranAAssign"))
}

impl Binder<'_> {
    /// `call` is the pointer's value inside the construct.
    pub(super) fn map_components(&mut self, pointer: &Pointer, call: Value) {
        let Some(variable) = pointer.variable.as_ref().filter(|it| it.ty.0.is_some()) else { return };
        let element = match variable.ty.shape() {
            Shape::Pointer(element) | Shape::Descriptor { element, .. } | Shape::Array { element, .. } => element,
            _ => variable.ty,
        };
        let Some(stride) = record_bytes(element) else { return };
        let address = variable.address;
        if self.may_be_unmapped(address) || self.visible.actions.get(&address) == Some(&Action::DevicePtr) {
            return;
        }
        let mut path = Path { text: variable.name.clone() + &variable.ty.whole_subscripts(), steps: Vec::new() };
        let root = match self.extent_of(pointer) {
            (_, Some(Extent::Descriptor(descriptor))) => {
                path.step(0, Value::i64(1), 0, true);
                descriptor
            }
            (start, Some(Extent::Bytes(bytes))) => {
                path.step(0, self.before_entry().udiv(bytes, Value::i64(stride as i64)), stride as i64, false);
                start
            }
            _ => return,
        };
        self.follow_components(root, &path, element, (&[call], Exposure::Hidden), &mut HashSet::new());
    }

    /// `pointers` lead to the data at the end of `parent`. `followed` ends the walk along a linked list.
    fn follow_components(
        &mut self,
        root: Value,
        parent: &Path,
        element: Ty,
        (pointers, mut exposure): (&[Value], Exposure),
        followed: &mut HashSet<Value>,
    ) {
        let Some(bytes) = record_bytes(element) else { return };
        let is_openmp = self.dialect() == Dialect::OpenMp;
        let is_given = |uses: Uses| is_given_to_routine(&uses) || is_given_to_assignment(&uses);
        if exposure == Exposure::Hidden && pointers.iter().map(|&pointer| Uses::of(pointer)).any(is_given) {
            exposure = Exposure::Exposed;
        }
        let mut handles = handle_reads(self.unit.module, pointers, bytes as i64);
        // Under `select type`, the construct itself follows components that the declared type lacks.
        let is_larger = |step: Value| {
            step.is_gep() && step.indexed_type().is_struct() && self.unit.module.size_of(step.indexed_type()) > bytes
        };
        let is_extended = pointers.iter().flat_map(|&pointer| Uses::of(pointer).others).any(is_larger);
        let is_undeclared = |(&offset, reads): (&i64, &Vec<Value>)| {
            reads.iter().any(|read| read.is_load())
                && (is_extended || parent.clone().descend(element, offset).is_none())
        };
        let is_wanted =
            exposure == Exposure::Exposed || exposure == Exposure::Hidden && handles.iter().any(is_undeclared);
        // Only a descriptor knows the dynamic type, and only the data how deep a type that holds itself goes.
        if is_wanted && parent.steps.last().is_some_and(|step| !step[3].is_zero()) {
            let (kind, steps) = ((Action::Copy, flag::IMPLICIT | flag::COMPONENTS | flag::OWNED), parent.steps.clone());
            let text = format!("{}%*", parent.text);
            self.directive.clauses.push(Clause::implicit(text, kind, root, Extent::Ranges(steps)));
            exposure = Exposure::Covered;
        }
        let is_exposed = exposure != Exposure::Hidden;
        if is_exposed && parent.steps.len() < MOST_UNSEEN_STEPS {
            let offsets = descriptor_offsets(element, exposure != Exposure::Covered);
            offsets.into_iter().for_each(|offset| _ = handles.entry(offset).or_default());
        }
        for (offset, mut reads) in handles {
            let is_unseen = reads.is_empty();
            // OpenMP leaves a pointer that is only assigned to another as the host has it.
            reads.retain(|&read| followed.insert(read) && !(is_openmp && is_only_passed_on(read)));
            let mut path = parent.clone();
            let Some(inner) = path.descend(element, offset).filter(|_| is_unseen || !reads.is_empty()) else {
                continue;
            };
            let written = is_exposed || reads.iter().any(|&read| !read.is_load() || Uses::of(read).may_be_written());
            let usage = Usage { extent_known: true, written, ..Usage::default() };
            let Some((action, flags)) = implicit_clause(usage, None) else { continue };
            let flags = flags | flag::COMPONENTS | flag::DESCRIPTOR_HANDLE | if is_unseen { flag::UNSEEN } else { 0 };
            let steps = Extent::Ranges(path.steps.clone());
            self.directive.clauses.push(Clause::implicit(path.text.clone(), (action, flags), root, steps));
            // A routine may be given the component's own descriptor, or a copy of it.
            let is_passed = |read: &Value| is_block_copy(*read) && is_given_to_routine(&Uses::of(read.operand(0)));
            let exposure = if reads.iter().any(is_passed) { exposure.max(Exposure::Exposed) } else { exposure };
            reads.retain(|read| read.is_load());
            self.follow_components(root, &path, inner, (&reads, exposure), followed);
        }
    }
}

/// An abstract type may have no components, and so no size. `class(*)` has no type at all.
fn record_bytes(ty: Ty) -> Option<u64> {
    (ty.0.is_none() || matches!(ty.shape(), Shape::Record { .. })).then(|| ty.bytes().unwrap_or(1))
}

/// Where a type has allocatables or pointers. In an array of structures, the first one stands for all.
fn descriptor_offsets(ty: Ty, with_scalars: bool) -> Vec<i64> {
    match ty.shape() {
        Shape::Descriptor { rank, .. } if rank > 0 || with_scalars => vec![0],
        Shape::Array { element, .. } => descriptor_offsets(element, with_scalars),
        Shape::Record { members, .. } => {
            let within = |each: &Member| match each.ty.shape() {
                Shape::Pointer(_) if with_scalars && each.bytes > 8 => vec![each.offset],
                _ => descriptor_offsets(each.ty, with_scalars).into_iter().map(|at| each.offset + at).collect(),
            };
            members.iter().flat_map(within).collect()
        }
        _ => Vec::new(),
    }
}
