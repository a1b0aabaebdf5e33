//! Adding up a staged product in the matrix units.
//!
//! Two by two warps share a tile. In the instruction's terms, the lanes' loop runs along the rows of the product and
//! the other tiled loop along its columns; a lane is in one of eight groups, and has one of four places there. A lane
//! may feed the instruction any rows and columns, so it takes adjacent pairs, which it reads at once.

use gangway_ir::Staging;
use gangway_link::neutral;
use gangway_llvm::{Builder, Module, Type, Value};
use gangway_target::gpu::{MATRIX_SHAPE, WIDEST_ACCESS};

/// The rows, or columns, that the groups' pairs span.
const SPAN: i64 = 16;

pub struct Fragments {
    group: Value,
    place: Value,
    /// Where the warp's columns and rows start in the tile.
    corner: [Value; 2],
    /// The iterations that a thread has of each tiled loop.
    jam: i64,
}

impl Fragments {
    pub fn new(at: &Builder, rank: Value, jam: u32) -> Self {
        let bits = |from: i64, count: i64| at.and(at.lshr(rank, Value::i64(from)), Value::i64((1 << count) - 1));
        let jam = i64::from(jam);
        let corner = [at.mul(bits(6, 1), Value::i64(4 * jam)), at.mul(bits(5, 1), Value::i64(8 * jam))];
        Self { group: bits(2, 3), place: bits(0, 2), corner, jam }
    }

    /// How far into the tile the thread's iterations of each tiled loop are.
    pub fn offsets(&self, at: &Builder) -> [Vec<Value>; 2] {
        let column = at.add(self.corner[0], at.mul(self.place, Value::i64(4)));
        let row = at.add(self.corner[1], at.mul(self.group, Value::i64(2)));
        let along = |start: Value, offset: fn(i64) -> i64| {
            (0..self.jam).map(|it| at.add(start, Value::i64(offset(it)))).collect()
        };
        [along(column, |it| it / 4 * SPAN + it % 2 * 2 + it / 2 % 2), along(row, |it| it / 2 * SPAN + it % 2)]
    }

    /// Adds the products of a buffer's steps to `sums`, which has the thread's rows of each of its columns.
    pub fn multiply(&self, module: &Module, at: &Builder, staging: &Staging, buffer: Value, sums: &mut [Value]) {
        let (real, jam) = (Type::f64(), self.jam as usize);
        for first in (0..staging.depth).step_by(MATRIX_SHAPE[2] as usize) {
            let step = at.offset(
                buffer,
                at.mul(at.add(self.place, Value::i64(first.into())), Value::i64(staging.step_bytes.into())),
            );
            let read = |axis: usize, count: usize| -> Vec<Value> {
                let start = at.add(self.corner[axis], at.mul(self.group, Value::i64(2)));
                let start = at.element(real, at.offset_by(step, staging.rows[axis].offset.into()), start);
                let pair =
                    |index: usize| at.load(real.vector(2), at.element(real, start, Value::i64(index as i64 * SPAN)));
                let pairs = (0..count / 2).map(|index| pair(index).aligned(WIDEST_ACCESS));
                pairs.flat_map(|pair| [0, 1].map(|lane| at.extract_lane(pair, lane))).collect()
            };
            let (columns, rows) = (read(0, jam / 2), read(1, jam));
            for (row, column) in (0..jam).step_by(2).flat_map(|row| (0..jam / 2).map(move |column| (row, column))) {
                let places =
                    [(0, 0), (0, 1), (1, 0), (1, 1)].map(|(down, right)| (2 * column + right) * jam + row + down);
                let operands =
                    [&[rows[row], rows[row + 1], columns[column]][..], &places.map(|place| sums[place])].concat();
                let results = at.call_named(module, neutral::MULTIPLY_MATRICES, Type::structure(&[real; 4]), &operands);
                (0..).zip(places).for_each(|(field, place)| sums[place] = at.extract(results, field));
            }
        }
    }
}
