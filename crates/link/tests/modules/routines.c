/* Six files in one. */
int printf(const char *, ...);
int outer_seq(int), inner_seq(int), nowhere_seq(int);

#if defined CALLER
int offset_seq(int x) { return x + 1; }
void kernel(const long *zero) { printf("%d\n", outer_seq(*zero + 4)); }
#elif defined OUTER
int offset_seq(int);
static int scaled(int x) { return inner_seq(x) * 2; }
int outer_seq(int x) { return offset_seq(scaled(x)); }
#elif defined INNER
static int scaled(int x) { return x * 5; }
int inner_seq(int x) { return scaled(x); }
#elif defined UNUSED
void kernel(const long *zero) { printf("%d\n", nowhere_seq(*zero)); }
#elif defined REAL_CALLER
double affine_seq(double, double);
void kernel(const long *zero) { printf("%g\n", affine_seq(*zero, *zero + 2)); }
#elif defined REAL
double affine_seq(double x, double y) { return x * y + 1; }
#endif
