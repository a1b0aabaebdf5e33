//! Calls that say in the host's code what its directives do, so that it can be traced without them, in any module.

use crate::Unit;
use crate::accesses::members::Pointers;
use crate::code::model::{Directive, Kernel, Work};
use gangway_abi::data::Action;
use gangway_front::table::{Kind, Meaning};
use gangway_llvm::{Builder, Module, Type, Value};
use std::collections::BTreeSet;

/// `(i1 is_async, i64 kernel, i64 count, {i64 input, scalar}..., {i64 input, i1 is_written, ptr address}...)`, where
/// `count` is twice the scalars. It has only an `i64 line` if the kernel may reach other data.
pub(super) const LAUNCH: &str = "gw.event.launch";
/// `(i64 line, i1 only_copies)`
pub(super) const BREAK: &str = "gw.event.break";
/// `(i64 line)`
pub(super) const WAIT: &str = "gw.event.wait";
/// `(i64 line, ptr base...)`: a `data` construct ends, and frees these unless they were present.
pub(super) const END: &str = "gw.event.end";
/// `(ptr control, {i64 input, value}...)`
pub(super) const RUN: &str = "gw.event.run";
/// `(ptr placeholder, ptr base)`: a clause's addresses stand for its variable's.
pub(super) const SAME: &str = "gw.event.same";

/// The instructions that have been added.
pub struct Events(Vec<Value>);

impl Events {
    /// Kernels are numbered in the order of their directives.
    pub fn insert(unit: &Unit, directives: &[Directive]) -> Self {
        let (mut events, mut numbers) = (Self(Vec::new()), 0..);
        for directive in directives {
            let marker = directive.work.as_ref().and(directive.ends.first().copied()).unwrap_or(directive.begin);
            let (at, line) = (Builder::before(marker), Value::i64(directive.plan.span.line.into()));
            for (placeholders, base) in directive.clauses.iter().filter_map(|each| Some((each.result?, each.base))) {
                <[Value; 2]>::from(placeholders)
                    .iter()
                    .for_each(|&each| events.add(unit.module, &at, SAME, &[each, base]));
            }
            let construct = &unit.table.constructs[directive.construct];
            let is_async = construct.has_operand(Meaning::Async);
            match (&directive.work, &construct.kind) {
                (Some(Work::Kernel(kernel)), _) => events.launch(unit, &at, kernel, (line, numbers.next()), is_async),
                (Some(Work::Sequence { control, kernels }), _) => {
                    let input = |(index, _): (usize, Value)| [Value::i64(index as i64), control.inputs[index].value];
                    let inputs = control.used_inputs().into_iter().flat_map(input);
                    events.add(
                        unit.module,
                        &at,
                        RUN,
                        &Vec::from_iter([control.function.value()].into_iter().chain(inputs)),
                    );
                    for (kernel, number) in kernels.iter().zip(&mut numbers) {
                        let Some(call) = kernel.launch() else { continue };
                        events.launch(
                            unit,
                            &Builder::before(call),
                            kernel,
                            (Value::i64(call.line().into()), Some(number)),
                            is_async,
                        );
                    }
                }
                (None, Kind::Data { .. } | Kind::Declare) => {
                    let made = directive.clauses.iter().filter(|each| each.action != Action::Present);
                    let arguments = Vec::from_iter([line].into_iter().chain(made.map(|each| each.base)));
                    for &end in directive.ends.iter().filter(|_| arguments.len() > 1) {
                        events.add(unit.module, &Builder::before(end), END, &arguments);
                    }
                }
                (None, Kind::Wait) => events.add(unit.module, &at, WAIT, &[line]),
                (None, kind) => {
                    let only_copies = matches!(kind, Kind::Update | Kind::EnterData | Kind::ExitData | Kind::HostData);
                    events.add(unit.module, &at, BREAK, &[line, Value::bool(only_copies)]);
                }
            }
        }
        events
    }

    fn add(&mut self, module: &Module, at: &Builder, name: &str, arguments: &[Value]) {
        self.0.push(at.call(module.declare(name, Type::variadic_function(Type::void(), &[])), arguments));
    }

    fn launch(
        &mut self,
        unit: &Unit,
        at: &Builder,
        kernel: &Kernel,
        (line, number): (Value, Option<i64>),
        is_async: bool,
    ) {
        let Some((pointers, number)) = Pointers::of(unit, kernel).zip(number) else {
            return self.add(unit.module, at, LAUNCH, &[line]);
        };
        let mut values: Vec<Value> = kernel.body.inputs.iter().map(|input| input.value).collect();
        // The host's copy of a structure is likely to hold the same.
        for member in &kernel.members {
            let (holder, address) = (values[member.holder], at.offset_by(values[member.holder], member.offset));
            values.push(at.load(member.input.value.ty(), address));
            self.0.extend(
                (address != holder && address.is_instruction())
                    .then_some(address)
                    .into_iter()
                    .chain(values.last().copied()),
            );
        }
        let used = kernel.body.used_inputs().into_iter().filter(|(_, call)| call.is_used()).map(|(index, _)| index);
        // The others are what the host's part of a `kernels` construct makes subscripts of.
        let used = used.chain(if kernel.launch().is_some() { 0 } else { kernel.body.inputs.len() }..values.len());
        let scalars: BTreeSet<usize> = used.filter(|&index| !values[index].ty().is_pointer()).collect();
        let scalars = Vec::from_iter(scalars.into_iter().flat_map(|index| [Value::i64(index as i64), values[index]]));
        let pointer =
            |(&input, &is_written): (&usize, &bool)| [Value::i64(input as i64), Value::bool(is_written), values[input]];
        let head = [Value::bool(is_async), Value::i64(number), Value::i64(scalars.len() as i64)];
        let arguments: Vec<Value> =
            head.into_iter().chain(scalars).chain(pointers.followed.iter().flat_map(pointer)).collect();
        self.add(unit.module, at, LAUNCH, &arguments);
    }

    pub fn erase(self) {
        self.0.into_iter().rev().for_each(Value::erase);
    }
}

pub(super) fn all(module: &Module, name: &str) -> Vec<Value> {
    module.function(name).map(|function| function.call_sites()).unwrap_or_default()
}

/// Makes room for the kernels of other files, ahead of a module's.
pub fn renumber(module: &Module, first: usize) {
    for call in all(module, LAUNCH) {
        let number = call.arguments().get(1).and_then(|number| number.as_int());
        number.inspect(|number| call.set_operand(1, Value::i64(number + first as i64)));
    }
}
