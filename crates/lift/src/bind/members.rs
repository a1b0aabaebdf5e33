//! The pointers that a kernel reads from a C or C++ structure.

use super::overlaps::Reached;
use super::usage::{Overview, is_given_to_routine};
use super::{Binder, Pointer};
use crate::accesses::bounds::Inferred;
use crate::code::memory::{Uses, constant_offset, or_zeros, roots_of, written_address};
use crate::code::model::{Body, Clause, Extent};
use crate::code::reduction::ACCUMULATOR;
use crate::code::shape::{Member, Shape, Ty};
use crate::source::containers::Container;
use crate::source::variables::{Origin, Variable};
use gangway_abi::data::{Action, flag};
use gangway_directives::Dialect;
use gangway_llvm::{Builder, Module, Opcode, Type, Value};
use gangway_plan::data::{Usage, implicit_clause};
use std::collections::{BTreeMap, BTreeSet, HashSet};

/// The three pointers of libstdc++'s `std::vector`, in order.
const VECTOR_POINTERS: [&str; 3] = ["._M_impl._M_start", "._M_impl._M_finish", "._M_impl._M_end_of_storage"];

/// What a kernel does with one `std::vector`.
#[derive(Default)]
struct Vector {
    /// The offsets of the pointers that it reads.
    pointers: BTreeSet<i64>,
    reads: bool,
    writes: bool,
    is_surely_used: bool,
    /// It is a member that only a routine could use.
    is_unseen: bool,
}

