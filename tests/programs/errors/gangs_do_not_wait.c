// A `parallel` construct has no barrier between its loops, nor after a reduction.
// expect: warning line=10 word=other gangs write in the loop at line 12
// expect: warning line=17 word=`total` is used later
// unchecked: it races
void sweep(double *restrict a, double *restrict b, int n) {
    double total = 0;
    #pragma acc parallel copy(a[0:n], b[0:n])
    for (int step = 0; step < 3; step++) {
        #pragma acc loop
        for (int i = 1; i < n - 1; i++) b[i] = a[i - 1] + a[i + 1];
        #pragma acc loop
        for (int i = 1; i < n - 1; i++) a[i] = b[i];
    }
    #pragma acc parallel copy(a[0:n], total)
    {
        #pragma acc loop reduction(+:total)
        for (int i = 0; i < n; i++) total += a[i];
        a[0] = total;
    }
}

int main(void) {}
