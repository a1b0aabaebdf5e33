//! Chains: holding launches back until they match a fused kernel, or are seen not to.
//!
//! Held launches go out when the host could notice. Second buffers and unstored work arrays outlast that, since only the
//! runtime can look at the device's memory, and it settles them first.

mod account;
mod ahead;
mod ghosts;
mod held;
mod mirrors;
mod pass;
mod proof;
mod structures;

use crate::context::{Context, Work};
use crate::device::{Kind, Queue, Request};
use crate::error::{Origin, Result};
use crate::settings;
use ahead::{Ahead, History};
use gangway_abi::chain::{Chain, Stage};
use gangway_abi::kernel::traits;
pub use held::Argument;
use held::Held;
use pass::Store;
use std::ops::Range;
use std::sync::OnceLock;
pub use structures::Value;

/// The emulator has no cache, and takes small grids so that tests are quick.
const FEWEST_EMULATED_CELLS: usize = 8192;

/// What the host's wait for one queue costs ahead of work on another, as the bytes that memory moves in that time.
const QUEUE_CHANGE_BYTES: i64 = 16 << 20;

/// `GW_CHAIN_CELLS`
static FEWEST_CELLS: OnceLock<Option<usize>> = OnceLock::new();

pub struct Chains {
    /// That of all that is held, mirrored or owed.
    queue: Option<(&'static Context, Queue)>,
    held: Vec<Held>,
    store: Store,
    history: Option<History>,
    /// A pass that has made the held launches, and more.
    ahead: Option<Ahead>,
}

// SAFETY: the pointers are to constants of the program, or are never followed.
unsafe impl Send for Chains {}

/// What a launch's construct allows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Leeway {
    /// The kernel must be launched as it is.
    None,
    /// The host waits for it, but it may end a chain.
    Fuse,
    Hold,
}

fn stage_of(request: &Request) -> Option<&'static Stage> {
    // SAFETY: a launch's stage is null or a constant of the program.
    unsafe { request.launch.stage.as_ref() }.filter(|_| request.launch.in_order == 0)
}

/// Whether a launch is the first link of some chain.
pub fn starts_any(request: &Request) -> bool {
    stage_of(request).is_some_and(|stage| held::chains(stage).next().is_some())
}

/// Likewise, on a grid that is large enough.
pub fn may_start(work: &Work, request: &Request, members: &[Value]) -> Result<bool> {
    let Some(stage) = stage_of(request).filter(|_| starts_any(request)) else { return Ok(false) };
    if FEWEST_CELLS.get().is_none() {
        let setting = settings::number(&["GW_CHAIN_CELLS"], 1)?;
        FEWEST_CELLS.get_or_init(|| setting);
    }
    // SAFETY: the block is that of the stage's kernel.
    let cells = unsafe { held::cells(stage, &held::block(request, members)) };
    Ok(held::chains(stage).any(|chain| is_large(work, chain, cells)))
}

fn is_large(work: &Work, chain: &Chain, cells: usize) -> bool {
    let usual = match work.context.id.kind {
        Kind::Emu if crate::profiler::emulated_gpu().is_none() => FEWEST_EMULATED_CELLS,
        _ => (chain.fewest_cells * (work.device().traits() & traits::MULTIPROCESSORS)) as usize,
    };
    cells >= chosen_cells().unwrap_or(usual)
}

fn chosen_cells() -> Option<usize> {
    FEWEST_CELLS.get().copied().flatten()
}

impl Chains {
    pub const fn new() -> Self {
        Self { queue: None, held: Vec::new(), store: Store::new(), history: None, ahead: None }
    }

    pub fn holds_launches(&self) -> bool {
        !self.held.is_empty()
    }

    pub fn is_empty(&self) -> bool {
        self.held.is_empty() && self.store.is_empty() && self.history.is_none()
    }

    /// Whether the launches that are held are asynchronous.
    pub fn is_queued(&self) -> bool {
        self.queue.is_some_and(|(_, queue)| queue != Queue::Sync)
    }

    pub fn knows_structures(&self) -> bool {
        self.store.structures.are_known()
    }

    pub fn rests_from_reading(&mut self) -> bool {
        self.store.structures.rests()
    }

