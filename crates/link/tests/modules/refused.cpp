#include <cstdarg>
#include <immintrin.h>
#include <iostream>

extern __thread int per_thread;
struct Ring { const Ring *next; };
static const Ring ring = {&ring};

static int first(int count, ...) {
    va_list list;
    va_start(list, count); // refused: variable argument list
    return va_arg(list, int);
}

struct Parameters {
    int *out;
    float (*chosen)(float, int);
    const Ring **place;
    __float128 *wide;
};

extern "C" void kernel(const Parameters *p) {
    asm volatile("nop"); // refused: inline assembly
    _mm_pause(); // refused: x86 intrinsic
    p->out[0] = per_thread; // refused: thread-local
    p->out[1] = first(1, 2);
    *p->place = &ring; // refused: points to itself
    p->wide[0] *= 3; // refused: 128-bit
    __atomic_fetch_add(reinterpret_cast<__int128 *>(p->wide), 1, __ATOMIC_RELAXED); // refused: more than 8 bytes
    p->out[3] = 0.5 * *reinterpret_cast<__int128 *>(p->wide); // refused: 128-bit integer
    std::cout << 1; // refused: C++ library
}
