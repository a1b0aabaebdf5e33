use crate::{SUM_C, SUM_FORTRAN, Workspace, repository};

#[test]
fn the_manual_is_in_step_with_the_flag_table() {
    let file = repository().join("docs/flags.md");
    if std::env::var_os("GANGWAY_TEST_UPDATE").is_some() {
        std::fs::write(&file, gangway::flags_manual()).unwrap();
    }
    assert!(std::fs::read_to_string(file).unwrap() == gangway::flags_manual(), "run `./x test --update manual`");
}

#[test]
fn directives_count_only_with_acc() {
    let here = Workspace::with(&[("sum.c", SUM_C)]);
    assert_eq!(here.run("gwcc sum.c && ./a.out"), "0\n");
    assert_eq!(here.run("gwcc -acc -c sum.c && gwcc sum.o && ./a.out"), "5050\n");
    assert!(here.run("NVCOMPILER_ACC_TIME=1 ./a.out 2>&1").contains("Gangway times"));
    assert_eq!(here.run("gwcc -ta=multicore -fast -x c - < sum.c && ./a.out"), "5050\n");
}

#[test]
fn a_failed_compile_leaves_no_output() {
    let here = Workspace::with(&[("bad.c", "#pragma acc paralel\n"), ("bad.o", "stale"), ("program", "stale")]);
    assert!(here.refusal("gwcc -acc -c bad.c").starts_with("bad.c:1: error: "));
    here.refusal("gwcc -acc bad.c -o program");
    assert!(!here.has("bad.o") && !here.has("program"));
}

#[test]
fn a_source_is_never_overwritten() {
    let here = Workspace::with(&[("sum.c", SUM_C)]);
    assert_eq!(here.refusal("gwcc sum.c -o ./sum.c"), "gwcc: error: the output ./sum.c is also an input\n");
    assert_eq!(here.run("cat sum.c"), SUM_C);
}

#[test]
fn host_errors_keep_the_users_line() {
    let here = Workspace::with(&[("typo.c", &SUM_C.replace("sum += i", "sum += missing"))]);
    assert!(here.refusal("gwcc -acc typo.c").starts_with("typo.c:6:"));
}

#[test]
fn flags_without_effect_share_one_warning() {
    let here = Workspace::with(&[("sum.c", SUM_C)]);
    assert_eq!(
        here.run("gwcc -c -Minline -Mipa=fast -gpu=cc35,cuda11.2 sum.c 2>&1"),
        "gwcc: warning: these flags have no effect: -Minline -Mipa=fast -gpu=cc35 -gpu=cuda11.2\n"
    );
}

#[test]
fn marked_text_adds_no_warnings() {
    let here = Workspace::with(&[("sum.c", SUM_C), ("sum.cpp", SUM_C), ("sum.f90", SUM_FORTRAN)]);
    assert_eq!(here.run("gwcc -acc -Wall -Wextra -pedantic -fsyntax-only sum.c sum.cpp 2>&1"), "");
    assert_eq!(here.run("gwfortran -acc -fsyntax-only sum.f90 2>&1"), "");
}

#[test]
fn make_rules_name_the_object_and_its_headers() {
    let here = Workspace::with(&[
        ("a.c", "#include \"a.h\"\n"),
        ("a.h", "void f(void) {\n#pragma acc wait\n}\n"),
        ("b.f90", "include 'b.inc'\nend\n"),
        ("b.inc", "integer i\n"),
    ]);
    assert_eq!(here.run("mkdir out && gwcc -acc -MMD -c a.c -o out/x.o && cat out/x.d"), "out/x.o: a.c a.h\n");
    assert_eq!(here.run("gwcc -MM a.c"), "a.o: a.c a.h\n");
    assert_eq!(here.run("gwfortran -c -MD -MP -MT t -MF rule b.f90 && cat rule"), "t: b.f90 \\\n  b.inc\nb.inc:\n");
}

