//! Fetches the device's times for queued work, once it has run.
//!
//! A GPU's driver takes longer to give a time than to launch a small kernel, so a thread of the profiler's asks it.

use super::forecast;
use crate::context::Context;
use crate::device::stamp::Stamp;
use crate::device::{DeviceId, Queue};
use crate::sync::lock;
use gangway_profile::record::Interval;
use std::collections::{BTreeMap, VecDeque};
use std::sync::{LazyLock, Mutex};
use std::time::Duration;

const PAUSE: Duration = Duration::from_millis(2);
/// On a queue that is never idle, no more nanoseconds than this lie between one stamp and the next.
const LONGEST_BUSY_GAP: u64 = 3000;

/// The marks on either side of queued work.
pub struct Stamps {
    pub context: &'static Context,
    /// `None` if the work starts as the queue's previous work ends.
    pub first: Option<Stamp>,
    pub last: Stamp,
    pub launch: Option<forecast::Launch>,
    /// How long the host took to launch a GPU's kernel, after it had made the first.
    pub launch_time: u64,
}

/// Work whose time on the device is not known yet.
pub struct Untimed {
    pub activity: usize,
    pub subject: usize,
    pub stamps: Stamps,
}

#[derive(Default)]
struct Backlog {
    untimed: VecDeque<Untimed>,
    /// When the last work that was timed ended.
    end: Option<u64>,
}

/// Apart from the backlogs, so that adding work never waits for the driver.
static ARRIVALS: Mutex<Vec<(Queue, Untimed)>> = Mutex::new(Vec::new());
/// `None` once the program is ending, when the driver may go at any time.
static BACKLOGS: Mutex<Option<BTreeMap<(DeviceId, Queue), Backlog>>> = Mutex::new(Some(BTreeMap::new()));

pub fn add(queue: Queue, work: Untimed) {
    static HAS_THREAD: LazyLock<bool> = LazyLock::new(|| {
        let serve = || {
            while lock(&BACKLOGS).as_mut().map(fetch).is_some() {
                std::thread::sleep(PAUSE);
            }
        };
        std::thread::Builder::new().name("gw-profile".into()).spawn(serve).is_ok()
    });
    let is_on_gpu = work.stamps.context.device.as_cuda().is_some();
    lock(&ARRIVALS).push((queue, work));
    if !(is_on_gpu && *HAS_THREAD) {
        lock(&BACKLOGS).as_mut().map(fetch);
    }
}

/// Fetches the last times.
pub fn finish() {
    lock(&BACKLOGS).take().as_mut().map(fetch);
}

fn fetch(backlogs: &mut BTreeMap<(DeviceId, Queue), Backlog>) {
    let arrivals = std::mem::take(&mut *lock(&ARRIVALS));
    for (queue, work) in arrivals {
        backlogs.entry((work.stamps.context.id, queue)).or_default().untimed.push_back(work);
    }
    backlogs.values_mut().for_each(Backlog::fetch);
}

impl Backlog {
    /// Records the times of the oldest work, as far as the device has got. Failed work stays untimed.
    fn fetch(&mut self) {
        while let Some(work) = self.untimed.front()
            && let Some(end) = work.stamps.context.device.time(&work.stamps.last).transpose()
            && let Some(Untimed { activity, subject, stamps }) = self.untimed.pop_front()
        {
            let start = stamps.first.map_or(self.end, |first| stamps.context.device.time(&first).ok().flatten());
            if let (Some(start), Ok(end), Some(recorder)) = (start, end, super::recorder()) {
                let between = Interval { start, duration: end.saturating_sub(start) };
                let on_device = self.without_launch(between, stamps.launch_time);
                stamps.launch.inspect(|&launch| forecast::learn(launch, on_device.duration));
                lock(recorder).add_timing(activity, subject, on_device);
            }
        }
    }

    /// An idle GPU passes the first stamp at once, and then waits for the launch, which is no part of the kernel's time.
    fn without_launch(&mut self, between: Interval, launch_time: u64) -> Interval {
        let was_idle = self.end.replace(between.end()).is_some_and(|end| between.start > end + LONGEST_BUSY_GAP);
        let waited = if was_idle { launch_time.min(between.duration / 2) } else { 0 };
        Interval { start: between.start + waited, duration: between.duration - waited }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_kernel_on_an_idle_queue_loses_the_time_of_its_launch() {
        let mut backlog = Backlog::default();
        let mut timed = |start, duration| backlog.without_launch(Interval { start, duration }, 4000);
        assert_eq!([timed(0, 20_000), timed(21_000, 20_000)].map(|each| each.duration), [20_000; 2]);
        assert_eq!(timed(60_000, 20_000), Interval { start: 64_000, duration: 16_000 });
        assert_eq!(timed(100_000, 3000).duration, 1500);
    }
}