impl Binder<'_> {
    /// Makes them lead to device data, where that data is present. A vector's extent is known, so it is mapped.
    pub(super) fn map_members(&mut self, body: &Body, overview: &Overview, pointer: &Pointer, call: Value) {
        let Some(variable) = &pointer.variable.as_ref().and_then(|variable| structure_at(variable, pointer)) else {
            return;
        };
        let named = pointer.origin.address();
        if self.may_be_unmapped(named) || self.is_device_address(named) {
            return;
        }
        let is_exposed = is_given_to_routine(&Uses::of(call));
        let (mut plain, mut vectors) = (BTreeMap::new(), BTreeMap::<(i64, String), Vector>::new());
        for (offset, read) in pointer_loads(self.unit.module, call) {
            let Some((path, _)) = variable.ty.handle_at(offset, ".") else { continue };
            let text = format!("{}{path}", variable.name);
            if !self.exposed.is_empty() {
                let (host, name) =
                    (self.member(pointer, offset).1, text.split("._M_").next().unwrap_or(&text).to_owned());
                self.reached.push(Reached { inside: read, host, name, clause: None });
            }
            let mut candidates = VECTOR_POINTERS.into_iter().zip((0..).step_by(8));
            let Some(key) = candidates.find_map(|(end, at)| Some((offset - at, text.strip_suffix(end)?.to_owned())))
            else {
                plain.entry(offset).or_insert((text, Vec::new())).1.push(read);
                continue;
            };
            let (vector, uses) = (vectors.entry(key).or_default(), Uses::of(read));
            vector.pointers.insert(offset);
            let is_only_choice = constant_offset(self.unit.module, read.operand(0)).0 == call;
            vector.is_surely_used |= is_only_choice && overview.surely_follows(&uses);
            vector.reads |= !uses.reads.is_empty();
            vector.writes |= !uses.writes.is_empty() || !uses.escapes.iter().all(|&user| is_distance(user));
        }
        if is_exposed {
            for (offset, name) in captured_pointers(variable.ty, 0) {
                plain.entry(offset).or_insert((name, Vec::new()));
            }
            for key in vectors_in(variable.ty, &variable.name, 0) {
                let vector = vectors.entry(key.clone()).or_default();
                vector.is_unseen = vector.pointers.is_empty() && key.1 != variable.name;
                vector.pointers.extend([key.0, key.0 + 8]);
                vector.writes |= !variable.ty.is_const();
                vector.reads = true;
            }
        }
        for (offset, (text, reads)) in plain {
            let (handle, base) = self.member(pointer, offset);
            let written = is_exposed || reads.iter().any(|&read| Uses::of(read).may_be_written());
            let effects = if written { flag::WRITTEN } else { 0 };
            if let Some((container, start)) = Container::with_data_at(variable.ty, offset) {
                let at = self.before_entry();
                let (_, bytes) = container.read(&at, or_zeros(self.unit.module, &at, self.member(pointer, start).0));
                let may_be_unused = !reads.iter().any(|&read| overview.surely_follows(&Uses::of(read)));
                let usage = Usage {
                    extent_known: true,
                    written,
                    may_be_unused,
                    is_incidental: container.is_string(),
                    ..Usage::default()
                };
                let text = format!("{}[:]", text.split("._M_").next().unwrap_or(&text));
                implicit_clause(usage, self.default).inspect(|&kind| self.add_member(text, kind, handle, base, bytes));
            } else if let Some(Inferred { text, action, extent }) =
                self.reduced_section(body, variable, (offset, &text), &reads)
            {
                let kind = (action, flag::IMPLICIT | flag::INFERRED | flag::EXACT | effects);
                self.directive
                    .clauses
                    .push(Clause { handle: Some(handle), ..Clause::implicit(text, kind, base, extent) });
            } else {
                let kind = (Action::Attach, flag::IMPLICIT | flag::IF_PRESENT | effects);
                self.add_member(text, kind, handle, base, Value::i64(0));
            }
        }
        for ((start, name), vector) in vectors {
            // Code that asks for the capacity may append.
            let last = if vector.pointers.contains(&(start + 16)) { start + 16 } else { start + 8 };
            let [(handle, base), (_, end)] = [start, last].map(|offset| self.member(pointer, offset));
            self.forbid_reallocation(call, start, &name);
            let bytes = self.before_entry().distance(end, base);
            let usage = Usage {
                extent_known: true,
                written: vector.writes,
                may_be_unused: !vector.is_surely_used,
                is_incidental: self.is_placed_whole(&name),
                ..Usage::default()
            };
            let if_present = (Action::NoCreate, flag::IMPLICIT);
            let is_programs_to_map =
                vector.is_unseen && (self.default.is_some() || self.action_on(named) == Some(Action::Present));
            let is_used = (vector.reads || vector.writes) && !is_programs_to_map;
            let kind = implicit_clause(usage, self.default).filter(|_| is_used);
            let (action, flags) = kind.unwrap_or(if_present);
            let effects = if vector.writes { flag::WRITTEN } else { 0 };
            self.add_member(format!("{name}[:]"), (action, flags | effects), handle, base, bytes);
            // The other two point past the elements, and must move with them.
            for offset in vector.pointers.into_iter().filter(|&offset| offset != start) {
                self.add_member(format!("{name}[:]"), if_present, self.member(pointer, offset).0, base, bytes);
            }
        }
    }

    /// Whether a clause of the file names a container itself, and so means its elements too.
    pub(super) fn is_placed_whole(&self, container: &str) -> bool {
        self.unit.table.constructs.iter().flat_map(|it| &it.items).any(|item| item.text == container)
    }

    /// Stops the program where a vector would get storage from the device's heap, which the host could not use.
    fn forbid_reallocation(&self, structure: Value, start: i64, name: &str) {
        let module = self.unit.module;
        let reallocates = |store: &Value| {
            store.is_store()
                && constant_offset(module, store.operand(1)) == (structure, start)
                && roots_of(store.operand(0)).iter().any(|root| root.calls("_Znwm"))
        };
        for store in Uses::of(structure).writes.into_iter().filter(reallocates) {
            let span = &self.directive.plan.span;
            let texts = [&format!("a compute construct cannot give `{name}` more than its capacity"), &*span.file, ""];
            let [reason, file, function] = texts.map(|text| module.add_string(text));
            let arguments = [reason, file, Value::i32(span.line as i32), function];
            Builder::before(store).call_named(module, "__assert_fail", Type::void(), &arguments);
        }
    }

    /// The section behind a pointer member that a loop reduces into.
    fn reduced_section(
        &self,
        body: &Body,
        holder: &Variable,
        (offset, name): (i64, &str),
        reads: &[Value],
    ) -> Option<Inferred> {
        let (&[read], (_, ty)) = (reads, holder.ty.handle_at(offset, ".")?) else { return None };
        (self.default.is_none() && Uses::of(read).escapes.iter().any(|user| user.calls(ACCUMULATOR))).then_some(())?;
        self.infer_bounds(body, &Variable { address: read, name: name.to_owned(), ty }, read)
    }

    /// Lets the pointer members that a construct assigns come back with host addresses, if it copies them implicitly.
    pub(super) fn follow_assigned_members(&mut self, pointer: &Pointer, call: Value) {
        let is_implicit = |&index: &usize| self.directive.clauses[index].flags & flag::IMPLICIT != 0;
        let is_copied = self.named.get(&pointer.host).is_some_and(is_implicit) && self.dialect() != Dialect::OpenMp;
        let Some(variable) = pointer.variable.as_ref().filter(|it| is_copied && it.address == pointer.host) else {
            return;
        };
        let places = Uses::of(call).writes.into_iter().filter_map(written_address);
        let places = places.map(|address| constant_offset(self.unit.module, address)).filter(|&(root, _)| root == call);
        let (separator, form) = if self.unit.is_fortran() { ("%", flag::DESCRIPTOR_HANDLE) } else { (".", 0) };
        for offset in places.map(|(_, offset)| offset).collect::<BTreeSet<i64>>() {
            if let Some((path, _)) =
                variable.ty.handle_at(offset, separator).filter(|(_, ty)| !ty.is_allocatable_array())
            {
                let (handle, base) = self.member(pointer, offset);
                let flags = flag::IMPLICIT | flag::IF_PRESENT | flag::RETARGETED | form;
                self.add_member(
                    format!("{}{path}", variable.name),
                    (Action::Attach, flags),
                    handle,
                    base,
                    Value::i64(0),
                );
            }
        }
    }

    /// The address of a pointer member and its value; both null if the structure's address is.
    fn member(&self, structure: &Pointer, offset: i64) -> (Value, Value) {
        let at = self.before_entry();
        let handle = at.select(at.is_nonzero(structure.host), at.offset_by(structure.host, offset), Value::null());
        (handle, at.load(Type::ptr(), or_zeros(self.unit.module, &at, handle)))
    }

    fn add_member(&mut self, text: String, (action, flags): (Action, u32), handle: Value, base: Value, bytes: Value) {
        let (handle, extent) = (Some(handle), Extent::Bytes(bytes));
        self.directive.clauses.push(Clause { handle, ..Clause::implicit(text, (action, flags), base, extent) });
    }
}

