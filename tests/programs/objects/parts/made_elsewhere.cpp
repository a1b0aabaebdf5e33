#include "made_elsewhere.h"

struct Shifted : Curve {
  double shifts[8] = {1, 2, 3, 4, 5, 6, 7, 8};
#pragma acc routine seq
  double at(int i) const override { return scale * i + shifts[i % 8]; }
};

Curve *make_curve(bool is_shifted) { return is_shifted ? new Shifted : new Curve; }
