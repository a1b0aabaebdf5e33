//! The source, annotated with times and the compiler's feedback.

use super::Escaped;
use crate::advice::Ranking;
use crate::summary::Summary;
use crate::units;
use std::collections::BTreeMap;
use std::io::{self, Write};

/// How many lines are shown before and after an annotated one.
const LINES_BEFORE: u64 = 4;
const LINES_AFTER: u64 = 12;

#[derive(Default)]
struct Annotation<'a> {
    /// The time of the line's kernels and transfers.
    device_time: u64,
    measurements: Vec<String>,
    feedback: Vec<&'a str>,
}

type Annotations<'a> = BTreeMap<u64, Annotation<'a>>;

pub fn write(
    summary: &Summary,
    ranking: &Ranking,
    read_source: impl Fn(&str) -> Option<String>,
    out: &mut impl Write,
) -> io::Result<()> {
    let mut files: BTreeMap<&str, Annotations> = BTreeMap::new();
    for each in summary.subjects.iter().filter(|each| !each.subject.region.file.is_empty()) {
        let annotation = files.entry(&each.subject.region.file).or_default().entry(each.subject.line).or_default();
        if each.subject.kind.is_queued() {
            annotation.device_time = annotation.device_time.saturating_add(each.total);
        }
        let (title, mean) = (each.subject.title(), units::time(each.mean()));
        annotation.measurements.push(format!("{title}: {} \u{d7} {mean}", each.count()));
    }
    for (number, advice) in (1..).zip(&ranking.advice) {
        if let Some((file, Ok(line))) = advice.place.rsplit_once(':').map(|(file, line)| (file, line.parse())) {
            files.entry(file).or_default().entry(line).or_default().measurements.push(format!("advice {number}"));
        }
    }
    let ran_on_gpu = summary.subjects.iter().any(|each| each.subject.region.is_on_gpu());
    for (file, mut annotations) in files {
        for message in summary.profile.messages(file, ran_on_gpu) {
            annotations.entry(message.line).or_default().feedback.push(&message.text);
        }
        writeln!(out, "<h2>{}</h2>", Escaped(file))?;
        let text = read_source(file);
        if text.is_none() {
            writeln!(out, "<p>This file was not found from the program's folder.</p>")?;
        }
        write_file(file, &text.unwrap_or_default(), &annotations, summary.duration, out)?;
    }
    Ok(())
}

/// An annotated line has its place for an id.
fn write_file(file: &str, text: &str, annotations: &Annotations, whole: u64, out: &mut impl Write) -> io::Result<()> {
    let is_near =
        |line: u64| annotations.range(line.saturating_sub(LINES_AFTER)..=line + LINES_BEFORE).next().is_some();
    let mut shown: BTreeMap<u64, &str> = annotations.keys().map(|&line| (line, "")).collect();
    shown.extend((1..).zip(text.lines()).filter(|&(line, _)| is_near(line)));
    writeln!(out, "<table class=\"source\">")?;
    let (plain, mut previous) = (Annotation::default(), None);
    for (line, code) in shown {
        let Annotation { device_time, measurements, feedback } = annotations.get(&line).unwrap_or(&plain);
        let follows_gap = previous.replace(line).is_some_and(|previous| previous + 1 != line);
        write!(out, "<tr{}", if follows_gap { " class=\"gap\"" } else { "" })?;
        if annotations.contains_key(&line) {
            write!(out, " id=\"{}:{line}\"", Escaped(file))?;
        }
        match *device_time {
            0 => write!(out, "><td></td>")?,
            time => write!(
                out,
                "><td><div class=\"number share\" style=\"--share:{0}\">{0}</div></td>",
                units::share(time, whole)
            )?,
        }
        write!(out, "<td class=\"number line\">{line}</td><td><pre>{}</pre>", Escaped(code))?;
        measurements.iter().try_for_each(|text| write!(out, "<span class=\"measured\">{}</span>", Escaped(text)))?;
        feedback.iter().try_for_each(|text| write!(out, "<span class=\"feedback\">{}</span>", Escaped(text)))?;
        writeln!(out, "</td></tr>")?;
    }
    writeln!(out, "</table>")
}
