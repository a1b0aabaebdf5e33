//! Writing addresses that differ by a constant as one address plus that constant.
//!
//! LLVM then sees which loads of a thread's tile are the same, and which lie side by side.

use gangway_ir::Poly;
use gangway_lift::describe::Polynomials;
use gangway_llvm::{Builder, Cfg, Function, Module, Value};
use gangway_target::gpu::WIDEST_ACCESS;
use std::collections::HashMap;

/// `accesses` gives, where it is known, how far each is from an address that is aligned for the widest access.
pub fn share(module: &Module, function: Function, accesses: &HashMap<Value, Option<u32>>) {
    let (cfg, mut polynomials) = (Cfg::new(function), Polynomials::new(module));
    let in_order = cfg.order.iter().flat_map(|block| block.instructions()).filter(|each| accesses.contains_key(each));
    let described = in_order.filter_map(|access| Some((access, polynomials.address(access.accessed()?.0))));
    let mut leaders: HashMap<(Value, Poly), Vec<(Value, i64)>> = HashMap::new();
    let follow = |(access, (base, offset)): (Value, (Value, Poly))| {
        let (address, constant) = (access.operand(access.is_store().into()), offset.coefficient_of(&[]));
        let known = leaders.entry((base, offset - constant)).or_default();
        let leader = known.iter().copied().find(|&(leader, _)| cfg.is_available(leader, access));
        let (leader, start) = leader.unwrap_or_else(|| *known.push_mut((address, constant)));
        (access, leader, constant - start)
    };
    // All are chosen first, since after each new instruction LLVM would number its whole block again.
    for (access, leader, distance) in Vec::from_iter(described.filter(|(_, (_, it))| !it.is_unknown()).map(follow)) {
        access.set_operand(access.is_store().into(), Builder::before(access).offset_by(leader, distance));
        if let Some(residue) = accesses[&access] {
            access.aligned(1 << (i64::from(residue) | i64::from(WIDEST_ACCESS)).trailing_zeros());
        }
    }
}
