//! Private arrays of which one iteration uses only a column, or only one element at a time.

use crate::Optimisation;
use gangway_directives::LoopMode::Seq;
use gangway_ir::nest::{AccessId, Base, LoopId};
use gangway_ir::{Code, Kernel, Poly, Reference, Storage};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Compaction {
    pub array: Base,
    /// `None` if one element is left.
    pub column: Option<Column>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Column {
    /// The loop whose iterations have one each.
    pub owner: LoopId,
    /// The bytes from one of its elements to the next, and how many there are; `None` for as many as the array has
    /// room for.
    pub pitch: Poly,
    pub length: Option<Poly>,
    /// Each access is at `start` plus this many pitches, which count from the column's own start if that is zero.
    pub start: Poly,
    pub rows: Vec<(AccessId, Poly)>,
}

/// Offsets that differ by multiples of one pitch.
pub(super) struct Rows {
    /// `None` if they are all the same.
    pub pitch: Option<Poly>,
    pub start: Poly,
    pub rows: Vec<Poly>,
}

/// The ways to write `offsets` so that the pitch and the start vary with none of the `moving` loops.
pub(super) fn rows(code: &Code, offsets: &[Poly], moving: &[LoopId]) -> Vec<Rows> {
    let is_fixed = |poly: &Poly| !poly.is_unknown() && moving.iter().all(|&id| !code.varies(poly, id));
    if offsets.iter().all(|each| *each == offsets[0] && is_fixed(each)) {
        return vec![Rows { pitch: None, start: offsets[0].clone(), rows: Vec::new() }];
    }
    let slopes = offsets.iter().flat_map(|offset| {
        let moves = offset.symbols().filter(|&symbol| moving.iter().any(|&id| code.symbol_varies(symbol, id)));
        moves.filter_map(|symbol| offset.slope(symbol))
    });
    let candidates = slopes.chain(offsets.iter().map(|each| each - &offsets[0])).filter(is_fixed);
    let mut pitches: Vec<Poly> = candidates.filter_map(|it| Some(&it * it.terms().next()?.0.signum())).collect();
    pitches.sort();
    pitches.dedup();
    let split = |pitch: Poly| {
        let divide = |offset: &Poly| {
            let (row, start) = offset.divide(&pitch);
            let whole = pitch.as_constant().map_or(0, |pitch| start.coefficient_of(&[]).div_euclid(pitch));
            (row + whole, start - &pitch * whole)
        };
        let (rows, starts): (Vec<Poly>, Vec<Poly>) = offsets.iter().map(divide).unzip();
        let is_common = starts.iter().all(|each| *each == starts[0]) && is_fixed(&starts[0]);
        is_common.then(|| Rows { start: starts[0].clone(), rows, pitch: Some(pitch.clone()) })
    };
    pitches.into_iter().filter_map(split).collect()
}

/// `is_merged` says that the guard of [`super::columns`] holds, which makes pitches positive.
pub fn choose(kernel: &Kernel, disabled: &[Optimisation], is_merged: bool) -> Vec<Compaction> {
    let arrays = kernel.code.bases().filter(|_| !disabled.contains(&Optimisation::Compact));
    arrays.filter_map(|array| compact(kernel, array, is_merged)).collect()
}

/// Whether each iteration of a loop uses one element, which it writes first.
fn is_scalar_in(code: &Code, within: LoopId, references: &[Reference]) -> bool {
    let first = references[0].access;
    let is_set = first.write && !first.conditional && first.within == Some(within) && code.trips(within).is_some();
    is_set && references.iter().all(|each| (&each.access.offset, each.access.bytes) == (&first.offset, first.bytes))
}

/// The parallel loop each of whose iterations starts afresh with the arrays that are only used in this loop.
pub(super) fn owner_of(kernel: &Kernel, within: LoopId) -> Option<LoopId> {
    // A sequential loop around the owner could hand values from one of its runs to the next.
    let chain = kernel.code.nest.chain(Some(within));
    let depth = chain.iter().rposition(|&id| kernel.parallel(id).is_some())?;
    let is_parallel = |&id: &LoopId| kernel.parallel(id).is_some_and(|index| kernel.loops[index].gpu.mode != Some(Seq));
    (chain[..=depth].iter().all(is_parallel) && kernel.has_one_gang != Some(true)).then_some(chain[depth])
}

fn compact(kernel: &Kernel, array: Base, is_merged: bool) -> Option<Compaction> {
    let (code, references) = (&kernel.code, kernel.code.references_to(array));
    let (element, described) = (references[0].access.bytes, references[0].array);
    let Storage::Private { within: Some(within), .. } = described.storage else { return None };
    let bytes = described.plain_bytes.as_ref().filter(|bytes| bytes.as_constant() != Some(element.into()))?;
    let offsets: Vec<Poly> = references.iter().map(|each| each.access.offset.clone()).collect::<Option<_>>()?;
    let is_indexed = offsets.iter().any(|offset| offset.as_constant().is_none());
    (is_indexed && references.iter().all(|each| each.access.bytes == element)).then_some(())?;
    if is_scalar_in(code, within, &references) {
        return Some(Compaction { array, column: None });
    }

    let owner = owner_of(kernel, within)?;
    let inner: Vec<LoopId> = code.loop_ids().filter(|&id| code.is_within(code.parent(id), owner)).collect();
    let fitting = |Rows { pitch, start, rows }: Rows| {
        let Some(pitch) = pitch else { return Some(Compaction { array, column: None }) };
        // A pitch that divides the size is not zero.
        let length = bytes.divide_exactly(&pitch);
        ((length.is_some() || is_merged) && pitch.as_constant().is_none_or(|it| it > element.into())).then_some(())?;
        pitch.divide_exactly(&Poly::constant(element.into()))?;
        // Constant subscripts let the column be registers.
        let constants: Option<Vec<i64>> = rows.iter().map(Poly::as_constant).collect();
        let range = constants.and_then(|all| all.iter().copied().min().zip(all.iter().copied().max()));
        let (start, length, least) =
            range.map_or((start, length, 0), |(low, high)| (0.into(), Some((high - low + 1).into()), low));
        let rows = references.iter().zip(rows).map(|(each, row)| (each.id, row - least)).collect();
        Some(Compaction { array, column: Some(Column { owner, pitch, length, start, rows }) })
    };
    rows(code, &offsets, &inner).into_iter().filter(|it| code.varies(&it.start, owner)).find_map(fitting)
}
