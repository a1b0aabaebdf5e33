//! How each variable gets into a compute construct: by value, or as a device address with a clause behind it.
//!
//! Every variable is first given a stand-in. Clauses are made later, for those that optimisation leaves in use.

mod aliases;
mod components;
mod contents;
mod handles;
mod members;
mod overlaps;
mod paths;
mod pointers;
mod records;
mod scalars;
mod selections;
mod sharing;
mod tables;
mod temporaries;
mod usage;

use crate::Unit;
use crate::code::markers::{Fragment, Scope};
use crate::code::memory::{is_null_test, or_zeros};
use crate::code::model::{Body, Directive, Input};
use crate::code::shape::Shape;
use crate::outline::directives::Visible;
use crate::source::liveness::is_read_after;
use crate::source::references::{self, Reference};
use crate::source::variables::{Origin, Variable, Variables};
use gangway_abi::data::Action;
use gangway_directives::{Diagnostic, Dialect, Level};
use gangway_front::table::{Category, Compute, DefaultData};
use gangway_llvm::{Builder, Cfg, Opcode, Type, Value};
use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};

/// A host address that the construct may need the device address for.
#[derive(Clone)]
struct Pointer {
    host: Value,
    origin: Origin,
    variable: Option<Variable>,
    /// The descriptor that `host` was read from.
    descriptor: Option<Value>,
    result: bool,
}

/// A scalar that is passed by value.
#[derive(Clone)]
struct Scalar {
    variable: Variable,
    value: Value,
    /// `firstprivate` names it, so nothing that the construct does to it is seen.
    private: bool,
}

pub struct Binder<'a> {
    unit: &'a Unit<'a>,
    variables: &'a mut Variables,
    pub directive: &'a mut Directive,
    kind: Compute,
    default: Option<DefaultData>,
    visible: &'a Visible,
    named: HashMap<Value, usize>,
    /// By their stand-ins.
    pointers: HashMap<Value, Pointer>,
    /// The bytes behind the pointers that were read from containers.
    sizes: HashMap<Value, Value>,
    scalars: Vec<Scalar>,
    known: HashMap<Value, Input>,
    loads: Vec<Value>,
    used: HashSet<Value>,
    /// The size of an element of each accumulator, by its key.
    reduced_bytes: Vec<i64>,
    /// The data that the construct reaches through addresses.
    reached: Vec<overlaps::Reached>,
    /// The scalars that go in by value, although code elsewhere may have pointers to them.
    exposed: Vec<overlaps::Exposed>,
    /// Of the host function, once the construct is cut out of it.
    cfg: OnceCell<Cfg>,
    /// See [`crate::flang::concurrent::prepare`].
    pub concurrent: Vec<Vec<gangway_llvm::Block>>,
    pub ordered: Vec<temporaries::Ordered>,
}

impl<'a> Binder<'a> {
    pub fn new(
        unit: &'a Unit<'a>,
        variables: &'a mut Variables,
        directive: &'a mut Directive,
        (kind, default): (Compute, Option<DefaultData>),
        visible: &'a Visible,
        named: HashMap<Value, usize>,
    ) -> Self {
        let (pointers, known, used) = Default::default();
        Self {
            unit,
            variables,
            directive,
            kind,
            default,
            visible,
            named,
            pointers,
            sizes: HashMap::new(),
            scalars: Vec::new(),
            known,
            loads: Vec::new(),
            used,
            reduced_bytes: Vec::new(),
            reached: Vec::new(),
            exposed: Vec::new(),
            cfg: OnceCell::new(),
            concurrent: Vec::new(),
            ordered: Vec::new(),
        }
    }

    fn before_entry(&self) -> Builder {
        Builder::before(self.directive.begin)
    }

    fn after_entry(&self) -> Builder {
        Builder::before(self.directive.begin.block().terminator())
    }

