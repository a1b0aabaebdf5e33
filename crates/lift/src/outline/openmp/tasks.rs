//! The host's side of OpenMP's directives: `device`, `depend` and `nowait`.
//!
//! Constructs with `nowait` go to one queue, whose order meets any dependence among them. Whatever else can wait for
//! a task, be it `taskwait`, a barrier or another construct, is a call, in this function or in its caller. So the host
//! waits for the queue before its next call of anything but plain maths, and before it returns.

use super::operand_of;
use crate::Unit;
use crate::code::markers::is_marker;
use crate::code::model::Directive;
use gangway_abi::entry;
use gangway_directives::Dialect;
use gangway_front::table::Meaning;
use gangway_llvm::{Builder, Function, Module, Type, Value};
use std::collections::HashSet;

/// Adds the calls that the directives of one function need.
pub fn order(unit: &Unit, function: Function, directives: &[Directive]) {
    let is_openmp = |each: &&Directive| unit.table.constructs[each.construct].dialect == Dialect::OpenMp;
    let own: Vec<&Directive> = directives.iter().filter(is_openmp).collect();
    let queued: Vec<(&Directive, Value)> =
        own.iter().filter_map(|&each| Some((each, operand_of(unit, each, Meaning::Async)?))).collect();
    if let Some(&(_, queue)) = queued.first() {
        // One whose `if` is false runs at once, so it may not overtake the queue.
        let is_certain = |each: &&Directive| operand_of(unit, each, Meaning::If).is_none();
        let joiners = queued.iter().map(|&(each, _)| each).filter(is_certain);
        let harmless = joiners.flat_map(|each| each.ends.iter().copied().chain([each.begin])).collect();
        let starts = queued.iter().map(|(each, _)| each.ends.first().copied().unwrap_or(each.begin));
        let anchors = directives.iter().flat_map(|each| each.ends.iter().copied().chain([each.begin])).collect();
        wait_in_time(unit.module, function, queue, starts.collect(), &anchors, &harmless);
    }
    for directive in own {
        let (module, at) = (unit.module, Builder::before(directive.begin));
        if operand_of(unit, directive, Meaning::Depends).is_some() {
            // The host's tasks that it may depend on must have finished.
            let thread = at.call_named(module, "__kmpc_global_thread_num", Type::i32(), &[Value::null()]);
            at.call_named(module, "__kmpc_omp_taskwait", Type::i32(), &[Value::null(), thread]);
        }
        if let Some(number) = operand_of(unit, directive, Meaning::DeviceNum) {
            let offloads = operand_of(unit, directive, Meaning::If).unwrap_or(Value::i64(1));
            let number = at.select(at.is_nonzero(offloads), number, Value::i64(gangway_abi::ABSENT));
            at.call_named(module, entry::NEXT_DEVICE, Type::void(), &[number]);
        }
    }
}

/// Waits for the queue ahead of each call or return that comes first after one of `starts`.
fn wait_in_time(
    module: &Module,
    function: Function,
    queue: Value,
    starts: Vec<Value>,
    anchors: &HashSet<Value>,
    harmless: &HashSet<Value>,
) {
    let may_wait = |each: Value| match each.callee() {
        _ if anchors.contains(&each) => !harmless.contains(&each),
        Some(callee) => {
            !(is_marker(each) || each.calls("gw.") || callee.is_intrinsic() || !each.may_write() || is_timer(callee))
        }
        None => each.is_call() || each.is_terminator() && each.block().successors().is_empty(),
    };
    let (mut seen, mut waits) = (HashSet::new(), Vec::new());
    let mut pending: Vec<Value> = starts.iter().filter_map(|start| start.next()).collect();
    while let Some(instruction) = pending.pop() {
        match instruction.next() {
            _ if !seen.insert(instruction) => {}
            _ if may_wait(instruction) => waits.push(instruction),
            Some(next) => pending.push(next),
            None => pending.extend(instruction.block().successors().iter().map(|block| block.first_non_phi())),
        }
    }
    let is_busy = Builder::before(function.entry().terminator()).local(Type::i1());
    Builder::after(is_busy).store(Value::bool(false), is_busy);
    starts.into_iter().for_each(|start| _ = Builder::after(start).store(Value::bool(true), is_busy));
    for at in waits.into_iter().map(Builder::before) {
        at.when(at.load(Type::i1(), is_busy), || {
            at.call_named(module, "acc_wait", Type::void(), &[at.sext(queue, Type::i32())]);
            at.store(Value::bool(false), is_busy);
        });
    }
}

fn is_timer(callee: Function) -> bool {
    callee.name().starts_with("omp_get_wtime")
}
