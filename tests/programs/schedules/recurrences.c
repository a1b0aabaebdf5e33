// Sequential loops that load ahead or move rows through shared memory keep their order, even where arrays overlap.
// info: steps ahead
// info: Loop transposes
#include <assert.h>
#include <string.h>
enum { ROOM = 30000 };
static unsigned got[ROOM], want[ROOM];

static void along_rows(int rows, int n, int pitch, const unsigned *from, unsigned *to, int offload)
{
    #pragma acc parallel loop if(offload)
    for (int r = 0; r < rows; r++) {
        for (int i = 1; i < n; i++) to[r * pitch + i] = 3 * to[r * pitch + i - 1] + from[r * pitch + i];
        for (int i = n - 3; i >= 0; i--) to[r * pitch + i] -= 5 * to[r * pitch + i + 2];
    }
}

static void down_columns(int columns, int n, const unsigned *from, unsigned *to, int offload)
{
    #pragma acc parallel loop if(offload)
    for (int c = 0; c < columns; c++) {
        unsigned running = c;
        for (int i = 0; i < n; i++) to[i * columns + c] = running = 7 * running + from[i * columns + c];
    }
}

static void ragged(int rows, const unsigned *restrict from, unsigned *restrict to, int offload)
{
    #pragma acc parallel loop if(offload)
    for (int r = 0; r < rows; r++) {
        unsigned hash = 1;
        for (int i = 0; i < from[r] % 11; i++) hash = 31 * hash + from[from[r + i] % 1000];
        to[r] = hash;
    }
}

#define BOTH(call, from, to, ...)                                                                                      \
    call(__VA_ARGS__, want + from, want + to, 0);                                                                      \
    _Pragma("acc data copy(got)") call(__VA_ARGS__, got + from, got + to, 1);                                          \
    assert(!memcmp(got, want, sizeof got))

int main(void)
{
    for (int i = 0; i < ROOM; i++) got[i] = want[i] = i * 2654435761u >> 7;
    for (int n = 1; n < 110; n += 27) {
        BOTH(along_rows, 15000, n % 8, 100, n, 117);
        BOTH(along_rows, 3, 3, 64, n, 120);
        BOTH(along_rows, 0, 2, 70, n, 120);
        for (int lag = 0; lag < 12; lag += 3) { BOTH(down_columns, 0, lag * 50, 50, n); }
        BOTH(down_columns, 100, 0, 50, n);
    }
    BOTH(ragged, 0, 5000, 900);
}
