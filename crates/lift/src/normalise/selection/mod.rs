//! Selections: a maximum or minimum with the scalars that are set beside it, such as its position.
//!
//! A nest offers one candidate at one place, and takes it if it beats the best so far. That is a reduction of
//! [`tuple`]s, which hold the candidate's place in the serial order too, so that ties fall as they would there.

pub mod by_index;
mod clauses;
pub mod last_set;
mod pack;
mod results;
mod test;

use crate::code::effects::has_effect;
use crate::code::markers::Scope;
use crate::code::recurrence::extremum;
pub use clauses::release;
use gangway_llvm::{Block, Cfg, Function, NaturalLoop, Opcode, Value};
pub use pack::pack_all;
pub use results::{Results, hand_out};
use std::collections::{HashMap, HashSet};
use test::Test;

/// The scalars of a selection at some point, the key first.
type Members = Vec<Value>;

enum Source {
    /// What an earlier [`Merge`] left, or the loop's header, by its key.
    Kept(Value),
    Candidate(Members),
}

/// Phis or selects that all choose alike. A select's sources are its two arms.
struct Merge {
    members: Members,
    sources: Vec<Source>,
    /// It counts only where the candidate has passed the test.
    is_guarded: bool,
}

pub struct Selection {
    natural: NaturalLoop,
    /// Phis of the header.
    pub members: Members,
    test: Test,
    merges: HashMap<Value, Merge>,
    /// The key as the latch has it.
    next: Value,
}

/// What must be done before a function is simplified.
pub fn prepare(unit: &crate::Unit, function: Function) {
    clauses::mark_folds(unit.module, function);
    if unit.is_fortran() {
        crate::flang::array_syntax::skip_first_reads(function);
    }
}

/// The selections of the loop with this header.
pub fn find(header: Block) -> Vec<Selection> {
    let only_choose = |phi: &Value| phi.operands().any(|next| next.is_phi() || next.is(Opcode::LLVMSelect));
    if !header.phis().iter().any(only_choose) {
        return Vec::new();
    }
    let cfg = Cfg::new(header.function());
    let loops = cfg.loops();
    let Some(natural) = loops.iter().find(|each| each.header == header) else { return Vec::new() };
    let scope = Scope::of(natural.blocks.iter().copied().collect());
    let of_key = |key: Value| {
        let keys = versions(&scope, key);
        let mut tests = Test::all_of(&scope, &keys).into_iter();
        tests.find_map(|test| Walk::selection(&cfg, &loops, natural, &scope, key, test))
    };
    header.phis().into_iter().filter_map(of_key).collect()
}

impl Selection {
    /// Whether any order gives the serial result, with NaNs among the candidates too.
    pub fn is_exact(&self) -> bool {
        self.test.is_exact
    }

    pub fn has_payload(&self) -> bool {
        self.members.len() > 1
    }
}

/// A running value, and all in the loop that may be that value handed on.
fn versions(scope: &Scope, phi: Value) -> HashSet<Value> {
    let (mut all, mut pending) = (HashSet::from([phi]), vec![phi]);
    while let Some(value) = pending.pop() {
        let hands_on = |user: Value| match user.opcode() {
            Some(Opcode::LLVMPHI) => user.block() != phi.block(),
            Some(Opcode::LLVMSelect) => user.operand(0) != value,
            _ => extremum(user).is_some(),
        };
        pending.extend(value.users().into_iter().filter(|&it| scope.holds(it) && hands_on(it) && all.insert(it)));
    }
    all
}

/// A branch on the test, whose two ways meet again having done nothing but compute.
struct Fork {
    join: Block,
    /// The blocks that the way of a winner leads through.
    winning: HashSet<Block>,
    /// The last block on the other way.
    losing: Block,
}

