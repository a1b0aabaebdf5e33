//! The loop in which a gang goes along its tile. That of an inner tile tests no region.

use super::body::{FIRST_COUNTER, WORD_BYTES};
use super::borders::Borders;
use super::places::Side;
use super::{Gang, leaf};
use crate::gpu::team;
use gangway_abi::chain::{Pass, Region, store};
use gangway_ir::chain::{ACROSS, ALONG, AXES, Border, Cell, DEEP, Harmless, Kind, Link, Reach};
use gangway_llvm::{Type, Value};
use std::collections::HashMap;
use std::mem::offset_of;

/// One of a lane's cells in a row: its place on the second axis, and how many warps it is from the lane's first.
type Spot = (i64, i64);

/// A lane's value of a generation, by the turn that makes it, counted from the first of this time round the loop.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Key {
    generation: usize,
    turn: i64,
    spot: Spot,
}

/// Which of a field's cells to store. The regions are in the parameters.
#[derive(Clone, Copy)]
enum Part {
    All,
    /// With whether that takes in those of [`Pass::inner`].
    Within(i64, Value),
    Outside(i64),
}

struct Walk<'a> {
    gang: &'a Gang<'a>,
    is_inner: bool,
    /// The row whose turn is the first of this time round.
    row: Value,
    values: HashMap<Key, Value>,
    /// Those of lanes that are further across by a distance.
    neighbours: HashMap<(Key, i64), Value>,
    borders: Option<Borders<'a>>,
    totals: Vec<Value>,
}

/// Gives the lane's part of each reduction.
pub fn along_tile(gang: &Gang, is_inner: bool) -> Vec<Value> {
    let (at, pipeline, turns) = (gang.at, &gang.chain.pipeline, gang.chain.tiling.turns);
    let borders = Borders::new(gang);
    let start = |row: Value, values: HashMap<Key, Value>, totals: &[Value]| Walk {
        gang,
        is_inner,
        row,
        values,
        neighbours: HashMap::new(),
        borders,
        totals: totals.to_vec(),
    };
    let first = start(gang.plus(gang.origin[ALONG], pipeline.turns[0]), HashMap::new(), &[]);
    let (mut loaded, mut kept) = (Vec::new(), Vec::new());
    for (generation, each) in pipeline.generations.iter().enumerate() {
        let keys = |turn: i64| first.spots().map(move |spot| Key { generation, turn, spot });
        kept.extend((1..=each.kept).flat_map(|age| keys(-age)));
        if each.needed.is_some() && each.producer.is_none() {
            loaded.extend((0..turns).flat_map(keys));
        }
    }
    let mut state = vec![first.row];
    state.extend(loaded.iter().map(|&key| first.load(key)));
    state.extend(kept.iter().map(|key| first.type_of(key.generation).zero()));
    let carried = state.len();
    state.extend(gang.reductions().map(|(_, each)| leaf(each).identity(at, each.op)));
    let end = gang.plus(gang.end_row, pipeline.turns[1]);
    let go_round = |state: &[Value]| {
        let keys = || loaded.iter().chain(&kept).copied();
        let later = |key: Key| Key { turn: key.turn + turns, ..key };
        let mut walk = start(state[0], keys().zip(state[1..].iter().copied()).collect(), &state[carried..]);
        for key in loaded.iter().copied().map(later) {
            walk.values.insert(key, walk.load(key));
        }
        (0..turns).for_each(|turn| walk.take_turn(turn));
        let next = keys().map(|key| walk.values[&later(key)]);
        [gang.plus(state[0], turns)].into_iter().chain(next).chain(walk.totals.iter().copied()).collect()
    };
    at.iterate_over(&state, |state| at.slt(state[0], end), go_round).split_off(carried)
}

/// What a cell is held as, whatever is in it.
fn cell_type(bytes: u32) -> Type {
    let (word, words) = if bytes.is_multiple_of(8) { (Type::f64(), bytes / 8) } else { (Type::f32(), bytes / 4) };
    if words == 1 { word } else { word.array(words.into()) }
}

