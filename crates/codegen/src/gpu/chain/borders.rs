//! The shared memory through which a gang's warps hand each other cells. Meetings use its two ends in turn.

use super::Gang;
use crate::gpu::team;
use gangway_ir::chain::{Border, Meeting};
use gangway_llvm::{Type, Value};
use gangway_target::gpu::SHARED_BUDGET;
use std::ops::Range;

#[derive(Clone, Copy)]
pub struct Borders<'a> {
    gang: &'a Gang<'a>,
    memory: Value,
    bytes: i64,
    /// The latest of the meetings in one time round the loop.
    latest: usize,
}

impl<'a> Borders<'a> {
    /// `None` if the warps never meet.
    pub fn new(gang: &'a Gang<'a>) -> Option<Self> {
        let bytes = (2 * gang.chain.meetings.iter().map(|each| each.bytes).max()?).min(SHARED_BUDGET as i64);
        let latest = gang.chain.meetings.len() * gang.chain.tiling.turns as usize - 1;
        Some(Self { gang, memory: team::shared(gang.module, bytes as u64), bytes, latest })
    }

    fn meeting(&self) -> &'a Meeting {
        &self.gang.chain.meetings[self.latest % self.gang.chain.meetings.len()]
    }

    fn place(&self) -> Range<i64> {
        let start = if self.latest.is_multiple_of(2) { 0 } else { self.bytes - self.meeting().bytes };
        start..start + self.meeting().bytes
    }

    /// That of a cell which is so many warps across from its lane's first.
    fn address(&self, thread: Value, ty: Type, (border, across): (Border, i64)) -> Value {
        let (at, threads) = (self.gang.at, self.gang.chain.tiling.warps * i64::from(team::warp()));
        let offset = self.meeting().borders[&border] + across * threads * self.gang.module.size_of(ty) as i64;
        at.offset_by(at.element(ty, self.memory, thread), self.place().start + offset)
    }

    /// Holds the next meeting, at which a lane hands over the values that `own` gives.
    pub fn meet(&mut self, own: impl Fn(Border, i64) -> Value) {
        let (&Gang { module, at, chain, thread, .. }, earlier) = (self.gang, self.place());
        self.latest = (self.latest + 1) % (chain.meetings.len() * chain.tiling.turns as usize);
        // Other warps may still be reading those of the one before.
        if earlier.start < self.place().end && self.place().start < earlier.end {
            team::block_barrier(module, at);
        }
        for &border in self.meeting().borders.keys() {
            for (across, value) in (0..chain.tiling.across).map(|across| (across, own(border, across))) {
                at.store(value, self.address(thread, value.ty(), (border, across)));
            }
        }
        team::block_barrier(module, at);
    }

    /// The cell of a lane so many warps further on. Beyond the gang's, that is any value.
    pub fn receive(&self, warps: i64, ty: Type, cell: (Border, i64)) -> Value {
        let (gang, lanes) = (self.gang, i64::from(team::warp()));
        let last = Value::i32((gang.chain.tiling.warps * lanes - 1) as i32);
        gang.at.load(ty, self.address(gang.at.and(gang.plus(gang.thread, warps * lanes), last), ty, cell))
    }
}
