//! Letting the back end join a thread's accesses to the fields of a structure, where its array is aligned.

use super::opened::Opened;
use crate::jam::Seeds;
use gangway_lift::code::model::input_index;
use gangway_llvm::{Builder, Module, Type, Value};
use gangway_target::gpu::WIDEST_ACCESS;

const WIDEST: i64 = WIDEST_ACCESS as i64;

#[derive(Default)]
pub struct Fields {
    /// The accesses, with the alignment that each would have.
    accesses: Vec<(Value, u32)>,
    arrays: Vec<Value>,
}

impl Fields {
    pub fn find(module: &Module, opened: &Opened) -> Self {
        let mut fields = Self::default();
        for access in opened.body.scope().instructions().into_iter().filter(|each| !each.is_atomic()) {
            if let Some((array, offset)) = access.accessed().and_then(|(address, _)| in_wide_element(module, address))
                && alignment(offset) > access.alignment()
            {
                fields.accesses.push((access, alignment(offset)));
                fields.arrays.extend(Some(array).filter(|array| !fields.arrays.contains(array)));
            }
        }
        fields
    }

    pub fn are_aligned(&self, at: &Builder) -> Value {
        let low_bits = |array: &Value| at.and(at.reinterpret(at.copy(*array), Type::i64()), Value::i64(WIDEST - 1));
        at.eq(self.arrays.iter().map(low_bits).fold(Value::i64(0), |all, bits| at.or(all, bits)), Value::i64(0))
    }

    /// For the jammed copies of the accesses, which run only if [`Self::are_aligned`] holds.
    pub fn note_alignments(&self, copies: &Seeds) {
        for (access, alignment) in &self.accesses {
            copies[access].iter().for_each(|copy| _ = copy.aligned(*alignment));
        }
    }
}

fn alignment(offset: i64) -> u32 {
    1 << (offset | WIDEST).trailing_zeros()
}

/// The input that an address points into, and its offset from a multiple of [`WIDEST`] there.
fn in_wide_element(module: &Module, mut address: Value) -> Option<(Value, i64)> {
    let (mut offset, mut is_indexed) = (0, false);
    while let Some(terms) = address.offset_terms(module) {
        terms.scaled.iter().all(|(_, scale)| scale % WIDEST == 0).then_some(())?;
        is_indexed |= !terms.scaled.is_empty();
        offset += terms.constant;
        address = address.operand(0);
    }
    input_index(address).filter(|_| is_indexed).map(|_| (address, offset))
}
