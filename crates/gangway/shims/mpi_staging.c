#include "mpi_staging.h"
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int MPIX_Query_cuda_support(void) __attribute__((weak));

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static Pending *waiting, *in_epochs;
static _Thread_local int depth;

void *__gw_zeroed(size_t bytes)
{
    void *block = calloc(bytes + 1, 1);
    if (!block) {
        fprintf(stderr, "gangway: error: out of memory for staging an MPI message\n");
        exit(1);
    }
    return block;
}

uint64_t __gw_enter_mpi(bool is_timed) { return depth++ == 0 && is_timed ? __gw_mpi_start() : 0; }

void __gw_leave_mpi(const char *routine, uint64_t start)
{
    depth--;
    __gw_mpi_end(routine, start);
}

static bool is_set(const char *variable)
{
    const char *value = getenv(variable);
    return value && atoi(value) != 0;
}

static bool library_knows_gpus(void)
{
    if (getenv("GW_MPI_STAGE"))
        return !is_set("GW_MPI_STAGE");
    return is_set("MPICH_GPU_SUPPORT_ENABLED") || is_set("MV2_USE_CUDA") ||
           (MPIX_Query_cuda_support && MPIX_Query_cuda_support());
}

bool __gw_needs_staging(const void *buffer)
{
    int owner = __gw_memory_owner(buffer);
    return owner != OWNER_HOST && !(owner == OWNER_GPU && library_knows_gpus());
}

static int forget_runs(MPI_Datatype type, int key, void *runs, void *unused)
{
    __gw_runs_free(runs);
    return MPI_SUCCESS;
}

/* Unpacking ones over zeros shows the bytes of any datatype. The answer stays with the type until that is freed. */
static const Runs *runs_of(MPI_Datatype type, const Element *element)
{
    static int key = MPI_KEYVAL_INVALID;
    Runs *runs;
    int is_known, packed_bytes, position = 0;
    pthread_mutex_lock(&mutex);
    if (key == MPI_KEYVAL_INVALID)
        PMPI_Type_create_keyval(MPI_TYPE_NULL_COPY_FN, forget_runs, &key, NULL);
    PMPI_Type_get_attr(type, key, &runs, &is_known);
    if (!is_known) {
        PMPI_Pack_size(1, type, MPI_COMM_SELF, &packed_bytes);
        char *ones = memset(__gw_zeroed(packed_bytes), 0xff, packed_bytes), *mask = __gw_zeroed(element->bytes);
        PMPI_Unpack(ones, packed_bytes, &position, mask - element->offset, 1, type, MPI_COMM_SELF);
        PMPI_Type_set_attr(type, key, runs = __gw_runs_new(mask, element->bytes));
        free(ones);
        free(mask);
    }
    pthread_mutex_unlock(&mutex);
    return runs;
}

void __gw_stage(Call *call, Role role, void **buffer, MPI_Datatype type, const Part *parts, size_t count)
{
    /* A buffer with no elements may come with any datatype. */
    while (count > 0 && parts[count - 1].count <= 0)
        count--;
    MPI_Count size, bound, extent, offset, bytes;
    if (count == 0 || PMPI_Type_size_x(type, &size) != MPI_SUCCESS || size == 0)
        return;
    PMPI_Type_get_extent_x(type, &bound, &extent);
    PMPI_Type_get_true_extent_x(type, &offset, &bytes);
    Element element = {offset, bytes, extent};
    if (size != bytes)
        element.runs = runs_of(type, &element);
    Mirror **mirror = role == SENT ? &call->sent : role == COMPARED ? &call->compared : &call->received;
    *mirror = __gw_mirror_new(call->routine, buffer, &element, parts, count);
    call->keeps_received = role == RECEIVED || !call->sent;
}

void __gw_stage_typed(Call *call, Role role, void **buffer, const TypedPart *parts, int count)
{
    int used = 0, *counts = __gw_zeroed(count * sizeof *counts);
    MPI_Aint *places = __gw_zeroed(count * sizeof *places);
    MPI_Datatype whole, *types = __gw_zeroed(count * sizeof *types);
    for (const TypedPart *part = parts; part < parts + count; part++) {
        if (part->count > INT_MAX)
            __gw_refuse(call, *buffer);
        if (part->count > 0)
            counts[used] = part->count, places[used] = part->place, types[used++] = part->type;
    }
    PMPI_Type_create_struct(used, counts, places, types, &whole);
    PMPI_Type_commit(&whole);
    if (*buffer == MPI_BOTTOM)
        __gw_refuse_addresses(call, whole, used);
    else
        __gw_stage(call, role, buffer, whole, &(Part){0, 1}, 1);
    PMPI_Type_free(&whole);
    free(counts);
    free(places);
    free(types);
}

