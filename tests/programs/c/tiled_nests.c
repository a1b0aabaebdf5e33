// Transpositions, products and stencils are tiled, and give each element once whatever the edges are.
// info: Loops are tiled: the nest transposes
// info: Loop is tiled: the nest runs in strips of 8 iterations
// info: Loop is tiled: the nest runs in strips of 32 iterations
// info: Loop is tiled: the nest runs in strips that fit the cache
#include <assert.h>
#include <stdlib.h>

static double *numbered(int count)
{
    double *values = malloc((count + 1) * sizeof *values);
    for (int i = 0; i < count; i++) values[i] = i % 97;
    return values;
}

static void transpose(int rows, int columns)
{
    double *a = numbered(rows * columns), *b = calloc(rows * columns + 1, sizeof *b);
    long visits = 0;
#pragma acc parallel loop tile(8, 4) reduction(+:visits) copyin(a[0:rows*columns]) copy(b[0:rows*columns])
    for (int j = 0; j < rows; j++)
        for (int i = 0; i < columns; i++) b[i * rows + j] += a[j * columns + i], visits++;
    assert(visits == rows * columns);
    for (int p = 0; p < rows * columns; p++) assert(b[p % columns * rows + p / columns] == a[p]);
}

static void reverse_axes(int nx, int ny, int nz)
{
    int n = nx * ny * nz;
    double *a = numbered(n), *b = calloc(n + 1, sizeof *b);
#pragma acc parallel loop collapse(3) copyin(a[0:n]) copy(b[0:n])
    for (int k = 0; k < nz; k++)
        for (int j = 0; j < ny; j++)
            for (int i = 0; i < nx; i++) b[(i * ny + j) * nz + k] += a[(k * ny + j) * nx + i];
    for (int p = 0; p < n; p++) assert(b[(p % nx * ny + p / nx % ny) * nz + p / nx / ny] == a[p]);
}

static void multiply(int n)
{
    double *a = numbered(n * n), *c = calloc(n * n, sizeof *c);
#pragma acc parallel loop collapse(2) copyin(a[0:n*n]) copy(c[0:n*n])
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++) {
            double sum = 0;
            for (int k = 0; k < n; k++) sum += a[i * n + k] * a[k * n + j];
            c[i * n + j] += sum;
        }
    for (int p = 0; p < n * n; p++) {
        for (int k = 0; k < n; k++) c[p] -= a[p / n * n + k] * a[k * n + p % n];
        assert(c[p] == 0);
    }
}

#define AROUND(p) (a[p - 1] + a[p + 1] + a[p - n] + a[p + n] + a[p - m * n] + a[p + m * n])

static void sweep(int l, int m, int n)
{
    double *a = numbered(l * m * n), *b = calloc(l * m * n, sizeof *b);
#pragma acc parallel loop collapse(3) copyin(a[0:l*m*n]) copy(b[0:l*m*n])
    for (int k = 1; k < l - 1; k++)
        for (int j = 1; j < m - 1; j++)
            for (int i = 1; i < n - 1; i++) b[(k * m + j) * n + i] += AROUND((k * m + j) * n + i);
    for (int p = 0; p < l * m * n; p++) {
        int is_inside = p % n % (n - 1) && p / n % m % (m - 1) && p / n / m % (l - 1);
        assert(b[p] == (is_inside ? AROUND(p) : 0));
    }
}

int main(void)
{
    transpose(0, 5), transpose(5, 0), transpose(1, 1), transpose(67, 301), transpose(301, 64);
    reverse_axes(1, 2, 3), reverse_axes(67, 3, 41), reverse_axes(5, 40, 33);
    multiply(1), multiply(33), multiply(81);
    sweep(3, 3, 3), sweep(5, 41, 70), sweep(3, 131, 2100);
}
