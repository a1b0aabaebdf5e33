/* OpenMP's allocators, which all draw on the device's heap. Of their traits only the alignment has an effect. */
#include "devlib.h"

/* An allocator that device code makes is this plus its alignment. The host's are addresses, with traits out of reach. */
enum { FIRST_OWN_ALLOCATOR = 1024, LAST_OWN_ALLOCATOR = 1 << 20, HOST_ALLOCATOR_ALIGNMENT = 4096, ALIGNMENT_KEY = 2 };

typedef struct {
    int key;
    uintptr_t value;
} Trait;

uintptr_t omp_init_allocator(uintptr_t space, int count, const Trait *traits) {
    uintptr_t alignment = 1;
    for (int i = 0; i < count; i++)
        if (traits[i].key == ALIGNMENT_KEY) alignment = traits[i].value;
    return FIRST_OWN_ALLOCATOR + alignment <= LAST_OWN_ALLOCATOR ? FIRST_OWN_ALLOCATOR + alignment : 0;
}

void omp_destroy_allocator(uintptr_t allocator) {}

void *omp_aligned_alloc(size_t alignment, size_t bytes, uintptr_t allocator) {
    size_t least = allocator > LAST_OWN_ALLOCATOR ? HOST_ALLOCATOR_ALIGNMENT
                 : allocator > FIRST_OWN_ALLOCATOR + 16 ? allocator - FIRST_OWN_ALLOCATOR : 16;
    if (alignment < least) alignment = least;
    char *block = bytes && bytes + alignment > bytes ? allocate(bytes + alignment) : NULL;
    if (!block) return NULL;
    void **memory = (void **)(block + alignment - (uintptr_t)block % alignment);
    memory[-1] = block;
    return memory;
}

void *omp_aligned_calloc(size_t alignment, size_t count, size_t size, uintptr_t allocator) {
    size_t bytes;
    void *memory = __builtin_mul_overflow(count, size, &bytes) ? NULL : omp_aligned_alloc(alignment, bytes, allocator);
    return memory ? __builtin_memset(memory, 0, bytes) : NULL;
}

void *omp_alloc(size_t bytes, uintptr_t allocator) { return omp_aligned_alloc(1, bytes, allocator); }
void *omp_calloc(size_t count, size_t size, uintptr_t allocator) { return omp_aligned_calloc(1, count, size, allocator); }

void omp_free(void *memory, uintptr_t allocator) {
    if (memory) release(((void **)memory)[-1]);
}
