// A subscript that comes from data may be any number, unless it picks from a row that has an array's type.
// info: 21, #pragma acc loop gang
// info: 23, #pragma acc loop gang
// info: Loop is sequential: `rows`
// info: Loop is sequential: `table`
#include <assert.h>
#include <string.h>

enum { N = 50, LEVELS = 8 };
struct bin { int count, members[LEVELS]; };
struct state { struct bin bins[N]; int planes[LEVELS * N], rows[LEVELS * (N + 1)], table[N][LEVELS]; };

#define FILL bins[i].members[bins[i].count++ % LEVELS] = i
#define ADD_UP for (int k = 1; k < depth[i]; k++) planes[k * n + i] += planes[(k - 1) * n + i]
#define OVERRUN rows[i * 2 + depth[i]] += rows[i * 2 + depth[i] - 1]
#define FLATTEN table[i][0] = table[0][depth[i] - 1] + 1

void step(int n, const int *restrict depth, struct bin *restrict bins, int *restrict planes, int *restrict rows, int (*restrict table)[LEVELS]) {
#pragma acc kernels copyin(depth[:n]) copy(bins[:n], planes[:LEVELS * n], rows[:LEVELS * (n + 1)], table[:n])
    {
        for (int i = 0; i < n; i++)
            FILL;
        for (int i = 0; i < n; i++)
            ADD_UP;
        for (int i = 0; i < n; i++)
            OVERRUN;
        for (int i = 0; i < n; i++)
            FLATTEN;
    }
}

int main(void) {
    static struct state ours, right;
    int depth[N], n = N;
    for (int i = 0; i < N; i++) depth[i] = 1 + i * i % (LEVELS - 1), ours.bins[i].count = i % 5;
    for (int i = 0; i < LEVELS * N; i++) ours.planes[i] = ours.rows[i] = ours.table[i / LEVELS][i % LEVELS] = i % 13;
    right = ours;
    step(n, depth, ours.bins, ours.planes, ours.rows, ours.table);

    struct bin *bins = right.bins;
    int *planes = right.planes, *rows = right.rows, (*table)[LEVELS] = right.table;
    for (int i = 0; i < n; i++) {
        FILL;
        ADD_UP;
        OVERRUN;
        FLATTEN;
    }
    assert(memcmp(&ours, &right, sizeof ours) == 0);
}
