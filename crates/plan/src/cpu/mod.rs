//! Schedules for CPU cores. Only gangs are threads here, and a group with lanes ends in a loop for SIMD.

pub mod order;
pub mod parts;
mod strips;

use crate::Optimisation;
use crate::nesting::Nesting;
use gangway_ir::nest::LoopId;
use gangway_ir::{Group, Kernel, Layout, Levels, Schedule, Stride};
use gangway_target::cpu::{
    FEWEST_PREFETCHED_TRIPS, JAM, MOST_RECURRENCE_INSTRUCTIONS, ROW_JAM, SHORT_BODY, SHORT_LOOP,
};
use gangway_target::gpu::{self, MOST_JAMMED_INSTRUCTIONS};

struct Scheduler<'a> {
    nesting: Nesting<'a>,
    groups: Vec<Group>,
}

pub fn schedule(kernel: &Kernel, disabled: &[Optimisation]) -> Schedule {
    let nesting = Nesting::new(kernel, disabled, false);
    let mut scheduler = Scheduler { nesting, groups: Vec::new() };
    kernel.children(None).into_iter().for_each(|root| scheduler.place(root, nesting.available()));
    Schedule {
        tallies: nesting.may_tally(),
        vector_maths: nesting.allows(Optimisation::VectorMaths),
        ..nesting.schedule(scheduler.groups)
    }
}

/// The same gangs with the least code: SIMD is left to LLVM.
pub fn untuned(mut schedule: Schedule) -> Schedule {
    for group in &mut schedule.groups {
        group.jam.fill(1);
        (group.layout, group.strips, group.aligns_stores) = (Layout::Interleaved, None, false);
    }
    schedule
}

