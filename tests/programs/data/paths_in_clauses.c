// Clauses that name only the end of a path: kernels follow the path, and `host_data` knows it by any subscript.
// flags: -mp=gpu
#include <assert.h>
#include <openacc.h>
#include <stdlib.h>

struct grid { double weights[2]; int n; double *u; };
struct model { double dt; struct grid *fine, *levels; };

static void aim(struct grid *grid, int n) { *grid = (struct grid){{1, 2}, n, calloc(n, sizeof(double))}; }

int main(int count, char **words) {
    struct model *m = malloc(sizeof *m);
    *m = (struct model){3, malloc(sizeof(struct grid)), calloc(3, sizeof(struct grid))};
    aim(m->fine, 8);
#pragma acc parallel loop copy(m->fine->u[:8])
    for (int i = 0; i < m->fine->n; i++) m->fine->u[i] = i * m->fine->weights[1] * m->dt;
#pragma omp target teams distribute parallel for map(m->fine->u[:8])
    for (int i = 0; i < 8; i++) m->fine->u[i] += 1;
    assert(m->fine->u[3] == 19);

    double **rows = malloc(3 * sizeof *rows);
    for (int k = 0; k < 3; k++) {
        aim(&m->levels[k], 4 + k), rows[k] = calloc(4, sizeof(double));
#pragma acc enter data copyin(m->levels[k].u[:4 + k], rows[k][:4])
    }
#pragma acc parallel loop gang
    for (int k = 0; k < 3; k++)
        for (int i = 0; i < 4; i++) rows[k][i] = k + i;
#pragma acc parallel loop gang
    for (int k = 0; k < 3; k++)
        for (int i = 0; i < m->levels[k].n; i++) m->levels[k].u[i] = k * i;
    for (int k = 1; k < 3; k++) {
#pragma acc parallel loop
        for (int i = 0; i < m->levels[k - 1].n; i++) m->levels[k].u[i] += m->levels[k - 1].u[i] + rows[k][1];
    }

    for (int k = 0; k < 3; k++) {
        double *own = acc_deviceptr(m->levels[k].u), *row = acc_deviceptr(rows[k]), *other = rows[(k + count) % 3];
#pragma acc host_data use_device(m->levels[k].u, rows[k])
        assert(&m->levels[k].u[1] == own + 1 && rows[k] == row && rows[(k + count) % 3] == other);
#pragma acc exit data copyout(m->levels[k].u[:4 + k], rows[k][:4])
    }
    assert(rows[2][3] == 5 && m->levels[2].u[3] == 14 && m->levels[2].u[5] == 10);
}
