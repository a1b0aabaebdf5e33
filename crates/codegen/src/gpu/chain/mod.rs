//! A chain's fused kernel. A gang walks along one tile, and recomputes the halo that it needs.
//!
//! Rows wait in registers until the links behind have read them, and a lane gets its neighbours' cells by shuffles.
//! A gang is one warp, but in three dimensions it has several, which meet to hand each other their [`borders`].

mod body;
mod borders;
pub mod chequers;
pub mod flat;
pub mod forms;
mod places;
pub mod unsigned;
mod walk;

use super::reductions::across;
use super::team::{self, Team};
use crate::parameters;
use body::WORD_BYTES;
pub use body::{Assumptions, BODY, Body};
use gangway_abi::chain::{Pass, Region, store};
use gangway_inspect::code::reduction::Leaf;
use gangway_ir::chain::{ACROSS, ALONG, AXES, Chain, DEEP, Kind, Rim, Stage, Total};
use gangway_link::neutral;
use gangway_llvm::{AtomicOp, Builder, Function, Module, Opcode, Type, Value};
use gangway_target::gpu::REGISTERS;
use std::array::from_fn;
use std::mem::offset_of;

/// The partial results that a lane of the last gang asks for at once.
const READ_AHEAD: i64 = 32;
/// At the far end of an axis, where the last tile may be narrower than the halo of the one before it.
const EDGE_TILES: i32 = 2;
/// A thread gets registers in groups, up to a limit.
const REGISTER_GROUP: i64 = 8;
const MOST_REGISTERS: i64 = 255;

/// By link, each with its [`Body::function`].
pub type Members<'a> = [(&'a Stage, Function)];

pub struct Fused {
    pub function: Function,
    pub parameter_bytes: u64,
    /// The cells of a tile along the first two axes.
    pub tile: [i64; 2],
    pub scratch_bytes: u64,
    /// As [`gangway_abi::chain::Chain::deals_tiles`].
    pub deals_tiles: bool,
}

/// What both walks of a kernel share.
#[derive(Clone)]
struct Gang<'a> {
    module: &'a Module,
    at: &'a Builder,
    chain: &'a Chain,
    members: &'a Members<'a>,
    /// Where each link's region is in the parameters. Its words follow.
    link_offsets: Vec<i64>,
    thread: Value,
    lane: Value,
    warp: Value,
    /// The cells of a tile along the first two axes.
    tile: [i64; 2],
    /// The tile's first cell, and the row after its last.
    origin: [Value; AXES],
    end_row: Value,
}

