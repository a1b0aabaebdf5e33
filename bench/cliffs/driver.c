/* Checks and times spellings: `driver small|large NEST...` prints `nest spelling size seconds ok|wrong` for each.
   Each runs at the small size first, and one that is very slow there is spared the large. */
#include "../yardstick/bench.h"

enum { ELEMENTS = 1 << 23, SMALL_BY = 32, BATCHES = 3 };
static const double VERY_SLOW = 2e-3, BATCH_SECONDS = 1e-3, UNSET = 0.5;

typedef void Function(int n, int m, int p, const double *a, const double *b, const int *nodes, double *c);

#define SPELLING(nest, name, n, m, p) Function nest##_##name;
#include "table.inc"
#undef SPELLING

/* Each nest starts with its serial form. */
static struct Spelling {
    const char *nest, *name;
    int sizes[3];
    Function *function;
    int is_very_slow;
} spellings[] = {
#define SPELLING(nest, name, n, m, p) {#nest, #name, {n, m, p}, nest##_##name, 0},
#include "table.inc"
    {0},
};

static double *a, *b, *c, *want;
static int *nodes;

static double seconds_each(Function *function, const int *sizes, int calls)
{
#pragma acc wait
    double start = now();
    for (int call = 0; call < calls; call++) function(sizes[0], sizes[1], sizes[2], a, b, nodes, c);
#pragma acc wait
    return (now() - start) / calls;
}

static int is_right(Function *function, const int *sizes, int count)
{
    int wrong = 0;
#pragma acc parallel loop present(c[:count])
    for (int i = 0; i < count; i++) c[i] = UNSET;
    seconds_each(function, sizes, 1);
#pragma acc parallel loop present(c[:count], want[:count]) reduction(+ : wrong)
    for (int i = 0; i < count; i++) wrong += !(fabs(c[i] - want[i]) <= 1e-10 * (1 + fabs(want[i])));
    return !wrong;
}

static void measure(struct Spelling *serial, int is_large)
{
    int sizes[3], largest = 0;
    memcpy(sizes, serial->sizes, sizeof sizes);
    for (int d = 1; d < 3; d++) largest = sizes[d] > sizes[largest] ? d : largest;
    sizes[largest] /= is_large ? 1 : SMALL_BY;
    int count = fmin(ELEMENTS, 1.0 * sizes[0] * sizes[1] * sizes[2]);
    for (int i = 0; i < count; i++) want[i] = UNSET, nodes[i] = (i / sizes[1] + random_bits(i) % 512) % sizes[0];
    serial->function(sizes[0], sizes[1], sizes[2], a, b, nodes, want);
#pragma acc update device(want[:count], nodes[:count])
    for (struct Spelling *each = serial + 1; each->nest && !strcmp(each->nest, serial->nest); each++) {
        if (each->is_very_slow) continue;
        int ok = is_right(each->function, sizes, count);
        double best = seconds_each(each->function, sizes, 1);
        for (int batch = 0; batch < BATCHES && best < 10 * BATCH_SECONDS; batch++)
            best = fmin(best, seconds_each(each->function, sizes, 1 + BATCH_SECONDS / best));
        each->is_very_slow = best > VERY_SLOW;
        printf("%s %s %s %g %s\n", each->nest, each->name, is_large ? "large" : "small", best, ok ? "ok" : "wrong");
        fflush(stdout);
    }
}

int main(int argc, char **argv)
{
    a = NEW(double, ELEMENTS), b = NEW(double, ELEMENTS), c = NEW(double, ELEMENTS), want = NEW(double, ELEMENTS);
    nodes = NEW(int, ELEMENTS);
    for (int i = 0; i < ELEMENTS; i++) a[i] = rnd(i), b[i] = rnd(i + ELEMENTS);
#pragma acc enter data copyin(a[:ELEMENTS], b[:ELEMENTS]) create(c[:ELEMENTS], want[:ELEMENTS], nodes[:ELEMENTS])
    for (int chosen = 2; chosen < argc; chosen++)
        for (struct Spelling *each = spellings; each->nest; each++)
            if (!strcmp(each->nest, argv[chosen]) && !strcmp(each->name, "serial")) {
                measure(each, 0);
                if (!strcmp(argv[1], "large")) measure(each, 1);
            }
}
