// A member of an archive gets the routines of another, and static names and addresses stay each file's own.
// archive: parts/inlined_sweep.c parts/inlined_flux.c
// info: inlined_sweep.c, with flux in view
#include <assert.h>

double flux(double x, int i);
double (*sweep(double *a, int n))(double, int);
void set_offset(int value);

int main(void) {
    double a[3] = {1, 2, 3};
    assert(sweep(a, 3) == flux);
    assert(a[0] == 1008 && a[1] == 1019 && a[2] == 1111);
    set_offset(0);
    sweep(a, 1);
    assert(a[0] == 4017);
}
