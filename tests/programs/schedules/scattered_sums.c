// Lanes that add to the same elements of a large array combine their amounts, under conditions and in ragged loops too.
// info: Lanes that add to the same element make one atomic addition
#include <assert.h>
#include <stdlib.h>

static void deposit(int n, int cells, int width, const int *restrict cell, float *restrict mass, long *restrict hits)
{
    #pragma acc parallel loop copyin(cell[0:n]) copy(mass[0:cells], hits[0:cells])
    for (int p = 0; p < n; p++) {
        if (p % 7 == 3) continue;
        #pragma acc atomic
        mass[cell[p]] += p % 5;
        #pragma acc atomic
        mass[cell[p] + width] += 1;
        #pragma acc atomic
        mass[cell[n - 1 - p]] += 2;
        #pragma acc loop seq
        for (int k = 0; k < p % 3; k++) {
            #pragma acc atomic
            hits[cell[p] / 2 + k] += p;
        }
    }
}

int main(void)
{
    enum { N = 5001, CELLS = 40000, WIDTH = 9 };
    static int cell[N];
    static float mass[CELLS];
    static long hits[CELLS];
    for (int spread = 1; spread < 3000; spread *= 7) {
        for (int p = 0; p < N; p++) cell[p] = p / 50 * 11 + rand() % spread;
        deposit(N, CELLS, WIDTH, cell, mass, hits);
        for (int p = 0; p < N; p++) {
            if (p % 7 == 3) continue;
            mass[cell[p]] -= p % 5, mass[cell[p] + WIDTH] -= 1, mass[cell[N - 1 - p]] -= 2;
            for (int k = 0; k < p % 3; k++) hits[cell[p] / 2 + k] -= p;
        }
        for (int c = 0; c < CELLS; c++) assert(mass[c] == 0 && hits[c] == 0);
    }

    enum { KINDS = 11 };
    int features = 13 + rand() % 1;
    double *sums = calloc(KINDS * features, sizeof *sums);
    #pragma acc parallel loop copyin(cell) reduction(+:sums[0:KINDS * features])
    for (int p = 0; p < N; p++)
        for (int f = 0; f < features; f++) sums[cell[p] % KINDS * features + f] += cell[(p + f) % N];
    for (int p = 0; p < N; p++)
        for (int f = 0; f < features; f++) sums[cell[p] % KINDS * features + f] -= cell[(p + f) % N];
    for (int k = 0; k < KINDS * features; k++) assert(sums[k] == 0);

    #pragma acc parallel loop gang copyin(cell) reduction(+:sums[0:KINDS])
    for (int row = 0; row < 50; row++) {
        sums[row % KINDS] += 1000;
        #pragma acc loop vector reduction(+:sums[0:KINDS])
        for (int p = 0; p < 2 * row; p++) sums[cell[p] % KINDS] += row;
    }
    for (int row = 0; row < 50; row++) {
        sums[row % KINDS] -= 1000;
        for (int p = 0; p < 2 * row; p++) sums[cell[p] % KINDS] -= row;
    }
    for (int k = 0; k < KINDS; k++) assert(sums[k] == 0);

    // No table serves a maximum, so each lane has a copy in scratch memory.
    #pragma acc parallel loop reduction(max:sums[0:features])
    for (int p = 0; p < N; p++) sums[p % features] = p > sums[p % features] ? p : sums[p % features];
    for (int p = N - features; p < N; p++) assert(sums[p % features] == p);
}
