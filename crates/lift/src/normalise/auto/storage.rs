//! What iterations share and still do not wait for: temporaries, running values and totals.

use crate::accesses::region::Region;
use crate::code::counted::CountedLoop;
use crate::code::effects::Touch;
use crate::code::hoist;
use crate::code::markers::Scope;
use crate::code::memory::{Uses, alloca_bytes, base_of, is_lifetime_marker};
use crate::code::names::local_name;
use crate::code::recurrence::Chain;
use crate::code::reduction::{Accumulator, Recipe};
use crate::normalise::state::{self, Carried};
use gangway_ir::remark::{Handover, Obstacle};
use gangway_llvm::{AtomicOp, Builder, Module, Value};
use std::collections::HashSet;

/// Whether a local holds nothing from one iteration of the region's loop to the next, or to the code after it.
pub fn is_private(region: &Region, local: Value) -> bool {
    let (uses, scope, unit) = (Uses::of(local), &region.scope, region.aliases.unit);
    let accesses = || uses.reads.iter().chain(&uses.writes).chain(&uses.escapes).copied();
    let markers: Vec<Value> = uses.others.iter().copied().filter(|&each| is_lifetime_marker(each)).collect();
    let fills_first = |&store: &Value| {
        let whole = store.accessed().filter(|&(address, _)| address == local).map(|(_, ty)| unit.module.size_of(ty));
        whole.is_some()
            && whole == alloca_bytes(unit.module, local)
            && accesses().all(|user| user == store || region.cfg.is_available(store, user))
    };
    !uses.merged
        && accesses().all(|user| scope.holds(user))
        && (scope.holds(local)
            || markers.iter().any(|&marker| marker.calls("llvm.lifetime.start") && scope.holds(marker))
            || markers.is_empty() && unit.is_fortran() && local_name(local).is_none() && local.operand(0).is_constant()
            || uses.writes.iter().any(fills_first))
}

/// What the scalars of a loop need, once it is parallel.
#[derive(Default)]
pub struct Scalars {
    pub reduces: bool,
    /// Phis that only inner loops set, and that keep the value of the last iteration.
    pub set_inside: Vec<Value>,
}

pub fn scalars(region: &Region, shape: CountedLoop) -> Result<Scalars, Obstacle> {
    let mut found = Scalars::default();
    let selections = crate::normalise::selection::find(shape.header);
    for phi in shape.carried() {
        let selection = selections.iter().find(|each| each.members.contains(&phi));
        let obstacle = |handover| Err(Obstacle::Scalar(state::name_of(shape, phi, region.aliases.body), handover));
        match state::classify(shape, phi) {
            Carried::Reduction(..) => found.reduces = true,
            _ if selection.is_some_and(|each| each.is_exact()) => found.reduces = true,
            _ if selection.is_some() => return obstacle(Handover::InexactSelection),
            Carried::Overwritten => {}
            Carried::SometimesSet { read: false } if !state::is_used_after(&region.scope, phi) => {}
            Carried::SometimesSet { read: false } if is_set_evenly(region, shape, phi) => found.set_inside.push(phi),
            Carried::SometimesSet { read: false } if is_flag(region, shape, phi) => {}
            Carried::SometimesSet { read: false } => return obstacle(Handover::LastValue),
            Carried::SometimesSet { read: true } => return obstacle(Handover::EarlierValue),
            Carried::Recurrence => return obstacle(Handover::Recurrence),
        }
    }
    Ok(found)
}

/// The phis whose last value is wanted, and may be that of any iteration.
pub fn sometimes_set(region: &Region, shape: CountedLoop) -> Vec<Value> {
    let selections = crate::normalise::selection::find(shape.header);
    let is_wanted = |&phi: &Value| {
        state::classify(shape, phi) == Carried::SometimesSet { read: false }
            && state::is_used_after(&region.scope, phi)
            && (phi.ty().is_int() || phi.ty().is_float())
            && !selections.iter().any(|each| each.members.contains(&phi))
            && !(is_set_evenly(region, shape, phi) || is_flag(region, shape, phi))
    };
    shape.carried().into_iter().filter(is_wanted).collect()
}

/// Whether all iterations that set a phi set it to one value, so that it does not matter which is last.
fn is_flag(region: &Region, shape: CountedLoop, phi: Value) -> bool {
    let members = Chain::follow(&region.scope, &[phi], &shape.header.phis()).members;
    let choices = |member: &Value| member.operands().skip(usize::from(!member.is_phi()));
    let merged = members.iter().filter(|&&member| member != phi).flat_map(choices);
    let set: HashSet<Value> = merged.filter(|choice| !members.contains(choice)).collect();
    // Reals that compare equal may still differ, and the store is skipped where nothing changes.
    !phi.ty().is_float()
        && set.len() == 1
        && set.iter().all(|&value| !region.scope.holds(value))
        && phi.incoming_from(shape.latch()).is_some_and(|next| members.contains(&next))
}

/// Whether a phi keeps its value only where an inner loop has no iterations, and that is so always or never.
fn is_set_evenly(region: &Region, shape: CountedLoop, phi: Value) -> bool {
    let symbolic = crate::accesses::symbolic::Symbolic::new(region);
    let is_even = |&member: &Value| {
        let index = region.loop_with_header(member.block()).filter(|_| member.is_phi());
        let trips = index.and_then(|index| symbolic.nest.loops[index].trips.as_ref());
        member == phi || trips.is_some_and(|trips| symbolic.is_known_in(trips, None))
    };
    symbolic.needs.is_empty() && Chain::follow(&region.scope, &[phi], &shape.header.phis()).members.iter().all(is_even)
}

