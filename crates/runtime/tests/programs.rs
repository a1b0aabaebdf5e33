//! C and Fortran programs, linked to the runtime as users' programs are. The `nvidia` device is a mock driver.

use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::LazyLock;

const SEPARATE_MEMORY: [&str; 2] = ["emu", "nvidia"];

fn source(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

fn build(compiler: &str, output: &str, sources: &[&str], flags: &[&str]) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("runtime");
    std::fs::create_dir_all(&folder).unwrap();
    let mut command = Command::new(compiler);
    command.current_dir(&folder).args(["-O1", "-o", output]).args(sources.iter().map(|path| source(path)));
    command.arg("-I").arg(source("../../include")).arg("-I").arg(source("../../fortran"));
    let result = command.arg("-L").arg(library_folder()).args(flags).output().unwrap();
    assert!(result.status.success(), "{}", String::from_utf8_lossy(&result.stderr));
    folder.join(output)
}

fn library_folder() -> PathBuf {
    std::env::current_exe().unwrap().parent().unwrap().to_owned()
}

static MOCK: LazyLock<PathBuf> =
    LazyLock::new(|| build("clang-22", "libcuda.so.1", &["tests/programs/mock_cuda.c"], &["-shared", "-fPIC"]));
static UNIT: LazyLock<PathBuf> = LazyLock::new(|| build("clang-22", "unit.o", &["tests/programs/unit.c"], &["-c"]));
static CONSTRUCTS: LazyLock<PathBuf> =
    LazyLock::new(|| program("clang-22", "constructs", &["tests/programs/constructs.c"]));

fn program(compiler: &str, name: &str, sources: &[&str]) -> PathBuf {
    build(compiler, name, sources, &[UNIT.to_str().unwrap(), "-lgangway_rt", "-rdynamic"])
}

fn command(program: &Path, device: &str) -> Command {
    let libraries = std::env::join_paths([MOCK.parent().unwrap(), &library_folder()]).unwrap();
    let mut command = Command::new(program);
    command.env_clear().env("LD_LIBRARY_PATH", libraries).env("ACC_DEVICE_TYPE", device);
    command.env("ACC_NUM_CORES", "3").env("GW_EMU_DEVICES", "2");
    command
}

fn stderr(output: &Output) -> String {
    String::from_utf8_lossy(&output.stderr).into_owned()
}

fn passes(case: &str, devices: &[&str]) {
    for device in devices {
        let output = command(&CONSTRUCTS, device).arg(case).output().unwrap();
        assert!(output.status.success(), "{case} on {device}: {}\n{}", output.status, stderr(&output));
    }
}

fn fails(case: &str, device: &str, start: &str, words: &[&str]) {
    let output = command(&CONSTRUCTS, device).arg(case).output().unwrap();
    let message = stderr(&output);
    assert_eq!(output.status.code(), Some(1), "{case} on {device}: {message}");
    assert!(message.starts_with(start) && words.iter().all(|word| message.contains(word)), "{message}");
}

#[test]
fn kernels_run_on_every_device_from_several_threads() {
    passes("kernels", &["emu", "nvidia", "multicore", "host"]);
}

#[test]
fn multicore_works_after_a_fork() {
    passes("after_fork", &["multicore"]);
}

#[test]
fn queues_put_work_off_and_keep_its_order() {
    passes("queue_order", &SEPARATE_MEMORY);
    passes("uploads_read_at_once", &SEPARATE_MEMORY);
    passes("exposed_stream", &["nvidia"]);
}

#[test]
fn long_runs_of_launches_go_out_as_graphs_and_are_waited_for_when_the_host_asks() {
    passes("batches", &["nvidia"]);
}

#[test]
fn data_moves_as_its_clauses_say() {
    for case in ["sections", "pointers", "named_twice", "allocatable", "two_devices"] {
        passes(case, &SEPARATE_MEMORY);
    }
}

#[test]
fn the_emulator_runs_barriers_and_refuses_divergent_ones() {
    passes("barriers", &["emu"]);
    fails("divergent_shuffle", "emu", "user.c:12: error: divergent shuffle", &[]);
    fails("divergent_barrier", "emu", "user.c:12: error: divergent barrier", &["31 of the block's 32"]);
}

#[test]
fn stray_accesses_name_their_line() {
    fails("overrun", "emu", "user.c:13: error:", &["4 bytes past the end of device data of 396 bytes"]);
    for case in ["host_address", "unawaited_fault"] {
        fails(case, "emu", "user.c:13: error:", &["a host address"]);
        fails(case, "nvidia", "user.c:12: error: this kernel failed on the GPU", &["(700)"]);
    }
}

#[test]
fn data_errors_name_the_variable_and_what_is_mapped() {
    for device in SEPARATE_MEMORY {
        let held = "`a[0:50]`: 200 bytes";
        fails("absent", device, "user.c:12: error: `a[0:n]` is not present", &["400 bytes", "nothing is mapped"]);
        fails("partly_present", device, "user.c:12: error: `a[0:n]` is only partly", &["400 bytes", held, "user.c:5"]);
        fails("out_of_memory", device, "user.c:12: error: out of memory", &["`a[0:n]` needs", held]);
    }
}

