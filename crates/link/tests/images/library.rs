//! The device library against the host's.

use crate::harness::*;
use gangway_link::Settings;

fn assert_prints_as_on_host(name: &str, flags: &[&str]) {
    let (device, host) = (run(&[&finish(name, flags, &settings_for_maths()).object], &[]), run_on_host(name));
    let differences: Vec<(&str, &str)> = device.lines().zip(host.lines()).filter(|(a, b)| a != b).collect();
    assert!(differences.is_empty(), "device, then host: {differences:#?}");
    assert!(host.lines().count() > 10 && device.lines().count() == host.lines().count(), "{device}");
}

#[test]
fn c_maths_matches_the_host() {
    assert_prints_as_on_host("libm.c", &[]);
}

#[test]
fn maths_as_intrinsics_compiles_with_fast_math() {
    let settings = Settings { fast_math: true, ..settings_for_maths() };
    let finished = finish("libm.c", &["-fno-math-errno"], &settings);
    assert_eq!(run(&[&finished.object], &[]), run_on_host("libm.c"));
    assert_eq!(finished.ptx.is_some_and(|ptx| ptx.contains("sin.approx.ftz.f32")), settings.nvidia);
}

#[test]
fn long_double_keeps_the_hosts_format_and_warns_once() {
    assert_prints_as_on_host("long_double.c", &[]);
    let warnings = lines(&finish("long_double.c", &[], &settings_for_maths()).warnings);
    assert!(matches!(&warnings[..], [only] if only.starts_with("long_double.c:") && only.contains("double precision")));
}

#[test]
fn fortran_statements_match_the_host() {
    assert_prints_as_on_host("statements.f90", &[]);
}

#[test]
fn cpp_runs_and_stops_with_the_users_line() {
    let finished = finish("objects.cpp", &[], &settings());
    let [whole, thrown, checked, asserted, stray] =
        run_each(&[&finished.object], [&[], &["1"], &["2"], &["3"], &["4"]]);
    assert_eq!(String::from_utf8_lossy(&whole.stdout), "area 9 twice 6 sum 6 on device 1 0\n", "{whole:?}");
    for (output, text, message) in [
        (thrown, "throw std", "device code threw an exception"),
        (checked, ".at(", "device code threw an exception (out_of_range_fmt)"),
        (asserted, "assert(", "assertion failed in device code: mode != 3"),
        (
            stray,
            "operation(3)",
            "device code calls a procedure that has no `routine` directive, or that no file with directives knows",
        ),
    ] {
        assert!(!output.status.success());
        assert_eq!(
            String::from_utf8_lossy(&output.stderr),
            format!("objects.cpp:{}: {message}\n", line_of("objects.cpp", text))
        );
    }
}

#[test]
fn fortran_prints_lists_and_stops_with_its_line() {
    let finished = finish("stops.f90", &[], &settings());
    let [listed, coded, worded] = run_each(&[&finished.object], [&[], &["1"], &["2"]]);
    assert_eq!(String::from_utf8_lossy(&listed.stdout), " mode is 0 1.5 .1 -2.5E+30 T (1.,-2.) 1 2 3\n");
    let message = |text: &str, words: &str| format!("stops.f90:{}: {words}\n", line_of("stops.f90", text));
    assert!(String::from_utf8_lossy(&coded.stderr).ends_with(&message("stop 7", "STOP in device code 7")), "{coded:?}");
    assert!(
        String::from_utf8_lossy(&worded.stderr).ends_with(&message("error stop", "ERROR STOP in device code no mass"))
    );
}

#[test]
fn only_short_lived_allocations_leave_the_heap() {
    let uses_heap = |flags: &[&str]| finish("heap.c", flags, &settings()).ptx.is_some_and(|ptx| ptx.contains("malloc"));
    assert!(!uses_heap(&[]));
    assert!(uses_heap(&["-DSHOWN_TO_OTHERS"]) && uses_heap(&["-DSOMETIMES_KEPT"]));
}
