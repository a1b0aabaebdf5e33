// Each of these looks like a fault, and is none.
// flags: -fsanitize=acc
// with: parts/fill.c
// devices: emu
#include <assert.h>
#include <openacc.h>
#include <stdlib.h>
#include <string.h>

enum { N = 64 };
void fill(double *values, int count);
void save(double *to, const double *from, int count);

static void scratch_whose_memory_is_used_again(void)
{
    for (int pass = 0; pass < 3; pass++) {
        double *work = calloc(N, sizeof *work), local[N] = {0};
        assert(work[5] == 0 && local[5] == 0);
#pragma acc parallel loop create(work[0:N], local)
        for (int i = 0; i < N; i++)
            local[i] = work[i] = i;
        free(work);
    }
}

static void values_that_are_used_only_where_they_are_set(void)
{
    double out[N], root, pair[2], peak = 0;
#pragma acc parallel loop private(root, pair) reduction(+:peak)
    for (int i = 0; i < N; i++) {
        double slope;
        int is_wet = i % 3 == 1;
        if (is_wet) root = i, slope = 2 * i, pair[1] = 1;
        if (i == 7) peak = root;
        pair[0] = i;
        out[i] = is_wet && root > 5 ? root * slope + pair[1] : pair[0];
    }
    assert(out[7] == 99 && out[8] == 8 && peak == 7);
}

static void flags_atomics_and_gangs(void)
{
    int found = 0, bins[4] = {0}, a[N], b[N], width;
#pragma acc parallel copy(found, bins) create(a, width) copyout(b)
    {
        width = 4;
#pragma acc loop
        for (int i = 0; i < N; i++) {
            a[i] = i;
            if (i > 3) found = 1;
#pragma acc atomic
            bins[i % width]++;
        }
#pragma acc loop
        for (int i = 0; i < N; i++)
            b[i] = a[i];
    }
    assert(found && bins[1] == N / 4 && b[9] == 9);
}

static void halves_resets_and_padding(void)
{
    double a[N] = {0}, saved[N], last;
    struct padded { char tag; double value; } items[N], copies[N];
#pragma acc data copyin(a)
    for (int pass = 0; pass < 2; pass++) {
        fill(a, N / 2);
#pragma acc parallel loop copyout(items)
        for (int i = 0; i < N; i++) {
            items[i].tag = 1, items[i].value = i;
            if (i >= N / 2) a[i] += 1;
        }
        save(saved, a, N / 2);
        memcpy(copies, items, sizeof items);
#pragma acc update device(a)
#pragma acc serial copyout(last)
        last = a[N - 1];
        assert(last == 0 && a[N - 1] == 0 && saved[0] == 1 && copies[3].value == 3);
    }
}

static void queues_that_wait(void)
{
    int a[N], b[N];
#pragma acc data create(a, b)
    {
#pragma acc parallel loop async(1)
        for (int i = 0; i < N; i++)
            a[i] = i;
        for (int half = 0; half < 2; half++) {
#pragma acc parallel loop wait(1) async(2 + half)
            for (int i = half * N / 2; i < (half + 1) * N / 2; i++)
                b[i] = a[N - 1 - i];
#pragma acc update self(b[half * N / 2:N / 2]) async(2 + half)
        }
        while (!acc_async_test(2)) {}
        assert(b[0] == N - 1);
#pragma acc wait(3)
        assert(b[N - 1] == 0);
    }
}

int main(void)
{
    scratch_whose_memory_is_used_again();
    values_that_are_used_only_where_they_are_set();
    flags_atomics_and_gangs();
    halves_resets_and_padding();
    queues_that_wait();
    return 0;
}
