// Divisions that share reciprocals and tests give the host's results to the last bit, for any operands.
// info: Divisions share reciprocals
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { RESULTS = 14 };

static uint64_t random_bits(void)
{
    static uint64_t state = 88172645463325252;
    state ^= state << 13, state ^= state >> 7, state ^= state << 17;
    return state;
}

// Hard fractions, with exponents near each limit if `is_extreme`.
static double operand(int is_extreme)
{
    static const int exponents[] = {0, 1, 53, 322, 323, 324, 722, 723, 1023, 1322, 1323, 1722, 1723, 2046, 2047};
    uint64_t all = (1ULL << 52) - 1, few = random_bits() % 4, fraction = random_bits() & all;
    uint64_t fractions[] = {0, all - few, few, fraction, fraction, fraction >> 26 << 26, fraction | all >> 20};
    uint64_t exponent = is_extreme ? exponents[random_bits() % 15] : 1003 + random_bits() % 40;
    uint64_t bits = random_bits() << 63 | exponent << 52 | fractions[random_bits() % 7];
    double value;
    memcpy(&value, &bits, sizeof value);
    return random_bits() % 16 ? value : copysign(0, value);
}

#pragma acc routine seq
static void divide(double a, double b, double c, double shared, double *to)
{
    to[0] = a / b;
    double ratio = c / b, chained = a / ratio, again = c / ratio;
    to[1] = chained, to[2] = again;
    to[3] = a / 12, to[4] = a / -7, to[5] = 1 / b, to[6] = -0.0 / c, to[7] = b / shared, to[8] = a / 1e-200;
    double long_run = a / b / c / 3 / shared / b / 5 / c / 7 / 11 / ratio / 13;
    to[9] = long_run;
    to[10] = c > 1 ? b / ratio : shared / a;
    // A wrong guess must not be used as a subscript.
    to[11 + (fabs(b / c) > 1)] = a / c;
    for (int step = 0; step < 3 + (a > 0); step++) a = b / a;
    to[13] = a;
}

int main(int argc, char **argv)
{
    long n = argc > 1 ? atol(argv[1]) : 20000, wrong = 0;
    double *in = malloc(3 * n * sizeof *in), *out = calloc(RESULTS * n, sizeof *out), shared = operand(0);
    for (long i = 0; i < 3 * n; i++) in[i] = operand(i < n && random_bits() % 2);

#pragma acc parallel loop copyin(in[0:3 * n]) copy(out[0:RESULTS * n])
    for (long i = 0; i < n; i++) divide(in[3 * i], in[3 * i + 1], in[3 * i + 2], shared, out + RESULTS * i);

    for (long i = 0; i < n; i++) {
        double right[RESULTS] = {0}, *got = out + RESULTS * i;
        divide(in[3 * i], in[3 * i + 1], in[3 * i + 2], shared, right);
        for (int r = 0; r < RESULTS; r++)
            if (isnan(right[r]) ? !isnan(got[r]) : memcmp(got + r, right + r, sizeof *got) && wrong < 99)
                printf("%d of %a %a %a is %a, not %a\n", r, in[3 * i], in[3 * i + 1], in[3 * i + 2], got[r], right[r]), wrong++;
    }
    return wrong != 0;
}
