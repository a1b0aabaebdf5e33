struct Curve {
  double scale = 2;
#pragma acc routine seq
  virtual double at(int i) const { return scale * i; }
};

Curve *make_curve(bool is_shifted);
