/* CUDA Fortran's device intrinsics, as the module `cudadevice` declares them.
 *
 * With ON_HOST this is also compiled for the CPU devices, whose runtime has the primitives. */
#include <stdint.h>

#define CUDA(name) __gw_cuda_##name
#define FUNCTION __attribute__((always_inline))

enum { WARP = 32, DEVICE_NVIDIA = 4, LAUNCH_KEY = 0, COUNT_KEY = 1, MOST_SHARED_BYTES = 48 << 10 };
static const uint64_t ALL_LANES = UINT32_MAX;

/* The link step makes a variable of each key. */
void *CUDA(shared)(int64_t key, int64_t bytes);

#ifdef ON_HOST
int CUDA(position)(int row, int axis);
void CUDA(block_barrier)(void);
void CUDA(warp_barrier)(uint64_t mask);
int CUDA(shuffle)(uint64_t mask, int value, int lane);
#else
void CUDA(block_barrier)(void) __asm__("gw.block_barrier");
void CUDA(warp_barrier)(uint64_t mask) __asm__("gw.warp_barrier");
int CUDA(shuffle)(uint64_t mask, int value, int lane) __asm__("gw.shuffle");
uint64_t gpu_ballot(uint64_t mask, _Bool condition) __asm__("gw.ballot");

FUNCTION int CUDA(position)(int row, int axis)
{
    return row == 0 ? thread_index(axis) : row == 1 ? block_size(axis) : row == 2 ? block_index(axis) : grid_size(axis);
}
#endif

/* Aligns what is taken for an element of this size, as far as a power of two divides it. */
FUNCTION void *CUDA(launch_shared)(int64_t *taken, int64_t element_bytes)
{
    int64_t alignment = (element_bytes | 16) & -(element_bytes | 16);
    *taken = (*taken + alignment - 1) & -alignment;
    return (char *)CUDA(shared)(LAUNCH_KEY, MOST_SHARED_BYTES) + *taken;
}

FUNCTION void CUDA(syncthreads)(void) { CUDA(block_barrier)(); }
FUNCTION void CUDA(syncwarp)(const uint32_t *mask) { CUDA(warp_barrier)(mask ? *mask : ALL_LANES); }
FUNCTION void CUDA(threadfence)(void) { __atomic_thread_fence(__ATOMIC_SEQ_CST); }

FUNCTION int CUDA(syncthreads_count)(int holds)
{
    int *count = CUDA(shared)(COUNT_KEY, sizeof(int));
    CUDA(block_barrier)();
    __atomic_store_n(count, 0, __ATOMIC_RELAXED);
    CUDA(block_barrier)();
    if (holds) __atomic_fetch_add(count, 1, __ATOMIC_RELAXED);
    CUDA(block_barrier)();
    return *count;
}

FUNCTION int CUDA(syncthreads_or)(int holds) { return CUDA(syncthreads_count)(holds) != 0; }
FUNCTION int CUDA(syncthreads_and)(int holds) { return CUDA(syncthreads_count)(!holds) == 0; }

FUNCTION int CUDA(ballot_sync)(uint32_t mask, int holds)
{
#ifndef ON_HOST
    if (device_type() == DEVICE_NVIDIA) return gpu_ballot(mask, holds);
#endif
    /* A lane that takes no part answers with neither 0 nor 1. */
    uint32_t lanes = 0;
    for (int lane = 0; lane < WARP; lane++) lanes |= (uint32_t)(CUDA(shuffle)(mask, holds != 0, lane) == 1) << lane;
    return lanes;
}

FUNCTION int CUDA(any_sync)(uint32_t mask, int holds) { return CUDA(ballot_sync)(mask, holds) != 0; }
FUNCTION int CUDA(all_sync)(uint32_t mask, int holds) { return CUDA(ballot_sync)(mask, !holds) == 0; }
FUNCTION int CUDA(ballot)(int holds) { return CUDA(ballot_sync)(ALL_LANES, holds); }
FUNCTION int CUDA(anythread)(int holds) { return CUDA(any_sync)(ALL_LANES, holds); }
FUNCTION int CUDA(allthreads)(int holds) { return CUDA(all_sync)(ALL_LANES, holds); }

