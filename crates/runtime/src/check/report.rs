//! The checker's messages. Each says what happened, where the other side is, and what mends it.

use super::access::{Access, Conflict};
use super::order::{Frame, Pending};
use super::points::{self, Facts, Point};
use super::reversals::Reversal;
use super::{Check, Checker, Label, Side, kernel, verdict};
use crate::describe::{self, Description};
use crate::device::emu;
use crate::error::stop;
use gangway_abi::check::kind::{ATOMIC, WRITE};
use std::ops::Range;
use std::sync::Arc;

/// The most by which an allocation starts ahead of its variable.
const LARGEST_SKEW: usize = 64;

fn verb(writes: bool) -> &'static str {
    if writes { "writes" } else { "reads" }
}

/// In OpenMP's words, if the last directive was one of its.
fn directive(here: &Facts, text: &str) -> String {
    let sentinel = if here.is_fortran { "!$" } else { "#pragma " };
    if !points::of_origin().facts().directive.is_some_and(|name| name.starts_with("target")) {
        return format!("`{sentinel}acc {text}`");
    }
    let text = text.replace("update self", "target update from").replace("update device", "target update to");
    format!("`{sentinel}omp {}`", if text.starts_with("wait") { "taskwait" } else { &text })
}

/// A line of code, or the directive or routine that made a copy.
fn agent(point: Point) -> String {
    match point.facts() {
        Facts { directive: Some(name), place, .. } if name == place => format!("`{name}`"),
        Facts { directive: Some(name), place, .. } => format!("the `{name}` at {place}"),
        Facts { place, .. } => place,
    }
}

fn message(headline: String, notes: &[String], help: &str) -> String {
    let notes: String = notes.iter().filter(|note| !note.is_empty()).map(|note| format!("\n  {note}")).collect();
    format!("{headline}{notes}\n  help: {help}")
}

/// One fault, however many lines and elements it shows at: its kind, its variable and the place of its cause.
struct Fault<'a>(Check, &'a str, Point);

impl Fault<'_> {
    fn report(&self, here: &Facts, headline: String, notes: &[String], help: &str) {
        let Self(check, section, cause) = self;
        let variable = section.split(['[', '(']).next().unwrap_or_default();
        let identity = format!("{check:?} {variable} {}", cause.facts().place);
        verdict::report(identity, &here.place, &message(headline, notes, help));
    }
}

/// Stops the program, whose next copy would leave its memory.
pub fn section_outside(text: &str, section: &Range<usize>, storage: &Range<usize>) -> ! {
    let here = points::of_origin().facts();
    let (distance, side) = match storage.start.checked_sub(section.start).filter(|&bytes| bytes > 0) {
        Some(bytes) => (bytes, "before the start"),
        None => (section.end - storage.end, "past the end"),
    };
    let name = if text.is_empty() { "the data".to_owned() } else { format!("`{text}`") };
    let headline = format!("{name} runs {distance} bytes {side} of its allocation of {} bytes", storage.len());
    let help =
        if here.is_fortran { "keep the section within the array's bounds" } else { "a section is `[first:length]`" };
    stop(&here.place, &message(headline, &[], help))
}

/// How a message speaks of one address.
struct Subject {
    /// `a[3]`, in quotes.
    element: String,
    /// For a clause: `a[0:n]`.
    section: String,
    /// Where it was mapped.
    note: String,
}

impl Checker {
    /// The clause behind a region's address, and that address on the host.
    fn label(&self, index: usize, address: usize) -> Option<(usize, &Label, usize)> {
        let region = &self.regions[index];
        if region.side == Side::Host {
            return Some((index, &region.label, address));
        }
        let twin = region.twins.iter().find(|twin| twin.range.contains(&address)).or(region.twins.first())?;
        Some((twin.region, &self.regions[twin.region].label, address.wrapping_add(twin.offset)))
    }

    /// What is known of a region's variable, and the address to look up in it.
    pub(super) fn describe(&self, index: usize, address: usize) -> (Option<Arc<Description>>, usize) {
        match self.label(index, address) {
            Some((host, label, address)) => (describe::find(label.base, &label.text, self.range(host)), address),
            None if self.regions[index].side == Side::Local => (None, address),
            None => (describe::find(self.range(index).start, "", self.range(index)), address),
        }
    }

