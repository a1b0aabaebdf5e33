//! The variables of Fortran's DO loops, which are private to the thread that runs the loop.

use crate::code::counted::{self, loop_scope};
use crate::code::markers::{Fragment, Marks};
use gangway_llvm::{Block, Builder, Cfg, NaturalLoop, Value};
use std::collections::HashSet;

/// Gives each loop of a directive its own variable, whose address nothing else sees.
pub fn privatise(marks: &Marks, cfg: &Cfg, naturals: &[NaturalLoop]) {
    let Some(begin) = marks.begin else { return };
    for &body in marks.bodies.values() {
        let address = body.operand(2);
        body.set_operand(2, Value::null());
        let users = address.users();
        let sets = |user: &&Value| user.is_store() && user.operand(1) == address;
        let Some(ty) = users.iter().find(sets).map(|store| store.operand(0).ty()) else { continue };
        let scope = loop_scope(cfg, counted::innermost(naturals, body.block()), body.block());
        let at = Builder::before(begin);
        let private = at.local(ty);
        let starts_loop = |user: Value| user.is_store() && scope.blocks[0].predecessors().contains(&user.block());
        for user in users
            .into_iter()
            .filter(|&user| user != body && user.is_instruction() && (scope.holds(user) || starts_loop(user)))
        {
            if user.accessed().is_some_and(|(accessed, _)| accessed == address) {
                user.replace_operand(address, private);
            } else if !user.is_phi() {
                let (here, copy) = (Builder::before(user), at.local(ty));
                here.store(here.load(ty, private), copy);
                user.replace_operand(address, copy);
            }
        }
        // The code after a search reads where it stopped.
        let leaves = |block: &&Block| block.successors().iter().any(|&next| !scope.has(next));
        let exiting: Vec<&Block> = scope.blocks.iter().filter(leaves).collect();
        for block in exiting.iter().filter(|_| exiting.len() > 1) {
            let here = Builder::before(block.terminator());
            here.store(here.load(ty, private), address);
        }
    }
}

/// The variables of the loops inside other loops. Keeping their last values would put code between the loops.
pub fn of_inner_loops(code: Fragment) -> HashSet<Value> {
    let naturals = Cfg::between(code.entry, code.exit).loops();
    let is_inner = |inner: &&NaturalLoop| {
        naturals.iter().any(|outer| outer.header != inner.header && outer.blocks.contains(&inner.header))
    };
    // Flang counts in a phi, and stores it to the variable.
    let counts = |phi: &Value| {
        let advances = |next: Value| next.has_no_signed_wrap() && next.operand(0).is_load();
        phi.ty().is_int() && phi.operands().any(advances)
    };
    let counters = naturals.iter().filter(is_inner).flat_map(|inner| inner.header.phis()).filter(counts);
    let stores = counters.flat_map(Value::users).filter(|user| user.is_store());
    stores.map(|store| store.operand(1)).collect()
}