    /// `results` must outlive the construct, `private` must not; `written_here` are the addresses that the
    /// construct's own text uses, as opposed to the functions that it calls.
    pub fn bind(
        &mut self,
        fragment: Fragment,
        results: &HashSet<Value>,
        private: &HashSet<Value>,
        written_here: &HashSet<Value>,
    ) -> Result<(), Diagnostic> {
        let scope = fragment.scope();
        let found = references::collect(self.unit, self.variables, &scope);
        // Ahead of all changes, which add uses. Only what the construct may change is asked about.
        let is_read_after = |address: Value| {
            self.directive.ends.iter().any(|&end| is_read_after(self.unit, self.variables, address, end))
        };
        let may_be_set: HashSet<Value> =
            scope.instructions().into_iter().filter(|each| !each.is_load()).flat_map(Value::operands).collect();
        let is_live = |reference: &Reference| match reference.handle_bytes {
            Some(_) => self.may_retarget() && may_be_set.contains(&reference.value) && is_read_after(reference.value),
            None => self.kind != Compute::Kernels || reference.variable.is_none() || is_read_after(reference.value),
        };
        let live: Vec<bool> = found.iter().map(is_live).collect();
        let shared = if self.kind == Compute::Kernels { self.shared_scalars(&scope, &found) } else { HashSet::new() };
        if self.kind == Compute::Kernels && !self.unit.is_fortran() {
            self.exposed = self.exposed_scalars(&scope, &found, &shared);
        }
        let inside = Builder::before(fragment.entry.first_non_phi());
        let mut returned = Vec::new();
        for (reference, live) in found.iter().zip(live) {
            let address = reference.value;
            let variable = reference.variable.clone().filter(|variable| variable.address == address);
            let number = variable
                .clone()
                .filter(|variable| matches!(variable.ty.shape(), Shape::Number(..)) || is_undescribed_scalar(variable))
                // The host cannot read one that is in device memory.
                .filter(|_| !self.is_device_address(address));
            if let Some(variable) =
                variable.clone().filter(|_| reference.handle_bytes.is_some() && shared.contains(&address))
            {
                self.share_pointer(&scope, variable);
            } else if let Some(bytes) = reference.handle_bytes.filter(|_| !self.is_pointer_result(&scope, address)) {
                let is_wanted = live && !private.contains(&address) && self.retargets(fragment, &scope, reference)?;
                let copy = self.pass_handle(&scope, &inside, reference, bytes);
                returned.extend(variable.filter(|_| is_wanted).map(|variable| (variable, copy, bytes)));
            } else if let Some(variable) = variable.filter(|it| it.ty.is_c_ptr() && self.is_device_address(address)) {
                self.pass_scalar(fragment, &scope, &inside, variable, true, false);
            } else if let Some(bytes) = references::small_temporary(self.unit.module, reference) {
                let copy = inside.local(
                    address.allocated_type().array(bytes / self.unit.module.size_of(address.allocated_type()).max(1)),
                );
                inside.store(self.load(copy.allocated_type(), address), copy.aligned(address.alignment()));
                scope.replace_uses(address, copy);
            } else if let Some(variable) = number.filter(|_| {
                private.contains(&address)
                    || !shared.contains(&address) && !self.stays_in_memory(&scope, address, results, written_here)
            }) {
                let private = private.contains(&address);
                self.pass_scalar(fragment, &scope, &inside, variable, private, live || self.has_clause(address));
            } else {
                let stand_in = self.stand_in(Pointer {
                    host: address,
                    origin: reference.origin,
                    variable: reference.variable.clone(),
                    descriptor: None,
                    result: results.contains(&address),
                });
                scope.replace_uses(address, stand_in);
            }
        }
        returned.into_iter().for_each(|(variable, copy, bytes)| self.return_handle(fragment, &variable, copy, bytes));
        Ok(())
    }

    fn dialect(&self) -> Dialect {
        self.unit.table.constructs[self.directive.construct].dialect
    }

    fn has_clause(&self, address: Value) -> bool {
        self.named.contains_key(&address) || self.visible.actions.contains_key(&address)
    }

