//! What to change, ranked by the time at stake: the most that following the advice could save.

mod causes;

use crate::record::{Kind, Region, Size, Subject};
use crate::summary::{Statistics, Summary};
use crate::units;
use gangway_abi::message::Topic;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::ops::Range;

/// Advice worth less than one part in this many of the run is left out.
const SMALLEST_SHARE: u64 = 100;
/// Data that one directive copies this often is taken to be copied in a loop.
const FEWEST_REPEATS: u64 = 4;
const FEWEST_TINY_LAUNCHES: u64 = 100;
/// A kernel shorter than this costs about as much to launch and wait for as to run.
const TINY_KERNEL_NANOSECONDS: u64 = 20_000;
const LONG_KERNEL_NANOSECONDS: u64 = 100_000;
/// Fewer threads than this leave most of any GPU idle.
const FEWEST_GPU_THREADS: u64 = 8192;
/// A GPU fetches 32 bytes at a time, so lanes that each take a lone 8 bytes use one part in this many.
const STRIDED_WASTE: u64 = 4;
const SMALLEST_OVERLAPPED_BYTES: u64 = 1 << 20;

#[derive(Debug)]
pub struct Advice {
    pub(crate) at_stake: u64,
    pub(crate) place: String,
    pub(crate) problem: String,
    pub(crate) remedy: String,
    /// Empty if the remedy is no directive.
    pub(crate) directive: String,
}

pub struct Ranking {
    pub(crate) advice: Vec<Advice>,
    duration: u64,
}

pub fn rank(summary: &Summary) -> Ranking {
    let mut regions: BTreeMap<&Region, Vec<&Statistics>> = BTreeMap::new();
    summary.subjects.iter().for_each(|each| regions.entry(&each.subject.region).or_default().push(each));
    let mut advice: Vec<Advice> = summary.standings.iter().filter_map(causes::explain).collect();
    // Profiles of format 2 have no floors.
    for kernel in summary.of_kind(|kind| kind == Kind::Kernel).filter(|_| summary.standings.is_empty()) {
        advice.extend(narrow_kernel(kernel).into_iter().chain(strided_kernel(summary, kernel)));
    }
    let downloaded = Downloaded::new(summary);
    for (region, members) in regions.iter().filter(|(region, _)| !region.file.is_empty()) {
        advice.extend(
            repeated_copies(summary, &downloaded, region, members)
                .or_else(|| blocking_copies(summary, region, members)),
        );
        advice.extend(tiny_kernels(region, members));
    }
    // The emulator's slow kernels would hide copies that matter on a GPU.
    let (predicted, duration) = (summary.predicted_duration(), summary.duration);
    let smallest = predicted.unwrap_or(if summary.is_emulated() { 0 } else { duration }) / SMALLEST_SHARE;
    advice.retain(|each| each.at_stake > smallest);
    advice.sort_by_key(|each| Reverse(each.at_stake));
    Ranking { advice, duration: predicted.unwrap_or(duration) }
}

fn directive(region: &Region, text: &str) -> String {
    let extension = region.file.rsplit('.').next().unwrap_or_default();
    format!("{} {text}", if extension.starts_with(['f', 'F']) { "!$acc" } else { "#pragma acc" })
}

fn place(region: &Region) -> String {
    format!("{}:{}", region.file, region.line)
}

fn sum(values: impl Iterator<Item = u64>) -> u64 {
    values.fold(0, u64::saturating_add)
}

/// The different pieces of host memory that a transfer moved, each with its run.
fn pieces(transfer: &Statistics) -> Vec<(usize, Range<u64>)> {
    let pieces = transfer.events.iter().filter_map(|&(run, event)| match event.activity.size {
        Size::Data { address, bytes } => Some((run, address, address.saturating_add(bytes))),
        _ => None,
    });
    pieces.collect::<BTreeSet<_>>().into_iter().map(|(run, start, end)| (run, start..end)).collect()
}

/// The host memory that any directive writes: by run and start, each with the furthest end so far in its run.
struct Downloaded(Vec<(usize, Range<u64>)>);

