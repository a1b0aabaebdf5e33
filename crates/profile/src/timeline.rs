//! A run's events as tracks: one for each host thread, and one for each queue of each device.

use crate::Profile;
use crate::profile::Run;
use crate::record::{Activity, Interval, Kind, Subject};
use std::cmp::Reverse;
use std::collections::BTreeMap;

#[derive(Clone, Copy)]
pub struct Bar<'a> {
    /// On the profile's common clock.
    pub interval: Interval,
    pub activity: &'a Activity,
    pub kind: Kind,
    /// It is the host's time to hand a kernel or a transfer to the device, and not that work's own.
    pub is_queueing: bool,
}

pub fn queueing_title(subject: &Subject) -> String {
    format!("the host queues {}", subject.title())
}

pub struct Track<'a> {
    pub title: String,
    /// By start, an enclosing bar before those inside it.
    pub bars: Vec<Bar<'a>>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Owner<'a> {
    Ranges(u64),
    Mpi(u64),
    Thread(u64),
    Queue(&'a str, u64, Option<u64>),
}

impl Owner<'_> {
    fn title(&self) -> String {
        match self {
            Self::Ranges(thread) => format!("thread {thread} NVTX"),
            Self::Mpi(thread) => format!("thread {thread} MPI"),
            Self::Thread(thread) => format!("thread {thread}"),
            Self::Queue(device, number, None) => format!("{device}:{number} synchronous"),
            Self::Queue(device, number, Some(queue)) => format!("{device}:{number} queue {queue}"),
        }
    }
}

pub fn tracks<'a>(profile: &'a Profile, run: &'a Run) -> Vec<Track<'a>> {
    let offset = profile.offset(run);
    let mut owners: BTreeMap<Owner, Vec<Bar>> = BTreeMap::new();
    for event in &run.events {
        let activity = &event.activity;
        let subject = &profile.subjects[activity.subject];
        let mut add = |owner: Owner<'a>, Interval { start, duration }: Interval| {
            let interval = Interval { start: start.saturating_add(offset), duration };
            let (kind, is_queueing) = (subject.kind, subject.kind.is_queued() && matches!(owner, Owner::Thread(_)));
            owners.entry(owner).or_default().push(Bar { interval, activity, kind, is_queueing });
        };
        let host = match subject.kind {
            Kind::Range => Owner::Ranges,
            Kind::Mpi => Owner::Mpi,
            _ => Owner::Thread,
        };
        add(host(activity.thread), activity.on_host);
        if let Some(interval) = event.on_device {
            add(Owner::Queue(&subject.region.device, activity.device_number, activity.queue), interval);
        }
    }
    let track = |(owner, mut bars): (Owner, Vec<Bar<'a>>)| {
        bars.sort_by_key(|bar| (bar.interval.start, Reverse(bar.interval.duration)));
        Track { title: owner.title(), bars }
    };
    owners.into_iter().map(track).collect()
}

impl<'a> Track<'a> {
    /// The bars in rows within which none overlap. A device's uploads and downloads have rows of their own, since a long
    /// kernel would hide a short one beside it.
    pub fn rows(&self) -> Vec<Vec<Bar<'a>>> {
        let group = |bar: &Bar| (bar.kind.is_queued() && !bar.is_queueing).then_some(bar.kind);
        let mut rows: Vec<Vec<Bar>> = Vec::new();
        for &bar in &self.bars {
            let follows = |last: &Bar| last.interval.end() <= bar.interval.start && group(last) == group(&bar);
            match rows.iter_mut().find(|row| row.last().is_some_and(follows)) {
                Some(row) => row.push(bar),
                None => rows.push(vec![bar]),
            }
        }
        rows.sort_by_key(|row| group(&row[0]));
        rows
    }
}
