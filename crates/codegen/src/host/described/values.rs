//! The functions that give the profiler a launch's values of the symbols in a kernel's description, and samples of the
//! lengths of those loops that depend on the data.

use super::{described_references, usual_offset};
use crate::parameters::Layout;
use crate::{Instance, closed};
use gangway_inspect::code::counted::Induction;
use gangway_inspect::code::model::input_index;
use gangway_inspect::code::recompute::{Recomputer, Source};
use gangway_ir::{Origin, Symbol};
use gangway_llvm::{Builder, Function, Module, Opcode, Type, Value};
use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};

/// Multiplying by this odd number mixes a word's bits into its upper half.
const MIXER: i64 = 0x5851_f42d_4c95_7f2d;

pub struct Values {
    pub function: Function,
    /// Where it writes each symbol that does not depend on an iteration.
    pub places: BTreeMap<Symbol, usize>,
    pub array_count: usize,
    /// Null if `sampled` is empty.
    pub sampler: Value,
    /// The counters of the loops whose lengths it writes, in that order.
    pub sampled: Vec<Symbol>,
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

        let (function, at) = start(module, "gw.values");
        let (results, mut recomputer) = (function.parameters()[1], recomputer(&at, layout, |_| None));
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
                at.store(word, at.offset_by(results, 8 * places.len() as i64));
                places.insert(symbol, places.len());
            }
            places.len()
        };
        let array_count = write(arrays);
        write(others);
        redirect_loads(module, function);
        let (sampler, sampled) = sampler(module, layout, source, &places).unwrap_or((Value::null(), Vec::new()));
        Self { function, places, array_count, sampler, sampled }
    }
}

/// An empty [`gangway_abi::described::Evaluate`].
fn start(module: &Module, name: &str) -> (Function, Builder) {
    let function = module.add_function(name, Type::function(Type::void(), &[Type::ptr(); 4]));
    function.value().internalise();
    function.leave_unoptimised();
    (function, Builder::before(Builder::at_end(function.append_block()).ret(None)))
}

/// `variable` gives what stands for a loop's variable.
fn recomputer<'a>(
    at: &'a Builder,
    layout: &'a Layout,
    variable: impl Fn(Value) -> Option<Value> + 'a,
) -> Recomputer<'a> {
    let block = at.function().parameters()[0];
    Recomputer::new(at, move |value| match input_index(value) {
        Some(index) if layout.has(index) => {
            Source::Ready(at.load(value.ty(), at.offset_by(block, layout.offset(index))).aligned(1))
        }
        Some(_) => Source::Unavailable,
        // The host may have no such global.
        None if value.as_int().is_some() || value.as_real().is_some() || is_intrinsic(value) => Source::Ready(value),
        None if value.is_load() && is_word(value.ty()) || closed::is_arithmetic(value) => Source::Repeated,
        None => variable(value).map_or(Source::Unavailable, Source::Ready),
    })
}

/// The function for the loops whose lengths do not follow from the `given` symbols, and their counters.
fn sampler(
    module: &Module,
    layout: &Layout,
    source: &Instance,
    given: &BTreeMap<Symbol, usize>,
) -> Option<(Value, Vec<Symbol>)> {
    let code = &source.plan.code;
    let is_open = |symbol: Symbol| !given.contains_key(&symbol) && !matches!(code.origin(symbol), Origin::Counter(_));
    let wanted = Vec::from_iter(
        code.loop_ids().filter(|&id| code.trips(id).is_some_and(|it| code.usual(it).symbols().any(is_open))),
    );
    wanted.first()?;
    let ((function, at), variables) = (start(module, "gw.lengths"), RefCell::new(HashMap::new()));
    let mut recomputer = recomputer(&at, layout, |value| variables.borrow().get(&value).copied());
    let (results, mut sampled) = (function.parameters()[1], Vec::new());
    let mut random = at.load(Type::i64(), results);
    for id in code.loop_ids().filter(|&id| wanted.iter().any(|&inner| code.is_within(Some(inner), id))) {
        let Some(shape) = source.table.loops[id.0] else { continue };
        let Some(trips) = recomputer.value(shape.trips()).map(|trips| at.sext(trips, Type::i64())) else { continue };
        if wanted.contains(&id) {
            at.store(trips, at.offset_by(results, 8 * sampled.len() as i64));
            sampled.push(code.counter(id));
        }
        random = at.mul(random, Value::i64(MIXER));
        let upper = at.binary(Opcode::LLVMLShr, random, Value::i64(32));
        let counter = at.binary(Opcode::LLVMURem, upper, at.smax(trips, Value::i64(1)));
        for each in shape.inductions() {
            if let [Some(start), Some(step)] = [each.start, each.step].map(|value| recomputer.value(value)) {
                variables.borrow_mut().insert(each.phi, Induction { start, step, ..each }.value_at(&at, counter));
            }
        }
    }
    if sampled.is_empty() {
        function.value().erase_global();
        return None;
    }
    redirect_loads(module, function);
    Some((function.value(), sampled))
}

/// The kernel's own loads are of a device's memory, so the runtime makes them.
fn redirect_loads(module: &Module, function: Function) {
    let parameters = function.parameters();
    let ty = Type::function(Type::i64(), &[Type::ptr(), Type::ptr(), Type::i64()]);
    for each in function.instructions().into_iter().rev() {
        let is_of_host = || {
            let address = each.operand(0);
            parameters.contains(&address) || address.is_gep() && address.operand(0) == parameters[0]
        };
        if each.is_trivially_dead() {
            each.erase();
        } else if each.is_load() && !is_of_host() {
            let (at, bytes) = (Builder::before(each), Value::i64(module.size_of(each.ty()) as i64));
            let word = at.call_pointer(ty, parameters[2], &[parameters[3], each.operand(0), bytes]);
            let is_pointer = each.ty().is_pointer();
            each.replace_and_erase(if is_pointer { at.reinterpret(word, each.ty()) } else { at.sext(word, each.ty()) });
        }
    }
}
