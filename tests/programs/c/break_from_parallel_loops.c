// A loop that a jump may leave runs in order, and once, however many gangs its neighbours could use.
// expect: warning line=23 word=one gang
#include <assert.h>

enum { N = 600 };
int a[N][4], b[N], first[N];

#pragma acc routine vector
static int find(const int *sorted, int wanted) {
#pragma acc loop vector
    for (int i = 0; i < N; i++)
        if (sorted[i] >= wanted) return i;
    return -1;
}

int main(void) {
    int i, j;
#pragma acc parallel copy(a, b)
    {
#pragma acc loop collapse(2)
        for (i = 0; i < N; i++)
            for (j = 0; j < 4; j++) {
                if (j > i % 4) break;
                a[i][j] += 1;
            }
#pragma acc loop gang vector
        for (i = 0; i < N; i++) b[i] += 2 * i;
    }
#pragma acc parallel loop gang copyin(b) copyout(first)
    for (i = 0; i < N; i++) first[i] = find(b, i);
    for (i = 0; i < N; i++) {
        assert(b[i] == 2 * i && first[i] == (i + 1) / 2);
        for (j = 0; j < 4; j++) assert(a[i][j] == (j <= i % 4));
    }
}
