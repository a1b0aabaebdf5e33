// A loop that carries a dependence stays sequential and right, and the compiler says why.
// info: reads the element of `a` that line 18 wrote 2 iterations earlier
// info: writes the element of `a` that line 19 read 1 iteration earlier
// info: `a` is written, and which of its elements line 20
// info: every iteration uses the same element of `a`
// info: only some iterations set `last`, which is read after the loop
// info: an iteration may read `result` as an earlier one left it
// info: each iteration computes `result` from its value in the one before
// info: it can be left early
// info: no test at run time can tell
// no-info: Loop is parallelizable
#include "parts/compare.h"

static int limit[1];

static void loops(int n, double *a, double *b, int *count)
{
    KERNELS(for (int i = 2; i < n; i++) a[i] = a[i - 2] + 1;)
    KERNELS(for (int i = 0; i < n; i++) a[i] = a[i + 1];)
    KERNELS(for (int i = 0; i < n; i++) a[i * i % 7] += i;)
    KERNELS(for (int i = 0; i < n; i++) { a[0] = b[i]; b[i] = a[0] + i; })
    KERNELS(double *last = a; for (int i = 0; i < n; i++) if (a[i] > 20) last = a + i; result = last - a;)
    KERNELS(for (int i = 0; i < n; i++) { if (a[i] > 20) result = i; a[i] = result; })
    KERNELS(for (int i = 0; i < n; i++) { result += a[i]; a[i] = result; })
    KERNELS(for (int i = 0; i < n; i++) { if (a[i] > 20) break; a[i] = 0; })
    KERNELS(for (int i = 0; i < n; i++) a[i] = b[i * 5 % n];)
    KERNELS(for (int i = 0; i < n; i++) a[(unsigned char)i] += i;)
    KERNELS(double t[2]; for (int i = 0; i < n; i++) { t[i % 2] = i; if (i) a[i] = t[(i + 1) % 2]; })
    KERNELS(int kept = 0; for (int i = 0; i < n; i++) if (b[i] > 0) a[kept++] = b[i]; result = kept;)
    UNDER("acc kernels copy(pool, limit)", limit[0] = n; for (int i = 0; i < *count; i++) a[i] = limit[0]--;)
}

int main(void)
{
    loops(1000, pool, pool + 3, limit);
    return failures;
}
