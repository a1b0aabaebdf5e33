// After the program resets the GPU, the runtime starts afresh, also if another library has made the new context.
// flags: -ldl
// devices: nvidia
#include <assert.h>
#include <dlfcn.h>

enum { N = 1 << 20 };
static double a[N];

int main(void) {
    void *cuda = dlopen("libcuda.so.1", RTLD_NOW), *context;
    int (*reset)(int) = dlsym(cuda, "cuDevicePrimaryCtxReset_v2");
    int (*retain)(void **, int) = dlsym(cuda, "cuDevicePrimaryCtxRetain");
    for (int round = 1; round <= 3; round++) {
        double sum = 0;
        #pragma acc parallel loop copy(a) reduction(+: sum) async(round % 2)
        for (int i = 0; i < N; i++) sum += ++a[i];
        #pragma acc wait
        assert(sum == (double)round * N);
        #pragma acc enter data copyin(a)
        #pragma acc parallel loop present(a) async(1)
        for (int i = 0; i < N; i++) a[i] = -1;
        assert(reset(0) == 0 && (round != 2 || retain(&context, 0) == 0));
        if (round == 1) {
            #pragma acc exit data delete(a)
        }
    }
}
