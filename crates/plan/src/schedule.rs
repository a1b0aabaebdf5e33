//! Which loops are spread over gangs, workers and vector lanes.
//!
//! Levels that the user named are kept. A level that nothing else uses is added where no program could tell.

use crate::staging::{self, Staging};
use crate::tiling::{self, Strips};
use crate::tree::{Kernel, Loop};
use crate::{Optimisation, jam};
use gangway_abi::kernel::level::{GANG, VECTOR, WORKER};
use gangway_directives::Level;
use gangway_front::table::{LoopClauses, LoopMode};

/// An inner loop this short is better unrolled in each thread than given lanes of its own.
const SHORT_LOOP: i64 = 8;
/// On a CPU, an inner loop this short is left whole, so that it can be unrolled.
const SHORT_CPU_LOOP: i64 = 64;

/// A longer body does too much else for its stores to set the pace.
const SHORT_BODY: u32 = 60;

/// More tables than this would leave each too small.
const MAX_TALLIES: usize = 4;

/// Loops whose iterations are shared out as one space. A loop in no group runs sequentially.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Group {
    /// Indices of [`Kernel::loops`], outermost first.
    pub loops: Vec<usize>,
    /// Positions in `loops`, from the one that varies slowest among threads to the one that neighbours walk.
    pub order: Vec<usize>,
    /// [`gangway_abi::kernel::level`] bits.
    pub levels: u32,
    /// From 1.
    pub gang_dimension: u8,
    /// How many iterations of each loop a thread runs side by side.
    pub jam: Vec<u32>,
    pub layout: Layout,
    /// On a CPU.
    pub strips: Option<Strips>,
    /// On a CPU: single iterations run until the stores are aligned for SIMD.
    pub aligns_stores: bool,
    /// Parallel loops or routines lie inside.
    pub has_inner: bool,
}

/// Which iterations of a group a thread gets, and how it runs them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Layout {
    /// Neighbouring threads get neighbouring iterations of the lanes' loop.
    #[default]
    Interleaved,
    /// As [`Self::Interleaved`], with each long row shifted so that warps start on cache lines.
    Aligned,
    /// The iterations that a thread runs side by side are neighbours.
    Adjacent,
    /// A warp gets a few iterations each of a few rows: they tend to be alike in length, and share cache lines
    /// in both directions.
    Patches,
    Staged(Staging),
    /// On a CPU: SIMD lanes whose inner loops have ended wait for the others.
    Masked,
    /// On a CPU: a gang with much to write sends it past the caches.
    Streamed,
    /// On a CPU: a gang with much to read asks for it ahead of time.
    Prefetched,
}

impl Group {
    /// The same levels with the least code.
    pub fn simplest(&self) -> Self {
        Self { jam: vec![1; self.jam.len()], layout: Layout::Interleaved, ..self.clone() }
    }

    /// Whether this is a plain sweep over several dimensions, like a stencil's.
    pub fn is_grid(&self, kernel: &Kernel) -> bool {
        self.loops.len() > 1 && self.levels & VECTOR != 0 && kernel.loops[self.loops[0]].body.lockstep
    }
}

#[derive(Clone, Debug, Default)]
pub struct Schedule {
    /// Each before those inside it.
    pub groups: Vec<Group>,
    /// The levels that any group or called routine uses.
    pub levels: u32,
    pub gang_dimensions: u8,
    /// Each gang keeps a table of its own for [`Kernel::tallies`].
    pub tallies: bool,
    pub vector_maths: bool,
    /// The loops of [`crate::tree::Body::has_search`] are unrolled.
    pub unrolls: bool,
    pub shares_divisions: bool,
    /// What takes the place of `groups` in launches that are large enough; the first that is, is taken.
    pub variants: Vec<Group>,
}

impl Schedule {
    pub fn simplest(&self) -> Self {
        Self { groups: self.groups.iter().map(Group::simplest).collect(), variants: Vec::new(), ..*self }
    }

    pub fn variant(&self, group: &Group) -> Self {
        Self { groups: vec![group.clone()], levels: group.levels, gang_dimensions: 1, variants: Vec::new(), ..*self }
    }
}

fn named_levels(clauses: &LoopClauses) -> u32 {
    let bit = |named: bool, level: u32| if named { level } else { 0 };
    bit(clauses.gang.is_some(), GANG) | bit(clauses.worker, WORKER) | bit(clauses.vector, VECTOR)
}

