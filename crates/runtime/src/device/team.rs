//! Persistent threads that run one job together with the caller. They spin for a while between jobs, then sleep.

use crate::sync::lock;
use std::cell::UnsafeCell;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, Once, PoisonError};
use std::time::{Duration, Instant};

/// The low bits of the signal say how many threads take part, so the others never look at the job.
const WIDTH_BITS: u32 = 16;
const MOST_THREADS: usize = (1 << WIDTH_BITS) - 1;
/// The bit of the signal that says that no thread is bound to take part.
const OPTIONAL: u64 = 1 << WIDTH_BITS;
const ROUND: u64 = OPTIONAL << 1;
/// A caller that offers its core to others may not get it back for milliseconds, so it first waits this long.
const SHORT_WAIT: Duration = Duration::from_micros(300);
/// After this many spins a waiting thread offers its core to others between looks.
const EAGER_SPINS: u32 = 512;

type Job<'a> = &'a (dyn Fn(usize) + Sync);

/// Counts the forks that led to this process. A child has none of its parent's threads.
static FORKS: AtomicUsize = AtomicUsize::new(0);

#[repr(align(128))]
struct OwnCacheLine<T>(T);

struct Start {
    signal: AtomicU64,
    job: UnsafeCell<Option<Job<'static>>>,
}

struct Shared {
    start: OwnCacheLine<Start>,
    /// How many members are in the job. While more may join it, the signal's round and [`OPTIONAL`] are added.
    running: OwnCacheLine<AtomicU64>,
    sleepers: AtomicUsize,
    bed: Mutex<()>,
    alarm: Condvar,
}

// SAFETY: `job` is written only while no member runs, and is published by `signal`.
unsafe impl Sync for Shared {}

struct Members {
    shared: Arc<Shared>,
    /// The threads started so far, the caller included.
    count: usize,
    forks: usize,
}

pub struct Team {
    name: &'static str,
    stack_bytes: usize,
    patience: Duration,
    members: Mutex<Option<Members>>,
}

impl Team {
    /// `patience` is how long an idle thread spins. No thread starts before a job needs it.
    pub const fn new(name: &'static str, stack_bytes: usize, patience: Duration) -> Self {
        Self { name, stack_bytes, patience, members: Mutex::new(None) }
    }

    /// Calls `job` with each index below `width`. An index always gets the same thread, and 0 the caller, except that
    /// the caller does everything while the team is busy with another's job.
    pub fn run(&self, width: usize, job: Job) {
        self.run_together(width, &|index, threads| (index..width).step_by(threads).for_each(job));
    }

    /// Calls `job` once on each of up to `width` threads, with its index and their number. The calls may wait for each other.
    pub fn run_together(&self, width: usize, job: &(dyn Fn(usize, usize) + Sync)) {
        let Some(members) = self.muster(width) else { return job(0, 1) };
        let Some(Members { shared, count, .. }) = &*members else { return };
        let threads = width.min(*count);
        let job = |index: usize| job(index, threads);
        shared.running.0.store(threads as u64 - 1, Ordering::Relaxed);
        // SAFETY: no member is running, and this call outlasts their use of the job.
        unsafe { shared.begin(shared.next_round() | threads as u64, &job) };
        job(0);
        shared.await_members();
    }

    /// Calls `job` with 0, and with other indices below `width` on the threads that get a core before that returns.
    /// Each call must go on until no work is left. Where the cores are busy, waiting for all would take much longer.
    pub fn share(&self, width: usize, job: Job) {
        let Some(members) = self.muster(width) else { return job(0) };
        let Some(Members { shared, count, .. }) = &*members else { return };
        let invitation = shared.next_round() | OPTIONAL;
        shared.running.0.store(invitation, Ordering::Relaxed);
        // SAFETY: as in `run`, since no member joins once the invitation is withdrawn.
        unsafe { shared.begin(invitation | width.min(*count) as u64, job) };
        job(0);
        shared.running.0.fetch_sub(invitation, Ordering::Relaxed);
        let since = Instant::now();
        while shared.running.0.load(Ordering::Relaxed) > 0 && since.elapsed() < SHORT_WAIT {
            std::hint::spin_loop();
        }
        shared.await_members();
    }

    /// `None` if the caller is to work alone.
    fn muster(&self, width: usize) -> Option<MutexGuard<'_, Option<Members>>> {
        let mut guard = (width > 1).then(|| self.members.try_lock().ok()).flatten()?;
        let forks = FORKS.load(Ordering::Relaxed);
        if guard.as_ref().is_some_and(|members| members.forks != forks) {
            std::mem::forget(guard.take());
        }
        let members = guard.get_or_insert_with(|| Members::new(forks));
        while members.count < width.min(MOST_THREADS) && self.recruit(members) {}
        Some(guard)
    }

    /// False if the system has no more threads to give.
    fn recruit(&self, members: &mut Members) -> bool {
        let (shared, index, patience) = (Arc::clone(&members.shared), members.count, self.patience);
        let seen = shared.start.0.signal.load(Ordering::Relaxed);
        let thread = std::thread::Builder::new().name(format!("{}-{index}", self.name)).stack_size(self.stack_bytes);
        let has_started = thread.spawn(move || shared.serve(index, seen, patience)).is_ok();
        members.count += usize::from(has_started);
        has_started
    }
}

