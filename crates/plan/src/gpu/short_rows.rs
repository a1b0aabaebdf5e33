//! Inner loops that get the lanes as long as their length is unknown. If a launch shows them to be short, most lanes
//! would idle, and a thread for each row does better.

use super::cost;
use gangway_ir::nest::LoopId;
use gangway_ir::{Condition, Kernel, Poly, Schedule, Stride};
use gangway_target::gpu::{BUSY_THREADS, LINE_BYTES, SECTOR_BYTES};
use std::collections::BTreeSet;

/// None is a power of two, which rows seldom are, and which would flatter the lanes.
const LENGTHS: [i64; 5] = [48, 24, 12, 6, 3];
/// A longer kernel is not worth compiling once more.
const MOST_INSTRUCTIONS: u32 = 1_000;
const LEAST_GAIN: f64 = 1.15;

/// The tests under which `flat` beats `nested`.
pub fn guard(kernel: &Kernel, flat: &Schedule, nested: &Schedule) -> Option<Vec<Condition>> {
    let code = &kernel.code;
    let inner = nested.groups.iter().skip(1).flat_map(|group| &group.loops).map(|&index| kernel.loops[index].id);
    let lengths: BTreeSet<&Poly> = inner.map(|id| code.trips(id)).collect::<Option<_>>()?;
    let lengths = Vec::from_iter(lengths.into_iter().filter(|each| each.as_constant().is_none()));
    let is_small = kernel.single_nest && code.instructions(kernel.loops[0].id) <= MOST_INSTRUCTIONS;
    (is_small && !lengths.is_empty() && lengths.iter().all(|each| code.is_known_at_launch(each))).then_some(())?;
    let lanes = flat.gang_group().map(|group| kernel.loops[group.loops[group.lanes()]].id)?;
    let pays = |&most: &i64| {
        let trial = with_length(kernel, lanes, &lengths, most);
        LEAST_GAIN * cost::cycles(&trial, flat) < cost::cycles(&trial, nested)
    };
    let most = LENGTHS.into_iter().find(pays)?;
    let are_short = lengths.into_iter().map(|each| Condition::NotNegative(-each + most));
    Some(are_short.chain([Condition::Fills(100 * BUSY_THREADS / 2)]).collect())
}

/// For estimates only: the kernel if all those lengths had one value, and rows of them lay end to end.
fn with_length(kernel: &Kernel, lanes: LoopId, lengths: &[&Poly], value: i64) -> Kernel {
    let (mut trial, code) = (kernel.clone(), &kernel.code);
    let trips = trial.code.nest.loops.iter_mut().filter_map(|each| each.trips.as_mut());
    trips.filter(|trips| lengths.contains(&&**trips)).for_each(|trips| *trips = value.into());
    for (each, facts) in code.references().zip(&mut trial.code.accesses) {
        let bytes = i64::from(each.access.bytes);
        for (id, stride) in code.nest.chain(each.access.within).into_iter().zip(&mut facts.strides) {
            // An array with bounds of its own has another name for its rows' length.
            let is_row = |inner: LoopId| {
                each.stride(inner) == Stride::Constant(bytes)
                    && code.trips(inner).is_some_and(|it| lengths.contains(&it))
            };
            let is_next = *stride == Stride::Even && id == lanes && each.access.within.is_some_and(is_row);
            if is_next || lengths.iter().any(|&length| each.step(id) == Some(length * bytes)) {
                // The first-level cache holds such rows from step to step, and serves a line for the cost of a sector.
                *stride = Stride::Constant(value * bytes / i64::from(LINE_BYTES / SECTOR_BYTES));
            }
        }
    }
    trial
}
