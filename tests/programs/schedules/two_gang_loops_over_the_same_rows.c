// Two gang loops of one `parallel`, over the same rows: the second sees what the first wrote.
#include <stdio.h>
enum { N = 96 };
static int a[N][N];
int main(void) {
#pragma acc parallel copy(a)
    {
#pragma acc loop
        for (int r = 0; r < N; r++)
#pragma acc loop
            for (int c = 0; c < N; c++) a[r][c] = c;
#pragma acc loop
        for (int r = 0; r < N; r++)
#pragma acc loop seq
            for (int c = 1; c < N; c++) a[r][c] += a[r][c - 1];
    }
    int wrong = 0;
    for (int r = 0; r < N; r++) wrong += a[r][N - 1] != N * (N - 1) / 2;
    if (wrong) return printf("%d rows wrong\n", wrong), 1;
    puts("ok");
}
