// Each rank sums its own share on the device.
// ranks: 2
// output: 2 ranks: 19900
#include <mpi.h>
#include <stdio.h>

int main(void) {
    int rank, ranks, sum = 0;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    #pragma acc parallel loop reduction(+: sum)
    for (int i = 100 * rank; i < 100 * (rank + 1); i++) sum += i;
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    if (rank == 0) printf("%d ranks: %d\n", ranks, sum);
    MPI_Finalize();
}