pub fn build(module: &Module, name: &str, chain: &Chain, members: &Members) -> Fused {
    let function = module.add_function(name, Type::function(Type::void(), &[Type::ptr()]));
    let at = &Builder::before(Builder::at_end(function.append_block()).ret(None));
    let (mut link_offsets, mut end) = (Vec::new(), places::offset(chain.fields.len()));
    for (link, (stage, _)) in chain.links.iter().zip(members) {
        link_offsets.push(end);
        if stage.kind != Kind::Wrap || !link.ghosts.is_empty() {
            end += size_of::<Region>() as i64 + (stage.frame.words + stage.frame.totals.len()) as i64 * WORD_BYTES;
        }
    }
    let tile = chain.tiling.tile(chain.pipeline.halo, team::warp() as u32);
    let (thread, unset) = (team::position(module, at, neutral::THREAD_INDEX, 0), Value::i32(0));
    let (mut lane, mut warp) = (thread, unset);
    if chain.tiling.warps > 1 {
        (lane, warp) = (at.and(thread, Value::i32(team::warp() - 1)), at.udiv(thread, Value::i32(team::warp())));
        let most = REGISTERS / (chain.resident_gangs * chain.tiling.warps * i64::from(team::warp()));
        let most = MOST_REGISTERS.min(most - most % REGISTER_GROUP);
        function.set_property(neutral::MOST_REGISTERS_ATTRIBUTE, &most.to_string());
    }
    let mut gang = Gang {
        module,
        at,
        chain,
        members,
        link_offsets,
        thread,
        lane,
        warp,
        tile,
        origin: [unset; AXES],
        end_row: unset,
    };
    let [low, high] = gang.region(offset_of!(Pass, whole) as i64);
    let rows = gang.parameter(Type::i32(), offset_of!(Pass, rows) as i64);
    let extents = [Value::i32(tile[ACROSS] as i32), Value::i32(tile[DEEP] as i32), rows];
    let numbers = tile_numbers(module, at, chain.rank);
    gang.origin = from_fn(|axis| at.add(low[axis], at.mul(numbers[axis], extents[axis])));
    gang.end_row = gang.least(at.add(gang.origin[ALONG], rows), high[ALONG]);
    if chain.rank == 1 {
        (gang.origin[ALONG], gang.end_row) = (Value::i32(0), Value::i32(1));
    }

    let totals: Vec<Value> = gang.reductions().map(|(_, each)| at.local(leaf(each).ty)).collect();
    let work_on_tile = |gang: &Gang, totals_so_far: bool| {
        let walk = |is_inner: bool| {
            for ((value, &to), (_, each)) in
                walk::along_tile(gang, is_inner).into_iter().zip(&totals).zip(gang.reductions())
            {
                let add = || leaf(each).combine(module, at, each.op, at.load(value.ty(), to), value);
                at.store(if totals_so_far { add() } else { value }, to);
            }
        };
        // Few tiles of a solid are inner ones.
        if gang.is_flat() { at.either(gang.is_inner(), || walk(true), || walk(false)) } else { walk(false) }
    };
    // One warp would otherwise add up the results of a line's many tiles.
    let deals_tiles = chain.rank == 1 && !totals.is_empty();
    if deals_tiles {
        gang.reductions().zip(&totals).for_each(|((_, each), &to)| _ = at.store(leaf(each).identity(at, each.op), to));
        let step = at.mul(team::position(module, at, neutral::GRID_SIZE, ACROSS as i32), extents[ACROSS]);
        let next = |[first]: [Value; 1]| {
            work_on_tile(&Gang { origin: [first, gang.origin[DEEP], gang.origin[ALONG]], ..gang.clone() }, true);
            [at.add(first, step)]
        };
        at.iterate([gang.origin[ACROSS]], |[first]| at.slt(first, high[ACROSS]), next);
    } else {
        work_on_tile(&gang, false);
    }
    if !totals.is_empty() {
        at.when(gang.stores(store::RESULTS), || gang.combine(&totals));
    }
    let scratch_bytes = (totals.len() as u64 * WORD_BYTES as u64).next_multiple_of(16);
    Fused { function, parameter_bytes: (end as u64).next_multiple_of(16), tile, scratch_bytes, deals_tiles }
}

/// Which tile a gang has. Those at the edges are slow, so they start first, or the chip would wait for the last of them.
fn tile_numbers(module: &Module, at: &Builder, rank: usize) -> [Value; AXES] {
    let [mut own, counts] = [neutral::BLOCK_INDEX, neutral::GRID_SIZE]
        .map(|name| from_fn::<_, AXES, _>(|axis| team::position(module, at, name, axis as i32)));
    if rank == 2 {
        let (place, sides) = (
            at.add(at.mul(own[ALONG], counts[ACROSS]), own[ACROSS]),
            at.umin(counts[ACROSS], Value::i32(EDGE_TILES + 1)),
        );
        let (is_side, later) =
            (at.ult(place, at.mul(sides, counts[ALONG])), at.sub(place, at.mul(sides, counts[ALONG])));
        let (place, width) =
            (at.select(is_side, place, later), at.select(is_side, sides, at.sub(counts[ACROSS], sides)));
        own[ALONG] = at.binary(Opcode::LLVMUDiv, place, width);
        own[ACROSS] = at.add(at.sub(place, at.mul(own[ALONG], width)), at.select(is_side, Value::i32(0), sides));
    }
    for axis in [ALONG, ACROSS].into_iter().take(if rank == 2 { 2 } else { 1 }) {
        let shift = at.umin(counts[axis], Value::i32(EDGE_TILES));
        own[axis] = at.sub(at.select(at.ult(own[axis], shift), at.add(own[axis], counts[axis]), own[axis]), shift);
    }
    own
}

