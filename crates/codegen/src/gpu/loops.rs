//! Sharing a group of loops out among threads.
//!
//! The loops are opened into one body, whose counters come from a thread's work item. Items are dealt round the
//! threads, so any number of threads is right. With jamming an item is a tile of iterations.

use super::accesses::Widened;
use super::changes_common_memory;
use super::opened::Opened;
use super::staging::{self, Stager};
use super::team::{Team, position};
use super::tiles::{LINE_BYTES, Side, Tiles, fills_tiles, product, width};
use crate::jam;
use gangway_abi::kernel::VARIANT_THREADS;
use gangway_abi::kernel::level::{GANG, VECTOR, WORKER};
use gangway_lift::counted::{CountedLoop, Induction};
use gangway_lift::markers::Stretch;
use gangway_lift::model::Nest;
use gangway_lift::reduction::Accumulator;
use gangway_link::neutral;
use gangway_llvm::{Builder, Module, Type, Value};
use gangway_plan::schedule::{Group, Layout};
use gangway_plan::tree;

/// Jamming leaves few threads, so each needs the loads of several iterations of an inner loop in flight.
/// This is the unroll count times the width of the jam.
const UNROLLED_ITERATIONS: usize = 32;

/// Masks keep a thread's loads apart. In a shorter loop, a second kind of step would cost more than they do.
const SHORTEST_UNMASKED_LOOP: i64 = 256;

