// Versions for pointers that lead to different arrays are taken only when they do.
// flags: -O2
// info: This holds if its pointers lead to different arrays
// info: Atomic updates of counts go to a table for each gang
// info: Each gang queues what it appends to a list
// no-info: copyin(weights
#include <assert.h>
#include <string.h>
enum { N = 300, LEVELS = 20, BINS = 50 };

#define SWEEPS                                                                          \
    for (int i = 0; i < n; i++) {                                                       \
        int kept[LEVELS];                                                               \
        for (int k = 0; k < levels; k++) kept[k] = in[k * n + i] * weights[k % 3];      \
        for (int k = 0; k < levels; k++) {                                              \
            out[(levels - 1 - k) * n + i] = kept[k] % 1000;                             \
            extra[k * n + i] = in[k * n + i] + 1;                                       \
        }                                                                               \
    }

static void sweep(int n, int levels, const int *in, int *out, int *extra, int on_device)
{
    const int weights[3] = {2, 3, 5};
    if (on_device) {
        #pragma acc parallel loop present(in, out, extra)
        SWEEPS
    } else {
        SWEEPS
    }
}

// The size of `counts` is known only to the runtime.
static void count(int n, const int *keys, int *counts)
{
    #pragma acc parallel loop present(keys, counts)
    for (int i = 0; i < n; i++) {
        #pragma acc atomic
        counts[keys[2 * i] % BINS]++;
        #pragma acc atomic
        counts[keys[2 * i + 1] % BINS] += 2;
    }
}

static int list_odd(int n, int levels, const int *keys, int *list)
{
    int length = 0;
    #pragma acc parallel loop present(keys, list) copy(length)
    for (int i = 0; i < n; i++) {
        #pragma acc loop seq
        for (int k = 0; k < levels; k++)
            if (keys[k * n + i] % 2) {
                int place;
                #pragma acc atomic capture
                place = length++;
                list[place] = k * n + i;
            }
    }
    return length;
}

int main(void)
{
    static int a[3][N * LEVELS], b[3][N * LEVELS], counts[BINS], want[BINS];
    for (int i = 0; i < N * LEVELS; i++) a[0][i] = b[0][i] = i * i % 991;
    int *x = a[0], *y = a[1], *z = a[2], length;
    #pragma acc data copy(x[:N * LEVELS], y[:N * LEVELS], z[:N * LEVELS], counts)
    {
        sweep(N, LEVELS, x, y, z, 1);
        sweep(N, LEVELS, y, y, z, 1);
        sweep(N, LEVELS - 1, z + N, z, x, 1);
        count(N * LEVELS / 2, x, counts);
        #pragma acc update self(y[:N * LEVELS])
        sweep(N, LEVELS, b[0], b[1], b[2], 0);
        sweep(N, LEVELS, b[1], b[1], b[2], 0);
        assert(!memcmp(y, b[1], sizeof b[1]));
        length = list_odd(N, LEVELS, x, y);
    }
    sweep(N, LEVELS - 1, b[2] + N, b[2], b[0], 0);
    assert(!memcmp(x, b[0], sizeof b[0]) && !memcmp(z, b[2], sizeof b[2]));
    for (int i = 0; i < N * LEVELS; i++) want[x[i] % BINS] += 1 + i % 2;
    assert(!memcmp(counts, want, sizeof want));
    for (int i = 0; i < length; i++) x[y[i]]--;
    for (int i = 0; i < N * LEVELS; i++) assert(x[i] == b[0][i] / 2 * 2);
}
