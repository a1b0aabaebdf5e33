//! Additions to elements of an array, whose order shows only in rounding, and marks, whose order does not show.

use super::storage;
use crate::accesses::nest::Accesses;
use crate::code::effects::Touch;
use crate::code::markers::Scope;
use crate::code::slope::dependents;
use gangway_llvm::{AtomicOp, Builder, Opcode, Type, Value};
use gangway_plan::analysis::Base;

/// `*address = *address + something`, with nothing written in between.
pub struct Update {
    load: Value,
    sum: Value,
    store: Value,
}

impl Update {
    fn ending_in(store: Value) -> Option<Self> {
        let (sum, address) = store.is_store().then(|| (store.operand(0), store.operand(1)))?;
        let sides = match sum.opcode()? {
            Opcode::LLVMAdd | Opcode::LLVMFAdd => 0..2,
            Opcode::LLVMSub | Opcode::LLVMFSub => 0..1,
            _ if sum.calls("llvm.fmuladd.") => 2..3,
            _ => return None,
        };
        let load = sides.map(|side| sum.operand(side)).find(|each| each.is_load() && each.operand(0) == address)?;
        let mut between = std::iter::successors(load.next(), |each| each.next()).skip_while(|each| !each.may_write());
        let is_plain = between.next() == Some(store)
            && [load, sum].iter().all(|each| each.users().len() == 1)
            && [load, store].iter().all(|each| !each.is_atomic())
            && [Type::i32(), Type::i64(), Type::f32(), Type::f64()].contains(&sum.ty());
        is_plain.then_some(Self { load, sum, store })
    }

    /// `None` unless these touches are all parts of updates, of one type.
    pub fn all_of(touches: &[Touch]) -> Option<Vec<Self>> {
        let stores = touches.iter().filter(|touch| touch.write).map(|touch| Self::ending_in(touch.instruction));
        let all: Vec<Self> = stores.collect::<Option<_>>()?;
        let ty = all.first()?.sum.ty();
        let is_part = |touch: &Touch| touch.write || all.iter().any(|each| each.load == touch.instruction);
        (touches.iter().all(is_part) && all.iter().all(|each| each.sum.ty() == ty)).then_some(all)
    }

    pub fn address(&self) -> Value {
        self.store.operand(1)
    }

    /// For integers.
    pub fn make_atomic(&self) {
        let (at, sum) = (Builder::before(self.store), self.sum);
        let other = sum.operand(usize::from(sum.operand(0) == self.load));
        let term = if sum.is(Opcode::LLVMSub) { at.sub(sum.ty().zero(), other) } else { other };
        at.atomic(AtomicOp::LLVMAtomicRMWBinOpAdd, self.address(), term)
            .set_metadata("tbaa", self.store.metadata("tbaa"));
        [self.store, sum, self.load].into_iter().for_each(Value::erase);
    }
}

/// Finds the arrays that a loop only adds to, at places that its data decide, and tells the analysis that their
/// iterations may meet. Gives the updates that must become atomic for that.
pub fn allow_scatters(accesses: &mut Accesses) -> Vec<Update> {
    let (region, mut all) = (accesses.symbolic.region, Vec::new());
    let scope: &Scope = &region.scope;
    let data = scope.instructions().into_iter().filter(|&each| each.is_load() && !region.is_invariant(each));
    let from_data = dependents(scope, data);
    for base in (0..accesses.bases.len() as u32).map(Base) {
        let touches: Vec<Touch> = accesses.touches_of(base).copied().collect();
        // A subscript such as `step % 2` in an outer loop leaves the loops inside parallel with no atomics.
        let is_scattered = accesses.symbolic.nest.accesses.iter().any(|it| it.base == base && it.offset.is_none())
            && region.is_invariant(accesses.bases[base.0 as usize])
            && touches.iter().any(|touch| from_data.contains(&touch.address));
        let updates = if storage::commute(&touches) { Some(Vec::new()) } else { Update::all_of(&touches) };
        // Atomic sums of reals would round differently in each run.
        let is_exact = |all: &Vec<Update>| all.iter().all(|each| each.sum.ty().is_int());
        if let Some(updates) = updates.filter(|all| is_scattered && is_exact(all)) {
            accesses.commuting.push(base);
            all.extend(updates);
        }
    }
    all
}

/// Likewise for the arrays in which a loop only stores one value, as `seen[next[i]] = 1` does. Gives those stores.
pub fn allow_marks(accesses: &mut Accesses) -> Vec<Value> {
    let (region, mut all) = (accesses.symbolic.region, Vec::new());
    for base in (0..accesses.bases.len() as u32).map(Base) {
        let touches: Vec<Touch> = accesses.touches_of(base).copied().collect();
        if region.is_invariant(accesses.bases[base.0 as usize]) && storage::store_alike(&region.scope, &touches) {
            accesses.commuting.push(base);
            all.extend(touches.iter().map(|touch| touch.instruction));
        }
    }
    all
}
