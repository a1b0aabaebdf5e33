// C++'s parallel algorithms give the results of the serial ones, on the heap, the stack and globals.
// flags: -stdpar -std=c++20 -Wno-deprecated
// info: 22, #pragma acc loop gang, vector
// expect: warning line=57 word=host
#include <algorithm>
#include <array>
#include <cassert>
#include <execution>
#include <numeric>
#include <ranges>
#include <vector>

using std::execution::par, std::execution::par_unseq;
struct Line { long slope, offset; bool operator==(const Line &) const = default; };
struct Record { int key, serial; bool operator==(const Record &) const = default; };
static double global[100];

int main() {
    constexpr int n = 1300;
    std::vector<double> x(n), y(n);
    const auto indices = std::views::iota(0, n);
    std::for_each(par_unseq, indices.begin(), indices.end(), [&](int i) { x[i] = i * 37 % 101; });
    assert(std::transform(par, x.begin(), x.end(), y.begin(), [](double v) { return 2 * v; }) == y.end());
    assert(std::transform_reduce(par_unseq, x.begin(), x.end(), y.begin(), 1.0) ==
           std::inner_product(x.begin(), x.end(), y.begin(), 1.0));
    const auto larger = [](double a, double b) { return a > b ? a : b; };
    assert(std::reduce(par, y.cbegin(), y.cend(), -1.0, larger) == 200);
    assert(std::count_if(par, x.begin(), x.end(), [](double v) { return v == 0; }) == 13);
    assert(std::min_element(par, x.begin() + 1, x.end()) == x.begin() + 101);
    assert(std::min_element(par, x.end(), x.end()) == x.end());
    assert(std::find(par, x.begin() + 2, x.end(), 37.0) == x.begin() + 102);

    std::array<double, 100> local;
    std::fill(par, std::begin(global), std::end(global), 3.0);
    std::exclusive_scan(par, global, global + 100, local.begin(), 5.0);
    assert(local[0] == 5 && local[99] == 302);

    // Composition does not commute.
    std::vector<Line> lines(n), expected(n);
    for (int i = 0; i < n; i++) lines[i] = {i % 3 ? 1 : -1, i};
    const auto then = [](Line f, Line g) { return Line{g.slope * f.slope, g.slope * f.offset + g.offset}; };
    std::partial_sum(lines.begin(), lines.end(), expected.begin(), then);
    std::inclusive_scan(par, lines.begin(), lines.end(), lines.begin(), then);
    assert(lines == expected);

    std::vector<Record> records(n), sorted, odd(n);
    for (int i = 0; i < n; i++) records[i] = {int(x[i]), i};
    const auto is_odd = [](const Record &r) { return r.key % 2; };
    odd.erase(std::copy_if(par, records.begin(), records.end(), odd.begin(), is_odd), odd.end());
    std::copy_if(std::execution::seq, records.begin(), records.end(), std::back_inserter(sorted), is_odd);
    assert(odd == sorted);
    const auto by_key = [](const Record &a, const Record &b) { return a.key > b.key; };
    std::stable_sort(sorted.begin(), sorted.end(), by_key);
    std::stable_sort(par, odd.begin(), odd.end(), by_key);
    assert(odd == sorted);

    assert(std::unique(par, odd.begin(), odd.end()) == odd.end());
}
