// The same under OpenMP, through a vector's data, and in a routine.
// unchecked: the checker reports a position beside a maximum, which is not standard
// flags: -mp=gpu
#include <cmath>
#include <vector>

#pragma acc routine vector
static int pivot(const double *column, int n)
{
    double best = -1;
    int at = -1;
#pragma acc loop vector reduction(max : best)
    for (int i = 0; i < n; i++)
        if (std::abs(column[i]) > best) best = std::abs(column[i]), at = i;
    return at;
}

int main()
{
    const int n = 4000;
    std::vector<double> values(n);
    for (int i = 0; i < n; i++) values[i] = i * 37 % 1000 - 500;
    const double *v = values.data();
    double best = 1e9;
    int at = -1, pivots[4];
#pragma omp target teams distribute parallel for reduction(min : best) map(to : v[:n]) map(tofrom : at)
    for (int i = 1; i < n; i++)
        if (v[i] <= best) best = v[i], at = i;
    if (best != -500 || at != 3000) return 1;
#pragma acc parallel loop gang copyin(v[:n])
    for (int j = 0; j < 4; j++) pivots[j] = pivot(v + j + 1, 3500);
    for (int j = 0; j < 4; j++)
        if (pivots[j] != 999 - j) return 2;
}
