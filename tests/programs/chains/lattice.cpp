// A chain may start with one loop over the parts of whole arrays, stream values to other cells, and have unsigned subscripts.
// Loops over whole arrays alone are a chain too, and one may go over all components. Subscripts may be mirrored, or count pairs.
// env: GW_CHAIN_CELLS=2048
// devices: emu nvidia
// unchecked: the checker turns chains off
// count: launch=51
#include <vector>

static bool on;
constexpr int east[3] = {0, 1, -1}, north[3] = {1, 0, -1};

static void step(int nx, int ny, unsigned *f, unsigned *g, unsigned *sum)
{
    const int cells = nx * ny;
    #pragma acc parallel loop present(f, sum) if(on)
    for (int p = 0; p < cells; p++) sum[p] = f[p] + 3 * f[cells + p] + 5 * f[2 * cells + p];
    const unsigned width = nx, height = ny;
    #pragma acc parallel loop collapse(2) present(f, g, sum) if(on)
    for (unsigned j = 0; j < height; j++)
        for (unsigned i = 0; i < width; i++)
            for (unsigned q = 0; q < 3; q++) g[q * cells + j * width + i] = f[q * cells + j * width + i] + (sum[j * width + i] >> q);
    #pragma acc parallel loop collapse(2) present(f, g) if(on)
    for (int j = 0; j < ny; j++)
        for (int i = 0; i < nx; i++)
            for (int q = 0; q < 3; q++) f[q * cells + j * nx + i] = g[q * cells + (j - north[q] + ny) % ny * nx + (i - east[q] + nx) % nx];
}

static void add(int n, unsigned factor, const unsigned *x, unsigned *y)
{
    #pragma acc parallel loop present(x, y) if(on)
    for (int p = 0; p < n; p++) y[p] += factor * x[p];
}

// Its subscript wraps, and it is no stencil.
static void gather(unsigned nx, unsigned ny, unsigned back, const unsigned *x, unsigned *y)
{
    #pragma acc parallel loop collapse(2) present(x, y) if(on)
    for (unsigned j = 0; j < ny; j++)
        for (unsigned i = 0; i < nx; i++) y[j * nx + i] += x[i * ny + j + back + back];
}

static void rate(int nx, int ny, const unsigned *q, unsigned *r)
{
    const int cells = nx * ny;
    #pragma acc parallel loop collapse(2) present(q, r) if(on)
    for (int j = 0; j < ny; j++)
        for (int i = 0; i < nx; i++) {
            int west = i == 0 ? 1 : i - 1, above = j < ny - 1 ? j + 1 : ny - 2;
            r[cells + j * nx + i] = q[above * nx + west] + 3 * q[j * nx + i];
            r[j * nx + i] = q[cells + j * nx + west];
        }
    #pragma acc parallel loop present(q, r) if(on)
    for (int p = 0; p < 2 * cells; p++) r[p] += 5 * q[p];
}

static void sweep(int nx, int ny, int colour, unsigned long *u)
{
    #pragma acc parallel loop collapse(2) present(u) if(on)
    for (int j = 1; j < ny - 1; j++)
        for (int pair = 0; pair < (nx - 2) / 2; pair++) {
            int p = j * nx + 2 * pair + 2 - (j + colour) % 2;
            u[p] += u[p - 1] + 3 * u[p + 1] + 5 * u[p - nx] + 7 * u[p + nx] + pair;
        }
}

static std::vector<unsigned> simulate(bool device, int nx, int ny)
{
    const int cells = nx * ny;
    std::vector<unsigned> data(7 * cells);
    for (int k = 0; k < 7 * cells; k++) data[k] = k * 2654435761u >> 9;
    unsigned *f = &data[0], *g = f + 3 * cells, *sum = g + 3 * cells;
    on = device;
    #pragma acc data copy(f[0:3 * cells], g[0:3 * cells], sum[0:cells]) if(on)
    {
        for (int k = 0; k < 3; k++) step(nx, ny, f, g, sum);
        for (int k = 0; k < 3; k++) {
            add(cells, 3, f, g), add(cells, 5, g, sum), add(cells, 7, sum, g);
            gather(nx, ny, 1u << 31, g, f);
        }
        for (int k = 0; k < 2; k++) rate(nx, ny, f, g), rate(nx, ny, g, f);
    }
    std::vector<unsigned long> wide(f, f + cells);
    unsigned long *u = wide.data();
    #pragma acc data copy(u[0:cells]) if(on)
    for (int k = 0; k < 4; k++) sweep(nx, ny, 0, u), sweep(nx, ny, 1, u);
    data.insert(data.end(), wide.begin(), wide.end());
    return data;
}

int main(int argc, char **) { return simulate(true, 70 + argc, 40) != simulate(false, 70 + argc, 40); }
