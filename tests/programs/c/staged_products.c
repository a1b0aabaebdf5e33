// Matrix products and all-pairs sums, as people write them, go through shared memory and stay right at the edges.
// info: Loop stages a, b in shared memory, for tiles of up to 64 x 128 iterations
// info: Loop stages left, right in shared memory
// info: Loop stages u, v in shared memory
// info: Loop stages p, q in shared memory
// info: Loop stages w, z in shared memory
// info: Loop stages point in shared memory, for tiles of up to 512 iterations
// info: Loop stages charge in shared memory
#include <assert.h>
#include <openacc.h>
#include <stdlib.h>
#include <string.h>

static void plain(int rows, int columns, int steps, const double *a, const double *b, double *c)
{
    #pragma acc parallel loop collapse(2) copyin(a[0:rows*steps], b[0:steps*columns]) copyout(c[0:rows*columns])
    for (int i = 0; i < rows; i++)
        for (int j = 0; j < columns; j++) {
            double sum = 0;
            for (int k = 0; k < steps; k++) sum += a[i * steps + k] * b[k * columns + j];
            c[i * columns + j] = sum;
        }
}

static void named_levels(int rows, int columns, int steps, const double *left, const double *right, double *c)
{
    #pragma acc parallel loop gang copyin(left[0:rows*steps], right[0:steps*columns]) copyout(c[0:rows*columns])
    for (int i = 0; i < rows; i++)
        #pragma acc loop vector
        for (int j = 0; j < columns; j++) {
            double sum = 0;
            #pragma acc loop reduction(+:sum)
            for (int k = 0; k < steps; k++) sum += left[i * steps + k] * right[k * columns + j];
            c[i * columns + j] = sum;
        }
}

static void in_place(int rows, int columns, int steps, const double *u, const double *v, double *c)
{
    #pragma acc parallel loop collapse(2) copyin(u[0:rows*steps], v[0:steps*columns]) copy(c[0:rows*columns])
    for (int i = 0; i < rows; i++)
        for (int j = 0; j < columns; j++)
            for (int k = steps - 1; k >= 0; k--) c[i * columns + j] += u[i * steps + k] * v[k * columns + j];
}

static void first_attempt(int rows, int columns, int steps, const double *p, const double *q, double *c)
{
    #pragma acc kernels copyin(p[0:rows*steps], q[0:steps*columns]) copy(c[0:rows*columns])
    for (int i = 0; i < rows; i++)
        for (int j = 0; j < columns; j++)
            for (int k = 0; k < steps; k++) c[i * columns + j] += p[i * steps + k] * q[k * columns + j];
}

static void row_pointers(int rows, int columns, int steps, const double *a, const double *b, double *c)
{
    const double *w[rows], *z[steps];
    for (int i = 0; i < rows; i++) w[i] = a + i * steps;
    for (int k = 0; k < steps; k++) z[k] = b + k * columns;
    #pragma acc parallel loop collapse(2) copyin(w[0:rows][0:steps], z[0:steps][0:columns]) copyout(c[0:rows*columns])
    for (int i = 0; i < rows; i++)
        for (int j = 0; j < columns; j++) {
            double sum = 0;
            for (int k = 0; k < steps; k++) sum += w[i][k] * z[k][j];
            c[i * columns + j] = sum;
        }
}

static void check_products(int rows, int columns, int steps)
{
    size_t bytes = sizeof(double) * rows * columns;
    double *a = malloc(sizeof *a * rows * steps), *b = malloc(sizeof *b * steps * columns);
    double *c = malloc(bytes), *want = calloc(1, bytes);
    for (int p = 0; p < rows * steps; p++) a[p] = rand() % 19 - 9;
    for (int p = 0; p < steps * columns; p++) b[p] = rand() % 23 - 11;
    for (int i = 0; i < rows; i++)
        for (int k = 0; k < steps; k++)
            for (int j = 0; j < columns; j++) want[i * columns + j] += a[i * steps + k] * b[k * columns + j];
    void (*forms[])(int, int, int, const double *, const double *, double *) =
        {plain, named_levels, in_place, first_attempt, row_pointers};
    for (int form = 0; form < 5; form++) {
        memset(c, 0, bytes);
        forms[form](rows, columns, steps, a, b, c);
        for (int p = 0; p < rows * columns; p++) assert(c[p] == want[p]);
    }
    free(a), free(b), free(c), free(want);
}

typedef struct { float x, y; short weight; float pull; } Point;

static void check_pairs(int n, int others)
{
    Point *point = malloc(n * sizeof *point);
    int *charge = malloc(n * sizeof *charge);
    long total = 0, want = 0;
    for (int i = 0; i < n; i++) point[i] = (Point){rand() % 9, rand() % 7, rand() % 5, 1}, charge[i] = rand() % 11;

    #pragma acc parallel loop copy(point[0:n])
    for (int i = 0; i < n; i++)
        for (int j = 0; j < others; j++) point[i].pull += point[j].weight * (point[j].x - point[i].y);

    #pragma acc parallel loop reduction(+:total) copyin(charge[0:n])
    for (int i = 0; i < n; i++)
        for (int j = 0; j < others; j++) total += charge[i] * charge[j];

    for (int i = 0; i < n; i++) {
        float pull = 1;
        for (int j = 0; j < others; j++)
            pull += point[j].weight * (point[j].x - point[i].y), want += charge[i] * charge[j];
        assert(point[i].pull == pull);
    }
    assert(total == want);
    free(point), free(charge);
}

int main(void)
{
    // A real GPU needs more tiles before it takes the staged forms.
    int is_real = strstr(acc_get_property_string(0, acc_get_device_type(), acc_property_name), "NVIDIA") != 0;
    check_products(is_real ? 2100 : 130, is_real ? 2051 : 131, 19);
    check_products(is_real ? 700 : 64, is_real ? 650 : 70, 37);
    check_products(1, 200, 20);
    check_products(70, 70, 3);
    check_pairs(is_real ? 120001 : 600, 300);
    check_pairs(is_real ? 30001 : 260, 17);
    check_pairs(5, 5);
}
