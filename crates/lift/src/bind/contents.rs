//! Mapping what a C++ construct reaches through containers, at any depth, and passing containers by their pointers.

use super::components::handle_reads;
use super::members::is_distance;
use super::usage::is_given_to_routine;
use super::{Binder, Pointer};
use crate::code::memory::Uses;
use crate::code::model::{Body, Clause, Input};
use crate::code::shape::{Shape, Ty};
use crate::source::classes::{self, is_polymorphic};
use crate::source::contents::{Part, Rules, Writer, library_part, part_at};
use crate::source::deep::{Mappers, contents_of};
use crate::source::variables::{Origin, Variable};
use gangway_abi::data::{Action, flag};
use gangway_abi::deep::{Holder, vector_end};
use gangway_llvm::{Builder, DebugNode, Module, Opcode, Type, Value};
use std::collections::{HashMap, HashSet};

/// The parts that a construct follows.
#[derive(Default)]
struct Followed {
    /// By a type and an offset in it: whether the data there may be written.
    parts: HashMap<(Option<DebugNode>, i64), bool>,
    /// The types whose objects go where they cannot be seen, with all that they own.
    exposed: HashSet<Option<DebugNode>>,
    seen: HashSet<Value>,
}

fn may_write(uses: &Uses) -> bool {
    !uses.writes.is_empty() || !uses.escapes.iter().all(|&user| is_distance(user))
}

impl Followed {
    /// `pointers` lead to elements of this type.
    fn find(&mut self, module: &Module, ty: Ty, pointers: &[Value]) {
        let (parts, Some(bytes)) = (Rules::POINTERS.parts(ty), ty.bytes()) else { return };
        if parts.is_empty() && !is_polymorphic(ty) {
            return;
        }
        let reads = handle_reads(module, pointers, bytes as i64);
        if pointers.iter().any(|&pointer| is_given_to_routine(&Uses::of(pointer)))
            || reads.values().flatten().any(|read| !read.is_load())
        {
            return self.expose(module, ty);
        }
        for (offset, mut loads) in reads {
            let Some((offset, part)) = part_at(&parts, offset) else { continue };
            let uses: Vec<Uses> = loads.iter().map(|&load| Uses::of(load)).collect();
            if uses.iter().any(|each| !each.reads.is_empty() || may_write(each)) {
                *self.parts.entry((ty.identity(), offset)).or_default() |= uses.iter().any(may_write);
                loads.retain(|&load| self.seen.insert(load));
                self.find(module, part.element, &loads);
            }
        }
    }

    fn expose(&mut self, module: &Module, ty: Ty) {
        if self.exposed.insert(ty.identity()) {
            let parts = Rules::POINTERS.parts(ty).into_iter().filter(Part::is_sized).map(|part| part.element);
            let classes = is_polymorphic(ty).then(|| classes::derived_from(module, ty)).into_iter().flatten();
            parts.chain(classes.map(|class| class.ty)).for_each(|inner| self.expose(module, inner));
        }
    }

    fn usage(&self, ty: Ty, part: &Part, offset: i64) -> Option<bool> {
        let is_exposed = part.is_sized() && self.exposed.contains(&ty.identity());
        is_exposed.then_some(true).or(self.parts.get(&(ty.identity(), offset)).copied())
    }

    /// Whether there is more to map than the vectors of one object, which have clauses of their own.
    fn goes_beyond_vectors(&self, ty: Ty, is_one: bool) -> bool {
        let has_container = |parts: &[Part]| parts.iter().any(Part::is_sized);
        let follows_any = |ty: Ty| {
            self.parts.keys().any(|(owner, _)| *owner == ty.identity())
                || self.exposed.contains(&ty.identity()) && has_container(&Rules::POINTERS.parts(ty))
        };
        let may_be_larger = is_one && is_polymorphic(ty) && self.exposed.contains(&ty.identity());
        may_be_larger
            || Rules::POINTERS.parts(ty).iter().any(|part| match part.holder {
                Holder::Inline => {
                    let bytes = part.offset..part.offset + part.length * part.element.bytes().unwrap_or(0) as i64;
                    self.parts.keys().any(|(owner, offset)| *owner == ty.identity() && bytes.contains(offset))
                        || self.exposed.contains(&ty.identity()) && has_container(&part.inner)
                }
                _ if self.usage(ty, part, part.offset).is_none() => false,
                Holder::Pointer => !is_one || part.is_sized(),
                Holder::Vector if is_one && part.length == 8 => follows_any(part.element),
                _ => true,
            })
    }
}

