//! How the primitives are bound, and what is refused.

use crate::harness::*;
use gangway_link::{Settings, finish_unit};

fn ptx(name: &str, settings: &Settings) -> String {
    finish(name, &[], settings).ptx.expect("the GPU is a target")
}

fn assert_holds(ptx: &str, present: &[&str], absent: &[&str]) {
    present.iter().for_each(|text| assert!(ptx.contains(text), "no {text} in\n{ptx}"));
    absent.iter().for_each(|text| assert!(!ptx.contains(text), "{text} in\n{ptx}"));
}

#[test]
fn primitives_become_gpu_instructions() {
    let ptx = ptx("primitives.c", &settings());
    let present = [".target sm_70\n", "kernel_param_0[256]", "ld.global", "st.global", "st.shared", "bar.sync"];
    assert_holds(&ptx, &present, &[".local", "call", "\tld.b", "\tst.b", ".loc\t", ".sys"]);
    assert_holds(&ptx, &["shfl.sync.idx", "%tid.x", "%nctaid.y", "__gw_globals[8]"], &[]);
    assert_holds(&ptx, &["global.add.f64", "global.add.f32", "global.add.u32"], &[".cas."]);
}

#[test]
fn a_restrict_pointer_is_read_again_after_a_barrier() {
    let ptx = ptx("primitives.c", &settings());
    let after_warp_barrier = ptx.split_once("bar.warp.sync").expect("there is a warp barrier").1;
    assert_holds(after_warp_barrier, &["ld.global"], &[]);
}

#[test]
fn settings_reach_the_ptx() {
    let chosen = Settings { architectures: vec![90, 80], line_info: true, max_registers: Some(40), ..settings() };
    assert_holds(&ptx("primitives.c", &chosen), &[".target sm_80\n", ".maxnreg 40", ".loc\t"], &[]);
}

#[test]
fn arithmetic_follows_the_settings() {
    assert_holds(&ptx("arithmetic.c", &settings()), &["fma.rn.f64", "sqrt.rn.f32", "div.rn.f32"], &["approx", "ftz"]);
    assert_holds(&ptx("arithmetic.c", &Settings { fma: false, ..settings() }), &["mul.rn.f64"], &["fma."]);
    let fast = ptx("arithmetic.c", &Settings { fast_math: true, ..settings() });
    assert_holds(&fast, &["rsqrt.approx.ftz.f32", "div.approx.ftz.f32", "div.rn.f64"], &["\tsqrt.", "rcp."]);
}

#[test]
fn a_loop_over_many_arrays_computes_their_offset_afresh() {
    let ptx = ptx("many_arrays.c", &settings());
    let first_loop = ptx.split("\n$L__").nth(1).expect("there is a loop");
    assert_holds(first_loop, &["mad.lo.s64", "st.global"], &[]);
}

#[test]
fn the_emulator_hears_of_each_access_outside_the_lane() {
    let finished = finish("primitives.c", &[], &settings());
    let printed = run(&[&finished.object], &["trace"]);
    let access = |text: &str, kind: &str| format!("primitives.c:{} {kind}\n", line_of("primitives.c", text));
    assert!(printed.starts_with("kernel shared=512 globals=scale\n"), "{printed}");
    for expected in [access("stage[lane] =", "4 bytes kind 2"), access("add(p->reals", "8 bytes kind 7")] {
        assert!(printed.contains(&expected), "no {expected} in {printed}");
    }
    assert!(!printed.contains(&access("int lane", "")[..15]), "{printed}");
}

#[test]
fn what_a_gpu_cannot_run_is_refused_at_its_line() {
    let errors = finish_unit(&module("refused.cpp", &[]), "unit", &settings()).expect_err("it is refused");
    let text = std::fs::read_to_string(source("refused.cpp")).expect("the source is there");
    let expected: Vec<(u32, &str)> =
        text.lines().zip(1..).filter_map(|(line, number)| Some((number, line.split_once("// refused: ")?.1))).collect();
    for (line, words) in &expected {
        let is_reported = errors.iter().any(|error| error.span.line == *line && error.message.contains(words));
        assert!(is_reported, "nothing at line {line} says '{words}' in {:#?}", lines(&errors));
    }
    let is_expected = |line: u32| expected.iter().any(|(number, _)| *number == line);
    assert!(errors.iter().all(|error| is_expected(error.span.line)), "{:#?}", lines(&errors));
}

#[test]
fn maths_without_libdevice_is_an_error_only_for_the_gpu() {
    let (module, bare) = (module("libm.c", &[]), Settings { libdevice: None, ..settings() });
    let errors = finish_unit(&module, "unit", &bare).expect_err("libdevice is needed");
    assert!(lines(&errors)[0].starts_with("libm.c:") && errors[0].message.contains("libdevice"), "{errors:?}");
    assert!(finish_unit(&module, "unit", &Settings { nvidia: false, ..bare }).is_ok());
}
