// Local arrays that are too large for a lane's stack, in loops and in recursions, and recursions that fit.
// The heap has room only if each array is freed when its scope ends.
// env: GW_HEAP_SIZE=64M
#include <alloca.h>
#include <assert.h>
#include <stdint.h>

#define OUTLINED __attribute__((noinline))

#pragma acc routine seq
OUTLINED static long ends(long *values, int n, long seed) {
    values[0] = seed, values[n - 1] = n;
    return values[seed % 2 * (n - 1)] + values[(seed + 1) % 2 * (n - 1)];
}

#pragma acc routine seq
static long in_a_loop(int n, int rounds) {
    long total = 0;
    for (int round = 0; round < rounds; round++) {
        _Alignas(64) long work[n + round];
        total += ends(work, n + round, round) + (uintptr_t)work % 64;
    }
    return total;
}

#pragma acc routine seq
static long all_kept(int n) {
    long *rows[4], total = 0;
    for (int row = 0; row < 4; row++) ends(rows[row] = alloca(n * sizeof(long)), n, row);
    for (int row = 0; row < 4; row++) total += rows[row][0] + rows[row][n - 1];
    return total;
}

#pragma acc routine seq
static long nested(int n, int depth) {
    long work[n], own = ends(work, n, depth);
    return depth ? nested(n, depth - 1) + own + work[0] : own;
}

#pragma acc routine seq
OUTLINED static long fixed(int seed) {
    long work[80000];
    return ends(work, 80000, seed);
}

#pragma acc routine seq
static long tail(long n, long sum) { return n ? tail(n - 1, sum + n) : sum; }

// Its arrays would fill the stack to the brim, and leave none for the calls.
#pragma acc routine seq
OUTLINED static long halving(int n) {
    long work[n], own = ends(work, n, n);
    return n > 2 ? halving(n * 7 / 8) + own + work[0] : own;
}

static long everything(int i) {
    int n = i % 2 ? 3000 + i : 10 + i;
    return in_a_loop(n, 200) + all_kept(n) + nested(n, 5) + fixed(i) + tail(2000 + i, 0) + halving(300 + i);
}

int main(void) {
    long results[40];
    #pragma acc parallel loop gang vector copyout(results)
    for (int i = 0; i < 40; i++) results[i] = everything(i);
    for (int i = 0; i < 40; i++) assert(results[i] == everything(i));
}
