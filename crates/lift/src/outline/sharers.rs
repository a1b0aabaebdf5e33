//! Callees that reach a private variable without being given it: by a global's name, by host association, through a
//! lambda's captures, or as a member of a structure. They must get the copy, as they get the serial loop's values, so
//! they are inlined before it is made.

use super::privatise::names_variable;
use crate::Unit;
use crate::code::markers::{Fragment, Marks, Scope};
use crate::code::memory::{Uses, base_of, constant_offset, written_address};
use crate::code::shape::Shape;
use crate::source::items;
use crate::source::references::{descriptor_type, is_host_association};
use crate::source::variables::{Origin, Variables};
use gangway_front::table::Role;
use gangway_llvm::{Cfg, Function, Module, Value};
use std::collections::HashSet;

/// The variables that some code has copies of.
pub struct Copied {
    addresses: HashSet<Value>,
    /// The variables of which only members are copied.
    holders: HashSet<Value>,
}

impl Copied {
    /// With `copies_scalars`, the scalars that the code assigns are private too.
    pub fn find<'a>(
        unit: &Unit,
        variables: &Variables,
        (scope, copies_scalars): (&Scope, bool),
        constructs: impl Iterator<Item = &'a Marks>,
    ) -> Self {
        let (mut addresses, mut holders) = (HashSet::new(), HashSet::new());
        for marks in constructs {
            for (&index, calls) in &marks.items {
                let source = &unit.table.constructs[marks.construct].items[index];
                let address = items::address(unit, variables, calls).filter(|_| !matches!(source.role, Role::Data(..)));
                let is_member = |&it: &Value| !names_variable(source) || variables.at(unit.module, it).is_none();
                holders.extend(address.filter(is_member).map(|it| variables.path(unit.module, it).0));
                addresses.extend(address);
            }
            addresses.extend(marks.bodies.values().filter_map(|body| body.arguments().get(2).copied()));
        }
        let assigned = scope.instructions().into_iter().filter(|each| each.is_store() && copies_scalars);
        addresses.extend(assigned.map(|store| store.operand(1)).filter(|address| address.is_alloca()));
        Self { addresses, holders }
    }

    pub fn are_shared_with_callees(&self, unit: &Unit, variables: &Variables, scope: &Scope) -> bool {
        let mut calls = scope.instructions();
        calls.retain(|call| call.callee().is_some_and(|callee| !callee.is_declaration()));
        let leads_there = |argument: Value| {
            let holder = variables.path(unit.module, variables.handle_origin(unit.module, argument).address()).0;
            self.holders.contains(&holder)
                || argument.is_alloca() && is_host_association(argument)
                || is_closure(unit.module, variables, argument) && self.captures(argument).next().is_some()
        };
        let (own, callees) = (scope.blocks[0].function(), calls.iter().filter_map(|call| call.callee()));
        let globals =
            self.addresses.iter().map(|&it| base_of(it)).filter(|it| it.is_global_variable() && !calls.is_empty());
        let users: HashSet<Function> = globals.flat_map(|global| functions_using(global, |user| user != own)).collect();
        callees.into_iter().any(|callee| users.contains(&callee))
            || calls.iter().flat_map(|call| call.arguments()).filter(|each| each.ty().is_pointer()).any(leads_there)
    }

    /// The stores by which a closure captures the variables.
    fn captures(&self, closure: Value) -> impl Iterator<Item = Value> {
        let is_own = |address: Value| self.addresses.contains(&address) || self.holders.contains(&address);
        Uses::of(closure).writes.into_iter().filter(move |store| store.is_store() && is_own(store.operand(0)))
    }

    /// Makes inlined code use the addresses that it was given, where it reads them from locals.
    pub fn forward_addresses(&self, module: &Module, variables: &Variables, code: Fragment) {
        let (scope, cfg) = (code.scope(), Cfg::between(code.entry, code.exit));
        let source = |load: Value| {
            let (local, offset) = constant_offset(module, load.operand(0));
            let is_closure = local.is_alloca().then(|| is_closure(module, variables, local))?;
            if descriptor_type(local).is_some() {
                let Origin::Direct(data) = variables.data_origin(module, load) else { return None };
                return (data != load && self.holders.contains(&data)).then_some(data);
            }
            let uses = Uses::of(local);
            let may_fill = |write: &&Value| {
                let bytes =
                    write.accessed().map(|(_, ty)| module.size_of(ty) as i64).or_else(|| write.operand(2).as_int());
                let place = written_address(**write).map(|address| constant_offset(module, address));
                place
                    .zip(bytes)
                    .is_none_or(|((root, start), bytes)| root != local || start < offset + 8 && offset < start + bytes)
            };
            let [&store] = uses.writes.iter().filter(may_fill).collect::<Vec<_>>()[..] else { return None };
            let is_sole = store.is_store() && constant_offset(module, store.operand(1)) == (local, offset);
            let is_hidden = uses.escapes.is_empty() && (is_closure || variables.at(module, local).is_none());
            let is_current = match scope.holds(store) {
                true => (is_hidden || is_host_association(local)) && cfg.is_available(store, load),
                false => is_closure && self.captures(local).any(|capture| capture == store),
            };
            (is_sole && is_current && store.operand(0).ty() == load.ty()).then(|| store.operand(0))
        };
        loop {
            let (mut loads, mut locals) = (scope.instructions(), HashSet::new());
            loads.retain(|each| each.is_load() && each.ty().is_pointer());
            for load in loads {
                if let Some(address) = source(load) {
                    locals.insert(base_of(load.operand(0)));
                    load.replace_and_erase(address);
                }
            }
            if locals.is_empty() {
                return;
            }
            // The addresses then no longer seem to escape.
            for uses in locals.into_iter().map(Uses::of).filter(|uses| uses.reads.is_empty() && uses.escapes.is_empty())
            {
                uses.writes.into_iter().filter(|&write| scope.holds(write)).for_each(Value::erase);
            }
        }
    }
}

fn is_closure(module: &Module, variables: &Variables, address: Value) -> bool {
    let variable = variables.at(module, address).filter(|_| address.is_alloca());
    variable.is_some_and(|variable| matches!(variable.ty.shape(), Shape::Record { closure: true, .. }))
}

/// The functions that name a global and that `counts` accepts, and all that lead to a call of one.
pub fn functions_using(global: Value, counts: impl Fn(Function) -> bool) -> HashSet<Function> {
    let direct = Uses::of(global).all().map(|user| user.block().function()).collect::<HashSet<_>>();
    let mut found: HashSet<Function> = direct.into_iter().filter(|&function| counts(function)).collect();
    let mut pending = Vec::from_iter(found.iter().copied());
    while let Some(function) = pending.pop() {
        let callers = function.call_sites().into_iter().map(|call| call.block().function());
        pending.extend(callers.filter(|&caller| found.insert(caller)));
    }
    found
}
