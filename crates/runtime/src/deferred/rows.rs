//! The geometry of the blocks that kernels write, in words from the start of an array.

use gangway_abi::footprint::{Block, Rows};
use std::ops::Range;

pub const WORD_BYTES: usize = size_of::<u32>();
pub const NONE: Rows = Rows { first: 0, width: 0, rows: 1, row_pitch: 1, planes: 1, plane_pitch: 1 };

/// `None` unless the block, whose pointer is `pointer`, is whole words in `array` that overlap nowhere.
pub fn of(block: &Block, pointer: usize, array: &Range<usize>) -> Option<Rows> {
    let mut first = (pointer.wrapping_sub(array.start) as i64).checked_add(block.first)?;
    let mut axes = Vec::new();
    for (&count, &stride) in block.counts.iter().zip(&block.strides).filter(|&(&count, _)| count != 1) {
        first = first.checked_add(stride.min(0).checked_mul(count.checked_sub(1)?)?)?;
        axes.push((stride.unsigned_abs(), u64::try_from(count).ok().filter(|&count| count > 0)?));
    }
    axes.sort_unstable();
    let mut width = u64::try_from(block.element_bytes).ok().filter(|&bytes| bytes > 0)?;
    while axes.first().is_some_and(|&(stride, _)| stride == width) {
        width = width.checked_mul(axes.remove(0).1)?;
    }
    let (row_pitch, rows) = axes.first().copied().unwrap_or((width, 1));
    let plane = row_pitch.checked_mul(rows - 1)?.checked_add(width)?;
    let (plane_pitch, planes) = axes.get(1).copied().unwrap_or((plane, 1));
    let first = u64::try_from(first).ok()?;
    let end = plane_pitch.checked_mul(planes - 1)?.checked_add(plane)?.checked_add(first)?;
    let is_regular = axes.len() <= 2 && width <= row_pitch && plane <= plane_pitch && end <= array.len() as u64;
    let words =
        |bytes: u64| (is_regular && bytes.is_multiple_of(WORD_BYTES as u64)).then_some(bytes / WORD_BYTES as u64);
    let (row_pitch, plane_pitch) = (words(row_pitch)?, words(plane_pitch)?);
    Some(Rows { first: words(first)?, width: words(width)?, rows, row_pitch, planes, plane_pitch })
}

pub fn count(rows: &Rows) -> u64 {
    rows.width * rows.rows * rows.planes
}

/// Errs towards false.
pub fn holds(outer: &Rows, inner: &Rows) -> bool {
    let Some(after) = inner.first.checked_sub(outer.first) else { return false };
    let plane = (inner.rows - 1) * inner.row_pitch + inner.width;
    let (in_plane, planes) = (after % outer.plane_pitch, after / outer.plane_pitch);
    let (column, rows) = (in_plane % outer.row_pitch, in_plane / outer.row_pitch);
    let is_in_one_row = column + (inner.planes - 1) * inner.plane_pitch + plane <= outer.width;
    let is_alike = (inner.rows == 1 || inner.row_pitch == outer.row_pitch)
        && (inner.planes == 1 || inner.plane_pitch == outer.plane_pitch)
        && column + inner.width <= outer.width;
    let (rows_needed, planes_needed) = if is_in_one_row { (1, 1) } else { (inner.rows, inner.planes) };
    (is_in_one_row || is_alike) && rows + rows_needed <= outer.rows && planes + planes_needed <= outer.planes
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use std::collections::BTreeSet;

    const WORDS: usize = 1000;

    /// A part of a cube of ten words each way, walked in either direction.
    fn block() -> impl Strategy<Value = Block> {
        let axis = || (0..10_i64, 1..=10_i64, any::<bool>());
        [axis(), axis(), axis()].prop_map(|axes| {
            let mut block = Block { first: 0, element_bytes: 4, counts: [1; 4], strides: [0; 4] };
            for (index, ((start, count, is_reversed), stride)) in axes.into_iter().zip([40, 4, 400]).enumerate() {
                let count = count.min(10 - start);
                block.first += stride * if is_reversed { start + count - 1 } else { start };
                (block.counts[index], block.strides[index]) = (count, if is_reversed { -stride } else { stride });
            }
            block
        })
    }

    fn words(block: &Block) -> BTreeSet<usize> {
        let along = |starts: Vec<i64>, (&count, &stride): (&i64, &i64)| {
            starts.into_iter().flat_map(|start| (0..count).map(move |step| start + step * stride)).collect()
        };
        let bytes = block.counts.iter().zip(&block.strides).fold(vec![block.first], along);
        bytes.into_iter().map(|byte| byte as usize / WORD_BYTES).collect()
    }

    fn runs(rows: &Rows) -> impl Iterator<Item = Range<usize>> {
        let starts = (0..rows.planes).flat_map(move |plane| {
            (0..rows.rows).map(move |row| (rows.first + plane * rows.plane_pitch + row * rows.row_pitch) as usize)
        });
        starts.map(|start| start..start + rows.width as usize)
    }

    proptest! {
        #[test]
        fn rows_agree_with_their_blocks(skipped in block(), copied in block()) {
            let [skip, copy] = [skipped, copied].map(|block| of(&block, 64, &(64..64 + WORDS * WORD_BYTES)).unwrap());
            let (skipped, copied) = (words(&skipped), words(&copied));
            prop_assert_eq!(&runs(&skip).flatten().collect::<BTreeSet<_>>(), &skipped);
            prop_assert!(holds(&copy, &copy) && (!holds(&copy, &skip) || skipped.is_subset(&copied)));
        }
    }

    #[test]
    fn blocks_that_overlap_or_stick_out_have_no_rows() {
        let block = |counts, strides| of(&Block { first: 0, element_bytes: 8, counts, strides }, 0, &(0..800));
        assert!(block([10, 10, 1, 1], [8, 80, 0, 0]).is_some());
        assert!(block([10, 11, 1, 1], [8, 80, 0, 0]).is_none());
        assert!(block([10, 5, 1, 1], [8, 72, 0, 0]).is_none());
        assert!(block([10, 0, 1, 1], [8, 80, 0, 0]).is_none());
    }
}
