// MPI's profiling interface is never staged, so the library itself gets the device address.
// devices: emu
// ranks: 1
// expect: run line=11 word=the host writes device memory
// output: MPI_Sendrecv
#include <mpi.h>

int main(void) {
    static int sent[100], halo[100];
    MPI_Init(NULL, NULL);
    #pragma acc data create(halo)
    #pragma acc host_data use_device(halo)
    PMPI_Sendrecv(sent, 100, MPI_INT, 0, 0, halo, 100, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Finalize();
}
