//! Selections whose results outlive a `parallel` construct.
//!
//! No host code follows the kernel there, so the construct gets a reduction whose target is the variables themselves.

use super::Selection;
use crate::code::hoist::sweep;
use crate::code::model::{Body, input_index};
use crate::code::names::local_name;
use crate::code::reduction::{Accumulator, Recipe};
use crate::code::tuple;
use crate::outline::privatise::Clauses;
use gangway_ir as ir;
use gangway_llvm::{Builder, Cfg, Function, Module, Opcode, Value};

/// What is known of the scalars that are passed by value.
pub trait Results {
    /// Whether `user` takes the last value of the scalar that starts as `start`.
    fn takes_last_value(&self, body: &Body, user: Value, start: Value) -> bool;
    /// Moves that scalar to device memory, and gives its address.
    fn address_for(&mut self, body: &mut Body, user: Value) -> Value;
}

/// A selection that starts from variables, and that is only put back into them.
pub(super) struct Handed {
    pub selection: Selection,
    /// What puts each member back, if anything does.
    pub ends: Vec<Option<Value>>,
}

/// Those of a construct's body, or of a copy of it.
pub(super) fn handed(function: Function, body: &Body, results: &dyn Results) -> Vec<Handed> {
    let loops = Cfg::new(function).loops();
    let is_outermost = |header| loops.iter().filter(|each| each.blocks.contains(&header)).count() == 1;
    let outermost = loops.iter().map(|each| each.header).filter(|&header| is_outermost(header));
    let with_ends = |selection: Selection| {
        let end = |(phi, start): (&Value, Value)| {
            let mut later = phi.users();
            later.retain(|user| !selection.natural.blocks.contains(&user.block()));
            let is_put_back = |store: Value| {
                let is_variable = store.is_store() && input_index(store.operand(1)).is_some();
                is_variable && start.is_load() && start.operand(0) == store.operand(1)
            };
            let is_last = |user: Value| user.block().terminator().is(Opcode::LLVMRet);
            match later[..] {
                [] => Some(None),
                [user] if is_last(user) && (is_put_back(user) || results.takes_last_value(body, user, start)) => {
                    Some(Some(user))
                }
                _ => None,
            }
        };
        let ends = selection.members.iter().zip(selection.starts()).map(end).collect::<Option<_>>()?;
        Some(Handed { selection, ends })
    };
    let has_directive = |each: &Selection| {
        let starts = each.nest().into_iter().flat_map(|header| header.successors());
        starts.flat_map(|block| block.instructions()).any(|it| it.calls(gangway_front::marker::BODY))
    };
    outermost
        .flat_map(super::find)
        .filter(|each| each.has_payload() && has_directive(each))
        .filter_map(with_ends)
        .collect()
}

pub fn hand_out(
    module: &Module,
    body: &mut Body,
    (construct, clauses): (usize, &mut Clauses),
    results: &mut dyn Results,
) {
    let is_wanted = |each: &Handed| each.ends.iter().any(Option::is_some);
    while let Some(Handed { selection, ends }) = handed(body.function, body, results).into_iter().find(is_wanted) {
        let name = selection
            .name(|phi| local_name(phi).or_else(|| body.input_of(phi.incoming_from(selection.ahead())?)?.name.clone()));
        let mut home = |end: &Option<Value>| match *end {
            Some(store) if store.is_store() => store.operand(1),
            Some(user) => results.address_for(body, user),
            None => Value::null(),
        };
        let homes: Vec<Value> = ends.iter().map(&mut home).collect();
        let (at, key, leaf) = (Builder::before(selection.ahead().terminator()), selection.members[0], selection.leaf());
        if !homes[0].is_zero() {
            key.set_incoming_from(selection.ahead(), at.load(key.ty(), homes[0]));
        }
        let plan = ir::Reduction { op: selection.test.op, name: name.clone(), implicit: true };
        let recipe = Recipe { plan, leaves: vec![leaf], element_bytes: module.size_of(leaf.ty) as i64 };
        let target = tuple::homes(module, &at, &homes);
        let own = Accumulator::insert(module, &at, target, Value::i64(1), clauses.recipes.len(), recipe.clone());
        clauses.recipes.push((construct, recipe));
        let packed = selection.pack(module, at.load(leaf.ty, own.private), &name);
        let ends: Vec<Value> = ends.into_iter().flatten().collect();
        Builder::before(ends[0]).store(packed, own.private);
        ends.into_iter().for_each(Value::erase);
        sweep(body.function);
    }
}
