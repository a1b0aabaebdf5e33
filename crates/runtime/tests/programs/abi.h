/* The records of crates/abi that these programs need, as compiled code lays them out. */
#include <stdint.h>

#define ABSENT INT64_MIN
enum { SYNC = -2, COMPUTE = 2, DEFER_ALL = 7 << 8 };
enum { COPY, COPYIN, COPYOUT, CREATE, PRESENT, DELETE = 9, UPDATE_SELF, UPDATE_DEVICE, TRANSLATE = 15, FIRSTPRIVATE };
enum { RESULT = 1 << 7, DESCRIPTOR_SHAPE = 1 << 8, DESCRIPTOR_HANDLE = 1 << 9 };

typedef struct { const char *file, *function, *construct; uint32_t line, end_line; } Site;
typedef struct { const char *text; uint32_t action, flags; } Clause;
typedef struct { int64_t lower, count, stride, indirect; } Dimension;
typedef struct { const Clause *clause; void *base, *handle; const void *shape; uint64_t rank, bytes; void *used; uint64_t used_bytes; void *device; } Item;
typedef struct { char *scratch[3]; uint32_t *finished_gangs; } Header;
typedef struct { uint64_t index[3], count[3]; } Gang;
typedef struct { const char *name; void *run_lane; uint64_t shared_bytes, frame_bytes; } EmuKernel;
typedef struct { const char *ptx; uint64_t cubins[2]; const EmuKernel *emu; uint64_t emu_count, rest[9]; } Image;
typedef struct { const char *file; uint32_t line, kind; } Access;
typedef struct {
    const Site *site;
    const char *name;
    const Image *image;
    void *run_gang, *finish;
    uint64_t parameter_bytes;
    uint32_t levels, outer_levels, max_workers, gang_dimensions, cpu_gang_dimensions, flags, block;
} Kernel;
typedef struct {
    int64_t gangs[3], workers, vector_length, trips[3];
    void *walked;
    int64_t walked_stride, cpu_trips, cpu_work;
    uint64_t scratch[3], cpu_scratch, in_order, rest[3];
} Launch;

void *__gw_enter(const Site *, Item *, uint64_t, int64_t, uint64_t);
uint64_t __gw_touch(const void *, uint64_t, uint64_t);
void __gw_exit(void *);
void __gw_launch(void *, const Kernel *, void *, const Launch *);
void __gw_update(const Site *, Item *, uint64_t, int64_t);
void __gw_declare(const Site *, Item *, uint64_t);
const uint32_t *__gw_emu_position(void);
void __gw_emu_block_barrier(void);
uint32_t __gw_emu_shuffle(uint64_t, uint32_t, uint32_t);
void *__gw_emu_shared(void);
void *__gw_emu_backing(void *);
void *__gw_emu_access(void *, uint64_t, const Access *);
