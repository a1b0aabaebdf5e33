// Chains form inside loops over tiles and sweeps that take turns, and outlast what a halo exchange does between them.
// env: GW_CHAIN_CELLS=2048
// devices: emu nvidia
// unchecked: the checker turns chains off
// info: kept on chip: work
// info: kept on chip: scratch
#include <acc_prof.h>
#include <assert.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { STEPS = 10, ARRAYS = 4 };
int on, n = 70, tiles = 1;
struct Tile { double *u, *v, *work, *edge; } *tile;
static int passes;
#define AT(a, di, dj) a[(j + (dj)) * n + i + (di)]
#define OVER(rows, columns) for (int j = 1; j < n - (rows); j++) for (int i = 1; i < n - (columns); i++)

static void count(acc_prof_info *about, acc_event_info *event, acc_api_info *api)
{
    passes += strstr(event->launch_event.kernel_name, "_chain_") != 0;
}

// Its two ways use other cells of one work array.
static void sweep(int n, int way, double *u, double *work)
{
    switch (way) {
    case 1:
        #pragma acc parallel loop collapse(2) present(u, work) if(on)
        OVER(1, 0) AT(work, 0, 0) = AT(u, 0, 0) - AT(u, -1, 0);
        #pragma acc wait
        #pragma acc parallel loop collapse(2) present(u, work) if(on)
        OVER(1, 1) AT(u, 0, 0) += 0.25 * (AT(work, 1, 0) - AT(work, 0, 0));
        break;
    case 2:
        #pragma acc parallel loop collapse(2) present(u, work) if(on)
        OVER(0, 1) AT(work, 0, 0) = AT(u, 0, 0) - AT(u, 0, -1);
        #pragma acc parallel loop collapse(2) present(u, work) if(on)
        OVER(1, 1) AT(u, 0, 0) += 0.25 * (AT(work, 0, 1) - AT(work, 0, 0));
    }
}

// Through a buffer whose device address the program has, and through the host's copy of the array.
static void exchange(int n, double *u, double *edge)
{
    #pragma acc parallel loop present(u, edge) async(1) if(on)
    for (int j = 0; j < n; j++) edge[j] = u[j * n + n - 2];
    #pragma acc wait
    #pragma acc host_data use_device(edge) if(on)
    assert(edge);
    #pragma acc update self(edge[0:n], u[n:n]) if(on)
    for (int i = 0; i < n; i++) u[i] = u[n + i] + 0.125 * edge[i];
    #pragma acc update device(u[0:n]) if(on)
}

// With a work array that lasts for one call.
static void relax(int n, const double *u, double *v)
{
    double *scratch = malloc(n * n * sizeof *scratch);
    #pragma acc data create(scratch[0:n * n]) present(u, v) if(on)
    {
        #pragma acc parallel loop collapse(2) if(on)
        OVER(0, 0) AT(scratch, 0, 0) = AT(u, 0, 0) - AT(v, 0, 0);
        #pragma acc parallel loop collapse(2) if(on)
        OVER(1, 1) AT(v, 0, 0) += AT(scratch, 1, 1) / 2;
    }
    free(scratch);
}

static void along_a_line(int cells, double *u, double *v, double *largest)
{
    for (int step = 0; step < STEPS; step++) {
        double most = 0;
        #pragma acc parallel loop present(u, v) if(on)
        for (int p = 1; p < cells - 1; p++) v[p] = (u[p - 1] + u[p + 1]) / 2;
        #pragma acc parallel loop present(u, v) reduction(max:most) if(on)
        for (int p = 1; p < cells - 1; p++) most = fmax(most, v[p] - u[p]), u[p] = v[p];
        largest[step] = most;
    }
}

static double *simulate(void)
{
    int cells = n * n, way = 1;
    double *all = malloc((ARRAYS * cells + STEPS) * sizeof *all);
    for (int p = 0; p < ARRAYS * cells; p++) all[p] = p * 7919 % 1009;
    for (double *a = all; a < all + ARRAYS * cells; a += cells) {
        #pragma acc enter data copyin(a[0:cells]) if(on)
    }
    *tile = (struct Tile){all, all + cells, all + 2 * cells, all + 3 * cells};
    along_a_line(cells, tile->u, tile->v, all + ARRAYS * cells);
    #pragma acc update self(all[cells:cells]) if(on)
    assert(!on || passes > 0);
    passes = 0;
    for (int step = 0; step < STEPS; step++, way = 3 - way) {
        for (int t = 0; t < tiles; t++) sweep(n, way, tile[t].u, tile[t].work);
        for (int t = 0; t < tiles; t++) exchange(n, tile[t].u, tile[t].edge);
        relax(n, tile->u, tile->v);
    }
    // Two in each step, and a few that pay debts.
    assert(!on || 2 * STEPS <= passes && passes <= 2 * STEPS + 2);
    for (double *a = all; a < all + ARRAYS * cells; a += cells) {
        #pragma acc exit data copyout(a[0:cells]) if(on)
    }
    return all;
}

int main(void)
{
    tile = malloc(tiles * sizeof *tile);
    double *wanted = simulate();
    on = 1;
    acc_prof_register(acc_ev_enqueue_launch_end, count, acc_reg);
    assert(!memcmp(simulate(), wanted, (ARRAYS * n * n + STEPS) * sizeof *wanted));
}
