// Directives in a lambda of a target region, copies of members that inner code renames, iterators, and a sum of negative zeros.
// flags: -mp=gpu
#include <cassert>
#include <cmath>

struct Tally {
  double weights[4] = {1, 2, 3, 4};
  int bins[5] = {};

  void run(int n, int *out) {
#pragma omp target map(from : out[0 : n])
#pragma omp teams
#pragma omp distribute parallel for firstprivate(weights)
    for (int i = 0; i < n; i++) {
      weights[2] = i;
      out[i] = weights[1] + weights[2];
    }
#pragma acc parallel reduction(+ : bins)
    {
#pragma acc loop reduction(+ : bins)
      for (int i = 0; i < n; i++) {
        auto &own = bins;
        own[i % 5] += 1;
      }
    }
  }
};

int main() {
  const int n = 200;
  int counts[3] = {}, out[n];
#pragma omp target teams distribute parallel for map(counts)
  for (int i = 0; i < n; i++) {
    auto count = [&](int bin) -> void {
#pragma omp critical
      counts[bin] += 1;
    };
    count(i % 2);
    if (counts[2] == 0) {
      out[i] = 0;
    }
  }
  assert(counts[0] == n / 2 && counts[1] == n / 2);

  Tally tally;
  tally.run(n, out);
  assert(out[9] == 11 && tally.weights[2] == 3 && tally.bins[4] == n / 5);

  int first[2] = {1, 2}, second[2] = {3, 4}, *rows[2] = {first, second};
#pragma omp target map(iterator(k = 0 : 2), tofrom : rows[k][0 : 2])
  rows[1][1] += rows[0][1];
  assert(second[1] == 6 && rows[1] == second);

  int level = 3, *alias = &level;
  [&] {
#pragma acc kernels
    for (int i = 0; i < n; i++) {
      if (i == 7) *alias = level + i;
    }
  }();
  assert(level == 10);

  double zeros[n], sum = -0.0;
  for (double &zero : zeros) zero = -0.0;
#pragma acc parallel loop reduction(+ : sum)
  for (int i = 0; i < n; i++) sum += zeros[i];
  assert(std::signbit(sum));
}
