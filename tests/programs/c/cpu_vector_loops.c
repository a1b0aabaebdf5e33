// Masked inner loops, streamed stores, prefetched loads and SIMD maths give what the plain loops do.
// flags: -O2
// devices: multicore host
// info: Lanes whose inner loops have ended wait for the others
// info: Stores go past the caches if there are many
// info: Arrays are prefetched if they are large
#include <assert.h>
#include <math.h>
#include <stdlib.h>

static long collatz(long start, int limit)
{
    long highest = start;
    for (int steps = 0; steps < limit; steps++) {
        if (start == 1) return steps;
        start = start % 2 ? 3 * start + 1 : start / 2;
        highest = start > highest ? start : highest;
    }
    return -highest;
}

static float root(float square)
{
    float guess = square;
    while (fabsf(guess * guess - square) > square / 64) guess = (guess + square / guess) / 2;
    return guess;
}

static void check_uneven_loops(int n)
{
    long *steps = malloc(n * sizeof *steps), total = 0, want = 0;
    float *roots = malloc(n * sizeof *roots);
    #pragma acc parallel loop reduction(+:total) copyout(steps[0:n])
    for (int i = 0; i < n; i++) total += steps[i] = collatz(i + 1, 40);
    #pragma acc parallel loop copyout(roots[0:n])
    for (int i = 0; i < n; i++) roots[i] = root(i + 1);
    for (int i = 0; i < n; i++) {
        assert(steps[i] == collatz(i + 1, 40) && fabsf(roots[i] - root(i + 1)) < 1e-3f);
        want += steps[i];
    }
    assert(total == want);
}

static void check_streams(int rows, int columns)
{
    int n = rows * columns;
    float *in = malloc(n * sizeof *in), *out = calloc(n, sizeof *out), most = 0;
    for (int p = 0; p < n; p++) in[p] = p % 1001;
    #pragma acc parallel loop collapse(2) reduction(max:most) num_gangs(2) copyin(in[0:n]) copy(out[0:n])
    for (int j = 0; j < rows; j++)
        for (int i = 1; i < columns - 2; i++) {
            out[j * columns + i] = in[j * columns + i - 1] + 2 * in[j * columns + i + 1];
            most = fmaxf(most, in[j * columns + i]);
        }
    for (int p = 0; p < n; p++) assert(out[p] == (p % columns < 1 || p % columns >= columns - 2 ? 0 : in[p - 1] + 2 * in[p + 1]));
    assert(most == 1000);
}

static void check_prefetches(int rows, int columns, int stride)
{
    int n = rows * columns;
    float *a = malloc(n * stride * sizeof *a);
    double *x = malloc(columns * sizeof *x), *y = malloc(rows * sizeof *y), total = 0, want = 0;
    for (int p = 0; p < n * stride; p++) a[p] = p % 1001;
    for (int i = 0; i < columns; i++) x[i] = i % 7;
    #pragma acc parallel loop gang num_gangs(2) copyin(a[0:n], x[0:columns]) copyout(y[0:rows])
    for (int j = 0; j < rows; j++) {
        double sum = j;
        #pragma acc loop vector reduction(+:sum)
        for (int i = 1; i < columns; i++) sum += a[j * columns + i] * x[i];
        y[j] = sum;
    }
    for (int j = 0; j < rows; j++) {
        for (int i = 1; i < columns; i++) y[j] -= a[j * columns + i] * x[i];
        assert(y[j] == j);
    }
    #pragma acc parallel loop reduction(+:total) num_gangs(2) copyin(a[0:n * stride])
    for (int p = 0; p < n; p++) total += a[p * stride];
    for (int p = 0; p < n; p++) want += a[p * stride];
    assert(total == want);
    free(a), free(x), free(y);
}

static void check_maths(int n)
{
    double *y = malloc(n * sizeof *y);
    #pragma acc parallel loop copyout(y[0:n])
    for (int i = 0; i < n; i++) y[i] = exp(-i / 50.0) + log(i + 1.0) * sin(i) + pow(i, 0.3) + cosf(i);
    for (int i = 0; i < n; i++) assert(fabs(y[i] - (exp(-i / 50.0) + log(i + 1.0) * sin(i) + pow(i, 0.3) + cosf(i))) < 1e-6);
}

int main(void)
{
    check_uneven_loops(5003), check_uneven_loops(7);
    check_streams(9001, 503);
    check_prefetches(4501, 1003, 1), check_prefetches(4501, 1003, 2), check_prefetches(50, 9, 1);
    check_maths(1003);
}
