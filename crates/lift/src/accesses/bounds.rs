//! The section and direction for a pointer that no clause names.
//!
//! A section is inferred only if the construct touches its first and last element for certain, so a copy never
//! reaches memory that the program does not own.

use super::alias::Aliases;
use super::emit::{Emitter, smin};
use super::nest::Accesses;
use super::region::Region;
use super::symbolic::{Meaning, Symbolic};
use crate::Unit;
use crate::code::effects::{Touch, touches};
use crate::code::hoist::Hoister;
use crate::code::markers::Scope;
use crate::code::memory::{Uses, roots_of};
use crate::code::model::{Body, Extent, Input};
use crate::code::recompute::Source;
use crate::code::shape::{Shape, Ty};
use crate::source::variables::Variable;
use gangway_abi::data::Action;
use gangway_llvm::{Builder, Type, Value};
use gangway_plan::analysis::{Base, Bounds, Expr, Poly, Symbol, bounds};

pub struct Inferred {
    pub text: String,
    pub action: Action,
    /// Its count is negative if the subscripts turn out to wrap.
    pub extent: Extent,
}

/// `pointer` is the body's input for `variable`. The section is computed at `at`, on the host, from the inputs for
/// which `is_current` says that the host has the value that the construct will see.
pub fn infer(
    unit: &Unit,
    body: &Body,
    (pointer, variable): (Value, &Variable),
    at: &Builder,
    is_current: &dyn Fn(&Input) -> bool,
) -> Option<Inferred> {
    let (element, rank) = element_of(variable.ty)?;
    let uses = Uses::of(pointer);
    // What a pointer in the data points to would stay behind.
    let follows_pointers = uses.reads.iter().any(|read| read.ty().is_pointer());
    if !uses.escapes.is_empty() || uses.merged || follows_pointers {
        return None;
    }
    let all: Option<Vec<Vec<Touch>>> =
        uses.reads.iter().chain(&uses.writes).map(|&each| touches(unit.module, each)).collect();
    let own: Vec<Touch> = all?.into_iter().flatten().filter(|touch| roots_of(touch.address) == [pointer]).collect();
    let hoister = Hoister::for_body(unit.module, body);
    let region = Region::new(Aliases { unit, body: Some(body) }, &hoister, Scope::reached(body.function.entry(), &[]));
    let mut accesses = Accesses::new(&region, own);
    if !bounds(&accesses.symbolic.nest, Base(0))?.exact {
        super::guards::narrow(&mut accesses);
    }
    let symbolic = &accesses.symbolic;
    let found = bounds(&symbolic.nest, Base(0)).filter(|found| found.exact && accesses.bases == [pointer])?;

    let source = |value: Value| match body.input_of(value) {
        Some(input) if !is_current(input) => Source::Unavailable,
        Some(input) if value.ty().is_pointer() => input.object.map_or(Source::Unavailable, Source::Ready),
        Some(input) => Source::Ready(input.value),
        None if value.is_instruction() => Source::Repeated,
        None => Source::Ready(value),
    };
    let [first, count] = section(symbolic, &found, element, at, &source)?;
    let extent = Extent::Ranges(vec![[first, count, Value::i64(element), Value::i64(0)]]);
    // An element that is written in part must bring its other parts along.
    let is_whole = |expr: &Expr| in_elements(expr, element, None).is_some();
    let fills = found.dense && found.pieces.iter().all(|each| is_whole(&each.range.low) && is_whole(&each.range.high));
    let action = match (found.read, found.written) {
        (_, false) => Action::CopyIn,
        (false, true) if fills => Action::CopyOut,
        _ => Action::Copy,
    };
    let range = spell(symbolic, body, &found, element).unwrap_or_else(|| "...".to_owned());
    let text = match unit.is_fortran() {
        true => format!("{}({range})", variable.name),
        false => format!("{}{}[{range}]", variable.name, "[0]".repeat(rank)),
    };
    Some(Inferred { text, action, extent })
}

/// The size of the elements behind a pointer or of an assumed-size array, and the rank of a C pointer's rows.
fn element_of(ty: Ty) -> Option<(i64, usize)> {
    let (Shape::Pointer(mut element) | Shape::Array { mut element, .. }) = ty.shape() else { return None };
    let mut rank = 0;
    while let Shape::Array { element: inner, ranges } = element.shape() {
        (element, rank) = (inner, rank + ranges.len());
    }
    Some((element.bytes().unwrap_or(1) as i64, rank))
}

