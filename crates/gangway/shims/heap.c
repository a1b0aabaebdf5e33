/* Linked under -gpu=managed and -gpu=pinned, with OPTIONS saying which, and with none for CUDA Fortran's data.
 *
 * The linker's --wrap sends the program's own allocations here, and leaves those of shared libraries alone. Memory
 * still crosses between them, as in getline, so free and realloc are replaced for the whole process as well. */
#define _GNU_SOURCE
#include "heap.h"
#include <dlfcn.h>
#include <errno.h>
#include <string.h>

enum { PAGE = 4096 };

void *__real_malloc(size_t bytes);
void *__real_calloc(size_t count, size_t size);
void *__real_realloc(void *old, size_t bytes);
void *__real_aligned_alloc(size_t alignment, size_t bytes);
void *__real_memalign(size_t alignment, size_t bytes);
void *__real_valloc(size_t bytes);
int __real_posix_memalign(void **result, size_t alignment, size_t bytes);
void __real_free(void *block);

WRAPPER void *__wrap_malloc(size_t bytes) { return allocate(bytes, 1) ?: __real_malloc(bytes); }
WRAPPER void *__wrap_valloc(size_t bytes) { return allocate(bytes, PAGE) ?: __real_valloc(bytes); }

WRAPPER void *__wrap_aligned_alloc(size_t alignment, size_t bytes)
{
    return allocate(bytes, alignment) ?: __real_aligned_alloc(alignment, bytes);
}

WRAPPER void *__wrap_memalign(size_t alignment, size_t bytes)
{
    return allocate(bytes, alignment) ?: __real_memalign(alignment, bytes);
}

WRAPPER int __wrap_posix_memalign(void **result, size_t alignment, size_t bytes)
{
    void *block = alignment >= sizeof(void *) ? allocate(bytes, alignment) : NULL;
    if (!block)
        return __real_posix_memalign(result, alignment, bytes);
    *result = block;
    return 0;
}

WRAPPER void *__wrap_calloc(size_t count, size_t size)
{
    size_t bytes;
    void *block = __builtin_mul_overflow(count, size, &bytes) ? NULL : allocate(bytes, 1);
    return block ? memset(block, 0, bytes) : __real_calloc(count, size);
}

WRAPPER char *__wrap_strdup(const char *text)
{
    char *copy = __wrap_malloc(strlen(text) + 1);
    return copy ? strcpy(copy, text) : NULL;
}

/* For a block of the heap. As in the C library, a size of zero frees it. */
static void *reallocate(void *old, size_t bytes)
{
    if (bytes > 0 && __gw_heap_resize(old, bytes))
        return old;
    void *block = NULL;
    if (bytes > 0) {
        size_t old_bytes = __gw_heap_size(old);
        if (!(block = __wrap_malloc(bytes)))
            return NULL;
        memcpy(block, old, old_bytes < bytes ? old_bytes : bytes);
    }
    __gw_heap_free(old);
    return block;
}

WRAPPER void *__wrap_realloc(void *old, size_t bytes)
{
    return !old ? __wrap_malloc(bytes) : __gw_heap_owns(old) ? reallocate(old, bytes) : __real_realloc(old, bytes);
}

WRAPPER void *__wrap_reallocarray(void *old, size_t count, size_t size)
{
    size_t bytes;
    if (!__builtin_mul_overflow(count, size, &bytes))
        return __wrap_realloc(old, bytes);
    errno = ENOMEM;
    return NULL;
}

WRAPPER void __wrap_free(void *block)
{
    if (!release(block))
        __real_free(block);
}

/* The function that this file's replaces. dlsym may itself call free, and gets null here. */
static void *next(void **known, const char *name)
{
    static _Thread_local volatile bool is_looking __attribute__((tls_model("initial-exec")));
    void *function = __atomic_load_n(known, __ATOMIC_RELAXED);
    if (!function && !is_looking) {
        is_looking = true;
        __atomic_store_n(known, function = dlsym(RTLD_NEXT, name), __ATOMIC_RELAXED);
        is_looking = false;
    }
    return function;
}

/* These give way to an allocator that is linked into the program. */
#define REPLACEMENT __attribute__((weak, visibility("default")))

REPLACEMENT void free(void *block)
{
    static void *known;
    void (*other)(void *) = !block || release(block) ? NULL : next(&known, "free");
    if (other)
        other(block);
}

REPLACEMENT void *realloc(void *old, size_t bytes)
{
    static void *known;
    if (__gw_heap_owns(old))
        return reallocate(old, bytes);
    void *(*other)(void *, size_t) = next(&known, "realloc");
    return other ? other(old, bytes) : NULL;
}

REPLACEMENT size_t malloc_usable_size(void *block)
{
    static void *known;
    if (__gw_heap_owns(block))
        return __gw_heap_size(block);
    size_t (*other)(void *) = next(&known, "malloc_usable_size");
    return other ? other(block) : 0;
}

/* dlsym forgets the last error, which a caller of dlerror may still be using when it calls free. So look early. */
__attribute__((constructor(101))) static void look_up_replaced(void) { free(realloc(NULL, 1)); }