static FUNCTION inline int own_lane(void)
{
    int row = CUDA(position)(0, 1) + CUDA(position)(1, 1) * CUDA(position)(0, 2);
    return (CUDA(position)(0, 0) + CUDA(position)(1, 0) * row) & (WARP - 1);
}

/* `source` may use `argument`, the caller's `lane`, and the `first` and `last` lanes of its part of the warp. */
#define SHUFFLE(name, type, source) \
    FUNCTION type CUDA(name)(type value, int argument, const int *width) \
    { \
        int lane = own_lane(), size = width ? *width : WARP, first = lane & -size, last = first + size - 1; \
        int from = source; \
        if (from > last) from = lane; \
        union { type whole; int words[2]; } parts = { value }; \
        parts.words[0] = CUDA(shuffle)(ALL_LANES, parts.words[0], from); \
        if (sizeof(type) > sizeof(int)) parts.words[1] = CUDA(shuffle)(ALL_LANES, parts.words[1], from); \
        return parts.whole; \
    }

#define ATOMIC(name, type, builtin) \
    FUNCTION type CUDA(name)(type *target, type value) { return builtin(target, value, __ATOMIC_RELAXED); }

/* For what has no instruction. `updated` may use `old` and `value`. */
#define ATOMIC_LOOP(name, type, updated) \
    FUNCTION type CUDA(name)(type *target, type value) \
    { \
        type old, new; \
        __atomic_load(target, &old, __ATOMIC_RELAXED); \
        do new = updated; \
        while (!__atomic_compare_exchange(target, &old, &new, 0, __ATOMIC_RELAXED, __ATOMIC_RELAXED)); \
        return old; \
    }

/* Lanes count from 1 in `__shfl`. */
#define FOR_ANY(suffix, type) \
    SHUFFLE(shfl_##suffix, type, first + ((argument - 1) & (size - 1))) \
    SHUFFLE(shfl_up_##suffix, type, lane - argument < first ? lane : lane - argument) \
    SHUFFLE(shfl_down_##suffix, type, lane + argument) \
    SHUFFLE(shfl_xor_##suffix, type, lane ^ argument) \
    ATOMIC(atomicadd_##suffix, type, __atomic_fetch_add) \
    FUNCTION type CUDA(atomicsub_##suffix)(type *target, type value) { return CUDA(atomicadd_##suffix)(target, -value); } \
    FUNCTION type CUDA(atomicexch_##suffix)(type *target, type value) \
    { \
        __atomic_exchange(target, &value, &value, __ATOMIC_RELAXED); \
        return value; \
    } \
    FUNCTION type CUDA(atomiccas_##suffix)(type *target, type expected, type value) \
    { \
        __atomic_compare_exchange(target, &expected, &value, 0, __ATOMIC_RELAXED, __ATOMIC_RELAXED); \
        return expected; \
    }

#define FOR_INTEGER(suffix, type) \
    FOR_ANY(suffix, type) \
    ATOMIC(atomicmax_##suffix, type, __atomic_fetch_max) \
    ATOMIC(atomicmin_##suffix, type, __atomic_fetch_min) \
    ATOMIC(atomicand_##suffix, type, __atomic_fetch_and) \
    ATOMIC(atomicor_##suffix, type, __atomic_fetch_or) \
    ATOMIC(atomicxor_##suffix, type, __atomic_fetch_xor) \
    ATOMIC_LOOP(atomicinc_##suffix, u##type, old >= value ? 0 : old + 1) \
    ATOMIC_LOOP(atomicdec_##suffix, u##type, old == 0 || old > value ? value : old - 1)

#define FOR_REAL(suffix, type) \
    FOR_ANY(suffix, type) \
    ATOMIC_LOOP(atomicmax_##suffix, type, value > old ? value : old) \
    ATOMIC_LOOP(atomicmin_##suffix, type, value < old ? value : old)

FOR_INTEGER(i4, int32_t)
FOR_INTEGER(i8, int64_t)
FOR_REAL(r4, float)
FOR_REAL(r8, double)
