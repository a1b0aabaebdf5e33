//! Numbering a group's work items. An item is one iteration or, with jamming, a tile of them.

use super::team;
use crate::numbering::{digits, product};
use gangway_ir::{Group, Layout};
use gangway_llvm::{Builder, Value};
use gangway_target::gpu::{FEWEST_JAMMED_ITEMS, PATCH_WIDTH, SHORTEST_ALIGNED_ROW, SHORTEST_JAMMED_ROW};

/// The iterations that a tile has of one loop: `first`, and each `gap` after it.
#[derive(Clone, Copy)]
pub struct Side {
    pub first: Value,
    pub gap: Value,
}

pub fn fills_tiles(at: &Builder, group: &Group, trips: &[Value]) -> Value {
    let fills = |all: Value, (&trips, &jam): (&Value, &u32)| at.and(all, at.sge(trips, Value::i64(jam.into())));
    let is_long =
        at.sge(trips[group.lanes()], Value::i64(if group.levels.has_gangs() { SHORTEST_JAMMED_ROW } else { 0 }));
    trips.iter().zip(&group.jam).fold(at.and(Value::bool(group.width() > 1), is_long), fills)
}

/// How many threads a group can keep busy; for the host to size the launch.
pub fn work_items(at: &Builder, group: &Group, trips: &[Value]) -> Value {
    let (total, width) = (product(at, trips), Value::i64(group.width() as i64));
    if !group.levels.has_gangs() {
        return at.div_ceil(total, width);
    }
    let jammed = at.and(fills_tiles(at, group, trips), at.sge(total, at.mul(width, Value::i64(FEWEST_JAMMED_ITEMS))));
    Tiles::new(at, group, trips, jammed, Value::i64(i64::from(team::warp()) - 1), Value::bool(true)).items()
}

pub struct Tiles<'a> {
    at: &'a Builder,
    group: &'a Group,
    trips: &'a [Value],
    jammed: Value,
    /// How many tiles, or patches, each loop has.
    counts: Vec<Value>,
    /// The items ahead of each row, which do nothing.
    skew: Value,
    /// The base-2 logarithms of a patch's iterations of the lanes' loop and of its rows.
    patch: [Value; 2],
}

impl<'a> Tiles<'a> {
    /// `skew` is how many iterations of the lanes' loop the first lies beyond the start of a cache line. Unless
    /// `any_order` holds, the items follow the order of the source.
    pub fn new(
        at: &'a Builder,
        group: &'a Group,
        trips: &'a [Value],
        jammed: Value,
        skew: Value,
        any_order: Value,
    ) -> Self {
        let (zero, warp, lanes) = (Value::i64(0), Value::i64(team::warp().into()), group.lanes());
        let whole_warps = |count: Value| at.mul(at.div_ceil(count, warp), warp);
        let count = |(position, &trips): (usize, &Value)| {
            let tiles = at.div_ceil(trips, Value::i64(group.jam[position].into()));
            // The lanes' loop is cut into long strips, which start on whole cache lines.
            let tiles = if position == lanes { whole_warps(tiles) } else { tiles };
            if group.jam[position] == 1 { trips } else { at.select(jammed, tiles, trips) }
        };
        let counts = trips.iter().enumerate().map(count).collect();
        let mut tiles = Self { at, group, trips, jammed, counts, skew: zero, patch: [zero; 2] };
        if group.layout == Layout::Aligned {
            let is_long = at.sge(trips[lanes], Value::i64(SHORTEST_ALIGNED_ROW));
            tiles.skew = at.select(is_long, skew, zero);
            tiles.counts[lanes] = at.select(is_long, whole_warps(at.add(trips[lanes], skew)), trips[lanes]);
        } else if group.layout == Layout::Patches {
            let sides = tiles.patched().into_iter().zip([PATCH_WIDTH, i64::from(team::warp()) / PATCH_WIDTH]);
            let is_roomy = |all: Value, (position, side)| at.and(all, at.sge(trips[position], Value::i64(4 * side)));
            let pays = sides.clone().fold(any_order, is_roomy);
            for (axis, (position, side)) in sides.enumerate() {
                tiles.patch[axis] = at.select(pays, Value::i64(side.ilog2().into()), zero);
                tiles.counts[position] =
                    at.select(pays, at.div_ceil(trips[position], Value::i64(side)), trips[position]);
            }
        }
        tiles
    }

    /// The lanes' loop and the one around it.
    fn patched(&self) -> [usize; 2] {
        [1, 2].map(|place| self.group.order[self.trips.len() - place])
    }

    pub fn items(&self) -> Value {
        self.at.shl(product(self.at, &self.counts), self.at.add(self.patch[0], self.patch[1]))
    }

    /// How many iterations of a loop a whole tile has.
    pub fn factor(&self, position: usize) -> Value {
        self.at.select(self.jammed, Value::i64(self.group.jam[position].into()), Value::i64(1))
    }

    /// The item's iterations of each loop, and whether it has any.
    pub fn sides(&self, item: Value) -> (Vec<Side>, Value) {
        let (at, one, lanes) = (self.at, Value::i64(1), self.group.lanes());
        let tiles = digits(at, at.lshr(item, at.add(self.patch[0], self.patch[1])), &self.counts, &self.group.order);
        let side = |(position, &tile): (usize, &Value)| match position == lanes {
            true => Side { first: at.sub(tile, self.skew), gap: self.counts[position] },
            false => Side { first: at.mul(tile, self.factor(position)), gap: one },
        };
        let mut sides: Vec<Side> = tiles.iter().enumerate().map(side).collect();
        let exists = |position: usize, first: Value| at.ult(first, self.trips[position]);
        let is_real = match self.group.layout {
            Layout::Aligned => exists(lanes, sides[lanes].first),
            Layout::Patches => {
                let (mut lane, mut all) = (item, Value::bool(true));
                for (position, bits) in self.patched().into_iter().zip(self.patch) {
                    let first = at.add(at.shl(tiles[position], bits), at.and(lane, at.sub(at.shl(one, bits), one)));
                    (sides[position].first, lane, all) =
                        (first, at.lshr(lane, bits), at.and(all, exists(position, first)));
                }
                all
            }
            _ => Value::bool(true),
        };
        (sides, is_real)
    }
}
