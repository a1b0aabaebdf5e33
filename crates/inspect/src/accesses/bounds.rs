//! The section and direction for a pointer that no clause names.
//!
//! A section is inferred only if the construct touches its first and last element for certain, so a copy never
//! reaches memory that the program does not own.

use super::emit::{Emitter, smin};
use super::nest::Accesses;
use super::region::Region;
use super::symbolic::{Meaning, Symbolic};
use crate::code::effects::{Touch, touches};
use crate::code::memory::{Uses, roots_of};
use crate::code::model::{Body, Extent, Input};
use crate::code::recompute::Source;
use crate::code::reduction::ACCUMULATOR;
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

/// Works out at `at`, on the host, what a construct touches behind its pointers.
pub struct Ranges<'a> {
    /// All of the body.
    pub region: &'a Region<'a>,
    pub body: &'a Body,
    pub at: &'a Builder,
    /// Whether the host has the value that the construct will see.
    pub is_current: &'a dyn Fn(&Input) -> bool,
    /// The size of an element of each accumulator, by its key.
    pub reduced_bytes: &'a [i64],
}

impl<'a> Ranges<'a> {
    /// All accesses through a pointer, if all can be seen.
    pub fn touches(&self, pointer: Value) -> Option<Vec<Touch>> {
        let (uses, mut all) = (Uses::of(pointer), Vec::new());
        (!uses.merged).then_some(())?;
        for &access in uses.reads.iter().chain(&uses.writes) {
            all.extend(touches(self.region.aliases.unit.module, access)?);
        }
        for instruction in uses.escapes {
            let key = instruction.calls(ACCUMULATOR).then(|| instruction.operand(2).as_int())??;
            let size = Value::i64(*self.reduced_bytes.get(key as usize)?);
            let (address, count) =
                (instruction.operand(0), Builder::before(instruction).mul(instruction.operand(1), size));
            all.extend([false, true].map(|write| Touch { instruction, address, bytes: 1, count, write }));
        }
        all.retain(|touch| roots_of(touch.address) == [pointer]);
        Some(all)
    }

    /// The bounds of some accesses through a pointer, if their first and last bytes are touched for certain.
    pub fn exact(&self, pointer: Value, touches: Vec<Touch>) -> Option<(Accesses<'a>, Bounds)> {
        let mut accesses = Accesses::new(self.region, touches);
        if !bounds(&accesses.symbolic.nest, Base(0))?.exact {
            super::guards::narrow(&mut accesses);
        }
        let found = bounds(&accesses.symbolic.nest, Base(0)).filter(|it| it.exact && accesses.bases == [pointer])?;
        Some((accesses, found))
    }

    /// As [`section`].
    pub fn section(&self, accesses: &Accesses, found: &Bounds, element: i64) -> Option<[Value; 2]> {
        let source = |value: Value| match self.body.input_of(value) {
            Some(input) if !(self.is_current)(input) => Source::Unavailable,
            Some(input) if value.ty().is_pointer() => input.object.map_or(Source::Unavailable, Source::Ready),
            Some(input) => Source::Ready(input.value),
            None if value.is_instruction() => Source::Repeated,
            None => Source::Ready(value),
        };
        section(&accesses.symbolic, found, element, self.at, &source)
    }
}

/// `pointer` is the body's value for `variable`. With `leads_to_mapped`, clauses map what the pointers in its data lead to.
pub fn infer(ranges: &Ranges, pointer: Value, variable: &Variable, leads_to_mapped: bool) -> Option<Inferred> {
    let (unit, body, (element, rank)) = (ranges.region.aliases.unit, ranges.body, element_of(variable.ty)?);
    let mut own = ranges.touches(pointer)?;
    if own.iter().any(|it| it.instruction.is_load() && it.instruction.ty().is_pointer()) {
        // What a pointer in the data points to would stay behind.
        leads_to_mapped.then_some(())?;
        // One member that is surely used shows that its whole element is there.
        for touch in &mut own {
            let steps = std::iter::successors(Some(touch.address), |step| step.is_gep().then(|| step.operand(0)));
            let first = steps.take_while(|step| step.is_gep()).last();
            let is_element =
                |step: &Value| step.operand_count() == 2 && unit.module.size_of(step.indexed_type()) as i64 == element;
            if let Some(address) = first.filter(is_element).filter(|_| touch.count.as_int() == Some(1)) {
                (touch.address, touch.bytes) = (address, element as u64);
            }
        }
    }
    let (accesses, found) = ranges.exact(pointer, own)?;
    let (symbolic, [first, count]) = (&accesses.symbolic, ranges.section(&accesses, &found, element)?);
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
