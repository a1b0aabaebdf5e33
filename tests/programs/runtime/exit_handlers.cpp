// Handlers and destructors that were registered before the device started run kernels and fetch data, in their order.
// output: handler 4950, checkpoint 99, last
#include <cstdio>
#include <cstdlib>
#include <vector>

static struct Last {
    ~Last() { std::puts("last"); }
} last;

static struct Solver {
    std::vector<double> values = std::vector<double>(100);
    ~Solver() {
        double *p = values.data();
        #pragma acc exit data copyout(p[0:100]) async(2)
        #pragma acc wait(2)
        std::printf("checkpoint %g, ", p[99]);
    }
} solver;

static void report() {
    double *p = solver.values.data(), sum = 0;
    #pragma acc parallel loop present(p[0:100]) reduction(+: sum) wait(1)
    for (int i = 0; i < 100; i++) sum += p[i];
    std::printf("handler %g, ", sum);
}

int main() {
    std::atexit(report);
    double *p = solver.values.data();
    #pragma acc enter data create(p[0:100])
    #pragma acc parallel loop present(p[0:100]) async(1)
    for (int i = 0; i < 100; i++) p[i] = i;
}
