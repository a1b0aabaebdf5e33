/* How a routine of MPI's C interface is wrapped, under its own name and its profiling name. Every Fortran binding and
 * every library calls one of the two. A program's definitions come before those of a shared library; with ARCHIVE set,
 * the linker's `--wrap` does the same for a static one. With LARGE set, the routines are MPI 4's with 64-bit counts. */
#define _GNU_SOURCE
#include "mpi_staging.h"
#include <dlfcn.h>

#define LIST(...) __VA_ARGS__
#define TEXT(name) #name

typedef MPI_Datatype Type;
typedef MPI_Comm Comm;
typedef MPI_Request Request;

#if LARGE
typedef MPI_Count Count;
typedef MPI_Aint Place;
#define SUFFIX "_c"
#else
typedef int Count, Place;
#define SUFFIX ""
#endif

#if ARCHIVE
#define DEFINED(symbol) "__wrap_" symbol
#define FIND_NEXT(name, symbol) \
    extern __typeof__(name) real_##name __asm__("__real_" symbol); \
    __typeof__(name) *next = real_##name;
#else
#define DEFINED(symbol) symbol
/* In a shared library, this code may come after MPI's. */
#define FIND_NEXT(name, symbol) \
    static __typeof__(name) *found; \
    __typeof__(name) *next = __atomic_load_n(&found, __ATOMIC_RELAXED); \
    if (!next) \
        __atomic_store_n(&found, next = dlsym(RTLD_NEXT, symbol) ?: dlsym(RTLD_DEFAULT, symbol), __ATOMIC_RELAXED);
#endif

/* Weak, since the program may bring a profiling layer of its own. */
#define ENTRY(name, symbol, body, parameters, arguments) \
    int name parameters __asm__(DEFINED(symbol)) __attribute__((weak, visibility("protected"))); \
    int name parameters \
    { \
        FIND_NEXT(name, symbol) \
        return body(next, LIST arguments); \
    }

/* The block that follows is the wrapper, in which `next` is the library's routine. */
#define WRAPPER(Name, parameters, arguments) \
    static int wrap_##Name(int (*next) parameters, LIST parameters); \
    ENTRY(public_##Name, TEXT(MPI_##Name) SUFFIX, wrap_##Name, parameters, arguments) \
    ENTRY(profiling_##Name, TEXT(PMPI_##Name) SUFFIX, wrap_##Name, parameters, arguments) \
    static int wrap_##Name(int (*next) parameters, LIST parameters)

/* `staging` gives `call` its mirrors, and `ending` runs if it has any. */
#define STAGED(Name, parameters, arguments, staging, fills, ending) \
    WRAPPER(Name, parameters, arguments) \
    { \
        uint64_t start = __gw_enter_mpi(true); \
        Call call = {"MPI_" #Name}; \
        staging; \
        if (fills) \
            __gw_fill_mirrors(&call); \
        int outcome = next arguments; \
        if (call.sent || call.compared || call.received) \
            ending; \
        __gw_leave_mpi(call.routine, start); \
        return outcome; \
    }

#define BLOCKING(Name, parameters, arguments, staging) \
    STAGED(Name, parameters, arguments, staging, true, __gw_complete(&call))

#define WITH_REQUEST(Name, parameters, arguments, staging, starts) \
    STAGED(Name, (LIST parameters, Request *request), (LIST arguments, request), staging, starts, \
           outcome == MPI_SUCCESS ? __gw_defer(&call, *request, starts) : __gw_complete(&call))

/* A routine and its non-blocking twin. */
#define BOTH(Name, name, ...) BLOCKING(Name, __VA_ARGS__) WITH_REQUEST(I##name, __VA_ARGS__, true)

/* The count is evaluated only for device memory and `MPI_BOTTOM`. */
#define STAGE(role, buffer, type, count) \
    if (buffer == MPI_BOTTOM) \
        __gw_refuse_addresses(&call, type, count); \
    else if (__gw_needs_staging(buffer)) \
        __gw_stage(&call, role, &buffer, type, &(Part){0, count}, 1)

/* For a call that no mirror can serve. */
#define UNSTAGED(Name, parameters, arguments, buffer) BLOCKING(Name, parameters, arguments, __gw_refuse(&call, buffer))