/// A routine's level and those below it.
pub fn levels_from(level: Option<Level>) -> u32 {
    match level {
        Some(Level::Gang) => GANG | WORKER | VECTOR,
        Some(Level::Worker) => WORKER | VECTOR,
        Some(Level::Vector) => VECTOR,
        Some(Level::Seq) | None => 0,
    }
}

/// The levels further in than all of `levels`.
fn below(levels: u32) -> u32 {
    [GANG, WORKER, VECTOR].into_iter().filter(|&level| level > levels).sum()
}

/// The levels further out than all of `levels`.
fn above(levels: u32) -> u32 {
    [GANG, WORKER, VECTOR].into_iter().filter(|&level| levels == 0 || level < 1 << levels.trailing_zeros()).sum()
}

fn outermost(levels: u32) -> u32 {
    levels & levels.wrapping_neg()
}

struct Scheduler<'a> {
    kernel: &'a Kernel,
    disabled: &'a [Optimisation],
    on_gpu: bool,
    groups: Vec<Group>,
}

pub fn gpu(kernel: &Kernel, disabled: &[Optimisation]) -> Schedule {
    Scheduler { kernel, disabled, on_gpu: true, groups: Vec::new() }.run()
}

/// Only gangs are threads here. A group with [`VECTOR`] ends in a loop for SIMD.
pub fn cpu(kernel: &Kernel, disabled: &[Optimisation]) -> Schedule {
    Scheduler { kernel, disabled, on_gpu: false, groups: Vec::new() }.run()
}

