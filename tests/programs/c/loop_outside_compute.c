// A loop directive that is directly in a data construct leaves the loop to the host.
// expect: warning line=12 word=compute
#include <assert.h>

int main(void)
{
    int a[8] = {0}, b[8] = {0};
#pragma acc data copy(a)
    {
#pragma acc parallel loop
        for (int i = 0; i < 8; i++) a[i] = i;
#pragma acc loop independent
        for (int i = 0; i < 8; i++) b[i] = 2 * i;
    }
    assert(a[7] == 7 && b[7] == 14);
}
