//! Running ahead of a host that waits for a reduction in each step.
//!
//! The launches to come are taken to be those that have just been. A pass makes them all and spoils nothing, and each
//! that then really comes is handed its result. If another comes, the pass is dropped and those so far are run again.

use super::held::{self, Held};
use super::pass::{Outcome, Store};
use super::proof;
use crate::context::Work;
use crate::error::Result;
use gangway_abi::chain::Chain;
use std::collections::VecDeque;

const SLOT_BYTES: usize = size_of::<u64>();

/// The latest launches of a loop that a chain may run ahead of.
pub struct History {
    pub chain: &'static Chain,
    launches: VecDeque<Held>,
    /// Those seen since it began, or was last of use.
    idle: u64,
    pub was_of_use: bool,
}

pub struct Ahead {
    pub chain: &'static Chain,
    /// Their reductions go to `slots`.
    expected: Vec<Held>,
    pub slots: usize,
    pub outcome: Outcome,
}

impl History {
    pub fn new(chain: &'static Chain) -> Self {
        Self { chain, launches: VecDeque::new(), idle: 0, was_of_use: false }
    }

    /// False once it is clear that the launches do not repeat.
    pub fn add(&mut self, launch: &Held) -> bool {
        self.launches.push_back(launch.clone());
        if self.launches.len() as u64 > 2 * self.chain.period {
            self.launches.pop_front();
        }
        self.idle += 1;
        self.idle <= self.chain.link_count + 4 * self.chain.period
    }

    /// A whole chain's launches, if the latest are its first and repeat those before them.
    fn predict(&self, latest: &[Held]) -> Option<Vec<Held>> {
        let period = self.chain.period as usize;
        let first = self.launches.len().checked_sub(period + latest.len())?;
        let cycle = self.launches.range(first..first + period).cycle();
        let expected: Vec<Held> = cycle.take(self.chain.link_count as usize).cloned().collect();
        let repeats = latest.iter().zip(&expected).all(|(launch, expected)| launch.is_like(expected));
        let can_answer = expected.iter().all(Held::has_lent_results);
        (repeats && can_answer && held::agreeing(self.chain, &expected) == expected.len()).then_some(expected)
    }

    /// Gives `None` if the held launches are not known to repeat, or cannot be fused.
    pub fn run_ahead(&mut self, work: &Work, store: &mut Store, held: &[Held]) -> Result<Option<Ahead>> {
        let (chain, Some(mut expected)) = (self.chain, self.predict(held)) else { return Ok(None) };
        let Some(proof) = proof::prove(chain, &expected) else { return Ok(None) };
        let results = expected.iter().map(|launch| launch.stage.result_count as usize).sum::<usize>();
        let slots = work.device().allocate_slot(results * SLOT_BYTES)?;
        let mut places = (slots..).step_by(SLOT_BYTES);
        // SAFETY: the host can reach slots, and there is one for each result.
        expected.iter_mut().for_each(|launch| unsafe { launch.reduce_into(&mut places) });
        let Some(outcome) = store.run(work, chain, &expected, &proof, held.len())? else {
            return work.device().free_slot(slots).map(|()| None);
        };
        (self.idle, self.was_of_use) = (0, true);
        work.device().wait(work.queue).map(|()| Some(Ahead { chain, expected, slots, outcome }))
    }
}

impl Ahead {
    /// If a launch is the one that was expected in this place: gives it its results, and itself in the form to run again.
    pub fn answer(&self, place: usize, launch: &Held) -> Option<Held> {
        let expected = self.expected.get(place).filter(|expected| expected.is_like(launch))?;
        // SAFETY: the pass has finished, and the launch's construct has not.
        unsafe { launch.take_results(expected) };
        Some(expected.clone())
    }
}
