//! Scratch space whose place follows from the index in a way that may repeat, as in `w(:, slot(i))` or `w(mod(i, n))`.
//!
//! Iterations that only set such elements, or read them first, have them to themselves by Fortran's rule. Those that read
//! back what they have set may all be using the same ones.

use super::{Nest, may_overlap, uses_of, writers};
use crate::code::effects::may_use_globals;
use crate::code::memory::{base_of, written_address};
use crate::code::slope::dependents;
use crate::flang::scratch_arguments::Use;
use gangway_llvm::{Builder, IDLE_LOAD, Module, NaturalLoop, Opcode, Type, Value};
use std::collections::HashSet;

/// Whether iterations may use the same slots of an array as scratch space.
pub enum Sharing {
    Possible,
    /// Only if one of these calls does, or stores what the loop reads afterwards, which its flag says.
    ThroughCalls(Vec<(Use, bool)>),
}

impl Nest {
    /// `pointers` are the inputs that point into one variable. One element that an iteration keeps to is made private.
    pub fn shares_slots(&self, module: &Module, pointers: &[Value]) -> Sharing {
        let (mut reads, mut writes, mut calls) = (Vec::new(), Vec::new(), Vec::new());
        let address_in = |user: Value| user.operands().find(|&operand| pointers.contains(&base_of(operand)));
        for &pointer in pointers {
            let (uses, is_inside) = (uses_of(pointer), |user: &Value| self.scope.holds(*user));
            reads.extend(uses.reads.into_iter().filter(is_inside));
            writes.extend(uses.writes.into_iter().filter(is_inside));
            // A descriptor that was built as a value is stored field by field too.
            for user in uses.escapes.into_iter().filter(is_inside).filter(|user| !user.is(Opcode::LLVMInsertValue)) {
                calls.extend(writers(user, pointer).into_iter().map(|call| (call, user, pointer)));
            }
        }
        let is_plain = |access: &Value| !access.is_call() && !access.is_atomic();
        let element = writes.first().and_then(|write| write.accessed());
        let is_one_element =
            calls.is_empty() && reads.iter().chain(&writes).all(|each| is_plain(each) && each.accessed() == element);
        if calls.is_empty() && (reads.is_empty() || writes.is_empty()) {
            return Sharing::ThroughCalls(Vec::new());
        }
        let spreading: Vec<_> = (0..self.loops.len()).map(|index| self.spreading(index)).collect();
        let may_repeat = |user: Value| {
            let repeats = |(varying, spreading): (&HashSet<Value>, &HashSet<Value>)| {
                address_in(user).is_some_and(|address| varying.contains(&address) && !spreading.contains(&address))
                    && !super::equality_guards(&self.cfg, user).any(|test| spreading.contains(&test.operand(0)))
            };
            self.varying.iter().zip(&spreading).any(repeats)
        };
        let is_followed = |earlier: Value| {
            let mut others = reads.iter().chain(calls.iter().map(|(call, ..)| call).filter(|&&call| call != earlier));
            others.any(|&later| self.may_follow(later, earlier))
        };
        let is_read_back = |&write: &Value| {
            let is_fed_by = |read: &Value| dependents(&self.scope, [*read]).contains(&write);
            let sources: Vec<Value> = reads.iter().copied().filter(is_fed_by).collect();
            let address = written_address(write);
            let sees_it = |&read: &Value| {
                // As in `a(k, to(i)) = a(k, from(i))`.
                let is_beside = || {
                    let addresses = address.zip(address_in(read)).filter(|(written, read)| written != read);
                    !sources.is_empty() && addresses.is_some_and(|(a, b)| self.inner_steps(a) == self.inner_steps(b))
                };
                let members = [address, address_in(read)].map(|each| each.and_then(|it| member_of(module, it)));
                !matches!(members, [Some(one), Some(other)] if one != other)
                    && self.may_follow(read, write)
                    && may_overlap(module, read, write)
                    && !is_beside()
            };
            !sources.iter().any(|source| source.is_load() && Some(source.operand(0)) == address)
                && (reads.iter().any(sees_it) || calls.iter().any(|&(call, ..)| self.may_follow(call, write)))
        };
        if writes.iter().filter(|&&write| !write.is_atomic() && may_repeat(write)).any(is_read_back) {
            let is_private = is_one_element && self.keep_element(module, &reads, &writes);
            return if is_private { Sharing::ThroughCalls(Vec::new()) } else { Sharing::Possible };
        }
        let mut uses = Vec::new();
        for &(call, user, pointer) in calls.iter().filter(|&&(_, user, _)| may_repeat(user)) {
            if !may_use_globals(call) && is_followed(call) {
                return Sharing::Possible;
            }
            uses.extend(Use::of(call, user, pointer).map(|found| (found, is_followed(call))));
        }
        Sharing::ThroughCalls(uses)
    }

