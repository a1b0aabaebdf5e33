// An inner loop that is declared parallel, names no level and is certain to race runs in order.
// unchecked: it races
// expect: warning line=18 word=order
// info: 16, Loop is parallelizable
enum { N = 150 };
static double a[N][N], b[N][N], product[N][N];

int main(void)
{
    for (int i = 0; i < N; i++)
        for (int j = 0; j < N; j++) a[i][j] = i, b[i][j] = i + j;

#pragma acc parallel loop
    for (int i = 0; i < N; i++)
        // The race below leaves the lanes free for this loop.
        for (int j = 0; j < N; j++)
#pragma acc loop
            for (int k = 0; k < N; k++) product[i][j] += a[i][k] * b[k][j];

    int wrong = 0;
    for (int i = 0; i < N; i++)
        for (int j = 0; j < N; j++) wrong += product[i][j] != i * (N * j + N * (N - 1) / 2);
    return wrong != 0;
}
