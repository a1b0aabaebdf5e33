//! Loads that go ahead of earlier stores. The assembler is told nothing of aliases, so a thread would otherwise wait
//! for memory once in each statement.

use crate::Optimisation;
use crate::nesting::Nesting;
use gangway_ir::{Code, EarlyLoad, Poly, Reference, Schedule};
use std::collections::BTreeSet;

/// What the loads that pass one run of stores may hold: 64 registers.
const MOST_BYTES: u32 = 256;
/// How far back a load looks.
const MOST_PASSED: usize = 200;
/// A version with more tests than this, or that moves fewer loads for them, is not worth having.
const MOST_TESTS: usize = 48;
const FEWEST_GAINED: usize = 3;

/// Sets the loads that are certain to be free. Gives a better choice, if there is one, with what must not be negative
/// for it: the planes of a Fortran array are apart only if they are not empty.
pub fn choose(nesting: Nesting, schedule: &mut Schedule, may_test: bool) -> Option<(Vec<EarlyLoad>, BTreeSet<Poly>)> {
    let width = schedule.groups.iter().map(|group| group.width() as u32).max().unwrap_or(1);
    let orderer = |may_test| Orderer { code: &nesting.kernel.code, may_test, width, tests: BTreeSet::new() };
    nesting.allows(Optimisation::Ahead).then_some(())?;
    schedule.early_loads = orderer(false).loads();
    let mut testing = Some(orderer(true)).filter(|_| may_test)?;
    let loads = testing.loads();
    (loads.len() >= schedule.early_loads.len() + FEWEST_GAINED && testing.tests.len() <= MOST_TESTS)
        .then_some((loads, testing.tests))
}

struct Orderer<'a> {
    code: &'a Code,
    may_test: bool,
    /// How many iterations a thread runs side by side.
    width: u32,
    tests: BTreeSet<Poly>,
}

impl Orderer<'_> {
    fn loads(&mut self) -> Vec<EarlyLoad> {
        let code = self.code;
        let all: Vec<(Reference, Poly)> = code.references().map(|each| (each, each.address())).collect();
        let (mut loads, mut floor, mut held) = (Vec::new(), 0, 0);
        for (index, (load, address)) in all.iter().enumerate() {
            if load.facts.stretch != all[floor].0.facts.stretch {
                (floor, held) = (index, 0);
            }
            if load.access.write || load.facts.is_atomic || load.facts.is_unchanging || !load.is_common() {
                continue;
            }
            let earlier = all[..index].iter().rev().take_while(|(each, _)| each.facts.stretch == load.facts.stretch);
            let (mut choice, mut tests) = (None, Vec::new());
            for (other, theirs) in earlier.take(MOST_PASSED) {
                let gap = (other.access.base == load.access.base).then(|| address - theirs);
                if gap.as_ref().is_some_and(Poly::is_zero) && other.access.bytes == load.access.bytes {
                    if !other.facts.is_atomic {
                        choice = Some(EarlyLoad::Repeats { load: load.id, earlier: other.id });
                    }
                    break;
                } else if other.access.write {
                    let Some(test) = self.apart(*load, *other, gap) else { break };
                    tests.extend(test);
                    if other.id.0 >= floor && other.is_common() {
                        choice = Some(EarlyLoad::Before { load: load.id, store: other.id });
                    }
                }
            }
            let Some(choice) = choice else { continue };
            self.tests.extend(tests);
            loads.push(choice);
            held += if matches!(choice, EarlyLoad::Before { .. }) { load.access.bytes * self.width } else { 0 };
            if held >= MOST_BYTES {
                (floor, held) = (index, 0);
            }
        }
        loads
    }

    /// `None` if the two may share a byte; else what must not be negative for them not to, if anything.
    fn apart(&self, load: Reference, store: Reference, gap: Option<Poly>) -> Option<Option<Poly>> {
        let Some(gap) = gap else {
            return (!self.code.may_overlap(load.access.base, store.access.base)).then_some(None);
        };
        let leading = gap.terms().max_by_key(|(_, factors)| factors.len())?.0;
        let spare = if leading > 0 { gap - i64::from(store.access.bytes) } else { -gap - i64::from(load.access.bytes) };
        match spare.as_constant() {
            Some(spare) => (spare >= 0).then_some(None),
            None => (self.may_test && self.code.is_known_at_launch(&spare)).then_some(Some(spare)),
        }
    }
}