impl Fork {
    fn of(cfg: &Cfg, branch: Value, wins_if: bool) -> Option<Self> {
        let from = branch.block();
        let [won, lost] = [!wins_if, wins_if].map(|side| from.successors()[usize::from(side)]);
        let is_passage = lost.predecessors().len() == 1 && lost.instructions().len() == 1;
        let (losing, join) = match lost.successors()[..] {
            [next] if is_passage => (lost, next),
            _ => (from, lost),
        };
        if won == join {
            return (losing != from).then(|| Self { join, winning: HashSet::from([from]), losing });
        }
        let winning: HashSet<Block> = Cfg::reachable(won, |block| block == join).into_iter().collect();
        let only_computes = |block: &Block| {
            cfg.dominates(won, *block)
                && !block.successors().is_empty()
                && !block.instructions().into_iter().any(has_effect)
        };
        (won.predecessors().len() == 1 && winning.iter().all(only_computes)).then_some(Self { join, winning, losing })
    }

    /// Whether a value depends on the way taken.
    fn decides(&self, value: Value) -> bool {
        let differs = |&(arriving, from): &(Value, Block)| {
            self.winning.contains(&from) && Some(arriving) != value.incoming_from(self.losing)
        };
        value.is_phi() && value.block() == self.join && value.incoming().iter().any(differs)
    }
}

/// Follows all the members back from the latch at once.
struct Walk<'a> {
    cfg: &'a Cfg,
    loops: &'a [NaturalLoop],
    test: Test,
    fork: Option<Fork>,
    members: Members,
    versions: HashSet<Value>,
    merges: HashMap<Value, Merge>,
}

impl<'a> Walk<'a> {
    fn selection(
        cfg: &'a Cfg,
        loops: &'a [NaturalLoop],
        natural: &NaturalLoop,
        scope: &Scope,
        key: Value,
        test: Test,
    ) -> Option<Selection> {
        let (&[latch], Some(_)) = (&natural.latches[..], natural.way_in()) else { return None };
        let (fork, mut decided) = match test.outcome.users()[..] {
            [branch] if branch.branch_condition().is_some() => (Some(Fork::of(cfg, branch, test.wins_if)?), Vec::new()),
            _ => (None, test.outcome.users()),
        };
        decided.extend(fork.iter().flat_map(|fork| fork.join.phis().into_iter().filter(|&phi| fork.decides(phi))));
        let (mut members, mut all) = (vec![key], versions(scope, key));
        for phi in natural.header.phis().into_iter().filter(|&phi| phi != key) {
            let own = versions(scope, phi);
            let is_handed_on =
                test.is_first == Some(phi) || phi.incoming_from(latch).is_some_and(|next| own.contains(&next));
            if is_handed_on && decided.iter().chain(&test.is_first).any(|each| own.contains(each)) {
                members.push(phi);
                all.extend(own);
            }
        }
        let last: Members = members.iter().map(|phi| phi.incoming_from(latch)).collect::<Option<_>>()?;
        let mut walk = Self { cfg, loops, test, fork, members, versions: all, merges: HashMap::new() };
        let Source::Kept(next) = walk.source(last, false, latch.terminator())? else { return None };

        // Nothing else may see a running value, which no iteration will have as the serial loop does.
        let Self { mut test, members, merges, .. } = walk;
        let merged = merges.values().flat_map(|each| &each.members).chain(&members);
        let merged: HashSet<Value> = merged.copied().filter(|each| each.is_instruction()).collect();
        let is_own = |user: &Value| merged.contains(user) || test.code.contains(user) || user.is_terminator();
        let is_hidden = |value: &Value| {
            let may_leave = |user: &Value| members.contains(value) && !scope.holds(*user);
            let may_branch = |user: &Value| !user.is_terminator() || *value == test.outcome;
            value.users().iter().all(|user| may_leave(user) || is_own(user) && may_branch(user))
        };
        let is_closed = merged.iter().chain(&test.code).all(is_hidden)
            && decided.iter().all(|each| merged.contains(each))
            && test.is_first.is_none_or(|flag| merged.contains(&flag));
        let mut sources = merges.values().flat_map(|each| &each.sources);
        let offered =
            sources.find_map(|each| if let Source::Candidate(values) = each { Some(values) } else { None })?;
        test.is_exact &= test.keeps_whole(offered[0]);
        is_closed.then(|| Selection { natural: natural.clone(), members, test, merges, next })
    }

