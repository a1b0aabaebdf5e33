// A maximum or minimum passes over NaNs in each form whose serial loop does, however the loop is vectorised.
// flags: -O2
#include <assert.h>
#include <math.h>
#include <stdlib.h>

#define PRAGMA(text) _Pragma(#text)
#define CHECK(type, op, statement, want)                               \
    do {                                                               \
        type best = 1;                                                 \
        PRAGMA(acc parallel loop reduction(op:best) present(a[0:n]))   \
        for (int i = 0; i < n; i++) { statement; }                     \
        assert(best == want);                                          \
    } while (0)

static void check_forms(int n, const double *a)
{
    CHECK(double, max, best = fmax(best, a[i]), 99);
    CHECK(double, max, best = fmax(a[i], best), 99);
    CHECK(double, max, best = best < a[i] ? a[i] : best, 99);
    CHECK(double, max, if (a[i] >= best) best = a[i], 99);
    CHECK(double, max, if (i % 2 && a[i] > best) best = a[i], 7);
    CHECK(double, max, if (a[i] != 99) best = fmax(fmax(best, a[i]), -a[i]), 50);
    CHECK(double, min, best = fmin(best, a[i]), -50);
    CHECK(double, min, if (a[i] < best) best = a[i], -50);
    CHECK(float, max, best = fmax(best, fabs(a[i]) + 1e-9), 99);
    CHECK(float, min, if (best > a[i]) best = a[i], -50);
}

static void check_rows(int n, const double *a)
{
    double most[3];
    #pragma acc parallel loop gang present(a[0:n]) copyout(most)
    for (int j = 0; j < 3; j++) {
        double best = 60 * j;
        #pragma acc loop vector reduction(max:best)
        for (int i = 0; i < n; i++) best = fmax(best, a[i]);
        most[j] = best;
    }
    assert(most[0] == 99 && most[1] == 99 && most[2] == 120);
}

int main(void)
{
    for (int n = 1000; n < 100000; n *= 31) {
        double *a = malloc(n * sizeof *a);
        for (int i = 0; i < n; i++) a[i] = i % 37 == 5 || i > n - 50 ? NAN : 1 + i % 7;
        a[100] = 99, a[200] = -50;
        #pragma acc data copyin(a[0:n])
        check_forms(n, a), check_rows(n, a);
        free(a);
    }
}
