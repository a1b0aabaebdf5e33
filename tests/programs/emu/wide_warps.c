// Reductions, broadcasts and tallies are right with 64 lanes in a warp, for teams smaller and larger than that.
// env: GW_EMU_WARP=64
// devices: emu
// unchecked: the checker gives each gang one lane
#include <assert.h>
#include <openacc.h>

enum { ROWS = 70, COLUMNS = 150 };

int main(void) {
    static int a[ROWS][COLUMNS], counts[16];
    for (int lanes = 4; lanes <= 256; lanes *= 2) {
        long total = 0;
        int widest = 0, ticket = 0;
        #pragma acc parallel loop gang worker num_workers(4) vector_length(lanes) copy(ticket) reduction(+: total) reduction(max: widest)
        for (int j = 0; j < ROWS; j++) {
            int row = 0, own;
            #pragma acc atomic capture
            own = ticket++;
            #pragma acc loop vector reduction(+: row) reduction(max: widest)
            for (int i = 0; i < COLUMNS; i++) {
                row += a[j][i] = own + i;
                widest = __pgi_vectoridx() > widest ? __pgi_vectoridx() : widest;
            }
            total += row;
        }
        assert(total == ROWS * COLUMNS * (ROWS + COLUMNS - 2) / 2);
        // Workers share a block only if each has at most one warp.
        assert(lanes < 64 || widest == 63);
    }
    #pragma acc parallel loop collapse(2)
    for (int j = 0; j < ROWS; j++)
        for (int i = 0; i < COLUMNS; i++) {
            #pragma acc atomic
            counts[(a[j][i] - a[j][0]) % 15]++;
        }
    for (int bin = 0; bin < 15; bin++) assert(counts[bin] == ROWS * COLUMNS / 15);
}
