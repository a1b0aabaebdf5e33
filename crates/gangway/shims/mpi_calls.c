/* The MPI routines that take a buffer. */
#include "mpi_wrap.h"
#include <stdlib.h>

#if !LARGE || MPI_VERSION >= 4

/* Point to point */

#define MESSAGE(role, buffer, count, type, peer) STAGE(role, buffer, type, peer == MPI_PROC_NULL ? 0 : count)
#define ENVELOPE void *buffer, Count count, Type type, int peer, int tag, Comm comm
#define ENVELOPE_ARGUMENTS buffer, count, type, peer, tag, comm
#define STAGE_ENVELOPE(role) MESSAGE(role, buffer, count, type, peer)

#define SEND(Name, name) \
    BOTH(Name, name, (ENVELOPE), (ENVELOPE_ARGUMENTS), STAGE_ENVELOPE(SENT)) \
    WITH_REQUEST(Name##_init, (ENVELOPE), (ENVELOPE_ARGUMENTS), STAGE_ENVELOPE(SENT), false)

/* A blocking routine that ends with a status, where its twin has a request. */
#define RECEIVE(Name, Twin, parameters, arguments, staging) \
    BLOCKING(Name, (LIST parameters, void *status), (LIST arguments, status), staging) \
    WITH_REQUEST(Twin, parameters, arguments, staging, true)

SEND(Send, send)
SEND(Ssend, ssend)
SEND(Bsend, bsend)
SEND(Rsend, rsend)
RECEIVE(Recv, Irecv, (ENVELOPE), (ENVELOPE_ARGUMENTS), STAGE_ENVELOPE(RECEIVED))
WITH_REQUEST(Recv_init, (ENVELOPE), (ENVELOPE_ARGUMENTS), STAGE_ENVELOPE(RECEIVED), false)
RECEIVE(Mrecv, Imrecv, (void *buffer, Count count, Type type, void *message), (buffer, count, type, message),
        STAGE(RECEIVED, buffer, type, count))

#if MPI_VERSION >= 4
#define SINCE_4(...) __VA_ARGS__
#define SWAP RECEIVE
#else
#define SINCE_4(...)
#define SWAP(Name, Twin, parameters, arguments, staging) \
    BLOCKING(Name, (LIST parameters, void *status), (LIST arguments, status), staging)
#endif

SWAP(Sendrecv, Isendrecv,
     (void *out, Count out_count, Type out_type, int to, int out_tag, void *in, Count in_count, Type in_type, int from,
      int in_tag, Comm comm),
     (out, out_count, out_type, to, out_tag, in, in_count, in_type, from, in_tag, comm),
     MESSAGE(SENT, out, out_count, out_type, to); MESSAGE(RECEIVED, in, in_count, in_type, from))
SWAP(Sendrecv_replace, Isendrecv_replace,
     (void *buffer, Count count, Type type, int to, int out_tag, int from, int in_tag, Comm comm),
     (buffer, count, type, to, out_tag, from, in_tag, comm), STAGE(RECEIVED, buffer, type, count))

BLOCKING(Pack, (void *data, Count count, Type type, void *packed, Count bytes, void *position, Comm comm),
         (data, count, type, packed, bytes, position, comm),
         STAGE(SENT, data, type, count); STAGE(RECEIVED, packed, MPI_BYTE, bytes))
BLOCKING(Unpack, (void *packed, Count bytes, void *position, void *data, Count count, Type type, Comm comm),
         (packed, bytes, position, data, count, type, comm),
         STAGE(SENT, packed, MPI_BYTE, bytes); STAGE(RECEIVED, data, type, count))
BLOCKING(Reduce_local, (void *out, void *in, Count count, Type type, MPI_Op op), (out, in, count, type, op),
         STAGE(SENT, out, type, count); STAGE(RECEIVED, in, type, count))

/* Collectives */

static int ask(int (*question)(Comm, int *), Comm comm)
{
    int answer = 0;
    question(comm, &answer);
    return answer;
}

#define IS_INTER ask(PMPI_Comm_test_inter, comm)
#define RANK ask(PMPI_Comm_rank, comm)
#define SIZE ask(PMPI_Comm_size, comm)
#define PEERS ((ptrdiff_t)ask(IS_INTER ? PMPI_Comm_remote_size : PMPI_Comm_size, comm))
#define IS_ROOT (root == MPI_ROOT || (!IS_INTER && root == RANK))
/* The root's own group takes no part in a call on an intercommunicator. */
#define IS_MEMBER (root != MPI_ROOT && root != MPI_PROC_NULL)

static ptrdiff_t neighbours(Comm comm, bool are_sources)
{
    int topology = ask(PMPI_Topo_test, comm), sources = 0, destinations = 0, is_weighted;
    if (topology == MPI_CART)
        return 2 * ask(PMPI_Cartdim_get, comm);
    if (topology == MPI_GRAPH)
        PMPI_Graph_neighbors_count(comm, RANK, are_sources ? &sources : &destinations);
    else
        PMPI_Dist_graph_neighbors_count(comm, &sources, &destinations, &is_weighted);
    return are_sources ? sources : destinations;
}

/* Without places, the parts follow one another. */
static void stage_parts(Call *call, Role role, void **buffer, Type type, int count, const Count *counts,
                        const Place *places)
{
    Part *parts = __gw_zeroed(count * sizeof *parts);
    for (ptrdiff_t i = 0, next = 0; i < count; next += counts[i++])
        parts[i] = (Part){places ? places[i] : next, counts[i]};
    __gw_stage(call, role, buffer, type, parts, count);
    free(parts);
}

#define STAGE_PARTS(role, buffer, type, parts, counts, places) \
    if (__gw_needs_staging(buffer)) \
    stage_parts(&call, role, &buffer, type, parts, counts, places)

#define COLLECTIVE(Name, name, parameters, arguments, staging) \
    BOTH(Name, name, parameters, arguments, staging) \
    SINCE_4(WITH_REQUEST(Name##_init, (LIST parameters, MPI_Info info), (LIST arguments, info), staging, false))

COLLECTIVE(Bcast, bcast, (void *buffer, Count count, Type type, int root, Comm comm), (buffer, count, type, root, comm),
           STAGE(IS_ROOT ? SENT : RECEIVED, buffer, type, root == MPI_PROC_NULL ? 0 : count))

#define REDUCTION(Name, name, role) \
    COLLECTIVE(Name, name, (void *out, void *in, Count count, Type type, MPI_Op op, Comm comm), \
               (out, in, count, type, op, comm), STAGE(SENT, out, type, count); STAGE(role, in, type, count))

REDUCTION(Allreduce, allreduce, RESULT)
REDUCTION(Scan, scan, RESULT)
REDUCTION(Exscan, exscan, RECEIVED)
COLLECTIVE(Reduce, reduce, (void *out, void *in, Count count, Type type, MPI_Op op, int root, Comm comm),
           (out, in, count, type, op, root, comm),
           STAGE(SENT, out, type, IS_MEMBER * count); STAGE(RESULT, in, type, IS_ROOT * count))
COLLECTIVE(Reduce_scatter_block, reduce_scatter_block, (void *out, void *in, Count count, Type type, MPI_Op op, Comm comm),
           (out, in, count, type, op, comm), STAGE(SENT, out, type, (ptrdiff_t)SIZE * count);
           STAGE(RESULT, in, type, (ptrdiff_t)(out == MPI_IN_PLACE ? SIZE : 1) * count))
COLLECTIVE(Reduce_scatter, reduce_scatter, (void *out, void *in, const Count *counts, Type type, MPI_Op op, Comm comm),
           (out, in, counts, type, op, comm), STAGE_PARTS(SENT, out, type, SIZE, counts, NULL);
           STAGE_PARTS(RESULT, in, type, out == MPI_IN_PLACE ? SIZE : 1, counts + (out == MPI_IN_PLACE ? 0 : RANK), NULL))

#define EVEN(buffer) void *buffer, Count buffer##_count, Type buffer##_type
#define EVEN_ARGUMENTS(buffer) buffer, buffer##_count, buffer##_type
#define STAGE_EVEN(role, buffer, parts) STAGE(role, buffer, buffer##_type, (parts) * buffer##_count)
#define UNEVEN(buffer) void *buffer, const Count *buffer##_counts, const Place *buffer##_places, Type buffer##_type
#define UNEVEN_ARGUMENTS(buffer) buffer, buffer##_counts, buffer##_places, buffer##_type
#define STAGE_UNEVEN(role, buffer, parts) \
    STAGE_PARTS(role, buffer, buffer##_type, parts, buffer##_counts, buffer##_places)
/* Each part has a type of its own, and its place is in bytes: an `int`, or for neighbours an `MPI_Aint`. */
#define MIXED(buffer) void *buffer, const Count *buffer##_counts, const Place *buffer##_places, const Type *buffer##_type
#define WIDE(buffer) void *buffer, const Count *buffer##_counts, const MPI_Aint *buffer##_places, const Type *buffer##_type
#define MIXED_ARGUMENTS UNEVEN_ARGUMENTS
#define WIDE_ARGUMENTS UNEVEN_ARGUMENTS
#define STAGE_WIDE STAGE_MIXED
#define STAGE_MIXED(role, buffer, parts) \
    if (buffer == MPI_BOTTOM || __gw_needs_staging(buffer)) { \
        int count = parts; \
        TypedPart *all = __gw_zeroed(count * sizeof *all); \
        for (int i = 0; i < count; i++) \
            all[i] = ((TypedPart){buffer##_places[i], buffer##_counts[i], buffer##_type[i]}); \
        __gw_stage_typed(&call, role, &buffer, all, count); \
        free(all); \
    }

/* Each side is EVEN, UNEVEN, MIXED or WIDE, and has so many parts on this rank. */
#define EXCHANGE(Name, name, OUT, out_parts, IN, in_parts, role, parameters, arguments) \
    COLLECTIVE(Name, name, (OUT(out), IN(in), LIST parameters), \
               (OUT##_ARGUMENTS(out), IN##_ARGUMENTS(in), LIST arguments), STAGE_##OUT(SENT, out, out_parts); \
               STAGE_##IN(role, in, in_parts))
#define ROOTED(Name, name, OUT, out_parts, IN, in_parts) \
    EXCHANGE(Name, name, OUT, out_parts, IN, in_parts, RESULT, (int root, Comm comm), (root, comm))
#define AMONG_ALL(Name, name, OUT, out_parts, IN) EXCHANGE(Name, name, OUT, out_parts, IN, PEERS, RESULT, (Comm comm), (comm))
/* A missing neighbour leaves its part as it was. */
#define AMONG_NEIGHBOURS(name, OUT, out_parts, IN) \
    EXCHANGE(Neighbor_##name, neighbor_##name, OUT, out_parts, IN, neighbours(comm, true), RECEIVED, (Comm comm), (comm))

ROOTED(Gather, gather, EVEN, IS_MEMBER, EVEN, IS_ROOT ? PEERS : 0)
ROOTED(Gatherv, gatherv, EVEN, IS_MEMBER, UNEVEN, IS_ROOT ? PEERS : 0)
ROOTED(Scatter, scatter, EVEN, IS_ROOT ? PEERS : 0, EVEN, IS_MEMBER)
ROOTED(Scatterv, scatterv, UNEVEN, IS_ROOT ? PEERS : 0, EVEN, IS_MEMBER)
AMONG_ALL(Allgather, allgather, EVEN, 1, EVEN)
AMONG_ALL(Allgatherv, allgatherv, EVEN, 1, UNEVEN)
AMONG_ALL(Alltoall, alltoall, EVEN, PEERS, EVEN)
AMONG_ALL(Alltoallv, alltoallv, UNEVEN, PEERS, UNEVEN)
AMONG_ALL(Alltoallw, alltoallw, MIXED, PEERS, MIXED)
AMONG_NEIGHBOURS(allgather, EVEN, 1, EVEN)
AMONG_NEIGHBOURS(allgatherv, EVEN, 1, UNEVEN)
AMONG_NEIGHBOURS(alltoall, EVEN, neighbours(comm, false), EVEN)
AMONG_NEIGHBOURS(alltoallv, UNEVEN, neighbours(comm, false), UNEVEN)
AMONG_NEIGHBOURS(alltoallw, WIDE, neighbours(comm, false), WIDE)

/* One-sided */

#define TARGET int target, MPI_Aint place, Count target_count, Type target_type
#define TARGET_ARGUMENTS target, place, target_count, target_type
#define IN_EPOCH(Name, parameters, arguments, staging) \
    STAGED(Name, (LIST parameters, MPI_Win window), (LIST arguments, window), staging, true, \
           __gw_defer_to_epoch(&call, window, target))
#define ACCESS(Name, name, parameters, arguments, staging) \
    IN_EPOCH(Name, parameters, arguments, staging) \
    WITH_REQUEST(R##name, (LIST parameters, MPI_Win window), (LIST arguments, window), staging, true)
#define STAGE_ORIGIN(role, buffer, is_used) STAGE_EVEN(role, buffer, target != MPI_PROC_NULL && is_used)

ACCESS(Put, put, (EVEN(out), TARGET), (EVEN_ARGUMENTS(out), TARGET_ARGUMENTS), STAGE_ORIGIN(SENT, out, true))
ACCESS(Get, get, (EVEN(in), TARGET), (EVEN_ARGUMENTS(in), TARGET_ARGUMENTS), STAGE_ORIGIN(RECEIVED, in, true))
ACCESS(Accumulate, accumulate, (EVEN(out), TARGET, MPI_Op op), (EVEN_ARGUMENTS(out), TARGET_ARGUMENTS, op),
       STAGE_ORIGIN(SENT, out, true))
ACCESS(Get_accumulate, get_accumulate, (EVEN(out), EVEN(in), TARGET, MPI_Op op),
       (EVEN_ARGUMENTS(out), EVEN_ARGUMENTS(in), TARGET_ARGUMENTS, op),
       STAGE_ORIGIN(SENT, out, op != MPI_NO_OP); STAGE_ORIGIN(RECEIVED, in, true))
UNSTAGED(Win_create, (void *base, MPI_Aint bytes, Place unit, MPI_Info info, Comm comm, void *window),
         (base, bytes, unit, info, comm, window), bytes ? base : NULL)

/* Files */

#define FILE_ACCESS(name, role, parameters, arguments) \
    RECEIVE(File_##name, File_i##name, (LIST parameters, EVEN(data)), (LIST arguments, EVEN_ARGUMENTS(data)), \
            STAGE_EVEN(role, data, 1))
#define SPLIT(name, parameters, arguments) \
    UNSTAGED(File_##name##_begin, (LIST parameters, EVEN(data)), (LIST arguments, EVEN_ARGUMENTS(data)), data)
#define FILE_ACCESSES(verb, role) \
    FILE_ACCESS(verb, role, (MPI_File file), (file)) \
    FILE_ACCESS(verb##_all, role, (MPI_File file), (file)) \
    FILE_ACCESS(verb##_shared, role, (MPI_File file), (file)) \
    FILE_ACCESS(verb##_at, role, (MPI_File file, MPI_Offset at), (file, at)) \
    FILE_ACCESS(verb##_at_all, role, (MPI_File file, MPI_Offset at), (file, at)) \
    BLOCKING(File_##verb##_ordered, (MPI_File file, EVEN(data), void *status), (file, EVEN_ARGUMENTS(data), status), \
             STAGE_EVEN(role, data, 1)) \
    SPLIT(verb##_all, (MPI_File file), (file)) \
    SPLIT(verb##_ordered, (MPI_File file), (file)) \
    SPLIT(verb##_at_all, (MPI_File file, MPI_Offset at), (file, at))

FILE_ACCESSES(read, RECEIVED)
FILE_ACCESSES(write, SENT)

/* These have no form with 64-bit counts. */
#if !LARGE
BOTH(Barrier, barrier, (Comm comm), (comm), )
IN_EPOCH(Fetch_and_op, (void *out, void *in, Type type, int target, MPI_Aint place, MPI_Op op),
         (out, in, type, target, place, op), STAGE(SENT, out, type, op != MPI_NO_OP); STAGE(RECEIVED, in, type, 1))
IN_EPOCH(Compare_and_swap, (void *out, void *compared, void *in, Type type, int target, MPI_Aint place),
         (out, compared, in, type, target, place),
         STAGE(SENT, out, type, 1); STAGE(COMPARED, compared, type, 1); STAGE(RECEIVED, in, type, 1))
UNSTAGED(Win_attach, (MPI_Win window, void *base, MPI_Aint bytes), (window, base, bytes), base)

#define PARTITIONED(Name) \
    UNSTAGED(Name, (void *data, int parts, MPI_Count count, Type type, int peer, int tag, Comm comm, MPI_Info info, void *request), \
             (data, parts, count, type, peer, tag, comm, info, request), data)
SINCE_4(PARTITIONED(Psend_init) PARTITIONED(Precv_init))
#endif

#endif
