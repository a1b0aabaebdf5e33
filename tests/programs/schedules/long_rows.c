// Warps transpose their rows apart from each other, even while some are in one loop and some in the next.
// flags: -O2
// info: Loop transposes a, b, c, d in shared memory, 8 steps at a time
// info: Loop transposes x in shared memory, 16 steps at a time
#include <assert.h>
#include <math.h>

enum { LINES = 256, MOST = 256 };
static double a[LINES * MOST], b[LINES * MOST], c[LINES * MOST], d[LINES * MOST], x[LINES * MOST];

static void solve(int lines, int n)
{
    #pragma acc parallel loop copyin(a, b, c, d) copyout(x)
    for (int line = 0; line < lines; line++) {
        double upper[MOST], right[MOST];
        long first = (long)line * n;
        upper[0] = c[first] / b[first], right[0] = d[first] / b[first];
        for (int i = 1; i < n; i++) {
            double scale = 1 / (b[first + i] - a[first + i] * upper[i - 1]);
            upper[i] = c[first + i] * scale, right[i] = (d[first + i] - a[first + i] * right[i - 1]) * scale;
        }
        x[first + n - 1] = right[n - 1];
        for (int i = n - 2; i >= 0; i--) x[first + i] = right[i] - upper[i] * x[first + i + 1];
    }
}

int main(void)
{
    for (int i = 0; i < LINES * MOST; i++) a[i] = -1 - i % 3 * 0.1, b[i] = 4 + i % 5, c[i] = -0.5, d[i] = i % 11;
    solve(LINES, MOST);
    for (int i = 0; i < LINES * MOST; i++) {
        double below = i % MOST ? a[i] * x[i - 1] : 0, above = (i + 1) % MOST ? c[i] * x[i + 1] : 0;
        assert(fabs(below + b[i] * x[i] + above - d[i]) < 1e-12);
    }
}
