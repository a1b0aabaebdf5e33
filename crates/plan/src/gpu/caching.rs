//! A small array, such as the centres of clusters, of which all lanes read the same many elements. In shared memory
//! it is aligned, so each load brings 16 bytes. Copying it pays only for the long-lived gangs of a reduction.

use crate::Optimisation;
use crate::nesting::Nesting;
use gangway_ir::{Cached, Layout, Poly, Reference, Schedule};
use gangway_target::gpu::{self, SHARED_BUDGET};
use std::collections::BTreeMap;

const FEWEST_LOADS: usize = 48;
const MOST_BYTES: i64 = 8 << 10;

pub fn choose(nesting: Nesting, schedule: &Schedule) -> Option<Cached> {
    let (kernel, code, [group]) = (nesting.kernel, &nesting.kernel.code, &schedule.groups[..]) else { return None };
    let (root, body) = (nesting.at(group.loops[0]), nesting.at(group.last()).id);
    let is_open = nesting.allows(Optimisation::Stage)
        && kernel.single_nest
        && !(kernel.reductions.is_empty() && root.reductions.is_empty())
        && group.layout == Layout::Interleaved
        && group
            .loops
            .iter()
            .all(|&index| code.trips(nesting.at(index).id).is_some_and(|it| code.is_known_at_launch(it)))
        && !schedule.tallies
        && schedule.chunks.is_empty();
    let mut arrays: BTreeMap<(Poly, u32), Vec<(Reference, i64)>> = BTreeMap::new();
    for each in code.references().filter(|each| is_open && each.access.within == Some(body)) {
        let (address, is_certain) = (each.address(), each.facts.is_unchanging && !each.access.conditional);
        if is_certain && each.is_common() && each.facts.is_number && code.is_known_at_launch(&address) {
            let constant = address.coefficient_of(&[]);
            arrays.entry((address - constant, each.access.bytes)).or_default().push((each, constant));
        }
    }
    let ((origin, element), loads) = arrays.into_iter().max_by_key(|(_, loads)| loads.len())?;
    let offsets = || loads.iter().map(|&(_, offset)| offset);
    let (first, end) = (offsets().min()?, offsets().max()? + i64::from(element));
    let warps = u64::from(schedule.block.threads() / gpu::warp());
    let taken: u64 = schedule.tables.iter().filter_map(|table| table.shared_bytes).map(|bytes| bytes * warps).sum();
    let taken = taken + schedule.records.iter().map(|it| u64::from(gpu::BLOCK * it.slot_bytes())).sum::<u64>();
    let is_dense = (end - first) <= 2 * loads.len() as i64 * i64::from(element)
        && offsets().all(|offset| (offset - first) % i64::from(element) == 0);
    (loads.len() >= FEWEST_LOADS && is_dense && end - first <= MOST_BYTES.min(SHARED_BUDGET as i64 - taken as i64))
        .then(|| Cached {
            start: origin + first,
            bytes: (end - first) as u32,
            element_bytes: element,
            loads: loads.iter().map(|&(each, offset)| (each.id, (offset - first) as u32)).collect(),
        })
}