    /// Some bytes of a structure, if they have been read.
    pub fn known(&mut self, work: &Work, range: &Range<usize>) -> Result<Option<Vec<u8>>> {
        self.move_to(work).map(|()| self.store.structures.get(range).map(<[u8]>::to_vec))
    }

    /// Reads them from their device copy, unless that is not as the program would have left it.
    pub fn read(&mut self, work: &Work, range: &Range<usize>, copy: &Range<usize>) -> Result<Option<Vec<u8>>> {
        let is_written = self
            .held
            .iter()
            .flat_map(|launch| &launch.arguments)
            .any(|it| it.is_written && proof::overlap(&it.array, copy));
        if is_written || self.ahead.is_some() || !self.store.is_in_place(copy) {
            return Ok(None);
        }
        self.store.structures.read(work, range, copy).and_then(|()| self.known(work, range))
    }

    /// Whether the launches that are held need no guard, since the program's clocks ask for them.
    pub fn waits_for_clock(&self) -> bool {
        self.held.first().is_some_and(|first| !first.stage.linked.is_null())
    }

    /// Second buffers and debts stay through a change of queue, since all that has been done with them is then waited for.
    fn move_to(&mut self, work: &Work) -> Result {
        if !self.is_on(work.context) {
            self.settle()?;
        } else if let Some(own) = self.work().filter(|own| own.queue != work.queue) {
            self.stop_watching();
            if self.holds_launches() || !self.store.is_empty() {
                self.drain(&own)?;
                // The source waits for synchronous work too. Tests ask for chains on grids that could repay no wait.
                let is_delay = matches!(own.queue, Queue::Async(queue) if !own.device().is_idle(queue)?);
                own.device().wait(own.queue)?;
                self.store.charge(if is_delay && chosen_cells().is_none() { QUEUE_CHANGE_BYTES } else { 0 });
            }
        }
        self.queue = Some((work.context, work.queue));
        Ok(())
    }

    /// Hands over the launches that use a device copy, and goes to the queue on which something else is about to.
    /// False if that needs nothing of chains.
    fn approach(&mut self, work: &Work, array: &Range<usize>, is_written: bool) -> Result<bool> {
        if is_written {
            self.store.structures.note_write(array);
        }
        let mut arguments = self.held.iter().flat_map(|launch| &launch.arguments);
        let is_held = self.ahead.is_some() || arguments.any(|each| proof::overlap(&each.array, array));
        let is_involved = is_held || self.store.involves(array) || self.store.structures.is_led(array);
        if is_involved {
            self.move_to(work)?;
            if is_held {
                self.drain(work)?;
            }
            self.store.structures.restore(work, |address| array.contains(&address))?;
        }
        Ok(is_involved)
    }

    /// Ahead of a copy between the host and a device copy. Gives what to add, wrapping, to its addresses.
    pub fn open(&mut self, work: &Work, array: &Range<usize>, is_written: bool) -> Result<usize> {
        if self.approach(work, array, is_written)? { self.store.open(work, array, is_written) } else { Ok(0) }
    }

    /// Ahead of freeing a device copy. True if work that uses it may have been queued.
    pub fn discard(&mut self, work: &Work, array: &Range<usize>) -> Result<bool> {
        let is_involved = self.approach(work, array, true)?;
        if is_involved && !self.store.discard(work, array)? {
            self.settle()?;
        }
        Ok(is_involved)
    }

    pub fn is_on(&self, context: &Context) -> bool {
        self.queue.is_some_and(|(own, _)| std::ptr::eq(own, context))
    }

    fn work(&self) -> Option<Work> {
        self.queue.filter(|_| !self.is_empty()).map(|(context, queue)| context.work(Origin::Routine("chain"), queue))
    }

    /// Hands over all that is held, and waits for it unless it is asynchronous.
    pub fn flush(&mut self) -> Result {
        let Some(mut work) = self.work().filter(|_| self.holds_launches()) else { return Ok(()) };
        work.in_flight = true;
        self.drain(&work).and_then(|()| work.finish())
    }

