/* Calls the runtime as compiled code does. The argument names the case to run. */
#include "abi.h"
#include <assert.h>
#include <dlfcn.h>
#include <openacc.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct { Header header; long n; int *a; long *sum; } Parameters;
static const Site site = {"user.c", "main", "parallel loop", 12, 14}, other_site = {"user.c", "main", "data", 5, 20};

/* a[i] += 1 and sum += a[i], for each kind of device. The mock driver finds its kernel by name. */
static void add(Parameters *p, long first, long step, int is_emulated) {
    for (long i = first; i < p->n; i += step) {
        int *element = is_emulated ? __gw_emu_access(&p->a[i], sizeof(int), &(Access){"user.c", 13, 3}) : &p->a[i];
        __atomic_fetch_add(is_emulated ? (long *)__gw_emu_backing(p->sum) : p->sum, ++*element, __ATOMIC_RELAXED);
    }
}
void add_gpu(Parameters *p) { add(p, 0, 1, 0); }
static void add_gang(Parameters *p, const Gang *gang) { add(p, gang->index[0], gang->count[0], 0); }
static void add_lane(Parameters *p) {
    const uint32_t *at = __gw_emu_position();
    add(p, at[6] * at[3] + at[0], at[9] * at[3], 1);
}

/* Sums the lanes' numbers by shuffles and shared memory. With n of 1 or 2, lane 5 skips a shuffle or the barrier. */
static void reduce_lane(Parameters *p) {
    uint32_t lane = __gw_emu_position()[0], value = lane, *warps = __gw_emu_shared();
    if (lane == 5 && p->n == 1) return;
    for (int distance = 16; distance; distance /= 2) value += __gw_emu_shuffle(~0u, value, lane % 32 ^ distance);
    warps[lane / 32] = value;
    if (lane == 5 && p->n == 2) return;
    __gw_emu_block_barrier();
    if (lane == 0) *(long *)__gw_emu_backing(p->sum) += warps[0] + warps[1] + warps[2] + warps[3];
}

static const EmuKernel emu[] = {{"add_gpu", add_lane, 0, 0}, {"reduce_gpu", reduce_lane, 16, 0}};
static const Image image = {"ptx", {0}, emu, 2};
static const Kernel adds = {&site, "add_gpu", &image, add_gang, 0, sizeof(Parameters), 5, 5, 0, 1, 1, 4, 128};
static const Kernel reduces = {&site, "reduce_gpu", &image, 0, 0, sizeof(Parameters), 5, 5, 0, 1, 1, 0, 128};

static void run(const Kernel *kernel, int action, int *a, long mapped, long n, long *sum, int queue) {
    Dimension shape = {0, mapped, sizeof *a};
    Item items[] = {{&(Clause){"a[0:n]", action}, a, 0, &shape, 1}, {&(Clause){"sum", COPY, RESULT}, sum, 0, 0, 0, 8}};
    void *scope = __gw_enter(&site, items, 2, queue, COMPUTE);
    Launch launch = {{ABSENT, ABSENT, ABSENT}, ABSENT, ABSENT, {n, ABSENT, ABSENT}, 0, 0, n, 8 * n, {16}, 16};
    __gw_launch(scope, kernel, &(Parameters){.n = n, .a = items[0].device, .sum = items[1].device}, &launch);
    __gw_exit(scope);
}

static int *counting(long n) {
    int *a = malloc(n * sizeof *a);
    for (long i = 0; i < n; i++) a[i] = i;
    return a;
}

static void *check_kernel(void *length) {
    long n = (long)length, sum = 7;
    int *a = counting(n);
    run(&adds, COPY, a, n, n, &sum, SYNC);
    assert(sum == 7 + n * (n + 1) / 2);
    for (long i = 0; i < n; i++) assert(a[i] == i + 1);
    free(a);
    return 0;
}

static void kernels(void) {
    pthread_t threads[4];
    for (long n = 0; n < 3000000; n = 11 * n + 1) check_kernel((void *)n);
    for (int t = 0; t < 4; t++) pthread_create(&threads[t], 0, check_kernel, (void *)700001);
    for (int t = 0; t < 4; t++) pthread_join(threads[t], 0);
}

static void after_fork(void) {
    int status;
    check_kernel((void *)100000);
    if (fork() == 0) check_kernel((void *)100000), _exit(0);
    assert(wait(&status) > 0 && status == 0);
}

