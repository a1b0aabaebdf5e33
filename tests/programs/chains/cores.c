// Time loops that CPU cores run a few rows at a time give their serial results, whatever the host does in between.
// devices: multicore
// env: GW_CHAIN_CELLS=1 ACC_NUM_CORES=3
// info: Chained with the next loops a few rows at a time
#define _GNU_SOURCE
#include <acc_prof.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { N = 192, M = 36, CELLS = N * N * 2, STEPS = 6 };
typedef unsigned cell;
typedef struct { int n; cell gain, *old, *new; } Grid;

static int passes, on;
static cell *second_name;

static void count(acc_prof_info *p, acc_event_info *e, acc_api_info *a)
{
    passes += strstr(e->launch_event.kernel_name, "_chain_") != NULL;
}

/* Wraps in both directions, with a wall loop and a source. */
static cell wrapping(cell *a, cell *b, int n)
{
    for (int step = 0; step < STEPS; step++) {
        #pragma acc parallel loop collapse(2) present(a, b) if(on)
        for (int j = 0; j < n; j++)
            for (int i = 0; i < n; i++)
                b[j * n + i] = 3 * a[(j + 1) % n * n + i] + a[(j ? j - 1 : n - 1) * n + (i + 1) % n];
        #pragma acc parallel loop present(b) if(on)
        for (int i = 0; i < n; i++) b[i] += b[(n - 2) * n + i];
        #pragma acc serial present(b) if(on)
        b[(17 * step + 5) * n + 9] += step;
        cell *t = a;
        a = b, b = t;
    }
    return 0;
}

/* The host changes a structure, and a variable that is too small to have guards. */
static cell changing(cell *a, cell *b, int n)
{
    Grid grid = {n, 1, a, b}, *g = &grid;
    cell weights[2] = {1, 2}, seen = 0;
    for (int step = 0; step < STEPS; step++) {
        #pragma acc parallel loop present(g[0:1]) copyin(weights) if(on)
        for (int j = g->n - 2; j > 0; j--)
            for (int i = 0; i < n; i++)
                g->new[j * n + i] = g->gain * g->old[(j - 1) * n + i] + weights[i & 1] * g->old[(j + 1) * n + i];
        weights[step & 1] += 5;
        #pragma acc parallel loop present(g[0:1]) copyin(weights) if(on)
        for (int p = 0; p < n * n; p++) g->old[p] += weights[1] * g->new[p];
        grid = (Grid){n, grid.gain + 2, grid.new, grid.old}, weights[1]++;
        if (step == 2) seen += a[n * n / 2];
        if (step == 4) b[n * n / 3] = 7;
    }
    return seen;
}

/* Planes in bands, a transposition, rows behind a table, and a sum that the host tests. */
static cell mixed(cell *a, cell *b, int n)
{
    cell *rows[N], sum = 0;
    for (int j = 0; j < n; j++) rows[j] = b + (j < 100 ? j + 1 : n - j + 100) * n;
    for (int step = 0; step < STEPS && sum % 64 != 63; step++) {
        #pragma acc parallel loop collapse(3) present(a, b) if(on)
        for (int k = 1; k < M - 1; k++)
            for (int j = 1; j < M - 1; j++)
                for (int i = 0; i < M; i++) {
                    int p = (k * M + j) * M + i;
                    b[p] += a[p - M] + 3 * a[p + M] + 5 * a[p - M * M] + 7 * a[p + M * M + 1];
                }
        #pragma acc parallel loop collapse(3) present(a, b) if(on)
        for (int k = 0; k < M; k++)
            for (int j = 0; j < M; j++)
                for (int i = 0; i < M; i++) a[(k * M + j) * M + i] ^= b[(j * M + k / 2) * M + i];
        #pragma acc parallel loop collapse(2) present(a, rows) if(on)
        for (int j = 0; j < n; j++)
            for (int i = 0; i < n; i++) rows[j][i] += a[j * n + i];
        #pragma acc parallel loop reduction(+:sum) present(b) if(on)
        for (int p = 0; p < n * n; p++) sum += b[p] * p;
    }
    return sum;
}

/* Fields that an iteration reads back, and recurrences along rows and down columns. */
static cell ordered(cell *a, cell *b, int n)
{
    cell sum = 0, wanted = 0, *c = b + n * n;
    for (int p = 0; p < n * n; p++) wanted += 29 * c[p] & 0xffff;
    #pragma acc parallel loop reduction(+:sum) present(a, b, c) if(on)
    for (long p = 0; p < n * n / 3; p++)
        for (int field = 0; field < 3; field++) {
            a[3 * p + field] = 29 * c[3 * p + field] & 0xffff;
            b[3 * p + field] = 31 * c[3 * p + field] & 0xffff;
            sum += a[3 * p + field];
        }
    if (sum != wanted) puts("a field was read before it was written"), exit(1);
    #pragma acc parallel loop present(a, b) if(on)
    for (int j = 0; j < n - 1; j++) {
        #pragma acc loop seq
        for (int i = 1; i < n; i++) a[j * n + i] += 3 * a[j * n + i - 1];
    }
    #pragma acc parallel loop present(a, b) if(on)
    for (int i = 0; i < n - 1; i++) {
        #pragma acc loop seq
        for (int j = n - 2; j >= 0; j--) b[j * n + i] = a[j * n + i] + 5 * b[(j + 1) * n + i];
    }
    for (int j = 0; j < n - 1; j++)
        for (int i = 0; i < n - 1; i++)
            if (b[j * n + i] != a[j * n + i] + 5 * b[(j + 1) * n + i]) puts("a recurrence is wrong"), exit(1);
    return sum;
}

/* The same memory at two addresses. */
static cell mapped_twice(cell *a, cell *b, int n)
{
    cell *same = second_name;
    for (int step = 0; step < STEPS; step++) {
        #pragma acc parallel loop present(a, b) if(on)
        for (int p = 0; p < n * n; p++) a[p] += b[p];
        #pragma acc parallel loop present(same, b) if(on)
        for (int p = 0; p < n * n; p++) b[p] ^= same[n * n - 1 - p];
    }
    return 0;
}

static int differs(const char *name, cell (*run)(cell *, cell *, int), cell *a, int is_chained)
{
    cell digests[2], *b = malloc(CELLS * sizeof *b);
    for (on = 0; on < 2; on++) {
        for (int p = 0; p < CELLS; p++) a[p] = p * 2654435761u, b[p] = p * p;
        passes = 0;
        digests[on] = run(a, b, N);
        for (int p = 0; p < CELLS; p++) digests[on] = digests[on] * 16777619 + a[p] + 3 * b[p];
    }
    free(b);
    int is_wrong = digests[0] != digests[1] || (passes > 0) != is_chained;
    if (is_wrong) printf("%s: %u, not %u, in %d passes\n", name, digests[1], digests[0], passes);
    return is_wrong;
}

int main(void)
{
    acc_prof_register(acc_ev_enqueue_launch_start, count, acc_reg);
    int file = memfd_create("grid", 0), bytes = CELLS * sizeof(cell);
    if (ftruncate(file, bytes)) return 2;
    cell *a = malloc(bytes), *shared = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    second_name = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    return differs("wrapping", wrapping, a, 1) | differs("changing", changing, a, 1) | differs("mixed", mixed, a, 1)
         | differs("ordered", ordered, a, 1) | differs("mapped twice", mapped_twice, shared, 0);
}