    /// Returns with all work done, and every array whole and in its place.
    pub fn settle(&mut self) -> Result {
        if let Some(work) = self.work() {
            self.stop_watching();
            if self.holds_launches() || !self.store.is_empty() {
                self.drain(&work).and_then(|()| self.store.settle(&work))?;
            }
        }
        self.store.structures.forget();
        Ok(())
    }

    /// Whether a launch is for [`Self::take`].
    pub fn wants(&mut self, request: &Request, may_start: bool) -> bool {
        let mut is_awake = false;
        for chain in stage_of(request).into_iter().flat_map(held::chains) {
            let account = self.store.account(chain);
            account.pass_by();
            is_awake |= !account.is_resting() && chain.is_probe == 0;
        }
        may_start && is_awake || !self.is_empty()
    }

    /// Takes a launch, and gets the request's parameters ready. False if the kernel need not be launched. It `is_watched`
    /// if a guard or a clock is going to ask for it.
    pub fn take(
        &mut self,
        work: &Work,
        request: &Request,
        (members, arguments): (&[Value], Vec<Argument>),
        (leeway, is_watched): (Leeway, bool),
    ) -> Result<bool> {
        self.move_to(work)?;
        arguments.iter().filter(|each| each.is_written).for_each(|each| self.store.structures.note_write(&each.array));
        let Some(stage) = stage_of(request).filter(|_| leeway != Leeway::None) else {
            self.stop_watching();
            self.drain(work)?;
            return self.store.prepare(work, request.parameters, &arguments).map(|()| true);
        };
        let launches: Vec<Held> =
            held::stages(stage).map(|stage| Held::of(stage, request, members, arguments.clone())).collect();
        launches.iter().for_each(|launch| self.watch(work, launch));
        let may_wait = |chains: &Self| is_watched || chains.waits_for_clock();
        if self.are_answered(work, &launches)? {
            return if may_wait(self) { Ok(false) } else { self.drain(work).map(|()| false) };
        }
        self.held.extend(launches);
        if leeway == Leeway::Hold && stage.result_count == 0 {
            while self.holds_launches() && !(may_wait(self) && self.may_grow(work, self.held.len())) {
                self.release_first(work)?;
            }
        } else if !(may_wait(self) && (self.run_ahead(work)? || self.probe(work)?)) {
            self.drain(work)?;
        }
        Ok(false)
    }

    fn watch(&mut self, work: &Work, launch: &Held) {
        if self.history.is_none() && work.queue == Queue::Sync {
            let mut chains = held::chains(launch.stage);
            let chain = chains.find(|chain| chain.period > 0 && !self.store.account(chain).is_resting());
            self.history = chain.filter(|chain| is_large(work, chain, launch.cells())).map(History::new);
        }
        if let Some(history) = &mut self.history {
            let is_promising = history.add(launch);
            history.was_of_use &= is_promising;
            if !is_promising || self.store.account(history.chain).is_resting() {
                self.stop_watching();
            }
        }
    }

    fn stop_watching(&mut self) {
        if let Some(history) = self.history.take().filter(|history| !history.was_of_use) {
            self.store.account(history.chain).fail();
        }
    }

    /// Whether the pass that ran ahead has made the stages of this launch. If it made others, that is undone.
    fn are_answered(&mut self, work: &Work, stages: &[Held]) -> Result<bool> {
        let Some(ahead) = &self.ahead else { return Ok(false) };
        let answers = stages.iter().zip(self.held.len()..).map(|(stage, place)| ahead.answer(place, stage));
        let Some(again) = answers.collect::<Option<Vec<Held>>>() else { return self.drain(work).map(|()| false) };
        self.held.extend(again);
        if let Some(ahead) = self.ahead.take_if(|ahead| ahead.chain.link_count == self.held.len() as u64) {
            self.held.clear();
            self.store.accept(ahead.outcome);
            work.device().free_slot(ahead.slots)?;
        }
        Ok(true)
    }

    /// Answers the last launch's reductions from a pass that makes the held launches and those likely to follow.
    fn run_ahead(&mut self, work: &Work) -> Result<bool> {
        let Some(history) = self.history.as_mut().filter(|_| work.device().queues().is_empty()) else {
            return Ok(false);
        };
        self.ahead = history.run_ahead(work, &mut self.store, &self.held)?;
        let Some(last) = self.held.pop_if(|_| self.ahead.is_some()) else { return Ok(false) };
        let is_answered = self.are_answered(work, std::slice::from_ref(&last))?;
        self.held.extend((!is_answered).then_some(last));
        Ok(is_answered)
    }