/* Each construct uploads what the one before it has yet to download, on its own queue or on another. */
static void queue_order(void) {
    for (long n = 3; n < 6000000; n *= 11) {
        long sum = 0;
        int *a = counting(n);
        run(&adds, COPY, a, n, n, &sum, 1);
        run(&adds, COPY, a, n, n, &sum, 1);
        acc_wait_async(1, 2);
        run(&adds, COPY, a, n, n, &sum, 2);
        assert(a[0] == 0 && sum == 0);
        while (!acc_async_test(2)) {}
        assert(sum == 3 * n * (n + 3) / 2 && !acc_is_present(a, 4));
        for (long i = 0; i < n; i++) assert(a[i] == i + 3);
        free(a);
    }
}

/* A program that has asked for a queue's stream may wait for that alone, for downloads before and after it asked. */
static void exposed_stream(void) {
    int (*synchronize)(void *) = dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuStreamSynchronize");
    long sum = 0;
    int *a = counting(1000);
    for (int round = 1; round <= 2; round++) {
        run(&adds, COPY, a, 1000, 1000, &sum, 1);
        synchronize(acc_get_cuda_stream(1));
        assert(a[999] == 999 + round);
    }
    void *stream = acc_get_cuda_stream(1);
    run(&adds, COPY, a, 1000, 1000, &sum, 1);
    synchronize(stream);
    assert(a[999] == 1002);
}

/* More small uploads than a queue has buffers, each from memory that changes at once. */
static void uploads_read_at_once(void) {
    enum { N = 50000, ROUNDS = 10 };
    int *a = counting(N), *device = acc_malloc(ROUNDS * N * sizeof *a);
    for (int round = 0; round < ROUNDS; round++, a[N - 1]++) acc_memcpy_to_device_async(device + round * N, a, N * sizeof *a, 1);
    acc_wait(1);
    for (int round = 0; round < ROUNDS; round++) {
        acc_memcpy_from_device(a, device + round * N, N * sizeof *a);
        assert(a[1] == 1 && a[N - 1] == N - 1 + round);
    }
}

static void sections(void) {
    static int grid[700][2000];
    Dimension shape[] = {{1, 600, sizeof grid[0]}, {2, 1500, sizeof(int)}};
    Item part = {&(Clause){"grid[1:600][2:1500]", UPDATE_SELF}, grid, 0, shape, 2};
    for (int queue = SYNC; queue <= 1; queue += 3) {
        for (int i = 0; i < 700 * 2000; i++) grid[i / 2000][i % 2000] = i;
        acc_copyin(grid, sizeof grid);
        memset(grid, 0, sizeof grid);
        __gw_update(&site, &part, 1, queue);
        acc_delete(grid, sizeof grid);
        for (int y = 0; y < 700; y++)
            for (int x = 0; x < 2000; x++) assert(grid[y][x] == (y >= 1 && y < 601 && x >= 2 && x < 1502 ? y * 2000 + x : 0));
    }
}

static void pointers(void) {
    int *first = counting(8), *rows[] = {first, 0, counting(8)}, *seen[3];
    Dimension shape[] = {{0, 3, sizeof(int *), 1}, {2, 4, sizeof(int)}};
    Item item = {&(Clause){"rows[0:3][2:4]", COPY}, rows, 0, shape, 2};
    void *scope = __gw_enter(&site, &item, 1, SYNC, 0);
    acc_update_device(rows, sizeof rows);
    acc_update_self(rows, sizeof rows);
    acc_memcpy_from_device(seen, item.device, sizeof seen);
    assert(rows[0] == first && seen[0] + 2 == acc_deviceptr(first + 2) && !seen[1] && !acc_is_present(first, 4));
    acc_memcpy_to_device(seen[2] + 5, &(int){99}, sizeof(int));
    __gw_exit(scope);
    assert(rows[0] == first && rows[2][5] == 99 && rows[2][4] == 4 && !acc_is_present(first + 2, 4));
}

static void named_twice(void) {
    int *a = counting(8);
    Item items[] = {{&(Clause){"a[2:6]", COPYOUT}, a + 2, 0, 0, 0, 24}, {&(Clause){"a[0:4]", COPYIN}, a, 0, 0, 0, 16}};
    void *scope = __gw_enter(&site, items, 2, SYNC, 0);
    acc_memcpy_device((int *)items[1].device + 4, items[1].device, 16);
    __gw_exit(scope);
    assert(!memcmp(a, (int[]){0, 1, 2, 3, 0, 1, 2, 3}, 32));
}

