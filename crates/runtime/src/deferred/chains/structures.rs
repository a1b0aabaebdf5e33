//! The structures on the device that kernels read sizes and pointers from.
//!
//! What has been read of them is remembered until something may write them. A kernel that is not fused finds its arrays'
//! second buffers through pointers that have been changed in place, and are changed back before anything else looks.

use super::held::Argument;
use super::proof::overlap;
use crate::context::Work;
use crate::device::Span;
use crate::error::Result;
use std::collections::BTreeMap;
use std::ops::Range;

/// What is read at once, on each side of what is wanted.
const MARGIN: usize = 1024;
/// As a power of two.
const LONGEST_REST: u32 = 10;

/// A member as the program has it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Value {
    pub address: usize,
    pub bits: u64,
}

pub struct Structures {
    known: Vec<(Range<usize>, Vec<u8>)>,
    /// By address: the program's pointer, and the one that is there.
    led: BTreeMap<usize, [u64; 2]>,
    pub was_of_use: bool,
    /// Reading waits for the device. So it rests for this many launches, and for longer each time, if no chain came of it.
    rest: u32,
    failures: u32,
}

impl Structures {
    pub const fn new() -> Self {
        Self { known: Vec::new(), led: BTreeMap::new(), was_of_use: false, rest: 0, failures: 0 }
    }

    pub fn are_known(&self) -> bool {
        !self.known.is_empty()
    }

    /// Counts a launch that would need them.
    pub fn rests(&mut self) -> bool {
        let rest = self.rest.saturating_sub(1);
        std::mem::replace(&mut self.rest, rest) > 0
    }

    pub fn get(&self, wanted: &Range<usize>) -> Option<&[u8]> {
        let (range, bytes) =
            self.known.iter().find(|(range, _)| range.start <= wanted.start && wanted.end <= range.end)?;
        Some(&bytes[wanted.start - range.start..wanted.end - range.start])
    }

    /// `copy` is the device copy that holds what is wanted.
    pub fn read(&mut self, work: &Work, wanted: &Range<usize>, copy: &Range<usize>) -> Result {
        self.restore(work, |address| copy.contains(&address))?;
        let range = wanted.start.saturating_sub(MARGIN).max(copy.start)..(wanted.end + MARGIN).min(copy.end);
        let mut bytes = vec![0; range.len()];
        work.device().read(Span::contiguous(bytes.as_mut_ptr() as usize, range.start, range.len()), work.queue)?;
        self.known.push((range, bytes));
        Ok(())
    }

    pub fn note_write(&mut self, array: &Range<usize>) {
        self.known.retain(|(range, _)| !overlap(range, array));
    }

    pub fn forget(&mut self) {
        if self.are_known() {
            self.failures =
                if std::mem::take(&mut self.was_of_use) { 0 } else { (self.failures + 1).min(LONGEST_REST) };
            self.rest = (1 << self.failures) - 1;
            self.known.clear();
        }
    }

    pub fn is_led(&self, array: &Range<usize>) -> bool {
        self.led.range(array.clone()).next().is_some()
    }

    /// Has a kernel find its members' arrays, which are `offset` away, and all else as the program left it.
    pub fn lead(&mut self, work: &Work, arguments: &[Argument], offset: impl Fn(&Range<usize>) -> usize) -> Result {
        let is_followed =
            |address: usize| arguments.iter().any(|each| each.member.is_some_and(|it| it.address == address));
        self.restore(work, |address| {
            !is_followed(address) && arguments.iter().any(|each| each.array.contains(&address))
        })?;
        for (Value { address, bits }, array) in arguments.iter().filter_map(|each| Some((each.member?, &each.array))) {
            let wanted = bits.wrapping_add(offset(array) as u64);
            let present =
                if wanted == bits { self.led.remove(&address) } else { self.led.insert(address, [bits, wanted]) };
            if present.map_or(bits, |[_, present]| present) != wanted {
                work.device().write(address, &wanted.to_ne_bytes(), work.queue)?;
            }
        }
        Ok(())
    }

    /// Puts the program's pointers back at the chosen addresses.
    pub fn restore(&mut self, work: &Work, is_chosen: impl Fn(usize) -> bool) -> Result {
        let mut chosen = self.led.extract_if(.., |&address, _| is_chosen(address));
        chosen.try_for_each(|(address, [own, _])| work.device().write(address, &own.to_ne_bytes(), work.queue))
    }
}
