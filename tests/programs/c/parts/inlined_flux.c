static const double steps[] = {1, 10, 100};
static int offset = 5;
#pragma acc declare copyin(offset)

static double stepped(int i) { return steps[i % 3]; }

#pragma acc routine seq
double flux(double x, int i) { return 2 * x + stepped(i); }

// No other file can name `offset`, so this one stays here.
#pragma acc routine seq
double shifted(double x) { return x + offset; }

void set_offset(int value) {
    offset = value;
#pragma acc update device(offset)
}
