// A loop over many pointers tests them for overlap from a table, and runs in order if two of them meet.
// info: Loop is parallelizable if
#include <assert.h>

#define EACH(X) X(0) X(1) X(2) X(3) X(4) X(5)
#define PARAMETERS(k) , double *f##k, double *g##k
#define RELAX(k) g##k[i] = f##k[i] + 1;

static void collide(int n EACH(PARAMETERS)) {
    #pragma acc kernels
    for (int i = 0; i < n; i++) { EACH(RELAX) }
}

int main(void) {
    static double a[12][300];
    collide(299, a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10], a[10]);
    assert(a[9][298] == 1 && a[10][298] == 1);
    collide(299, a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[11], a[11] + 1);
    assert(a[11][299] == 299);
}