impl Walk<'_> {
    fn spots(&self) -> impl Iterator<Item = Spot> + use<> {
        let tiling = self.gang.chain.tiling;
        (0..tiling.deep).flat_map(move |y| (0..tiling.across).map(move |x| (y, x)))
    }

    fn type_of(&self, generation: usize) -> Type {
        let chain = self.gang.chain;
        cell_type(chain.fields[chain.pipeline.generations[generation].field].bytes)
    }

    /// How far from the tile's first cell one of a lane's is, on the first two axes.
    fn place(&self, (deep, warps): Spot) -> [Value; 2] {
        let (gang, low) = (self.gang, self.gang.chain.pipeline.halo.low);
        let first = gang.at.mul(gang.warp, Value::i32(gang.chain.tiling.deep as i32));
        [gang.plus(gang.lane, low[ACROSS] + warps * i64::from(team::warp())), gang.plus(first, low[DEEP] + deep)]
    }

    fn cell(&self, spot: Spot, row: i64) -> [Value; AXES] {
        let (gang, place) = (self.gang, self.place(spot));
        let on = |axis: usize| gang.at.add(gang.origin[axis], place[axis]).with_no_signed_wrap(true);
        [on(ACROSS), on(DEEP), gang.plus(self.row, row)]
    }

    /// One from which the optimiser cannot work out anything ahead of the loop.
    fn zero(&self) -> Value {
        let (at, stores) = (self.gang.at, self.gang.parameter(Type::i32(), offset_of!(Pass, stores) as i64));
        at.and(self.row, at.lshr(stores, Value::i32(store::ALL.count_ones() as i32)))
    }

    /// The same cell, for code that seldom runs, whose addresses and tests would otherwise hold registers throughout.
    fn disguised(&self, cell: [Value; AXES]) -> [Value; AXES] {
        let zero = self.zero();
        cell.map(|coordinate| self.gang.at.xor(coordinate, zero))
    }

    fn holds(&self, region: i64, cell: [Value; AXES]) -> Value {
        if self.is_inner { Value::bool(true) } else { self.gang.holds(region, cell) }
    }

    /// Whether a cell is in the tile or this near it.
    fn is_within(&self, reach: Reach, spot: Spot, row: Value) -> Value {
        let (gang, at) = (self.gang, self.gang.at);
        let on = |axis: usize| {
            let cells = Value::i32((gang.tile[axis] + reach.spread(axis)) as i32);
            at.ult(gang.plus(self.place(spot)[axis], -reach.low[axis]), cells)
        };
        let [low, high] = [gang.plus(gang.origin[ALONG], reach.low[ALONG]), gang.plus(gang.end_row, reach.high[ALONG])];
        at.and(at.and(on(ACROSS), on(DEEP)), at.and(at.sge(row, low), at.slt(row, high)))
    }

    /// Zero where the field has no such cell.
    fn fetch(&self, generation: usize, cell: [Value; AXES]) -> Value {
        let (gang, at, ty) = (self.gang, self.gang.at, self.type_of(generation));
        let field = gang.chain.pipeline.generations[generation].field;
        let cell = if self.is_inner { cell } else { self.disguised(gang.wrapped(cell)) };
        let load = || at.load(ty, gang.address(field, Side::Source, cell));
        if self.is_inner { load() } else { at.choose(gang.holds(Side::Source.region(field), cell), load, || ty.zero()) }
    }

    /// A row that nothing needs is replaced by the nearest that is, which the cache has.
    fn load(&self, key: Key) -> Value {
        let (gang, generation) = (self.gang, &self.gang.chain.pipeline.generations[key.generation]);
        let (mut cell, needed) =
            (self.cell(key.spot, key.turn - generation.lag), generation.needed.unwrap_or_default());
        let first = gang.at.smax(cell[ALONG], gang.plus(gang.origin[ALONG], needed.low[ALONG]));
        cell[ALONG] = gang.least(first, gang.plus(gang.end_row, needed.high[ALONG] - 1));
        match gang.is_flat() {
            true => self.fetch(key.generation, cell),
            false => gang
                .at
                .load(self.type_of(key.generation), gang.nearest_source(generation, gang.wrapped(cell), self.zero())),
        }
    }

    /// A value whose spot may be another warp's, in a turn.
    fn value(&mut self, key @ Key { generation, spot: (deep, across), .. }: Key, turn: i64) -> Value {
        let (ty, own) = (self.type_of(generation), self.gang.chain.tiling.deep);
        *self.values.entry(key).or_insert_with(|| {
            let border = Border { generation, age: turn - key.turn, deep: deep.rem_euclid(own) };
            self.borders.expect("a lane has its own cells").receive(deep.div_euclid(own), ty, (border, across))
        })
    }

    fn meet(&mut self, turn: i64) {
        // To read a cell again is cheaper than to keep it.
        self.values.retain(|key, _| (0..self.gang.chain.tiling.deep).contains(&key.spot.0));
        let own = |Border { generation, age, deep }, across| {
            self.values[&Key { generation, turn: turn - age, spot: (deep, across) }]
        };
        self.borders.iter_mut().for_each(|borders| borders.meet(own));
    }

    /// The value at a distance from a cell of the row that is `lag` behind a turn. Beyond the halo it is any value.
    fn read(&mut self, generation: usize, (now, lag): (i64, i64), (deep, warps): Spot, distance: Cell) -> Value {
        let (gang, at, lanes) = (self.gang, self.gang.at, i64::from(team::warp()));
        let turn = now - (lag - distance[ALONG] - gang.chain.pipeline.generations[generation].lag);
        let (key, across) = (Key { generation, turn, spot: (deep + distance[DEEP], warps) }, distance[ACROSS]);
        let own = self.value(key, now);
        if across == 0 {
            return own;
        }
        let beyond = Some(warps + across.signum()).filter(|it| (0..gang.chain.tiling.across).contains(it));
        let beyond = beyond.map(|warps| self.value(Key { spot: (key.spot.0, warps), ..key }, now));
        *self.neighbours.entry((key, across)).or_insert_with(|| {
            let is_wrapped = at.sge(gang.plus(gang.lane, -across), Value::i32(lanes as i32));
            let is_wrapped = at.or(is_wrapped, at.slt(gang.lane, Value::i32(across as i32)));
            let offered = beyond.map_or(own, |beyond| at.select(is_wrapped, beyond, own));
            let source = at.and(gang.plus(gang.lane, across), Value::i32(lanes as i32 - 1));
            team::shuffle_in_whole_warp(gang.module, at, offered, source)
        })
    }

    /// Each of `clamps` is an axis, whether the cell is at its rim, and the distance to go along it then.
    fn read_clamped(
        &mut self,
        generation: usize,
        time: (i64, i64),
        spot: Spot,
        distance: Cell,
        clamps: &[(usize, Value, i64)],
    ) -> Value {
        let Some((&(axis, is_at_rim, turned), others)) = clamps.split_first() else {
            return self.read(generation, time, spot, distance);
        };
        let mut shorter = distance;
        shorter[axis] = turned;
        let [near, far] =
            [shorter, distance].map(|distance| self.read_clamped(generation, time, spot, distance, others));
        self.gang.at.select(is_at_rim, near, far)
    }

    fn take_turn(&mut self, turn: i64) {
        let (gang, mut first_total) = (self.gang, 0);
        for (link, task) in gang.chain.pipeline.tasks.iter().enumerate() {
            if gang.chain.meetings.iter().any(|meeting| meeting.link == link) {
                self.meet(turn);
            }
            for spot in self.spots().filter(|_| task.needed.is_some()) {
                self.run(link, turn, spot, first_total);
            }
            first_total += gang.members[link].0.frame.totals.len();
        }
        let generations = gang.chain.pipeline.generations.iter().enumerate().filter(|(_, each)| each.is_stored);
        let (mut results, mut work) = (Vec::new(), Vec::new());
        for (index, each) in generations {
            let uses = |link: &&Link| link.fields.contains(&each.field);
            let first = gang.chain.links.iter().take_while(|link| !uses(link)).count();
            let region = gang.chain.fields[each.field].is_work.then(|| gang.link_offsets[first]);
            work.extend(region.map(|region| (index, each.field, region)));
            if region.is_none() || !self.is_inner && each.producer != Some(first) {
                results.push((index, region.map_or(Part::All, Part::Outside)));
            }
        }
        let at = gang.at;
        if !results.is_empty() {
            at.when(gang.stores(store::RESULTS), || {
                results.iter().for_each(|&(index, part)| self.store(index, turn, part))
            });
        }
        let kinds = if self.is_inner { store::WORK } else { store::WORK | store::RIMS };
        let store_work = |&(index, field, region): &(usize, usize, i64)| {
            let chosen = gang.parameter(Type::i64(), offset_of!(Pass, work) as i64);
            let is_chosen = at.is_nonzero(at.and(chosen, Value::i64(1 << field)));
            let is_due = if self.is_inner { is_chosen } else { at.or(is_chosen, gang.stores(store::RIMS)) };
            at.when(is_due, || self.store(index, turn, Part::Within(region, is_chosen)));
        };
        if !work.is_empty() {
            at.when(gang.stores(kinds), || work.iter().for_each(store_work));
        }
    }

    fn store(&self, generation: usize, turn: i64, part: Part) {
        let (at, each) = (self.gang.at, &self.gang.chain.pipeline.generations[generation]);
        for spot in self.spots() {
            let (cell, value) = (self.cell(spot, turn - each.lag), self.values[&Key { generation, turn, spot }]);
            let is_usual = matches!(part, Part::All) && (self.is_inner || !self.gang.is_flat());
            let cell = if is_usual { cell } else { self.disguised(cell) };
            let is_written = || self.holds(Side::Target.region(each.field), cell);
            let is_stored = match part {
                Part::All => is_written(),
                Part::Within(region, is_whole) => {
                    let is_rim = at.not(self.holds(offset_of!(Pass, inner) as i64, cell));
                    let is_due = at.and(self.holds(region, cell), at.or(is_whole, is_rim));
                    if self.gang.chain.has_ghosts() { at.and(is_written(), is_due) } else { is_due }
                }
                Part::Outside(region) => at.and(is_written(), at.not(self.holds(region, cell))),
            };
            let address = match is_usual && !self.gang.is_flat() {
                true => {
                    let cell = [cell[ACROSS], self.disguised(cell)[DEEP], cell[ALONG]];
                    self.gang.quick_address(each.field, Side::Target, cell, self.zero())
                }
                false => self.gang.address(each.field, Side::Target, cell),
            };
            at.when(at.and(self.is_within(Reach::default(), spot, cell[ALONG]), is_stored), || {
                _ = at.store(value, address)
            });
        }
    }

    /// Stores a link's value at once if it is for a ghost cell, which from then on stands for another.
    fn keep_ghost(&self, link: usize, view: usize, (spot, cell): (Spot, [Value; AXES]), value: Value) {
        let (gang, at, own) = (self.gang, self.gang.at, &self.gang.chain.links[link]);
        if self.is_inner || !own.ghosts.contains(&view) {
            return;
        }
        let cell = self.disguised(cell);
        let is_ghost =
            at.and(gang.holds(gang.link_offsets[link], cell), at.not(gang.holds(offset_of!(Pass, torus) as i64, cell)));
        let is_due = at.and(gang.stores(store::RESULTS), self.is_within(Reach::default(), spot, cell[ALONG]));
        at.when(at.and(is_ghost, is_due), || _ = at.store(value, gang.address(own.fields[view], Side::Target, cell)));
    }

    /// Makes one iteration of a link.
    fn run(&mut self, link: usize, turn: i64, spot: Spot, first_total: usize) {
        let (gang, at, chain) = (self.gang, self.gang.at, self.gang.chain);
        let ((stage, body), task, region) = (gang.members[link], &chain.pipeline.tasks[link], gang.link_offsets[link]);
        let cell = self.cell(spot, turn - task.lag);
        if stage.kind == Kind::Wrap {
            let value = task.inputs[0].map(|input| self.read(input, (turn, task.lag), spot, Cell::default()));
            return value.into_iter().for_each(|value| self.keep_ghost(link, 1, (spot, cell), value));
        }
        if stage.kind == Kind::Patch && self.is_inner {
            for (input, generation) in
                task.inputs.iter().zip(&task.outputs).filter_map(|(&input, &output)| input.zip(output))
            {
                let value = self.read(input, (turn, task.lag), spot, Cell::default());
                self.values.insert(Key { generation, turn, spot }, value);
            }
            return;
        }
        let frame = at.local(Type::i64().array((stage.frame.bytes / WORD_BYTES) as u64));
        let (slot, [start, end]) = (|offset: i64| at.offset_by(frame, offset), gang.region(region));
        at.store(gang.parameter_address(region + size_of::<Region>() as i64), frame);
        let real = if self.is_inner { cell } else { gang.wrapped(cell) };
        for (axis, offset) in (0..AXES).zip((FIRST_COUNTER..).step_by(WORD_BYTES as usize)) {
            at.store(at.sext(at.sub(real[axis], start[axis]), Type::i64()), slot(offset));
        }
        for &((view, place), offset) in &stage.frame.slots {
            let distance = chain.distance(link, view, place);
            let is_at_rim = |axis: usize| {
                at.eq(real[axis], if distance[axis] < 0 { start[axis] } else { gang.plus(end[axis], -1) })
            };
            let clamp = |axis: usize| {
                let turned = stage.views[view].rims[axis].turned(distance[axis]).filter(|&it| it != distance[axis])?;
                Some((axis, is_at_rim(axis), turned))
            };
            let clamps: Vec<_> = (0..AXES).filter(|_| !self.is_inner).filter_map(clamp).collect();
            let read = |input: usize| self.read_clamped(input, (turn, task.lag), spot, distance, &clamps);
            at.store(task.inputs[view].map_or(cell_type(stage.views[view].bytes).zero(), read), slot(offset));
        }
        let totals = || stage.frame.totals.iter().zip(first_total..);
        totals().for_each(|(each, index)| _ = at.store(self.totals[index], slot(each.slot)));

        let is_in_region = self.holds(region, real);
        let may_run = match stage.harmless {
            Harmless::Anywhere => Value::bool(true),
            Harmless::InRegion => is_in_region,
            Harmless::AsWritten => {
                at.and(is_in_region, self.is_within(task.needed.unwrap_or_default(), spot, cell[ALONG]))
            }
        };
        at.when(may_run, || _ = at.call(body, &[frame]));

        for (view, (each, &output)) in stage.views.iter().zip(&task.outputs).enumerate() {
            let place = each.write.and_then(|cell| stage.frame.slot(view, cell));
            let Some((place, generation)) = place.zip(output) else { continue };
            let new = at.load(self.type_of(generation), slot(place));
            self.keep_ghost(link, view, (spot, cell), new);
            let is_read = chain.pipeline.tasks.iter().any(|task| task.inputs.contains(&Some(generation)));
            let value = match task.inputs[view] {
                Some(input) => at.select(is_in_region, new, self.read(input, (turn, task.lag), spot, Cell::default())),
                None if is_read && !self.is_inner => at.choose(is_in_region, || new, || self.fetch(generation, cell)),
                None => new,
            };
            self.values.insert(Key { generation, turn, spot }, value);
        }
        for (each, index) in totals() {
            let counts = at.and(self.holds(region, cell), self.is_within(Reach::default(), spot, cell[ALONG]));
            self.totals[index] =
                at.select(counts, at.load(self.totals[index].ty(), slot(each.slot)), self.totals[index]);
        }
    }
}
