// An absent object is copied whole, or the program stops: only the file that constructs a class knows its size.
// with: parts/made_elsewhere.cpp
// output: 90
// expect: run line=10 word=constructed
#include "parts/made_elsewhere.h"
#include <cstdio>

static double total(const Curve &curve) {
  double sum = 0;
#pragma acc parallel loop reduction(+ : sum)
  for (int i = 0; i < 10; i++) sum += curve.at(i);
  return sum;
}

int main() {
  printf("%g\n", total(*make_curve(false)));
  fflush(stdout);
  printf("%g\n", total(*make_curve(true)));
}
