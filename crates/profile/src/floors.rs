//! Each kernel against the least time in which its GPU could run it.

use crate::chip::Chip;
use crate::model::{self, Bound, Precision, Suspect};
use crate::record::{Kind, Subject, Workload};
use crate::summary::{Statistics, Summary};
use crate::table::{Cell, Table};
use crate::units;
use std::collections::{BTreeMap, HashMap};

/// A launch that takes so many times as long as most with the same work was held up, as by another process.
const HELD_UP: u64 = 2;

/// The sums over a kernel's launches that have both a time and a workload.
pub struct Standing<'a> {
    pub subject: &'a Subject,
    pub count: f64,
    /// On `emu`, as predicted.
    pub time: f64,
    pub floor: f64,
    pub bound: Bound,
    pub bytes: f64,
    /// On floats and on doubles.
    pub operations: [f64; 2],
    pub precision: [Precision; 2],
    /// What the model expects, on any device.
    pub predicted: f64,
    /// Those of the longest launch, the costliest first.
    pub suspects: Vec<Suspect>,
    /// That of the longest launch.
    pub workload: &'a Workload,
    pub chip: Option<&'a Chip>,
}

impl<'a> Standing<'a> {
    fn of(summary: &Summary<'a>, kernel: &Statistics<'a>) -> Option<Self> {
        let launches = kernel.events.iter().filter_map(|&(run, event)| {
            let run = &summary.profile.runs[run];
            Some((run, run.workload(event)?, kernel.cost_of(run, event)?))
        });
        let mut alike: HashMap<*const Workload, Vec<u64>> = HashMap::new();
        for (_, (workload, _), time) in
            launches.clone().filter(|(_, (_, it), _)| it.precision == [Precision::Counted; 2])
        {
            alike.entry(workload).or_default().push(time);
        }
        alike.values_mut().for_each(|times| times.sort_unstable());
        let launches = launches.map(|(run, work, time)| {
            let median = alike.get(&std::ptr::from_ref(work.0)).map(|times| times[times.len() / 2]);
            (run, work, median.filter(|&median| time / HELD_UP > median).unwrap_or(time))
        });
        let (run, (workload, longest), _) = launches.clone().max_by_key(|&(_, _, time)| time)?;
        let (mut count, mut time, mut floor, mut bytes) = (0.0, 0.0, 0.0, 0.0);
        let (mut operations, mut predicted) = ([0.0; 2], 0.0);
        let unweighed = |each: &'a Suspect| (&each.cause, Suspect { time: 0.0, ..each.clone() });
        let mut suspects = BTreeMap::from_iter(longest.suspects.iter().map(unweighed));
        for (_, (_, estimate), own) in launches {
            (count, time, floor, bytes) =
                (count + 1.0, time + own as f64, floor + estimate.floor, bytes + estimate.bytes);
            operations = [0, 1].map(|kind| operations[kind] + estimate.operations[kind]);
            for each in &estimate.suspects {
                suspects.entry(&each.cause).and_modify(|known| known.time += each.time);
            }
            predicted += estimate.predicted;
        }
        let mut suspects = Vec::from_iter(suspects.into_values());
        suspects.sort_by(|a, b| b.time.total_cmp(&a.time));
        let (subject, bound, precision) = (kernel.subject, longest.bound, longest.precision);
        let chip = run.chip.as_ref().filter(|_| subject.region.is_on_gpu());
        Some(Self {
            subject,
            count,
            time,
            floor,
            bound,
            bytes,
            operations,
            precision,
            predicted,
            suspects,
            workload,
            chip,
        })
    }

    pub fn excess(&self) -> f64 {
        (self.time - self.floor).max(0.0)
    }

    pub fn all_operations(&self) -> f64 {
        self.operations.iter().sum()
    }

    pub fn occupancy(&self) -> Option<f64> {
        self.chip.filter(|_| self.workload.resources.registers > 0).map(|chip| model::occupancy(self.workload, chip))
    }

    /// What it does in a launch, and how long that takes.
    pub fn sentence(&self) -> String {
        let [time, floor, bytes, operations] =
            [self.time, self.floor, self.bytes, self.all_operations()].map(|sum| (sum / self.count) as u64);
        let verb = if self.subject.region.device == "emu" { "would take" } else { "takes" };
        let work = match self.bound {
            Bound::Arithmetic => format!("its {}", units::operations(operations)),
            Bound::Memory | Bound::Cache if bytes > 0 => "the data that it needs".to_owned(),
            _ => "a launch".to_owned(),
        };
        let (name, time, floor, ratio) =
            (&self.subject.name, units::time(time), units::time(floor), self.time / self.floor);
        format!("`{name}` {verb} {time}, {ratio:.1} times the floor of {floor} for {work}.")
    }

    fn row(&self) -> Vec<Cell> {
        let (resources, blank) = (self.workload.resources, || Cell::text(""));
        let rough = |sum: f64, precision: Precision, show: fn(u64) -> String| match (sum / self.count) as u64 {
            0 => blank(),
            mean => Cell::quantity(mean, |mean| format!("{}{}", ["", "~", ">= "][precision as usize], show(mean))),
        };
        let bound = ["launch", "memory", "cache", "arithmetic"][self.bound as usize];
        let ratio =
            Cell::quantity((100.0 * self.time / self.floor) as u64, |_| format!("{:.2}", self.time / self.floor));
        let against = [
            Cell::time(self.excess() as u64),
            Cell::time((self.time / self.count) as u64),
            Cell::time((self.floor / self.count) as u64),
            ratio,
            Cell::text(bound),
        ];
        let mut row = Vec::from_iter(against.map(|cell| if self.floor > 0.0 { cell } else { blank() }));
        row.push(rough(self.bytes, self.precision[0], units::bytes));
        row.push(rough(self.all_operations(), self.precision[1], units::operations));
        let assembled = [
            Some(Cell::count(resources.registers)),
            resources.spilled_bytes.map(|bytes| Cell::quantity(bytes, units::bytes)),
            Some(Cell::quantity(resources.local_bytes, units::bytes)),
            self.occupancy().map(|part| Cell::quantity((100.0 * part).round() as u64, |percent| format!("{percent}%"))),
        ];
        row.extend(assembled.map(|cell| cell.filter(|_| resources.registers > 0).unwrap_or_else(blank)));
        row.extend([self.subject.place(), self.subject.title()].map(Cell::text));
        row
    }
}

/// The furthest above its floor first.
pub fn standings<'a>(summary: &Summary<'a>) -> Vec<Standing<'a>> {
    let kernels = summary.of_kind(|kind| kind == Kind::Kernel);
    let mut standings = Vec::from_iter(kernels.filter_map(|kernel| Standing::of(summary, kernel)));
    standings.sort_by(|a, b| b.excess().total_cmp(&a.excess()));
    standings
}

pub fn table(summary: &Summary) -> Table {
    let time = if summary.is_emulated() { "predicted" } else { "mean" };
    let work = ["bytes", "operations", "registers", "spills", "local", "occupancy", "where", "what"];
    let has_floors = summary.standings.iter().any(|each| each.floor > 0.0);
    Table {
        title: if has_floors { "Kernels against their floors, for each launch" } else { "Work of each launch" }.into(),
        headings: [&["all above", time, "floor", "ratio", "bound"][..], &work].concat(),
        rows: summary.standings.iter().map(Standing::row).collect(),
    }
}
