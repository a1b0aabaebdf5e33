//! Running a pass. Each thread takes the part that is furthest behind among those of its own that need not wait, so a
//! launch follows the one before it as closely as its subscripts allow. That makes the skew, and needs no barrier.

use super::plan::Pass;
use super::sweep::Sweep;
use crate::device::cpu;
use std::sync::atomic::{AtomicU64, Ordering};

/// How many steps each stage has done in one lane.
#[repr(align(128))]
struct Progress([AtomicU64; super::MOST_HELD]);

/// The next step of one stage in one lane.
struct Cursor<'a> {
    stage: usize,
    lane: usize,
    step: u64,
    steps: u64,
    /// Infinite once all are done.
    position: f64,
    /// The counts that it waits for.
    needs: Vec<(&'a AtomicU64, u64)>,
}

impl<'a> Cursor<'a> {
    fn look_ahead(&mut self, pass: &Pass, progress: &'a [Progress]) {
        if self.step == self.steps {
            self.position = f64::INFINITY;
            return;
        }
        let stage = &pass.stages[self.stage];
        self.position = stage.cut.position(self.lane, self.step);
        stage.needs(&pass.stages, (self.lane, self.step), |earlier, lane, steps| {
            let done = &progress[lane].0[earlier];
            self.needs.extend((done.load(Ordering::Acquire) < steps).then_some((done, steps)));
        });
    }

    fn is_ready(&mut self) -> bool {
        while self.needs.pop_if(|(done, steps)| done.load(Ordering::Acquire) >= *steps).is_some() {}
        self.needs.is_empty()
    }
}

/// The earliest stage that is not done never waits, so some thread can always go on.
fn work(pass: &Pass, sweeps: &[Sweep], progress: &[Progress], lanes: std::ops::Range<usize>) {
    let cursor = |stage: usize, lane: usize| {
        let steps = pass.stages[stage].cut.steps(lane);
        let mut cursor = Cursor { stage, lane, step: 0, steps, position: 0.0, needs: Vec::new() };
        cursor.look_ahead(pass, progress);
        cursor
    };
    let mut cursors =
        Vec::from_iter((0..sweeps.len()).flat_map(|stage| lanes.clone().map(move |lane| cursor(stage, lane))));
    let (mut left, mut spins) = (cursors.iter().map(|each| each.steps).sum::<u64>(), 0);
    while left > 0 {
        let (mut chosen, mut least) = (None, f64::INFINITY);
        for cursor in &mut cursors {
            if cursor.position < least && cursor.is_ready() {
                least = cursor.position;
                chosen = Some(cursor);
            }
        }
        let Some(cursor) = chosen else {
            cpu::pause(&mut spins);
            continue;
        };
        let cut = &pass.stages[cursor.stage].cut;
        let part = cut.part(cursor.lane, cursor.step);
        sweeps[cursor.stage].run_part([part.number, cut.parts()], cut.iterations(&part));
        (cursor.step, left, spins) = (cursor.step + 1, left - 1, 0);
        progress[cursor.lane].0[cursor.stage].store(cursor.step, Ordering::Release);
        cursor.look_ahead(pass, progress);
    }
}

pub fn run(pass: &Pass, sweeps: &mut [Sweep], threads: usize) {
    sweeps.iter_mut().zip(&pass.stages).for_each(|(sweep, stage)| sweep.prepare(stage.cut.parts()));
    let progress = Vec::from_iter((0..pass.lanes).map(|_| Progress(std::array::from_fn(|_| AtomicU64::new(0)))));
    cpu::run_together(threads, &|thread, threads| {
        work(pass, sweeps, &progress, pass.lanes * thread / threads..pass.lanes * (thread + 1) / threads)
    });
    sweeps.iter().zip(&pass.stages).for_each(|(sweep, stage)| sweep.finish(stage.cut.parts()));
}
