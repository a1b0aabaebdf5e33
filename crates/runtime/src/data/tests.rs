use super::present::{Mapping, Table};
use super::section::Axis;
use super::{Construct, Piece, Section};
use crate::context::Context;
use crate::device::{self, DeviceId, Kind, Queue, host_bytes};
use crate::error::Origin;
use gangway_abi::data::{Action, flag};
use proptest::prelude::*;
use std::collections::BTreeSet;
use std::ops::Range;
use std::time::Instant;

const BYTES: usize = 48;

/// The specification's rules for one clause at a time, on a list.
#[derive(Default)]
struct Model {
    entries: Vec<Entry>,
    host: Vec<u8>,
}

struct Entry {
    range: Range<usize>,
    counts: [u32; 2],
    /// By host offset; `None` where nothing was copied in.
    device: Vec<Option<u8>>,
}

const STRUCTURED: usize = 0;
const DYNAMIC: usize = 1;

impl Model {
    /// An error for data that is partly present.
    fn find(&self, range: &Range<usize>) -> Result<Option<usize>, ()> {
        match self.entries.iter().position(|entry| entry.range.start < range.end && range.start < entry.range.end) {
            Some(index)
                if self.entries[index].range.start > range.start || self.entries[index].range.end < range.end =>
            {
                Err(())
            }
            found => Ok(found),
        }
    }

    fn enter(&mut self, range: &Range<usize>, action: Action, counter: usize) -> Result<(), ()> {
        if self.find(range)?.is_none() && action != Action::Present {
            let device = self.host.iter().map(|&byte| (action != Action::Create).then_some(byte)).collect();
            self.entries.push(Entry { range: range.clone(), counts: [0; 2], device });
        }
        let index = self.find(range)?.ok_or(())?;
        self.entries[index].counts[counter] += 1;
        Ok(())
    }

    /// Bytes that were never set on the device take whatever `actual` has.
    fn download(&mut self, index: usize, range: &Range<usize>, actual: &[u8]) {
        range.clone().for_each(|at| self.host[at] = self.entries[index].device[at].unwrap_or(actual[at]));
    }

    fn exit(&mut self, range: &Range<usize>, piece: &Piece, counter: usize, actual: &[u8]) -> Result<(), ()> {
        let Some(index) = self.find(range)? else { return Ok(()) };
        let count = &mut self.entries[index].counts[counter];
        *count = if piece.has(flag::FINALIZE) { 0 } else { count.saturating_sub(1) };
        if self.entries[index].counts == [0; 2] {
            if piece.copies_out() {
                self.download(index, range, actual);
            }
            self.entries.remove(index);
        }
        Ok(())
    }
}

