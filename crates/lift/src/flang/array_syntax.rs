//! Turning what Flang makes of array syntax into plain loops.
//!
//! Flang leaves an assignment to its runtime where the sides may overlap or the left one may need allocating, and
//! first computes an expression into a temporary. Here the copy becomes a loop nest, and the temporary is dropped
//! where the expression can be computed in place.

use super::{countdowns, intrinsic_calls, intrinsic_steps};
use crate::Unit;
use crate::accesses::alias::Aliases;
use crate::accesses::region::Region;
use crate::accesses::symbolic::Symbolic;
use crate::code::effects::{Touch, calls_exactly, touches};
use crate::code::hoist::{Hoister, sweep};
use crate::code::markers::{self, Scope};
use crate::code::memory::{Uses, base_of, constant_offset, is_block_copy, written_address};
use crate::code::model::Body;
use crate::code::shape::{Number, Shape, descriptor};
use crate::source::references::descriptor_type;
use crate::source::variables::Variables;
use gangway_front::marker;
use gangway_llvm::{Builder, Cfg, Function, Module, Opcode, Type, Value};

/// `void (ptr temporary, ptr array)`: the temporary will be copied to a whole array of its shape.
const DESTINED: &str = "gw.destined";

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Element {
    pub bytes: u32,
    pub alignment: u32,
    pub number: Option<Number>,
}

/// The fields of a descriptor.
#[derive(Clone)]
pub(super) struct Array {
    pub base: Value,
    pub extents: Vec<Value>,
    pub strides: Vec<Value>,
}

impl Array {
    pub fn read(at: &Builder, address: Value, rank: usize) -> Self {
        let field = |offset: i64| at.load(Type::i64(), at.offset_by(address, offset));
        Self {
            base: at.load(Type::ptr(), address),
            extents: (0..rank).map(|each| at.smax(field(descriptor::extent(each)), Value::i64(0))).collect(),
            strides: (0..rank).map(|each| field(descriptor::stride(each))).collect(),
        }
    }

    /// The addresses of its lowest byte, and of the one after its highest.
    fn span(&self, at: &Builder, element: Element) -> (Value, Value) {
        let (zero, base) = (Value::i64(0), at.reinterpret(self.base, Type::i64()));
        let start = (base, at.add(base, Value::i64(element.bytes.into())));
        self.extents.iter().zip(&self.strides).fold(start, |(low, high), (&extent, &stride)| {
            let reach = at.mul(at.sub(extent, Value::i64(1)), stride);
            let up = at.smax(reach, zero);
            (at.add(low, at.sub(reach, up)), at.add(high, up))
        })
    }

    /// Whether each of its runs along the first dimensions lies in a gap of the other's, as two columns or faces of an array do.
    fn is_interleaved_with(&self, at: &Builder, other: &Self, element: Element) -> Value {
        let (zero, mut is_apart) = (Value::i64(0), Value::bool(false));
        for (dimension, &period) in self.strides.iter().enumerate() {
            let run =
                |array: &Self| Self { extents: array.extents[..dimension].to_vec(), ..array.clone() }.span(at, element);
            let ([(low, high), (other_low, other_high)], divisor) =
                ([self, other].map(run), at.smax(period, Value::i64(1)));
            let remainder = |value: Value| at.binary(Opcode::LLVMSRem, value, divisor);
            let strides = [self, other].into_iter().flat_map(|array| &array.strides[dimension..]);
            let repeats =
                strides.fold(at.slt(zero, period), |all, &stride| at.and(all, at.eq(remainder(stride), zero)));
            let start = remainder(at.add(remainder(at.sub(other_low, low)), divisor));
            let fits =
                at.and(at.sge(start, at.sub(high, low)), at.sge(at.sub(divisor, start), at.sub(other_high, other_low)));
            is_apart = at.or(is_apart, at.and(repeats, fits));
        }
        is_apart
    }
}