/// This thread's number among those that share the group's iterations, and how many they are.
fn deal(module: &Module, at: &Builder, group: &Group, around: Team) -> (Value, Value) {
    let wide = |value: Value| at.zext(value, Type::i64());
    let along = |primitive: &str, axis: i32| wide(position(module, at, primitive, axis));
    // A vector loop outside any worker loop has the other workers' lanes too.
    let (index, count) = match group.levels {
        levels if levels & VECTOR != 0 => around.threads(module, at),
        levels if levels & WORKER != 0 => (along(neutral::THREAD_INDEX, 1), along(neutral::BLOCK_SIZE, 1)),
        _ => (Value::i64(0), Value::i64(1)),
    };
    if group.levels & GANG == 0 {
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
    /// Only a gang loop has a path to fall back on if they are not aligned.
    widened: Option<Widened>,
    /// The accesses that walk the lanes' loop with no gaps, if the lanes are to be aligned with them.
    aligned: &'a [Value],
}

/// Gives the stretch that each thread runs its share in.
pub fn share_out(module: &Module, plan: &tree::Kernel, nest: &Nest, group: &Group, around: Team) -> Stretch {
    let shapes: Vec<CountedLoop> = group.loops.iter().map(|&index| nest.loops[index].shape).collect();
    let (first, lanes) = (&nest.loops[group.loops[0]], &nest.loops[group.loops[group.order[shapes.len() - 1]]]);
    let only_reduces = !shapes[0].scope().instructions().into_iter().any(changes_common_memory);
    let [start, middle, end] = [(); 3].map(|()| shapes[0].before().freeze(Value::null()));
    let opened = &Opened::new(&shapes, &Builder::before(start));
    let (stretch, at) = (Stretch::between(start, Some(end)), &Builder::before(middle));
    let (index, threads) = deal(module, at, group, around);
    let seeds = jam::private_copies(module, first, width(group), at, &Builder::after(middle));
    // Other layouts may have inner groups, whose lowering has erased some of these.
    let dense = |layout: Layout| if group.layout == layout { &lanes.dense[..] } else { &[] };
    let sharer = Sharer { module, at, group, opened, widened: None, aligned: dense(Layout::Aligned) };
    if let (Layout::Staged(staging), Some(stream)) = (&group.layout, plan.stream.as_ref().zip(nest.stream.as_ref())) {
        let has_threads = at.eq(Team::Gang.size(module, at), Value::i32(VARIANT_THREADS as i32));
        let suits = staging::suits(at, group, staging, &opened.trips(), stream.1.shape.trips());
        let plain = group.simplest();
        at.either(
            at.and(has_threads, suits),
            || Stager { module, group, staging, opened, stream }.run(at, seeds),
            || Sharer { group: &plain, ..sharer }.deal_tiles(index, threads, jam::Seeds::new()),
        );
    } else if group.levels & GANG == 0 && width(group) > 1 {
        let is_even = plan.loops.iter().all(|each| !each.body.irregular);
        sharer.deal_strides(index, threads, seeds, only_reduces.then_some(&first.accumulators), is_even);
    } else {
        let widened = (width(group) > 1).then(|| Widened::find(module, opened, dense(Layout::Adjacent)));
        Sharer { widened, ..sharer }.deal_tiles(index, threads, seeds);
    }
    stretch
}

impl Sharer<'_> {
    fn deal_tiles(&self, index: Value, threads: Value, seeds: jam::Seeds) {
        let (at, group, trips) = (self.at, self.group, self.opened.trips());
        // One thread keeps the order of the source, which a failed dependence test relies on.
        let any_order = at.ugt(threads, Value::i64(1));
        let has_spare_work = at.and(at.ugt(product(at, &trips), threads), any_order);
        let pays = |widened: &Widened| {
            at.and(
                at.and(fills_tiles(at, group, &trips), has_spare_work),
                widened.are_aligned(self.module, at, self.opened),
            )
        };
        let jammed = self.widened.as_ref().map_or(Value::bool(false), pays);
        let tiles = Tiles::new(at, group, &trips, jammed, self.skew(), any_order);
        at.for_range(index, tiles.items(), threads, |item| {
            let (sides, exists) = tiles.sides(item);
            at.when(exists, || self.run_tile(&sides, jammed, |position| tiles.factor(position), seeds));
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
        let bytes = at.and(at.reinterpret(first, Type::i64()), Value::i64(LINE_BYTES - 1));
        at.and(at.udiv(bytes, Value::i64(self.module.size_of(ty) as i64)), Value::i64(i64::from(super::team::WARP) - 1))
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
        (0..width(self.group) as i64).map(|step| self.at.add(first, self.at.mul(gap, Value::i64(step)))).collect()
    }

    fn run_tile(&self, sides: &[Side], jammed: Value, factor: impl Fn(usize) -> Value, mut seeds: jam::Seeds) {
        let (at, jam) = (self.at, &self.group.jam);
        let reach = |position: usize, steps: Value| at.add(sides[position].first, at.mul(sides[position].gap, steps));
        let fits = |all: Value, position: usize| {
            at.and(
                all,
                at.ult(reach(position, Value::i64(i64::from(jam[position]) - 1)), self.opened.loops[position].trips),
            )
        };
        let is_whole = if width(self.group) > 1 {
            (0..sides.len()).filter(|&position| jam[position] > 1).fold(jammed, fits)
        } else {
            jammed
        };
        let side_by_side = || {
            let mut repeats = 1;
            for (position, each) in self.opened.loops.iter().enumerate().rev() {
                let steps: Vec<i64> =
                    (0..width(self.group)).map(|lane| (lane / repeats % jam[position] as usize) as i64).collect();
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
            self.jam(seeds);
        };
        let one_by_one = || {
            let ends: Vec<Value> = (0..sides.len())
                .map(|position| at.umin(reach(position, factor(position)), self.opened.loops[position].trips))
                .collect();
            self.run_each(sides, &ends, 0);
        };
        at.either(is_whole, side_by_side, one_by_one);
    }

    /// Iterations past the end repeat the first one, and what they add is thrown away. So there is no branch.
    fn run_masked(&self, side: Side, accumulators: &[Accumulator], mut seeds: jam::Seeds) {
        let (at, each) = (self.at, &self.opened.loops[0]);
        let wanted = self.strides(side);
        let exists: Vec<Value> = wanted.iter().map(|&counter| at.ult(counter, each.trips)).collect();
        let counters: Vec<Value> =
            wanted.iter().zip(&exists).map(|(&counter, &exists)| at.select(exists, counter, side.first)).collect();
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
        let mut blocks = self.opened.body.scope().blocks;
        blocks.extend(self.opened.body.exit);
        gangway_llvm::Block::erase_all(&blocks);
    }

    fn jam(&self, seeds: jam::Seeds) {
        if let Some(exit) = self.opened.body.exit {
            let unroll = (UNROLLED_ITERATIONS / width(self.group)).max(8) as u32;
            let copies = jam::build(self.at, &self.opened.body.scope(), exit, width(self.group), seeds, Some(unroll));
            self.widened.iter().for_each(|widened| widened.note_alignments(self.module, &copies));
        }
    }

    /// Runs the body itself for each iteration of a tile, from loop `position` inwards.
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
        if self.group.jam[position] == 1 {
            run(sides[position].first)
        } else {
            at.for_range(sides[position].first, ends[position], sides[position].gap, run)
        }
    }
}
