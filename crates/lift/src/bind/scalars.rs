//! Scalars that are passed by value, and what becomes of their last values.

use super::{Binder, Pointer, Scalar};
use crate::code::hoist::sweep;
use crate::code::markers::{self, Fragment, Scope};
use crate::code::model::{self, Body, Clause, Extent, Input};
use crate::code::names::name_local;
use crate::code::recurrence::Chain;
use crate::code::reduction;
use crate::normalise::loops::Finder;
use crate::outline::directives::device_address;
use crate::source::references;
use crate::source::variables::{Origin, Variable};
use gangway_abi::data::{Action, flag};
use gangway_front::table::Compute;
use gangway_llvm::{Builder, Cfg, Type, Value};

/// `void (i64 scalar, T value)`: the value of a scalar at the end of the construct.
pub(super) const LAST_VALUE: &str = "gw.last.";

impl Binder<'_> {
    pub(super) fn pass_scalar(
        &mut self,
        fragment: Fragment,
        scope: &Scope,
        inside: &Builder,
        variable: Variable,
        private: bool,
        live: bool,
    ) {
        let (module, address) = (self.unit.module, variable.address);
        let ty = match reduction::leaves(variable.ty, 0).as_deref() {
            Some([leaf]) => leaf.ty,
            _ if variable.ty.0.is_none() => address.global_type(),
            _ => Type::int(variable.ty.bytes().unwrap_or(1) as u32 * 8),
        };
        let (value, copy) = (self.load(ty, address), inside.local(ty));
        name_local(copy, &variable.name);
        inside.store(value, copy);
        references::substitute(self.unit, scope, inside, address, copy);
        let uses = crate::code::memory::Uses::of(copy);
        // Nothing else can change the copy, and `volatile` would keep it out of registers.
        for read in uses.reads.iter().filter(|read| read.is_load() && read.is_volatile()) {
            read.replace_and_erase(Builder::before(*read).load(read.ty(), read.operand(0)).aligned(read.alignment()));
        }
        let may_change = uses.writes.len() > 1 || !uses.escapes.is_empty();
        if let Some(exit) = fragment
            .exit
            .filter(|_| live && may_change && !private && !variable.ty.is_const() && self.kind != Compute::Serial)
        {
            for last in exit.predecessors() {
                let at = Builder::before(last.terminator());
                let call = at.call_named(
                    module,
                    &format!("{LAST_VALUE}{ty:?}"),
                    Type::void(),
                    &[Value::i64(self.scalars.len() as i64), at.load(ty, copy)],
                );
                call.callee().into_iter().for_each(markers::touch_no_program_memory);
            }
        }
        self.known.insert(value, Input { name: Some(variable.name.clone()), ..Input::of(value) });
        self.scalars.push(Scalar { variable, value, private });
    }

    fn last_values(&self, body: &Body) -> Vec<(Scalar, Value)> {
        let calls = body.function.instructions().into_iter().filter(|each| each.calls(LAST_VALUE));
        calls.map(|call| (self.scalars[call.operand(0).as_int().unwrap_or(0) as usize].clone(), call)).collect()
    }

    /// Drops the last values that nobody gets. In `parallel` that is all of them, but a scalar that a parallel loop
    /// only accumulates into is meant as a reduction: it moves to device memory, where it is found again as one.
    pub fn settle_scalars(&mut self, body: &mut Body, finder: &Finder) {
        let naturals = Cfg::new(body.function).loops();
        for (scalar, call) in self.last_values(body) {
            let last = call.operand(1);
            let is_start = |value: Value| body.input_of(value).is_some_and(|input| input.value == scalar.value);
            if self.kind == Compute::Kernels && !is_start(last) {
                continue;
            }
            call.erase();
            let Some(start) = body.used_inputs().into_iter().map(|(_, input)| input).find(|&input| is_start(input))
            else {
                continue;
            };
            let whole = Scope::of(body.function.blocks());
            let chain = Chain::follow(&whole, &[start], &[]);
            let parallel: Vec<_> = naturals
                .iter()
                .filter(|each| {
                    finder.may_be_parallel(each.header)
                        && each.header.phis().iter().any(|phi| chain.members.contains(phi))
                })
                .collect();
            if self.kind == Compute::Kernels
                || parallel.is_empty()
                || !chain.members.contains(&last)
                || chain.operator(&[start]).is_none()
            {
                continue;
            }
            let address = scalar.variable.address;
            let stand_in = self.stand_in(Pointer {
                host: address,
                origin: Origin::Direct(address),
                variable: Some(scalar.variable),
                descriptor: None,
                result: true,
            });
            let device = body.add_input(self.unit.module, self.describe(stand_in));
            // Each step now loads and stores the variable, so the phis that carried it have no more use.
            for &step in chain.members.iter().filter(|step| !step.is_phi() && **step != start) {
                let carried: Vec<Value> = step
                    .operands()
                    .filter(|operand| (operand.is_phi() || *operand == start) && chain.members.contains(operand))
                    .collect();
                let first = step
                    .operands()
                    .find(|operand| operand.ty() == Type::i1() && chain.members.contains(operand))
                    .unwrap_or(step);
                carried.into_iter().for_each(|old| reload(step, first, old, device));
                if step.users().into_iter().any(|user| user.is_phi()) || step == last {
                    Builder::after(step).store(step, device);
                }
            }
        }
        sweep(body.function);
        self.used.extend(body.used_inputs().into_iter().map(|(index, _)| body.inputs[index].value));
    }

    /// In `kernels`, reads each scalar from the device if it is present there, and hands its last value back.
    pub fn exchange_scalars(&mut self, control: &mut Body) {
        let module = self.unit.module;
        for (index, call) in control.used_inputs() {
            let Some(scalar) = self
                .scalars
                .iter()
                .find(|scalar| scalar.value == control.inputs[index].value && !scalar.private)
                .cloned()
            else {
                continue;
            };
            let [host, device] = self.addresses(control, &scalar);
            let at = Builder::before(control.function.entry().terminator());
            let users = call.users();
            let current = at.local(call.ty());
            at.move_before(first_after_inputs(control));
            at.store(call, current);
            let bytes = Value::i64(module.stored_size_of(call.ty()) as i64);
            at.call_named(module, model::FETCH, Type::void(), &[current, device, bytes, host]);
            let value = at.load(call.ty(), current);
            users.into_iter().for_each(|user| user.replace_operand(call, value));
        }
        for (scalar, call) in self.last_values(control) {
            let ([host, device], at, last) = (self.addresses(control, &scalar), Builder::before(call), call.operand(1));
            at.when(at.is_nonzero(host), || {
                let on_host = at.eq(host, device);
                at.when(on_host, || _ = at.store(last, host).aligned(1));
                at.when(at.not(on_host), || {
                    let copy = at.local(last.ty());
                    at.store(last, copy);
                    at.call_named(
                        module,
                        model::WRITE,
                        Type::void(),
                        &[device, copy, Value::i64(module.stored_size_of(last.ty()) as i64)],
                    );
                });
            });
            call.erase();
        }
    }

    /// A scalar's host address, and its device address if it is present, as inputs of the control function.
    fn addresses(&mut self, control: &mut Body, scalar: &Scalar) -> [Value; 2] {
        let (module, host, at) = (self.unit.module, scalar.variable.address, self.after_entry());
        let clauses = &mut self.directive.clauses;
        let index = *self.named.entry(host).or_insert_with(|| {
            let extent = Extent::Bytes(Value::i64(module.stored_size_of(scalar.value.ty()) as i64));
            clauses.push(Clause::implicit(
                scalar.variable.name.clone(),
                (Action::NoCreate, flag::IMPLICIT),
                host,
                extent,
            ));
            clauses.len() - 1
        });
        let device = device_address(module, &at, self.directive.begin, &mut clauses[index], host);
        [host, device].map(|address| control.add_input(module, Input::of(address)))
    }
}

/// Makes `step`, and the comparison `first` that belongs to it, read the variable at `address` in place of `old`.
fn reload(step: Value, first: Value, old: Value, address: Value) {
    let is_same_load = |operand: &Value| operand.is_load() && operand.operand(0) == address;
    let known = first.operands().find(is_same_load);
    let load = known.unwrap_or_else(|| Builder::before(first).load(old.ty(), address));
    first.replace_operand(old, load);
    step.replace_operand(old, load);
}

fn first_after_inputs(body: &Body) -> Value {
    let entry = body.function.entry();
    let (inputs, others): (Vec<Value>, Vec<Value>) =
        entry.instructions().into_iter().partition(|&each| model::input_index(each).is_some());
    inputs.into_iter().for_each(|input| input.move_before(others[0]));
    others.into_iter().find(|each| !each.is_alloca() || !each.operand(0).is_constant()).unwrap_or(entry.terminator())
}
