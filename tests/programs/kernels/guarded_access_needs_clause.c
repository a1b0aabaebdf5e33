// A guard that is not linear gives no bounds: the elements that the guard skips may not exist.
// no-info: implicit copy(y
// expect: run line=10 word=copy(y
// devices: emu
#include <stdlib.h>
static void clear(int n, int valid, double *y)
{
    #pragma acc kernels
    for (int i = 0; i < n; i++)
        if (i * i < valid) y[i] = 0;
}

int main(void)
{
    clear(1 << 15, 4, malloc(4 * sizeof(double)));
    return 0;
}
