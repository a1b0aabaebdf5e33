//! Rewrites of a kernel's copy that show it to be a stencil. They serve only its stages, so they need not be fast.

use crate::closed::is_arithmetic;
use crate::{Instance, guards};
use gangway_inspect::code::counted::CountedLoop;
use gangway_inspect::code::hoist::is_division;
use gangway_inspect::code::memory::{base_of, is_block_copy};
use gangway_inspect::code::model::{Body, Input, input_index};
use gangway_inspect::code::recompute::{Recomputer, Source};
use gangway_ir::chain::{Fold, Rim};
use gangway_ir::nest::LoopId;
use gangway_ir::{Origin, Reference, Symbol};
use gangway_lift::describe::folds;
use gangway_llvm::{Builder, Cfg, Module, Opcode, Type, Value};
use std::cell::RefCell;
use std::collections::HashSet;

const MOST_COPIED_BYTES: i64 = 128;

/// Has each loop make one iteration, whose number `counter` gives from the loop's place in the list.
pub(super) fn run_once(shapes: &[CountedLoop], counter: impl Fn(&Builder, usize) -> Value) {
    let loops: Vec<_> =
        shapes.iter().map(|it| (it.inductions(), [it.header, it.body(), it.latch(), it.exit()])).collect();
    let mut replacements = Vec::new();
    for (index, (inductions, [header, ..])) in loops.iter().enumerate() {
        let at = Builder::before(header.first_non_phi());
        let counter = counter(&at, index);
        replacements.extend(inductions.iter().map(|each| {
            let value = each.value_at(&at, counter);
            (
                each.phi,
                if value.is(Opcode::LLVMAdd) && counter.is_constant() {
                    value.with_no_signed_wrap(each.no_wrap)
                } else {
                    value
                },
            )
        }));
    }
    replacements.into_iter().for_each(|(phi, value)| phi.replace_and_erase(value));
    for (_, [header, body, latch, exit]) in loops {
        header.jump_to(body);
        latch.jump_to(exit);
        exit.rename_predecessor(header, latch);
    }
}

/// A copy that makes one iteration of a parallel loop, which must have no reduction.
pub fn one_iteration(instance: &Instance, id: LoopId, number: i64) -> Instance {
    let mut copy = instance.copy("gw.source");
    if let Some(index) = copy.plan.parallel(id) {
        copy.plan.remove_loop(index);
        run_once(&[copy.nest.loops.remove(index).shape], |_, _| Value::i64(number));
    }
    copy
}

pub(super) fn is_sum_or_product(value: Value) -> bool {
    use Opcode::*;
    matches!(value.opcode(), Some(LLVMAdd | LLVMSub | LLVMMul | LLVMShl | LLVMSExt)) && value.is_instruction()
}

/// Those, and the parts of a trip count that keep it from being negative.
fn is_host_term(value: Value) -> bool {
    let is_sign =
        |test: Value| test.is(Opcode::LLVMICmp) && test.operand(0).is_zero() && test.operand(1).ty() == Type::i64();
    let is_trips = value.is(Opcode::LLVMSelect) && is_sign(value.operand(0)) && value.operand(2).is_zero();
    is_sum_or_product(value) || value.is_instruction() && (is_trips || is_sign(value))
}

/// The host's part of a `kernels` construct works out some of a kernel's subscripts. This gives the kernel the numbers
/// that those are made of, as inputs that only [`repeat_host_arithmetic`] reads.
pub fn pass_host_terms(control: &Body, kernel: &mut Body) {
    let (mut pending, mut seen): (Vec<Value>, _) =
        (kernel.inputs.iter().map(|input| input.value).collect(), HashSet::new());
    while let Some(value) = pending.pop() {
        if is_host_term(value) {
            pending.extend(value.operands().filter(|&part| !part.is_constant() && seen.insert(part)));
        } else if kernel.inputs.iter().all(|input| input.value != value) {
            kernel
                .inputs
                .push(Input { likely: control.input_of(value).and_then(|input| input.likely), ..Input::of(value) });
        }
    }
}

/// Gives the inputs that it then reads.
pub fn repeat_host_arithmetic(module: &Module, body: &Body) -> Vec<usize> {
    let index_of = |value: Value| body.inputs.iter().position(|input| input.value == value);
    let (at, read) = (Builder::before(body.function.entry().first_non_phi()), RefCell::new(Vec::new()));
    let mut recomputer = Recomputer::new(&at, |value| match index_of(value) {
        _ if value.is_constant() => Source::Ready(value),
        _ if is_host_term(value) => Source::Copied,
        Some(index) => Source::Ready(body.read_input(module, *read.borrow_mut().push_mut(index))),
        None => Source::Unavailable,
    });
    let calls = body.used_inputs().into_iter().filter(|&(index, _)| is_host_term(body.inputs[index].value));
    let values: Vec<(Value, Value)> =
        calls.filter_map(|(index, call)| Some((call, recomputer.value(body.inputs[index].value)?))).collect();
    values.into_iter().for_each(|(call, value)| call.replace_and_erase(value));
    // The copies have the host's places.
    let entry = body.function.entry();
    entry
        .instructions()
        .into_iter()
        .filter(|&each| is_host_term(each))
        .for_each(|each| each.copy_location_from(entry.terminator()));
    read.take()
}

