// Stores to arrays of structures pass through shared memory, whole, in part and under conditions.
// flags: -O2
// info: Each warp gathers its stores to next
// info: Each warp gathers its stores to bodies
// info: Each warp gathers its stores to shares
// no-info: gathers its stores to chain
#include <assert.h>
#include <string.h>
enum { NX = 45, NY = 7, N = NX * NY, Q = 9 };

typedef struct { double x[3], mass, v[3]; } Body;
typedef struct { float old[NY][NX][Q], next[NY][NX][Q]; Body bodies[N]; int chain[N][5], shares[N][5]; } State;

#define STREAM(old, next)                                                                    \
    for (int y = 1; y < NY; y++)                                                             \
        for (int x = 2; x < NX - 1; x++)                                                     \
            for (int q = 0, sum = 0; q < Q; q++) next[y][x][q] = sum += old[y - q % 2][x - q % 3][q];
#define PUSH(bodies)                                                                         \
    for (int i = 0; i < N; i++) {                                                            \
        if (i % 5 == 0) continue;                                                            \
        if (i % 3) bodies[i].v[1] = i;                                                       \
        else bodies[i].v[2] = -i;                                                            \
        for (int d = 0; d < 3; d++) bodies[i].x[d] += bodies[i].mass * d;                    \
    }
// A later load may need a store, which therefore cannot wait.
#define LINK(chain)                                                                          \
    for (int i = 0; i < N; i++) {                                                            \
        for (int k = 0; k < 4; k++) chain[i][k] = i + k;                                     \
        chain[i][4] = chain[i][i % 4];                                                       \
    }
// A load of just what was stored reads it back from there.
#define SCALE(shares)                                                                        \
    for (int i = 0; i < N; i++) {                                                            \
        int sum = 1;                                                                         \
        for (int k = 0; k < 5; k++) shares[i * 5 + k] = i % (k + 2);                         \
        if (i % 3) shares[i * 5 + 1] = 9;                                                    \
        for (int k = 0; k < 5; k++) sum += shares[i * 5 + k];                                \
        for (int k = 0; k < 5; k++) shares[i * 5 + k] = shares[i * 5 + k] * 100 / sum;       \
    }

static void step(float (*restrict old)[NX][Q], float (*restrict next)[NX][Q], Body *bodies, int (*chain)[5], int *shares)
{
    #pragma acc parallel loop collapse(2) copyin(old[:NY]) copy(next[:NY])
    STREAM(old, next)
    #pragma acc parallel loop copy(bodies[:N])
    PUSH(bodies)
    #pragma acc parallel loop copy(chain[:N])
    LINK(chain)
    #pragma acc parallel loop copy(shares[:N * 5])
    SCALE(shares)
}

int main(void)
{
    static State got, want;
    for (int i = 0; i < N * Q; i++) got.old[i / Q / NX][i / Q % NX][i % Q] = i;
    for (int i = 0; i < N; i++) got.bodies[i] = (Body){{i, 2, 3}, i % 7, {4, 5, 6}};
    memcpy(&want, &got, sizeof got);
    step(got.old, got.next, got.bodies, got.chain, (int *)got.shares);
    STREAM(want.old, want.next)
    PUSH(want.bodies)
    LINK(want.chain)
    SCALE(((int *)want.shares))
    assert(!memcmp(&got, &want, sizeof got));
}
