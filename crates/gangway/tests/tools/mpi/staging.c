// Device buffers in MPI calls, on 1 to 4 ranks.
#include <assert.h>
#include <mpi.h>
#include <openacc.h>
#include <stdio.h>

enum { N = 12, MOST_RANKS = 4, UNSET = -1 };
static int rank, size, left, right;
static int out[N * N], in[N * N], *device_out, *device_in;

static void reset(void)
{
    for (int i = 0; i < N * N; i++)
        out[i] = 1000 * rank + i, in[i] = UNSET;
#pragma acc update device(out, in)
}

// Every element is compared, so a write outside the message shows.
#define EXPECT(value) \
    do { \
        _Pragma("acc update self(in)"); \
        for (int i = 0; i < N * N; i++) \
            assert(in[i] == (value)); \
        reset(); \
    } while (0)
#define FROM(peer, count) (i < (count) ? 1000 * (peer) + i : UNSET)

static void complete(int way, MPI_Request requests[2])
{
    int flag = 0, index, indices[2];
    for (int done = 0, count; done < 2; done += count) {
        switch (way) {
        case 0: MPI_Wait(&requests[done], MPI_STATUS_IGNORE), count = 1; break;
        case 1: MPI_Waitall(count = 2, requests, MPI_STATUSES_IGNORE); break;
        case 2: MPI_Waitany(2, requests, &index, MPI_STATUS_IGNORE), count = 1; break;
        case 3: MPI_Waitsome(2, requests, &count, indices, MPI_STATUSES_IGNORE); break;
        case 4: MPI_Test(&requests[done], &count, MPI_STATUS_IGNORE); break;
        case 5: MPI_Testall(2, requests, &flag, MPI_STATUSES_IGNORE), count = 2 * flag; break;
        case 6: MPI_Testany(2, requests, &index, &count, MPI_STATUS_IGNORE); break;
        default: MPI_Testsome(2, requests, &count, indices, MPI_STATUSES_IGNORE);
        }
    }
}

