//! Reasoning about inequalities by Fourier-Motzkin elimination, rounded to integers.
//!
//! Each product of symbols counts as a variable of its own. That, and dropping a row that overflows or is one too
//! many, only forgets constraints: a contradiction that is found is real, and a projection is never too small.

use std::collections::BTreeMap;

use super::{Loop, Poly, Symbol};
use gangway_ir::poly::gcd;

/// Elimination can square the number of rows at each step.
const MAX_ROWS: usize = 256;

/// Polynomials that are all at least zero.
#[derive(Clone, Debug, Default)]
pub(super) struct Facts(Vec<Poly>);

impl Facts {
    pub fn of(facts: impl IntoIterator<Item = Poly>) -> Self {
        Self(facts.into_iter().collect())
    }

    pub fn assume(&mut self, fact: Poly) {
        self.0.push(fact);
    }

    pub fn assume_between(&mut self, value: &Poly, low: i64, high: i64) {
        self.0.extend([value - low, -value + high]);
    }

    /// Assumes that each counter is within its range.
    pub fn enter(&mut self, loops: &[Loop]) {
        for each in loops {
            self.assume(each.counter.into());
            self.0.extend(each.trips.as_ref().map(|trips| trips - each.counter - 1));
        }
    }

    /// False if the facts contradict `fact >= 0`.
    pub fn allow(&self, fact: &Poly) -> bool {
        System::new(self.0.iter().chain([fact])).eliminate(&|_| true).is_some()
    }

    pub fn are_consistent(&self) -> bool {
        self.project(&|_| true).is_some()
    }

    /// True if `claim >= 0` follows.
    pub fn prove(&self, claim: &Poly) -> bool {
        if claim.is_unknown() {
            return false;
        }
        if let Some(value) = claim.as_constant() {
            return value >= 0;
        }
        let follows = |claim: &Poly| !self.allow(&(-claim - 1));
        let is_sum_of_nonnegatives = || {
            claim.terms().all(|(coefficient, _)| coefficient > 0) && claim.symbols().all(|each| follows(&each.into()))
        };
        follows(claim) || claim.degree() > 1 && is_sum_of_nonnegatives()
    }

    /// What follows without the `hidden` symbols, or `None` for a contradiction.
    pub fn project(&self, hidden: &dyn Fn(Symbol) -> bool) -> Option<Vec<Poly>> {
        System::new(self.0.iter()).eliminate(hidden)
    }
}

/// Rows `coefficients . columns + constant >= 0`, keyed by their coefficients so that only the tightest is kept.
struct System<'a> {
    columns: Vec<&'a [Symbol]>,
    rows: BTreeMap<Vec<i64>, i64>,
    contradictory: bool,
}

impl<'a> System<'a> {
    fn new(facts: impl Iterator<Item = &'a Poly> + Clone) -> Self {
        let products = facts.clone().flat_map(Poly::terms).map(|(_, factors)| factors);
        let mut columns: Vec<&[Symbol]> = products.filter(|factors| !factors.is_empty()).collect();
        columns.sort_unstable();
        columns.dedup();
        let mut system = Self { columns, rows: BTreeMap::new(), contradictory: false };
        for fact in facts {
            let (mut row, mut constant) = (vec![0; system.columns.len()], 0);
            for (coefficient, factors) in fact.terms() {
                match system.columns.binary_search(&factors) {
                    Ok(column) => row[column] = coefficient,
                    Err(_) => constant = coefficient,
                }
            }
            system.insert(row, constant);
        }
        system
    }

    fn insert(&mut self, mut row: Vec<i64>, constant: i64) {
        let divisor = row.iter().fold(0, |divisor, &coefficient| gcd(divisor, coefficient));
        if divisor == 0 {
            self.contradictory |= constant < 0;
        } else if self.rows.len() < MAX_ROWS {
            row.iter_mut().for_each(|coefficient| *coefficient /= divisor);
            let known = self.rows.entry(row).or_insert(i64::MAX);
            *known = constant.div_euclid(divisor).min(*known);
        }
    }

    fn eliminate(mut self, hidden: &dyn Fn(Symbol) -> bool) -> Option<Vec<Poly>> {
        let is_hidden = |column: &usize| self.columns[*column].iter().any(|&symbol| hidden(symbol));
        let mut pending: Vec<usize> = (0..self.columns.len()).filter(is_hidden).collect();
        while !self.contradictory {
            let Some(next) = (0..pending.len()).min_by_key(|&index| self.cost(pending[index])) else {
                return Some(self.rows.iter().map(|(row, &constant)| self.poly(row, constant)).collect());
            };
            self.eliminate_column(pending.swap_remove(next));
        }
        None
    }

    /// Small coefficients go first, because rounding then still sees the large ones.
    fn cost(&self, column: usize) -> (i64, usize) {
        let coefficients = || self.rows.keys().map(|row| row[column]);
        let count = |sign| coefficients().filter(|coefficient| coefficient.signum() == sign).count();
        (coefficients().map(i64::abs).max().unwrap_or(0), count(1) * count(-1))
    }

    fn eliminate_column(&mut self, column: usize) {
        let involved: Vec<(Vec<i64>, i64)> = self.rows.extract_if(.., |row, _| row[column] != 0).collect();
        for (lower, lower_constant) in involved.iter().filter(|(row, _)| row[column] > 0) {
            for (upper, upper_constant) in involved.iter().filter(|(row, _)| row[column] < 0) {
                let combine = |a: i64, b: i64| {
                    let sum = a.checked_mul(-upper[column])?.checked_add(b.checked_mul(lower[column])?)?;
                    (sum != i64::MIN).then_some(sum)
                };
                let row: Option<Vec<i64>> = lower.iter().zip(upper).map(|(&a, &b)| combine(a, b)).collect();
                if let Some((row, constant)) = row.zip(combine(*lower_constant, *upper_constant)) {
                    self.insert(row, constant);
                }
            }
        }
    }

    fn poly(&self, row: &[i64], constant: i64) -> Poly {
        let terms = row.iter().zip(&self.columns).map(|(&coefficient, factors)| Poly::term(coefficient, factors));
        terms.fold(constant.into(), |sum, term| sum + term)
    }
}
