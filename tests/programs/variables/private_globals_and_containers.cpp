// Callees see the private copy of a global that they name. Strings and valarrays go with their elements.
#include <cassert>
#include <string>
#include <utility>
#include <valarray>

int counter;
static auto count = [] { counter++; };
static void count_twice() { count(), count(); }

struct Histogram {
    int n = 5;
    double *bins = new double[5]();
    void fill() {
        #pragma acc kernels
        {
            #pragma acc loop reduction(+:bins[0:n])
            for (int i = 0; i < 50; i++) bins[i * 7 % 5] += 1;
        }
    }
    double total = 0, held[2];
    void add(double term) { total += term; }
    void hold(int i) { held[0] = i, held[1] = bins[i]; }
    void sum() {
        #pragma acc parallel loop copyin(bins[0:n]) private(held) reduction(+:total)
        for (int i = 0; i < 5; i++) hold(i), add(held[0] * held[1]);
    }
    ~Histogram() { delete[] bins; }
};

int main() {
    int r[48];
    #pragma acc parallel loop private(counter) copyout(r)
    for (int i = 0; i < 48; i++) {
        counter = i;
        [] { counter++; }();
        count_twice();
        r[i] = counter;
    }
    assert(r[5] == 8);

    int captured;
    auto set = [&](int i) { captured = i; };
    #pragma acc parallel loop private(captured)
    for (int i = 0; i < 48; i++) set(i), r[i] = captured;
    assert(r[5] == 5);

    std::valarray<int> work(4), weights(3, 48);
    std::string key = "ACGT", text = "longer than a string holds by itself";
    #pragma acc parallel loop private(work) firstprivate(key)
    for (int i = 0; i < 48; i++) {
        for (int k = 0; k < 4; k++) work[k] = i + key[k];
        weights[i] += work[3] - work[0];
        r[i] = text[i % text.size()];
    }
    assert(weights[47] == 3 + 'T' - 'A' && r[1] == 'o');

    Histogram histogram;
    histogram.fill();
    histogram.sum();
    assert(histogram.total == 100);
    struct { double least, most; } range = {9, 0}, *through = &range;
    #pragma acc parallel loop reduction(min:through->least) reduction(max:through->most)
    for (int i = 0; i < 48; i++) {
        if (i + 5 < through->least) through->least = i + 5;
        if (i > through->most) through->most = i;
    }
    assert(histogram.bins[4] == 10 && range.least == 5 && range.most == 47);

    std::pair<int, int> pair(1, 2);
    auto &[first, second] = pair;
    #pragma acc kernels
    {
        first = 6;
        for (int i = 0; i < 48; i++) r[i] = pair.first + i;
    }
    assert(r[2] == 8 && second == 2);
}
