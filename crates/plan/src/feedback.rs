//! The text of `-Minfo=accel`.

pub mod remarks;

use crate::nesting::named_levels;
use gangway_abi::data::Action;
use gangway_abi::message::{Message, Topic};
use gangway_directives::Language;
use gangway_ir::nest::AccessId;
use gangway_ir::{Block, Chunking, DataClause, Group, Kernel, Layout, Reduction, Region, Remark, Schedule};
use gangway_target::gpu::{MOST_THREADS, warp};
use std::fmt::Write;

const STRIDES: &str = "Warning: neighbouring lanes stride through memory; \
                       if possible, give the vector lanes to the loop over adjacent elements";

/// How one kernel runs on a kind of device.
#[derive(Clone, Debug, Default)]
pub struct Report {
    pub kernel: Kernel,
    /// That of a launch that meets no guard.
    pub plain: Schedule,
    /// Those of the other versions, the best first.
    pub others: Vec<Schedule>,
    /// It has versions for the likely lengths of inner loops.
    pub is_specialised: bool,
    pub has_interior: bool,
    /// The host multiplies out strides for some version.
    pub has_products: bool,
    /// What a version stages of a nest that it rewrites first, with its line.
    pub staged: Option<(u32, String)>,
    /// These are the versions for pointers that lead to different arrays.
    pub assumes_distinct: bool,
    /// The lines of the vector loops that a version makes one.
    pub merged_lines: Vec<u32>,
    /// The line of a short loop that a version joins with the loop around it.
    pub components: Option<u32>,
    /// The line of a loop that a version makes a nest of.
    pub rows: Option<u32>,
    /// The line of a loop that a version cuts into parts.
    pub split: Option<u32>,
    /// Its launches on CPU cores may wait for later ones.
    pub is_chained: bool,
}

/// A kernel's reports, for the kinds of device that it is compiled for.
#[derive(Clone, Debug, Default)]
pub struct Reports {
    pub gpu: Option<Report>,
    pub cpu: Option<Report>,
}

impl std::fmt::Display for Reports {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        for (device, report) in [("GPU", &self.gpu), ("CPU", &self.cpu)] {
            let Some(Report { kernel, plain, others, .. }) = report else { continue };
            write!(out, "{device} {kernel}")?;
            others.iter().chain([plain]).try_for_each(|schedule| writeln!(out, "  => {schedule}"))?;
        }
        Ok(())
    }
}

/// A message of a directive or a kernel, with those that are set in below it. Some of them have lines of their own.
#[derive(PartialEq)]
struct Entry {
    line: u32,
    topic: Topic,
    text: String,
    details: Vec<(Option<u32>, String)>,
}

impl Entry {
    fn messages(self) -> impl Iterator<Item = Message> {
        let (topic, outer_line) = (self.topic, self.line.into());
        [(None, self.text)].into_iter().chain(self.details).scan(outer_line, move |line, (own, text)| {
            *line = own.map_or(*line, u64::from);
            let topic = if text == STRIDES { Topic::Strides } else { topic };
            Some(Message { line: *line, outer_line, topic, text: text.trim_start().into() })
        })
    }
}

/// The text, and the same for profiles. `regions` pairs each region with the reports of its kernels.
pub fn render(language: Language, regions: &[(&Region, Vec<Reports>)]) -> (String, Vec<Message>) {
    let mut sorted: Vec<_> = regions.iter().collect();
    sorted.sort_by_key(|(region, _)| (&region.span.file, region.span.line));
    let (mut text, mut messages, mut function) = (String::new(), Vec::new(), None);
    for (region, reports) in sorted {
        let entries = entries(language, region, reports);
        if !entries.is_empty() && function.replace(&region.function) != Some(&region.function) {
            let _ = writeln!(text, "{}:", region.function);
        }
        let mut write = |line: Option<u32>, width: usize, words: &str| {
            let _ = match line {
                Some(line) => writeln!(text, "{line:width$}, {words}"),
                None => writeln!(text, "{:width$}  {words}", ""),
            };
        };
        let mut previous = None;
        for entry in entries {
            write(Some(entry.line).filter(|&line| previous.replace(line) != Some(line)), 7, &entry.text);
            entry.details.iter().for_each(|(line, words)| write(*line, 11, words));
            messages.extend(entry.messages());
        }
    }
    (text, messages)
}

