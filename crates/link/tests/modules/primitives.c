int thread_index(int) __asm__("gw.thread_index");
int grid_size(int) __asm__("gw.grid_size");
void block_barrier(void) __asm__("gw.block_barrier");
void warp_barrier(long) __asm__("gw.warp_barrier");
int shuffle(long, int, int) __asm__("gw.shuffle");

typedef struct { long index; float *floats; double *reals; int *counts; } Parameters;
static float stage[128] __attribute__((section("gw.shared")));
extern float scale;

static float exchange(float *restrict slot) {
    *slot = 1;
    warp_barrier(-1);
    return *slot;
}

void kernel(const Parameters *p) {
    int lane = thread_index(0) + p->index;
    stage[lane] = p->floats[lane] * scale;
    block_barrier();
    __atomic_fetch_add(p->reals, stage[1], __ATOMIC_RELAXED);
    __atomic_fetch_add(p->floats, 2, __ATOMIC_RELAXED);
    __atomic_fetch_add(p->counts, shuffle(-1, lane, grid_size(1)), __ATOMIC_RELAXED);
    p->floats[1] = exchange(p->floats + lane);
}
