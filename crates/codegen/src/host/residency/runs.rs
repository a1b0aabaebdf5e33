//! Joining the guards of straight code, such as those of a descriptor's fields, which would each cost a test and a call.

use gangway_inspect::code::memory::constant_offset;
use gangway_lift::describe::host::effects::{Access, Reach};
use gangway_lift::describe::host::outline::{Guard, Outline};
use gangway_llvm::{Builder, Module, Value};
use gangway_plan::residency::{Choice, Step};
use std::collections::HashSet;
use std::ops::Range;

/// Nothing this small stays on a device, so a guard that spans such a gap brings back no more.
const WIDEST_GAP: i64 = 16;

/// Bytes at constant offsets from a pointer.
struct Window {
    base: Value,
    bytes: Range<i64>,
    first: Access,
}

/// Guards that are all made ahead of the first one's instruction.
pub struct Run {
    pub place: Value,
    pub guards: Vec<usize>,
    windows: Vec<Window>,
    /// The instructions from `place` to that of the last guard, which is `last`.
    passed: HashSet<Value>,
    last: Value,
}

impl Window {
    fn of(module: &Module, access: &Access) -> Option<Self> {
        let Reach::Bytes { address, count } = access.reach else { return None };
        let ((base, start), count) = (constant_offset(module, address), count.as_int().filter(|&count| count > 0)?);
        Some(Self { base, bytes: start..start.checked_add(count)?, first: *access })
    }

    fn adjoins(&self, other: &Self) -> bool {
        let gap = self.bytes.start.max(other.bytes.start).saturating_sub(self.bytes.end.min(other.bytes.end));
        (self.base, self.first.writes) == (other.base, other.first.writes) && gap <= WIDEST_GAP
    }
}

impl Run {
    fn at(place: Value) -> Self {
        Self { place, guards: Vec::new(), windows: Vec::new(), passed: HashSet::from([place]), last: place }
    }

    /// False if a call lies between, which may leave data on the device or never return.
    fn extend_to(&mut self, place: Value) -> bool {
        while self.last != place {
            let is_plain = !self.last.is_call() || self.last.calls("llvm.");
            let Some(next) = self.last.next().filter(|_| is_plain) else { return false };
            self.passed.insert(next);
            self.last = next;
        }
        true
    }

    fn add(&mut self, mut window: Window) {
        while let Some(index) = self.windows.iter().position(|known| known.adjoins(&window)) {
            let known = self.windows.remove(index).bytes;
            window.bytes = known.start.min(window.bytes.start)..known.end.max(window.bytes.end);
        }
        self.windows.push(window);
    }

    pub fn accesses(&self, at: &Builder) -> Vec<Access> {
        let access = |Window { base, bytes, first }: &Window| {
            let (address, count) = (at.offset_by(*base, bytes.start), Value::i64(bytes.end - bytes.start));
            Access { reach: Reach::Bytes { address, count }, ..*first }
        };
        self.windows.iter().map(access).collect()
    }
}

/// Takes in every chosen guard of a constant number of bytes.
pub fn find(module: &Module, outline: &Outline, choice: &Choice) -> Vec<Run> {
    let windows_of = |step: &Step| {
        let &Step::Touch(guard) = step else { return None };
        let Guard::Before(place, accesses) = &outline.guards[guard] else { return None };
        let windows: Option<Vec<Window>> = accesses.iter().map(|access| Window::of(module, access)).collect();
        Some((guard, *place, windows.filter(|_| choice.guards.contains(&guard))?))
    };
    let mut runs: Vec<Run> = Vec::new();
    for block in &outline.blocks {
        let mut open: Option<Run> = None;
        for step in &block.steps {
            let Some((guard, place, windows)) = windows_of(step) else {
                runs.extend(open.take());
                continue;
            };
            let is_ready = |run: &Run| windows.iter().all(|window| !run.passed.contains(&window.base));
            runs.extend(open.take_if(|run| !(run.extend_to(place) && is_ready(run))));
            let run = open.get_or_insert_with(|| Run::at(place));
            run.guards.push(guard);
            windows.into_iter().for_each(|window| run.add(window));
        }
        runs.extend(open);
    }
    runs
}
