// In three dimensions a gang's warps hand each other cells: across a corner, for a sweep whose rims are never written,
// for a reduction, and in a pass that ends early.
// env: GW_CHAIN_CELLS=4096
// devices: emu nvidia
// unchecked: the checker turns chains off
// count: launch=32
#include <stdlib.h>
#include <string.h>

enum { NX = 41, NY = 37, NZ = 9, CELLS = NX * NY * NZ };
static int on;

static void sweep(int nx, int ny, int nz, const unsigned long *u, unsigned long *v)
{
    #pragma acc parallel loop collapse(3) present(u, v) if(on)
    for (int k = 1; k < nz - 1; k++)
        for (int j = 1; j < ny - 1; j++)
            for (int i = 1; i < nx - 1; i++) {
                int p = (k * ny + j) * nx + i;
                v[p] = u[p - 1] + 3 * u[p - nx] + 5 * u[p + nx + 1] + 7 * u[p - nx * ny] + 9 * u[p + nx * ny];
            }
}

static unsigned long staggered(int nx, int ny, int nz, unsigned long *e, unsigned long *h)
{
    unsigned long sum = 0;
    #pragma acc parallel loop collapse(3) present(e, h) if(on)
    for (int k = 0; k < nz - 1; k++)
        for (int j = 0; j < ny; j++)
            for (int i = 0; i < nx; i++)
                h[(k * ny + j) * nx + i] = e[(k * ny + (j + 2) % ny) * nx + i] + 3 * e[((k + 1) * ny + j) * nx + i] + j;
    #pragma acc parallel loop collapse(3) present(e, h) reduction(+:sum) if(on)
    for (int k = 1; k < nz - 1; k++)
        for (int j = 0; j < ny; j++)
            for (int i = 0; i < nx; i++) {
                e[(k * ny + j) * nx + i] += h[(k * ny + (j + ny - 1) % ny) * nx + i] - h[((k - 1) * ny + j) * nx + i];
                sum += e[(k * ny + j) * nx + i];
            }
    return sum;
}

static unsigned long *simulate(int device, int steps)
{
    unsigned long *data = malloc(2 * CELLS * sizeof *data), *a = data, *b = data + CELLS, sum = 0;
    for (int p = 0; p < 2 * CELLS; p++) data[p] = p * 2654435761u >> 9;
    on = device;
    #pragma acc data copy(a[0:CELLS], b[0:CELLS]) if(on)
    {
        for (int step = 0; step < steps; step++) {
            sweep(NX, NY, NZ, a, b);
            unsigned long *other = a;
            a = b, b = other;
        }
        for (int step = 0; step < steps; step++) sum += staggered(NX, NY, NZ, a, b);
    }
    data[0] += sum;
    return data;
}

int main(int argc, char **argv) { return memcmp(simulate(1, 6 + argc), simulate(0, 6 + argc), 2 * CELLS * sizeof(long)) != 0; }
