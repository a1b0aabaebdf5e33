// Loops that run in parts, for aligned stores, long sums or unrolling, do each iteration once at every length.
// info: Stores are aligned for SIMD in long loops
// info: Short inner loops that only compute are unrolled
#include <assert.h>

enum { ROOM = 2200 };
static float data[ROOM];

static void sweep_from(int first, int count)
{
    for (int i = 0; i < ROOM; i++) data[i] = i;
#pragma acc parallel loop copy(data)
    for (int i = first; i < first + count; i++) data[i] += 1;
    for (int i = 0; i < ROOM; i++) assert(data[i] == i + (i >= first && i < first + count));
}

static void sum_rows(int length)
{
    long sums[3];
    for (int i = 0; i < ROOM; i++) data[i] = i;
#pragma acc parallel loop gang copyin(data) copyout(sums)
    for (int row = 0; row < 3; row++) {
        long sum = 0;
#pragma acc loop vector reduction(+:sum)
        for (int i = 0; i < length; i++) sum += (long)data[row + i];
        sums[row] = sum;
    }
    for (int row = 0; row < 3; row++) assert(sums[row] == (long)length * (length - 1) / 2 + row * length);
}

static void count_halvings(int most)
{
    int counts[20];
#pragma acc parallel loop copyout(counts)
    for (int i = 0; i < 20; i++) {
        int steps = 0;
        for (double x = 1 << i; steps < most && x > 1; steps++) x *= 0.5;
        counts[i] = steps;
    }
    for (int i = 0; i < 20; i++) assert(counts[i] == (i < most ? i : most));
}

static void reverse_in_tiles(int count, unsigned width)
{
#pragma acc parallel loop gang copyout(data[0:count])
    for (int tile = count / 8 * 8; tile >= 0; tile += -width) {
#pragma acc loop vector
        for (int i = tile; i < tile + 8 && i < count; i++) data[i] = i;
    }
    float reversed[ROOM];
#pragma acc parallel loop copyin(data[0:count]) copyout(reversed[0:count])
    for (int i = 0, j = count - 1; i < count; i++, j--) reversed[j] = data[i];
    for (int i = 0; i < count; i++) assert(reversed[i] == count - 1 - i);
}

int main(void)
{
    reverse_in_tiles(21, 8);
    for (int each = 0; each < 10; each++) sweep_from(each, 508 + each * each), count_halvings(each);
    for (int length = 255; length < 2100; length += length % 256 == 1 ? 254 : 1) sum_rows(length);
}