impl Members {
    fn new(forks: usize) -> Self {
        extern "C" fn count_fork() {
            FORKS.fetch_add(1, Ordering::Relaxed);
        }
        static WATCH_FORKS: Once = Once::new();
        // SAFETY: the handler only counts, which is safe in a child.
        WATCH_FORKS.call_once(|| _ = unsafe { libc::pthread_atfork(None, None, Some(count_fork)) });
        let shared = Shared {
            start: OwnCacheLine(Start { signal: AtomicU64::new(0), job: UnsafeCell::new(None) }),
            running: OwnCacheLine(AtomicU64::new(0)),
            sleepers: AtomicUsize::new(0),
            bed: Mutex::new(()),
            alarm: Condvar::new(),
        };
        Self { shared: Arc::new(shared), count: 1, forks }
    }
}

impl Shared {
    fn next_round(&self) -> u64 {
        (self.start.0.signal.load(Ordering::Relaxed) / ROUND + 1) * ROUND
    }

    /// # Safety
    /// No member may be running, and the job must last until none is again.
    unsafe fn begin(&self, signal: u64, job: Job) {
        // SAFETY: the caller's promise.
        unsafe { *self.start.0.job.get() = Some(std::mem::transmute::<Job, Job<'static>>(job)) };
        self.start.0.signal.store(signal, Ordering::SeqCst);
        if self.sleepers.load(Ordering::SeqCst) > 0 {
            drop(lock(&self.bed));
            self.alarm.notify_all();
        }
    }

    fn await_members(&self) {
        let mut spins = 0;
        while self.running.0.load(Ordering::Acquire) > 0 {
            pause(&mut spins);
        }
    }

    /// False if the signal's job is over.
    fn join(&self, signal: u64) -> bool {
        let one_more = |running: u64| (running / OPTIONAL == signal / OPTIONAL).then_some(running + 1);
        self.running.0.fetch_update(Ordering::Acquire, Ordering::Relaxed, one_more).is_ok()
    }

    fn serve(&self, index: usize, mut seen: u64, patience: Duration) {
        loop {
            seen = self.next_signal(seen, patience);
            if index < seen as usize & MOST_THREADS && (seen & OPTIONAL == 0 || self.join(seen)) {
                // SAFETY: the job stays in place until `running` falls to zero.
                if let Some(job) = unsafe { *self.start.0.job.get() } {
                    job(index);
                }
                self.running.0.fetch_sub(1, Ordering::Release);
            }
        }
    }

    fn next_signal(&self, seen: u64, patience: Duration) -> u64 {
        let (mut spins, mut idle_since) = (0, None);
        loop {
            let signal = self.start.0.signal.load(Ordering::Acquire);
            if signal != seen {
                return signal;
            }
            pause(&mut spins);
            if spins >= EAGER_SPINS && idle_since.get_or_insert_with(Instant::now).elapsed() > patience {
                self.sleepers.fetch_add(1, Ordering::SeqCst);
                let is_unchanged = |_: &mut ()| self.start.0.signal.load(Ordering::SeqCst) == seen;
                drop(self.alarm.wait_while(lock(&self.bed), is_unchanged).unwrap_or_else(PoisonError::into_inner));
                self.sleepers.fetch_sub(1, Ordering::Relaxed);
            }
        }
    }
}

/// One turn of a wait for another thread.
pub fn pause(spins: &mut u32) {
    if *spins < EAGER_SPINS {
        *spins += 1;
        std::hint::spin_loop();
    } else {
        std::thread::yield_now();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shared_and_fixed_jobs_are_each_done_once_before_the_call_returns() {
        static TEAM: Team = Team::new("test", 1 << 20, Duration::from_micros(20));
        for round in 0..5000 {
            let (next, total, width) = (AtomicUsize::new(0), AtomicUsize::new(0), 1 + round % 5);
            if round % 7 == 0 {
                TEAM.run(width, &|index| _ = total.fetch_add(1 << index, Ordering::Relaxed));
                assert_eq!(total.into_inner(), (1 << width) - 1);
            } else {
                let parts = || std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
                let add = |part| _ = total.fetch_add(part, Ordering::Relaxed);
                TEAM.share(width, &|_| parts().take_while(|&part| part < 1000).for_each(add));
                assert_eq!(total.into_inner(), 999 * 500);
            }
        }
    }
}
