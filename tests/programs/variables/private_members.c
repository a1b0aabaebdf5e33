// A member that `private` or `firstprivate` names has copies of its own, whatever its type.
#include <stdio.h>
#include <stdlib.h>

enum { N = 200, M = 8 };
struct solver {
    int shift;
    double *work;
};

int main(void) {
    struct solver own = {5, malloc(M * sizeof(double))}, *s = &own;
    double first[N], second[N];
    for (int k = 0; k < M; k++) s->work[k] = k;
#pragma acc parallel loop private(s->work[0:M])
    for (int i = 0; i < N; i++) {
        for (int k = 0; k < M; k++) s->work[k] = i + k;
        first[i] = s->work[i % M];
    }
#pragma acc parallel loop gang firstprivate(own.work[2:4], own.shift)
    for (int i = 0; i < N; i++) {
        own.work[2] = own.shift = i;
        second[i] = own.work[2] + own.work[3] + own.shift;
    }
    for (int i = 0; i < N; i++)
        if (first[i] != i + i % M || second[i] != 2 * i + 3) return printf("wrong at %d\n", i), 1;
    if (own.shift != 5 || own.work[2] != 2) return puts("the originals changed"), 1;
}
