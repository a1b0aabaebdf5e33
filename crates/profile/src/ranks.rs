//! How the time is spread over the processes of a run.

use crate::profile::Run;
use crate::record::Kind;
use crate::table::{Cell, Table};
use crate::{Profile, units};

fn time_in(profile: &Profile, run: &Run, kinds: &[Kind]) -> u64 {
    let own = run.events.iter().map(|event| (event, profile.subjects[event.activity.subject].kind));
    own.filter(|(_, kind)| kinds.contains(kind))
        .filter_map(|(event, kind)| event.duration(kind))
        .fold(0, u64::saturating_add)
}

/// It has no rows for a single process.
pub fn table(profile: &Profile) -> Table {
    let row = |run: &Run| {
        let parts = [&[Kind::Kernel][..], &[Kind::Upload, Kind::Download], &[Kind::Wait], &[Kind::Mpi]];
        let times = [run.duration()].into_iter().chain(parts.map(|kinds| time_in(profile, run, kinds)));
        times.map(Cell::time).chain([Cell::text(run.title())]).collect()
    };
    Table {
        title: "Processes".into(),
        headings: vec!["total", "kernels", "transfers", "waits", "MPI", "what"],
        rows: profile.runs.iter().filter(|_| profile.runs.len() > 1).map(row).collect(),
    }
}

pub fn imbalance(profile: &Profile) -> Option<String> {
    let times = || profile.runs.iter().map(|run| (time_in(profile, run, &[Kind::Kernel]), run));
    let (most, busiest) = times().max_by_key(|&(time, _)| time)?;
    let mean = times().map(|(time, _)| time / profile.runs.len() as u64).sum();
    let (excess, title) = (most - mean, busiest.title());
    (profile.runs.len() > 1 && mean > 0).then(|| {
        format!(
            "Imbalance: the kernels of {title} take {} ({}) more than the mean.",
            units::time(excess),
            units::share(excess, mean)
        )
    })
}