fn entries(language: Language, region: &Region, reports: &[Reports]) -> Vec<Entry> {
    let plain = |line, topic, text| Entry { line, topic, text, details: Vec::new() };
    let clauses = region.data.iter().filter_map(|clause| data_line(region, clause));
    let mut entries = Vec::from_iter(clauses.map(|text| plain(region.span.line, Topic::Directive, text)));
    for (report, on_gpu) in reports.iter().flat_map(|each| [(&each.gpu, true), (&each.cpu, false)]) {
        entries.extend(report.as_ref().map(|report| kernel_entry(language, report, on_gpu)));
    }
    for note in &region.notes {
        let topic = if let Remark::CopiedInLoop { .. } = note.remark { Topic::Copies } else { Topic::Directive };
        entries.extend(remarks::lines(&note.remark, language).into_iter().map(|text| plain(note.line, topic, text)));
    }
    entries.sort_by_key(|entry| entry.line);
    entries.dedup();
    entries
}

fn data_line(region: &Region, clause: &DataClause) -> Option<String> {
    let (name, conditional) = match clause.action {
        Action::Copy => ("copy", true),
        Action::CopyIn => ("copyin", true),
        Action::CopyOut => ("copyout", true),
        Action::Create => ("create", true),
        Action::Present => ("present", false),
        Action::NoCreate if !clause.implicit => ("no_create", false),
        Action::Attach if !clause.implicit => ("attach", false),
        Action::Detach => ("detach", false),
        Action::Delete => ("delete", false),
        Action::UpdateSelf => ("self", false),
        Action::UpdateDevice => ("device", false),
        Action::DeviceResident => ("device_resident", false),
        Action::Link => ("link", false),
        _ => return None,
    };
    let standalone = ["enter data", "exit data", "update"].iter().find(|name| region.name.ends_with(*name));
    let prefix =
        standalone.copied().or(clause.implicit.then_some("implicit")).map_or(String::new(), |word| format!("{word} "));
    let suffix = if conditional && standalone.is_none() { " [if not already present]" } else { "" };
    Some(format!("Generating {prefix}{name}({}){suffix}", clause.text))
}

fn kernel_entry(language: Language, report: &Report, on_gpu: bool) -> Entry {
    let (kernel, schedule) = (&report.kernel, &report.plain);
    let sentinel = if language == Language::Fortran { "!$acc" } else { "#pragma acc" };
    let mut details = Vec::new();
    let mut say = |line: Option<u32>, remark: &str| details.push((line, remark.to_owned()));
    kernel.reductions.iter().for_each(|each| say(None, &reduction_line(language, each)));
    whole_kernel_remarks(report, on_gpu).iter().for_each(|remark| say(None, remark));
    for (index, each) in kernel.loops.iter().enumerate() {
        let Some(group) = schedule.group_of(index) else {
            say(Some(each.line), &format!("{sentinel} loop seq"));
            continue;
        };
        match group.loops[0] == index {
            true => say(Some(each.line), &format!("{sentinel} loop {}", levels_text(report, group, on_gpu))),
            false => say(Some(each.line), "  collapsed"),
        }
        loop_remarks(report, group, index, on_gpu).iter().for_each(|remark| say(None, remark));
        each.reductions
            .iter()
            .filter(|_| group.loops[0] == index)
            .for_each(|it| say(None, &reduction_line(language, it)));
    }
    let mut inner: Vec<(u32, String)> = kernel.unrolled.iter().map(|&line| (line, "Loop is unrolled".into())).collect();
    inner.extend(schedule.chunks.iter().map(|each| (kernel.code.loops[each.id.0].line, chunk_text(kernel, each))));
    let merged = "Each lane keeps to its own column, so one vector loop goes around all the code that runs this one";
    inner.extend(kernel.joined.iter().map(|&line| (line, "Loop is joined with the one before it".into())));
    inner.extend(report.merged_lines.iter().map(|&line| (line, merged.into())));
    let joined = "Loop joins the one around it, where its components run on from cell to cell";
    inner.extend(
        report.rows.map(|line| (line, "Loop runs as a nest over the rows that it divides its index into".into())),
    );
    inner.extend(report.components.map(|line| (line, joined.into())));
    inner.extend(report.others.first().and_then(|best| staging_line(kernel, best)).or(report.staged.clone()));
    inner.extend(
        report
            .split
            .map(|line| (line, "Loop is cut into parts for many gangs, if it is long and has few of its own".into())),
    );
    inner.sort();
    inner.dedup();
    inner.iter().for_each(|(line, remark)| say(Some(*line), remark));
    let (topic, device) = if on_gpu { (Topic::GpuSchedule, "NVIDIA GPU") } else { (Topic::CpuSchedule, "Multicore") };
    Entry { line: kernel.line, topic, text: format!("Generating {device} code"), details }
}

