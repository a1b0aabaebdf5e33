// One triangle of a product is staged, and nothing outside it is read or written: the arrays end where it does.
// info: 16, Loop stages a in shared memory
// info: 27, Loop stages a in shared memory
// info: 39, Loop stages a, b in shared memory
#include <assert.h>
#include <openacc.h>
#include <stdlib.h>

// The strict lower triangle, packed. Its first row is empty.
static void lower(int n, int m, double *restrict c, const double *restrict a) {
    #pragma acc parallel loop copy(c[:n * (n - 1) / 2]) copyin(a[:(n - 1) * m])
    for (int i = 0; i < n; i++)
        #pragma acc loop
        for (int j = 0; j < i; j++) {
            double sum = c[i * (i - 1) / 2 + j];
            for (int k = 0; k < m; k++) sum += a[(i - 1) * m + k] * a[j * m + k];
            c[i * (i - 1) / 2 + j] = sum;
        }
}

static void mirrored(int n, int m, float *restrict c, const float *restrict a) {
    #pragma acc kernels loop independent copy(c[:n * n]) copyin(a[:n * m])
    for (int i = 0; i < n; i++)
        #pragma acc loop independent
        for (int j = i + 1; j < n; j++) {
            c[i * n + j] = 0;
            for (int k = 0; k < m; k++) c[i * n + j] += a[k * n + i] * a[k * n + j];
            c[j * n + i] = -c[i * n + j];
        }
}

static void tested(int n, int m, double *restrict c, const double *restrict a, const double *restrict b) {
    #pragma acc parallel loop collapse(2) copy(c[:n * n]) copyin(a[:(n - 2) * m], b[:(n - 2) * m])
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++) {
            if (i + 2 > j) continue;
            double *cell = &c[i * n + j];
            #pragma acc loop seq
            for (int k = 0; k < m; k++) *cell -= a[i * m + k] * b[(j - 2) * m + k];
        }
}

int main(int argc, char **argv) {
    const int n = acc_get_device_type() == acc_device_nvidia ? 1603 : 131 + argc, m = 18 + argc;
    double *a = malloc(n * m * sizeof *a), *b = malloc(n * m * sizeof *b), *packed = calloc(n * n, sizeof *packed);
    double *upper = calloc(n * n, sizeof *upper);
    float *narrow = malloc(n * m * sizeof *narrow), *both = calloc(n * n, sizeof *both);
    for (int p = 0; p < n * m; p++) narrow[p] = a[p] = p * 7 % 11 - 4, b[p] = p % 5 + 1;
    for (int p = 0; p < n * n; p++) packed[p] = both[p] = upper[p] = 3;
    lower(n, m, packed, a);
    mirrored(n, m, both, narrow);
    tested(n, m, upper, a, b);
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++) {
            double rows = 3, columns = 0, mixed = 3;
            for (int k = 0; k < m; k++) {
                rows += j < i ? a[(i - 1) * m + k] * a[j * m + k] : 0;
                columns += a[k * n + i] * a[k * n + j];
                mixed -= j >= i + 2 ? a[i * m + k] * b[(j - 2) * m + k] : 0;
            }
            assert(j >= i || packed[i * (i - 1) / 2 + j] == rows);
            assert(both[i * n + j] == (i == j ? 3 : i < j ? columns : -columns) && upper[i * n + j] == mixed);
        }
}
