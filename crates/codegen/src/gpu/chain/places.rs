//! The addresses of fields' cells, from their [`Place`]s.

use super::Gang;
use gangway_abi::chain::{Pass, Place};
use gangway_ir::chain::{ACROSS, ALONG, AXES, DEEP, Generation};
use gangway_llvm::{Type, Value};
use std::array::from_fn;
use std::mem::offset_of;

#[derive(Clone, Copy)]
pub enum Side {
    Source,
    Target,
}

/// Where a field's is in the parameters.
pub fn offset(field: usize) -> i64 {
    (size_of::<Pass>() + field * size_of::<Place>()) as i64
}

impl Side {
    /// Where the region that is loaded or stored is in the parameters.
    pub fn region(self, field: usize) -> i64 {
        offset(field) + [offset_of!(Place, loaded), offset_of!(Place, stored)][self as usize] as i64
    }
}

impl Gang<'_> {
    fn stride(&self, field: usize, axis: usize) -> Value {
        match axis {
            ACROSS => Value::i32(self.chain.fields[field].bytes as i32),
            _ => self.parameter(Type::i32(), offset(field) + (offset_of!(Place, strides) + 4 * (axis - 1)) as i64),
        }
    }

    fn start(&self, field: usize, side: Side) -> Value {
        let member = [offset_of!(Place, source), offset_of!(Place, target)][side as usize];
        self.parameter(Type::ptr(), offset(field) + member as i64)
    }

    pub(super) fn address(&self, field: usize, side: Side, cell: [Value; AXES]) -> Value {
        let (at, wide) = (self.at, |value: Value| self.at.sext(value, Type::i64()));
        let axes = [ALONG, DEEP, ACROSS].into_iter().filter(|&axis| axis != DEEP || !self.is_flat());
        let advance =
            |address: Value, axis: usize| at.offset(address, at.mul(wide(cell[axis]), wide(self.stride(field, axis))));
        axes.fold(self.start(field, side), advance)
    }

    /// The same in few instructions, for a cell of a solid that links use. A `zero` that the optimiser cannot see through
    /// keeps it from holding more than 32 bits for each cell, and from parting a product from its factors' extensions.
    pub(super) fn quick_address(&self, field: usize, side: Side, cell: [Value; AXES], zero: Value) -> Value {
        let (at, wide) = (self.at, |value: Value| self.at.sext(self.at.xor(value, zero), Type::i64()));
        let [across, deep] = [ACROSS, DEEP].map(|axis| at.mul(cell[axis], self.stride(field, axis)));
        let planes = at.mul(at.sext(cell[ALONG], Type::i64()), wide(self.stride(field, ALONG)));
        at.offset(at.offset(self.start(field, side), planes), wide(at.add(across, deep)))
    }

    /// The address of a cell that is loaded, or else of some other. A load from there needs no test.
    pub(super) fn nearest_source(&self, generation: &Generation, cell: [Value; AXES], zero: Value) -> Value {
        let (at, [low, high]) = (self.at, self.region(Side::Source.region(generation.field)));
        let mut nearest = from_fn(|axis| at.smax(low[axis], self.least(cell[axis], self.plus(high[axis], -1))));
        if let Some(is_overwritten) = generation.outside.map(|link| self.holds(self.link_offsets[link], cell)) {
            [ACROSS, DEEP]
                .into_iter()
                .for_each(|axis| nearest[axis] = at.select(is_overwritten, low[axis], nearest[axis]));
        }
        self.quick_address(generation.field, Side::Source, nearest, zero)
    }
}
