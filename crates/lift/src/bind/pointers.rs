//! Giving each address that a construct uses a clause, and with it a device address.

use super::overlaps::Reached;
use super::usage::{Overview, assigns_pointers, stays_within, used_members, viewed_bytes};
use super::{Binder, Pointer, tables};
use crate::accesses::bounds::Inferred;
use crate::code::memory::{Uses, constant_offset, is_block_copy, or_zeros};
use crate::code::model::{Body, Clause, Extent};
use crate::code::reduction::{ACCUMULATOR, element_type};
use crate::code::shape::{Shape, Ty};
use crate::outline::directives::device_address;
use crate::source::classes;
use crate::source::variables::{Origin, Variable};
use gangway_abi::data::{Action, flag};
use gangway_directives::{Diagnostic, Dialect, Severity};
use gangway_front::table::{Category, Compute, DefaultData};
use gangway_llvm::{Builder, Type, Value};
use gangway_plan::data::{Usage, implicit_clause};
use std::collections::HashSet;

const SCALARS_NEED_NO_CLAUSE: &str = "this file's scalars are treated as they are without it";

impl Binder<'_> {
    pub fn settle_pointers(&mut self, body: &mut Body) -> Result<(), Diagnostic> {
        let overview = Overview::of(body);
        loop {
            let mut waiting = body.used_inputs();
            waiting.retain(|&(index, _)| self.pointers.contains_key(&body.inputs[index].value));
            waiting.sort_by_key(|&(index, _)| index);
            if waiting.is_empty() {
                self.check_default_none(body);
                self.settle_overlaps(body);
                return Ok(());
            }
            self.localise_temporaries(body, &waiting);
            let is_written = |(_, call): &&(usize, Value)| Uses::of(*call).may_be_written();
            let origin = |&(index, _): &(usize, Value)| self.pointers[&body.inputs[index].value].origin;
            let written: HashSet<Origin> = waiting.iter().filter(is_written).map(origin).collect();
            for (index, call) in waiting {
                let Some(pointer) = self.pointers.remove(&body.inputs[index].value) else { continue };
                if let Some(table) = tables::constant(self.unit.module, &pointer) {
                    call.replace_and_erase(table);
                    continue;
                }
                let recast = self.as_structure(&pointer, call).or_else(|| self.as_derived(&pointer, call));
                let pointer = recast.unwrap_or(pointer);
                let is_opened = self.open_closure(body, &pointer, call)
                    || self.open_record(body, &pointer, call)
                    || self.open_elements(body, &overview, &pointer, call)
                    || self.open_passed_members(body, &pointer, call);
                if !is_opened {
                    let is_global = matches!(pointer.origin, Origin::Direct(address) if address.is_constant());
                    let written = Uses::of(call).may_be_written()
                        || written.contains(&pointer.origin)
                        || is_global && overview.may_use_globals;
                    let first = self.directive.clauses.len();
                    body.inputs[index].value = self.translate(body, &overview, (&pointer, call), written)?;
                    let name = pointer.variable.as_ref().map_or("a pointer", |variable| &variable.name).to_owned();
                    let clause = self.named.get(&pointer.origin.address()).copied();
                    self.reached.push(Reached { inside: call, host: pointer.host, name, clause });
                    let is_tally = Uses::of(call).writes.iter().any(|write| write.is_atomic());
                    if self.kind == Compute::Kernels || is_tally {
                        self.note_reach(body, index, &pointer, is_tally);
                    }
                    if self.unit.is_fortran() {
                        self.order_components(&pointer, call);
                        self.map_components(&pointer, call);
                    } else {
                        self.map_contents(&pointer, call, first);
                        self.map_members(body, &overview, &pointer, call);
                    }
                    self.follow_assigned_members(&pointer, call);
                }
            }
        }
    }

    /// A C++ object that the construct casts down, as an object of that class.
    fn as_derived(&self, pointer: &Pointer, call: Value) -> Option<Pointer> {
        let variable = pointer.variable.as_ref().filter(|it| it.address == pointer.host && !self.unit.is_fortran())?;
        matches!(variable.ty.shape(), Shape::Record { .. }).then_some(())?;
        let used = viewed_bytes(self.unit.module, call);
        (used.start < 0 || used.end > variable.ty.bytes()? as i64).then_some(())?;
        let (ty, offset) = classes::cast_target(self.unit.module, variable.ty, used)?;
        let mut host = pointer.host;
        if offset != 0 {
            let base = Builder::after(call).offset_by(call, offset);
            call.replace_uses_if(base, |user| user != base);
            host = self.before_entry().offset_by(host, -offset);
        }
        let variable = Some(Variable { address: host, ty, name: variable.name.clone() });
        Some(Pointer { host, origin: Origin::Direct(host), variable, ..pointer.clone() })
    }

    /// The `copy` that a reduction implies is of its section alone, and these inputs are used beyond that.
    pub fn widen_clauses(&mut self, body: &Body, inputs: &[Value]) {
        let pointers = inputs.iter().filter_map(|&call| self.pointers.get(&body.input_of(call)?.value));
        for address in pointers.map(|pointer| pointer.origin.address()) {
            if self.named.get(&address).is_some_and(|&index| self.directive.clauses[index].flags & flag::IMPLICIT != 0)
            {
                self.named.remove(&address);
            }
        }
    }

    /// Other compilers ask for clauses on arrays only, and programs count on that.
    fn check_default_none(&self, body: &Body) {
        let used: HashSet<Value> = body.used_inputs().into_iter().map(|(index, _)| body.inputs[index].value).collect();
        let unnamed = self.scalars.iter().find(|scalar| {
            self.default == Some(DefaultData::None)
                && used.contains(&scalar.value)
                && !scalar.private
                && !self.has_clause(scalar.variable.address)
                && !scalar.variable.ty.is_const()
        });
        let mut warnings = self.unit.warnings.borrow_mut();
        let is_said = warnings.iter().any(|warning| warning.message.ends_with(SCALARS_NEED_NO_CLAUSE));
        if let Some(scalar) = unnamed.filter(|_| !is_said) {
            let refusal = self.needs_clause(&scalar.variable.name);
            let message = format!("{}; {SCALARS_NEED_NO_CLAUSE}", refusal.message);
            warnings.push(Diagnostic { severity: Severity::Warning, message, ..refusal });
        }
    }

    fn needs_clause(&self, name: &str) -> Diagnostic {
        let message = format!("`{name}` is in no clause, and the construct has `default(none)`");
        Diagnostic::error(self.directive.plan.span.at_word("default"), message)
            .with_help("name it in a data, `private` or `firstprivate` clause")
    }

    fn device_address(&mut self, clause: usize, host: Value) -> Value {
        device_address(
            self.unit.module,
            &self.after_entry(),
            self.directive.begin,
            &mut self.directive.clauses[clause],
            host,
        )
    }

    /// The device address for a pointer, whose value inside the construct is `call`.
    fn translate(
        &mut self,
        body: &Body,
        overview: &Overview,
        (pointer, call): (&Pointer, Value),
        written: bool,
    ) -> Result<Value, Diagnostic> {
        let (address, uses) = (pointer.origin.address(), Uses::of(call));
        // The link step knows a function by its host address.
        if uses.all().any(|user| user.is_call() && user.called_value() == call) {
            return Ok(pointer.host);
        }
        let ty = pointer.variable.as_ref().map_or(Ty(None), |variable| variable.ty);
        let is_record = matches!(ty.shape(), Shape::Record { .. });
        let is_constant = ty.is_const() && (pointer.descriptor.is_none() && !is_record || address.is_constant());
        let is_openmp = self.dialect() == Dialect::OpenMp;
        let bit = |holds: bool, bit: u32| if holds { bit } else { 0 };
        let may_write = !uses.writes.is_empty() || written && !is_constant && !ty.points_to_const();
        let may_hold_pointers = match (ty.shape(), pointer.origin) {
            (Shape::Pointer(element) | Shape::Descriptor { element, .. }, Origin::Held(_)) => {
                element.may_hold_pointer()
            }
            _ => ty.may_hold_pointer(),
        };
        let retargets = assigns_pointers(&uses) && may_hold_pointers && !is_openmp;
        let effects = bit(may_write, flag::WRITTEN) | bit(retargets, flag::RETARGETED);

        let stated = self.named.get(&address).copied();
        let stated_clause = stated.map(|index| &self.directive.clauses[index]);
        let visible = stated_clause.map(|clause| clause.action).or(self.visible.actions.get(&address).copied());
        let has_section =
            stated_clause.is_some_and(|clause| clause.text.contains('(') && clause.flags & flag::IMPLICIT == 0);
        let may_infer = self.default != Some(DefaultData::Present);
        let is_undersized = may_infer
            && !has_section
            && visible.is_none_or(|action| matches!(action, Action::Copy | Action::CopyIn | Action::CopyOut))
            && self.is_declared_with_one(pointer, call, &uses);
        if let Some(device) =
            is_undersized.then(|| self.infer_clause(body, overview, (pointer, call), effects)).flatten()
        {
            return Ok(device);
        }
        let is_open_ended = |variable: &Variable| self.unit.table.open_ended.contains(&variable.name);
        let lacks_extent = is_undersized && visible.is_none() && pointer.variable.as_ref().is_some_and(is_open_ended);
        // A clause on a bare pointer may be about the pointer itself, so its target is looked up on its own.
        if let Some(index) = stated {
            let clause = &mut self.directive.clauses[index];
            if clause.flags & flag::BARE_POINTER == 0 && clause.action != Action::Attach {
                clause.flags |= if clause.action == Action::FirstPrivate { 0 } else { effects };
                clause.used = None;
                return Ok(self.device_address(index, pointer.host));
            }
        }
        let name = pointer.variable.as_ref().map_or("a pointer", |variable| &variable.name);
        if visible.is_none()
            && self.default == Some(DefaultData::None)
            && !pointer.result
            && !name.contains('%')
            && pointer.variable.as_ref().is_some_and(|variable| variable.name != "this" && !variable.name.is_empty())
        {
            return Err(self.needs_clause(name));
        }
        let (base, extent) = self.extent_of(pointer);
        let extent = extent.filter(|_| !lacks_extent);
        let held = if let (Shape::Pointer(target), true) = (ty.shape(), self.unit.is_fortran()) { target } else { ty };
        let usage = Usage {
            visible,
            scalar: matches!(held.shape(), Shape::Number(..)),
            is_incidental: held.is_string()
                || self.sizes.contains_key(&pointer.host) && self.is_placed_whole(name)
                || element_type(held).holds_pointer() && matches!(element_type(held).shape(), Shape::Record { .. }),
            category: match ty.shape() {
                _ if ty.is_allocatable_array() => Category::Allocatable,
                _ if ty.can_be_retargeted() && !self.sizes.contains_key(&pointer.host) => Category::Pointer,
                Shape::Number(..) => Category::Scalar,
                _ => Category::Aggregate,
            },
            extent_known: extent.is_some(),
            written: written && !is_constant,
            result_only: pointer.result && uses.all().all(|user| user.calls(ACCUMULATOR)),
            // OpenMP lets a pointer lead nowhere even in a loop that turns out to have no iterations.
            may_be_unused: (extent.is_none() || ty.can_be_retargeted())
                && (is_openmp || !overview.surely_follows(&uses)),
        };
        let Some((action, mut flags)) = implicit_clause(usage, self.default) else { return Ok(pointer.host) };
        flags |= effects | bit(!uses.reads.is_empty() || !uses.writes.is_empty(), flag::FOLLOWED);
        let is_unshaped = action == Action::Translate && visible.is_none() && may_infer;
        if let Some(device) = is_unshaped.then(|| self.infer_clause(body, overview, (pointer, call), flags)).flatten() {
            return Ok(device);
        }
        let is_whole = matches!(extent, Some(Extent::Bytes(_))) && base == pointer.host;
        let members = is_whole.then(|| used_members(self.unit.module, call, &uses, ty)).flatten();
        // Where a base class has mapped its own part of an object, nothing shows that the construct keeps to that.
        flags |= bit(members.as_ref().map_or(is_whole && is_record, |&(_, are_several)| are_several), flag::EXACT);
        let used = members
            .map(|(used, _)| [self.before_entry().offset_by(base, used.start), Value::i64(used.end - used.start)]);
        let text = match name {
            _ if self.unit.is_fortran() => name.to_owned() + &ty.whole_subscripts(),
            "this" => "this[0:1]".to_owned(),
            _ if self.sizes.contains_key(&pointer.host) => format!("{name}[:]"),
            _ => name.to_owned(),
        };
        let index = self.directive.clauses.len();
        let extent = extent.unwrap_or(Extent::Bytes(Value::i64(0)));
        self.directive.clauses.push(Clause { used, ..Clause::implicit(text, (action, flags), base, extent) });
        if stated.is_none() && pointer.variable.is_some() && action != Action::Translate {
            self.named.insert(address, index);
        }
        Ok(self.device_address(index, pointer.host))
    }

    /// Adds a clause for the section that the subscripts show, and gives the device address.
    fn infer_clause(
        &mut self,
        body: &Body,
        overview: &Overview,
        (pointer, call): (&Pointer, Value),
        flags: u32,
    ) -> Option<Value> {
        let Inferred { text, mut action, extent } = self.infer_bounds(body, pointer.variable.as_ref()?, call)?;
        // A routine may read the same data as a global.
        if action == Action::CopyOut && overview.may_use_globals {
            action = Action::Copy;
        }
        let flags = flags | flag::IMPLICIT | flag::INFERRED | flag::EXACT;
        self.directive.clauses.push(Clause::implicit(text, (action, flags), pointer.host, extent));
        Some(self.device_address(self.directive.clauses.len() - 1, pointer.host))
    }

    /// Whether this is a dummy array whose last extent is 1, as old Fortran writes `*`, and subscripts may go beyond.
    fn is_declared_with_one(&self, pointer: &Pointer, call: Value, uses: &Uses) -> bool {
        let variable = pointer.variable.as_ref().filter(|it| self.unit.is_fortran() && it.address == pointer.host);
        variable.is_some_and(|Variable { address, ty, .. }| {
            let Shape::Array { element, ranges } = ty.shape() else { return false };
            address.is_argument()
                && ranges.last().is_some_and(|last| last.count == Some(1))
                && !stays_within(self.unit.module, call, uses, element.bytes().unwrap_or(0) as i64)
        })
    }

    /// The start of the data that a pointer belongs to, and how much there is, where that is known.
    pub(super) fn extent_of(&self, pointer: &Pointer) -> (Value, Option<Extent>) {
        let (module, at) = (self.unit.module, self.before_entry());
        let described = |descriptor: Value| {
            (at.load(Type::ptr(), or_zeros(module, &at, descriptor)), Some(Extent::Descriptor(descriptor)))
        };
        match (pointer.origin, &pointer.variable, pointer.descriptor) {
            _ if let Some(&bytes) = self.sizes.get(&pointer.host) => (pointer.host, Some(Extent::Bytes(bytes))),
            (Origin::Direct(address), Some(variable), _)
                if let Some(bytes) = self.variables.size(module, &at, variable) =>
            {
                (address, Some(Extent::Bytes(bytes)))
            }
            (Origin::Held(handle), Some(_), _) if self.unit.is_fortran() => described(handle),
            (_, _, Some(descriptor)) => described(descriptor),
            (Origin::Direct(address), None, _) if address.is_alloca() => {
                (address, Some(Extent::Bytes(crate::code::memory::alloca_size(module, &at, address))))
            }
            _ => (pointer.host, None),
        }
    }

    /// The loads at constant offsets from a pointer, and the sources of block copies.
    pub(super) fn field_reads(&self, call: Value) -> Vec<(i64, Value)> {
        let source = |read: Value| if is_block_copy(read) { read.operand(1) } else { read.operand(0) };
        let reads =
            Uses::of(call).reads.into_iter().map(|read| (constant_offset(self.unit.module, source(read)), read));
        reads.filter(|&((root, _), _)| root == call).map(|((_, offset), read)| (offset, read)).collect()
    }

    fn is_followed_copy(&self, variable: &Variable, call: Value) -> bool {
        let is_followed = |read: &Value| {
            let uses = Uses::of(*read);
            read.ty().is_pointer() && !(uses.reads.is_empty() && uses.writes.is_empty())
        };
        !self.unit.is_fortran()
            && matches!(variable.ty.shape(), Shape::Record { .. })
            && !variable.ty.holds_library_pointer()
            && self.action_on(variable.address) == Some(Action::FirstPrivate)
            && Uses::of(call).reads.iter().any(is_followed)
    }

    /// Reads a lambda's captures on the host, so that each is passed like any other variable. So it does the members of a
    /// `firstprivate` structure whose pointers are followed.
    fn open_closure(&mut self, body: &mut Body, pointer: &Pointer, call: Value) -> bool {
        let Some(variable) = pointer.variable.as_ref().filter(|variable| {
            matches!(variable.ty.shape(), Shape::Record { closure: true, .. })
                || self.is_view(pointer)
                || self.is_followed_copy(variable, call)
        }) else {
            return false;
        };
        let (uses, reads) = (Uses::of(call), self.field_reads(call));
        if uses.may_be_written() || uses.reads.len() != reads.len() || !reads.iter().all(|(_, read)| read.is_load()) {
            return false;
        }
        // A variable is known by its address, and the first capture has the closure's, which a clause may name.
        let (host, mut inputs) = (self.before_entry().freeze(pointer.host), std::collections::HashMap::new());
        for (offset, load) in self.open_containers(body, (variable, host), reads) {
            let input = *inputs.entry((offset, load.ty())).or_insert_with(|| {
                let field = self.before_entry().offset_by(host, offset);
                let mut value = self.load(load.ty(), field);
                if let Some((name, ty)) = variable.ty.handle_at(offset, "").filter(|_| load.ty().is_pointer()) {
                    let (origin, ty) = match ty.shape() {
                        Shape::Reference(referent) => (Origin::Direct(value), referent),
                        Shape::Pointer(object) if name.ends_with("this") || name.ends_with("_M_parent") => {
                            (Origin::Direct(value), object)
                        }
                        _ => (Origin::Held(field), ty),
                    };
                    let captured =
                        Variable { address: origin.address(), name: super::contents::name_at(variable, offset), ty };
                    value = self.stand_in(Pointer {
                        host: value,
                        origin,
                        variable: Some(captured),
                        descriptor: None,
                        result: false,
                    });
                }
                body.add_input(self.unit.module, self.describe(value))
            });
            load.replace_and_erase(input);
        }
        crate::code::hoist::sweep(body.function);
        true
    }
}
