// A boundary row that no kernel writes is in its place for another thread, which looks while the sweeps run.
// flags: -pthread
#include <assert.h>
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

enum { ROWS = 24, COLUMNS = 64 };
static int now[ROWS][COLUMNS], next[ROWS][COLUMNS];
static atomic_int stage;

static void sweep(int count) {
    for (int round = 0; round < count; round++) {
        #pragma acc parallel loop collapse(2) present(now, next)
        for (int j = 1; j < ROWS - 1; j++)
            for (int i = 1; i < COLUMNS - 1; i++) next[j][i] = (now[j - 1][i] + now[j + 1][i]) / 2;
        #pragma acc parallel loop collapse(2) present(now, next)
        for (int j = 1; j < ROWS - 1; j++)
            for (int i = 1; i < COLUMNS - 1; i++) now[j][i] = next[j][i];
    }
}

static void *watch(void *unused) {
    while (stage == 0) {}
    usleep(10000);
    do {
        #pragma acc update self(now[0][0:COLUMNS])
        assert(now[0][0] == 100);
    } while (stage == 1);
    return unused;
}

int main(void) {
    pthread_t watcher;
    for (int i = 0; i < COLUMNS; i++) now[0][i] = 100;
    #pragma acc data copyin(now, next)
    {
        pthread_create(&watcher, 0, watch, 0);
        stage = 1;
        sweep(200);
        stage = 2;
        pthread_join(watcher, 0);
    }
}
