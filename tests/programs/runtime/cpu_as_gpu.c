// A program that insists on a GPU runs on CPU cores if the user lets those stand in.
// devices: multicore host
// env: GW_CPU_AS_GPU=1
#include <assert.h>
#include <openacc.h>

int main(void) {
    int rank = 3, sum = 0;
    acc_init(acc_device_nvidia);
    acc_set_device_num(rank % acc_get_num_devices(acc_device_nvidia), acc_device_nvidia);
#pragma acc set device_type(nvidia) device_num(0)
#pragma acc parallel loop reduction(+ : sum)
    for (int i = 0; i < 10; i++) sum += acc_on_device(acc_device_host);
    assert(sum == 10 && acc_get_device_type() == acc_device_host);
    acc_shutdown(acc_device_nvidia);
}
