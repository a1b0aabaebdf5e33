/* The MPI routines that start and complete what other calls have staged. */
#include "mpi_wrap.h"

static Pending *take(int count, const Request *requests)
{
    Pending *taken = NULL;
    for (int i = 0; i < count && __gw_has_pending(); i++)
        if (requests[i] != MPI_REQUEST_NULL)
            __gw_take(&taken, requests[i], i);
    return taken;
}

static void settle(Pending *taken, const Request *requests)
{
    for (Pending *next; taken; taken = next) {
        next = taken->next;
        __gw_settle(taken, requests[taken->index]);
    }
}

/* `prepare` runs for each staged call among the requests. Tests are not timed, since programs spin on them. */
#define ON_REQUESTS(Name, parameters, arguments, count, requests, is_timed, prepare) \
    WRAPPER(Name, parameters, arguments) \
    { \
        uint64_t start = __gw_enter_mpi(is_timed); \
        Pending *taken = take(count, requests); \
        for (Pending *each = taken; each; each = each->next) \
            prepare; \
        int outcome = next arguments; \
        settle(taken, requests); \
        __gw_leave_mpi("MPI_" #Name, start); \
        return outcome; \
    }

#define ONE(Name, parameters, arguments, is_timed, prepare) \
    ON_REQUESTS(Name, (Request *request LIST parameters), (request LIST arguments), 1, request, is_timed, prepare)
#define MANY(Name, parameters, arguments, is_timed, prepare) \
    ON_REQUESTS(Name, (int count, Request *requests LIST parameters), (count, requests LIST arguments), count, \
                requests, is_timed, prepare)
#define RESTART (__gw_fill_mirrors(&each->call), each->is_active = true)

ONE(Start, (), (), true, RESTART)
MANY(Startall, (), (), true, RESTART)
ONE(Wait, (, void *status), (, status), true, )
MANY(Waitall, (, void *statuses), (, statuses), true, )
MANY(Waitany, (, int *index, void *status), (, index, status), true, )
MANY(Waitsome, (, int *done, int *indices, void *statuses), (, done, indices, statuses), true, )
ONE(Test, (, int *flag, void *status), (, flag, status), false, )
MANY(Testall, (, int *flag, void *statuses), (, flag, statuses), false, )
MANY(Testany, (, int *index, int *flag, void *status), (, index, flag, status), false, )
MANY(Testsome, (, int *done, int *indices, void *statuses), (, done, indices, statuses), false, )
ON_REQUESTS(Request_get_status, (Request request, int *flag, void *status), (request, flag, status), 1, &request, false, )

WRAPPER(Request_free, (Request *request), (request))
{
    Pending *taken = take(1, request);
    if (!taken)
        return next(request);
    /* Any others share the handle of a request that completed at once, which is freed once. */
    taken->is_abandoned = true;
    *request = MPI_REQUEST_NULL;
    settle(taken, request);
    return MPI_SUCCESS;
}

#define ENDS_EPOCH(Name, parameters, arguments, target) \
    WRAPPER(Name, parameters, arguments) \
    { \
        uint64_t start = __gw_enter_mpi(true); \
        Pending *taken = __gw_take_epoch(window, target); \
        int outcome = next arguments; \
        __gw_complete_epoch(taken); \
        __gw_leave_mpi("MPI_" #Name, start); \
        return outcome; \
    }
#define FOR_ONE_TARGET(Name) ENDS_EPOCH(Name, (int target, MPI_Win window), (target, window), target)
#define FOR_ALL_TARGETS(Name) ENDS_EPOCH(Name, (MPI_Win window), (window), MPI_ANY_SOURCE)

ENDS_EPOCH(Win_fence, (int assertions, MPI_Win window), (assertions, window), MPI_ANY_SOURCE)
FOR_ONE_TARGET(Win_unlock)
FOR_ONE_TARGET(Win_flush)
FOR_ONE_TARGET(Win_flush_local)
FOR_ALL_TARGETS(Win_complete)
FOR_ALL_TARGETS(Win_unlock_all)
FOR_ALL_TARGETS(Win_flush_all)
FOR_ALL_TARGETS(Win_flush_local_all)
