// A private copy is read before it is set: after a call, behind a pointer, in a callee, and in a routine.
// expect: check line=28 word=private copy of `sum` is read before
// expect: check line=31 word=private copy of `tally->sum` is read before
// expect: check line=12 word=private copy of `scale` is read before
// expect: warning line=19 word=private copy of `part` is read before
// expect: check line=21 word=`reduction(+:total)`
struct Tally {
    int step, sum;
};

static int twice(int x) { return 2 * x; }
static int scaled(int x, const int &by) { return x * by; }
static void set(int &x) { x = 1; }

#pragma acc routine vector
static int add_up(const int *row, int n) {
    int part = 0, total = 0;
    #pragma acc loop vector private(part)
    for (int i = 0; i < n; i++) part += row[i];
    #pragma acc loop vector reduction(max:total)
    for (int i = 0; i < n; i++) total += row[i];
    return part + total;
}

int main() {
    int sum = 0, scale = 3, shift, a[50];
    #pragma acc parallel loop private(sum)
    for (int i = 0; i < 50; i++) sum += twice(i);
    Tally storage = {3, 7}, *tally = &storage;
    #pragma acc parallel loop copy(tally[0:1]) private(tally->sum)
    for (int i = 0; i < 50; i++) tally->sum += i * tally->step;
    #pragma acc parallel loop private(scale, shift)
    for (int i = 0; i < 50; i++) set(shift), a[i] = scaled(i + shift, scale);
    #pragma acc parallel loop gang
    for (int i = 0; i < 2; i++) a[i] = add_up(a + 2, 48);
}
