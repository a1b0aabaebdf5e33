//! A few random programs and a slice of the matrix, against their serial results.

use super::{Workspace, programs};
use gangway_generator::{Check, Features, Language, matrix, source};

fn failures(language: Language, compiler: &str) -> Vec<String> {
    let check = Check::new(language, programs().join(compiler));
    let failures = [check.batch(0..12).unwrap(), check.sanitized().batch(25..29).unwrap()].concat();
    failures.into_iter().map(|each| format!("seeds {:?}, {}: {}", each.seeds, each.stage, each.message)).collect()
}

#[test]
fn c_programs_give_their_serial_results() {
    assert_eq!(failures(Language::C, "gwcc"), [""; 0]);
}

#[test]
fn fortran_programs_give_their_serial_results() {
    assert_eq!(failures(Language::Fortran, "gwfortran"), [""; 0]);
}

#[test]
fn time_loops_give_their_serial_results() {
    for (language, compiler) in [(Language::C, "gwcc"), (Language::Fortran, "gwfortran")] {
        let (flags, devices) = (vec!["-O1".into(), "-acc=emu".into()], vec!["emu".into()]);
        let check = Check { flags, devices, ..Check::of_steps(language, programs().join(compiler)) };
        assert_eq!(check.batch(0..3).unwrap(), []);
    }
}

#[test]
fn a_slice_of_the_matrix_gives_its_serial_results() {
    let cells = matrix::slice(matrix::cover(matrix::space(&[]).unwrap(), 0), 80, 0);
    let (folder, mut wrong) = (tempfile::tempdir().unwrap(), Vec::new());
    let mut report = |finding: matrix::Finding| wrong.extend((!finding.is_refusal()).then(|| finding.to_string()));
    matrix::Check::new(programs()).run(&cells, folder.path(), &mut report).unwrap();
    assert_eq!(wrong, [""; 0]);
}

/// A stage that looks at an LLVM value which an earlier one erased seldom crashes, so only Valgrind shows it.
#[test]
fn compiling_touches_no_erased_value() {
    let [c, fortran] = [Language::C, Language::Fortran].map(|language| source(language, 0..1, Features::default()));
    let here = Workspace::with(&[("random.c", &c), ("other.f90", &fortran)]);
    here.run(
        "ln -s \"$(command -v gangway)\" gwcc && cp \"$REPOSITORY\"/tests/programs/c/product_with_vector_sum.c .
         valgrind -q --error-exitcode=1 --undef-value-errors=no --keep-stacktraces=none --read-inline-info=no \\
             ./gwcc -c -O0 -acc=emu,multicore *.c *.f90",
    );
    assert!(here.has("random.o") && here.has("other.o"));
}
