// Rows that overlap keep their vector loops apart, and large private arrays work side by side in scratch memory.
// info: Each lane keeps to its own column
#include <assert.h>
#include <stdlib.h>
#include <string.h>

static void accumulate(int blocks, int levels, int n, int pitch, long *a, int offload)
{
    #pragma acc parallel loop gang copy(a[0:blocks * 4000]) if(offload)
    for (int b = 0; b < blocks; b++) {
        long *block = a + b * 4000, carried[n], saved[levels][n];
        #pragma acc loop vector
        for (int i = 0; i < n; i++) carried[i] = i;
        for (int k = 0; k < levels; k++) {
            #pragma acc loop vector
            for (int i = 0; i < n; i++) saved[k][i] = carried[i] += block[k * pitch + i] % 7;
        }
        for (int k = 0; k < levels; k++) {
            #pragma acc loop vector
            for (int i = 0; i < n; i++) block[k * pitch + i] = 3 * block[k * pitch + i] % 1000 + saved[levels - 1 - k][i];
        }
    }
}

#pragma acc routine vector
static void smear(int levels, int n, int pitch, long *restrict a)
{
    for (int k = 0; k < levels; k++) {
        #pragma acc loop vector
        for (int i = 0; i < n; i++) a[k * pitch + i] = (3 * a[k * pitch + i] + k) % 1000;
    }
}

static void smooth(int n, int levels, long *a, int offload)
{
    #pragma acc parallel loop copy(a[0:n * levels]) if(offload)
    for (int i = 0; i < n; i++) {
        long up[levels], doubled[levels];
        short small[levels];
        for (int k = 0; k < levels; k++) doubled[k] = 2 * a[k * n + i];
        for (int k = 0; k < levels; k++) up[k] = doubled[k] + (k ? up[k - 1] : 0), small[k] = k + i;
        for (int k = 0; k < levels; k++) a[k * n + i] = up[levels - 1 - k] + small[(3 * k) % levels];
    }
}

// The array's one subscripted access is not its only one.
static void fill_through_pointer(void)
{
    int seen[40];
    #pragma acc parallel loop copyout(seen)
    for (int i = 0; i < 40; i++) {
        int row[40], *p = row;
        do *p = 2 * i;
        while (++p != row + 40);
        seen[i] = row[i];
    }
    for (int i = 0; i < 40; i++) assert(seen[i] == 2 * i);
}

int main(void)
{
    static long got[12000], want[12000];
    for (int i = 0; i < 12000; i++) got[i] = want[i] = i * 37 % 101;
    for (int pitch = 0; pitch <= 150; pitch += 50) {
        accumulate(3, 13, 100, pitch, want, 0), accumulate(3, 13, 100, pitch, got, 1);
        #pragma acc parallel loop gang copy(got)
        for (int b = 0; b < 3; b++) smear(9, 100, pitch, got + b * 4000);
        for (int b = 0; b < 3; b++) smear(9, 100, pitch, want + b * 4000);
        assert(!memcmp(got, want, sizeof got));
    }
    fill_through_pointer();
    smooth(300, 40, want, 0), smooth(300, 40, got, 1);
    assert(!memcmp(got, want, sizeof got));
}
