/* A stand-in for libcuda. Streams run only when they are waited for, so a missing wait or a wrong order shows. */
#define _GNU_SOURCE
#include <assert.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

typedef struct Stream Stream;
typedef struct { Stream *stream; long position, clock; } Event;
typedef struct Step {
    struct Step *next;
    char *to, *from;
    size_t bytes;
    void (*call)(void *);
    void *argument;
    Event awaited;
} Step;
/* A stream's clock counts its kernels, which take a millisecond each. */
struct Stream { Step *first, *last; long queued, done, clock, life; };
typedef struct { size_t x, y; int type; char *host, *device; void *array; size_t pitch; } Side;
typedef struct { Side from, to; size_t width, height; } Copy2D;

enum { OUT_OF_MEMORY = 2, DEINITIALIZED = 4, INVALID_CONTEXT = 201, NOT_READY = 600, ILLEGAL_ADDRESS = 700 };
enum { DESTROYED = 709, NOT_IN_CAPTURE = 900, RELAXED = 2, PARAMETER_BYTES = 56 };
static pthread_mutex_t mutex = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static Stream default_stream;
static struct { char *start, *end; } blocks[4096];
static int block_count, fault;
static _Thread_local void *context;
/* Counts resets, and is negative from one until the context is retained again. */
static long life = 1;
static int has_gone;
/* What `captured` is given goes to `recording` instead. */
static Stream *captured, recording;
static _Thread_local int capture_mode;

#define LOCKED(...) \
    if (has_gone || !context || life < 0) return has_gone ? DEINITIALIZED : context ? DESTROYED : INVALID_CONTEXT; \
    pthread_mutex_lock(&mutex); __VA_ARGS__; pthread_mutex_unlock(&mutex); return fault
#define RETURNS(name, type, value) int name(type *result) { *result = value; return 0; }

static Stream *named(Stream *stream) {
    assert(!stream || stream->life == life);
    return !stream ? &default_stream : stream == captured ? &recording : stream;
}
static void *duplicate(const void *from, size_t bytes) { return memcpy(malloc(bytes), from, bytes); }

static int is_known(const char *address) {
    for (int b = 0; b < block_count; b++) if (blocks[b].start <= address && address < blocks[b].end) return 1;
    return 0;
}

static void push(Stream *stream, Step step) {
    Step *added = duplicate(&step, sizeof step);
    stream = named(stream);
    *(stream->first ? &stream->last->next : &stream->first) = added;
    stream->last = added;
    stream->queued++;
}

static void run(Stream *stream, long position) {
    while (stream->done < position) {
        Step *step = stream->first;
        if (step->awaited.stream) run(step->awaited.stream, step->awaited.position);
        if (step->bytes) memmove(step->to, step->from, step->bytes);
        if (step->call) step->call(step->argument);
        stream->first = step->next;
        stream->done++;
        free(step);
    }
}
static void drain(Stream *stream) { run(named(stream), named(stream)->queued); }

/* Ordinary memory is read before the call returns, and written before it returns. */
static void copy(char *to, char *from, size_t bytes, Stream *stream) {
    if (stream && stream == captured) return push(stream, (Step){.to = to, .from = from, .bytes = bytes});
    char *staged = is_known(from) ? 0 : duplicate(from, bytes);
    push(stream, (Step){.to = to, .from = staged ? staged : from, .bytes = bytes, .call = free, .argument = staged});
    if (!is_known(to)) drain(stream);
}

static void kernel_fault(void *unused) { fault = ILLEGAL_ADDRESS; }

