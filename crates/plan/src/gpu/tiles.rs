//! Register tiles: a thread takes a block of neighbouring iterations, and loads once what they have in common.
//!
//! Each candidate is tried on sample addresses, which shows how many loads are left and how many rows they touch.

use crate::Optimisation;
use crate::nesting::Nesting;
use gangway_ir::nest::{AccessId, LoopId};
use gangway_ir::{
    Code, Condition, Group, Layout, Origin, Poly, Reference, Schedule, Storage, Stride, Symbol, Version, Widening,
};
use gangway_target::gpu::{
    self, BUSY_THREADS, CACHE_BYTES_PER_CYCLE, INSTRUCTIONS_PER_CYCLE, LINE_BYTES, MEMORY_BYTES_PER_CYCLE,
    MOST_TILE_INSTRUCTIONS, MOST_TILE_REGISTERS, REGISTER_BYTES, WIDEST_ACCESS,
};
use std::collections::{BTreeMap, BTreeSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::ops::Range;

const SIDES: [u32; 4] = [1, 2, 4, 8];
/// The results that a thread may hold, in registers.
const MOST_RESULTS: u32 = 32;
/// The instructions with which a thread finds its tile.
const SETUP_INSTRUCTIONS: f64 = 60.0;
/// The share of the cycles that a tile must save, for its registers to be worth it.
const LEAST_GAIN: f64 = 0.12;
/// What a stencil spends on each access. Further arithmetic needs registers too, and a tile has room for this much.
const INSTRUCTIONS_PER_ACCESS: u32 = 8;
const MOST_ARITHMETIC: u32 = 700;
const WIDEST: i64 = WIDEST_ACCESS as i64;

/// A tile of a window with more loads than this cannot hold them all.
const LARGE_WINDOW: usize = 180;

/// How a tile's loads fit a thread's registers.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    Never,
    /// In turn, with none to spare.
    Barely,
    /// Each from its first use to its last.
    InTurn,
    AtOnce,
}

struct Tiler<'a> {
    nesting: Nesting<'a>,
    code: &'a Code,
    group: &'a Group,
    /// By position in the group.
    loops: Vec<LoopId>,
    references: Vec<Reference<'a>>,
    has_inner_loop: bool,
}

/// Gives a group a better jam, if its iterations share loads.
pub fn improve(nesting: Nesting, group: &mut Group) {
    let Some(tiler) = Tiler::new(nesting, group).filter(|_| group.layout != Layout::Patches) else { return };
    if let Some(jam) = tiler.best(1, &[]) {
        group.jam = jam;
    }
}

/// A version in which a thread's iterations are adjacent in memory, if that pays where the arrays are aligned.
pub fn wide(nesting: Nesting, plain: &Schedule) -> Option<Version> {
    let [group] = &plain.groups[..] else { return None };
    let is_open = group.levels.has_gangs()
        && nesting.allows(Optimisation::Widen)
        && plain.chunks.is_empty()
        && plain.records.is_empty();
    let tiler =
        Tiler::new(nesting, group).filter(|it| is_open && !it.has_inner_loop && group.layout != Layout::Patches)?;
    let (widening, mut guard) = tiler.widening()?;
    let bytes = widening.anchor.1;
    // Four loads of a wider element keep the memory busy as it is, unless tallies leave room for few threads.
    let (narrow, loads) = if nesting.may_tally() { (8, 2) } else { (2, 1) };
    let jam = match group.loops.len() {
        1 if bytes <= narrow && nesting.should_jam(group.last()) => vec![loads * WIDEST_ACCESS / bytes],
        _ => tiler.best(WIDEST_ACCESS / bytes, &widening.accesses)?,
    };
    for (&id, &side) in tiler.loops.iter().zip(&jam).filter(|&(_, &side)| side > 1) {
        let trips = tiler.code.trips(id).filter(|trips| tiler.code.is_known_at_launch(trips))?;
        guard.push(Condition::NotNegative(trips - i64::from(4 * side)));
    }
    guard.push(Condition::Fills(100 * BUSY_THREADS / 4));
    let groups = vec![Group { jam, layout: Layout::Wide(widening), ..group.clone() }];
    Some(Version { guard, schedule: Schedule { groups, ..plain.clone() } })
}

