//! Arrays with bounds of their own, as Fortran's allocatables have. Each thread would multiply out the strides and the
//! origin of each, which is most of a short kernel's work and registers. The host does that once.

use crate::Optimisation;
use gangway_ir::nest::AccessId;
use gangway_ir::{Code, Kernel, Layout, Poly, Reference, Schedule, Symbol};
use std::collections::{BTreeMap, BTreeSet};

/// Fewer operations than this do not repay the words that each launch passes.
const FEWEST_SAVED: usize = 32;

/// An offset as a sum of products. The first factor of each is known at launch.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Offset {
    pub access: AccessId,
    pub terms: Vec<(Poly, Poly)>,
}

pub fn choose(kernel: &Kernel, disabled: &[Optimisation], schedule: &Schedule) -> Vec<Offset> {
    let code = &kernel.code;
    let is_staged = schedule.groups.iter().any(|group| matches!(group.layout, Layout::Staged(_)));
    if disabled.contains(&Optimisation::Strides) || kernel.routine.is_some() || is_staged {
        return Vec::new();
    }
    let offsets = Vec::from_iter(code.bases().flat_map(|array| of_array(code, code.references_to(array))));
    let factors = BTreeSet::from_iter(offsets.iter().flat_map(|each| &each.terms).map(|(factor, _)| factor));
    let operations = |factor: &Poly| factor.terms().map(|(_, symbols)| symbols.len()).sum::<usize>().saturating_sub(1);
    if factors.into_iter().map(operations).sum::<usize>() < FEWEST_SAVED { Vec::new() } else { offsets }
}

/// By the symbols that a term has from the kernel, what they are multiplied by.
fn coefficients(code: &Code, offset: &Poly) -> BTreeMap<Vec<Symbol>, Poly> {
    let mut coefficients: BTreeMap<Vec<Symbol>, Poly> = BTreeMap::new();
    for (scale, factors) in offset.terms() {
        let (fixed, moving): (Vec<Symbol>, Vec<Symbol>) =
            factors.iter().partition(|&&each| code.is_known_at_launch(&each.into()));
        let sum = coefficients.entry(moving).or_default();
        *sum = &*sum + Poly::term(scale, &fixed);
    }
    coefficients
}

/// Neighbours have one origin and differ in their subscripts, so that they are still seen to be neighbours.
fn of_array(code: &Code, mut accesses: Vec<Reference>) -> Vec<Offset> {
    accesses.retain(|each| each.is_common() && !each.facts.is_atomic);
    let known = accesses.iter().filter_map(|each| Some((each.id, each.access.offset.as_ref()?)));
    let parted = Vec::from_iter(known.filter(|(_, it)| !it.is_unknown()).map(|(id, it)| (id, coefficients(code, it))));
    let moving = parted.iter().flat_map(|(_, parts)| parts).filter(|(symbols, _)| !symbols.is_empty());
    let mut strides = Vec::from_iter(BTreeSet::from_iter(moving.map(|(_, coefficient)| coefficient.factor().1)));
    strides.retain(|each| each.as_constant().is_none());
    strides.sort_by_key(|each| std::cmp::Reverse(each.degree()));
    let mut first = None;
    let mut offset = |(access, mut parts): (AccessId, BTreeMap<Vec<Symbol>, Poly>)| {
        let fixed = parts.remove(&[][..]).unwrap_or_default();
        let origin: &Poly = first.get_or_insert_with(|| fixed.clone());
        let (mut terms, mut rest) = (BTreeMap::<Poly, Poly>::new(), fixed - origin);
        let mut add = |factor: Poly, multiple: Poly| {
            let sum = terms.entry(factor).or_default();
            *sum = &*sum + multiple;
        };
        for (symbols, coefficient) in parts {
            let (scale, stride) = coefficient.factor();
            add(stride, Poly::term(scale, &symbols));
        }
        for stride in &strides {
            let steps = rest.divide(stride).0.coefficient_of(&[]);
            rest = rest - stride * steps;
            add(stride.clone(), steps.into());
        }
        let start = rest + origin;
        let constant = start.coefficient_of(&[]);
        add(1.into(), constant.into());
        add(start - constant, 1.into());
        terms.retain(|factor, multiple| !factor.is_zero() && !multiple.is_zero());
        let is_exact = terms.iter().all(|(factor, multiple)| !factor.is_unknown() && !multiple.is_unknown());
        is_exact.then(|| Offset { access, terms: terms.into_iter().collect() })
    };
    parted.into_iter().filter_map(&mut offset).collect()
}