static void allocatable(void) {
    static struct { int *base; long element; int version; char rank, type, attribute, extra; long lower, extent, stride; }
        table = {0, 4, 0, 1, 9, 2}, seen;
    Clause create = {"table", CREATE, DESCRIPTOR_SHAPE | DESCRIPTOR_HANDLE};
    __gw_declare(&site, &(Item){&create, 0, &table, &table}, 1);
    int *storage = counting(50);
    for (long extent = 50; extent > 0; extent -= 20) {
        table.base = storage, table.extent = extent, table.stride = 4;
        assert(acc_is_present(storage, 4 * extent) && !acc_is_present(storage, 4 * extent + 1));
        acc_memcpy_from_device(&seen, acc_deviceptr(&table), sizeof seen);
        assert(seen.base == acc_deviceptr(storage) && seen.extent == extent);
    }
    table.base = 0;
    assert(!acc_is_present(storage, 4));
}

static void two_devices(void) {
    int a = 5, b = 0;
    assert(acc_get_num_devices(acc_device_not_host) == 2);
    acc_copyin(&a, sizeof a);
    acc_set_device_num(1, acc_device_nvidia);
    assert(!acc_is_present(&a, sizeof a));
    acc_create(&b, sizeof b);
    acc_memcpy_d2d(&b, &a, sizeof a, 1, 0);
    acc_copyout(&b, sizeof b);
    assert(b == 5);
}

static void *of_mock(const char *name) { return dlsym(dlopen("libcuda.so.1", RTLD_NOW), name); }

/* Gives a queue kernels that it may hold back, the nth of which has n iterations. */
static void launch_many(int *a, long count, long *device_sum, int queue) {
    for (long n = 1; n <= count; n++) {
        Item item = {&(Clause){"a", PRESENT}, a, 0, 0, 0, count * sizeof *a};
        void *scope = __gw_enter(&site, &item, 1, queue, COMPUTE | DEFER_ALL);
        Launch launch = {{ABSENT, ABSENT, ABSENT}, ABSENT, ABSENT, {n, ABSENT, ABSENT}};
        __gw_launch(scope, &adds, &(Parameters){.n = n, .a = item.device, .sum = device_sum}, &launch);
        __gw_exit(scope);
    }
}

/* The graph has a long run of launches, and a construct with device memory and copies of its own. */
static void captured(void) {
    enum { N = 300, LARGE = 1 << 20 };
    void (*capture)(void *) = of_mock("mock_capture"), (*replay)(void *) = of_mock("mock_replay");
    int *a = calloc(N, sizeof *a), *b = counting(LARGE), *other = counting(LARGE);
    long sum = 0, unused = 0, *device_sum = acc_copyin(&unused, sizeof unused);
    acc_copyin(a, N * sizeof *a);
    void *stream = acc_get_cuda_stream(1);
    capture(stream);
    launch_many(a, N, device_sum, 1);
    run(&adds, COPY, b, LARGE, 3, &sum, 1);
    capture(0);
    acc_copyin_async(other, LARGE * sizeof *other, 1);
    replay(stream), replay(stream);
    acc_wait(1);
    acc_copyout(a, N * sizeof *a), acc_copyout(other, LARGE * sizeof *other);
    assert(a[0] == 2 * N && b[1] == 3 && sum == 6 + 9 && other[1] == 1);
}

/* A reset acts as `shutdown`, and what it has freed may be freed again. The last leaves a queue busy. */
static void resets(void) {
    long sum = 0;
    int *a = counting(100);
    for (int round = 1; round <= 3; round++) {
        void *own = acc_malloc(1 << 22);
        assert(!acc_is_present(a, sizeof *a));
        run(&adds, COPY, a, 100, 100, &sum, 1);
        acc_wait(1);
        assert(a[0] == round);
        acc_copyin(a, 100 * sizeof *a);
        run(&adds, PRESENT, a, 100, 100, &sum, 1);
        ((void (*)(void))of_mock("mock_reset"))();
        if (round == 1) acc_delete(a, 100 * sizeof *a), acc_free(own);
    }
}

