// A mutual recursion that needs more than the usual stack gets it from the environment.
// env: GW_STACK_SIZE=64K
#include <cassert>

static unsigned down(unsigned n);
static unsigned across(unsigned n) { return n ? down(n - 1) * 3 % 1009 + down(0) : 1; }
static unsigned down(unsigned n) { return n ? across(n - 1) * 5 % 1013 + across(0) : 2; }

int main(int count, char **) {
    unsigned found[8];
    #pragma acc parallel loop copyout(found)
    for (int i = 0; i < 8; i++) found[i] = down(700 * count + i);
    for (int i = 0; i < 8; i++) assert(found[i] == down(700 * count + i));
}
