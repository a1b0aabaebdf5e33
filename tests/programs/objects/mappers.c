// Mappers nest, recur, apply to arrays and to variables in no clause, and weaken the map type.
// flags: -mp=gpu
#include <assert.h>
#include <omp.h>
#include <stdlib.h>

typedef struct { int n; double *x; } row;
#pragma omp declare mapper(row r) map(r, r.x[0:r.n])
struct matrix { int count; row *rows; row extra; };
#pragma omp declare mapper(struct matrix m) map(m, m.rows[:m.count])
struct list { int value; struct list *next; };
#pragma omp declare mapper(struct list l) map(l, l.next[0:l.next ? 1 : 0])
struct job { int n; const int *in; int *out; int untouched; };

static row make_row(int n) {
    row r = {n, malloc(n * sizeof(double))};
    for (int i = 0; i < n; i++) r.x[i] = i;
    return r;
}

int main(void) {
    struct matrix m = {300, malloc(300 * sizeof(row)), make_row(3)};
    for (int j = 0; j < m.count; j++) m.rows[j] = make_row(j % 5);
#pragma omp target enter data map(to: m)
#pragma omp target teams distribute parallel for
    for (int j = 0; j < m.count; j++)
        for (int i = 0; i < m.rows[j].n; i++) m.rows[j].x[i] += j + m.extra.x[2];
#pragma omp target update from(m.rows[4:1])
    assert(m.rows[4].x[3] == 9);
#pragma omp target exit data map(from: m)
    assert(m.rows[299].x[3] == 304);
    assert(!omp_get_num_devices() || !omp_target_is_present(m.rows[299].x, 0));

    row r = make_row(8);
#pragma omp target
    r.x[7] *= 2;
    assert(r.x[7] == 14);

    struct list c = {3}, b = {2, &c}, a = {1, &b};
    c.next = &a;
#pragma omp target map(a)
    a.next->next->next->next->value = 20;
    assert(b.value == 20 && c.next == &a);

#pragma omp declare mapper(io : struct job j) map(to: j.n, j.in[0:j.n]) map(from: j.out[0:j.n])
    int in[4] = {1, 2, 3, 4}, out[4];
    struct job job = {4, in, out, 6};
#pragma omp target parallel for map(mapper(io), tofrom: job)
    for (int i = 0; i < job.n; i++) job.out[i] = -job.in[i];
    assert(out[3] == -4 && job.untouched == 6 && job.out == out);
}