void __gw_refuse(const Call *call, const void *buffer)
{
    if (!__gw_needs_staging(buffer) || !__gw_is_device_only(buffer))
        return;
    fprintf(stderr, "gangway: error: `%s` was given device memory that cannot be passed through the host; "
                    "give it host memory, or use a GPU-aware MPI\n", call->routine);
    exit(1);
}

void __gw_refuse_addresses(const Call *call, MPI_Datatype type, ptrdiff_t count)
{
    MPI_Count first, bytes;
    if (count > 0 && type != MPI_DATATYPE_NULL && PMPI_Type_get_true_extent_x(type, &first, &bytes) == MPI_SUCCESS) {
        __gw_refuse(call, (char *)first);
        __gw_refuse(call, (char *)first + bytes - 1);
    }
}

void __gw_fill_mirrors(const Call *call)
{
    if (call->sent)
        __gw_mirror_download(call->sent);
    if (call->compared)
        __gw_mirror_download(call->compared);
    if (call->received && call->keeps_received)
        __gw_mirror_download(call->received);
}

static void deliver(const Call *call)
{
    if (call->received)
        __gw_mirror_upload(call->received);
}

static void release(const Call *call)
{
    __gw_mirror_free(call->sent);
    __gw_mirror_free(call->compared);
    __gw_mirror_free(call->received);
}

void __gw_complete(const Call *call)
{
    deliver(call);
    release(call);
}

static void put(Pending *pending)
{
    pthread_mutex_lock(&mutex);
    pending->next = waiting;
    __atomic_store_n(&waiting, pending, __ATOMIC_RELAXED);
    pthread_mutex_unlock(&mutex);
}

bool __gw_has_pending(void) { return __atomic_load_n(&waiting, __ATOMIC_RELAXED); }

/* Requests that completed at once may all be one handle. The null request stands for the abandoned ones. */
void __gw_take(Pending **taken, MPI_Request request, int index)
{
    pthread_mutex_lock(&mutex);
    for (Pending **link = &waiting, *pending; (pending = *link);) {
        if (request != (pending->is_abandoned ? MPI_REQUEST_NULL : pending->request)) {
            link = &pending->next;
            continue;
        }
        __atomic_store_n(link, pending->next, __ATOMIC_RELAXED);
        pending->next = *taken;
        pending->index = index;
        *taken = pending;
    }
    pthread_mutex_unlock(&mutex);
}

void __gw_settle(Pending *pending, MPI_Request now)
{
    int is_complete = true;
    if (pending->is_active && (pending->is_abandoned || now != MPI_REQUEST_NULL))
        PMPI_Request_get_status(pending->request, &is_complete, MPI_STATUS_IGNORE);
    if (pending->is_active && is_complete) {
        deliver(&pending->call);
        pending->is_active = false;
    }
    if (!is_complete || now != MPI_REQUEST_NULL)
        return put(pending);
    if (pending->is_abandoned)
        PMPI_Request_free(&pending->request);
    release(&pending->call);
    free(pending);
}

void __gw_defer(const Call *call, MPI_Request request, bool is_active)
{
    Pending *abandoned = NULL, *added = __gw_zeroed(sizeof *added);
    __gw_take(&abandoned, MPI_REQUEST_NULL, 0);
    for (Pending *next; abandoned; abandoned = next) {
        next = abandoned->next;
        __gw_settle(abandoned, MPI_REQUEST_NULL);
    }
    *added = (Pending){.call = *call, .request = request, .is_active = is_active};
    put(added);
}

void __gw_defer_to_epoch(const Call *call, MPI_Win window, int target)
{
    Pending *added = __gw_zeroed(sizeof *added);
    pthread_mutex_lock(&mutex);
    *added = (Pending){.next = in_epochs, .call = *call, .window = window, .target = target};
    in_epochs = added;
    pthread_mutex_unlock(&mutex);
}

Pending *__gw_take_epoch(MPI_Win window, int target)
{
    Pending *taken = NULL;
    pthread_mutex_lock(&mutex);
    for (Pending **link = &in_epochs, *pending; (pending = *link);) {
        if (pending->window == window && (target == MPI_ANY_SOURCE || pending->target == target))
            *link = pending->next, pending->next = taken, taken = pending;
        else
            link = &pending->next;
    }
    pthread_mutex_unlock(&mutex);
    return taken;
}

void __gw_complete_epoch(Pending *taken)
{
    for (Pending *next; taken; taken = next) {
        next = taken->next;
        __gw_complete(&taken->call);
        free(taken);
    }
}
