// Chains form inside loops over tiles and sweeps that take turns, and outlast what a halo exchange does between them.
// flags: -gpu=nofma
// env: GW_CHAIN_CELLS=2048
// devices: emu nvidia
// unchecked: the checker turns chains off
// info: kept on chip: work
// info: kept on chip: scratch
#include <acc_prof.h>
#include <assert.h>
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
        OVER(1, 1) AT(u, 0, 0) += 0.2 * (AT(work, 1, 0) - AT(work, 0, 0));
        break;
    case 2:
        #pragma acc parallel loop collapse(2) present(u, work) if(on)
        OVER(0, 1) AT(work, 0, 0) = AT(u, 0, 0) - AT(u, 0, -1);
        #pragma acc parallel loop collapse(2) present(u, work) if(on)
        OVER(1, 1) AT(u, 0, 0) += 0.2 * (AT(work, 0, 1) - AT(work, 0, 0));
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
    for (int i = 0; i < n; i++) u[i] = u[n + i] + 0.1 * edge[i];
    #pragma acc update device(u[0:n]) if(on)
}

// Along a line, with a work array that lasts for one call.
static double relax(int cells, const double *u, double *v)
{
    double most = 0, *scratch = malloc(cells * sizeof *scratch);
    #pragma acc data create(scratch[0:cells]) present(u, v) if(on)
    {
        #pragma acc parallel loop if(on)
        for (int p = 0; p < cells; p++) scratch[p] = u[p] - v[p];
        #pragma acc parallel loop reduction(max:most) if(on)
        for (int p = 0; p < cells - 1; p++) v[p] += scratch[p + 1] / 2, most = scratch[p] > most ? scratch[p] : most;
    }
    free(scratch);
    return most;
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
    for (int step = 0; step < STEPS; step++, way = 3 - way) {
        for (int t = 0; t < tiles; t++) sweep(n, way, tile[t].u, tile[t].work);
        for (int t = 0; t < tiles; t++) exchange(n, tile[t].u, tile[t].edge);
        all[ARRAYS * cells + step] = relax(cells, tile->u, tile->v);
    }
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
    // Two in each step, and a few that pay debts.
    assert(2 * STEPS <= passes && passes <= 2 * STEPS + 3);
}