/// The pointers that are read at constant offsets in a structure, also where the code chooses between it and another.
fn pointer_loads(module: &Module, structure: Value) -> Vec<(i64, Value)> {
    let (mut pending, mut choices, mut loads) = (vec![(0, structure)], HashSet::new(), Vec::new());
    while let Some((offset, address)) = pending.pop() {
        for user in address.users() {
            if let Some(terms) = user.offset_terms(module).filter(|terms| terms.scaled.is_empty()) {
                pending.push((offset + terms.constant, user));
            } else if (user.is_phi() || user.is(Opcode::LLVMSelect)) && choices.insert((user, address)) {
                pending.push((offset, user));
            } else if user.is_load() && user.ty().is_pointer() {
                loads.push((offset, user));
            }
        }
    }
    loads
}

/// The variable itself, or what it points to if that holds a vector, and so was made on the host.
fn structure_at(variable: &Variable, pointer: &Pointer) -> Option<Variable> {
    match variable.ty.shape() {
        _ if variable.address == pointer.host => Some(variable.clone()),
        Shape::Pointer(ty) if pointer.origin == Origin::Held(variable.address) && !vectors_in(ty, "", 0).is_empty() => {
            Some(Variable { address: pointer.host, name: format!("{}[0]", variable.name), ty })
        }
        _ => None,
    }
}

/// The offsets and names of the pointers that the lambdas in a type have captured. No clause could attach those.
fn captured_pointers(ty: Ty, offset: i64) -> Vec<(i64, String)> {
    let Shape::Record { members, closure } = ty.shape() else { return Vec::new() };
    let within = |member: Member| match member.ty.shape() {
        Shape::Pointer(_) if closure && !member.ty.points_to_code() => vec![(offset + member.offset, member.name)],
        _ => captured_pointers(member.ty, offset + member.offset),
    };
    members.into_iter().flat_map(within).collect()
}

/// The offsets and names of the vectors that a type is or holds.
fn vectors_in(ty: Ty, name: &str, offset: i64) -> Vec<(i64, String)> {
    let Shape::Record { members, .. } = ty.shape() else { return Vec::new() };
    if ty.handle_at(0, ".").is_some_and(|(path, _)| path == VECTOR_POINTERS[0]) && members.len() == 1 {
        return vec![(offset, name.to_owned())];
    }
    let path =
        |member: &Member| if member.name.is_empty() { name.to_owned() } else { format!("{name}.{}", member.name) };
    members.iter().flat_map(|member| vectors_in(member.ty, &path(member), offset + member.offset)).collect()
}

/// Whether an address is only subtracted, as by `size()`.
pub(super) fn is_distance(user: Value) -> bool {
    user.is(Opcode::LLVMPtrToInt) && user.users().into_iter().all(|each| each.is(Opcode::LLVMSub))
}