fn leaf(total: &Total) -> Leaf {
    let real = if total.bytes == 4 { Type::f32() } else { Type::f64() };
    let ty = if total.is_real { real } else { Type::int(8 * total.bytes) };
    Leaf { offset: 0, ty, unsigned: total.is_unsigned, boolean: total.is_boolean, skips_nan: total.skips_nan }
}

impl Gang<'_> {
    fn parameter_address(&self, offset: i64) -> Value {
        self.at.offset_by(self.at.function().parameters()[0], offset)
    }

    fn parameter(&self, ty: Type, offset: i64) -> Value {
        self.at.load(ty, self.parameter_address(offset))
    }

    fn region(&self, offset: i64) -> [[Value; AXES]; 2] {
        let end = |start: usize| from_fn(|axis| self.parameter(Type::i32(), offset + (start + 4 * axis) as i64));
        [offset_of!(Region, low), offset_of!(Region, high)].map(end)
    }

    fn holds(&self, region: i64, cell: [Value; AXES]) -> Value {
        let (at, [low, high]) = (self.at, self.region(region));
        let on = |axis: usize| at.and(at.sge(cell[axis], low[axis]), at.slt(cell[axis], high[axis]));
        let on_plane = if self.is_flat() { on(ACROSS) } else { at.and(on(ACROSS), on(DEEP)) };
        at.and(on_plane, on(ALONG))
    }

    /// The cell that one beyond the ends of an axis that wraps stands for.
    fn wrapped(&self, mut cell: [Value; AXES]) -> [Value; AXES] {
        let (at, views) = (self.at, self.members.iter().flat_map(|(stage, _)| &stage.views));
        let has_ghosts = self.members.iter().any(|(stage, _)| stage.kind == Kind::Wrap);
        let axes = [ACROSS, ALONG, DEEP].into_iter().take(self.chain.rank);
        for axis in axes.filter(|&axis| has_ghosts || views.clone().any(|view| view.rims[axis] == Rim::Wrapped)) {
            let ([low, high], own) = (self.region(offset_of!(Pass, torus) as i64).map(|end| end[axis]), cell[axis]);
            let length = at.sub(high, low);
            let within = at.select(at.sge(own, high), at.sub(own, length), own);
            cell[axis] = at.select(at.slt(own, low), at.add(own, length), within);
        }
        cell
    }

    fn is_flat(&self) -> bool {
        self.chain.rank < AXES
    }

    fn stores(&self, kind: u32) -> Value {
        let bits = self.parameter(Type::i32(), offset_of!(Pass, stores) as i64);
        self.at.is_nonzero(self.at.and(bits, Value::i32(kind as i32)))
    }

    fn plus(&self, coordinate: Value, cells: i64) -> Value {
        self.at.add(coordinate, Value::i32(cells as i32)).with_no_signed_wrap(true)
    }

    fn least(&self, a: Value, b: Value) -> Value {
        self.at.select(self.at.slt(a, b), a, b)
    }

    /// Whether every cell that the warp comes to, needed or not, lies in every region but the patches', and in none of those.
    fn is_inner(&self) -> Value {
        let (pipeline, tiling) = (&self.chain.pipeline, self.chain.tiling);
        let (mut low, mut high) = (pipeline.halo.low, pipeline.halo.high);
        for task in pipeline.tasks.iter().filter(|task| task.needed.is_some()) {
            low[ALONG] = low[ALONG].min(pipeline.turns[0] - task.lag);
            high[ALONG] = high[ALONG].max(pipeline.turns[1] + tiling.turns - 1 - task.lag);
        }
        let ends = from_fn::<_, AXES, _>(|axis| {
            self.tile.get(axis).map_or(self.end_row, |&it| self.plus(self.origin[axis], it))
        });
        let first = from_fn(|axis| self.plus(self.origin[axis], low[axis]));
        let last = from_fn(|axis| self.plus(ends[axis], high[axis] - 1));
        let inner = offset_of!(Pass, inner) as i64;
        let (at, patches) =
            (self.at, self.members.iter().zip(&self.link_offsets).filter(|(member, _)| member.0.kind == Kind::Patch));
        patches.fold(at.and(self.holds(inner, first), self.holds(inner, last)), |all, (_, &region)| {
            let [low, high] = self.region(region);
            let is_apart = |axis: usize| at.or(at.slt(last[axis], low[axis]), at.sge(first[axis], high[axis]));
            at.and(all, (0..AXES).map(is_apart).fold(Value::bool(false), |any, each| at.or(any, each)))
        })
    }

    /// With where the address of each one's target is in the parameters.
    fn reductions(&self) -> impl Iterator<Item = (i64, &Total)> {
        self.members.iter().zip(&self.link_offsets).flat_map(|((stage, _), start)| {
            let first = start + size_of::<Region>() as i64 + stage.frame.words as i64 * WORD_BYTES;
            (first..).step_by(WORD_BYTES as usize).zip(&stage.frame.totals)
        })
    }

    /// The last gang to finish combines all gangs' results, in a fixed order.
    fn combine(&self, totals: &[Value]) {
        let (module, at) = (self.module, self.at);
        let ((gang, gangs), is_leader) = (team::gang_number(module, at), at.eq(self.thread, Value::i32(0)));
        let partial = |index: usize, gang: Value| {
            let before = at.mul(gangs, Value::i64(index as i64));
            at.element(Type::i64(), parameters::scratch(at, 0), at.add(before, gang))
        };
        for (index, ((_, each), &own)) in self.reductions().zip(totals).enumerate() {
            let (leaf, op) = (leaf(each), each.op);
            let total = across(module, at, Team::Gang, (leaf, op), at.load(leaf.ty, own));
            at.when(is_leader, || _ = at.store(total, partial(index, gang)));
        }
        let counter = parameters::finished_gangs(at);
        let count_in = || {
            at.call_named(module, neutral::FENCE, Type::void(), &[]);
            let earlier = at.atomic(AtomicOp::LLVMAtomicRMWBinOpAdd, counter, Value::i32(1));
            at.call_named(module, neutral::FENCE, Type::void(), &[]);
            earlier
        };
        let earlier = Team::Gang.broadcast(module, at, at.choose(is_leader, count_in, || Value::i32(0)));
        at.when(at.eq(at.add(at.zext(earlier, Type::i64()), Value::i64(1)), gangs), || {
            // Volatile loads would wait for each other.
            team::whole_warp_barrier(module, at);
            at.call_named(module, neutral::FENCE, Type::void(), &[]);
            for (index, (target, each)) in self.reductions().enumerate() {
                let (leaf, op, lanes) = (leaf(each), each.op, i64::from(team::warp()) * self.chain.tiling.warps);
                let add = |[gang, sum]: [Value; 2]| {
                    let read = |ahead: i64| {
                        let next = at.add(gang, Value::i64(ahead * lanes));
                        let exists = at.ult(next, gangs);
                        let value = at.load(leaf.ty, partial(index, at.select(exists, next, gang)));
                        at.select(exists, value, leaf.identity(at, op))
                    };
                    let values: Vec<Value> = (0..READ_AHEAD).map(read).collect();
                    let sum = values.into_iter().fold(sum, |sum, value| leaf.combine(module, at, op, sum, value));
                    [at.add(gang, Value::i64(READ_AHEAD * lanes)), sum]
                };
                let start = [at.zext(self.thread, Type::i64()), leaf.identity(at, op)];
                let [_, own] = at.iterate(start, |[gang, _]| at.ult(gang, gangs), add);
                let total = across(module, at, Team::Gang, (leaf, op), own);
                let target = self.parameter(Type::ptr(), target);
                at.when(at.and(is_leader, at.ne(target, Value::null())), || {
                    at.store(leaf.combine(module, at, op, at.load(leaf.ty, target), total), target);
                });
            }
            at.when(is_leader, || _ = at.store(Value::i32(0), counter));
        });
    }
}
