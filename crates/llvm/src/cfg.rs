//! Dominators and natural loops: a snapshot that does not follow later edits.

use crate::{Block, Function, Value};
use std::collections::{HashMap, HashSet};

pub struct Cfg {
    /// The reachable blocks in reverse post-order.
    pub order: Vec<Block>,
    number: HashMap<Block, usize>,
    /// The immediate dominator of each block, by number; a dominator's number is the smaller.
    dominator: Vec<usize>,
}

#[derive(Clone, Debug)]
pub struct NaturalLoop {
    pub header: Block,
    pub latches: Vec<Block>,
    pub blocks: HashSet<Block>,
}

impl NaturalLoop {
    /// The block from which the loop is entered, if there is only one such edge.
    pub fn way_in(&self) -> Option<Block> {
        let mut outside = self.header.predecessors().into_iter().filter(|from| !self.blocks.contains(from));
        outside.next().filter(|_| outside.next().is_none())
    }
}

impl Cfg {
    pub fn new(function: Function) -> Self {
        Self::between(function.entry(), None)
    }

    /// Of the part of a function that is entered only at `entry`, and ends ahead of `exit`.
    pub fn between(entry: Block, exit: Option<Block>) -> Self {
        Self::up_to(entry, |block| Some(block) == exit)
    }

    /// As [`Self::between`], with every block that `is_exit` accepts for an end.
    pub fn up_to(entry: Block, is_exit: impl Fn(Block) -> bool) -> Self {
        let order = Self::reachable(entry, is_exit);
        let number: HashMap<Block, usize> = order.iter().copied().zip(0..).collect();
        let predecessors: Vec<Vec<usize>> = order
            .iter()
            .map(|block| block.predecessors().iter().filter_map(|from| number.get(from).copied()).collect())
            .collect();
        let mut dominator = vec![usize::MAX; order.len()];
        dominator[0] = 0;
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for block in 1..order.len() {
                let known = predecessors[block].iter().copied().filter(|&from| dominator[from] != usize::MAX);
                let common = known.reduce(|mut a, mut b| {
                    while a != b {
                        if a > b { a = dominator[a] } else { b = dominator[b] }
                    }
                    a
                });
                let common = common.unwrap_or(usize::MAX);
                changed |= std::mem::replace(&mut dominator[block], common) != common;
            }
        }
        Self { order, number, dominator }
    }

    /// The blocks that `start` reaches without entering one that `stop` accepts, in reverse post-order.
    pub fn reachable(start: Block, stop: impl Fn(Block) -> bool) -> Vec<Block> {
        let (mut seen, mut order) = (HashSet::from([start]), Vec::new());
        let mut stack = vec![(start, start.successors())];
        while let Some((block, pending)) = stack.last_mut() {
            match pending.pop() {
                Some(next) if !stop(next) && seen.insert(next) => stack.push((next, next.successors())),
                Some(_) => {}
                None => {
                    order.push(*block);
                    stack.pop();
                }
            }
        }
        order.reverse();
        order
    }

    /// The block's place in [`Self::order`].
    pub fn position(&self, block: Block) -> Option<usize> {
        self.number.get(&block).copied()
    }

    pub fn dominates(&self, above: Block, below: Block) -> bool {
        let (Some(above), Some(mut below)) = (self.position(above), self.position(below)) else { return false };
        while below > above {
            below = self.dominator[below];
        }
        below == above
    }

    /// Whether `value` can be used just before the instruction `place`.
    pub fn is_available(&self, value: Value, place: Value) -> bool {
        match value.defining_block() {
            None => true,
            Some(block) if block == place.block() => value.comes_before(place),
            Some(block) => self.dominates(block, place.block()),
        }
    }

    /// The loops, each before those inside it.
    pub fn loops(&self) -> Vec<NaturalLoop> {
        let natural_loop = |&header: &Block| {
            let mut latches = header.predecessors();
            latches.retain(|&from| self.dominates(header, from));
            latches.dedup();
            let (mut blocks, mut pending) = (HashSet::from([header]), latches.clone());
            while let Some(block) = pending.pop() {
                if self.number.contains_key(&block) && blocks.insert(block) {
                    pending.extend(block.predecessors());
                }
            }
            (!latches.is_empty()).then_some(NaturalLoop { header, latches, blocks })
        };
        self.order.iter().filter_map(natural_loop).collect()
    }
}
