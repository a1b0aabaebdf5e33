// A triangular nest over rows behind pointers is one kernel. Packed rows are apart; rows that overlap run in order.
// info: Loop is parallelizable if the rows of `a` do not overlap
// count: launch=2
enum { N = 60 };
static double pool[N * N], want[N * N];

static void scale(int n, double **a)
{
#pragma acc kernels present(a[:n])
    for (int j = 1; j < n; j++)
        for (int i = 0; i <= j; i++) a[j][i] = a[j][i] / 2 + j;
}

int main(void)
{
    double *rows[N];
    for (int shared = 0; shared < 2; shared++) {
#pragma acc data copy(pool)
        {
            double *first;
#pragma acc host_data use_device(pool)
            first = pool;
            for (int j = 0, start = 0; j < N; start += ++j - shared) {
                rows[j] = first + start;
                for (int i = 0; j && i <= j; i++) want[start + i] = want[start + i] / 2 + j;
            }
#pragma acc data copyin(rows)
            scale(N, rows);
        }
        for (int i = 0; i < N * N; i++)
            if (pool[i] != want[i]) return 1;
    }
}