fn steps() -> impl Strategy<Value = Vec<(usize, Range<usize>)>> {
    // Few distinct bounds, so that ranges often coincide or nest.
    let range = (0..6_usize, 1..3_usize).prop_map(|(start, length)| start * 6..(start + length) * 6);
    prop::collection::vec((0..12_usize, range), 1..60)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 500, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn data_clauses_agree_with_a_simple_model(steps in steps()) {
        use Action::*;
        let id = DeviceId { kind: Kind::Emu, number: 0 };
        let context: &'static Context = Box::leak(Box::new(Context::new(id, device::open(id).unwrap())));
        let work = || context.work(Origin::Routine("test"), Queue::Sync);
        let base = vec![0_u8; BYTES].leak().as_mut_ptr() as usize;
        // SAFETY: the bytes are leaked.
        let actual = || unsafe { host_bytes(base, BYTES) }.to_vec();
        let mut model = Model { host: actual(), ..Model::default() };
        let mut open: Vec<(Range<usize>, Construct)> = Vec::new();

        for (turn, (choice, range)) in steps.into_iter().enumerate() {
            model.host[range.clone()].fill(turn as u8 + 1);
            // SAFETY: as above.
            unsafe { (base as *mut u8).add(range.start).write_bytes(turn as u8 + 1, range.len()) };
            let action = [Copy, Create, Present, CopyIn, Create, CopyOut, Delete, CopyOut, UpdateSelf, UpdateDevice, Delete, Delete][choice];
            let flags = if choice == 7 { flag::FINALIZE } else { 0 };
            let mut pieces = [Piece::new(action, flags, Section::contiguous(base + range.start, range.len()))];
            let (got, wanted) = match choice {
                0..3 => {
                    let mut construct = Construct { pieces: pieces.to_vec(), ..Construct::default() };
                    let got = work().complete(|mapper| mapper.enter(&mut construct));
                    open.extend(got.is_ok().then(|| (range.clone(), construct)));
                    (got, model.enter(&range, action, STRUCTURED))
                }
                3..5 => (work().complete(|mapper| mapper.enter_data(&mut pieces)), model.enter(&range, action, DYNAMIC)),
                5..8 => (work().complete(|mapper| mapper.exit_data(&mut pieces)), model.exit(&range, &pieces[0], DYNAMIC, &actual())),
                8..10 => {
                    let got = work().complete(|mapper| mapper.update(&mut pieces));
                    let wanted = model.find(&range).and_then(|found| found.ok_or(())).map(|index| match action {
                        UpdateSelf => model.download(index, &range, &actual()),
                        _ => range.clone().for_each(|at| model.entries[index].device[at] = Some(model.host[at])),
                    });
                    (got, wanted)
                }
                _ => {
                    let Some((range, mut construct)) = open.pop() else { continue };
                    let got = work().complete(|mapper| mapper.exit(&mut construct));
                    (got, model.exit(&range, &construct.pieces[0], STRUCTURED, &actual()))
                }
            };
            prop_assert_eq!(got.is_ok(), wanted.is_ok());
            prop_assert_eq!(&actual(), &model.host);
            let mapped = work().complete(|mapper| {
                Ok(mapper.table().iter().map(|each| (each.start - base, [each.structured as u32, each.dynamic as u32])).collect())
            });
            let modelled: BTreeSet<_> = model.entries.iter().map(|entry| (entry.range.start, entry.counts)).collect();
            prop_assert_eq!(modelled, mapped.unwrap());
        }
    }

    #[test]
    fn a_section_names_exactly_its_elements(
        element in 1..5_usize,
        axes in prop::collection::vec((0..4_usize, -20..20_isize), 0..4),
        limit in 1..30_usize,
    ) {
        let mut wanted: BTreeSet<usize> = (1000..1000 + element).collect();
        for &(count, stride) in &axes {
            wanted = wanted.iter().flat_map(|at| (0..count).map(move |k| at.wrapping_add_signed(k as isize * stride))).collect();
        }
        let section = Section::strided(1000, element, axes.iter().map(|&(count, stride)| Axis { count, stride })).unwrap();
        let mut named = BTreeSet::new();
        section.for_each_span(7, &mut |span| {
            for part in span.parts(limit) {
                assert!(part.total_bytes() <= limit && part.device == part.host + 7);
                named.extend(part.each_row().flat_map(|row| row.host_range()));
            }
            Ok(())
        }).unwrap();
        prop_assert_eq!(wanted.first().zip(wanted.last()).map(|(&first, last)| first..last + 1), (!section.is_empty()).then(|| section.range()));
        prop_assert_eq!(named, wanted);
    }
}

#[test]
fn a_lookup_among_a_million_entries_is_logarithmic() {
    let time_lookups = |entries: usize| {
        let mut table = Table::default();
        for start in (1..=entries).map(|index| index * 32) {
            table.insert(Mapping { start, end: start + 16, base: start - 8, device: start * 2, ..Mapping::default() });
        }
        let began = Instant::now();
        for start in (0..20_000).map(|turn| (turn * 7919 % entries + 1) * 32) {
            assert_eq!(table.holding(start + 4..start + 16).map(|found| found.start), Some(start));
            assert_eq!(table.pointed_to(start - 8).map(|found| found.start), Some(start));
            assert_eq!(table.at_device(start * 2 + 15).map(|found| found.start), Some(start));
            assert!(table.at(start + 16).is_none());
        }
        began.elapsed()
    };
    // A linear search would be 10,000 times slower; cache misses and a busy machine account for the margin.
    assert!(time_lookups(1_000_000) < 300 * time_lookups(100));
}
