// An outermost loop that names only lower levels is shared among gangs too.
// flags: -gpu=nohints
// info: 13, #pragma acc loop gang, vector
// info: 15, #pragma acc loop gang, vector(64)
// info: 17, #pragma acc loop gang, worker
// info: 24, #pragma acc loop vector
int main(void)
{
    enum { N = 40, M = 50 };
    int a[N * M], total = 0;

#pragma acc parallel loop vector copyout(a)
    for (int i = 0; i < N * M; i++) a[i] = i;
#pragma acc kernels loop independent vector(64)
    for (int i = 0; i < N * M; i++) a[i] += 1;
#pragma acc parallel loop worker reduction(+ : total)
    for (int i = 0; i < N; i++) {
#pragma acc loop vector reduction(+ : total)
        for (int j = 0; j < M; j++) total += a[i * M + j];
    }

    // With `num_gangs` each gang runs the whole loop.
#pragma acc parallel loop vector num_gangs(1)
    for (int i = 0; i < N * M; i++) a[i] -= i;
    return total != N * M * (N * M + 1) / 2 || a[N * M - 1] != 1;
}
