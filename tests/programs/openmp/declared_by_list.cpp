// `declare target` finds its variables however their declarations are spelled.
// flags: -mp=gpu
#include <complex>
#include <cstdio>

int first, second;
std::complex<double> phase(0, 1);
struct { int level; } grid;
namespace model { int unused, steps; }
static int twice(int x) { return 2 * x; }
#pragma omp declare target(second, phase, grid, model::steps, twice)

int main() {
    #pragma omp target
    second = twice(1), phase = 3, grid.level = 4, model::steps = 5;
    #pragma omp target update from(second, phase, grid, model::steps)
    if (second != 2 || phase != 3.0 || grid.level != 4 || model::steps != 5) return std::puts("wrong"), 1;
}