/// Expands the assignments of numeric and logical arrays in a `kernels` construct, outside its `loop` constructs.
pub fn expand_assignments(unit: &Unit, variables: &Variables, scope: &Scope) {
    let instructions = scope.instructions();
    let mut calls: Vec<Value> =
        instructions.iter().copied().filter(|&it| calls_exactly(it, "_FortranAAssign")).collect();
    if let Some(function) = calls.first().map(|call| call.block().function()) {
        let cfg = Cfg::new(function);
        let bodies: Vec<Value> = instructions.into_iter().filter(|each| each.calls(marker::BODY)).collect();
        calls.retain(|&call| !bodies.iter().any(|&body| cfg.is_available(body, call)));
    }
    for call in calls {
        let [(to_rank, to_element), (from_rank, from_element)] =
            [0, 1].map(|side| describe(unit.module, variables, call.operand(side), call));
        let rank = to_rank.or(from_rank.filter(|&rank| rank > 0)).filter(|&rank| rank > 0);
        if let (Some(rank), Some(from_rank), Some(element)) = (rank, from_rank, from_element.or(to_element)) {
            expand(unit.module, variables, call, [rank, from_rank], element);
            call.erase();
        }
    }
}

/// The descriptor that was last stored at an address before `place`: in its block, or the only one ever.
pub(super) fn stored(address: Value, place: Value) -> Option<Value> {
    let mut earlier = std::iter::successors(place.previous(), |each| each.previous());
    let only_writer = || {
        let uses = address.is_alloca().then(|| Uses::of(address))?;
        let is_alone = uses.writes.len() == 1 && uses.escapes.iter().all(|&user| user == place);
        is_alone.then(|| uses.writes[0]).filter(|&writer| written_address(writer) == Some(address))
    };
    let writer = earlier.find(|&each| written_address(each) == Some(address)).or_else(only_writer)?;
    if is_block_copy(writer) { stored(writer.operand(1), writer) } else { Some(writer.operand(0)) }
}

/// A field of a descriptor that is held as a value.
pub(super) fn field(at: &Builder, mut aggregate: Value, path: &[u32]) -> Option<Value> {
    while aggregate.is(Opcode::LLVMInsertValue) {
        if aggregate.indices() == path {
            return Some(aggregate.operand(1));
        }
        aggregate = aggregate.operand(0);
    }
    let is_known = aggregate.is_constant() && aggregate.ty().is_struct();
    is_known.then(|| path.iter().fold(aggregate, |part, &index| at.extract(part, index)))
}

/// The rank of a descriptor and its elements, if they are plain numbers, as far as either is known.
pub(super) fn describe(
    module: &Module,
    variables: &Variables,
    address: Value,
    call: Value,
) -> (Option<usize>, Option<Element>) {
    const NUMERIC_CODES: std::ops::RangeInclusive<i64> = 1..=39;
    let number_of = |code: i64| match code {
        ..=11 => Some(Number::Signed),
        12..=15 | 39 => Some(Number::Boolean),
        27 | 28 => Some(Number::Real),
        32..=38 => Some(Number::Complex),
        _ => None,
    };
    let element = |bytes: u64, number: Option<Number>| {
        let (bytes, is_complex) = (bytes as u32, number == Some(Number::Complex));
        let alignment = bytes >> u32::from(is_complex);
        (bytes.is_power_of_two() && bytes <= 16).then_some(Element { bytes, alignment, number })
    };
    let constant = |index: u32| field(&Builder::before(call), stored(address, call)?, &[index])?.as_int();
    let code = constant(4).filter(|code| NUMERIC_CODES.contains(code));
    let built = code.zip(constant(1)).and_then(|(code, bytes)| element(bytes as u64, number_of(code)));

    let (root, offset) = constant_offset(module, variables.handle_origin(module, address).address());
    let declared = variables.at(module, root).and_then(|variable| variable.ty.handle_at(offset, "%"));
    let (rank, declared) = match declared.map(|(_, ty)| ty.shape()) {
        Some(Shape::Descriptor { element: ty, rank }) => match ty.shape() {
            Shape::Number(number, bytes) if number != Number::Unsigned => (Some(rank), element(bytes, Some(number))),
            _ => (Some(rank), None),
        },
        _ => (None, None),
    };
    // A section of a variable has a descriptor of its own, whose rank and elements may differ.
    match descriptor_type(address).and_then(descriptor::rank_of) {
        Some(own) if constant(4).is_some() => (Some(own), built),
        Some(own) => (Some(own), declared),
        None => (rank, declared),
    }
}

