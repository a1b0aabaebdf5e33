//! Leaving out the barriers that order nothing. Each loop and each guarded store gets its own on both sides, so
//! neighbours have two between them.

use super::team::Team;
use gangway_inspect::code::effects::has_effect;
use gangway_inspect::code::memory::{roots_of, written_address};
use gangway_llvm::{Block, Cfg, Function, Value};
use std::collections::{HashMap, HashSet};

/// Follows, along or against the flow, the largest team that has met since this thread last touched common memory.
struct Walk<'a> {
    /// The storage of which each thread has its own.
    unshared: &'a HashSet<Value>,
    is_backward: bool,
    /// The team that has in effect met at the function's ends.
    at_ends: Team,
    /// On leaving each block.
    met: HashMap<Block, Team>,
}

/// No thread can tell what the others did before a kernel's start, or do after its end.
pub fn drop_needless(function: Function, is_kernel: bool, unshared: &HashSet<Value>) {
    for is_backward in [false, true] {
        let at_ends = if is_kernel { Team::Gang } else { Team::Lane };
        let mut order = Cfg::new(function).order;
        let met = order.iter().map(|&block| (block, Team::Gang)).collect();
        let mut walk = Walk { unshared, is_backward, at_ends, met };
        if is_backward {
            order.reverse();
        }
        while order.iter().filter(|&&block| walk.update(block)).count() > 0 {}
        let needless = Vec::from_iter(order.iter().flat_map(|&block| walk.through(block).1));
        needless.into_iter().for_each(Value::erase);
    }
}

impl Walk<'_> {
    fn update(&mut self, block: Block) -> bool {
        let team = self.through(block).0;
        self.met.insert(block, team) != Some(team)
    }

    /// Also gives the meetings that add nothing.
    fn through(&self, block: Block) -> (Team, Vec<Value>) {
        let (mut instructions, mut needless) = (block.instructions(), Vec::new());
        let earlier = if self.is_backward { block.successors() } else { block.predecessors() };
        let mut met = earlier.iter().filter_map(|each| self.met.get(each).copied()).max().unwrap_or(self.at_ends);
        if self.is_backward {
            instructions.reverse();
        }
        for each in instructions {
            match Team::meeting_at(each) {
                Some(team) if met <= team => needless.push(each),
                Some(team) => met = team,
                None if self.touches_common_memory(each) => met = Team::Lane,
                None => {}
            }
        }
        (met, needless)
    }

    fn touches_common_memory(&self, instruction: Value) -> bool {
        let address = instruction.accessed().map(|(address, _)| address);
        let is_own = |address: Value| {
            let roots = roots_of(address);
            !roots.is_empty() && roots.iter().all(|root| self.unshared.contains(root))
        };
        let fills = || written_address(instruction).filter(|_| !instruction.may_read());
        (instruction.may_read() || has_effect(instruction))
            && instruction.metadata("invariant.load").is_none()
            && !address.or_else(fills).is_some_and(is_own)
    }
}
