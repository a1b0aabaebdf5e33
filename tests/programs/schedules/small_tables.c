// All lanes read the same centres, and each its own list of neighbours, aligned or not.
// flags: -O2
// info: Each gang reads centres from a copy in shared memory
// info: Loop loads list, x up to 4 steps ahead
#include <assert.h>
#include <stddef.h>
enum { N = 500, D = 6, K = 9, MOST = 37 };

#define NEAREST                                                             \
    for (int i = 0; i < n; i++) {                                           \
        int least = 1 << 30;                                                \
        for (int c = 0; c < K; c++) {                                       \
            int gap = 0;                                                    \
            for (int d = 0; d < D; d++) gap += x[d * n + i] * centres[1 + c * D + d] % 97; \
            least = gap < least ? gap : least;                              \
        }                                                                   \
        total += least;                                                     \
    }
#define GATHER                                                              \
    for (int i = 0; i < N; i++) {                                           \
        int sum = 0;                                                        \
        for (int k = 0; k < x[i] % MOST; k++) {                             \
            int value = x[list[i * MOST + k]];                              \
            if (value % 3) sum = sum / 2 + value;                           \
        }                                                                   \
        total += sum;                                                       \
    }

static long nearest(int n, const int *x, const int *centres, int count)
{
    long total = 0;
    #pragma acc parallel loop reduction(+:total) copyin(x[:D * n], centres[:count])
    NEAREST
    return total;
}

int main(void)
{
    static int x[D * N], centres[1 + K * D], list[N * MOST];
    for (int i = 0; i < D * N; i++) x[i] = i * i % 211;
    for (int i = 0; i <= K * D; i++) centres[i] = i * 7 % 13;
    for (int i = 0; i < N * MOST; i++) list[i] = i * 31 % N;
    long total = 0, n = N;
    NEAREST
    assert(nearest(N, x, centres, 1 + K * D) == total && nearest(0, NULL, NULL, 0) == 0);

    total = 0;
    #pragma acc parallel loop reduction(+:total)
    GATHER
    total = -total;
    GATHER
    assert(total == 0);
}