/// The program's name for what lies at an offset in a closure or a container.
pub fn name_at(variable: &Variable, offset: i64) -> String {
    let path = variable.ty.handle_at(offset, ".").map(|(path, _)| path).unwrap_or_default();
    let own = path.split('.').rfind(|name| !name.is_empty() && !name.starts_with("_M_"));
    own.unwrap_or(&variable.name).trim_start_matches("__").to_owned()
}

impl Binder<'_> {
    /// `call` is the pointer's value inside the construct, and `first` the first clause that was added for it.
    pub(super) fn map_contents(&mut self, pointer: &Pointer, call: Value, first: usize) {
        let (Some(variable), address) = (&pointer.variable, pointer.origin.address()) else { return };
        let mut element = match variable.ty.shape() {
            Shape::Pointer(target) if variable.address != pointer.host => target,
            _ => variable.ty,
        };
        while let Shape::Array { element: inner, .. } = element.shape() {
            element = inner;
        }
        // The rows of a `T **` have clauses of their own.
        let is_table = matches!(element.shape(), Shape::Pointer(_))
            && (matches!(variable.ty.shape(), Shape::Array { .. })
                || self.sizes.contains_key(&pointer.host)
                || self.directive.clauses.get(first).is_some_and(|clause| clause.flags & flag::INFERRED != 0));
        if !matches!(element.shape(), Shape::Record { .. }) && !is_table
            || self.may_be_unmapped(address)
            || self.is_device_address(address)
        {
            return;
        }
        let (module, clauses) = (self.unit.module, &self.directive.clauses);
        let is_sized = |it: &&Clause| {
            it.flags & flag::BARE_POINTER == 0 && !matches!(it.action, Action::Translate | Action::Attach)
        };
        let added = clauses.get(first).filter(|clause| clause.base == pointer.host);
        let own = added.or(self.named.get(&address).map(|&index| &clauses[index])).filter(is_sized);
        let around = self.visible.sections.get(&address).map(|(_, extent)| extent.clone());
        let around =
            around.map(|extent| Clause::implicit(variable.name.clone(), (Action::Copy, 0), pointer.host, extent));
        let is_available = |clause: &&Clause| self.span(clause.base, &clause.extent).is_some();
        let Some(container) = own.or(around.as_ref().filter(is_available)) else { return };

        let construct = &self.unit.table.constructs[self.directive.construct];
        let mapped = added.filter(is_sized).and_then(|it| Mappers::at(self.unit, construct).implicit(it, element));
        let mut followed = Followed::default();
        followed.find(module, element, &[call]);
        let is_one = variable.ty.identity() == element.identity();
        let owned = followed.goes_beyond_vectors(element, is_one).then(|| {
            let usage = &|ty: Ty, part: &Part, offset: i64| followed.usage(ty, part, offset);
            let contents = Writer { module, rules: &Rules::POINTERS, usage, written: HashMap::new() }.record(element);
            let is_written = !followed.exposed.is_empty() || followed.parts.values().any(|&is_written| is_written);
            let clause = contents_of(container);
            Clause {
                text: format!("{}.*", clause.text),
                action: if is_written { Action::Copy } else { Action::CopyIn },
                flags: clause.flags & flag::INFERRED | flag::DEEP | flag::IMPLICIT,
                deep: vec![contents, Value::null(), Value::null(), Value::i32(0), Value::i32(0)],
                ..clause
            }
        });
        self.directive.clauses.extend(mapped.into_iter().chain(owned));
    }

    /// Whether a variable is a container that needs no device copy of its own, if the construct only reads its fields.
    pub(super) fn is_view(&self, pointer: &Pointer) -> bool {
        let is_view = |variable: &Variable| {
            let name = variable.ty.name();
            library_part(variable.ty)
                .is_some_and(|part| !is_polymorphic(part.element) || part.holder != Holder::Pointer)
                || name.split_once('<').is_some_and(|(class, _)| {
                    matches!(class, "__normal_iterator" | "mdspan") || class.ends_with("_view")
                })
        };
        // A routine may use a global, which must then be present itself.
        let variable = pointer.variable.as_ref().filter(|it| it.address == pointer.host && !it.address.is_constant());
        variable.is_some_and(|variable| is_view(variable) && !self.has_clause(variable.address))
    }

    /// Passes the pointers of the containers in a variable by value. Gives the reads of its other fields.
    pub(super) fn open_containers(
        &mut self,
        body: &mut Body,
        (variable, host): (&Variable, Value),
        mut reads: Vec<(i64, Value)>,
    ) -> Vec<(i64, Value)> {
        let parts = Rules::POINTERS.parts(variable.ty);
        let is_container = |part: &&Part| {
            let is_reference = |(_, ty): (String, Ty)| matches!(ty.shape(), Shape::Reference(_));
            !matches!(part.holder, Holder::Inline | Holder::Pointer)
                && !variable.ty.handle_at(part.offset, "").is_some_and(is_reference)
        };
        for part in parts.iter().filter(is_container) {
            let is_own = |(offset, load): &mut (i64, Value)| {
                load.ty().is_pointer() && part_at(std::slice::from_ref(part), *offset).is_some()
            };
            let loads: Vec<(i64, Value)> = reads.extract_if(.., is_own).collect();
            if !loads.is_empty() {
                self.open_container(body, (variable, host), part, loads);
            }
        }
        reads
    }

    fn open_container(
        &mut self,
        body: &mut Body,
        (variable, host): (&Variable, Value),
        part: &Part,
        loads: Vec<(i64, Value)>,
    ) {
        let (module, at) = (self.unit.module, self.before_entry());
        let (field, stride) =
            (at.freeze(at.offset_by(host, part.offset)), Value::i64(part.element.bytes().unwrap_or(0) as i64));
        let start = self.load(Type::ptr(), field);
        let bytes = match part.holder {
            Holder::Vector => at.distance(at.load(Type::ptr(), at.offset_by(field, vector_end(part.length))), start),
            Holder::Counted => at.mul(at.load(Type::i64(), at.offset_by(field, part.length)), stride),
            _ => at.mul(Value::i64(part.length), stride),
        };
        self.sizes.insert(start, bytes);
        let ty = variable.ty.handle_at(part.offset, "").map_or(Ty(None), |(_, ty)| ty);
        let variable = Some(Variable { address: field, name: name_at(variable, part.offset), ty });
        let origin = Origin::Held(field);
        let stand_in = self.stand_in(Pointer { host: start, origin, variable, descriptor: None, result: false });
        let first = body.add_input(module, self.describe(stand_in));
        let (starts, ends): (Vec<_>, Vec<_>) = loads.into_iter().partition(|&(offset, _)| offset == part.offset);
        starts.into_iter().for_each(|(_, load)| load.replace_and_erase(first));
        for (offset, load) in ends {
            let distance = at.distance(at.load(Type::ptr(), at.offset_by(host, offset)), start);
            let distance = body.add_input(module, Input::of(distance));
            // `size()` needs no elements.
            let is_size =
                |user: &Value| user.operand(1).is(Opcode::LLVMPtrToInt) && user.operand(1).operand(0) == first;
            let differences = load.users().into_iter().filter(|&user| is_distance(user)).flat_map(Value::users);
            for size in differences.filter(is_size).collect::<Vec<_>>() {
                size.replace_and_erase(distance);
            }
            load.replace_and_erase(Builder::before(load).offset(first, distance));
        }
    }
}
