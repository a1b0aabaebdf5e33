//! `-fsanitize=acc`: finds stale data, unset data, stray accesses, races and missing waits.
//!
//! The emulated GPU does each operation as soon as it is queued, and runs a kernel's iterations one after another.
//! So all accesses arrive in the program's order, and [`order`] says which of them could have come in another.
//! Each piece of device memory, and each piece of host memory that is mapped, is a [`Region`] with a [`shadow`].

mod access;
mod blocks;
mod hooks;
pub mod kernel;
mod mapping;
mod order;
mod points;
mod report;
mod reversals;
mod shadow;
mod transfer;
mod verdict;

pub use hooks::note_freed;

use crate::device::Queue;
use crate::error::{Result, bail, text};
use crate::sync::lock;
use crate::{events, registry, settings};
use gangway_abi::UnitOptions;
use order::Order;
use points::Point;
use reversals::Reversal;
use shadow::Shadow;
use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Deref, DerefMut, Range};
use std::sync::atomic::Ordering;
use std::sync::{Mutex, MutexGuard, Once};
pub use transfer::Writer;
pub use verdict::conclude;

/// The checks that `GW_CHECK=noNAME` turns off.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Check {
    Stale,
    Unset,
    Race,
    Reduction,
    Wait,
    Overwrite,
    Clause,
    /// Always on, so it comes after those that have names.
    Address,
}

const CHECK_NAMES: [&str; 7] = ["stale", "unset", "race", "reduction", "wait", "overwrite", "clause"];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Side {
    #[default]
    Host,
    Device,
    /// Managed memory, which both use in place.
    Both,
    /// A variable of the running kernel.
    Local,
}

/// Bytes of a region that have a copy in another.
#[derive(Clone)]
struct Twin {
    range: Range<usize>,
    region: usize,
    /// What to add, wrapping, to get the copy's address.
    offset: usize,
}

/// The clause that mapped host memory.
#[derive(Clone, Default)]
struct Label {
    text: String,
    base: usize,
    mapped: Point,
    unmapped: Option<Point>,
}

#[derive(Default)]
struct Region {
    side: Side,
    shadow: Shadow,
    twins: Vec<Twin>,
    label: Label,
    /// The host's bytes as the checker last saw them. They show what code with no checks has written since.
    seen: Vec<u8>,
    /// A call that has had the chance to.
    escape: Option<Point>,
    /// The bytes of a device copy that was dropped with changes in it.
    dropped: Vec<u8>,
    /// An upload that has destroyed newer data here: the address, the upload, and the write.
    overwritten: Option<(usize, Point, Point)>,
}

/// The checks of one device.
#[derive(Default)]
pub struct Checker {
    disabled: [bool; CHECK_NAMES.len()],
    order: Order,
    regions: Vec<Region>,
    vacant: Vec<usize>,
    /// The host's and the device's regions by their starts. They never overlap.
    by_start: BTreeMap<usize, usize>,
    locals: Vec<usize>,
    escaped: Vec<usize>,
    held_locks: BTreeSet<usize>,
    reversals: Vec<Reversal>,
    /// The region that the host used last.
    recent: usize,
    /// The accesses that have drawn a report, each with its region and the other place that the report names.
    reported: RefCell<BTreeSet<(Check, u32, usize, u32)>>,
}

pub struct Shared(Mutex<Checker>);

pub struct Locked<'a>(MutexGuard<'a, Checker>, #[expect(dead_code, reason = "held for its drop")] hooks::Busy);

impl Shared {
    pub fn lock(&self) -> Locked<'_> {
        let busy = hooks::Busy::start();
        Locked(lock(&self.0), busy)
    }
}

impl Deref for Locked<'_> {
    type Target = Checker;

    fn deref(&self) -> &Checker {
        &self.0
    }
}

impl DerefMut for Locked<'_> {
    fn deref_mut(&mut self) -> &mut Checker {
        &mut self.0
    }
}

