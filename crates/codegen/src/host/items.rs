//! The array of [`Item`]s that a directive hands to the runtime.

use super::Records;
use super::launch::{self, hand_over};
use gangway_abi::data::{Item, flag};
use gangway_inspect::Unit;
use gangway_inspect::code::model::{Directive, Extent};
use gangway_llvm::{Builder, Type, Value};
use std::mem::offset_of;

fn field(at: &Builder, list: Value, index: usize, offset: usize) -> Value {
    at.offset_by(list, (index * size_of::<Item>() + offset) as i64)
}

pub fn fill(unit: &Unit, records: &Records, directive: &Directive) -> Value {
    if directive.clauses.is_empty() {
        return Value::null();
    }
    let start = Builder::before(directive.open);
    let bytes = (directive.clauses.len() * size_of::<Item>()) as u64;
    let list = start.local(Type::i64().array(bytes / 8));
    // An item whose markers are skipped stays empty.
    start.zero_bytes(list, Value::i64(bytes as i64), 8);
    for (index, clause) in directive.clauses.iter().enumerate() {
        let spelling = if unit.is_fortran() { flag::FORTRAN } else { 0 };
        let described = if matches!(clause.extent, Extent::Descriptor(_)) { flag::DESCRIPTOR_SHAPE } else { 0 };
        let record = records.clause(clause, clause.flags | spelling | described);
        hand_over(&start, list, index * size_of::<Item>() + offset_of!(Item, clause), &[record]);
        let at = Builder::before(clause.place.unwrap_or(directive.begin));
        let set = |offset: usize, value: Value| hand_over(&at, list, index * size_of::<Item>() + offset, &[value]);
        set(offset_of!(Item, base), clause.base);
        clause.handle.into_iter().for_each(|handle| set(offset_of!(Item, handle), handle));
        if let Some([used, bytes]) = clause.used {
            set(offset_of!(Item, used), used);
            set(offset_of!(Item, used_bytes), bytes);
        }
        match &clause.extent {
            Extent::Bytes(bytes) => set(offset_of!(Item, bytes), *bytes),
            Extent::Descriptor(descriptor) => set(offset_of!(Item, shape), *descriptor),
            Extent::Ranges(ranges) => {
                set(offset_of!(Item, shape), launch::list(&at, ranges.as_flattened()));
                set(offset_of!(Item, rank), Value::i64(ranges.len() as i64));
            }
        }
    }
    list
}

/// Puts what the runtime answered in place of Lift's stand-ins.
pub fn read_results(directive: &Directive, list: Value) {
    let at = Builder::before(directive.begin);
    for (index, clause) in directive.clauses.iter().enumerate() {
        if let Some((base, device)) = clause.result {
            base.replace_and_erase(at.load(Type::ptr(), field(&at, list, index, offset_of!(Item, base))));
            device.replace_and_erase(at.load(Type::ptr(), field(&at, list, index, offset_of!(Item, device))));
        }
    }
}