    fn stays_in_memory(
        &self,
        scope: &Scope,
        address: Value,
        results: &HashSet<Value>,
        written_here: &HashSet<Value>,
    ) -> bool {
        let users: Vec<Value> = address.users().into_iter().filter(|&user| scope.holds(user)).collect();
        if users.iter().any(|user| user.is_atomic()) || !written_here.contains(&address) && address.is_constant() {
            return true;
        }
        // A component is no scalar variable, though `associate` gives it a name. Only a read by that name may be private.
        let is_around = |line: &u32| {
            let own = self.unit.table.associate_lines.iter().rfind(|lines| lines.contains(line));
            own.is_some_and(|lines| lines.contains(&self.directive.plan.span.line))
        };
        let is_component = |lines: &[u32]| !lines.iter().any(is_around) || users.iter().any(|user| !user.is_load());
        if self.kind != Compute::Kernels && self.variables.associated_from(address).is_some_and(is_component) {
            return true;
        }
        let inherits = self.dialect() != Dialect::OpenMp && self.visible.actions.contains_key(&address)
            || address.is_constant() && self.visible.actions.contains_key(&address);
        let copies = self.default.is_some_and(|default| default.action_for(Category::Scalar).is_some());
        self.kind != Compute::Kernels
            && (self.named.contains_key(&address) || inherits || copies || results.contains(&address))
    }

    /// Reads host memory before the construct starts.
    fn load(&mut self, ty: Type, address: Value) -> Value {
        let at = self.before_entry();
        let value =
            at.load(ty, if self.unit.is_fortran() { or_zeros(self.unit.module, &at, address) } else { address });
        self.loads.push(value.aligned(self.unit.module.alignment_of(ty).min(8)));
        value
    }

    fn stand_in(&mut self, pointer: Pointer) -> Value {
        let stand_in = self.after_entry().freeze(pointer.host);
        let variable = pointer.variable.as_ref();
        let may_be_absent =
            self.unit.is_fortran() && !pointer.host.is_constant() && pointer.host.users().into_iter().any(is_null_test);
        let is_object = |variable: &&Variable| {
            variable.address == pointer.host && matches!(variable.ty.shape(), Shape::Number(..) | Shape::Record { .. })
        };
        let object = variable
            .filter(is_object)
            .filter(|_| !may_be_absent && !self.may_be_unmapped(pointer.host) && !self.is_device_address(pointer.host))
            .map(|_| pointer.host);
        self.known.insert(
            stand_in,
            Input {
                name: variable.map(|variable| variable.name.clone()),
                object,
                owner: pointer.owner(),
                ..Input::of(stand_in)
            },
        );
        self.pointers.insert(stand_in, pointer);
        stand_in
    }

    /// What the clause on a variable does, on this construct or around it.
    fn action_on(&self, address: Value) -> Option<Action> {
        let own = self.named.get(&address).map(|&index| self.directive.clauses[index].action);
        own.or(self.visible.actions.get(&address).copied())
    }

    fn is_device_address(&self, address: Value) -> bool {
        self.action_on(address) == Some(Action::DevicePtr)
    }

    fn may_be_unmapped(&self, address: Value) -> bool {
        self.action_on(address) == Some(Action::NoCreate)
    }

    pub fn describe(&self, value: Value) -> Input {
        self.known.get(&value).cloned().unwrap_or_else(|| Input::of(value))
    }

    /// Any scalar argument might be absent. One that a parallel routine is given is taken to be there, so that it can be a
    /// value once that routine is inlined.
    pub fn expect_arguments(&self, body: &mut Body) {
        let is_parallel = |user: Value| user.callee().and_then(|it| self.unit.routines.level(it)) > Some(Level::Seq);
        for (index, call) in body.used_inputs().into_iter().filter(|(_, call)| call.ty() == Type::i1()) {
            let mut choices =
                call.users().into_iter().filter(|it| it.is(Opcode::LLVMSelect) && it.operand(2).is_zero());
            if choices.any(|choice| choice.operand(1).is_alloca() && choice.users().into_iter().any(is_parallel)) {
                body.inputs[index].likely = Some(1);
            }
        }
    }

    pub fn forget_locals(&mut self, body: &Body) {
        self.variables.forget(body.function);
    }

    pub fn finish(self) {
        self.variables.idle_loads.extend(self.loads.iter().filter(|load| !self.used.contains(load)));
    }
}

/// A global of another file has no debug type.
fn is_undescribed_scalar(variable: &Variable) -> bool {
    let ty = (variable.ty.0.is_none() && variable.address.is_global_variable()).then(|| variable.address.global_type());
    ty.is_some_and(|ty| ty.is_int() || ty.is_float())
}
