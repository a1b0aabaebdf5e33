//! `GW_NOTIFY`: a line on stderr for each event of the chosen kinds.

use crate::device::Queue;
use crate::error::{Origin, Result, print_line, text};
use crate::events::{self, Data, Event, What};
use crate::settings;

const LAUNCHES: usize = 1;
const TRANSFERS: usize = 2;
const CONSTRUCTS: usize = 4;
const WAITS: usize = 8;
const ALLOCATIONS: usize = 16;

pub fn subscribe_if_asked() -> Result {
    let kinds = settings::number(&["GW_NOTIFY", "NV_ACC_NOTIFY"], 0)?;
    if let Some(kinds @ 1..) = kinds {
        events::subscribe(move |event| {
            if let Some((_, verb)) = classify(&event.what).filter(|(kind, _)| kinds & kind != 0) {
                print_line(format!("{verb} {}{}", whereabouts(event), details(event)));
            }
        });
    }
    Ok(())
}

fn classify(what: &What) -> Option<(usize, &'static str)> {
    Some(match what {
        What::Launch { .. } => (LAUNCHES, "launch"),
        What::Upload(_) => (TRANSFERS, "upload"),
        What::Download(_) => (TRANSFERS, "download"),
        What::ConstructStart => (CONSTRUCTS, "enter"),
        What::ConstructEnd => (CONSTRUCTS, "leave"),
        What::Wait(_) => (WAITS, "wait"),
        What::Create(_) => (ALLOCATIONS, "create"),
        What::Delete(_) => (ALLOCATIONS, "delete"),
        _ => return None,
    })
}

fn whereabouts(event: &Event) -> String {
    let place = match event.origin {
        Origin::Directive(site) => {
            format!("file={} function={} line={}", text(site.file), text(site.function), site.line)
        }
        Origin::Routine(name) => format!("routine={name}"),
    };
    match event.queue {
        Queue::Sync => format!("{place} device={}", event.device),
        Queue::Async(queue) => format!("{place} device={} queue={queue}", event.device),
    }
}

fn details(event: &Event) -> String {
    match event.what {
        What::Launch { kernel, shape, .. } => {
            let dimensions = shape.gangs.iter().rposition(|&count| count > 1).unwrap_or(0);
            let grid: Vec<String> = shape.gangs[..=dimensions].iter().map(u64::to_string).collect();
            let workers = if shape.workers > 1 { format!("x{}", shape.workers) } else { String::new() };
            format!(" kernel={} grid={} block={}{workers}", kernel.to_string_lossy(), grid.join("x"), shape.lanes)
        }
        What::Upload(data) | What::Download(data) | What::Create(data) | What::Delete(data) => match data {
            Data { variable: "", host, bytes, .. } => format!(" address={host:#x} bytes={bytes}"),
            Data { variable, bytes, .. } => format!(" variable={variable} bytes={bytes}"),
        },
        What::Wait(Some(Queue::Async(queue))) => format!(" for={queue}"),
        What::Wait(_) => " for=all".to_owned(),
        What::ConstructStart | What::ConstructEnd => match event.origin {
            Origin::Directive(site) => format!(" construct={}", text(site.construct)),
            Origin::Routine(_) => String::new(),
        },
        _ => String::new(),
    }
}