    fn subject(&self, index: usize, address: usize, here: &Facts) -> Subject {
        let (region, label) = (&self.regions[index], self.label(index, address).map(|(_, label, _)| label));
        let local = if region.side == Side::Local { region.label.mapped.facts().name } else { String::new() };
        let names = [label.map_or("", |label| &label.text), &local, &here.name];
        let section = names.into_iter().find(|name| !name.is_empty() && !name.contains("..."));
        let element = match (self.describe(index, address), section) {
            ((Some(description), address), _) => description.element(address),
            (_, Some(name)) => name.to_owned(),
            _ => String::new(),
        };
        let is_alias = !here.name.is_empty() && !element.replace("->", ".").contains(&here.name);
        let element = match &*element {
            "" => format!("the data at {address:#x}"),
            _ if is_alias => format!("`{element}` (here `{}`)", here.name),
            _ => format!("`{element}`"),
        };
        let note = label.filter(|label| label.mapped != Point::default()).map(|label| match &*label.text {
            "" => format!("mapped by {}", agent(label.mapped)),
            text => format!("`{text}` was mapped by {}", agent(label.mapped)),
        });
        Subject { element, section: section.unwrap_or("...").to_owned(), note: note.unwrap_or_default() }
    }

    fn actor(&self, here: &Facts) -> String {
        match &here.directive {
            Some(name) => format!("this `{name}`"),
            None if kernel::is_running() => "the device".to_owned(),
            None => "the host".to_owned(),
        }
    }

    /// Spares the making of a message for an access that has had one.
    fn is_repeat(&self, check: Check, access: Point, index: usize, other: Point) -> bool {
        let is_new = self.reported.borrow_mut().insert((check, access.0, index, other.0));
        if !is_new {
            verdict::note_repeat();
        }
        !is_new
    }

    pub(super) fn report_overwrite(&self, index: usize, address: usize, copy: Point, write: Point) {
        let here = copy.facts();
        let Subject { element, section, .. } = self.subject(index, address, &here);
        let (side, direction) =
            if self.regions[index].side == Side::Host { ("host", "device") } else { ("device", "self") };
        let headline = format!("{} overwrites {element}, which is newer on the {side}", self.actor(&here));
        let note = format!("the {side} wrote it at {}", write.facts().place);
        let update = directive(&here, &format!("update {direction}(...)"));
        let help = format!("copy only the part that the other side has changed, or add {update} for this part first");
        Fault(Check::Overwrite, &section, copy).report(&here, headline, &[note], &help);
    }

    pub(super) fn report_reversal(&self, reversal: &Reversal, read: &Access, is_on_host: bool) {
        let here = reversal.copy.facts();
        let Subject { element, section, .. } = self.subject(reversal.source, reversal.range.start, &here);
        let [reader, writer, direction] =
            if is_on_host { ["host", "device", "self"] } else { ["device", "host", "device"] };
        let headline = format!("{} overwrites {element}, which is newer on the {writer}", self.actor(&here));
        let notes = [
            format!("the {writer} wrote it at {}", reversal.write.facts().place),
            format!("the {reader} then reads the old value at {}", read.point.facts().place),
        ];
        let help = format!("the other direction is {}", directive(&here, &format!("update {direction}({section})")));
        Fault(Check::Overwrite, &section, reversal.copy).report(&here, headline, &notes, &help);
    }

    pub(super) fn report_dropped(&self, index: usize, read: &Access, address: usize, [write, end]: [Point; 2]) {
        let here = read.point.facts();
        let Subject { element, section, .. } = self.subject(index, address, &here);
        let headline =
            format!("{} reads {element}, but the device's newer value was never copied back", self.actor(&here));
        let notes = [
            format!("the device wrote it at {}", write.facts().place),
            format!("the device copy was dropped by {}", agent(end)),
        ];
        let help = format!("use `copy({section})` or `copyout({section})` there, or `update self` before it");
        Fault(Check::Stale, &section, write).report(&here, headline, &notes, &help)
    }

    pub(super) fn report_stale(&self, index: usize, access: &Access, address: usize, cause: Point) {
        if self.is_repeat(Check::Stale, access.point, index, cause) {
            return;
        }
        let (region, here) = (&self.regions[index], access.point.facts());
        let Subject { element, section, note } = self.subject(index, address, &here);
        let (other, help) = match (region.side, region.label.unmapped) {
            (Side::Host, None) => {
                ("device", format!("add {} before this read", directive(&here, &format!("update self({section})"))))
            }
            (Side::Host, Some(end)) => return self.report_dropped(index, access, address, [cause, end]),
            _ => (
                "host",
                format!("add {} after the host's write", directive(&here, &format!("update device({section})"))),
            ),
        };
        let headline = format!("{} reads {element}, which is newer on the {other}", self.actor(&here));
        Fault(Check::Stale, &section, cause).report(
            &here,
            headline,
            &[format!("the {other} wrote it at {}", cause.facts().place), note],
            &help,
        )
    }