/// The first element and how many there are, which is negative if the subscripts wrap.
pub fn section(
    symbolic: &Symbolic,
    found: &Bounds,
    element: i64,
    at: &Builder,
    source: &dyn Fn(Value) -> Source,
) -> Option<[Value; 2]> {
    let guards: Vec<Vec<Vec<Expr>>> = found
        .pieces
        .iter()
        .map(|each| each.guard.iter().map(|fact| vec![Expr::Poly(fact.clone())]).collect())
        .collect();
    let ends = found.pieces.iter().flat_map(|each| [&each.range.low, &each.range.high]);
    let exprs = guards.iter().flatten().chain(&symbolic.needs).flatten().chain(ends);
    let mut emitter = Emitter::new(symbolic, at, source, exprs);
    let (mut low, mut high) = (Value::i64(i64::MAX), Value::i64(i64::MIN));
    for (piece, guard) in found.pieces.iter().zip(&guards) {
        let counts = emitter.all_hold(guard)?;
        low = at.select(counts, smin(at, low, at.sext(emitter.expr(&piece.range.low)?, Type::i64())), low);
        high = at.select(counts, at.smax(high, at.sext(emitter.expr(&piece.range.high)?, Type::i64())), high);
    }
    let (zero, size) = (Value::i64(0), Value::i64(element));
    let floor = |bytes: Value| {
        let below = at.select(at.slt(bytes, zero), Value::i64(element - 1), zero);
        at.sdiv(at.sub(bytes, below), size)
    };
    let is_touched = at.slt(low, high);
    let first = at.select(is_touched, floor(low), zero);
    let count = at.select(is_touched, at.sub(floor(at.add(high, Value::i64(element - 1))), first), zero);
    let count = at.select(emitter.all_hold(&symbolic.needs)?, count, Value::i64(-1));
    Some([first, count])
}

/// A number of bytes as one of elements. With `rounding`, that many bytes are added and the rest is dropped.
fn in_elements(expr: &Expr, element: i64, rounding: Option<i64>) -> Option<Expr> {
    let each = |parts: &[Expr]| parts.iter().map(|part| in_elements(part, element, rounding)).collect::<Option<_>>();
    match expr {
        Expr::Poly(poly) => {
            let constant = poly.terms().find(|(_, factors)| factors.is_empty()).map_or(0, |(constant, _)| constant);
            let shift = rounding.map_or(0, |added| added - (constant + added).rem_euclid(element));
            (poly + shift).divide_exactly(&element.into()).map(Expr::Poly)
        }
        Expr::Min(parts) => each(parts).map(Expr::Min),
        Expr::Max(parts) => each(parts).map(Expr::Max),
        Expr::Sum(_) | Expr::Product(_) => None,
    }
}

/// The range as a clause would have it, if all that it depends on has a name.
fn spell(symbolic: &Symbolic, body: &Body, found: &Bounds, element: i64) -> Option<String> {
    const UNNAMED: &str = "?";
    let name = |symbol: Symbol| match symbolic.meaning(symbol) {
        Meaning::Number { value, .. } => body.input_of(*value).and_then(|input| input.name.clone()),
        _ => None,
    };
    let print = |expr: &Expr| expr.print(&|symbol| name(symbol).unwrap_or_else(|| UNNAMED.to_owned()));
    let hull = |mut ends: Vec<Expr>, many: fn(Vec<Expr>) -> Expr| {
        ends.dedup();
        if ends.len() == 1 { ends.remove(0) } else { many(ends) }
    };
    let low = hull(found.pieces.iter().map(|each| each.range.low.clone()).collect(), Expr::Min);
    let high = hull(found.pieces.iter().map(|each| each.range.high.clone()).collect(), Expr::Max);
    let (low, high) = (in_elements(&low, element, Some(0))?, in_elements(&high, element, Some(element - 1))?);
    let text = match (low.as_poly(), high.as_poly()) {
        (Some(low), _) if low.is_zero() => format!(":{}", print(&high)),
        _ if symbolic.region.aliases.unit.is_fortran() => {
            let first = low.as_poly().map(|low: &Poly| Expr::Poly(low + 1))?;
            format!("{}:{}", print(&first), print(&high))
        }
        (Some(first), Some(end)) => format!("{}:{}", print(&low), print(&Expr::Poly(end - first))),
        _ => format!("{0}:{1}-({0})", print(&low), print(&high)),
    };
    (!found.pieces.is_empty() && !text.contains(UNNAMED)).then_some(text)
}
