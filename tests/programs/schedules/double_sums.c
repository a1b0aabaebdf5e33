// A sum over two indices is staged as one loop, unless the outer one does more than run the inner.
// info: 13, Loop stages a, b in shared memory
// info: 25, Loop stages a, b in shared memory
#include <assert.h>
#include <openacc.h>
#include <stdlib.h>

static void crossed(int n, int p, int q, double *restrict c, const double *restrict a, const double *restrict b) {
    #pragma acc parallel loop collapse(2) copyout(c[:n * n]) copyin(a[:n * p * q], b[:n * p * q])
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++) {
            double sum = i;
            for (int e = 1; e < p; e++)
                for (int f = q - 1; f >= 0; f--) sum += a[(e * n + i) * q + f] * b[(f * p + e) * n + j];
            c[i * n + j] = sum;
        }
}

static void reduced(int n, int p, int q, double *restrict c, const double *restrict a, const double *restrict b) {
    #pragma acc parallel loop gang collapse(2) copy(c[:n * n]) copyin(a[:n * p * q], b[:n * p * q])
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++) {
            double sum = 0;
            #pragma acc loop vector collapse(2) reduction(+:sum)
            for (int e = 0; e < p; e++)
                for (int f = 0; f < q; f++) sum += e * a[(i * p + e) * q + f] * b[(j * p + e) * q + f];
            c[i * n + j] -= sum;
        }
}

static void halved(int n, int p, int q, double *restrict c, const double *restrict a, const double *restrict b) {
    #pragma acc parallel loop collapse(2) copy(c[:n * n]) copyin(a[:n * p * q], b[:n * p * q])
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++) {
            double sum = 0;
            for (int e = 0; e < p; e++) {
                for (int f = 0; f < q; f++) sum += a[(i * p + e) * q + f] * b[(e * q + f) * n + j];
                sum /= 2;
            }
            c[i * n + j] += sum;
        }
}

int main(int argc, char **argv) {
    const int n = acc_get_device_type() == acc_device_nvidia ? 1603 : 69 + argc, p = 4 + argc, q = 6 + argc;
    double *a = malloc(n * p * q * sizeof *a), *b = malloc(n * p * q * sizeof *b), *c = malloc(n * n * sizeof *c);
    for (int k = 0; k < n * p * q; k++) a[k] = k * 7 % 11 - 4, b[k] = k % 13 + 1;
    crossed(n, p, q, c, a, b);
    reduced(n, p, q, c, a, b);
    halved(n, p, q, c, a, b);
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++) {
            double sum = i, half = 0;
            for (int e = 0; e < p; e++, half /= 2)
                for (int f = 0; f < q; f++) {
                    sum += e > 0 ? a[(e * n + i) * q + f] * b[(f * p + e) * n + j] : 0;
                    sum -= e * a[(i * p + e) * q + f] * b[(j * p + e) * q + f];
                    half += a[(i * p + e) * q + f] * b[(e * q + f) * n + j];
                }
            assert(c[i * n + j] == sum + half);
        }
}
