// A call that has no buffer of a message is never staged, so the library itself gets the device address.
// devices: emu
// ranks: 1
// expect: run line=12 word=the host writes device memory
// output: MPI_Get_processor_name
#include <mpi.h>

int main(void) {
    static char name[MPI_MAX_PROCESSOR_NAME];
    int length;
    MPI_Init(NULL, NULL);
    #pragma acc data create(name)
    #pragma acc host_data use_device(name)
    MPI_Get_processor_name(name, &length);
    MPI_Finalize();
}
