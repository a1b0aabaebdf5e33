/* The runtime's heap, as heap.c and heap_new.c use it. */
#include <stdbool.h>
#include <stddef.h>

/* GNU ld also wraps the calls of shared libraries that name no symbol version, and fails if the wrapper is hidden. */
#define WRAPPER __attribute__((visibility("protected")))

void *__gw_heap_allocate(unsigned options, size_t bytes, size_t alignment);
bool __gw_heap_owns(void *block);
void __gw_heap_free(void *block);
size_t __gw_heap_size(void *block);
bool __gw_heap_resize(void *block, size_t bytes);

/* Null leaves the request to the ordinary allocator, which also reports what is wrong with it. */
static inline void *allocate(size_t bytes, size_t alignment)
{
    return OPTIONS && __builtin_popcountl(alignment) == 1 ? __gw_heap_allocate(OPTIONS, bytes, alignment) : NULL;
}

/* Frees a block if it is the heap's, and says whether it was. */
static inline bool release(void *block)
{
    bool is_owned = __gw_heap_owns(block);
    if (is_owned)
        __gw_heap_free(block);
    return is_owned;
}
