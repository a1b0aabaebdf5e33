//! The order in which lanes run. Several blocks are resident at once, and each of their lanes is a fiber.
//!
//! In each round every lane that can run gets a turn, in a shuffled order. A turn ends at a barrier or just ahead of a
//! write, so a lane holds what it has read while all the others go on, as on a GPU.

use super::block::{Block, Stop};
use super::lane::{Position, Running, Turn};
use crate::error::{Error, Result};
use corosensei::stack::{DefaultStack, Stack};
use corosensei::{Coroutine, CoroutineResult};
use fastrand::Rng;
use std::mem::ManuallyDrop;

/// A kernel's first turns are short, which loses the update of any race among resident lanes. Later ones are long,
/// which is several times as quick and still loses some in a race of that size.
const SHORT_TURNS: u64 = 1 << 14;
const MOST_WRITES_IN_A_TURN: u32 = 128;

/// After a failure the fibers are abandoned, since compiled code cannot be unwound.
type Fiber = ManuallyDrop<Coroutine<u32, Option<Stop>, (), DefaultStack>>;

/// A place for a resident block.
struct Seat {
    shared: usize,
    number: u64,
    block: Block,
    /// Only those that have started and not ended.
    fibers: Vec<Option<Fiber>>,
    /// How many of its lanes have a turn coming.
    runnable: usize,
}

pub struct Scheduler<'a> {
    pub running: &'a Running<'a>,
    pub random: &'a mut Rng,
    /// Idle stacks, of at least `stack_bytes`.
    pub stacks: &'a mut Vec<DefaultStack>,
    pub stack_bytes: usize,
    /// How many turns this kernel has had, in all its launches.
    pub turns: &'a mut u64,
}

impl Scheduler<'_> {
    /// `shared` has the shared memory of each block that is resident at once.
    pub fn run(&mut self, mut blocks: impl Iterator<Item = u64>, shared: &[usize]) -> Result {
        let lanes = self.running.grid.threads() as usize;
        let new_seat = |&shared: &usize| {
            let fibers = std::iter::repeat_with(|| None).take(lanes).collect();
            Seat { shared, number: 0, block: Block::new(lanes, self.running.grid.warp as usize), fibers, runnable: 0 }
        };
        let mut seats: Vec<Seat> = shared.iter().map(new_seat).collect();
        let (mut round, mut next) = (Vec::new(), Vec::new());
        loop {
            for (index, seat) in seats.iter_mut().enumerate().filter(|(_, seat)| seat.runnable == 0) {
                seat.block.check_all_finished()?;
                let Some(number) = blocks.next() else { continue };
                self.running.start_block(seat.shared);
                (seat.number, seat.runnable) = (number, lanes);
                next.extend((0..lanes).map(|lane| (index, lane)));
            }
            if next.is_empty() {
                return Ok(());
            }
            std::mem::swap(&mut round, &mut next);
            self.random.shuffle(&mut round);
            for (index, lane) in round.drain(..) {
                let (seat, queued) = (&mut seats[index], next.len());
                self.give_turn(seat, lane, |lane| next.push((index, lane)))?;
                seat.runnable = seat.runnable + (next.len() - queued) - 1;
            }
        }
    }

    fn give_turn(&mut self, seat: &mut Seat, lane: usize, mut queue: impl FnMut(usize)) -> Result {
        let mut fiber = match seat.fibers[lane].take() {
            Some(fiber) => fiber,
            None => self.start_lane(self.running.grid.position(seat.number, lane as u64), seat.shared)?,
        };
        *self.turns += 1;
        self.running.turn.set(match *self.turns < SHORT_TURNS {
            // A lane that runs ahead shows a missing barrier.
            true => Turn::until_update(if self.random.bool() { 0 } else { self.random.u32(1..8) }),
            false => Turn::of_writes(self.random.u32(..MOST_WRITES_IN_A_TURN)),
        });
        let CoroutineResult::Yield(stop) = fiber.resume(seat.block.replies[lane]) else {
            self.stacks.push(ManuallyDrop::into_inner(fiber).into_stack());
            if self.running.grid.exact.is_some() {
                seat.block.leave(lane, queue);
            }
            return Ok(());
        };
        seat.fibers[lane] = Some(fiber);
        match stop {
            Some(stop) => seat.block.arrive(lane, stop, queue)?,
            None => queue(lane),
        }
        Ok(())
    }

    fn start_lane(&mut self, position: Position, shared: usize) -> Result<Fiber> {
        let stack = self.stacks.pop().map_or_else(|| DefaultStack::new(self.stack_bytes), Ok);
        let stack = stack.map_err(|error| Error::new(format!("no stack for a lane: {error}")))?;
        let bounds = (stack.limit().get(), stack.base().get());
        let lane = move |suspender: &_, _| Running::current().run_lane(position, shared, bounds, suspender);
        Ok(ManuallyDrop::new(Coroutine::with_stack(stack, lane)))
    }
}