/// Makes loads and stores of the assignments of small structures. False if there are none.
pub fn expand_copies(instance: &Instance) -> bool {
    let is_shared = |copy: &Value| (0..2).any(|side| input_index(base_of(copy.operand(side))).is_some());
    let copies = instance.function.instructions().into_iter().filter(|&each| is_block_copy(each)).filter(is_shared);
    let size = |copy: Value| copy.operand(2).as_int().filter(|bytes| bytes % 4 == 0 && *bytes <= MOST_COPIED_BYTES);
    let copies: Vec<(Value, i64)> = copies.filter_map(|copy| Some((copy, size(copy)?))).collect();
    for &(copy, bytes) in &copies {
        let (at, word) = (Builder::before(copy), if bytes % 8 == 0 { 8 } else { 4 });
        let words = |side: usize| (0..bytes).step_by(word).map(move |offset| (copy.operand(side), offset));
        let load = |(from, offset)| at.load(Type::int(8 * word as u32), at.offset_by(from, offset)).aligned(1);
        for (value, (to, offset)) in words(1).map(load).collect::<Vec<_>>().into_iter().zip(words(0)) {
            at.store(value, at.offset_by(to, offset)).aligned(1);
        }
        copy.erase();
    }
    !copies.is_empty()
}

/// A load that is to become two: a condition, and the addresses where that holds and where it does not.
type Fork = (Value, Value, [Value; 2]);

/// Makes a choice between two loads of a load whose subscript is a choice, as an upwind scheme's is. False if there is none.
pub fn separate_choices(module: &Module, instance: &Instance) -> bool {
    let (code, table, cfg) = (&instance.plan.code, &instance.table, Cfg::new(instance.function));
    let moves = |each: &Reference| instance.plan.loops.iter().all(|own| code.varies(&each.address(), own.id));
    let computed = |each: &Reference| -> Vec<(Symbol, Option<Fold>)> {
        let is_computed =
            |&symbol: &Symbol| matches!(code.origin(symbol), Origin::Computed(loops) if !loops.is_empty());
        each.address().symbols().filter(is_computed).map(|symbol| (symbol, folds::of(module, table, symbol))).collect()
    };
    let loads = || {
        code.references().filter(|each| each.is_common() && !each.access.write && !each.facts.is_atomic).filter(moves)
    };
    let fork = |each: Reference| -> Option<Fork> {
        let (load, symbols) = (table.accesses[each.id.0], computed(&each));
        let at = Builder::before(load);
        if let Some((symbol, _)) = symbols.iter().find(|(_, fold)| fold.is_none()) {
            let (condition, arms) = arms_of(table.symbol(*symbol))?;
            let address = |arm: Value| with_value(&at, &cfg, load, (table.symbol(*symbol), arm));
            return Some((load, condition, [address(arms[0])?, address(arms[1])?]));
        }
        // A view is clamped throughout or not at all.
        let (symbol, fold) =
            symbols.into_iter().find_map(|(symbol, fold)| Some((symbol, fold.filter(|it| it.rim == Rim::Clamped)?)))?;
        let (counter, own) = (code.counter(fold.along), &fold.inside - fold.distance);
        let (step, centre) = (each.address().slope(symbol)?, each.address().substitute(symbol, &own));
        let is_open = |other: Reference| {
            let distance = (other.address() - &centre).divide_exactly(&step).and_then(|it| it.as_constant());
            other.address().uses(counter) && distance.is_some_and(|distance| distance != 0)
        };
        loads().any(is_open).then_some(())?;
        let (shape, offset) = (table.counted(fold.along), each.access.offset.as_ref()?);
        let end = if fold.distance < 0 { 0.into() } else { code.trips(fold.along)? - 1 };
        let bytes = |value| guards::evaluate_in_place(&at, table, &offset.substitute(symbol, value));
        let inside = at.ne(shape.counter(), guards::evaluate_in_place(&at, table, &end));
        Some((load, inside, [&fold.inside, &own].map(|value| at.offset(table.symbol(each.array.symbol), bytes(value)))))
    };
    let forks: Vec<Fork> = loads().filter_map(fork).collect();
    for &(load, condition, [first, second]) in &forks {
        let at = Builder::before(load);
        load.replace_and_erase(at.choose(condition, || at.load(load.ty(), first), || at.load(load.ty(), second)));
    }
    !forks.is_empty()
}

fn arms_of(choice: Value) -> Option<(Value, [Value; 2])> {
    if choice.is(Opcode::LLVMSelect) {
        return Some((choice.operand(0), [choice.operand(1), choice.operand(2)]));
    }
    let [(first, from), (second, other)] = choice.is_phi().then(|| choice.incoming())?[..] else { return None };
    let came = [(Value::bool(true), from), (Value::bool(false), other)];
    (from != other).then(|| (Builder::before(choice).phi(Type::i1(), &came), [first, second]))
}

/// The address of a load, with one value in place of another that it is made from.
fn with_value(at: &Builder, cfg: &Cfg, load: Value, (old, new): (Value, Value)) -> Option<Value> {
    let source = |value: Value| match value {
        _ if is_division(value) => {
            if cfg.is_available(value, load) {
                Source::Ready(value)
            } else {
                Source::Unavailable
            }
        }
        _ if is_arithmetic(value) && input_index(value).is_none() && !value.is(Opcode::LLVMSelect) => Source::Copied,
        _ if cfg.is_available(value, load) => Source::Ready(value),
        _ if is_arithmetic(value) => Source::Copied,
        _ => Source::Unavailable,
    };
    let new = Recomputer::new(at, source).value(new)?;
    Recomputer::new(at, |value| if value == old { Source::Ready(new) } else { source(value) }).value(load.operand(0))
}