impl Downloaded {
    fn new(summary: &Summary) -> Self {
        let mut all: Vec<_> = summary.of_kind(|kind| kind == Kind::Download).flat_map(pieces).collect();
        all.sort_by_key(|(run, range)| (*run, range.start));
        for index in 1..all.len() {
            if all[index - 1].0 == all[index].0 {
                all[index].1.end = all[index].1.end.max(all[index - 1].1.end);
            }
        }
        Self(all)
    }

    fn has_some_of(&self, transfer: &Statistics) -> bool {
        pieces(transfer).into_iter().any(|(run, own)| {
            let before = self.0.partition_point(|(other_run, other)| (*other_run, other.start) < (run, own.end));
            self.0[..before].last().is_some_and(|(other_run, other)| *other_run == run && own.start < other.end)
        })
    }
}

fn repeated_copies(
    summary: &Summary,
    downloaded: &Downloaded,
    region: &Region,
    members: &[&Statistics],
) -> Option<Advice> {
    // An `update` asks for its copy, so no data region would remove it.
    if region.name.ends_with("update") {
        return None;
    }
    let (mut at_stake, mut bytes, mut most) = (0, 0, 0);
    let mut clauses: BTreeMap<&str, &str> = BTreeMap::new();
    for transfer in members.iter().filter(|each| each.subject.kind.is_transfer()) {
        let needed = pieces(transfer).len() as u64;
        if transfer.count() >= FEWEST_REPEATS * needed {
            at_stake = (transfer.cost - transfer.cost / transfer.count() * needed).saturating_add(at_stake);
            (bytes, most) = (transfer.bytes().saturating_add(bytes), transfer.count().max(most));
            clauses.insert(&transfer.subject.name, if downloaded.has_some_of(transfer) { "copy" } else { "copyin" });
        }
    }
    let names: Vec<String> = clauses.keys().map(|name| format!("`{name}`")).collect();
    let clauses: String = clauses.iter().map(|(name, clause)| format!(" {clause}({name})")).collect();
    let causes = summary.profile.messages_on(Topic::Copies, &region.file, region.line);
    let causes: String = causes.map(|cause| format!(" {}.", cause.text)).collect();
    (!names.is_empty()).then(|| Advice {
        at_stake,
        place: place(region),
        problem: format!(
            "The same data is copied {most} times, {} in all: {}.{causes}",
            units::bytes(bytes),
            names.join(", ")
        ),
        remedy:
            "Put a data region around the loop that reaches this line, and `update` only what the host uses inside it:"
                .into(),
        directive: directive(region, &format!("data{clauses}")),
    })
}

fn blocking_copies(summary: &Summary, region: &Region, members: &[&Statistics]) -> Option<Advice> {
    let is_blocking = |each: &&&Statistics| {
        each.subject.kind.is_transfer()
            && each.is_synchronous()
            && each.bytes() / each.count() >= SMALLEST_OVERLAPPED_BYTES
    };
    // Copies at the start and end of a long-lived data region have nothing to overlap with.
    let has_kernels = members.iter().any(|each| each.subject.kind == Kind::Kernel);
    let recurs = |each: &&&Statistics| {
        has_kernels || region.name != "enter data" && each.count() >= FEWEST_REPEATS * summary.profile.runs.len() as u64
    };
    let copies: Vec<_> = members.iter().filter(is_blocking).filter(recurs).collect();
    let names: BTreeSet<String> = copies.iter().map(|each| format!("`{}`", each.subject.name)).collect();
    let computing = sum(summary.of_kind(|kind| kind == Kind::Kernel).map(|each| each.cost));
    (!copies.is_empty()).then(|| Advice {
        at_stake: sum(copies.iter().map(|each| each.cost)).min(computing),
        place: place(region),
        problem: format!(
            "The host waits while {} are copied: {}.",
            units::bytes(sum(copies.iter().map(|each| each.bytes()))),
            Vec::from_iter(names).join(", ")
        ),
        remedy:
            "Work in blocks on alternate queues, so that one block is copied while another is computed, then `wait`:"
                .into(),
        directive: directive(region, &format!("{} ... async(block)", region.name)),
    })
}

