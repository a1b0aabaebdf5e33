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
            warp,
        }
    }

    /// Notes where a lane has stopped, and releases those that were waiting only for it.
    pub fn arrive(&mut self, index: usize, stop: Stop, mut release: impl FnMut(usize)) -> Result {
        self.stops[index] = Some(stop);
        let Some((mask, _)) = stop.meeting() else {
            self.at_block_barrier += 1;
            if self.at_block_barrier == self.stops.len() {
                self.at_block_barrier = 0;
                self.stops.fill(None);
                (0..self.stops.len()).for_each(release);
            }
            return Ok(());
        };
        let (warp, own) = (index / self.warp, 1 << (index % self.warp));
        if mask & own == 0 {
            bail!("lane {index} is not in the mask {mask:#x} of its own warp barrier or shuffle");
        }
        let first = warp * self.warp;
        let members = mask & u64::MAX >> (u64::BITS as usize - self.warp.min(self.stops.len() - first));
        self.waiting[warp] |= own;
        let has_come = |lane: usize| self.stops[first + lane].and_then(Stop::meeting) == stop.meeting();
        if self.waiting[warp] & members != members || !bits(members).all(has_come) {
            return Ok(());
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
        Ok(())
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