#[test]
fn an_unknown_device_is_an_error() {
    fails("one_kernel", "radeon", "user.c:12: error: ACC_DEVICE_TYPE is `radeon`", &[]);
}

#[test]
fn a_program_may_capture_a_queue_and_reset_the_device() {
    passes("captured", &["nvidia"]);
    passes("resets", &["nvidia"]);
}

#[test]
fn exit_handlers_may_use_the_gpu_and_later_code_may_delete_its_data() {
    passes("exit_handlers", &SEPARATE_MEMORY);
    fails("launch_after_the_driver", "nvidia", "user.c:12: error: the program has ended", &[]);
}

/// The status and the messages of a run on the default device, or on the one named.
fn with_driver(case: &str, device: &str, (name, value): (&str, &str)) -> (Option<i32>, String) {
    let output = command(&CONSTRUCTS, device).arg(case).env(name, value).output().unwrap();
    (output.status.code(), stderr(&output))
}

#[test]
fn a_broken_driver_is_an_error_unless_a_cpu_is_asked_for() {
    for case in ["one_kernel", "count_gpus"] {
        let (status, message) = with_driver(case, "", ("MOCK_INIT", "803"));
        assert!(status == Some(1) && message.contains("does not work") && message.contains("(803)"), "{message}");
        assert_eq!(with_driver(case, "multicore", ("MOCK_INIT", "803")), (Some(0), String::new()));
        assert_eq!(with_driver(case, "", ("MOCK_INIT", "100")), (Some(0), String::new()));
    }
}

#[test]
fn a_gpu_that_is_too_old_is_passed_over_with_a_message() {
    for (case, old) in [("one_gpu", 1), ("one_kernel", 2)] {
        let (status, message) = with_driver(case, "", ("MOCK_OLD", &old.to_string()));
        assert_eq!((status, message.matches("mock GPU: it is cc66").count()), (Some(0), old), "{message}");
    }
}

#[test]
fn notify_prints_launches_and_transfers() {
    let output = command(&CONSTRUCTS, "nvidia").arg("one_kernel").env("PGI_ACC_NOTIFY", "3").output().unwrap();
    let place = "file=user.c function=main line=12 device=nvidia:0";
    let expected = format!(
        "upload {place} variable=a[0:n] bytes=400\n\
         launch {place} kernel=add_gpu grid=4 block=32\n\
         download {place} variable=a[0:n] bytes=400\n"
    );
    assert_eq!(stderr(&output), expected);
}

/// `queue_order` asserts that nothing runs before its waits, so timing that waited would fail it.
#[test]
fn kernels_are_timed_by_the_gpu_without_a_wait() {
    for (case, count, time) in [("queue_order", "21", "21.0"), ("unbroken_runs", "20", "20.0")] {
        let output = command(&CONSTRUCTS, "nvidia").arg(case).env("GW_TIME", "1").output().unwrap();
        let table = stderr(&output);
        assert!(output.status.success(), "{table}");
        let kernel = table.lines().find(|line| line.contains("add_gpu")).unwrap();
        assert_eq!(kernel.split_whitespace().collect::<Vec<_>>()[..4], ["add_gpu", count, time, "ms"]);
    }
}

#[test]
fn timing_survives_threads_forks_and_faults() {
    let cases = [("kernels", "nvidia", 0), ("queue_order", "emu", 0), ("after_fork", "multicore", 0)];
    for (case, device, status) in cases.into_iter().chain(SEPARATE_MEMORY.map(|device| ("unawaited_fault", device, 1)))
    {
        let output = command(&CONSTRUCTS, device).arg(case).env("GW_TIME", "1").output().unwrap();
        let tables = stderr(&output).matches("Gangway times").count();
        assert_eq!((output.status.code(), tables), (Some(status), 1), "{case} on {device}: {}", stderr(&output));
    }
}

#[test]
fn fortran_calls_the_api_through_the_module_and_the_include_file() {
    build("flang-22", "openacc.o", &["../../fortran/openacc.f90"], &["-c"]);
    for (name, file) in [("api", "tests/programs/api.f90"), ("include", "tests/programs/include.f")] {
        let program = program("flang-22", name, &[file]);
        for device in SEPARATE_MEMORY {
            let output = command(&program, device).output().unwrap();
            assert_eq!(output.stdout, b"ok\n", "{name} on {device}: {}", stderr(&output));
        }
    }
}

#[test]
fn the_heap_and_the_mirrors_of_messages_use_the_drivers_memory() {
    let output = command(&program("clang-22", "heap", &["tests/programs/heap.c"]), "nvidia").output().unwrap();
    assert!(output.status.success(), "{}\n{}", output.status, stderr(&output));
}