    /// What these values are, as `place` uses them. `is_guarded` if the candidate must have won for them to count.
    fn source(&mut self, values: Members, is_guarded: bool, place: Value) -> Option<Source> {
        let key = values[0];
        if !self.versions.contains(&key) {
            let around = |at: Value| crate::code::counted::innermost(self.loops, at.block()).map(|each| each.header);
            let is_candidate = is_guarded
                && self.test.offers(key)
                && values.iter().all(|each| !self.versions.contains(each) && !self.test.code.contains(each))
                && self.cfg.is_available(self.test.best, place)
                && around(place) == around(self.test.outcome);
            return is_candidate.then_some(Source::Candidate(values));
        }
        let is_guarded = is_guarded && key != self.test.best;
        let is_known = match self.merges.get(&key) {
            Some(known) => Some(known.members == values && known.is_guarded == is_guarded),
            None => (key == self.members[0]).then(|| values == self.members && !is_guarded),
        };
        if let Some(is_same) = is_known {
            return is_same.then_some(Source::Kept(key));
        }
        self.merges.insert(key, Merge { members: values.clone(), sources: Vec::new(), is_guarded });
        let sources =
            if key.is_phi() { self.of_phis(&values, is_guarded) } else { self.of_selects(&values, is_guarded) };
        self.merges.get_mut(&key)?.sources = sources?;
        Some(Source::Kept(key))
    }

    fn of_phis(&mut self, phis: &[Value], is_guarded: bool) -> Option<Vec<Source>> {
        let block = phis[0].block();
        phis.iter().all(|each| each.is_phi() && each.block() == block).then_some(())?;
        let along = |(key, from): (Value, Block)| {
            let fork = self.fork.as_ref();
            let has_lost = fork.is_some_and(|fork| fork.join == block && fork.losing == from);
            let has_won = fork.is_some_and(|fork| fork.winning.contains(&from));
            (!has_lost || key == self.test.best).then_some(())?;
            let values = phis.iter().map(|phi| phi.incoming_from(from)).collect::<Option<_>>()?;
            self.source(values, is_guarded || has_won, from.terminator())
        };
        phis[0].incoming().into_iter().map(along).collect()
    }

    fn of_selects(&mut self, selects: &[Value], is_guarded: bool) -> Option<Vec<Source>> {
        let (key, outcome, wins_if) = (selects[0], self.test.outcome, self.test.wins_if);
        let arms = |each: Value, condition: Value| {
            (each.is(Opcode::LLVMSelect) && each.operand(0) == condition).then(|| [each.operand(1), each.operand(2)])
        };
        let (condition, of_key) = match self.test.adopt_extremum(key) {
            Some(arms) => (outcome, arms),
            None => (key.operand(0), arms(key, key.operand(0))?),
        };
        let is_test = condition == outcome;
        // Flang clears its flag whatever the outcome, since a first candidate always wins.
        let of_flag = |each: Value| Some([each, self.test.is_first?]).filter(|_| is_test && each == Value::bool(false));
        let others = selects[1..].iter().map(|&each| arms(each, condition).or_else(|| of_flag(each)));
        let all: Vec<[Value; 2]> = std::iter::once(Some(of_key)).chain(others).collect::<Option<_>>()?;
        (!is_test || of_key[usize::from(wins_if)] == self.test.best).then_some(())?;
        let place = last_of(self.cfg, selects);
        let side = |holds: bool| {
            let values = all.iter().map(|arms| arms[usize::from(!holds)]).collect();
            self.source(values, is_guarded || is_test && holds == wins_if, place)
        };
        [true, false].map(side).into_iter().collect()
    }
}

/// The instruction among these at which the others are available.
fn last_of(cfg: &Cfg, values: &[Value]) -> Value {
    values.iter().copied().fold(values[0], |last, each| if cfg.is_available(each, last) { last } else { each })
}