impl Scheduler<'_> {
    fn run(mut self) -> Schedule {
        let available = levels_from(Some(self.kernel.routine.map_or(Level::Gang, |(level, _)| level)));
        for root in self.kernel.children(None) {
            if self.on_gpu { self.place_on_gpu(root, available) } else { self.place_on_cpu(root, available) }
        }
        let variants = if self.on_gpu { self.variants() } else { Vec::new() };
        if !variants.is_empty() {
            // What is left to the plain schedule is too small to spare any threads.
            self.groups.iter_mut().filter(|group| group.levels & GANG != 0).for_each(|group| group.jam.fill(1));
        }
        let called = self.kernel.loops.iter().map(|each| each.calls).chain([self.kernel.calls]).max().flatten();
        let gang_groups = self.groups.iter().filter(|group| group.levels & GANG != 0);
        Schedule {
            levels: self.groups.iter().fold(levels_from(called), |all, group| all | group.levels),
            gang_dimensions: gang_groups
                .map(|group| group.gang_dimension)
                .fold(self.kernel.called_gang_dimension, u8::max),
            tallies: self.allows(Optimisation::Tally) && (1..=MAX_TALLIES).contains(&self.kernel.tallies.len()),
            vector_maths: !self.on_gpu && self.allows(Optimisation::VectorMaths),
            unrolls: self.on_gpu && self.allows(Optimisation::Unroll),
            shares_divisions: self.on_gpu && self.allows(Optimisation::Divide),
            groups: self.groups,
            variants,
        }
    }

    /// No program can tell how a perfect nest with a plain body is dealt out, whatever levels its loops name.
    fn variants(&self) -> Vec<Group> {
        let Some(stream) = &self.kernel.stream else { return Vec::new() };
        let mut nest: Vec<usize> = std::iter::successors(Some(stream.parent), |&each| self.at(each).parent).collect();
        nest.reverse();
        let is_perfect = nest[1..].iter().all(|&each| self.at(each).perfectly_nested);
        if !is_perfect
            || nest.iter().any(|&each| {
                self.is_sequential(each)
                    || self.at(each).writes_gang_storage
                    || self.needed_inside(each) & GANG != 0
                    || self.at(each).calls.is_some()
            })
        {
            return Vec::new();
        }
        staging::variants(self.kernel, &nest, &self.order(&nest, VECTOR), self.disabled)
    }

    fn allows(&self, optimisation: Optimisation) -> bool {
        !self.disabled.contains(&optimisation)
    }

    fn at(&self, index: usize) -> &Loop {
        &self.kernel.loops[index]
    }

    fn clauses(&self, index: usize) -> &LoopClauses {
        if self.on_gpu { &self.at(index).gpu } else { &self.at(index).cpu }
    }

    fn is_sequential(&self, index: usize) -> bool {
        self.clauses(index).mode == Some(LoopMode::Seq)
            || self.at(index).depth_in_directive >= self.clauses(index).depth.max(1)
    }

    fn named(&self, index: usize) -> u32 {
        if self.at(index).depth_in_directive == 0 { named_levels(self.clauses(index)) } else { 0 }
    }

    /// The levels that named loops and routines inside a loop need.
    fn needed_inside(&self, index: usize) -> u32 {
        let children = self.kernel.children(Some(index)).into_iter();
        children
            .fold(levels_from(self.at(index).calls), |all, child| all | self.named(child) | self.needed_inside(child))
    }

    /// The loop with those that its `collapse` clause, or good sense, joins to it.
    fn chain(&self, first: usize) -> Vec<usize> {
        let mut chain = vec![first];
        while let [child] = self.kernel.children(chain.last().copied())[..] {
            let inner = self.at(child);
            let asked = inner.depth_in_directive > 0;
            // Several nests may count on one gang getting the same outer iterations in each.
            let free = self.named(child) == 0
                && self.allows(Optimisation::Collapse)
                && (self.kernel.single_nest || self.named(first) & GANG == 0)
                && !self.is_short(child);
            if !inner.perfectly_nested || self.is_sequential(child) || !(asked || free) {
                break;
            }
            chain.push(child);
        }
        chain
    }

    fn is_short(&self, index: usize) -> bool {
        let short = |index: usize| self.at(index).constant_trips.is_some_and(|trips| trips <= SHORT_LOOP);
        short(index) && self.kernel.children(Some(index)).is_empty() && !self.at(index).parent.is_some_and(short)
    }

    /// How well neighbouring lanes would share cache lines if they ran neighbouring iterations of this loop.
    fn coalescing(&self, index: usize) -> i64 {
        let accesses = self.at(index).accesses;
        i64::from(accesses.contiguous) - i64::from(accesses.strided)
    }

    /// How deep the unnamed loops inside `index` nest that would make better use of lanes than `rival` does.
    fn useful_depth(&self, index: usize, rival: i64) -> usize {
        let depth = |child: usize| {
            let chain = self.chain(child);
            let inside = self.useful_depth(chain[chain.len() - 1], rival);
            let walks_better =
                chain.iter().any(|&each| self.coalescing(each) >= rival) || !self.allows(Optimisation::Interchange);
            let useful = !self.is_sequential(child) && (inside > 0 || (walks_better && !self.is_short(child)));
            inside + usize::from(useful)
        };
        self.kernel.children(Some(index)).into_iter().map(depth).max().unwrap_or(0)
    }

    fn place_on_gpu(&mut self, first: usize, available: u32) {
        let chain = self.chain(first);
        let last = chain[chain.len() - 1];
        let levels = if self.is_sequential(first) { 0 } else { self.gpu_levels(&chain, available) };
        let mut inner_available = available;
        if levels != 0 {
            inner_available &= below(levels);
            let order = self.order(&chain, levels);
            let gang_dimension = self.clauses(first).gang.unwrap_or(1);
            self.groups.push(Group {
                jam: vec![1; chain.len()],
                loops: chain,
                order,
                levels,
                gang_dimension,
                layout: Layout::Interleaved,
                strips: None,
                aligns_stores: false,
                has_inner: false,
            });
            // An outer gang dimension leaves the lower ones to inner loops.
            if levels == GANG && gang_dimension > 1 {
                inner_available |= GANG;
            }
        }
        let placed = self.groups.len();
        for child in self.kernel.children(Some(last)) {
            self.place_on_gpu(child, inner_available);
        }
        if levels != 0 {
            let has_inner = self.groups.len() > placed || self.needed_inside(last) != 0;
            self.groups[placed - 1].has_inner = has_inner;
            if levels & VECTOR != 0 {
                jam::choose(self.kernel, &mut self.groups[placed - 1], self.disabled);
            }
        }
    }

    fn gpu_levels(&self, chain: &[usize], available: u32) -> u32 {
        let (first, last) = (chain[0], chain[chain.len() - 1]);
        let (named, needed) = (self.named(first) & available, self.needed_inside(last));
        let free = available & above(needed) & !if named == 0 { 0 } else { above(named) };
        let own = if named != 0 { named } else { outermost(free) };
        let rival = chain.iter().map(|&each| self.coalescing(each)).max().unwrap_or(0);
        let inner_depth = if own & VECTOR != 0 { 0 } else { self.useful_depth(last, rival) };
        // A gang that runs one iteration at a time is what these programs can see.
        let keeps_gang = named == GANG
            && (self.at(first).writes_gang_storage || self.clauses(first).gang > Some(1) || !self.nests_alike());
        if own == 0 || keeps_gang {
            return own;
        }
        if needed == 0 && inner_depth == 0 {
            return own | free;
        }
        if named == 0 && own == VECTOR && inner_depth > 0 {
            return 0;
        }
        let wants_workers_inside = needed & WORKER != 0 || (needed == 0 && inner_depth > 1 && named != 0);
        let adds_workers = own == GANG && !wants_workers_inside && !self.at(first).writes_gang_storage;
        own | if adds_workers { free & WORKER } else { 0 }
    }

    /// Whether all outermost loops will be spread over the same levels, and so keep iteration `i` in one gang.
    fn nests_alike(&self) -> bool {
        let roots = self.kernel.children(None);
        let is_leaf = |&root: &usize| self.kernel.children(Some(root)).is_empty() && self.at(root).calls.is_none();
        roots.len() == 1 || roots.iter().all(|root| is_leaf(root) && !self.at(*root).writes_gang_storage)
    }

    fn order(&self, chain: &[usize], levels: u32) -> Vec<usize> {
        let mut order: Vec<usize> = (0..chain.len()).collect();
        let movable = self.allows(Optimisation::Interchange) && !chain.iter().any(|&each| self.at(each).checked);
        if levels & VECTOR != 0 && movable && self.kernel.single_nest {
            let best = order.iter().copied().max_by_key(|&position| self.coalescing(chain[position])).unwrap_or(0);
            order.remove(best);
            order.push(best);
        }
        order
    }

    fn place_on_cpu(&mut self, first: usize, available: u32) {
        let named = self.named(first);
        let gang = available & GANG != 0
            && !self.is_sequential(first)
            && (named & GANG != 0
                || (self.needed_inside(first) & GANG == 0 && (named == 0 || self.is_whole_kernel(first))));
        let mut chain = if gang { self.chain(first) } else { vec![first] };
        while chain.len() > 1
            && self.at(chain[chain.len() - 1]).constant_trips.is_some_and(|trips| trips <= SHORT_CPU_LOOP)
        {
            chain.pop();
        }
        let last = chain[chain.len() - 1];
        let mut children = self.kernel.children(Some(last));
        let inner = self.at(last);
        let shares =
            !inner.checked && jam::can_jam(self.kernel, last, self.disabled) && inner.accesses.shared_in_inner_loop > 0;
        // SIMD across this loop's iterations beats SIMD along inner loops that stride.
        let strides = |&child: &usize| {
            self.at(child).accesses.strided > inner.accesses.strided && self.needed_inside(last) & GANG == 0
        };
        if shares && !self.is_sequential(last) && !inner.writes_gang_storage && children.iter().all(strides) {
            children.clear();
        }
        let simd = children.is_empty() && !self.is_sequential(last) && !self.at(last).writes_gang_storage;
        let gang_dimension = self.clauses(first).gang.unwrap_or(1);
        if gang || simd {
            let (mut jam, mut order) = (vec![1; chain.len()], Vec::from_iter(0..chain.len()));
            let better = self.better_innermost(&chain).filter(|_| simd);
            better.inspect(|&position| order.swap(position, chain.len() - 1));
            let is_kept = simd && better.is_none();
            let layout =
                if is_kept { jam::cpu_layout(self.kernel, last, gang, self.disabled) } else { Layout::Interleaved };
            if is_kept && shares || layout == Layout::Masked {
                jam[chain.len() - 1] = 16;
            }
            let levels = if gang { GANG } else { 0 } | if simd { VECTOR } else { 0 };
            self.groups.push(Group {
                strips: tiling::strips(self.kernel, &chain, self.disabled).filter(|_| gang && better.is_none()),
                aligns_stores: is_kept && jam[chain.len() - 1] == 1 && self.may_align_stores(last),
                loops: chain,
                order,
                levels,
                gang_dimension,
                jam,
                layout,
                has_inner: !children.is_empty(),
            });
        }
        let rules_out_gangs = gang && gang_dimension == 1 || named & (WORKER | VECTOR) != 0;
        for child in children {
            self.place_on_cpu(child, if rules_out_gangs { available & !GANG } else { available });
        }
    }

    fn may_align_stores(&self, index: usize) -> bool {
        let each = self.at(index);
        let is_plain = each.body.sweeps_array && !each.checked && self.kernel.children(Some(index)).is_empty();
        let is_long = each.constant_trips.is_none_or(|trips| trips > SHORT_CPU_LOOP);
        self.allows(Optimisation::Align) && is_plain && is_long && each.body.instructions <= SHORT_BODY
    }

    /// On a CPU: the position of an outer loop that walks the memory through which the innermost strides.
    fn better_innermost(&self, chain: &[usize]) -> Option<usize> {
        let (&last, outer) = chain.split_last()?;
        let best = (0..outer.len()).max_by_key(|&position| self.coalescing(chain[position]))?;
        let is_free = self.allows(Optimisation::Interchange)
            && self.kernel.single_nest
            && chain.iter().all(|&each| !self.at(each).checked)
            && chain[best + 1..].iter().all(|&each| self.at(each).rectangular);
        let is_plain = self.kernel.children(Some(last)).is_empty() && !self.at(last).body.has_sequential_loop;
        // A transposition strides whichever loop is innermost, so it is tiled instead.
        let is_plain = is_plain && !self.at(last).transposes;
        let is_long = self.at(chain[best]).constant_trips.is_none_or(|trips| trips > SHORT_LOOP);
        (is_free && is_plain && is_long && self.coalescing(last) < 0 && self.coalescing(chain[best]) > 0)
            .then_some(best)
    }

    /// Whether this loop is all there is, and the user left the number of gangs open.
    fn is_whole_kernel(&self, index: usize) -> bool {
        self.kernel.single_nest
            && !self.kernel.sized
            && self.kernel.routine.is_none()
            && self.at(index).parent.is_none()
            && !self.at(index).writes_gang_storage
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tree::Accesses;

    fn nest(loops: Vec<Loop>) -> Kernel {
        let chained = loops.into_iter().enumerate().map(|(index, each)| Loop { parent: index.checked_sub(1), ..each });
        Kernel { loops: chained.collect(), single_nest: true, ..Kernel::default() }
    }

    fn walking(contiguous: u32, strided: u32, perfectly_nested: bool) -> Loop {
        Loop { accesses: Accesses { contiguous, strided, ..Accesses::default() }, perfectly_nested, ..Loop::default() }
    }

    fn levels(kernel: &Kernel) -> Vec<(Vec<usize>, u32)> {
        gpu(kernel, &[]).groups.into_iter().map(|group| (group.loops, group.levels)).collect()
    }

    #[test]
    fn a_perfect_nest_is_one_space_with_the_contiguous_loop_on_the_lanes() {
        let kernel = nest(vec![walking(2, 0, false), walking(0, 2, true)]);
        assert_eq!(levels(&kernel), [(vec![0, 1], GANG | WORKER | VECTOR)]);
        assert_eq!(gpu(&kernel, &[]).groups[0].order, [1, 0]);
    }

    #[test]
    fn rows_go_to_workers_and_their_elements_to_lanes() {
        let kernel = nest(vec![walking(1, 1, false), walking(2, 0, false)]);
        assert_eq!(levels(&kernel), [(vec![0], GANG | WORKER), (vec![1], VECTOR)]);
    }

    #[test]
    fn an_inner_loop_that_strides_stays_in_its_thread() {
        let kernel = nest(vec![walking(2, 0, false), walking(0, 1, false)]);
        assert_eq!(levels(&kernel), [(vec![0], GANG | WORKER | VECTOR)]);
    }

    #[test]
    fn a_gang_loop_that_writes_gang_storage_gains_no_lanes() {
        let gang = LoopClauses { gang: Some(1), ..LoopClauses::default() };
        let kernel = nest(vec![Loop { gpu: gang, writes_gang_storage: true, ..Loop::default() }]);
        assert_eq!(levels(&kernel), [(vec![0], GANG)]);
    }
}