fn expand(module: &Module, variables: &Variables, call: Value, [rank, from_rank]: [usize; 2], element: Element) {
    let at = Builder::before(call);
    let value = stored(call.operand(1), call);
    // A variable may live on the heap too, but only a temporary is freed by the same statement.
    let later = std::iter::successors(call.next(), |each| each.next()).take_while(|each| each.line() == call.line());
    let freed: Vec<Value> = later.filter(|&each| calls_exactly(each, "free")).map(|free| free.operand(0)).collect();
    let is_temporary = |base: &Value| calls_exactly(*base, "malloc") && freed.contains(base);
    let temporary = value.and_then(|value| field(&at, value, &[0])).filter(is_temporary);
    let destination = value.zip(temporary).and_then(|found| destine(module, variables, call, found, rank));
    let is_destined = destination.is_some();
    let to = destination.unwrap_or_else(|| Array::read(&at, call.operand(0), rank));
    let from = Array::read(&at, call.operand(1), from_rank);
    let ty = Type::int(element.bytes * 8);
    let load = |address: Value| at.load(ty, address).aligned(element.alignment);
    let copy = |to: &Array, from: &Array| {
        let store = |[target, source]: [Value; 2]| _ = at.store(load(source), target).aligned(element.alignment);
        for_each_element(&at, [to, from], rank, [to.base, from.base], &store);
    };
    if from_rank == 0 {
        let scalar = load(from.base);
        let store = |[target]: [Value; 1]| _ = at.store(scalar, target).aligned(element.alignment);
        return for_each_element(&at, [&to], rank, [to.base], &store);
    }
    if !is_destined {
        check_shapes(module, &at, call, &to, &from.extents);
    }
    if let Some(temporary) = temporary {
        return at.when(at.ne(temporary, to.base), || copy(&to, &from));
    }
    let ((to_low, to_high), (from_low, from_high)) = (to.span(&at, element), from.span(&at, element));
    let overlap = at.and(at.ult(to_low, from_high), at.ult(from_low, to_high));
    let overlap = at.and(overlap, at.not(to.is_interleaved_with(&at, &from, element)));
    at.when(at.not(overlap), || copy(&to, &from));
    at.when(overlap, || {
        let (mut bytes, mut strides) = (Value::i64(element.bytes.into()), Vec::new());
        for &extent in &to.extents {
            strides.push(bytes);
            bytes = at.mul(bytes, extent);
        }
        let base = at.call_named(module, "malloc", Type::ptr(), &[at.smax(bytes, Value::i64(1))]);
        let between = Array { base, extents: to.extents.clone(), strides };
        copy(&between, &from);
        copy(&to, &between);
        at.call_named(module, "free", Type::void(), &[base]);
    });
}

/// Where the left side is a whole allocatable, reads it and checks its shape before the temporary is filled.
fn destine(
    module: &Module,
    variables: &Variables,
    call: Value,
    (value, temporary): (Value, Value),
    rank: usize,
) -> Option<Array> {
    let (at, cfg) = (Builder::before(temporary), Cfg::new(call.block().function()));
    let (root, offset) = constant_offset(module, call.operand(0));
    let extent = |each: u32| field(&at, value, &[7, each, 1]).filter(|&extent| cfg.is_available(extent, temporary));
    let extents: Vec<Value> = (0..rank as u32).map(extent).collect::<Option<_>>()?;
    variables.at(module, root).filter(|_| cfg.is_available(root, temporary))?;
    let to = Array::read(&at, at.offset_by(root, offset), rank);
    check_shapes(module, &at, call, &to, &extents);
    let mark = Builder::after(temporary).call_named(module, DESTINED, Type::void(), &[temporary, to.base]);
    mark.callee().into_iter().for_each(markers::touch_no_program_memory);
    Some(to)
}

/// Stops the program where the assignment would have to allocate its left side.
fn check_shapes(module: &Module, at: &Builder, call: Value, to: &Array, extents: &[Value]) {
    const MESSAGE: &str = "the left side of this assignment is not allocated with the shape of the right side, and a \
        compute construct cannot allocate it";
    let differs =
        |any: Value, (&own, &wanted): (&Value, &Value)| at.or(any, at.ne(own, at.smax(wanted, Value::i64(0))));
    let is_wrong = to.extents.iter().zip(extents).fold(at.eq(to.base, Value::null()), differs);
    let mut report = None;
    at.when(is_wrong, || {
        let message = format!("{}:{}: {MESSAGE}", call.file(), call.line());
        let [is_error, is_quiet] = [true, false].map(Value::bool);
        let arguments = [module.add_string(&message), Value::i64(message.len() as i64), is_error, is_quiet];
        report = Some(at.call_named(module, "_FortranAStopStatementText", Type::void(), &arguments));
    });
    if let Some(jump) = report.and_then(Value::next).filter(|next| next.is_terminator()) {
        Builder::before(jump).unreachable();
        jump.erase();
    }
}

