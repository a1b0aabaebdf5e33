#include "support.h"

int **new_rows(int n) {
    int **rows = (int **)malloc(n * sizeof *rows);
    for (int k = 0; k < n; k++) rows[k] = (int *)malloc(2 * sizeof **rows);
    return rows;
}

void add_by_openacc(int n, double *x) {
#pragma acc parallel loop deviceptr(x)
    for (int i = 0; i < n; i++) x[i] += i;
}

void add_by_openmp(int n, double *x) {
#pragma omp target teams distribute parallel for is_device_ptr(x)
    for (int i = 0; i < n; i++) x[i] += i;
}
