// Faults in a kernel's own variables, and in its reductions.
// expect: check line=22 word=private copy of `weight`
// expect: check line=27 word=private copy of `slope`
// expect: check line=30 word=private copy of `terms`
// expect: check line=33 word=writes outside its own `terms`
// expect: check line=38 word=each iteration replaces `error`
// expect: check line=40 word=uses `count` before its reduction is complete
// expect: check line=42 word=`reduction(+:product)`
// expect: check line=46 word=this value of `total` is lost
// expect: warning line=49 word=the `last` that the one before has set
#include <math.h>

enum { N = 64 };

int main(int argc, char **argv)
{
    double a[N], out[N], weight = 2, terms[3] = {1, 2, 3}, error = 0, product = 0, total = 0, last = 0;
    int count = 0;
    for (int i = 0; i < N; i++) a[i] = i % 7;

    #pragma acc parallel loop private(weight)
    for (int i = 0; i < N; i++) { if (a[i] > 3) weight = a[i]; out[i] = weight * i; }
    #pragma acc parallel loop
    for (int i = 0; i < N; i++) {
        double slope;
        if (a[i] > 3) slope = 1; else if (a[i] < 3) slope = -1;
        out[i] = slope * a[i];
    }
    #pragma acc parallel loop private(terms)
    for (int i = 0; i < N; i++) out[i] = terms[0] + a[i] * terms[1];
    #pragma acc parallel loop private(terms)
    for (int i = 0; i < N; i++) {
        for (int k = 0; k < 3 + argc; k++) terms[k] = a[i] + k;
        out[i] = terms[i % 3];
    }

    #pragma acc parallel loop reduction(max:error)
    for (int i = 0; i < N; i++) error = fabs(a[i] - 3);
    #pragma acc parallel loop reduction(+:count)
    for (int i = 0; i < N; i++) if (a[i] > 3) out[count++] = a[i];
    #pragma acc serial loop reduction(*:product)
    for (int i = 0; i < N; i++) product += a[i];
    #pragma acc parallel loop gang firstprivate(total)
    for (int j = 0; j < 4; j++)
        #pragma acc loop vector reduction(+:total)
        for (int i = 0; i < N; i++) total += a[i] * j;

    #pragma acc parallel loop
    for (int i = 0; i < N; i++) { if (a[i] > 5) last = a[i]; out[i] = last; }
    return total + error + product + count + out[0] < 0;
}
