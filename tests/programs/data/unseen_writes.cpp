// An implicit clause copies out whatever a routine of another file, a pointer or a member may have written.
// with: parts/routines.cpp
#include <cassert>
#include "parts/routines.h"

struct View { int *cells; };

static void scatter(int *to, const int *from, const int *order) {
    #pragma acc parallel loop
    for (int i = 0; i < 8; i++) to[order[i]] = from[i] + 1;
}

int main() {
    #pragma acc parallel loop
    for (int i = 0; i < 8; i++)
        if (table[i] == 0) record(i);
    assert(table[5] == 5);

    Samples samples = {8, std::vector<int>(8, 1), std::vector<int>(8)};
    #pragma acc parallel loop
    for (int i = 0; i < 8; i++)
        if (samples.values[i] > 0) mark(samples, i);
    assert(samples.values[3] == 2 && samples.marks[3] == 3);

    int a[8] = {}, order[8] = {0, 1, 2, 3, 4, 5, 6, 7};
    View view = {a};
    for (int step = 0; step < 3; step++) {
        #pragma acc parallel loop
        for (int i = 0; i < 8; i++) view.cells[i] = a[i] + 1;
    }
    assert(a[4] == 3);
    for (int step = 0; step < 3; step++) scatter(a, a, order);
    assert(a[4] == 6);
}
