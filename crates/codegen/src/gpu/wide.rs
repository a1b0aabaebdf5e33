//! Tiles whose iterations are adjacent in memory, and start on an aligned address.
//!
//! The iterations that whole tiles leave over are work items of their own, so that no warp waits for a lane that
//! runs many of them.

use super::tiles::{digits, product};
use gangway_ir::{Group, Widening};
use gangway_llvm::{Builder, Value};
use gangway_target::gpu::WIDEST_ACCESS;

pub struct WideTiles<'a> {
    at: &'a Builder,
    group: &'a Group,
    trips: &'a [Value],
    /// For each loop, the iterations ahead of its first tile, and how many tiles it has.
    heads: Vec<Value>,
    counts: Vec<Value>,
}

impl<'a> WideTiles<'a> {
    /// `anchor` is the value of the widening's.
    pub fn new(at: &'a Builder, group: &'a Group, widening: &Widening, anchor: Value, trips: &'a [Value]) -> Self {
        let mut heads = vec![Value::i64(0); trips.len()];
        let gap = at.and(at.sub(Value::i64(0), anchor), Value::i64(i64::from(WIDEST_ACCESS) - 1));
        heads[group.lanes()] = at.udiv(gap, Value::i64(widening.anchor.1.into()));
        let count =
            |position: usize| at.udiv(at.sub(trips[position], heads[position]), Value::i64(group.jam[position].into()));
        Self { at, group, trips, counts: (0..trips.len()).map(count).collect(), heads }
    }

    fn covered(&self, position: usize) -> Value {
        self.at.mul(self.counts[position], Value::i64(self.group.jam[position].into()))
    }

    pub fn tiles(&self) -> Value {
        product(self.at, &self.counts)
    }

    pub fn left_over(&self) -> Value {
        self.at.sub(product(self.at, self.trips), self.at.mul(self.tiles(), Value::i64(self.group.width() as i64)))
    }

    /// The first iteration of each loop in a tile.
    pub fn corner(&self, tile: Value) -> Vec<Value> {
        let (at, places) = (self.at, digits(self.at, tile, &self.counts, &self.group.order));
        let first = |(position, place): (usize, Value)| {
            at.add(self.heads[position], at.mul(place, Value::i64(self.group.jam[position].into())))
        };
        places.into_iter().enumerate().map(first).collect()
    }

    /// The counters of one of the iterations that are left over. They form a slab for each jammed loop, which has
    /// that loop's remainder, what tiles cover of the jammed loops before it, and all of the others.
    pub fn single(&self, mut number: Value) -> Vec<Value> {
        let (at, zero) = (self.at, Value::i64(0));
        let (mut sizes, mut starts) = (self.trips.to_vec(), vec![zero; self.trips.len()]);
        let (mut counters, mut is_found) = (starts.clone(), Value::bool(false));
        for position in self.group.order.iter().copied().filter(|&position| self.group.jam[position] > 1) {
            sizes[position] = at.sub(self.trips[position], self.covered(position));
            let (size, nonzero) =
                (product(at, &sizes), sizes.iter().map(|&it| at.smax(it, Value::i64(1))).collect::<Vec<_>>());
            let mut places = digits(at, number, &nonzero, &self.group.order);
            let is_ahead = at.ult(places[position], self.heads[position]);
            places[position] = at.add(places[position], at.select(is_ahead, zero, self.covered(position)));
            for ((counter, place), &start) in counters.iter_mut().zip(places).zip(&starts) {
                *counter = at.select(is_found, *counter, at.add(start, place));
            }
            (is_found, number) = (at.or(is_found, at.ult(number, size)), at.sub(number, size));
            (sizes[position], starts[position]) = (self.covered(position), self.heads[position]);
        }
        counters
    }
}
