//! Sharing a group of loops out among threads.
//!
//! The loops are opened into one body, whose counters come from a thread's work item. Items are dealt round the
//! threads, so any number of threads is right. With jamming an item is a tile of iterations.

use super::opened::Opened;
use super::staging::Stager;
use super::team::{Team, position, warp};
use super::tiles::{Side, Tiles, fills_tiles};
use super::wide::WideTiles;
use super::{changes_common_memory, keep_loaded};
use crate::instance::Instance;
use crate::numbering::product;
use crate::transform::addresses;
use crate::{closed, guards, jam};
use gangway_inspect::code::counted::{CountedLoop, Induction};
use gangway_inspect::code::effects::has_effect;
use gangway_inspect::code::markers::{Fragment, Scope};
use gangway_inspect::code::memory::{base_of, is_private};
use gangway_inspect::code::reduction::Accumulator;
use gangway_ir::{Group, Layout, Widening};
use gangway_link::neutral;
use gangway_llvm::{Block, Builder, Metadata, Module, Type, Value};
use gangway_target::gpu::{
    LINE_BYTES, MOST_UNROLLED_INSTRUCTIONS, SHORTEST_UNMASKED_LOOP, WIDEST_ACCESS, unrolled_steps,
};
use std::cell::RefCell;
use std::collections::HashMap;

/// This thread's number among those that share the group's iterations, and how many they are.
fn deal(module: &Module, at: &Builder, group: &Group, around: Team) -> (Value, Value) {
    let wide = |value: Value| at.zext(value, Type::i64());
    let along = |primitive: &str, axis: i32| wide(position(module, at, primitive, axis));
    // A vector loop outside any worker loop has the other workers' lanes too.
    let (index, count) = match group.levels {
        levels if levels.has_lanes() => around.threads(module, at),
        levels if levels.has_workers() => (along(neutral::THREAD_INDEX, 1), along(neutral::BLOCK_SIZE, 1)),
        _ => (Value::i64(0), Value::i64(1)),
    };
    if !group.levels.has_gangs() {
        return (index, count);
    }
    let axis = i32::from(group.gang_dimension.clamp(1, 3)) - 1;
    (at.add(at.mul(along(neutral::BLOCK_INDEX, axis), count), index), at.mul(along(neutral::GRID_SIZE, axis), count))
}

struct Sharer<'a> {
    module: &'a Module,
    at: &'a Builder,
    group: &'a Group,
    opened: &'a Opened,
    /// The accesses that walk the lanes' loop with no gaps, if the lanes are to be aligned with them.
    aligned: &'a [Value],
    /// Stands for whether all lanes of the warp have an iteration.
    is_whole_warp: Value,
    /// The copies of accesses in a thread's tile, each with its distance from an aligned address if that is known.
    tiled: RefCell<HashMap<Value, Option<u32>>>,
}

/// Gives the fragment that each thread runs its share in.
pub fn share_out(module: &Module, instance: &Instance, group: &Group, around: Team, is_whole_warp: Value) -> Fragment {
    let (plan, nest) = (&instance.plan, &instance.nest);
    let shapes: Vec<CountedLoop> = group.loops.iter().map(|&index| nest.loops[index].shape).collect();
    let (first, lanes) = (&nest.loops[group.loops[0]], &nest.loops[group.loops[group.lanes()]]);
    let only_reduces = !shapes[0].scope().instructions().into_iter().any(changes_common_memory);
    let [start, middle, end] = [(); 3].map(|()| shapes[0].before().freeze(Value::null()));
    let early = &Builder::before(start);
    let anchor = |widening: &Widening| {
        guards::evaluate(early, &instance.table, &widening.anchor.0, &mut closed::on_device(early))
    };
    let wide = if let Layout::Wide(widening) = &group.layout { Some((widening, anchor(widening))) } else { None };
    let opened = &Opened::new(&shapes, early);
    let (fragment, at) = (Fragment::between(start, Some(end)), &Builder::before(middle));
    let (index, threads) = deal(module, at, group, around);
    let seeds = jam::private_copies(module, first, group.width(), at, &Builder::after(middle));
    // Other layouts may have inner groups, whose lowering has erased some of these.
    let aligned = if group.layout == Layout::Aligned { &lanes.dense[..] } else { &[] };
    let sharer = Sharer { module, at, group, opened, aligned, is_whole_warp, tiled: RefCell::default() };
    if let Layout::Staged(staging) = &group.layout {
        Stager::new(module, instance, group, staging, opened).run(at, seeds);
        opened.erase_body();
    } else if let Some((widening, anchor)) = wide {
        let residues = widening.accesses.iter().map(|&(id, residue)| (instance.table.accesses[id.0], residue));
        sharer.deal_wide_tiles(
            (index, threads),
            WideTiles::new(at, group, widening, anchor, &opened.trips()),
            seeds,
            residues.collect(),
        );
    } else if group.levels.has_gangs() || group.width() == 1 || group.loops.len() > 1 {
        sharer.deal_tiles(index, threads, seeds);
    } else if plan.loops[group.loops[0]].body.lockstep {
        let is_even = plan.loops.iter().all(|each| !each.body.irregular);
        sharer.deal_strides(index, threads, seeds, only_reduces.then_some(&first.accumulators), is_even);
    } else {
        let step = at.mul(threads, Value::i64(group.width() as i64));
        at.for_range(index, opened.loops[0].trips, step, |first| {
            sharer.run_loads_first(Side { first, gap: threads }, seeds)
        });
    }
    if !plan.loops[group.last()].body.has_sequential_loop && group.loops.len() + usize::from(wide.is_some()) > 1 {
        addresses::share(module, at.function(), &sharer.tiled.take());
    }
    fragment
}

