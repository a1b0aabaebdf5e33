/* CUDA's atomic functions, which C++ libraries call in OpenACC regions when they see __NVCOMPILER. Each returns the old
 * value. The empty pack makes a program's own function or template of the same name the better match. */
#if !defined(GANGWAY_ATOMICS_H) && !defined(__CUDACC__) && __cplusplus >= 201103L
#define GANGWAY_ATOMICS_H
#pragma clang system_header

extern "C++" {
namespace __gangway {
/* Only the address decides the type, so that the operands convert to it. */
template <class T> struct operand { typedef T type; };
template <class T> struct operand<volatile T> { typedef T type; };
}
#define GW_OPERAND typename __gangway::operand<T>::type

#define GW_ATOMIC(name, result) \
    template <class T, class... None> inline GW_OPERAND name(T *address, GW_OPERAND value, None...) { return result; }
GW_ATOMIC(atomicAdd, __atomic_fetch_add(address, value, __ATOMIC_RELAXED))
GW_ATOMIC(atomicSub, __atomic_fetch_sub(address, value, __ATOMIC_RELAXED))
GW_ATOMIC(atomicMin, __atomic_fetch_min(address, value, __ATOMIC_RELAXED))
GW_ATOMIC(atomicMax, __atomic_fetch_max(address, value, __ATOMIC_RELAXED))
GW_ATOMIC(atomicAnd, __atomic_fetch_and(address, value, __ATOMIC_RELAXED))
GW_ATOMIC(atomicOr, __atomic_fetch_or(address, value, __ATOMIC_RELAXED))
GW_ATOMIC(atomicXor, __atomic_fetch_xor(address, value, __ATOMIC_RELAXED))
GW_ATOMIC(atomicExch, (__atomic_exchange(address, &value, &value, __ATOMIC_RELAXED), value))

template <class T, class... None> inline GW_OPERAND atomicCAS(T *address, GW_OPERAND expected, GW_OPERAND value, None...)
{
    __atomic_compare_exchange(address, &expected, &value, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
    return expected;
}

/* These count round between zero and the limit. */
#define GW_COUNTER(name, next) \
    template <class T, class... None> inline GW_OPERAND name(T *address, GW_OPERAND limit, None...) \
    { \
        GW_OPERAND old = 0; \
        while (!__atomic_compare_exchange_n(address, &old, next, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {} \
        return old; \
    }
GW_COUNTER(atomicInc, old >= limit ? 0 : old + 1)
GW_COUNTER(atomicDec, old == 0 || old > limit ? limit : old - 1)

#undef GW_COUNTER
#undef GW_ATOMIC
#undef GW_OPERAND
}
#endif
