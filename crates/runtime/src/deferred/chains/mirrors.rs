//! Second buffers. A pass that reads an array and writes it leaves it in the other of two places, and from then on
//! each kernel's pointers are led there.

use super::held::Argument;
use crate::context::Work;
use crate::deferred::rows::{self, WORD_BYTES};
use crate::device::Queue;
use crate::error::Result;
use gangway_abi::ABSENT;
use gangway_abi::footprint::{Exchange, Rows};
use gangway_abi::kernel::{Header, Kernel, Launch};
use std::ops::Range;
use std::ptr::null_mut;

/// The two places are alike modulo this.
const ALIGNMENT: usize = 256;
/// A second buffer is taken only if this many times its size is free.
const SPARE_FACTOR: usize = 3;

pub const NO_HEADER: Header = Header { scratch: [null_mut(); 3], finished_gangs: null_mut() };

struct Mirror {
    /// A whole device copy.
    home: Range<usize>,
    allocation: usize,
    is_away: bool,
    /// If not empty, the two places are the same outside these words.
    differing: Vec<Rows>,
    /// The chain that last moved it.
    chain: usize,
}

impl Mirror {
    /// What to add, wrapping, to an address at home.
    fn offset(&self, is_away: bool) -> usize {
        if is_away { (self.allocation + self.home.start % ALIGNMENT).wrapping_sub(self.home.start) } else { 0 }
    }
}

pub struct Mirrors(Vec<Mirror>);

/// A copy, from one of an array's places to the other, of what lies around some rows.
pub struct Edges(Exchange);

impl Edges {
    pub fn bytes(&self) -> usize {
        (self.0.words - rows::count(&self.0.skipped)) as usize * WORD_BYTES
    }

    pub fn submit(&mut self, work: &Work, kernel: &'static Kernel) -> Result {
        let bytes = self.bytes();
        let launch = Launch { trips: [(bytes / WORD_BYTES) as i64, ABSENT, ABSENT], ..Launch::PLAIN };
        work.submit(&work.request(kernel, (&raw mut self.0).cast(), &launch), Some(2 * bytes))
    }
}

pub fn moved(range: &Range<usize>, offset: usize) -> Range<usize> {
    range.start.wrapping_add(offset)..range.end.wrapping_add(offset)
}

impl Mirrors {
    pub const fn new() -> Self {
        Self(Vec::new())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn find(&self, array: &Range<usize>) -> Option<&Mirror> {
        self.0.iter().find(|mirror| mirror.home.contains(&array.start))
    }

    pub fn has(&self, array: &Range<usize>) -> bool {
        self.find(array).is_some()
    }

    /// What to add, wrapping, to an address in a device copy to get to its data.
    pub fn offset(&self, array: &Range<usize>) -> usize {
        self.find(array).map_or(0, |mirror| mirror.offset(mirror.is_away))
    }

    /// Likewise for its other place.
    pub fn other_offset(&self, array: &Range<usize>) -> usize {
        self.find(array).map_or(0, |mirror| mirror.offset(!mirror.is_away))
    }

    /// False if there is no memory to spare.
    pub fn provide(&mut self, work: &Work, array: &Range<usize>) -> Result<bool> {
        if self.has(array) {
            return Ok(true);
        }
        let is_whole_words = array.start.is_multiple_of(WORD_BYTES) && array.end.is_multiple_of(WORD_BYTES);
        if !is_whole_words || work.device().free_memory()? / SPARE_FACTOR < array.len() {
            return Ok(false);
        }
        let Some(allocation) = work.device().allocate(array.len() + ALIGNMENT, work.queue)? else { return Ok(false) };
        self.0.push(Mirror { home: array.clone(), allocation, is_away: false, differing: Vec::new(), chain: 0 });
        Ok(true)
    }

    pub fn note_write(&mut self, array: &Range<usize>) {
        self.0.iter_mut().filter(|mirror| mirror.home.contains(&array.start)).for_each(|it| it.differing.clear());
    }

    /// Leads a launch's pointers to their data.
    pub fn redirect(&self, parameters: *mut Header, arguments: &[Argument]) {
        for each in arguments.iter().filter(|each| each.member.is_none()) {
            // SAFETY: such an argument gives the offset of a pointer in its kernel's parameter block.
            let pointer = unsafe { &mut *parameters.byte_add(each.parameter as usize).cast::<usize>() };
            *pointer = pointer.wrapping_add(self.offset(&each.array));
        }
    }

    /// Moves an array to its other place. Gives the copies that takes, of all but the words that a pass is to store there.
    pub fn swap(&mut self, chain: usize, array: &Range<usize>, mut stored: Vec<Rows>) -> Vec<Edges> {
        let Some(mirror) = self.0.iter_mut().find(|mirror| mirror.home == *array) else { return Vec::new() };
        let starts = [mirror.is_away, !mirror.is_away].map(|is_away| array.start.wrapping_add(mirror.offset(is_away)));
        (mirror.is_away, mirror.chain) = (!mirror.is_away, chain);
        stored.sort_by_key(|rows| rows.first);
        if stored == mirror.differing {
            return Vec::new();
        }
        let (mut start, mut copies) = (0, Vec::new());
        let ends = stored.iter().skip(1).map(|next| next.first).chain([(array.len() / WORD_BYTES) as u64]);
        for (rows, end) in stored.iter().zip(ends) {
            let (words, skipped) = (end - start, Rows { first: rows.first - start, ..*rows });
            let [source, target] = starts.map(|first| (first + start as usize * WORD_BYTES) as *mut u32);
            let copied = Rows { width: words, row_pitch: words, plane_pitch: words, ..rows::NONE };
            copies.push(Edges(Exchange { header: NO_HEADER, source, target, words, skipped, copied }));
            start = end;
        }
        mirror.differing = stored;
        copies.into_iter().filter(|edges| edges.bytes() > 0).collect()
    }

    /// Moves all of an array to its other place.
    pub fn move_over(&mut self, work: &Work, chain: usize, array: &Range<usize>) -> Result {
        let [from, to] = [self.offset(array), self.other_offset(array)].map(|offset| array.start.wrapping_add(offset));
        for mirror in self.0.iter_mut().filter(|mirror| mirror.home == *array) {
            (mirror.is_away, mirror.chain) = (!mirror.is_away, chain);
            work.device().copy(to, from, array.len(), work.queue)?;
        }
        Ok(())
    }

    /// Undoes a swap whose pass is dropped.
    pub fn swap_back(&mut self, array: &Range<usize>) {
        self.0.iter_mut().filter(|mirror| mirror.home == *array).for_each(|mirror| mirror.is_away = !mirror.is_away);
    }

    /// Puts every array back, and waits. Gives the bytes that were copied for each chain.
    pub fn bring_home(&mut self, work: &Work) -> Result<Vec<(usize, usize)>> {
        let (mirrors, mut copies) = (std::mem::take(&mut self.0), Vec::new());
        for mirror in mirrors.iter().filter(|mirror| mirror.is_away) {
            let Range { start, end } = mirror.home;
            work.device().copy(start, start.wrapping_add(mirror.offset(true)), end - start, work.queue)?;
            copies.push((mirror.chain, end - start));
        }
        work.device().wait(work.queue)?;
        mirrors.iter().try_for_each(|mirror| work.device().free(mirror.allocation, Queue::Sync)).map(|()| copies)
    }
}
