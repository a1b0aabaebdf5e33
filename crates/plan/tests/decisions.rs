//! The decisions, on sketches of kernels.

mod sketch;

use gangway_ir::nest::{AccessId, LoopId};
use gangway_ir::{Condition, EarlyLoad, Guess, Levels, Schedule};
use gangway_plan::gpu::{self, columns, compaction, components, sweeps};
use gangway_plan::{Optimisation, phases, specialise, unroll};
use sketch::Sketch;

fn plain(text: &str) -> Schedule {
    gpu::versions(&Sketch::new(text).kernel, &[]).pop().unwrap().schedule
}

#[test]
fn columns_are_merged_if_rows_are_long_enough_and_no_lane_looks_sideways() {
    let sketch = |read: &str| Sketch::new(&format!("seq k m\n  vec i n\n    read a {read}\n    write a k*p+i"));
    let mut own = sketch("k*p-p+i");
    assert_eq!(columns::choose(&own.kernel, &[]).unwrap().guard, [own.poly("8*p-8*n")]);
    assert_eq!(columns::choose(&own.kernel, &[Optimisation::Columns]), None);
    assert_eq!(columns::choose(&sketch("k*p-p+i-1").kernel, &[]), None);
    assert_eq!(columns::choose(&sketch("k*p").kernel, &[]), None);
}

#[test]
fn a_private_array_shrinks_to_what_an_iteration_uses() {
    let column = |write: &str, read: &str| {
        let text = format!("par i n\n  local t n*m\n  seq k m\n    write t {write}\n  seq j m\n    read t {read}");
        let mut sketch = Sketch::new(&text);
        let chosen = compaction::choose(&sketch.kernel, &[], false).pop()?;
        Some(chosen.column.map(|it| it.length == Some(sketch.poly("m"))))
    };
    assert_eq!(column("k*n+i", "j*n+i"), Some(Some(true)));
    assert_eq!(column("i", "i"), Some(None));
    assert_eq!(column("k*n+i", "j*n+i+1"), None);
}

#[test]
fn a_sweep_trails_the_one_before_it_by_as_much_as_it_must() {
    let starts = |read: &str| {
        let first = "par i n\n  local t m\n  seq k m\n    write t k\n    write a k";
        let sketch = Sketch::new(&format!("{first}\n  seq j m\n    read t j\n    read a {read}"));
        sweeps::choose(&sketch.kernel, &[]).pop().map(|join| (join.starts, join.guard.len()))
    };
    assert_eq!(starts("j-1"), Some(([0, 0], 0)));
    assert_eq!(starts("j+2"), Some(([0, 2], 1)));
    assert_eq!(starts("j+9"), None);
    assert_eq!(starts("m-j"), None);
}

#[test]
fn longer_loops_are_unrolled_for_a_private_array() {
    let unrolled = |array: &str| {
        let text = format!("par i n\n  local t 40\n  write t 0\n  seq k 40\n    read {array} k");
        unroll::choose(&Sketch::new(&text).kernel, &[])
    };
    assert_eq!(unrolled("t"), [LoopId(1)]);
    assert_eq!(unrolled("a"), []);
}

#[test]
fn only_a_window_that_slides_is_specialised() {
    let radii = |read: &str| {
        let sketch = Sketch::new(&format!("par i n\n  seq k 2*r+1\n    read a {read}\n  write b i"));
        specialise::choose(&sketch.kernel, &[], &|_| Guess::unknown())
            .iter()
            .map(|each| each[0].1)
            .collect::<Vec<i64>>()
    };
    assert_eq!(radii("i+k-r"), [1, 2, 3, 4]);
    assert_eq!(radii("k*n+i"), [0; 0]);
}

#[test]
fn a_length_is_specialised_for_the_constant_that_reaches_it_if_that_is_short() {
    let lengths = |guess: Guess| {
        let sketch = Sketch::new("par i n\n  seq k m\n    read a k*n+i\n  write b i");
        Vec::from_iter(specialise::choose(&sketch.kernel, &[], &|_| guess.clone()).iter().map(|each| each[0].1))
    };
    assert_eq!(lengths(Guess::of(4).or(Guess::of(12))), [12]);
    assert_eq!(lengths(Guess::of(500)), [0; 0]);
}

