//! Which loops are spread over gangs, workers and vector lanes.
//!
//! Levels that the user named are kept, unless they are hints. A level that nothing else uses is added where no
//! program could tell.

use crate::Optimisation;
use crate::nesting::Nesting;
use gangway_ir::{Group, Levels, Schedule};
use gangway_target::gpu::{MOST_WORKER_BYTES, SHORT_LOOP};

/// What becomes of the loops that name no level, inside a gang loop that does more than run them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum InnerLoops {
    Sequential,
    Shared,
}

struct Assigner<'a> {
    nesting: Nesting<'a>,
    inner: InnerLoops,
    groups: Vec<Group>,
}

pub fn assign(nesting: Nesting, inner: InnerLoops) -> Schedule {
    let mut assigner = Assigner { nesting, inner, groups: Vec::new() };
    nesting.kernel.children(None).into_iter().for_each(|root| assigner.place(root, nesting.available()));
    nesting.schedule(assigner.groups)
}

/// The positions in a chain, with the loop that should have the lanes last, after any that it transposes with.
pub fn order(nesting: Nesting, chain: &[usize]) -> Vec<usize> {
    let mut order: Vec<usize> = (0..chain.len()).collect();
    let is_movable = nesting.allows(Optimisation::Interchange) && !chain.iter().any(|&each| nesting.at(each).checked);
    // Gangs may count on getting the same iterations in each of several nests.
    if is_movable && (nesting.kernel.single_nest || nesting.at(chain[0]).parent.is_some()) {
        let best = order.iter().copied().max_by_key(|&position| nesting.coalescing(chain[position])).unwrap_or(0);
        let is_leaf = chain.last().is_some_and(|&last| nesting.is_leaf(last));
        let transposes = |&other: &usize| nesting.kernel.transposes(&chain[other.min(best)..=other.max(best)]);
        let rows = order.iter().copied().rfind(transposes).filter(|_| is_leaf && nesting.allows(Optimisation::Patch));
        order.sort_by_key(|&position| (position == best, Some(position) == rows));
    }
    order
}

impl Assigner<'_> {
    /// How deep the unnamed loops inside `index` nest that walk memory at least as well as `rival` does.
    fn useful_depth(&self, index: usize, rival: i64) -> usize {
        let nesting = self.nesting;
        let depth = |child: usize| {
            let chain = nesting.chain(child);
            let best = chain.iter().map(|&each| nesting.coalescing(each)).max().unwrap_or(0);
            let inside = self.useful_depth(chain[chain.len() - 1], rival.max(best));
            let walks_better = best >= rival || !nesting.allows(Optimisation::Interchange);
            let items = super::constant_items(nesting.kernel, &chain);
            let is_short = nesting.is_short(child) || chain.len() > 1 && items.is_some_and(|it| it <= SHORT_LOOP);
            let is_useful = !nesting.is_sequential(child) && (inside > 0 || walks_better && !is_short);
            inside + usize::from(is_useful)
        };
        nesting.children(index).into_iter().map(depth).max().unwrap_or(0)
    }

    fn place(&mut self, first: usize, available: Levels) {
        let (nesting, chain) = (self.nesting, self.nesting.chain(first));
        let last = chain[chain.len() - 1];
        let levels = match nesting.is_sequential(first) {
            true => Levels::empty(),
            false => self.levels(&chain, available & nesting.permitted(first)),
        };
        let (mut inside, placed) = (available, self.groups.len());
        if !levels.is_empty() {
            let order = if levels.has_lanes() { order(nesting, &chain) } else { (0..chain.len()).collect() };
            let gang_dimension = nesting.clauses(first).gang.unwrap_or(1);
            self.groups.push(Group { gang_dimension, ..Group::new(chain, order, levels) });
            inside &= levels.below();
            // An outer gang dimension leaves the lower ones to inner loops.
            inside.set(Levels::GANG, levels == Levels::GANG && gang_dimension > 1);
        }
        nesting.children(last).into_iter().for_each(|child| self.place(child, inside));
        if !levels.is_empty() {
            self.groups[placed].has_inner = self.groups.len() > placed + 1 || !nesting.needed_inside(last).is_empty();
        }
    }

    fn levels(&self, chain: &[usize], available: Levels) -> Levels {
        let (nesting, first, last) = (self.nesting, chain[0], chain[chain.len() - 1]);
        let (named, needed) = (nesting.named(first) & available, nesting.needed_inside(last));
        let free = (available & needed.above()) - if named.is_empty() { named } else { named.above() };
        let own = if named.is_empty() { free.outermost() } else { named };
        let is_outermost = own.has_gangs() || self.groups.is_empty();
        let inner_depth = match self.inner {
            _ if named.has_lanes() => 0,
            InnerLoops::Sequential if is_outermost => 0,
            InnerLoops::Shared if is_outermost => self.useful_depth(last, i64::MIN),
            _ => self.useful_depth(last, chain.iter().map(|&each| nesting.coalescing(each)).max().unwrap_or(0)),
        };
        // A gang that runs one iteration at a time is what these programs can see.
        let keeps_gang = named == Levels::GANG
            && (nesting.at(first).writes_gang_storage
                || nesting.clauses(first).gang > Some(1)
                || nesting.kernel.has_one_gang == Some(true) && nesting.kernel.vector_length.is_none()
                || !self.nests_alike());
        if own.is_empty() || keeps_gang {
            return own;
        }
        if needed.is_empty() && inner_depth == 0 {
            return own | free;
        }
        if named.is_empty() && own == Levels::VECTOR {
            return Levels::empty();
        }
        let wants_workers_inside = needed.has_workers() || needed.is_empty() && inner_depth > 1 && !named.is_empty();
        let is_light = nesting.kernel.private_bytes(last).is_some_and(|bytes| bytes <= MOST_WORKER_BYTES);
        let adds_workers =
            own == Levels::GANG && !wants_workers_inside && is_light && !nesting.at(first).writes_gang_storage;
        if adds_workers { own | (free & Levels::WORKER) } else { own }
    }

    /// Whether all outermost loops will be spread over the same levels, and so keep iteration `i` in one gang.
    fn nests_alike(&self) -> bool {
        let (nesting, roots) = (self.nesting, self.nesting.kernel.children(None));
        let is_leaf = |root: usize| nesting.children(root).is_empty() && nesting.at(root).calls.is_none();
        roots.len() == 1 || roots.into_iter().all(|root| is_leaf(root) && !nesting.at(root).writes_gang_storage)
    }
}