/// A checker for a new emulated device, if the program was built for one.
pub fn start() -> Result<Option<&'static Shared>> {
    let (checked, others): (Vec<_>, Vec<_>) =
        registry::units().into_iter().partition(|unit| unit.options.contains(UnitOptions::SANITIZE));
    let Some(first) = checked.first() else { return Ok(None) };
    if let Some(other) = others.first() {
        bail!("{} was compiled with -fsanitize=acc, so {} must be too", text(first.file), text(other.file));
    }
    let checker = Checker { regions: vec![Region::default()], disabled: disabled_checks()?, ..Checker::default() };
    static SUBSCRIBED: Once = Once::new();
    SUBSCRIBED.call_once(|| events::subscribe(|event| points::set_origin(event.origin)));
    Ok(Some(hooks::watch(Shared(Mutex::new(checker)))))
}

fn disabled_checks() -> Result<[bool; CHECK_NAMES.len()]> {
    let mut disabled = [false; CHECK_NAMES.len()];
    for word in settings::text(&["GW_CHECK"]).iter().flat_map(|(_, list)| list.split(',')).map(str::trim) {
        match CHECK_NAMES.iter().position(|&name| word.strip_prefix("no") == Some(name)) {
            Some(index) => disabled[index] = true,
            None if word == "stop" => verdict::STOPS_AT_FIRST.store(true, Ordering::Relaxed),
            None => bail!("GW_CHECK has `{word}`, but takes only stop, no{}", CHECK_NAMES.join(", no")),
        }
    }
    Ok(disabled)
}

impl Checker {
    fn checks(&self, check: Check) -> bool {
        !self.disabled[check as usize]
    }

    fn add(&mut self, region: Region) -> usize {
        let (range, side) = (region.shadow.range(), region.side);
        let index = self.vacant.pop().unwrap_or(self.regions.len());
        self.regions.resize_with(self.regions.len().max(index + 1), Region::default);
        self.regions[index] = region;
        if side == Side::Local {
            self.locals.push(index);
        } else {
            self.by_start.insert(range.start, index);
            hooks::count_pages(range, 1);
        }
        index
    }

    fn remove(&mut self, index: usize) -> Region {
        let region = std::mem::take(&mut self.regions[index]);
        if region.side == Side::Local {
            self.locals.retain(|&local| local != index);
        } else {
            self.by_start.remove(&region.shadow.range().start);
            hooks::count_pages(region.shadow.range(), -1);
        }
        region.twins.iter().for_each(|twin| self.regions[twin.region].twins.retain(|back| back.region != index));
        self.reversals.retain(|each| each.source != index);
        self.vacant.push(index);
        region
    }

    fn range(&self, index: usize) -> Range<usize> {
        self.regions[index].shadow.range()
    }

    /// The regions that share bytes with `range`, and those bytes.
    fn overlapping(&self, range: Range<usize>) -> Vec<(usize, Range<usize>)> {
        let below =
            self.by_start.range(..range.end).rev().map(|(_, &index)| (index, common(&self.range(index), &range)));
        let mut found: Vec<_> = below.take_while(|(_, shared)| !shared.is_empty()).collect();
        found.reverse();
        found
    }

    fn at(&self, address: usize) -> Option<usize> {
        let (_, &index) = self.by_start.range(..=address).next_back()?;
        self.range(index).contains(&address).then_some(index)
    }

    /// Starts an operation of the directive or routine that is running.
    fn begin(&mut self, queue: Queue) -> Point {
        self.notice_unchecked_writes();
        let point = points::of_origin();
        self.order.begin(queue, point);
        point
    }

    pub fn queues(&self) -> Vec<u64> {
        self.order.queues()
    }

    /// Puts all that `awaited` has been given before the later work of `queue`.
    pub fn wait(&mut self, awaited: u64, queue: Queue) {
        self.order.wait(awaited, queue);
    }
}

fn common(left: &Range<usize>, right: &Range<usize>) -> Range<usize> {
    left.start.max(right.start)..left.end.min(right.end)
}

fn shifted(range: &Range<usize>, offset: usize) -> Range<usize> {
    range.start.wrapping_add(offset)..range.end.wrapping_add(offset)
}
