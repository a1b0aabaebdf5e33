// A maximum or minimum is a NaN where the serial loop's is, and a number where its steps pass over NaNs.
// flags: -O2
#include <assert.h>
#include <math.h>

enum { N = 5000, ROWS = 50 };

int main(void) {
    static double some[N], all[N];
    static float floats[N];
    for (int i = 0; i < N; i++) floats[i] = some[i] = i % 100, all[i] = NAN;
    floats[400] = some[400] = NAN;

    double sticky = 0, skipped = 0, compared = 0, from_nan = NAN, only_nans = NAN, started = NAN, last = 0;
    float least = 9;
    #pragma acc parallel loop reduction(max:sticky, skipped, compared, from_nan, only_nans, started, last) reduction(min:least)
    for (int i = 0; i < N; i++) {
        if (isnan(some[i]) || some[i] > sticky) sticky = some[i];
        skipped = fmax(skipped, some[i]);
        if (some[i] > compared) compared = some[i];
        from_nan = fmax(from_nan, some[i]);
        only_nans = fmax(only_nans, all[i]);
        if (some[i] > started) started = some[i];
        last = last > all[i] ? last : all[i];
        if (floats[i] != floats[i] || floats[i] < least) least = floats[i];
    }
    assert(isnan(sticky) && isnan(only_nans) && isnan(started) && isnan(last) && isnan(least));
    assert(skipped == 99 && compared == 99 && from_nan == 99);

    double rows[ROWS], bins[2] = {0, 0};
    sticky = 0, skipped = NAN;
    #pragma acc parallel loop gang reduction(max:sticky, skipped, bins)
    for (int j = 0; j < ROWS; j++) {
        double row = 0;
        #pragma acc loop vector reduction(max:row, skipped)
        for (int i = j * 100; i < j * 100 + 100; i++) {
            row = isnan(some[i]) || some[i] > row ? some[i] : row;
            skipped = fmax(skipped, some[i]);
        }
        rows[j] = row;
        if (isnan(row) || row > sticky) sticky = row;
        if (isnan(row) || row > bins[j % 2]) bins[j % 2] = row;
    }
    assert(isnan(rows[4]) && rows[5] == 99 && isnan(sticky) && skipped == 99 && isnan(bins[0]) && bins[1] == 99);

    last = 0, only_nans = NAN;
    #pragma acc kernels
    for (int i = 0; i < N; i++) {
        last = last > all[i] ? last : all[i];
        only_nans = fmax(only_nans, all[i]);
    }
    assert(isnan(last) && isnan(only_nans));
}