#[test]
fn fortran_flags_change_kinds_form_and_byte_order() {
    let source = "module m\nuse iso_fortran_env\nend module\nopen(9, file='data', form='unformatted')\nwrite(9) 1_1\n\
                  print '(3i2)', kind(1), kind(1.0), WIDTH\nend\n";
    let here = Workspace::with(&[("kinds.f", source)]);
    let build =
        "mkdir modules && gwfortran -Werror -Mfree -Mpreprocess -DWIDTH=3 -i8 -r8 -Mbyteswapio -module modules kinds.f";
    assert_eq!(here.run(&format!("{build} && ./a.out && od -An -tx1 -N4 data")), " 8 8 3\n 00 00 00 01\n");
    assert!(here.has("modules/m.mod") && !here.has("m.mod"));
}

#[test]
fn fortran_takes_the_flags_that_flang_refuses() {
    let here = Workspace::with(&[("hello.f90", "print '(a)', 'hello'\nend\n")]);
    assert_eq!(
        here.run("gwfortran -Os -s -z now -fno-strict-aliasing -ffree-line-length-none hello.f90 2>&1; ./a.out"),
        "hello\n"
    );
}

#[test]
fn code_that_nvc_accepts_is_accepted() {
    let here = Workspace::with(&[
        ("old.c", "#include <omp.h>\nint shared;\nmain() { return later(omp_get_wtime() > 0); }\n"),
        ("later.c", "int shared;\nint later(int ok) { return !ok; }\n"),
        ("restrict.cpp", "int first(int *restrict p) { return *p; }\nstatic_assert(__cplusplus == 201402, \"\");\n"),
    ]);
    assert_eq!(here.run("gwcc old.c later.c && ./a.out && gwcxx --c++14 -c restrict.cpp && echo built"), "built\n");
}

#[test]
fn ptx_can_be_kept_and_is_assembled() {
    let here = Workspace::with(&[("sum.c", SUM_C)]);
    assert!(here.run("gwcc -acc -gpu=cc80,keep,ptxinfo -c sum.c 2>&1").contains(" registers"));
    assert!(here.run("cat sum.ptx").contains(".target sm_80"));
    let stages = here.run("gwcc -acc --emit=device,ptx sum.c");
    assert!(stages.contains("void @main_5_gpu(") && stages.contains(".entry main_5_gpu"));
    assert!(!here.has("a.out"));
}

#[test]
fn run_passes_arguments_and_the_status_on() {
    let source = "#include <stdio.h>\nint main(int n, char **words) { printf(\"%s %d\", words[1], N); return 7; }";
    let here = Workspace::with(&[("an é.c", source), ("sum.f90", SUM_FORTRAN)]);
    assert_eq!(here.run("gangway run -DN=2 'an é.c' --help || echo \" $?\""), "--help 2 7\n");
    assert_eq!(here.run("ACC_DEVICE_TYPE=emu gangway run sum.f90"), "5050\n");
}

#[test]
fn doctor_tries_each_device_and_names_what_is_missing() {
    let here = Workspace::with(&[]);
    let report = here.run("gangway doctor");
    assert!(report.contains("  multicore  ok") && report.contains("  emu        ok"), "{report}");
    assert!(here.run("GANGWAY_LLVM=$PWD gangway doctor || true").contains("install the package flang-22"));
}

#[test]
fn links_answer_to_nvidias_names_but_say_gangway() {
    let here = Workspace::with(&[("sum.f90", SUM_FORTRAN)]);
    here.run("gangway links bin && gangway links bin");
    assert!(here.run("bin/nvc++ --version").starts_with("gwc++ (Gangway) "));
    assert_eq!(here.run("bin/nvfortran -V | grep ^nvfortran | cut -d ' ' -f2"), "25.7\n");
    assert_eq!(here.run("bin/pgf90 -ta=tesla,multicore sum.f90 && ./a.out"), "5050\n");
}

#[test]
fn a_program_that_needs_default_units_of_its_own_stops() {
    let here =
        Workspace::with(&[("a.f90", "open(7, status='scratch')\nprint *, 'so far'\nopen(6, file='log')\nend\n")]);
    let refusal = here.refusal("gwfortran -Mdefaultunit -c a.f90 && gwfortran a.o && ./a.out");
    assert!(refusal.contains("a.f90:3: error: Gangway cannot keep `*` apart from unit 6"), "{refusal}");
}