impl<'a> Tiler<'a> {
    fn new(nesting: Nesting<'a>, group: &'a Group) -> Option<Self> {
        let (code, last) = (&nesting.kernel.code, nesting.at(group.last()));
        let is_free = |&index: &usize| nesting.may_jam(index) && !nesting.at(index).checked;
        // With inner loops, only the innermost counts.
        let hot = code
            .loop_ids()
            .filter(|&id| code.is_within(Some(id), last.id))
            .max_by_key(|&id| code.nest.chain(Some(id)).len())?;
        let is_open = hot == last.id || group.width() == 1 && nesting.children(group.last()).is_empty();
        let is_plain = group.loops.iter().all(is_free) && is_open;
        let is_shared = |each: &Reference| match each.array.storage {
            Storage::Private { within, .. } => !code.is_within(within, nesting.at(group.loops[0]).id),
            storage => storage != Storage::Accumulator,
        };
        let loops = group.loops.iter().map(|&index| nesting.at(index).id).collect();
        let references = code.references_in(hot).filter(is_shared).collect();
        is_plain.then_some(Self { nesting, code, group, loops, references, has_inner_loop: hot != last.id })
    }

    fn lanes(&self) -> LoopId {
        self.loops[self.group.lanes()]
    }

    /// The cheapest jam with this many adjacent iterations, if it beats the group's own.
    fn best(&self, adjacent: u32, wide: &[(AccessId, u32)]) -> Option<Vec<u32>> {
        let mut candidates = vec![vec![1; self.loops.len()]];
        candidates[0][self.group.lanes()] = adjacent;
        for &position in self.group.order.iter().rev().skip(1).take(2) {
            // Inside a gang, each thread must be left with whole tiles.
            let fits = |side: u32| match self.code.constant_trips(self.loops[position]) {
                Some(trips) => trips % i64::from(side) == 0 || trips >= i64::from(8 * side),
                None => true,
            };
            let with = |jam: &Vec<u32>, side: u32| [&jam[..position], &[side], &jam[position + 1..]].concat();
            candidates = candidates
                .iter()
                .flat_map(|jam| SIDES.into_iter().filter(|&it| fits(it)).map(|it| with(jam, it)))
                .collect();
        }
        let costs = candidates.into_iter().filter(|jam| self.leaves_threads(jam));
        let costs: Vec<_> = costs.filter_map(|jam| Some((self.cycles(&jam, wide)?, jam))).collect();
        let usual = self.cycles(&self.group.jam, &[])?.0;
        let cheapest = |needed: Fit, gain: f64| {
            let fitting = costs.iter().filter(|((cycles, fit), _)| *fit >= needed && *cycles < usual * (1.0 - gain));
            fitting.min_by(|a, b| a.0.0.total_cmp(&b.0.0)).map(|(_, jam)| jam.clone())
        };
        // Loading as it goes takes every register, and is for windows that are too large to hold.
        let needed = if self.references.len() > LARGE_WINDOW { Fit::InTurn } else { Fit::AtOnce };
        cheapest(needed, LEAST_GAIN).or_else(|| cheapest(Fit::Barely, 2.0 * LEAST_GAIN))
    }

    /// Whether a gang has at least two warps' worth of tiles. That must be certain for a loop inside a gang.
    fn leaves_threads(&self, jam: &[u32]) -> bool {
        let least = i64::from(2 * gpu::warp() * jam.iter().product::<u32>());
        self.group.levels.has_gangs()
            || super::constant_items(self.nesting.kernel, &self.group.loops).is_some_and(|it| it >= least)
    }

    /// An address in one of a tile's iterations, with every symbol a large number that is aligned in every way.
    fn sample(&self, address: &Poly, steps: &[u32]) -> i64 {
        let value = |symbol: Symbol| {
            let moved = self.loops.iter().zip(steps).filter(|&(&id, _)| self.code.symbol_varies(symbol, id));
            let moved: Vec<u32> = moved.map(|(_, &step)| step).collect();
            let large =
                |steps: &[u32]| (BuildHasherDefault::<DefaultHasher>::new().hash_one((symbol, steps)) << 12) as i64;
            match self.code.origin(symbol) {
                Origin::Counter(_) => large(&[]) + i64::from(moved.iter().sum::<u32>()),
                _ => large(&moved),
            }
        };
        let term =
            |(scale, factors): (i64, &[Symbol])| factors.iter().fold(scale, |it, &each| it.wrapping_mul(value(each)));
        address.terms().map(term).fold(0, i64::wrapping_add)
    }

