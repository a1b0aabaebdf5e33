// One run reports each of these once, though the program goes on to fail its own test.
// expect: check line=19 word=newer on the host
// expect: check line=21 word=never written
// expect: check line=23 word=race
// expect: check line=25 word=outside the section
// expect: check line=26 word=newer on the device
// output: aborted after the faults above
#include <assert.h>

int main(void) {
    static double stale[64], unset[64], raced[64], part[64], out[64];
    double sum = 0;
    #pragma acc data copyin(stale, raced, part[0:32]) create(unset, out)
    for (int step = 0; step < 3; step++) {
        stale[3] += 1;
        #pragma acc parallel loop
        for (int i = 0; i < 64; i++) raced[i] = i;
        #pragma acc parallel loop
        for (int i = 0; i < 64; i++) out[i] = stale[i];
        #pragma acc parallel loop
        for (int i = 0; i < 64; i++) out[i] += unset[i];
        #pragma acc parallel loop
        for (int i = 1; i < 64; i++) raced[i] += raced[i - 1];
        #pragma acc parallel loop present(part[0:32])
        for (int i = 0; i < 33; i++) out[i] += part[i];
        sum += out[1];
    }
    assert(sum > 0);
}
