//! The processes of one run, merged on one clock.

use crate::chip::Chip;
use crate::description::Description;
use crate::feedback;
use crate::model::{Estimate, Gpu};
use crate::record::{self, Activity, Interval, Kind, Peaks, Process, Record, Size, Subject, Workload};
use crate::units;
use gangway_abi::message::Message;
use std::collections::{BTreeMap, BTreeSet};

#[derive(Debug, Default)]
pub struct Profile {
    pub(crate) runs: Vec<Run>,
    /// Without repeats, so that ranks share their rows in tables.
    pub(crate) subjects: Vec<Subject>,
    numbers: BTreeMap<Subject, usize>,
    /// The compiler's feedback, by file.
    pub(crate) feedback: BTreeMap<String, Vec<Message>>,
}

/// What one process did.
#[derive(Debug, Default)]
pub(crate) struct Run {
    pub process: Process,
    pub events: Vec<Event>,
    pub peaks: Option<Peaks>,
    pub chip: Option<Chip>,
    /// Each with what follows from it, once a launch has used it.
    workloads: Vec<(Workload, Option<Estimate>)>,
    pub has_exited: bool,
}

#[derive(Debug)]
pub(crate) struct Event {
    /// Its subject is an index into [`Profile::subjects`].
    pub activity: Activity,
    pub on_device: Option<Interval>,
}

impl Event {
    /// The device's time for queued work, unknown if the process ended first; otherwise the host's.
    pub fn duration(&self, kind: Kind) -> Option<u64> {
        if kind.is_queued() { self.on_device } else { Some(self.activity.on_host) }.map(|interval| interval.duration)
    }
}

impl Run {
    pub fn gpu(&self) -> Option<Gpu<'_>> {
        Some(Gpu { peaks: self.peaks.as_ref()?, chip: self.chip.as_ref()? })
    }

    pub fn workload(&self, event: &Event) -> Option<(&Workload, &Estimate)> {
        let Size::Launch { workload, .. } = event.activity.size else { return None };
        let (workload, estimate) = self.workloads.get(workload?)?;
        Some((workload, estimate.as_ref()?))
    }

    /// Works out a launch's workload the first time, and gives the launch its bytes.
    fn estimate(&mut self, size: &mut Size, is_on_gpu: bool, descriptions: &[Option<Description>]) {
        let Size::Launch { bytes, workload: Some(number), .. } = size else { return };
        let Some((workload, estimate)) = self.workloads.get_mut(*number) else { return };
        let gpu = self.peaks.as_ref().zip(self.chip.as_ref()).filter(|_| is_on_gpu);
        let gpu = gpu.map(|(peaks, chip)| Gpu { peaks, chip });
        let estimate = estimate.get_or_insert_with(|| {
            match workload.description.and_then(|number| descriptions.get(number)?.as_ref()) {
                Some(description) => Estimate::of(description, workload, gpu),
                None => Estimate::of_bytes(*bytes as f64, gpu),
            }
        });
        *bytes = estimate.bytes as u64;
    }

    fn program(&self) -> &str {
        self.process.program.rsplit('/').next().unwrap_or_default()
    }

    pub fn title(&self) -> String {
        let program = self.program();
        match self.process.rank {
            Some(rank) => format!("{program}, rank {rank}"),
            None => format!("{program}, process {}", self.process.id),
        }
    }

    /// From the start of the first event to the end of the last.
    pub fn duration(&self) -> u64 {
        let intervals =
            || self.events.iter().flat_map(|event| event.on_device.into_iter().chain([event.activity.on_host]));
        let start = intervals().map(|interval| interval.start).min().unwrap_or(0);
        intervals().map(Interval::end).max().unwrap_or(0) - start
    }
}

impl Profile {
    /// Adds one process's file.
    pub fn add(&mut self, file: &[u8]) -> Result<(), record::Error> {
        let (mut run, mut subjects, mut descriptions) = (Run::default(), Vec::new(), Vec::new());
        for record in record::read(file)? {
            match record {
                Record::Process(process) => run.process = process,
                Record::Unit(unit) => _ = self.feedback.insert(unit.file, feedback::read(&unit.feedback)),
                Record::Peaks(peaks) => run.peaks = Some(peaks),
                Record::Chip(chip) => run.chip = Some(chip),
                Record::Description(encoded) => descriptions.push(Description::decode(&encoded)),
                Record::Workload(workload) => run.workloads.push((workload, None)),
                Record::Subject(subject) => subjects.push(self.number(subject)),
                Record::Activity(mut activity) => match subjects.get(activity.subject) {
                    Some(&subject) => {
                        run.estimate(&mut activity.size, self.subjects[subject].region.is_on_gpu(), &descriptions);
                        run.events.push(Event { activity: Activity { subject, ..activity }, on_device: None })
                    }
                    None => break,
                },
                Record::Timing { activity, on_device } => match run.events.get_mut(activity) {
                    Some(event) => event.on_device = Some(on_device),
                    None => break,
                },
                Record::Exit => run.has_exited = true,
            }
        }
        self.runs.push(run);
        self.runs.sort_by_key(|run| (run.process.rank, run.process.epoch));
        Ok(())
    }

    fn number(&mut self, subject: Subject) -> usize {
        *self.numbers.entry(subject).or_insert_with_key(|subject| {
            self.subjects.push(subject.clone());
            self.subjects.len() - 1
        })
    }

    pub fn is_empty(&self) -> bool {
        self.runs.is_empty()
    }

    pub fn processes(&self) -> impl Iterator<Item = &Process> {
        self.runs.iter().map(|run| &run.process)
    }

    /// What tells it from other profiles: the program, its devices, its time and its first process.
    pub(crate) fn title(&self) -> String {
        let Some(first) = self.runs.first() else { return "Gangway profile".to_owned() };
        let devices: BTreeSet<&str> = self.subjects.iter().map(|each| &*each.region.device).collect();
        let devices: String =
            devices.into_iter().filter(|each| !each.is_empty()).map(|each| format!(", {each}")).collect();
        let time = units::time(self.runs.iter().map(Run::duration).max().unwrap_or(0));
        format!("{}{devices}, {time} (process {}): Gangway profile", first.program(), first.process.id)
    }

    /// What shares are shares of: the sum of the processes' durations.
    pub(crate) fn duration(&self) -> u64 {
        self.runs.iter().map(Run::duration).fold(0, u64::saturating_add)
    }

    /// What to add to a run's times to put them on the first run's clock.
    pub(crate) fn offset(&self, run: &Run) -> u64 {
        run.process.epoch - self.processes().map(|process| process.epoch).min().unwrap_or(0)
    }
}
