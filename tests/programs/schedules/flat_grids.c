// A loop that divides its index becomes a nest, where the rows are long and fill it.
// info: 13, Loop runs as a nest over the rows
// info: 22, Loop runs as a nest over the rows
// info: 34, Loop runs as a nest over the rows
// info: 42, Loop runs as a nest over the rows
#include <assert.h>
#include <stdlib.h>
#include <string.h>

#define LOOP_IF(on) _Pragma("acc parallel loop copy(b[:n]) copyin(a[:n]) if(on)")
static void periodic(int on, int nx, int ny, int nz, size_t n, const int *restrict a, int *restrict b) {
    LOOP_IF(on)
    for (size_t c = 0; c < (size_t)nx * ny * nz; c++) {
        const int i = c % nx, j = c / nx % ny, k = c / ((size_t)nx * ny);
        b[c] += a[(k * ny + j) * nx + (i + 1) % nx] + 2 * a[(k * ny + (j + ny - 1) % ny) * nx + i] + (k > 0 ? a[c - nx * ny] : 7);
    }
}

// The loop's length is given apart, and the planes are divided off first.
static void peeled(int on, int nx, int ny, int n, const int *restrict a, int *restrict b) {
    LOOP_IF(on)
    for (int c = 0; c < n; c++) {
        const int k = c / (nx * ny), rest = c % (nx * ny), j = rest / nx, i = rest - j * nx;
        int own[3] = {i, j, k};
        for (int m = 0; m < 3; m++) b[c] += own[(m + c) % 3] * (m + 1);
        b[c] += a[c] * (c % nx);
    }
}

static long total(int on, int nx, int n, const int *restrict a) {
    long sum = 0;
    #pragma acc parallel loop collapse(2) copyin(a[:n]) reduction(+:sum) if(on)
    for (int copy = 1; copy < 3; copy++)
        for (int c = 1; c <= n; c++) sum += (long)copy * a[c - 1] * ((c - 1) % nx) + (c - 1) / nx;
    return sum;
}

// The rows' length is a constant, and each point has a loop of its own.
static void summed(int on, int length, int n, const int *restrict a, int *restrict b) {
    assert(length < n);
    LOOP_IF(on)
    for (int c = 0; c < n; c++) {
        int sum = c / 40;
        #pragma acc loop reduction(+:sum)
        for (int m = 0; m < length; m++) sum += a[m] * (c % 40);
        b[c] += sum;
    }
}

int main(int argc, char **argv) {
    const int shapes[][4] = {{40, 33, 3, 0}, {33, 40, 1, 0}, {40, 5, 4, 0}, {7, 40, 2, 0}, {40, 32, 2, 13}, {40, 32, 2, 40}};
    for (int shape = argc - 1; shape < 6; shape++) {
        const int nx = shapes[shape][0], ny = shapes[shape][1], nz = shapes[shape][2], n = nx * ny * nz + shapes[shape][3];
        int *a = malloc(n * sizeof *a), *b = calloc(n, sizeof *b), *right = calloc(n, sizeof *right);
        for (int c = 0; c < n; c++) a[c] = c * 7 % 31;
        for (int on = 0; on < 2; on++) {
            periodic(on, nx, ny, nz, n, a, on ? b : right);
            peeled(on, nx, ny, n, a, on ? b : right);
            peeled(on, -nx, ny, n, a, on ? b : right);
            summed(on, 2 + argc, n, a, on ? b : right);
        }
        assert(memcmp(b, right, n * sizeof *b) == 0 && total(1, nx, n, a) == total(0, nx, n, a));
    }
}