#[test]
fn components_join_their_cells_unless_one_reads_another_that_is_written() {
    let gaps = |read: &str| {
        let sketch = Sketch::new(&format!("par i n\n  seq m 5\n    read {read}\n    write a 5*i+m"));
        components::choose(&sketch.kernel, &[], &|_| Guess::unknown()).map(|it| it.gaps.len())
    };
    assert_eq!([gaps("b 5*i+m-5"), gaps("b p*i+m"), gaps("a 5*i+m")], [Some(0), Some(1), Some(0)]);
    assert_eq!([gaps("a 5*i+m-1"), gaps("b n*m+i")], [None; 2]);
}

#[test]
fn fields_are_joined_if_every_structure_is_aligned_alike() {
    let joined = |size: u32| {
        let reads = String::from_iter((0..6).map(|field| format!("  read a {size}*i+{field}\n")));
        let versions = gpu::versions(&Sketch::new(&format!("par i n\n{reads}  write b i")).kernel, &[]);
        Vec::from_iter(versions.iter().map(|it| it.schedule.fields.len()))
    };
    assert_eq!((joined(6), joined(7)), (vec![6, 0], vec![0]));
}

#[test]
fn a_gang_with_several_phases_prefetches_the_element_of_a_later_one() {
    let phases = "  vec i 512\n    read a 512*e+i\n    write t i\n  vec j 512\n    read t 511-j\n    write b 512*e+j";
    let mut kernel = Sketch::new(&format!("par e n\n  local t 512\n{phases}")).kernel;
    kernel.loops[0].writes_gang_storage = true;
    let slabs = gpu::versions(&kernel, &[]).pop().unwrap().schedule.slabs.unwrap().slabs;
    assert_eq!(Vec::from_iter(slabs.iter().map(|it| (it.step, it.bytes))), [(4096, 4096)]);
}

#[test]
fn nests_get_launches_of_their_own_unless_one_gang_is_asked_for() {
    let mut kernel = Sketch::new("par i n\n  write a i\npar j n\n  read a n-j\n  write b j").kernel;
    assert_eq!(phases::choose(&kernel, &[]), Some(vec![LoopId(0), LoopId(1)]));
    kernel.has_one_gang = Some(true);
    assert_eq!(phases::choose(&kernel, &[]), None);
}

#[test]
fn a_recurrence_is_transposed_if_each_lane_has_a_row() {
    let along = plain("par i n\n  seq k m\n    read a i*m+k\n    read b i*m+k-1\n    write b i*m+k");
    assert_eq!((along.chunks[0].transposed.len(), along.chunks[0].carried.len()), (2, 1));
    let across = plain("par i n\n  seq k m\n    read a k*n+i\n    write b k*n+i");
    assert_eq!((across.chunks[0].transposed.len(), across.chunks[0].ahead.len()), (0, 1));
}

#[test]
fn an_inner_loop_gets_the_lanes_if_it_walks_memory_or_the_outer_one_is_short() {
    let rows = plain("par i n\n  par j m\n    read a i*m+j\n  write b i");
    assert_eq!(rows.groups[1].levels, Levels::VECTOR);
    let columns = gpu::versions(&Sketch::new("par i n\n  par j m\n    read a j*n+i\n  write b i").kernel, &[]);
    assert!(matches!(columns[0].guard[..], [Condition::Starves(_)]) && columns[0].schedule.groups.len() == 2);
    assert_eq!(columns[1].schedule.groups.len(), 1);
}

#[test]
fn a_load_passes_stores_to_other_elements_of_its_array() {
    let moved = |read: &str| {
        let versions = gpu::versions(&Sketch::new(&format!("par i n\n  write a 4*i\n  read a {read}")).kernel, &[]);
        versions.last().unwrap().schedule.early_loads.clone()
    };
    let (store, load) = (AccessId(0), AccessId(1));
    assert_eq!(moved("4*i+1"), [EarlyLoad::Before { load, store }]);
    assert_eq!(moved("4*i"), [EarlyLoad::Repeats { load, earlier: store }]);
    assert_eq!(moved("4*i+p"), []);
}

#[test]
fn stores_to_a_structure_wait_unless_something_later_may_read_them() {
    let records =
        |last: &str| plain(&format!("par i n\n  write a 5*i\n  write a 5*i+1\n  write a 5*i+3\n  {last}")).records;
    assert_eq!(records("read a 5*i+2")[0].fields, 4);
    assert_eq!(records("read a 5*i+p"), []);
}
