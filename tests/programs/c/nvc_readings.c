// Flags of nvc that change what a program means, and pragmas that it lets pass.
// flags: -acc=sync -gpu=implicitsections -Mflushz -Mdaz -Muchar -Mschar
#include <assert.h>
#include <float.h>
#include <stdlib.h>

int main(void)
{
    volatile float least = FLT_MIN;
    assert(least / 4 == 0 && (char)200 < 0);

    int n = 100, *a = calloc(n, sizeof *a);
#pragma acc enter data copyin(a[n])
#pragma unroll 2
#pragma acc parallel loop collapse(2) present(a[:n]) async(1)
    for (int i = 0; i < n; i += 10)
#pragma acc loop independent
        for (int j = 0; j < 10; j++) a[i + j] = i + j;
    for (int part = 50; part <= n; part += 50) {
#pragma acc update self(a[part]) async(2)
        assert(a[1] == 1 && a[part - 1] == part - 1);
    }
#pragma acc exit data delete(a[n])
    free(a);
}