/// Runs `body` on the addresses of each element of some arrays, whose dimensions from `rank` on are fixed at `starts`.
fn for_each_element<const N: usize>(
    at: &Builder,
    arrays: [&Array; N],
    rank: usize,
    starts: [Value; N],
    body: &dyn Fn([Value; N]),
) {
    let Some(dimension) = rank.checked_sub(1) else { return body(starts) };
    let step = |[index]: [Value; 1]| {
        let inner = std::array::from_fn(|each| at.offset(starts[each], at.mul(index, arrays[each].strides[dimension])));
        for_each_element(at, arrays, dimension, inner, body);
        [at.add(index, Value::i64(1)).with_no_signed_wrap(true)]
    };
    at.iterate([Value::i64(0)], |[index]| at.slt(index, arrays[0].extents[dimension]), step);
}

/// Comes before a body is simplified.
pub fn skip_first_reads(function: Function) {
    function.instructions().into_iter().for_each(|each| _ = intrinsic_steps::skip_first_read(each));
}

/// Tidies a construct's simplified body. True if it has changed enough to be simplified again.
pub fn tidy(unit: &Unit, body: &Body) -> bool {
    countdowns::restore_extents(body.function);
    let instructions = body.function.instructions();
    let steps = instructions.iter().filter(|&&each| intrinsic_steps::simplify(unit.module, each)).count();
    let marks: Vec<Value> = instructions.into_iter().filter(|each| each.calls(DESTINED)).collect();
    for &mark in &marks {
        let (temporary, array) = (mark.operand(0), mark.operand(1));
        let is_needless = can_compute_in_place(unit, body, mark) == Some(true);
        mark.erase();
        if is_needless {
            let uses = Uses::of(temporary);
            uses.escapes.into_iter().filter(|&each| calls_exactly(each, "free")).for_each(Value::erase);
            uses.writes.into_iter().for_each(|store| store.set_metadata("tbaa", None));
            temporary.replace_and_erase(array);
        }
    }
    sweep(body.function);
    intrinsic_calls::keep_results_local(body.function) || steps + marks.len() > 0
}

/// Whether filling a temporary reads no element of its array but the one that it is about to compute.
fn can_compute_in_place(unit: &Unit, body: &Body, mark: Value) -> Option<bool> {
    let (temporary, array, uses) = (mark.operand(0), mark.operand(1), Uses::of(mark.operand(0)));
    let test = temporary.users().into_iter().find(|user| user.is(Opcode::LLVMICmp))?;
    let &[store] = &uses.writes[..] else { return None };
    if uses.merged || !store.is_store() || uses.escapes.iter().any(|&it| it != mark && !calls_exactly(it, "free")) {
        return None;
    }
    let (start, end) = (mark.split_before(), test.split_before());
    let (aliases, hoister) = (Aliases { unit, body: Some(body) }, Hoister::for_body(unit.module, body));
    let region = Region::new(aliases, &hoister, Scope::reached(start, &[end]));
    let mut symbolic = Symbolic::new(&region);
    let (target, element) = (symbolic.address(array).0, symbolic.address(store.operand(1)).1?);
    let precedes = |read: Value| match read.block() == store.block() {
        true => read.comes_before(store),
        false => region.cfg.position(read.block()) < region.cfg.position(store.block()),
    };
    let mut is_safe = |touch: &Touch| {
        let base = base_of(touch.address);
        let is_elsewhere = base.is_alloca()
            || base.is_constant()
            || base != temporary && calls_exactly(base, "malloc")
            || hoister.is_unchanging_load(touch.instruction)
            || touch.instruction.access_types().first().is_some_and(|(_, name)| name == "descriptor member")
            || aliases.is_unaliased_array(touch) && aliases.are_different_arrays(touch.address, array);
        let is_same_element = touch.instruction.is_load()
            && touch.bytes <= unit.module.size_of(store.operand(0).ty())
            && precedes(touch.instruction)
            && symbolic.address(touch.address) == (target, Some(element.clone()));
        touch.instruction == store || is_elsewhere || is_same_element
    };
    let is_heap_call = |each: Value| calls_exactly(each, "malloc") || calls_exactly(each, "free");
    let instructions = region.scope.instructions().into_iter().filter(|&each| !is_heap_call(each));
    let touched: Vec<Vec<Touch>> = instructions.map(|each| touches(unit.module, each)).collect::<Option<_>>()?;
    Some(region.scope.holds(store) && touched.iter().flatten().all(&mut is_safe) && symbolic.needs.is_empty())
}
