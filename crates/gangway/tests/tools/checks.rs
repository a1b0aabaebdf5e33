//! `-Mbounds`, `-Ktrap` and `-fsanitize=undefined`. Each program makes the fault that its argument chooses.

use crate::Workspace;

/// Each case is an argument and what the program must stop with.
fn check(build: &str, cases: &[(u32, &str)]) {
    let here = Workspace::with(&[]);
    here.run(&format!("cp $REPOSITORY/crates/gangway/tests/tools/checks/* . && {build}"));
    for device in ["emu", "multicore"] {
        here.run(&format!("ACC_DEVICE_TYPE={device} ./a.out 0"));
        for (case, expected) in cases {
            let report = here.refusal(&format!("ACC_DEVICE_TYPE={device} ./a.out {case}"));
            assert!(report.replace(" error:", "").contains(expected), "case {case} on {device}: {report}");
        }
    }
}

#[test]
fn fortran_subscripts_and_arithmetic_are_checked() {
    check(
        "gwfortran -C -c old.f && gwfortran -acc=emu,multicore -Mbounds -Ktrap=fp -c faults.f90 && gwfortran *.o",
        &[
            (1, "faults.f90:23: subscript 1 of `a` is 5, outside 0:4"),
            (2, "faults.f90:24: subscript 2 of `g%fixed` is -2, outside -1:1"),
            (3, "faults.f90:25: subscript 1 of `g%cells` is 11, outside 2:9"),
            (4, "old.f:4: subscript 2 of `b` is 0, outside 1:*"),
            (5, "faults.f90:29: subscript 2 of `a` is 4, outside 1:3"),
            (6, "faults.f90:30: floating-point division by zero"),
            (7, "faults.f90:31: invalid floating-point operation"),
            (8, "faults.f90:35: floating-point overflow"),
        ],
    );
}

#[test]
fn c_subscripts_and_arithmetic_are_checked() {
    check(
        "gwcc -acc=emu,multicore -Mbounds -Ktrap=divz -c faults.c && gwcc faults.o",
        &[
            (1, "faults.c:10: "),
            (2, "faults.c:11: floating-point division by zero"),
            (3, "faults.c:14: subscript -1 is outside 'double[5]'"),
        ],
    );
}

#[test]
fn undefined_behaviour_stops_a_kernel() {
    let here = Workspace::with(&[]);
    here.run("gwcc -acc=emu -fsanitize=undefined $REPOSITORY/crates/gangway/tests/tools/checks/faults.c && ./a.out 0");
    assert!(here.refusal("./a.out 1").contains("faults.c:10: undefined behaviour in device code: out of bounds"));
}
