use crate::Workspace;
use crate::build_systems::MPIRUN;

/// The host changes the grid in each of 20 steps, so its copies must stay. An argument is a signal to die of.
const LAPLACE: &str = r#"#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
enum { N = 1 << 20 };
int main(int argc, char **argv) {
    double *grid = calloc(N, sizeof *grid);
    for (int step = 0; step < 20; step++) {
#pragma acc parallel loop copy(grid[:N])
        for (int i = 1; i < 256; i += 2) grid[i] = (grid[i - 1] + grid[i + 1]) / 2 + 1;
        printf("%g\n", ++grid[step]);
        if (step == 6 && argc > 1) kill(getppid(), SIGINT), raise(atoi(argv[1]));
    }
}
"#;

const RANGES: &str = "use nvtx
real :: a(100)
call nvtxStartRange('whole <run>')
do k = 1, 3
  call nvtxStartRange('step', k)
  !$acc parallel loop async(2)
  do i = 1, 100
    a(i) = i
  end do
  !$acc wait
  call nvtxEndRange
end do
call nvtxEndRange
print *, sum(a)
end
";

/// Prints how many processes the trace has, then its events of each category.
const COUNT_TRACE: &str = r#"python3 -c 'import collections, json
bars = [e for e in json.load(open("out/trace.json"))["traceEvents"] if e["ph"] == "X"]
print(len({e["pid"] for e in bars}), *(f"{k}={n}" for k, n in sorted(collections.Counter(e["cat"] for e in bars).items())))'"#;

fn laplace(flags: &str) -> Workspace {
    let here = Workspace::with(&[("laplace.c", LAPLACE)]);
    here.run(&format!("gwcc {flags} laplace.c"));
    here
}

#[track_caller]
fn assert_has_line(text: &str, words: &[&str]) {
    assert!(text.lines().any(|line| words.iter().all(|word| line.contains(word))), "{words:?}\n{text}");
}

#[test]
fn the_time_option_prints_each_region_at_exit() {
    let here = laplace("-ta=emu,time");
    let table = here.run("./a.out 2>&1 >/dev/null");
    assert_has_line(&table, &["laplace.c:9 parallel loop in main, on emu", " 20 "]);
    assert_has_line(&table, &["download grid[:N]", " 20 ", "168 MB"]);
    assert_eq!(here.run("GW_TIME=0 ./a.out 2>&1 >/dev/null"), "");
}

#[test]
fn the_first_advice_names_the_array_that_is_copied_again_and_again() {
    let here = laplace("-acc=emu");
    let printed = here.run("gangway profile -o out -- ./a.out");
    assert_has_line(&printed, &["1. laplace.c:9: up to"]);
    assert_has_line(&printed, &["Copies of grid stay in the loop", "line 11"]);
    assert_has_line(&printed, &["#pragma acc data copy(grid[:N])"]);
    // Kernels and transfers show on the host's track and on the device's.
    assert_eq!(here.run(COUNT_TRACE), "1 construct=20 download=40 kernel=40 upload=40\n");
    here.run("grep -q 'i &lt; 256' out/report.html && grep -q 'Generating copy(grid' out/report.html");
    assert!(printed.ends_with(&here.run("gangway profile -o out")));
    assert_has_line(&here.run("gangway profile --compare out out"), &["+0 ns", "1.00", " 20 ", "main_9_gpu"]);
}

#[test]
fn a_program_that_is_interrupted_or_killed_leaves_its_profile() {
    let here = laplace("-acc=emu");
    // The program interrupts `gangway` first, as Ctrl-C would.
    for (signal, status) in [(2, 130), (9, 137)] {
        // A test that runs in the background inherits an ignored SIGINT.
        let command = format!("env --default-signal=INT gangway profile -o out -- ./a.out {signal}");
        let printed = here.run(&format!("{command} || echo status $?"));
        assert!(
            printed.contains("ends before the program's exit") && printed.ends_with(&format!("status {status}\n")),
            "{printed}"
        );
        assert_eq!(here.run(COUNT_TRACE), "1 construct=7 download=14 kernel=14 upload=14\n");
    }
}

#[test]
fn ranks_merge_into_one_profile() {
    let here = laplace("-acc=multicore");
    assert_has_line(&here.run(&format!("gangway profile -o out -- {MPIRUN} -np 2 ./a.out")), &["main_9_", " 40 "]);
    assert_eq!(here.run(COUNT_TRACE), "2 construct=40 kernel=80\n");
    here.run("grep -q 'a.out, rank 1' out/report.html");
}

#[test]
fn fortran_ranges_and_queued_work_are_recorded() {
    let here = Workspace::with(&[("ranges.f90", RANGES)]);
    let printed = here.run("gwfortran -acc=emu ranges.f90 && ./a.out && gangway profile -o out -- ./a.out");
    assert_has_line(&printed, &["NVTX", "step", " 3 "]);
    assert_has_line(&printed, &["NVTX", "whole <run>", " 1 "]);
    assert!(!printed.contains("not timed"), "{printed}");
    here.run("grep -q 'emu:0 queue 2' out/trace.json");
}