static int setting(const char *name, int otherwise) { return getenv(name) ? atoi(getenv(name)) : otherwise; }
static void shut_down(void) { has_gone = 1; }
int cuInit(void) { return atexit(shut_down), setting("MOCK_INIT", 0); }
int cuDeviceGet(int *device, int ordinal) { *device = ordinal; return 0; }
/* Every attribute has the same value, which is lower for the first MOCK_OLD devices. */
int cuDeviceGetAttribute(int *value, int attribute, int device) { *value = device < setting("MOCK_OLD", 0) ? 6 : 9; return 0; }
int cuDevicePrimaryCtxRetain(long *primary, int device) { *primary = 1 + device; life = labs(life); return 0; }
int cuCtxGetCurrent(void **current) { *current = context; return has_gone ? DEINITIALIZED : 0; }
int cuCtxGetId(void *primary, long *id) { *id = life; return has_gone ? DEINITIALIZED : life < 0 ? DESTROYED : 0; }
int cuStreamCreate(Stream **stream) { *stream = duplicate(&(Stream){.life = life}, sizeof **stream); return 0; }
void mock_reset(void) { life = -life - 1, block_count = 0, default_stream = (Stream){0}; }

RETURNS(cuDriverGetVersion, int, 12080)
RETURNS(cuDeviceGetCount, int, 2)
RETURNS(cuDeviceTotalMem_v2, size_t, 1L << 32)
RETURNS(cuMemGetInfo_v2, size_t, 1L << 32)
RETURNS(cuCtxGetLimit, size_t, 1024)
RETURNS(cuEventCreate, void *, calloc(1, sizeof(Event)))
RETURNS(cuModuleLoadDataEx, void *, malloc(1))
RETURNS(cuModuleGetGlobal_v2, void *, 0)
RETURNS(cuFuncGetAttribute, int, 1024)
RETURNS(cuOccupancyMaxActiveBlocksPerMultiprocessor, int, 16)
int cuGetErrorName(int status, const char **name) { *name = "CUDA_ERROR"; return 0; }
int cuGetErrorString(int status, const char **meaning) { *meaning = "mock failure"; return 0; }
int cuDeviceGetName(char *name) { strcpy(name, "mock GPU"); return 0; }
int cuCtxSetCurrent(void *current) { context = current; return has_gone ? DEINITIALIZED : 0; }
int cuCtxSetLimit(void) { return 0; }
int cuModuleUnload(void *module) { free(module); return 0; }
int cuModuleGetFunction(void **function, void *module, const char *name) { return !(*function = dlsym(RTLD_DEFAULT, name)); }

int cuMemAlloc_v2(char **address, size_t bytes) {
    if (bytes > 1L << 32) return OUT_OF_MEMORY;
    if (captured && capture_mode != RELAXED) return NOT_IN_CAPTURE;
    LOCKED(*address = blocks[block_count].start = memset(aligned_alloc(256, bytes), 0x55, bytes);
           blocks[block_count++].end = *address + bytes);
}
int cuMemHostAlloc(char **address, size_t bytes) { return cuMemAlloc_v2(address, bytes); }
int cuMemHostRegister_v2(char *address, size_t bytes) { LOCKED(blocks[block_count].start = address; blocks[block_count++].end = address + bytes); }
int cuMemFree_v2(char *address) { LOCKED(for (int b = 0; b < block_count; b++) if (blocks[b].start == address) blocks[b].end = 0); }
int cuMemAllocManaged(char **address, size_t bytes) { return cuMemAlloc_v2(address, bytes); }
int cuMemFreeHost(char *address) { return cuMemFree_v2(address); }
int cuPointerGetAttributes(int count, int *attributes, int **types, char *address) { LOCKED(**types = 2 * is_known(address)); }
int cuMemcpyHtoDAsync_v2(char *to, char *from, size_t bytes, Stream *stream) { LOCKED(copy(to, from, bytes, stream)); }
int cuMemcpyDtoHAsync_v2(char *to, char *from, size_t bytes, Stream *stream) { LOCKED(copy(to, from, bytes, stream)); }
int cuMemcpyDtoDAsync_v2(char *to, char *from, size_t bytes, Stream *stream) { LOCKED(copy(to, from, bytes, stream)); }
int cuMemcpy2DAsync_v2(const Copy2D *c, Stream *stream) {
    char *to = c->to.type == 1 ? c->to.host : c->to.device, *from = c->from.type == 1 ? c->from.host : c->from.device;
    LOCKED(for (size_t y = 0; y < c->height; y++) copy(to + y * c->to.pitch, from + y * c->from.pitch, c->width, stream));
}
int cuMemsetD8Async(char *to, char value, size_t bytes, Stream *stream) {
    LOCKED(char *from = memset(malloc(bytes), value, bytes); copy(to, from, bytes, stream); free(from));
}
int cuStreamSynchronize(Stream *stream) { LOCKED(assert(named(stream) != &recording); drain(stream)); }
/* Only every eighth look finds a busy stream finished. */
int cuStreamQuery(Stream *stream) {
    static _Thread_local int looks;
    return !fault && named(stream)->first && ++looks % 8 ? NOT_READY : cuStreamSynchronize(stream);
}
int cuEventRecord(Event *event, Stream *stream) { LOCKED(*event = (Event){named(stream), named(stream)->queued, named(stream)->clock}); }
int cuEventElapsedTime(float *milliseconds, Event *first, Event *last) {
    if (first->stream->done < first->position || last->stream->done < last->position) return NOT_READY;
    LOCKED(*milliseconds = last->clock - first->clock);
}
int cuEventQuery(Event *event) { return event->stream->done < event->position ? NOT_READY : 0; }
int cuEventSynchronize(Event *event) { LOCKED(run(event->stream, event->position)); }
int cuStreamWaitEvent(Stream *stream, Event *event) { LOCKED(push(stream, (Step){.awaited = *event})); }
int cuLaunchHostFunc(Stream *stream, void (*call)(void *), void *argument) {
    LOCKED(push(stream, (Step){.call = call, .argument = argument}));
}