    /// The cycles that a warp takes for one iteration in each lane, and whether a thread has the registers.
    fn cycles(&self, jam: &[u32], wide: &[(AccessId, u32)]) -> Option<(f64, Fit)> {
        let (width, warp) = (jam.iter().product::<u32>(), f64::from(gpu::warp()));
        let adjacent = if wide.is_empty() { 1 } else { jam[self.group.lanes()] };
        let largest = self.references.iter().map(|each| each.access.bytes).max()?;
        let instructions = self.code.instructions(self.loops[0]);
        let arithmetic = instructions.saturating_sub(INSTRUCTIONS_PER_ACCESS * self.references.len() as u32);
        let is_crowded = !self.has_inner_loop && *jam != self.group.jam && width * arithmetic > MOST_ARITHMETIC;
        if is_crowded || width * instructions > MOST_TILE_INSTRUCTIONS.max(width * 120) {
            return Some((f64::INFINITY, Fit::Never));
        }
        // For each request, the bytes that it loads into a thread and the bytes between neighbouring threads.
        let mut requests: BTreeMap<(bool, i64), (u32, u32)> = BTreeMap::new();
        let mut rows: BTreeMap<(bool, i64), u32> = BTreeMap::new();
        let mut uses: BTreeMap<(bool, i64), Range<usize>> = BTreeMap::new();
        for (position, each) in self.references.iter().enumerate() {
            let (address, bytes) = (self.code.usual(&each.address()), each.access.bytes);
            let residue = wide.iter().find(|(id, _)| *id == each.id).map(|&(_, residue)| i64::from(residue));
            let gap = match each.stride(self.lanes()) {
                Stride::Constant(step) => {
                    (step.unsigned_abs().min(LINE_BYTES.into()) as u32 * adjacent).min(LINE_BYTES)
                }
                _ => LINE_BYTES,
            };
            for lane in 0..width {
                let digit = |position: usize| lane / jam[position + 1..].iter().product::<u32>() % jam[position];
                let mut steps: Vec<u32> = (0..jam.len()).map(digit).collect();
                // Interleaved iterations are far apart.
                steps[self.group.lanes()] *= if wide.is_empty() { 1 << 16 } else { 1 };
                let at = self.sample(&address, &steps);
                let (start, size) = match residue {
                    Some(first) => (
                        at.wrapping_sub((first + i64::from(steps[self.group.lanes()] * bytes)) % WIDEST),
                        WIDEST_ACCESS,
                    ),
                    None => (at, bytes),
                };
                requests.insert((each.access.write, start), (if each.access.write { 0 } else { size }, gap));
                uses.entry((each.access.write, start)).or_insert(position..position).end = position + 1;
                rows.extend((each.is_common() && gap > 0).then_some(((each.access.write, at), gap)));
            }
        }
        let mut previous = None;
        rows.retain(|&(write, at), _| {
            let is_next = |(wrote, last): (bool, i64)| wrote == write && at.abs_diff(last) <= 2 * WIDEST as u64;
            !previous.replace((write, at)).is_some_and(is_next)
        });
        let lines = |gap: u32| if gap == 0 { 1.0 } else { warp * f64::from(gap) / f64::from(LINE_BYTES) + 0.5 };
        let first_level: f64 = requests.values().map(|&(_, gap)| lines(gap)).sum();
        let second_level: f64 = rows.values().map(|&gap| warp * f64::from(gap) / CACHE_BYTES_PER_CYCLE).sum();
        let setup = if self.has_inner_loop { 0.0 } else { SETUP_INSTRUCTIONS };
        let issue = (setup + (requests.len() + 2 * rows.len()) as f64) / INSTRUCTIONS_PER_CYCLE;
        let moving =
            self.references.iter().filter(|each| each.is_common() && each.stride(self.lanes()) != Stride::Constant(0));
        // What an inner loop reads again and again comes from a cache.
        let is_reread = |each: &&Reference| {
            self.has_inner_loop && self.loops.iter().any(|&id| each.stride(id) == Stride::Constant(0))
        };
        let arrays: BTreeSet<_> = moving
            .filter(|each| !is_reread(each))
            .map(|each| (each.access.base, each.access.write, each.access.bytes))
            .collect();
        let memory: f64 = arrays.iter().map(|&(.., bytes)| warp * f64::from(bytes) / MEMORY_BYTES_PER_CYCLE).sum();
        // What all lanes share, or a gang has close at hand, is loaded when it is needed.
        let is_held = |gap: u32| gap > 0 && self.group.levels.has_gangs();
        let loaded: f64 =
            requests.values().map(|&(bytes, gap)| f64::from(bytes) * if is_held(gap) { 1.0 } else { 0.2 }).sum();
        let live = |position: usize| -> u32 {
            uses.iter().filter(|(_, span)| span.contains(&position)).map(|(key, _)| requests[key].0).sum()
        };
        let most_live = || f64::from((0..self.references.len()).map(live).max().unwrap_or(0));
        let room = MOST_TILE_REGISTERS[usize::from(!wide.is_empty())] * f64::from(REGISTER_BYTES);
        let fits = match width * largest.div_ceil(REGISTER_BYTES) <= MOST_RESULTS {
            true if loaded <= room => Fit::AtOnce,
            true if most_live() <= room / 2.0 => Fit::InTurn,
            true if most_live() <= room => Fit::Barely,
            _ => Fit::Never,
        };
        Some((memory + (first_level + second_level + issue) / f64::from(width), fits))
    }

