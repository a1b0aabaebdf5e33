// The host sets a boundary inside a `copy` region, and the copy at its end puts the old value back.
// expect: check line=11 word=overwrites `u[0]`, which is newer on the host
// expect: check line=17 word=past the end of its allocation of 80 bytes
#include <vector>

int main(int count, char **) {
    std::vector<float> storage(100);
    float *u = storage.data();
    double small[10] = {};

    #pragma acc data copy(u[0:100])
    {
        #pragma acc parallel loop
        for (int i = 1; i < 100; i++) u[i] = i;
        u[0] = 5;
    }
    #pragma acc enter data copyin(small[0:10 + count])
}