/* The handler is registered before the driver's own, and the destructor comes after that. */
static int *left_mapped;
static void use_gpu_at_exit(void) { check_kernel((void *)100); }
__attribute__((destructor)) static void delete_at_the_very_end(void) {
    if (left_mapped) acc_wait_all(), acc_delete(left_mapped, sizeof(int));
    if (left_mapped && *left_mapped) check_kernel((void *)100);
}
static void end_with(int launches_late) {
    atexit(use_gpu_at_exit);
    *(left_mapped = counting(1)) = launches_late;
    acc_copyin(left_mapped, sizeof(int));
}

/* The mock's device memory can be read, which shows what has run. Each launch has a length of its own. */
static void batches(void) {
    enum { N = 500 };
    int *a = calloc(N, sizeof *a), *graphs = of_mock("mock_graph_launches");
    long sum = 0;
    int *device_a = acc_copyin(a, N * sizeof *a);
    long *device_sum = acc_copyin(&sum, sizeof sum);
    for (int round = 1, queue = SYNC; round <= 2; round++, queue = 3) {
        launch_many(a, N, device_sum, queue);
        assert(*graphs >= 10 * round && device_a[0] == (round - 1) * N);
        if (queue == SYNC) assert(__gw_touch(&sum, sizeof sum, 0) && !__gw_touch(0, -1, 1));
        else acc_wait(queue);
        for (int i = 0; i < N; i++) assert(device_a[i] == round * (N - i));
    }
}

/* Pauses let the profiler learn how long the kernel takes, after which neighbours share their stamps. */
static void unbroken_runs(void) {
    int *a = counting(8);
    long sum = 0, *device_sum = acc_copyin(&sum, sizeof sum);
    acc_copyin(a, 8 * sizeof *a);
    for (int launches = 1; launches <= 20; launches++) {
        Item item = {&(Clause){"a", PRESENT}, a, 0, 0, 0, 8 * sizeof *a};
        void *scope = __gw_enter(&site, &item, 1, SYNC, COMPUTE | DEFER_ALL);
        Launch launch = {{ABSENT, ABSENT, ABSENT}, ABSENT, ABSENT, {8, ABSENT, ABSENT}};
        __gw_launch(scope, &adds, &(Parameters){.n = 8, .a = item.device, .sum = device_sum}, &launch);
        __gw_exit(scope);
        if (launches % 5 == 0) __gw_touch(0, -1, 1), usleep(20000);
    }
}

int main(int argc, char **argv) {
    long sum = 0;
    int *a = counting(100);
#define CASE(name, statement) if (!strcmp(argv[1], #name)) { statement; return 0; }
#define FUNCTION(name) CASE(name, name())
    FUNCTION(kernels) FUNCTION(after_fork) FUNCTION(queue_order) FUNCTION(sections) FUNCTION(pointers)
    FUNCTION(named_twice) FUNCTION(allocatable) FUNCTION(two_devices) FUNCTION(batches)
    FUNCTION(exposed_stream) FUNCTION(uploads_read_at_once) FUNCTION(unbroken_runs)
    FUNCTION(captured) FUNCTION(resets)
    CASE(exit_handlers, end_with(0))
    CASE(launch_after_the_driver, end_with(1))
    CASE(one_gpu, assert(acc_get_num_devices(acc_device_nvidia) == 1 && acc_get_current_cuda_device() == (void *)1))
    CASE(count_gpus, acc_get_num_devices(acc_device_nvidia))
    CASE(one_kernel, run(&adds, COPY, a, 100, 100, &sum, SYNC))
    CASE(barriers, run(&reduces, COPY, a, 0, 300, &sum, SYNC); assert(sum == 3 * 127 * 64))
    CASE(divergent_shuffle, run(&reduces, COPY, a, 0, 1, &sum, SYNC))
    CASE(divergent_barrier, run(&reduces, COPY, a, 0, 2, &sum, SYNC))
    CASE(overrun, run(&adds, COPY, a, 99, 100, &sum, SYNC))
    CASE(host_address, run(&adds, COPY, a, 0, 100, &sum, SYNC))
    CASE(unawaited_fault, run(&adds, COPY, a, 0, 100, &sum, 1))
    CASE(absent, run(&adds, PRESENT, a, 100, 100, &sum, SYNC))
    __gw_enter(&other_site, &(Item){&(Clause){"a[0:50]", COPYIN}, a, 0, 0, 0, 200}, 1, SYNC, 0);
    CASE(partly_present, run(&adds, COPY, a, 100, 100, &sum, SYNC))
    CASE(out_of_memory, run(&adds, CREATE, a + 50, 1L << 40, 0, &sum, SYNC))
    return 2;
}
