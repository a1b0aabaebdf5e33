// Data in no clause is used where its parts are, and copied where they are not.
#include <assert.h>
#include <stdlib.h>

struct state { int steps; double u[30], unused[500], v[30], *weights; };

static void scale(double *x, int n) {
    #pragma acc parallel loop
    for (int i = 0; i < n; i++) x[i] *= 2;
}

int main(int argc, char **argv) {
    struct state s = {2};
    s.weights = calloc(30, sizeof(double));
    s.weights[4] = 10;
    #pragma acc data copy(s.u, s.v) copyin(s.weights[0:30])
    for (int step = 0; step < 2; step++) {
        #pragma acc parallel loop
        for (int i = 0; i < 30; i++) s.u[i] += 1;
        #pragma acc parallel loop async
        for (int i = 0; i < 30; i++) s.v[i] += s.u[i] * s.steps + s.weights[i];
        #pragma acc wait
    }
    assert(s.u[4] == 2 && s.v[4] == 26);
    #pragma acc data copy(s.u)
    {
        #pragma acc parallel loop
        for (int i = 0; i < 30; i++) s.v[i] += 1;
        #pragma acc serial
        s.steps = s.u[0]++;
    }
    assert(s.v[4] == 27 && s.steps == 2 && s.u[0] == 3);

    double a[40];
    for (int i = 0; i < 40; i++) a[i] = i;
    #pragma acc data copy(a[10:5])
    scale(a, 40);
    #pragma acc data copy(a[0:5], a[30:5])
    #pragma acc parallel loop
    for (int i = 0; i < 40; i++) a[i] += 1;
    assert(a[2] == 5 && a[12] == 25 && a[39] == 79);

    #pragma acc enter data copyin(a[0:10])
    #pragma acc parallel loop
    for (int i = 0; i < 10; i++) a[i + 20] = a[i];
    #pragma acc exit data delete(a[0:10])
    assert(a[22] == 5);

    struct state *through = &s;
    #pragma acc parallel loop copy(through->weights[0:30])
    for (int i = 0; i < 30; i++) through->weights[i] += through->steps;
    assert(s.weights[4] == 12);

    // A pointer that only a branch not taken follows need not be present.
    double *spare = malloc(8);
    #pragma acc parallel loop
    for (int i = 0; i < 40; i++) a[i] = argc > 5 ? spare[i] : 0;
    assert(a[3] == 0);
}