impl Sharer<'_> {
    /// A thread takes most items just once, so what LLVM moved out of this loop would only fill registers.
    fn for_items(&self, first: Value, end: Value, step: Value, body: impl FnOnce(Value)) {
        let mut header = None;
        self.at.for_range(first, end, step, |item| {
            header = item.defining_block();
            body(item);
        });
        if let Some(header) = header.filter(|_| self.group.levels.has_gangs()) {
            let hints =
                ["llvm.licm.disable", "llvm.loop.unroll.disable"].map(|hint| Metadata::node(&[Metadata::text(hint)]));
            header.phis()[0].incoming()[1]
                .1
                .terminator()
                .set_metadata("llvm.loop", Some(Metadata::self_referential(&hints)));
        }
    }

    fn deal_tiles(&self, index: Value, threads: Value, seeds: jam::Seeds) {
        let (at, group, trips) = (self.at, self.group, self.opened.trips());
        // One thread keeps the order of the source, which a failed dependence test relies on.
        let any_order = at.ugt(threads, Value::i64(1));
        let mut jammed = Value::bool(false);
        if group.width() > 1 {
            let has_spare_work = at.and(at.ugt(product(at, &trips), threads), any_order);
            jammed = at.and(fills_tiles(at, group, &trips), has_spare_work);
        }
        let tiles = Tiles::new(at, group, &trips, jammed, self.skew(), any_order);
        let items = tiles.items();
        self.for_items(index, items, threads, |item| {
            if group.levels.has_gangs() && group.levels.has_lanes() {
                let is_whole = at.ult(at.or(item, Value::i64(i64::from(warp()) - 1)), items);
                self.is_whole_warp
                    .replace_all_uses(at.and(is_whole, at.sge(Team::Gang.size(self.module, at), Value::i32(warp()))));
            }
            let (sides, exists) = tiles.sides(item);
            at.when(exists, || self.run_tile(&sides, jammed, |position| tiles.factor(position), seeds));
        });
    }

    fn deal_wide_tiles(
        &self,
        (index, threads): (Value, Value),
        tiles: WideTiles,
        seeds: jam::Seeds,
        residues: Vec<(Value, u32)>,
    ) {
        let (at, whole, lanes) = (self.at, tiles.tiles(), self.group.lanes());
        let sides =
            |firsts: Vec<Value>| Vec::from_iter(firsts.into_iter().map(|first| Side { first, gap: Value::i64(1) }));
        let tile = |item: Value| {
            let copies = self.jam(self.spread(&sides(tiles.corner(item)), seeds));
            let repeats: u32 = self.group.jam[lanes + 1..].iter().product();
            for (access, residue) in residues {
                let bytes = access.accessed().map_or(0, |(_, ty)| self.module.size_of(ty) as u32);
                let at_lane =
                    |lane: u32| Some((residue + lane / repeats % self.group.jam[lanes] * bytes) % WIDEST_ACCESS);
                self.tiled.borrow_mut().extend(copies[&access].iter().copied().zip((0..).map(at_lane)));
            }
        };
        self.for_items(index, at.add(whole, tiles.left_over()), threads, |item| {
            let single = || self.run_each(&sides(tiles.single(at.sub(item, whole))), &[], 0);
            at.either(at.ult(item, whole), || tile(item), single);
        });
    }

    /// How many elements into a cache line the first iteration stores, or else loads.
    fn skew(&self) -> Value {
        let (at, zero) = (self.at, Value::i64(0));
        let accesses = self.aligned.iter().filter(|each| each.is_store()).chain(self.aligned);
        let mut known =
            accesses.filter_map(|each| each.accessed()).filter(|&(address, _)| self.opened.is_plain(address));
        let Some((address, ty)) = known.next() else { return zero };
        let first = self.opened.iteration(at, &vec![zero; self.group.loops.len()]).value(address);
        let bytes = at.and(at.reinterpret(first, Type::i64()), Value::i64(i64::from(LINE_BYTES) - 1));
        at.and(at.udiv(bytes, Value::i64(self.module.size_of(ty) as i64)), Value::i64(i64::from(warp()) - 1))
    }

    /// For a loop inside a gang: each thread takes iterations that are a whole team apart. `is_even` says that
    /// the loop has one length throughout the kernel.
    fn deal_strides(
        &self,
        index: Value,
        threads: Value,
        seeds: jam::Seeds,
        only_reduces: Option<&Vec<Accumulator>>,
        is_even: bool,
    ) {
        let (at, trips, factor) = (self.at, self.opened.loops[0].trips, Value::i64(self.group.jam[0].into()));
        let (step, mut start) = (at.mul(threads, factor), index);
        if only_reduces.is_some() && is_even {
            let end = at.select(at.sge(trips, Value::i64(SHORTEST_UNMASKED_LOOP)), trips, Value::i64(0));
            let whole_step = |[first]: [Value; 1]| {
                let counters: Vec<Value> = self.strides(Side { first, gap: threads });
                self.jam(seeds.clone().into_iter().chain(self.opened.loops[0].seeds(at, &counters)).collect());
                [at.add(first, step)]
            };
            [start] = at.iterate([index], |[first]| at.ult(at.add(first, at.sub(step, threads)), end), whole_step);
        }
        at.for_range(start, trips, step, |first| {
            let side = Side { first, gap: threads };
            match only_reduces {
                Some(accumulators) => self.run_masked(side, accumulators, seeds),
                None => self.run_tile(&[side], Value::bool(true), |_| factor, seeds),
            }
        });
    }

    fn strides(&self, Side { first, gap }: Side) -> Vec<Value> {
        (0..self.group.width() as i64).map(|step| self.at.add(first, self.at.mul(gap, Value::i64(step)))).collect()
    }

    fn run_tile(&self, sides: &[Side], jammed: Value, factor: impl Fn(usize) -> Value, seeds: jam::Seeds) {
        let (at, jam) = (self.at, &self.group.jam);
        let reach = |position: usize, steps: Value| at.add(sides[position].first, at.mul(sides[position].gap, steps));
        let fits = |all: Value, position: usize| {
            at.and(
                all,
                at.ult(reach(position, Value::i64(i64::from(jam[position]) - 1)), self.opened.loops[position].trips),
            )
        };
        let is_whole = if self.group.width() > 1 {
            (0..sides.len()).filter(|&position| jam[position] > 1).fold(jammed, fits)
        } else {
            jammed
        };
        let side_by_side = || _ = self.jam(self.spread(sides, seeds));
        let one_by_one = || {
            let ends: Vec<Value> = (0..sides.len())
                .map(|position| at.umin(reach(position, factor(position)), self.opened.loops[position].trips))
                .collect();
            self.run_each(sides, &ends, 0);
        };
        at.either(is_whole, side_by_side, one_by_one);
    }

    /// Adds the values that the loops' variables have in each of a tile's iterations.
    fn spread(&self, sides: &[Side], mut seeds: jam::Seeds) -> jam::Seeds {
        let (at, jam) = (self.at, &self.group.jam);
        let mut repeats = 1;
        for (position, each) in self.opened.loops.iter().enumerate().rev() {
            let steps: Vec<i64> =
                (0..self.group.width()).map(|lane| (lane / repeats % jam[position] as usize) as i64).collect();
            repeats *= jam[position] as usize;
            let spread = |induction: Induction| {
                let base = induction.value_at(at, sides[position].first);
                let stride = Induction {
                    step: at.mul(induction.step, at.sext(sides[position].gap, induction.step.ty())),
                    ..induction
                };
                let values: Vec<Value> = (0..i64::from(jam[position]))
                    .map(|step| if step == 0 { base } else { stride.advance(at, base, step) })
                    .collect();
                (induction.phi, steps.iter().map(|&step| values[step as usize]).collect())
            };
            seeds.extend(each.inductions().map(spread));
        }
        seeds
    }

    /// The counters of a thread's iterations, with the first in place of those past the end; and which ones exist.
    fn clamped(&self, side: Side) -> (Vec<Value>, Vec<Value>) {
        let exists = |counter: Value| self.at.ult(counter, self.opened.loops[0].trips);
        let clamp = |(counter, exists): (Value, Value)| (self.at.select(exists, counter, side.first), exists);
        self.strides(side).into_iter().map(|counter| (counter, exists(counter))).map(clamp).unzip()
    }

    /// Runs side by side what the iterations do before they have an effect or part ways, and then the rest of each.
    fn run_loads_first(&self, side: Side, mut seeds: jam::Seeds) {
        let (at, (counters, exists), Some(exit)) = (self.at, self.clamped(side), self.opened.body.exit) else { return };
        let next = |block: &Block| <[Block; 1]>::try_from(block.successors()).ok().map(|[next]| next);
        let goes_on = |block: &Block| next(block).filter(|&next| next != exit && next.predecessors().len() == 1);
        let straight: Vec<Value> =
            std::iter::successors(Some(self.opened.body.entry), goes_on).flat_map(Block::instructions).collect();
        let ends = |each: &Value| {
            has_effect(*each)
                || each.is_call() && each.may_read()
                || each.is_load() && is_private(base_of(each.operand(0)))
        };
        let rest = straight.iter().copied().find(ends).unwrap_or(straight[straight.len() - 1]).split_before();
        seeds.extend(self.opened.loops[0].seeds(at, &counters));
        let start = Scope::reached(self.opened.body.entry, &[rest]);
        let copies = jam::build(at, &start, rest, self.group.width(), seeds, None);
        // LLVM would move a load of unchanging memory down to its use.
        let loads = start.instructions().into_iter().filter(|each| each.is_load());
        let only_reads = !Scope::reached(rest, &[exit]).instructions().into_iter().any(changes_common_memory);
        for &copy in loads.flat_map(|load| &copies[&load]) {
            copy.set_metadata("invariant.load", None);
            if only_reads {
                keep_loaded(self.module, at, copy);
            }
        }
        for (lane, exists) in exists.into_iter().enumerate() {
            let own = copies.iter().map(|(&original, all)| (original, vec![all[lane]])).collect();
            at.when(exists, || _ = jam::build(at, &Scope::reached(rest, &[exit]), exit, 1, own, None));
        }
        self.opened.erase_body();
    }

    /// Iterations past the end repeat the first one, and what they add is thrown away. So there is no branch.
    fn run_masked(&self, side: Side, accumulators: &[Accumulator], mut seeds: jam::Seeds) {
        let (at, each) = (self.at, &self.opened.loops[0]);
        let (counters, exists) = self.clamped(side);
        let mut saved = Vec::new();
        for accumulator in accumulators {
            for (&copy, &exists) in seeds[&accumulator.private].iter().zip(&exists).skip(1) {
                let addresses = accumulator.recipe.leaves.iter().map(|leaf| (leaf.ty, at.offset_by(copy, leaf.offset)));
                saved.extend(addresses.map(|(ty, address)| (address, at.load(ty, address), exists)));
            }
        }
        seeds.extend(each.seeds(at, &counters));
        self.jam(seeds);
        for (address, old, exists) in saved {
            at.store(at.select(exists, at.load(old.ty(), address), old), address);
        }
        self.opened.erase_body();
    }

    fn jam(&self, seeds: jam::Seeds) -> jam::Seeds {
        let (body, Some(exit)) = (self.opened.body.scope(), self.opened.body.exit) else { return seeds };
        let room = MOST_UNROLLED_INSTRUCTIONS / (self.group.width() * body.instructions().len());
        let unroll = 1 << unrolled_steps(self.group.width(), 0).min(room).max(1).ilog2();
        let copies = jam::build(self.at, &body, exit, self.group.width(), seeds, Some(unroll));
        let accesses = body.instructions().into_iter().filter(|each| each.accessed().is_some() && !each.is_atomic());
        self.tiled.borrow_mut().extend(accesses.flat_map(|access| &copies[&access]).map(|&copy| (copy, None)));
        copies
    }

    /// Runs the body itself for each iteration of a tile, from loop `position` inwards. With no `ends`, there is one.
    fn run_each(&self, sides: &[Side], ends: &[Value], position: usize) {
        let at = self.at;
        let Some(each) = self.opened.loops.get(position) else {
            return at.with_control_flow(|| {
                at.jump(self.opened.body.entry);
                if let Some(done) = self.opened.body.exit {
                    done.terminator().erase();
                    at.move_to_end(done);
                }
            });
        };
        let run = |counter: Value| {
            let body = self.opened.body.scope();
            each.inductions().for_each(|induction| body.replace_uses(induction.phi, induction.value_at(at, counter)));
            self.run_each(sides, ends, position + 1);
        };
        if self.group.jam[position] == 1 || ends.is_empty() {
            run(sides[position].first)
        } else {
            at.for_range(sides[position].first, ends[position], sides[position].gap, run)
        }
    }
}