    pub(super) fn report_unset(&self, index: usize, access: &Access, address: usize, cause: Point) {
        if self.is_repeat(Check::Unset, access.point, index, cause) {
            return;
        }
        let (side, here) = (self.regions[index].side, access.point.facts());
        let Subject { element, section, note } = self.subject(index, address, &here);
        let (actor, copied) = (self.actor(&here), format!("it was copied by {}", agent(cause)));
        if side == Side::Host {
            let headline = format!("the host reads {element}, which came from device memory that was never written");
            let help = format!("map it with `copy({section})`, or copy back only the elements that the device writes");
            return Fault(Check::Unset, &section, Point::default()).report(&here, headline, &[copied, note], &help);
        }
        let help = match self.label(index, address) {
            _ if side == Side::Local => {
                "a private copy starts with no value; set it first, or use `firstprivate`".to_owned()
            }
            _ if cause != Point::default() => {
                "an earlier `copyout` left it with no value on the host; use `copy` there".to_owned()
            }
            Some(_) => format!(
                "map it with `copyin` or `copy`, or add {}",
                directive(&here, &format!("update device({section})"))
            ),
            None => "write it first, in a kernel or with `acc_memcpy_to_device`".to_owned(),
        };
        let copied = if cause == Point::default() { String::new() } else { copied };
        Fault(Check::Unset, &section, Point::default()).report(
            &here,
            format!("{actor} reads {element}, which was never written on the device"),
            &[note, copied],
            &help,
        )
    }

    pub(super) fn report_race(&self, index: usize, access: &Access, conflict: &Conflict, frame: Frame) {
        if self.is_repeat(Check::Race, access.point, index, conflict.earlier.point()) {
            return;
        }
        let (here, there) = (access.point.facts(), conflict.earlier.point().facts());
        let Subject { element, section, .. } = self.subject(index, conflict.address, &here);
        let (own, other) = (verb(access.has(WRITE)), verb(conflict.was_write));
        let fault = Fault(Check::Race, &section, frame.point.unwrap_or_else(points::of_origin));
        let Some(parallel) = frame.point else {
            let headline = format!("race: this gang {own} {element}, which another gang {other} at {}", there.place);
            let note = format!(
                "the gangs of {} never wait for each other, not even between loops",
                agent(points::of_origin())
            );
            return fault.report(
                &here,
                headline,
                &[note],
                "give each loop a construct of its own; within one loop, use `reduction`, `private` or `atomic`",
            );
        };
        let help = match (access.has(WRITE), conflict.was_write) {
            _ if access.has(ATOMIC) || conflict.earlier.is_atomic() => {
                "make both accesses `atomic`, or put both under one lock".to_owned()
            }
            (false, true) if conflict.was_update => {
                "if this updates a total, use `reduction` or `atomic`; if it needs the iteration before, add `seq`"
                    .to_owned()
            }
            (true, true) => {
                format!("if it is a temporary, add `private({section})` to the loop; else use `atomic`, or add `seq`")
            }
            _ => "write the results to a second array, or add `seq` to the loop".to_owned(),
        };
        let headline =
            format!("race: this iteration {own} {element}, which another iteration {other} at {}", there.place);
        fault.report(&here, headline, &[format!("the loop at {} is declared parallel", parallel.facts().place)], &help)
    }

    pub(super) fn report_missing_reduction(&self, update: Point) {
        if self.is_repeat(Check::Reduction, update, 0, update) {
            return;
        }
        let here = update.facts();
        let name = here.name.split_once(':').map_or("", |(_, name)| name);
        let place = agent(points::of_origin());
        let (rest, note, help) = match name.split_once(',') {
            Some((key, position)) => (
                format!("`{position}`, which no `reduction` clause can keep with `{key}`"),
                format!("Gangway reduces them together in {place}, but the standard does not"),
                format!("reduce `{key}` alone, and find its position in a second loop"),
            ),
            None => (
                format!("`{name}`, which is in no `reduction` clause"),
                format!("Gangway supplies the clause in {place}, but the standard does not"),
                format!("add `reduction({})` to the loop", here.name),
            ),
        };
        let headline = format!("race: the iterations of a parallel loop all update {rest}");
        Fault(Check::Reduction, name, update).report(&here, headline, &[note], &help)
    }

