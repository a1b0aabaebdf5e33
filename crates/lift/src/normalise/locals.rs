//! Which of the locals that stay in memory the iterations of a parallel loop share.

use crate::Unit;
use crate::code::counted::CountedLoop;
use crate::code::markers::Scope;
use crate::code::memory::{Uses, written_address};
use crate::code::model::Body;
use crate::code::names::local_name;
use crate::code::slope::dependents;
use crate::flang::concurrent::equality_guards;
use crate::source::liveness::is_read_from;
use gangway_llvm::{Block, Builder, Cfg, Type, Value};

/// On the store that starts an iteration's copy of a scalar.
const COPIED: &str = "gw.copied";

/// A scalar that came by value and is passed to a routine by reference cannot live in a register. It is private to
/// each iteration all the same, and an iteration that changes it hands the value on if later code reads it.
pub fn copy_passed_scalars(unit: &Unit, shape: CountedLoop, body: &Body) {
    for local in body.function.entry().instructions().into_iter().filter(|each| each.is_alloca()) {
        let ty = local.allocated_type();
        if !(ty.is_int() || ty.is_float()) || local.operand(0).as_int() != Some(1) {
            continue;
        }
        let (uses, scope) = (Uses::of(local), shape.scope());
        let came_by_value = |store: &Value| body.input_of(store.operand(0)).is_some() || store.note(COPIED).is_some();
        let mut set_outside = uses.writes.iter().filter(|write| write.is_store() && !scope.holds(**write));
        let is_outer = set_outside.any(|store| unit.is_fortran() || came_by_value(store));
        let is_passed = uses.escapes.iter().any(|&user| scope.holds(user) && user.is_call() && !user.calls("gw."));
        let is_target =
            uses.escapes.iter().any(|user| user.calls("gw.")) || uses.writes.iter().any(|write| write.is_atomic());
        if !is_outer || !is_passed || is_target {
            continue;
        }
        let at = shape.at_start();
        let copy = at.local(ty);
        scope.replace_uses(local, copy);
        let is_wanted = is_read_from(&Uses::of(local), shape.exit());
        let start = if is_wanted { shape.before().load(ty, local) } else { at.load(ty, local) };
        at.store(start, copy).set_note(COPIED, "");
        if is_wanted {
            let (at, bits) = (shape.at_latch(), Type::int(unit.module.stored_size_of(ty) as u32 * 8));
            let end = at.load(ty, copy);
            let [old, new] = [start, end].map(|value| at.freeze(at.reinterpret(value, bits)));
            at.when(at.ne(old, new), || _ = at.store(end, local));
        }
    }
}

/// Storage belongs to the innermost parallel loop that holds all its uses. An array that is declared further out, and
/// in which one run of the loop leaves values for the next, is given a use where it is declared.
pub fn share_lasting_arrays(shape: CountedLoop, parent: Option<Block>, is_in_routine: bool) {
    let (function, scope) = (shape.header.function(), shape.scope());
    let mut arrays: Vec<(Value, Value, Uses)> = (function.instructions().into_iter())
        .filter(|each| each.is_alloca() && (each.allocated_type().is_array() || each.operand(0).as_int() != Some(1)))
        .map(|local| (local, Uses::of(local)))
        .filter(|(_, uses)| is_confined(uses, &scope))
        .filter_map(|(local, uses)| Some((local, birth(local, &uses).filter(|&it| !scope.holds(it))?, uses)))
        .collect();
    if arrays.is_empty() {
        return;
    }
    let cfg = Cfg::new(function);
    let around =
        cfg.loops().into_iter().rfind(|each| each.header != shape.header && each.blocks.contains(&shape.header));
    let Some(repeating) = around.filter(|each| Some(each.header) != parent) else { return };
    arrays.retain(|(_, birth, _)| !repeating.blocks.contains(&birth.block()));
    let varying = dependents(&scope, shape.header.phis());
    // Where all iterations set the same elements, they can only have meant a temporary of their own.
    let is_own_part = |&write: &Value| {
        written_address(write).is_some_and(|address| varying.contains(&address))
            || equality_guards(&cfg, write).any(|test| varying.contains(&test))
    };
    for (local, birth, uses) in arrays {
        if uses.writes.iter().any(is_own_part) || !uses.escapes.is_empty() && (parent.is_some() || is_in_routine) {
            let first = birth.block().instructions().into_iter().skip_while(|&each| each != birth).skip(1);
            let place = first.into_iter().find(|each| !each.is_alloca()).unwrap_or(birth.block().terminator());
            Builder::before(place).store(Type::i8().zero(), local);
        }
    }
}

fn is_confined(uses: &Uses, scope: &Scope) -> bool {
    let clears = |write: &Value| write.calls("llvm.memset.") && write.operand(1).is_undefined();
    let mut accesses = uses.reads.iter().chain(uses.writes.iter().filter(|it| !clears(it))).chain(&uses.escapes);
    uses.may_be_written() && accesses.all(|&user| scope.holds(user))
}

/// Where a variable of the source starts to live. Flang's temporaries have neither a marker nor a name.
fn birth(local: Value, uses: &Uses) -> Option<Value> {
    let marker = uses.others.iter().copied().find(|each| each.calls("llvm.lifetime.start"));
    marker.or_else(|| local_name(local).map(|_| local))
}
