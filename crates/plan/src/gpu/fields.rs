//! Accesses to neighbouring fields of a structure, or elements of a short row, that one access can make together if
//! their array is aligned.

use crate::Optimisation;
use crate::nesting::Nesting;
use gangway_ir::nest::AccessId;
use gangway_ir::{Condition, Poly, Reference, Schedule};
use gangway_target::gpu::WIDEST_ACCESS;
use std::collections::{BTreeMap, BTreeSet};

const WIDEST: i64 = WIDEST_ACCESS as i64;
/// A version must save this many accesses, and a quarter of all.
const FEWEST_SAVED: usize = 3;

/// Accesses, each with its distance from an aligned address.
type Residues = Vec<(AccessId, u32)>;

/// With what it takes for them to lie so.
pub fn choose(nesting: Nesting, schedule: &Schedule) -> Option<(Residues, Vec<Condition>)> {
    let code = &nesting.kernel.code;
    let is_taken = |each: &Reference| {
        schedule.records.iter().flat_map(|it| it.stores.iter().chain(&it.loads)).any(|&(id, _)| id == each.id)
            || schedule.cached.iter().flat_map(|it| &it.loads).any(|&(id, _)| id == each.id)
            || schedule.chunks.iter().any(|it| each.access.within == Some(it.id))
    };
    let is_plain =
        |each: &Reference| each.is_common() && each.facts.is_number && !each.facts.is_atomic && !is_taken(each);
    // By what is known at launch, and then by the rest.
    let mut structures: BTreeMap<_, Vec<(AccessId, i64)>> = BTreeMap::new();
    for each in code.references().filter(is_plain) {
        let address = each.address();
        let terms = address.terms().map(|(scale, factors)| (scale, Poly::term(scale, factors)));
        let (fixed, moving): (Vec<_>, Vec<_>) = terms.partition(|(_, term)| code.is_known_at_launch(term));
        let sum = |terms: &[(i64, Poly)]| terms.iter().fold(Poly::default(), |sum, (_, term)| sum + term);
        let constant = address.coefficient_of(&[]);
        if !moving.is_empty() && moving.iter().all(|(scale, _)| scale % WIDEST == 0) {
            let key = (sum(&fixed) - constant, sum(&moving), each.facts.stretch, each.access.write);
            structures.entry(key).or_default().push((each.id, constant));
        }
    }
    let (mut accesses, mut starts, mut saved) = (Vec::new(), BTreeSet::new(), 0);
    for ((start, ..), fields) in structures {
        let distinct = |size: i64| BTreeSet::from_iter(fields.iter().map(|(_, it)| it.div_euclid(size))).len();
        if distinct(WIDEST) < distinct(1) {
            saved += distinct(1) - distinct(WIDEST);
            accesses.extend(fields.iter().map(|&(id, offset)| (id, offset.rem_euclid(WIDEST) as u32)));
            starts.insert(start);
        }
    }
    let pays = saved >= FEWEST_SAVED.max(code.references().filter(Reference::is_common).count() / 4);
    let guard = starts.into_iter().map(|start| Condition::MultipleOf(start, i64::from(WIDEST_ACCESS).into())).collect();
    (pays && nesting.allows(Optimisation::Widen) && nesting.kernel.routine.is_none()).then_some((accesses, guard))
}