fn whole_kernel_remarks(report: &Report, on_gpu: bool) -> Vec<String> {
    let (kernel, schedule, mut remarks) = (&report.kernel, &report.plain, Vec::new());
    let versions = || report.others.iter().chain([schedule]);
    for name in kernel.tallies.iter().filter(|_| versions().any(|each| each.tallies)) {
        remarks.push(format!("Atomic updates of {name} go to a table for each gang, if it is small"));
    }
    if let Some(cached) = versions().find_map(|each| each.cached.as_ref()) {
        let name = listed(std::iter::once(&kernel.code.reference(cached.loads[0].0).array.name));
        remarks.push(format!("Each gang reads {name} from a copy in shared memory"));
    }
    for record in &schedule.records {
        let name = listed(std::iter::once(&kernel.code.reference(record.stores[0].0).array.name));
        remarks.push(format!("Each warp gathers its stores to {name} in shared memory, and writes whole structures"));
    }
    for table in &schedule.tables {
        remarks.push(format!(
            "Each warp adds to a table of its own for {}",
            kernel.loops[0].reductions[table.reduction].name
        ));
    }
    let is_overruled = |index: usize| {
        let named = named_levels(&kernel.loops[index].gpu);
        let group = schedule.group_of(index).filter(|_| kernel.loops[index].depth_in_directive == 0);
        group.is_some_and(|it| {
            !it.levels.contains(named) || named.has_lanes() && it.loops[0] != index && it.loops[it.lanes()] != index
        }) || schedule.group_of(index).is_none() && !named.is_empty()
    };
    let is_relaxed = on_gpu && schedule.is_relaxed && (kernel.sized || (0..kernel.loops.len()).any(is_overruled));
    let shares_inner = report.others.iter().any(|other| other.groups.len() > schedule.groups.len());
    let is_flat =
        |other: &Schedule| other.groups.len() < schedule.groups.len() && staging_line(kernel, other).is_none();
    let others = [
        (is_relaxed, "Levels and sizes in clauses are taken as hints; -gpu=nohints makes them binding"),
        (report.assumes_distinct, "This holds if its pointers lead to different arrays, which each launch tests"),
        (versions().any(|it| it.slabs.is_some()), "Each gang prefetches the data of a later one"),
        (
            versions().any(|it| !it.fields.is_empty()),
            "Neighbouring fields move 16 bytes at a time where they are aligned",
        ),
        (schedule.queues, "Each gang queues what it appends to a list, and takes all the places at once"),
        (schedule.combines, "Lanes that add to the same element make one atomic addition"),
        (shares_inner, "Inner loops get the vector lanes if the outer ones have few iterations"),
        (report.others.iter().any(is_flat), "Inner loops stay in their thread if they turn out short"),
        (report.is_specialised, "Versions are taken for the likely lengths and steps of inner loops"),
        (report.has_products, "The host works out the arrays' strides and origins"),
        (report.has_interior, "The interior of a large grid runs without the tests for its edges"),
        (report.is_chained, "Chained with the next loops a few rows at a time [if the arrays outgrow the cache]"),
        (schedule.shares_divisions, "Divisions share reciprocals and tests of range, and round as usual"),
        (schedule.vector_maths && schedule.levels.has_lanes(), "Vector loops may call the C library's SIMD maths"),
    ];
    remarks.extend(others.into_iter().filter(|&(applies, _)| applies).map(|(_, remark)| remark.to_owned()));
    remarks
}

fn loop_remarks(report: &Report, group: &Group, index: usize, on_gpu: bool) -> Vec<String> {
    let (kernel, each, mut remarks) = (&report.kernel, &report.kernel.loops[index], Vec::new());
    let position = group.loops.iter().position(|&member| member == index).unwrap_or(0);
    let (is_first, is_last, is_jammed) = (position == 0, index == group.last(), group.jam[position] > 1);
    let has_lanes = on_gpu && group.levels.has_lanes() && group.lanes() == position;
    let (is_patched, walk) = (group.layout == Layout::Patches, kernel.walk(index));
    let transposes = is_patched && !each.body.irregular;
    let is_mended = transposes
        || !report.plain.records.is_empty()
        || report.plain.chunks.iter().any(|each| !each.transposed.is_empty());
    let is_wide = report.others.iter().flat_map(|other| &other.groups).any(|it| matches!(it.layout, Layout::Wide(_)));
    if group.lanes() == position && !is_last {
        remarks.push("Loop interchanged: it walks contiguous memory, so it gets the vector lanes".into());
    }
    if let Some(strips) = group.strips.filter(|strips| strips.position == position) {
        let width = strips.width.map_or("that fit the cache".into(), |width| format!("of {width} iterations"));
        remarks.push(format!("Loop is tiled: the nest runs in strips {width}"));
    }
    if has_lanes && !is_mended && walk.strided - walk.gathered > walk.contiguous {
        remarks.push(STRIDES.into());
    }
    remarks
        .extend(is_jammed.then(|| format!("Loop unrolled and jammed: {} iterations at a time", group.jam[position])));
    let searches = report.plain.unrolls_searches && each.body.has_search && kernel.children(Some(index)).is_empty();
    let others = [
        (searches, "Short inner loops that only compute are unrolled"),
        (group.aligns_stores && is_last, "Stores are aligned for SIMD in long loops"),
        (is_wide && has_lanes, "Accesses are widened to 16 bytes where they are aligned"),
        (group.layout == Layout::Aligned && has_lanes, "Lanes are aligned with cache lines in long rows"),
        (transposes && is_first, "Loops are tiled: the nest transposes, so each warp gets a compact patch of it"),
        (
            is_patched && !transposes && is_first,
            "Iterations differ in length, so each warp gets a compact patch of them",
        ),
        (group.layout == Layout::Masked && is_jammed, "Lanes whose inner loops have ended wait for the others"),
        (group.layout == Layout::Streamed && is_first, "Stores go past the caches if there are many"),
        (group.layout == Layout::Prefetched && is_first, "Arrays are prefetched if they are large"),
    ];
    remarks.extend(others.into_iter().filter(|&(applies, _)| applies).map(|(_, remark)| remark.to_owned()));
    remarks
}