    /// What differs wherever one of the indices does.
    fn spreading(&self, index: usize) -> HashSet<Value> {
        let (natural, headers) = (&self.loops[index], self.cfg.loops());
        let (moving, trips) = (self.following(natural), constant_trips(natural));
        self.following_by(natural, |value, user| {
            use Opcode::*;
            match user.opcode() {
                Some(LLVMAdd | LLVMOr | LLVMMul | LLVMShl | LLVMSExt | LLVMZExt | LLVMTrunc | LLVMFreeze) => true,
                Some(LLVMGetElementPtr) => true,
                Some(LLVMStore) => user.operand(0) == value,
                // As `i - 4 * (i / 4)` does not.
                Some(LLVMSub) => !user.operands().all(|each| moving.contains(&each)),
                Some(LLVMSRem) => trips.zip(user.operand(1).as_int()).is_some_and(|(trips, slots)| trips <= slots),
                Some(LLVMPHI) => headers.iter().any(|each| each.header == user.block()),
                _ => false,
            }
        })
    }

    /// The terms of an address that move in the iteration's own loops, with its constant terms if there are any such.
    fn inner_steps(&self, address: Value) -> HashSet<Value> {
        let counters = self.cfg.loops().into_iter().filter(|each| self.scope.has(each.header));
        let moving = dependents(&self.scope, counters.flat_map(|each| each.header.phis()));
        let (mut terms, mut pending) = (HashSet::new(), Vec::from_iter(moving.get(&address).copied()));
        while let Some(value) = pending.pop() {
            if moving.contains(&value) && (value.is_gep() || value.is(Opcode::LLVMAdd)) {
                pending.extend(value.operands());
            } else if moving.contains(&value) || value.is_constant() {
                terms.insert(value);
            }
        }
        terms
    }

    /// Keeps the one element that these accesses are to in a variable of the iteration. False if inner loops move it.
    fn keep_element(&self, module: &Module, reads: &[Value], writes: &[Value]) -> bool {
        let Some((address, ty)) = writes[0].accessed().filter(|&(address, _)| self.inner_steps(address).is_empty())
        else {
            return false;
        };
        let is_set = |place: Value| writes.iter().any(|&write| self.cfg.is_available(write, place));
        if !reads.iter().all(|&read| is_set(read)) {
            return false;
        }
        let at = Builder::before(self.scope.blocks[0].first_non_phi());
        let own = at.local(ty);
        at.call(module.intrinsic("llvm.lifetime.start", &[Type::ptr()]), &[own]);
        let ends = self.loops[self.loops.len() - 1].latches.iter().map(|latch| latch.terminator());
        let ends: Vec<Value> = ends.collect();
        let places =
            if ends.iter().all(|&end| is_set(end)) { ends } else { writes.iter().filter_map(|it| it.next()).collect() };
        for place in places {
            let at = Builder::before(place);
            // Where several iterations set it, it has no value afterwards.
            at.store(at.load(ty, own), address).set_note(IDLE_LOAD, "");
        }
        for access in reads.iter().chain(writes) {
            access.set_operand(usize::from(access.is_store()), own);
            access.set_metadata("tbaa", None);
        }
        true
    }
}

/// The offset of the component that an address is in, if its variable is a structure.
fn member_of(module: &Module, address: Value) -> Option<i64> {
    let steps = std::iter::successors(Some(address), |step| step.is_gep().then(|| step.operand(0)));
    let first = steps.take_while(|step| step.is_gep()).last().filter(|step| step.indexed_type().is_struct())?;
    first.offset_terms(module).filter(|terms| terms.scaled.is_empty()).map(|terms| terms.constant)
}

fn constant_trips(natural: &NaturalLoop) -> Option<i64> {
    let test = natural.header.terminator().branch_condition().filter(|test| test.is(Opcode::LLVMICmp))?;
    let start = Some(test.operand(0)).filter(|counter| counter.is_phi())?.incoming_from(natural.way_in()?)?;
    Some(test.operand(1).as_int()?.checked_sub(start.as_int()?)?.saturating_abs())
}
