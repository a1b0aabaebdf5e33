// Each form of `atomic compare`.
// flags: -mp=gpu
#include <assert.h>

int main(void) {
    int top[4] = {0}, owner = -1, winners = 0;
    double least = 1e9, most = 0;
    #pragma omp target teams distribute parallel for map(top, owner, least, most) reduction(+:winners)
    for (int i = 0; i < 1000; i++) {
        int v = i * 7 % 1000, before, after;
        #pragma omp atomic compare
        if (top[v % 4] < v) { top[v % 4] = v; }
        #pragma omp atomic compare
        least = v + 1 < least ? v + 1 : least;
        #pragma omp atomic compare capture
        { before = owner; if (owner == -1) { owner = i; } }
        #pragma omp atomic compare capture
        { if (v > most) { most = v; } after = most; }
        winners += (before == -1) + (after < v);
    }
    assert(top[0] == 996 && top[3] == 999 && least == 1 && most == 999 && winners == 1 && owner >= 0);
}
