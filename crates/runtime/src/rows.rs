//! Testing that the rows behind tables of pointers are separate memory, as a parallel nest over them assumes.

use crate::error::Result;
use gangway_abi::rows::{POINTER_BYTES, RowSet};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Segment {
    start: u64,
    end: u64,
    /// Its place in its table; `None` for an array.
    row: Option<i64>,
    written: bool,
}

/// `read` fills a buffer from a device address. With `pointwise`, tables may have the same row in the same place.
pub fn are_apart(sets: &[RowSet], pointwise: bool, mut read: impl FnMut(u64, &mut [u8]) -> Result) -> Result<bool> {
    let mut segments = Vec::new();
    for &RowSet { base, phase, stride, table: [low, high], touched: [first, count], growth, written } in sets {
        let segment = |address: u64, row: Option<i64>| {
            let grown = |start: i64, step: i64| start.saturating_add(step.saturating_mul(row.unwrap_or(0)));
            let (start, count) = (address.wrapping_add_signed(grown(first, growth[0])), grown(count, growth[1]));
            (count > 0).then(|| Segment { start, end: start.saturating_add(count as u64), row, written: written != 0 })
        };
        if count < 0 && growth[1] == 0 {
            return Ok(false);
        } else if count == 0 && growth[1] == 0 {
            continue;
        } else if stride == 0 {
            segments.extend(segment(base, None));
            continue;
        }
        let low = low + (phase - low).rem_euclid(stride);
        let mut table = vec![0; (high - low).max(0) as usize];
        if !table.is_empty() {
            read(base.wrapping_add_signed(low), &mut table)?;
        }
        let entries =
            table.chunks(stride as usize).filter_map(|entry| entry.first_chunk::<{ POINTER_BYTES as usize }>());
        let rows = entries.map(|&entry| u64::from_ne_bytes(entry)).zip(low.div_euclid(stride)..);
        // A null row is one that the nest skips.
        segments
            .extend(rows.filter(|&(address, _)| address != 0).filter_map(|(address, row)| segment(address, Some(row))));
    }
    // The stable sort merges runs, and each table usually is one.
    segments.sort();
    if pointwise {
        segments.dedup_by(|later, kept| {
            let is_same = later.row.is_some() && Segment { written: kept.written, ..*later } == *kept;
            kept.written |= is_same && later.written;
            is_same
        });
    }
    Ok(!any_clash(&segments))
}

/// Whether two of these, in order of their starts, overlap where one is written. Pairs of arrays are tested elsewhere.
fn any_clash(segments: &[Segment]) -> bool {
    const KINDS: [(bool, bool); 4] = [(false, false), (false, true), (true, false), (true, true)];
    let mut ends = [0; KINDS.len()];
    segments.iter().any(|each| {
        let own = (each.row.is_some(), each.written);
        KINDS.iter().zip(&mut ends).any(|(&(is_row, written), end)| {
            let clashes = (is_row || own.0) && (written || own.1) && each.start < *end;
            if (is_row, written) == own {
                *end = each.end.max(*end);
            }
            clashes
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #[test]
        fn agrees_with_comparing_every_pair(
            tables in prop::collection::vec((prop::collection::vec(1..200u64, 0..4), 1..8i64, any::<bool>()), 1..4),
            array in (1..200u64, any::<bool>()),
            pointwise: bool,
        ) {
            let lone = RowSet { base: array.0, phase: 0, stride: 0, table: [0; 2], touched: [0, 5], growth: [0; 2], written: array.1.into() };
            let (mut sets, mut all) = (vec![lone], vec![(array.0..array.0 + 5, None, array.1)]);
            for (base, (rows, count, written)) in (0..).zip(&tables) {
                let table = [0, rows.len() as i64 * POINTER_BYTES];
                sets.push(RowSet { base, stride: POINTER_BYTES, table, touched: [0, *count], written: (*written).into(), ..lone });
                all.extend(rows.iter().enumerate().map(|(row, &start)| (start..start + *count as u64, Some(row), *written)));
            }
            let clashes = all.iter().enumerate().any(|(index, a)| {
                all[..index].iter().any(|b| {
                    let is_shared = pointwise && a.0 == b.0 && a.1 == b.1;
                    (a.2 || b.2) && !is_shared && a.0.start < b.0.end && b.0.start < a.0.end
                })
            });
            let read = |base: u64, bytes: &mut [u8]| {
                bytes.copy_from_slice(&tables[base as usize].0.iter().flat_map(|row| row.to_ne_bytes()).collect::<Vec<_>>());
                Ok(())
            };
            prop_assert_eq!(are_apart(&sets, pointwise, read).ok(), Some(!clashes));
        }
    }
}