#[test]
fn a_programs_own_nvtx_module_is_preferred() {
    let own = "module nvtx\ncontains\nsubroutine nvtxEndRange\nprint '(a)', 'own'\nend subroutine\nend module\n";
    let here = Workspace::with(&[("nvtx.f90", own), ("main.f90", "use nvtx\ncall nvtxEndRange\nend\n")]);
    for flags in ["-module mods", ""] {
        let script = format!(
            "mkdir -p mods && gwfortran -acc {flags} -c nvtx.f90 && gwfortran -acc {flags} main.f90 nvtx.o && ./a.out"
        );
        assert_eq!(here.run(&script), "own\n");
    }
}

#[test]
fn the_ranges_of_nvtxs_old_library_are_recorded_without_it() {
    let source = "struct { long before[4]; int type; const char *name; } outer = {{0}, 1, \"outer\"};
int nvtxRangePushA(const char *), nvtxRangePushEx(void *), nvtxRangePop(void);
int main(void) { nvtxRangePushEx(&outer), nvtxRangePushA(\"inner\"), nvtxRangePop(), nvtxRangePop(); }
";
    let table = Workspace::with(&[("a.c", source)]).run("gwcc a.c -lnvToolsExt && GW_TIME=1 ./a.out 2>&1");
    assert_has_line(&table, &["outer", " 1 "]);
    assert_has_line(&table, &["inner", " 1 "]);
}

#[test]
fn a_missing_program_or_profile_is_explained() {
    let here = Workspace::with(&[("old.gwprof", "Gangway profile\n\0\0\0\0")]);
    assert!(here.refusal("gangway profile -o out -- ./absent").contains("cannot start ./absent"));
    assert!(here.refusal("gangway profile -o out -- true").contains("holds no profile"));
    assert!(here.refusal("gangway profile -o .").contains("format version 0"));
}

#[test]
fn kernels_get_their_work_a_predicted_time_and_the_line_that_slows_them() {
    let here = Workspace::with(&[]);
    let printed = here.run(&format!(
        "{COPY_FILES} && gwfortran -acc=emu -gpu=nohints floors.f90 && gangway profile --gpu v100 -o out -- ./a.out"
    ));
    assert_has_line(&printed, &["V100", "900 GB/s"]);
    assert_has_line(&printed, &["1. floors.f90:22: up to"]);
    assert_has_line(&printed, &["`floors_18_gpu", "would take", "stride through", "at line 22, 4.10 kB apart"]);
    // The sizes are read from a structure, and half of each column is used.
    assert_has_line(&printed, &[" 2.10 MB ", " 262 kFLOP ", "floors_12_gpu"]);
    // A loop's limit is an element that only the device has.
    assert_has_line(&printed, &[" ~129 kB ", " ~15.4 kFLOP ", "floors_30_gpu"]);
    assert!(here.refusal("GW_EMU_GPU=z80 GW_PROFILE=other ./a.out").contains("must be one of v100"));
}

const COPY_FILES: &str = "cp \"$REPOSITORY\"/crates/gangway/tests/tools/profiler/* .";

#[test]
fn other_tools_get_the_standards_callbacks_and_nvtx_ranges() {
    let here = Workspace::with(&[]);
    here.run(&format!(
        "{COPY_FILES} && gwcc -c tool.c && gwcc -shared tool.o -o tool.so && gwfortran -acc=emu -c observed.f90
         gwfortran observed.o && gwfortran observed.o tool.o -o linked"
    ));
    let events = "1 2 10 6 11 16 10i 11 18 (observed:6 observed_6_gpu 32) 19 12i 13 17 \
                  14 22 (a(1:10) 40 3 1) 23 15 24 25 12 7 13 5 ";
    assert_eq!(here.run("ACC_PROFLIB=./tool.so ./a.out"), events);
    assert_eq!(here.run("./linked"), events);
    assert!(here.refusal("ACC_PROFLIB=./absent.so ./a.out").contains("cannot use `./absent.so` of ACC_PROFLIB"));
    let ranges = "[all[observed.f90:6 observed_6_gpu][observed.f90:10 download a(1:10)][observed.f90:11 wait]]";
    assert_eq!(here.run("NVTX_INJECTION64_PATH=./tool.so ./a.out"), ranges);
}

#[test]
fn the_report_works_by_mouse_touch_and_keyboard_in_a_narrow_window() {
    let script = format!(
        r#"{COPY_FILES} && gangway profile -o out -- ./a.out >/dev/null
        {{ cat out/report.html; echo '<script>'; cat user.js; echo '</script>'; }} >used.html
        chromium --headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
            --disable-component-update --disable-sync --user-data-dir="$PWD/browser" --window-size=768,900 \
            $([[ $EUID != 0 ]] || echo --no-sandbox) --enable-logging=stderr --dump-dom used.html >page 2>log
        grep -o '<title>failed.*</title>' page && ! grep CONSOLE log"#
    );
    let seen = "<title>failed: nothing</title>\n";
    assert_eq!(laplace("-acc=emu").run(&script), seen);
}