    /// The chains that start with the first held launch, each with how many of the launches fit it.
    fn candidates(&mut self, work: &Work) -> Vec<(&'static Chain, usize)> {
        let mut chains = Vec::from_iter(held::chains(self.held[0].stage));
        let cells = if chains.is_empty() { 0 } else { self.held[0].cells() };
        chains.retain(|chain| !self.store.account(chain).is_resting() && is_large(work, chain, cells));
        chains.into_iter().map(|chain| (chain, held::agreeing(chain, &self.held))).collect()
    }

    /// Whether the first `count` held launches start a longer chain.
    fn may_grow(&mut self, work: &Work, count: usize) -> bool {
        let mut chains = self.candidates(work).into_iter();
        chains.any(|(chain, fitting)| chain.is_probe == 0 && fitting >= count && chain.link_count as usize > count)
    }

    /// Answers the last launch's reductions and leaves the others held, if they are likely to become a chain.
    fn probe(&mut self, work: &Work) -> Result<bool> {
        let count = self.held.len();
        let is_it = |&(chain, fitting): &(&Chain, usize)| {
            chain.is_probe != 0 && fitting == count && chain.link_count as usize == count
        };
        let probe = self.candidates(work).into_iter().find(is_it).filter(|_| self.may_grow(work, count - 1));
        let is_answered = probe.map_or(Ok(false), |(probe, _)| self.fuse(work, probe, count))?;
        probe.filter(|_| !is_answered).inspect(|(probe, _)| self.store.account(probe).fail());
        self.held.truncate(count - usize::from(is_answered));
        Ok(is_answered)
    }

    fn drain(&mut self, work: &Work) -> Result {
        let slots = self.ahead.take().map(|ahead| {
            self.store.reject(ahead.outcome);
            ahead.slots
        });
        while self.holds_launches() {
            self.release_first(work)?;
        }
        slots.map_or(Ok(()), |slots| work.device().wait(work.queue).and_then(|()| work.device().free_slot(slots)))
    }

    /// Runs the chain that saves most on the launches from the first, or else that launch alone.
    fn release_first(&mut self, work: &Work) -> Result {
        let gain = |&(chain, count): &(&Chain, usize)| held::links(chain)[count - 1].gain;
        let mut chains = self.candidates(work);
        chains.retain(|each| gain(each) > 0);
        chains.sort_by_key(|each| std::cmp::Reverse(gain(each)));
        let mut ran = 0;
        let mut failed = Vec::new();
        for (chain, count) in chains {
            if self.fuse(work, chain, count)? {
                ran = count;
                break;
            }
            failed.push((chain, count));
        }
        // Chains that start alike differ in which of their arrays are the same, and may take turns.
        failed.iter().filter(|&&(_, count)| count > ran).for_each(|(chain, _)| self.store.account(chain).fail());
        if ran > 0 {
            self.held.drain(..ran);
            return Ok(());
        }
        let mut first = self.held.remove(0);
        self.held.drain(..held::stages(first.stage).count() - 1);
        self.store.prepare(work, first.block(), &first.arguments)?;
        first.submit(work)
    }

    fn fuse(&mut self, work: &Work, chain: &'static Chain, count: usize) -> Result<bool> {
        let launches = &self.held[..count];
        // Work on another queue may be using the edges of an array. How a sum is rounded must not depend on its pace.
        let reduces = launches.iter().any(|launch| launch.stage.result_count > 0);
        let mut is_alone = true;
        for queue in work.device().queues().into_iter().filter(|&queue| Queue::Async(queue) != work.queue) {
            is_alone &= !reduces && work.device().is_idle(queue)?;
        }
        let proof = proof::prove(chain, launches).filter(|_| is_alone);
        let outcome = proof.map_or(Ok(None), |proof| self.store.run(work, chain, launches, &proof, count))?;
        Ok(outcome.map(|outcome| self.store.accept(outcome)).is_some())
    }
}