fn listed<'a>(names: impl Iterator<Item = &'a String>) -> String {
    let names: std::collections::BTreeSet<&str> = names.map(String::as_str).filter(|it| !it.is_empty()).collect();
    if names.is_empty() { "its arrays".into() } else { Vec::from_iter(names).join(", ") }
}

fn chunk_text(kernel: &Kernel, chunking: &Chunking) -> String {
    let names = |accesses: &[AccessId]| listed(accesses.iter().map(|&id| &kernel.code.reference(id).array.name));
    match chunking.transposed[..] {
        [] => format!("Loop loads {} up to {} steps ahead", names(&chunking.ahead), chunking.steps),
        _ => format!(
            "Loop transposes {} in shared memory, {} steps at a time",
            names(&chunking.transposed),
            chunking.steps
        ),
    }
}

pub fn staging_line(kernel: &Kernel, schedule: &Schedule) -> Option<(u32, String)> {
    let (stream, largest) = (kernel.stream.as_ref()?, schedule.groups.first()?);
    let Layout::Staged(staging) = &largest.layout else { return None };
    let names = listed(staging.rows.iter().map(|row| &stream.loads[row.load].name));
    let sides: Vec<String> =
        staging.tiled.iter().map(|&position| staging.side(largest, position).to_string()).collect();
    let units = if staging.multiplies { ", and multiplies them in the matrix units where there are any" } else { "" };
    let tiles = format!("for tiles of up to {} iterations if there are enough of them", sides.join(" x "));
    Some((stream.line, format!("Loop stages {names} in shared memory, {tiles}{units}")))
}

fn levels_text(report: &Report, group: &Group, on_gpu: bool) -> String {
    let (kernel, schedule, mut words) = (&report.kernel, &report.plain, Vec::new());
    if group.levels.has_gangs() {
        words.push(if group.gang_dimension > 1 {
            format!("gang(dim:{})", group.gang_dimension)
        } else {
            "gang".into()
        });
    }
    // Workers that only stand in for more lanes are no news.
    let names_workers = kernel.loops[group.loops[0]].gpu.worker && !schedule.is_relaxed;
    if group.levels.has_workers() && (names_workers || !group.levels.has_lanes()) {
        words.push("worker".into());
    }
    if group.levels.has_lanes() {
        let length = vector_length(report, group).filter(|_| on_gpu);
        words.push(length.map_or("vector".into(), |length| format!("vector({length})")));
    }
    let collapse = if group.loops.len() > 1 { format!(" collapse({})", group.loops.len()) } else { String::new() };
    words.join(", ") + &collapse
}

/// The lanes of a launch that fills the chip, unless each launch chooses.
fn vector_length(report: &Report, group: &Group) -> Option<u32> {
    let (kernel, usual) = (&report.kernel, report.others.iter().find(|other| other.tallies).unwrap_or(&report.plain));
    let is_asked = !usual.is_relaxed && (kernel.vector_length > Some(0) || kernel.has_variable_lanes);
    let has_workers = !usual.is_relaxed && kernel.has_workers && usual.levels.has_workers();
    let most = match usual.block {
        Block::Exactly(threads) => return Some(threads),
        _ if has_workers => warp(),
        Block::AtMost(threads) => threads,
        Block::Usually(_) => MOST_THREADS,
    };
    let wanted =
        if is_asked { kernel.vector_length? } else { group.levels.has_gangs().then(|| usual.block.threads())?.into() };
    Some(1 << wanted.clamp(1, most.into()).ilog2())
}

fn reduction_line(language: Language, reduction: &Reduction) -> String {
    let implicit = if reduction.implicit { "implicit " } else { "" };
    format!("Generating {implicit}reduction({}:{})", reduction.op.spelling(language), reduction.name)
}