fn tiny_kernels(region: &Region, members: &[&Statistics]) -> Option<Advice> {
    let construct = members.iter().find(|each| each.subject.kind == Kind::Construct)?;
    let longest = members.iter().filter(|each| each.subject.kind == Kind::Kernel).map(|each| each.median()).max()?;
    let is_tiny = construct.count() >= FEWEST_TINY_LAUNCHES && longest < TINY_KERNEL_NANOSECONDS;
    let busy = sum(members.iter().filter(|each| each.subject.kind.is_queued()).map(|each| each.total));
    // The median leaves out the first launch, which loads the code.
    let idle = construct.median().saturating_mul(construct.count()).saturating_sub(busy);
    (region.device == "nvidia" && construct.is_synchronous() && is_tiny).then(|| Advice {
        at_stake: idle,
        place: place(region),
        problem: format!("The host waits {} times for kernels of {} or less.", construct.count(), units::time(longest)),
        remedy: "Queue them, and `wait` only where the host needs a result:".into(),
        directive: directive(region, &format!("{} ... async", region.name)),
    })
}

fn narrow_kernel(kernel: &Statistics) -> Option<Advice> {
    let region = &kernel.subject.region;
    let (gangs, threads_per_gang) = kernel.largest_launch();
    let threads = gangs.saturating_mul(threads_per_gang);
    // The emulator's launches are small by design, so only a lone thread says anything there.
    let is_narrow =
        (region.device == "nvidia" && threads < FEWEST_GPU_THREADS) || (region.device == "emu" && threads == 1);
    (is_narrow && kernel.mean() >= LONG_KERNEL_NANOSECONDS).then(|| {
        let (problem, remedy, text) = match threads {
            1 => (
                "runs on one thread".into(),
                "`-Minfo=accel` says why. If the iterations do not depend on one another, say so:",
                if region.name.starts_with("serial") { "parallel loop" } else { "loop independent" },
            ),
            _ => (
                format!("has only {threads} threads, too few to fill a GPU"),
                "Drop any `num_gangs` clause, and spread more of the nest over the gangs:",
                "loop collapse(2)",
            ),
        };
        Advice {
            at_stake: kernel.total - kernel.total / FEWEST_GPU_THREADS * threads,
            place: kernel.subject.place(),
            problem: format!("`{}` {problem}.", kernel.subject.name),
            remedy: remedy.into(),
            directive: directive(region, text),
        }
    })
}

fn strided_kernel(summary: &Summary, kernel: &Statistics) -> Option<Advice> {
    let Subject { region, line, name, .. } = kernel.subject;
    let loop_line = summary.profile.messages_on(Topic::Strides, &region.file, *line).next()?.line;
    region.is_on_gpu().then(|| Advice {
        at_stake: kernel.total - kernel.total / STRIDED_WASTE,
        place: format!("{}:{loop_line}", region.file),
        problem: format!("In `{name}`, neighbouring lanes of this loop stride through memory."),
        remedy: "Reorder the array's dimensions, or give the lanes to the loop over adjacent elements:".into(),
        directive: directive(region, "loop vector"),
    })
}

impl Ranking {
    pub(crate) fn stake(&self, advice: &Advice) -> String {
        format!("up to {} ({})", units::time(advice.at_stake), units::share(advice.at_stake, self.duration))
    }
}

impl fmt::Display for Ranking {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        if !self.advice.is_empty() {
            writeln!(formatter, "\nAdvice, by the time at stake")?;
        }
        for (number, advice @ Advice { place, problem, remedy, directive, .. }) in (1..).zip(&self.advice) {
            writeln!(formatter, "{number:3}. {place}: {}\n     {problem}\n     {remedy}", self.stake(advice))?;
            if !directive.is_empty() {
                writeln!(formatter, "         {directive}")?;
            }
        }
        Ok(())
    }
}
