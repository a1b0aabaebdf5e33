// A maximum or minimum with its position is the serial program's, ties and NaNs included, in each spelling.
// unchecked: the checker reports a position beside a maximum, which is not standard
// info: Generating implicit reduction(max:best,at)
// info: Generating implicit reduction(min:best,
// info: collapse(2)
// no-info: Loop is sequential:
// no-info: warning
#include <math.h>
#include <stdio.h>
#include <string.h>

enum { ROWS = 23, COLUMNS = 131, N = ROWS * COLUMNS };
static double a[N], out[ROWS];
static float f[N];
static short s[N];
static unsigned u[N];
static int failures;

struct result { double best, weight, rows[ROWS]; long at, row; };

#define PRAGMA(text) _Pragma(#text)
#define NOTHING(text)
#define BARE(...) __VA_ARGS__
#define RUN(r, T, start, ...) { \
    T best = start; int at = -1; long row = -1; double weight = 0; \
    memset(out, 0, sizeof out); \
    __VA_ARGS__ \
    r = (struct result){best, weight, {0}, at, row}; memcpy(r.rows, out, sizeof out); }
#define CHECK(T, start, directive, ...) COMPARE(T, start, (__VA_ARGS__), (PRAGMA(directive) __VA_ARGS__))
#define CHECK_NEST(T, start, directive, nest) COMPARE(T, start, (nest(NOTHING)), (PRAGMA(directive) nest(PRAGMA)))
#define COMPARE(T, start, serial, parallel) { \
    struct result want, got; \
    RUN(want, T, start, BARE serial) \
    RUN(got, T, start, BARE parallel) \
    if (memcmp(&want, &got, sizeof want)) \
        failures += printf("line %d: %g at %ld, not %g at %ld\n", __LINE__, got.best, got.at, want.best, want.at); }
#define EACH for (int i = 0; i < n; i++)
#define ROW for (int j = 0; j < n / COLUMNS; j++)
#define COLUMN for (int i = 0; i < COLUMNS; i++)
#define X a[j * COLUMNS + i]

static void spellings(int n, double low)
{
    CHECK(double, low, acc kernels, EACH if (a[i] > best) { best = a[i]; at = i; })
    CHECK(double, low, acc kernels, EACH if (best <= a[i]) { at = i; best = a[i]; })
    CHECK(double, -low, acc kernels, EACH { at = a[i] < best ? i : at; best = a[i] < best ? a[i] : best; })
    CHECK(double, low, acc kernels, { at = 1; EACH if (fabs(a[i]) > fabs(a[at])) at = i; })
    CHECK(float, low, acc kernels, EACH if (fabs(f[i]) > best) { best = fabs(f[i]); at = i; })
    CHECK(short, 0, acc kernels, for (int i = n - 1; i >= 0; i--) if (s[i] < best) best = s[i], at = i;)
    CHECK(unsigned, 0, acc kernels, EACH { if (s[i] < 0 || u[i] <= best) continue; best = u[i]; at = i; })
    CHECK(int, 0, acc kernels, EACH { int x = s[i]; if (x > best) at = i; best = best > x ? best : x; })
    CHECK(int, 0, acc kernels, EACH if (s[i] > best && f[i] > 0) { best = s[i]; weight = 1000 / s[i]; at = u[i]; })
    CHECK(double, -low, acc kernels, ROW COLUMN if (X <= best) { best = X; at = i; row = j; })
    CHECK(double, low, acc kernels, COLUMN ROW if (X > best) { best = X; at = i; row = j; })
    CHECK(double, low, acc kernels, ROW for (int i = 0; i <= j; i++) if (X > best) { best = X; at = i; row = j; })
    CHECK(double, low, acc kernels loop independent reduction(max:best), EACH if (a[i] > best) { best = a[i]; at = i; })

    CHECK(double, low, acc parallel loop reduction(max:best), EACH if (a[i] > best) { best = a[i]; at = i; })
    CHECK(double, low, acc parallel loop reduction(max:best) copy(at), EACH if (a[i] >= best) { best = a[i]; at = i; })
    CHECK(double, low, acc parallel loop auto, EACH if (a[i] > best) { best = a[i]; at = i; weight = f[i]; })
    CHECK(double, -low, acc parallel loop collapse(2) reduction(min:best),
          COLUMN ROW if (X < best) { best = X; at = i; row = j; })
#define WHOLE(P) ROW { P(acc loop vector reduction(max:best)) COLUMN if (X > best) { best = X; at = i; row = j; } }
    CHECK_NEST(double, low, acc parallel loop gang reduction(max:best), WHOLE)
#define EACH_ROW(P) ROW { \
        double most = low; int where = -1; \
        P(acc loop vector reduction(max:most)) COLUMN if (X > most) { most = X; where = i; } \
        out[j] = where; }
    CHECK_NEST(double, low, acc parallel loop gang, EACH_ROW)
    CHECK(double, low, acc kernels, ROW {
        double most = low; int where = -1;
        COLUMN if (X >= most) { most = X; where = i; }
        if (most > best) { best = most; at = where; row = j; }
    })
}

int main(void)
{
    unsigned state = 1;
    for (int i = 0; i < N; i++) {
        state = state * 1664525 + 1013904223;
        s[i] = (int)(state >> 20) % 41 - 20;
        u[i] = (state >> 12 & 15) << 28;
        a[i] = f[i] = i % 17 ? s[i] : NAN;
    }
    spellings(N, -1e9);
    spellings(N, 20);
    spellings(N, NAN);
    spellings(0, -1e9);
    for (int i = 0; i < N; i++) a[i] = i % 3 ? 0.0 : -0.0;
    spellings(N, -1);
    return failures != 0;
}
