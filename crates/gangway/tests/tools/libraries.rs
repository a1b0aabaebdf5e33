use crate::{SUM_C, Workspace};

const CALLS: &str = "\
cublasCreate_v2 1
cublasDgemm_v2 1 0 1 1 2 3 4 device 5 4 6 7 9 8
cublasStrsm_v2 1 1 0 2 1 1 2 3 4 5
cublasZdotc_v2 1 4 device 1 2
cublasCreate_v2 2
cublasSetStream_v2 2 0x10000000000
cublasDgemm_v2 2 2 0 1 2 3 4 device 5 4 6 7 9 8
cublasDgemmStridedBatched 2 8589934592 2 3 4
cublasDestroy_v2 2
cufftSetWorkArea 1 device
cufftSetWorkArea 2 device
ncclCommInitRank 3 z 2
ncclSend device 5 8 1 9 0x10000000000
cufftPlan2d 5 3 4 0x6a
cufftSetStream 5 0x10000000000
cufftExecD2Z 5 device device
cufftPlanMany 6 1 2 1 3 4 5 6 7 0x69 8
cufftExecZ2Z 6 device -1
3 4 423
cublasDgemm: error: cuBLAS failed with status 7
status 1
";

/// The mock lies where conda puts a toolkit's libraries, and has only the routines that are called. Only a shared
/// library may lack the others, so the program is one.
#[test]
fn the_fortran_modules_call_the_libraries_that_cudalib_finds() {
    let script = "cp \"$REPOSITORY\"/crates/gangway/tests/tools/libraries/* .
        export CUDA_HOME=$PWD/toolkit && libraries=$CUDA_HOME/targets/x86_64-linux/lib && mkdir -p $libraries
        gwcc -shared mock.c -soname libcublas.so -o $libraries/libcublas.so
        ln -s libcublas.so $libraries/libcufft.so && ln -s libcublas.so $libraries/libcudart.so
        gwfortran -acc=emu -cudalib=cublas,cufft -shared calls.f90 -o calls.so
        gwcc ./calls.so -Wl,--allow-shlib-undefined
        ./a.out 2>&1 || echo status $?";
    assert_eq!(Workspace::with(&[]).run(script), CALLS);
}

#[test]
fn a_link_needs_no_flag_for_managed_memory_and_a_loaded_library_may_have_it() {
    let library = "#include <stdlib.h>
int last(int n) {
    int **rows = malloc(n * sizeof *rows);
    for (int i = 0; i < n; i++) rows[i] = malloc(sizeof **rows);
#pragma acc parallel loop
    for (int i = 0; i < n; i++) *rows[i] = i;
    n = *rows[n - 1];
    free(rows);
    return n;
}
";
    let main = "#include <stdio.h>\nint last(int);\nint main(void) { printf(\"%d\\n\", last(8)); }\n";
    let here = Workspace::with(&[("last.c", library), ("main.c", main)]);
    let script = "gwcc -acc=emu -gpu=managed -c last.c && gwcc main.c last.o && ./a.out
        gwcc -shared last.o -o last.so && python3 -c 'import ctypes; print(ctypes.CDLL(\"./last.so\").last(5))'";
    assert_eq!(here.run(script), "7\n4\n");
}

#[test]
fn a_cuda_library_is_needed_only_if_it_is_called() {
    let calls = "int cutensorAbsent(void);\nint main(void) { return cutensorAbsent(); }\n";
    let here = Workspace::with(&[("sum.c", SUM_C), ("calls.c", calls)]);
    assert_eq!(here.run("gwcc -acc -cuda -cudalib -cudalib=cutensor sum.c && ./a.out"), "5050\n");
    assert!(here.refusal("gwcc -cudalib=cutensor calls.c").contains("cutensor"));
}

#[test]
fn a_program_that_only_calls_the_api_runs_on_the_device_that_it_was_compiled_for() {
    let c = "#include <openacc.h>\n#include <stdio.h>\nint main(void) { printf(\"%d\\n\", acc_get_device_type()); }\n";
    let fortran = "use openacc\nprint '(i0)', acc_get_device_type()\nend\n";
    let here = Workspace::with(&[("type.c", c), ("type.f90", fortran)]);
    let script = "gwcc -acc=emu -c type.c && gwcc type.o && ./a.out && gwfortran -acc=emu type.f90 && ./a.out
        gwcc -acc=multicore type.c && ./a.out";
    assert_eq!(here.run(script), "7\n7\n2\n");
}
