// Levels that change places are blocked in time: in a class, on a queue, with a source and a guarded edge.
// env: GW_CHAIN_CELLS=8192
// devices: emu nvidia
// unchecked: the checker turns chains off
// info: Chain of lines 24, 32, 3 steps in a pass
#include <utility>
#include <vector>

struct Membrane {
    int nx, ny;
    bool on;
    unsigned *older, *old, *next;
    const unsigned *weights;

    void step(int time)
    {
        const int nx = this->nx, ny = this->ny;
        const unsigned *p = older, *u = old, *w = weights;
        unsigned *q = next;
        // Unsigned arithmetic is exact, and forgets no error.
        auto at = [nx](int i, int j) { return j * nx + i; };

        // The edge is held at zero.
        #pragma acc parallel loop collapse(2) present(p, u, q, w) async(2) if(on)
        for (int j = 0; j < ny; j++)
            for (int i = 0; i < nx; i++) {
                if (i == 0 || j == 0 || i == nx - 1 || j == ny - 1)
                    q[at(i, j)] = 0;
                else
                    q[at(i, j)] = w[i] * (u[at(i - 1, j)] + 3 * u[at(i + 1, j)] + u[at(i, j - 1)] - u[at(i, j + 1)]) - p[at(i, j)];
            }
        #pragma acc serial present(q) async(2) if(on)
        q[at(nx / 2, ny / 2)] += time;
        std::swap(older, old);
        std::swap(old, next);
    }
};

static std::vector<unsigned> simulate(bool on)
{
    const int nx = 280, ny = 123, cells = nx * ny;
    std::vector<unsigned> data(4 * cells);
    for (int k = 0; k < 4 * cells; k++) data[k] = k * 2654435761u >> 9;
    unsigned *a = &data[0], *b = a + cells, *c = b + cells, *d = c + cells;
    #pragma acc data copy(a[0:cells], b[0:cells], c[0:cells], d[0:cells]) if(on)
    {
        Membrane membrane{nx, ny, on, a, b, c, d};
        for (int time = 0; time < 11; time++) membrane.step(time);
        #pragma acc wait
    }
    return data;
}

int main()
{
    return simulate(true) != simulate(false);
}
