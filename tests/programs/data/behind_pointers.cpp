// Vectors and members that a construct reaches through a pointer to their owner.
#include <cstdio>
#include <functional>
#include <vector>

constexpr int n = 100;
struct Mesh {
    std::vector<double> u = std::vector<double>(n, 1);
};
struct Grid {
    double *v;
};

static void add_through_alias(std::vector<double> &v) {
    std::vector<double> *p = &v;
    #pragma acc parallel loop copy(v)
    for (int i = 0; i < n; i++) (*p)[i] = v[i] + i;
}

static void scale(Mesh *g) {
    #pragma acc parallel loop copyin(g[0:1])
    for (int i = 0; i < n; i++) g->u[i] *= 2;
}

static void shift(Grid *g) {
    #pragma acc parallel loop copy(g->v[0:n])
    for (int i = 0; i < n; i++) g->v[i] += 3;
}

static void negate(double *x) {
    #pragma acc parallel loop deviceptr(x)
    for (int i = 0; i < n; i++) x[i] = -x[i];
}

struct Table {
    double entries[n] = {4};
    void flip() {
        #pragma acc data copy(entries)
        #pragma acc host_data use_device(entries)
        negate(entries);
    }
};

static double spare[n] = {6};

// Each lambda is inside `host_data`, whenever it runs.
static void negate_in_lambdas(Grid *g, Table &table) {
    std::function<void()> later;
    #pragma acc data copy(g->v[0:n], table.entries, spare)
    {
        #pragma acc host_data use_device(g->v, table.entries, spare)
        {
            [=] { negate(g->v); }();
            [&](auto) { [&] { negate(table.entries), negate(spare); }(); }(0);
            later = [&] {
                #pragma acc wait
                negate(g->v);
            };
        }
        later();
    }
}

int main() {
    Table table;
    table.flip();
    if (table.entries[0] != -4) return std::puts("the table is wrong"), 1;

    Mesh mesh;
    Grid grid{mesh.u.data()};
    add_through_alias(mesh.u);
    scale(&mesh);
    shift(&grid);
    negate_in_lambdas(&grid, table);
    if (table.entries[0] != 4 || spare[0] != -6) return std::puts("a lambda is wrong"), 1;
    for (int i = 0; i < n; i++)
        if (mesh.u[i] != 2 * (1 + i) + 3) return std::printf("wrong at %d\n", i), 1;
}