impl Scheduler<'_> {
    fn place(&mut self, first: usize, available: Levels) {
        let (nesting, kernel, named) = (self.nesting, self.nesting.kernel, self.nesting.named(first));
        let is_free = !nesting.needed_inside(first).has_gangs() && (named.is_empty() || self.is_whole_kernel(first));
        let gang = (available & nesting.permitted(first)).has_gangs()
            && !nesting.is_sequential(first)
            && (named.has_gangs() || is_free);
        let mut chain = if gang { nesting.chain(first) } else { vec![first] };
        while chain.len() > 1 && kernel.constant_trips(chain[chain.len() - 1]).is_some_and(|trips| trips <= SHORT_LOOP)
        {
            chain.pop();
        }
        let (last, mut children) = (chain[chain.len() - 1], nesting.children(chain[chain.len() - 1]));
        let (inner, walk) = (nesting.at(last), kernel.walk(last));
        let shares = !inner.checked && nesting.should_jam(last) && walk.shared_in_inner_loop > 0;
        let may_have_simd = !nesting.is_sequential(last) && !inner.writes_gang_storage;
        // SIMD across this loop's iterations beats SIMD along inner loops that stride.
        let strides =
            |&child: &usize| kernel.walk(child).strided > walk.strided && !nesting.needed_inside(last).has_gangs();
        if shares && may_have_simd && children.iter().all(strides) {
            children.clear();
        }
        let simd = children.is_empty() && may_have_simd;
        let gang_dimension = nesting.clauses(first).gang.unwrap_or(1);
        if gang || simd {
            let levels = [(gang, Levels::GANG), (simd, Levels::VECTOR)].into_iter().filter(|(has, _)| *has);
            let mut group = Group::new(chain.clone(), (0..chain.len()).collect(), levels.map(|(_, it)| it).collect());
            (group.gang_dimension, group.has_inner) = (gang_dimension, !children.is_empty());
            if let Some(position) = self.better_innermost(&chain).filter(|_| simd) {
                group.order.swap(position, chain.len() - 1);
            } else {
                group.strips = strips::choose(nesting, &chain).filter(|_| gang);
                group.layout = if simd { self.layout(last, gang) } else { Layout::Interleaved };
                if simd && shares || group.layout == Layout::Masked {
                    group.jam[chain.len() - 1] = JAM;
                } else if simd && self.has_recurrences(last) {
                    group.jam[chain.len() - 1] = if nesting.coalescing(last) > 0 { JAM } else { ROW_JAM };
                }
                group.aligns_stores = simd && group.width() == 1 && self.may_align_stores(last);
            }
            self.groups.push(group);
        }
        let rules_out_gangs = gang && gang_dimension == 1 || named.has_workers() || named.has_lanes();
        for child in children {
            self.place(child, if rules_out_gangs { available - Levels::GANG } else { available });
        }
    }

    /// For an innermost parallel loop, which may be the last of a gang group.
    fn layout(&self, index: usize, has_gangs: bool) -> Layout {
        let (kernel, each) = (self.nesting.kernel, self.nesting.at(index));
        let allows = |optimisation: Optimisation| {
            !each.checked && each.body.instructions <= MOST_JAMMED_INSTRUCTIONS && self.nesting.allows(optimisation)
        };
        let is_leaf = self.nesting.children(index).is_empty() && kernel.routine.is_none();
        let is_long = kernel.constant_trips(index).is_none_or(|trips| trips >= FEWEST_PREFETCHED_TRIPS);
        if is_leaf && each.body.maskable && allows(Optimisation::Mask) {
            Layout::Masked
        } else if is_leaf && each.body.fills_array && has_gangs && kernel.single_nest && allows(Optimisation::Stream) {
            Layout::Streamed
        } else if is_leaf && each.body.reduces_arrays && is_long && allows(Optimisation::Prefetch) {
            Layout::Prefetched
        } else {
            Layout::Interleaved
        }
    }

    /// Whether each iteration has a loop that reads what its earlier steps wrote, as a tridiagonal solver does. Such a
    /// loop has no SIMD of its own and waits on each step, so several are run side by side.
    fn has_recurrences(&self, index: usize) -> bool {
        let (each, code) = (self.nesting.at(index), &self.nesting.kernel.code);
        let recurs = |inner: LoopId| {
            let moving = || {
                code.references_in(inner).filter(move |it| it.is_common() && it.stride(inner) != Stride::Constant(0))
            };
            moving().filter(|it| it.access.write).any(|write| {
                let behind = write.step(inner).map(|step| write.address() - step);
                moving().any(|read| !read.access.write && Some(read.address()) == behind)
            })
        };
        let is_short = each.body.instructions <= MOST_RECURRENCE_INSTRUCTIONS;
        self.nesting.may_jam(index) && !each.checked && is_short && code.children(each.id).any(recurs)
    }

    fn may_align_stores(&self, index: usize) -> bool {
        let (nesting, each) = (self.nesting, self.nesting.at(index));
        let is_plain = each.body.sweeps_array && !each.checked && nesting.children(index).is_empty();
        let is_long = nesting.kernel.constant_trips(index).is_none_or(|trips| trips > SHORT_LOOP);
        nesting.allows(Optimisation::Align) && is_plain && is_long && each.body.instructions <= SHORT_BODY
    }

    /// The position of an outer loop that walks the memory through which the innermost strides.
    fn better_innermost(&self, chain: &[usize]) -> Option<usize> {
        let (nesting, kernel, (&last, outer)) = (self.nesting, self.nesting.kernel, chain.split_last()?);
        let best = (0..outer.len()).max_by_key(|&position| nesting.coalescing(chain[position]))?;
        let is_free = nesting.allows(Optimisation::Interchange)
            && kernel.single_nest
            && chain.iter().all(|&each| !nesting.at(each).checked)
            && chain[best + 1..].iter().all(|&each| nesting.at(each).rectangular);
        // A transposition strides whichever loop is innermost, so it is tiled instead.
        let is_plain = nesting.is_leaf(last) && !kernel.transposes(&chain[outer.len() - 1..]);
        let is_long = kernel.constant_trips(chain[best]).is_none_or(|trips| trips > gpu::SHORT_LOOP);
        let walks_better = nesting.coalescing(last) < 0 && nesting.coalescing(chain[best]) > 0;
        (is_free && is_plain && is_long && walks_better).then_some(best)
    }

    /// Whether this loop is all there is, and the user left the number of gangs open.
    fn is_whole_kernel(&self, index: usize) -> bool {
        let (kernel, each) = (self.nesting.kernel, self.nesting.at(index));
        kernel.single_nest && !kernel.sized && each.parent.is_none() && !each.writes_gang_storage
    }
}
