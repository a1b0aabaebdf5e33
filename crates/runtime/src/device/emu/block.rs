//! The barriers and shuffles of one block.

use super::memory::POISON;
use crate::error::{Result, bail};

/// Why a lane has stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    BlockBarrier,
    WarpBarrier { mask: u64 },
    Shuffle { mask: u64, value: u32, source: u32 },
}

impl Stop {
    /// What lanes must agree on to meet in a warp: the mask, and whether it is for a shuffle.
    fn meeting(self) -> Option<(u64, bool)> {
        match self {
            Self::BlockBarrier => None,
            Self::WarpBarrier { mask } => Some((mask, false)),
            Self::Shuffle { mask, .. } => Some((mask, true)),
        }
    }
}

pub struct Block {
    stops: Vec<Option<Stop>>,
    /// What each lane's last shuffle returns.
    pub replies: Vec<u32>,
    at_block_barrier: usize,
    /// For each warp, the lanes that wait for others in it.
    waiting: Vec<u64>,
    /// For each warp, the lanes that have ended and are no longer waited for.
    gone: Vec<u64>,
    gone_count: usize,
    warp: usize,
}

fn bits(mask: u64) -> impl Iterator<Item = usize> {
    std::iter::successors(Some(mask), |rest| Some(rest & rest.wrapping_sub(1)))
        .take_while(|&rest| rest != 0)
        .map(|rest| rest.trailing_zeros() as usize)
}

impl Block {
    pub fn new(lanes: usize, warp: usize) -> Self {
        Self {
            stops: vec![None; lanes],
            replies: vec![0; lanes],
            at_block_barrier: 0,
            waiting: vec![0; lanes.div_ceil(warp)],
            gone: vec![0; lanes.div_ceil(warp)],
            gone_count: 0,
            warp,
        }
    }

    /// Notes where a lane has stopped, and releases those that were waiting only for it.
    pub fn arrive(&mut self, index: usize, stop: Stop, release: impl FnMut(usize)) -> Result {
        self.stops[index] = Some(stop);
        let Some((mask, _)) = stop.meeting() else {
            self.at_block_barrier += 1;
            self.meet_in_block(release);
            return Ok(());
        };
        let (warp, own) = (index / self.warp, 1 << (index % self.warp));
        if mask & own == 0 {
            bail!("lane {index} is not in the mask {mask:#x} of its own warp barrier or shuffle");
        }
        self.waiting[warp] |= own;
        self.meet_in_warp(index, release);
        Ok(())
    }

    /// For CUDA's threads, which may end while others still have barriers ahead.
    pub fn leave(&mut self, index: usize, mut release: impl FnMut(usize)) {
        let warp = index / self.warp;
        self.gone[warp] |= 1 << (index % self.warp);
        self.gone_count += 1;
        bits(self.waiting[warp]).for_each(|lane| self.meet_in_warp(warp * self.warp + lane, &mut release));
        self.meet_in_block(release);
        if self.gone_count == self.stops.len() {
            self.gone.fill(0);
            self.gone_count = 0;
        }
    }

    fn meet_in_block(&mut self, release: impl FnMut(usize)) {
        if self.at_block_barrier > 0 && self.at_block_barrier + self.gone_count == self.stops.len() {
            self.at_block_barrier = 0;
            self.stops.iter_mut().enumerate().filter_map(|(index, stop)| stop.take().map(|_| index)).for_each(release);
        }
    }

    /// Releases the lanes that this one waits with, if all have come.
    fn meet_in_warp(&mut self, index: usize, mut release: impl FnMut(usize)) {
        let Some(meeting @ (mask, _)) = self.stops[index].and_then(Stop::meeting) else { return };
        let (warp, first) = (index / self.warp, index / self.warp * self.warp);
        let members =
            mask & !self.gone[warp] & u64::MAX >> (u64::BITS as usize - self.warp.min(self.stops.len() - first));
        let has_come = |lane: usize| self.stops[first + lane].and_then(Stop::meeting) == Some(meeting);
        if self.waiting[warp] & members != members || !bits(members).all(has_come) {
            return;
        }
        for lane in bits(members) {
            if let Some(Stop::Shuffle { source, .. }) = self.stops[first + lane] {
                let source = source as usize % self.warp;
                self.replies[first + lane] = match self.stops.get(first + source) {
                    Some(&Some(Stop::Shuffle { value, .. })) if members >> source & 1 != 0 => value,
                    _ => u32::from_ne_bytes([POISON; 4]),
                };
            }
        }
        self.waiting[warp] &= !members;
        for lane in bits(members) {
            self.stops[first + lane] = None;
            release(first + lane);
        }
    }

    /// With no lane able to run, any that is still waiting will wait for ever.
    pub fn check_all_finished(&self) -> Result {
        let meetings =
            self.stops.iter().enumerate().filter_map(|(index, stop)| Some((index, stop.as_ref()?.meeting()?)));
        if let Some((index, (mask, is_shuffle))) = meetings.min() {
            let what = if is_shuffle { "shuffle" } else { "warp barrier" };
            bail!("divergent {what}: lane {index} waits with the mask {mask:#x}, but not all of those lanes come");
        }
        if self.at_block_barrier > 0 {
            bail!(
                "divergent barrier: only {} of the block's {} lanes reach it",
                self.at_block_barrier,
                self.stops.len()
            );
        }
        Ok(())
    }
}