    pub(super) fn report_queue(&self, index: usize, access: &Access, conflict: &Conflict, work: Pending) {
        if self.is_repeat(Check::Wait, access.point, index, work.point) {
            return;
        }
        let (here, earlier) = (access.point.facts(), conflict.earlier.point());
        let Subject { element, section, .. } = self.subject(index, conflict.address, &here);
        let (actor, queue) = (self.actor(&here), work.queue);
        let doing = if conflict.was_write { "writing" } else { "reading" };
        let is_task = queue == gangway_abi::TASK_QUEUE as u64;
        let worker = if is_task { "a construct with `nowait`".to_owned() } else { format!("queue {queue}") };
        let headline = format!("{actor} {} {element} while {worker} may still be {doing} it", verb(access.has(WRITE)));
        let line = if earlier == work.point { String::new() } else { format!(", at {}", earlier.facts().place) };
        let place = if is_task { "" } else { " on that queue" };
        let note = format!("{} {} it{place}{line}", agent(work.point), verb(conflict.was_write));
        let help = match is_task || !kernel::is_running() && here.directive.is_none() {
            true => format!("add {} before this line", directive(&here, &format!("wait({queue})"))),
            false => format!("add `wait({queue})` to {}, or put both on one queue", agent(points::of_origin())),
        };
        Fault(Check::Wait, &section, work.point).report(&here, headline, &[note], &help)
    }

    pub(super) fn report_device_address(&self, index: usize, access: &Access) {
        if self.is_repeat(Check::Address, access.point, index, access.point) {
            return;
        }
        let here = access.point.facts();
        let Subject { element, note, section } = self.subject(index, access.range.start, &here);
        let headline = format!("the host {} {element} through a device address", verb(access.has(WRITE)));
        Fault(Check::Address, &section, Point::default()).report(
            &here,
            headline,
            &[note],
            "addresses from `host_data`, `acc_deviceptr` and `acc_malloc` are for kernels and GPU libraries",
        )
    }

    pub(super) fn is_just_before_region(&self, address: usize) -> bool {
        self.by_start.range(address..address + LARGEST_SKEW).any(|(_, &index)| self.regions[index].side == Side::Device)
    }

    /// How far from a region an access is still taken to be meant for it.
    fn margin(&self, index: usize) -> usize {
        if self.regions[index].side == Side::Both { LARGEST_SKEW } else { emu::margin(self.range(index).len()) }
    }

    /// `reason` is the emulator's, for an address that is near no data. The access is made if this returns.
    pub(super) fn report_stray(&self, access: &Access, reason: &str) {
        if self.is_repeat(Check::Address, access.point, access.range.start >> 12, access.point) {
            return;
        }
        let (here, address, verb) = (access.point.facts(), access.range.start, verb(access.has(WRITE)));
        let distance = |index: usize| {
            self.range(index).start.saturating_sub(address).max(access.range.end.saturating_sub(self.range(index).end))
        };
        let on_device = self.by_start.values().copied().filter(|&index| self.regions[index].side != Side::Host);
        let nearest =
            on_device.min_by_key(|&index| distance(index)).filter(|&index| distance(index) <= self.margin(index));
        if let Some(index) = nearest {
            let range = self.range(index);
            let Subject { element, note, section } =
                self.subject(index, if range.contains(&address) { range.end } else { address }, &here);
            let [first, last] =
                [range.start, range.end - 1].map(|end| self.subject(index, end, &Facts::default()).element);
            let extent = match self.describe(index, address).0 {
                Some(_) => format!("the device has {first} to {last}"),
                None => format!("the device has {} bytes of it", range.len()),
            };
            let headline = format!("the device {verb} {element}, outside the section that is mapped");
            let fault = Fault(
                Check::Address,
                &section,
                self.label(index, range.start).map_or(Point::default(), |(_, label, _)| label.mapped),
            );
            return fault.report(
                &here,
                headline,
                &[extent, note],
                "widen the section in the data clause, or correct the loop's bounds",
            );
        }
        let kernel = format!("in {}", agent(points::of_origin()));
        let name = if here.name.is_empty() { "data".to_owned() } else { format!("`{}`", here.name) };
        let pointer = if here.name.is_empty() { "..." } else { &here.name };
        let section = if here.is_fortran { pointer.to_owned() } else { format!("{pointer}[0:n]") };
        let headline = format!("the device {verb} {name} through a host pointer");
        let fault = Fault(Check::Address, pointer, points::of_origin());
        match self.at(address).filter(|&index| !self.regions[index].twins.is_empty()) {
            Some(index) => {
                let notes = [kernel, self.subject(index, address, &here).note];
                fault.report(
                    &here,
                    headline,
                    &notes,
                    &format!(
                        "the data is present but its pointer is not attached; map it after the structure that holds it, or add `attach({pointer})`"
                    ),
                )
            }
            None if reason.starts_with(emu::HOST_ADDRESS) => {
                fault.report(&here, headline, &[kernel], &format!("put its data in a clause, as in `copy({section})`"))
            }
            None => {
                let headline = format!("the device {verb} {name} at {address:#x}, {reason}");
                let help = "check the subscripts, and how the pointer gets to the device";
                stop(&here.place, &message(headline, &[kernel], help))
            }
        }
    }
}
