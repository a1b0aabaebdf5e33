//! The Chrome trace format.

use crate::json::Quoted;
use crate::record::{Size, Subject};
use crate::{Profile, record, timeline};
use std::io::{self, Write};

pub fn write(profile: &Profile, out: &mut impl Write) -> io::Result<()> {
    let label = |subject: &Subject| {
        let (kind, place) = (subject.kind.name(), subject.place());
        [subject.title(), timeline::queueing_title(subject)]
            .map(|name| format!(r#""name":{},"cat":"{kind}","args":{{"where":{}"#, Quoted(&name), Quoted(&place)))
    };
    let labels: Vec<[String; 2]> = profile.subjects.iter().map(label).collect();
    write!(out, r#"{{"displayTimeUnit":"ns","otherData":{{"version":{}}},"traceEvents":["#, record::VERSION)?;
    for (process, run) in (1..).zip(&profile.runs) {
        writeln!(out, "{}", if process > 1 { "," } else { "" })?;
        let title = Quoted(&run.title());
        write!(out, r#"{{"ph":"M","pid":{process},"name":"process_name","args":{{"name":{title}}}}}"#)?;
        for (thread, track) in (1..).zip(timeline::tracks(profile, run)) {
            let (owner, title) = (format!(r#""pid":{process},"tid":{thread}"#), Quoted(&track.title));
            writeln!(out, ",")?;
            write!(out, r#"{{"ph":"M",{owner},"name":"thread_name","args":{{"name":{title}}}}}"#)?;
            for bar in track.bars {
                let [start, duration] = [bar.interval.start, bar.interval.duration].map(|time| time as f64 / 1000.0);
                writeln!(out, ",")?;
                let label = &labels[bar.activity.subject][usize::from(bar.is_queueing)];
                write!(out, r#"{{"ph":"X",{owner},"ts":{start},"dur":{duration},{label}"#)?;
                if let Size::Launch { gangs, threads_per_gang, .. } = bar.activity.size {
                    write!(out, r#","grid":{gangs},"block":{threads_per_gang}"#)?;
                }
                if let bytes @ 1.. = bar.activity.size.bytes() {
                    write!(out, r#","bytes":{bytes}"#)?;
                }
                write!(out, "}}}}")?;
            }
        }
    }
    writeln!(out, "\n]}}")
}
