// Static data beyond 2 GiB links and is reached. Little of it is touched.
// flags: -mcmodel=medium
enum { N = 150 << 20 };
double first[N], second[N];
static double third[N];

int main(void)
{
    first[N - 1] = 1, second[N - 1] = 2;
#pragma acc parallel loop copyin(first[N - 8:8], second[N - 8:8]) copyout(third[N - 8:8])
    for (int i = N - 8; i < N; i++) third[i] = first[i] + second[i];
    return third[N - 1] != 3;
}