static void point_to_point(void)
{
    MPI_Request requests[2], persistent[2];
    MPI_Recv_init(device_in, N, MPI_INT, left, 1, MPI_COMM_WORLD, &persistent[0]);
    MPI_Send_init(device_out, 7, MPI_INT, right, 1, MPI_COMM_WORLD, &persistent[1]);
    for (int way = 0; way < 8; way++) {
        MPI_Irecv(device_in, N, MPI_INT, left, 0, MPI_COMM_WORLD, &requests[0]);
        MPI_Isend(device_out, way + 1, MPI_INT, right, 0, MPI_COMM_WORLD, &requests[1]);
        complete(way, requests);
        EXPECT(FROM(left, way + 1));
#pragma acc parallel loop present(out)
        for (int i = 0; i < N; i++)
            out[i] += 1000 * way;
        MPI_Startall(2, persistent);
        complete(way, persistent);
        EXPECT(FROM(left + way, 7));
    }
    MPI_Request_free(&persistent[0]);
    MPI_Request_free(&persistent[1]);

    MPI_Issend(device_out, N, MPI_INT, right, 0, MPI_COMM_WORLD, requests);
    MPI_Request_free(requests);
    MPI_Recv(device_in, N * N, MPI_INT, left, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    EXPECT(FROM(left, N));

    MPI_Irecv(device_in, N, MPI_INT, left, 0, MPI_COMM_WORLD, requests);
    MPI_Send(device_out, N, MPI_INT, right, 0, MPI_COMM_WORLD);
    for (int flag = 0; !flag;)
        MPI_Request_get_status(*requests, &flag, MPI_STATUS_IGNORE);
    EXPECT(FROM(left, N));
    MPI_Wait(requests, MPI_STATUS_IGNORE);
    MPI_Sendrecv(device_out, N, MPI_INT, MPI_PROC_NULL, 0, device_in, N, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
    EXPECT(UNSET);
}

// Two columns arrive at once, while a kernel writes between them.
static void derived_types(void)
{
    MPI_Datatype column, scattered;
    MPI_Request requests[2];
    MPI_Type_vector(N, 1, N, MPI_INT, &column);
    MPI_Type_commit(&column);
    MPI_Irecv(device_in, 1, column, left, 0, MPI_COMM_WORLD, &requests[0]);
    MPI_Irecv(device_in + N - 1, 1, column, right, 1, MPI_COMM_WORLD, &requests[1]);
#pragma acc parallel loop present(in)
    for (int j = 0; j < N; j++)
        in[j * N + 5] = 5;
    MPI_Send(device_out + 1, 1, column, right, 0, MPI_COMM_WORLD);
    MPI_Send(device_out, N, MPI_INT, left, 1, MPI_COMM_WORLD);
    MPI_Type_free(&column);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    EXPECT(i % N == 0 ? 1000 * left + i + 1 : i % N == N - 1 ? 1000 * right + i / N : i % N == 5 ? 5 : UNSET);

    MPI_Type_indexed(3, (int[]){1, 2, 1}, (int[]){5, -2, 1}, MPI_INT, &scattered);
    MPI_Type_commit(&scattered);
    MPI_Sendrecv(device_out + 2, 3, scattered, right, 0, device_in + 2, 3, scattered, left, 0, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
    MPI_Type_free(&scattered);
    EXPECT(i < 24 && 0x8b >> i % 8 & 1 ? 1000 * left + i : UNSET);
}

static void collectives(void)
{
    int root = size - 1, base = 1000 * size * (size - 1) / 2, counts[MOST_RANKS], places[MOST_RANKS];
    for (int peer = 0; peer < size; peer++)
        counts[peer] = peer + 1, places[peer] = N * peer;
    MPI_Request request;
    MPI_Bcast(rank == root ? device_out : device_in, N, MPI_INT, root, MPI_COMM_WORLD);
    EXPECT(rank == root ? UNSET : FROM(root, N));
    MPI_Iallreduce(device_out, device_in, N, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    EXPECT(i < N ? base + size * i : UNSET);
    MPI_Allreduce(MPI_IN_PLACE, device_in, N, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    EXPECT(i < N ? size * UNSET : UNSET);
    MPI_Reduce(device_out, device_in, N, MPI_INT, MPI_MAX, 0, MPI_COMM_WORLD);
    EXPECT(rank == 0 ? FROM(size - 1, N) : UNSET);
    MPI_Scan(device_out, device_in, N, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
    EXPECT(FROM(rank, N));
    MPI_Reduce_scatter(device_out, device_in, counts, MPI_INT, MPI_MIN, MPI_COMM_WORLD);
    EXPECT(i <= rank ? rank * (rank + 1) / 2 + i : UNSET);
    MPI_Gather(device_out, N, MPI_INT, device_in, N, MPI_INT, root, MPI_COMM_WORLD);
    EXPECT(rank == root && i < size * N ? i / N * 1000 + i % N : UNSET);
    MPI_Allgatherv(device_out, rank + 1, MPI_INT, device_in, counts, places, MPI_INT, MPI_COMM_WORLD);
    EXPECT(i < size * N && i % N <= i / N ? i / N * 1000 + i % N : UNSET);
    MPI_Scatterv(device_out, counts, places, MPI_INT, device_in, rank + 1, MPI_INT, root, MPI_COMM_WORLD);
    EXPECT(i <= rank ? 1000 * root + N * rank + i : UNSET);
    MPI_Alltoall(device_out, N, MPI_INT, device_in, N, MPI_INT, MPI_COMM_WORLD);
    EXPECT(i < size * N ? i / N * 1000 + N * rank + i % N : UNSET);
}

static void mixed_types_and_neighbours(void)
{
    int counts[MOST_RANKS], places[MOST_RANKS], periodic = 0, below, above;
    MPI_Datatype types[MOST_RANKS];
    for (int i = 0; i < size; i++)
        counts[i] = 2, places[i] = i * N * sizeof(int), types[i] = MPI_INT;
    MPI_Alltoallw(device_out, counts, places, types, device_in, counts, places, types, MPI_COMM_WORLD);
    EXPECT(i < size * N && i % N < 2 ? i / N * 1000 + N * rank + i % N : UNSET);

    MPI_Comm line;
    MPI_Cart_create(MPI_COMM_WORLD, 1, &size, &periodic, 0, &line);
    MPI_Cart_shift(line, 0, 1, &below, &above);
    MPI_Neighbor_allgather(device_out, 1, MPI_INT, device_in, 1, MPI_INT, line);
    EXPECT(i == 0 && rank > 0 ? 1000 * below : i == 1 && rank < size - 1 ? 1000 * above : UNSET);
}

static void windows_and_files(void)
{
    int *exposed;
    MPI_Win window;
    MPI_Win_allocate(N * sizeof(int), sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &exposed, &window);
    MPI_Win_fence(0, window);
    MPI_Put(device_out, N, MPI_INT, right, 0, N, MPI_INT, window);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
    MPI_Win_lock(MPI_LOCK_SHARED, rank, 0, window);
    MPI_Get(device_in, N, MPI_INT, rank, 0, N, MPI_INT, window);
    MPI_Win_unlock(rank, window);
    EXPECT(FROM(left, N));
    MPI_Win_free(&window);

    MPI_File file;
    MPI_File_open(MPI_COMM_WORLD, "data", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
    MPI_File_write_at(file, rank * sizeof out, device_out, N, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_read_at(file, rank * sizeof out, device_in, N, MPI_INT, MPI_STATUS_IGNORE);
    EXPECT(FROM(rank, N));
    MPI_File_close(&file);
}

int main(int words, char **arguments)
{
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    left = (rank + size - 1) % size, right = (rank + 1) % size;
#pragma acc enter data create(out, in)
#pragma acc host_data use_device(out, in)
    device_out = out, device_in = in;
    reset();
    if (words > 1)
        MPI_Win_create(device_in, sizeof in, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &(MPI_Win){0});
    point_to_point();
    derived_types();
    collectives();
    mixed_types_and_neighbours();
    windows_and_files();
    MPI_Finalize();
    if (rank == 0)
        puts("ok");
}
