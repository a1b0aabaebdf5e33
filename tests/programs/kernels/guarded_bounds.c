// Conditions on the loop variables narrow the inferred sections, which end at the last element that is touched.
// info: Generating implicit copyin(x[:n-1])
// info: Generating implicit copyout(y[
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

// A page of numbers, with no memory on either side.
static double *fenced(int n)
{
    double *all = mmap(0, 3 * n * sizeof *all, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (all == MAP_FAILED || mprotect(all + n, n * sizeof *all, PROT_READ | PROT_WRITE)) exit(9);
    for (int i = 0; i < n; i++) all[n + i] = i;
    return all + n;
}

static void shift(int n, const double *x, double *y)
{
#pragma acc parallel loop
    for (int i = 0; i < n; i++) y[i] = i == 0 ? -1 : x[i - 1];
}

static void clear(int n, int from, int valid, double *y)
{
#pragma acc kernels
    for (int i = -5; i < n; i++)
        if (i >= from && i < valid) y[i] = 0;
}

static void interior(int rows, int m, const double *u, double *v)
{
#pragma acc parallel loop collapse(2)
    for (int j = 0; j < rows; j++)
        for (int i = 0; i < m; i++) {
            if (j == 0 || j == rows - 1 || i < 1 || i > m - 2) continue;
            v[j * m + i] = u[(j - 1) * m + i - 1] + u[(j + 1) * m + i + 1];
        }
}

int main(void)
{
    int n = getpagesize() / sizeof(double), wrong = 0;
    double *x = fenced(n), *y = fenced(n);
    shift(n, x, y);
    clear(1 << 12, 0, 0, y);
    clear(1 << 12, n - 3, n, y);
    for (int i = 0; i < n; i++) wrong += y[i] != (i < n - 3 ? i - 1 : 0);
    interior(n / 16, 16, x, y);
    for (int i = 0; i < n - 3; i++) wrong += y[i] != (i > 16 && i < n - 16 && i % 16 % 15 ? 2 * i : i - 1);
    return wrong != 0;
}
