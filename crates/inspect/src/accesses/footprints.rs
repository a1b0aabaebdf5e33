//! Describing what a kernel does through each of its pointers, in values that follow from its inputs.

use super::alias::Aliases;
use super::emit::Emitter;
use super::nest::Accesses;
use super::region::Region;
use super::symbolic::Symbolic;
use crate::Unit;
use crate::code::effects::{Touch, calls_exactly, touches};
use crate::code::hoist::Hoister;
use crate::code::markers::Scope;
use crate::code::memory::{is_private, roots_of};
use crate::code::model::{Body, input_index};
use crate::code::recompute::Source;
use gangway_abi::footprint::BLOCK_RANK;
use gangway_llvm::{Builder, Type, Value};
use gangway_plan::analysis::{Expr, Poly};

/// What a kernel touches outside its own storage and constants; `None` unless all of that is behind its inputs.
pub fn direct_touches(unit: &Unit, body: &Body) -> Option<Vec<Touch>> {
    touches_behind(unit, body, |root| input_index(root).is_some())
}

/// Likewise, behind the pointers that are known.
pub(super) fn touches_behind(unit: &Unit, body: &Body, is_known: impl Fn(Value) -> bool) -> Option<Vec<Touch>> {
    // Flang keeps the temporaries of array syntax on the heap.
    let is_temporary = |root: &Value| calls_exactly(*root, "malloc");
    let manages_temporary = |each: &Value| {
        is_temporary(each) || calls_exactly(*each, "free") && roots_of(each.operand(0)).iter().all(is_temporary)
    };
    let instructions = body.function.instructions().into_iter().filter(|each| !manages_temporary(each));
    let all: Option<Vec<Vec<Touch>>> = instructions.map(|each| touches(unit.module, each)).collect();
    let is_own = |root: &Value| {
        is_private(*root)
            || is_temporary(root)
            || root.is_zero()
            || root.is_global_variable() && root.is_known_constant()
    };
    let mut shared = all?.concat();
    shared.retain(|touch| !roots_of(touch.address).iter().all(is_own));
    let mut roots = shared.iter().flat_map(|touch| roots_of(touch.address));
    roots.all(|root| is_own(&root) || is_known(root)).then_some(shared)
}

/// The inputs that a kernel reads and writes, if all that it does is to store what it loads.
pub fn copied_inputs(touched: &[Touch]) -> Option<[usize; 2]> {
    let [load, store] = touched else { return None };
    let input = |touch: &Touch| match roots_of(touch.address)[..] {
        [root] if !touch.instruction.is_atomic() => input_index(root),
        _ => None,
    };
    let (load, store, inputs) = (load.instruction, store.instruction, [input(load)?, input(store)?]);
    let copies = load.is_load() && store.is_store() && store.operand(0) == load && load.block() == store.block();
    (copies && inputs[0] != inputs[1]).then_some(inputs)
}

/// The [`crate::code::model::Footprint::block`] of an input. With `reads_block`, loads make one as stores otherwise do.
pub fn block_behind(
    unit: &Unit,
    body: &Body,
    touched: &[Touch],
    input: usize,
    reads_block: bool,
) -> Option<Vec<Value>> {
    let is_it = |root: &Value| input_index(*root) == Some(input);
    let own: Vec<Touch> = touched.iter().copied().filter(|touch| roots_of(touch.address).iter().any(is_it)).collect();
    let is_uniform = own.iter().all(|touch| {
        !touch.instruction.is_atomic()
            && if reads_block { touch.instruction.is_load() } else { touch.instruction.is_store() }
    });
    (is_uniform && !own.is_empty()).then_some(())?;
    let hoister = Hoister::for_body(unit.module, body);
    let region = Region::new(Aliases { unit, body: Some(body) }, &hoister, Scope::reached(body.function.entry(), &[]));
    let accesses = Accesses::new(&region, own);
    matches!(&accesses.bases[..], [base] if is_it(base)).then_some(())?;
    block(&accesses.symbolic, &Builder::before(body.function.entry().terminator()))
}

fn source(value: Value) -> Source {
    match value.is_instruction() && input_index(value).is_none() {
        false => Source::Ready(value),
        true if value.may_read() || value.is_phi() => Source::Unavailable,
        true => Source::Repeated,
    }
}

/// The fields of the [`gangway_abi::footprint::Block`] that all the accesses cover, each for certain.
fn block(symbolic: &Symbolic, at: &Builder) -> Option<Vec<Value>> {
    let nest = &symbolic.nest;
    let access =
        nest.accesses.first().filter(|first| !first.conditional && nest.accesses.iter().all(|each| each == *first))?;
    let (offset, loops) = (access.offset.as_ref()?, nest.chain(access.within));
    let loops: Vec<_> = loops.iter().map(|each| &nest.loops[each.0]).collect();
    let first = loops.iter().fold(offset.clone(), |first, each| first.substitute(each.counter, &Poly::default()));
    let padded = |polys: Option<Vec<Poly>>, filler: i64| {
        let polys = polys.filter(|polys| polys.len() <= BLOCK_RANK)?;
        Some(polys.into_iter().chain(std::iter::repeat(Poly::constant(filler))).take(BLOCK_RANK))
    };
    let counts = padded(loops.iter().map(|each| each.trips.clone()).collect(), 1)?;
    let strides = padded(loops.iter().map(|each| offset.slope(each.counter)).collect(), 0)?;
    let fields: Vec<Expr> =
        [first, Poly::constant(access.bytes.into())].into_iter().chain(counts).chain(strides).map(Expr::Poly).collect();
    // A field that uses a counter, as in a triangular nest, cannot be computed.
    let mut emitter = Emitter::new(symbolic, at, &source, fields.iter().chain(symbolic.needs.iter().flatten()));
    let mut values: Vec<Value> =
        fields.iter().map(|field| Some(at.sext(emitter.expr(field)?, Type::i64()))).collect::<Option<_>>()?;
    values[1] = at.select(emitter.all_hold(&symbolic.needs)?, values[1], Value::i64(0));
    Some(values)
}
