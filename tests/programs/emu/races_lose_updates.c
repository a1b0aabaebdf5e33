// Faulty on purpose: on `emu`, as on a GPU, a race among lanes or gangs loses updates, however small or late it is.
// devices: emu
// unchecked: it races
#include <assert.h>

#pragma acc routine seq
__attribute__((noinline)) static void count(int *counter) { *counter += 1; }

static int by_lanes(int n) {
    int total[1] = {0};
    #pragma acc parallel loop vector copy(total)
    for (int i = 0; i < n; i++) total[i / n] += 1;
    return total[0];
}

static int by_gangs(int n) {
    int total[1] = {0};
    #pragma acc parallel loop gang num_gangs(n) vector_length(1) copy(total)
    for (int i = 0; i < n; i++) count(&total[i / n]);
    return total[0];
}

int main(void) {
    for (int n = 2; n < 200000; n *= 16) assert(by_lanes(n) < n && by_gangs(n) < n);
    assert(by_lanes(1000) < 1000 && by_gangs(1000) < 1000);
}