    /// The accesses that can be widened, and what that takes: aligned rows, and arrays that are aligned alike.
    fn widening(&self) -> Option<(Widening, Vec<Condition>)> {
        let mut dense: Vec<Dense> = self.references.iter().filter_map(|&each| self.dense(each)).collect();
        let anchor = dense.iter().min_by_key(|it| (it.each.access.bytes, !it.each.access.write))?.clone();
        let is_natural = |it: &Dense| it.shift.is_zero() && it.constant % WIDEST == 0;
        dense.retain(|it| it.each.access.bytes == anchor.each.access.bytes || is_natural(it) && is_natural(&anchor));
        let (mut aligned, mut accesses) = (BTreeSet::new(), Vec::new());
        for it in &dense {
            // Arrays with other bounds are expected to line up at the centre of the stencil.
            let kin =
                dense.iter().filter(|other| other.each.access.base == it.each.access.base).map(|other| other.constant);
            let centre = (kin.clone().min()? + kin.max()?) / 2 / i64::from(it.each.access.bytes)
                * i64::from(it.each.access.bytes);
            let residue = it.constant - if it.shift == anchor.shift { anchor.constant } else { centre };
            aligned.insert(it.start() - anchor.start() - residue);
            aligned.extend(it.pitches.iter().cloned());
            aligned.extend((it.each.access.bytes != anchor.each.access.bytes).then(|| anchor.start()));
            accesses.push((it.each.id, residue.rem_euclid(WIDEST) as u32));
        }
        aligned.insert(anchor.start() * (WIDEST / i64::from(anchor.each.access.bytes)));
        let guard = aligned.into_iter().filter(|poly| poly.terms().any(|(scale, _)| scale % WIDEST != 0));
        let widening = Widening { anchor: (anchor.start(), anchor.each.access.bytes), accesses };
        Some((widening, guard.map(|poly| Condition::MultipleOf(poly, i64::from(WIDEST_ACCESS).into())).collect()))
    }

    fn dense(&self, each: Reference<'a>) -> Option<Dense<'a>> {
        let bytes = i64::from(each.access.bytes);
        let is_plain = each.is_common() && each.facts.is_number && !each.facts.is_atomic && WIDEST % bytes == 0;
        (is_plain && bytes < WIDEST && each.step(self.lanes())? == bytes.into()).then_some(())?;
        let others = self.loops.iter().filter(|&&id| id != self.lanes());
        let mut pitches: Vec<Poly> = others.map(|&id| each.step(id)).collect::<Option<_>>()?;
        let counters = self.loops.iter().map(|id| self.code.nest.loops[id.0].counter);
        let first = counters.fold(each.access.offset.clone()?, |it, counter| it.substitute(counter, &Poly::default()));
        let is_known = |poly: &Poly| self.code.is_known_at_launch(poly);
        let can_align = |pitch: &Poly| is_known(pitch) && pitch.as_constant().is_none_or(|it| it % WIDEST == 0);
        (is_known(&(&first + each.array.symbol)) && pitches.iter().all(can_align)).then_some(())?;
        pitches.retain(|pitch| pitch.as_constant().is_none());
        let rest = pitches.iter().fold(first, |rest, pitch| rest.divide(pitch).1);
        let constant = rest.coefficient_of(&[]);
        Some(Dense { each, pitches, shift: rest - constant, constant })
    }
}

/// An access that walks the lanes' loop with no gaps.
#[derive(Clone)]
struct Dense<'a> {
    each: Reference<'a>,
    /// Its steps along the other loops.
    pitches: Vec<Poly>,
    /// Its first offset, but for whole pitches: what follows from bounds, and what is constant.
    shift: Poly,
    constant: i64,
}

impl Dense<'_> {
    fn start(&self) -> Poly {
        &self.shift + self.constant + self.each.array.symbol
    }
}
