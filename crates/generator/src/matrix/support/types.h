#include <stdlib.h>
#ifdef __cplusplus
#include <complex>
#include <vector>
#endif

#define EXTENT 48

struct record {
#ifdef __cplusplus
    int tag = 3;
#else
    int tag;
#endif
    double w[EXTENT];
};

struct pair {
    int first;
    double second;
};

struct holder {
    int tag;
    double *w;
};

int **new_rows(int n);
void add_by_openacc(int n, double *x);
void add_by_openmp(int n, double *x);
