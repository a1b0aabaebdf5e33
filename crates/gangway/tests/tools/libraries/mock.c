// Stands in for cuBLAS, cuFFT and NCCL: each routine has the library's own signature, and prints what it is given.
#include <complex.h>
#include <openacc.h>
#include <stdio.h>

typedef struct Context { int number; } *Handle;

static const char *where(const void *array) { return acc_hostptr((void *)array) ? "device" : "host"; }
#define SAY(...) return printf("%s ", __func__), printf(__VA_ARGS__), putchar('\n'), fflush(stdout)

int cublasCreate_v2(Handle *handle)
{
    static struct Context contexts[] = {{1}, {2}}, *next = contexts;
    SAY("%d", (*handle = next++)->number);
}
int cublasDestroy_v2(Handle h) { SAY("%d", h->number); }
int cublasSetStream_v2(Handle h, void *stream) { SAY("%d %p", h->number, stream); }

int cublasDgemm_v2(Handle h, int transa, int transb, int m, int n, int k, const double *alpha, const double *a, int lda,
                   const double *b, int ldb, const double *beta, double *c, int ldc)
{
    if (transa < 0)
        return 7;
    SAY("%d %d %d %d %d %d %g %s %d %td %d %g %td %d", h->number, transa, transb, m, n, k, *alpha, where(a), lda, b - a,
        ldb, *beta, c - a, ldc);
}

int cublasStrsm_v2(Handle h, int side, int uplo, int trans, int diag, int m, int n, const float *alpha, const float *a,
                   int lda, float *b, int ldb)
{
    SAY("%d %d %d %d %d %d %d %g %d %d", h->number, side, uplo, trans, diag, m, n, *alpha, lda, ldb);
}

int cublasZdotc_v2(Handle h, int n, const void *x, int incx, const void *y, int incy, double complex *result)
{
    *result = 3 + 4 * I;
    SAY("%d %d %s %d %d", h->number, n, where(x), incx, incy);
}

int cublasDgemmStridedBatched(Handle h, int transa, int transb, int m, int n, int k, const double *alpha,
                              const double *a, int lda, long long stridea, const double *b, int ldb, long long strideb,
                              const double *beta, double *c, int ldc, long long stridec, int count)
{
    SAY("%d %lld %lld %lld %d", h->number, stridea, strideb, stridec, count);
}

double ddot_(int *n, double *x, int *incx, double *y, int *incy) { return 100 * *n + 10 * *incx + *incy; }

int cufftPlan2d(int *plan, int nx, int ny, int type) { SAY("%d %d %d %#x", *plan = 5, nx, ny, type); }
int cufftSetStream(int plan, void *stream) { SAY("%d %p", plan, stream); }
int cufftExecD2Z(int plan, double *in, void *out) { SAY("%d %s %s", plan, where(in), where(out)); }
int cufftExecZ2Z(int plan, void *in, void *out, int direction) { SAY("%d %s %d", plan, where(in), direction); }

int cufftPlanMany(int *plan, int rank, int *n, int *inembed, int istride, int idist, int *onembed, int ostride,
                  int odist, int type, int batch)
{
    SAY("%d %d %d %d %d %d %d %d %d %#x %d", *plan = 6, rank, *n, !inembed, istride, idist, *onembed, ostride, odist,
        type, batch);
}

int cufftSetWorkArea(int plan, void *area) { SAY("%d %s", plan, where(area)); }

typedef struct { char internal[128]; } UniqueId;

int ncclCommInitRank(Handle *comm, int ranks, UniqueId id, int rank)
{
    static struct Context context = {9};
    *comm = &context;
    SAY("%d %c %d", ranks, id.internal[127], rank);
}

int ncclSend(const void *buffer, size_t count, int type, int peer, Handle comm, void *stream)
{
    SAY("%s %zu %d %d %d %p", where(buffer), count, type, peer, comm->number, stream), 5;
}
