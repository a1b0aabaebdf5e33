//! `if (mask[i]) t = ...`, where `t` may be read after the loop. It is a selection in which all candidates are equal, and
//! a later one wins.

use crate::code::counted::CountedLoop;
use crate::code::markers::Scope;
use crate::code::recurrence::Chain;
use gangway_llvm::{Block, Builder, Cfg, NaturalLoop, Opcode, Type, Value};
use std::collections::{HashMap, HashSet};

/// The phis and selects that hand a variable on.
struct Web {
    root: Value,
    members: HashSet<Value>,
    /// Its phi in the innermost loop that holds all its assignments.
    inner: Value,
    latch: Block,
}

/// Gives these phis of a loop keys. Those that are set on the same paths share one.
pub fn add_keys(shape: CountedLoop, phis: &[Value]) {
    let loops = Cfg::new(shape.header.function()).loops();
    let headers = loops.iter().map(|each| each.header).collect();
    let (mut flags, mut tests) = (Flags { headers, ..Flags::default() }, HashMap::new());
    for web in phis.iter().filter_map(|&phi| Web::of(&loops, shape, phi)) {
        let next = web.inner.incoming_from(web.latch).unwrap_or(web.inner);
        let is_set = flags.of(&web, next);
        let wins = *tests.entry((is_set, web.latch)).or_insert_with(|| web.add_key(shape, is_set));
        let inside = Scope::reached(web.inner.block(), &exits(&loops, web.inner.block()));
        web.inner.replace_uses_if(web.inner.ty().zero(), |user| inside.holds(user));
        web.inner.set_incoming_from(web.latch, Builder::before(web.latch.terminator()).select(wins, next, web.inner));
    }
}

fn exits(loops: &[NaturalLoop], header: Block) -> Vec<Block> {
    let natural = loops.iter().filter(|each| each.header == header);
    natural
        .flat_map(|it| it.blocks.iter().flat_map(|each| each.successors()).filter(|to| !it.blocks.contains(to)))
        .collect()
}

fn choices(member: Value) -> impl Iterator<Item = Value> {
    member.operands().skip(usize::from(member.is(Opcode::LLVMSelect)))
}

impl Web {
    fn of(loops: &[NaturalLoop], shape: CountedLoop, root: Value) -> Option<Self> {
        let members = Chain::follow(&shape.scope(), &[root], &shape.header.phis()).members;
        let sets = |member: &&Value| **member != root && choices(**member).any(|each| !members.contains(&each));
        let places = Vec::from_iter(members.iter().filter(sets).map(|each| each.block()));
        let holding =
            loops.iter().filter(|each| places.iter().all(|&it| it != each.header && each.blocks.contains(&it)));
        let natural = holding.min_by_key(|each| each.blocks.len()).filter(|_| !places.is_empty())?;
        let ([inner], &[latch]) = (
            <[Value; 1]>::try_from(Vec::from_iter(natural.header.phis().into_iter().filter(|it| members.contains(it))))
                .ok()?,
            &natural.latches[..],
        ) else {
            return None;
        };
        // Its values in the middle of an iteration stay there.
        let is_plain = |&member: &Value| {
            member == inner
                || !natural.blocks.contains(&member.block())
                || member.users().iter().all(|user| natural.blocks.contains(&user.block()))
        };
        members.iter().all(is_plain).then_some(Self { root, members, inner, latch })
    }

    /// Gives whether an iteration of the inner loop wins.
    fn add_key(&self, shape: CountedLoop, is_set: Value) -> Value {
        let (candidate, mut keys) = (Value::i32(1), HashMap::new());
        let key = self.key(self.inner, shape, &mut keys);
        let at = Builder::before(self.latch.terminator());
        let wins = at.and(at.sge(candidate, key), is_set);
        key.add_incoming(at.select(wins, candidate, key), self.latch);
        wins
    }

    /// The key that goes with a member outside the inner loop's body.
    fn key(&self, member: Value, shape: CountedLoop, keys: &mut HashMap<Value, Value>) -> Value {
        if let Some(&known) = keys.get(&member) {
            return known;
        }
        if !member.is_phi() {
            let [taken, other] = [1, 2].map(|arm| self.key(member.operand(arm), shape, keys));
            return *keys.entry(member).or_insert(Builder::before(member).select(member.operand(0), taken, other));
        }
        let key = *keys.entry(member).or_insert(Builder::before(member.block().first_non_phi()).phi(Type::i32(), &[]));
        for (value, from) in
            member.incoming().into_iter().filter(|&(_, from)| member != self.inner || from != self.latch)
        {
            let is_start = member == self.root && from == shape.preheader();
            key.add_incoming(if is_start { Value::i32(0) } else { self.key(value, shape, keys) }, from);
        }
        key
    }
}

/// Whether the iteration has set a variable, at each of its merges. Equal merges are made once.
#[derive(Default)]
struct Flags {
    headers: HashSet<Block>,
    made: HashMap<(Block, Vec<Value>), Value>,
    of_member: HashMap<Value, Value>,
}

impl Flags {
    fn of(&mut self, web: &Web, value: Value) -> Value {
        if value == web.inner || !web.members.contains(&value) {
            return Value::bool(value != web.inner);
        }
        if let Some(&known) = self.of_member.get(&value) {
            return known;
        }
        if value.is_phi() && self.headers.contains(&value.block()) {
            let flag = Builder::before(value.block().first_non_phi()).phi(Type::i1(), &[]);
            self.of_member.insert(value, flag);
            value.incoming().into_iter().for_each(|(each, from)| flag.add_incoming(self.of(web, each), from));
            return flag;
        }
        let arms = Vec::from_iter(choices(value).map(|each| self.of(web, each)));
        if let Some(&known) = self.of_member.get(&value) {
            return known;
        }
        let from =
            if value.is_phi() { Vec::from_iter(value.incoming().into_iter().map(|it| it.1)) } else { Vec::new() };
        let chooser =
            if value.is_phi() { Vec::from_iter(from.iter().map(|it| it.value())) } else { vec![value.operand(0)] };
        let make = || match value.is_phi() {
            true => Builder::before(value.block().first_non_phi())
                .phi(Type::i1(), &Vec::from_iter(arms.iter().copied().zip(from))),
            // Behind every select of the block, which may come to share it.
            false => Builder::before(value.block().terminator()).select(value.operand(0), arms[0], arms[1]),
        };
        let flag = *self.made.entry((value.block(), [chooser, arms.clone()].concat())).or_insert_with(make);
        *self.of_member.entry(value).or_insert(flag)
    }
}
