// Time loops give the bits of the same loops on the host, whatever looks at their arrays or changes them, and whenever.
// flags: -gpu=nofma
// env: GW_CHAIN_CELLS=8192
// devices: emu nvidia
// unchecked: the checker turns chains off
// info: steps in a pass: 28 bytes for each cell
// info: kept on chip: fx, fy
// info: ahead of the host
// info: and stores nothing
#include <math.h>
#include <stdlib.h>
#include <time.h>

enum { ARRAYS = 5, ROUNDS = 5 };
static int on, nx, ny, cells;
static unsigned long seed, digest;
static float *all[ARRAYS];
#define AT(a, di, dj) a[(j + (dj)) * nx + i + (di)]
#define OVER(first, margin) for (int j = first; j < rows - (margin); j++) for (int i = first; i < nx - (margin); i++)

static unsigned draw(unsigned limit)
{
    seed = seed * 6364136223846793005 + 1442695040888963407;
    return (seed >> 33) % limit;
}

static void note(const void *data, size_t bytes)
{
    for (size_t k = 0; k < bytes; k++) digest = (digest ^ ((const unsigned char *)data)[k]) * 1099511628211;
}

static void interfere(void)
{
    float *a = all[draw(ARRAYS)], sum = 0;
    int place = draw(cells), count = cells;
    switch (draw(5)) {
    case 0:
        #pragma acc update self(a[0:count]) if(on)
        note(a, count * sizeof *a);
        break;
    case 1:
        a[place] = 0.5f;
        #pragma acc update device(a[place:1]) if(on)
        break;
    case 2:
        #pragma acc parallel loop present(a[0:count]) if(on)
        for (int k = 0; k < count; k += 7) a[k] *= 0.5f;
        break;
    case 3:
        #pragma acc parallel loop present(a[0:count]) reduction(max:sum) if(on)
        for (int k = place % 50; k < count; k += 50) sum = fmaxf(sum, a[k]);
        note(&sum, sizeof sum);
        break;
    default:
        clock();
    }
}
#define MAYBE_INTERFERE(odds) if (draw(odds) == 0) interfere()

static void in_place(int steps, int rows, float *e, float *hx, float *hy, const float *c)
{
    for (int step = 0; step < steps; step++) {
        #pragma acc parallel loop collapse(2) present(e, hx, hy) if(on)
        OVER(0, 1) AT(hx, 0, 0) -= 0.3f * (AT(e, 0, 1) - AT(e, 0, 0)), AT(hy, 0, 0) += 0.3f * (AT(e, 1, 0) - AT(e, 0, 0));
        MAYBE_INTERFERE(20);
        #pragma acc parallel loop collapse(2) present(e, hx, hy, c) if(on)
        OVER(1, 1) AT(e, 0, 0) += 0.4f / (1 + fabsf(AT(c, 0, 0))) * (AT(hy, 0, 0) - AT(hy, -1, 0) - AT(hx, 0, 0) + AT(hx, 0, -1));
        MAYBE_INTERFERE(20);
    }
}

static void with_fluxes(int steps, int rows, float *u, float *fx, float *fy, float *speed)
{
    for (int step = 0; step < steps; step++) {
        #pragma acc parallel loop present(u) if(on)
        for (int j = 0; j < rows; j++) u[j * nx] = u[j * nx + nx - 2];
        #pragma acc parallel loop collapse(2) present(u, fx, fy) if(on)
        OVER(0, 1) AT(fx, 0, 0) = AT(u, 1, 0) - AT(u, 0, 0), AT(fy, 0, 0) = AT(u, 0, 1) - AT(u, 0, 0);
        MAYBE_INTERFERE(15);
        #pragma acc parallel loop collapse(2) present(fx, fy, speed) if(on)
        OVER(1, 1) AT(speed, 0, 0) = fabsf(AT(fx, -1, 0)) + fabsf(AT(fy, 0, -1));
        float fastest = 1;
        #pragma acc parallel loop collapse(2) present(speed) reduction(max:fastest) if(on)
        OVER(1, 2) fastest = fmaxf(fastest, AT(speed, 0, 0));
        note(&fastest, sizeof fastest);
        #pragma acc parallel loop collapse(2) present(u, fx, fy) if(on)
        OVER(1, 1) AT(u, 0, 0) += 0.2f / fastest * (AT(fx, 0, 0) - AT(fx, -1, 0) + AT(fy, 0, 0) - AT(fy, 0, -1));
        MAYBE_INTERFERE(8);
    }
}

static void until_converged(int steps, int rows, float *a, float *b, float weight)
{
    for (int step = 0; step < steps; step++) {
        float change = 0;
        #pragma acc parallel loop collapse(2) present(a, b) reduction(max:change) if(on)
        OVER(1, 1) {
            AT(b, 0, 0) = weight * (AT(a, -1, 0) + AT(a, 1, 0) + AT(a, 0, -1) + AT(a, 0, 1));
            change = fmaxf(change, fabsf(AT(b, 0, 0) - AT(a, 0, 0)));
        }
        note(&change, sizeof change);
        if (change < 1e-3f) break;
        MAYBE_INTERFERE(40);
        if (draw(30) == 0) weight *= 0.99f;
        #pragma acc parallel loop collapse(2) present(a, b) if(on)
        OVER(1, 1) AT(a, 0, 0) = AT(b, 0, 0);
    }
}

static unsigned long simulate(unsigned long first_seed)
{
    seed = first_seed, digest = 0;
    for (int k = 0; k < ARRAYS; k++) {
        float *a = all[k] = malloc(cells * sizeof *a);
        for (int p = 0; p < cells; p++) a[p] = draw(1000) / 500.0f - 1;
        #pragma acc enter data copyin(a[0:cells]) if(on)
    }
    for (int round = 0; round < ROUNDS; round++) {
        int first = draw(ARRAYS), rows = ny - draw(4);
        float *a = all[first], *b = all[(first + 1) % ARRAYS], *c = all[(first + 2) % ARRAYS], *d = all[(first + 3) % ARRAYS];
        // Sometimes two names are one array.
        in_place(draw(14), rows, a, b, c, round % 4 == 3 ? b : d);
        with_fluxes(draw(6), rows, a, b, c, d);
        until_converged(draw(24), rows, c, round % 2 ? b : d, 0.25f);
    }
    for (int k = 0; k < ARRAYS; k++) {
        float *a = all[k];
        #pragma acc exit data copyout(a[0:cells]) if(on)
        note(a, cells * sizeof *a);
        free(a);
    }
    return digest;
}

int main(int argc, char **argv)
{
    int first = argc > 1 ? atoi(argv[1]) : 1;
    nx = 139, ny = 67, cells = nx * ny;
    on = 0;
    unsigned long expected = simulate(first);
    on = 1;
    return simulate(first) != expected;
}
