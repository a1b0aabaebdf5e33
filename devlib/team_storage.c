/* The arrays that the lanes of a routine share, if they do not fit in shared memory.
 *
 * A GPU's heap is slow, so a warp keeps the block that it gives back for the next team that runs in its place. */
#include "devlib.h"

enum { WARP_SLOTS = 256 * 64, SITES = 8, LINE_BYTES = 128 };
/* The runtime makes the heap this much larger. */
#define MOST_KEPT_BYTES ((size_t)128 << 20)

/* Lies just ahead of a block. */
struct header {
    void *allocation;
    size_t bytes;
};

/* Which of the chip's places for a warp this one runs in; negative on a device that keeps no blocks. */
int warp_slot(void) __asm__("gw.warp_slot");

static struct header *kept_blocks[WARP_SLOTS][SITES];
static size_t kept_bytes;

static struct header *exchange_kept(unsigned site, struct header *block) {
    __atomic_thread_fence(__ATOMIC_ACQ_REL);
    block = __atomic_exchange_n(&kept_blocks[warp_slot() % WARP_SLOTS][site % SITES], block, __ATOMIC_RELAXED);
    __atomic_thread_fence(__ATOMIC_ACQ_REL);
    if (block) __atomic_fetch_sub(&kept_bytes, block[-1].bytes, __ATOMIC_RELAXED);
    return block;
}

void *AT(__gw_borrow)(const char *where, size_t bytes, unsigned site) {
    struct header *block = warp_slot() < 0 ? NULL : exchange_kept(site, NULL);
    if (block && block[-1].bytes >= bytes) return block;
    if (block) release(block[-1].allocation);
    char *allocation = allocate(bytes + LINE_BYTES);
    if (!allocation) fail(where, "a routine's local array does not fit in the device's heap; ", "raise GW_HEAP_SIZE");
    /* The heap aligns to the size of a header. */
    block = (struct header *)(allocation + LINE_BYTES - (uintptr_t)allocation % LINE_BYTES);
    block[-1] = (struct header){allocation, bytes};
    return block;
}

void __gw_give_back(struct header *block, unsigned site) {
    if (block && warp_slot() >= 0) {
        if (__atomic_add_fetch(&kept_bytes, block[-1].bytes, __ATOMIC_RELAXED) <= MOST_KEPT_BYTES)
            block = exchange_kept(site, block);
        else
            __atomic_fetch_sub(&kept_bytes, block[-1].bytes, __ATOMIC_RELAXED);
    }
    if (block) release(block[-1].allocation);
}
