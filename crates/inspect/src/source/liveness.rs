//! Whether the host can see what a construct leaves in a scalar.

use super::variables::Variables;
use crate::Unit;
use crate::code::markers::is_marker;
use crate::code::memory::{Uses, is_lifetime_marker, is_target_access};
use gangway_front::marker;
use gangway_front::table::Role;
use gangway_llvm::{Block, Cfg, Value};
use std::collections::{HashMap, HashSet};

/// Whether a variable may be read after `end` before it is set again.
pub fn is_read_after(unit: &Unit, variables: &Variables, address: Value, end: Value) -> bool {
    if !address.is_alloca() || address.users().into_iter().any(|user| is_target_access(user) || user.is_volatile()) {
        return true;
    }
    let bytes = unit.module.size_of(address.allocated_type());
    // For each block that uses it, the uses in order, and whether each reads.
    let mut uses: HashMap<Block, Vec<(Value, bool)>> = HashMap::new();
    let is_idle = |user: &Value| is_marker(*user) || variables.idle_loads.contains(user) || is_for_private(unit, *user);
    for user in address.users().into_iter().filter(|user| !is_idle(user)) {
        let sets = user.is_store() && user.operand(1) == address && unit.module.size_of(user.operand(0).ty()) == bytes;
        let is_witnessed = user.is_store() && variables.witnesses.contains_key(&user.operand(1));
        // A Fortran procedure keeps no address of an argument that is no `target`; C may.
        let is_transient = user.is_load()
            || unit.is_fortran()
                && (user.is_call() || user.is(gangway_llvm::Opcode::LLVMInsertValue) && !is_target(user));
        if sets || is_lifetime_marker(user) || is_transient {
            uses.entry(user.block()).or_default().push((user, is_transient && !is_lifetime_marker(user)));
        } else if !is_witnessed {
            return true;
        }
    }
    reaches_read(&uses, end.block())
}

/// Whether a step in making one of Flang's descriptors serves only a `private` clause.
fn is_for_private(unit: &Unit, step: Value) -> bool {
    let is_passed = |next: Value| match next.is_store() {
        true => is_only_private(unit, next.operand(1), next),
        false => is_for_private(unit, next),
    };
    step.is(gangway_llvm::Opcode::LLVMInsertValue) && step.users().into_iter().all(is_passed)
}

fn is_only_private(unit: &Unit, descriptor: Value, writer: Value) -> bool {
    let role = |call: Value| {
        let [construct, index] = [0, 1].map(|operand| call.operand(operand).as_int());
        Some(unit.table.constructs.get(construct? as usize)?.items.get(index? as usize)?.role)
    };
    let is_copied = |each: Value| each.calls("llvm.memcpy.") && each.operand(1) == descriptor;
    let is_handed = |each: Value| {
        each.calls(marker::WHOLE) && role(each) == Some(Role::Private)
            || is_copied(each) && is_only_private(unit, each.operand(0), each)
    };
    descriptor.is_alloca() && descriptor.users().into_iter().all(|each| each == writer || is_handed(each))
}

/// Whether the function's own statements read a variable after `end` before they set it again.
pub fn is_loaded_after(variables: &Variables, address: Value, end: Value) -> bool {
    let mut uses: HashMap<Block, Vec<(Value, bool)>> = HashMap::new();
    for user in address.users().into_iter().filter(|user| user.is_instruction() && !variables.idle_loads.contains(user))
    {
        if user.accessed().is_some_and(|(accessed, _)| accessed == address) {
            uses.entry(user.block()).or_default().push((user, user.is_load()));
        }
    }
    reaches_read(&uses, end.block())
}

/// Whether a scalar with these uses may be read from the start of a block on, before it is set again.
pub fn is_read_from(uses: &Uses, start: Block) -> bool {
    let mut by_block: HashMap<Block, Vec<(Value, bool)>> = HashMap::new();
    for &user in uses.reads.iter().chain(&uses.escapes).chain(&uses.writes) {
        by_block.entry(user.block()).or_default().push((user, !user.is_store()));
    }
    reaches_read(&by_block, start)
}

fn reaches_read(uses: &HashMap<Block, Vec<(Value, bool)>>, start: Block) -> bool {
    let first_use = |block: Block| {
        let candidates = uses.get(&block)?.iter().copied();
        candidates
            .reduce(|first, other| if other.0.comes_before(first.0) { other } else { first })
            .map(|(_, reads)| reads)
    };
    let visited: HashSet<Block> = Cfg::reachable(start, |block| uses.contains_key(&block)).into_iter().collect();
    let frontier = || visited.iter().flat_map(|block| block.successors());
    first_use(start).unwrap_or_else(|| frontier().any(|block| first_use(block) == Some(true)))
}

/// Whether an address goes into the descriptor of a Fortran pointer.
fn is_target(insertion: Value) -> bool {
    const ATTRIBUTE_FIELD: usize = 5;
    let mut aggregate = insertion;
    while aggregate.is(gangway_llvm::Opcode::LLVMInsertValue) {
        if aggregate.indices() == [ATTRIBUTE_FIELD as u32] {
            return !aggregate.operand(1).is_zero();
        }
        aggregate = aggregate.operand(0);
    }
    aggregate.operand_count() <= ATTRIBUTE_FIELD || !aggregate.operand(ATTRIBUTE_FIELD).is_zero()
}
