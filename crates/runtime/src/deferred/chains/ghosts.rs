//! Proving that a grid is periodic.
//!
//! A fused kernel loads nothing outside the torus: it takes each cell there for the one that is a whole length away.
//! So each such cell that a link reads must have that value by then. A wrap gives it that, and so does a link that
//! works it out from other such cells and cannot tell its place.

use super::held;
use super::proof::{Proof, common, hull, lengths};
use gangway_abi::chain::{AXES, Chain, FURTHEST_WRAP, Region, Use};
use std::array::from_fn;

#[derive(Clone, Copy)]
pub struct Wrap {
    pub source: Region,
    pub ghosts: Region,
}

fn is_empty(region: Region) -> bool {
    lengths(region).iter().any(|&length| length <= 0)
}

fn holds(outer: Region, inner: Region) -> bool {
    common(outer, inner) == inner
}

fn without(regions: Vec<Region>, hole: Region) -> Vec<Region> {
    let mut parts = Vec::new();
    for mut rest in regions {
        if is_empty(common(rest, hole)) {
            parts.push(rest);
            continue;
        }
        for axis in 0..AXES {
            let (mut below, mut above) = (rest, rest);
            (below.high[axis], above.low[axis]) = (hole.low[axis], hole.high[axis]);
            parts.extend([below, above].into_iter().filter(|&part| !is_empty(part)));
            (rest.low[axis], rest.high[axis]) =
                (rest.low[axis].max(hole.low[axis]), rest.high[axis].min(hole.high[axis]));
        }
    }
    parts
}

fn is_covered(region: Region, by: &[Region]) -> bool {
    is_empty(region) || by.iter().fold(vec![region], |rest, &hole| without(rest, hole)).is_empty()
}

/// Whether all that a link reads of a field is in these regions.
fn reads_within(own: Region, each: &Use, valid: &[Region]) -> bool {
    let moved = |low: [i64; AXES], high: [i64; AXES]| Region {
        low: from_fn(|axis| own.low[axis] + low[axis] as i32),
        high: from_fn(|axis| own.high[axis] + high[axis] as i32),
    };
    let all = moved(each.low, each.high);
    let is_read_within = |&distance: &[i64; AXES]| is_covered(common(moved(distance, distance), all), valid);
    holds(valid[0], all) || held::reads(each).iter().all(is_read_within)
}

/// The first cell of an axis that wraps go along, and the one after its last.
fn ends(wraps: &[Option<Wrap>], axis: usize) -> Option<[i32; 2]> {
    let shift = |wrap: &Wrap| wrap.source.low[axis] - wrap.ghosts.low[axis];
    let own = || wraps.iter().flatten().filter(|wrap| shift(wrap) != 0);
    let length = shift(own().next()?).abs();
    let low = own().filter(|wrap| shift(wrap) > 0).map(|wrap| wrap.ghosts.high[axis]).max();
    let low = low.or_else(|| own().map(|wrap| wrap.ghosts.low[axis] - length).min())?;
    Some([low, low.checked_add(length)?])
}

/// Finds the torus, and takes the ghost cells out of what is written. `wraps` are by link.
pub fn prove(proof: &mut Proof, chain: &Chain, wraps: &[Option<Wrap>]) -> Option<()> {
    proof.ends = from_fn(|axis| proof.ends[axis].or_else(|| ends(wraps, axis)));
    let (torus, axes) = (proof.torus(), Vec::from_iter((0..AXES).filter(|&axis| proof.ends[axis].is_some())));
    let is_near = |region: &Region| {
        let is_near = |axis: usize| {
            torus.low[axis] - FURTHEST_WRAP <= region.low[axis] && region.high[axis] - FURTHEST_WRAP <= torus.high[axis]
        };
        axes.iter().all(|&axis| is_near(axis) && lengths(torus)[axis] > chain.halo as i64 + i64::from(FURTHEST_WRAP))
    };
    proof.extents.iter().map(|extent| &extent.used).chain(&proof.regions).all(is_near).then_some(())?;
    if wraps.iter().all(Option::is_none) {
        return proof
            .extents
            .iter()
            .map(|extent| &extent.used)
            .chain(&proof.regions)
            .all(|&it| holds(torus, it))
            .then_some(());
    }
    // By field: the cells that have the values of those that they stand for, and the regions whose ghosts no link has kept.
    let (mut valid, mut unkept) = (vec![vec![torus]; proof.extents.len()], vec![Vec::new(); proof.extents.len()]);
    for ((link, &own), wrap) in held::links(chain).iter().zip(&proof.regions).zip(wraps) {
        let uses = held::uses(link);
        let written: Vec<&Use> = match wrap {
            Some(Wrap { source, ghosts }) => {
                let is_whole_turn = |axis: usize| {
                    [0, lengths(torus)[axis]].contains(&i64::from(source.low[axis] - ghosts.low[axis]).abs())
                };
                let valid = &mut valid[uses[1].field as usize];
                ((0..AXES).all(is_whole_turn) && is_empty(common(own, torus)) && is_covered(*source, valid))
                    .then_some(())?;
                valid.push(own);
                vec![&uses[1]]
            }
            None => {
                let is_right = |&axis: &usize| {
                    let [low, high] = [own.low[axis].cmp(&torus.low[axis]), own.high[axis].cmp(&torus.high[axis])];
                    low.is_ge() && high.is_le()
                        || low.is_le() && high.is_ge() && held::stage(link).counted_axes >> axis & 1 == 0
                };
                (axes.iter().all(is_right)
                    && uses.iter().all(|each| reads_within(own, each, &valid[each.field as usize])))
                .then_some(())?;
                // The ghosts of all that it writes.
                let mut images = own;
                axes.iter().for_each(|&axis| (images.low[axis], images.high[axis]) = (i32::MIN, i32::MAX));
                for each in uses.iter().filter(|each| each.writes != 0) {
                    let valid = &mut valid[each.field as usize];
                    let stale = valid.split_off(1);
                    valid.extend(without(stale, images).into_iter().chain([own]));
                }
                uses.iter().filter(|each| each.writes != 0).collect()
            }
        };
        for each in written.into_iter().filter(|_| !holds(torus, own) && chain.is_probe == 0) {
            let (extent, unkept) = (&mut proof.extents[each.field as usize], &mut unkept[each.field as usize]);
            extent.ghosts = Some(extent.ghosts.map_or(own, |ghosts| hull(ghosts, own)));
            if each.keeps_ghosts == 0 { unkept.push(own) } else { unkept.retain(|&earlier| !holds(own, earlier)) }
        }
    }
    for extent in &mut proof.extents {
        [&mut extent.written, &mut extent.overwritten]
            .into_iter()
            .flatten()
            .for_each(|region| *region = common(*region, torus));
    }
    unkept.iter().all(Vec::is_empty).then_some(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cross_covers_no_corner() {
        let region =
            |[left, right]: [i32; 2], [top, bottom]: [i32; 2]| Region { low: [left, 0, top], high: [right, 1, bottom] };
        let cross = [region([0, 10], [1, 9]), region([1, 9], [0, 10])];
        assert!(is_covered(region([0, 9], [1, 9]), &cross) && is_covered(region([1, 9], [0, 9]), &cross));
        assert!(!is_covered(region([0, 9], [0, 9]), &cross));
    }
}
