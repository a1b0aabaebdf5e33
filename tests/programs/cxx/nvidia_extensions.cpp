// What C++ libraries expect when they see __NVCOMPILER: older headers, __PGI, CUDA's atomic functions and __pgi_*.
#include <accel.h>
#include <accelmath.h>
#include <cassert>
static_assert(__PGI && __PGIC__ == __NVCOMPILER_MAJOR__, "");

template <class T> T atomicOr(T *, T) { return 77; }
int round(float x) { return x + 0.5f; }

int main()
{
    unsigned owner[1] = {0}, up[1] = {0}, down[1] = {0};
    int top[1] = {0}, winners = 0, negative = 0;
    double sum[1] = {0};
    float last[1] = {-1};
#pragma acc parallel loop copy(owner, up, down, top, sum, last) reduction(+: winners, negative)
    for (int i = 1; i <= 200; i++) {
        winners += atomicCAS(owner, 0, i) == 0;
        winners += atomicExch(last, 5) == -1;
        atomicMax(top, i);
        atomicAdd(sum, sqrt(1.0 * i * i));
        atomicInc(up, 6);
        atomicDec(down, 6);
        negative += __pgi_vectoridx() < 0 || __pgi_gangidx() < 0;
    }
    assert(winners == 2 && top[0] == 200 && sum[0] == 20100 && up[0] == 200 % 7 && down[0] == 3 && !negative);

    // One thread for each iteration has the place that was asked for, whatever the launch's shape.
    int place[5 * 13], teams = 5, size = 13 + negative;
#pragma acc parallel loop gang vector num_gangs(teams) vector_length(size) copyout(place)
    for (int i = 0; i < teams * size; i++) place[i] = __pgi_gangidx() * size + __pgi_vectoridx();
    for (int i = 0; i < teams * size; i++) assert(place[i] == i);
    assert(atomicOr(top, 1) == 77);
}
