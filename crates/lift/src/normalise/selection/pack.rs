//! Rewriting a selection as a reduction of one tuple.
//!
//! The source's test stays, but against the values that the loop starts with. It then lets through all that could win.

use super::{Selection, Source, last_of};
use crate::code::counted::CountedLoop;
use crate::code::hoist::sweep;
use crate::code::names::name_local;
use crate::code::reduction::Leaf;
use crate::code::tuple;
use crate::normalise::state;
use gangway_llvm::{Block, Builder, Cfg, Module, RealPredicate, Type, Value};
use std::collections::HashMap;

/// Added to the first count of a NaN that may win, which then comes after every number.
const AFTER_NUMBERS: i64 = 1 << 62;

/// Packs those of a loop that is to be parallel, but for plain maxima and minima.
pub fn pack_all(module: &Module, shape: CountedLoop, name_of: impl Fn(Value) -> Option<String>) {
    let is_needed =
        |each: &Selection| !matches!(state::classify(shape, each.members[0]), state::Carried::Reduction(..));
    while let Some(selection) = super::find(shape.header).into_iter().find(is_needed) {
        let (starts, after, scope) = (selection.starts(), shape.after(), shape.scope());
        let identity = selection.leaf().identity(&after, selection.test.op);
        let packed = selection.pack(module, identity, &selection.name(&name_of));
        let (mut members, place) = tuple::split(&after, packed);
        if selection.ranks_nan() {
            let is_nan = after.sge(place[0], Value::i64(AFTER_NUMBERS));
            members[0] = after.select(is_nan, members[0].ty().real(f64::NAN), members[0]);
        }
        let is_found = tuple::is_somewhere(&after, &place);
        for ((phi, found), start) in selection.members.iter().zip(members).zip(starts) {
            phi.replace_uses_if(after.select(is_found, found, start), |user| !scope.holds(user));
        }
        sweep(shape.header.function());
    }
}

impl Selection {
    pub(super) fn ahead(&self) -> Block {
        self.natural.way_in().expect("a selection's loop has one way in")
    }

    pub(super) fn starts(&self) -> Vec<Value> {
        self.members.iter().filter_map(|phi| phi.incoming_from(self.ahead())).collect()
    }

    pub(super) fn name(&self, name_of: impl Fn(Value) -> Option<String>) -> String {
        let names: Vec<String> = self.members.iter().filter_map(|&phi| name_of(phi)).collect();
        if names.is_empty() { "<value and position>".into() } else { names.join(",") }
    }

    /// The headers of the loops around the test, from the selection's own inwards.
    pub(super) fn nest(&self) -> Vec<Block> {
        let loops = Cfg::new(self.natural.header.function()).loops().into_iter();
        let around = loops.filter(|each| each.blocks.contains(&self.test.outcome.block())).map(|each| each.header);
        around.filter(|header| self.natural.blocks.contains(header)).collect()
    }

    pub(super) fn leaf(&self) -> Leaf {
        let ty = tuple::ty(&self.members, self.nest().len());
        Leaf { offset: 0, ty, unsigned: self.test.unsigned, boolean: false, skips_nan: false }
    }

    fn ranks_nan(&self) -> bool {
        self.test.is_first.is_some() && self.members[0].ty().is_float()
    }

    /// Gives the header's new phi. The old ones are left to their users after the loop.
    pub(super) fn pack(&self, module: &Module, start: Value, name: &str) -> Value {
        let (header, test) = (self.natural.header, &self.test);
        let place = self.nest().into_iter().map(|each| add_count(each, if test.prefers_later { -1 } else { 1 }));
        let mut packer = Packer {
            module,
            selection: self,
            cfg: Cfg::new(header.function()),
            place: place.collect(),
            done: HashMap::new(),
        };
        let packed = Builder::before(header.first_non_phi()).phi(start.ty(), &[(start, self.ahead())]);
        name_local(packed, name);
        packer.done.insert(self.members[0], packed);
        packed.add_incoming(packer.kept(self.next), self.natural.latches[0]);

        let running = self.merges.get(&test.best).map_or(&self.members, |merge| &merge.members);
        for (&member, start) in running.iter().zip(self.starts()) {
            member.replace_uses_if(start, |user| test.code.contains(&user));
        }
        packed
    }
}

/// A new induction from 0.
fn add_count(header: Block, step: i64) -> Value {
    let (cfg, count) = (Cfg::new(header.function()), Builder::before(header.first_non_phi()).phi(Type::i64(), &[]));
    for from in header.predecessors() {
        let advanced = || Builder::before(from.terminator()).add(count, Value::i64(step)).with_no_signed_wrap(true);
        count.add_incoming(if cfg.dominates(header, from) { advanced() } else { Value::i64(0) }, from);
    }
    count
}

struct Packer<'a> {
    module: &'a Module,
    selection: &'a Selection,
    cfg: Cfg,
    place: Vec<Value>,
    /// The tuple for each version of the key.
    done: HashMap<Value, Value>,
}

impl Packer<'_> {
    fn kept(&mut self, key: Value) -> Value {
        if let Some(&known) = self.done.get(&key) {
            return known;
        }
        let (merge, test) = (&self.selection.merges[&key], &self.selection.test);
        if key.is_phi() {
            let ty = self.done[&self.selection.members[0]].ty();
            let phi = Builder::before(key.block().first_non_phi()).phi(ty, &[]);
            self.done.insert(key, phi);
            for (source, (_, from)) in merge.sources.iter().zip(key.incoming()) {
                phi.add_incoming(self.source(source, from.terminator(), Value::bool(true)), from);
            }
            return phi;
        }
        let place = last_of(&self.cfg, &merge.members);
        let is_adopted = key.is_call() || test.code.contains(&key.operand(0));
        let (at, condition) = (Builder::before(place), if is_adopted { test.outcome } else { key.operand(0) });
        let is_best = |source: &Source| matches!(source, Source::Kept(kept) if *kept == test.best);
        let packed = match &merge.sources[..] {
            [new @ Source::Candidate(_), old] if is_best(old) => self.source(new, place, condition),
            [old, new @ Source::Candidate(_)] if is_best(old) => self.source(new, place, at.not(condition)),
            arms => {
                let [first, second] = [0, 1].map(|arm| self.source(&arms[arm], place, Value::bool(true)));
                at.select(condition, first, second)
            }
        };
        // A loop inside may have led back here.
        *self.done.entry(key).or_insert(packed)
    }

    fn source(&mut self, source: &Source, before: Value, counts: Value) -> Value {
        let mut members = match source {
            Source::Kept(key) => return self.kept(*key),
            Source::Candidate(members) => members.clone(),
        };
        let (test, at, mut place) = (&self.selection.test, Builder::before(before), self.place.clone());
        if self.selection.ranks_nan() {
            let is_nan = at.compare_reals(RealPredicate::LLVMRealUNO, members[0], members[0]);
            let worst = Leaf { ty: members[0].ty(), ..self.selection.leaf() }.identity(&at, test.op);
            members[0] = at.select(is_nan, worst, members[0]);
            place[0] = at.add(place[0], at.select(is_nan, Value::i64(AFTER_NUMBERS), Value::i64(0)));
        }
        let operands = [self.kept(test.best), tuple::join(&at, &members, &place), counts];
        tuple::step(self.module, &at, (test.op, test.unsigned), operands)
    }
}