/// One place in memory that a loop only accumulates into.
pub struct Total {
    address: Value,
    accesses: Vec<Value>,
    recipe: Recipe,
}

impl Total {
    /// `touches` are all of the loop's that may share a byte with the first.
    pub fn find(region: &Region, touches: &[Touch]) -> Option<Self> {
        let (address, ty) = touches[0].instruction.accessed()?;
        let accesses: Vec<Value> = touches.iter().map(|touch| touch.instruction).collect();
        let is_plain = |access: &Value| access.accessed() == Some((address, ty)) && !access.is_atomic();
        let (loads, stores): (Vec<Value>, Vec<Value>) = accesses.iter().partition(|access| access.is_load());
        // With one load and one store in a row, nothing that was stored is lost.
        let ([load], [store]) = (&loads[..], &stores[..]) else { return None };
        let chain = Chain::follow(&region.scope, &loads, &stores);
        let is_exact = accesses.iter().all(is_plain)
            && load.block() == store.block()
            && chain.members.contains(&store.operand(0))
            && chain.members.iter().all(|member| member.users().into_iter().all(|user| region.scope.holds(user)))
            && region.is_invariant(address)
            && is_pure_within(address, &region.scope)
            && region.is_certain(&[load.block()], region.loop_around(load.block()));
        let operator = chain.operator(&loads).filter(|_| is_exact)?;
        let recipe = state::scalar_recipe(region.aliases.unit.module, ty, operator, region.aliases.name(address));
        Some(Self { address, accesses, recipe })
    }

    /// Makes the loop accumulate into a local, which is added to the place afterwards unless the loop did not run.
    pub fn into_accumulator(self, module: &Module, shape: CountedLoop) -> Accumulator {
        let (scope, leaf, one) = (shape.scope(), self.recipe.leaves[0], Value::i64(1));
        hoist::move_out(self.address, &scope, shape.preheader().terminator());
        let (before, after) = (shape.before(), shape.after());
        let partial = before.local(leaf.ty);
        self.recipe.initialise(&before, partial, one);
        let accumulator = Accumulator::insert(module, &before, partial, one, 0, self.recipe.clone());
        for &access in &self.accesses {
            Chain::follow(&scope, &[access], &self.accesses).members.iter().for_each(|each| each.drop_poison_flags());
            access.set_operand(usize::from(access.is_store()), accumulator.private);
            access.set_metadata("tbaa", None);
        }
        let total = after.load(leaf.ty, partial);
        after.when(after.is_nonzero(shape.trips()), || self.recipe.fold(module, &after, leaf, self.address, total));
        accumulator
    }
}

fn is_pure_within(value: Value, scope: &Scope) -> bool {
    !scope.holds(value) || !value.may_read() && value.operands().all(|operand| is_pure_within(operand, scope))
}

/// Whether every iteration makes this store to the same place, which nothing else in the loop touches. A temporary in
/// a data clause is such a place.
pub fn is_overwritten(region: &Region, store: &Touch, all: &[Touch]) -> bool {
    let block = store.instruction.block();
    store.instruction.is_store()
        && region.loop_around(block) == Some(0)
        && region.is_invariant(store.address)
        && region.is_certain(&[block], Some(0))
        && all.iter().all(|other| other.instruction == store.instruction || region.aliases.separate(store, other))
}

pub fn leave_to_last_iteration(shape: CountedLoop, store: Value) {
    let at = Builder::before(store);
    at.when(at.eq(at.add(shape.counter(), Value::i64(1)), shape.trips()), || _ = at.copy(store));
    store.erase();
}

/// Whether these all store one number, which does not change in the scope, and each to a whole element.
pub fn store_alike(scope: &Scope, touches: &[Touch]) -> bool {
    let stored = |touch: &Touch| {
        let is_whole = |store: &Value| store.is_store() && touch.bytes <= store.alignment().min(8).into();
        Some(touch.instruction).filter(is_whole).map(|store| store.operand(0))
    };
    let is_plain = |value: &Value| (value.ty().is_int() || value.ty().is_float()) && !scope.holds(*value);
    touches
        .first()
        .and_then(stored)
        .filter(is_plain)
        .is_some_and(|it| touches.iter().all(|each| stored(each) == Some(it)))
}

/// Whether these are atomic updates whose order cannot be seen.
pub fn commute(touches: &[Touch]) -> bool {
    use AtomicOp::*;
    let kind = |touch: &Touch| {
        let op = match touch.instruction.atomic_op().filter(|_| !touch.instruction.is_used())? {
            LLVMAtomicRMWBinOpXchg | LLVMAtomicRMWBinOpNand => return None,
            LLVMAtomicRMWBinOpSub => LLVMAtomicRMWBinOpAdd,
            LLVMAtomicRMWBinOpFSub => LLVMAtomicRMWBinOpFAdd,
            op => op,
        };
        Some((op, touch.bytes, base_of(touch.address)))
    };
    kind(&touches[0]).is_some() && touches.iter().all(|touch| kind(touch) == kind(&touches[0]))
}
