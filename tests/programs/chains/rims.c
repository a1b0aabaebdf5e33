// Subscripts that wrap or are clamped, and a copy over whole arrays, are blocked in time. A copy that goes beyond
// the ring fails the proof, and runs loop by loop.
// env: GW_CHAIN_CELLS=8192
// devices: emu nvidia
// unchecked: the checker turns chains off
// info: Chain of lines 19, 26,
// info: Chain of lines 34,
// count: launch=157
#include <stdlib.h>
#include <string.h>

enum { NX = 150, NY = 80, CELLS = NX * NY };
static int least(int a, int b) { return a < b ? a : b; }
static int most(int a, int b) { return a > b ? a : b; }

static void ring(int on, int steps, int nx, int ny, int copied, unsigned *u, unsigned *v)
{
    for (int step = 0; step < steps; step++) {
        #pragma acc parallel loop collapse(2) present(u, v) if(on)
        for (int j = 0; j < ny; j++)
            for (int i = 0; i < nx; i++) {
                int south = j == 0 ? ny - 1 : j - 1, north = j + 1 < ny ? j + 1 : 0;
                v[j * nx + i] = u[j * nx + (i + 1) % nx] + 3 * u[south * nx + (i - 1 + nx) % nx] + 7 * u[north * nx + i] + i;
            }
        // The whole array, unless the caller says otherwise.
        #pragma acc parallel loop present(u, v) if(on)
        for (int p = 0; p < copied; p++) u[p] += v[p];
    }
}

static void box(int on, int steps, unsigned (*a)[NX], unsigned (*b)[NX])
{
    for (int step = 0; step < steps; step++) {
        #pragma acc parallel loop collapse(2) present(a, b) if(on)
        for (int j = 0; j < NY; j++)
            for (int i = 0; i < NX; i++)
                b[j][i] = a[most(j - 1, 0)][least(i + 1, NX - 1)] + 5 * a[j][i ? i - 1 : i] + 9 * a[least(j + 1, NY - 1)][i];
        unsigned (*old)[NX] = a;
        a = b, b = old;
    }
}

// Halos whose depth is an argument are filled by a parallel loop, and by a sequential one. The next nest is parallel
// only if its arrays do not overlap.
static void halos(int on, int steps, int nx, int ny, int depth, unsigned *u, unsigned *v)
{
    #define AT(a, i, j) a[((j) + depth) * (nx + 2 * depth) + (i) + depth]
    for (int step = 0; step < steps; step++) {
        #pragma acc parallel loop present(u) if(on)
        for (int j = 0; j < ny; j++) {
            #pragma acc loop seq
            for (int g = 1; g <= depth; g++) AT(u, -g, j) = AT(u, nx - g, j), AT(u, nx - 1 + g, j) = AT(u, g - 1, j);
        }
        #pragma acc parallel loop collapse(2) present(u) if(on)
        for (int g = 1; g <= depth; g++)
            for (int i = -depth; i < nx + depth; i++) AT(u, i, -g) = AT(u, i, ny - g), AT(u, i, ny - 1 + g) = AT(u, i, g - 1);
        #pragma acc parallel loop present(u, v) if(on)
        for (int j = 0; j < ny; j++)
            for (int i = 0; i < nx; i++) AT(v, i, j) = AT(u, i - 1, j + 1) + 3 * AT(u, i + 1, j - 1);
        #pragma acc parallel loop collapse(2) present(u, v) if(on)
        for (int j = 0; j < ny; j++)
            for (int i = 0; i < nx; i++) AT(u, i, j) += AT(v, i, j);
    }
}

static unsigned *simulate(int on)
{
    unsigned *all = malloc(2 * CELLS * sizeof *all), *u = all, *v = all + CELLS;
    for (int p = 0; p < 2 * CELLS; p++) all[p] = p * 2654435761u >> 11;
    #pragma acc data copy(all[0:2 * CELLS]) if(on)
    {
        ring(on, 11, NX, NY, CELLS, u, v);
        box(on, 13, (unsigned (*)[NX])u, (unsigned (*)[NX])v);
        ring(on, 3, NX, NY - 2, CELLS, u, v);
        for (int depth = 1; depth <= 3; depth += 2) halos(on, 8, NX - 2 * depth, NY - 2 * depth, depth, u, v);
    }
    return all;
}

int main(void) { return memcmp(simulate(1), simulate(0), 2 * CELLS * sizeof(unsigned)) != 0; }
