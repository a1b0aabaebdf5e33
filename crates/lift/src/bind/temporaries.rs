//! The variables from outside that iterations of `do concurrent` use as temporaries.

use super::components::handle_reads;
use super::usage::is_given_to_routine;
use super::{Binder, Pointer};
use crate::code::memory::{Uses, or_zeros};
use crate::code::model::{Body, Extent, Input};
use crate::code::reduction::element_type;
use crate::code::shape::{Shape, Ty};
use crate::flang::concurrent::{Nest, Sharing};
use crate::flang::scratch_arguments::{self, Reach};
use crate::source::items;
use crate::source::variables::Origin;
use gangway_directives::Diagnostic;
use gangway_front::table::{Construct, Kind};
use gangway_llvm::{Block, Builder, Opcode, Type, Value};
use std::collections::{BTreeMap, HashSet};

/// Anything larger that a routine is given is copied only if that routine says that it must be.
const LARGEST_SCRATCH_BYTES: i64 = 4096;

/// A `do concurrent` whose iterations may use the same slots of an array.
pub struct Ordered {
    pub headers: Vec<Block>,
    pub array: String,
    /// True, on the host, where routines of other files make it so. `None` if the loop itself does.
    pub condition: Option<Value>,
}

impl Binder<'_> {
    /// `waiting` are the inputs that have no clause yet, with their values in the body.
    pub(super) fn localise_temporaries(&mut self, body: &mut Body, waiting: &[(usize, Value)]) {
        let mut rest: Vec<(Pointer, Value)> = (waiting.iter().filter(|_| !self.concurrent.is_empty()))
            .map(|&(index, call)| (self.pointers[&body.inputs[index].value].clone(), call))
            .collect();
        while let Some(origin) = rest.first().map(|(pointer, _)| pointer.origin) {
            let same: Vec<_> = rest.extract_if(.., |(pointer, _)| pointer.origin == origin).collect();
            same.iter().for_each(|(pointer, call)| self.localise_components(body, pointer, *call));
            if same.iter().any(|&(_, call)| Uses::of(call).may_be_written()) {
                same.iter().for_each(|(pointer, call)| self.describe_at_calls(pointer, *call));
                self.share_components(&same);
                if let Some(variable) = &same[0].0.variable {
                    self.order_if_shared(&variable.name, &same.iter().map(|&(_, call)| call).collect::<Vec<_>>());
                }
                self.localise(body, &same);
            }
        }
    }

    /// A routine may aim a pointer elsewhere, which it must do in the one descriptor.
    fn describe_at_calls(&self, pointer: &Pointer, call: Value) {
        if pointer.variable.as_ref().is_some_and(|it| !it.ty.can_be_retargeted() || it.ty.is_allocatable_array()) {
            let outermost_first = self.concurrent.iter().rev().filter_map(|headers| Nest::find(headers));
            outermost_first.for_each(|nest| nest.describe_at_calls(self.unit.module, call));
        }
    }

    fn says_shared(&self, array: &str) -> bool {
        let constructs = &self.unit.table.constructs;
        let (own, variable) = (&constructs[self.directive.construct], array.split('%').next());
        constructs.iter().any(|each: &Construct| {
            (own.span.line..=own.end_line).contains(&each.span.line)
                && matches!(&each.kind, Kind::Loop(it) if it.shared.iter().any(|name| Some(&**name) == variable))
        })
    }

    fn order_if_shared(&mut self, array: &str, pointers: &[Value]) {
        if self.says_shared(array) {
            return;
        }
        let (module, at) = (self.unit.module, self.before_entry());
        for headers in &self.concurrent {
            let condition = match Nest::find(headers).map(|nest| nest.shares_slots(module, pointers)) {
                Some(Sharing::Possible) => None,
                Some(Sharing::ThroughCalls(uses)) if !uses.is_empty() => {
                    let tests = uses.iter().map(|(each, is_read_later)| each.is_read_back(module, &at, *is_read_later));
                    Some(tests.fold(Value::bool(false), |any, test| at.or(any, test)))
                }
                _ => continue,
            };
            self.ordered.push(Ordered { headers: headers.clone(), array: array.into(), condition });
        }
    }

    /// Runs the loops in order if a routine that gets one of these pointers has scratch space there. False if none gets one.
    fn order_if_scratch(&mut self, name: &str, pointers: &[Value], reach: Reach) -> bool {
        let mut is_given = false;
        for headers in &self.concurrent {
            let uses = Nest::find(headers).map(|nest| nest.calls_given(pointers)).unwrap_or_default();
            is_given |= !uses.is_empty();
            if !uses.is_empty() && !self.says_shared(name) {
                let is_scratch = scratch_arguments::is_scratch(self.unit.module, &self.before_entry(), &uses, reach);
                self.ordered.push(Ordered {
                    headers: headers.clone(),
                    array: name.into(),
                    condition: Some(is_scratch),
                });
            }
        }
        is_given
    }

    /// For the components that have not become inputs of their own, and so get no copies.
    pub(super) fn order_components(&mut self, pointer: &Pointer, call: Value) {
        if let Some(variable) = pointer.variable.as_ref().filter(|_| !self.concurrent.is_empty()) {
            let mut behind = scratch_arguments::levels_behind(call).concat().split_off(1);
            behind.retain(|&each| !Uses::of(each).escapes.is_empty());
            // A local copy of a structure or a descriptor shares only what it points to.
            let (copies, loads): (Vec<_>, Vec<_>) = behind.into_iter().partition(|each| each.is_alloca());
            for (pointers, reach) in [(copies, Reach::Components), (loads, Reach::All)] {
                _ = !pointers.is_empty() && self.order_if_scratch(&variable.name, &pointers, reach);
            }
        }
    }

    /// True, on the host, if the kernel must run on one thread.
    pub fn in_order(&self) -> Option<Value> {
        self.ordered.iter().filter_map(|each| each.condition).reduce(|any, test| self.before_entry().or(any, test))
    }

    /// A copy of a structure has the original's components, so they are mapped now, while the way to them can be seen.
    fn share_components(&mut self, pointers: &[(Pointer, Value)]) {
        let (first, calls) = (&pointers[0].0, pointers.iter().map(|&(_, call)| call).collect::<Vec<_>>());
        let Some(variable) = first.variable.as_ref().filter(|it| element_type(it.ty).holds_pointer()) else {
            return;
        };
        let is_given = self.order_if_scratch(&variable.name, &calls, Reach::Components);
        let is_assigned = self.order_if_assigned(&variable.name, &calls, is_small(first));
        let is_copied_unseen = || {
            let mut nests = self.concurrent.iter().filter_map(|headers| Nest::find(headers));
            (variable.ty.rank() > 0 || calls.iter().any(|&call| is_given_to_routine(&Uses::of(call))))
                && nests.any(|nest| nest.is_temporary(self.unit.module, &calls, is_small(first)))
        };
        if is_given || is_assigned || is_copied_unseen() {
            pointers.iter().for_each(|(pointer, call)| self.map_components(pointer, *call));
        }
    }

    /// Runs the loops in order that assign whole structures as temporaries, and says whether there are any.
    fn order_if_assigned(&mut self, name: &str, pointers: &[Value], is_small: bool) -> bool {
        let assigns = |headers: &&Vec<Block>| {
            let nest = Nest::find(headers).filter(|nest| nest.assigns_deeply(pointers));
            nest.is_some_and(|nest| nest.is_temporary(self.unit.module, pointers, is_small))
        };
        let before = self.ordered.len();
        for headers in self.concurrent.iter().filter(assigns) {
            self.ordered.push(Ordered { headers: headers.clone(), array: name.into(), condition: None });
        }
        self.ordered.len() > before
    }

    fn localise_components(&mut self, body: &Body, pointer: &Pointer, call: Value) {
        let Some(variable) = &pointer.variable else { return };
        let record = if let Shape::Pointer(target) = variable.ty.shape() { target } else { variable.ty };
        self.localise_within(body, (pointer, call, &[]), (&variable.name, record), &[call]);
    }

    /// `holders` point to the structure that the pointers at the offsets `way` lead to, from the input `call`.
    fn localise_within(
        &mut self,
        body: &Body,
        (pointer, call, way): (&Pointer, Value, &[i64]),
        (name, record): (&str, Ty),
        holders: &[Value],
    ) {
        let (module, mut loads) = (self.unit.module, BTreeMap::<i64, Vec<Value>>::new());
        let reads = holders.iter().flat_map(|&holder| self.field_reads(holder));
        for (offset, read) in reads.filter(|(_, read)| read.ty().is_pointer()) {
            loads.entry(offset).or_default().push(read);
        }
        loads.retain(|&offset, _| {
            matches!(record.shape(), Shape::Record { .. }) && record.handle_at(offset, "%").is_some()
        });
        if element_type(record).holds_pointer() {
            self.order_behind(name, holders, &mut loads.values().flatten().copied().collect());
        }
        for (offset, loads) in loads {
            let Some((path, ty)) = record.handle_at(offset, "%") else { continue };
            let (name, way) = (format!("{name}{path}"), [way, &[offset]].concat());
            if let Shape::Pointer(inner) | Shape::Descriptor { element: inner, rank: 0 } = ty.shape() {
                self.localise_within(body, (pointer, call, &way), (&name, inner), &loads);
            } else if element_type(ty).holds_pointer() {
                self.order_behind(&name, &loads, &mut HashSet::new());
            }
            if !loads.iter().any(|&load| Uses::of(load).may_be_written()) {
                continue;
            }
            self.order_if_shared(&name, &loads);
            let mut nests = self.concurrent.iter().filter_map(|headers| Nest::find(headers));
            let Some(nest) = nests.find(|nest| nest.is_temporary(module, &loads, false)) else { continue };
            // The copy hides the way to the components of its own elements.
            if element_type(ty).holds_pointer() {
                self.order_if_assigned(&name, &loads, false);
                self.map_components(pointer, call);
            }
            let at = Builder::before(body.function.entry().terminator());
            // The variable may be an absent argument, and a component unallocated.
            let (handle, base) = way.iter().fold((call, call), |(_, holder), &offset| {
                let handle = at.select(at.is_nonzero(holder), at.offset_by(holder, offset), Value::null());
                let handle = or_zeros(module, &at, handle);
                (handle, at.load(Type::ptr(), handle))
            });
            let (low, bytes) = items::described_span(&at, base, handle, ty.rank());
            loads.into_iter().for_each(|load| load.replace_and_erase(base));
            nest.localise(module, &[(base, low)], bytes, true);
        }
    }

    /// Scratch space in an element's components, such as `level(l)%work`, gets no copies. `seen` are loads to pass over.
    fn order_behind(&mut self, name: &str, holders: &[Value], seen: &mut HashSet<Value>) {
        let module = self.unit.module;
        for mut loads in handle_reads(module, holders, i64::MAX).into_values() {
            loads.retain(|&load| load.is_load() && seen.insert(load));
            if loads.iter().any(|&load| Uses::of(load).may_be_written()) && !self.says_shared(name) {
                self.order_if_shared(name, &loads);
                let is_scratch = |headers: &&Vec<Block>| {
                    Nest::find(headers).is_some_and(|nest| nest.is_temporary(module, &loads, false))
                };
                for headers in self.concurrent.iter().filter(is_scratch) {
                    self.ordered.push(Ordered { headers: headers.clone(), array: name.into(), condition: None });
                }
            }
            self.order_behind(name, &loads, seen);
        }
    }

    fn localise(&self, body: &mut Body, pointers: &[(Pointer, Value)]) {
        let (module, at, first) = (self.unit.module, self.before_entry(), &pointers[0].0);
        let Some(variable) = &first.variable else { return };
        let calls: Vec<Value> = pointers.iter().map(|&(_, call)| call).collect();
        let is_small = is_small(first);
        let nests = || self.concurrent.iter().map(|headers| Nest::find(headers));
        let examine = |nest: Nest| (nest.is_temporary(module, &calls, is_small), nest.calls_given(&calls));
        let at_first: Vec<_> = nests().map(|nest| nest.map(examine)).collect();
        // A copy that may not be made must not make the loops around it take the variable for a temporary.
        let mut is_open = false;
        for (nest, (was_certain, uses)) in nests().zip(at_first).filter_map(|(nest, found)| nest.zip(found)) {
            let is_certain = if is_open { was_certain } else { nest.is_temporary(module, &calls, is_small) };
            if !is_certain && uses.is_empty() {
                continue;
            }
            let (base, extent) = self.extent_of(first);
            let span = match extent {
                Some(Extent::Descriptor(handle)) => {
                    Some(items::described_span(&at, base, or_zeros(module, &at, handle), variable.ty.rank()))
                }
                extent => extent.and_then(|extent| items::span(self.unit, &at, base, &extent)),
            };
            let Some((low, bytes)) = span else {
                if !is_certain {
                    continue;
                }
                let message =
                    format!("iterations may share `{}` as a temporary, and its size is not known", variable.name);
                let warning = Diagnostic::warning(self.directive.plan.span.clone(), message);
                return self.unit.warnings.borrow_mut().push(warning.with_help("use an array that `local` can name"));
            };
            let mut inside =
                |value: Value| if value.is_constant() { value } else { body.add_input(module, Input::of(value)) };
            let starts: Vec<(Value, Value)> = pointers
                .iter()
                .map(|(each, call)| (*call, inside(at.add(at.distance(base, each.host), low))))
                .collect();
            let is_optional = self.unit.table.optional.contains(&variable.name) && !base.is_alloca();
            if is_certain && !is_optional {
                nest.localise(module, &starts, inside(bytes), is_read_elsewhere(first));
            } else {
                is_open |= !is_certain;
                let is_scratch = if is_certain {
                    Value::bool(true)
                } else {
                    scratch_arguments::is_scratch(module, &at, &uses, Reach::Own)
                };
                let bytes = inside(at.select(at.and(is_scratch, at.is_nonzero(base)), bytes, Value::i64(0)));
                let condition = Builder::before(body.function.entry().terminator()).is_nonzero(bytes);
                nest.localise_if(module, condition, &starts, bytes, is_read_elsewhere(first));
            }
        }
    }
}

fn is_small(pointer: &Pointer) -> bool {
    let bytes = pointer.variable.as_ref().and_then(|variable| variable.ty.bytes());
    matches!(pointer.origin, Origin::Direct(_)) && bytes.is_some_and(|bytes| bytes as i64 <= LARGEST_SCRATCH_BYTES)
}

/// Once the construct is cut out, only its stand-in is left of its own uses.
fn is_read_elsewhere(pointer: &Pointer) -> bool {
    let Origin::Direct(address) = pointer.origin else { return true };
    let (uses, is_own) =
        (Uses::of(address), address.is_alloca() || address.is_global_variable() && address.is_local_to_file());
    !is_own || !uses.reads.is_empty() || uses.escapes.iter().any(|user| !user.is(Opcode::LLVMFreeze))
}
