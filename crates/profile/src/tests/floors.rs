use super::{MILLISECOND, Script, everything};
use crate::description::{Access, Array, Description, Group, Loop, Operation, Operations, Symbol, Term};
use crate::record::{self, Kind, Record, Resources, Size, Workload};
use crate::summary::Summary;
use crate::{Profile, chip};

const SIDE: i64 = 8192;
const GRID_BYTES: f64 = 8.0 * (SIDE * SIDE) as f64;

/// `b[j][i]` from five points of `a`, in a square whose side is given. The lanes lie along loop 1 or loop 2.
fn stencil(lanes: usize) -> Description {
    let [j, i, side, a, b] = [0, 1, 2, 3, 4];
    let term = |coefficient, symbols: &[usize]| Term { coefficient, symbols: symbols.to_vec() };
    let counter = |id| Symbol { counts: Some(id), ..Symbol::default() };
    let given = |place| Symbol { given: Some(place), ..Symbol::default() };
    let inside = |parent| Loop { parent, trips: Some(vec![term(1, &[side]), term(-2, &[])]), ..Loop::default() };
    let access = |(array, row, column): (usize, i64, i64)| Access {
        array,
        within: 2,
        offset: vec![term(8, &[j, side]), term(8, &[i]), term(8 * row, &[side]), term(8 * column, &[])],
        bytes: 8,
        line: 7 + array as u64,
        is_write: array == 1,
        ..Access::default()
    };
    let array = |(name, symbol): (&str, usize)| Array { name: name.into(), symbol, is_private: false };
    let kind = Operation::Arithmetic;
    Description {
        symbols: vec![counter(1), counter(2), given(2), given(0), given(1)],
        loops: vec![Loop::default(), inside(0), inside(1)],
        arrays: [("a", a), ("b", b)].map(array).into(),
        accesses: [(0, 1, 1), (0, 0, 1), (0, 2, 1), (0, 1, 0), (0, 1, 2), (1, 1, 1)].map(access).into(),
        operations: vec![Operations { kind, is_double: true, is_conditional: false, within: 2, count: 5, line: 7 }],
        groups: vec![Group { loops: vec![3 - lanes, lanes], has_gangs: true, has_lanes: true, ..Group::default() }],
        ..Description::default()
    }
}

/// A launch of each form on an H100, with its lanes' loop and its time.
fn launches(forms: &[(usize, u64)]) -> Script {
    let (mut script, (peaks, chip)) = (Script::new(0), chip::named("h100").unwrap());
    script.records.extend([Record::Peaks(peaks), Record::Chip(chip)]);
    for (number, &(lanes, time)) in forms.iter().enumerate() {
        let (values, gangs) = ([1 << 40, 2 << 40, SIDE].map(Some).into(), (SIDE * SIDE / 128) as u64);
        let resources = Resources { registers: 64, local_bytes: 0, spilled_bytes: Some(0), resident_gangs: 8 };
        let workload = Workload {
            description: Some(number),
            values,
            extents: Vec::new(),
            gangs,
            workers: 1,
            lanes: 128,
            resources,
        };
        script.records.extend([Record::Description(stencil(lanes).encode()), Record::Workload(workload)]);
        let kernel = script.subject(("a.c", 1 + number as u64, "kernels"), Kind::Kernel, &format!("k{number}"));
        script.run(kernel, time, Size::Launch { gangs, threads_per_gang: 128, bytes: 0, workload: Some(number) });
    }
    script
}

#[test]
fn a_stencil_needs_each_array_once() {
    let profile = launches(&[(2, MILLISECOND)]).profile();
    let summary = Summary::new(&profile);
    let kernel = &summary.standings[0];
    assert!((kernel.bytes / GRID_BYTES - 2.0).abs() < 0.01, "{}", kernel.bytes);
    assert_eq!(kernel.operations, [0.0, 5.0 * ((SIDE - 2) * (SIDE - 2)) as f64]);
    let row = "680 us 1.00 ms 320 us 3.12 memory 1.07 GB 335 MFLOP 64 0 B 0 B 50% a.c:1 k0";
    assert!(super::words(&summary.to_string()).contains(&row.to_owned()), "{summary}");
    assert!(everything(&profile, "")[0].contains("<a href=\"#a.c:1\"><title>k0 takes 1.00 ms, 3.1 times the floor"));
}

#[test]
fn advice_is_ranked_by_the_time_above_the_floor_and_names_the_access() {
    let advice = launches(&[(2, 350_000), (1, 2 * MILLISECOND), (1, 3 * MILLISECOND)]).advice();
    let [first, second] = &advice[..] else { panic!("a kernel near its floor gets none: {advice:?}") };
    assert!(first.problem.starts_with("`k2`") && second.problem.starts_with("`k1`"), "{advice:?}");
    assert!(
        first.problem.ends_with("stride through `a` at line 7, 65.5 kB apart.") && first.place == "a.c:7",
        "{first:?}"
    );
}

#[test]
fn one_launch_that_was_held_up_draws_no_advice() {
    let mut script = launches(&[(2, 350_000)]);
    let size = Size::Launch { gangs: 1, threads_per_gang: 128, bytes: 0, workload: Some(0) };
    script.run((0, Kind::Kernel), 351_000, size).run((0, Kind::Kernel), 20 * MILLISECOND, size);
    assert!(script.advice().is_empty(), "{:?}", script.advice());
}

#[test]
fn a_damaged_description_or_workload_still_gives_a_report() {
    let file = launches(&[(1, MILLISECOND)]).file();
    for (place, byte) in (record::header().len()..file.len()).flat_map(|place| [0, 3, 0xff].map(|byte| (place, byte))) {
        let (mut damaged, mut profile) = (file.clone(), Profile::default());
        damaged[place] = byte;
        profile.add(&damaged).unwrap();
        assert!(everything(&profile, "")[0].ends_with("</html>\n"));
    }
}
