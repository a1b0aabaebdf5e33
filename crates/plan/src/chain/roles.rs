//! What a whole trace shows of its kernels, which no one launch does.

use super::kernel_of;
use gangway_ir::chain::{AXES, Candidate, Event, Kind, Rim, Stage, Trace};
use std::collections::{BTreeMap, BTreeSet};

/// A scheme keeps no more time levels or stages in one array.
const MOST_LEVELS: usize = 4;

pub struct Roles {
    /// The nests that go over a face of a grid with more axes.
    pub faces: BTreeSet<usize>,
    /// The copies that cost nothing as they are.
    pub free_copies: BTreeSet<usize>,
    /// As [`super::grid::Member::levels`].
    pub levels: BTreeSet<[usize; 3]>,
}

impl Roles {
    pub fn of(kernels: &[Candidate], trace: &Trace) -> Self {
        let launched = || trace.iter().flatten().filter_map(kernel_of);
        let may_alternate = !launched().any(|kernel| kernels[kernel].has_members);
        let is_free = |each: &Candidate| may_alternate && each.alternates && !each.stage.as_ref().is_some_and(streams);
        let free_copies = launched().filter(|&kernel| is_free(&kernels[kernel])).collect();
        Self { faces: faces(kernels, trace), free_copies, levels: levels(kernels, trace) }
    }
}

/// Whether a copy moves values to other cells, as that of a lattice Boltzmann method does.
fn streams(stage: &Stage) -> bool {
    let cells: BTreeSet<_> = stage.views.iter().flat_map(|view| &view.reads).collect();
    cells.len() > 1 || stage.views.iter().any(|view| view.rims != [Rim::Open; AXES])
}

/// The nests that write an array which another has more axes for.
fn faces(kernels: &[Candidate], trace: &Trace) -> BTreeSet<usize> {
    let (mut ranks, mut writers) = (BTreeMap::new(), Vec::new());
    for event in trace.iter().flatten() {
        let Event::Launch { kernel, arguments, .. } = event else { continue };
        for stage in kernels[*kernel].stage.iter().filter(|stage| stage.kind == Kind::Nest) {
            for each in arguments {
                let rank = ranks.entry(each.array).or_default();
                *rank = stage.rank().max(*rank);
                writers.extend(each.is_written.then_some((*kernel, stage.rank(), each.array)));
            }
        }
    }
    writers.into_iter().filter(|(_, rank, array)| *rank < ranks[array]).map(|(kernel, ..)| kernel).collect()
}

/// The selectors that go round among a few values while their array stays the same.
fn levels(kernels: &[Candidate], trace: &Trace) -> BTreeSet<[usize; 3]> {
    let mut values: BTreeMap<[usize; 3], BTreeMap<usize, usize>> = BTreeMap::new();
    for (place, event) in trace.iter().flatten().enumerate() {
        let Event::Launch { kernel, arguments, scalars } = event else { continue };
        for view in kernels[*kernel].stage.iter().flat_map(|stage| &stage.views) {
            let Some(array) = arguments.iter().find(|each| each.input == view.input) else { continue };
            for (input, value) in view.selectors.iter().filter_map(|input| scalars.get_key_value(input)) {
                values.entry([*kernel, array.array, *input]).or_default().insert(place, *value);
            }
        }
    }
    let goes_round = |values: &BTreeMap<usize, usize>| {
        let distinct = values.values().collect::<BTreeSet<_>>().len();
        (2..=MOST_LEVELS).contains(&distinct) && 2 * distinct <= values.len()
    };
    values.into_iter().filter(|(_, values)| goes_round(values)).map(|(key, _)| key).collect()
}