int cuStreamIsCapturing(Stream *stream, int *status) { *status = stream == captured; return 0; }
int cuThreadExchangeStreamCaptureMode(int *mode) { int old = capture_mode; capture_mode = *mode; *mode = old; return 0; }
void mock_capture(Stream *stream) { captured = stream; }
void mock_replay(Stream *stream) { for (Step *step = recording.first; step; step = step->next) push(stream, (Step){0, step->to, step->from, step->bytes, step->call, step->argument}); }

/* The test kernel's parameters are a header, a length and an array, which must be device memory. */
int cuLaunchKernel(void (*kernel)(void *), int x, int y, int z, int lanes, int workers, int depth, int shared,
                   Stream *stream, void **parameters) {
    LOCKED(char **block = duplicate(parameters[0], PARAMETER_BYTES);
           named(stream)->clock++;
           push(stream, (Step){.call = !block[4] || is_known(block[5]) ? kernel : kernel_fault, .argument = block}));
}

/* A graph is a chain of kernels, and is its own executable. */
typedef struct { void (*kernel)(void *); unsigned grid[3], block[3], shared; void **parameters, **extra; } KernelNode;
typedef struct Node { struct Node *next; void (*kernel)(void *); char block[PARAMETER_BYTES]; } Node;
int mock_graph_launches;

int cuGraphCreate(Node **graph) { *graph = calloc(1, sizeof **graph); return 0; }
int cuGraphExecKernelNodeSetParams(Node *graph, Node *node, const KernelNode *call) {
    node->kernel = call->kernel;
    memcpy(node->block, call->parameters[0], PARAMETER_BYTES);
    return 0;
}
int cuGraphAddKernelNode(Node **node, Node *graph, Node **after, size_t count, const KernelNode *call) {
    *node = (count ? *after : graph)->next = calloc(1, sizeof **node);
    return cuGraphExecKernelNodeSetParams(graph, *node, call);
}
int cuGraphInstantiateWithFlags(Node **executable, Node *graph) { *executable = graph; return 0; }
int cuGraphLaunch(Node *graph, Stream *stream) {
    if (stream && stream == captured) return NOT_IN_CAPTURE;
    mock_graph_launches++;
    for (Node *node = graph->next; node; node = node->next) cuLaunchKernel(node->kernel, 1, 1, 1, 1, 1, 1, 0, stream, &(void *){node->block});
    return fault;
}
int cuGraphExecDestroy(void) { return 0; }
int cuGraphDestroy(void) { return 0; }
