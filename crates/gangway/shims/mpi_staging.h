/* Device buffers in MPI calls. Each is replaced by a mirror in host memory, which has the same layout, so the call
 * keeps its counts and datatypes. A mirror is filled before the call and, if it received, copied back at completion. */
#include <mpi.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The runtime's part, in its module `interop`. */
typedef struct Runs Runs;
typedef struct Mirror Mirror;
typedef struct { ptrdiff_t offset; size_t bytes; ptrdiff_t extent; const Runs *runs; } Element;
typedef struct { ptrdiff_t first, count; } Part;
enum { OWNER_HOST, OWNER_GPU };

int __gw_is_device_only(const void *address);
int __gw_memory_owner(const void *address);
/* The bytes of the mask that are not zero. */
Runs *__gw_runs_new(const char *mask, size_t bytes);
void __gw_runs_free(Runs *runs);
/* Points the buffer to a mirror of those parts of it. Null if they are empty. The routine's name must be a constant. */
Mirror *__gw_mirror_new(const char *routine, void **buffer, const Element *element, const Part *parts, size_t count);
void __gw_mirror_download(Mirror *mirror);
void __gw_mirror_upload(Mirror *mirror);
void __gw_mirror_free(Mirror *mirror);
/* Times a call for the profiler. */
uint64_t __gw_mpi_start(void);
void __gw_mpi_end(const char *routine, uint64_t start);

#pragma GCC visibility push(hidden)

typedef enum {
    SENT,
    /* The second buffer that `MPI_Compare_and_swap` sends. */
    COMPARED,
    /* It may be written in part. It is downloaded too, so that the rest goes back as it was. */
    RECEIVED,
    /* It is written in full, and read only if the call is in place. */
    RESULT
} Role;

typedef struct {
    const char *routine;
    Mirror *sent, *compared, *received;
    bool keeps_received;
} Call;

/* Some elements of a type, so many bytes into a buffer. */
typedef struct { MPI_Aint place; MPI_Count count; MPI_Datatype type; } TypedPart;

/* A call with a request, or a one-sided one. */
typedef struct Pending {
    struct Pending *next;
    Call call;
    MPI_Request request;
    bool is_active;
    /* The program has freed the request, which is kept until it completes. */
    bool is_abandoned;
    /* Its place among the requests of the wait or test that has taken it. */
    int index;
    MPI_Win window;
    int target;
} Pending;

void *__gw_zeroed(size_t bytes);
/* Bracket a wrapper. Only the outermost is timed, since MPI calls its own routines. */
uint64_t __gw_enter_mpi(bool is_timed);
void __gw_leave_mpi(const char *routine, uint64_t start);

bool __gw_needs_staging(const void *buffer);
void __gw_stage(Call *call, Role role, void **buffer, MPI_Datatype type, const Part *parts, size_t count);
void __gw_stage_typed(Call *call, Role role, void **buffer, const TypedPart *parts, int count);
/* Stops the program if the library cannot reach the buffer. */
void __gw_refuse(const Call *call, const void *buffer);
/* Likewise for the addresses in a datatype that goes with `MPI_BOTTOM`. */
void __gw_refuse_addresses(const Call *call, MPI_Datatype type, ptrdiff_t count);
void __gw_fill_mirrors(const Call *call);
/* Ends a blocking call. */
void __gw_complete(const Call *call);
void __gw_defer(const Call *call, MPI_Request request, bool is_active);

bool __gw_has_pending(void);
/* Moves the calls with this request to a list of the caller's, since the library may reuse a completed request. */
void __gw_take(Pending **taken, MPI_Request request, int index);
/* Delivers a taken call's data if it is complete, and drops it or puts it back. Its request is `now`. */
void __gw_settle(Pending *pending, MPI_Request now);

void __gw_defer_to_epoch(const Call *call, MPI_Win window, int target);
/* `MPI_ANY_SOURCE` stands for every target. */
Pending *__gw_take_epoch(MPI_Win window, int target);
void __gw_complete_epoch(Pending *taken);

#pragma GCC visibility pop
