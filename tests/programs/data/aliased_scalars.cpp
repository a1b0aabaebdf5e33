// In `kernels` a scalar is one object, by whatever name it is reached. Others still go in by value.
// with: parts/routines.cpp
#include <cassert>
#include "parts/routines.h"

struct Settings { double *gain; };
double total;

static void add_up(double *sum, const double *x) {
    #pragma acc kernels copyin(x[0:8]) copy(sum[0:1])
    {
        total = 1;
        *sum += x[2];
        total *= 2;
    }
}

static void twice(double &a, double &b, double *c) {
    #pragma acc kernels copy(c[0:1])
    {
        a = 5;
        b += 1;
        *c += 1;
    }
}

int main() {
    double a[8], s = 1, *p = &s, seen = 0;
    #pragma acc kernels
    {
        s = 3;
        for (int i = 0; i < 8; i++) a[i] = *p + i;
    }
    assert(a[2] == 5);
    #pragma acc kernels
    {
        p[0] = 7;
        seen = s;
    }
    assert(seen == 7 && s == 7);

    Settings settings = {&s};
    int count = 0;
    auto bump = [&] { count++; };
    double &same = s, &third = a[2];
    #pragma acc kernels
    {
        bump();
        s = count + 1;
        bump();
        a[0] = *settings.gain + count;
        same += 1;
        third = s;
        a[1] = a[2];
    }
    assert(a[0] == 4 && a[1] == 3 && a[2] == 3 && s == 3 && count == 2);

    twice(s, s, &s);
    assert(s == 7);
    add_up(&total, a);
    assert(total == 8);

    #pragma acc kernels
    {
        offset = 5;
        for (int i = 0; i < 8; i++) a[i] = shifted(i);
    }
    assert(a[1] == 6 && offset == 5);
}
