// Pointers to locals and globals under `requires unified_shared_memory`, which the checker and some drivers must copy.
// flags: -mp=gpu
#include <assert.h>
#pragma omp requires unified_shared_memory

static int global[64];

int main(void) {
    int local[64] = {0}, *to = local, *from = global;
    for (int i = 0; i < 64; i++) global[i] = i;
#pragma omp target teams distribute parallel for
    for (int i = 0; i < 64; i++) to[i] = from[i] + 1;
#pragma omp target is_device_ptr(to)
    for (int i = 8; i < 16; i++) to[i] *= 2;
    assert(local[7] == 8 && local[8] == 18 && local[63] == 64);
}
