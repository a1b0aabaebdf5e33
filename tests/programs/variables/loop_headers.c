// Loops end where the serial program's do, and a `simd` loop leaves its variable as that does.
// flags: -mp=gpu
#include <assert.h>
#include <stdint.h>

struct Queue { int count, nodes[256]; };

static _Thread_local int tile = 4;
static int plus_tile(int i) { return i + tile; }
static void push(struct Queue *queue, int node) { queue->nodes[queue->count++] = node; }
static void lower(int *limit) { --*limit; }

int main(void) {
    int a[256] = {0}, i = 0, j = 0;
    #pragma acc data copy(a)
    {
        // There is a no-break space after `pragma`, and one after `parallel`.
        #pragma acc parallel loop
        for (unsigned k = 30; k != (unsigned)-1; k--) a[k] += 1;
        #pragma acc parallel loop
        for (uint8_t k = 250; k != 4; k += 2) a[k] += 10;
    }
    assert(a[0] == 11 && a[3] == 1 && a[4] == 1 && a[30] == 1 && a[31] == 0 && a[254] == 10);

    struct Queue queue = {1, {1}};
    #pragma acc kernels loop copy(queue)
    for (int k = 0; k < queue.count; k++)
        if (queue.nodes[k] < 100) push(&queue, 2 * queue.nodes[k]), push(&queue, 2 * queue.nodes[k] + 1);
    assert(queue.count == 199);
    int limit = 10, trips = 0;
    #pragma acc serial loop copy(limit, trips)
    for (int k = 0; k < limit; k++) lower(&limit), trips++;
    assert(trips == 5);

    tile = 7;
    #pragma acc parallel loop
    for (int k = 0; k < 256; k++) a[k] = tile + plus_tile(k);
    assert(a[5] == 19);
    #pragma acc parallel loop reduction(+:tile)
    for (int k = 0; k < 256; k++) tile += 1;
    assert(tile == 263);

    #pragma omp target map(a)
    {
        #pragma omp simd
        for (i = 0; i < 100; i += 4) a[i] = 1;
        a[200] = i;
        #pragma omp simd collapse(2)
        for (i = 0; i < 3; i++)
            for (j = 9; j > 2; j -= 2) a[100 + 10 * i + j] = 1;
        a[201] = 10 * i + j;
    }
    assert(a[200] == 100 && a[201] == 31);
}
