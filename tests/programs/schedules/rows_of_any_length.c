// Each launch chooses between lanes along a row and a thread for each row, and few rows share out their long sums.
// info: Inner loops stay in their thread if they turn out short
// info: 27, Loop is cut into parts for many gangs
// info: 39, #pragma acc loop gang, vector
#include <assert.h>
#include <openacc.h>
#include <stdlib.h>

typedef struct { double place[3], mass, pull[3]; } Body;

static void norms(int rows, int length, double *restrict out, const double *restrict in) {
    #pragma acc parallel loop copyout(out[:rows]) copyin(in[:rows * length])
    for (int i = 0; i < rows; i++) {
        double sum = 0;
        #pragma acc loop reduction(+:sum)
        for (int k = i * length; k < (i + 1) * length; k++) sum += in[k] * (k - i * length + 1) / 4;
        out[i] = sum;
    }
}

static void attract(int n, Body *bodies) {
    #pragma acc parallel loop copy(bodies[:n])
    for (int i = 0; i < n; i++) {
        const double x = bodies[i].place[0];
        double pull = bodies[i].pull[0];
        // No directive, and neither loop walks contiguous memory.
        for (int j = 0; j < n; j++) pull += bodies[j].mass * (bodies[j].place[0] - x);
        bodies[i].pull[0] = pull;
    }
}

static int reach(int i) { return i % 4; }

// Neighbouring windows overlap, whatever their widths.
static void smooth(int n, const int *restrict reaches, double *restrict out, const double *restrict in) {
    const int first = 3, last = n - 3;
    #pragma acc data copy(out[:n]) copyin(in[:n], reaches[:n])
    #pragma acc parallel loop
    for (int i = first; i < last; i++) {
        double sum = 0;
        #pragma acc loop reduction(+:sum)
        for (int j = -reaches[i]; j <= reaches[i]; j++) sum += in[i + j];
        out[i] = sum;
    }
}

int main(int argc, char **argv) {
    const int rows = acc_get_device_type() == acc_device_nvidia ? 100000 : 2000, n = 299 + argc;
    double *in = malloc(rows * 70 * sizeof *in), *out = malloc(rows * sizeof *out);
    for (int k = 0; k < rows * 70; k++) in[k] = k % 17;
    for (int length = argc - 1; length < 70; length = 4 * length + 1) {
        norms(rows, length, out, in);
        for (int i = 0; i < rows; i++) {
            for (int j = 0; j < length; j++) out[i] -= in[i * length + j] * (j + 1) / 4;
            assert(out[i] == 0);
        }
    }
    Body *bodies = malloc(n * sizeof *bodies);
    int *reaches = malloc(n * sizeof *reaches);
    for (int i = 0; i < n; i++) bodies[i] = (Body){{i}, 2, {1}}, reaches[i] = reach(i);
    attract(n, bodies);
    smooth(n, reaches, out, in);
    for (int i = 3; i < n - 3; i++) {
        for (int j = -reach(i); j <= reach(i); j++) out[i] -= in[i + j];
        assert(bodies[i].pull[0] == 1 + n * (n - 1 - 2 * i) && out[i] == 0);
    }
}
