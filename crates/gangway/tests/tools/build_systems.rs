use crate::{SUM_FORTRAN, Workspace};

/// Open MPI on this machine alone, whoever the user and however few the cores.
pub const MPIRUN: &str = "mpirun --allow-run-as-root --oversubscribe --mca oob_tcp_if_include lo --mca btl self,vader";

#[test]
fn cmake_finds_openacc_for_all_three_languages_and_mpi() {
    let here = Workspace::with(&[]);
    here.run("CC=gwcc CXX=gwcxx FC=gwfortran cmake -G Ninja -DCMAKE_BUILD_TYPE=Release \"$REPOSITORY/crates/gangway/tests/tools/cmake\"");
    here.run("GW_FLAGS=-acc=emu cmake --build .");
    assert_eq!(here.run(&format!("{MPIRUN} -np 2 ./ranks")), "ok\n");
    assert_eq!(here.run("./sums"), "202506 55 210 465\n");
}

#[test]
fn parallel_compiles_share_an_empty_cache() {
    let here = Workspace::with(&[("sum.f90", SUM_FORTRAN)]);
    let script =
        "seq 4 | XDG_CACHE_HOME=$PWD/cache xargs -P4 -I{} gwfortran -acc=host sum.f90 -o sum{} && ./sum1 && ./sum4";
    assert_eq!(here.run(script), "5050\n5050\n");
    assert_eq!(here.run("find cache -name openacc.mod -printf %f -o -name cudafor.mod -printf %f"), "openacc.mod");
}

#[test]
fn mpif90_takes_the_module_and_the_header() {
    let source = "subroutine finish
  include 'mpif.h'
  call mpi_finalize(ierr)
end
use mpi
total = 0
call mpi_init(ierr)
!$acc parallel loop reduction(+:total)
do i = 1, 100
  total = total + i
end do
call mpi_allreduce(mpi_in_place, total, 1, mpi_real, mpi_sum, mpi_comm_world, ierr)
print '(i0)', nint(total)
call finish
end
";
    let here = Workspace::with(&[("sum.f90", source)]);
    assert_eq!(here.run(&format!("OMPI_FC=gwfortran mpif90 -acc sum.f90 && {MPIRUN} -np 2 ./a.out")), "10100\n10100\n");
}

#[test]
fn poisson_is_right_on_one_to_four_ranks() {
    let here = Workspace::with(&[]);
    here.run("cp \"$REPOSITORY\"/examples/poisson_mpi/{Makefile,poisson.c} . && make CFLAGS=-acc=multicore,emu");
    for device in ["multicore", "emu"] {
        for ranks in 1..=4 {
            let printed = here.run(&format!("ACC_DEVICE_TYPE={device} {MPIRUN} -np {ranks} ./poisson 30 10"));
            assert!(printed.ends_with(": ok\n"), "{printed}");
        }
    }
}
