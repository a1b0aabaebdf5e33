#pragma acc routine seq
double flux(double x, int i);
#pragma acc routine seq
double shifted(double x);

static double stepped(int i) { return 1000 * i; }
static int sweeps;

double (*sweep(double *a, int n))(double, int) {
    const int first = ++sweeps;
#pragma acc parallel loop copy(a[:n])
    for (int i = 0; i < n; i++) a[i] = shifted(flux(a[i], i)) + stepped(first);
    return flux;
}
