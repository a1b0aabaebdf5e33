/* A stand-in for the runtime that runs one lane of an image's first kernel.
 * Its argument is the kernel's first parameter, or "trace" to print the image's facts and each access. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct { const char *name; void (*run)(void *); uint64_t shared_bytes, frame_bytes; } Kernel;
typedef struct { const char *file; uint32_t line, kind; } Access;
extern const struct { uint64_t gpu[3]; const Kernel *kernels; uint64_t count; const char **globals; } IMAGE;

static int tracing;
static _Alignas(16) char memory[4096];

const uint32_t *__gw_emu_position(void) {
    static const uint32_t position[12] = {0, 0, 0, 1, 1, 1, 0, 0, 0, 1, 1, 1};
    return position;
}

void *__gw_emu_access(void *address, uint64_t bytes, const Access *access) {
    if (tracing) printf("%s:%u %lu bytes kind %u\n", access->file, access->line, bytes, access->kind);
    return address;
}

void *__gw_emu_backing(void *address) { return address; }
uint32_t __gw_emu_claim_stack(uint64_t bytes, uint64_t spare) { return 1; }
void __gw_emu_block_barrier(void) {}
void __gw_emu_warp_barrier(uint64_t mask) {}
uint32_t __gw_emu_shuffle(uint64_t mask, uint32_t value, uint32_t lane) { return value; }
void *__gw_emu_shared(void) { return memory; }
void *__gw_emu_global(uint64_t index) { return memory; }
void *__gw_emu_malloc(uint64_t bytes) { return malloc(bytes); }
void __gw_emu_free(void *address) { free(address); }
void __gw_emu_trap(void) { exit(1); }

int main(int count, char **arguments) {
    const Kernel *kernel = IMAGE.kernels;
    tracing = count > 1 && !strcmp(arguments[1], "trace");
    if (tracing) printf("%s shared=%lu globals=%s\n", kernel->name, kernel->shared_bytes, IMAGE.globals[0]);
    struct { long mode; void *addresses[31]; } parameters = {count > 1 ? atol(arguments[1]) : 0};
    for (int i = 0; i < 31; i++) parameters.addresses[i] = memory;
    kernel->run(&parameters);
}
