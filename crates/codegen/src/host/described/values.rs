//! The function that gives the profiler a launch's values of the symbols in a kernel's description.

use super::{described_references, usual_offset};
use crate::parameters::Layout;
use crate::{Instance, closed};
use gangway_inspect::code::model::input_index;
use gangway_inspect::code::recompute::{Recomputer, Source};
use gangway_ir::{Origin, Symbol};
use gangway_llvm::{Builder, Function, Module, Type, Value};
use std::collections::{BTreeMap, BTreeSet};

pub struct Values {
    pub function: Function,
    /// Where it writes each symbol that does not depend on an iteration.
    pub places: BTreeMap<Symbol, usize>,
    pub array_count: usize,
}

fn is_word(ty: Type) -> bool {
    ty.is_pointer() || ty.is_int() && ty.bits().is_some_and(|bits| bits <= 64)
}

fn is_intrinsic(value: Value) -> bool {
    value.as_function().is_some_and(Function::is_intrinsic)
}

impl Values {
    pub fn new(module: &Module, layout: &Layout, source: &Instance) -> Self {
        let code = &source.plan.code;
        let common = || described_references(code).filter(|each| each.is_common());
        let arrays = BTreeSet::from_iter(common().map(|each| each.array.symbol));
        let trips = code.loop_ids().filter_map(|id| Some(code.usual(code.trips(id)?)));
        let mut others = BTreeSet::new();
        trips.chain(common().map(|each| usual_offset(code, &each))).for_each(|poly| others.extend(poly.symbols()));
        others.retain(|&symbol| !arrays.contains(&symbol) && !matches!(code.origin(symbol), Origin::Counter(_)));

        let function = module.add_function("gw.values", Type::function(Type::void(), &[Type::ptr(); 4]));
        function.value().internalise();
        function.leave_unoptimised();
        let (at, parameters) =
            (Builder::before(Builder::at_end(function.append_block()).ret(None)), function.parameters());
        let mut recomputer = Recomputer::new(&at, |value| match input_index(value) {
            Some(index) if layout.has(index) => {
                Source::Ready(at.load(value.ty(), at.offset_by(parameters[0], layout.offset(index))).aligned(1))
            }
            Some(_) => Source::Unavailable,
            // The host may have no such global.
            None if value.as_int().is_some() || value.as_real().is_some() || is_intrinsic(value) => {
                Source::Ready(value)
            }
            None if value.is_load() && is_word(value.ty()) || closed::is_arithmetic(value) => Source::Repeated,
            None => Source::Unavailable,
        });
        let mut places = BTreeMap::new();
        let mut write = |symbols: BTreeSet<Symbol>| {
            for symbol in symbols {
                let Some(value) = recomputer.value(source.table.symbol(symbol)).filter(|it| is_word(it.ty())) else {
                    continue;
                };
                let word = if value.ty().is_pointer() {
                    at.reinterpret(value, Type::i64())
                } else {
                    at.sext(value, Type::i64())
                };
                at.store(word, at.offset_by(parameters[1], 8 * places.len() as i64));
                places.insert(symbol, places.len());
            }
            places.len()
        };
        let array_count = write(arrays);
        write(others);
        redirect_loads(module, function);
        Self { function, places, array_count }
    }
}

/// The kernel's own loads are of a device's memory, so the runtime makes them.
fn redirect_loads(module: &Module, function: Function) {
    let parameters = function.parameters();
    let ty = Type::function(Type::i64(), &[Type::ptr(), Type::ptr(), Type::i64()]);
    for each in function.instructions().into_iter().rev() {
        let is_of_block = || {
            each.operand(0) == parameters[0] || each.operand(0).is_gep() && each.operand(0).operand(0) == parameters[0]
        };
        if each.is_trivially_dead() {
            each.erase();
        } else if each.is_load() && !is_of_block() {
            let (at, bytes) = (Builder::before(each), Value::i64(module.size_of(each.ty()) as i64));
            let word = at.call_pointer(ty, parameters[2], &[parameters[3], each.operand(0), bytes]);
            let is_pointer = each.ty().is_pointer();
            each.replace_and_erase(if is_pointer { at.reinterpret(word, each.ty()) } else { at.sext(word, each.ty()) });
        }
    }
}
