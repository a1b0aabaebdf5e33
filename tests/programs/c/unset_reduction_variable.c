// A reduction into a local that nothing has set draws a warning. Any other does not.
// expect: warning line=13 word=forgotten
// no-info: `set_in_kernel` has no value
// no-info: `set_by_call` has no value
// no-info: `set_later` has no value
#include <assert.h>
#define HUNDRED for (int i = 1; i <= 100; i++)
static void set(int *number) { *number = 7; }

int main(void)
{
    int forgotten, set_in_kernel, set_by_call, set_later;
    #pragma acc parallel loop reduction(+:forgotten)
    HUNDRED forgotten += i;

    set(&set_by_call);
    #pragma acc kernels
    set_in_kernel = 3;
    #pragma acc parallel loop reduction(+:set_in_kernel, set_by_call)
    HUNDRED set_in_kernel += i, set_by_call += i;
    assert(set_in_kernel == 5053 && set_by_call == 5057);

    for (int round = 0; round < 2; round++) {
        if (round == 1) {
            #pragma acc parallel loop reduction(+:set_later)
            HUNDRED set_later += i;
            assert(set_later == 5051);
        }
        set_later = 1;
    }
}