/// CMake with Ninja compiles the output of `-E`.
#[test]
fn preprocessed_fortran_means_what_the_source_does() {
    let slashes = "\\".repeat(90);
    let free = format!("print '(3i3,1x,2h\\\\)', len('a\\b'), len(\"\\\"), len('{slashes}')\nend\n");
    let fixed = format!("      print '(i3,1x,a)', len('{}'), '{}\\'\n      end\n", &slashes[..50], "x".repeat(30));
    let here =
        Workspace::with(&[("free.f90", &free), ("fixed.f", &fixed), ("escaped.f90", "print *, len('a\\n')\nend\n")]);
    for (flags, file) in [("", "free.f90"), ("-Mextend", "fixed.f"), ("-Mnobackslash", "escaped.f90")] {
        let direct = here.run(&format!("gwfortran {flags} {file} && ./a.out"));
        let staged =
            format!("gwfortran {flags} -Mpreprocess -E {file} > pp{file} && gwfortran {flags} pp{file} && ./a.out");
        assert_eq!(here.run(&staged), direct, "{file}");
    }
}

#[test]
fn preprocessed_fortran_keeps_the_directives_that_were_not_asked_for() {
    let here = Workspace::with(&[("a.F90", "!$acc wait\n!$omp barrier\n!@cuf i = 1\nj = _OPENMP\nend\n")]);
    for (flag, version) in [("-acc", "_OPENMP"), ("-mp", "202011"), ("-cuda", "_OPENMP")] {
        let text = here.run(&format!("gwfortran {flag} -E a.F90"));
        assert!(["!$acc wait", "!$omp barrier", "!@cuf", version].iter().all(|kept| text.contains(kept)), "{text}");
    }
}

#[test]
fn nvtx_ranges_need_no_toolkit_and_loose_cxx_is_accepted() {
    let source = "#include <nvtx3/nvToolsExt.h>\nstruct S { template <class T> int f(T) { return 0; } };\n\
                  template <class T> int g(T s) { return s.template f(1); }\n\
                  int main(int n, char **) { register long wide = n; int narrow[] = {wide};\n\
                  nvtxEventAttributes_t event = {}; nvtxRangePushEx(&event); nvtxRangePop();\n\
                  nvtxRangePushA(\"a\"); nvtxRangePop(); return g(S()) + narrow[0] - 1; }\n";
    Workspace::with(&[("a.cpp", source)]).run("gwcxx -acc=host a.cpp -lcudart && ./a.out");
}

#[test]
fn address_sanitizer_covers_a_file_with_directives() {
    let source = SUM_C.replace("printf(\"%d\\n\", sum)", "int a[2] = {0}; return ((volatile int *)a)[sum - 5048]");
    let report = Workspace::with(&[("a.c", &source)]).refusal("gwcc -acc=host -fsanitize=address a.c && ./a.out");
    assert!(report.contains("stack-buffer-overflow"), "{report}");
}

#[test]
fn double_intrinsics_come_with_r8_or_are_refused() {
    let here = Workspace::with(&[(
        "a.f90",
        "real(8) :: x(1)\nx = [real(8) :: real(1, 8)]\nprint '(i0)', kind(real(1))\nend\n",
    )]);
    assert_eq!(here.run("gwfortran -r8 -Mr8intrinsics a.f90 && ./a.out"), "8\n");
    assert!(here.refusal("gwfortran -Mr8intrinsics a.f90").starts_with("a.f90:3: error: "));
}

#[test]
fn the_same_source_gives_the_same_bytes() {
    Workspace::with(&[]).run(
        "cp $REPOSITORY/tests/programs/schedules/{distinct_pointers.c,early_loads.f90} .
         for round in 1 2; do
             gwcc -O2 -acc -c distinct_pointers.c
             gwfortran -O2 -acc -c early_loads.f90
             cat ./*.o > $round
         done
         cmp 1 2",
    );
}
